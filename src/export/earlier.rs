//! The CSV that followed a run under an earlier release, which knew it by its length and time.

use std::time::SystemTime;
use std::{fs, io};

use serde::Deserialize;

use super::columns::Columns;
use super::files::{Following, adopt, stamp};
use super::{CsvFormat, Format, csv};
use crate::document::file_named;
use crate::store::{EARLIER_CSV, FOLLOWING, Flush, Store};

#[derive(Deserialize)]
struct Note {
    file: String,
    format: CsvFormat,
    stamp: (u64, SystemTime),
}

/// Lets that CSV follow the run again, and counts it as ours if nobody has edited it. Call it before any new record.
pub(crate) fn adopt_earlier_csv(store: &Store) -> io::Result<()> {
    let Some(note) = store.read(|db| db.note::<Note>(EARLIER_CSV))? else { return Ok(()) };
    let path = file_named(store.folder(), &note.file);
    // A copy of the folder has other times.
    let is_unedited = match stamp(&path) {
        Some(stamp) if stamp == note.stamp => true,
        Some((length, _)) if length == note.stamp.0 => fs::read(&path)? == as_it_was(store, &note.format)?,
        _ => false,
    };
    if is_unedited {
        adopt(store, &path)?;
    }
    store.write_notes(Flush::Now, |db| {
        db.set_note(FOLLOWING, &Following { file: note.file, format: Format::Csv(note.format) })?;
        db.drop_note(EARLIER_CSV)
    })
}

/// Rows were in the order of the run file, and columns in that of their first use.
fn as_it_was(store: &Store, format: &CsvFormat) -> io::Result<Vec<u8>> {
    let mut numbers = store.read(|db| db.current_records())?;
    numbers.sort_unstable();
    let mut columns = Columns::blank(format.row_per_document);
    let tasks = store.read(|db| db.tasks_in_use())?;
    columns.has_tasks = tasks.iter().any(|(name, _)| *name != tasks[0].0);
    for record in super::records(store, &numbers) {
        csv::for_each_row(&record?, format, &mut |cells| {
            cells.iter().try_for_each(|(keys, cell)| columns.find(cell, &mut csv::owned(keys)))
        })?;
    }
    columns.drop_empty();
    let mut bytes = Vec::new();
    csv::write(store, &numbers, &columns, format, &mut bytes)?;
    Ok(bytes)
}
