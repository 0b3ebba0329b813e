//! A reply or a covering note may change what the bill below it asks for: `Please pay EUR 96.00 only`.

use std::ops::Range;

use rightshape_page::Layout;
use rightshape_page::print::currency;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde_json::Value;

use crate::lint::{Violation, rules};
use crate::task::Task;

/// The lists whose words make a line of a reply one about what is to be paid. A signature's share capital has none.
pub(super) const ABOUT_PAYING: &[&str] =
    &["payments.amending", "payments.asking", "sums.amount_due", "sums.total", "sums.amount", "sums.discount"];
/// A covering note often gives the balance of the account, so it must say that it changes something.
pub(super) const AMENDING: &[&str] = &["payments.amending"];

/// The amounts that the bytes `note` of `layout` give beside a word of `lists`, and that `bill` does not print.
pub(super) fn other_amounts(
    layout: &Layout<'_>,
    note: Range<usize>,
    bill: Range<usize>,
    lists: &[&str],
) -> Vec<Decimal> {
    let is_in_bill = |value: &Decimal| {
        [*value, -*value].iter().flat_map(|value| layout.places_of(*value)).any(|place| bill.contains(&place.start))
    };
    let mut amounts = Vec::new();
    for line in layout.grid().lines.iter().filter(|line| note.contains(&line.range.start)) {
        let text = &layout.text[line.range.clone()];
        if !lists.iter().any(|list| layout.packs().words(list).occur_in(text)) {
            continue;
        }
        for number in layout.numbers_in(&line.range) {
            let is_money = number.readings.iter().any(|value| value.scale() == 2)
                || currency::beside(layout.text, &number.range).is_some();
            if is_money && !number.readings.iter().any(is_in_bill) {
                amounts.extend(number.readings.first());
            }
        }
    }
    amounts
}

/// Only a person can say whether the note overrules the bill, unless the answer has the note's amount.
pub(super) fn conflict(task: &Task, answer: &Value, amounts: &[Decimal]) -> Option<Violation> {
    let noted = amounts.first()?;
    let given = |pointer: String| Some((answer.pointer(&pointer)?.as_f64()?, pointer));
    let totals: Vec<_> = task.totals().filter_map(|path| given(path.pointer())).collect();
    let is_noted = |total: f64| amounts.iter().any(|amount| amount.abs().to_f64() == Some(total.abs()));
    if totals.iter().any(|(total, _)| is_noted(*total)) {
        return None;
    }
    let (total, pointer) = totals.last()?;
    let message = format!("the bill gives {total}, and the message above it speaks of paying {noted}");
    Some(Violation::new(rules::CONFLICTING_VALUES, pointer, message))
}
