//! A locked file of JSON lines that survives kills and full disks, indexed by the key of each line.

use std::collections::HashMap;
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::document::{Line, Lines, fingerprint};

const LINE_BYTES: usize = 256 << 20;

/// The lines of a log, as far as its index needs them.
pub(super) trait Keyed: DeserializeOwned {
    const NAME: &str;
    const FORMAT: u32;
    fn format_and_key(&self) -> (u32, &str);
}

/// After its lines, the file may hold spaces: room that the disk has already granted.
#[derive(Debug)]
pub(super) struct Log {
    file: File,
    path: PathBuf,
    /// Of the last line for each key.
    offsets: HashMap<u64, u64>,
    /// Where the next line goes.
    end: u64,
    /// With the room.
    length: u64,
    /// A failed write left bytes that could not be removed yet.
    is_torn: bool,
    synced: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Index {
    pub offsets: HashMap<u64, u64>,
    /// Where the last whole entry ends.
    end: u64,
    lacks_line_end: bool,
}

impl Log {
    /// Opens or creates the file, and removes a last line that was left half written.
    pub fn open<K: Keyed>(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let path = path.canonicalize()?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(
                io::ErrorKind::WouldBlock,
                "it is locked: another run is writing to it; wait for that run, or choose another output file",
            ),
            TryLockError::Error(error) => error,
        })?;
        // Made before the scan, so that a failed scan unlocks the file too.
        let mut log = Self { file, path, offsets: HashMap::new(), end: 0, length: 0, is_torn: false, synced: None };
        let index = scan::<K>(&log.file, |_, _| {})?;
        (log.offsets, log.end, log.length) = (index.offsets, index.end, index.end);
        if log.file.metadata()?.len() > log.end {
            log.file.set_len(log.end)?;
        }
        if index.lacks_line_end {
            log.write(b"\n", Duration::ZERO)?;
        }
        // A new file's name is durable only once its folder is synced. Not every system can open a folder.
        if let Some(Ok(folder)) = log.path.parent().map(File::open) {
            let _ = folder.sync_all();
        }
        Ok(log)
    }

    /// Takes up the file that the path names now.
    pub fn reopen<K: Keyed>(&mut self) -> io::Result<()> {
        self.file.unlock()?;
        *self = Self::open::<K>(&self.path)?;
        Ok(())
    }

    /// Adds the whole line or, on an error, nothing.
    pub fn append(&mut self, key: &str, line: &[u8], sync_interval: Duration) -> io::Result<()> {
        let start = self.end;
        if self.length > self.end {
            // So that a line which does not fit leaves the room to one that does.
            self.make_room(line.len() as u64)?;
        }
        self.write(line, sync_interval)?;
        self.offsets.insert(fingerprint(key), start);
        Ok(())
    }

    fn write(&mut self, line: &[u8], sync_interval: Duration) -> io::Result<()> {
        let syncs = self.synced.is_none_or(|synced| synced.elapsed() >= sync_interval);
        if let Err(error) = self.write_at(self.end, line, syncs) {
            self.length = self.end;
            return Err(self.undo(&error));
        }
        if syncs {
            self.synced = Some(Instant::now());
        }
        self.end += line.len() as u64;
        self.length = self.length.max(self.end);
        Ok(())
    }

    /// Takes from the disk now what the next `bytes` of lines will need.
    pub fn make_room(&mut self, bytes: u64) -> io::Result<()> {
        let missing = (self.end + bytes).saturating_sub(self.length);
        if missing > 0 {
            // A file system may grant space only when it is synced.
            let spaces = io::repeat(b' ').take(missing);
            self.write_at(self.length, spaces, true).map_err(|error| self.undo(&error))?;
            self.length += missing;
        }
        Ok(())
    }

    fn write_at(&mut self, offset: u64, mut bytes: impl Read, syncs: bool) -> io::Result<()> {
        if self.is_torn {
            self.file.set_len(self.length)?;
            self.is_torn = false;
        }
        self.file.seek(SeekFrom::Start(offset))?;
        io::copy(&mut bytes, &mut self.file)?;
        if syncs { self.file.sync_data() } else { self.file.flush() }
    }

    /// If this fails too, the next write or the next run mends the file.
    fn undo(&mut self, error: &io::Error) -> io::Error {
        self.is_torn = self.file.set_len(self.length).is_err();
        let message = format!("writing failed: {error}; free some space and run the same command again to resume");
        io::Error::new(error.kind(), message)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether something else has replaced, removed, cut or lengthened the file since it was opened.
    pub fn was_changed(&self) -> io::Result<bool> {
        let own = self.file.metadata()?;
        let is_in_place = self.path.metadata().is_ok_and(|named| is_same_file(&named, &own));
        Ok(!is_in_place || (own.len() != self.length && !self.is_torn))
    }

    pub fn offset_of(&self, key: &str) -> Option<u64> {
        self.offsets.get(&fingerprint(key)).copied()
    }

    pub fn find<T: DeserializeOwned>(&self, key: &str) -> io::Result<Option<T>> {
        self.offset_of(key).map(|offset| self.at(offset)).transpose()
    }

    pub fn at<T: DeserializeOwned>(&self, offset: u64) -> io::Result<T> {
        read_at(&mut BufReader::new(&self.file), offset)
    }

    /// Shows every line, superseded or not, with its offset.
    pub fn visit<K: Keyed>(&self, visit: impl FnMut(u64, K)) -> io::Result<()> {
        scan(&self.file, visit).map(drop)
    }

    /// The line stays in the file, and is found again once that is opened anew.
    pub fn forget(&mut self, key: &str) {
        self.offsets.remove(&fingerprint(key));
    }

    /// Of the lines that can be found.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        self.offsets.values().copied()
    }

    pub fn bytes(&self) -> u64 {
        self.end
    }
}

