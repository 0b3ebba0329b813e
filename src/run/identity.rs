//! Which of a run's records belongs to a document: by where it lies and what it says, not by how it was named.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::cascade::{Record, RecordHead, RunFile, Source};
use crate::document::{Document, Origin, ReadError, fingerprint};
use crate::files;

const STANDARD_INPUT: &str = "-";

/// A document, or why there is none, with its place in a run.
pub(crate) struct Input {
    /// Under the id that the reader gave it.
    pub read: Result<Document, ReadError>,
    /// Of its record.
    pub id: String,
    pub source: Option<Source>,
    /// Its file or folder is out of reach, so nobody knows whether it has changed.
    pub is_away: bool,
    /// It is a folder or a file of rows, and the run has records from it.
    pub has_records: bool,
    pub note: Option<String>,
}

impl Input {
    /// Known by its id alone.
    pub fn by_id(read: Result<Document, ReadError>) -> Self {
        let id = read.as_ref().map_or_else(|error| &error.id, |document| &document.id).clone();
        Self { read, id, source: None, is_away: false, has_records: false, note: None }
    }
}

/// Gives each input of a batch, in order, the id of its own earlier record or one that replaces no other's.
pub(crate) struct Identities<'a> {
    run: &'a RunFile,
    /// `None` if the run is a stream.
    folder: Option<PathBuf>,
    /// The offsets of the current records that the run began with, by source.
    by_source: BTreeSet<(u64, u64)>,
    /// By source and text. Superseded records count down from the top, so that they come last, the latest first.
    by_content: BTreeSet<(u64, u64)>,
    /// Every file and folder that those records come from.
    places: HashSet<u64>,
    /// The ids that this batch has given out, each with its text's hash where that was needed.
    taken: HashMap<u64, u64>,
    seen: HashSet<u64>,
    table: Option<Table>,
}

/// The file of rows that is being read.
struct Table {
    source: Source,
    /// What the ids of its rows start with, where they have none of their own.
    stem: String,
    /// How far the latest row's number in the run is from its place in the file.
    shift: i64,
    /// No lower number is free.
    free: i64,
}

impl<'a> Identities<'a> {
    pub fn of(run: &'a RunFile) -> io::Result<Self> {
        let (by_source, by_content, places, taken, seen) = Default::default();
        let mut this = Self { run, folder: run.folder()?, by_source, by_content, places, taken, seen, table: None };
        run.visit(|head, offset, is_current| this.index(head, offset, is_current))?;
        Ok(this)
    }

    fn index(&mut self, head: RecordHead, offset: u64, is_current: bool) {
        let source = head.source.unwrap_or_else(|| self.guess_source(&head.id));
        let content = fingerprint(&(&source, &head.document_hash));
        if !is_current {
            // A row that was put above it may have taken its number.
            if source.row.as_deref() == Some("") {
                self.by_content.insert((content, u64::MAX - offset));
            }
            return;
        }
        self.by_source.insert((fingerprint(&source), offset));
        self.by_content.insert((content, offset));
        let paths = [source.file.as_str(), without_number(&head.id)];
        let above = paths.into_iter().flat_map(|path| Path::new(path).ancestors());
        self.places.extend(above.map(fingerprint));
    }

