//! Counts and times.

use serde::Serialize;

#[derive(PartialEq)]
pub enum Outcome {
    Passing,
    Refused(String),
    /// Each with the index of the instance.
    ValidRejected(usize),
    InvalidAccepted(usize),
}

impl Outcome {
    /// One line for the list of failures.
    pub fn line(&self, id: &str) -> Option<String> {
        let what = match self {
            Self::Passing => return None,
            Self::Refused(reason) => {
                let reason = reason.trim_start_matches("the mask cannot enforce ");
                format!("refused {}", reason.split([';', '\n']).next().unwrap_or_default())
            }
            Self::ValidRejected(index) => format!("valid instance {index} rejected"),
            Self::InvalidAccepted(index) => format!("invalid instance {index} accepted"),
        };
        Some(format!("{id}: {what}\n"))
    }
}

/// One engine on one schema. Times are in microseconds.
pub struct Run {
    pub outcome: Outcome,
    pub first_mask: f32,
    pub masks: Vec<f32>,
}

impl Run {
    /// The id, the first mask's time, and the count, sum and maximum of the masks' times.
    pub fn line(&self, id: &str) -> String {
        let (sum, max) = self.masks.iter().fold((0.0, 0f32), |(sum, max), &time| (sum + time, max.max(time)));
        format!("{id}\t{:.0}\t{}\t{sum:.0}\t{max:.0}\n", self.first_mask, self.masks.len())
    }
}

#[derive(Default, Serialize)]
struct Spread {
    mean: f64,
    p50: f64,
    p99: f64,
    max: f64,
}

impl Spread {
    fn of(samples: &mut [f32]) -> Self {
        samples.sort_unstable_by(f32::total_cmp);
        let rounded = |micros: f64| (micros * 1e3).round() / 1e3;
        let at = |percent: usize| {
            samples
                .get((samples.len() * percent).div_ceil(100).saturating_sub(1))
                .map_or(0.0, |&time| rounded(time.into()))
        };
        let sum: f64 = samples.iter().copied().map(f64::from).sum();
        Self { mean: rounded(sum / samples.len().max(1) as f64), p50: at(50), p99: at(99), max: at(100) }
    }

    fn cells(&self) -> String {
        format!("{:.2} / {:.2} / {:.1} / {:.0}", self.mean, self.p50, self.p99, self.max)
    }
}

#[derive(Default, Serialize)]
pub struct Tally {
    #[serde(skip)]
    name: &'static str,
    passing: usize,
    refused: usize,
    valid_rejected: usize,
    invalid_accepted: usize,
    mask_us: Spread,
    first_mask_us: Spread,
    setup_ms: f32,
    /// How much the process grew while the vocabulary was set up.
    setup_mb: Option<f64>,
    peak_cache_mb: Option<f64>,
    /// Of the whole process: run one engine alone for its own.
    peak_memory_mb: Option<f64>,
    #[serde(skip)]
    masks: Vec<f32>,
    #[serde(skip)]
    first_masks: Vec<f32>,
}

impl Tally {
    pub fn new(name: &'static str, setup_ms: f32, setup_mb: Option<f64>) -> Self {
        Self { name, setup_ms, setup_mb, ..Self::default() }
    }

    pub fn add(&mut self, run: Run, is_timed: bool, cache_bytes: Option<usize>) {
        *match run.outcome {
            Outcome::Passing => &mut self.passing,
            Outcome::Refused(_) => &mut self.refused,
            Outcome::ValidRejected(_) => &mut self.valid_rejected,
            Outcome::InvalidAccepted(_) => &mut self.invalid_accepted,
        } += 1;
        self.peak_cache_mb = cache_bytes.map(|bytes| (bytes as f64 / 1e6).max(self.peak_cache_mb.unwrap_or(0.0)));
        if is_timed {
            self.first_masks.push(run.first_mask);
            self.masks.extend(run.masks);
        }
    }
}

/// A figure from the process's status, where the system has one.
pub fn memory_mb(field: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

pub fn print(mut tallies: Vec<Tally>, json: bool) {
    let peak = memory_mb("VmHWM");
    let megabytes = |size: Option<f64>| size.map_or("-".into(), |size| format!("{size:.0} MB"));
    for tally in &mut tallies {
        (tally.mask_us, tally.first_mask_us) = (Spread::of(&mut tally.masks), Spread::of(&mut tally.first_masks));
        tally.peak_memory_mb = peak;
        let Tally { name, passing, refused, valid_rejected, invalid_accepted, setup_ms, .. } = tally;
        println!("{name}");
        println!(
            "  schemas: {passing} passing, {refused} refused, {valid_rejected} valid rejected, {invalid_accepted} invalid accepted"
        );
        println!("  mask, µs (mean / p50 / p99 / max):       {}", tally.mask_us.cells());
        println!("  first mask, µs (mean / p50 / p99 / max): {}", tally.first_mask_us.cells());
        println!(
            "  vocabulary: {setup_ms:.0} ms, {}; cache at most {}",
            megabytes(tally.setup_mb),
            megabytes(tally.peak_cache_mb)
        );
    }
    let (schemas, masks) = (tallies[0].first_masks.len(), tallies[0].masks.len());
    println!("timed: {masks} masks of the {schemas} schemas that every engine passes; peak memory {}", megabytes(peak));
    if json {
        let entries = tallies.iter().map(|tally| (tally.name.to_owned(), serde_json::json!(tally)));
        println!("{}", serde_json::Value::Object(entries.collect()));
    }
}
