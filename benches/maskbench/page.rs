//! Masks that allow only a page's own values, as a field's second reading builds them.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use rightshape::mask::{Grammar, Mode, Vocabulary, Whitespace};
use serde_json::json;

use crate::inputs::Tokens;
use crate::{Fallible, micros_since};

const WORDS: usize = 2_000;
/// The most runs of words that a second reading offers, and its budget for one field.
const RUN_STARTS: usize = 120;
const RUN_WORDS: usize = 24;
const BUDGET: usize = 160;
const ROUNDS: usize = 201;
const OPENING: &str = "{\"field\": \"";

pub fn run(path: &Path, tokens: &Tokens) -> Fallible<()> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let words: Vec<&str> = text.split_whitespace().collect();
    let singles = distinct(words.iter().map(|&word| word.to_owned())).take(WORDS).collect::<Vec<_>>();
    if singles.len() < WORDS {
        return Err(
            format!("{} has {} different words; give a text with {WORDS}", path.display(), singles.len()).into()
        );
    }
    let runs = (0..RUN_STARTS).flat_map(|start| (1..=RUN_WORDS).map(move |length| start..start + length));
    let runs = distinct(runs.map(|run| words[run].join(" "))).collect();

    let vocabulary = Vocabulary::new(tokens.bytes.clone(), &[tokens.end_of_text])?;
    for (name, offers) in [("different words", singles), ("runs of words", runs)] {
        let median = median_micros(&offers, &vocabulary)?;
        println!("{} {name}: {median:.0} µs to the first token, the median of {ROUNDS} rounds", offers.len());
    }
    Ok(())
}

fn distinct(offers: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut seen = HashSet::new();
    offers.filter(move |offer| seen.insert(offer.clone()))
}

/// A round runs from the schema's text, through a mask for each token, until the value's first token is taken.
fn median_micros(offers: &[String], vocabulary: &Vocabulary) -> Fallible<f32> {
    let members: Vec<Option<&String>> = offers.iter().map(Some).chain([None]).collect();
    let field = json!({"type": ["string", "null"], "enum": members});
    let schema =
        json!({"type": "object", "properties": {"field": field}, "required": ["field"], "additionalProperties": false});
    let (schema, answer) = (schema.to_string(), format!("{{\"field\": {}}}", json!(offers[0])));
    let answer = tokens_past(OPENING.len(), answer.as_bytes(), vocabulary)?;

    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let schema = serde_json::from_str(&schema)?;
        let grammar = Grammar::compile(&schema, Mode::Relaxed)?;
        let mut matcher = grammar.matcher(vocabulary).with_whitespace(Whitespace::Spaced).with_budget(BUDGET)?;
        for &token in &answer {
            if !matcher.mask().allows(token) {
                return Err(format!("the mask refuses token {token} of an offer").into());
            }
            matcher.advance(token)?;
        }
        times.push(micros_since(start));
    }
    times.sort_unstable_by(f32::total_cmp);
    Ok(times[ROUNDS / 2])
}

/// The longest tokens that spell `text`, until they have more than `bytes` of it.
fn tokens_past(bytes: usize, text: &[u8], vocabulary: &Vocabulary) -> Fallible<Vec<u32>> {
    let (mut tokens, mut spelled) = (Vec::new(), 0);
    while spelled <= bytes {
        let all = (0..vocabulary.size() as u32).filter_map(|id| Some((id, vocabulary.token(id)?)));
        let longest = all.filter(|(_, token)| text[spelled..].starts_with(token)).max_by_key(|(_, token)| token.len());
        let (id, token) = longest.ok_or("the vocabulary cannot spell the page's first word")?;
        tokens.push(id);
        spelled += token.len();
    }
    Ok(tokens)
}
