//! The progress bar and the closing count, both on standard error.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};

use crate::cascade::{Alert, Path, Record};
use crate::lint::rules;
use crate::run::{Namesake, Outcome};

pub(super) struct Progress {
    /// It hides itself unless standard error is a terminal.
    bar: ProgressBar,
    accepted: BTreeMap<Path, u64>,
    failed: u64,
    done_before: u64,
    spent: f64,
    /// For each outage or cap, how many documents it stopped and what it said of the first.
    stopped: BTreeMap<String, (u64, String)>,
    /// For each reason, how many parts of files were passed over.
    passed_over: BTreeMap<crate::document::Reason, u64>,
    /// How many documents came under a known name, and the id of the first.
    namesakes: BTreeMap<Namesake, (u64, String)>,
}

impl Progress {
    pub fn new(total: Option<u64>) -> Self {
        let (bar, template) = match total {
            Some(total) => (ProgressBar::new(total), "{bar:24} {pos}/{len}{time_left}  {wide_msg}"),
            None => (ProgressBar::no_length(), "{spinner} {pos}  {wide_msg}"),
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        bar.set_style(style.with_key("time_left", time_left));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        let (accepted, stopped, namesakes, passed_over) = Default::default();
        Self { bar, accepted, failed: 0, done_before: 0, spent: 0.0, stopped, namesakes, passed_over }
    }

    pub fn alert_printer(&self) -> impl Fn(&Alert) + Send + Sync + 'static {
        let bar = self.bar.clone();
        move |alert| bar.suspend(|| eprintln!("alert: {alert}"))
    }

    pub fn count_outcome(&mut self, outcome: &Outcome) {
        if let Some(warning) = &outcome.warning {
            self.suspend(|| eprintln!("warning: {warning}"));
        }
        if let Some(namesake) = outcome.namesake {
            self.namesakes.entry(namesake).or_insert_with(|| (0, outcome.record.id.clone())).0 += 1;
        }
        self.add(&outcome.record, outcome.is_new, outcome.cost_usd);
    }

    pub fn count(&mut self, record: &Record, is_new: bool) {
        self.add(record, is_new, record.cost_usd);
    }

    fn add(&mut self, record: &Record, is_new: bool, cost: f64) {
        if let Some(stop) = record.violations.iter().find(|violation| violation.is_retryable()) {
            self.stopped.entry(stop.rule.clone()).or_insert_with(|| (0, stop.message.clone())).0 += 1;
        }
        record.passed_over.iter().for_each(|part| *self.passed_over.entry(part.reason).or_default() += 1);
        match record.is_accepted() {
            true => *self.accepted.entry(record.path).or_default() += 1,
            false => self.failed += 1,
        }
        // A run may go back to documents that are no longer among its inputs.
        if self.is_complete() {
            self.bar.inc_length(1);
        }
        self.bar.inc(1);
        if is_new {
            self.spent += cost;
        } else {
            self.done_before += 1;
            self.bar.reset_eta();
        }
        if !self.bar.is_hidden() {
            self.bar.set_message(self.tally());
        }
    }

    pub fn documents(&self) -> u64 {
        self.bar.position()
    }

    pub fn is_complete(&self) -> bool {
        self.bar.length() == Some(self.bar.position())
    }

    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    /// Says whether every document was accepted.
    pub fn finish(self, with_count: bool) -> bool {
        self.bar.finish_and_clear();
        for (namesake, (count, id)) in &self.namesakes {
            let (id, more) = (id.replace(char::is_control, " "), if *count > 1 { ", …" } else { "" });
            match namesake {
                Namesake::Replaced => eprintln!("{count} replaced an earlier version: {id}{more}"),
                Namesake::Kept => eprintln!("{count} new under a known name, whose earlier record stays: {id}{more}"),
            }
        }
        if with_count {
            for (rule, (count, message)) in &self.stopped {
                let remedy = match rule.as_str() {
                    rules::SPEND_CAPPED => "; the spending cap is --max-spend or --max-daily-spend",
                    rules::TOKEN_CAPPED => "; the token cap is --max-document-tokens",
                    _ => "",
                };
                eprintln!("{count} stopped as {rule}: {message}{remedy}");
            }
            if !self.passed_over.is_empty() {
                let counts: Vec<_> =
                    self.passed_over.iter().map(|(reason, count)| format!("{count} as {reason}")).collect();
                eprintln!("parts of files passed over: {}; see `passed_over` in the records", counts.join(", "));
            }
            let before =
                if self.done_before > 0 { format!(" ({} done before)", self.done_before) } else { String::new() };
            let noun = if self.documents() == 1 { "document" } else { "documents" };
            eprintln!(
                "{} {noun}{before} in {:.1} s: {}",
                self.documents(),
                self.bar.elapsed().as_secs_f64(),
                self.tally()
            );
        }
        self.failed == 0
    }

    fn tally(&self) -> String {
        let paths: String = self.accepted.iter().map(|(path, count)| format!("{count} {}, ", path.as_str())).collect();
        format!("{paths}{} failed, ${:.4} spent", self.failed, self.spent)
    }
}

/// Until a document is done there is no estimate, and "0s left" would look like a hang.
fn time_left(state: &ProgressState, out: &mut dyn fmt::Write) {
    if !state.eta().is_zero() {
        let _ = write!(out, ", {:#} left", HumanDuration(state.eta()));
    }
}
