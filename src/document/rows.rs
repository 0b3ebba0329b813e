//! JSON Lines and CSV with a document in each row.

use std::collections::BTreeMap;
use std::io;
use std::iter;

use rightshape_formats::Unreadable;
use rightshape_formats::format::Options;
use rightshape_formats::limits::too_large;
use rightshape_page::packs::Packs;
use serde_json::{Map, Value};

use super::table::{self, Header, Stream, Table, same_name};
use super::{Limits, Lines, header};

/// The names that a row's text and file may have, the preferred one first.
pub(super) const TEXT: [&str; 4] = ["text", "content", "body", "document"];
pub(super) const FILE: [&str; 3] = ["file", "path", "filename"];

pub(super) type Rows = Box<dyn Iterator<Item = Row> + Send>;

pub(super) struct Row {
    pub id: Option<String>,
    pub content: Result<Content, Unreadable>,
}

pub(super) struct Content {
    pub source: Source,
    pub context: BTreeMap<String, Vec<String>>,
    pub expected: Option<Value>,
    pub is_model_labelled: bool,
}

pub(super) enum Source {
    Text(String),
    /// Relative to the file of rows.
    File(String),
}

impl Row {
    fn failed(cause: Unreadable) -> Self {
        Self { id: None, content: Err(cause) }
    }

    fn new(line: u64, fields: Map<String, Value>) -> Self {
        Self::at(&format!("line {line}"), fields)
    }

    fn at(place: &str, mut fields: Map<String, Value>) -> Self {
        let place = |message: String| Unreadable::invalid(message).within(place);
        match take(&mut fields, &["id"]).map(|id| scalar(id).ok_or("`id` must be a string or a number")).transpose() {
            Ok(id) => Self { id, content: content(fields).map_err(place) },
            Err(message) => Self::failed(place(message.into())),
        }
    }
}

/// Whether a stream with no telling name starts with a row of JSON Lines.
pub(super) fn starts_as_json_lines(input: &mut Stream, limits: &Limits) -> io::Result<bool> {
    let mut line = Vec::new();
    let mut limited = io::Read::take(&mut *input, limits.text_bytes as u64);
    while line.trim_ascii().is_empty() && io::BufRead::read_until(&mut limited, b'\n', &mut line)? > 0 {}
    let fields = serde_json::from_str(&encoding_rs::UTF_8.decode(&line).0).ok();
    let rest = std::mem::replace(input, Box::new(io::empty()));
    *input = Box::new(io::Read::chain(io::Cursor::new(line), rest));
    Ok(fields.is_some_and(|fields| is_row(&fields)))
}

fn is_row(fields: &Map<String, Value>) -> bool {
    fields.keys().any(|key| same_name(key, TEXT[0]) || same_name(key, FILE[0]))
}

/// The rows of a JSON array that has any. Any other JSON is a document, and stays in `input`.
pub(super) fn json_array(input: &mut Stream, options: &Options) -> io::Result<Option<Rows>> {
    let head = table::peek(input, 4096)?;
    let head = encoding_rs::UTF_8.decode(&head).0;
    if !head.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{')) {
        return Ok(None);
    }
    let bytes = table::read_whole(&mut *input, &options.limits)?;
    let elements =
        serde_json::from_str::<Vec<Value>>(&rightshape_base::text::decode_document(&bytes, options.encoding())?);
    *input = Box::new(io::Cursor::new(bytes));
    let names_a_text = |fields: &Map<String, Value>| {
        let has = |names: &[&str]| fields.keys().any(|key| names.iter().any(|name| same_name(key, name)));
        is_row(fields) || (has(&["id"]) && (has(&TEXT) || has(&FILE)))
    };
    let elements = match elements {
        Ok(elements) if elements.iter().filter_map(Value::as_object).any(names_a_text) => elements,
        Err(error) if head.contains("\"text\"") => {
            return Err(io::Error::other(format!("it is not valid JSON: {error}")));
        }
        _ => return Ok(None),
    };
    let limit = options.limits.text_bytes;
    Ok(Some(Box::new(elements.into_iter().zip(1..).map(move |(element, number)| match element {
        Value::Object(fields) if fields.values().filter_map(Value::as_str).any(|text| text.len() > limit) => {
            Row::failed(too_large(&format!("element {number}"), limit as u64))
        }
        Value::Object(fields) => Row::at(&format!("element {number}"), fields),
        _ => Row::failed(Unreadable::invalid(format!("element {number} is not a JSON object"))),
    }))))
}

