//! A run's results as a spreadsheet.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::cascade::{Record, RunFile};

const BEFORE: [&str; 2] = ["id", "status"];
/// Follows them in a run of several tasks.
const TASK: &str = "task";
const AFTER: [&str; 3] = ["path", "model", "violations"];
/// The width of a sheet in Excel and LibreOffice.
const MAX_COLUMNS: usize = 16_384;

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
}

impl Default for CsvFormat {
    fn default() -> Self {
        Self { byte_order_mark: false, separator: b',', decimal_comma: false, row_per_document: false }
    }
}

/// Writes the current records of the run file at `run` as CSV.
///
/// Nested fields become columns like `vendor.name`. Each item of a list of objects gets a row, which repeats the
/// document's other fields. A failed document gets one row, with its violations and no values.
pub fn export_csv(run: impl AsRef<Path>, out: impl io::Write) -> io::Result<()> {
    export_csv_as(run, out, &CsvFormat::default())
}

/// [`export_csv`] in another format.
pub fn export_csv_as(run: impl AsRef<Path>, mut out: impl io::Write, format: &CsvFormat) -> io::Result<()> {
    let mut records = RunFile::read(run)?;
    let mut columns = Columns::default();
    let mut tasks = HashSet::new();
    for record in &mut records {
        let record = record?;
        tasks.insert(record.task.name.clone());
        for_each_row(&record, format, &mut |cells| cells.iter().try_for_each(|(keys, cell)| columns.add(keys, cell)))?;
    }
    columns.drop_empty_parents();

    if format.byte_order_mark {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut writer = csv::WriterBuilder::new().delimiter(format.separator).from_writer(out);
    let has_tasks = tasks.len() > 1;
    let names = columns.keys.iter().map(|keys| column_name(keys, has_tasks));
    let names = has_tasks.then(|| TASK.to_owned()).into_iter().chain(names);
    writer.write_record(BEFORE.map(String::from).into_iter().chain(names).chain(AFTER.map(String::from)))?;
    records.rewind();
    for record in records {
        let record = record?;
        let violations = violations(&record);
        let before = [record.id.as_str(), status(&record)].map(as_text);
        let is_unsorted = record.setup.is_none() && record.answer().is_none();
        let task = has_tasks.then(|| as_text(if is_unsorted { "" } else { &record.task.name }));
        let after = [record.path.as_str(), record.model.as_deref().unwrap_or_default(), &violations].map(as_text);
        for_each_row(&record, format, &mut |cells| {
            let mut row = vec![Cow::from(""); columns.keys.len()];
            for (keys, cell) in cells {
                if let Some(&position) = columns.positions.get(&owned(keys)) {
                    row[position] = text(cell, format);
                }
            }
            let fields = before.iter().chain(&task).chain(&row).chain(&after).map(|cell| cell.as_bytes());
            Ok(writer.write_record(fields)?)
        })?;
    }
    writer.flush()
}

/// The rows that the CSV has for `record`, with their values typed and under the same column names.
pub fn rows(record: &Record) -> Vec<Map<String, Value>> {
    let mut rows = Vec::new();
    let before = [json!(record.id), json!(status(record))];
    let after = [json!(record.path), json!(record.model), json!(violations(record))];
    let fixed = |names: &[&str], values: &[Value]| owned(names).into_iter().zip(values.to_vec());
    // Nothing is written, so nothing fails.
    let _ = for_each_row(record, &CsvFormat::default(), &mut |cells| {
        let cells = cells.iter().map(|(keys, value)| (column_name(&owned(keys), false), (*value).clone()));
        rows.push(fixed(&BEFORE, &before).chain(cells).chain(fixed(&AFTER, &after)).collect());
        Ok(())
    });
    rows
}

fn status(record: &Record) -> &'static str {
    if record.is_accepted() { "accepted" } else { "failed" }
}

fn violations(record: &Record) -> String {
    let violations = record.violations.iter().map(|violation| match violation.field.as_str() {
        "" => format!("{}: {}", violation.rule, violation.message),
        field => format!("{} at {field}: {}", violation.rule, violation.message),
    });
    violations.collect::<Vec<_>>().join(" | ")
}

/// The value's columns, in the order of their first use.
#[derive(Default)]
struct Columns {
    keys: Vec<Vec<String>>,
    is_filled: Vec<bool>,
    positions: HashMap<Vec<String>, usize>,
}

impl Columns {
    fn add(&mut self, keys: &[&str], cell: &Value) -> io::Result<()> {
        let position = *self.positions.entry(owned(keys)).or_insert_with_key(|keys| {
            self.keys.push(keys.clone());
            self.is_filled.push(false);
            self.keys.len() - 1
        });
        self.is_filled[position] |=
            !cell.is_null() && *cell != "" && cell.as_array().is_none_or(|items| !items.is_empty());
        if BEFORE.len() + self.keys.len() + AFTER.len() > MAX_COLUMNS {
            return Err(io::Error::other(format!(
                "the values have more than {MAX_COLUMNS} different fields, too many for a sheet; use the JSON records"
            )));
        }
        Ok(())
    }

    /// A `vendor` that is null in one record needs no column beside the `vendor.name` of another.
    fn drop_empty_parents(&mut self) {
        for keys in &self.keys {
            for parent in (0..keys.len()).map(|length| &keys[..length]) {
                if self.positions.get(parent).is_some_and(|&position| !self.is_filled[position]) {
                    self.positions.remove(parent);
                }
            }
        }
        self.keys.retain(|keys| self.positions.contains_key(keys));
        self.positions = self.keys.iter().cloned().zip(0..).collect();
    }
}

fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.to_owned()).collect()
}

fn column_name(keys: &[String], has_tasks: bool) -> String {
    let name = keys.join(".");
    if name.is_empty() {
        "value".into()
    } else if BEFORE.contains(&name.as_str()) || AFTER.contains(&name.as_str()) || (has_tasks && name == TASK) {
        format!("value.{name}")
    } else {
        as_text(&name).into_owned()
    }
}

fn for_each_row<'a>(
    record: &'a Record,
    format: &CsvFormat,
    write: &mut dyn FnMut(&[Cell<'a>]) -> io::Result<()>,
) -> io::Result<()> {
    if record.is_accepted() { expand(Vec::new(), &record.value, format, &mut Vec::new(), write) } else { write(&[]) }
}

/// Writes the rows of `value` after the cells of its parents. Two lists follow each other; they are not multiplied.
fn expand<'a>(
    keys: Vec<&'a str>,
    value: &'a Value,
    format: &CsvFormat,
    cells: &mut Vec<Cell<'a>>,
    write: &mut dyn FnMut(&[Cell<'a>]) -> io::Result<()>,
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
