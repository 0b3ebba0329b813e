//! Tasks and readers. Each `with_…` gives a new one.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use rightshape::eval::read_labelled;
use rightshape::task::{Examples, Gate};
use rightshape::{Document, document};

use crate::errors::{GateError, InputError, TaskError, raise, raise_of, unread};
use crate::rule::Rule;
use crate::stream::Stream;
use crate::tiers::catalog;

/// One of the classes of `_sources.py`, or a path.
#[derive(FromPyObject)]
pub enum Source {
    Path(PathBuf),
    Text { name: String, text: String },
    Copy { name: String, path: PathBuf },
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

    /// Takes the OCR models that `pull` put beside `model`, or that `models` lists.
    fn with_carried_ocr(&self, model: Option<&str>, models: Option<PathBuf>) -> PyResult<Self> {
        Ok(Self(self.0.clone().ocr_models_in(catalog(models.as_deref())?.carried_ocr(model))))
    }

    fn count(&self, python: Python<'_>, paths: Vec<PathBuf>) -> Option<u64> {
        python.detach(|| self.0.count(&paths))
    }
}

fn unusable(error: rightshape::task::TaskError) -> PyErr {
    raise_of::<TaskError>(error.kind(), error)
}

#[pyclass(frozen, module = "rightshape._native")]
#[derive(Clone)]
pub struct Task {
    pub own: rightshape::Task,
    /// `own` has it too.
    pub rule: Option<Rule>,
}

impl Task {
    fn with(&self, own: rightshape::Task) -> Self {
        Self { own, rule: self.rule.clone() }
    }
}

#[pymethods]
impl Task {
    #[staticmethod]
    fn load(name: PathBuf) -> PyResult<Self> {
        Ok(Self { own: rightshape::Task::load(name).map_err(unusable)?, rule: None })
    }

    #[staticmethod]
    fn from_schema(name: &str, schema: &str) -> PyResult<Self> {
        let schema = serde_json::from_str(schema).map_err(raise::<TaskError>)?;
        Ok(Self { own: rightshape::Task::from_schema(name, schema).map_err(unusable)?, rule: None })
    }

    #[getter]
    fn caps_spending(&self) -> bool {
        self.own.policy().max_spend.or(self.own.policy().max_daily_spend).is_some()
    }

    fn with_locale(&self, tag: &str) -> PyResult<Self> {
        Ok(self.with(self.own.clone().with_locale(tag.parse().map_err(raise::<TaskError>)?)))
    }

    fn with_rule(&self, name: String, check: Py<PyAny>) -> Self {
        let rule = Rule { name: name.clone(), check: Arc::new(check) };
        Self { rule: Some(rule.clone()), own: self.own.clone().with_rule(name, move |answer, _| rule.faults(answer)) }
    }

    fn with_policy(&self, max_spend: Option<f64>, max_daily_spend: Option<f64>, redact: bool) -> PyResult<Self> {
        let mut policy = self.own.policy().clone();
        policy.max_spend = max_spend.or(policy.max_spend);
        policy.max_daily_spend = max_daily_spend.or(policy.max_daily_spend);
        policy.redact |= redact;
        Ok(self.with(self.own.clone().with_policy(policy).map_err(unusable)?))
    }

    fn with_examples(&self, python: Python<'_>, reader: &Reader, path: PathBuf) -> PyResult<Self> {
        crate::logging::start();
        python.detach(|| {
            let labelled = read_labelled(&reader.0, &self.own, &path).map_err(unread)?;
            let examples = Examples::learn(&self.own, labelled).map_err(raise::<TaskError>)?;
            Ok(self.with(self.own.clone().with_examples(examples)))
        })
    }

    fn with_gate(&self, path: PathBuf) -> PyResult<Self> {
        Ok(self.with(self.own.clone().with_gate(Gate::load(path).map_err(raise::<GateError>)?)))
    }

    /// A stream of one record.
    fn triage(&self, answer: String, reader: &Reader, source: Option<Source>) -> PyResult<Stream> {
        let (task, reader) = (self.own.clone(), reader.0.clone());
        Stream::spawn(move |sender| {
            let read = |name: &str, path| {
                reader.read_bytes(name, &std::fs::read(path).map_err(raise::<InputError>)?).map_err(unread)
            };
            let document = match &source {
                Some(Source::Text { name, text }) => Some(Document::new(name.clone(), text.clone())),
                Some(Source::Copy { name, path }) => Some(read(name, path)?),
                Some(Source::Path(path)) => Some(read(&path.to_string_lossy(), path)?),
                None => None,
            };
            sender.send(&serde_json::json!(rightshape::triage(&task, &answer, document.as_ref())))
        })
    }
}
