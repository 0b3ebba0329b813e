//! Looks for an input among a run's documents.

use std::{fs, io};

use rightshape_base::text::sha256;

use super::leftovers::bytes_start_with;
use super::{Identities, Lying};
use crate::cascade::Record;
use crate::document::{Origin, file_named, fingerprint, holds_rows};
use crate::run::input::{Input, STANDARD_INPUT, Standing};
use crate::store::{Db, Entry, State, no_text};

impl Identities {
    /// The document that `input` is, wherever it lay before.
    pub(super) fn find(&mut self, db: Db<'_>, input: &Input, lying: Lying) -> io::Result<Option<Entry>> {
        if let Some(own) = self.at_this_very_place(db, input)? {
            return Ok(Some(own));
        }
        let alike = db.with_text(&input.hash)?.into_iter().chain(db.entry(&input.id)?);
        if let Some(own) = self.nearest(alike.filter(|entry| entry.hash == input.hash), input, lying) {
            return Ok(Some(own));
        }
        // OCR, or another release, may read the same bytes otherwise. Which part has which number may change with that,
        // so a part that a person has decided on is known by its text alone.
        let mut same_bytes = db.with_bytes(&input.place)?;
        same_bytes.retain(|entry| lying != Lying::Numbered || !entry.state.is_decided());
        if let Some(own) = self.nearest(same_bytes.into_iter(), input, lying) {
            return Ok(Some(own));
        }
        self.with_the_same_words(db, input, lying)
    }

    /// A file may hold one text any number of times, so each is met in turn.
    fn at_this_very_place(&mut self, db: Db<'_>, input: &Input) -> io::Result<Option<Entry>> {
        for is_repeat in [false, true] {
            let key = fingerprint(&(&input.hash, is_repeat, &input.place.file, &input.place.part));
            let mut after = self.pass.cursors.get(&key).copied().unwrap_or(0);
            while let Some(entry) = db.next_alike(&input.hash, is_repeat, &input.place, after)? {
                if !self.has_met(&entry.id) {
                    return Ok(Some(entry));
                }
                after = entry.number;
                self.pass.cursors.insert(key, after);
            }
        }
        Ok(None)
    }

    /// Of documents with the input's content, the one that it is. One that still lies elsewhere has only been copied.
    fn nearest(&mut self, alike: impl Iterator<Item = Entry>, input: &Input, lying: Lying) -> Option<Entry> {
        let has_its_id = |entry: &Entry| entry.id == input.id || entry.place.part == input.place.part;
        let mut alike: Vec<_> = alike.filter(|entry| !self.has_met(&entry.id)).collect();
        // A row's own id says which of several equal rows it is.
        if lying == Lying::RowWithId {
            alike.retain(has_its_id);
        }
        alike.sort_by_key(|entry| (entry.place.file != input.place.file, entry.id != input.id, entry.is_repeat));
        alike
            .into_iter()
            .find(|entry| entry.place.file == input.place.file || entry.id == input.id || self.has_left(entry))
    }

    fn has_left(&mut self, entry: &Entry) -> bool {
        let Some(file) = entry.place.file.as_ref().filter(|file| *file != STANDARD_INPUT) else { return true };
        let path = file_named(self.store.folder(), file);
        if entry.place.file_hash.is_none() || holds_rows(&path) {
            return !path.exists();
        }
        let now = self.pass.hashes.entry(file.clone()).or_insert_with(|| fs::read(path).ok().map(sha256));
        *now != entry.place.file_hash
    }

    fn with_the_same_words(&mut self, db: Db<'_>, input: &Input, lying: Lying) -> io::Result<Option<Entry>> {
        let (Ok(document), false) = (&input.read, lying.is_row()) else { return Ok(None) };
        if document.unparsed.is_some() {
            // The first release kept no hash of a file's bytes, so only parsing it tells.
            let own = db.entry(&input.id)?.filter(|entry| entry.place.file.is_none() && !self.has_met(&entry.id));
            return Ok(own.filter(|own| self.parsed_hash(document).as_ref() == Some(&own.hash)));
        }
        Ok(self.nearest(db.with_the_same_words(document)?.into_iter(), input, lying))
    }

    #[cfg(feature = "cli")]
    fn parsed_hash(&self, document: &crate::Document) -> Option<String> {
        Some(self.reader.finish(document.clone()).ok()?.hash())
    }

    /// Only the command leaves files unparsed.
    #[cfg(not(feature = "cli"))]
    fn parsed_hash(&self, _: &crate::Document) -> Option<String> {
        let _ = &self.reader;
        None
    }

