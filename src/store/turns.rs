//! How a batch and its reviewers take turns at one run file. The batch's own lock only keeps other batches out.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rightshape_base::files;

/// With no file, as in a folder that cannot be written to, nobody else can take a turn either.
#[derive(Debug)]
pub(crate) struct Turns(Option<File>);

impl Turns {
    /// Makes nothing, since the file at `run` may turn out to be no run.
    pub fn if_shared(run: &Path) -> Self {
        Self(File::options().write(true).open(place(run)).ok())
    }

    pub fn at(run: &Path) -> io::Result<Self> {
        fs::create_dir_all(files::kept_folder(run))?;
        // Another user may have made it. A lock needs leave to write only on some network shares.
        let file = File::options().append(true).create(true).open(place(run));
        file.or_else(|error| File::open(place(run)).map_err(|_| error)).map(|file| Self(Some(file)))
    }

    /// Runs `step` while no other process reads new lines or adds any.
    pub fn take<T>(&self, step: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let Some(file) = &self.0 else { return step() };
        file.lock()?;
        let outcome = step();
        file.unlock()?;
        outcome
    }
}

fn place(run: &Path) -> PathBuf {
    files::kept_folder(run).join("lock")
}
