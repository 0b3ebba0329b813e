//! Puts a run's documents on the queue, and collects one record for each.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rightshape_base::text::sha256;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::terms::Terms;
use super::worker::consumer_name;
use super::{Broker, job};
use crate::cascade::{Record, RunFile};
use crate::document::{Document, Origin, ReadError, Reader};
use crate::lint::rules;
use crate::run::{Collector, Identities, Input, Next, Outcome, Repeats};
use crate::store::{Flush, QUEUE_RUN};
use crate::task::Task;

/// Jobs stay in memory until their records come, in case the broker loses them. So do their documents.
const MAX_BYTES_AHEAD: usize = 256 << 20;
/// After this long without a record, ask for each one in case its announcement was missed.
const SILENCE: Duration = Duration::from_secs(15);
/// Ends the name of a run whose jobs are known by their source. Those of the first release are known by their id.
const BY_SOURCE: char = 's';
const FULL_PAUSE: Duration = Duration::from_secs(1);

type Traced = (Origin, Result<Document, ReadError>);

pub(crate) struct Submission {
    broker: Broker,
    task: Task,
    reader: Reader,
    out: Option<Arc<RunFile>>,
    collector: Collector,
    run: String,
    is_resumed: bool,
}

struct Job {
    input: Input,
    /// Its record in the run.
    previous: Option<Record>,
    /// The run, a dot and the hash of the document.
    key: String,
    payload: Vec<u8>,
}

enum Item {
    /// With the key of a record that the broker still has.
    Known(Box<Outcome>, Option<String>),
    Due(Arc<Job>),
}

/// A record from the broker, with the object that held it if it is large.
type Collected = (Record, Option<String>);
/// The key and the object of a record that was collected, and is still on the broker.
type Leftover = (String, Option<String>);

impl Submission {
    pub fn new(
        broker: Broker,
        task: Task,
        mut reader: Reader,
        out: Option<Arc<RunFile>>,
        repeats: Repeats,
    ) -> anyhow::Result<Arc<Self>> {
        let (mut run, mut is_resumed) = (format!("{:016x}{BY_SOURCE}", fastrand::u64(..)), false);
        if let Some(store) = out.as_deref().and_then(RunFile::store) {
            let earlier = store.read(|db| db.note(QUEUE_RUN))?;
            is_resumed = earlier.is_some();
            run = earlier.unwrap_or(run);
            store.write_notes(Flush::Now, |db| db.set_note(QUEUE_RUN, &run))?;
            reader = store.with_scans(&reader);
        }
        let collector = Collector::new(task.clone(), reader.clone(), out.clone(), repeats)?;
        Ok(Arc::new(Self { broker, task, reader, out, collector, run, is_resumed }))
    }

    /// Gives `sink` each record as it comes, with its document's index, and keeps up to `ahead` jobs on the queue.
    /// With `None`, it queues them all, waits for none, and returns how many are still due.
    pub async fn run(
        self: &Arc<Self>,
        inputs: &[PathBuf],
        ahead: Option<usize>,
        mut sink: impl FnMut(usize, Outcome) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let (broker, waits) = (&self.broker, ahead.is_some());
        let prefix = format!("{}.stored.", broker.name);
        let mut announced = broker.context.client().subscribe(format!("{prefix}{}.*", self.run)).await?;
        let mut items = self.clone().sort_in_background(self.reader.clone().deferring().trace(inputs));
        let (mut pending, mut bytes) = (HashMap::<String, (usize, Arc<Job>)>::new(), 0);
        let (mut offers, mut leftovers) = (FuturesUnordered::new(), Vec::new());
        let offer = |job: Arc<Job>, is_again| async move { (job.key.clone(), self.offer(&job, is_again, waits).await) };
        let (mut is_reading, mut left_due, mut has_warned) = (true, 0, false);
        let (mut heard, mut connections) = (Instant::now(), broker.connections());
        let bytes_ahead = MAX_BYTES_AHEAD.min(usize::try_from(broker.room_for_jobs() / 2).unwrap_or(usize::MAX));
        let mut clock = tokio::time::interval(Duration::from_secs(1));

        while is_reading || !pending.is_empty() {
            let has_room = pending.len() < ahead.unwrap_or(256) && bytes < bytes_ahead;
            let (key, collected) = tokio::select! {
                item = items.recv(), if is_reading && has_room => {
                    match item.transpose()? {
                        None => is_reading = false,
                        Some((index, Item::Known(outcome, key))) => {
                            sink(index, *outcome)?;
                            leftovers.extend(key.map(|key| (key, None)));
                        }
                        Some((index, Item::Due(job))) => {
                            bytes += job.payload.len();
                            pending.insert(job.key.clone(), (index, job.clone()));
                            offers.push(offer(job, self.is_resumed).left_future());
                        }
                    }
                    continue;
                }
                Some(message) = announced.next(), if waits => {
                    offers.push(async {
                        let message = message;
                        let collected = self.collect(message.headers.as_ref(), &message.payload).await;
                        (message.subject[prefix.len()..].to_owned(), collected)
                    }.right_future());
                    continue;
                }
                Some(offered) = offers.next() => offered,
                _ = clock.tick(), if waits => {
                    // The workers may be waiting for room to store their records.
                    if heard.elapsed() >= FULL_PAUSE && !leftovers.is_empty() {
                        self.out.iter().try_for_each(|out| out.sync())?;
                        leftovers = self.drop_leftovers(leftovers).await;
                    }
                    if offers.is_empty() && (heard.elapsed() >= SILENCE || connections != broker.connections()) {
                        has_warned = has_warned || (!pending.is_empty() && self.warn_of_no_workers().await);
                        (heard, connections) = (Instant::now(), broker.connections());
                        offers.extend(pending.values().map(|(_, job)| offer(job.clone(), true).left_future()));
                    }
                    continue;
                }
            };
            let collected = collected?;
            if (collected.is_some() || !waits)
                && let Some((index, job)) = pending.remove(&key)
            {
                (heard, bytes) = (Instant::now(), bytes - job.payload.len());
                left_due += usize::from(collected.is_none());
                if let Some((record, object)) = collected {
                    sink(index, self.outcome(&job, record)?)?;
                    leftovers.push((key, object));
                }
            }
        }
        if left_due == 0 {
            self.finish(leftovers).await?;
        }
        Ok(left_due)
    }

