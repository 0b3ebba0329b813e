//! Calibrates a gate on labelled documents.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::calibration::{ASSURANCE, CalibrationError, certify, ensure_enough};
use super::run::answer;
use super::score::Case;
use crate::cascade::{Cascade, Options, Record, RunFile};
use crate::document::Document;
use crate::model::{Cancel, Model};
use crate::read::REVISION;
use crate::read::examples::text_key;
#[cfg(feature = "cli")]
use crate::run::Account;
use crate::run::Batch;
use crate::task::{Examples, Gate, Task};

/// The labelled documents that a gate is to be calibrated on.
pub struct Calibration<'a> {
    task: &'a Task,
    cases: Vec<Case>,
    max_error: f64,
    reads_whole: bool,
    cancel: Cancel,
    #[cfg(feature = "cli")]
    account: Option<Account>,
}

impl<'a> Calibration<'a> {
    /// `max_error` is the share of accepted documents that may have a wrong field or row. With `cross_fit`, the task's
    /// examples count too, each read by models that were fitted without it, unless it is model-labelled.
    pub fn new(
        task: &'a Task,
        mut labelled: Vec<Document>,
        max_error: f64,
        cross_fit: bool,
    ) -> Result<Self, CalibrationError> {
        if !(max_error > 0.0 && max_error < 1.0) {
            return Err(CalibrationError::NotAShare);
        }
        if task.gate().is_some() {
            return Err(CalibrationError::HasGate);
        }
        let examples = task.examples().map(Examples::documents).unwrap_or_default();
        for example in examples.iter().filter(|example| cross_fit && !example.is_model_labelled) {
            // The two sets may use the same ids for different documents.
            labelled.push(Document { id: format!("example:{}", example.id), ..example.clone() });
        }
        // A copy is no new evidence.
        let mut seen = FxHashSet::default();
        let mut cases = Case::all(task, labelled);
        cases.retain(|case| case.labels.is_some() && seen.insert(text_key(&case.document)));
        ensure_enough(cases.len(), max_error)?;
        Ok(Self {
            task,
            cases,
            max_error,
            reads_whole: false,
            cancel: Cancel::default(),
            #[cfg(feature = "cli")]
            account: None,
        })
    }

    /// As [`Cascade::read_whole`]. The gate then has long documents read whole.
    #[must_use]
    pub fn read_whole(self) -> Self {
        Self { reads_whole: true, ..self }
    }

    /// Stops calling the model once `cancel` is raised, and then makes no gate.
    #[must_use]
    pub fn until(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Counts what it spends in `account`.
    #[cfg(feature = "cli")]
    #[must_use]
    pub fn charged_to(self, account: Account) -> Self {
        Self { account: Some(account), ..self }
    }

    /// How many labelled documents there are.
    pub fn documents(&self) -> usize {
        self.cases.len()
    }

    /// Reads every document with `first_tier`, and certifies the lowest threshold that it can. The records in `kept`
    /// are reused. `on_record` is told whether each record is new.
    pub fn run(
        &self,
        first_tier: Arc<dyn Model>,
        kept: Option<&RunFile>,
        on_record: impl FnMut(&Record, bool),
    ) -> Result<Gate, CalibrationError> {
        let task = self.task;
        let cascade = Cascade::for_calibration(first_tier.clone(), self.reads_whole);
        let cascade = kept.into_iter().fold(cascade, Cascade::journal_of);
        #[cfg(feature = "cli")]
        let cascade = self.account.iter().fold(cascade, |cascade, account| account.charge(cascade, kept));
        let options = Options { cancel: self.cancel.clone(), ..Options::default() };
        let batch = kept.into_iter().fold(Batch::new(&cascade, task).with_options(options), Batch::kept_in);
        let records = answer(&batch, cascade.concurrency(), &self.cases, on_record)?;
        let stopped = records.iter().filter(|record| record.is_retryable()).count();
        if stopped > 0 {
            return Err(CalibrationError::Stopped { stopped });
        }
        let outcomes = self.cases.iter().zip(&records).filter_map(|(case, record)| case.outcome(record));
        let cut = certify(outcomes.collect(), self.max_error)?;
        Ok(Gate {
            format: Gate::FORMAT,
            task: task.id().clone(),
            model: first_tier.name().to_owned(),
            weights: Some(first_tier.weights()),
            revision: Some(REVISION),
            guided: true,
            passages: !self.reads_whole,
            examples: task.examples().map(Examples::hash).map(str::to_owned),
            threshold: cut.threshold,
            max_error: self.max_error,
            assurance: ASSURANCE,
            documents: self.cases.len(),
            accepted: cut.accepted,
            wrong: cut.wrong,
        })
    }
}
