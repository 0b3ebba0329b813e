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

/// The figures that take part in equations, without their signs.
#[derive(Debug, Default)]
pub struct Equations {
    /// Those that earlier figures add up to.
    pub sums: FxHashSet<Decimal>,
    /// Those that a later figure is built from, by adding or taking away.
    pub terms: FxHashSet<Decimal>,
    pub products: FxHashSet<Decimal>,
    pub factors: FxHashSet<Decimal>,
}

impl Layout<'_> {
    pub fn equations(&self) -> Equations {
        let printed = self.numbers().iter().take(MAX_FIGURES).map(|number| number.readings[0].abs());
        let figures: Vec<_> =
            printed.filter_map(|value| Some((value, value.to_f64().filter(|own| *own > 0.0)?))).collect();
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
            if let Some(terms) = terms_of(size, &alike) {
                equations.sums.insert(result);
                equations.terms.extend(terms);
            }
        }
        equations
    }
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
}
