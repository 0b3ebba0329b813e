//! A run's file of records, which survives kills and full disks, and its journal of paid answers.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::document::{Line, Lines, fingerprint};

const LINE_BYTES: usize = 256 << 20;
/// A record outlives the process as soon as it is written. Syncing guards against a power cut, after which a lost
/// record costs only unpaid work, so fast runs share one sync between many records.
const SYNC_INTERVAL: Duration = Duration::from_millis(200);

/// The output of a batch: one record a line, where the last line for an id is the current one.
///
/// It holds an exclusive lock until it is dropped, and may be shared between threads.
#[derive(Debug)]
pub struct RunFile {
    path: PathBuf,
    sink: Sink,
}

#[derive(Debug)]
enum Sink {
    /// A pipe or a terminal: nothing can be read back.
    Stream(Mutex<File>),
    File {
        records: Box<Mutex<Log>>,
        journal: Mutex<Option<Log>>,
        journal_path: PathBuf,
    },
}

/// The lines of a log, as far as its index needs them.
trait Entry: DeserializeOwned {
    const NAME: &str;
    const FORMAT: u32;
    fn format_and_key(&self) -> (u32, &str);
}

#[derive(Deserialize)]
struct RecordHead {
    format: u32,
    id: String,
    #[serde(rename = "document_hash")]
    _document_hash: IgnoredAny,
}

impl Entry for RecordHead {
    const NAME: &str = "record";
    const FORMAT: u32 = Record::FORMAT;
    fn format_and_key(&self) -> (u32, &str) {
        (self.format, &self.id)
    }
}

#[derive(Deserialize, Serialize)]
struct Answer {
    format: u32,
    key: String,
    text: String,
}

impl Entry for Answer {
    const NAME: &str = "saved answer";
    const FORMAT: u32 = 1;
    fn format_and_key(&self) -> (u32, &str) {
        (self.format, &self.key)
    }
}

impl RunFile {
    /// Opens or creates the file, and removes a last line that a kill left half written.
    ///
    /// Fails, and changes nothing, if another run has it open or it holds anything but records.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        Ok(Self { path: path.into(), sink: Sink::open(path).map_err(|error| about(path, error))? })
    }

    /// Adds the whole record or, on an error, nothing.
    pub fn append(&self, record: &Record) -> io::Result<()> {
        let line = to_line(record)?;
        let outcome = match &self.sink {
            Sink::Stream(stream) => lock(stream).write_all(&line),
            Sink::File { records, .. } => lock(records).append(&record.id, &line, SYNC_INTERVAL),
        };
        outcome.map_err(|error| about(&self.path, error))
    }

    /// The last record for `id`.
    pub fn current(&self, id: &str) -> io::Result<Option<Record>> {
        let Sink::File { records, .. } = &self.sink else { return Ok(None) };
        let record: Option<Record> = lock(records).find(id).map_err(|error| about(&self.path, error))?;
        Ok(record.filter(|record| record.id == id))
    }

    /// Saves a paid answer to disk, so that a run that dies before it writes the record need not pay again.
    pub fn remember(&self, key: &str, text: &str) -> io::Result<()> {
        let Sink::File { journal, journal_path, .. } = &self.sink else { return Ok(()) };
        let line = to_line(&Answer { format: Answer::FORMAT, key: key.into(), text: text.into() })?;
        let append = || match &mut *lock(journal) {
            Some(log) => log.append(key, &line, Duration::ZERO),
            absent => absent.insert(Log::open::<Answer>(journal_path)?).append(key, &line, Duration::ZERO),
        };
        append().map_err(|error| about(journal_path, error))
    }

    /// The answer saved under `key` by this run, or by an earlier one that did not [`finish`](Self::finish).
    pub fn recall(&self, key: &str) -> io::Result<Option<String>> {
        let Sink::File { journal, journal_path, .. } = &self.sink else { return Ok(None) };
        let answer = lock(journal).as_mut().map_or(Ok(None), |log| log.find::<Answer>(key));
        Ok(answer
            .map_err(|error| about(journal_path, error))?
            .filter(|answer| answer.key == key)
            .map(|answer| answer.text))
    }

    /// Ends a run in which every document got its record: syncs the records, then drops the saved answers.
    pub fn finish(&self) -> io::Result<()> {
        let Sink::File { records, journal, journal_path } = &self.sink else { return Ok(()) };
        lock(records).file.sync_data().map_err(|error| about(&self.path, error))?;
        let mut journal = lock(journal);
        if journal.take().is_some() {
            fs::remove_file(journal_path).map_err(|error| about(journal_path, error))?;
        }
        Ok(())
    }

    /// Streams the current records of a run, which may still be going. `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Records> {
        let path = path.as_ref();
        let open = || {
            let file = seekable(path)?;
            let mut offsets: Vec<u64> = scan::<RecordHead>(&file)?.offsets.into_values().collect();
            offsets.sort_unstable();
            Ok(Records { path: path.into(), input: BufReader::new(file), offsets, next: 0 })
        };
        open().map_err(|error| about(path, error))
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        if descriptors.iter().any(|name| path.starts_with(name)) || path.metadata().is_ok_and(|found| !found.is_file())
        {
            return Ok(Self::Stream(Mutex::new(File::options().append(true).open(path)?)));
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let records = Log::open::<RecordHead>(path)?;
        let resolved = path.canonicalize()?;
        let name = resolved.file_name().unwrap_or_default().display();
        let journal_path = resolved.with_file_name(format!(".{name}.journal"));
        let journal = journal_path.exists().then(|| Log::open::<Answer>(&journal_path)).transpose();
        let journal = journal.map_err(|error| about(&journal_path, error))?;
        Ok(Self::File { records: Box::new(Mutex::new(records)), journal: Mutex::new(journal), journal_path })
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

/// A locked file of JSON lines, with the offset of the last line for each key.
#[derive(Debug)]
struct Log {
    file: File,
    index: Index,
    synced: Option<Instant>,
}

#[derive(Debug, Default)]
struct Index {
    offsets: HashMap<u64, u64>,
    /// Where a half-written last line starts.
    torn: Option<u64>,
    lacks_line_end: bool,
}

impl Log {
    fn open<E: Entry>(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(
                io::ErrorKind::WouldBlock,
                "it is locked: another run is writing to it; wait for that run, or choose another output file",
            ),
            TryLockError::Error(error) => error,
        })?;
        // Made before the scan, so that a failed scan unlocks the file too.
        let mut log = Self { file, index: Index::default(), synced: None };
        log.index = scan::<E>(&log.file)?;
        log.mend()?;
        // A new file's name is durable only once its folder is synced. Not every system can open a folder.
        if let Some(Ok(folder)) = path.canonicalize()?.parent().map(File::open) {
            let _ = folder.sync_all();
        }
        Ok(log)
    }

    fn mend(&mut self) -> io::Result<()> {
        if let Some(start) = self.index.torn {
            self.file.set_len(start)?;
        } else if self.index.lacks_line_end {
            self.file.write_all(b"\n")?;
        }
        (self.index.torn, self.index.lacks_line_end) = (None, false);
        Ok(())
    }

    fn append(&mut self, key: &str, line: &[u8], sync_interval: Duration) -> io::Result<()> {
        self.mend()?;
        let start = self.file.metadata()?.len();
        if let Err(error) = self.write(line, sync_interval) {
            self.index.torn = Some(start);
            // If this fails too, the next append or the next run mends the file.
            let _ = self.mend();
            let message = format!("writing failed: {error}; free some space and run the same command again to resume");
            return Err(io::Error::new(error.kind(), message));
        }
        self.index.offsets.insert(fingerprint(key), start);
        Ok(())
    }

    fn write(&mut self, line: &[u8], sync_interval: Duration) -> io::Result<()> {
        self.file.write_all(line)?;
        if self.synced.is_none_or(|synced| synced.elapsed() >= sync_interval) {
            self.file.sync_data()?;
            self.synced = Some(Instant::now());
        }
        Ok(())
    }

    fn find<T: DeserializeOwned>(&mut self, key: &str) -> io::Result<Option<T>> {
        let offset = self.index.offsets.get(&fingerprint(key));
        offset.map(|&offset| read_at(&mut BufReader::new(&self.file), offset)).transpose()
    }
}

