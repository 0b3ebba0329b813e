//! Keeps what OCR read, so that an unchanged scan is not read twice.

use std::fs;
use std::path::{Path, PathBuf};

use rightshape_base::files;
use rightshape_base::text::sha256;

use super::format::{Format, Options, Parsed};

/// Raise it when a parser would give other text, or `Parsed` changes.
const REVISION: u32 = 3;

/// The place in `folder` for the reading of a file under these options.
pub fn place(folder: &Path, format: Format, bytes: &[u8], options: &Options) -> PathBuf {
    let key = serde_json::json!([REVISION, format, options, sha256(bytes)]);
    folder.join(format!("{}.json", sha256(key.to_string())))
}

/// `None` if it was never kept, or is damaged.
pub fn recall(place: &Path) -> Option<Parsed> {
    serde_json::from_slice(&fs::read(place).ok()?).ok()
}

/// Keeps a reading that took OCR. One with a gap is tried again, since a missing program may have been the cause.
pub fn remember(place: &Path, parsed: &Parsed) {
    let took_ocr = parsed.words.iter().any(|word| word.confidence.is_some());
    if took_ocr && !parsed.has_gap {
        // If this fails, the next run only takes longer.
        let _ = files::write_json(place, parsed);
    }
}
