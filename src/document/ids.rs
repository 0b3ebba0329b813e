//! Ids that are the same in every run, and unique within one.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

/// Stands for a key in an index, so that a batch costs a few bytes a document. Never stored.
pub(crate) fn fingerprint(key: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// Where a document was read from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    /// As typed; `-` for standard input.
    pub path: PathBuf,
    pub row: Option<RowOrigin>,
    /// It is one of the documents in an archive, a mailbox or a pile.
    pub is_part: bool,
    /// It could not be opened, as when a share is away.
    pub is_away: bool,
    /// The file that holds the document itself, which a row may name, and the hash of its bytes.
    pub file: Option<(PathBuf, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct RowOrigin {
    /// Counted from 1.
    pub number: u64,
    pub id: Option<String>,
}

impl Origin {
    pub fn file_hash(&self) -> Option<&str> {
        self.file.as_ref().map(|(_, hash)| hash.as_str())
    }

    /// That of a document inside this one, whose id is this one's and `suffix`.
    pub(super) fn inside(&self, suffix: &str) -> Self {
        let (number, id) = match &self.row {
            Some(RowOrigin { number, id }) => (*number, id.clone().unwrap_or_else(|| format!("#{number}"))),
            None => (0, String::new()),
        };
        Self { row: Some(RowOrigin { number, id: Some(id + suffix) }), is_part: true, ..self.clone() }
    }

    pub(super) fn file(path: &Path) -> Self {
        Self { path: path.into(), row: None, is_part: false, is_away: false, file: None }
    }
}

/// The path as typed, but the same for `./inbox//a.pdf` and `inbox/a.pdf`.
pub(super) fn of_path(path: &Path) -> String {
    if path == Path::new("-") {
        return "stdin".into();
    }
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    let plain = if plain.as_os_str().is_empty() { path } else { &plain };
    name_of(plain)
}

/// A path as text, with `/` between its parts. A byte that is not UTF-8 is written as in a URL, so that `M%FCller` and
/// `M%F6ller` stay two names.
pub(crate) fn name_of(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        name += chunk.valid();
        name.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    name.replace(MAIN_SEPARATOR, "/")
}

/// The file that [`name_of`] gave `name` for, seen from `folder`.
pub(crate) fn file_named(folder: &Path, name: &str) -> PathBuf {
    let literal = folder.join(name);
    #[cfg(unix)]
    if name.contains('%') && !literal.exists() {
        let mut pieces = name.split('%');
        let mut bytes = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                Some(byte) if !byte.is_ascii() => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
                _ => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
            }
        }
        return folder.join(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes));
    }
    literal
}

#[derive(Default)]
pub(super) struct Ids {
    taken: HashSet<u64>,
    repeats: HashMap<u64, u64>,
}

impl Ids {
    /// Takes `id`, or else renames it to the next free `id#N` and says so.
    pub fn claim(&mut self, id: &mut String) -> Option<String> {
        let key = fingerprint(id);
        if self.taken.insert(key) {
            return None;
        }
        let count = self.repeats.entry(key).or_insert(1);
        loop {
            *count += 1;
            let renamed = format!("{id}#{count}");
            if self.taken.insert(fingerprint(&renamed)) {
                let note = format!("an earlier document has the id `{id}`, so this one is `{renamed}`");
                *id = renamed;
                return Some(note);
            }
        }
    }
}
