//! Which of a run's documents an input is. A document is its content; a place is only where it was seen.

mod finding;
mod leftovers;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::input::{Input, STANDARD_INPUT, Standing, file_name};
use crate::document::{Document, Origin, ReadError, Reader, fingerprint};
use crate::store::{Db, Entry, Flush, Place, State, Store};

/// Gives each input of a batch, in order, the id of its own document or one that no other has.
pub(crate) struct Identities {
    store: Arc<Store>,
    reader: Reader,
    /// The new ids that were given out, whose records may still be to come.
    reserved: HashSet<u64>,
    /// For each stem, the number below which no id is free.
    numbers: HashMap<u64, u64>,
    pass: Pass,
}

/// One going through the inputs, in which no document is met twice.
#[derive(Default)]
struct Pass {
    /// The ids of the documents that were met.
    met: HashSet<u64>,
    /// The files and rows that were met, under whatever path.
    seen: HashSet<u64>,
    /// The files and folders that documents were read from.
    entered: HashSet<u64>,
    tables: HashSet<String>,
    /// For a text that stands at one place many times, the last document that was met there.
    cursors: HashMap<u64, i64>,
    /// How often each row with no id has come so far.
    equals: HashMap<u64, u32>,
    /// What files outside this input hold now; `None` if they are gone.
    hashes: HashMap<String, Option<String>>,
    /// The latest file as typed, and its name in the run.
    file: (PathBuf, String),
    /// Where the bytes of the pass's latest file are, if not at its path.
    copy: Option<PathBuf>,
}

/// How a document lies in its file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lying {
    /// It is the file, or a member of an archive.
    Named,
    /// A message of a mailbox or a part of a pile, whose number changes with those before it.
    Numbered,
    RowWithId,
    RowWithoutId,
}

impl Lying {
    fn of(origin: &Origin) -> Self {
        match origin.row.as_ref().map(|row| row.id.as_deref()) {
            None => Self::Named,
            Some(None) => Self::RowWithoutId,
            Some(Some(_)) if !origin.is_part => Self::RowWithId,
            Some(Some(part)) if numbered(part).is_some() => Self::Numbered,
            Some(Some(_)) => Self::Named,
        }
    }

    fn is_row(self) -> bool {
        matches!(self, Self::RowWithId | Self::RowWithoutId)
    }
}

impl Identities {
    pub fn of(store: &Arc<Store>, reader: &Reader) -> Self {
        let (reserved, numbers, pass) = Default::default();
        Self { store: store.clone(), reader: reader.clone(), reserved, numbers, pass }
    }

    /// Begins another pass, over one file whose bytes may be at `copy`.
    pub(super) fn begin_pass(&mut self, copy: Option<PathBuf>) {
        self.pass = Pass { copy, ..Pass::default() };
    }

    /// The bytes of the pass's next file are at `copy`.
    #[cfg(feature = "cli")]
    pub(super) fn take_bytes_from(&mut self, copy: &Path) {
        self.pass.copy = Some(copy.into());
    }

    pub(super) fn has_met(&self, id: &str) -> bool {
        self.pass.met.contains(&fingerprint(id))
    }

    /// `None` for a file or row that the pass has already had, under whatever path.
    pub fn assign(&mut self, origin: &Origin, read: Result<Document, ReadError>) -> io::Result<Option<Input>> {
        let Some(mut input) = self.place(origin, read)? else { return Ok(None) };
        let (store, lying) = (self.store.clone(), Lying::of(origin));
        let (own, leftovers) = store.read(|db| {
            let own = match &input.read {
                Ok(_) => self.find(db, &input, lying)?,
                Err(_) => self.find_unread(db, &mut input, origin, lying)?,
            };
            let leftovers = self.leftovers(db, &input, own.as_ref(), lying)?;
            Ok((own, leftovers))
        })?;
        match own {
            _ if matches!(input.standing, Standing::Known | Standing::Emptied) => {}
            Some(own) if own.state != State::Withdrawn => self.meet(&mut input, &own, &leftovers)?,
            withdrawn => self.introduce(&mut input, lying, withdrawn, leftovers)?,
        }
        self.pass.met.insert(fingerprint(&input.id));
        Ok(Some(input))
    }

