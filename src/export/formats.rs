//! The formats of an export.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::columns::Columns;
use super::{CsvFormat, csv, sqlite, xlsx};
use crate::store::Store;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    Csv(CsvFormat),
    Xlsx,
    /// The current records.
    JsonLines,
    Sqlite,
    /// The documents of this task that a person accepted, as rows for `--examples`.
    Examples(String),
}

impl Format {
    /// The one that the file's ending names.
    pub fn of_file(path: &Path, csv: CsvFormat) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv(csv)),
            "xlsx" => Some(Self::Xlsx),
            "jsonl" => Some(Self::JsonLines),
            "sqlite" | "db" => Some(Self::Sqlite),
            _ => None,
        }
    }
}

/// Writes the run as it stands now, while it may go on.
pub(crate) fn write(store: &Store, format: &Format, mut out: impl io::Write + Send) -> io::Result<()> {
    let numbers = || store.read(|db| db.current_records());
    match format {
        Format::Csv(format) => {
            let numbers = numbers()?;
            csv::write(store, &numbers, &Columns::of(store, format.row_per_document, format.sure_fields)?, format, out)
        }
        Format::Xlsx => xlsx::write(store, &numbers()?, out),
        Format::Sqlite => sqlite::write(store, &numbers()?, out),
        Format::JsonLines => {
            for record in super::records(store, &numbers()?) {
                out.write_all((serde_json::to_string(&record?)? + "\n").as_bytes())?;
            }
            out.flush()
        }
        Format::Examples(task) => {
            let mut reviewed = store.read(|db| db.reviewed(task, i64::MAX))?;
            reviewed.sort_by_key(|(_, record)| *record);
            for (id, record) in reviewed {
                let (record, kept) = store.read(|db| Ok((db.record(record)?, db.text(&id)?)))?;
                let Some(document) = kept.map(|kept| kept.document) else { continue };
                let mut row = json!({"id": id, "text": document.text, "expected": record.value});
                if !document.context.is_empty() {
                    row["context"] = json!(document.context);
                }
                writeln!(out, "{row}")?;
            }
            out.flush()
        }
    }
}
