//! Picks up from an earlier run's record.

use super::verdict::Verdict;
use super::{Cascade, Options, Path, Record, Setup, Stage};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::task::Task;

/// What is left to do for a document that already has a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    Done,
    /// [`Cascade::finish`]: the first tier's part still holds.
    Finish,
    /// [`Cascade::extract`]: something changed, or the first tier never answered.
    Extract,
}

impl Cascade {
    /// `any_first_tier` trusts a record from whatever model, to finish a run that was made elsewhere.
    pub fn next_step(&self, task: &Task, document: &Document, previous: &Record, any_first_tier: bool) -> Step {
        let is_current = previous.document_hash == document.hash()
            && task.had_hash(&previous.task.hash)
            && previous.setup.as_ref().is_some_and(|setup| self.continues(task, setup, any_first_tier));
        let mut escalations = previous.attempts.iter().filter(|attempt| attempt.stage == Stage::Escalation).peekable();
        let was_escalated = escalations.peek().is_some();
        let has_local_answer =
            previous.path != Path::Escalated && previous.violations.iter().any(Violation::is_content_failure);
        let first_tier_was_stopped = previous.attempts.iter().any(|attempt| {
            attempt.stage != Stage::Escalation
                && attempt.violations.iter().any(|violation| !violation.is_content_failure())
        });
        match &self.upper {
            _ if !is_current
                || previous.violations.iter().any(|violation| {
                    let is_fault = violation.rule == rules::INTERNAL_ERROR
                        || (first_tier_was_stopped && violation.rule == rules::MODEL_ERROR);
                    is_fault && !violation.is_content_failure()
                }) =>
            {
                Step::Extract
            }
            _ if previous.is_accepted() => Step::Done,
            _ if previous.is_retryable() && (first_tier_was_stopped || !has_local_answer) => Step::Extract,
            Some(_) if has_local_answer && !first_tier_was_stopped => Step::Finish,
            Some(upper)
                if was_escalated
                    && !first_tier_was_stopped
                    && escalations.all(|attempt| {
                        attempt.model.as_deref() != Some(upper.name())
                            || attempt.violations.iter().any(Violation::is_retryable)
                    }) =>
            {
                Step::Finish
            }
            _ => Step::Done,
        }
    }

    fn continues(&self, task: &Task, earlier: &Setup, any_first_tier: bool) -> bool {
        let mut now = self.setup(task);
        if task.examples().is_some_and(|examples| earlier.examples_hash.as_deref() == Some(examples.former_hash())) {
            now.examples_hash.clone_from(&earlier.examples_hash);
        }
        if self.upper.is_none() {
            return now == *earlier;
        }
        // Outside an air gap, the same local model has another path, and its examples and gate may not be at hand.
        let is_same_model =
            now.model == earlier.model && (self.first.endpoint().is_none() || now.model_hash == earlier.model_hash);
        let is_kept =
            |now: &Option<String>, earlier: &Option<String>| now == earlier || (any_first_tier && now.is_none());
        (any_first_tier || is_same_model)
            && is_kept(&now.examples_hash, &earlier.examples_hash)
            && is_kept(&now.gate_hash, &earlier.gate_hash)
    }

    /// Sends a failed record of `document` to the upper tier, under the spending cap alone. The first tier is not used.
    pub fn finish(&self, task: &Task, document: &Document, mut previous: Record) -> Record {
        let Some(upper) = self.upper.as_deref().filter(|_| !previous.is_accepted()) else { return previous };
        previous.violations.retain(Violation::is_content_failure);
        // Calls that got no answer would pile up from run to run.
        previous.attempts.retain(|attempt| attempt.stage != Stage::Escalation || attempt.input_tokens > 0);
        let Record { path, model, candidate, fields, confidence, violations, attempts, setup, .. } = previous;
        let failed = Verdict { path, model, value: candidate, fields, confidence, violations, ..Verdict::default() };
        let record = self.run(task, document, &Options::default(), |job| {
            *job.attempts = attempts;
            if job.should_escalate(&failed) { job.escalate(upper, Some(failed)) } else { failed }
        });
        Record { setup, ..record }
    }
}