    fn place(&mut self, origin: &Origin, read: Result<Document, ReadError>) -> io::Result<Option<Input>> {
        let mut input = Input::by_id(read);
        if self.pass.file.0 != origin.path {
            self.pass.file = (origin.path.clone(), file_name(self.store.folder(), &origin.path));
            match origin.path == Path::new(STANDARD_INPUT) {
                true => self.store.guard_texts()?,
                false => self.store.guard(&origin.path)?,
            }
        }
        if let Some((path, _)) = &origin.file {
            let is_own_file = *path == origin.path;
            if !is_own_file {
                self.store.guard(path)?;
            }
            let copy = self.pass.copy.clone().filter(|_| is_own_file);
            input.bytes = Some([path.clone(), copy.unwrap_or_else(|| path.clone())]);
        }
        let (file, row) = (&self.pass.file.1, origin.row.as_ref());
        let part = row.map(|row| row.id.clone().unwrap_or_default());
        let context = input.read.as_ref().ok().map(|document| &document.context);
        // Two members of an archive may have one name.
        let text = origin.is_part.then_some(&input.hash);
        if !self.pass.seen.insert(fingerprint(&(file, &part, row.map(|row| row.number), context, text))) {
            return Ok(None);
        }
        if row.is_some_and(|row| row.id.is_none()) {
            let equals = self.pass.equals.entry(fingerprint(&(file, &input.hash)));
            input.equals_above = *equals.and_modify(|count| *count += 1).or_default();
        }
        if row.is_some() && !origin.is_part && !self.pass.tables.contains(file) {
            self.pass.tables.insert(file.clone());
        }
        input.place = Place { file: Some(file.clone()), part, file_hash: origin.file_hash().map(str::to_owned) };
        Ok(Some(input))
    }

    /// For a document that the run has: notes where it is now, and withdraws what it makes void.
    fn meet(&mut self, input: &mut Input, own: &Entry, leftovers: &[Entry]) -> io::Result<()> {
        input.id.clone_from(&own.id);
        let (has_text, whole) = self.store.read(|db| {
            let whole = own.start_of.map(|whole| db.entry_numbered(whole)).transpose()?;
            Ok((db.has_text(own.number)?, whole.flatten()))
        })?;
        if let Some(whole) = whole {
            input.standing = Standing::StartOf(Box::new(whole));
        }
        let document = input.read.as_ref().ok().filter(|document| document.unparsed.is_none());
        // Another parser, or other white space, gives another text for the same document. Its record holds if a person
        // made it, or if every value still stands where it did.
        let is_reworded = match document.filter(|_| own.hash != input.hash) {
            Some(_) if own.state.is_decided() => true,
            Some(document) => {
                let kept = self.store.read(|db| db.text(&own.id))?;
                kept.is_some_and(|kept| kept.document.text.trim_end() == document.text.trim_end())
            }
            None => false,
        };
        let lacks_text = document.is_some() && own.hash == input.hash && !has_text;
        if own.place == input.place && !is_reworded && !lacks_text && leftovers.is_empty() {
            return Ok(());
        }
        input.keep_bytes(&self.store, own.state == State::Failed)?;
        self.store.write(Flush::Soon, |db| {
            // A reviewer may have come in between.
            let Some(own) = db.entry(&own.id)? else { return Ok(()) };
            let has_moved = own.place.file.is_some() && own.place.file != input.place.file;
            // A file that is left unparsed is known by its bytes alone, which the first release did not note.
            let lacks_bytes = input.hash.is_empty() && own.place.file_hash.is_none();
            if has_moved || is_reworded || lacks_bytes {
                db.amend(&own, |record| {
                    (record.source, record.file_hash) = (input.source(), input.place.file_hash.clone());
                    if is_reworded {
                        record.document_hash.clone_from(&input.hash);
                    }
                })?;
            }
            // A part that has only shifted gets no new record, or each new mail would add one for the whole mailbox.
            db.set_place(own.number, &input.place)?;
            if let Some(document) = document.filter(|_| lacks_text || is_reworded) {
                db.keep_text(own.number, document, own.state != State::Unchecked)?;
            }
            leftovers::withdraw(db, leftovers)
        })?;
        match (&input.bytes, &own.place.file_hash) {
            (Some([name, _]), Some(earlier)) if own.place.file_hash != input.place.file_hash => {
                self.store.release_copy(name, earlier)
            }
            _ => Ok(()),
        }
    }

