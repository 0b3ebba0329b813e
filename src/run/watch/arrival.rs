//! One version of a watched file, from its copy to its records.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde::{Deserialize, Serialize};

use super::TICK;
use crate::cascade::Record;
use crate::document::{Document, Origin, ReadError, Reader};
use crate::lint::rules;
use crate::run::Kept;

/// One version of a file, as a restart finds it beside its copy.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Version {
    /// As typed, and then from the root.
    pub path: [PathBuf; 2],
    /// `None` if the file is over the limit of size.
    pub hash: Option<String>,
    /// What its note and its copy are called, if it has them.
    pub name: Option<String>,
}

/// A version that an outage or a cap stopped, and how often it was tried before.
pub(super) type Retry = (Version, u32);

/// A version on its way through the batch. Dropping it settles what becomes of its copy.
pub(super) struct Arrival {
    pub number: u64,
    /// The hash of an earlier version that was only the start of this one.
    pub completes: Option<String>,
    pub version: Version,
    /// The same file's earlier version, whose records must be written first.
    pub earlier: Weak<Self>,
    pub tries: u32,
    pub kept: Kept,
    pub retries: Sender<Retry>,
    pub progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Documents that were read and have no record yet.
    open: usize,
    is_read: bool,
    is_stopped: bool,
    /// A reviewer will want to see it, or its name is one that gets written over.
    is_needed: bool,
}

impl Version {
    pub fn discard(&self, kept: &Kept) {
        for name in self.name.iter().flat_map(|name| [format!("{name}.json"), name.clone()]) {
            // What is left over is read again after a restart, and found to be done.
            let _ = fs::remove_file(kept.path(name));
        }
    }
}

impl Arrival {
    /// Its documents, each of which must be [counted](Self::count) for the file to be done.
    pub fn read(
        self: Arc<Self>,
        reader: &Reader,
    ) -> impl Iterator<Item = (Arc<Self>, Origin, Result<Document, ReadError>)> + use<> {
        while self.completes.is_some() && self.earlier.strong_count() > 0 {
            std::thread::sleep(TICK);
        }
        // After a restart in another folder, the path as typed means another file.
        let [typed, whole] = &self.version.path;
        let path = if std::path::absolute(typed).is_ok_and(|path| path == *whole) { typed } else { whole };
        let reader = match &self.version.name {
            Some(name) => reader.clone().with_copy(path, &self.kept.path(name)),
            None => reader.clone(),
        };
        let mut documents = reader.trace(std::slice::from_ref(path));
        let mut arrival = Some(self);
        std::iter::from_fn(move || {
            let Some((origin, read)) = documents.next() else {
                arrival.take()?.progress().is_read = true;
                return None;
            };
            let arrival = arrival.clone()?;
            arrival.progress().open += 1;
            Some((arrival, origin, read))
        })
    }

    pub fn count(&self, record: &Record, is_name_reused: bool) {
        let mut progress = self.progress();
        progress.open -= 1;
        // Another try would send it up past the rolling cap.
        progress.is_stopped |= record.is_retryable() && !record.breaks(rules::ESCALATION_CAPPED);
        progress.is_needed |= is_name_reused || !record.is_accepted();
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        let Progress { open, is_read, is_stopped, is_needed } = *self.progress();
        if open > 0 || !is_read {
            return;
        }
        let Version { path: [path, _], hash, name } = &self.version;
        if let Some((name, hash)) = name.as_ref().zip(hash.as_ref()).filter(|_| is_needed) {
            let place = self.kept.copy_of(path, hash);
            let copied =
                fs::create_dir_all(place.with_file_name("")).and_then(|()| fs::copy(self.kept.path(name), &place));
            if copied.is_err() {
                return;
            }
        }
        if is_stopped {
            let _ = self.retries.send((self.version.clone(), self.tries));
        } else {
            self.version.discard(&self.kept);
        }
    }
}
