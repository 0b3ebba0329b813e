//! Documents and their records.

use std::io;
use std::sync::LazyLock;

use rusqlite::{Params, Row, params};
use serde::{Deserialize, Serialize};

use super::Db;
use crate::document::Document;
use crate::lint::rules;
use crate::record::{Decision, Record};

/// Bounds the work for one input where thousands of documents are alike.
pub(super) const MOST_CANDIDATES: usize = 32;

/// Where a document stands, in the order of the review queue. The store holds these numbers.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// It waits for a person.
    Failed = 0,
    /// Accepted, and seen by no person.
    Unchecked = 1,
    Corrected = 2,
    Accepted = 3,
    Rejected = 4,
    /// It turned out to be no document, as a folder that came late or half a file. No list shows it.
    Withdrawn = 5,
}

/// Where a document was seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    /// As in a record's `source`.
    pub file: Option<String>,
    pub part: Option<String>,
    pub file_hash: Option<String>,
}

/// What the store knows of a document without reading its record.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub number: i64,
    pub id: String,
    /// Of its text.
    pub hash: String,
    pub place: Place,
    /// The document that it is a cut-off copy of.
    pub start_of: Option<i64>,
    pub record: i64,
    /// Changes with all that a decision rests on, and never comes back.
    pub revision: i64,
    pub state: State,
    pub key: Option<String>,
    pub is_repeat: bool,
    pub has_answer: bool,
}

/// The hash of every document that could not be read.
pub(crate) fn no_text() -> &'static str {
    static HASH: LazyLock<String> = LazyLock::new(|| Document::default().hash());
    &HASH
}

impl State {
    pub fn of(record: &Record) -> Self {
        match record.review.as_ref().map(|review| review.decision) {
            _ if record.withdrawn => Self::Withdrawn,
            Some(Decision::Accepted) => Self::Accepted,
            Some(Decision::Corrected) => Self::Corrected,
            Some(Decision::Rejected) => Self::Rejected,
            None if record.is_accepted() => Self::Unchecked,
            None => Self::Failed,
        }
    }

    pub(super) fn in_row(row: &Row<'_>, column: usize) -> rusqlite::Result<Self> {
        let all = [Self::Failed, Self::Unchecked, Self::Corrected, Self::Accepted, Self::Rejected];
        Ok(all.get(usize::from(row.get::<_, u8>(column)?)).copied().unwrap_or(Self::Withdrawn))
    }

    pub fn is_decided(self) -> bool {
        matches!(self, Self::Corrected | Self::Accepted | Self::Rejected)
    }
}

impl Place {
    pub fn of(record: &Record) -> Self {
        let source = record.source.as_ref();
        let (file, part) = (source.map(|source| source.file.clone()), source.and_then(|source| source.row.clone()));
        Self { file, part, file_hash: record.file_hash.clone() }
    }
}

impl Entry {
    pub fn is_unread(&self) -> bool {
        self.hash == no_text()
    }

    /// It failed with no answer, and nobody has decided on it.
    pub fn is_blank(&self) -> bool {
        self.state == State::Failed && !self.has_answer
    }
}

