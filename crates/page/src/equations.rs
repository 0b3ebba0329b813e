//! Sums and products among a document's figures, found without their names.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use rustc_hash::FxHashSet;

use crate::Layout;

/// The terms of an equation stand within this many figures before its result.
const REACH: usize = 12;
/// The most terms of a sum.
const MAX_TERMS: usize = 6;
/// Only so many figures are searched.
const MAX_FIGURES: usize = 2_000;
/// Printed amounts are rounded to cents.
const ROUNDING: f64 = 0.0051;
/// A rate of exchange has at least so many decimals, and an amount fewer.
const RATE_DECIMALS: u32 = 4;

/// The figures that take part in equations, without their signs.
#[derive(Debug, Default)]
pub struct Equations {
    /// Those that earlier figures add up to.
    pub sums: FxHashSet<Decimal>,
    /// Those that a later figure is built from, by adding or taking away.
    pub terms: FxHashSet<Decimal>,
    pub products: FxHashSet<Decimal>,
    pub factors: FxHashSet<Decimal>,
    /// The amounts that are one sum of money in two currencies, at a printed rate.
    pub converted: FxHashSet<Decimal>,
}

impl Layout<'_> {
    pub fn equations(&self) -> Equations {
        let (mut figures, mut lines) = (Vec::new(), Vec::new());
        for number in self.numbers().iter().take(MAX_FIGURES) {
            let value = number.readings[0].abs();
            if let Some(size) = value.to_f64().filter(|size| *size > 0.0) {
                figures.push((value, size));
                lines.push(self.grid().line_at(number.range.start));
            }
        }
        let mut equations = Equations::default();
        for (index, &(result, size)) in figures.iter().enumerate() {
            // Among small whole numbers, equations hold by chance.
            if result.scale() == 0 && size < 100.0 {
                continue;
            }
            let before = &figures[index.saturating_sub(REACH)..index];
            for (first, &(a, one)) in before.iter().enumerate() {
                for &(b, other) in &before[first + 1..] {
                    if one != 1.0 && other != 1.0 && (one * other - size).abs() < ROUNDING {
                        equations.products.insert(result);
                        equations.factors.extend([a, b]);
                    }
                }
            }
            // Rates and counts stand among amounts, and have other decimals.
            let alike: Vec<_> = before.iter().filter(|(own, _)| own.scale() == result.scale()).copied().collect();
            // In `Tax 25% of 24.07   6.02`, only the figure that ends the line is in the column of amounts.
            let column = (index.saturating_sub(2 * REACH)..index).filter(|&at| lines[at] != lines[at + 1]);
            let column: Vec<_> =
                column.map(|at| figures[at]).filter(|(own, _)| own.scale() == result.scale()).collect();
            if let Some(terms) = terms_of(size, &alike).or_else(|| terms_of(size, &column)) {
                equations.sums.insert(result);
                equations.terms.extend(terms);
            }
            if let Some(amount) = converted_to((result, size), before) {
                equations.converted.extend([amount, result]);
                if equations.sums.contains(&amount) && !equations.terms.contains(&amount) {
                    equations.sums.insert(result);
                }
            }
        }
        equations
    }
}

/// The amount among `figures` that makes `result` when it is multiplied or divided by a rate among them.
fn converted_to((result, size): (Decimal, f64), figures: &[(Decimal, f64)]) -> Option<Decimal> {
    if !(1..RATE_DECIMALS).contains(&result.scale()) {
        return None;
    }
    let rates: Vec<_> = figures.iter().filter(|(rate, _)| rate.scale() >= RATE_DECIMALS).collect();
    let makes_it = |amount: f64| {
        rates.iter().any(|(_, rate)| [amount * rate, amount / rate].iter().any(|own| (own - size).abs() < ROUNDING))
    };
    let mut amounts = figures.iter().rev().filter(|(amount, _)| amount.scale() == result.scale() && *amount != result);
    amounts.find(|(_, amount)| makes_it(*amount)).map(|(amount, _)| *amount)
}

/// Any two figures, or a run of them, that make `result`: all added, or all taken from the first.
fn terms_of(result: f64, figures: &[(Decimal, f64)]) -> Option<Vec<Decimal>> {
    let makes = |base: f64, rest: f64| [base + rest, base - rest].iter().any(|sum| (sum - result).abs() < 1e-6);
    for (first, &(base, size)) in figures.iter().enumerate().rev() {
        let later = &figures[first + 1..];
        if let Some(&(other, _)) = later.iter().find(|(_, other)| makes(size, *other)) {
            return Some(vec![base, other]);
        }
        let mut rest = 0.0;
        for (count, (_, term)) in later.iter().take(MAX_TERMS - 1).enumerate() {
            rest += term;
            if makes(size, rest) {
                return Some(figures[first..=first + 1 + count].iter().map(|(term, _)| *term).collect());
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use crate::Layout;
    use crate::print::Locale;

    #[test]
    fn finds_a_product_and_what_is_left_after_charges() {
        let text = "12 units at 10.25\nValue 123.00\nFee 4.90\nLevy 15% 1.10\nPaid out 117.00\nAccount 4471.00";
        let equations = Layout::new(text, Locale::default()).equations();
        let sorted = |set: &rustc_hash::FxHashSet<rust_decimal::Decimal>| {
            let mut all: Vec<_> = set.iter().map(ToString::to_string).collect();
            all.sort();
            all
        };
        assert_eq!(sorted(&equations.factors), ["10.25", "12"]);
        assert_eq!(sorted(&equations.sums), ["117.00"]);
        assert_eq!(sorted(&equations.terms), ["1.10", "123.00", "4.90"]);
    }

    #[test]
    fn follows_a_column_past_the_figures_of_its_captions_and_into_another_currency() {
        let text = "Wages 900.00\nPension 5.00% of 800.00 40.00\nLevy 2.00% of 750.00 15.00\nNet 845.00\n\
                    Rate 1.2500\nPaid 676.00";
        let equations = Layout::new(text, Locale::default()).equations();
        let [net, paid] = ["845.00", "676.00"].map(|print| print.parse().unwrap());
        assert!([net, paid].iter().all(|own| equations.sums.contains(own) && equations.converted.contains(own)));
    }
}
