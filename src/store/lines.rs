//! The run file: every record of the store, one a line.
//!
//! A record is committed first, and then written at the offset that the store holds for it. So the file is always the
//! start of what it should be, and processes that write the same bytes to the same place need no lock.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use rightshape_base::files;
use serde::Deserialize;

use super::database::Database;
use super::{Db, Flush, privacy};
use crate::document::{Line, Lines};
use crate::record::Record;

const LINE_BYTES: usize = 256 << 20;
/// How many lines are read from the store at a time.
const CHUNK: i64 = 256;

/// How the run file compares with the store.
#[derive(PartialEq, Eq)]
enum Fit {
    /// It has the store's lines up to this offset.
    UpTo(i64),
    /// It has them all, and more from this offset on.
    Longer(i64),
    Other,
}

/// Fails if the first line of the file is no record.
pub(super) fn ensure_is_a_run(run: &Path) -> io::Result<()> {
    records(BufReader::new(File::open(run)?)).next().transpose().map(drop)
}

/// Gives the file the lines that it lacks. Records that another program put there are taken in first.
pub(super) fn bring_up_to_date(database: &mut Database, run: &Path, kept: &Path) -> io::Result<()> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(run);
    let mut file = match File::options().read(true).write(true).open(run) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            open().and_then(|file| privacy::match_mode(run, &kept.join(super::DATABASE)).map(|()| file))?
        }
        file => file?,
    };
    // The length is taken first, so that the store is at least as far.
    let length = file.metadata()?.len();
    let is_done = database.read(|db| match fit(db, &mut file, length)? {
        Fit::UpTo(start) => append(db, &mut file, start).map(|()| true),
        _ => Ok(false),
    })?;
    if is_done {
        return Ok(());
    }
    let fit = database.write(Flush::Now, |db| {
        // Another process may have mended the file meanwhile.
        file = open()?;
        let length = file.metadata()?.len();
        match fit(db, &mut file, length)? {
            Fit::UpTo(_) => {}
            Fit::Longer(start) => match take_in(db, from(&file, start)?, |_| Ok(true)) {
                // Only a reading from the top knows the number of a line, and whether it is only torn.
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    records(from(&file, 0)?).try_for_each(|record| record.map(drop))?;
                }
                taken => taken?,
            },
            Fit::Other => merge(db, &file, run, kept)?,
        }
        fit(db, &mut file, length)
    })?;
    match fit {
        Fit::UpTo(start) => database.read(|db| append(db, &mut file, start)),
        // The store now has all that the file had.
        _ => {
            // Windows does not replace a file that is open.
            drop(file);
            database.read(|db| files::replace(run, |out| write_lines(db, 0, out)))
        }
    }
}

/// Compares the last line that the two should share.
fn fit(db: Db<'_>, file: &mut File, length: u64) -> io::Result<Fit> {
    let (length, end) = (length as i64, db.last_record()?);
    let shared = length.min(end);
    if shared == 0 {
        return Ok(if length == 0 { Fit::UpTo(0) } else { Fit::Longer(0) });
    }
    let sql = "SELECT line_end, line || char(10) FROM records WHERE line_end >= ? ORDER BY line_end LIMIT 1";
    let found = db.one(sql, [shared], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?)))?;
    let (line_end, line) = found.unwrap_or_default();
    let start = line_end - line.len() as i64;
    let mut bytes = Vec::with_capacity(line.len());
    file.seek(SeekFrom::Start(start as u64))?;
    file.take((shared - start) as u64).read_to_end(&mut bytes)?;
    Ok(match line.as_bytes().starts_with(&bytes) {
        false => Fit::Other,
        true if length > end => Fit::Longer(end),
        true => Fit::UpTo(if shared == line_end { line_end } else { start }),
    })
}

fn from(mut file: &File, offset: i64) -> io::Result<BufReader<&File>> {
    file.seek(SeekFrom::Start(offset as u64))?;
    Ok(BufReader::new(file))
}

fn append(db: Db<'_>, file: &mut File, start: i64) -> io::Result<()> {
    file.seek(SeekFrom::Start(start as u64))?;
    write_lines(db, start, file).map_err(|error| {
        // If this fails too, the next write mends the torn line.
        let _ = file.set_len(start as u64);
        let message = format!("writing failed: {error}; free some space and run the same command again to resume");
        io::Error::new(error.kind(), message)
    })
}

fn write_lines(db: Db<'_>, mut after: i64, out: &mut impl Write) -> io::Result<()> {
    let sql = "SELECT line || char(10) FROM records WHERE line_end > ? ORDER BY line_end LIMIT ?";
    loop {
        let lines = db.all(sql, [after, CHUNK], |row| row.get::<_, String>(0))?;
        let text = lines.concat();
        out.write_all(text.as_bytes())?;
        if lines.len() < CHUNK as usize {
            return Ok(());
        }
        after += text.len() as i64;
    }
}

/// For a file that was edited, or that another run's file has replaced.
fn merge(db: Db<'_>, file: &File, run: &Path, kept: &Path) -> io::Result<()> {
    let is_new = |record: &Record| match db.entry(&record.id)? {
        Some(entry) => Ok(!db.history(&entry)?.contains(record)),
        None => Ok(true),
    };
    let (mut all, mut new) = (0, 0);
    for line in records(from(file, 0)?) {
        all += 1;
        new += usize::from(is_new(&line?.1)?);
    }
    if all > 0 && new == all {
        set_aside(db, run, kept)?;
        return take_in(db, from(file, 0)?, |_| Ok(true));
    }
    take_in(db, from(file, 0)?, is_new)
}

