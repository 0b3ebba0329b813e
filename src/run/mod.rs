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

mod identity;
mod rows;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use self::identity::{Identities, Input};
use crate::cascade::{Answers, Attempt, Cascade, NotReady, Options, Record, RunFile, Step, best_task, for_each};
use crate::document::{Document, ReadError, Reader};
use crate::lint::{Violation, rules};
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
}

/// A document's current record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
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
        let is_away = input.is_away || error.lacks_a_program();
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
    #[error(transparent)]
    RunFile(#[from] io::Error),
    #[error(transparent)]
    NotReady(#[from] NotReady),
    #[error(
        "{id}: its record was made with another model and another task or locale. Give the same ones to finish that run, or --model to start over"
    )]
    MadeElsewhere { id: String },
}

impl<'a> Batch<'a> {
    /// How long a first tier may be down before that fails documents.
    pub const OUTAGE_WAIT: Duration = Duration::from_secs(30);

    pub fn new(cascade: &'a Cascade, task: &'a Task) -> Self {
        Self {
            cascade,
            tasks: vec![task],
            run: None,
            options: Options::default(),
            any_first_tier: false,
            outage_wait: Self::OUTAGE_WAIT,
        }
    }

    /// Adds a task. Each document then goes to the one that it fits, or fails with `wrong_kind`.
    #[must_use]
    pub fn or_task(mut self, task: &'a Task) -> Self {
        self.tasks.push(task);
        self
    }

    /// Reuses the records in `run` that are still current, and appends the new ones to it.
    #[must_use]
    pub fn kept_in(self, run: &'a RunFile) -> Self {
        Self { run: Some(run), ..self }
    }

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
        let mut identities = self.run.map(|run| Identities::of(run, reader)).transpose().map_err(BatchError::from)?;
        let inputs = reader.trace(inputs).filter_map(move |(origin, read)| match &mut identities {
            Some(identities) => identities.assign(&origin, read, Document::hash).transpose(),
            None => Some(Ok(Input::by_id(read))),
        });
        let work = |input: io::Result<Input>| self.keep(&input?);
        for_each(inputs, self.cascade.concurrency(), work, |index, outcome| sink(index, outcome?))
    }

    /// Does what is left to do for one input, known by its id. The first tier is loaded only if a document needs it.
    pub fn process(&self, input: Result<Document, ReadError>) -> Result<Outcome, BatchError> {
        self.keep(&Input::by_id(input))
    }

    /// The id in the run of each of `documents`, which finds its record by its text.
    pub(crate) fn ids(&self, documents: &[&Document]) -> io::Result<Vec<String>> {
        match self.run {
            Some(run) => identity::ids_by_text(run, documents),
            None => Ok(documents.iter().map(|document| document.id.clone()).collect()),
        }
    }

    fn keep(&self, input: &Input) -> Result<Outcome, BatchError> {
        let previous = self.run.map(|run| run.current(&input.id)).transpose()?.flatten();
        let outcome = self.resume(input, previous)?;
        if let Some(run) = self.run.filter(|_| outcome.is_new) {
            // Every further document would fail too. What this one was answered so far stays in the journal.
            if let Some(full) = outcome.record.violations.iter().find(|violation| violation.rule == rules::DISK_FULL) {
                return Err(io::Error::new(io::ErrorKind::StorageFull, full.message.clone()).into());
            }
            run.append(&outcome.record)?;
        }
        Ok(outcome)
    }

    pub(crate) fn resume(&self, input: &Input, previous: Option<Record>) -> Result<Outcome, BatchError> {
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
        let mut options = Options { outage_wait, name: input.name(), ..self.options.clone() };
        if let Some(journal) = self.run.and_then(RunFile::journal) {
            options.journal = Some(journal.clone() as std::sync::Arc<dyn Answers>);
        }
        let made = |record, previous| Ok(Outcome::made(record, input, previous));
        if let Some(previous) = &previous {
            match cascade.next_step(task, document, previous, self.any_first_tier) {
                Step::Done => return Ok(Outcome::known(previous.clone())),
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
        cascade.ready(task)?;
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
