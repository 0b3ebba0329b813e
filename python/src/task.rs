//! Tasks and readers. Each `with_…` gives a new one.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use rightshape::task::{Examples, Gate};
use rightshape::{Document, document};

use crate::errors::{GateError, InputError, TaskError, raise, raise_of};
use crate::stream::Stream;

/// A document's id and text, or a path.
#[derive(FromPyObject)]
pub enum Source {
    Text((String, String)),
    Path(PathBuf),
}

#[pyclass(frozen, module = "rightshape._native")]
pub struct Reader(pub document::Reader);

#[pymethods]
impl Reader {
    #[new]
    fn new(
        parser: PathBuf,
        parser_arguments: Vec<OsString>,
        ocr: Option<&str>,
        ocr_language: &str,
        offline: bool,
        encoding: Option<&str>,
        split: bool,
    ) -> PyResult<Self> {
        let mut reader =
            document::Reader::new().isolate(parser, parser_arguments).ocr_language(ocr_language).offline(offline);
        if let Some(name) = ocr {
            reader = reader.ocr(name).map_err(unread)?;
        }
        if let Some(label) = encoding {
            reader = reader.encoding(label).map_err(unread)?;
        }
        Ok(Self(if split { reader.split() } else { reader }))
    }

    fn count(&self, python: Python<'_>, paths: Vec<PathBuf>) -> Option<u64> {
        python.detach(|| self.0.count(&paths))
    }
}

fn unread(error: document::ReadError) -> PyErr {
    raise_of::<InputError>(error.kind(), error)
}

fn unusable(error: rightshape::task::TaskError) -> PyErr {
    raise_of::<TaskError>(error.kind(), error)
}

#[pyclass(frozen, module = "rightshape._native")]
pub struct Task(pub rightshape::Task);

#[pymethods]
impl Task {
    #[staticmethod]
    fn load(name: PathBuf) -> PyResult<Self> {
        rightshape::Task::load(name).map(Self).map_err(unusable)
    }

    #[staticmethod]
    fn from_schema(name: &str, schema: &str) -> PyResult<Self> {
        let schema = serde_json::from_str(schema).map_err(raise::<TaskError>)?;
        rightshape::Task::from_schema(name, schema).map(Self).map_err(unusable)
    }

    fn with_locale(&self, tag: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_locale(tag.parse().map_err(raise::<TaskError>)?)))
    }

    /// `rule` takes an answer as JSON, and gives a pointer and a message for each fault.
    fn with_rule(&self, name: &str, rule: Py<PyAny>) -> Self {
        Self(self.0.clone().with_rule(name, move |answer, _| {
            let faults = Python::try_attach(|python| rule.call1(python, (answer.to_string(),))?.extract(python));
            faults.unwrap_or(Ok(Vec::new())).unwrap_or_else(|error: PyErr| vec![(String::new(), error.to_string())])
        }))
    }

    fn with_policy(&self, max_spend: Option<f64>, max_daily_spend: Option<f64>, redact: bool) -> PyResult<Self> {
        let mut policy = self.0.policy().clone();
        policy.max_spend = max_spend.or(policy.max_spend);
        policy.max_daily_spend = max_daily_spend.or(policy.max_daily_spend);
        policy.redact |= redact;
        self.0.clone().with_policy(policy).map(Self).map_err(unusable)
    }

    fn with_examples(&self, python: Python<'_>, reader: &Reader, path: PathBuf) -> PyResult<Self> {
        python.detach(|| {
            let labelled = reader.0.read(&[path]).collect::<Result<Vec<_>, _>>().map_err(unread)?;
            let examples = Examples::learn(&self.0, labelled).map_err(raise::<TaskError>)?;
            Ok(Self(self.0.clone().with_examples(examples)))
        })
    }

    fn with_gate(&self, python: Python<'_>, path: PathBuf) -> PyResult<Self> {
        python.detach(|| {
            let gate = Gate::load(path).map_err(raise::<GateError>)?;
            Ok(Self(self.0.clone().with_gate(gate)))
        })
    }

    /// A stream of one record.
    fn triage(&self, answer: String, reader: &Reader, source: Option<Source>) -> PyResult<Stream> {
        let (task, reader) = (self.0.clone(), reader.0.clone());
        Stream::spawn(move |_, send| {
            let document = match source {
                Some(Source::Text((id, text))) => Some(Document::new(id, text)),
                Some(Source::Path(path)) => {
                    let bytes = std::fs::read(&path).map_err(raise::<InputError>)?;
                    Some(reader.read_bytes(&path.to_string_lossy(), &bytes).map_err(unread)?)
                }
                None => None,
            };
            send(serde_json::json!(rightshape::triage(&task, &answer, document.as_ref())).to_string())
        })
    }
}