impl Db<'_> {
    pub(super) fn entries(self, condition: &str, parameters: impl Params) -> io::Result<Vec<Entry>> {
        let sql = format!(
            "SELECT number, id, hash, file, part, file_hash, start_of, record, revision, state, key, is_repeat, \
             answer IS NOT NULL FROM documents WHERE {condition}"
        );
        self.all(&sql, parameters, |row| {
            Ok(Entry {
                number: row.get(0)?,
                id: row.get(1)?,
                hash: row.get(2)?,
                place: Place { file: row.get(3)?, part: row.get(4)?, file_hash: row.get(5)? },
                start_of: row.get(6)?,
                record: row.get(7)?,
                revision: row.get(8)?,
                state: State::in_row(row, 9)?,
                key: row.get(10)?,
                is_repeat: row.get(11)?,
                has_answer: row.get(12)?,
            })
        })
    }

    pub fn entry(self, id: &str) -> io::Result<Option<Entry>> {
        Ok(self.entries("id = ?", [id])?.pop())
    }

    pub fn entry_numbered(self, number: i64) -> io::Result<Option<Entry>> {
        Ok(self.entries("number = ?", [number])?.pop())
    }

    /// The first document past the number `after` that has this text at this very place.
    pub fn next_alike(self, hash: &str, is_repeat: bool, place: &Place, after: i64) -> io::Result<Option<Entry>> {
        let condition = "hash = ? AND is_repeat = ? AND file = ? AND part IS ? AND number > ? ORDER BY number LIMIT 1";
        Ok(self.entries(condition, (hash, is_repeat, &place.file, &place.part, after))?.pop())
    }

    /// Some documents with this text. Repeats come last.
    pub fn with_text(self, hash: &str) -> io::Result<Vec<Entry>> {
        self.entries(&format!("hash = ? ORDER BY is_repeat LIMIT {MOST_CANDIDATES}"), [hash])
    }

    /// Some documents that are this part of a file with these bytes.
    pub fn with_bytes(self, place: &Place) -> io::Result<Vec<Entry>> {
        self.entries(&format!("file_hash = ? AND part IS ? LIMIT {MOST_CANDIDATES}"), (&place.file_hash, &place.part))
    }

    /// A document that was read from a file with these bytes.
    pub fn read_from_bytes(self, file_hash: &str) -> io::Result<Option<Entry>> {
        Ok(self.entries("file_hash = ? AND hash <> ? LIMIT 1", (file_hash, no_text()))?.pop())
    }

    /// The latest few documents at a file and part, from the last to the first.
    pub fn at_place(self, file: &str, part: Option<&str>) -> io::Result<Vec<Entry>> {
        self.entries("file = ? AND part IS ? ORDER BY number DESC LIMIT 4", (file, part))
    }

    /// Whether a document was read from the file at `path`, or from a file below that folder.
    pub fn has_read_from(self, path: &str) -> io::Result<bool> {
        let sql = "SELECT 1 FROM documents WHERE file = ?1 AND hash <> ?2 UNION ALL \
                   SELECT 1 FROM documents WHERE file > ?1 || '/' AND file < ?1 || '0' AND hash <> ?2 UNION ALL \
                   SELECT 1 FROM documents WHERE id > ?1 || '/' AND id < ?1 || '0' AND hash <> ?2 LIMIT 1";
        Ok(self.number(sql, (path, no_text()))? == 1)
    }

    /// The failures at `file` that stand for no bytes: rows that could not be read, or the file while it was away.
    pub fn placeholders_at(self, file: &str) -> io::Result<Vec<Entry>> {
        let condition = "hash = ? AND is_repeat = 0 AND file = ? AND +file_hash IS NULL AND +state = 0";
        self.entries(condition, (no_text(), file))
    }

    /// The cut-off copies of a document that nobody has decided on.
    pub fn starts_of(self, document: i64) -> io::Result<Vec<Entry>> {
        self.entries("start_of = ? AND +state < 2", [document])
    }

    /// Documents that had this text before a later version replaced it, each with its last record of that text.
    pub fn versions(self, hash: &str) -> io::Result<Vec<(i64, i64)>> {
        let sql = format!("SELECT document, record FROM versions WHERE hash = ? LIMIT {MOST_CANDIDATES}");
        self.all(&sql, [hash], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn record(self, number: i64) -> io::Result<Record> {
        let record = self.json("SELECT line FROM records WHERE line_end = ?", [number])?;
        record.ok_or_else(|| io::Error::other("the run was begun anew while it was being read; try again"))
    }

    /// The record of the document `id`, unless that was withdrawn.
    pub fn current(self, id: &str) -> io::Result<Option<Record>> {
        self.json("SELECT line FROM documents JOIN records ON line_end = record WHERE id = ? AND state < 5", [id])
    }

    /// The record that an undo of `record` leads back to.
    pub fn undo_of(self, record: i64) -> io::Result<Option<i64>> {
        Ok(self.one("SELECT undo FROM records WHERE line_end = ?", [record], |row| row.get(0))?.flatten())
    }

    /// Every record that a document has had, from the current one back.
    pub fn history(self, entry: &Entry) -> io::Result<Vec<Record>> {
        let (mut records, mut number) = (Vec::new(), entry.record);
        while number > 0 {
            records.push(self.record(number)?);
            number = self.number("SELECT previous FROM records WHERE line_end = ?", [number])?;
        }
        Ok(records)
    }

    /// Grows with every record that is added. It is the length of the run file.
    pub fn last_record(self) -> io::Result<i64> {
        self.number("SELECT max(line_end) FROM records", ())
    }

    /// Makes `record` the current one of its id. An undo then leads back to the record `undo`.
    pub fn put(self, record: &Record, undo: Option<i64>) -> io::Result<i64> {
        self.put_line(record, &serde_json::to_string(record)?, undo)
    }

    /// Returns the number of its document.
    pub(super) fn put_line(self, record: &Record, line: &str, undo: Option<i64>) -> io::Result<i64> {
        let line_end = self.last_record()? + line.len() as i64 + 1;
        let entry = self.entry(&record.id)?;
        let (mut place, mut revision) = (Place::of(record), line_end);
        if let Some(entry) = &entry {
            let previous = self.record(entry.record)?;
            if previous.says_the_same_as(record) {
                revision = entry.revision;
            }
            // The document may have been seen since its record was made.
            if Place::of(&previous) == place {
                place = entry.place.clone();
            }
            if entry.hash != record.document_hash {
                let sql = "INSERT OR REPLACE INTO versions VALUES (?, ?, ?)";
                self.run(sql, (&entry.hash, entry.number, entry.record))?;
                self.run("DELETE FROM texts WHERE document = ?", [entry.number])?;
            }
        }
        let number = match &entry {
            Some(entry) => entry.number,
            None => self.number("SELECT max(number) FROM documents", ())? + 1,
        };
        let previous = entry.as_ref().map(|entry| entry.record);
        self.run("INSERT INTO records VALUES (?, ?, ?, ?, ?)", (line_end, number, previous, undo, line))?;
        self.summarise(number, record, &place, [line_end, revision])?;
        // From now on, the record holds them.
        for key in record.attempts.iter().filter_map(|attempt| attempt.request_hash.as_ref()) {
            self.run("DELETE FROM answers WHERE key = ?", [key])?;
        }
        Ok(number)
    }

    fn summarise(self, number: i64, record: &Record, place: &Place, [line_end, revision]: [i64; 2]) -> io::Result<()> {
        let sql = "INSERT INTO documents VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, \
                   ?15, ?16, ?17, ?18) ON CONFLICT (number) DO UPDATE SET hash = ?3, file = ?4, part = ?5, \
                   file_hash = ?6, start_of = iif(hash = ?3 AND ?9 < 5, start_of, NULL), record = ?7, revision = ?8, \
                   state = ?9, rank = ?10, task = ?11, task_hash = ?12, key = ?13, is_repeat = ?14, is_stopped = ?15, \
                   rule = ?16, in_doubt = ?17, answer = ?18";
        let state = State::of(record);
        let mut broken = record.violations.iter().chain(record.review.iter().flat_map(|review| &review.overruled));
        let row = params![
            number,
            record.id,
            record.document_hash,
            place.file,
            place.part,
            place.file_hash,
            line_end,
            revision,
            state as i64,
            if state == State::Unchecked { record.confidence.unwrap_or(1.0) } else { 0.0 },
            record.task.name,
            record.task.hash,
            self.key_held_by(record)?,
            broken.any(|violation| violation.rule == rules::DUPLICATE),
            state == State::Failed && record.is_retryable(),
            record.violations.first().map(|violation| &violation.rule),
            serde_json::to_string(&record.in_doubt())?,
            record.answer().map(ToString::to_string),
        ];
        self.run(sql, row)
    }

    /// Adds a record that leaves an undo leading where it did.
    pub fn amend(self, entry: &Entry, change: impl FnOnce(&mut Record)) -> io::Result<Record> {
        let mut record = self.record(entry.record)?;
        change(&mut record);
        self.put(&record, self.undo_of(entry.record)?)?;
        Ok(record)
    }

    pub fn withdraw(self, entry: &Entry) -> io::Result<()> {
        self.amend(entry, |record| record.withdrawn = true).map(drop)
    }

    pub fn set_place(self, document: i64, place: &Place) -> io::Result<()> {
        let sql = "UPDATE documents SET file = ?, part = ?, file_hash = ? WHERE number = ?";
        self.run(sql, (&place.file, &place.part, &place.file_hash, document))
    }

    pub fn set_start_of(self, document: i64, whole: i64) -> io::Result<()> {
        self.run("UPDATE documents SET start_of = ? WHERE number = ?", (whole, document))
    }
}
