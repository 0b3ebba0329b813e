//! Two paid tiers that misbehave on a schedule, and keep their own bill.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::orders::number_in;
use crate::remote::mock::{Api, Mock, Received, Reply};
use crate::serve::wait_until;

const TIMEOUT: Duration = Duration::from_secs(3);
/// One call to each tier can be between the socket and the disk when a process dies.
const CALLS_AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    RateLimit,
    ServerError,
    HangUp,
    TimeOut,
    /// The request is held until the test has done its worst: a kill, or the loss of the broker.
    Stall,
}

#[derive(Default)]
pub struct Books {
    /// One for each request to come.
    pub faults: VecDeque<Fault>,
    pub bill: f64,
    pub is_stalled: bool,
    /// The mark of each answer that was given, by tier and order.
    answered: BTreeMap<(&'static str, u64), String>,
    pub paid_twice: Vec<(&'static str, u64)>,
    requests: usize,
}

pub struct Provider {
    tiers: [(&'static str, Mock); 2],
    books: Arc<Mutex<Books>>,
}

impl Provider {
    /// The first tier gets every third order wrong.
    pub fn start() -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let tier = |name| {
            let books = books.clone();
            (name, Mock::start(Api::Compatible, move |request| answer(name, request, &books)))
        };
        Self { tiers: [tier("small"), tier("big")], books }
    }

    pub fn models(&self) -> String {
        let keys = format!("retries = 1\nconcurrency = 1\ntimeout_seconds = {}\n", TIMEOUT.as_secs());
        self.tiers
            .iter()
            .map(|(name, mock)| mock.toml(name) + &keys + "prices = { input = 100.0, output = 1.0 }\n")
            .collect()
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    /// After a kill: the answers that never reached a file in `folder` may be asked for again.
    pub fn forgive_those_on_their_way(&self, folder: &Path) {
        let lost = self.forgive_those_not_in(folder);
        assert!(lost <= CALLS_AT_ONCE, "{lost} answers were only in memory");
    }

    pub fn forgive_those_not_in(&self, folder: &Path) -> usize {
        let (kept, mut books) = (contents(folder), self.books());
        let before = books.answered.len();
        books.answered.retain(|_, mark| kept.contains(&**mark));
        before - books.answered.len()
    }
}

fn contents(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| contents(&entry.path())).collect(),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned(),
    }
}

/// Every byte is a token, and a request that gets no answer is billed in full.
fn answer(tier: &'static str, request: &Received, shared: &Mutex<Books>) -> Reply {
    let (number, input) = (number_in(request), request.prompt().len() as u64);
    let mut books = shared.lock().unwrap();
    let fault = books.faults.pop_front().unwrap_or(Fault::None);
    let output = match fault {
        Fault::RateLimit => return Reply::error(429, "rate_limit_error", "Slow down").header("retry-after-ms", "1"),
        Fault::ServerError => return Reply::error(503, "server_error", "Down").header("retry-after-ms", "1"),
        Fault::None => 20,
        _ => request.body["max_tokens"].as_u64().unwrap(),
    };
    books.bill += (input * 100 + output) as f64 / 1e6;
    if books.answered.contains_key(&(tier, number)) {
        books.paid_twice.push((tier, number));
    }
    match fault {
        Fault::TimeOut => Reply::hang_up().after(2 * TIMEOUT),
        Fault::Stall => {
            books.is_stalled = true;
            drop(books);
            wait_until(|| !shared.lock().unwrap().is_stalled);
            Reply::hang_up()
        }
        Fault::None => {
            books.requests += 1;
            let mark = format!("answer-{}-end", books.requests);
            books.answered.insert((tier, number), mark.clone());
            let number = if tier == "small" && number % 3 == 0 { 777 } else { number };
            Reply::text(format!("{mark}\n{{\"number\": {number}}}")).usage(input, output)
        }
        _ => Reply::hang_up(),
    }
}
