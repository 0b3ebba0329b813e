//! Takes jobs, stores their records, and only then acknowledges them.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{AckKind, Message};
use futures_util::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::{RwLock, Semaphore};

use super::{Broker, job};
use crate::cascade::{Cascade, Record};
use crate::document::Reader;
use crate::lint::{Violation, rules};
use crate::task::Task;

/// A document is given up once this many workers have died with nothing else in hand.
const MAX_DEATHS_ALONE: u32 = 2;
/// A worker whose first tier is down leaves a job to others, up to this delivery.
const MAX_HANDED_BACK: i64 = 3;
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);
const PULL_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Worker {
    broker: Arc<Broker>,
    cascade: Cascade,
    task: Task,
    reader: Reader,
    /// A job that may have killed a worker runs alone, so that a second death is its own and blames no neighbour.
    floor: RwLock<()>,
}

/// Kept only for a job that is delivered more than once.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Tries {
    /// How often it was begun alone and not finished.
    deaths: u32,
    /// The last delivery that a live worker handed back.
    handed_back: i64,
}

enum Handled {
    Stored,
    HandedBack,
}

impl Worker {
    pub fn new(broker: Arc<Broker>, cascade: Cascade, task: Task, reader: Reader) -> Self {
        Self { broker, cascade, task, reader, floor: RwLock::new(()) }
    }

    /// Works until `stop`, then finishes the jobs in hand.
    pub async fn run(self: Arc<Self>, ack_wait: Duration, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (mut consumer, stop) = (self.consumer(ack_wait).await?, stop.shared());
        let (width, id) = (self.cascade.concurrency(), self.task.id());
        let slots = Arc::new(Semaphore::new(width));
        eprintln!("ready for {} {} ({}), {width} at a time", id.name, id.version, &id.hash[..12]);
        loop {
            // Ask only for what can start now: a job that waited here would be lost to an idle worker.
            tokio::select! { biased; () = stop.clone() => break, free = slots.acquire() => drop(free?) }
            if self.pull(&consumer, &slots).await.is_err() {
                tokio::time::sleep(PULL_TIME).await;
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
        Ok(self.broker.stores.jobs.get_or_create_consumer(&name, config).await?)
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
        if is_done().await {
            return Handled::Stored;
        }
        let mut tries = if delivery > 1 { self.tries(key).await } else { Tries::default() };
        let (is_suspect, deaths) = (delivery > tries.handed_back + 1, tries.deaths);
        let _floor = match is_suspect {
            true => (None, Some(self.floor.write().await)),
            false => (Some(self.floor.read().await), None),
        };
        if is_suspect {
            if is_done().await {
                return Handled::Stored;
            }
            tries.deaths += 1;
            self.note(key, &tries).await;
        }
        // Without its object a job can only be dropped; the submitter then offers it again.
        let Some(parcel) = broker.unpack(message.headers.as_ref(), &message.payload).await else {
            return Handled::Stored;
        };

        let (worker, payload) = (self.clone(), parcel.payload);
        let record = tokio::task::spawn_blocking(move || worker.record(&payload, deaths >= MAX_DEATHS_ALONE)).await;
        let record =
            record.unwrap_or_else(|_| self.failure("", "rightshape failed on this document; please report it"));
        let is_outage = |violation: &Violation| violation.rule == rules::TIER_UNAVAILABLE;
        if delivery <= MAX_HANDED_BACK && record.violations.first().is_some_and(is_outage) {
            eprintln!("{}: handed back: {}", record.id, record.violations[0].message);
            self.note(key, &Tries { deaths, handed_back: delivery }).await;
            return Handled::HandedBack;
        }
        broker.put_once(&subject, &serde_json::to_vec(&record).expect("a record is JSON")).await;
        if let Some(object) = parcel.object {
            broker.discard(&object).await;
        }
        Handled::Stored
    }

    fn record(&self, job: &[u8], is_given_up: bool) -> Record {
        let document = match job::decode(job) {
            Ok(document) => document,
            Err(error) => return self.failure("", &format!("the job cannot be read: {error}")),
        };
        if is_given_up {
            let deaths = MAX_DEATHS_ALONE + 1;
            let message = format!("{deaths} workers died on this document; run `extract` on it to see why");
            eprintln!("{}: {message}", document.id);
            return Record { document_hash: document.hash(), ..self.failure(&document.id, &message) };
        }
        match self.reader.finish(document) {
            Ok(document) => self.cascade.extract(&self.task, &document),
            Err(error) => Record::bad_input(&self.task, &error.id, &error.message),
        }
    }

    fn failure(&self, id: &str, message: &str) -> Record {
        let violations = vec![Violation::new(rules::INTERNAL_ERROR, "", message)];
        Record { violations, ..Record::bad_input(&self.task, id, message) }
    }

    async fn tries(&self, key: &str) -> Tries {
        let stored = self.broker.patiently(|| async { Ok(self.broker.stores.tries.get(key).await?) }).await;
        stored.and_then(|stored| serde_json::from_slice(&stored).ok()).unwrap_or_default()
    }

    async fn note(&self, key: &str, tries: &Tries) {
        self.broker
            .patiently(|| async { Ok(self.broker.stores.tries.put(key, serde_json::to_vec(tries)?.into()).await?) })
            .await;
    }
}

/// All workers of one task share it.
pub(super) fn consumer_name(task: &Task) -> String {
    format!("{}-{}", job::FORMAT, &task.id().hash[..24])
}
