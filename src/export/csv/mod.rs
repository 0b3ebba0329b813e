//! A run as CSV.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[cfg(feature = "cli")]
pub(super) use self::changes::Changes;
use super::columns::Columns;
use super::{AFTER, BEFORE, IN_DOUBT, TASK, status, violations};
use crate::cascade::Record;
use crate::store::Store;

#[cfg(feature = "cli")]
mod changes;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The keys that lead to a field, and its value.
type Cell<'a> = (Vec<&'a str>, &'a Value);

/// How an export is written. The default is UTF-8 with commas, decimal points, and a row for each item of a list.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CsvFormat {
    /// Starts with a byte order mark, without which Excel does not take the file for UTF-8.
    pub byte_order_mark: bool,
    /// The ASCII character between cells.
    pub separator: u8,
    /// Writes `7,5` for seven and a half.
    pub decimal_comma: bool,
    /// Gives each document one row, with a list of objects as JSON in one cell.
    pub row_per_document: bool,
    /// Gives a failed document those of its values that are not in doubt, and names the others in a column `in_doubt`.
    #[serde(default)]
    pub sure_fields: bool,
}

impl Default for CsvFormat {
    fn default() -> Self {
        Self {
            byte_order_mark: false,
            separator: b',',
            decimal_comma: false,
            row_per_document: false,
            sure_fields: false,
        }
    }
}

/// Writes the current records of the run file at `run` as CSV.
///
/// The columns follow the schema. Nested fields become columns like `vendor.name`. Each item of a list of objects
/// gets a row, which repeats the document's other fields. A failed document gets one row, with its violations and no
/// values.
pub fn export_csv(run: impl AsRef<Path>, out: impl io::Write) -> io::Result<()> {
    export_csv_as(run, out, &CsvFormat::default())
}

/// [`export_csv`] in another format.
pub fn export_csv_as(run: impl AsRef<Path>, out: impl io::Write, format: &CsvFormat) -> io::Result<()> {
    let store = Store::view(run.as_ref())?;
    let numbers = store.read(|db| db.current_records())?;
    write(&store, &numbers, &Columns::of(&store, format.row_per_document, format.sure_fields)?, format, out)
}

pub(super) fn write(
    store: &Store,
    numbers: &[i64],
    columns: &Columns,
    format: &CsvFormat,
    mut out: impl io::Write,
) -> io::Result<()> {
    if format.byte_order_mark {
        out.write_all(BYTE_ORDER_MARK)?;
    }
    let mut writer = csv::WriterBuilder::new().delimiter(format.separator).from_writer(out);
    let (task, in_doubt) = (columns.has_tasks.then_some(TASK), format.sure_fields.then_some(IN_DOUBT));
    let names: Vec<_> = columns.keys.iter().map(|keys| column_name(keys, [task, in_doubt])).collect();
    let names = names.iter().map(String::as_str);
    writer.write_record(BEFORE.into_iter().chain(task).chain(names).chain(in_doubt).chain(AFTER))?;
    for record in super::records(store, numbers) {
        write_rows(&mut writer, &record?, columns, format)?;
    }
    writer.flush()
}

fn write_rows(
    writer: &mut csv::Writer<impl io::Write>,
    record: &Record,
    columns: &Columns,
    format: &CsvFormat,
) -> io::Result<()> {
    let (violations, in_doubt) = (violations(record), super::in_doubt(record));
    let before =
        [record.id.as_str(), status(record)].into_iter().chain(columns.has_tasks.then(|| super::task_name(record)));
    let after = [record.path.as_str(), record.model.as_deref().unwrap_or_default(), &violations];
    let after = format.sure_fields.then_some(in_doubt.as_str()).into_iter().chain(after);
    let (before, after): (Vec<_>, Vec<_>) = (before.map(as_text).collect(), after.map(as_text).collect());
    for_each_row(record, format, &mut |cells| {
        let mut row = vec![Cow::from(""); columns.keys.len()];
        for (keys, cell) in cells {
            if let Some(&position) = columns.positions.get(&owned(keys)) {
                row[position] = text(cell, format);
            }
        }
        Ok(writer.write_record(before.iter().chain(&row).chain(&after).map(|cell| cell.as_bytes()))?)
    })
}

