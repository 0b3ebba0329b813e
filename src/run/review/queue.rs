//! What a reviewer needs to know of every record, without the records.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;

use crate::cascade::{Decision, Record};
use crate::store::{Follower, wholes_of};

#[derive(Default)]
pub(crate) struct Queue {
    items: HashMap<String, Item>,
    lines: u64,
}

struct Item {
    summary: Summary,
    /// When its id first came.
    order: u64,
    confidence: f64,
    /// It failed with no answer, as a folder or an archive does.
    is_blank: bool,
    /// Each state that an undo can lead back to, with its latest line. The last is the current one.
    history: Vec<(String, u64)>,
}

/// One line of the list.
#[derive(Clone, Serialize)]
pub(crate) struct Summary {
    pub id: String,
    pub state: State,
    /// The first broken rule.
    rule: Option<String>,
}

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Failed,
    /// Accepted, and seen by no person.
    Unchecked,
    Corrected,
    Accepted,
    Rejected,
}

/// Changes with all that a decision rests on. A batch may add calls and a place to a record without changing it.
pub(crate) fn revision(record: &Record) -> String {
    let state = json!([record.document_hash, record.value, record.candidate, record.violations, record.review]);
    rightshape_base::text::sha256(state.to_string())[..16].to_owned()
}

impl State {
    pub fn of(record: &Record) -> Self {
        match record.review.as_ref().map(|review| review.decision) {
            Some(Decision::Accepted) => Self::Accepted,
            Some(Decision::Corrected) => Self::Corrected,
            Some(Decision::Rejected) => Self::Rejected,
            None if record.is_accepted() => Self::Unchecked,
            None => Self::Failed,
        }
    }
}

impl Follower for Queue {
    fn follow(&mut self, offset: u64, record: Record) {
        for whole in wholes_of(&record.id) {
            if self.items.get(whole).is_some_and(|item| item.is_blank) {
                self.items.remove(whole);
            }
        }
        self.lines += 1;
        let (order, mut history) =
            self.items.remove(&record.id).map_or((self.lines, Vec::new()), |item| (item.order, item.history));
        let revision = revision(&record);
        // A line with an earlier state undoes what followed that.
        let kept = history.iter().position(|(earlier, _)| *earlier == revision).unwrap_or(history.len());
        history.truncate(if record.review.is_some() { kept } else { 0 });
        history.push((revision, offset));
        let rule = record.violations.first().map(|violation| violation.rule.clone());
        let summary = Summary { id: record.id.clone(), state: State::of(&record), rule };
        let is_blank = record.attempts.is_empty() && record.answer().is_none();
        self.items.insert(
            record.id,
            Item { summary, order, confidence: record.confidence.unwrap_or(1.0), is_blank, history },
        );
    }
}

impl Queue {
    /// Failures first, then the accepted from the least certain on, then those that were decided.
    pub fn list(&self) -> Vec<&Summary> {
        let mut items: Vec<_> = self.items.values().collect();
        let rank = |item: &Item| match item.summary.state {
            State::Failed => (0, 0.0),
            State::Unchecked => (1, item.confidence),
            _ => (2, 0.0),
        };
        items.sort_by(|a, b| {
            rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal).then(a.order.cmp(&b.order))
        });
        items.into_iter().map(|item| &item.summary).collect()
    }

    /// The line of the record that `id` had `steps` decisions ago.
    pub fn offset(&self, id: &str, steps: usize) -> Option<u64> {
        self.items.get(id)?.history.iter().rev().nth(steps).map(|(_, offset)| *offset)
    }
}
