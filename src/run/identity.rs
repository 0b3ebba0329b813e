//! Which of a run's records belongs to a document: by where it lies and what it says, not by how it was named.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use rightshape_base::files;
use serde_json::{Value, json};

use super::Kept;
use super::rows::{Numbered, align};
use crate::cascade::{Record, RunFile, Source};
use crate::document::{Document, Origin, ReadError, Reader, fingerprint};
use crate::store::RecordHead;

const STANDARD_INPUT: &str = "-";

/// A document, or why there is none, with its place in a run.
pub(crate) struct Input {
    /// Under the id that the reader gave it.
    pub read: Result<Document, ReadError>,
    /// Of its record.
    pub id: String,
    pub source: Option<Source>,
    pub file_hash: Option<String>,
    /// Its file or folder is out of reach, so nobody knows whether it has changed.
    pub is_away: bool,
    /// It is a folder or a file of rows, and the run has records from it.
    pub has_records: bool,
    pub note: Option<String>,
    /// How many rows above it in its file have its text and, like it, no id.
    pub(super) equals_above: u32,
}

impl Input {
    /// Known by its id alone.
    pub fn by_id(read: Result<Document, ReadError>) -> Self {
        let id = read.as_ref().map_or_else(|error| &error.id, |document| &document.id).clone();
        Self {
            read,
            id,
            source: None,
            file_hash: None,
            is_away: false,
            has_records: false,
            note: None,
            equals_above: 0,
        }
    }

    /// Whether `record` holds a person's decision on this very document.
    pub fn is_decided_in(&self, record: &Record) -> bool {
        let hash = match &self.read {
            _ if record.review.is_none() => return false,
            Ok(document) if document.unparsed.is_some() => String::new(),
            Ok(document) => document.hash(),
            Err(_) => Document::default().hash(),
        };
        self.is_away || record.is_about(&hash, self.file_hash.as_deref())
    }

    /// Tells it from the run's other documents, however its path is typed. Its text is no part of it.
    pub fn name(&self) -> Option<Value> {
        Some(json!([self.source.as_ref()?, self.equals_above]))
    }
}

/// Gives each input of a batch, in order, the id of its own earlier record or one that replaces no other's.
pub(crate) struct Identities<'a> {
    run: &'a RunFile,
    reader: &'a Reader,
    /// `None` if the run is a stream.
    folder: Option<PathBuf>,
    /// Then another file under a known name is a new document, not an edit.
    was_watched: bool,
    /// The offsets of the current records that the run began with, by source.
    by_source: BTreeSet<(u64, u64)>,
    /// The same, by source and text.
    by_content: BTreeSet<(u64, u64)>,
    /// Those of rows with no id, by source: what their ids start with, and each one's number and text.
    tables: HashMap<u64, (String, Vec<Numbered>)>,
    /// Every file and folder that those records come from.
    places: HashSet<u64>,
    /// The ids that this batch has given out.
    taken: HashSet<u64>,
    seen: HashSet<u64>,
    table: Option<Table>,
}

/// The file of rows with no ids that is being read.
struct Table {
    source: Source,
    stem: String,
    /// From a row's place to the number of its record.
    numbers: HashMap<u64, u64>,
    /// Standard input cannot be read ahead, so its rows find their records one by one.
    by_text: HashMap<u64, Vec<u64>>,
    /// How often each text has come again so far.
    texts: HashMap<u64, u32>,
    /// The least number for a row whose place is taken.
    free: u64,
}

impl<'a> Identities<'a> {
    pub fn of(run: &'a RunFile, reader: &'a Reader) -> io::Result<Self> {
        let (by_source, by_content, tables, places, taken, seen, table) = Default::default();
        let was_watched = run.path().is_some_and(|path| Kept::beside(path).was_watched());
        let mut this = Self {
            run,
            reader,
            folder: run.folder()?,
            was_watched,
            by_source,
            by_content,
            tables,
            places,
            taken,
            seen,
            table,
        };
        let mut moves = HashMap::new();
        run.visit(|head, offset| this.index(head, offset, &mut moves))?;
        Ok(this)
    }

