//! A database with the tables of the workbook. It cannot mark a cell, so one in doubt is null.

use std::io;

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use super::tables::{Cell, Tables};
use crate::shape::FieldKind;
use crate::store::Store;

pub(super) fn write(store: &Store, numbers: &[i64], mut out: impl io::Write) -> io::Result<()> {
    let (tables, file) = (Tables::of(store)?, tempfile::NamedTempFile::new()?);
    let connection = Connection::open(file.path()).map_err(io::Error::other)?;
    // The file is whole before anyone sees it.
    let mut script = String::from("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;");
    let mut inserts = Vec::new();
    for (index, table) in tables.tables.iter().enumerate() {
        let columns = table.header.iter().map(|(name, kind)| format!("{} {}", quoted(name), declared(*kind)));
        let key = if index == 0 {
            "PRIMARY KEY (id)"
        } else {
            "PRIMARY KEY (id, row), FOREIGN KEY (id) REFERENCES documents"
        };
        let (name, columns) = (quoted(&table.name), columns.collect::<Vec<_>>().join(", "));
        script += &format!("CREATE TABLE {name} ({columns}, {key});");
        inserts.push(format!("INSERT INTO {name} VALUES ({})", vec!["?"; table.header.len()].join(", ")));
    }
    connection.execute_batch(&script).map_err(io::Error::other)?;
    for record in super::records(store, numbers) {
        tables.rows(&record?, &mut |index, cells| {
            let mut insert = connection.prepare_cached(&inserts[index]).map_err(io::Error::other)?;
            insert.execute(params_from_iter(cells.iter().map(typed))).map(drop).map_err(io::Error::other)
        })?;
    }
    connection.execute_batch("COMMIT").map_err(io::Error::other)?;
    drop(connection);
    io::copy(&mut file.reopen()?, &mut out).map(drop)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\"").replace('\0', " "))
}

fn declared(kind: FieldKind) -> &'static str {
    match kind {
        FieldKind::Text | FieldKind::Choice | FieldKind::Date => "TEXT",
        FieldKind::Number => "NUMERIC",
        FieldKind::Boolean => "BOOLEAN",
        FieldKind::Object | FieldKind::Any => "",
    }
}

fn typed(cell: &Cell<'_>) -> Sql {
    match &*cell.value {
        _ if cell.is_in_doubt => Sql::Null,
        Value::Null => Sql::Null,
        Value::Bool(value) => Sql::from(*value),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Sql::Integer),
        Value::String(text) => Sql::Text(text.clone()),
        other => Sql::Text(other.to_string()),
    }
}
