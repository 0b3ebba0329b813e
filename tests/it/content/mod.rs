//! Repair, normalising and the content check, through `triage`.

mod formats;
mod grounding;
mod invoices;
mod mending;
mod repair;
mod rules;
mod task_errors;

use rightshape::task::TaskError;
use rightshape::{Document, Record, Task, triage};
use serde_json::Value;

pub fn task_in(folder: &tempfile::TempDir, schema: &Value, toml: &str) -> Result<Task, TaskError> {
    std::fs::write(folder.path().join("schema.json"), schema.to_string()).unwrap();
    std::fs::write(folder.path().join("task.toml"), toml).unwrap();
    Task::load(folder.path())
}

pub fn task(schema: &Value, toml: &str) -> Task {
    task_in(&tempfile::tempdir().unwrap(), schema, toml).unwrap()
}

/// Each violation as `rule /pointer`.
pub fn broken(record: &Record) -> Vec<String> {
    record
        .violations
        .iter()
        .map(|violation| format!("{} {}", violation.rule, violation.field).trim().to_owned())
        .collect()
}

fn against(task: &Task, answer: &Value, text: &str) -> Record {
    triage(task, &answer.to_string(), Some(&Document::new("test", text)))
}

fn cases(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap())
}
