//! The report on a run: paths by task and day, broken rules, and costs.

use std::collections::BTreeMap;
use std::{fmt, io};

use jiff::civil::Date;
use jiff::tz::Offset;
use serde::Serialize;

use super::pricing::{Meter, Pricing, Rates};
use super::statistics::percent;
use super::table::{Table, dollars};
use super::tally::{ENDINGS, Tally};
use crate::cascade::Record;

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    format: u32,
    pub(super) total: Tally,
    cost_per_accepted_usd: Option<f64>,
    pub(super) days: Vec<Day>,
    pub(super) pricing: Pricing,
}

/// One task's records of one day, in UTC.
#[derive(Debug, Serialize)]
pub(super) struct Day {
    pub task: String,
    pub day: Date,
    #[serde(flatten)]
    pub tally: Tally,
}

/// What a table calls its rates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wording {
    /// With the symbols and formulas of the manual.
    Formulas,
    Plain,
}

impl Report {
    const FORMAT: u32 = 1;

    /// Reads records one at a time. The rates in `given` replace the run's own.
    pub fn new(records: impl Iterator<Item = io::Result<Record>>, given: Rates) -> io::Result<Self> {
        let (mut total, mut meter) = (Tally::default(), Meter::default());
        let mut days: BTreeMap<_, Tally> = BTreeMap::new();
        for record in records {
            let record = record?;
            total.add(&record);
            meter.add(&record);
            days.entry((record.task.name.clone(), Offset::UTC.to_datetime(record.time).date()))
                .or_default()
                .add(&record);
        }
        Ok(Self {
            format: Self::FORMAT,
            cost_per_accepted_usd: total.cost_per_accepted(),
            total,
            days: days.into_iter().map(|((task, day), tally)| Day { task, day, tally }).collect(),
            pricing: Pricing::new(meter.rates(given)),
        })
    }

    pub(super) fn headlines(&self) -> [(&'static str, String); 5] {
        [
            ("documents", self.total.documents().to_string()),
            ("accepted", self.total.accepted.to_string()),
            ("accepted locally", self.total.accepted_locally.to_string()),
            ("cost", dollars(self.total.cost_usd)),
            ("cost per accepted answer", or_dash(self.cost_per_accepted_usd, dollars)),
        ]
    }

    pub(super) fn paths(&self) -> Table {
        let header = ["task", "day (UTC)"].into_iter().chain(ENDINGS).chain(["cost per accepted"]);
        let mut table = Table { names: 2, ..Table::new("Paths", header) };
        for Day { task, day, tally } in &self.days {
            let counts = ENDINGS.map(|ending| tally.ended(ending).to_string());
            table.row(
                task,
                [day.to_string()].into_iter().chain(counts).chain([or_dash(tally.cost_per_accepted(), dollars)]),
            );
        }
        table
    }

    /// From the most often broken.
    pub(super) fn rule_counts(&self) -> Vec<(&str, usize)> {
        let mut counts: Vec<_> = self.total.rules.iter().map(|(rule, &count)| (rule.as_str(), count)).collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }

    pub(super) fn rules(&self) -> Table {
        let mut table = Table::new("Broken rules", ["rule", "times", "per 100 calls"]);
        for (rule, count) in self.rule_counts() {
            table.row(rule, [count.to_string(), or_dash(self.total.per_100_calls(rule), |rate| format!("{rate:.1}"))]);
        }
        table
    }

    pub(super) fn policies(&self) -> Table {
        let title =
            self.pricing.rates.calls.map_or("Policies".into(), |calls| format!("Policies for {calls} documents"));
        let mut table = Table::new(title, ["policy", "cost"]);
        for (policy, cost) in self.pricing.policies() {
            table.row(policy, [or_dash(cost, dollars)]);
        }
        table
    }

    pub(super) fn rates(&self, wording: Wording) -> Table {
        let name = |formula, plain| if wording == Wording::Formulas { formula } else { plain };
        let Pricing { rates, blended_cost, break_even, .. } = self.pricing;
        let mut table = Table::new("Rates", ["rate", "value"]);
        let unknown =
            |value: Option<String>, option: &str| [value.unwrap_or_else(|| format!("unknown: give --{option}"))];
        table.row(
            name("small model, a document (c_s)", "One document costs the first tier"),
            unknown(rates.small_cost.map(dollars), "small-cost"),
        );
        table.row(
            name("reshape, a document", "One reshape costs"),
            unknown(rates.reshape_cost.map(dollars), "reshape-cost"),
        );
        table.row(
            name("flagship, a document (c_l)", "One document costs the upper tier"),
            unknown(rates.flagship_cost.map(dollars), "flagship-cost"),
        );
        table.row(
            name("failing as drafted", "Drafts that fail as they are"),
            unknown(rates.failing.map(exact_percent), "failing"),
        );
        table.row(name("reshaped", "Drafts that are reshaped"), [exact_percent(rates.reshaped.unwrap_or(0.0))]);
        table.row(
            name("escalated, or would be (f)", "Documents that go up, or would"),
            unknown(rates.escalated.map(exact_percent), "escalated"),
        );
        table.row(
            name("of those, failing too (e)", "Of those, the ones that fail there too"),
            [rates.escalated_failing.map_or("taken as 0%".into(), exact_percent)],
        );
        table.row(
            name("blended cost, (c_s + f·c_l) / (1 − f·e)", "One accepted answer costs, with both tiers"),
            [or_dash(blended_cost, dollars)],
        );
        table.row(
            name(
                "break-even, f < 1 − c_s/c_l",
                "Two tiers are cheaper than the upper one alone while the share that goes up is under",
            ),
            [or_dash(break_even, percent)],
        );
        table
    }
}

fn exact_percent(rate: f64) -> String {
    format!("{}%", (rate * 1e4).round() / 100.0)
}

pub(super) fn or_dash(value: Option<f64>, print: impl Fn(f64) -> String) -> String {
    value.map_or("-".into(), print)
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.total.documents() > 0 {
            let [(name, count), rest @ ..] = self.headlines();
            let mut run = Table::new("Run", [name.to_owned(), count]);
            rest.into_iter().for_each(|(name, value)| run.row(name, [value]));
            run.fmt(formatter)?;
        }
        write!(formatter, "{}{}{}{}", self.paths(), self.rules(), self.policies(), self.rates(Wording::Formulas))
    }
}
