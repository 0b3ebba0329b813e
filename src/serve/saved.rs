//! A server's corrections: decisions in its store, which it learns from and writes out as labelled rows.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rightshape_base::text::sha256;

use super::keep::{Named, place};
use crate::cascade::{Correction, Decision, Record, Review, Spans, Status};
use crate::document::{Document, Reader};
use crate::export::{self, Format};
use crate::parallel::lock;
use crate::run::{Lesson, Lessons};
use crate::store::{Db, Flush, Store};
use crate::task::Task;

/// The run in the folder of corrections, for a server that has no `--out`. It is hidden, so that it is no input.
const RUN: &str = ".decisions.jsonl";
/// Stands for the name of whoever called the route.
const BY: &str = "server";
/// How soon a decision that another process has made is learned from.
const REFRESH: Duration = Duration::from_secs(10);

pub(crate) struct Corrections {
    folder: PathBuf,
    /// Without `--out`, it is made for the first correction.
    store: Mutex<Option<Arc<Store>>>,
    /// `None` if the server does not learn.
    lessons: Option<Lessons>,
    /// For the hash of each served task, when its decisions were last looked at.
    looked: Mutex<HashMap<String, Option<Instant>>>,
}

pub(super) struct Saved {
    pub file: PathBuf,
    /// How many the task now has.
    pub examples: usize,
    pub replaced: bool,
}

impl Corrections {
    /// Takes in the rows that the folder has for `tasks`.
    pub fn open(folder: &Path, store: Option<Arc<Store>>, tasks: &[Task], learns: bool) -> io::Result<Self> {
        let looked = Mutex::new(tasks.iter().map(|task| (task.id().hash.clone(), None)).collect());
        let this =
            Self { folder: folder.into(), store: Mutex::new(store), lessons: learns.then(Lessons::default), looked };
        if folder.join(RUN).exists() {
            this.store()?;
        }
        for task in tasks.iter().filter(|task| this.file_of(task).is_file()) {
            this.take_in(&*this.store()?, task)?;
        }
        Ok(this)
    }

    /// What `task` can learn from the decisions so far. A caller's own schema or locale learns nothing.
    pub(super) fn lesson(&self, task: &Task) -> io::Result<Option<Arc<Lesson>>> {
        let (Some(lessons), Some(store)) = (&self.lessons, lock(&self.store).clone()) else { return Ok(None) };
        match lock(&self.looked).get_mut(&task.id().hash).filter(|_| !task.is_chat()) {
            None => return Ok(None),
            Some(Some(looked)) if looked.elapsed() < REFRESH => {}
            Some(looked) => {
                lessons.refresh(&store, task)?;
                *looked = Some(Instant::now());
            }
        }
        lessons.of(&store, task)
    }

    pub(super) fn save(&self, task: &Task, document: &Document, correction: Correction) -> io::Result<Saved> {
        let (store, name) = (self.store()?, &task.id().name);
        let (replaced, examples) = store.write(Flush::Now, |db| {
            db.keep_task(task)?;
            Ok((decide(db, task, document, correction)?, db.reviewed(name, i64::MAX)?.len()))
        })?;
        lock(&self.looked).insert(task.id().hash.clone(), None);
        fs::create_dir_all(&self.folder)?;
        let file = export::to_file(&store, &self.file_of(task), &Format::Examples(name.clone()))?.path;
        Ok(Saved { file, examples, replaced })
    }

    fn store(&self) -> io::Result<Arc<Store>> {
        let mut store = lock(&self.store);
        if let Some(store) = &*store {
            return Ok(store.clone());
        }
        let run = self.folder.join(RUN);
        let made = fs::create_dir_all(&self.folder).and_then(|()| File::options().append(true).create(true).open(&run));
        made.map_err(|error| crate::store::about(&self.folder, error))?;
        let joined = Store::join(&run)?;
        joined.guard_texts()?;
        Ok(store.insert(Arc::new(joined)).clone())
    }

    fn file_of(&self, task: &Task) -> PathBuf {
        let name = task.id().name.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        self.folder.join(format!("{name}.jsonl"))
    }

    /// For rows that an earlier release saved, or that a person has added or edited. Each is taken once.
    fn take_in(&self, store: &Store, task: &Task) -> io::Result<()> {
        let path = self.file_of(task);
        if export::is_own(store, &path)? {
            return Ok(());
        }
        store.guard(&path)?;
        let mut is_whole = true;
        store.write(Flush::Now, |db| {
            db.keep_task(task)?;
            for row in Reader::new().read(std::slice::from_ref(&path)) {
                let Some((row, expected)) =
                    row.ok().and_then(|row| row.expected.clone().map(|expected| (row, expected)))
                else {
                    is_whole = false;
                    continue;
                };
                let correction = Correction::check(task, &expected.to_string(), &row, &Spans::new());
                if row.is_model_labelled || !correction.faults.is_empty() || !correction.dropped.is_empty() {
                    is_whole = false;
                    continue;
                }
                // A row that was taken before must not undo what was decided since.
                let mark = format!("taken in/{}", sha256(serde_json::json!([row.hash(), expected]).to_string()));
                if db.note::<bool>(&mark)?.is_none() {
                    decide(db, task, &row, correction)?;
                    db.set_note(&mark, &true)?;
                }
            }
            Ok(())
        })?;
        if !is_whole {
            tracing::warn!(
                "warning: {}: some rows are not a person's answers to this task, so it stays as it is",
                path.display()
            );
            return Ok(());
        }
        export::adopt(store, &path)
    }
}

/// Makes `correction` the decision on the task's document with this text. Says whether that replaces an earlier one.
fn decide(db: Db<'_>, task: &Task, document: &Document, correction: Correction) -> io::Result<bool> {
    let (hash, name) = (document.hash(), &task.id().name);
    let mut alike = Vec::new();
    for entry in db.with_text(&hash)? {
        alike.extend(db.current(&entry.id)?.filter(|record| record.task.name == *name).map(|record| (entry, record)));
    }
    let own = alike.into_iter().max_by_key(|(entry, _)| (entry.state.is_decided(), entry.id == document.id));
    let (undo, earlier) = match own {
        Some((entry, record)) => (Some(entry.record), record),
        None => {
            let (id, _) = place(db, &document.id, Named::ByServer, &hash, name)?;
            (None, Record { document_hash: hash, ..Record::bad_input(task, &id, "") })
        }
    };
    let Correction { value, fields, warnings: overruled, .. } = correction;
    let decision = if earlier.answer() == Some(&value) { Decision::Accepted } else { Decision::Corrected };
    let review = Some(Review { by: BY.into(), time: jiff::Timestamp::now(), decision, overruled });
    let (status, replaced, task) = (Status::Accepted, earlier.review.is_some(), task.id().clone());
    let record = Record {
        status,
        value,
        candidate: None,
        fields,
        violations: Vec::new(),
        confidence: None,
        review,
        task,
        ..earlier
    };
    db.keep_text(db.put(&record, undo)?, document, false)?;
    Ok(replaced)
}
