//! How much one document may cost to read.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Unreadable;

const MB: u64 = 1_000_000;

/// Past any of these, a document fails and the batch goes on.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a file.
    pub bytes: u64,
    /// The size of the parts that are read from an archive such as DOCX, together.
    pub unpacked_bytes: u64,
    /// The size of a document's text, and of a row.
    pub text_bytes: usize,
    /// The most pages of one file.
    pub pages: usize,
    /// The depth of elements in HTML, RTF and the XML of office files.
    pub nesting: usize,
    /// The time to parse a file. OCR has four times as much for each reading of a page.
    pub time: Duration,
    /// The resident memory of a child process: an isolated parser, or OCR. Enforced on Linux.
    pub memory_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bytes: 200 * MB,
            unpacked_bytes: 200 * MB,
            text_bytes: 20 * MB as usize,
            pages: 2_000,
            nesting: 256,
            time: Duration::from_secs(30),
            memory_bytes: 1_500 * MB,
        }
    }
}

/// The error for something that is larger than `limit` bytes.
pub fn too_large(what: &str, limit: u64) -> Unreadable {
    Unreadable::too_large(format!("{what} is too large: the limit is {}; split it into smaller documents", size(limit)))
}

pub(crate) fn check_pages(pages: usize, limits: &Limits) -> Result<(), Unreadable> {
    if pages > limits.pages {
        return Err(Unreadable::too_large(format!(
            "it has too many pages: the limit is {}; split it into smaller documents",
            limits.pages
        )));
    }
    Ok(())
}

pub fn size(bytes: u64) -> String {
    if bytes.is_multiple_of(MB) { format!("{} MB", bytes / MB) } else { format!("{bytes} bytes") }
}
