//! Tiers, and batches on them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use rightshape::cascade::{self, Options, RunFile, Tier, for_each};
use rightshape::local::{LocalOptions, show_progress};
use rightshape::model::{Catalog, ModelEntry};
use rightshape::run::{Batch, BatchError, Outcome};
use rightshape::{Cascade, Document};

use crate::errors::{ModelError, RunError, TaskError, of_batch, raise, raise_of};
use crate::stream::Stream;
use crate::task::{Reader, Source, Task};

/// A local model is loaded on first use, and stays for as long as this does.
#[pyclass(frozen, module = "rightshape._native")]
pub struct Tiers(cascade::Tiers);

#[pymethods]
impl Tiers {
    #[new]
    fn new(
        model: Option<&str>,
        escalate_to: Option<&str>,
        names_model: Option<&str>,
        models: Option<PathBuf>,
        offline: bool,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        crate::logging::start();
        let unknown = |error: rightshape::model::CatalogError| raise_of::<ModelError>(error.kind(), error);
        let catalog =
            models.as_deref().into_iter().try_fold(Catalog::default(), Catalog::with_file).map_err(unknown)?;
        let mut options = LocalOptions::default();
        (options.offline, options.threads) = (offline, threads);
        let tier = |name| {
            Tier::new(name, &catalog, options.clone()).map_err(|error| raise_of::<ModelError>(error.kind(), error))
        };
        let tiers =
            cascade::Tiers::new(tier(model.unwrap_or(Catalog::DEFAULT_MODEL))?, escalate_to.map(tier).transpose()?);
        match names_model.map(|name| catalog.resolve(name)).transpose().map_err(unknown)? {
            Some(ModelEntry::Local(entry)) => Ok(Self(tiers.with_names_model(entry))),
            Some(_) => Err(raise::<ModelError>("names are found on site; `names_model` is a remote model")),
            None => Ok(Self(tiers)),
        }
    }
}

#[pyclass(frozen, module = "rightshape._native")]
pub struct Extractor(Arc<Setup>);

struct Setup {
    tiers: cascade::Tiers,
    task: rightshape::Task,
    reader: rightshape::document::Reader,
    single_reading: bool,
    read_whole: bool,
    /// For all calls that keep no run, so that they share its caps.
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
    #[new]
    fn new(tiers: &Tiers, task: &Task, reader: &Reader, single_reading: bool, read_whole: bool) -> PyResult<Self> {
        tiers.0.check(&task.0).map_err(raise::<TaskError>)?;
        let (tiers, task, reader) = (tiers.0.clone(), task.0.clone(), reader.0.clone());
        let cascade = cascade_of(&tiers, single_reading, read_whole);
        Ok(Self(Arc::new(Setup { cascade, tiers, task, reader, single_reading, read_whole })))
    }

    /// The records of the files and folders, then those of the texts, each in the order given.
    fn run(
        &self,
        sources: Vec<Source>,
        out: Option<PathBuf>,
        duplicates: bool,
        allow_duplicates: bool,
        learn: bool,
        progress: bool,
    ) -> PyResult<Stream> {
        show_progress(progress);
        let setup = self.0.clone();
        let (mut paths, mut texts) = (Vec::new(), Vec::new());
        for source in sources {
            match source {
                Source::Path(path) => paths.push(path),
                Source::Text((id, text)) => texts.push(Document::new(id, text)),
            }
        }
        Stream::spawn(move |cancel, send| {
            let run = out.as_ref().map(RunFile::open).transpose().map_err(raise::<RunError>)?.map(Arc::new);
            let journalled =
                run.clone().map(|run| cascade_of(&setup.tiers, setup.single_reading, setup.read_whole).journal_in(run));
            let cascade = journalled.as_ref().unwrap_or(&setup.cascade);
            let mut options = Options::default();
            options.cancel = cancel.clone();
            let batch =
                run.as_deref().into_iter().fold(Batch::new(cascade, &setup.task).with_options(options), Batch::kept_in);
            let batch = if duplicates { batch.refusing_duplicates() } else { batch };
            let batch = if allow_duplicates { batch.allowing_duplicates() } else { batch };
            let batch = if learn { batch } else { batch.without_learning() };
            let reader = out.iter().fold(setup.reader.clone(), |reader, own| reader.exclude(own));

            if !paths.is_empty() {
                batch.read(&reader, &paths, in_order(send)).map_err(|Failure(error)| error)?;
            }
            let (workers, mut sink) = (cascade.concurrency().min(texts.len()), in_order(send));
            for_each(
                texts.into_iter(),
                workers,
                |text| batch.process(Ok(text)),
                |index, outcome| sink(index, outcome?),
            )
            .map_err(|Failure(error)| error)?;
            run.iter().try_for_each(|run| run.finish()).map_err(raise::<RunError>)
        })
    }
}

fn in_order(send: &dyn Fn(String) -> PyResult<()>) -> impl FnMut(usize, Outcome) -> Result<(), Failure> {
    let (mut early, mut sent) = (BTreeMap::new(), 0);
    move |index, outcome| {
        early.insert(index, outcome.record);
        while let Some(record) = early.remove(&sent) {
            send(serde_json::json!(record).to_string()).map_err(Failure)?;
            sent += 1;
        }
        Ok(())
    }
}
