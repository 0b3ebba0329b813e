//! Which record belongs to a watched document. Unlike an edited file's, no record is replaced by another text.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use super::arrival::Arrival;
use crate::cascade::{RunFile, Source, Status};
use crate::document::{Document, Origin, ReadError, fingerprint};
use crate::run::{Input, identity};

pub(super) struct Versions<'a> {
    run: &'a RunFile,
    folder: PathBuf,
    /// By source and text. Several rows of one file may share both.
    by_text: HashMap<u64, Vec<String>>,
    /// By source and the hash of the file.
    by_file: HashMap<u64, String>,
    files: HashSet<u64>,
    /// The ids that were given out, whose records may still be to come.
    taken: HashSet<u64>,
    /// For each name, the number that its latest document got.
    numbers: HashMap<u64, u64>,
    /// The arrival that is being read, and how often each of its texts has come so far.
    counts: (u64, HashMap<u64, u32>),
}

impl<'a> Versions<'a> {
    pub fn of(run: &'a RunFile) -> io::Result<Self> {
        let (by_text, by_file, files, taken, numbers, counts) = Default::default();
        let mut this =
            Self { run, folder: run.folder()?.unwrap_or_default(), by_text, by_file, files, taken, numbers, counts };
        run.visit(|head, _| {
            // A reviewer will need the bytes of a file that failed, also of one that a plain run read.
            if head.status == Some(Status::Accepted) {
                this.files.extend(head.file_hash.as_deref().map(fingerprint));
            }
            if let Some(source) = &head.source {
                this.note(&head.id, source, &head.document_hash, head.file_hash.as_deref());
            }
        })?;
        Ok(this)
    }

    /// The fingerprints of the hashes of the files that the run has accepted records from.
    pub fn files(&mut self) -> HashSet<u64> {
        std::mem::take(&mut self.files)
    }

    fn note(&mut self, id: &str, source: &Source, text: &str, file: Option<&str>) {
        self.by_text.entry(text_key(source, text, file)).or_default().push(id.to_owned());
        self.by_file.extend(file.map(|file| (fingerprint(&(source, file)), id.to_owned())));
    }

    pub fn assign(
        &mut self,
        arrival: &Arrival,
        origin: &Origin,
        read: Result<Document, ReadError>,
    ) -> io::Result<Input> {
        let source = identity::source(
            &self.folder,
            &origin.path,
            origin.row.as_ref().map(|row| row.id.clone().unwrap_or_default()),
        );
        let (text, file) = (read.as_ref().map_or(Document::default().hash(), Document::hash), origin.file_hash());
        let mut input = Input::by_id(read);
        let key = text_key(&source, &text, file);
        if self.counts.0 != arrival.number {
            self.counts = (arrival.number, HashMap::new());
        }
        input.equals_above = *self.counts.1.entry(key).and_modify(|count| *count += 1).or_default();

        let by_file = |file: &str| self.by_file.get(&fingerprint(&(&source, file))).filter(|_| input.equals_above == 0);
        let known = self.by_text.get(&key).and_then(|ids| ids.get(input.equals_above as usize));
        let id = match known.or_else(|| by_file(file?)).cloned() {
            Some(id) => id,
            None => {
                let id = match arrival.completes.as_deref().and_then(by_file).cloned() {
                    Some(id) => {
                        self.forget(&id)?;
                        id
                    }
                    None => self.new_id(&input.id, &text)?,
                };
                self.note(&id, &source, &text, file);
                id
            }
        };
        if id != input.id && origin.row.as_ref().is_none_or(|row| row.id.is_some()) {
            input.note = Some(format!("another document of this run has the id `{}`, so this one is `{id}`", input.id));
        }
        Ok(Input { id, source: Some(source), file_hash: file.map(str::to_owned), is_away: origin.is_away, ..input })
    }

    /// For a record that is about to be replaced.
    fn forget(&mut self, id: &str) -> io::Result<()> {
        if let Some(record) = self.run.current(id)?
            && let Some(source) = &record.source
        {
            let file = record.file_hash.as_deref();
            self.by_text.remove(&text_key(source, &record.document_hash, file));
            file.and_then(|file| self.by_file.remove(&fingerprint(&(source, file))));
        }
        Ok(())
    }

    /// `name`, or the next free `name#N`. A record of this text from a folder that has moved is the document's own.
    fn new_id(&mut self, name: &str, text: &str) -> io::Result<String> {
        let number = self.numbers.entry(fingerprint(name)).or_default();
        loop {
            *number += 1;
            let id = if *number == 1 { name.to_owned() } else { format!("{name}#{number}") };
            let is_own = self.run.current(&id)?.is_none_or(|record| {
                let has_moved = record.source.is_none_or(|source| !self.folder.join(source.file).exists());
                has_moved && record.document_hash == text && text != Document::default().hash()
            });
            if is_own && self.taken.insert(fingerprint(&id)) {
                return Ok(id);
            }
        }
    }
}

/// Files that cannot be read differ only in their bytes.
fn text_key(source: &Source, text: &str, file: Option<&str>) -> u64 {
    fingerprint(&(source, text, file.filter(|_| text == Document::default().hash())))
}
