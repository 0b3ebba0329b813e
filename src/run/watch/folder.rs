//! Sees files arrive, by listing their folders again and again: a network share sends no events.
//!
//! A file is copied beside the run as soon as it is whole, since a scanner may write over it before its turn comes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use rightshape_base::text::sha256;

use super::TICK;
use super::arrival::{Arrival, Version, WAITING, in_turn};
use crate::document::{Limits, Reader, fingerprint};
use crate::store::{Flush, Store};

/// The pause between two listings, unless listing takes more than a tenth of that.
const POLL: Duration = Duration::from_millis(400);
const LONGEST_EMPTY: Duration = Duration::from_secs(60);
/// What browsers and copying programs call a file until it is whole.
const UNFINISHED: [&str; 7] = ["part", "partial", "filepart", "crdownload", "download", "tmp", "temp"];
/// Past this many bytes, files that were there before the start are read where they lie.
const BACKLOG_BYTES: u64 = 1_000_000_000;

/// What tells that a file was written to. A share's clock is never compared with ours.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// Copying programs keep the time of modification.
    changed: (i64, i64),
}

struct Seen {
    stamp: Stamp,
    since: Instant,
    is_taken: bool,
}

/// The latest version of a file that was taken.
struct Taken {
    arrival: Weak<Arrival>,
    hash: Option<String>,
}

pub(super) struct Folder<'a> {
    reader: &'a Reader,
    inputs: &'a [PathBuf],
    store: &'a Arc<Store>,
    settle: Duration,
    seen: HashMap<PathBuf, Seen>,
    taken: HashMap<PathBuf, Taken>,
    warned: HashSet<PathBuf>,
    started: SystemTime,
    backlog_bytes: u64,
    copies: u64,
}

impl<'a> Folder<'a> {
    pub fn new(reader: &'a Reader, inputs: &'a [PathBuf], store: &'a Arc<Store>, settle: Duration) -> Self {
        let (seen, taken, warned) = Default::default();
        Self {
            reader,
            inputs,
            store,
            settle,
            seen,
            taken,
            warned,
            started: SystemTime::now(),
            backlog_bytes: 0,
            copies: 0,
        }
    }

    /// `waiting` are the copies that an earlier process did not come to, oldest first.
    pub fn watch(mut self, waiting: Vec<Version>, sender: &Sender<Arc<Arrival>>, is_over: impl Fn() -> bool) {
        let send = |arrival| drop(sender.send(arrival));
        for (version, arrival) in in_turn(waiting, self.store) {
            self.taken.insert(version.path().clone(), Taken { arrival: Arc::downgrade(&arrival), hash: version.hash });
            send(arrival);
        }
        while !is_over() {
            let started = Instant::now();
            let settled = self.list();
            let pause = POLL.max(10 * started.elapsed());
            for path in settled.iter().take_while(|_| !is_over()) {
                match self.take(path) {
                    Ok(arrival) => arrival.into_iter().for_each(send),
                    Err(error) => self.warn(path, &error),
                }
            }
            while started.elapsed() < pause && !is_over() {
                std::thread::sleep(TICK);
            }
        }
    }

    /// The files that have been unchanged for long enough, and were not taken yet.
    fn list(&mut self) -> Vec<PathBuf> {
        let (mut settled, mut present, mut is_whole) = (Vec::new(), HashSet::new(), true);
        for listed in self.reader.files(self.inputs) {
            let stamped = listed.and_then(|path| match Stamp::of(&path) {
                Ok(stamp) => Ok((path, stamp)),
                Err(error) => Err((path, error.into())),
            });
            let (path, stamp) = match stamped {
                Ok((path, _)) if is_unfinished(&path) => continue,
                Ok(stamped) => stamped,
                Err((path, cause)) => {
                    is_whole = false;
                    self.warn(&path, &cause);
                    continue;
                }
            };
            present.insert(fingerprint(&path));
            let now = Instant::now();
            let seen = self.seen.entry(path.clone()).or_insert(Seen { stamp, since: now, is_taken: false });
            if seen.stamp != stamp {
                (seen.stamp, seen.since, seen.is_taken) = (stamp, now, false);
            } else if !seen.is_taken && now - seen.since >= self.settle {
                // Some programs make a file long before they fill it.
                if stamp.length > 0 {
                    settled.push(path);
                } else if now - seen.since >= LONGEST_EMPTY {
                    self.warn(&path, &"it is empty");
                }
            }
        }
        // While a share is away, its files are not gone.
        if is_whole {
            self.seen.retain(|path, _| present.contains(&fingerprint(path)));
            self.taken.retain(|path, taken| present.contains(&fingerprint(path)) || taken.arrival.strong_count() > 0);
            self.warned.retain(|path| present.contains(&fingerprint(path)));
        }
        settled
    }

    /// `None` if the file was written to in the meantime, or holds what it held.
    fn take(&mut self, path: &Path) -> io::Result<Option<Arc<Arrival>>> {
        let Some(seen) = self.seen.get_mut(path) else { return Ok(None) };
        let bytes = (seen.stamp.length <= Limits::default().bytes).then(|| fs::read(path)).transpose()?;
        if Stamp::of(path)? != seen.stamp {
            return Ok(None);
        }
        seen.is_taken = true;
        let is_backlog = seen.stamp.modified.is_some_and(|modified| modified < self.started);
        let hash = bytes.as_ref().map(sha256);
        let last = self.taken.get(path);
        if hash.is_some() && last.is_some_and(|last| last.hash == hash) {
            return Ok(None);
        }
        let earlier = last.map(|last| last.arrival.clone()).unwrap_or_default();
        let mut version = Version { path: [path.into(), std::path::absolute(path)?], hash: hash.clone(), name: None };
        if let Some((bytes, hash)) = bytes.zip(hash.as_ref()) {
            let is_known = self.store.read(|db| db.read_from_bytes(hash))?.is_some();
            if !is_known && (!is_backlog || self.backlog_bytes < BACKLOG_BYTES) {
                self.backlog_bytes += if is_backlog { bytes.len() as u64 } else { 0 };
                if let Err(error) = self.copy(&mut version, &bytes) {
                    self.warn(
                        path,
                        &format!("it cannot be copied beside the run ({error}), so it is read where it lies"),
                    );
                }
            }
        }
        let arrival = Arrival::new(version, earlier, self.store);
        self.taken.insert(path.into(), Taken { arrival: Arc::downgrade(&arrival), hash });
        Ok(Some(arrival))
    }

    fn copy(&mut self, version: &mut Version, bytes: &[u8]) -> io::Result<()> {
        self.copies += 1;
        let name = format!("{WAITING}/{:020}-{:010}", jiff::Timestamp::now().as_millisecond(), self.copies);
        let copied = Version { name: Some(name.clone()), ..version.clone() };
        self.store.guard(version.path())?;
        self.store.keep_bytes(&self.store.kept(&name), bytes)?;
        self.store.write_notes(Flush::Now, |db| db.set_note(&name, &copied))?;
        *version = copied;
        Ok(())
    }

    /// Once for each file or folder.
    fn warn(&mut self, path: &Path, cause: &dyn std::fmt::Display) {
        if self.warned.insert(path.into()) {
            tracing::warn!("warning: {}: {cause}; still watching it", path.display());
        }
    }
}

fn is_unfinished(path: &Path) -> bool {
    path.extension().is_some_and(|extension| UNFINISHED.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = (0, 0);
        Ok(Self { length: metadata.len(), modified: metadata.modified().ok(), changed })
    }
}
