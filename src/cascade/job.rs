//! The steps of one document: draft, reshape, escalate.

use std::sync::Arc;

use serde_json::Value;

use super::known_lists::KnownLists;
use super::passages::PartlyRead;
use super::second_reading::{Listed, Shown};
use super::sorting::Sorted;
use super::verdict::{Judge, Verdict};
use super::{Attempt, Cascade, Options, Path, Stage, Strategy};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::model::{Asked, Model, Request};
use crate::policy::ledger::Need;
use crate::shape::{is_complete, without_thinking};
use crate::task::{Disclosure, Task};

pub(super) struct Job<'a> {
    pub cascade: &'a Cascade,
    pub options: &'a Options,
    pub sorted: &'a Sorted,
    pub judge: Judge<'a>,
    pub attempts: &'a mut Vec<Attempt>,
    /// The keys of the lists that a draft need not copy.
    pub known_lists: Vec<String>,
    pub is_from_xml: bool,
    /// What the second reading needs: the text that was drafted from, and the lists of a long document's parts.
    pub shown: Option<Shown>,
    pub listed: Listed,
    /// Whether the model is shown the whole text, with its repeats, and not a long document's passages.
    pub reads_whole: bool,
    pub partly_read: Vec<PartlyRead>,
    /// The passages that were read, and after them all the others.
    pub continued: Option<String>,
}

impl<'a> Job<'a> {
    pub fn new(
        cascade: &'a Cascade,
        task: &'a Task,
        document: &'a Document,
        sorted: &'a Sorted,
        options: &'a Options,
        attempts: &'a mut Vec<Attempt>,
    ) -> Self {
        let mut judge = Judge::new(task, sorted.document(document), sorted.is_credit);
        judge.may_replace = cascade.asked() != Asked::Always;
        Self {
            cascade,
            options,
            sorted,
            judge,
            attempts,
            known_lists: Vec::new(),
            is_from_xml: false,
            shown: None,
            listed: Listed::new(),
            reads_whole: cascade.reads_whole || task.gate().is_some_and(|gate| !gate.passages),
            partly_read: Vec::new(),
            continued: None,
        }
    }

    pub fn reads_twice(&self) -> bool {
        self.cascade.can_read_twice(self.judge.task) && !self.cascade.single_reading
    }

    /// Drafts from `text`, and mends the draft's shape.
    pub fn draft(&mut self, text: &str, notes: &str) -> Verdict {
        let (task, text) = (self.judge.task, &*self.abridged(text));
        let mut request = Request::new(task.shared_messages(self.is_hinted()), task.max_tokens());
        request.shared_messages = request.messages.len();
        request.messages.push(task.question(text, notes));
        if self.reads_twice() {
            let opening = self.shown.take().filter(|earlier| text.starts_with(&earlier.text));
            let recall = opening.map(|earlier| earlier.recall).unwrap_or_default();
            request.recall = Some(recall.clone());
            self.shown = Some(Shown { text: text.to_owned(), recall });
        }
        (request.temperature, request.seed) = (self.options.temperature, self.options.seed);
        match self.options.strategy {
            Strategy::Constrained => request.schema = Some(task.answer_schema()),
            _ => {
                let lists = self.lists();
                request.stop = Some(Arc::new(move |text| is_complete(text) || lists.opening(text).is_some()));
            }
        }
        let verdict = self.attempt(&*self.cascade.first, Stage::Draft, request);
        if verdict.breaks(rules::UNREADABLE) && self.options.strategy == Strategy::Reshape {
            self.reshape(verdict)
        } else {
            verdict
        }
    }

    /// A model that the readers may overrule reads for itself, so that agreeing with them means something.
    pub fn is_hinted(&self) -> bool {
        self.cascade.asked() == Asked::Always
    }

    pub fn lists(&self) -> KnownLists {
        KnownLists { keys: self.judge.task.keys(), known: self.known_lists.clone() }
    }