    /// Once the records are safe on this machine, the broker's copies go. If that fails, they expire.
    async fn finish(&self, leftovers: Vec<Leftover>) -> anyhow::Result<()> {
        let (broker, all) = (&self.broker, format!("{}.*", self.run));
        self.out.iter().try_for_each(|out| out.sync())?;
        let mut leftovers = self.drop_at_once(leftovers).await;
        let deadline = Instant::now() + FULL_PAUSE;
        while !leftovers.is_empty() && Instant::now() < deadline {
            leftovers = self.drop_leftovers(leftovers).await;
        }
        // An earlier `submit` of this run may have queued other documents, which a later one will collect.
        let jobs = format!("{}.jobs.*.{all}", broker.name);
        let is_all_collected = !self.is_resumed
            || (broker.find(&broker.stores.jobs, &jobs).await.is_none()
                && broker.find(&broker.stores.records, &broker.record_subject(&all)).await.is_none());
        let Some(out) = &self.out else { return Ok(()) };
        if let Some(store) = out.store().filter(|_| is_all_collected) {
            store.write_notes(Flush::Soon, |db| db.drop_note(QUEUE_RUN))?;
        }
        Ok(out.finish()?)
    }

    /// Empties the stream of records if it holds only `leftovers`. Returns those that are left.
    async fn drop_at_once(&self, leftovers: Vec<Leftover>) -> Vec<Leftover> {
        let (broker, records) = (&self.broker, &self.broker.stores.records);
        let Ok(info) = records.get_info().await else { return leftovers };
        // After a reconnection, the same count could be of other records.
        if info.state.messages != leftovers.len() as u64 || broker.connections() > 1 {
            return leftovers;
        }
        let _ = records.purge().sequence(info.state.last_sequence + 1).await;
        for object in leftovers.into_iter().filter_map(|(_, object)| object) {
            broker.discard(&object).await;
        }
        Vec::new()
    }

    /// Returns those whose job is not acknowledged yet: if it comes again, its record tells the worker that it is done.
    async fn drop_leftovers(&self, leftovers: Vec<Leftover>) -> Vec<Leftover> {
        let broker = &self.broker;
        let drop_one = |(key, object): Leftover| async move {
            if broker.find(&broker.stores.jobs, &self.job_subject(&key)).await.is_some() {
                return Some((key, object));
            }
            broker.delete_record(&key).await;
            if let Some(object) = object {
                broker.discard(&object).await;
            }
            None
        };
        let dropped = futures_util::stream::iter(leftovers).map(drop_one).buffer_unordered(16);
        dropped.filter_map(std::future::ready).collect().await
    }

    fn job_subject(&self, key: &str) -> String {
        format!("{}.{key}", self.broker.job_prefix(&self.task.id().hash))
    }

    /// Makes sure that the broker has the job, unless it has its record.
    async fn offer(&self, job: &Job, is_again: bool, waits: bool) -> anyhow::Result<Option<Collected>> {
        let broker = &self.broker;
        let subject = self.job_subject(&job.key);
        // The job is looked for first: a worker stores the record before the job goes.
        let is_queued = is_again && broker.find(&broker.stores.jobs, &subject).await.is_some();
        if is_again && let Some(collected) = self.stored(&job.key).await? {
            return Ok(Some(collected));
        }
        while !is_queued && !broker.put_job(&subject, &job.payload).await {
            anyhow::ensure!(
                waits,
                "the broker has no room for more jobs; run this again without --no-wait, or give it a larger store"
            );
            tokio::time::sleep(FULL_PAUSE).await;
        }
        Ok(None)
    }

    async fn stored(&self, key: &str) -> anyhow::Result<Option<Collected>> {
        match self.broker.find(&self.broker.stores.records, &self.broker.record_subject(key)).await {
            Some(message) => self.collect(Some(&message.headers), &message.payload).await,
            None => Ok(None),
        }
    }

