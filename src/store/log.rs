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
pub(crate) trait Keyed: DeserializeOwned {
    const NAME: &str;
    const FORMAT: u32;
    fn format_and_key(&self) -> (u32, &str);
}

/// After its lines, the file may hold spaces: room that the disk has already granted.
#[derive(Debug)]
pub(crate) struct Log {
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
pub(crate) struct Index {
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
        let mut log = Self::unread(file, path);
        log.take(scan::<K>(&log.file, 0, |_, _| {})?)?;
        // A new file's name is durable only once its folder is synced. Not every system can open a folder.
        if let Some(Ok(folder)) = log.path.parent().map(File::open) {
            let _ = folder.sync_all();
        }
        Ok(log)
    }

    /// Opens a file that another process may have locked, and shows its lines. The two must take turns to write.
    #[cfg(feature = "cli")]
    pub fn join<K: Keyed>(path: &Path, visit: impl FnMut(u64, K)) -> io::Result<Self> {
        let mut log = Self::unread(File::options().read(true).write(true).open(path)?, path.canonicalize()?);
        log.take(scan(&log.file, 0, visit)?)?;
        Ok(log)
    }

    fn unread(file: File, path: PathBuf) -> Self {
        Self { file, path, offsets: HashMap::new(), end: 0, length: 0, is_torn: false, synced: None }
    }

    /// Adds the lines that a scan found, and removes what follows them.
    fn take(&mut self, index: Index) -> io::Result<()> {
        self.offsets.extend(index.offsets);
        (self.end, self.length) = (index.end, index.end);
        if self.file.metadata()?.len() > self.end {
            self.file.set_len(self.end)?;
        }
        self.is_torn = false;
        if index.lacks_line_end { self.write(b"\n", Duration::ZERO) } else { Ok(()) }
    }

    /// Shows and takes up the lines that another process has added. False if the file was changed in any other way.
    pub fn catch_up<K: Keyed>(&mut self, visit: impl FnMut(u64, K)) -> io::Result<bool> {
        let own = self.file.metadata()?;
        if !self.path.metadata().is_ok_and(|named| is_same_file(&named, &own)) || own.len() < self.end {
            return Ok(false);
        }
        if own.len() == self.end {
            return Ok(true);
        }
        match scan(&self.file, self.end, visit) {
            Ok(index) => self.take(index).map(|()| true),
            Err(_) => Ok(false),
        }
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
        scan(&self.file, 0, visit).map(drop)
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

/// Reads from the line that starts at byte `from`.
pub(crate) fn scan<K: Keyed>(mut file: &File, from: u64, mut visit: impl FnMut(u64, K)) -> io::Result<Index> {
    let invalid = |message| Err(io::Error::new(io::ErrorKind::InvalidData, message));
    let mut index = Index { end: from, ..Index::default() };
    file.seek(SeekFrom::Start(from))?;
    let mut lines = Lines::new(BufReader::new(file), LINE_BYTES).peekable();
    while let Some(line) = lines.next().transpose()? {
        let (number, name, is_first) = (line.number, K::NAME, index.end == 0);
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
        index.offsets.insert(fingerprint(key), from + line.start);
        (index.end, index.lacks_line_end) = (from + line.end, !line.bytes.ends_with(b"\n"));
        visit(from + line.start, entry);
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

pub(crate) fn read_at<T: DeserializeOwned>(input: &mut (impl BufRead + Seek), offset: u64) -> io::Result<T> {
    if input.stream_position()? != offset {
        input.seek(SeekFrom::Start(offset))?;
    }
    let line = Lines::new(input, LINE_BYTES).next().transpose()?.map(|line| line.bytes).unwrap_or_default();
    serde_json::from_slice(&line).map_err(|error| {
        io::Error::new(io::ErrorKind::InvalidData, format!("the line at byte {offset} is damaged ({error}); delete it"))
    })
}

pub(crate) fn to_line(entry: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    Ok(line)
}

pub(crate) fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
