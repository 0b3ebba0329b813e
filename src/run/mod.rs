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
mod collector;
#[cfg(feature = "cli")]
mod copies;
mod decided;
#[cfg(feature = "cli")]
mod documents;
mod identity;
mod input;
mod keeping;
mod learning;
#[cfg(feature = "cli")]
mod opened;
mod repeats;
mod resuming;
#[cfg(feature = "cli")]
mod review;
mod revisiting;
mod watch;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use self::identity::Identities;
pub(crate) use self::input::Input;
pub use self::keeping::{Namesake, Outcome};
pub(crate) use self::learning::Lessons;
pub(crate) use self::repeats::Repeats;
use self::repeats::{Claims, Ticket};
#[cfg(feature = "cli")]
pub(crate) use self::{
    collector::{Collector, Next},
    documents::Documents,
    input::relative,
    keeping::begin,
    learning::Lesson,
    repeats::same_key,
    review::{Action, Current, Reviewer},
    watch::Retries,
};
#[cfg(feature = "cli")]
pub use self::{
    copies::NamedCopy,
    opened::{Ruling, Run},
    review::ReviewError,
};
use crate::cascade::{Cascade, NotReady, Options, RunFile, for_each};
use crate::document::{Document, ReadError, Reader};
use crate::store::{Flush, Store};
use crate::task::Task;
#[cfg(feature = "cli")]
pub use crate::{
    export::{Column, ColumnKind, Table},
    policy::Account,
};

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
    pub(crate) repeats: Repeats,
    claims: Arc<Claims>,
    /// `None` if it does not learn.
    lessons: Option<Arc<Lessons>>,
    /// Whether the run has its tasks.
    has_begun: Arc<AtomicBool>,
}