pub(super) fn json_lines(input: Stream, options: &Options) -> io::Result<Rows> {
    let limit = options.limits.text_bytes;
    let mut input = table::utf8(input, options)?;
    let head = table::peek(&mut input, 4096)?;
    let holds = |key: &[u8]| head.windows(key.len()).any(|window| window == key);
    if head.starts_with(b"{\"format\":") && holds(b"\"document_hash\":") {
        return Err(io::Error::other("it holds the records of a run, not documents; keep it apart from the inputs"));
    }
    if head.trim_ascii_start().strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{")) {
        return Err(io::Error::other("it is a JSON array, not JSON Lines; convert it with `jq -c '.[]'`"));
    }
    Ok(Box::new(Lines::new(input, limit).flat_map(move |line| match line {
        Ok(line) if line.is_cut => vec![Row::failed(too_large(&format!("line {}", line.number), limit as u64))],
        Ok(line) => {
            // A lone CR ends a line too.
            let parts = line.bytes.split(|&byte| byte == b'\r').zip(line.number..);
            parts
                .filter(|(part, _)| !part.trim_ascii().is_empty())
                .map(|(part, number)| json_row(part, number))
                .collect()
        }
        Err(error) => vec![Row::failed(Unreadable::from(error).within("the rest of the file cannot be read"))],
    })))
}

fn json_row(line: &[u8], number: u64) -> Row {
    let remedy = r#"write one object a line, like {"id": "a", "text": "..."}"#;
    match rightshape_base::text::decode_document(line, None).map(|text| serde_json::from_str(text.trim_end())) {
        Ok(Ok(Value::Object(fields))) => Row::new(number, fields),
        Ok(Ok(_)) => Row::failed(Unreadable::invalid(format!("line {number} is not a JSON object; {remedy}"))),
        Ok(Err(error)) => {
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            Row::failed(Unreadable::invalid(format!("line {number} is not valid JSON: {cause}; {remedy}")))
        }
        Err(error) => Row::failed(Unreadable::from(error).within(format!("line {number}"))),
    }
}

pub(super) fn csv(input: Stream, options: &Options) -> io::Result<Rows> {
    let mut input = table::utf8(input, options)?;
    let Some(header) = header::choose(Header::candidates(&mut input)?) else {
        let Some(header) = Header::guess(&mut input)? else { return Ok(Box::new(iter::empty())) };
        let found = header.list();
        return Err(io::Error::other(format!(
            "no column is named `text` or `file` (found {found}); rename the column that holds each document, \
             put an empty line between a title and the header, or rename the file to .txt to read it as one document"
        )));
    };
    for name in ["id", TEXT[0], FILE[0]] {
        if header.names.iter().filter(|column| same_name(column, name)).count() > 1 {
            return Err(io::Error::other(format!("two columns are named `{name}`; rename one")));
        }
    }
    let table = Table::new(input, header, &options.limits)?;
    let columns = table.columns.clone();
    Ok(Box::new(table.enumerate().filter_map(move |(index, row)| match row {
        Ok(row) if is_about_columns(&columns, &row.cells, index == 0) => None,
        Ok(row) => Some(Row::new(row.line, csv_fields(&columns, row.cells))),
        Err(message) => Some(Row::failed(message)),
    })))
}

