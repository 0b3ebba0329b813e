//! Seeded schedules of faults over `extract`, `serve` and the queue.
//!
//! Whatever happens, each document has one current record, none that was accepted is lost, no answer that arrived is
//! paid for again, and the provider's own bill stays under the cap. `office` adds what people do to files and records.
//! `RIGHTSHAPE_SEEDS=0..1000` runs more seeds.

mod office;
mod provider;
mod ways;

use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};

use fastrand::Rng;
use rightshape::cascade::for_each;

use self::provider::{Fault, Provider};
use self::ways::{Extract, Queue, Serve, Way};
use crate::cascade::command::Desk;
use crate::orders::{SCHEMA, accepted, order};

const ORDERS: Range<u64> = 1..9;
/// In blocks. On less, the store cannot even be opened, and a server does not start.
const SMALLEST_DISK: u32 = 300;
const ROUNDS_WITH_FAULTS: usize = 4;

/// What is wrong during one go at the documents, besides the provider's faults.
#[derive(Debug, Default)]
struct Round {
    /// The disk is full once a file has this many blocks.
    disk: Option<u32>,
    is_share_away: bool,
    has_absolute_paths: bool,
    /// What the queue loses when a request stalls: its worker, its submitter or its broker.
    victim: u8,
}

fn run<W: Way>(seed: u64) {
    let (mut random, provider) = (Rng::with_seed(seed), Provider::start());
    let cap = 0.3 + 3.0 * random.f64();
    let Some(mut way) = W::start(format!("--model small --escalate-to big --max-spend {cap}")) else { return };
    prepare(way.desk(), &provider);
    let mut kept = Vec::new();
    for number in 0.. {
        assert!(number < 60, "the run does not end");
        let round = if number < ROUNDS_WITH_FAULTS { draw(&mut random, &provider) } else { Round::default() };
        let (share, away) = (way.desk().path().join("share"), way.desk().path().join("away"));
        if round.is_share_away {
            std::fs::rename(&share, &away).unwrap();
        }
        let starts_afresh = way.go(&round, &provider);
        if round.is_share_away {
            std::fs::rename(&away, &share).unwrap();
        }

        let mut books = provider.books();
        books.faults.clear();
        assert!(books.bill <= cap, "${} was billed under a cap of ${cap} in {round:?}", books.bill);
        assert_eq!(books.paid_twice, [], "in {round:?} of seed {seed}");
        if starts_afresh {
            books.bill = 0.0;
        }
        let now = accepted(way.desk());
        assert!(kept.iter().all(|number| now.contains(number)), "{kept:?} became {now:?} in {round:?}");
        assert!(way.desk().current().len() <= ORDERS.count() && now.is_sorted_by(|a, b| a < b), "{now:?} in {round:?}");
        kept = now;
        if number >= ROUNDS_WITH_FAULTS && kept.len() == ORDERS.count() {
            break;
        }
    }
}

fn prepare(desk: &Desk, provider: &Provider) {
    desk.write("models.toml", &provider.models());
    desk.write("order.json", SCHEMA);
    desk.write("run.jsonl", "");
    ORDERS.for_each(|number| desk.write(&format!("share/{number}.txt"), &order(number)));
    desk.write("list.csv", &ORDERS.fold("file\n".into(), |rows: String, number| format!("{rows}share/{number}.txt\n")));
}

fn draw(random: &mut Rng, provider: &Provider) -> Round {
    let fault = |_| match random.u32(..100) {
        0..8 => Fault::RateLimit,
        8..16 => Fault::ServerError,
        16..20 => Fault::HangUp,
        20..22 => Fault::TimeOut,
        22..36 => Fault::Stall,
        _ => Fault::None,
    };
    provider.books().faults = (0..8).map(fault).collect();
    Round {
        disk: (random.u32(..4) == 0).then(|| random.u32(SMALLEST_DISK..1200)),
        is_share_away: random.u32(..6) == 0,
        has_absolute_paths: random.bool(),
        victim: random.u8(..3),
    }
}

#[test]
fn nothing_is_lost_doubled_or_overspent_under_any_schedule() {
    let ways = [run::<Extract>, run::<Serve>, run::<Queue>];
    // Most of such a schedule is waiting.
    for_each_seed("0..9", 9, |seed| ways[seed as usize % ways.len()](seed));
}

#[test]
fn no_record_or_decision_is_lost_whatever_an_office_does() {
    for_each_seed("0..24", 2, office::run);
}

fn for_each_seed(usual: &str, at_once: usize, run: impl Fn(u64) + Sync + RefUnwindSafe) {
    let seeds = std::env::var("RIGHTSHAPE_SEEDS").unwrap_or(usual.into());
    let (from, to) = seeds.split_once("..").unwrap();
    let holds = |seed: u64| (seed, catch_unwind(|| run(seed)).is_ok());
    let mut failed = Vec::new();
    let Ok(()) = for_each(from.parse().unwrap()..to.parse().unwrap(), at_once, holds, |_, (seed, holds)| {
        failed.extend((!holds).then_some(seed));
        Ok::<_, std::convert::Infallible>(())
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
