//! Keeps what OCR read, so that an unchanged scan is not read twice.

use std::fs;
use std::path::{Path, PathBuf};

use super::format::{Format, Options, Parsed};
use crate::files;
use crate::text::sha256;

/// Raise it when a parser would give other text, or `Parsed` changes.
const REVISION: u32 = 1;

/// The place in `folder` for the reading of a file under these options.
pub(super) fn place(folder: &Path, format: Format, bytes: &[u8], options: &Options) -> PathBuf {
    let key = serde_json::json!([REVISION, format, options, sha256(bytes)]);
    folder.join(format!("{}.json", sha256(key.to_string())))
}

/// `None` if it was never kept, or is damaged.
pub(super) fn recall(place: &Path) -> Option<Parsed> {
    serde_json::from_slice(&fs::read(place).ok()?).ok()
}

/// Keeps a reading that took OCR. One with a gap is tried again, since a missing program may have been the cause.
pub(super) fn remember(place: &Path, parsed: &Parsed) {
    let took_ocr = parsed.words.iter().any(|word| word.confidence.is_some());
    let tells_of_a_gap = |note: &String| ["apt install", "Tesseract", "the limit"].iter().any(|cue| note.contains(cue));
    let errors = parsed.members.iter().filter_map(|member| member.error.as_ref());
    if took_ocr && !parsed.notes.iter().chain(errors).any(tells_of_a_gap) {
        // If this fails, the next run only takes longer.
        let _ = files::write_json(place, parsed);
    }
}