/// Whether a row of a labelled table only gives the columns' units or their sums, as people add them in a spreadsheet.
fn is_about_columns(columns: &[String], cells: &[String], is_first: bool) -> bool {
    let is_source = |column: &str| TEXT.iter().chain(&FILE).any(|name| same_name(column, name));
    let is_label = |column: &str| same_name(column.split('.').next().unwrap_or(column), "expected");
    let filled = || columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
    if !columns.iter().any(|column| is_label(column)) {
        return false;
    }
    let is_sum = |cell: &str| Packs::ready().has("tables.sums", cell.trim_end_matches(':'));
    let has_document = filled().any(|(column, cell)| is_source(column) && !is_sum(cell));
    let gives_sums = filled().next().is_some_and(|(_, cell)| is_sum(cell));
    let gives_units =
        is_first && filled().all(|(column, cell)| !same_name(column, "id") && !cell.contains(char::is_numeric));
    !has_document && (gives_sums || gives_units)
}

/// The cells of a row, in the shape of a JSON line.
fn csv_fields(columns: &[String], cells: Vec<String>) -> Map<String, Value> {
    let mut fields = Map::new();
    for (column, cell) in columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
        // A header in capitals says nothing about the case of the field that it names.
        let column = if column.starts_with(char::is_uppercase) { &column.to_lowercase() } else { column };
        let (head, rest) = column.split_once('.').map_or((column.as_str(), None), |(head, rest)| (head, Some(rest)));
        let is_context = same_name(head, "context");
        if !is_context && !same_name(head, "expected") {
            fields.entry(column).or_insert(cell.replace("\r\n", "\n").into());
            continue;
        }
        let value = match serde_json::from_str(&cell) {
            Ok(json @ (Value::Array(_) | Value::Object(_))) => json,
            _ if is_context && rest.is_some() => cell.split([',', ';', '|', '\n']).map(str::trim).collect(),
            _ => cell.into(),
        };
        let keys = rest.into_iter().flat_map(|rest| rest.splitn(if is_context { 1 } else { 32 }, '.'));
        let slot = keys.fold(fields.entry(head.to_lowercase()).or_insert(Value::Null), |parent, key| {
            if !parent.is_object() {
                *parent = Map::new().into();
            }
            &mut parent[key.trim()]
        });
        *slot = value;
    }
    fields
}

/// Removes the first of `names` that has a value.
fn take(fields: &mut Map<String, Value>, names: &[&str]) -> Option<Value> {
    let is_filled = |value: &Value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty());
    names.iter().find_map(|name| {
        fields.iter_mut().find(|(key, value)| same_name(key, name) && is_filled(value)).map(|(_, value)| value.take())
    })
}

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn content(mut fields: Map<String, Value>) -> Result<Content, String> {
    let mut find = |texts: &[&str], files: &[&str]| {
        let text = take(&mut fields, texts).map(|text| (Source::Text as fn(String) -> Source, text));
        text.or_else(|| take(&mut fields, files).map(|file| (Source::File as _, file)))
    };
    let source = match find(&TEXT[..1], &FILE[..1]).or_else(|| find(&TEXT, &FILE)) {
        Some((source, Value::String(value))) => source(value),
        Some(_) => return Err("`text` and `file` must be strings".into()),
        None => return Err("the row is empty: give it a `text` or a `file`".into()),
    };
    let context = read_context(take(&mut fields, &["context"]))?;
    let provenance = take(&mut fields, &["provenance"]).and_then(scalar).unwrap_or_default();
    let is_model_labelled = provenance.to_lowercase().starts_with("model");
    Ok(Content { source, context, expected: take(&mut fields, &["expected"]), is_model_labelled })
}

pub(crate) fn read_context(context: Option<Value>) -> Result<BTreeMap<String, Vec<String>>, &'static str> {
    let context = context.map_or(Some(BTreeMap::new()), source_sets);
    context.ok_or(r#"`context` must list the IDs of each set, like {"vendors": ["V1", "V2"]}"#)
}

fn source_sets(context: Value) -> Option<BTreeMap<String, Vec<String>>> {
    let Value::Object(sets) = context else { return None };
    let ids = |set| match set {
        Value::Array(ids) => ids.into_iter().filter(|id| id != "").map(scalar).collect(),
        _ => None,
    };
    sets.into_iter().map(|(name, set)| Some((name, ids(set)?))).collect()
}
