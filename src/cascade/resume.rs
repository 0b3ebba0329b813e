//! Picks up from an earlier run's record.

use super::calls::is_still_token_capped;
use super::parts::is_of_a_part;
use super::sorting::sort;
use super::verdict::Verdict;
use super::{Attempt, Cascade, Options, Path, Record, Setup, Stage};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::task::Task;

/// What is left to do for a document that already has a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// The record stands.
    Done,
    /// [`Cascade::finish`]: the first tier's part still holds.
    Finish,
    /// [`Cascade::extract`]: something changed, or the first tier never answered.
    Extract,
}

impl Cascade {
    /// `any_first_tier` trusts a record from whatever model, to finish a run that was made elsewhere.
    pub fn next_step(&self, task: &Task, document: &Document, previous: &Record, any_first_tier: bool) -> Step {
        if previous.review.is_some() && previous.document_hash == document.hash() {
            return Step::Done;
        }
        if !self.is_current(task, document, previous, any_first_tier) {
            return Step::Extract;
        }
        if previous.is_accepted() || previous.breaks(rules::DUPLICATE) {
            return Step::Done;
        }
        let violations = &previous.violations;
        // The kinds that a task takes are no part of its hash.
        if violations.iter().any(|violation| [rules::WRONG_KIND, rules::SEVERAL_DOCUMENTS].contains(&&*violation.rule))
        {
            return if sort(task, document).err().as_ref() == violations.first() { Step::Done } else { Step::Extract };
        }
        let cap = task.policy().max_document_tokens;
        if cap.is_some_and(|cap| violations.iter().any(|violation| is_still_token_capped(violation, cap))) {
            return Step::Done;
        }

        let is_escalation = |attempt: &&Attempt| attempt.stage == Stage::Escalation;
        let mut first_tier = previous.attempts.iter().filter(|attempt| !is_escalation(attempt));
        // A cap that stops a part before its call leaves no attempt.
        let was_stopped = first_tier.any(|attempt| !attempt.violations.iter().all(Violation::is_content_failure))
            || violations.iter().any(|violation| violation.is_retryable() && is_of_a_part(violation));
        let is_our_fault = |violation: &Violation| {
            let rule = &violation.rule;
            !violation.is_content_failure()
                && (rule == rules::INTERNAL_ERROR || (was_stopped && rule == rules::MODEL_ERROR))
        };
        let has_local_answer = previous.path != Path::Escalated && violations.iter().any(Violation::is_content_failure);
        if violations.iter().any(is_our_fault) || (previous.is_retryable() && (was_stopped || !has_local_answer)) {
            return Step::Extract;
        }

        let Some(upper) = self.upper.as_ref().filter(|_| !was_stopped) else { return Step::Done };
        let is_answer_of_upper = |attempt: &Attempt| {
            attempt.model.as_deref() == Some(upper.name()) && !attempt.violations.iter().any(Violation::is_retryable)
        };
        let mut escalations = previous.attempts.iter().filter(is_escalation).peekable();
        let is_new_to_upper = escalations.peek().is_some() && !escalations.any(is_answer_of_upper);
        if has_local_answer || is_new_to_upper { Step::Finish } else { Step::Done }
    }

    /// Whether `previous` is of this text, this task and this set-up.
    pub(crate) fn is_current(&self, task: &Task, document: &Document, previous: &Record, any_first_tier: bool) -> bool {
        previous.document_hash == document.hash()
            && task.had_hash(&previous.task.hash)
            && !(self.reads_whole && super::passages::is_from_passages(previous))
            && previous.setup.as_ref().is_some_and(|setup| self.continues(task, setup, any_first_tier))
    }

    fn continues(&self, task: &Task, earlier: &Setup, any_first_tier: bool) -> bool {
        // What a run has learned since is no reason to read an accepted document again.
        let mut now = Setup { learned_hash: earlier.learned_hash.clone(), ..self.setup(task) };
        if task.examples().is_some_and(|examples| earlier.examples_hash.as_deref() == Some(examples.former_hash())) {
            now.examples_hash.clone_from(&earlier.examples_hash);
        }
        if !self.is_calibrating {
            (now.revision, now.reads_whole) = (earlier.revision, earlier.reads_whole);
        }
        // A record from before there was a second reading stays as it is.
        if earlier.second_reading.is_none() || any_first_tier {
            now.second_reading = earlier.second_reading;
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
            && now.second_reading == earlier.second_reading
            && is_kept(&now.examples_hash, &earlier.examples_hash)
            && is_kept(&now.gate_hash, &earlier.gate_hash)
    }

    /// Sends a failed record of `document` to the upper tier, under the spending cap alone. The first tier is not used.
    pub fn finish(&self, task: &Task, document: &Document, previous: Record) -> Record {
        self.finish_with(task, document, previous, &Options::default())
    }

    pub(crate) fn finish_with(
        &self,
        task: &Task,
        document: &Document,
        mut previous: Record,
        options: &Options,
    ) -> Record {
        let is_settled = previous.is_accepted() || previous.review.is_some() || previous.breaks(rules::DUPLICATE);
        let Some(upper) = self.upper.as_deref().filter(|_| !is_settled) else { return previous };
        previous.violations.retain(Violation::is_content_failure);
        // Calls that got no answer and cost nothing would pile up from run to run.
        previous
            .attempts
            .retain(|attempt| attempt.stage != Stage::Escalation || attempt.input_tokens > 0 || attempt.cost_usd > 0.0);
        let file_hash = previous.file_hash.take();
        let Record { path, model, candidate, fields, confidence, violations, attempts, setup, source, .. } = previous;
        let mut failed =
            Verdict { path, model, value: candidate, fields, confidence, violations, ..Verdict::default() };
        let record = self.run(task, document, options, |job| {
            *job.attempts = attempts;
            job.sorted.narrow(&mut failed.fields);
            if job.should_escalate(&failed) { job.escalate(upper, Some(failed)) } else { failed }
        });
        Record { setup, source, file_hash, ..record }
    }
}
