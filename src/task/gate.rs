//! The gate: a threshold on a record's confidence, with the calibration that stands behind it.

use std::fmt;
use std::path::{Path, PathBuf};

use rightshape_base::text;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Examples, Task, TaskId};
use crate::model::Model;
use crate::read::REVISION;

/// A threshold below which the first tier's answers are not accepted. `docs/learning.md` states its promise.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Gate {
    pub(crate) format: u32,
    pub(crate) task: TaskId,
    pub(crate) model: String,
    /// What [`Model::weights`] gave, and the revision of the readers and checks. Format 1 has neither.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) weights: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) revision: Option<u32>,
    /// Whether it was calibrated on guided drafts, as every current gate is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) guided: bool,
    /// Whether it was calibrated with long documents read by their passages. If not, its task reads them whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) passages: bool,
    /// The hash of the examples.
    pub(crate) examples: Option<String>,
    pub(crate) threshold: f64,
    /// With probability `assurance`, at most this share of accepted documents has a wrong field or row.
    pub(crate) max_error: f64,
    pub(crate) assurance: f64,
    /// The labelled documents that it was calibrated on, those of them that it accepts, and the wrong among those.
    pub(crate) documents: usize,
    pub(crate) accepted: usize,
    pub(crate) wrong: usize,
}

/// Why a gate cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GateError {
    /// The file is missing, or is no gate of a known format.
    #[error("{}: {cause}. Write a gate with `rightshape calibrate`", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The gate's promise does not cover this run.
    #[error("the gate was calibrated {calibrated}, but this run is {running}. Match it, or calibrate again")]
    Mismatch {
        /// What it was calibrated with, in words.
        calibrated: String,
        /// What this run has instead.
        running: String,
    },
    /// Other readers and checks give other confidences, so the gate's promise no longer holds.
    #[error("the gate was calibrated by another release, so its promise no longer holds. Renew it:\n  {command}")]
    Outdated {
        /// The command that renews it, with a placeholder for the labelled documents.
        command: String,
    },
}

impl Gate {
    /// The version of the gate format that this release writes.
    pub const FORMAT: u32 = 2;

    /// Reads a file that `rightshape calibrate` wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, GateError> {
        let path = path.as_ref();
        let parsed = text::read(path).map_err(|error| error.to_string()).and_then(|text| Self::parse(&text));
        parsed.map_err(|cause| GateError::Unreadable { path: path.to_owned(), cause })
    }

    fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let not_a_gate = |error| format!("this is not a gate ({error})");
        let Header { format } = serde_json::from_str(text).map_err(not_a_gate)?;
        if !(1..=Self::FORMAT).contains(&format) {
            return Err(format!("the gate has format {format}, and this release reads formats 1 to {}", Self::FORMAT));
        }
        let gate: Self = serde_json::from_str(text).map_err(not_a_gate)?;
        if !(0.0..=1.0).contains(&gate.threshold) {
            return Err("`threshold` must be from 0 to 1".into());
        }
        if !(1..=gate.documents).contains(&gate.accepted) {
            return Err("`accepted` must be from 1 to `documents`".into());
        }
        if format > 1 && (gate.weights.is_none() || gate.revision.is_none()) {
            return Err(format!("a gate that has format {format} names its `weights` and `revision`"));
        }
        Ok(gate)
    }

    /// Refuses any task, model or examples but those that it was calibrated with.
    pub fn check(&self, task: &TaskId, model: &str, examples_hash: Option<&str>) -> Result<(), GateError> {
        let short = |hash: &str| hash.chars().take(12).collect::<String>();
        let for_task = |task: &TaskId| format!("for task {} {} ({})", task.name, task.version, short(&task.hash));
        let with = |hash: Option<&str>| {
            hash.map_or("without examples".into(), |hash| format!("with examples {}", short(hash)))
        };
        let (calibrated, running) = if self.task.hash != task.hash {
            (for_task(&self.task), for_task(task))
        } else if self.model != model {
            (format!("for model {}", self.model), format!("for model {model}"))
        } else if self.examples.as_deref() != examples_hash {
            (with(self.examples.as_deref()), with(examples_hash))
        } else {
            return Ok(());
        };
        Err(GateError::Mismatch { calibrated, running })
    }

    /// As [`check`](Self::check), for a task as it stands. It also refuses a gate that is not current.
    pub(crate) fn check_task(&self, task: &Task, model: &str) -> Result<(), GateError> {
        if !self.is_current() {
            let examples = if self.examples.is_some() { " --examples EXAMPLES.jsonl" } else { "" };
            let options = format!("--task {} --model {}{examples} --out GATE.json", self.task.name, self.model);
            return Err(self.outdated(&options));
        }
        let is_same = task.had_hash(&self.task.hash) || task.adds_rules_to(&self.task.hash);
        let id = if is_same { &self.task } else { task.id() };
        self.check(id, model, task.examples().map(Examples::hash))
    }

    /// The error for a gate that is not current. `options` name the task, the model, the examples and the file.
    pub(crate) fn outdated(&self, options: &str) -> GateError {
        GateError::Outdated {
            command: format!("rightshape calibrate LABELLED.jsonl --max-error {} {options}", self.max_error),
        }
    }

    /// Refuses a run of any other task, examples, weights or readers.
    pub fn check_run(&self, task: &Task, model: &dyn Model) -> Result<(), GateError> {
        self.check_task(task, model.name())?;
        // A model that cannot be loaded says so itself.
        if self.weights.as_ref().is_none_or(|weights| *weights == model.weights()) || model.ready().is_err() {
            return Ok(());
        }
        let calibrated = format!("for other weights than model {} has now", self.model);
        Err(GateError::Mismatch { calibrated, running: "with these".into() })
    }

    /// Whether it was calibrated with the readers and checks of this release. If not, no run takes it.
    pub fn is_current(&self) -> bool {
        self.revision == Some(REVISION)
    }

    /// Whether an answer with this confidence passes. No evidence counts as 0.
    pub fn admits(&self, confidence: Option<f64>) -> bool {
        confidence.unwrap_or(0.0) >= self.threshold
    }

    /// The least confidence that passes.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The share of the calibration documents that lint or the threshold turned down.
    pub fn reject_share(&self) -> f64 {
        1.0 - self.accepted as f64 / self.documents as f64
    }

    /// Changes whenever the verdict on an answer could.
    pub fn hash(&self) -> String {
        let mut parts = vec![json!(self.task.hash), json!(self.model), json!(self.examples), json!(self.threshold)];
        if self.format > 1 {
            parts.extend([json!(self.weights), json!(self.revision)]);
        }
        if self.passages {
            parts.push(json!("passages"));
        }
        text::sha256(json!(parts).to_string())
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threshold, accepted, documents, wrong, .. } = self;
        let percent = |share: f64| (share * 1e4).round() / 100.0;
        write!(
            formatter,
            "a threshold of {threshold:.4} accepts {accepted} of {documents} labelled documents, {wrong} of them wrong. \
             With {}% confidence, at most {}% of the documents that it accepts have a wrong field or row.",
            percent(self.assurance),
            percent(self.max_error),
        )
    }
}
