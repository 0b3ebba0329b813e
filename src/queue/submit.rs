//! Puts a run's documents on the queue, and collects one record for each.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::worker::consumer_name;
use super::{Broker, job};
use crate::cascade::{Record, RunFile};
use crate::document::{Document, ReadError, Reader};
use crate::lint::rules;
use crate::task::Task;
use crate::text::sha256;

/// The journal keeps the run's name under this key, so that an interrupted run finds its records again.
const RUN_KEY: &str = "queue run";
/// Jobs stay in memory until their records come, in case the broker loses them.
const MAX_BYTES_AHEAD: usize = 512 << 20;
/// After this long without a record, ask for each one in case its announcement was missed.
const SILENCE: Duration = Duration::from_secs(15);

/// A document's current record, and whether this run made it.
pub(crate) struct Outcome {
    pub record: Record,
    pub is_new: bool,
}

pub(crate) struct Submission {
    broker: Broker,
    task: Task,
    reader: Reader,
    out: Option<Arc<RunFile>>,
    run: String,
    is_resumed: bool,
}

struct Job {
    id: String,
    /// The run, a dot and the hash of the payload.
    key: String,
    payload: Vec<u8>,
}

enum Item {
    Known(Box<Outcome>),
    Due(Arc<Job>),
}

/// A record from the broker, with the object that held it if it is large.
type Collected = (Record, Option<String>);

impl Submission {
    pub fn new(broker: Broker, task: Task, reader: Reader, out: Option<Arc<RunFile>>) -> anyhow::Result<Arc<Self>> {
        let earlier = out.as_ref().map(|out| out.recall(RUN_KEY)).transpose()?.flatten();
        let run = earlier.clone().unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
        out.iter().filter(|_| earlier.is_none()).try_for_each(|out| out.remember(RUN_KEY, &run))?;
        Ok(Arc::new(Self { broker, task, reader, out, run, is_resumed: earlier.is_some() }))
    }

    /// Gives `sink` each record as it comes, with its document's index, and keeps up to `ahead` jobs on the queue.
    /// With `None`, it queues them all, waits for none, and returns how many are still due.
    pub async fn run(
        self: &Arc<Self>,
        documents: impl Iterator<Item = Result<Document, ReadError>> + Send + 'static,
        ahead: Option<usize>,
        mut sink: impl FnMut(usize, Outcome) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let (broker, waits) = (&self.broker, ahead.is_some());
        let prefix = format!("{}.stored.", broker.name);
        let mut announced = broker.context.client().subscribe(format!("{prefix}{}.*", self.run)).await?;
        let mut items = self.clone().sort_in_background(documents);
        let (mut pending, mut bytes) = (HashMap::<String, (usize, Arc<Job>)>::new(), 0);
        let (mut offers, mut objects) = (FuturesUnordered::new(), Vec::new());
        let offer = |job: Arc<Job>, is_again| async move { (job.key.clone(), self.offer(&job, is_again).await) };
        let (mut is_reading, mut left_due, mut has_warned) = (true, 0, false);
        let (mut heard, mut connections) = (Instant::now(), broker.connections());
        let mut clock = tokio::time::interval(Duration::from_secs(1));

        while is_reading || !pending.is_empty() {
            let has_room = pending.len() < ahead.unwrap_or(256) && bytes < MAX_BYTES_AHEAD;
            let (key, collected) = tokio::select! {
                item = items.recv(), if is_reading && has_room => {
                    match item.transpose()? {
                        None => is_reading = false,
                        Some((index, Item::Known(outcome))) => sink(index, *outcome)?,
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
                _ = clock.tick(), if waits && offers.is_empty() => {
                    if heard.elapsed() >= SILENCE || connections != broker.connections() {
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
                    objects.extend(object);
                    sink(index, Outcome { record: Record { id: job.id.clone(), ..record }, is_new: true })?;
                }
            }
        }
        if left_due == 0 {
            self.finish(&objects).await?;
        }
        Ok(left_due)
    }

    /// Once the records are safe on this machine, the broker's copies go. If that fails, they expire.
    async fn finish(&self, objects: &[String]) -> anyhow::Result<()> {
        self.out.iter().try_for_each(|out| out.finish())?;
        let subjects = self.broker.record_subject(&format!("{}.*", self.run));
        let _ = self.broker.stores.records.purge().filter(subjects).await;
        for object in objects {
            self.broker.discard(object).await;
        }
        Ok(())
    }

    /// Makes sure that the broker has the job, unless it has its record.
    async fn offer(&self, job: &Job, is_again: bool) -> anyhow::Result<Option<Collected>> {
        let broker = &self.broker;
        let subject = format!("{}.{}", broker.job_prefix(&self.task.id().hash), job.key);
        // The job is looked for first: a worker stores the record before the job goes.
        let is_queued = is_again && broker.find(&broker.stores.jobs, &subject).await.is_some();
        if is_again && let Some(collected) = self.stored(&job.key).await? {
            return Ok(Some(collected));
        }
        if !is_queued {
            broker.put_once(&subject, &job.payload).await;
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
            eprintln!(
                "waiting: no worker has the task {name} ({hash}); start one with the same task, locale and release"
            );
        }
        is_idle
    }

    fn sort_in_background(
        self: Arc<Self>,
        documents: impl Iterator<Item = Result<Document, ReadError>> + Send + 'static,
    ) -> mpsc::Receiver<anyhow::Result<(usize, Item)>> {
        let (sender, items) = mpsc::channel(4);
        tokio::task::spawn_blocking(move || {
            let mut sorted = documents.enumerate().map(|(index, document)| Ok((index, self.sort(document)?)));
            sorted.try_for_each(|item| sender.blocking_send(item).ok())
        });
        items
    }

    /// Whether a document needs a worker, or has its record already. Blocks.
    fn sort(&self, document: Result<Document, ReadError>) -> anyhow::Result<Item> {
        let id = document.as_ref().map_or_else(|error| &error.id, |document| &document.id);
        let previous = self.out.as_ref().map(|out| out.current(id)).transpose()?.flatten();
        let known = |record, is_new| Ok(Item::Known(Box::new(Outcome { record, is_new })));
        let document = match document {
            Ok(document) => document,
            Err(error) => {
                let record = Record::bad_input(&self.task, &error.id, &error.message);
                let is_new = previous.is_none_or(|previous| previous.violations != record.violations);
                return known(record, is_new);
            }
        };
        let payload = job::encode(&document)?;
        let key = format!("{}.{}", self.run, &sha256([&self.task.id().hash, &*sha256(&payload)].concat())[..32]);
        let job = Arc::new(Job { id: document.id.clone(), key, payload });
        let Some(previous) = previous.filter(|previous| self.task.had_hash(&previous.task.hash)) else {
            return Ok(Item::Due(job));
        };
        // A record that this very run collected needs no parsing to show that it is current.
        if self.is_resumed
            && Handle::current().block_on(self.stored(&job.key))?.is_some_and(|(stored, _)| stored == previous)
        {
            return known(previous, false);
        }
        let may_do_better = previous.is_retryable()
            || previous.violations.iter().any(|violation| violation.rule == rules::INTERNAL_ERROR);
        match (!may_do_better).then(|| self.reader.finish(document)) {
            Some(Ok(document)) if document.hash() == previous.document_hash => known(previous, false),
            _ => Ok(Item::Due(job)),
        }
    }
}
