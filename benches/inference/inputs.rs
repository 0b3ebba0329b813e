//! The documents of a benchmark, as the runs of `extract` that read them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rightshape::document::{Document, Reader};
use rightshape::task::Task;
use serde_json::Value;
use tempfile::TempDir;

/// Documents that share a task.
pub struct Job {
    /// A ready task's name, or a schema's file.
    pub task_name: PathBuf,
    pub task: Task,
    pub input: PathBuf,
    pub documents: Vec<Document>,
    _folder: TempDir,
}

impl Job {
    /// With no `schema`, the task is `receipt`.
    pub fn new(rows: &[Value], schema: Option<&Value>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let input = folder.path().join("input.jsonl");
        let lines = rows.iter().enumerate().map(|(index, row)| {
            let mut row = row.clone();
            row["id"] = index.to_string().into();
            format!("{row}\n")
        });
        std::fs::write(&input, lines.collect::<String>())?;
        let mut task_name = PathBuf::from("receipt");
        if let Some(schema) = schema {
            task_name = folder.path().join("schema.json");
            std::fs::write(&task_name, schema.to_string())?;
        }
        let documents = Reader::new().read(std::slice::from_ref(&input)).collect::<Result<_, _>>()?;
        Ok(Self { task: Task::load(&task_name)?, task_name, input, documents, _folder: folder })
    }
}

/// The first `count` rows of a labelled set, with the whole path of each `file`.
pub fn rows(set: &Path, count: usize) -> Result<Vec<Value>> {
    let text = std::fs::read_to_string(set).with_context(|| set.display().to_string())?;
    let mut rows: Vec<Value> = text.lines().take(count).map(serde_json::from_str).collect::<Result<_, _>>()?;
    ensure!(rows.len() == count, "{} holds fewer than {count} documents", set.display());
    for row in &mut rows {
        if let Some(file) = row["file"].as_str() {
            row["file"] = serde_json::to_value(std::path::absolute(set.with_file_name(file))?)?;
        }
    }
    Ok(rows)
}

pub fn schema_beside(set: &Path) -> Result<Value> {
    let path = set.with_file_name("schema.json");
    Ok(serde_json::from_slice(&std::fs::read(&path).with_context(|| path.display().to_string())?)?)
}
