//! A task on tiers: batches, and calibration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use pyo3::prelude::*;
use rightshape::cascade::{self, Options, RunFile, for_each};
use rightshape::eval::{Calibration, CalibrationError, GateFile, read_truth};
use rightshape::run::{Account, Batch, BatchError, NamedCopy, Outcome};
use rightshape::{Cascade, Document};
use serde_json::json;

use crate::errors::{GateError, ModelError, RunError, TaskError, of_batch, raise, unread};
use crate::process::PerProcess;
use crate::stream::{Sender, Stream};
use crate::task::{Reader, Source, Task};
use crate::tiers::Tiers;

/// The process that has begun to look for names, or 0.
static FINDS_NAMES: AtomicU32 = AtomicU32::new(0);

#[pyclass(frozen, module = "rightshape._native")]
pub struct Extractor(PerProcess<Arc<Setup>>);

struct Setup {
    tiers: cascade::Tiers,
    task: Task,
    reader: rightshape::document::Reader,
    single_reading: bool,
    read_whole: bool,
    account: Account,
    /// For all calls that keep no run.
    cascade: Cascade,
}

/// Lets a batch end with its own error or with its sink's.
struct Failure(PyErr);

impl From<BatchError> for Failure {
    fn from(error: BatchError) -> Self {
        Self(of_batch(error))
    }
}

fn cascade_of(tiers: &cascade::Tiers, single_reading: bool, read_whole: bool) -> Cascade {
    let cascade = if single_reading { tiers.cascade().single_reading() } else { tiers.cascade() };
    if read_whole { cascade.read_whole() } else { cascade }
}

#[pymethods]
impl Extractor {
    /// `ledger` is the file in which it counts its spending, together with its copies in other processes.
    #[new]
    fn new(
        tiers: &Tiers,
        task: &Task,
        reader: &Reader,
        single_reading: bool,
        read_whole: bool,
        ledger: Option<PathBuf>,
    ) -> PyResult<Self> {
        let (tiers, task, reader) = (tiers.0.get()?.clone(), task.clone(), reader.0.clone());
        tiers.check(&task.own).map_err(raise::<TaskError>)?;
        let mut account = ledger.map(Account::in_file).unwrap_or_default();
        if task.own.policy().max_daily_spend.is_some() {
            account = account.with_lasting_day().map_err(raise::<RunError>)?;
        }
        let cascade = account.charge(cascade_of(&tiers, single_reading, read_whole), None);
        let setup = Setup { tiers, task, reader, single_reading, read_whole, account, cascade };
        Ok(Self(PerProcess::new(Arc::new(setup))))
    }

    /// The records of the files and folders, then those of the copies, then those of the texts.
    fn run(
        &self,
        sources: Vec<Source>,
        out: Option<PathBuf>,
        duplicates: bool,
        allow_duplicates: bool,
        learn: bool,
    ) -> PyResult<Stream> {
        let setup = self.ready()?;
        Stream::spawn(move |sender| {
            let run = out.as_ref().map(RunFile::open).transpose().map_err(raise::<RunError>)?;
            let journalled = run.as_ref().map(|run| {
                setup.account.charge(cascade_of(&setup.tiers, setup.single_reading, setup.read_whole), Some(run))
            });
            let mut options = Options::default();
            options.cancel = sender.cancel.clone();
            let batch = Batch::new(journalled.as_ref().unwrap_or(&setup.cascade), &setup.task.own);
            let batch = run.iter().fold(batch.with_options(options), Batch::kept_in);
            let batch = if duplicates { batch.refusing_duplicates() } else { batch };
            let batch = if allow_duplicates { batch.allowing_duplicates() } else { batch };
            let batch = if learn { batch } else { batch.without_learning() };

            setup.enforce_rule(out.as_deref())?;
            setup.read(&batch, sources, out.as_deref(), sender).map_err(|Failure(error)| error)?;
            // A person's values stay when a document is read again, also those that the class refuses.
            setup.enforce_rule(out.as_deref())?;
            run.iter().try_for_each(RunFile::finish).map_err(raise::<RunError>)
        })
    }

