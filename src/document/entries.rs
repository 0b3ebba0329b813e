//! The documents in a collection: the files of an archive, the rows of those, and the messages of a mailbox.

use std::io::Cursor;
use std::path::Path;

use rightshape_formats::Unreadable;
use rightshape_formats::format::Options;

use super::reader::{Traced, rows_format};
use super::rows::{self, Content, Row, Source};
use super::table::Stream;
use super::{Document, ReadError};

/// An entry's name, with its document or why it has none.
type Entry = (String, Result<Document, Unreadable>);

/// The files of an archive, as `a.zip/b.pdf`, and the messages of a mailbox, as `a.mbox#2`. Any other file stays whole.
pub(super) fn unpack((origin, outcome): Traced, options: &Options) -> Vec<Traced> {
    let whole = match &outcome {
        Ok(whole) if !whole.entries().is_empty() => whole,
        _ => return vec![(origin, outcome)],
    };
    let files = whole.unpacked();
    let mut entries = Vec::new();
    for file in &files {
        match rows_of(file, options) {
            Some(rows) => {
                let first = entries.len();
                entries.extend(rows.into_iter().zip(1..).map(|(row, number)| entry_of(row, number, file, &files)));
                // What the archive passed over is counted with its first document.
                if let (Some((_, Ok(row))), Ok(table)) =
                    (entries[first..].iter_mut().find(|(_, own)| own.is_ok()), &file.1)
                {
                    row.placement.passed_over.extend_from_slice(table.passed_over());
                }
            }
            None => entries.push(file.clone()),
        }
    }
    // Labels for a whole archive can only be meant for its one document.
    if let ([(_, Ok(only))], Some(labels)) = (&mut entries[..], &whole.expected) {
        (only.expected, only.is_model_labelled) = (Some(labels.clone()), whole.is_model_labelled);
    }
    let traced = |(name, entry): Entry| {
        let suffix = if name.starts_with('#') { name } else { format!("/{name}") };
        let id = format!("{}{suffix}", whole.id);
        let entry = match entry {
            Ok(document) => Ok(Document { id, ..document }),
            Err(cause) => Err(ReadError::new(id, cause)),
        };
        (origin.inside(&suffix), entry)
    };
    entries.into_iter().map(traced).collect()
}

/// `None` unless the file has a document in each row. Any other table is one document.
fn rows_of((name, file): &Entry, options: &Options) -> Option<Vec<Row>> {
    let (path, text) = (Path::new(name), &file.as_ref().ok()?.text);
    let stream = || -> Stream { Box::new(Cursor::new(text.clone())) };
    let rows = match rows_format(path) {
        Some(read) => read(stream(), options).ok()?,
        None if path.extension()?.eq_ignore_ascii_case("json") => rows::json_array(&mut stream(), options).ok()??,
        None => return None,
    };
    Some(rows.collect::<Vec<_>>()).filter(|rows| !rows.is_empty())
}

fn entry_of(row: Row, number: u64, (table, _): &Entry, files: &[Entry]) -> Entry {
    let document = row.content.and_then(|Content { source, context, expected, is_model_labelled }| {
        let document = match source {
            Source::Text(text) => Document::new("", text),
            Source::File(file) => {
                let path = Path::new(table).with_file_name(file.trim().replace('\\', "/"));
                let missing =
                    || Unreadable::invalid(format!("{file} is not in the archive; add it, or unpack the archive"));
                files.iter().find(|(name, _)| Path::new(name) == path).ok_or_else(missing)?.1.clone()?
            }
        };
        Ok(Document { context, expected, is_model_labelled, ..document })
    });
    (format!("{table}#{}", row.id.unwrap_or_else(|| number.to_string())), document)
}