/// Empties the store for another run under its name. The records that it had become a run file in the hidden folder.
pub(super) fn set_aside(db: Db<'_>, run: &Path, kept: &Path) -> io::Result<()> {
    if db.last_record()? > 0 {
        let aside = kept.join(format!("earlier-{}.jsonl", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")));
        files::replace(&aside, |out| write_lines(db, 0, out))?;
        privacy::match_mode(&aside, &kept.join(super::DATABASE))?;
        tracing::warn!(
            "note: {} is a new run; the records of the earlier one are in {}",
            run.display(),
            aside.display()
        );
    }
    for table in ["records", "documents", "versions", "texts", "counts"] {
        db.run(&format!("DELETE FROM {table}"), ())?;
    }
    // Its exports stay known as ours, but follow nothing.
    db.run("UPDATE notes SET body = json_remove(body, '$.upto') WHERE name GLOB 'export/*'", ())?;
    db.run("DELETE FROM notes WHERE name GLOB 'taken in/*' OR name IN (?, ?)", [super::QUEUE_RUN, super::FOLLOWING])
}

/// Adds the lines of a run file that `is_wanted`, each as the current record of its id.
pub(super) fn take_in(
    db: Db<'_>,
    input: impl BufRead,
    is_wanted: impl Fn(&Record) -> io::Result<bool>,
) -> io::Result<()> {
    let mut wholes = BTreeSet::new();
    for line in records(input) {
        let (line, record) = line?;
        if !is_wanted(&record)? {
            continue;
        }
        db.put_line(&record, &line, undo_of_line(db, &record)?)?;
        for whole in wholes_of(&record.id) {
            // Other bytes under the same name were another document.
            let whole = db.entry(whole)?.filter(|whole| {
                whole.is_blank() && (whole.place.file_hash.is_none() || whole.place.file_hash == record.file_hash)
            });
            wholes.extend(whole.map(|whole| (whole.number, whole.record)));
        }
    }
    // A folder or file that failed as a whole gives way to the later records of what it holds. That is noted last, so
    // that the lines stay where they are.
    for (number, record) in wholes {
        if let Some(whole) = db.entry_numbered(number)?.filter(|whole| whole.record == record) {
            db.withdraw(&whole)?;
        }
    }
    Ok(())
}

/// A line says nothing of undoing, but one that repeats an earlier state has undone what followed that.
fn undo_of_line(db: Db<'_>, record: &Record) -> io::Result<Option<i64>> {
    if record.review.is_none() && record.settled.is_empty() {
        return Ok(None);
    }
    let current = db.entry(&record.id)?.map(|entry| entry.record);
    let mut earlier = current;
    while let Some(number) = earlier {
        earlier = db.undo_of(number)?;
        if db.record(number)?.says_the_same_as(record) {
            return Ok(earlier);
        }
    }
    Ok(current)
}

/// The ids that the folders and the file around the document `id` would have.
fn wholes_of(id: &str) -> impl Iterator<Item = &str> {
    id.match_indices('/').map(|(end, _)| &id[..end]).chain(id.strip_suffix("#1"))
}

/// Each line with its record. A last line that a kill left half written is passed over.
fn records(input: impl BufRead) -> impl Iterator<Item = io::Result<(String, Record)>> {
    let (mut lines, mut is_first) = (Lines::new(input, LINE_BYTES).peekable(), true);
    std::iter::from_fn(move || {
        let line = match lines.next()? {
            Ok(line) => line,
            Err(error) => return Some(Err(error)),
        };
        let is_first = std::mem::take(&mut is_first);
        let fault = match serde_json::from_slice::<Record>(&line.bytes) {
            Ok(record) if record.format <= Record::FORMAT => {
                return Some(Ok((String::from_utf8_lossy(line.bytes.trim_ascii()).into_owned(), record)));
            }
            Err(error) if !error.is_data() && lines.peek().is_none() && is_torn(&line, is_first) => return None,
            _ => fault_of(&line, is_first),
        };
        Some(Err(io::Error::new(io::ErrorKind::InvalidData, fault)))
    })
}

fn fault_of(line: &Line, is_first: bool) -> String {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let number = line.number;
    match serde_json::from_slice(&line.bytes) {
        Ok(Head { format }) if format > Record::FORMAT => {
            format!("line {number} has format {format}, from a newer release; upgrade rightshape")
        }
        _ if is_first => format!("it is not a run file: line {number} is not a record; name another file"),
        _ => format!("line {number} is not a record; delete that line, or name another file"),
    }
}

/// Whether a last line that is not JSON is ours to remove. A power cut can leave zeros where data was due.
fn is_torn(line: &Line, is_only_line: bool) -> bool {
    const START: &[u8] = b"{\"format\":";
    let written = line.bytes.split(|&byte| byte == 0).next().unwrap_or_default().trim_ascii_end();
    let (is_ended, starts_as_entry) =
        (line.bytes.ends_with(b"\n"), written.starts_with(START) || START.starts_with(written));
    if is_only_line { starts_as_entry && !is_ended && !written.is_empty() } else { starts_as_entry || !is_ended }
}
