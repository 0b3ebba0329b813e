//! Takes jobs, stores their records, and only then acknowledges them.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{AckKind, Message};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{Mutex, RwLock, Semaphore};

use super::tries::History;
use super::{Broker, job};
use crate::cascade::{Cascade, Options, Record};
use crate::document::Reader;
use crate::lint::{Violation, rules};
use crate::model::Prices;
use crate::run::{Batch, Input};
use crate::task::Task;

/// A document is given up once this many workers have died with nothing else in hand.
const MAX_DEATHS_ALONE: u32 = 2;
/// A worker whose first tier is down leaves a job to others, up to this delivery.
const MAX_HANDED_BACK: i64 = 3;
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);
const PULL_TIME: Duration = Duration::from_secs(1);
/// A pull from a consumer that the broker has lost is not refused; it only brings nothing.
const CONSUMER_CHECK: Duration = Duration::from_secs(10);
const RECENT_JOBS: usize = 1024;
const MAX_RECENT_BYTES: usize = 64 << 10;

/// A job's record, once it is made and if it cost money. Whoever works on the job holds the lock.
type Made = Arc<Mutex<Option<Vec<u8>>>>;

pub(crate) struct Worker {
    broker: Arc<Broker>,
    cascade: Cascade,
    task: Task,
    reader: Reader,
    /// A job that may have killed a worker runs alone, so that a second death is its own and blames no neighbour.
    floor: RwLock<()>,
    /// By job. A broker that lost its files hands them out again.
    recent: std::sync::Mutex<VecDeque<(String, Made)>>,
}

enum Handled {
    Stored,
    HandedBack,
}

impl Worker {
    pub fn new(broker: Arc<Broker>, cascade: Cascade, task: Task, reader: Reader) -> Self {
        Self { broker, cascade, task, reader, floor: RwLock::new(()), recent: Default::default() }
    }

    /// Works until `stop`, then finishes the jobs in hand.
    pub async fn run(self: Arc<Self>, ack_wait: Duration, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (mut consumer, stop) = (self.consumer(ack_wait).await?, stop.shared());
        let (width, id) = (self.cascade.concurrency(), self.task.id());
        let slots = Arc::new(Semaphore::new(width));
        let shared = consumer.cached_info().config.ack_wait;
        if shared != ack_wait {
            tracing::warn!("note: the first worker of this task set --ack-wait to {} s for all", shared.as_secs());
        }
        let (mut checked, mut connections) = (Instant::now(), self.broker.connections());
        tracing::info!("ready for {} {} ({}), {width} at a time", id.name, id.version, &id.hash[..12]);
        loop {
            // Ask only for what can start now: a job that waited here would be lost to an idle worker.
            tokio::select! { biased; () = stop.clone() => break, free = slots.acquire() => drop(free?) }
            let has_failed = self.pull(&consumer, &slots).await.is_err();
            if has_failed {
                tokio::time::sleep(PULL_TIME).await;
            }
            if connections != self.broker.connections() && self.task.policy().caps_spending() {
                // If the broker has lost the count of what was spent, any use of the ledger puts it back.
                let worker = self.clone();
                tokio::task::spawn_blocking(move || worker.cascade.caps(&worker.task));
            }
            if has_failed || connections != self.broker.connections() || checked.elapsed() >= CONSUMER_CHECK {
                (checked, connections) = (Instant::now(), self.broker.connections());
                // A lost consumer comes back as the fleet had it.
                let ack_wait = consumer.cached_info().config.ack_wait;
                tokio::select! {
                    () = stop.clone() => break,
                    found = self.broker.patiently(|| self.consumer(ack_wait)) => consumer = found,
                }
            }
        }
        drop(slots.acquire_many(u32::try_from(width)?).await?);
        Ok(())
    }

    async fn consumer(&self, ack_wait: Duration) -> anyhow::Result<PullConsumer> {
        let name = consumer_name(&self.task);
        let config = pull::Config {
            durable_name: Some(name.clone()),
            filter_subject: format!("{}.>", self.broker.job_prefix(&self.task.id().hash)),
            ack_wait,
            max_ack_pending: 100_000,
            max_waiting: 10_000,
            ..Default::default()
        };
        let jobs = &self.broker.stores.jobs;
        // Creating it again would change its `ack_wait` under the other workers, so an existing one is only fetched.
        let mut consumer = jobs.get_or_create_consumer(&name, config).await?;
        consumer.info().await?;
        Ok(consumer)
    }

    async fn pull(self: &Arc<Self>, consumer: &PullConsumer, slots: &Arc<Semaphore>) -> Result<(), async_nats::Error> {
        let mut jobs = consumer.batch().max_messages(slots.available_permits()).expires(PULL_TIME).messages().await?;
        let heartbeat = consumer.cached_info().config.ack_wait / 4;
        while let Some(message) = jobs.next().await.transpose()? {
            let (worker, slot) = (self.clone(), slots.clone().acquire_owned().await?);
            tokio::spawn(async move {
                worker.take(&message, heartbeat).await;
                drop(slot);
            });
        }
        Ok(())
    }

