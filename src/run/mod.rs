//! Resumable batches: each document gets only what its earlier record leaves to do.
//!
//! ```
//! use std::sync::Arc;
//! use rightshape::{Cascade, Document, Task, cascade::RunFile, model::NoModel, run::Batch};
//!
//! let folder = tempfile::tempdir()?;
//! let run = RunFile::open(folder.path().join("run.jsonl"))?;
//! let (cascade, task) = (Cascade::new(Arc::new(NoModel)), Task::load("invoice")?);
//! let batch = Batch::new(&cascade, &task).kept_in(&run);
//! let document = Document::new("a.txt", "Ossel Tools Inc.\nInvoice no: 7\nTotal $5.00");
//! assert!(batch.process(Ok(document.clone()))?.is_new);
//! assert!(!batch.process(Ok(document))?.is_new);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "cli")]
mod documents;
mod duplicates;
mod identity;
mod kept;
#[cfg(feature = "cli")]
mod review;
mod rows;
mod watch;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use self::duplicates::{Firsts, Ticket};
pub(crate) use self::identity::{Identities, Input};
pub(crate) use self::kept::Kept;
#[cfg(feature = "cli")]
pub(crate) use self::{
    documents::Documents,
    identity::relative,
    review::{Action, ReviewError, Reviewer, State, revision},
};
use crate::cascade::{Attempt, Cascade, NotReady, Options, Record, RunFile, Screen, Step, best_task, for_each};
use crate::document::{Document, ReadError, Reader};
use crate::lint::{Violation, rules};
use crate::store::Answers;
use crate::task::Task;

/// A task on a cascade, perhaps with a run file. Share it across threads, as with [`for_each`](crate::cascade::for_each).
#[derive(Clone)]
pub struct Batch<'a> {
    cascade: &'a Cascade,
    /// Never empty.
    tasks: Vec<&'a Task>,
    run: Option<&'a RunFile>,
    options: Options,
    any_first_tier: bool,
    outage_wait: Duration,
    firsts: Option<Arc<Firsts>>,
    tasks_kept: Arc<Once>,
}

/// An input whose turn has come.
struct Admitted {
    input: Input,
    /// If repeats are refused.
    ticket: Option<Arc<Ticket>>,
}

/// A document's current record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The document's latest record.
    pub record: Record,
    /// Whether this batch made it.
    pub is_new: bool,
    /// The part of the record's cost that its earlier record did not hold.
    pub cost_usd: f64,
    /// Why the run's records were left as they are, though the input could not be read.
    pub warning: Option<String>,
}

impl Outcome {
    pub(crate) fn known(record: Record) -> Self {
        Self { record, is_new: false, cost_usd: 0.0, warning: None }
    }

    /// `record` as the run keeps it, in place of `previous`.
    pub(crate) fn made(mut record: Record, input: &Input, previous: Option<&Record>) -> Self {
        record.id.clone_from(&input.id);
        record.source = input.source.clone().or(previous.and_then(|previous| previous.source.clone()));
        record.file_hash.clone_from(&input.file_hash);
        record.notes.extend(input.note.clone());
        let earlier = previous.map_or(&[][..], |previous| &previous.attempts);
        let is_paid_now = |attempt: &&Attempt| {
            let is_same =
                |other: &Attempt| attempt.request_hash.is_some() && other.request_hash == attempt.request_hash;
            !earlier.iter().any(|other| other == *attempt || is_same(other))
        };
        let cost_usd = record.attempts.iter().filter(is_paid_now).fold(0.0, |cost, attempt| cost + attempt.cost_usd);
        Self { record, is_new: true, cost_usd, warning: None }
    }

    /// For an input that could not be read. One that is only out of reach leaves its records alone.
    pub(crate) fn unread(task: &Task, error: &ReadError, input: &Input, previous: Option<Record>) -> Self {
        let record = Record::bad_input(task, &input.id, &error.message);
        let was_read = |record: &Record| record.violations.iter().all(|violation| violation.rule != rules::BAD_INPUT);
        let warning = |stays| Some(format!("{error}. {stays}"));
        let is_away = input.is_away || error.kind() == crate::ErrorKind::MissingTool;
        match previous {
            Some(previous) if is_away && was_read(&previous) => {
                Self { warning: warning("Its earlier record stays."), ..Self::known(previous) }
            }
            Some(previous) if previous.violations == record.violations => Self::known(previous),
            None if is_away && input.has_records => {
                Self { warning: warning("The records from it stay."), ..Self::known(record) }
            }
            _ => Self::made(record, input, None),
        }
    }
}

