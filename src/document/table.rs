//! CSV as people save it: any common separator, any header case, a title above the header, empty rows.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Take};
use std::path::Path;

use rightshape_base::text::decode_document;
use rightshape_formats::Unreadable;
use rightshape_formats::format::Options;
use rightshape_formats::limits::too_large;

use super::Limits;
use super::quoting::PlainLines;

pub(super) type Stream = Box<dyn BufRead + Send>;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// For a table of one column, whose cells may hold any of the others.
const NO_SEPARATOR: u8 = 0x1f;
/// How much of a file is searched for the header.
const HEAD_BYTES: u64 = 64 * 1024;
const HEAD_LINES: usize = 50;
/// A last row that is added to the input. The `csv` crate closes an open quote at the end silently; this row then
/// shows up inside a cell.
const END: &str = "\u{1}end of table\u{1}";

pub(super) struct Table {
    /// Trimmed, as typed.
    pub columns: Vec<String>,
    reader: csv::Reader<Take<Stream>>,
    lines_above: u64,
    row_bytes: u64,
    has_ended: bool,
}

pub(super) struct TableRow {
    pub line: u64,
    /// One for each column, trimmed.
    pub cells: Vec<String>,
}

/// The first `length` bytes of a stream, which stays whole.
pub(super) fn peek(input: &mut Stream, length: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(length).read_to_end(&mut head)?;
    let rest = std::mem::replace(input, Box::new(io::empty()));
    *input = Box::new(Cursor::new(head.clone()).chain(rest));
    Ok(head)
}

/// UTF-8 is streamed. Text behind a UTF-16 mark, or that may be in another encoding, is decoded whole.
pub(super) fn utf8(mut input: Stream, options: &Options) -> io::Result<Stream> {
    match (encoding_rs::Encoding::for_bom(&peek(&mut input, 3)?), options.encoding()) {
        (None, None) => {}
        (Some((encoding, length)), _) if encoding == encoding_rs::UTF_8 => input.read_exact(&mut [0; 3][..length])?,
        (_, legacy) => {
            return Ok(Box::new(Cursor::new(decode_document(&read_whole(input, &options.limits)?, legacy)?)));
        }
    }
    Ok(input)
}

pub(super) fn read_whole(input: impl Read, limits: &Limits) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(limits.bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limits.bytes {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, too_large("the file", limits.bytes)));
    }
    Ok(bytes)
}

/// Whether two column names differ only in case, spaces, hyphens and underscores.
pub(super) fn same_name(one: &str, other: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| c.is_whitespace() || "-_".contains(c), "");
    letters(one) == letters(other)
}

