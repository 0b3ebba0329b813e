//! What is left to do for one document, given the record that it has.

use std::sync::Arc;

use serde_json::Value;

use super::decided::{carry, gained_fields, unsettled_fields};
use super::input::{Input, Standing};
use super::learning::Lesson;
use super::repeats::{Repeats, Ticket};
use super::{Batch, BatchError, Outcome};
use crate::cascade::{Options, Record, RunFile, Screen, Stage, Step, best_task};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::store::Answers;
use crate::task::Task;

/// Keeps a document that has been to the upper tier from going again.
#[derive(Debug)]
struct StaysDown;

impl Screen for StaysDown {
    fn is_repeat(&self, _: &Task, _: &Value, _: &[Violation]) -> bool {
        true
    }
}

impl Batch<'_> {
    /// `ticket` is there if the document's task refuses repeats.
    pub(super) fn decide_on(
        &self,
        input: &Input,
        mut previous: Option<Record>,
        ticket: Option<&Arc<Ticket>>,
    ) -> Result<Outcome, BatchError> {
        let Ok(document) = &input.read else { return self.resume(input, previous) };
        if let Some(decided) = previous.take_if(|previous| previous.review.is_some() && input.is_in(previous)) {
            return self.read_gained_fields(input, document, decided);
        }
        let task = self.task_for(document).unwrap_or(self.tasks[0]);
        if let Some(repeat) = self.repeats.cut_off(input).or_else(|| ticket?.repeats.clone()) {
            return Ok(Outcome::repeated(task, input, previous, repeat));
        }
        if let Standing::CopyOf(decided) = &input.standing
            && decided.task.name == task.id().name
            && (ticket.is_none() || !decided.is_accepted())
        {
            let copy = Record { attempts: Vec::new(), cost_usd: 0.0, notes: Vec::new(), ..(**decided).clone() };
            let record = self.read_gained_fields(input, document, copy)?.record;
            return Ok(Outcome::made(record, input, None));
        }

        if let Some(repeated) = previous.take_if(|previous| previous.breaks(rules::DUPLICATE) && input.is_in(previous))
        {
            match ticket.map(|ticket| ticket.check_key(task, &repeated)).transpose()? {
                Some(Some(repeat)) => return Ok(Outcome::repeated(task, input, Some(repeated), repeat)),
                // A run without the check must not let in what one with it kept out.
                None if self.repeats == Repeats::ByTask => return Ok(Outcome::known(repeated)),
                // Once the first is gone or turned down, a repeat is read anew, with the answers that it was given.
                _ => previous = Some(repeated),
            }
        }
        let screen = ticket.map(|ticket| ticket.clone() as Arc<dyn Screen>);
        let mut outcome = self.resume_screened(input, previous, screen)?;
        if let Some(repeat) = ticket.map(|ticket| ticket.check_key(task, &outcome.record)).transpose()?.flatten() {
            outcome.record = outcome.record.failed_for(repeat);
            outcome.is_new = true;
        }
        Ok(outcome)
    }

    pub(super) fn task_for(&self, document: &Document) -> Result<&Task, Violation> {
        if let [only] = self.tasks[..] { Ok(only) } else { best_task(&self.tasks, document) }
    }

    /// A decision stands. Only fields that the schema has gained since are read.
    fn read_gained_fields(&self, input: &Input, document: &Document, decided: Record) -> Result<Outcome, BatchError> {
        let named = self.tasks.iter().find(|task| task.id().name == decided.task.name);
        let only = self.tasks.first().filter(|_| self.tasks.len() == 1);
        let (Some(store), Some(task)) = (self.store(), named.or(only)) else { return Ok(Outcome::known(decided)) };
        let gained = gained_fields(store, task, &decided)?;
        if gained.is_empty() {
            return Ok(Outcome::known(decided));
        }
        let fresh = self.extract(task, document, &self.options_for(input, None))?;
        Ok(Outcome::made(carry(task, document, &decided, fresh, &gained), input, Some(&decided)))
    }

    pub(crate) fn resume(&self, input: &Input, previous: Option<Record>) -> Result<Outcome, BatchError> {
        self.resume_screened(input, previous, None)
    }

    fn resume_screened(
        &self,
        input: &Input,
        previous: Option<Record>,
        screen: Option<Arc<dyn Screen>>,
    ) -> Result<Outcome, BatchError> {
        let document = match &input.read {
            Ok(document) => document,
            Err(error) => return Ok(Outcome::unread(self.tasks[0], error, input, previous)),
        };
        let task = match self.task_for(document) {
            Ok(task) => task,
            Err(violation) => return Ok(unsorted(self.tasks[0], document, violation, input, previous)),
        };
        let mut options = self.options_for(input, screen);
        let Some(previous) = previous else {
            return Ok(Outcome::made(self.extract(task, document, &options)?, input, None));
        };
        let cascade = self.cascade;
        // A repeat comes this far only once it no longer is one.
        let step = match previous.breaks(rules::DUPLICATE) {
            true => Step::Extract,
            false => cascade.next_step(task, document, &previous, self.any_first_tier),
        };
        if cascade.is_current(task, document, &previous, self.any_first_tier) {
            options.earlier.clone_from(&previous.attempts);
        }
        let is_repeat = || {
            let screened = options.screen.as_ref().zip(previous.answer());
            screened.is_some_and(|(screen, answer)| screen.is_repeat(task, answer, &previous.violations))
        };
        let fresh = match step {
            Step::Extract if self.would_start_over(task, &previous) => {
                return Err(BatchError::MadeElsewhere { id: previous.id });
            }
            Step::Extract => self.extract(task, document, &options)?,
            Step::Finish if is_repeat() => return Ok(Outcome::known(previous)),
            _ if let Some(lesson) = self.lesson_for(task, &previous)? => {
                self.read_with(&lesson, task, document, &previous, options)?
            }
            Step::Finish => cascade.finish_with(task, document, previous.clone(), &options),
            Step::Done => return Ok(Outcome::known(previous)),
        };
        let record = match input.is_in(&previous) && !previous.settled.is_empty() {
            true => carry(task, document, &previous, fresh, &unsettled_fields(task, &previous)),
            false => fresh,
        };
        Ok(Outcome::made(record, input, Some(&previous)))
    }

    fn options_for(&self, input: &Input, screen: Option<Arc<dyn Screen>>) -> Options {
        let mut options = Options { outage_wait: self.outage_wait, name: input.name(), screen, ..self.options.clone() };
        if let Some(payments) = self.run.and_then(RunFile::payments) {
            options.journal = Some(payments.clone() as Arc<dyn Answers>);
        }
        options
    }

    fn lesson(&self, task: &Task) -> Result<Option<Arc<Lesson>>, BatchError> {
        let (Some(lessons), Some(store)) = (&self.lessons, self.store()) else { return Ok(None) };
        Ok(lessons.of(store, task)?)
    }

    /// What the run has learned since `previous` was made, if that could settle what it waits for.
    fn lesson_for(&self, task: &Task, previous: &Record) -> Result<Option<Arc<Lesson>>, BatchError> {
        // A run that is being finished elsewhere has no first tier at hand.
        let is_own_model = previous.setup.as_ref().is_some_and(|setup| setup.model == self.cascade.first_tier().name());
        if !is_own_model || !previous.violations.iter().any(Violation::is_content_failure) {
            return Ok(None);
        }
        Ok(self.lesson(task)?.filter(|lesson| lesson.is_new_to(previous) && lesson.applied_to(task).is_some()))
    }

    fn read_with(
        &self,
        lesson: &Lesson,
        task: &Task,
        document: &Document,
        previous: &Record,
        mut options: Options,
    ) -> Result<Record, BatchError> {
        let has_been_up =
            !previous.is_retryable() && previous.attempts.iter().any(|own| own.stage == Stage::Escalation);
        if !has_been_up {
            return self.extract(task, document, &options);
        }
        // A document goes up once, so it keeps the upper tier's answer unless the first tier is now sure.
        options.screen = Some(Arc::new(StaysDown));
        let mut fresh = self.extract(task, document, &options)?;
        if !fresh.is_accepted() {
            let mut kept = previous.clone();
            fresh.attempts.retain(|own| {
                own.cost_usd > 0.0 && !kept.attempts.iter().any(|old| old.request_hash == own.request_hash)
            });
            kept.cost_usd += fresh.attempts.iter().map(|attempt| attempt.cost_usd).sum::<f64>();
            kept.attempts.append(&mut fresh.attempts);
            lesson.mark(task, &mut kept);
            return Ok(kept);
        }
        Ok(fresh)
    }

    /// The first tier is loaded only once a document needs it.
    fn extract(&self, task: &Task, document: &Document, options: &Options) -> Result<Record, BatchError> {
        self.cascade.ready_to_start(task)?;
        let lesson = self.lesson(task)?;
        let Some((lesson, taught)) = lesson.as_ref().and_then(|lesson| Some((lesson, lesson.applied_to(task)?))) else {
            return Ok(self.cascade.extract_with(task, document, options));
        };
        let mut record = self.cascade.extract_with(taught, document, options);
        lesson.mark(task, &mut record);
        Ok(record)
    }

    /// Whether a run that was only to be finished would be done again from the start, and paid for again.
    fn would_start_over(&self, task: &Task, previous: &Record) -> bool {
        let is_finishing = self.any_first_tier && self.cascade.upper_tier().is_some();
        let is_other_model =
            previous.setup.as_ref().is_some_and(|setup| setup.model != self.cascade.first_tier().name());
        is_finishing && is_other_model && !task.had_hash(&previous.task.hash)
    }
}

/// For a document that fits none of the tasks. Its record names the first.
fn unsorted(
    task: &Task,
    document: &Document,
    violation: Violation,
    input: &Input,
    previous: Option<Record>,
) -> Outcome {
    let (document_hash, violations) = (document.hash(), vec![violation]);
    let record =
        Record { document_hash, violations, notes: document.notes.clone(), ..Record::bad_input(task, &input.id, "") };
    let is_same =
        |previous: &Record| previous.document_hash == record.document_hash && previous.violations == record.violations;
    previous.filter(is_same).map_or_else(|| Outcome::made(record.clone(), input, None), Outcome::known)
}