    /// Sends the number of documents, then whether each was accepted, and then the gate.
    fn calibrate(
        &self,
        labelled: PathBuf,
        max_error: f64,
        out: PathBuf,
        records: Option<PathBuf>,
        cross_fit: bool,
    ) -> PyResult<Stream> {
        let setup = self.ready()?;
        Stream::spawn(move |sender| {
            let (task, file) = (&setup.task.own, GateFile::at(out).map_err(raise::<GateError>)?);
            let labelled = read_truth(&setup.reader, task, &labelled).map_err(unread)?;
            let calibration = Calibration::new(task, labelled, max_error, cross_fit).map_err(uncertified)?;
            let calibration = if setup.read_whole { calibration.read_whole() } else { calibration };
            let calibration = calibration.until(sender.cancel.clone()).charged_to(setup.account.clone());
            sender.send(&json!({"total": calibration.documents()}))?;

            let kept = records.map(RunFile::open).transpose().map_err(raise::<RunError>)?;
            let gate = calibration.run(setup.tiers.first.clone(), kept.as_ref(), |record, _| {
                let _ = sender.send(&json!({"accepted": record.is_accepted()}));
            });
            if sender.cancel.is_cancelled() {
                return Ok(());
            }
            if !matches!(gate, Err(CalibrationError::Batch(_))) {
                kept.iter().try_for_each(RunFile::finish).map_err(raise::<RunError>)?;
            }
            let gate = gate.map_err(uncertified)?;
            file.write(&gate).map_err(raise::<GateError>)?;
            sender.send(&json!({"gate": gate}))
        })
    }
}

impl Extractor {
    fn ready(&self) -> PyResult<Arc<Setup>> {
        let setup = self.0.get()?;
        let is_off_site = setup.tiers.upper.iter().chain([&setup.tiers.first]).any(|tier| tier.is_off_site());
        // The model for names runs on a pool of threads that a process gets only once.
        if setup.task.own.policy().redact
            && is_off_site
            && let Err(first) =
                FINDS_NAMES.compare_exchange(0, std::process::id(), Ordering::Relaxed, Ordering::Relaxed)
            && first != std::process::id()
        {
            return Err(raise::<ModelError>(
                "`redact` was used before this process forked; fork first, or use the start method `spawn`",
            ));
        }
        Ok(setup.clone())
    }
}

impl Setup {
    fn read(
        &self,
        batch: &Batch<'_>,
        sources: Vec<Source>,
        out: Option<&Path>,
        sender: &Sender,
    ) -> Result<(), Failure> {
        let (mut paths, mut copies, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        for source in sources {
            match source {
                Source::Path(path) => paths.push(path),
                Source::Copy { name, path } => copies.push(NamedCopy { name, bytes: path }),
                Source::Text { name, text } => texts.push(Document::new(name, text)),
            }
        }
        let reader = out.into_iter().fold(self.reader.clone(), |reader, own| reader.exclude(own));
        if !paths.is_empty() {
            batch.read(&reader, &paths, in_order(sender))?;
        }
        if !copies.is_empty() {
            batch.read_copies(&reader, &copies, in_order(sender))?;
        }
        let (workers, mut sink) = (self.cascade.concurrency().min(texts.len()), in_order(sender));
        for_each(texts.into_iter(), workers, |text| batch.process(Ok(text)), |index, outcome| sink(index, outcome?))
    }

    fn enforce_rule(&self, out: Option<&Path>) -> PyResult<()> {
        match out {
            Some(out) if self.task.rule.is_some() && out.is_file() => {
                crate::run::open(out, &self.reader, Some(&self.task))?.enforce_rule().map_err(raise::<RunError>)
            }
            _ => Ok(()),
        }
    }
}

fn in_order(sender: &Sender) -> impl FnMut(usize, Outcome) -> Result<(), Failure> {
    let (mut early, mut sent) = (BTreeMap::new(), 0);
    move |index, outcome| {
        if let Some(warning) = outcome.warning {
            tracing::warn!(target: "rightshape", "warning: {warning}");
        }
        early.insert(index, outcome.record);
        while let Some(record) = early.remove(&sent) {
            sender.send(&json!(record)).map_err(Failure)?;
            sent += 1;
        }
        Ok(())
    }
}

fn uncertified(error: CalibrationError) -> PyErr {
    match error {
        CalibrationError::Batch(error) => of_batch(error),
        error => raise::<GateError>(error),
    }
}