/// Why a batch cannot go on. A document that fails is a record, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// The run file cannot be read or written.
    #[error(transparent)]
    RunFile(#[from] io::Error),
    /// A tier or the gate cannot be used.
    #[error(transparent)]
    NotReady(#[from] NotReady),
    /// The run file belongs to a run with other settings.
    #[error(
        "{id}: its record was made with another model and another task or locale. Give the same ones to finish that run, or --model to start over"
    )]
    MadeElsewhere {
        /// The first document that shows it.
        id: String,
    },
}

impl<'a> Batch<'a> {
    /// How long a first tier may be down before that fails documents.
    pub const OUTAGE_WAIT: Duration = Duration::from_secs(30);

    /// A batch with no run file, which keeps nothing.
    pub fn new(cascade: &'a Cascade, task: &'a Task) -> Self {
        Self {
            cascade,
            tasks: vec![task],
            run: None,
            options: Options::default(),
            any_first_tier: false,
            outage_wait: Self::OUTAGE_WAIT,
            firsts: None,
            tasks_kept: Arc::new(Once::new()),
        }
    }

    /// Adds a task. Each document then goes to the one that it fits, or fails with `wrong_kind`.
    #[must_use]
    pub fn or_task(mut self, task: &'a Task) -> Self {
        self.tasks.push(task);
        Self { tasks_kept: Arc::new(Once::new()), ..self }
    }

    /// Fails a document with `duplicate` if an earlier one has its text, or its values in the task's `key_fields`.
    #[must_use]
    pub fn refusing_duplicates(self) -> Self {
        Self { firsts: Some(Arc::default()), ..self }
    }

    /// Reuses the records in `run` that are still current, and appends the new ones to it.
    #[must_use]
    pub fn kept_in(self, run: &'a RunFile) -> Self {
        Self { run: Some(run), tasks_kept: Arc::new(Once::new()), ..self }
    }

    /// Applies `options` to every document.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Trusts the records of whatever first tier, to finish a run that was made elsewhere.
    #[must_use]
    pub fn after_any_first_tier(self) -> Self {
        Self { any_first_tier: true, ..self }
    }

    /// In place of [`OUTAGE_WAIT`](Self::OUTAGE_WAIT).
    #[must_use]
    pub fn with_outage_wait(self, outage_wait: Duration) -> Self {
        Self { outage_wait, ..self }
    }

