//! The thread that reads a project's files. What is left to do follows from the folder and the store, so a restart
//! loses nothing.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Workspace;
use super::project::{DOCUMENTS, RUN};
use crate::cascade::RunFile;
use crate::document::{Reader, name_of};
use crate::parallel::lock;
use crate::run::{Batch, Retries};
use crate::store::{Flush, Store};
use crate::task::Task;

/// The note with the hash of the task that all files have been read with.
const READ_WITH: &str = "app/read with";
/// The note with the files in hand. An archive among them may have only some of its records.
const IN_HAND: &str = "app/in hand";
/// How soon a new file, a new task or a request to stop is seen.
const TICK: Duration = Duration::from_millis(100);
/// The pause after a fault that a person has to mend, such as a full disk or a model that cannot be fetched.
const AFTER_A_FAULT: Duration = Duration::from_secs(10);
/// Reading may outrun the upload of a pile, whose count must not begin anew at each gap.
const END_OF_PILE: Duration = Duration::from_secs(3);
/// Documents in hand for each that the cascade takes at once. Corrections are learned from between two handfuls.
const HANDFUL: usize = 4;
/// The cascade recurses as deep as a schema nests.
const STACK_BYTES: usize = 16 << 20;

pub(super) struct Intake {
    pub folder: PathBuf,
    workspace: Arc<Workspace>,
    reader: Reader,
    work: Mutex<Work>,
    has_new_task: AtomicBool,
    is_stopping: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Work {
    /// Files whose turn has not come.
    unread: BTreeSet<PathBuf>,
    /// Documents of the files in hand that have no record yet.
    in_hand: u64,
    /// Documents read since `started`. Both begin anew once nothing is left.
    done: u64,
    started: Option<Instant>,
    /// Documents that wait to be read again, with what was learned or after an outage.
    again: usize,
    is_loading_model: bool,
    /// Whether `unread` has been filled from the folder, for the present task.
    is_listed: bool,
    problem: Option<String>,
}

/// Ends a batch early.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
struct Interrupted;

impl Intake {
    pub fn start(folder: PathBuf, workspace: Arc<Workspace>, reader: Reader) -> io::Result<Arc<Self>> {
        let (work, has_new_task, is_stopping, thread) = Default::default();
        let intake = Arc::new(Self { folder, workspace, reader, work, has_new_task, is_stopping, thread });
        let own = intake.clone();
        *lock(&intake.thread) = Some(thread::Builder::new().stack_size(STACK_BYTES).spawn(move || own.run())?);
        Ok(intake)
    }

    pub fn add(&self, file: PathBuf) {
        lock(&self.work).unread.insert(file);
    }

    /// Has every file read again, with the task that the folder holds now.
    pub fn take_new_task(&self) {
        lock(&self.work).is_listed = false;
        self.has_new_task.store(true, Ordering::Relaxed);
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub fn wait_for_stop(&self, deadline: Instant) {
        while lock(&self.thread).as_ref().is_some_and(|own| !own.is_finished()) && Instant::now() < deadline {
            thread::sleep(TICK / 5);
        }
    }

    pub fn progress(&self) -> Value {
        let work = lock(&self.work);
        let left = work.unread.len() as u64 + work.in_hand;
        let seconds_left = match work.started {
            Some(started) if work.done > 0 => Some(started.elapsed().as_secs_f64() / work.done as f64 * left as f64),
            _ => None,
        };
        let model = work.is_loading_model.then(|| match rightshape_engine::local::preparation() {
            Some(own) => {
                json!({"step": own.step, "done": own.done, "total": own.total, "seconds_left": own.time_left.as_secs()})
            }
            None => json!({}),
        });
        json!({
            "is_starting": !work.is_listed && work.problem.is_none(),
            "done": work.done,
            "left": left,
            "seconds_left": seconds_left,
            "again": work.again,
            "model": model,
            "problem": work.problem,
        })
    }

    fn is_interrupted(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed) || self.has_new_task.load(Ordering::Relaxed)
    }

    fn run(&self) {
        while !self.is_stopping.load(Ordering::Relaxed) {
            self.has_new_task.store(false, Ordering::Relaxed);
            let Err(error) = self.read_with_present_task() else { continue };
            if error.is::<Interrupted>() {
                continue;
            }
            let (problem, mut work) = (format!("{error:#}"), lock(&self.work));
            if work.problem.replace(problem.clone()).as_ref() != Some(&problem) {
                tracing::warn!("warning: {problem}");
            }
            work.is_loading_model = false;
            drop(work);
            let failed = Instant::now();
            while failed.elapsed() < AFTER_A_FAULT && !self.is_interrupted() {
                thread::sleep(TICK);
            }
        }
    }

