//! What is kept of a document: its text always, and its file while a reviewer may need the pages.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rightshape_base::files;
use rightshape_base::text::sha256;
use serde::{Deserialize, Serialize};

use super::documents::MOST_CANDIDATES;
use super::{Db, Entry, Store, privacy};
use crate::document::{Document, Placement};

#[derive(Deserialize, Serialize)]
struct Text<'a> {
    text: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    context: Cow<'a, BTreeMap<String, Vec<String>>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    page_starts: Cow<'a, [usize]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    notes: Cow<'a, [String]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    placement: Option<Cow<'a, Placement>>,
    /// Whether its file has more to show: pages to draw, or the places of its words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_more: bool,
}

/// A document as the store has it.
pub(crate) struct Kept {
    pub document: Document,
    /// Whether its file has more to show.
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only a reviewer looks at pages"))]
    pub has_more: bool,
}

impl Db<'_> {
    /// The places of words are many times the text's size, so they are kept only `with_layout`.
    pub fn keep_text(self, number: i64, document: &Document, with_layout: bool) -> io::Result<()> {
        if document.unparsed.is_some() {
            return Ok(());
        }
        let has_layout = document.placement != Placement::default();
        let text = Text {
            text: document.text.as_str().into(),
            context: Cow::Borrowed(&document.context),
            page_starts: document.page_starts.as_slice().into(),
            notes: document.notes.as_slice().into(),
            placement: (has_layout && with_layout).then_some(Cow::Borrowed(&document.placement)),
            has_more: (has_layout && !with_layout) || !document.sheets().is_empty(),
        };
        let is_in_a_file = self.number("SELECT file_hash IS NOT NULL FROM documents WHERE number = ?", [number])? == 1;
        let trimmed = is_in_a_file.then(|| trimmed_hash(document));
        self.run("INSERT OR REPLACE INTO texts VALUES (?, ?, ?)", (number, trimmed, serde_json::to_string(&text)?))
    }

    /// Some documents whose text differs from this one's at most in the white space around it. That changes when a part
    /// becomes the last of its file, or ceases to be.
    pub fn with_the_same_words(self, document: &Document) -> io::Result<Vec<Entry>> {
        let condition = format!("number IN (SELECT document FROM texts WHERE trimmed = ? LIMIT {MOST_CANDIDATES})");
        self.entries(&condition, [trimmed_hash(document)])
    }

    pub fn has_text(self, number: i64) -> io::Result<bool> {
        Ok(self.number("SELECT 1 FROM texts WHERE document = ?", [number])? == 1)
    }

    pub fn text(self, id: &str) -> io::Result<Option<Kept>> {
        let sql = "SELECT body FROM documents JOIN texts ON document = number WHERE id = ?";
        let Some(text) = self.json::<Text<'_>>(sql, [id])? else { return Ok(None) };
        let document = Document {
            context: text.context.into_owned(),
            page_starts: text.page_starts.into_owned(),
            notes: text.notes.into_owned(),
            placement: text.placement.map(Cow::into_owned).unwrap_or_default(),
            ..Document::new(id, text.text)
        };
        Ok(Some(Kept { document, has_more: text.has_more }))
    }
}

fn trimmed_hash(document: &Document) -> String {
    Document { context: document.context.clone(), ..Document::new("", document.text.trim()) }.hash()
}

impl Store {
    /// Where the bytes with this hash are, if they are kept. The ending of `name` may tell their format.
    pub fn copy_of(&self, name: &Path, hash: &str) -> PathBuf {
        // A hash from a record must not lead out of the folder.
        let hash = hash.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        self.kept("files").join(hash).with_extension(name.extension().unwrap_or_default())
    }

    /// The copy of a document's file, which has another ending than `name` if a row of that file named it.
    #[cfg(feature = "cli")]
    pub fn copy_with(&self, name: &Path, hash: &str) -> Option<PathBuf> {
        let copy = self.copy_of(name, hash);
        if !crate::document::holds_rows(name) {
            return Some(copy);
        }
        let mut copies = fs::read_dir(self.kept("files")).ok()?.flatten().map(|entry| entry.path());
        copies.find(|other| other.file_stem() == copy.file_stem())
    }

    /// Keeps the file `name`, whose bytes are at `bytes`, unless they no longer have `hash`.
    pub fn keep_copy(&self, name: &Path, bytes: &Path, hash: &str) -> io::Result<()> {
        let copy = self.copy_of(name, hash);
        if copy.exists() || !bytes.is_file() {
            return Ok(());
        }
        let bytes = fs::read(bytes)?;
        if sha256(&bytes) == hash {
            self.keep_bytes(&copy, &bytes)?;
        }
        Ok(())
    }

    /// Writes a file in the hidden folder, whole or not at all.
    pub fn keep_bytes(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        privacy::match_mode(&folder, &self.kept(super::DATABASE))?;
        files::replace(path, |file| file.write_all(bytes))?;
        privacy::match_mode(path, &self.kept(super::DATABASE))
    }

    /// Deletes the copy of a container's earlier bytes once no document that waits for a person needs it.
    pub fn release_copy(&self, name: &Path, hash: &str) -> io::Result<()> {
        let copy = self.copy_of(name, hash);
        let sql = "SELECT 1 FROM documents WHERE file_hash = ? AND +state = 0 LIMIT 1";
        if copy.exists() && self.read(|db| db.number(sql, [hash]))? == 0 {
            fs::remove_file(copy)?;
        }
        Ok(())
    }
}
