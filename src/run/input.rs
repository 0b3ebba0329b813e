//! A document on its way into a run.

use std::io;
use std::path::{Component, Path, PathBuf};

use rightshape_base::files;
use serde_json::{Value, json};

use crate::cascade::{Record, Source};
use crate::document::{Document, ReadError, name_of};
use crate::store::{Entry, Place, Store, no_text};

pub(super) const STANDARD_INPUT: &str = "-";

/// A document, or why there is none, with its place in a run.
pub(crate) struct Input {
    /// Under the id that the reader gave it.
    pub read: Result<Document, ReadError>,
    /// Of its record.
    pub id: String,
    /// Of its text. Empty if that is left to another machine to read.
    pub hash: String,
    pub place: Place,
    pub standing: Standing,
    /// The name of its file, and where that file's bytes are now.
    pub(super) bytes: Option<[PathBuf; 2]>,
    /// Its file will be written over, as one that a scanner names.
    pub(super) is_fleeting: bool,
    pub(super) note: Option<String>,
    /// How many rows above it in its file have its text and, like it, no id.
    pub(super) equals_above: u32,
}

/// What an input is to the documents that its run has.
#[derive(Default)]
pub(crate) enum Standing {
    /// The record of its id, if there is one, is its own or that of its last version.
    #[default]
    Own,
    /// The run has not had it. If its place has a name of its own, or it has grown from what lay there, it may yet
    /// prove the next version of that.
    New { may_replace: bool, grown_from: Option<Start> },
    /// The run has not had it here, but a person has decided on its text.
    CopyOf(Box<Record>),
    /// It is only the start of this document, which lay at its place before.
    StartOf(Box<Entry>),
    /// It could not be read this time. The record of its id stays.
    Known,
    /// It holds nothing now, and the records that came from it stay.
    Emptied,
}

/// A document whose text is the start of an input's.
pub(crate) struct Start {
    pub number: i64,
    /// It ends within a line of the input, so it was never a whole document.
    pub is_cut_off: bool,
}

impl Input {
    /// Known by its id alone.
    pub fn by_id(read: Result<Document, ReadError>) -> Self {
        let (id, hash) = match &read {
            Ok(document) if document.unparsed.is_some() => (document.id.clone(), String::new()),
            Ok(document) => (document.id.clone(), document.hash()),
            Err(error) => (error.id.clone(), no_text().to_owned()),
        };
        let (place, standing) = Default::default();
        Self { read, id, hash, place, standing, bytes: None, is_fleeting: false, note: None, equals_above: 0 }
    }

    pub fn source(&self) -> Option<Source> {
        Some(Source { file: self.place.file.clone()?, row: self.place.part.clone() })
    }

    /// Whether `record` is of this very document.
    pub fn is_in(&self, record: &Record) -> bool {
        // A file that holds several documents may have changed around this one.
        let is_whole_file = self.place.part.is_none() || self.hash.is_empty();
        let is_same_file = self.place.file_hash.is_some() && self.place.file_hash == record.file_hash;
        record.document_hash == self.hash || (is_whole_file && is_same_file)
    }

    /// Tells it from the run's other documents, however its path is typed. Its text is no part of it.
    pub fn name(&self) -> Option<Value> {
        Some(json!([self.source()?, self.equals_above]))
    }

    /// Keeps its file if a reviewer will need more than its text, since another may take that file's name.
    pub(super) fn keep_bytes(&self, store: &Store, is_waiting: bool) -> io::Result<()> {
        let (Some([name, bytes]), Some(hash)) = (&self.bytes, &self.place.file_hash) else { return Ok(()) };
        let is_text_enough = self.read.as_ref().is_ok_and(|own| own.sheets().is_empty() && own.unparsed.is_none());
        if is_text_enough || !(is_waiting || self.is_fleeting) {
            return Ok(());
        }
        store.keep_copy(name, bytes, hash)
    }
}

/// The name of a file, seen from the run's `folder`.
pub(super) fn file_name(folder: &Path, path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) {
        return STANDARD_INPUT.into();
    }
    name_of(&relative(&files::place(path), folder))
}

/// So that a run and its inputs can move together.
pub(crate) fn relative(place: &Path, folder: &Path) -> PathBuf {
    let shared = place.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    if !folder.components().take(shared).any(|part| matches!(part, Component::Normal(_))) {
        return place.to_owned();
    }
    folder.components().skip(shared).map(|_| Component::ParentDir).chain(place.components().skip(shared)).collect()
}
