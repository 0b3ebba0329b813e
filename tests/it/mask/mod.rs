//! The token mask, through its public API.

mod corpus;
mod decoding;
mod keywords;
mod patterns;
mod properties;
mod random;
mod refusals;

use rightshape::mask::{Grammar, Mask, MatchError, Matcher, Mode, Vocabulary};
use serde_json::Value;

/// Tokens that cross lexemes, split characters and escapes, or spell whole members, as real vocabularies do and worse.
const PIECES: &[&str] = &[
    "{\"",
    "\":",
    "\",",
    "\"}",
    "\"]",
    "\":\"",
    "\",\"",
    "\": ",
    "\", \"",
    "\":{\"",
    "\"},{\"",
    "\":[",
    "\"\"",
    "\":\"\",",
    "[]",
    "{}",
    "[[",
    "]]",
    "}}",
    "},",
    "],",
    "}]",
    ",\n",
    "  ",
    "\n  ",
    " \"",
    " {",
    " [",
    " 1",
    "true",
    "false",
    "null",
    " null",
    "tr",
    "ue,",
    "10",
    "25",
    "100",
    "999",
    "007",
    ".5",
    "0.",
    "1,",
    "2]",
    "3}",
    "-1",
    "e+",
    "e-3",
    "1,1",
    "1,2,",
    "ab",
    "abc",
    "ba",
    "aa",
    "Ab",
    " a",
    "_a",
    "-a",
    ".com",
    "a\"",
    "b\"",
    "ab\"",
    "a\":",
    "b\":1,\"",
    "a\":1,\"a\"",
    "\"a\"",
    "\"b\":",
    "a\",\"a\"",
    "a\",\"b",
    "\"a\",",
    "é",
    "é\"",
    "東京",
    "🧾",
    "\\n",
    "\\\"",
    "\\u",
    "\\u00",
    "\\u0061",
    "\\u0061\"",
    "\\ud83d",
    "\\ude00",
    "61\"",
    "n\"",
    "2024",
    "-02-",
    "T1",
    "://",
    "\u{2028}",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
];

/// Every byte, `PIECES`, some halves of characters, a control token and the end of text.
fn vocabulary() -> Vocabulary {
    let halves = [&b"\xE6\x9D"[..], b"\xB1\xE4", b"\xA9\"", b"a\xC3", b"\xF0\x9F", b"\xA7\xBE", b"\xED\xA0"];
    let pieces = PIECES.iter().map(|piece| piece.as_bytes()).chain(halves).map(Vec::from);
    let tokens: Vec<_> = (0..=u8::MAX).map(|byte| vec![byte]).chain(pieces).map(Some).chain([None, None]).collect();
    let end_of_text = tokens.len() as u32 - 1;
    Vocabulary::new(tokens, &[end_of_text]).unwrap()
}

fn strict(schema: &Value) -> Grammar {
    Grammar::compile(schema, Mode::Strict).unwrap_or_else(|error| panic!("{schema}: {error}"))
}

fn validator(schema: &Value) -> Option<jsonschema::Validator> {
    jsonschema::options().should_validate_formats(true).build(schema).ok()
}

/// Longest token first.
fn tokenize(vocabulary: &Vocabulary, text: &str) -> Vec<u32> {
    let (mut rest, mut tokens) = (text.as_bytes(), Vec::new());
    while !rest.is_empty() {
        let fitting = (0..vocabulary.size() as u32)
            .filter_map(|id| Some((vocabulary.token(id).filter(|bytes| rest.starts_with(bytes))?, id)));
        let (bytes, id) = fitting.max_by_key(|(bytes, _)| bytes.len()).unwrap();
        rest = &rest[bytes.len()..];
        tokens.push(id);
    }
    tokens
}

fn spell(vocabulary: &Vocabulary, tokens: &[u32]) -> String {
    let bytes: Vec<u8> = tokens.iter().filter_map(|&id| vocabulary.token(id)).flatten().copied().collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether the masks let `text` through, in long tokens and in single bytes alike.
fn admits(grammar: &Grammar, vocabulary: &Vocabulary, text: &str) -> bool {
    let verdicts = [tokenize(vocabulary, text), text.bytes().map(u32::from).collect()].map(|tokens| {
        let mut matcher = grammar.matcher(vocabulary);
        let end_of_text = vocabulary.size() as u32 - 1;
        tokens
            .into_iter()
            .chain([end_of_text])
            .all(|token| matcher.mask().allows(token) && matcher.advance(token).is_ok())
    });
    assert_eq!(verdicts, [grammar.accepts(text.as_bytes()); 2], "{text}");
    verdicts[0]
}

/// The tokens that `advance` takes, found by trying each.
fn tried_one_by_one(matcher: &Matcher, vocabulary: &Vocabulary) -> Vec<u32> {
    (0..vocabulary.size() as u32).filter(|&token| matcher.clone().advance(token).is_ok()).collect()
}

/// The first allowed token from a random place on, which favours those that stand apart.
fn random_token(mask: &Mask, rng: &mut fastrand::Rng) -> Option<u32> {
    let words = mask.words();
    let start = rng.usize(..words.len());
    let index = (start..words.len()).chain(0..start).find(|&index| words[index] != 0)? as u32;
    rng.choice((index * 32..index * 32 + 32).filter(|&token| mask.allows(token)).collect::<Vec<_>>())
}

/// Takes up to `steps` random tokens, showing each state to `inspect`, and then closes the value under a budget.
fn random_walk(
    mut matcher: Matcher,
    vocabulary: &Vocabulary,
    rng: &mut fastrand::Rng,
    steps: usize,
    mut inspect: impl FnMut(&mut Matcher, &[u32]),
) -> Result<String, String> {
    let mut tokens = Vec::new();
    let mut is_closing = false;
    while !matcher.is_finished() {
        if tokens.len() < steps {
            inspect(&mut matcher, &tokens);
        } else if !std::mem::replace(&mut is_closing, true) {
            // The tightest budget that works.
            let budgeted = |budget| matcher.clone().with_budget(budget);
            matcher = match budgeted(tokens.len()) {
                Err(MatchError::Budget { needed, .. }) => budgeted(needed).or_else(|_| budgeted(1 << 15)),
                other => other,
            }
            .map_err(|_| format!("no way to close {}", spell(vocabulary, &tokens)))?;
        }
        let mask = matcher.mask();
        // Most tokens go on with a string or a gap. Drawing single bytes half the time gets a walk further.
        let is_mark =
            |&token: &u32| matches!(vocabulary.token(token), Some([byte]) if b"\"{}[],:-.019tfn".contains(byte));
        let marks: Vec<u32> = if rng.bool() { mask.tokens().take(128).filter(is_mark).collect() } else { Vec::new() };
        let token = rng.choice(marks).or_else(|| random_token(&mask, rng));
        let token = token.ok_or_else(|| format!("dead end after {}", spell(vocabulary, &tokens)))?;
        matcher.advance(token).map_err(|error| format!("{error}, after {}", spell(vocabulary, &tokens)))?;
        tokens.push(token);
    }
    Ok(spell(vocabulary, &tokens))
}

/// Checks `text` with the `jsonschema` crate.
fn check(validator: &jsonschema::Validator, text: &str) -> Result<(), String> {
    let value: Value = serde_json::from_str(text).map_err(|error| format!("{error}: {text}"))?;
    validator.validate(&value).map_err(|error| format!("{} at {}: {text}", error.masked(), error.schema_path()))
}
