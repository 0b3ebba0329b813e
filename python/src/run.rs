//! A run's records, decisions and exports. Each call opens the run anew, so that none is open across a fork.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use rightshape::document;
use rightshape::eval::CsvFormat;
use rightshape::run::{self, Ruling};
use serde_json::{Value, json};

use crate::errors::{DecisionError, RunError, of_review, raise};
use crate::stream::{Sender, Stream};
use crate::task::{Reader, Task};

#[pyclass(frozen, module = "rightshape._native")]
pub struct Run {
    path: PathBuf,
    reader: document::Reader,
    task: Option<Task>,
}

pub fn open(path: &Path, reader: &document::Reader, task: Option<&Task>) -> PyResult<run::Run> {
    let run = run::Run::open(path, reader).map_err(raise::<RunError>)?;
    let Some(task) = task else { return Ok(run) };
    let run = run.or_task(&task.own).map_err(raise::<RunError>)?;
    let Some(rule) = task.rule.clone() else { return Ok(run) };
    Ok(run.with_rule(&task.own, rule.name.clone(), move |answer| rule.faults(answer)))
}

impl Run {
    fn spawn(&self, work: impl FnOnce(run::Run, &Sender) -> PyResult<()> + Send + 'static) -> PyResult<Stream> {
        let (path, reader, task) = (self.path.clone(), self.reader.clone(), self.task.clone());
        Stream::spawn(move |sender| work(open(&path, &reader, task.as_ref())?, sender))
    }

    /// For work on all records, which must not take one for accepted that the class refuses.
    fn spawn_on_all(&self, work: impl FnOnce(run::Run, &Sender) -> PyResult<()> + Send + 'static) -> PyResult<Stream> {
        self.spawn(|run, sender| {
            run.enforce_rule().map_err(raise::<RunError>)?;
            work(run, sender)
        })
    }
}

fn decide(run: &run::Run, id: &str, by: &str, ruling: Ruling<'_>, sender: &Sender) -> PyResult<()> {
    sender.send(&json!(run.decide(id, by, ruling).map_err(of_review)?))
}

#[pymethods]
impl Run {
    #[new]
    fn new(path: PathBuf, reader: &Reader, task: Option<&Task>) -> Self {
        Self { path, reader: reader.0.clone(), task: task.cloned() }
    }

    fn records(&self) -> PyResult<Stream> {
        self.spawn_on_all(|run, sender| {
            let mut records = run.records().map_err(raise::<RunError>)?;
            records.try_for_each(|record| sender.send(&json!(record.map_err(raise::<RunError>)?)))
        })
    }

    fn record(&self, id: String) -> PyResult<Stream> {
        self.spawn(move |run, sender| sender.send(&json!(run.record(&id).map_err(of_review)?)))
    }

    /// `values` is a JSON array of pairs: a pointer, and its value.
    fn set(&self, id: String, by: String, values: &str) -> PyResult<Stream> {
        let values: Vec<(String, Value)> = serde_json::from_str(values).map_err(raise::<DecisionError>)?;
        self.spawn(move |run, sender| decide(&run, &id, &by, Ruling::Set(&values), sender))
    }

    fn accept(&self, id: String, by: String, answer: String, replace: bool) -> PyResult<Stream> {
        self.spawn(move |run, sender| {
            decide(&run, &id, &by, if replace { Ruling::Replace(&answer) } else { Ruling::Accept(&answer) }, sender)
        })
    }

    fn reject(&self, id: String, by: String, reason: String) -> PyResult<Stream> {
        self.spawn(move |run, sender| decide(&run, &id, &by, Ruling::Reject(&reason), sender))
    }

    fn undo(&self, id: String) -> PyResult<Stream> {
        self.spawn(move |run, sender| decide(&run, &id, "", Ruling::Undo, sender))
    }

    /// Sends the page's address, and serves it until the stream is closed.
    fn serve_page(&self, port: u16, key: Option<String>, by: String) -> PyResult<Stream> {
        self.spawn_on_all(move |run, sender| {
            let taken =
                |error| raise::<RunError>(format!("cannot listen on port {port}: {error}; give another `port`"));
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(taken)?;
            sender.send(&json!(format!("http://{}", listener.local_addr()?)))?;
            run.serve_page(listener, key, &by, &sender.cancel).map_err(raise::<RunError>)
        })
    }

    /// Sends the name of the file that was written. `csv` is a [`CsvFormat`] as JSON.
    fn export(&self, file: PathBuf, csv: &str) -> PyResult<Stream> {
        let csv: CsvFormat = serde_json::from_str(csv).map_err(raise::<RunError>)?;
        self.spawn_on_all(move |run, sender| {
            let written = run.export(&file, csv).map_err(raise::<RunError>)?;
            sender.send(&json!(written.file_name().unwrap_or_default().to_string_lossy()))
        })
    }

    fn tables(&self, sure_fields: bool) -> PyResult<Stream> {
        self.spawn_on_all(move |run, sender| {
            let tables = run.tables(sure_fields).map_err(raise::<RunError>)?;
            tables.into_iter().try_for_each(|table| sender.send(&json!(table)))
        })
    }
}