/// An input whose turn has come.
struct Admitted {
    input: Input,
    /// If repeats are refused.
    ticket: Option<Arc<Ticket>>,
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
            repeats: Repeats::default(),
            claims: Arc::default(),
            lessons: Some(Arc::default()),
            has_begun: Arc::default(),
        }
    }

    /// Adds a task. Each document then goes to the one that it fits, or fails with `wrong_kind`.
    #[must_use]
    pub fn or_task(mut self, task: &'a Task) -> Self {
        self.tasks.push(task);
        Self { has_begun: Arc::default(), ..self }
    }

    /// Fails a document with `duplicate` if an earlier one has its text, or its values in the task's `key_fields`. A
    /// task that has key fields does so unasked.
    #[must_use]
    pub fn refusing_duplicates(self) -> Self {
        Self { repeats: Repeats::Refused, ..self }
    }

    /// Accepts repeats, also those that an earlier batch refused.
    #[must_use]
    pub fn allowing_duplicates(self) -> Self {
        Self { repeats: Repeats::Allowed, ..self }
    }

    /// Does not learn from the documents of its run that a person has reviewed.
    #[must_use]
    pub fn without_learning(self) -> Self {
        Self { lessons: None, ..self }
    }

    /// Reuses the records in `run` that are still current, and appends the new ones to it.
    #[must_use]
    pub fn kept_in(self, run: &'a RunFile) -> Self {
        Self { run: Some(run), has_begun: Arc::default(), ..self }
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
    /// its document's index. A document finds its earlier record wherever it lies now, and replaces no other's.
    ///
    /// Documents that were read from these inputs, and have left them with work still to do, are taken from the run.
    pub fn read<E: From<BatchError>>(
        &self,
        reader: &Reader,
        inputs: &[PathBuf],
        mut sink: impl FnMut(usize, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(store) = self.store() else {
            return self.work(reader.trace(inputs).map(|(_, read)| Ok(Input::by_id(read))), sink).map(drop);
        };
        let reader = &self.begin(store, reader).map_err(BatchError::from)?;
        let mut identities = Identities::of(store, reader);
        let mut done = self.take_waiting(store, reader, inputs, &mut identities, &mut sink)?;

        identities.begin_pass(None);
        let documents = reader.trace(inputs).filter_map(|(origin, read)| identities.assign(&origin, read).transpose());
        done += self.work(documents, |index, outcome| sink(done + index, outcome))?;
        identities.end_pass().and_then(|()| watch::discard_read(store, &identities)).map_err(BatchError::from)?;

        let gone = self.unfinished(store, inputs, |id| !identities.has_met(id)).map_err(BatchError::from)?;
        self.revisit(store, gone, |outcome| {
            done += 1;
            sink(done - 1, outcome)
        })
    }

    /// Does what is left to do for one input, known by its id. The first tier is loaded only if a document needs it.
    pub fn process(&self, input: Result<Document, ReadError>) -> Result<Outcome, BatchError> {
        let input = Input::by_id(input);
        if let Some(store) = self.store() {
            if !self.has_begun.load(Ordering::Acquire) {
                store.guard_texts()?;
                keeping::begin(store, &self.tasks, None, self.repeats)?;
                self.has_begun.store(true, Ordering::Release);
            }
            let version = store.read(|db| {
                let Some(own) = db.entry(&input.id)?.filter(|own| own.hash != input.hash) else { return Ok(None) };
                Ok(db.versions(&input.hash)?.into_iter().find(|(document, _)| *document == own.number))
            })?;
            if let (Some((_, record)), Ok(_)) = (version, &input.read) {
                store.write(Flush::Soon, |db| identity::restore(db, record, &input))?;
            }
        }
        self.keep(&self.admit(input)?)
    }

    /// The id in the run of each of `documents`, which finds its record by its text.
    pub(crate) fn ids(&self, documents: &[&Document]) -> io::Result<Vec<String>> {
        match self.store() {
            Some(store) => store.read(|db| identity::ids_by_text(db, documents)),
            None => Ok(documents.iter().map(|document| document.id.clone()).collect()),
        }
    }

    fn store(&self) -> Option<&'a Arc<Store>> {
        self.run.and_then(RunFile::store)
    }

    /// Keeps the set-up in the run, and has `reader` keep its scans there.
    fn begin(&self, store: &Store, reader: &Reader) -> io::Result<Reader> {
        keeping::begin(store, &self.tasks, Some(reader), self.repeats)?;
        self.has_begun.store(true, Ordering::Release);
        Ok(store.with_scans(reader))
    }

    /// Takes `inputs` through the cascade, and says how many there were.
    fn work<E: From<BatchError>>(
        &self,
        inputs: impl Iterator<Item = io::Result<Input>> + Send,
        mut sink: impl FnMut(usize, Outcome) -> Result<(), E>,
    ) -> Result<usize, E> {
        let (admitted, mut count) = (inputs.map(|input| self.admit(input?)), 0);
        let work = |admitted: io::Result<Admitted>| self.keep(&admitted?);
        for_each(admitted, self.cascade.concurrency(), work, |index, outcome| {
            count += 1;
            sink(index, outcome?)
        })?;
        Ok(count)
    }

    fn admit(&self, input: Input) -> io::Result<Admitted> {
        let refuses = |task: &&Task| self.repeats.are_refused(task);
        let is_screened = match &input.read {
            Err(_) => false,
            _ if self.tasks.iter().all(refuses) => true,
            Ok(document) => self.tasks.iter().any(refuses) && self.task_for(document).as_ref().is_ok_and(refuses),
        };
        let ticket = is_screened.then(|| self.claims.admit(&input, &input.hash, self.store())).transpose()?;
        Ok(Admitted { input, ticket: ticket.map(Arc::new) })
    }

    fn keep(&self, Admitted { input, ticket }: &Admitted) -> Result<Outcome, BatchError> {
        let Some(run) = self.run else { return self.decide_on(input, None, ticket.as_ref()) };
        let previous = run.current(&input.id)?;
        let outcome = self.decide_on(input, previous.clone(), ticket.as_ref())?;
        let task = self.tasks.iter().find(|task| ticket.is_some() && task.id().name == outcome.record.task.name);
        Ok(keeping::save(run, input, previous.as_ref(), outcome, task.copied())?)
    }
}