    async fn take(self: &Arc<Self>, message: &Message, heartbeat: Duration) {
        let extend_deadline = async {
            loop {
                tokio::time::sleep(heartbeat).await;
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        // If an acknowledgement is lost, the job comes again, and its record is found.
        match tokio::select! { handled = self.handle(message) => handled, never = extend_deadline => never } {
            Handled::Stored => drop(message.double_ack().await),
            Handled::HandedBack => {
                let _ = message.ack_with(AckKind::Nak(Some(OUTAGE_PAUSE))).await;
                tokio::time::sleep(2 * OUTAGE_PAUSE).await;
            }
        }
    }

    async fn handle(self: &Arc<Self>, message: &Message) -> Handled {
        let broker = &self.broker;
        let key = message.subject.splitn(4, '.').last().unwrap_or_default();
        let (subject, delivery) = (broker.record_subject(key), message.info().map_or(1, |info| info.delivered));
        let is_done = || broker.find(&broker.stores.records, &subject).map(|record| record.is_some());
        // The lock comes first, since another delivery of this job may be about to store its record.
        let made = self.made(key);
        let mut made = made.lock().await;
        if is_done().await {
            return Handled::Stored;
        }
        if let Some(record) = &*made {
            broker.put_once(&subject, record).await;
            return Handled::Stored;
        }
        let history = Arc::new(History::open(broker, key, delivery).await);
        let tries = history.tries();
        let (is_suspect, deaths) = (delivery > tries.handed_back + 1, tries.deaths);
        let _floor = match is_suspect {
            true => (None, Some(self.floor.write().await)),
            false => (Some(self.floor.read().await), None),
        };
        if is_suspect {
            if is_done().await {
                return Handled::Stored;
            }
            history.note(|tries| tries.deaths += 1).await;
        }
        // Without its object a job can only be dropped; the submitter then offers it again.
        let Some(parcel) = broker.unpack(message.headers.as_ref(), &message.payload).await else {
            return Handled::Stored;
        };

        let (worker, payload, journal) = (self.clone(), parcel.payload, history.clone());
        let work = move || worker.record(&payload, journal, deaths >= MAX_DEATHS_ALONE);
        let record = tokio::task::spawn_blocking(work).await;
        let record =
            record.unwrap_or_else(|_| self.failure("", "rightshape failed on this document; please report it"));
        let is_outage = |violation: &Violation| violation.rule == rules::TIER_UNAVAILABLE;
        if delivery <= MAX_HANDED_BACK && record.violations.first().is_some_and(is_outage) {
            tracing::warn!(document = record.id, "handed back: {}", record.violations[0].message);
            history.note(|tries| (tries.deaths, tries.handed_back) = (deaths, delivery)).await;
            return Handled::HandedBack;
        }
        let bytes = serde_json::to_vec(&record).expect("a record is JSON");
        broker.put_once(&subject, &bytes).await;
        if record.cost_usd > 0.0 && !record.is_retryable() && bytes.len() <= MAX_RECENT_BYTES {
            *made = Some(bytes);
        }
        history.close().await;
        if let Some(object) = parcel.object {
            broker.discard(&object).await;
        }
        Handled::Stored
    }

    fn made(&self, key: &str) -> Made {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, made)) = recent.iter().find(|(known, _)| known == key) {
            return made.clone();
        }
        recent.push_front((key.to_owned(), Made::default()));
        recent.truncate(RECENT_JOBS);
        recent[0].1.clone()
    }

    fn record(&self, job: &[u8], history: Arc<History>, is_given_up: bool) -> Record {
        let (document, previous, terms) = match job::decode(job) {
            Ok(job) => job,
            Err(error) => return self.failure("", &format!("the job cannot be read: {error}")),
        };
        if is_given_up {
            let deaths = MAX_DEATHS_ALONE + 1;
            let message = format!("{deaths} workers died on this document; run `extract` on it to see why");
            tracing::warn!(document = document.id, "{message}");
            return Record { document_hash: document.hash(), ..self.failure(&document.id, &message) };
        }
        let task = match terms.map(|terms| terms.applied_to(&self.task, &self.cascade)).transpose() {
            Ok(task) => task,
            Err(cause) => return self.failure(&document.id, &cause),
        };
        let mut options = Options::default();
        // Keeping an answer takes two trips to the broker, which a free one is not worth.
        let mut tiers = std::iter::once(self.cascade.first_tier()).chain(self.cascade.upper_tier());
        if tiers.any(|tier| tier.prices() != Prices::default()) {
            options.journal = Some(history);
        }
        // An outage is not waited out here, since another worker's tier may be up.
        let batch = Batch::new(&self.cascade, task.as_ref().unwrap_or(&self.task))
            .with_options(options)
            .with_outage_wait(Duration::ZERO);
        let input = Input::by_id(self.reader.finish(document));
        batch
            .resume(&input, previous)
            .map_or_else(|error| self.failure(&input.id, &error.to_string()), |done| done.record)
    }

    fn failure(&self, id: &str, message: &str) -> Record {
        let violations = vec![Violation::new(rules::INTERNAL_ERROR, "", message)];
        Record { violations, ..Record::bad_input(&self.task, id, message) }
    }
}

/// All workers of one task share it.
pub(super) fn consumer_name(task: &Task) -> String {
    format!("{}-{}", job::FORMAT, &task.id().hash[..24])
}
