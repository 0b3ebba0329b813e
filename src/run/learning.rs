//! A run learns from the documents that its reviewers have accepted.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use rightshape_base::text::sha256;
use serde_json::json;

use crate::cascade::Record;
use crate::document::Document;
use crate::parallel::lock;
use crate::store::Store;
use crate::task::{Examples, Task};

/// The docs advise a few hundred examples at most, and fitting takes longer with each.
const MOST_DOCUMENTS: i64 = 200;
/// About a quarter of the words that examples may have in all.
const MOST_BYTES: usize = 3_000_000;

/// What each task has learned, by its name.
#[derive(Debug, Default)]
pub(crate) struct Lessons(Mutex<HashMap<String, Option<Arc<Lesson>>>>);

#[derive(Debug)]
pub(crate) struct Lesson {
    /// Changes with each text and answer that is learned from.
    pub hash: String,
    reviewed: Vec<Document>,
    /// Fitted only once a document needs it.
    task: OnceLock<Option<Task>>,
}

impl Lessons {
    /// What `task` had to learn when it was first asked for, or last [refreshed](Self::refresh).
    pub fn of(&self, store: &Store, task: &Task) -> io::Result<Option<Arc<Lesson>>> {
        let mut lessons = lock(&self.0);
        if let Some(lesson) = lessons.get(&task.id().name) {
            return Ok(lesson.clone());
        }
        let lesson = Lesson::of(store, task)?.map(Arc::new);
        lessons.insert(task.id().name.clone(), lesson.clone());
        Ok(lesson)
    }

    /// Looks at the run's decisions again, and says whether there is something new to learn.
    pub fn refresh(&self, store: &Store, task: &Task) -> io::Result<bool> {
        let now = Lesson::of(store, task)?;
        let mut lessons = lock(&self.0);
        let known = lessons.entry(task.id().name.clone()).or_default();
        if known.as_ref().map(|lesson| &lesson.hash) == now.as_ref().map(|lesson| &lesson.hash) {
            return Ok(false);
        }
        *known = now.map(Arc::new);
        Ok(known.is_some())
    }
}

impl Lesson {
    fn of(store: &Store, task: &Task) -> io::Result<Option<Self>> {
        // A gate holds only for the examples that it was calibrated with.
        if task.gate().is_some() {
            return Ok(None);
        }
        let (mut reviewed, mut marks, mut bytes) = (Vec::new(), Vec::new(), 0);
        store.read(|db| {
            for (id, record) in db.reviewed(&task.id().name, MOST_DOCUMENTS)? {
                let Some(mut document) = db.text(&id)?.map(|kept| kept.document) else { continue };
                if bytes + document.text.len() > MOST_BYTES {
                    continue;
                }
                let record = db.record(record)?;
                bytes += document.text.len();
                marks.push(json!([record.document_hash, record.value]).to_string());
                document.expected = Some(record.value);
                reviewed.push(document);
            }
            Ok(())
        })?;
        marks.sort();
        Ok((!reviewed.is_empty()).then(|| Self { hash: sha256(marks.concat()), reviewed, task: OnceLock::new() }))
    }

    /// `task` with the reviewed documents among its examples. `None` if they teach nothing.
    pub fn applied_to(&self, task: &Task) -> Option<&Task> {
        let learn = || {
            // A person's latest word on a text outranks a label in a file.
            let texts: HashSet<_> = self.reviewed.iter().map(|document| &document.text).collect();
            let given = task.examples().map_or(&[][..], Examples::documents).iter();
            let documents = given.filter(|document| !texts.contains(&document.text)).chain(&self.reviewed);
            let examples = Examples::learn(task, documents.cloned().collect()).ok()?;
            let (count, name) = (self.reviewed.len(), &task.id().name);
            tracing::info!("{name} learns from this run's reviewed documents ({count}); --no-learn turns that off");
            Some(task.clone().with_examples(examples))
        };
        self.task.get_or_init(learn).as_ref()
    }

    /// Notes in a record that was made with this lesson what it adds to `task`'s own examples.
    pub fn mark(&self, task: &Task, record: &mut Record) {
        if let Some(setup) = &mut record.setup {
            setup.examples_hash = task.examples().map(|examples| examples.hash().to_owned());
            setup.learned_hash = Some(self.hash.clone());
        }
    }

    pub fn is_new_to(&self, record: &Record) -> bool {
        record.setup.as_ref().is_some_and(|setup| setup.learned_hash.as_ref() != Some(&self.hash))
    }
}
