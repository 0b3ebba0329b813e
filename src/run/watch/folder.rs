//! Sees files arrive, by listing their folders again and again: a network share sends no events.
//!
//! A file is copied beside the run as soon as it is whole, since a scanner may write over it before its turn comes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use rightshape_base::text::sha256;

use super::TICK;
use super::arrival::{Arrival, Retry, Version};
use crate::document::{Limits, Reader, fingerprint};
use crate::run::Kept;

/// The pause between two listings, unless listing takes more than a tenth of that.
const POLL: Duration = Duration::from_millis(400);
const LONGEST_EMPTY: Duration = Duration::from_secs(60);
/// What browsers and copying programs call a file until it is whole.
const UNFINISHED: [&str; 7] = ["part", "partial", "filepart", "crdownload", "download", "tmp", "temp"];
/// Past this many bytes, files that were there before the start are read where they lie.
const BACKLOG_BYTES: u64 = 1_000_000_000;
/// The pause before a file that an outage or a cap stopped is tried again. It doubles each time, up to the second.
const RETRY: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(3600)];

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
    last: Option<Taken>,
}

struct Taken {
    arrival: Weak<Arrival>,
    hash: String,
    /// The length and hash of its bytes without the zeros at their end, which a copy over a share starts as.
    written: (usize, String),
}

pub(super) struct Folder<'a> {
    reader: &'a Reader,
    inputs: &'a [PathBuf],
    kept: Kept,
    settle: Duration,
    /// The files that need no copy, by the fingerprints of their hashes.
    known: HashSet<u64>,
    seen: HashMap<PathBuf, Seen>,
    warned: HashSet<PathBuf>,
    started: SystemTime,
    backlog_bytes: u64,
    arrivals: u64,
    retries: (Sender<Retry>, Receiver<Retry>),
    due: Vec<(Instant, Version, u32)>,
}

impl<'a> Folder<'a> {
    pub fn new(reader: &'a Reader, inputs: &'a [PathBuf], kept: Kept, settle: Duration, known: HashSet<u64>) -> Self {
        let (seen, warned, due) = Default::default();
        let (started, retries) = (SystemTime::now(), mpsc::channel());
        Self { reader, inputs, kept, settle, known, seen, warned, started, backlog_bytes: 0, arrivals: 0, retries, due }
    }

    pub fn watch(mut self, sender: &Sender<Arc<Arrival>>, is_over: impl Fn() -> bool) {
        let send = |arrival| drop(sender.send(arrival));
        for version in self.left_waiting() {
            self.known.extend(version.hash.as_deref().map(fingerprint));
            send(self.arrival(version, 0, None, Weak::new()));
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
            self.retry().into_iter().for_each(send);
            while started.elapsed() < pause && !is_over() {
                std::thread::sleep(TICK);
            }
        }
    }

    /// The copies that an earlier process did not come to, oldest first.
    fn left_waiting(&self) -> Vec<Version> {
        let entries = fs::read_dir(self.kept.path("waiting")).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| name.ends_with(".json"));
        names.sort();
        names.iter().filter_map(|name| self.kept.read(&format!("waiting/{name}")).ok()?).collect()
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
            let seen = self.seen.entry(path.clone()).or_insert(Seen { stamp, since: now, is_taken: false, last: None });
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
        if seen.last.as_ref().is_some_and(|last| Some(&last.hash) == hash.as_ref()) {
            return Ok(None);
        }
        let last = seen.last.take();
        let mut version = Version { path: [path.into(), std::path::absolute(path)?], hash: hash.clone(), name: None };
        let Some((bytes, hash)) = bytes.zip(hash) else { return Ok(Some(self.arrival(version, 0, None, Weak::new()))) };

        if !self.known.contains(&fingerprint(hash.as_str())) && (!is_backlog || self.backlog_bytes < BACKLOG_BYTES) {
            self.backlog_bytes += if is_backlog { bytes.len() as u64 } else { 0 };
            if let Err(error) = self.copy(&mut version, &bytes) {
                self.warn(path, &format!("it cannot be copied beside the run ({error}), so it is read where it lies"));
            }
        }
        let is_start = |last: &&Taken| bytes.get(..last.written.0).is_some_and(|start| sha256(start) == last.written.1);
        let completes = last.as_ref().filter(is_start).map(|last| last.hash.clone());
        let arrival = self.arrival(version, 0, completes, last.map(|last| last.arrival).unwrap_or_default());
        let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let taken = Taken { arrival: Arc::downgrade(&arrival), hash, written: (length, sha256(&bytes[..length])) };
        self.seen.entry(path.into()).and_modify(|seen| seen.last = Some(taken));
        Ok(Some(arrival))
    }

    fn copy(&self, version: &mut Version, bytes: &[u8]) -> io::Result<()> {
        let name = format!("waiting/{:020}-{:010}", jiff::Timestamp::now().as_millisecond(), self.arrivals);
        let copied = Version { name: Some(name.clone()), ..version.clone() };
        fs::create_dir_all(self.kept.path("waiting"))?;
        rightshape_base::files::replace(&self.kept.path(&name), |file| io::Write::write_all(file, bytes))?;
        self.kept.write(&format!("{name}.json"), &copied)?;
        *version = copied;
        Ok(())
    }

    fn retry(&mut self) -> Vec<Arc<Arrival>> {
        let now = Instant::now();
        for (version, tries) in self.retries.1.try_iter() {
            self.due.push((now + RETRY[1].min(RETRY[0] * (1 << tries.min(8))), version, tries + 1));
        }
        let due: Vec<_> = self.due.extract_if(.., |(at, ..)| *at <= now).collect();
        due.into_iter().map(|(_, version, tries)| self.arrival(version, tries, None, Weak::new())).collect()
    }

    fn arrival(
        &mut self,
        version: Version,
        tries: u32,
        completes: Option<String>,
        earlier: Weak<Arrival>,
    ) -> Arc<Arrival> {
        self.arrivals += 1;
        if completes.is_some() {
            // The start of a file is not tried again once the whole has come.
            self.due
                .extend(self.retries.1.try_iter().map(|(version, tries)| (Instant::now() + RETRY[0], version, tries)));
            let starts = self.due.extract_if(.., |(_, start, _)| start.hash == completes && start.path == version.path);
            starts.for_each(|(_, start, _)| start.discard(&self.kept));
        }
        let (number, kept, retries) = (self.arrivals, self.kept.clone(), self.retries.0.clone());
        Arc::new(Arrival { number, completes, version, earlier, tries, kept, retries, progress: Mutex::default() })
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
