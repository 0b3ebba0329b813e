//! A batch that keeps taking new files.

mod arrival;
mod folder;
mod versions;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use self::arrival::Arrival;
use self::folder::Folder;
use self::versions::Versions;
use super::{Admitted, Batch, BatchError, Outcome};
use crate::cascade::for_each;
use crate::document::Reader;
use crate::model::Cancel;

/// How soon a request to stop is seen.
const TICK: Duration = Duration::from_millis(100);

impl Batch<'_> {
    /// Takes each file of `inputs` once it has been unchanged for `settle`, until `stop`. Repeats are refused, and
    /// another file under a known name is a new document. The batch must be [`kept_in`](Self::kept_in) a file.
    pub fn watch<E: From<BatchError>>(
        &self,
        reader: &Reader,
        inputs: &[PathBuf],
        settle: Duration,
        stop: &Cancel,
        mut sink: impl FnMut(Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some((run, kept)) = self.run.zip(self.kept()) else {
            return Err(BatchError::from(io::Error::other("watching needs a run file that is no pipe")).into());
        };
        let (batch, reader) = (self.clone().refusing_duplicates(), self.prepare(reader));
        kept.note_watching().map_err(BatchError::from)?;
        let mut versions = Versions::of(run).map_err(BatchError::from)?;
        let folder = Folder::new(&reader, inputs, kept, settle, versions.files());
        let (sender, arrivals) = mpsc::channel();
        let has_ended = Cancel::default();
        let is_over = || stop.is_cancelled() || has_ended.is_cancelled();

        let next_arrival = move || loop {
            match arrivals.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) if !is_over() => {}
                received => return received.ok(),
            }
        };
        let documents = std::iter::from_fn(next_arrival).flat_map(|arrival: Arc<Arrival>| arrival.read(&reader));
        let admitted = documents.take_while(|_| !is_over()).map(|(arrival, origin, read)| {
            let input = versions.assign(&arrival, &origin, read)?;
            Ok((arrival, batch.admit(input)?))
        });
        let work = |admitted: io::Result<(Arc<Arrival>, Admitted)>| {
            let (arrival, admitted) = admitted?;
            let outcome = batch.keep(&admitted)?;
            arrival.count(&outcome.record, admitted.input.note.is_some());
            Ok::<_, BatchError>(outcome)
        };
        std::thread::scope(|scope| {
            scope.spawn(move || folder.watch(&sender, is_over));
            let outcome = for_each(admitted, batch.cascade.concurrency(), work, |_, outcome| {
                // Idle workers wait for the next file, and must be told.
                outcome.map_err(E::from).and_then(&mut sink).inspect_err(|_| has_ended.cancel())
            });
            has_ended.cancel();
            outcome
        })
    }
}
