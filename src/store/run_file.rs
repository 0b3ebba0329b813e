//! A run's file of records.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rightshape_base::files;
use serde::Deserialize;

use super::journal::{Answers, Journal};
use super::log::{Keyed, Log, about, read_at, scan, to_line};
use super::turns::Turns;
use crate::document::fingerprint;
use crate::parallel::lock;
use crate::record::{Record, Source};

/// A record outlives the process as soon as it is written. Syncing guards against a power cut, after which a lost
/// record costs only unpaid work, so fast runs share one sync between many records.
const SYNC_INTERVAL: Duration = Duration::from_millis(200);

/// The output of a batch: one record a line, where the last line for an id is the current one.
///
/// It keeps other batches out until it is dropped, and may be shared between threads. Reviewers may add decisions.
#[derive(Debug)]
pub struct RunFile {
    path: PathBuf,
    sink: Sink,
    /// Then the journal may hold the only copy of an answer.
    has_failed: AtomicBool,
    /// The ids that other processes have added a line for, until a batch asks.
    added: Mutex<Vec<String>>,
}

#[derive(Debug)]
enum Sink {
    /// A pipe or a terminal: nothing can be read back.
    Stream(Mutex<File>),
    File {
        records: Mutex<Log>,
        turns: Turns,
        journal: Arc<Journal>,
    },
}

/// What says whose record a line is.
#[derive(Deserialize)]
pub(crate) struct RecordHead {
    format: u32,
    pub id: String,
    pub document_hash: String,
    #[serde(default)]
    pub source: Option<Source>,
    #[serde(default)]
    pub file_hash: Option<String>,
    #[serde(default)]
    pub status: Option<crate::record::Status>,
}

impl Keyed for RecordHead {
    const NAME: &str = "record";
    const FORMAT: u32 = Record::FORMAT;
    fn format_and_key(&self) -> (u32, &str) {
        (self.format, &self.id)
    }
}

impl RunFile {
    /// Opens or creates the file, and removes a last line that a kill left half written.
    ///
    /// Fails, and changes nothing, if another run has it open or it holds anything but records.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let sink = Sink::open(path).map_err(|error| about(path, error))?;
        Ok(Self { path: path.into(), sink, has_failed: AtomicBool::new(false), added: Mutex::default() })
    }

    /// Adds the whole record or, on an error, nothing. A person's decision on the same document stays current.
    pub fn append(&self, record: &Record) -> io::Result<()> {
        self.append_unless_decided(record).map(drop)
    }

    /// [`append`](Self::append), which returns the decision that stays in the record's place.
    pub(crate) fn append_unless_decided(&self, record: &Record) -> io::Result<Option<Record>> {
        let line = to_line(record)?;
        let outcome = match &self.sink {
            Sink::Stream(stream) => {
                lock(stream).write_all(&line).map(|()| None).map_err(|error| about(&self.path, error))
            }
            Sink::File { .. } => self.with_log(|log| {
                let is_decision = |current: &Record| {
                    current.review.is_some() && current.is_about(&record.document_hash, record.file_hash.as_deref())
                };
                let current = if record.review.is_none() { log.find::<Record>(&record.id)? } else { None };
                let Some(mut decided) = current.filter(is_decision) else {
                    return log.append(&record.id, &line, SYNC_INTERVAL).map(|()| None);
                };
                // What was paid for while the person decided is still counted.
                if record.cost_usd > decided.cost_usd {
                    (decided.attempts, decided.cost_usd) = (record.attempts.clone(), record.cost_usd);
                    log.append(&record.id, &to_line(&decided)?, SYNC_INTERVAL)?;
                }
                Ok(Some(decided))
            }),
        };
        self.has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
        let decided = outcome?;
        if let Sink::File { records, journal, .. } = &self.sink {
            // From now on, the record holds them.
            journal.forget(answers_in(record));
            journal.shrink_after(|| lock(records).sync());
        }
        Ok(decided)
    }

    /// The ids that reviewers have added a line for since the last call.
    pub(crate) fn take_added(&self) -> io::Result<Vec<String>> {
        self.with_log(|_| Ok(std::mem::take(&mut *lock(&self.added))))
    }

    /// `None` for a stream.
    pub(crate) fn path(&self) -> Option<&Path> {
        matches!(self.sink, Sink::File { .. }).then_some(&self.path)
    }

    /// The last record for `id`.
    pub fn current(&self, id: &str) -> io::Result<Option<Record>> {
        let record: Option<Record> = self.with_log(|log| log.find(id))?;
        Ok(record.filter(|record| record.id == id))
    }

    /// Saves a paid answer to disk, so that a run that dies before it writes the record need not pay again.
    pub fn remember(&self, key: &str, text: &str) -> io::Result<()> {
        self.journal().map_or(Ok(()), |journal| journal.remember(key, text))
    }

    /// The answer saved under `key` by this run, or by an earlier one that did not [`finish`](Self::finish).
    pub fn recall(&self, key: &str) -> io::Result<Option<String>> {
        self.journal().map_or(Ok(None), |journal| journal.recall(key))
    }

    /// Ends a run: syncs the records, then drops the saved answers and the count of what was spent. If a record could
    /// not be written, those stay for the next run. So does an earlier run's answer that this one did not come to.
    pub fn finish(&self) -> io::Result<()> {
        self.sync()?;
        let Some(journal) = self.journal().filter(|_| !self.has_failed.load(Ordering::Relaxed)) else { return Ok(()) };
        if journal.has_unclaimed() {
            for record in Self::read(&self.path)?.flatten() {
                journal.forget(answers_in(&record));
            }
        }
        journal.finish()
    }

    /// Streams the current records of a run, which may still be going. `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Records> {
        let path = path.as_ref();
        let open = || {
            let file = seekable(path)?;
            let offsets = current_offsets(&file)?;
            Ok(Records { path: path.into(), input: BufReader::new(file), offsets, next: 0 })
        };
        open().map_err(|error| about(path, error))
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.with_log(|log| log.sync())
    }

    /// `None` for a stream.
    pub(crate) fn journal(&self) -> Option<&Arc<Journal>> {
        match &self.sink {
            Sink::Stream(_) => None,
            Sink::File { journal, .. } => Some(journal),
        }
    }

    /// The folder that the records' sources are relative to. `None` for a stream.
    pub(crate) fn folder(&self) -> io::Result<Option<PathBuf>> {
        self.with_log(|log| Ok(log.path().parent().map(Path::to_owned)))
    }

    /// Shows the head of each current record, with its offset.
    pub(crate) fn visit(&self, mut visit: impl FnMut(RecordHead, u64)) -> io::Result<()> {
        self.with_log(|log| {
            log.visit(|offset, head: RecordHead| {
                if log.offset_of(&head.id) == Some(offset) {
                    visit(head, offset);
                }
            })
        })
    }

    /// The record at an offset from [`visit`](Self::visit).
    pub(crate) fn at(&self, offset: u64) -> io::Result<Option<Record>> {
        self.with_log(|log| log.at(offset).map(Some))
    }

    /// Fails if the file was changed other than by adding records. The next call then gets the file that is there now.
    fn with_log<T: Default>(&self, step: impl FnOnce(&mut Log) -> io::Result<T>) -> io::Result<T> {
        let Sink::File { records, turns, .. } = &self.sink else { return Ok(T::default()) };
        let mut log = lock(records);
        let outcome = turns.take(|| {
            if log.catch_up(|_, head: RecordHead| lock(&self.added).push(head.id))? {
                return step(&mut log);
            }
            self.has_failed.store(true, Ordering::Relaxed);
            log.reopen::<RecordHead>()?;
            Err(io::Error::other(
                "another program changed or replaced it during the run, so it may lack records; \
                 run the same command again to add them",
            ))
        });
        outcome.map_err(|error| about(&self.path, error))
    }
}

