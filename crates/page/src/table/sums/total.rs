//! Which of the sums is the total.
//!
//! Each line that could be it gets points for its caption, and gains or loses more by the arithmetic and by its place.
//! The points are ranks that were set by hand on receipts and invoices, not fitted. What matters is their order: a
//! payment of the same amount outweighs any difference between captions, and being built on outweighs any caption.

use super::tax_summary::TaxSummary;
use super::{Role, SumLine, Sums, is_of_columns};

/// `Grand total`, `Total incl. VAT`.
const FINAL_TOTAL: i32 = 7;
/// `Total due`.
const TOTAL_DUE: i32 = 6;
const TOTAL: i32 = 5;
/// `VISA 106.00`, above a summary of 100.00 and 6.00 of tax. It is as good as a `Total`.
const GROSS_OF_A_TAX_SUMMARY: i32 = TOTAL;
/// `Amount due`, `Balance`.
const DUE: i32 = 4;
/// `Net total`, where that is what was paid.
const PAID_NET_TOTAL: i32 = 2;
/// After a deposit, what is due is less than the total.
const DUE_AFTER_A_DEPOSIT: i32 = 1;
/// An amount with no known caption, or a card's, that the lines above add up to.
const UNCAPTIONED_RESULT: i32 = 1;
/// A figure on a line of its own that is the sum of the items.
const BARE_SUM_OF_ITEMS: i32 = 0;

/// It is the card's amount, or the cash less the change.
const WAS_PAID: i32 = 4;
/// It takes part in a sum that comes out.
const ADDS_UP: i32 = 2;
/// It is an earlier sum with a captioned tax, charge or discount.
const BUILDS_ON_A_SUM: i32 = 1;
/// The line sums up columns, or gives a rate among other words.
const LOOKS_LIKE_A_TAX_LINE: i32 = -2;
/// `Total points`.
const HAS_OTHER_WORDS: i32 = -3;
/// Below the cash and the change come summaries and advertisements.
const FOLLOWS_THE_PAYMENT: i32 = -3;
/// A later sum adds a tax, a charge, a discount or a rounding to it.
const IS_BUILT_ON: i32 = -8;

impl Sums<'_> {
    /// Of equals, the largest and then the first.
    pub(super) fn choose_total(&self) -> Option<usize> {
        let scored = (0..self.entries.len()).rev().filter_map(|index| Some((self.score_as_total(index)?, index)));
        scored.max_by_key(|&(score, index)| (score, self.value(index).abs())).map(|(_, index)| index)
    }

    /// `None` if the line cannot be the total.
    fn score_as_total(&self, index: usize) -> Option<i32> {
        let entry = &self.entries[index];
        if entry.amount.value.is_zero() || entry.sums_up_taxes {
            return None;
        }
        let caption = &entry.line.caption;
        let first_payment = self.entries.iter().position(|entry| matches!(entry.role, Some(Role::Cash | Role::Change)));
        let has_role = |&part: &usize| self.entries[part].role.is_some();
        let builds = self.parts_of(index).is_some_and(|(_, parts)| parts.iter().any(has_role));
        let was_paid = self.paid() == Some(entry.amount.value);
        let is_sum_of_items = self.table.is_some_and(|table| table.sum == entry.amount.value);

        let for_caption = match entry.role {
            Some(Role::Total) if caption.is_final() && caption.is_plain() => FINAL_TOTAL,
            Some(Role::Total) => TOTAL,
            Some(Role::Due) if self.with_role(Role::Paid).any(|paid| paid < index) => DUE_AFTER_A_DEPOSIT,
            Some(Role::Due) if caption.mentions(Role::Total) => TOTAL_DUE,
            Some(Role::Due) => DUE,
            _ if entry.is_gross => GROSS_OF_A_TAX_SUMMARY,
            Some(Role::Net) if was_paid && caption.mentions(Role::Total) => PAID_NET_TOTAL,
            None if builds => UNCAPTIONED_RESULT,
            Some(Role::Paid) if builds && first_payment > Some(index) => UNCAPTIONED_RESULT,
            None if entry.line.name.is_empty() && is_sum_of_items => BARE_SUM_OF_ITEMS,
            _ => return None,
        };
        let evidence = [
            (was_paid, WAS_PAID),
            (entry.adds_up, ADDS_UP),
            (builds, BUILDS_ON_A_SUM),
            (is_of_columns(entry) || (entry.line.percent().is_some() && !caption.is_plain()), LOOKS_LIKE_A_TAX_LINE),
            (!caption.is_plain(), HAS_OTHER_WORDS),
            (first_payment.is_some_and(|payment| payment < index), FOLLOWS_THE_PAYMENT),
            (self.is_built_on(index), IS_BUILT_ON),
        ];
        Some(for_caption + evidence.iter().filter(|(holds, _)| *holds).map(|(_, points)| points).sum::<i32>())
    }

    /// Rules out the totals of `summaries`, and lets the amounts that they part stand in for a missing total.
    pub(super) fn heed(&mut self, summaries: &[TaxSummary]) {
        for entry in &mut self.entries {
            entry.sums_up_taxes = summaries.iter().any(|summary| summary.total == entry.line.line);
        }
        for line in summaries.iter().filter_map(|summary| summary.gross) {
            let Some(gross) = self.entries.iter().position(|entry| entry.line.line == line) else { continue };
            let says_so = |entry: &SumLine| {
                matches!(entry.role, Some(Role::Total | Role::Due)) && entry.amount.value == self.value(gross)
            };
            if self.entries.iter().any(says_so) {
                continue;
            }
            let entry = &mut self.entries[gross];
            (entry.is_gross, entry.adds_up) = (true, true);
            if entry.role == Some(Role::Net) {
                entry.role = Some(Role::Total);
            }
        }
    }
}
