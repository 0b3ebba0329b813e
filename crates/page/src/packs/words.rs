//! A list of words, or a group of lists.

use rustc_hash::FxHashMap;
use toml::Value;
use unicode_normalization::UnicodeNormalization;

use super::PackError;
use crate::{loose, loose_words};

/// Words and phrases. A phrase is also found without its spaces and marks: `credit note` by `creditnote`.
#[derive(Debug, Default)]
pub struct Words {
    /// As the packs give them.
    entries: Vec<String>,
    /// In a group, the names of its lists.
    lists: Vec<String>,
    /// Each key, with the first of `lists` that has it.
    keys: FxHashMap<String, usize>,
    longest_key: usize,
}

impl Words {
    pub(super) fn extend(&mut self, list: Option<&str>, entries: &[String]) {
        let index = self.lists.len();
        self.lists.extend(list.map(str::to_owned));
        for entry in entries {
            for key in [key(entry), key(&loose(entry))].into_iter().filter(|key| !key.is_empty()) {
                self.longest_key = self.longest_key.max(key.len());
                self.keys.entry(key).or_insert(index);
            }
        }
        self.entries.extend_from_slice(entries);
    }

    pub(super) fn is_group(&self) -> bool {
        !self.lists.is_empty()
    }

    fn index(&self, word: &str) -> Option<usize> {
        // This is asked of nearly every word of a document. Composing accents can make a word three times shorter.
        if word.len() > 3 * self.longest_key {
            return None;
        }
        let is_key = word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        if is_key { self.keys.get(word).copied() } else { self.keys.get(&key(word)).copied() }
    }

    /// In any letter case.
    pub fn contains(&self, word: &str) -> bool {
        self.index(word).is_some()
    }

    /// Whether `text` has one of these as a word.
    pub fn occur_in(&self, text: &str) -> bool {
        loose_words(text).any(|word| self.contains(&word))
    }

    /// The first list of this group that has `word`: `total`, for `Summe` in `sums`.
    pub fn list_of(&self, word: &str) -> Option<&str> {
        self.lists.get(self.index(word)?).map(String::as_str)
    }

    /// In the order of the packs.
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries.iter().map(String::as_str)
    }
}

fn key(word: &str) -> String {
    if word.is_ascii() { word.to_ascii_lowercase() } else { word.to_lowercase().nfc().collect() }
}

/// The lists of a pack's `[words]` in the file's order, each with its name: `list`, or `group.list`.
pub(super) fn lists(table: &toml::Table) -> Result<Vec<(String, Vec<String>)>, PackError> {
    let mut named = Vec::new();
    for (name, value) in table {
        match value {
            Value::Table(group) => named.extend(group.iter().map(|(list, value)| (format!("{name}.{list}"), value))),
            _ => named.push((name.clone(), value)),
        }
    }
    let mut lists = Vec::new();
    for (name, value) in named {
        let Some(entries) = entries(value) else { return Err(PackError::NotWords(name)) };
        lists.push((name, entries));
    }
    Ok(lists)
}

fn entries(value: &Value) -> Option<Vec<String>> {
    let entries: Vec<_> = match value {
        Value::String(words) => words.split_whitespace().collect(),
        Value::Array(phrases) => phrases.iter().map(Value::as_str).collect::<Option<_>>()?,
        _ => return None,
    };
    Some(entries.into_iter().filter(|entry| !entry.trim().is_empty()).map(str::to_owned).collect())
}