    async fn collect(&self, headers: Option<&HeaderMap>, payload: &[u8]) -> anyhow::Result<Option<Collected>> {
        let parcel = self.broker.unpack(headers, payload).await;
        let parcel = parcel.ok_or_else(|| anyhow::anyhow!("the broker lost a record; submit to another --out file"))?;
        Ok(Some((serde_json::from_slice(&parcel.payload)?, parcel.object)))
    }

    async fn warn_of_no_workers(&self) -> bool {
        let consumer = self.broker.stores.jobs.consumer_info(consumer_name(&self.task)).await;
        let is_idle = consumer.map_or(true, |consumer| consumer.num_waiting + consumer.num_ack_pending == 0);
        if is_idle {
            let (name, hash) = (&self.task.id().name, &self.task.id().hash[..12]);
            tracing::warn!(
                "waiting: no worker has the task {name} ({hash}); start one with the same task, locale and release"
            );
        }
        is_idle
    }

    fn sort_in_background(
        self: Arc<Self>,
        documents: impl Iterator<Item = Traced> + Send + 'static,
    ) -> mpsc::Receiver<anyhow::Result<(usize, Item)>> {
        let (sender, items) = mpsc::channel(4);
        tokio::task::spawn_blocking(move || {
            let sort_all = || {
                let store = self.out.as_deref().and_then(RunFile::store);
                let (mut identities, mut index) = (store.map(|store| Identities::of(store, &self.reader)), 0);
                for (origin, read) in documents {
                    let input = match &mut identities {
                        Some(identities) => identities.assign(&origin, read)?,
                        None => Some(Input::by_id(read)),
                    };
                    let Some(input) = input else { continue };
                    if sender.blocking_send(Ok((index, self.sort(input)?))).is_err() {
                        return Ok(());
                    }
                    index += 1;
                }
                identities.iter_mut().try_for_each(Identities::end_pass)?;
                anyhow::Ok(())
            };
            sort_all().or_else(|error| sender.blocking_send(Err(error))).ok()
        });
        items
    }

    /// Whether a document needs a worker, or has its record already. Blocks.
    fn sort(&self, input: Input) -> anyhow::Result<Item> {
        let known = |outcome, key| Ok(Item::Known(Box::new(outcome), key));
        let (previous, next) = self.collector.next(&input)?;
        let (resumed, document) = match (next, &input.read) {
            (Next::Done(outcome), _) => return known(*outcome, None),
            (Next::Resume, Ok(document)) => (previous.as_ref(), document),
            (Next::Read, Ok(document)) => (None, document),
            (_, Err(error)) => return Err(error.clone().into()),
        };
        let name = match input.name().filter(|_| self.run.ends_with(BY_SOURCE)) {
            Some(name) => {
                let bytes = document.unparsed.as_ref().map(|file| sha256(&file.bytes));
                serde_json::json!([name, document.hash(), bytes]).to_string()
            }
            None => sha256(job::encode(document, None, None)?),
        };
        let key = format!("{}.{}", self.run, &sha256([&self.task.id().hash, &*name].concat())[..32]);
        let mut unfinished = None;
        if let Some(previous) = resumed {
            // The broker's copy of a record that this very run collected is still to be deleted.
            let is_same = |(stored, _): Collected| is_same_record(&stored, previous);
            if self.is_resumed && Handle::current().block_on(self.stored(&key))?.is_some_and(is_same) {
                return known(Outcome::known(previous.clone()), Some(key));
            }
            if !previous.is_retryable() && !previous.breaks(rules::INTERNAL_ERROR) {
                return known(Outcome::known(previous.clone()), None);
            }
            unfinished = Some(previous.clone());
        }
        // Its answers are known by the id that it had then.
        let id = unfinished.as_ref().map_or(&document.id, |previous| &previous.id).clone();
        let payload = job::encode(&Document { id, ..document.clone() }, unfinished, Terms::of(self.task.policy()))?;
        let room = self.broker.room_for_jobs() / 2;
        if payload.len() as u64 > room {
            let message =
                format!("it is over the {room} bytes that the broker has for one job; give that a larger store");
            let record = Record::bad_input(&self.task, &input.id, &message);
            return known(self.collector.collect(&input, previous.as_ref(), record)?, None);
        }
        Ok(Item::Due(Arc::new(Job { input, previous, key, payload })))
    }

    fn outcome(&self, job: &Job, record: Record) -> anyhow::Result<Outcome> {
        Ok(match &job.previous {
            Some(previous) if is_same_record(&record, previous) => Outcome::known(previous.clone()),
            previous => self.collector.collect(&job.input, previous.as_ref(), record)?,
        })
    }
}

/// But for what the run adds to a worker's record.
fn is_same_record(one: &Record, other: &Record) -> bool {
    let bare = |record: &Record| Record {
        id: String::new(),
        source: None,
        file_hash: None,
        notes: Vec::new(),
        ..record.clone()
    };
    bare(one) == bare(other)
}