    fn index(&mut self, head: RecordHead, offset: u64, moves: &mut HashMap<String, Option<String>>) {
        let (stem, number) = numbered(&head.id);
        let mut source = head.source.unwrap_or_else(|| self.guess_source(&head.id));
        // The rows of a file share its fate, so that is looked up once.
        let moved = match &source.row {
            Some(_) => moves.entry(source.file.clone()).or_insert_with(|| self.moved(&source.file, stem)).clone(),
            None => self.moved(&source.file, stem),
        };
        source.file = moved.unwrap_or(source.file);
        let above = [source.file.as_str(), stem].into_iter().flat_map(|path| Path::new(path).ancestors());
        self.places.extend(above.map(fingerprint));
        match number.filter(|_| source.row.as_deref() == Some("")) {
            Some(number) => {
                let (own_stem, rows) = self.tables.entry(fingerprint(&source)).or_insert((stem.into(), Vec::new()));
                if own_stem == stem {
                    rows.push((number, fingerprint(&head.document_hash)));
                }
            }
            None => {
                self.by_source.insert((fingerprint(&source), offset));
                self.by_content.insert((fingerprint(&(&source, &head.document_hash)), offset));
            }
        }
    }

    /// Where `file` is now, if it is gone and its path or its id leads to a file of its name from here.
    fn moved(&self, file: &str, id: &str) -> Option<String> {
        if file == STANDARD_INPUT || self.folder.as_ref()?.join(file).exists() {
            return None;
        }
        let is_there = |path: &&Path| path.file_name() == Path::new(file).file_name() && path.is_file();
        [id, file].into_iter().map(Path::new).find(is_there).map(|path| self.source(path, None).file)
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
        let context = input.read.as_ref().ok().map(|document| &document.context);
        if !self.seen.insert(fingerprint(&(&source, origin.row.as_ref().map(|row| row.number), context))) {
            return Ok(None);
        }
        input.is_away = origin.is_away;
        input.file_hash = origin.file_hash().map(str::to_owned);
        input.has_records = origin.row.is_none()
            && [&source.file, &input.id].into_iter().any(|path| self.places.contains(&fingerprint(Path::new(path))));

        let read = &input.read;
        let hash = LazyCell::new(|| read.as_ref().map_or_else(|_| Document::default().hash(), hash));
        let place = origin.row.as_ref().filter(|row| row.id.is_none()).map(|row| row.number);
        let id = match place {
            Some(place) => self.id_of_row(&source, &origin.path, &input.id, place, &hash)?,
            None => self.id_of_named(&source, &input.id, origin, &hash)?,
        };
        if let Some(table) = self.table.as_mut().filter(|_| place.is_some()) {
            input.equals_above = *table.texts.entry(fingerprint(&*hash)).and_modify(|count| *count += 1).or_default();
        }
        drop(hash);
        self.taken.insert(fingerprint(&id));
        if place.is_none() && id != input.id && numbered(&id).0 == input.id {
            input.note = Some(format!("another document of this run has the id `{}`, so this one is `{id}`", input.id));
        }
        Ok(Some(Input { id, source: Some(source), ..input }))
    }

