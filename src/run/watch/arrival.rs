//! One version of a watched file, from its copy to its records.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::TICK;
use crate::document::Reader;
use crate::parallel::lock;
use crate::run::{Identities, Input};
use crate::store::{Flush, Store};

/// The folder of the copies, and that of their notes in the store.
pub(super) const WAITING: &str = "waiting";

/// One version of a file, as a restart finds it.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Version {
    /// As typed, and then from the root.
    #[serde(with = "paths")]
    pub path: [PathBuf; 2],
    /// `None` if the file is over the limit of size.
    pub hash: Option<String>,
    /// What its note and its copy are called, if it has them.
    pub name: Option<String>,
}

/// A name need not be UTF-8.
mod paths {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::document::{file_named, name_of};

    pub fn serialize<S: Serializer>(paths: &[PathBuf; 2], serializer: S) -> Result<S::Ok, S::Error> {
        paths.each_ref().map(|path| name_of(path)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[PathBuf; 2], D::Error> {
        Ok(<[String; 2]>::deserialize(deserializer)?.map(|name| file_named(Path::new(""), &name)))
    }
}

/// A version on its way through the batch. Its copy goes once each of its documents has a record.
pub(super) struct Arrival {
    version: Version,
    /// The same file's earlier version, whose records must be written first.
    earlier: Weak<Self>,
    store: Arc<Store>,
    /// Documents that have no record yet, and one more until the file is read to its end.
    open: AtomicUsize,
}

impl Version {
    /// After a restart in another folder, the path as typed means another file, unless the whole folder has moved.
    pub fn path(&self) -> &PathBuf {
        let [typed, whole] = &self.path;
        let has_moved = whole.parent().is_some_and(|folder| !folder.exists()) && typed.with_file_name(".").exists();
        if has_moved || std::path::absolute(typed).is_ok_and(|path| path == *whole) { typed } else { whole }
    }

    pub fn discard(&self, store: &Store) -> io::Result<()> {
        let Some(name) = &self.name else { return Ok(()) };
        // The records must be on the disk before the copy is gone.
        store.write_notes(Flush::Now, |db| db.drop_note(name))?;
        let _ = fs::remove_file(store.kept(name));
        Ok(())
    }
}

impl Arrival {
    pub fn new(version: Version, earlier: Weak<Self>, store: &Arc<Store>) -> Arc<Self> {
        Arc::new(Self { version, earlier, store: store.clone(), open: AtomicUsize::new(1) })
    }

    /// Its documents, each of which must be [counted](Self::count) for the file to be done.
    pub fn read<'a, 'b>(
        self: Arc<Self>,
        reader: &Reader,
        identities: &'a Mutex<&'b mut Identities>,
    ) -> impl Iterator<Item = io::Result<(Arc<Self>, Input)>> + Send + use<'a, 'b> {
        // Whether it is the next version of a document, or the whole of one, shows only against the earlier records.
        while self.earlier.strong_count() > 0 {
            std::thread::sleep(TICK / 10);
        }
        let (path, copy) = (self.version.path(), self.version.name.as_ref().map(|name| self.store.kept(name)));
        let reader = copy.iter().fold(reader.clone(), |reader, copy| reader.with_copy(path, copy));
        let mut documents = reader.trace(std::slice::from_ref(path));
        lock(identities).begin_pass(copy);
        let mut arrival = Some(self);
        std::iter::from_fn(move || {
            let mut identities = lock(identities);
            let Some(input) = documents.find_map(|(origin, read)| identities.assign(&origin, read).transpose()) else {
                arrival.take()?.count();
                return identities.end_pass().err().map(Err);
            };
            let arrival = arrival.clone()?;
            arrival.open.fetch_add(1, Ordering::Relaxed);
            Some(input.map(|input| (arrival, input)))
        })
    }

    pub fn count(&self) {
        self.open.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        if *self.open.get_mut() == 0 {
            // What is left over is read again after a restart, and found to be done.
            let _ = self.version.discard(&self.store);
        }
    }
}

/// `versions` in order, each waiting for the one before it at its path.
pub(super) fn in_turn(versions: Vec<Version>, store: &Arc<Store>) -> Vec<(Version, Arc<Arrival>)> {
    let mut arrivals: Vec<(Version, Arc<Arrival>)> = Vec::new();
    let mut latest = std::collections::HashMap::new();
    for version in versions {
        let arrival = Arrival::new(version.clone(), latest.remove(&version.path[1]).unwrap_or_default(), store);
        latest.insert(version.path[1].clone(), Arc::downgrade(&arrival));
        arrivals.push((version, arrival));
    }
    arrivals
}
