//! The caps and the kill switch of all workers, in one entry of the key-value store.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use async_nats::jetstream::kv::{Operation, UpdateErrorKind};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::Broker;
use crate::policy::ledger::{Ledger, LedgerStore};

const KEY: &str = "fleet";
const FORMAT: u32 = 1;
const WRITES_KEPT: usize = 64;

/// Its methods block, so call them off the async threads.
pub(crate) struct Fleet {
    broker: Arc<Broker>,
    runtime: Handle,
    /// The mark and the spending of the entry as this process last wrote it. Its threads take turns, since they
    /// would only make each other's writes fail.
    last: Mutex<Option<(u32, f64)>>,
    /// The day's spending as this process last saw it, for an entry that the broker has lost.
    last_day: Mutex<Option<(jiff::civil::Date, f64)>>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct State {
    format: u32,
    pub ledger: Ledger,
    /// Why each tripped switch tripped, by its name.
    pub tripped: BTreeMap<String, String>,
    /// Marks of the latest writes: after a lost reply, they tell whether a write took place.
    writes: VecDeque<u32>,
    /// Tells this entry from one that the broker has lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<u32>,
    /// How much of the spending workers have carried over from a lost entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    carried: Option<f64>,
}

impl State {
    pub fn reset_spending(&mut self) {
        (self.ledger.committed, self.ledger.dearest, self.carried) = (0.0, None, Some(f64::MAX));
        self.ledger.day = None;
    }

    /// Every worker that knew a lost entry brings what it saw spent there, and the highest sum counts.
    fn carry_over(&mut self, last: Option<(u32, f64)>, is_new: bool) {
        // A worker of the first release drops the mark when it writes.
        let mark = *self.mark.get_or_insert_with(|| match last {
            Some((mark, _)) if !is_new => mark,
            _ => fastrand::u32(..),
        });
        let carried = self.carried.unwrap_or(0.0);
        if let Some((_, spent)) = last.filter(|&(lost, spent)| lost != mark && spent > carried) {
            self.ledger.committed += spent - carried;
            self.carried = Some(spent);
        }
    }
}

impl Fleet {
    pub fn new(broker: Arc<Broker>, runtime: Handle) -> Self {
        Self { broker, runtime, last: Mutex::new(None), last_day: Mutex::new(None) }
    }

    pub fn state(&self) -> io::Result<State> {
        Ok(self.runtime.block_on(self.read())?.0)
    }

    /// Compare and swap, until it holds.
    pub fn change(&self, mut change: impl FnMut(&mut State)) -> io::Result<()> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let mut last_day = self.last_day.lock().unwrap_or_else(PoisonError::into_inner);
        let mark = fastrand::u32(..);
        self.runtime.block_on(async {
            loop {
                let (mut state, revision) = self.read().await?;
                if state.writes.contains(&mark) {
                    *last = state.mark.map(|mark| (mark, state.ledger.committed));
                    return Ok(());
                }
                state.carry_over(*last, revision == 0);
                if last.is_some_and(|(lost, _)| state.mark != Some(lost)) && *last_day > state.ledger.day {
                    state.ledger.day = *last_day;
                }
                change(&mut state);
                state.format = FORMAT;
                state.writes.push_front(mark);
                state.writes.truncate(WRITES_KEPT);
                let value = serde_json::to_vec(&state)?;
                if value.len() >= self.broker.context.client().server_info().max_payload {
                    return Err(io::Error::other("they outgrew the broker's max_payload; lower --window"));
                }
                let pause = match self.broker.stores.state.update(KEY, value.into(), revision).await {
                    Ok(_) => {
                        *last_day = state.ledger.day;
                        *last = state.mark.map(|mark| (mark, state.ledger.committed));
                        return Ok(());
                    }
                    Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => fastrand::u64(..4),
                    Err(_) => 500,
                };
                tokio::time::sleep(Duration::from_millis(pause)).await;
            }
        })
    }

    async fn read(&self) -> io::Result<(State, u64)> {
        let entry = self.broker.patiently(|| async { Ok(self.broker.stores.state.entry(KEY).await?) }).await;
        let revision = entry.as_ref().map_or(0, |entry| entry.revision);
        let state: State = match entry.filter(|entry| entry.operation == Operation::Put) {
            Some(entry) => serde_json::from_slice(&entry.value)?,
            None => State::default(),
        };
        if state.format > FORMAT {
            return Err(io::Error::other("a newer release keeps this fleet's caps; upgrade rightshape"));
        }
        Ok((state, revision))
    }
}

/// The folder differs from machine to machine.
fn name_of(switch: &Path) -> String {
    switch.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl LedgerStore for Fleet {
    fn update(&self, change: &mut dyn FnMut(&mut Ledger)) -> io::Result<()> {
        self.change(|state| change(&mut state.ledger))
    }

    fn is_tripped(&self, switch: &Path) -> bool {
        self.state().is_ok_and(|state| state.tripped.contains_key(&name_of(switch)))
    }

    fn trip(&self, switch: &Path, reason: &str) -> io::Result<()> {
        self.change(|state| drop(state.tripped.insert(name_of(switch), reason.to_owned())))
    }

    fn reset(&self, switch: &Path) -> io::Result<()> {
        self.change(|state| drop(state.tripped.remove(&name_of(switch))))
    }

    fn reset_condition(&self, _switch: &Path) -> String {
        "`rightshape fleet --reset-kill-switch` is run".into()
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "${:.4} is counted against the spending cap", self.ledger.committed.max(0.0))?;
        if let Some((day, committed)) = self.ledger.day {
            write!(formatter, ", ${:.4} of it on {day}", committed.max(0.0))?;
        }
        for (task, window) in &self.ledger.windows {
            let percent = window.asking_share() * 100.0;
            write!(formatter, "\n{task}: {percent:.0}% of the latest documents failed on content")?;
        }
        self.tripped
            .iter()
            .try_for_each(|(name, reason)| write!(formatter, "\nkill switch `{name}` is tripped: {reason}"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn format_1_reads_and_writes_back() {
        let stored = r#"{"format":1,"ledger":{"windows":{"receipt":{"recent":[[true,false]],"over_for":1,"quiet_for":2}},"committed":0.5,"dearest":0.1},"tripped":{"stop":"why"},"writes":[7]}"#;
        let state: super::State = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&state).unwrap(), stored);
    }
}
