//! A batch that keeps taking new files.

mod arrival;
mod folder;
mod retries;

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use rightshape_base::text::sha256;

use self::arrival::{Arrival, Version, WAITING, in_turn};
use self::folder::Folder;
pub(crate) use self::retries::Retries;
use super::input::file_name;
use super::revisiting::{is_among, names_of};
use super::{Admitted, Batch, BatchError, Identities, Outcome, Repeats};
use crate::cascade::for_each;
use crate::document::Reader;
use crate::model::Cancel;
use crate::parallel::lock;
use crate::store::Store;

/// How soon a request to stop is seen.
const TICK: Duration = Duration::from_millis(100);

impl Batch<'_> {
    /// Takes each file of `inputs` once it has been unchanged for `settle`, until `stop`. Repeats are refused unless
    /// they are [allowed](Self::allowing_duplicates). The batch must be [`kept_in`](Self::kept_in) a file.
    pub fn watch<E: From<BatchError>>(
        &self,
        reader: &Reader,
        inputs: &[PathBuf],
        settle: Duration,
        stop: &Cancel,
        mut sink: impl FnMut(Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(store) = self.store() else {
            return Err(BatchError::from(io::Error::other("watching needs a run file that is no pipe")).into());
        };
        let batch = if self.repeats == Repeats::Allowed { self.clone() } else { self.clone().refusing_duplicates() };
        let reader = batch.begin(store, reader).map_err(BatchError::from)?;
        let waiting = store.read(|db| db.notes_in(WAITING)).map_err(BatchError::from)?;
        let folder = Folder::new(&reader, inputs, store, settle);
        let (mut identities, mut retries) = (Identities::of(store, &reader), Retries::new());
        let (sender, arrivals) = mpsc::channel();
        let (arrivals, has_ended) = (Mutex::new(arrivals), Cancel::default());
        let is_over = || stop.is_cancelled() || has_ended.is_cancelled();

        let mut take_all = || {
            while !is_over() {
                // New files are taken until some documents are due again. Those wait for what is in flight, so that no
                // document is worked on twice at once.
                let mut due = Ok(Vec::new());
                let next = std::iter::from_fn(|| {
                    loop {
                        due = retries.take(&batch, store, inputs);
                        if is_over() || !due.as_ref().is_ok_and(Vec::is_empty) {
                            return None;
                        }
                        match lock(&arrivals).recv_timeout(TICK) {
                            Err(RecvTimeoutError::Timeout) => {}
                            received => return received.ok(),
                        }
                    }
                });
                batch.take_arrivals(next, &reader, &mut identities, &is_over, |_, outcome| {
                    // Idle workers wait for the next file, and must be told.
                    outcome.map_err(E::from).and_then(&mut sink).inspect_err(|_| has_ended.cancel())
                })?;
                let due = due.map_err(BatchError::from)?;
                for some in due.chunks(4 * batch.cascade.concurrency()).take_while(|_| !is_over()) {
                    batch.revisit(store, some.to_vec(), &mut sink)?;
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            scope.spawn(move || folder.watch(waiting, &sender, is_over));
            let outcome = take_all();
            has_ended.cancel();
            outcome
        })
    }

    fn take_arrivals<E>(
        &self,
        arrivals: impl Iterator<Item = Arc<Arrival>> + Send,
        reader: &Reader,
        identities: &mut Identities,
        is_over: &(dyn Fn() -> bool + Sync),
        sink: impl FnMut(usize, Result<Outcome, BatchError>) -> Result<(), E>,
    ) -> Result<(), E> {
        let identities = Mutex::new(identities);
        let inputs = arrivals.flat_map(|arrival| arrival.read(reader, &identities)).take_while(|_| !is_over());
        let admitted = inputs.map(|read| read.and_then(|(arrival, input)| Ok((arrival, self.admit(input)?))));
        let work = |admitted: io::Result<(Arc<Arrival>, Admitted)>| {
            let (arrival, admitted) = admitted?;
            let outcome = self.keep(&admitted)?;
            if !outcome.record.breaks(crate::lint::rules::CANCELLED) {
                arrival.count();
            }
            Ok(outcome)
        };
        for_each(admitted, self.cascade.concurrency(), work, sink)
    }

    /// Takes the files of `inputs` that a watch had copied and not come to, and that have been written over since.
    /// Says how many documents they held.
    pub(super) fn take_waiting<E: From<BatchError>>(
        &self,
        store: &Arc<Store>,
        reader: &Reader,
        inputs: &[PathBuf],
        identities: &mut Identities,
        sink: &mut impl FnMut(usize, Outcome) -> Result<(), E>,
    ) -> Result<usize, E> {
        let mut waiting: Vec<Version> = store.read(|db| db.notes_in(WAITING)).map_err(BatchError::from)?;
        if waiting.is_empty() {
            return Ok(0);
        }
        let inputs = names_of(store, inputs);
        waiting.retain(|version| {
            let is_input = is_among(&file_name(store.folder(), version.path()), &inputs);
            is_input && fs::read(version.path()).ok().map(sha256) != version.hash
        });
        let (arrivals, mut count) = (in_turn(waiting, store).into_iter().map(|(_, arrival)| arrival), 0);
        self.take_arrivals(arrivals, reader, identities, &|| false, |index, outcome| {
            count += 1;
            sink(index, outcome?)
        })?;
        Ok(count)
    }
}

/// Drops the copies of watched files that a run without the watch has now read.
pub(super) fn discard_read(store: &Store, identities: &Identities) -> io::Result<()> {
    for version in store.read(|db| db.notes_in::<Version>(WAITING))? {
        let read = store.read(|db| db.read_from_bytes(version.hash.as_deref().unwrap_or_default()))?;
        if read.is_some_and(|entry| identities.has_met(&entry.id)) {
            version.discard(store)?;
        }
    }
    Ok(())
}
