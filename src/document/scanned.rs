//! What a document keeps of its scans: who read them, and the file that their pictures can be drawn from.

use std::fmt;
use std::sync::Arc;

use rightshape_formats::Unreadable;
use rightshape_formats::format::Format;
use serde::{Deserialize, Serialize};

use super::{Document, Reader};

/// Of a file in which OCR read something. The documents that are cut from that file share it.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Scanned {
    engine: String,
    /// It stays on the machine that parsed it.
    #[serde(skip)]
    file: Option<Arc<(Reader, Format, Vec<u8>)>>,
}

impl Scanned {
    pub(super) fn new(engine: String, reader: &Reader, format: Format, bytes: &[u8]) -> Self {
        Self { engine, file: Some(Arc::new((reader.clone(), format, bytes.to_vec()))) }
    }
}

impl PartialEq for Scanned {
    fn eq(&self, other: &Self) -> bool {
        self.engine == other.engine
    }
}

impl fmt::Debug for Scanned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanned").field("engine", &self.engine).finish_non_exhaustive()
    }
}

impl Document {
    /// The OCR engine that read it, or that checked a scanner's own text. `None` if it is no scan.
    pub fn ocr(&self) -> Option<&str> {
        let is_scan = self.sheets().iter().any(|sheet| sheet.is_scan)
            || self.placed_words().iter().any(|word| word.confidence.is_some());
        if is_scan { Some(&self.scanned()?.engine) } else { None }
    }

    /// Its scanned pages as JPEGs, each drawn when it is asked for.
    pub(crate) fn scanned_pages(&self) -> impl Iterator<Item = Result<Vec<u8>, Unreadable>> {
        self.sheets().iter().filter(|sheet| sheet.is_scan).filter_map(|sheet| {
            let (reader, format, bytes) = &**self.scanned()?.file.as_ref()?;
            Some(reader.draw_from(*format, bytes, sheet))
        })
    }
}