    fn read_with_present_task(&self) -> anyhow::Result<()> {
        let (task, run) = (self.workspace.task_in(&self.folder)?, RunFile::open(self.folder.join(RUN))?);
        let store = run.store().ok_or_else(|| io::Error::other("the run is no regular file"))?;
        let mut batch = Batch::new(&self.workspace.cascade, &task).kept_in(&run).refusing_duplicates();
        if !self.workspace.learns {
            batch = batch.without_learning();
        }
        let (inputs, handful) = ([self.folder.join(DOCUMENTS)], HANDFUL * self.workspace.cascade.concurrency());
        let (unread, mut is_task_noted) = (self.unread_files(store, &task)?, false);
        {
            let mut work = lock(&self.work);
            work.unread.extend(unread);
            (work.in_hand, work.is_listed) = (0, true);
        }

        let (mut retries, mut again, mut worked) = (Retries::new(), BTreeSet::new(), Instant::now());
        while !self.is_interrupted() {
            again.extend(retries.take(&batch, store, &inputs)?);
            lock(&self.work).again = again.len();
            // A handful of each in turn, so that neither new files nor the waiting documents hold the others up.
            let numbers: Vec<_> = std::iter::from_fn(|| again.pop_first()).take(handful).collect();
            let is_idle = numbers.is_empty() && lock(&self.work).unread.is_empty();
            if !is_idle {
                self.load_model(&task)?;
                batch.revisit(store, numbers, |_| self.ensure_going())?;
                self.read_handful(&batch, store, handful)?;
                worked = Instant::now();
                continue;
            }
            if !is_task_noted {
                store.write_notes(Flush::Soon, |db| db.set_note(READ_WITH, &task.id().hash))?;
                is_task_noted = true;
            }
            let mut work = lock(&self.work);
            work.problem = None;
            if worked.elapsed() > END_OF_PILE {
                (work.done, work.started) = (0, None);
            }
            drop(work);
            thread::sleep(TICK);
        }
        Ok(run.finish()?)
    }

    fn ensure_going(&self) -> anyhow::Result<()> {
        if self.is_interrupted() { Err(Interrupted.into()) } else { Ok(()) }
    }

    /// Takes no time once it is loaded.
    fn load_model(&self, task: &Task) -> anyhow::Result<()> {
        lock(&self.work).is_loading_model = true;
        self.workspace.cascade.ready_to_start(task)?;
        let mut work = lock(&self.work);
        (work.is_loading_model, work.problem) = (false, None);
        Ok(())
    }

    /// All of them, unless they were read with this task.
    fn unread_files(&self, store: &Store, task: &Task) -> io::Result<Vec<PathBuf>> {
        let is_same_task = store.read(|db| db.note::<String>(READ_WITH))?.as_ref() == Some(&task.id().hash);
        if !is_same_task {
            // If the task is changed back before all files are read, some have the other one's records.
            store.write_notes(Flush::Now, |db| db.drop_note(READ_WITH))?;
        }
        let in_hand: BTreeSet<String> = store.read(|db| db.note(IN_HAND))?.unwrap_or_default();
        let mut unread = Vec::new();
        for file in self.reader.files(&[self.folder.join(DOCUMENTS)]).flatten() {
            let name = self.name_in_run(&file);
            let is_known = || store.read(|db| Ok(db.has_read_from(&name)? || !db.at_place(&name, None)?.is_empty()));
            if !is_same_task || in_hand.contains(&name) || !is_known()? {
                unread.push(file);
            }
        }
        Ok(unread)
    }

    fn name_in_run(&self, file: &Path) -> String {
        name_of(file.strip_prefix(&self.folder).unwrap_or(file))
    }

    fn read_handful(&self, batch: &Batch<'_>, store: &Store, most: usize) -> anyhow::Result<()> {
        let mut work = lock(&self.work);
        let files: Vec<_> = std::iter::from_fn(|| work.unread.pop_first()).take(most).collect();
        if files.is_empty() {
            return Ok(());
        }
        work.in_hand = files.len() as u64;
        work.started.get_or_insert_with(Instant::now);
        drop(work);

        let names: Vec<_> = files.iter().map(|file| self.name_in_run(file)).collect();
        note_in_hand(store, |noted| noted.extend(names.iter().cloned()))?;
        // A file of rows holds many. How many an archive holds shows only as it is read.
        if let Some(documents) = self.reader.count(&files) {
            lock(&self.work).in_hand = documents;
        }
        batch.read(&self.reader, &files, |_, _| {
            let mut work = lock(&self.work);
            (work.done, work.in_hand) = (work.done + 1, work.in_hand.saturating_sub(1).max(1));
            self.ensure_going()
        })?;
        note_in_hand(store, |noted| noted.retain(|name| !names.contains(name)))?;
        lock(&self.work).in_hand = 0;
        Ok(())
    }
}

fn note_in_hand(store: &Store, change: impl FnOnce(&mut BTreeSet<String>)) -> io::Result<()> {
    store.write_notes(Flush::Soon, |db| {
        let mut names = db.note(IN_HAND)?.unwrap_or_default();
        change(&mut names);
        db.set_note(IN_HAND, &names)
    })
}