impl Drop for Log {
    /// Closing alone would leave the lock with a child that another thread is just starting.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

#[cfg(not(unix))]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.created().ok() == other.created().ok()
}

pub(super) fn scan<K: Keyed>(mut file: &File, mut visit: impl FnMut(u64, K)) -> io::Result<Index> {
    let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidData, message));
    let mut index = Index::default();
    file.rewind()?;
    let mut lines = Lines::new(BufReader::new(file), LINE_BYTES).peekable();
    while let Some(line) = lines.next().transpose()? {
        let (number, name, is_first) = (line.number, K::NAME, index.offsets.is_empty());
        let entry = match serde_json::from_slice::<K>(&line.bytes) {
            Ok(entry) => entry,
            Err(error) if !error.is_data() && lines.peek().is_none() && is_torn(&line, is_first) => break,
            Err(_) if is_first => {
                return invalid(format!("it is not a run file: line {number} is not a {name}; name another file"));
            }
            Err(_) => return invalid(format!("line {number} is not a {name}; delete that line, or name another file")),
        };
        let (format, key) = entry.format_and_key();
        if format > K::FORMAT {
            return invalid(format!("line {number} has format {format}, from a newer release; upgrade rightshape"));
        }
        index.offsets.insert(fingerprint(key), line.start);
        (index.end, index.lacks_line_end) = (line.end, !line.bytes.ends_with(b"\n"));
        visit(line.start, entry);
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

pub(super) fn read_at<T: DeserializeOwned>(input: &mut (impl BufRead + Seek), offset: u64) -> io::Result<T> {
    if input.stream_position()? != offset {
        input.seek(SeekFrom::Start(offset))?;
    }
    let line = Lines::new(input, LINE_BYTES).next().transpose()?.map(|line| line.bytes).unwrap_or_default();
    serde_json::from_slice(&line).map_err(|error| {
        io::Error::new(io::ErrorKind::InvalidData, format!("the line at byte {offset} is damaged ({error}); delete it"))
    })
}

pub(super) fn to_line(entry: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    Ok(line)
}

pub(super) fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
