//! What is kept of a document: its text always, and its file while a reviewer may need the pages.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rightshape_base::files;
use rightshape_base::text::sha256;
use serde::{Deserialize, Serialize};

use super::{Db, Store, privacy};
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
        self.run("INSERT OR REPLACE INTO texts VALUES (?, ?)", (number, serde_json::to_string(&text)?))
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
        fs::create_dir_all(path.with_file_name(""))?;
        files::replace(path, |file| file.write_all(bytes))?;
        privacy::match_mode(path, &self.path)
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