/// The keys of the paid answers that `record` holds.
fn answers_in(record: &Record) -> impl Iterator<Item = &str> {
    record.attempts.iter().filter_map(|attempt| attempt.request_hash.as_deref())
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        if files::is_stream(path) {
            return Ok(Self::Stream(Mutex::new(File::options().append(true).open(path)?)));
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let turns = Turns::if_shared(path);
        let records = turns.take(|| Log::open::<RecordHead>(path))?;
        let turns = Turns::at(path).unwrap_or(turns);
        let journal = Arc::new(Journal::beside(records.path())?);
        Ok(Self::File { records: Mutex::new(records), turns, journal })
    }
}

/// The current records of a run, in the order of its file.
#[derive(Debug)]
pub struct Records {
    path: PathBuf,
    input: BufReader<File>,
    offsets: Vec<u64>,
    next: usize,
}

impl Records {
    /// The same records, from the last written to the first.
    #[cfg(feature = "cli")]
    pub(crate) fn latest_first(mut self) -> Self {
        self.offsets.reverse();
        self
    }

    /// Starts again, on the same records even if the run has gone on.
    pub(crate) fn rewind(&mut self) {
        self.next = 0;
    }
}

impl Iterator for Records {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let offset = *self.offsets.get(self.next)?;
        self.next += 1;
        Some(read_at(&mut self.input, offset).map_err(|error| about(&self.path, error)))
    }
}

/// In order. A folder or file that failed as a whole gives way to the later records of what it holds.
fn current_offsets(file: &File) -> io::Result<Vec<u64>> {
    let mut wholes = HashMap::new();
    let note_wholes = |offset, head: RecordHead| wholes.extend(wholes_of(&head.id).map(|id| (fingerprint(id), offset)));
    let mut offsets = scan(file, 0, note_wholes)?.offsets;
    for (whole, later) in wholes {
        if let Some(&offset) = offsets.get(&whole).filter(|&&offset| offset < later) {
            let record: Record = read_at(&mut BufReader::new(file), offset)?;
            if record.attempts.is_empty() && record.answer().is_none() {
                offsets.remove(&whole);
            }
        }
    }
    let mut offsets: Vec<u64> = offsets.into_values().collect();
    offsets.sort_unstable();
    Ok(offsets)
}

/// The ids that the folders and the file around the document `id` would have.
pub(crate) fn wholes_of(id: &str) -> impl Iterator<Item = &str> {
    id.match_indices('/').map(|(end, _)| &id[..end]).chain(id.strip_suffix("#1"))
}

/// Finding the last line for each id takes two passes, so a stream is copied to a temporary file.
fn seekable(path: &Path) -> io::Result<File> {
    let mut stream: Box<dyn io::Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
        Box::new(file)
    };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut stream, &mut copy)?;
    Ok(copy)
}
