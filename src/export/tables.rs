//! A run as tables: one of documents, and one for each list, joined by id. XLSX and SQLite both have these.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;

use serde_json::Value;

use super::columns::{Columns, Keys};
use super::{AFTER, BEFORE, IN_DOUBT, TASK};
use crate::lint::ViolationClass;
use crate::record::{Record, is_within};
use crate::shape::{FieldKind, FieldPath};
use crate::store::Store;

/// The longest name of a sheet in Excel.
const NAME_CHARACTERS: usize = 31;

pub(super) struct Tables {
    /// That of the documents is first.
    pub tables: Vec<Table>,
    has_tasks: bool,
}

pub(super) struct Table {
    pub name: String,
    /// The name and the kind of every column, the fixed ones included.
    pub header: Vec<(String, FieldKind)>,
    /// The positions of the columns that take whole numbers alone.
    pub integers: Vec<usize>,
    /// The JSON Pointer of each field, from the table's row.
    fields: Vec<String>,
    /// Each table below this one, with the pointer of its list.
    lists: Vec<(usize, String)>,
    is_nested: bool,
}

pub(super) struct Cell<'a> {
    pub value: Cow<'a, Value>,
    pub is_in_doubt: bool,
}

/// Gets the index of a table, and its next row.
pub(super) type Sink<'s> = dyn FnMut(usize, &[Cell<'_>]) -> io::Result<()> + 's;

/// The document whose rows are being given.
struct Rows<'a> {
    record: &'a Record,
    in_doubt: Vec<&'a str>,
    /// How many each table has got from it.
    counts: Vec<u64>,
}

impl Tables {
    pub fn of(store: &Store) -> io::Result<Self> {
        let columns = Columns::of(store, false, true)?;
        // The innermost list that holds `keys`, by the index of its table.
        let owner = |keys: &Keys, is_list: bool| {
            let holds = |list: &Keys| keys.starts_with(list) && !(is_list && list == keys);
            let owner =
                columns.lists.iter().zip(1..).filter(|(list, _)| holds(list)).max_by_key(|(list, _)| list.len());
            owner.map_or((0, 0), |(list, index)| (index, list.len()))
        };
        // Excel keeps the name `History` for itself, and SQLite those that start with `sqlite_`.
        let mut names = HashSet::from(["history".to_owned()]);
        let mut tables = vec![Table::new(unique("documents", &mut names, NAME_CHARACTERS), false)];
        for list in &columns.lists {
            let name = list.join(".").replace(['[', ']', ':', '*', '?', '/', '\\', '\''], "_");
            let name = if name.is_empty() { "items".into() } else { name.replace("sqlite_", "sqlite ") };
            tables.push(Table::new(unique(&name, &mut names, NAME_CHARACTERS), owner(list, true).0 > 0));
        }
        for (list, index) in columns.lists.iter().zip(1..) {
            let (parent, depth) = owner(list, true);
            tables[parent].lists.push((index, FieldPath(list[depth..].to_vec()).pointer()));
        }

        let mut fields = vec![Vec::new(); tables.len()];
        for keys in &columns.keys {
            let (table, depth) = owner(keys, false);
            if columns.integers.contains(keys) {
                tables[table].integers.push(fields[table].len());
            }
            tables[table].fields.push(FieldPath(keys[depth..].to_vec()).pointer());
            fields[table].push((keys[depth..].join("."), columns.kinds.get(keys).copied().unwrap_or(FieldKind::Any)));
        }
        for (index, (table, fields)) in tables.iter_mut().zip(fields).enumerate() {
            let (before, after) = match index {
                0 => (
                    BEFORE.into_iter().chain(columns.has_tasks.then_some(TASK)).collect(),
                    [&[IN_DOUBT], &AFTER[..]].concat(),
                ),
                _ if table.is_nested => (vec!["id", "parent_row", "row"], Vec::new()),
                _ => (vec!["id", "row"], Vec::new()),
            };
            table.integers.iter_mut().for_each(|position| *position += before.len());
            table.integers.extend((0..before.len()).filter(|&position| before[position].ends_with("row")));
            table.header = header(&before, fields, &after);
        }
        Ok(Self { tables, has_tasks: columns.has_tasks })
    }

