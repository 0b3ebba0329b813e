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

/// A shorter document is read whole: choosing would save little.
const MIN_DOCUMENT_TOKENS: usize = 2048;
const PASSAGE_TOKENS: usize = 64;
/// In a smaller context, the passages might not fit beside the instructions.
const MIN_CONTEXT_TOKENS: usize = 6144;

const NOTE: &str = "read from the likeliest";

pub(super) fn is_from_passages(record: &Record) -> bool {
    record.notes.iter().any(|note| note.starts_with(NOTE))
}

/// A field that was drafted from passages, and that other passages could hold.
pub(super) struct PartlyRead {
    pointer: String,
    /// Whether any passage has its words. The best of those were read.
    is_named: bool,
}

impl PartlyRead {
    fn is_filled_in(&self, verdict: &Verdict) -> bool {
        verdict.value.as_ref().and_then(|value| value.pointer(&self.pointer)).is_some_and(|value| !value.is_null())
    }
}

impl Job<'_> {
    /// The answer from the likeliest passages, unless it lacks a sound value that the rest could hold.
    pub fn draft_from_passages(&mut self, notes: &str) -> Option<Verdict> {
        let (model, task, document) = (&*self.cascade.first, self.judge.task, self.judge.document);
        let has_room = model.context_tokens().is_none_or(|context| context > MIN_CONTEXT_TOKENS);
        let has_tried = !self.partly_read.is_empty();
        if self.reads_whole || has_tried || !task.is_guided() || !has_room {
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

        let open = sought.iter().zip(&holders).filter(|(_, holders)| !holders.are_all);
        let open: Vec<_> = open
            .map(|(sought, own)| PartlyRead { pointer: sought.pointer.clone(), is_named: !own.ranked.is_empty() })
            .collect();
        let is_stopped = !verdict.violations.iter().all(Violation::is_content_failure);
        if !is_stopped && !self.is_settled(&verdict, &open) {
            return None;
        }
        self.partly_read = open;
        verdict.notes.push(format!("{NOTE} {} of {} passages", selection.count(), passages.len()));
        Some(verdict)
    }

    /// Whether the draft has sound values for the `open` fields, once the readers have had their say.
    fn is_settled(&self, drafted: &Verdict, open: &[PartlyRead]) -> bool {
        let Some(value) = &drafted.value else { return false };
        let joined = if self.is_hinted() || !value.is_object() {
            drafted.clone()
        } else {
            self.judge.decide(Some(drafted), &self.hear(drafted, &[]))
        };
        !joined.violations.iter().any(|violation| violation.field.is_empty())
            && open.iter().all(|field| field.is_filled_in(&joined) && !joined.names(&field.pointer))
    }

    /// Whether the second reading doubts a field that the rest could settle. It has no better caption for a value that was
    /// found by the field's words, so that doubt stands.
    pub fn doubts_passages(&self, verdict: &Verdict) -> bool {
        let is_unfound = |field: &PartlyRead| !field.is_named || !field.is_filled_in(verdict);
        verdict.is_in_doubt && self.partly_read.iter().any(|field| verdict.names(&field.pointer) && is_unfound(field))
    }
}