    /// For content that the run does not have at present.
    fn introduce(
        &mut self,
        input: &mut Input,
        lying: Lying,
        withdrawn: Option<Entry>,
        mut leftovers: Vec<Entry>,
    ) -> io::Result<()> {
        let store = self.store.clone();
        let (mut version, wanted) = (None, input.id.clone());
        store.read(|db| {
            if let Some(whole) = self.whole_of(db, input, lying)? {
                input.standing = Standing::StartOf(Box::new(whole));
            } else if input.read.is_ok() {
                version = self.earlier_version(db, input, lying)?;
            }
            if let Some((own, _)) = &version {
                input.id.clone_from(&own.id);
                return Ok(());
            }
            if let Some(own) = self.edited_row(db, input, lying)? {
                input.id = own.id;
                return Ok(());
            }
            if matches!(input.standing, Standing::Own) {
                input.standing = match finding::decision_on(db, &input.hash)? {
                    Some(decided) => Standing::CopyOf(Box::new(decided)),
                    None => {
                        let grown_from = self.start_of(db, input, lying)?;
                        Standing::New { may_replace: lying == Lying::Named || grown_from.is_some(), grown_from }
                    }
                };
            }
            // It takes the id of the failure that stood in for it.
            let stand_in = leftovers.iter().position(|entry| {
                entry.place.file == input.place.file && entry.place.part == input.place.part || entry.id == wanted
            });
            input.id = match stand_in.map(|index| leftovers.remove(index)).or(withdrawn) {
                Some(own) => own.id,
                None => self.free_id(db, &wanted, lying)?,
            };
            if input.id != wanted && matches!(lying, Lying::Named | Lying::RowWithId) {
                let id = &input.id;
                input.note = Some(format!("another document of this run has the id `{wanted}`, so this one is `{id}`"));
                input.is_fleeting = self.pass.copy.is_some();
            }
            Ok(())
        })?;
        if version.is_none() && leftovers.is_empty() {
            return Ok(());
        }
        store.write(Flush::Soon, |db| {
            if let Some((_, record)) = version {
                restore(db, record, input)?;
            }
            leftovers::withdraw(db, &leftovers)
        })
    }

    /// `wanted`, or else the next free id with its stem.
    fn free_id(&mut self, db: Db<'_>, wanted: &str, lying: Lying) -> io::Result<String> {
        let is_numbered = matches!(lying, Lying::Numbered | Lying::RowWithoutId);
        let stem = numbered(wanted).filter(|_| is_numbered).unwrap_or(wanted);
        let mut id = wanted.to_owned();
        while self.reserved.contains(&fingerprint(&id)) || db.entry(&id)?.is_some() {
            let number = self.numbers.entry(fingerprint(stem)).or_insert(2);
            id = format!("{stem}#{number}");
            *number += 1;
        }
        self.reserved.insert(fingerprint(&id));
        Ok(id)
    }
}

/// Makes an earlier version's last record current again, with whatever was decided on it.
pub(super) fn restore(db: Db<'_>, record: i64, input: &Input) -> io::Result<()> {
    let mut restored = db.record(record)?;
    if input.place.file.is_some() {
        (restored.source, restored.file_hash) = (input.source(), input.place.file_hash.clone());
    }
    // Its key may have gone to another document meanwhile.
    let restored = super::repeats::unless_repeated(db, restored)?;
    let number = db.put(&restored, db.undo_of(record)?)?;
    input.read.iter().try_for_each(|document| db.keep_text(number, document, true))
}

/// `rows.csv` for `rows.csv#3`.
fn numbered(id: &str) -> Option<&str> {
    let (stem, number) = id.rsplit_once('#')?;
    number.parse::<u32>().ok().and(Some(stem))
}

/// The ids of documents that come from nowhere in particular: each finds the record of its text, and replaces only one
/// that has its id and no place.
pub(super) fn ids_by_text(db: Db<'_>, documents: &[&Document]) -> io::Result<Vec<String>> {
    let (mut taken, mut ids) = (HashSet::new(), vec![None; documents.len()]);
    // Those that have their own id go first, so that no other takes it.
    for has_own_id in [true, false] {
        for (id, document) in ids.iter_mut().zip(documents).filter(|(id, _)| id.is_none()) {
            let hash = document.hash();
            let alike = if has_own_id { Vec::from_iter(db.entry(&document.id)?) } else { db.with_text(&hash)? };
            let own = alike.into_iter().find(|entry| entry.hash == hash && taken.insert(entry.id.clone()));
            *id = own.map(|entry| entry.id);
        }
    }
    for (id, document) in ids.iter_mut().zip(documents).filter(|(id, _)| id.is_none()) {
        let (mut name, mut number) = (document.id.clone(), 1);
        while db.entry(&name)?.is_some_and(|entry| entry.place.file.is_some()) || !taken.insert(name.clone()) {
            number += 1;
            name = format!("{}#{number}", document.id);
        }
        *id = Some(name);
    }
    Ok(ids.into_iter().flatten().collect())
}
