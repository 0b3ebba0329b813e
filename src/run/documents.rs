//! Finds the document that a record was made from, reading no more than it has to.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rightshape_base::files;

use crate::cascade::Record;
use crate::document::{Document, Origin, ReadError, Reader, file_named, fingerprint};
use crate::store::{self, Store};

/// A reviewer checks one document at each key press, and several may be at work.
const RECENT: usize = 16;

pub(crate) struct Found {
    pub document: Document,
    /// What its pages are drawn from.
    pub file: Option<PathBuf>,
}

pub(crate) struct Documents {
    reader: Reader,
    store: Arc<Store>,
    /// If any are given, nothing outside them is read.
    inputs: Vec<PathBuf>,
    recent: Mutex<Vec<(String, Arc<Found>)>>,
    search: Mutex<Search>,
}

/// A pass over all inputs, which goes on only when a record's own source fails.
struct Search {
    rest: Box<dyn Iterator<Item = (Origin, Result<Document, ReadError>)> + Send>,
    /// By the document's hash.
    passed: HashMap<u64, Place>,
}

#[derive(Clone)]
struct Place {
    path: PathBuf,
    /// That of the row which named this file.
    context: Option<BTreeMap<String, Vec<String>>>,
}

impl Documents {
    pub fn new(store: &Arc<Store>, reader: &Reader, inputs: &[PathBuf]) -> Self {
        let reader = store.with_scans(reader).exclude(store.path());
        let search = Mutex::new(Search { rest: Box::new(reader.trace(inputs)), passed: HashMap::new() });
        let inputs =
            inputs.iter().flat_map(|input| [files::place(input), input.canonicalize().unwrap_or(input.clone())]);
        Self { reader, store: store.clone(), inputs: inputs.collect(), recent: Mutex::default(), search }
    }

    /// From the store if that has all there is to show, or else from its file. The store's text is the last resort.
    pub fn find(&self, record: &Record) -> Option<Arc<Found>> {
        // Nothing could be read from its file, and another try would take as long.
        if record.document_hash == store::no_text() {
            return None;
        }
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{} {:?}", record.document_hash, record.file_hash);
        if let Some((_, found)) = recent().iter().find(|(known, _)| *known == key) {
            return Some(found.clone());
        }
        let kept = self.store.read(|db| db.text(&record.id)).ok()?;
        let kept = kept.filter(|kept| kept.document.hash() == record.document_hash);
        let found = match kept {
            Some(kept) if !kept.has_more => Found { document: kept.document, file: None },
            Some(kept) => self.in_its_file(record).unwrap_or(Found { document: kept.document, file: None }),
            None => self.in_its_file(record).or_else(|| self.read(&self.search(record)?, record))?,
        };
        let (found, mut recent) = (Arc::new(found), recent());
        recent.insert(0, (key, found.clone()));
        recent.truncate(RECENT);
        Some(found)
    }

    /// The file that held the document, even one that nothing could be read from: the run's copy, or else the file
    /// itself while it has the same bytes.
    pub fn file(&self, record: &Record) -> Option<PathBuf> {
        let place = self.place(record);
        let has_the_bytes =
            |path: &PathBuf| std::fs::read(path).ok().map(rightshape_base::text::sha256) == place.file_hash;
        self.files(record, &place).into_iter().find(has_the_bytes)
    }

    /// Page `page` of the document, as a JPEG.
    pub fn draw(&self, found: &Found, page: usize) -> Result<Vec<u8>, String> {
        let sheet = found.document.sheets().iter().find(|sheet| sheet.page == page);
        let (file, sheet) = found.file.as_ref().zip(sheet).ok_or("the document has no such page")?;
        self.reader.draw(file, sheet).map_err(|error| error.message)
    }

    fn in_its_file(&self, record: &Record) -> Option<Found> {
        let files = self.files(record, &self.place(record));
        files.into_iter().find_map(|path| self.read(&Place { path, context: None }, record))
    }

    /// Where it was last seen, which may be later than its record says.
    fn place(&self, record: &Record) -> store::Place {
        let entry = self.store.read(|db| db.entry(&record.id)).ok().flatten();
        entry.map_or_else(|| store::Place::of(record), |entry| entry.place)
    }

    fn files(&self, record: &Record, place: &store::Place) -> Vec<PathBuf> {
        let named = place.file.as_ref().map_or(record.id.clone().into(), |file| file_named(self.store.folder(), file));
        let is_given =
            self.inputs.is_empty() || self.inputs.iter().any(|input| files::place(&named).starts_with(input));
        let copy = place.file_hash.as_ref().and_then(|hash| self.store.copy_with(&named, hash));
        copy.into_iter().chain(is_given.then_some(named)).filter(|path| path.is_file()).collect()
    }

    fn read(&self, place: &Place, record: &Record) -> Option<Found> {
        self.reader.trace(std::slice::from_ref(&place.path)).find_map(|(origin, read)| {
            let mut document = read.ok()?;
            document.context = place.context.clone().unwrap_or(document.context);
            let file_hash = origin.file_hash().filter(|_| origin.row.is_none() && record.review.is_some());
            record
                .is_about(&document.hash(), file_hash)
                .then(|| Found { document, file: origin.file.map(|(path, _)| path) })
        })
    }

    fn search(&self, record: &Record) -> Option<Place> {
        let (wanted, mut search) =
            (fingerprint(&record.document_hash), self.search.lock().unwrap_or_else(PoisonError::into_inner));
        while !search.passed.contains_key(&wanted) {
            let (origin, Ok(document)) = search.rest.next()? else { continue };
            let hash = fingerprint(&document.hash());
            let place = match origin.file {
                Some((path, _)) => Place { path, context: Some(document.context) },
                None => Place { path: origin.path, context: None },
            };
            search.passed.insert(hash, place);
        }
        search.passed.get(&wanted).cloned()
    }
}
