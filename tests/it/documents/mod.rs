//! Files to documents, and runs to files.

mod batch;
#[cfg(feature = "cli")]
mod cases;
mod export;
#[cfg(feature = "cli")]
mod inbox;
mod ink;
mod mail;
pub mod markup;
mod ocr;
mod office;
pub mod pdf;
mod photos;
mod print;
mod rows;
mod run_file;
#[cfg(feature = "cli")]
mod scan_models;
#[cfg(feature = "cli")]
mod scans_going_up;
mod ticks;

use std::path::{Path, PathBuf};

use rightshape::document::{Document, Limits, Reader};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/documents").join(name)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Document {
    ocr::reader().read_bytes(name, bytes.as_ref()).unwrap()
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