fn builder(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

/// One line of a file's head, read as a header.
pub(super) struct Header {
    pub names: Vec<String>,
    pub separator: u8,
    pub line: u64,
    /// The offset of the next line.
    pub end: u64,
}

impl Header {
    /// The first of the lines with the highest `score`, under the separator that gives it the most columns.
    pub fn find(input: &mut Stream, score: impl Fn(&[String]) -> usize) -> io::Result<Option<Self>> {
        let scored = Self::candidates(input)?.into_iter().filter(|line| score(&line.names) > 0);
        Ok(scored.min_by_key(|line| (Reverse(score(&line.names)), line.end, Reverse(line.names.len()))))
    }

    /// Each of the first lines, under each separator.
    pub fn candidates(input: &mut Stream) -> io::Result<Vec<Self>> {
        let head = peek(input, HEAD_BYTES)?;
        let mut candidates = Vec::new();
        let (mut line, mut end) = (1, 0);
        let lines = head.split_inclusive(|byte| b"\r\n".contains(byte));
        let lines = lines.filter_map(|bytes| {
            let number = line;
            line += u64::from(bytes.ends_with(b"\n"));
            end += bytes.len() as u64;
            (!bytes.trim_ascii().is_empty()).then_some((bytes, number, end))
        });
        for (bytes, line, end) in lines.take(HEAD_LINES) {
            for separator in SEPARATORS {
                let Some(Ok(cells)) = builder(separator).from_reader(bytes).into_byte_records().next() else {
                    continue;
                };
                let name = |cell| String::from_utf8_lossy(cell).trim().trim_matches('"').to_owned();
                let names: Vec<String> = cells.iter().map(name).collect();
                let separator = if names.len() == 1 { NO_SEPARATOR } else { separator };
                let line = line - u64::from(!bytes.ends_with(b"\n"));
                candidates.push(Self { names, separator, line, end });
            }
        }
        Ok(candidates)
    }

    /// The likeliest header when no name is known: for messages.
    pub fn guess(input: &mut Stream) -> io::Result<Option<Self>> {
        Self::find(input, |names| names.iter().filter(|name| !name.is_empty()).count().min(2))
    }

    pub fn list(&self) -> String {
        let short = |name: &String| format!("`{}`", name.chars().take(40).collect::<String>().escape_debug());
        self.names.iter().filter(|name| !name.is_empty()).take(20).map(short).collect::<Vec<_>>().join(", ")
    }
}

impl Table {
    pub fn new(mut input: Stream, header: Header, limits: &Limits) -> io::Result<Self> {
        io::copy(&mut input.by_ref().take(header.end), &mut io::sink())?;
        let tabbed_columns = (header.separator == b'\t').then_some(header.names.len());
        let input = BufReader::new(PlainLines::new(input, tabbed_columns, limits.text_bytes as u64));
        let input: Stream = Box::new(input.chain(Cursor::new(format!("\n{END}"))));
        Ok(Self {
            columns: header.names,
            reader: builder(header.separator).from_reader(input.take(0)),
            lines_above: header.line,
            row_bytes: limits.text_bytes as u64,
            has_ended: false,
        })
    }

    /// `Ok(None)` for an empty row.
    fn read_row(&mut self) -> Result<Option<TableRow>, Unreadable> {
        let mut record = csv::ByteRecord::new();
        self.reader.get_mut().set_limit(self.row_bytes.saturating_add(HEAD_BYTES));
        let outcome = self.reader.read_byte_record(&mut record);
        // The position before a record lies above any blank lines, so count back from its end.
        let breaks = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let last = self.lines_above + self.reader.position().line() - breaks;
        let first = self.lines_above + record.position().map_or(1, csv::Position::line);
        let line = first.max(last - 1);
        self.has_ended = true;
        if !outcome
            .map_err(|error| Unreadable::new(crate::ErrorKind::Io, format!("line {line} cannot be read: {error}")))?
            || record.as_slice() == END.as_bytes()
        {
            return Ok(None);
        }
        if self.reader.get_ref().limit() == 0 {
            return Err(Unreadable::too_large(format!(
                "line {line}: {}; the rows below were not read",
                too_large("the row", self.row_bytes)
            )));
        }
        if record.as_slice().ends_with(END.as_bytes()) {
            return Err(Unreadable::invalid(format!(
                "line {line} opens a quote that is never closed; close it, or restore a cut-off file"
            )));
        }
        self.has_ended = false;
        // The reader runs ahead of the row, so its own limit has some room.
        if record.as_slice().len() as u64 > self.row_bytes {
            return Err(too_large("the row", self.row_bytes).within(format!("line {line}")));
        }
        let Some(last_filled) = record.iter().rposition(|cell| !cell.trim_ascii().is_empty()) else { return Ok(None) };
        if last_filled >= self.columns.len() {
            let (found, expected) = (last_filled + 1, self.columns.len());
            return Err(Unreadable::invalid(format!(
                "line {line} has {found} cells under {expected} columns; put quotes around cells that hold the separator"
            )));
        }
        let cells: io::Result<Vec<String>> = record.iter().take(self.columns.len()).map(cell_text).collect();
        let mut cells = cells.map_err(|error| Unreadable::from(error).within(format!("line {line}")))?;
        cells.resize(self.columns.len(), String::new());
        let repeats_header = cells.iter().zip(&self.columns).all(|(cell, column)| cell == column);
        Ok((!repeats_header).then_some(TableRow { line, cells }))
    }
}

/// After a space, the `csv` crate takes an opening quote for text, and ends the cell at the next separator or line.
fn cell_text(bytes: &[u8]) -> io::Result<String> {
    let cell = decode_document(bytes, None)?;
    match cell.trim().strip_prefix('"').filter(|_| cell.starts_with(' ')).map(|rest| rest.strip_suffix('"')) {
        None => Ok(cell.trim().into()),
        Some(Some(quoted)) => Ok(quoted.trim().replace("\"\"", "\"")),
        Some(None) => Err(io::Error::other("a space stands before an opening quote; remove it")),
    }
}

impl Iterator for Table {
    type Item = Result<TableRow, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_ended {
            if let Some(row) = self.read_row().transpose() {
                return Some(row);
            }
        }
        None
    }
}