/// The rows that the CSV has for `record`, with their values typed and under the same column names.
pub fn rows(record: &Record) -> Vec<Map<String, Value>> {
    let mut rows = Vec::new();
    let before = [json!(record.id), json!(status(record))];
    let after = [json!(record.path), json!(record.model), json!(violations(record))];
    let fixed = |names: &[&str], values: &[Value]| owned(names).into_iter().zip(values.to_vec());
    // Nothing is written, so nothing fails.
    let _ = for_each_row(record, &CsvFormat::default(), &mut |cells| {
        let cells = cells.iter().map(|(keys, value)| (column_name(&owned(keys), [None; 2]), (*value).clone()));
        rows.push(fixed(&BEFORE, &before).chain(cells).chain(fixed(&AFTER, &after)).collect());
        Ok(())
    });
    rows
}

pub(super) fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.to_owned()).collect()
}

/// `more` are the fixed columns that not every export has.
fn column_name(keys: &[String], more: [Option<&str>; 2]) -> String {
    let name = keys.join(".");
    if name.is_empty() {
        "value".into()
    } else if BEFORE.contains(&name.as_str()) || AFTER.contains(&name.as_str()) || more.contains(&Some(&name)) {
        format!("value.{name}")
    } else {
        as_text(&name).into_owned()
    }
}

pub(super) fn for_each_row(
    record: &Record,
    format: &CsvFormat,
    write: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    if record.is_accepted() {
        return expand(Vec::new(), &record.value, format, &mut Vec::new(), write);
    }
    let Some(mut sure) = record.candidate.as_ref().filter(|_| format.sure_fields).cloned() else { return write(&[]) };
    for pointer in record.in_doubt() {
        sure.pointer_mut(pointer).map(Value::take);
    }
    expand(Vec::new(), &sure, format, &mut Vec::new(), write)
}

/// Writes the rows of `value` after the cells of its parents. Two lists follow each other; they are not multiplied.
fn expand<'a>(
    keys: Vec<&'a str>,
    value: &'a Value,
    format: &CsvFormat,
    cells: &mut Vec<Cell<'a>>,
    write: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    let (inherited, mut lists) = (cells.len(), Vec::new());
    flatten(keys, value, format, cells, &mut lists);
    if lists.is_empty() {
        write(cells)?;
    }
    for (keys, items) in lists {
        items.iter().try_for_each(|item| expand(keys.clone(), item, format, cells, write))?;
    }
    cells.truncate(inherited);
    Ok(())
}

fn flatten<'a>(
    keys: Vec<&'a str>,
    value: &'a Value,
    format: &CsvFormat,
    cells: &mut Vec<Cell<'a>>,
    lists: &mut Vec<(Vec<&'a str>, &'a [Value])>,
) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                flatten([&keys[..], &[key.as_str()]].concat(), field, format, cells, lists);
            }
        }
        Value::Array(items) if !format.row_per_document && items.iter().any(Value::is_object) => {
            lists.push((keys, items))
        }
        _ => cells.push((keys, value)),
    }
}

fn text<'a>(value: &'a Value, format: &CsvFormat) -> Cow<'a, str> {
    match value {
        Value::Array(items) => as_text(&joined(items, format)).into_owned().into(),
        Value::String(text) => as_text(text),
        Value::Null => "".into(),
        _ => literal(value, format).into(),
    }
}

fn literal(value: &Value, format: &CsvFormat) -> String {
    if format.decimal_comma { value.to_string().replace('.', ",") } else { value.to_string() }
}

/// `a; b`, or JSON where that could not be taken apart again.
fn joined(items: &[Value], format: &CsvFormat) -> String {
    let plain = |item: &Value| match item {
        Value::String(text) => (!text.contains(';')).then(|| text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(literal(item, format)),
        _ => None,
    };
    items
        .iter()
        .map(plain)
        .collect::<Option<Vec<_>>>()
        .map_or_else(|| Value::from(items).to_string(), |all| all.join("; "))
}

/// An apostrophe keeps a spreadsheet from running text as a formula.
fn as_text(text: &str) -> Cow<'_, str> {
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}
