//! A summary of taxes parts an amount above it into base and tax, and may have a `Total` of its own for either.

use rust_decimal::Decimal;

use super::{FigureLine, REACH, Role, Statement};

/// By the layout's lines.
#[derive(Clone, Copy, Debug)]
pub(super) struct TaxSummary {
    /// Its own `Total`.
    pub total: usize,
    /// The amount that it parts, if the arithmetic shows which that is.
    pub gross: Option<usize>,
}

impl Statement {
    pub(super) fn tax_summaries(&self) -> Vec<TaxSummary> {
        let totals = self.lines.iter().enumerate().filter(|(_, line)| line.role == Some(Role::Total));
        totals.filter_map(|(index, total)| summary(&self.lines[index.saturating_sub(REACH)..index], total)).collect()
    }

    /// Whether the layout's line `index` is the `Total` of a summary of taxes.
    pub fn sums_up_taxes(&self, index: usize) -> bool {
        let Ok(found) = self.lines.binary_search_by_key(&index, |line| line.line) else { return false };
        let total = &self.lines[found];
        total.role == Some(Role::Total) && summary(&self.lines[found.saturating_sub(REACH)..found], total).is_some()
    }
}

/// The summary that `total` closes, if it closes one.
fn summary(above: &[FigureLine], total: &FigureLine) -> Option<TaxSummary> {
    let own = amounts_on(total);
    let value = own.iter().copied().max_by_key(Decimal::abs)?;
    let mut is_only_tax = false;
    for (index, line) in above.iter().enumerate().rev() {
        // The parts of a line of net, tax and gross are one line.
        let [gross] = amounts_on(line)[..] else { continue };
        let is_sum =
            matches!(line.role, Some(Role::Subtotal | Role::Net | Role::Total | Role::Due | Role::Paid | Role::Cash));
        if line.line == total.line || gross.abs() <= value.abs() || !(is_sum || line.role.is_none()) {
            continue;
        }

        // The summary's rows are those just above its total that have a base, a tax or both.
        let is_row = |row: &&FigureLine| matches!(row.role, None | Some(Role::Tax | Role::Net));
        let rows: Vec<_> = above[index + 1..].iter().rev().take_while(is_row).collect();
        let amounts: Vec<_> = rows.iter().copied().flat_map(amounts_on).collect();
        let taxed = rows.iter().copied().filter(|row| row.role == Some(Role::Tax) || row.money().count() > 1);
        let tax = sum(taxed.filter_map(|row| amounts_on(row).into_iter().min_by_key(Decimal::abs)))?;

        let makes_gross = |amounts: &[Decimal]| amounts.len() > 1 && sum(amounts.iter().copied()) == Some(gross);
        let is_base_or_tax = value == tax || gross.checked_sub(tax) == Some(value);
        let is_by_rate = value == tax && matches!(rows[..], [row] if is_included(tax, row, gross));
        if makes_gross(&own) || (makes_gross(&amounts) && is_base_or_tax) || is_by_rate {
            return Some(TaxSummary { total: total.line, gross: Some(line.line) });
        }
        is_only_tax |= is_sum && value == tax && amounts.len() == rows.len() && !value.is_zero();
    }
    is_only_tax.then_some(TaxSummary { total: total.line, gross: None })
}

/// Whether `gross` includes `tax` at the rate on `row`, to the cent.
fn is_included(tax: Decimal, row: &FigureLine, gross: Decimal) -> bool {
    let off = || {
        let levied = gross.checked_sub(tax)?.checked_mul(row.percent()?.value)? / Decimal::ONE_HUNDRED;
        levied.checked_sub(tax)
    };
    off().is_some_and(|off| off.abs() <= Decimal::new(1, 2))
}

fn sum(mut amounts: impl Iterator<Item = Decimal>) -> Option<Decimal> {
    amounts.try_fold(Decimal::ZERO, Decimal::checked_add)
}

/// The amounts of money on a line, without a rate that is printed like one.
fn amounts_on(line: &FigureLine) -> Vec<Decimal> {
    let rate = line.rate().map(|rate| &rate.range);
    line.money().filter(|money| Some(&money.range) != rate).map(|money| money.value).collect()
}
