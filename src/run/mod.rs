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

use std::io;

use crate::cascade::{Cascade, NotReady, Options, Record, RunFile, Step};
use crate::document::{Document, ReadError};
use crate::task::Task;

/// A task on a cascade, perhaps with a run file. Share it across threads, as with [`for_each`](crate::cascade::for_each).
#[derive(Clone)]
pub struct Batch<'a> {
    cascade: &'a Cascade,
    task: &'a Task,
    run: Option<&'a RunFile>,
    options: Options,
    any_first_tier: bool,
}

/// A document's current record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub record: Record,
    /// Whether this batch made it.
    pub is_new: bool,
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
    pub fn new(cascade: &'a Cascade, task: &'a Task) -> Self {
        Self { cascade, task, run: None, options: Options::default(), any_first_tier: false }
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

    /// Does what is left to do for one input. The first tier is loaded only if a document needs it.
    pub fn process(&self, input: Result<Document, ReadError>) -> Result<Outcome, BatchError> {
        let id = input.as_ref().map_or_else(|error| &error.id, |document| &document.id);
        let previous = self.run.map(|run| run.current(id)).transpose()?.flatten();
        let outcome = match input {
            Ok(document) => self.resume(&document, previous)?,
            Err(error) => {
                let record = Record::bad_input(self.task, &error.id, &error.message);
                Outcome { is_new: previous.is_none_or(|previous| previous.violations != record.violations), record }
            }
        };
        if let Some(run) = self.run.filter(|_| outcome.is_new) {
            run.append(&outcome.record)?;
        }
        Ok(outcome)
    }

    fn resume(&self, document: &Document, previous: Option<Record>) -> Result<Outcome, BatchError> {
        let Self { cascade, task, .. } = *self;
        if let Some(previous) = previous {
            match cascade.next_step(task, document, &previous, self.any_first_tier) {
                Step::Done => return Ok(Outcome { record: previous, is_new: false }),
                Step::Finish => return Ok(Outcome { record: cascade.finish(task, document, previous), is_new: true }),
                Step::Extract if self.would_start_over(&previous) => {
                    return Err(BatchError::MadeElsewhere { id: previous.id });
                }
                Step::Extract => {}
            }
        }
        cascade.ready(task)?;
        Ok(Outcome { record: cascade.extract_with(task, document, &self.options), is_new: true })
    }

    /// Whether a run that was only to be finished would be done again from the start, and paid for again.
    fn would_start_over(&self, previous: &Record) -> bool {
        let is_finishing = self.any_first_tier && self.cascade.upper_tier().is_some();
        let is_other_model =
            previous.setup.as_ref().is_some_and(|setup| setup.model != self.cascade.first_tier().name());
        is_finishing && is_other_model && !self.task.had_hash(&previous.task.hash)
    }
}
