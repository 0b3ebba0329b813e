//! What the earlier deliveries of a job left behind: deaths, hand-backs, and answers that were paid for.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::Broker;
use crate::store::Answers;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Tries {
    /// How often it was begun alone and not finished.
    pub deaths: u32,
    /// The last delivery that a live worker handed back.
    pub handed_back: i64,
    answers: BTreeMap<String, String>,
}

/// The entry of one job in the key-value store.
pub(super) struct History {
    broker: Arc<Broker>,
    runtime: Handle,
    key: String,
    tries: Mutex<Tries>,
}

impl History {
    pub async fn open(broker: &Arc<Broker>, key: &str, delivery: i64) -> Self {
        let mut tries = Tries::default();
        if delivery > 1 {
            let stored = broker.patiently(|| async { Ok(broker.stores.tries.get(key).await?) }).await;
            tries = stored.and_then(|stored| serde_json::from_slice(&stored).ok()).unwrap_or_default();
        }
        Self { broker: broker.clone(), runtime: Handle::current(), key: key.into(), tries: Mutex::new(tries) }
    }

    pub fn tries(&self) -> Tries {
        self.tries.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub async fn note(&self, change: impl FnOnce(&mut Tries)) {
        change(&mut self.tries.lock().unwrap_or_else(PoisonError::into_inner));
        let mut tries = self.tries();
        let entry = |tries: &Tries| serde_json::to_vec(tries).expect("numbers and strings are JSON");
        while entry(&tries).len() > self.broker.room_in_a_message() && tries.answers.pop_last().is_some() {}
        let put = || async { Ok(self.broker.stores.tries.put(&self.key, entry(&tries).into()).await?) };
        self.broker.patiently(put).await;
    }

    /// Once the record is stored. If this fails, the entry expires.
    pub async fn close(&self) {
        let Tries { deaths, handed_back, answers } = self.tries();
        if deaths > 0 || handed_back > 0 || !answers.is_empty() {
            let store = &self.broker.stores.tries;
            // NATS 2.9.10 goes on counting what is purged, so that is made small first.
            let _ = store.put(&self.key, "{}".into()).await;
            let _ = store.stream.purge().filter(format!("{}{}", store.prefix, self.key)).await;
        }
    }
}

impl std::fmt::Debug for History {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("History").field("key", &self.key).finish_non_exhaustive()
    }
}

/// These block, so call them off the async threads.
impl Answers for History {
    fn recall(&self, key: &str) -> io::Result<Option<String>> {
        Ok(self.tries().answers.remove(key))
    }

    fn remember(&self, key: &str, text: &str, _is_paid: bool) -> io::Result<()> {
        self.runtime.block_on(self.note(|tries| drop(tries.answers.insert(key.into(), text.into()))));
        Ok(())
    }
}