impl Drop for Log {
    /// Closing alone would leave the lock with a child that another thread is just starting.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn scan<E: Entry>(mut file: &File) -> io::Result<Index> {
    let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidData, message));
    let mut index = Index::default();
    file.rewind()?;
    let mut lines = Lines::new(BufReader::new(file), LINE_BYTES).peekable();
    while let Some(line) = lines.next().transpose()? {
        let (number, name) = (line.number, E::NAME);
        match serde_json::from_slice::<E>(&line.bytes).as_ref().map(E::format_and_key) {
            Ok((format, _)) if format > E::FORMAT => {
                return invalid(format!("line {number} has format {format}, from a newer release; upgrade rightshape"));
            }
            Ok((_, key)) => {
                index.offsets.insert(fingerprint(key), line.start);
                index.lacks_line_end = !line.bytes.ends_with(b"\n");
            }
            Err(error) if !error.is_data() && lines.peek().is_none() && is_torn(&line, index.offsets.is_empty()) => {
                index.torn = Some(line.start);
            }
            Err(_) if index.offsets.is_empty() => {
                return invalid(format!("it is not a run file: line {number} is not a {name}; name another file"));
            }
            Err(_) => return invalid(format!("line {number} is not a {name}; delete that line, or name another file")),
        }
    }
    Ok(index)
}

/// Whether a last line that is not JSON is ours to remove. A power cut can leave zeros where data was due.
fn is_torn(line: &Line, is_only_line: bool) -> bool {
    const START: &[u8] = b"{\"format\":";
    let written = line.bytes.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii_end();
    let (is_ended, starts_as_entry) =
        (line.bytes.ends_with(b"\n"), written.starts_with(START) || START.starts_with(written));
    if is_only_line { starts_as_entry && !is_ended && !written.is_empty() } else { starts_as_entry || !is_ended }
}

fn read_at<T: DeserializeOwned>(input: &mut (impl BufRead + Seek), offset: u64) -> io::Result<T> {
    if input.stream_position()? != offset {
        input.seek(SeekFrom::Start(offset))?;
    }
    let line = Lines::new(input, LINE_BYTES).next().transpose()?.map(|line| line.bytes).unwrap_or_default();
    serde_json::from_slice(&line).map_err(|error| {
        io::Error::new(io::ErrorKind::InvalidData, format!("the line at byte {offset} is damaged ({error}); delete it"))
    })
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

fn to_line(entry: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    Ok(line)
}

fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A log is sound between any two of its steps, so another thread's panic does not spoil it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
