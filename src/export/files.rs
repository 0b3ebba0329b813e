//! Writes an export to a file, over nothing but the run's own last export.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use rightshape_base::files;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::columns::{Columns, Keys};
use super::{Format, csv};
use crate::document::{file_named, name_of};
use crate::run::relative;
use crate::store::{FOLLOWING, Flush, Store, about, open_lock, privacy};

/// How many names are tried beside a file that is not ours.
const MOST_BESIDE: u32 = 20;

/// Where an export went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Written {
    pub asked: PathBuf,
    /// Another file if the one that was asked for holds something else than the run's last export.
    pub path: PathBuf,
}

/// What the store knows of a file that it has exported to.
#[derive(Default, Deserialize, Serialize)]
struct Note {
    /// Of the last export, and of the one before it, which a kill may have left in place.
    hashes: Vec<String>,
    /// Lets a CSV be brought up to date without reading every record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    upto: Option<Made>,
}

#[derive(Deserialize, Serialize)]
struct Made {
    format: Format,
    last_record: i64,
    tasks: Vec<(String, String)>,
    columns: Vec<Keys>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Following {
    /// From the run's folder.
    pub file: String,
    pub format: Format,
}

impl Written {
    /// What a person must be told, if the export is not where they asked for it.
    pub fn remark(&self) -> Option<String> {
        let (asked, path) = (self.asked.display(), self.path.display());
        (self.asked != self.path).then(|| {
            format!(
                "{asked} was changed by another program, or is not this run's export, so it stays as it is; \
                 the export is in {path}"
            )
        })
    }

    pub fn warn(&self) {
        if let Some(remark) = self.remark() {
            tracing::warn!("warning: {remark}");
        }
    }
}

/// Where exports go if `asked` is not ours: `run.new.csv`, then `run.new-2.csv`.
pub(crate) fn names_beside(asked: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let asked = asked.to_owned();
    (1..=MOST_BESIDE).map(move |number| {
        let mut name = asked.file_stem().unwrap_or_default().to_owned();
        name.push(if number == 1 { ".new".into() } else { format!(".new-{number}") });
        asked.extension().into_iter().for_each(|ending| name.extend([".".as_ref(), ending]));
        asked.with_file_name(name)
    })
}

/// [`to_file`], to a file that [`refresh`] then keeps current.
pub(crate) fn follow(store: &Store, asked: &Path, format: &Format) -> io::Result<Written> {
    let following = Following { file: name_in(store, asked), format: format.clone() };
    store.write_notes(Flush::Soon, |db| db.set_note(FOLLOWING, &following))?;
    to_file(store, asked, format)
}

/// Brings the file that follows the run up to date, unless there is none or it was deleted.
pub(crate) fn refresh(store: &Store) -> io::Result<Option<Written>> {
    let Some(Following { file, format }) = store.read(|db| db.note(FOLLOWING))? else { return Ok(None) };
    let asked = file_named(store.folder(), &file);
    if !asked.exists() && !names_beside(&asked).any(|path| path.exists()) {
        return Ok(None);
    }
    to_file(store, &asked, &format).map(Some)
}

/// Counts what the file holds now as the run's own export, since the run has all of it.
pub(crate) fn adopt(store: &Store, path: &Path) -> io::Result<()> {
    let note = Note { hashes: Vec::from_iter(hash_of(path)?), upto: None };
    store.write_notes(Flush::Soon, |db| db.set_note(&note_name(store, path), &note))
}

/// Whether the file holds the run's last export, or nothing.
pub(crate) fn is_own(store: &Store, path: &Path) -> io::Result<bool> {
    let note: Note = store.read(|db| db.note(&note_name(store, path)))?.unwrap_or_default();
    Ok(hash_of(path)?.is_none_or(|hash| note.hashes.contains(&hash)))
}

/// Writes the whole file or nothing.
pub(crate) fn to_file(store: &Store, asked: &Path, format: &Format) -> io::Result<Written> {
    // Keeps a slower process from putting an older export over a newer one.
    let lock = (!store.is_temporary()).then(|| open_lock(&store.kept("export.lock"))).transpose()?;
    lock.iter().try_for_each(File::lock)?;
    let mut paths = [asked.to_owned()].into_iter().chain(names_beside(asked));
    let outcome = paths.find_map(|path| match try_file(store, &path, format) {
        Ok(true) => Some(Ok(Written { asked: asked.into(), path })),
        Ok(false) => None,
        Err(error) => Some(Err(io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))),
    });
    // Closing alone would leave the lock with a parser that another thread is just starting.
    lock.iter().try_for_each(File::unlock)?;
    let none_free =
        || about(asked, io::Error::other("it and the names beside it hold other content; name another file"));
    outcome.unwrap_or_else(|| Err(none_free()))
}

