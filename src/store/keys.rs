//! Which earlier document a document repeats: by its text, or by the values of its task's key fields.

use std::io;

use rightshape_base::text::sha256;
use rightshape_page::loose;
use serde_json::{Value, json};

use super::{Db, Entry, Place, State};
use crate::lint::{Violation, rules};
use crate::record::Record;
use crate::shape::FieldPath;
use crate::task::Task;

/// `None` unless every key field has a value that breaks no rule. Letter case and punctuation do not count.
pub(crate) fn key_of(task: &Task, answer: &Value, violations: &[Violation]) -> Option<String> {
    key(&task.id().name, &pointers(task), answer, violations)
}

fn pointers(task: &Task) -> Vec<String> {
    task.key_fields().iter().map(FieldPath::pointer).collect()
}

fn key(task: &str, pointers: &[String], answer: &Value, violations: &[Violation]) -> Option<String> {
    let part = |pointer: &String| {
        if violations.iter().any(|other| other.field == *pointer && other.rule != rules::LOW_CONFIDENCE) {
            return None;
        }
        match answer.pointer(pointer)? {
            Value::Null => None,
            Value::String(text) => Some(loose(text)).filter(|text| !text.is_empty()),
            // `9.0` is `9`.
            Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
            other => Some(other.to_string()),
        }
    };
    let parts: Vec<_> = pointers.iter().map(part).collect::<Option<_>>()?;
    (!parts.is_empty()).then(|| sha256(json!([task, parts]).to_string())[..32].to_owned())
}

fn note_name(task: &str) -> String {
    format!("key fields/{task}")
}

impl Db<'_> {
    #[cfg(feature = "cli")]
    pub fn has_key_fields_of(self, task: &str) -> io::Result<bool> {
        Ok(self.note::<Vec<String>>(&note_name(task))?.is_some())
    }

    /// Works out the keys of the task's documents again if its key fields are new to the store.
    pub fn use_key_fields(self, task: &Task) -> io::Result<()> {
        let (name, pointers) = (&task.id().name, pointers(task));
        let earlier: Option<Vec<String>> = self.note(&note_name(name))?;
        if earlier.as_ref() != Some(&pointers) {
            self.set_note(&note_name(name), &pointers)?;
        }
        if earlier.unwrap_or_default() == pointers {
            return Ok(());
        }
        let sql = "SELECT number, record FROM documents WHERE task = ?";
        for (number, record) in self.all(sql, [name], |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)))? {
            let key = self.key_held_by(&self.record(record)?)?;
            self.run("UPDATE documents SET key = ? WHERE number = ?", (key, number))?;
        }
        Ok(())
    }

    /// The key that a record holds against others. A document that was turned down may come again, in a better scan.
    pub fn key_held_by(self, record: &Record) -> io::Result<Option<String>> {
        let Some(answer) = record.answer() else { return Ok(None) };
        if record.withdrawn || record.breaks(rules::DUPLICATE) || record.breaks(rules::REJECTED) {
            return Ok(None);
        }
        let pointers: Vec<String> = self.note(&note_name(&record.task.name))?.unwrap_or_default();
        Ok(key(&record.task.name, &pointers, answer, &record.violations))
    }

    /// The document that holds `key` before the document `id` does. One at `version_at` is no rival, but its forerunner.
    pub fn first_with_key(self, key: &str, id: &str, version_at: Option<&Place>) -> io::Result<Option<String>> {
        let mut holders = self.entries("key = ?", [key])?;
        holders.retain(|holder| !version_at.is_some_and(|place| is_replaced_at(holder, place)));
        Ok(first_before(id, holders))
    }

    /// The document that has this text before the document `id` does.
    pub fn first_with_text(self, hash: &str, id: &str) -> io::Result<Option<String>> {
        Ok(first_before(id, self.entries("hash = ? AND is_repeat = 0 AND +state < 5", [hash])?))
    }

    /// The document with this key whose file has been written over by the one at `place`.
    pub fn forerunner(self, key: &str, place: &Place) -> io::Result<Option<Entry>> {
        Ok(self.entries("key = ?", [key])?.into_iter().rfind(|holder| is_replaced_at(holder, place)))
    }
}

fn is_replaced_at(entry: &Entry, place: &Place) -> bool {
    entry.place.file == place.file && entry.place.part == place.part && entry.place.file_hash != place.file_hash
}

fn first_before(id: &str, holders: Vec<Entry>) -> Option<String> {
    let is_a_holder = holders.iter().any(|holder| holder.id == id);
    // A run that let repeats pass has several holders. Then one that a person accepted wins, or else the lowest id.
    let comes_first = |other: &Entry| match other.state {
        _ if other.id == id => false,
        _ if !is_a_holder => true,
        State::Accepted | State::Corrected => !other.is_repeat,
        State::Rejected => false,
        _ => other.id.as_str() < id,
    };
    holders.into_iter().filter(comes_first).map(|first| (first.is_repeat, first.id)).min().map(|(_, id)| id)
}