    /// Does what is left to do for files and folders, several documents at a time, and gives `sink` each outcome with
    /// its document's index. A document finds its earlier record however its path is typed, and replaces no other's.
    pub fn read<E: From<BatchError>>(
        &self,
        reader: &Reader,
        inputs: &[PathBuf],
        mut sink: impl FnMut(usize, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let reader = &self.prepare(reader);
        let mut identities = self.run.map(|run| Identities::of(run, reader)).transpose().map_err(BatchError::from)?;
        let inputs = reader.trace(inputs).filter_map(move |(origin, read)| match &mut identities {
            Some(identities) => identities.assign(&origin, read, Document::hash).transpose(),
            None => Some(Ok(Input::by_id(read))),
        });
        let inputs = inputs.map(|input| self.admit(input?));
        let work = |admitted: io::Result<Admitted>| self.keep(&admitted?);
        for_each(inputs, self.cascade.concurrency(), work, |index, outcome| sink(index, outcome?))
    }

    /// Does what is left to do for one input, known by its id. The first tier is loaded only if a document needs it.
    pub fn process(&self, input: Result<Document, ReadError>) -> Result<Outcome, BatchError> {
        self.tasks_kept.call_once(|| self.kept().iter().for_each(|kept| kept.keep_setup(&self.tasks, None)));
        self.keep(&self.admit(Input::by_id(input))?)
    }

    /// The id in the run of each of `documents`, which finds its record by its text.
    pub(crate) fn ids(&self, documents: &[&Document]) -> io::Result<Vec<String>> {
        match self.run {
            Some(run) => identity::ids_by_text(run, documents),
            None => Ok(documents.iter().map(|document| document.id.clone()).collect()),
        }
    }

    fn kept(&self) -> Option<Kept> {
        self.run.and_then(RunFile::path).map(Kept::beside)
    }

    /// Keeps the set-up beside the run, and has `reader` keep its scans there.
    fn prepare(&self, reader: &Reader) -> Reader {
        let Some(kept) = self.kept() else { return reader.clone() };
        kept.keep_setup(&self.tasks, Some(reader));
        kept.with_scans(reader)
    }

    fn admit(&self, input: Input) -> io::Result<Admitted> {
        let ticket = match (&self.firsts, &input.read) {
            (Some(firsts), Ok(document)) => Some(Arc::new(firsts.admit(&input.id, document, &self.tasks, self.run)?)),
            _ => None,
        };
        Ok(Admitted { input, ticket })
    }

    fn keep(&self, Admitted { input, ticket }: &Admitted) -> Result<Outcome, BatchError> {
        let previous = self.run.map(|run| run.current(&input.id)).transpose()?.flatten();
        let mut outcome = match (previous, ticket, &input.read) {
            (Some(previous), ..) if input.is_decided_in(&previous) => Outcome::known(previous),
            (previous, Some(ticket), Ok(document)) => self.resume_unless_repeated(input, document, previous, ticket)?,
            // A run without the check must not let in what one with it kept out.
            (Some(previous), None, Ok(document))
                if previous.breaks(rules::DUPLICATE) && previous.document_hash == document.hash() =>
            {
                Outcome::known(previous)
            }
            (previous, ..) => self.resume(input, previous)?,
        };
        // A caller who stops the batch has not failed the documents in flight.
        if let Some(run) = self.run.filter(|_| outcome.is_new && !outcome.record.breaks(rules::CANCELLED)) {
            // Every further document would fail too. What this one was answered so far stays in the journal.
            if let Some(full) = outcome.record.violations.iter().find(|violation| violation.rule == rules::DISK_FULL) {
                return Err(io::Error::new(io::ErrorKind::StorageFull, full.message.clone()).into());
            }
            if let Some(decided) = run.append_unless_decided(&outcome.record)? {
                outcome.record = decided;
            }
        }
        Ok(outcome)
    }

    fn resume_unless_repeated(
        &self,
        input: &Input,
        document: &Document,
        mut previous: Option<Record>,
        ticket: &Arc<Ticket>,
    ) -> Result<Outcome, BatchError> {
        let check_key = |record: &Record| match self.tasks.iter().find(|task| task.id().name == record.task.name) {
            Some(task) => ticket.check_key(task, record, self.run),
            None => Ok(None),
        };
        let refuse = |record: Record, repeat: Violation| match record.violations == [repeat.clone()] {
            true => Outcome::known(record),
            false => Outcome::made(record.clone().failed_for(repeat), input, Some(&record)),
        };
        let is_same = |previous: &Record| previous.document_hash == document.hash();
        if let Some(repeat) = ticket.repeats.clone() {
            let task = best_task(&self.tasks, document).unwrap_or(self.tasks[0]);
            let blank = || Record { document_hash: document.hash(), ..Record::bad_input(task, &input.id, "") };
            return Ok(refuse(previous.filter(is_same).unwrap_or_else(blank), repeat));
        }
        // Once the first is gone or turned down, a repeat is read anew.
        if let Some(repeated) = previous.take_if(|previous| previous.breaks(rules::DUPLICATE)).filter(is_same)
            && let Some(repeat) = check_key(&repeated)?
        {
            return Ok(refuse(repeated, repeat));
        }
        let mut outcome = self.resume_screened(input, previous, Some(ticket.clone()))?;
        if let Some(repeat) = check_key(&outcome.record)? {
            outcome.record = outcome.record.failed_for(repeat);
            outcome.is_new = true;
        }
        Ok(outcome)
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
        let (cascade, outage_wait, mut task) = (self.cascade, self.outage_wait, self.tasks[0]);
        let document = match &input.read {
            Ok(document) => document,
            Err(error) => return Ok(Outcome::unread(task, error, input, previous)),
        };
        if self.tasks.len() > 1 {
            task = match best_task(&self.tasks, document) {
                Ok(task) => task,
                Err(violation) => return Ok(unsorted(task, document, violation, input, previous)),
            };
        }
        let mut options = Options { outage_wait, name: input.name(), screen, ..self.options.clone() };
        if let Some(journal) = self.run.and_then(RunFile::journal) {
            options.journal = Some(journal.clone() as Arc<dyn Answers>);
        }
        let made = |record, previous| Ok(Outcome::made(record, input, previous));
        let is_repeat = |record: &Record| {
            let screened = options.screen.as_ref().zip(record.answer());
            screened.is_some_and(|(screen, answer)| screen.is_repeat(task, answer, &record.violations))
        };
        if let Some(previous) = &previous {
            match cascade.next_step(task, document, previous, self.any_first_tier) {
                Step::Done => return Ok(Outcome::known(previous.clone())),
                Step::Finish if is_repeat(previous) => return Ok(Outcome::known(previous.clone())),
                Step::Finish => {
                    return made(cascade.finish_with(task, document, previous.clone(), &options), Some(previous));
                }
                Step::Extract if self.would_start_over(task, previous) => {
                    return Err(BatchError::MadeElsewhere { id: previous.id.clone() });
                }
                Step::Extract if cascade.is_current(task, document, previous, self.any_first_tier) => {
                    options.earlier.clone_from(&previous.attempts);
                }
                Step::Extract => {}
            }
        }
        cascade.ready_to_start(task)?;
        made(cascade.extract_with(task, document, &options), previous.as_ref())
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
