//! The progress bar and the closing count, both on standard error.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cascade::{Alert, Path, Record};

pub(super) struct Progress {
    /// It hides itself unless standard error is a terminal.
    bar: ProgressBar,
    accepted: BTreeMap<Path, u64>,
    failed: u64,
    done_before: u64,
    spent: f64,
}

impl Progress {
    pub fn new(total: Option<u64>) -> Self {
        let (bar, template) = match total {
            Some(total) => (ProgressBar::new(total), "{bar:24} {pos}/{len}, {eta} left  {wide_msg}"),
            None => (ProgressBar::no_length(), "{spinner} {pos}  {wide_msg}"),
        };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self { bar, accepted: BTreeMap::new(), failed: 0, done_before: 0, spent: 0.0 }
    }

    pub fn alert_printer(&self) -> impl Fn(&Alert) + Send + Sync + 'static {
        let bar = self.bar.clone();
        move |alert| bar.suspend(|| eprintln!("alert: {alert}"))
    }

    pub fn count(&mut self, record: &Record, is_new: bool) {
        match record.is_accepted() {
            true => *self.accepted.entry(record.path).or_default() += 1,
            false => self.failed += 1,
        }
        self.bar.inc(1);
        if is_new {
            self.spent += record.cost_usd;
        } else {
            self.done_before += 1;
            self.bar.reset_eta();
        }
        self.bar.set_message(self.tally());
    }

    pub fn documents(&self) -> u64 {
        self.bar.position()
    }

    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    /// Says whether every document was accepted.
    pub fn finish(self, with_count: bool) -> bool {
        self.bar.finish_and_clear();
        if with_count {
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
