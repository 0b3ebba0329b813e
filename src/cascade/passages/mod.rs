//! A long document: the passages that can hold each field are read first, and the rest only if that leaves one open.

mod holders;
mod selection;

use self::holders::Sought;
use self::selection::Selection;
use super::Record;
use super::job::Job;
use super::verdict::Verdict;
use crate::document::split;
use crate::lint::Violation;
use crate::read::is_within;

/// A shorter document is read whole: choosing would save little.
const MIN_DOCUMENT_TOKENS: usize = 2048;
const PASSAGE_TOKENS: usize = 64;
/// In a smaller context, the passages might not fit beside the instructions.
const MIN_CONTEXT_TOKENS: usize = 6144;

const NOTE: &str = "read from the likeliest";

pub(super) fn is_from_passages(record: &Record) -> bool {
    record.notes.iter().any(|note| note.starts_with(NOTE))
}

impl Job<'_> {
    /// The answer from the likeliest passages, unless it fails its check or lacks a value that the rest could hold.
    pub fn draft_from_passages(&mut self, notes: &str) -> Option<Verdict> {
        let (model, task, document) = (&*self.cascade.first, self.judge.task, self.judge.document);
        let has_room = model.context_tokens().is_none_or(|context| context > MIN_CONTEXT_TOKENS);
        if self.reads_whole || !task.is_guided() || !has_room {
            return None;
        }
        let count = |text: &str| model.count_tokens(text);
        let sought = Sought::all(task, &self.known_lists)?;
        let tokens = count(&document.text);
        if tokens < MIN_DOCUMENT_TOKENS {
            return None;
        }

        let passages = split(&document.text, &document.page_starts, PASSAGE_TOKENS, &count);
        let holders: Vec<_> = sought.iter().map(|own| own.holders(&passages, &self.judge.subject.layout)).collect();
        let selection = Selection::new(&passages, &holders, self.judge.evidence().proposed_places())?;
        // A paid tier keeps nothing of an earlier call, so it gets the document in its own order.
        if !self.is_hinted() {
            self.continued = Some(selection.continued(&document.text));
        }
        let mut verdict = self.draft(&selection.text(&document.text), notes);

        let open = sought.iter().zip(&holders).filter(|(_, holders)| !holders.are_few);
        let open: Vec<_> = open.map(|(sought, _)| sought.pointer.clone()).collect();
        let is_stopped = !verdict.violations.iter().all(Violation::is_content_failure);
        if !is_stopped && !self.is_settled(&verdict, &open) {
            return None;
        }
        self.partly_read = open;
        verdict.notes.push(format!("{NOTE} {} of {} passages", selection.count(), passages.len()));
        Some(verdict)
    }

    /// Whether the draft passes its check and fills the `open` fields, once the readers have had their say.
    fn is_settled(&self, drafted: &Verdict, open: &[String]) -> bool {
        let Some(value) = &drafted.value else { return false };
        let joined = if self.is_hinted() || !value.is_object() {
            drafted.clone()
        } else {
            self.judge.decide(Some(drafted), &self.hear(drafted, &[]))
        };
        let is_filled = |pointer: &String| {
            joined.value.as_ref().and_then(|value| value.pointer(pointer)).is_some_and(|value| !value.is_null())
        };
        joined.violations.is_empty() && open.iter().all(is_filled)
    }

    /// Whether the second reading doubts a field that a passage which was not read could settle.
    pub fn doubts_passages(&self, verdict: &Verdict) -> bool {
        let is_open = |doubt: &Violation| self.partly_read.iter().any(|pointer| is_within(&doubt.field, pointer));
        verdict.is_in_doubt && verdict.violations.iter().any(is_open)
    }
}
