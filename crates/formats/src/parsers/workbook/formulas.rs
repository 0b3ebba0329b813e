//! Whether a formula's saved value is true, in a workbook that asks to be calculated when it is opened.
//!
//! A program that cannot calculate saves 0, and one that fills a template keeps the template's values. Arithmetic, `SUM`
//! and `ROUND` are checked here. What is calculated only serves that check: the text never gets it.

use std::collections::BTreeMap;

use super::{Area, Position};

/// Brackets within brackets. Excel allows as many.
const MAX_DEPTH: usize = 64;
/// Half a cent: a writer may have rounded what it saved.
const TOLERANCE: f64 = 0.005_001;

/// The saved value of each cell that has one. `None` for text.
pub(super) type Values = BTreeMap<Position, Option<f64>>;

pub(super) fn is_true(formula: &str, saved: f64, values: &Values) -> bool {
    let formula = formula.replace(' ', "").to_uppercase();
    let mut reader = Reader { rest: formula.trim_start_matches('='), values, depth: 0 };
    match reader.sum() {
        Some(value) if reader.rest.is_empty() => (value - saved).abs() <= TOLERANCE,
        // Another value than 0 was put there by something that knew one.
        _ => saved != 0.0,
    }
}

struct Reader<'a> {
    rest: &'a str,
    values: &'a Values,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn takes(&mut self, mark: &str) -> bool {
        self.rest.strip_prefix(mark).inspect(|rest| self.rest = rest).is_some()
    }

    fn sum(&mut self) -> Option<f64> {
        let mut sum = self.product()?;
        loop {
            if self.takes("+") {
                sum += self.product()?;
            } else if self.takes("-") {
                sum -= self.product()?;
            } else {
                return Some(sum);
            }
        }
    }

    fn product(&mut self) -> Option<f64> {
        let mut product = self.factor()?;
        loop {
            if self.takes("*") {
                product *= self.factor()?;
            } else if self.takes("/") {
                product /= self.factor()?;
            } else if self.takes("%") {
                product /= 100.0;
            } else {
                return Some(product);
            }
        }
    }

    fn factor(&mut self) -> Option<f64> {
        let sign = if self.takes("-") { -1.0 } else { 1.0 };
        let word = self.word();
        if !self.takes("(") {
            let cell = || self.values.get(&super::position(word)?).copied().unwrap_or(Some(0.0));
            return Some(sign * word.parse().ok().or_else(cell)?);
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return None;
        }
        let mut arguments = vec![self.argument()?];
        while self.takes(",") {
            arguments.push(self.argument()?);
        }
        self.depth -= 1;
        let value = match (word, &arguments[..]) {
            ("", [value]) => *value,
            ("SUM", _) => arguments.iter().sum(),
            ("ROUND", [value, decimals]) => {
                let scale = 10_f64.powf(*decimals);
                (value * scale * (1.0 + 4.0 * f64::EPSILON)).round() / scale
            }
            _ => return None,
        };
        self.takes(")").then_some(sign * value)
    }

    /// A range counts as the sum of its numbers.
    fn argument(&mut self) -> Option<f64> {
        let start = self.rest;
        let word = self.word();
        let Some(area) = Area::named(word).filter(|area| word.contains(':') && area.first <= area.last) else {
            self.rest = start;
            return self.sum();
        };
        let inside = self.values.range(area.first..=area.last).filter(|(at, _)| area.contains(**at));
        Some(inside.filter_map(|(_, value)| *value).sum())
    }

    /// A number, a reference or a function's name.
    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "$:.".contains(c));
        let word = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        word
    }
}