    /// `None` for a file or row that the batch has already had, under whatever path. `hash` gives the document's.
    pub fn assign(
        &mut self,
        origin: &Origin,
        read: Result<Document, ReadError>,
        hash: impl FnOnce(&Document) -> String,
    ) -> io::Result<Option<Input>> {
        let mut input = Input::by_id(read);
        if self.folder.is_none() {
            return Ok(Some(input));
        }
        let source = self.source(&origin.path, origin.row.as_ref().map(|row| row.id.clone().unwrap_or_default()));
        if !origin.is_repeatable
            && !self.seen.insert(fingerprint(&(&source, origin.row.as_ref().map(|row| row.number))))
        {
            return Ok(None);
        }
        input.is_away = origin.is_away;
        input.has_records = origin.row.is_none()
            && [&source.file, &input.id].into_iter().any(|path| self.places.contains(&fingerprint(Path::new(path))));

        let read = &input.read;
        let hash = LazyCell::new(|| read.as_ref().map_or_else(|_| Document::default().hash(), hash));
        let position = origin.row.as_ref().filter(|row| row.id.is_none()).map(|row| row.number as i64);
        let id = match position {
            Some(position) => self.id_of_row(&source, &input.id, position, &hash)?,
            None => self.id_of_named(&source, &input.id, origin.is_away, &hash)?,
        };
        self.taken.insert(fingerprint(&id), if position.is_some() { fingerprint(&*hash) } else { 0 });
        drop(hash);
        if position.is_none() && id != input.id && without_number(&id) == input.id {
            input.note = Some(format!("another document of this run has the id `{}`, so this one is `{id}`", input.id));
        }
        Ok(Some(Input { id, source: Some(source), ..input }))
    }

    /// For a file, or a row with an id.
    fn id_of_named(
        &mut self,
        source: &Source,
        id: &str,
        is_away: bool,
        hash: &Hash<impl FnOnce() -> String>,
    ) -> io::Result<String> {
        // Rows may share an id, so the text decides first.
        if first(&self.by_source, fingerprint(source)).is_some() {
            let content = fingerprint(&(source, &**hash));
            while let Some(offset) = pop(&mut self.by_content, content) {
                if let Some(record) = self.run.at(offset)?.filter(|record| self.is_free(&record.id)) {
                    return Ok(record.id);
                }
            }
        }
        // Standard input is no file that could have been edited.
        let may_be_edited = source.file != STANDARD_INPUT || source.row.is_some();
        while may_be_edited && let Some(offset) = pop(&mut self.by_source, fingerprint(source)) {
            if let Some(record) = self.run.at(offset)?.filter(|record| self.is_free(&record.id)) {
                return Ok(record.id);
            }
        }
        for number in 1.. {
            let candidate = if number == 1 { id.to_owned() } else { format!("{id}#{number}") };
            if !self.is_free(&candidate) {
                continue;
            }
            let Some(record) = self.run.current(&candidate)? else { return Ok(candidate) };
            // A link to a share that is away leads elsewhere than it did.
            let is_own = number == 1 && (record.source.is_none() || (is_away && source.row.is_none()));
            if is_own || record.document_hash == **hash {
                self.follow_move(record, source, is_away)?;
                return Ok(candidate);
            }
        }
        unreachable!("a run has a finite number of ids")
    }

    /// For a row that has only its place in its file. It keeps its number when the rows above it change.
    fn id_of_row(
        &mut self,
        source: &Source,
        id: &str,
        position: i64,
        hash: &Hash<impl FnOnce() -> String>,
    ) -> io::Result<String> {
        let mut table = match self.table.take().filter(|table| table.source == *source) {
            Some(table) => table,
            None => {
                let earlier = first(&self.by_source, fingerprint(source)).map(|offset| self.run.at(offset));
                let earlier = earlier.transpose()?.flatten();
                let stem = without_number(earlier.as_ref().map_or(id, |record| &record.id)).to_owned();
                Table { source: source.clone(), stem, shift: 0, free: 1 }
            }
        };
        let id = match self.known_row(&mut table, position, hash)? {
            Some(id) => id,
            None => self.new_row(&mut table, position, hash)?,
        };
        self.table = Some(table);
        Ok(id)
    }

