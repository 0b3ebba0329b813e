//! Exact binomial probabilities, and shares with their intervals.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

/// The chance of at most `errors` in `trials` that each err with probability `rate`.
pub(super) fn at_most(errors: usize, trials: usize, rate: f64) -> f64 {
    if errors >= trials {
        return 1.0;
    }
    // Terms are kept as logarithms: the first underflows long before the sum does.
    let log_odds = (rate / (1.0 - rate)).ln();
    let mut log_term = trials as f64 * (-rate).ln_1p();
    let mut sum = log_term.exp();
    for count in 0..errors {
        log_term += ((trials - count) as f64 / (count + 1) as f64).ln() + log_odds;
        sum += log_term.exp();
    }
    sum.min(1.0)
}

/// The highest rate at which so few errors still have probability `level` (Clopper and Pearson's bound).
pub(super) fn upper_bound(errors: usize, trials: usize, level: f64) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        *(if at_most(errors, trials, middle) > level { &mut low } else { &mut high }) = middle;
    }
    high
}

/// A count out of a total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// The part.
    pub count: usize,
    /// The whole.
    pub of: usize,
}

impl Share {
    pub(crate) fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.of += other.of;
    }

    pub(crate) fn add(&mut self, counts: bool) {
        self.count += usize::from(counts);
        self.of += 1;
    }

    /// From 0 to 1; `None` for a share of nothing.
    pub fn rate(self) -> Option<f64> {
        (self.of > 0).then(|| self.count as f64 / self.of as f64)
    }

    /// The exact two-sided 95% interval.
    pub fn interval(self) -> [f64; 2] {
        [1.0 - upper_bound(self.of - self.count, self.of, 0.025), upper_bound(self.count, self.of, 0.025)]
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Share", 3)?;
        object.serialize_field("count", &self.count)?;
        object.serialize_field("of", &self.of)?;
        object.serialize_field("rate", &self.rate())?;
        object.end()
    }
}

impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rate() {
            Some(rate) => write!(formatter, "{} ({}/{})", percent(rate), self.count, self.of),
            None => formatter.write_str("-"),
        }
    }
}

pub(super) fn percent(rate: f64) -> String {
    format!("{:.1}%", 100.0 * rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_known_binomial_values() {
        assert!((at_most(3, 10, 0.5) - 176.0 / 1024.0).abs() < 1e-12);
        assert!((at_most(50_000, 100_001, 0.5) - 0.5).abs() < 1e-6);
        let rounded = |count, of| Share { count, of }.interval().map(|bound| (bound * 1e4).round() / 1e4);
        assert_eq!(rounded(5, 100), [0.0164, 0.1128]);
        assert_eq!(rounded(0, 10), [0.0, 0.3085]);
        assert_eq!(rounded(0, 0), [0.0, 1.0]);
    }
}
