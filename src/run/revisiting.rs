//! Reads documents again from the store, whether or not their files are still there.

use std::io;
use std::path::{Path, PathBuf};

use super::input::{Input, file_name};
use super::{Batch, BatchError, Outcome};
use crate::store::Store;

impl Batch<'_> {
    /// The documents from `inputs` that may have work left: stopped, decided on under another schema, or waiting for a
    /// person while the run has something to learn.
    pub(crate) fn unfinished(
        &self,
        store: &Store,
        inputs: &[PathBuf],
        is_wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Vec<i64>> {
        let mut numbers = store.read(|db| db.stopped())?;
        for task in &self.tasks {
            let (name, hash) = (&task.id().name, &task.id().hash);
            numbers.extend(store.read(|db| db.accepted_under_another(name, hash))?);
            if self.lessons.as_ref().map(|lessons| lessons.of(store, task)).transpose()?.flatten().is_some() {
                numbers.extend(store.read(|db| db.waiting(name))?);
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        let (inputs, mut found) = (names_of(store, inputs), Vec::new());
        for number in numbers {
            let Some(entry) = store.read(|db| db.entry_numbered(number))? else { continue };
            if entry.place.file.is_some_and(|file| is_among(&file, &inputs)) && is_wanted(&entry.id) {
                found.push(number);
            }
        }
        Ok(found)
    }

    /// Does what is left to do for the documents with these numbers. `sink` gets those that were not done already.
    pub(crate) fn revisit<E: From<BatchError>>(
        &self,
        store: &Store,
        numbers: Vec<i64>,
        mut sink: impl FnMut(Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        if numbers.is_empty() {
            return Ok(());
        }
        let inputs = numbers.into_iter().filter_map(|number| self.kept_input(store, number).transpose());
        let is_news = |outcome: &Outcome| outcome.is_new || outcome.record.is_retryable();
        self.work(inputs, |_, outcome| if is_news(&outcome) { sink(outcome) } else { Ok(()) }).map(drop)
    }

    /// `None` if the store lacks its text, or it belongs to a task that this batch does not have.
    pub(super) fn kept_input(&self, store: &Store, number: i64) -> io::Result<Option<Input>> {
        store.read(|db| {
            let Some(entry) = db.entry_numbered(number)? else { return Ok(None) };
            let name = db.record(entry.record)?.task.name;
            let kept = db.text(&entry.id)?.filter(|_| self.tasks.iter().any(|task| task.id().name == name));
            Ok(kept.map(|kept| Input { place: entry.place, ..Input::by_id(Ok(kept.document)) }))
        })
    }
}

/// As the run names them.
pub(super) fn names_of(store: &Store, inputs: &[PathBuf]) -> Vec<String> {
    let spellings = inputs.iter().flat_map(|input| [input.clone(), input.canonicalize().unwrap_or(input.clone())]);
    spellings.map(|input| file_name(store.folder(), &input)).collect()
}

pub(super) fn is_among(file: &str, inputs: &[String]) -> bool {
    // The run's own folder has an empty name, and does not hold what lies above it.
    let is_inside = |input: &String| {
        Path::new(file).strip_prefix(input).is_ok_and(|rest| !rest.starts_with("..") && rest.is_relative())
    };
    inputs.iter().any(is_inside)
}
