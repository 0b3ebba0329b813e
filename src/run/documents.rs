//! Finds the document that a record was made from, reading no more than it has to.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rightshape_base::files;

use super::Kept;
use crate::cascade::Record;
use crate::document::{Document, Origin, ReadError, Reader, fingerprint};

/// A reviewer checks one document at each key press, and several may be at work.
const RECENT: usize = 16;

pub(crate) struct Found {
    pub document: Document,
    /// What its pages are drawn from.
    file: Option<PathBuf>,
}

pub(crate) struct Documents {
    reader: Reader,
    kept: Kept,
    /// The run's.
    folder: PathBuf,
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
    pub fn new(run: &Path, reader: &Reader, inputs: &[PathBuf]) -> Self {
        let kept = Kept::beside(run);
        let reader = kept.with_scans(reader).exclude(run);
        let search = Search { rest: Box::new(reader.trace(inputs)), passed: HashMap::new() };
        let folder = kept.path("").parent().map(Path::to_owned).unwrap_or_default();
        let inputs =
            inputs.iter().flat_map(|input| [files::place(input), input.canonicalize().unwrap_or(input.clone())]);
        Self { reader, kept, folder, inputs: inputs.collect(), recent: Mutex::default(), search: Mutex::new(search) }
    }

    pub fn find(&self, record: &Record) -> Option<Arc<Found>> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{} {:?}", record.document_hash, record.file_hash);
        if let Some((_, found)) = recent().iter().find(|(known, _)| *known == key) {
            return Some(found.clone());
        }
        let found = Arc::new(self.at_its_source(record).or_else(|| self.read(&self.search(record)?, record))?);
        let mut recent = recent();
        recent.insert(0, (key, found.clone()));
        recent.truncate(RECENT);
        Some(found)
    }

    /// Page `page` of the document, as a JPEG.
    pub fn draw(&self, found: &Found, page: usize) -> Result<Vec<u8>, String> {
        let sheet = found.document.sheets().iter().find(|sheet| sheet.page == page);
        let (file, sheet) = found.file.as_ref().zip(sheet).ok_or("the document has no such page")?;
        self.reader.draw(file, sheet).map_err(|error| error.message)
    }

    fn at_its_source(&self, record: &Record) -> Option<Found> {
        let named =
            record.source.as_ref().map_or(Path::new(&record.id).to_owned(), |source| self.folder.join(&source.file));
        let place = files::place(&named);
        let is_given = self.inputs.is_empty() || self.inputs.iter().any(|input| place.starts_with(input));
        let copy = record.file_hash.as_ref().map(|hash| self.kept.copy_of(&named, hash));
        let paths = copy.into_iter().chain(is_given.then_some(named)).filter(|path| path.is_file());
        paths.into_iter().find_map(|path| self.read(&Place { path, context: None }, record))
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
        if record.document_hash == Document::default().hash() {
            return None;
        }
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