    /// Gives `sink` the rows of one document.
    pub fn rows(&self, record: &Record, sink: &mut Sink<'_>) -> io::Result<()> {
        // A repeat, or a document that was turned down, must not be summed with the others.
        let is_void = record.violations.iter().any(|violation| violation.class == ViolationClass::Final);
        let answer = record.answer().filter(|_| !is_void);
        let in_doubt = if answer.is_some() { record.in_doubt() } else { Vec::new() };
        let mut rows = Rows { record, in_doubt, counts: vec![0; self.tables.len()] };
        let answer = answer.unwrap_or(&Value::Null);

        let task = self.has_tasks.then(|| super::task_name(record));
        let mut cells: Vec<_> =
            [record.id.as_str(), super::status(record)].into_iter().chain(task).map(plain).collect();
        cells.extend(self.tables[0].cells(answer, "", &rows));
        let (in_doubt, model) = (super::in_doubt(record), record.model.as_deref().unwrap_or_default());
        cells.extend([&in_doubt, record.path.as_str(), model, &super::violations(record)].map(plain));
        sink(0, &cells)?;
        self.lists(0, answer, "", &mut rows, sink)
    }

    fn lists(
        &self,
        parent: usize,
        row: &Value,
        pointer: &str,
        rows: &mut Rows<'_>,
        sink: &mut Sink<'_>,
    ) -> io::Result<()> {
        for (index, list) in &self.tables[parent].lists {
            let (table, items) = (&self.tables[*index], row.pointer(list).and_then(Value::as_array));
            for (position, item) in items.into_iter().flatten().enumerate() {
                rows.counts[*index] += 1;
                let pointer = format!("{pointer}{list}/{position}");
                let mut cells = vec![plain(rows.record.id.as_str())];
                cells.extend(table.is_nested.then(|| plain(rows.counts[parent])));
                cells.push(plain(rows.counts[*index]));
                cells.extend(table.cells(item, &pointer, rows));
                sink(*index, &cells)?;
                self.lists(*index, item, &pointer, rows, sink)?;
            }
        }
        Ok(())
    }
}

impl Table {
    fn new(name: String, is_nested: bool) -> Self {
        Self { name, header: Vec::new(), integers: Vec::new(), fields: Vec::new(), lists: Vec::new(), is_nested }
    }

    fn cells<'a>(&self, row: &'a Value, pointer: &str, rows: &Rows<'_>) -> Vec<Cell<'a>> {
        let cell = |field: &String| {
            // An object's members have columns of their own.
            let value = row.pointer(field).filter(|value| !value.is_object()).unwrap_or(&Value::Null);
            let own = if rows.in_doubt.is_empty() { String::new() } else { format!("{pointer}{field}") };
            let is_named = rows.in_doubt.iter().any(|doubt| is_within(&own, doubt) || is_within(doubt, &own));
            Cell { value: Cow::Borrowed(value), is_in_doubt: is_named && !rows.record.settled.contains_key(&own) }
        };
        self.fields.iter().map(cell).collect()
    }
}

fn plain(value: impl Into<Value>) -> Cell<'static> {
    let value = value.into();
    Cell { value: Cow::Owned(if value == "" { Value::Null } else { value }), is_in_doubt: false }
}

fn header(before: &[&str], fields: Vec<(String, FieldKind)>, after: &[&str]) -> Vec<(String, FieldKind)> {
    let fixed =
        |name: &&str| ((*name).to_owned(), if name.ends_with("row") { FieldKind::Number } else { FieldKind::Text });
    let mut names: HashSet<_> = before.iter().chain(after).map(|name| (*name).to_owned()).collect();
    let mut header: Vec<_> = before.iter().map(fixed).collect();
    for (name, kind) in fields {
        let name = match name.as_str() {
            "" => "value".to_owned(),
            own if before.contains(&own) || after.contains(&own) => format!("value.{own}"),
            _ => name,
        };
        header.push((unique(&name, &mut names, usize::MAX), kind));
    }
    header.extend(after.iter().map(fixed));
    header
}

/// Neither Excel nor SQLite tells names apart by their case.
fn unique(wanted: &str, taken: &mut HashSet<String>, longest: usize) -> String {
    let (mut suffix, mut number) = (String::new(), 1);
    loop {
        let name = wanted.chars().take(longest - suffix.len()).collect::<String>() + &suffix;
        if taken.insert(name.to_lowercase()) {
            return name;
        }
        number += 1;
        suffix = format!(" {number}");
    }
}
