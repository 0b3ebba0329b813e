//! What a run keeps in a hidden folder beside its records, so that it can be resumed and reviewed with no flags.

use std::io;
use std::path::{Path, PathBuf};

use rightshape_base::files;
use serde::{Deserialize, Serialize};

use crate::document::Reader;
use crate::task::{StoredTask, Task};

const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Kept(PathBuf);

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    format: u32,
    kept: T,
}

impl Kept {
    pub fn beside(run: &Path) -> Self {
        Self(files::kept_folder(run))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, kept: &impl Serialize) -> io::Result<()> {
        files::write_json(&self.path(name), &Versioned { format: FORMAT, kept })
    }

    /// `None` if it was never written.
    pub fn read<T: serde::de::DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let path = self.path(name);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let invalid = |cause: &dyn std::fmt::Display| io::Error::other(format!("{}: {cause}", path.display()));
        let stored: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(|error| invalid(&error))?;
        if stored.format > FORMAT {
            return Err(invalid(&"it is from a newer release; upgrade rightshape"));
        }
        serde_json::from_value(stored.kept).map_err(|error| invalid(&error))
    }

    /// Keeps the tasks, and how the reader reads. Without them a review needs flags, which is no reason to stop a run.
    pub fn keep_setup(&self, tasks: &[&Task], reader: Option<&Reader>) {
        let keep_task = |task: &&Task| self.write(&task_name(&task.id().hash), &StoredTask::of(task));
        let keep_reader = |reader: &Reader| self.write("reader.json", &reader.settings());
        if let Err(error) = tasks.iter().try_for_each(keep_task).and_then(|()| reader.map_or(Ok(()), keep_reader)) {
            tracing::warn!("warning: {}: {error}; `review` will need --task", self.0.display());
        }
    }

    #[cfg(feature = "cli")]
    pub fn task(&self, hash: &str) -> io::Result<Option<Task>> {
        self.read::<StoredTask>(&task_name(hash))?.map(|task| task.load().map_err(io::Error::other)).transpose()
    }

    #[cfg(feature = "cli")]
    pub fn reader_settings(&self) -> io::Result<Option<crate::document::ReaderSettings>> {
        self.read("reader.json")
    }

    pub fn note_watching(&self) -> io::Result<()> {
        self.write("watched.json", &serde_json::json!({}))
    }

    pub fn was_watched(&self) -> bool {
        self.path("watched.json").exists()
    }

    pub fn with_scans(&self, reader: &Reader) -> Reader {
        reader.clone().keeping_scans_in(self.path("scans"))
    }

    /// Where a watched file is kept once another may have taken its place.
    pub fn copy_of(&self, file: &Path, hash: &str) -> PathBuf {
        self.path("files").join(plain(hash)).with_extension(file.extension().unwrap_or_default())
    }
}

fn task_name(hash: &str) -> String {
    format!("tasks/{}.json", plain(hash))
}

/// A hash from a record must not lead out of the folder.
fn plain(hash: &str) -> String {
    hash.replace(|c: char| !c.is_ascii_alphanumeric(), "")
}