    /// For a file, or a row with an id.
    fn id_of_named(
        &mut self,
        source: &Source,
        id: &str,
        origin: &Origin,
        hash: &Hash<impl FnOnce() -> String>,
    ) -> io::Result<String> {
        let is_away = origin.is_away;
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
        let is_reused = self.was_watched && source.row.is_none() && !is_away;
        let is_replaced = |record: &Record| !is_reused || record.file_hash.as_deref() == origin.file_hash();
        while may_be_edited && let Some(offset) = pop(&mut self.by_source, fingerprint(source)) {
            if let Some(record) = self.run.at(offset)?.filter(|record| self.is_free(&record.id) && is_replaced(record))
            {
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
    fn id_of_row(&mut self, source: &Source, path: &Path, id: &str, place: u64, hash: &str) -> io::Result<String> {
        let mut table = match self.table.take().filter(|table| table.source == *source) {
            Some(table) => table,
            None => self.open_table(source, path, numbered(id).0),
        };
        let known = table.numbers.get(&place).copied().or_else(|| table.by_text.get_mut(&fingerprint(hash))?.pop());
        let own = format!("{}#{place}", table.stem);
        let id = match known {
            Some(number) => format!("{}#{number}", table.stem),
            None if self.is_free(&own) && self.run.current(&own)?.is_none() => own,
            None => loop {
                let number = table.free.max(place);
                table.free = number + 1;
                let id = format!("{}#{number}", table.stem);
                match self.run.current(&id)? {
                    None if self.is_free(&id) => break id,
                    Some(record) if self.is_free(&id) && record.document_hash == hash => {
                        self.follow_move(record, source, false)?;
                        break id;
                    }
                    _ => {}
                }
            },
        };
        self.table = Some(table);
        Ok(id)
    }

    fn open_table(&mut self, source: &Source, path: &Path, stem: &str) -> Table {
        let (stem, records) = self.tables.remove(&fingerprint(source)).unwrap_or((stem.into(), Vec::new()));
        let free = records.iter().map(|(number, _)| number + 1).max().unwrap_or(1);
        let mut table = Table {
            source: source.clone(),
            stem,
            numbers: HashMap::new(),
            by_text: HashMap::new(),
            texts: HashMap::new(),
            free,
        };
        match self.reader.unnamed_rows(path).filter(|_| !records.is_empty()) {
            Some(rows) => {
                let rows: Vec<_> = rows.map(|(place, hash)| (place, fingerprint(&hash))).collect();
                table.numbers = align(&rows, &records);
            }
            None => {
                records.into_iter().rev().for_each(|(number, text)| table.by_text.entry(text).or_default().push(number))
            }
        }
        table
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
        !self.taken.contains(&fingerprint(id))
    }

    fn source(&self, path: &Path, row: Option<String>) -> Source {
        source(self.folder.as_deref().unwrap_or(Path::new("")), path, row)
    }

    /// A record with no `source` has only its id, which is mostly a path, or a path and a row's number.
    fn guess_source(&self, id: &str) -> Source {
        let (path, _) = numbered(id);
        let is_row = path != id && crate::document::holds_rows(Path::new(path));
        self.source(Path::new(path), is_row.then(String::new))
    }
}

/// The place of a file or row, seen from the run's `folder`.
pub(super) fn source(folder: &Path, path: &Path, row: Option<String>) -> Source {
    if path == Path::new(STANDARD_INPUT) {
        return Source { file: STANDARD_INPUT.into(), row };
    }
    let place = relative(&files::place(path), folder);
    Source { file: place.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"), row }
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

/// `rows.csv#3` is `rows.csv` and 3.
fn numbered(id: &str) -> (&str, Option<u64>) {
    let parts = id.rsplit_once('#').and_then(|(stem, number)| Some((stem, Some(number.parse::<u32>().ok()?.into()))));
    parts.unwrap_or((id, None))
}

/// The ids in `run` of documents that come from nowhere in particular: each finds the record of its text, and replaces
/// only one that has its id and no source.
pub(super) fn ids_by_text(run: &RunFile, documents: &[&Document]) -> io::Result<Vec<String>> {
    let mut records = HashMap::new();
    run.visit(|head, _| drop(records.insert(head.id, (head.document_hash, head.source.is_some()))))?;
    let hashes: Vec<_> = documents.iter().map(|document| document.hash()).collect();
    let mut taken = HashSet::new();
    let own = |(document, hash): (&&Document, &String)| {
        let is_own =
            records.get(&document.id).is_some_and(|(kept, _)| kept == hash) && taken.insert(document.id.clone());
        is_own.then(|| document.id.clone())
    };
    let mut ids: Vec<_> = documents.iter().zip(&hashes).map(own).collect();
    let mut by_text: HashMap<&String, Vec<&String>> = HashMap::new();
    for (id, (hash, _)) in records.iter().filter(|(id, _)| !taken.contains(*id)) {
        by_text.entry(hash).or_default().push(id);
    }
    for (id, hash) in ids.iter_mut().zip(&hashes).filter(|(id, _)| id.is_none()) {
        *id = by_text.get_mut(hash).and_then(Vec::pop).cloned();
        taken.extend(id.clone());
    }
    let fresh = |(id, document): (Option<String>, &&Document)| {
        let names = std::iter::once(document.id.clone()).chain((2..).map(|number| format!("{}#{number}", document.id)));
        let is_free =
            |name: &String| records.get(name).is_none_or(|(_, has_source)| !has_source) && taken.insert(name.clone());
        id.or_else(|| names.into_iter().find(is_free)).unwrap_or_default()
    };
    Ok(ids.into_iter().zip(documents).map(fresh).collect())
}

/// So that a run and its inputs can move together.
pub(crate) fn relative(place: &Path, folder: &Path) -> PathBuf {
    let shared = place.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    if !folder.components().take(shared).any(|part| matches!(part, Component::Normal(_))) {
        return place.to_owned();
    }
    folder.components().skip(shared).map(|_| Component::ParentDir).chain(place.components().skip(shared)).collect()
}
