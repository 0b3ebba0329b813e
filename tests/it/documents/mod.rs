//! Files to documents, and runs to files.

mod batch;
#[cfg(feature = "cli")]
mod cases;
#[cfg(feature = "cli")]
mod containers;
#[cfg(feature = "cli")]
mod e_invoices;
mod export;
mod formats;
#[cfg(feature = "cli")]
mod inbox;
mod ink;
mod mail;
pub mod markup;
mod ocr;
mod office;
mod outlook;
pub mod pdf;
mod photos;
mod print;
mod replies;
mod rows;
mod run_file;
#[cfg(feature = "cli")]
mod scan_models;
#[cfg(feature = "cli")]
mod scans_going_up;
mod seen;
mod sheets;
mod signs;
mod ticks;

use std::path::{Path, PathBuf};

use rightshape::document::{Document, Limits, Reader};
use rightshape::model::NoModel;
use rightshape::{Cascade, Record, Task};
use serde_json::{Value, json};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/documents").join(name)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Document {
    ocr::reader().read_bytes(name, bytes.as_ref()).unwrap()
}

/// What code alone makes of a document.
fn by_code(task: &Task, document: &Document) -> Record {
    Cascade::new(std::sync::Arc::new(NoModel)).extract(task, document)
}

/// A task with one required field.
fn task_for(name: &str, schema: Value) -> Task {
    Task::from_schema("own", json!({"type": "object", "properties": {name: schema}, "required": [name]})).unwrap()
}

fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn limited(change: impl FnOnce(&mut Limits)) -> Reader {
    let mut limits = Limits::default();
    change(&mut limits);
    Reader::new().limits(limits)
}

#[track_caller]
fn assert_fails(reader: &Reader, name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let error = reader.read_bytes(name, bytes.as_ref()).unwrap_err();
    assert_eq!(error.id, name);
    assert!(error.message.contains(cause), "{error}");
}
