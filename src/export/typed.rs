//! The tables of the workbook in memory, with one type for each column: what a data frame takes.

use std::io;

use jiff::civil::Date;
use serde::Serialize;
use serde_json::Value;

use super::tables::Tables;
use crate::shape::FieldKind;
use crate::store::Store;

/// A float holds every integer up to this one.
const MAX_EXACT: u64 = 1 << 53;

/// A run's documents, or the items of one of its lists.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Table {
    /// `documents`, or the list's path.
    pub name: String,
    /// All have the same length. `id` joins the tables.
    pub columns: Vec<Column>,
}

/// One field of a [`Table`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Column {
    /// Such as `vendor.name`.
    pub name: String,
    /// The schema's, if every value has it.
    pub kind: ColumnKind,
    /// Null where a value is missing or in doubt.
    pub values: Vec<Value>,
}

/// What each value of a [`Column`] is, unless it is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// A string.
    Text,
    /// A number that an `i64` holds.
    Integer,
    /// A number that an `f64` holds.
    Number,
    /// True or false.
    Boolean,
    /// A string such as `2031-12-25`.
    Date,
    /// Any JSON.
    Mixed,
}

impl ColumnKind {
    fn holds(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Null) | (Self::Mixed, _) | (Self::Text, Value::String(_)) | (Self::Boolean, Value::Bool(_)) => {
                true
            }
            (Self::Integer, Value::Number(number)) => number.is_i64(),
            (Self::Number, Value::Number(number)) => {
                number.is_f64() || number.as_i64().is_some_and(|whole| whole.unsigned_abs() <= MAX_EXACT)
            }
            (Self::Date, Value::String(text)) => {
                text.parse::<Date>().is_ok_and(|date| date.year() > 0 && date.to_string() == *text)
            }
            _ => false,
        }
    }
}

pub(crate) fn typed_tables(store: &Store, sure_fields: bool) -> io::Result<Vec<Table>> {
    let (numbers, layout) = (store.read(|db| db.current_records())?, Tables::of(store)?);
    let mut tables = Vec::new();
    for table in &layout.tables {
        let column = |(name, kind): &(String, FieldKind)| Column {
            name: name.clone(),
            kind: declared(*kind),
            values: Vec::new(),
        };
        let mut columns: Vec<_> = table.header.iter().map(column).collect();
        table.integers.iter().for_each(|&index| columns[index].kind = ColumnKind::Integer);
        tables.push(Table { name: table.name.clone(), columns });
    }
    for record in super::records(store, &numbers) {
        let mut record = record?;
        if !sure_fields {
            record.candidate = None;
        }
        layout.rows(&record, &mut |index, cells| {
            for (column, cell) in tables[index].columns.iter_mut().zip(cells) {
                column.values.push(if cell.is_in_doubt { Value::Null } else { cell.value.clone().into_owned() });
            }
            Ok(())
        })?;
    }
    // A schema may leave a type open, and a record of an earlier schema may have another.
    for column in tables.iter_mut().flat_map(|table| &mut table.columns) {
        let others = [ColumnKind::Text, ColumnKind::Boolean, ColumnKind::Integer, ColumnKind::Number];
        let mut kinds = [column.kind].into_iter().filter(|kind| *kind != ColumnKind::Mixed).chain(others);
        let fitting = kinds.find(|kind| column.values.iter().all(|value| kind.holds(value)));
        column.kind = fitting.unwrap_or(ColumnKind::Mixed);
    }
    Ok(tables)
}

fn declared(kind: FieldKind) -> ColumnKind {
    match kind {
        FieldKind::Text | FieldKind::Choice => ColumnKind::Text,
        FieldKind::Number => ColumnKind::Number,
        FieldKind::Boolean => ColumnKind::Boolean,
        FieldKind::Date => ColumnKind::Date,
        FieldKind::Object | FieldKind::Any => ColumnKind::Mixed,
    }
}
