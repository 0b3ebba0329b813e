//! The file that a calibration writes its gate to.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rightshape_base::{files, text};

use crate::task::Gate;

/// A place that can be written to, and holds nothing but an earlier gate.
#[derive(Debug)]
pub struct GateFile(PathBuf);

impl GateFile {
    /// Call it first, so that an unusable place does not come to light after the model has run.
    pub fn at(path: impl Into<PathBuf>) -> io::Result<Self> {
        let file = Self(path.into());
        let is_free = file.0.metadata().map_or(true, |found| found.is_file() && found.len() == 0);
        if !is_free && !is_a_gate(&file.0) {
            let message = format!("{}: it is not a gate, so it is left alone; name another file", file.0.display());
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
        }
        let folder = std::path::absolute(&file.0)?.with_file_name("");
        tempfile::tempfile_in(folder).map_err(|error| file.unwritable(&error))?;
        Ok(file)
    }

    /// Writes the whole gate or nothing.
    pub fn write(&self, gate: &Gate) -> io::Result<()> {
        let json = serde_json::to_string_pretty(gate)?;
        files::replace(&self.0, |file| writeln!(file, "{json}")).map_err(|error| self.unwritable(&error))
    }

    fn unwritable(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.0.display()))
    }
}

/// Of any format, so that a gate which this release refuses can still be replaced.
fn is_a_gate(path: &Path) -> bool {
    let json = text::read(path).ok().and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
    json.is_some_and(|json| json.get("threshold").is_some())
}
