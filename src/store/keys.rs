//! Which earlier document a document repeats: by its text, or by the values of its task's key fields.

use std::io;

use rightshape_base::text::sha256;
use rightshape_page::loose;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Db, Entry, Place, State};
use crate::lint::{Violation, rules};
use crate::record::Record;
use crate::shape::FieldPath;
use crate::task::Task;

/// What a task's key is made of, as JSON Pointers.
#[derive(Default, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) struct KeyFields {
    pub fields: Vec<String>,
    /// Credit notes are often numbered apart from invoices, so the sign of these is part of the key.
    totals: Vec<String>,
}

/// `None` unless every key field has a value that breaks no rule. Letter case and punctuation do not count.
pub(crate) fn key_of(task: &Task, answer: &Value, violations: &[Violation]) -> Option<String> {
    KeyFields::of(task).key(&task.id().name, answer, violations)
}

impl KeyFields {
    fn of(task: &Task) -> Self {
        let fields: Vec<_> = task.key_fields().iter().map(FieldPath::pointer).collect();
        if fields.is_empty() {
            return Self::default();
        }
        Self { fields, totals: task.totals().map(FieldPath::pointer).collect() }
    }

    fn key(&self, task: &str, answer: &Value, violations: &[Violation]) -> Option<String> {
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
        let parts: Vec<_> = self.fields.iter().map(part).collect::<Option<_>>()?;
        // An overpaid invoice has a negative amount due beside its positive total.
        let totals = self.totals.iter().filter_map(|pointer| answer.pointer(pointer)?.as_f64());
        let is_credit = totals.filter(|&total| total != 0.0).reduce(f64::max).is_some_and(|most| most < 0.0);
        (!parts.is_empty()).then(|| sha256(json!([task, parts, is_credit]).to_string())[..32].to_owned())
    }
}

fn note_name(task: &str) -> String {
    format!("key fields/{task}")
}

impl Db<'_> {
    /// `None` if the store has not been told of the task.
    pub fn key_fields_of(self, task: &str) -> io::Result<Option<KeyFields>> {
        self.note(&note_name(task))
    }

    /// Works out the keys of the task's documents again if its key fields are new to the store.
    pub fn use_key_fields(self, task: &Task) -> io::Result<()> {
        let (name, pointers) = (&task.id().name, KeyFields::of(task));
        let earlier = self.key_fields_of(name)?;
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
        let pointers = self.key_fields_of(&record.task.name)?.unwrap_or_default();
        Ok(pointers.key(&record.task.name, answer, &record.violations))
    }

    /// The document that holds `key` before the document `id` does. One at `version_at` is its forerunner.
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
