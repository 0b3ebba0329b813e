//! Records that turn out to stand for no document: half a file, or a folder that came late.
//!
//! Nothing that a person has decided on is ever one, and nothing whose content the run would then lack.

use std::path::Path;
use std::{fs, io};

use super::{Identities, Lying};
use crate::document::{Document, fingerprint};
use crate::run::input::{Input, Start};
use crate::store::{Db, Entry, Flush, State, Store};

impl Identities {
    /// Those that `input`, which is the document `own`, makes void.
    pub(super) fn leftovers(
        &mut self,
        db: Db<'_>,
        input: &Input,
        own: Option<&Entry>,
        lying: Lying,
    ) -> io::Result<Vec<Entry>> {
        let (Ok(document), Some(file)) = (&input.read, &input.place.file) else { return Ok(Vec::new()) };
        let mut found = own.map_or(Ok(Vec::new()), |own| db.starts_of(own.number))?;
        found.retain(|start| start.place.file == input.place.file);

        // The failures at this place, and once for each file, those of the file as a whole.
        let mut near = match lying {
            _ if own.is_some() && input.place.part.is_some() => Vec::new(),
            Lying::RowWithoutId => Vec::from_iter(db.entry(&input.id)?),
            _ => db.at_place(file, input.place.part.as_deref())?,
        };
        if self.pass.entered.insert(fingerprint(file)) {
            if input.place.part.is_some() {
                near.extend(db.at_place(file, None)?);
            }
            found.extend(self.late_folders(db, file, &input.id)?);
            // The first release named no place.
            near.extend(db.entry(&input.id)?.filter(|entry| entry.place.file.is_none()));
        }
        for entry in near {
            let is_here = entry.place.file.is_none() || entry.place.file == input.place.file;
            if entry.state == State::Failed && is_here && self.gives_way(db, &entry, input, document, lying)? {
                found.push(entry);
            }
        }
        found.retain(|entry| !self.has_met(&entry.id) && own.is_none_or(|own| own.number != entry.number));
        found.sort_by_key(|entry| entry.number);
        found.dedup_by_key(|entry| entry.number);
        Ok(found)
    }

    fn gives_way(
        &self,
        db: Db<'_>,
        failed: &Entry,
        input: &Input,
        document: &Document,
        lying: Lying,
    ) -> io::Result<bool> {
        if failed.is_unread() && failed.place.file_hash.is_none() {
            return Ok(true);
        }
        // The same file, now read in parts.
        if failed.place.file_hash.is_some() && failed.place.file_hash == input.place.file_hash {
            return Ok(failed.is_blank() && failed.place.part.is_none());
        }
        if failed.is_unread() {
            return Ok(bytes_start_with(&self.store, input, failed));
        }
        let kept = if lying.is_row() { None } else { db.text(&failed.id)? };
        Ok(kept.is_some_and(|kept| is_start(&kept.document, document)))
    }

    /// The failures of the folders around `file`, from when they were not there.
    fn late_folders(&mut self, db: Db<'_>, file: &str, id: &str) -> io::Result<Vec<Entry>> {
        let mut found = Vec::new();
        for folder in [file, id].into_iter().flat_map(|name| Path::new(name).ancestors().skip(1)) {
            let Some(folder) = folder.to_str() else { continue };
            if self.pass.entered.insert(fingerprint(folder)) {
                found.extend(db.at_place(folder, None)?.into_iter().chain(db.entry(folder)?));
            }
        }
        found.retain(|entry| entry.is_blank() && entry.is_unread() && entry.place.file_hash.is_none());
        Ok(found)
    }

    /// The accepted or decided document at this place that `input` is a cut-off copy of.
    pub(super) fn whole_of(&self, db: Db<'_>, input: &Input, lying: Lying) -> io::Result<Option<Entry>> {
        let (Ok(document), Some(file), false) = (&input.read, &input.place.file, lying.is_row()) else {
            return Ok(None);
        };
        for entry in db.at_place(file, input.place.part.as_deref())? {
            let is_settled = !matches!(entry.state, State::Failed | State::Withdrawn);
            if is_settled && db.text(&entry.id)?.is_some_and(|kept| is_start(document, &kept.document)) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// The accepted or decided document at this place that `input` has grown from.
    pub(super) fn start_of(&self, db: Db<'_>, input: &Input, lying: Lying) -> io::Result<Option<Start>> {
        let (Ok(document), Some(file), false) = (&input.read, &input.place.file, lying.is_row()) else {
            return Ok(None);
        };
        for entry in db.at_place(file, input.place.part.as_deref())? {
            let is_settled = !matches!(entry.state, State::Failed | State::Withdrawn) && !self.has_met(&entry.id);
            let start = if is_settled { db.text(&entry.id)?.map(|kept| kept.document) } else { None };
            if let Some(start) = start.filter(|start| is_start(start, document)) {
                let rest = &document.text.trim()[written(&start).len()..];
                let is_cut_off = rest.lines().next().is_some_and(|line| !line.trim().is_empty());
                return Ok(Some(Start { number: entry.number, is_cut_off }));
            }
        }
        Ok(None)
    }

    /// Ends a pass: rows that could not be read, and that their files no longer have, are withdrawn.
    pub fn end_pass(&mut self) -> io::Result<()> {
        for file in std::mem::take(&mut self.pass.tables) {
            let mut gone = self.store.read(|db| db.placeholders_at(&file))?;
            gone.retain(|entry| !self.has_met(&entry.id));
            if !gone.is_empty() {
                self.store.write(Flush::Soon, |db| withdraw(db, &gone))?;
            }
        }
        Ok(())
    }
}

/// Leaves out any that a person has come to since it was found.
pub(super) fn withdraw(db: Db<'_>, leftovers: &[Entry]) -> io::Result<()> {
    for leftover in leftovers {
        if let Some(entry) = db.entry(&leftover.id)?.filter(|entry| entry.revision == leftover.revision) {
            db.withdraw(&entry)?;
        }
    }
    Ok(())
}

/// A copy over a share may start as zeros of the full length.
fn written(document: &Document) -> &str {
    document.text.trim_end_matches('\0').trim()
}

fn is_start(start: &Document, whole: &Document) -> bool {
    let (start, whole) = (written(start), whole.text.trim());
    !start.is_empty() && start.len() < whole.len() && whole.starts_with(start)
}

/// Whether the input's file starts with the bytes that were kept for `earlier`.
pub(super) fn bytes_start_with(store: &Store, input: &Input, earlier: &Entry) -> bool {
    let (Some([name, bytes]), Some(hash)) = (&input.bytes, &earlier.place.file_hash) else { return false };
    let Ok(start) = fs::read(store.copy_of(name, hash)) else { return false };
    let written = start.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    bytes.is_file() && fs::read(bytes).is_ok_and(|bytes| bytes.starts_with(&start[..written]))
}
