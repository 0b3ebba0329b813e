//! Which engine reads scans, and what it read, so that an unchanged scan is not read twice.

use std::fs;
use std::path::{Path, PathBuf};

use rightshape_base::files;
use rightshape_base::text::sha256;
use serde::{Deserialize, Serialize};

use super::format::{Format, Options, Parsed};
use crate::Unreadable;

/// Raise it when a parser would give other text, or `Parsed` changes.
const REVISION: u32 = 4;

/// The name of that engine, in options and in records.
pub const TESSERACT: &str = "tesseract";

/// What reads scans.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub enum Engine {
    /// Choosing may take a download, so it waits until a parser meets a scan and answers [`Parsed::needs_ocr`].
    #[default]
    Unchosen,
    InProcess(Models),
    Tesseract {
        /// Why PP-OCR is not used, unless the user said so.
        because: Option<String>,
    },
    /// The engine that the user named cannot be had.
    Missing(Unreadable),
}

/// The two ONNX files of a PP-OCR engine.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Models {
    /// As records give it.
    pub name: String,
    pub detector: PathBuf,
    pub recogniser: PathBuf,
}

/// The place in `folder` for the reading of a file under these options, by the engine that the user named, if any.
pub fn place(folder: &Path, format: Format, bytes: &[u8], options: &Options, engine: Option<&str>) -> PathBuf {
    let key = serde_json::json!([REVISION, format, options, engine, sha256(bytes)]);
    folder.join(format!("{}.json", sha256(key.to_string())))
}

/// `None` if it was never kept, or is damaged.
pub fn recall(place: &Path) -> Option<Parsed> {
    serde_json::from_slice(&fs::read(place).ok()?).ok()
}

/// Keeps a reading that took OCR. One with a gap is tried again, since a missing program may have been the cause.
pub fn remember(place: &Path, parsed: &Parsed) {
    if parsed.ocr.is_some() && !parsed.has_gap {
        // If this fails, the next run only takes longer.
        let _ = files::write_json(place, parsed);
    }
}