    /// The failure that an input which cannot be read already has. One that was read before gets that standing.
    pub(super) fn find_unread(
        &mut self,
        db: Db<'_>,
        input: &mut Input,
        origin: &Origin,
        lying: Lying,
    ) -> io::Result<Option<Entry>> {
        let (file, part) = (input.place.file.clone().unwrap_or_default(), input.place.part.clone());
        let here = db.at_place(&file, part.as_deref())?;
        let named = db.entry(&input.id)?.filter(|entry| entry.state != State::Withdrawn);
        let same_bytes = self.nearest(db.with_bytes(&input.place)?.into_iter(), input, lying);
        let earlier = match &input.place.file_hash {
            Some(_) if same_bytes.as_ref().is_some_and(|entry| !entry.is_unread()) => same_bytes.clone(),
            // The first release kept no hash of the bytes, so they may be the same.
            _ if named.as_ref().is_some_and(|entry| entry.place.file.is_none()) => named.clone(),
            Some(hash) if part.is_none() => db.read_from_bytes(hash)?,
            // A link to a share that is away leads elsewhere than it did.
            None if origin.is_away => here.first().or(named.as_ref()).cloned(),
            _ => None,
        };
        if let Some(earlier) = earlier.filter(|entry| !entry.is_unread() && entry.state != State::Withdrawn) {
            (input.id, input.standing) = (earlier.id, Standing::Known);
            return Ok(None);
        }
        if same_bytes.is_some() {
            return Ok(same_bytes);
        }
        let is_empty = input.place.file_hash == Some(sha256([]));
        let holds_nothing = part.is_none() && (is_empty || origin.is_away || holds_rows(&origin.path));
        if holds_nothing && (db.has_read_from(&file)? || db.has_read_from(&input.id)?) {
            input.standing = Standing::Emptied;
            return Ok(None);
        }
        // A row with no id is told from the others of its file by its number alone.
        let mut failures = Vec::from_iter(named);
        if lying != Lying::RowWithoutId {
            failures.extend(here);
        }
        let is_own = |entry: &Entry| match (&entry.place.file_hash, &input.place.file_hash) {
            _ if entry.place.file.is_some() && entry.place.file != input.place.file => false,
            (None, _) => true,
            (Some(_), None) => origin.is_away,
            // A file that is still being copied, or a mailbox that has grown.
            (Some(_), Some(_)) => (origin.is_part || entry.is_blank()) && bytes_start_with(&self.store, input, entry),
        };
        Ok(failures.into_iter().find(|entry| entry.is_unread() && !self.has_met(&entry.id) && is_own(entry)))
    }

    /// The document at this place that had the input's text before its present version, and its last record of that.
    pub(super) fn earlier_version(&self, db: Db<'_>, input: &Input) -> io::Result<Option<(Entry, i64)>> {
        for (document, record) in db.versions(&input.hash)? {
            let Some(entry) = db.entry_numbered(document)? else { continue };
            let is_here = entry.place.file == input.place.file && entry.place.part == input.place.part;
            if is_here && !self.has_met(&entry.id) && input.place.part.as_deref() != Some("") {
                return Ok(Some((entry, record)));
            }
        }
        Ok(None)
    }

    /// The document that a row with an id of its own is the next version of.
    pub(super) fn edited_row(&mut self, db: Db<'_>, input: &Input, lying: Lying) -> io::Result<Option<Entry>> {
        let (Ok(_), Some(file), Lying::RowWithId) = (&input.read, &input.place.file, lying) else { return Ok(None) };
        let here = db.at_place(file, input.place.part.as_deref())?;
        if let Some(own) = here.into_iter().rfind(|entry| !self.has_met(&entry.id) && entry.state != State::Withdrawn) {
            return Ok(Some(own));
        }
        // Its file has moved, or the first release made its record. Another month's file has another name.
        let Some(named) = db.entry(&input.id)?.filter(|entry| !self.has_met(&entry.id)) else { return Ok(None) };
        let is_same_name = |other: &String| other.rsplit('/').next() == file.rsplit('/').next();
        let is_its_file = named.place.file.as_ref().is_none_or(is_same_name);
        Ok((is_its_file && self.has_left(&named)).then_some(named))
    }
}

/// A person's decision on this text, in another document or in an earlier version of one.
pub(super) fn decision_on(db: Db<'_>, hash: &str) -> io::Result<Option<Record>> {
    if hash == no_text() {
        return Ok(None);
    }
    let decided = db.with_text(hash)?.into_iter().filter(|entry| entry.state.is_decided()).map(|entry| entry.record);
    for record in decided.chain(db.versions(hash)?.into_iter().map(|(_, record)| record)) {
        let record = db.record(record)?;
        if record.review.is_some() {
            return Ok(Some(record));
        }
    }
    Ok(None)
}