/// False if the file is not ours to replace.
fn try_file(store: &Store, path: &Path, format: &Format) -> io::Result<bool> {
    let (name, stamp_before) = (note_name(store, path), stamp(path));
    let note: Note = store.read(|db| db.note(&name))?.unwrap_or_default();
    let found = hash_of(path)?;
    if found.as_ref().is_some_and(|hash| !note.hashes.contains(hash)) {
        return Ok(false);
    }
    let (last_record, tasks) = store.read(|db| Ok((db.last_record()?, db.tasks_in_use()?)))?;
    let is_latest = found.is_some() && found.as_ref() == note.hashes.first();
    let earlier = note.upto.filter(|made| is_latest && made.format == *format && made.tasks == tasks);
    if earlier.as_ref().is_some_and(|made| made.last_record == last_record) {
        return privacy::match_mode(path, store.path()).map(|()| true);
    }

    let replaced = files::replace(path, |file| {
        privacy::match_mode_of_open(file.get_ref(), path, store.path())?;
        let mut out = BufWriter::with_capacity(1 << 16, Hashing(file, Sha256::new()));
        let columns = match (format, earlier) {
            (Format::Csv(csv), earlier) => write_csv(store, path, csv, earlier, &mut out)?,
            _ => super::write(store, format, &mut out).map(|()| Vec::new())?,
        };
        let Hashing(_, hasher) = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        // A person may have saved the file while ours was being written.
        if stamp(path) != stamp_before {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let hashes = [hex(hasher)].into_iter().chain(found.clone()).collect();
        let note = Note { hashes, upto: Some(Made { format: format.clone(), last_record, tasks, columns }) };
        store.write_notes(Flush::Soon, |db| db.set_note(&name, &note))
    });
    match replaced {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        replaced => replaced.map(|()| true),
    }
}

/// Returns its columns.
fn write_csv(
    store: &Store,
    path: &Path,
    format: &super::CsvFormat,
    earlier: Option<Made>,
    out: &mut impl Write,
) -> io::Result<Vec<Keys>> {
    if let Some(Made { last_record, tasks, columns, .. }) = earlier {
        let columns = Columns::listed(columns, tasks.iter().any(|(name, _)| *name != tasks[0].0));
        if let Some(changes) = csv::Changes::since(store, last_record, &columns, format)? {
            changes.apply(File::open(path)?, out)?;
            return Ok(columns.keys);
        }
    }
    let numbers = store.read(|db| db.current_records())?;
    let columns = Columns::of(store, format.row_per_document, format.sure_fields)?;
    csv::write(store, &numbers, &columns, format, out)?;
    Ok(columns.keys)
}

/// As the run names a file.
pub(crate) fn name_in(store: &Store, path: &Path) -> String {
    name_of(&relative(&files::place(path), store.folder()))
}

fn note_name(store: &Store, path: &Path) -> String {
    format!("export/{}", name_in(store, path))
}

pub(super) fn stamp(path: &Path) -> Option<(u64, std::time::SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// `None` if there is nothing to lose.
fn hash_of(path: &Path) -> io::Result<Option<String>> {
    if stamp(path).is_none_or(|(length, _)| length == 0) {
        return Ok(None);
    }
    let mut hashing = Hashing(io::sink(), Sha256::new());
    io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path)?).by_ref(), &mut hashing)?;
    Ok(Some(hex(hashing.1)))
}

fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

struct Hashing<W>(W, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.0.write(bytes)?;
        self.1.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