/// The trimmed values of a column, without blanks, each with its cell in the column `label`.
///
/// With no name, the values are those of the `id` column, or the lines of a plain list.
pub(crate) fn read_column(
    path: &Path,
    column: Option<&str>,
    label: Option<&str>,
) -> io::Result<Vec<(String, Option<String>)>> {
    let invalid = |message| io::Error::new(io::ErrorKind::InvalidData, message);
    let missing =
        |name, header: &Header| invalid(format!("no column is named `{name}`; name one of {}", header.list()));
    let position = |names: &[String], name| names.iter().position(|other| same_name(other, name));
    let limits = Limits::default();
    let mut input = utf8(Box::new(BufReader::new(File::open(path)?)), &Options::default())?;
    let name = column.unwrap_or("id");
    let header = match Header::find(&mut input, |names| position(names, name).map_or(0, |_| names.len().min(2)))? {
        Some(header) => header,
        None => match Header::guess(&mut input)? {
            Some(header) if column.is_some() || header.names.iter().filter(|name| !name.is_empty()).count() > 1 => {
                return Err(missing(name, &header));
            }
            Some(header) => Header { names: vec![String::new(); header.names.len()], line: 0, end: 0, ..header },
            None => return Ok(Vec::new()),
        },
    };
    let index = position(&header.names, name);
    let label = label.map(|label| position(&header.names, label).ok_or_else(|| missing(label, &header))).transpose()?;
    let filled = |cell: &String| Some(cell.clone()).filter(|cell| !cell.is_empty());
    let mut values = Vec::new();
    for row in Table::new(input, header, &limits)? {
        let cells = row.map_err(|error| invalid(error.message))?.cells;
        let chosen = index.map_or(&cells[..], |index| &cells[index..=index]);
        values.extend(
            chosen.iter().filter_map(filled).map(|value| (value, label.and_then(|label| filled(&cells[label])))),
        );
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(content: &str, name: Option<&str>) -> Result<Vec<String>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let rows = read_column(file.path(), name, None).map_err(|error| error.to_string())?;
        Ok(rows.into_iter().map(|(value, _)| value).collect())
    }

    #[test]
    fn labels_come_from_their_column() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "Name;ID\nAcme;V1\n;V2\n").unwrap();
        let rows = read_column(file.path(), None, Some("name")).unwrap();
        assert_eq!(rows, [("V1".into(), Some("Acme".into())), ("V2".into(), None)]);
    }

    #[test]
    fn a_column_is_found_however_the_file_was_saved() {
        for content in [
            "name,vendor_id\nAcme,V1\n\"B, Inc\",V2\n",
            "\u{feff}Vendors;\r\n;\r\nName;Vendor ID\r\nAcme; V1\r\n;\r\nB, Inc;V2",
            "sep=\t\nVENDOR-ID\tname\rV1\tAcme\rV2\tB\r",
            "vendor_id\nV1\n\nV2\n",
        ] {
            assert_eq!(column(content, Some("vendor_id")).unwrap(), ["V1", "V2"], "{content:?}");
        }
    }

    #[test]
    fn without_a_name_it_is_the_id_column_or_a_plain_list() {
        for content in ["V1\nV2\n", "ID\nV1\nV2", "name|id\nAcme|V1\nB|V2\n", "\"V1\",\n\"V2\",\n"] {
            assert_eq!(column(content, None).unwrap(), ["V1", "V2"], "{content:?}");
        }
    }

    #[test]
    fn a_missing_column_lists_those_that_exist() {
        let message = column("Vendors\nname;code\nAcme;V1\n", None).unwrap_err();
        assert_eq!(message, "no column is named `id`; name one of `name`, `code`");
    }
}
