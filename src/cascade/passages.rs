//! A long document with no list to fill: the passages that can hold each field are read first.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use super::job::Job;
use super::verdict::Verdict;
use crate::document::split;
use crate::layout::loose_words;
use crate::lint::Violation;
use crate::shape::{FieldInfo, FieldKind};

/// A shorter document is read whole: choosing would save little.
const MIN_DOCUMENT_TOKENS: usize = 3072;
const PASSAGE_TOKENS: usize = 128;
/// Parties, numbers and dates mostly stand at the top, often with no caption.
const OPENING_PASSAGES: usize = 7;
const MAX_PASSAGES: usize = 20;
const PASSAGES_PER_FIELD: usize = 3;
const GAP: &str = "\n[…]\n";

impl Job<'_> {
    /// The answer from the likeliest passages, unless it leaves a field empty or fails its check.
    pub fn draft_from_passages(&mut self, notes: &str) -> Option<Verdict> {
        let (model, task, document) = (&*self.cascade.first, self.judge.task, self.judge.document);
        let fields = task.asked_fields();
        // A list needs every page, and so does a summary or a judgment.
        let is_one_print = |field: &FieldInfo| {
            !field.in_list && matches!(field.kind, FieldKind::Text | FieldKind::Number | FieldKind::Date)
        };
        let can_choose = task.is_guided() && fields.iter().all(|field| is_one_print(field) && task.is_copied(field));
        let has_room = model.context_tokens().is_none_or(|context| context > 2 * MIN_DOCUMENT_TOKENS);
        let count = |text: &str| model.count_tokens(text);
        if !can_choose || !has_room || count(&document.text) < MIN_DOCUMENT_TOKENS {
            return None;
        }

        let passages = split(&document.text, &document.page_starts, PASSAGE_TOKENS, &count);
        let query = |field: &FieldInfo| {
            let description = task.outline()[field.shape].description.as_deref().unwrap_or("");
            words(&format!("{} {description}", field.path))
        };
        let queries: Vec<_> = fields.iter().map(query).collect();
        let chosen = choose(&document.text, &passages, &queries);
        let mut verdict = self.draft(&join(&document.text, &passages, &chosen), notes);

        let value_of = |field: &FieldInfo| verdict.value.as_ref()?.pointer(&field.path.pointer());
        let is_complete = fields.iter().all(|field| !value_of(field).is_none_or(Value::is_null));
        let is_stopped = !verdict.violations.iter().all(Violation::is_content_failure);
        if !is_stopped && (!is_complete || !verdict.violations.is_empty()) {
            return None;
        }
        verdict.notes.push(format!("read from the likeliest {} of {} passages", chosen.len(), passages.len()));
        Some(verdict)
    }
}

/// The opening, the end, and then each field's best passages in turn, ranked by inverse document frequency.
fn choose(text: &str, passages: &[Range<usize>], queries: &[BTreeSet<String>]) -> BTreeSet<usize> {
    let contents: Vec<_> = passages.iter().map(|range| words(&text[range.clone()])).collect();
    let ranking = |query: &BTreeSet<String>| {
        let mut scores = vec![0.0; passages.len()];
        for word in query {
            let holders: Vec<_> = (0..passages.len()).filter(|&index| contents[index].contains(word)).collect();
            let rarity = (1.0 + passages.len() as f64 / holders.len().max(1) as f64).ln();
            holders.iter().for_each(|&index| scores[index] += rarity);
        }
        let mut ranked: Vec<_> = (0..passages.len()).filter(|&index| scores[index] > 0.0).collect();
        ranked.sort_by(|&a, &b| f64::total_cmp(&scores[b], &scores[a]));
        ranked
    };
    let rankings: Vec<_> = queries.iter().map(ranking).collect();

    let mut chosen: BTreeSet<_> = (0..OPENING_PASSAGES.min(passages.len())).chain([passages.len() - 1]).collect();
    for rank in 0..PASSAGES_PER_FIELD {
        for &index in rankings.iter().filter_map(|ranked| ranked.get(rank)) {
            if chosen.len() < MAX_PASSAGES {
                // A value may stand under its caption, in the passage that follows.
                chosen.extend((index..=index + usize::from(rank == 0)).filter(|&index| index < passages.len()));
            }
        }
    }
    chosen
}

fn join(text: &str, passages: &[Range<usize>], chosen: &BTreeSet<usize>) -> String {
    let mut joined = String::new();
    for &index in chosen {
        if index > 0 && !chosen.contains(&(index - 1)) {
            joined.push_str(GAP);
        }
        joined.push_str(&text[passages[index].clone()]);
    }
    joined
}

/// In lower case and without a plural's `s`. Short words are left out, as they say nothing of a field.
fn words(text: &str) -> BTreeSet<String> {
    let words = loose_words(text).filter(|word| word.len() > 2 && word.starts_with(char::is_alphabetic));
    let words = words.filter(|word| !["the", "and", "for", "else", "with", "one", "that"].contains(&word.as_str()));
    words.map(|word| word.trim_end_matches('s').to_owned()).collect()
}
