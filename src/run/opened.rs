//! A run as a program sees it once a batch has begun: to read, decide on and export.

use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::Documents;
use super::review::{Action, OwnRule, ReviewError, Reviewer};
use crate::cascade::Record;
use crate::document::Reader;
use crate::export::{self, CsvFormat, Format, Table};
use crate::model::Cancel;
use crate::parallel::lock;
use crate::serve::{App, Project};
use crate::store::{READER, Store};
use crate::task::Task;

/// How often the page's server looks whether it should stop.
const TICK: Duration = Duration::from_millis(50);
/// The check recurses as deep as a schema nests.
const STACK_BYTES: usize = 16 << 20;

/// A run, which may still be going. It loads no model, and keeps no batch out.
pub struct Run {
    reviewer: Reviewer,
    reader: Reader,
    /// Why it can only be read.
    unwritable: Option<io::Error>,
}

/// What a person decides on a document.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Ruling<'a> {
    /// Accepts it with these values changed, by JSON Pointer. With none, it is accepted as it was read.
    Set(&'a [(String, Value)]),
    /// Accepts it with this JSON, which must have every value that the record has.
    Accept(&'a str),
    /// Accepts it with this JSON, whatever that lacks.
    Replace(&'a str),
    /// Turns it down, for this reason.
    Reject(&'a str),
    /// Takes back the latest decision.
    Undo,
}

impl Run {
    /// Opens the run file at `path`. `reader` reads a document again, with the options that the run had.
    pub fn open(path: impl AsRef<Path>, reader: &Reader) -> io::Result<Self> {
        let path = path.as_ref();
        let (store, unwritable) = match Store::join(path) {
            Ok(store) => (store, None),
            Err(error) if path.is_file() => (Store::view(path)?, Some(error)),
            Err(error) => return Err(error),
        };
        let (store, mut reader) = (Arc::new(store), reader.clone());
        export::adopt_earlier_csv(&store)?;
        if let Some(settings) = store.read(|db| db.note(READER))? {
            reader = reader.with_settings(settings);
        }
        let (documents, reader) = (Documents::new(&store, &reader, &[]), store.with_scans(&reader));
        Ok(Self { reviewer: Reviewer::new(store, Vec::new(), documents), reader, unwritable })
    }

    /// Checks decisions against `task` if the run does not keep its own, as one of the first release does not.
    pub fn or_task(mut self, task: &Task) -> io::Result<Self> {
        for (_, hash) in self.store().read(|db| db.tasks_in_use())? {
            if self.store().read(|db| db.schema(&hash))?.is_none() {
                self.reviewer.given = vec![task.clone()];
            }
        }
        Ok(self)
    }

    /// Refuses any decision on a document of `task` whose answer breaks `rule`, which is as in [`Task::with_rule`].
    #[must_use]
    pub fn with_rule(
        mut self,
        task: &Task,
        name: impl Into<String>,
        rule: impl Fn(&Value) -> Vec<(String, String)> + Send + Sync + 'static,
    ) -> Self {
        self.reviewer.own_rule = Some(OwnRule { name: name.into(), task: task.clone(), check: Box::new(rule) });
        self
    }

    /// Puts each accepted document that breaks the [rule](Self::with_rule) back among those that wait, since the
    /// command does not know that rule. One that the rule later lets pass is accepted again, with its decision.
    pub fn enforce_rule(&self) -> io::Result<()> {
        let (Some(rule), before) = (&self.reviewer.own_rule, self.store().read(|db| db.last_record())?) else {
            return Ok(());
        };
        rule.hold(self.store())?;
        if self.store().read(|db| db.last_record())? != before {
            self.refresh_export();
        }
        Ok(())
    }

    /// The current records, in the order in which their documents came.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
        let numbers = self.store().read(|db| db.current_records())?;
        Ok(numbers.into_iter().map(|number| self.store().read(|db| db.record(number))))
    }

    /// The current record with this id.
    pub fn record(&self, id: &str) -> Result<Record, ReviewError> {
        Ok(self.reviewer.current(id)?.record)
    }

    /// Saves a decision of the person `by`, and brings the export that follows the run up to date.
    pub fn decide(&self, id: &str, by: &str, ruling: Ruling<'_>) -> Result<Record, ReviewError> {
        self.ensure_is_writable()?;
        let action = match ruling {
            Ruling::Set(values) => Action::Set(values),
            Ruling::Accept(answer) => Action::Accept { answer, spans: None, may_drop: false },
            Ruling::Replace(answer) => Action::Accept { answer, spans: None, may_drop: true },
            Ruling::Reject(reason) => Action::Reject(reason),
            Ruling::Undo => Action::Undo,
        };
        let record = self.reviewer.decide(id, None, by, action)?.record;
        self.refresh_export();
        Ok(record)
    }

    /// Serves the review page until `stop`. `by` is the name that it offers, and `key` the one that callers must send.
    pub fn serve_page(self, listener: TcpListener, key: Option<String>, by: &str, stop: &Cancel) -> io::Result<()> {
        self.ensure_is_writable()?;
        if key.is_none() && !listener.local_addr()?.ip().to_canonical().is_loopback() {
            return Err(invalid("other machines can reach this address, so the page needs a key".into()));
        }
        let (store, project) = (self.reviewer.store.clone(), Project::of_run(self.reviewer, self.reader));
        let remark = project.export_remark.clone();
        let (page, stop) = (App::new(None, [project], by.into()), stop.clone());
        let stopped = async move {
            while !stop.is_cancelled() {
                tokio::time::sleep(TICK).await;
            }
        };
        let runtime =
            tokio::runtime::Builder::new_current_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
        let serve = || runtime.block_on(page.serve(listener, key, stopped));
        export::while_following(&store, |latest| *lock(&remark) = latest, serve)
    }

    /// Writes the format that the file's ending names. A file that is not the run's own last export is left alone, and
    /// one beside it is written. Returns the one that was.
    pub fn export(&self, file: &Path, csv: CsvFormat) -> io::Result<PathBuf> {
        let (store, name) = (self.store(), file.display());
        let format = Format::of_file(file, csv).ok_or_else(|| {
            invalid(format!("{name}: its ending names no format; use .csv, .xlsx, .jsonl, .sqlite or .db"))
        })?;
        if file.canonicalize().is_ok_and(|file| file == store.path()) {
            return Err(invalid(format!("{name}: the export would overwrite the run; name another file")));
        }
        if store.read(|db| db.has_read_from(&export::name_in(store, file)))? {
            return Err(invalid(format!("{name}: the export would overwrite an input; name another file")));
        }
        let written = export::to_file(store, file, &format)?;
        written.warn();
        Ok(written.path)
    }

    /// The table of the documents, and one for each list. With `sure_fields`, a failed document has those of its values
    /// that are not in doubt; without, it has none.
    pub fn tables(&self, sure_fields: bool) -> io::Result<Vec<Table>> {
        export::typed_tables(self.store(), sure_fields)
    }

    fn store(&self) -> &Store {
        &self.reviewer.store
    }

    fn ensure_is_writable(&self) -> io::Result<()> {
        self.unwritable.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    /// The change is saved whether or not this works.
    fn refresh_export(&self) {
        match export::refresh(self.store()) {
            Ok(written) => written.iter().for_each(export::Written::warn),
            Err(error) => tracing::warn!("warning: {error}"),
        }
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