    fn known_row(&mut self, table: &mut Table, position: i64, hash: &str) -> io::Result<Option<String>> {
        let content = fingerprint(&(&table.source, hash));
        while let Some(rank) = pop(&mut self.by_content, content) {
            let offset = rank.min(u64::MAX - rank);
            let Some(record) = self.run.at(offset)? else { continue };
            let taker = self.taken.get(&fingerprint(&record.id));
            if taker == Some(&fingerprint(hash)) {
                continue;
            }
            if taker.is_none() && rank == offset {
                let number = record.id.rsplit('#').next().and_then(|number| number.parse::<u32>().ok());
                table.shift = number.map_or(table.shift, |number| i64::from(number) - position);
                return Ok(Some(record.id));
            }
            // Its number has gone to another row, so its record is copied to a free one.
            let id = loop {
                let id = format!("{}#{}", table.stem, table.free);
                table.free += 1;
                if self.is_free(&id) && self.run.current(&id)?.is_none() {
                    break id;
                }
            };
            self.run.append(&Record { id: id.clone(), source: Some(table.source.clone()), ..record })?;
            table.shift -= 1;
            return Ok(Some(id));
        }
        Ok(None)
    }

    /// A row that is new or edited follows the row above it, and replaces what that place held.
    fn new_row(&mut self, table: &mut Table, position: i64, hash: &str) -> io::Result<String> {
        loop {
            let id = format!("{}#{}", table.stem, (position + table.shift).max(1));
            if self.is_free(&id) {
                let Some(record) = self.run.current(&id)? else { return Ok(id) };
                if record.document_hash == hash {
                    self.follow_move(record, &table.source, false)?;
                    return Ok(id);
                }
                if table.source.file != STANDARD_INPUT && record.source.is_none_or(|source| source == table.source) {
                    return Ok(id);
                }
            }
            table.shift += 1;
        }
    }

    /// Notes the new place of a document whose file has moved, so that a later edit still replaces its record.
    fn follow_move(&self, record: Record, source: &Source, is_away: bool) -> io::Result<()> {
        let is_gone = |earlier: &Source| {
            earlier.file != STANDARD_INPUT && self.folder.iter().all(|folder| !folder.join(&earlier.file).exists())
        };
        if !is_away && record.source.as_ref().is_some_and(|earlier| earlier != source && is_gone(earlier)) {
            self.run.append(&Record { source: Some(source.clone()), ..record })?;
        }
        Ok(())
    }

    fn is_free(&self, id: &str) -> bool {
        !self.taken.contains_key(&fingerprint(id))
    }

    fn source(&self, path: &Path, row: Option<String>) -> Source {
        if path == Path::new(STANDARD_INPUT) {
            return Source { file: STANDARD_INPUT.into(), row };
        }
        let place = relative(&files::place(path), self.folder.as_deref().unwrap_or(Path::new("")));
        Source { file: place.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"), row }
    }

    /// A record with no `source` has only its id, which is mostly a path, or a path and a row's number.
    fn guess_source(&self, id: &str) -> Source {
        let path = without_number(id);
        let is_row = path != id && crate::document::holds_rows(Path::new(path));
        self.source(Path::new(path), is_row.then(String::new))
    }
}

/// Hashing a file that has not been parsed yet takes time, and is often not needed.
type Hash<F> = LazyCell<String, F>;

fn first(index: &BTreeSet<(u64, u64)>, key: u64) -> Option<u64> {
    index.range((key, 0)..=(key, u64::MAX)).next().map(|&(_, offset)| offset)
}

fn pop(index: &mut BTreeSet<(u64, u64)>, key: u64) -> Option<u64> {
    let offset = first(index, key)?;
    index.remove(&(key, offset));
    Some(offset)
}

fn without_number(id: &str) -> &str {
    id.rsplit_once('#').filter(|(_, number)| number.parse::<u64>().is_ok()).map_or(id, |(stem, _)| stem)
}

/// So that a run and its inputs can move together.
fn relative(place: &Path, folder: &Path) -> PathBuf {
    let shared = place.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    if !folder.components().take(shared).any(|part| matches!(part, Component::Normal(_))) {
        return place.to_owned();
    }
    folder.components().skip(shared).map(|_| Component::ParentDir).chain(place.components().skip(shared)).collect()
}
