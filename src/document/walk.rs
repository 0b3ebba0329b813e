//! Inputs to files, in a stable order.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io, vec};

use rightshape_base::files::is_clutter;
use rightshape_formats::Unreadable;

use crate::ErrorKind;

/// Yields each input in turn, and the files below a folder by name, depth first.
pub(super) struct Walk {
    inputs: vec::IntoIter<PathBuf>,
    excluded: Vec<PathBuf>,
    open: Vec<Folder>,
}

struct Folder {
    path: PathBuf,
    resolved: PathBuf,
    names: vec::IntoIter<OsString>,
}

impl Walk {
    pub fn new(inputs: &[PathBuf], excluded: &[PathBuf]) -> Self {
        Self { inputs: Vec::from(inputs).into_iter(), excluded: excluded.to_vec(), open: Vec::new() }
    }

    fn next_path(&mut self) -> Option<PathBuf> {
        while let Some(folder) = self.open.last_mut() {
            match folder.names.next() {
                Some(name) => return Some(folder.path.join(name)),
                None => self.open.pop(),
            };
        }
        self.inputs.next()
    }

    fn enter(&mut self, path: &Path) -> io::Result<()> {
        let resolved = path.canonicalize()?;
        // A link back up the tree leads only to files that are read anyway.
        if self.open.iter().any(|folder| folder.resolved == resolved) {
            return Ok(());
        }
        let mut names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.retain(|name| !is_clutter(&name.to_string_lossy()));
        names.sort_unstable();
        self.open.push(Folder { path: path.into(), resolved, names: names.into_iter() });
        Ok(())
    }

    fn is_excluded(&self, path: &Path) -> bool {
        self.excluded.iter().any(|excluded| {
            excluded.file_name() == path.file_name()
                && matches!((excluded.canonicalize(), path.canonicalize()), (Ok(one), Ok(other)) if one == other)
        })
    }

    /// Whether `path` is a file to read.
    fn visit(&mut self, path: &Path) -> Result<bool, Unreadable> {
        let is_named = self.open.is_empty();
        if self.is_excluded(path) {
            return if is_named {
                Err(Unreadable::invalid("it is also this run's output; write to another file"))
            } else {
                Ok(false)
            };
        }
        match fs::metadata(path) {
            Ok(found) if found.is_dir() && path != Path::new("-") => self
                .enter(path)
                .map(|()| false)
                .map_err(|error| Unreadable::new(ErrorKind::Io, format!("the folder cannot be listed: {error}"))),
            // Opening a pipe that nobody writes to would hold up the batch for ever.
            Ok(found) if !found.is_file() && !is_named => {
                Err(Unreadable::invalid("it is not a regular file; move it out of the folder"))
            }
            _ => Ok(true),
        }
    }
}

impl Iterator for Walk {
    /// A file, or a path and why it cannot be read.
    type Item = Result<PathBuf, (PathBuf, Unreadable)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let path = self.next_path()?;
            match self.visit(&path) {
                Ok(true) => return Some(Ok(path)),
                Ok(false) => {}
                Err(message) => return Some(Err((path, message))),
            }
        }
    }
}