    fn reshape(&mut self, unreadable: Verdict) -> Verdict {
        let task = self.judge.task;
        let text = without_thinking(self.last_draft()).to_owned();
        let draft = task.linter().draft(&text, self.judge.subject.locale);
        let states_judgment = task.judgment().and_then(|path| path.0.last()).is_none_or(|name| draft.has_key(name));
        if !states_judgment || !text.contains(char::is_alphanumeric) {
            return unreadable;
        }
        let mut request = Request::new(task.reshape_messages(&text), task.max_tokens());
        request.shared_messages = 1;
        request.schema = Some(task.transcript_schema());
        let mut verdict = self.attempt(&*self.cascade.first, Stage::Reshape, request);

        let transcript = self.attempts.last().and_then(|attempt| task.read(&attempt.output, &self.judge.subject).ok());
        match transcript.filter(|_| verdict.value.is_some()) {
            Some(transcript) if task.judgment().is_some() || holds_a_value(&transcript.value) => {
                verdict.violations.extend(task.linter().alterations(&transcript.value, &draft));
                self.amend_last_attempt(&verdict);
                Verdict { path: Path::Reshaped, ..verdict }
            }
            _ => verdict
                .violations
                .into_iter()
                .filter(|violation| !violation.is_content_failure())
                .fold(unreadable, Verdict::with),
        }
    }

    /// Only content failures go up, and only if the upper tier would be told something.
    pub fn should_escalate(&self, verdict: &Verdict) -> bool {
        let has_object = verdict.value.is_some() || !self.last_draft().trim().is_empty();
        !verdict.violations.is_empty()
            && verdict.violations.iter().all(Violation::is_content_failure)
            && (has_object || self.judge.task.policy().send == Disclosure::Document)
    }

    pub fn need(&self, verdict: &Verdict) -> Need {
        match (self.should_escalate(verdict), verdict.is_in_doubt) {
            (false, _) => Need::None,
            (true, true) => Need::Doubt,
            (true, false) => Need::Failure,
        }
    }

    /// Asks `upper` once. If it gives no answer, the record keeps the first tier's candidate.
    pub fn escalate(&mut self, upper: &dyn Model, failed: Option<Verdict>) -> Verdict {
        let Judge { task, document, subject, .. } = &self.judge;
        let object = failed
            .as_ref()
            .and_then(|failed| failed.value.as_ref())
            .map(|value| task.without_computed(value).to_string());
        let object = object.as_deref().unwrap_or(without_thinking(self.last_draft()).trim());
        let messages =
            task.escalation_messages(document, subject, failed.as_ref().map(|failed| (object, &failed.violations[..])));
        let mut request = Request::new(messages, self.tokens_for_an_answer());
        request.shared_messages = 1;
        request.schema = Some(task.answer_schema());
        let (pictures, notes) = self.judge.pictures_for(upper);
        let has_seen_scan = !pictures.is_empty() && notes.is_empty();
        request.pictures = pictures;
        let mut verdict = self.attempt(upper, Stage::Escalation, request);
        verdict.notes.extend(notes);
        // A tier that has only OCR's text is no witness to the print.
        if !has_seen_scan {
            self.judge.add_doubts_of_ocr(&mut verdict);
        }

        let has_answered = verdict.violations.iter().all(Violation::is_content_failure);
        let path =
            if has_answered { Path::Escalated } else { failed.as_ref().map_or(Path::FirstPass, |failed| failed.path) };
        match failed {
            Some(failed) if verdict.value.is_none() => {
                verdict.violations.into_iter().fold(Verdict { path, ..failed }, Verdict::with)
            }
            _ => Verdict { path, ..verdict },
        }
    }

    fn last_draft(&self) -> &str {
        self.attempts.iter().rfind(|attempt| attempt.stage == Stage::Draft).map_or("", |attempt| &attempt.output)
    }

    pub fn amend_last_attempt(&mut self, verdict: &Verdict) {
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.violations.clone_from(&verdict.violations);
        }
    }
}

/// A transcript of nothing but nulls would pass a schema whose fields are all optional.
fn holds_a_value(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => items.iter().any(holds_a_value),
        Value::Object(members) => members.values().any(holds_a_value),
        _ => true,
    }
}
