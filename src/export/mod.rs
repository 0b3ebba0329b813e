//! A run's results in the formats that people open.

mod columns;
mod csv;
#[cfg(feature = "cli")]
mod earlier;
#[cfg(feature = "cli")]
mod files;
#[cfg(feature = "cli")]
mod following;
#[cfg(feature = "cli")]
mod formats;
#[cfg(feature = "cli")]
mod sqlite;
#[cfg(feature = "cli")]
mod tables;
#[cfg(feature = "cli")]
mod typed;
#[cfg(feature = "cli")]
mod xlsx;

use std::io;

pub use self::csv::{CsvFormat, export_csv, export_csv_as, rows};
#[cfg(feature = "cli")]
pub use self::typed::{Column, ColumnKind, Table};
#[cfg(feature = "cli")]
pub(crate) use self::{
    earlier::adopt_earlier_csv,
    files::{Written, adopt, follow, is_own, name_in, names_beside, refresh, to_file},
    following::while_following,
    formats::{Format, write},
    typed::typed_tables,
};
use crate::record::Record;
use crate::store::Store;

/// The columns that every export has around those of the fields.
const BEFORE: [&str; 2] = ["id", "status"];
const AFTER: [&str; 3] = ["path", "model", "violations"];
/// Follows `BEFORE` in a run of several tasks.
const TASK: &str = "task";
/// Precedes `AFTER` where failed documents have values.
const IN_DOUBT: &str = "in_doubt";

/// The records with these numbers. The store is free between them, so a long export holds up no batch.
fn records<'a>(store: &'a Store, numbers: &'a [i64]) -> impl Iterator<Item = io::Result<Record>> + 'a {
    const AT_ONCE: usize = 64;
    numbers.chunks(AT_ONCE).flat_map(|numbers| {
        let records = store.read(|db| Ok(numbers.iter().map(|&number| db.record(number)).collect()));
        records.unwrap_or_else(|error| vec![Err(error)])
    })
}

fn status(record: &Record) -> &'static str {
    if record.is_accepted() { "accepted" } else { "failed" }
}

/// Empty for a document that fits none of the run's tasks.
fn task_name(record: &Record) -> &str {
    if record.setup.is_none() && record.answer().is_none() { "" } else { &record.task.name }
}

fn violations(record: &Record) -> String {
    let violations = record.violations.iter().map(|violation| match violation.field.as_str() {
        "" => format!("{}: {}", violation.rule, violation.message),
        field => format!("{} at {field}: {}", violation.rule, violation.message),
    });
    violations.collect::<Vec<_>>().join(" | ")
}

/// The fields in doubt as one cell.
fn in_doubt(record: &Record) -> String {
    let pointers = record.in_doubt();
    if pointers.contains(&"") { "all".into() } else { pointers.join(" ") }
}
