//! What captions have against a value.

use std::ops::Range;

use rightshape_page::captions::Wanted;
use rightshape_page::print::decimal_of;
use rightshape_page::table::{Figure, Role, Sum};
use rightshape_page::{Layout, loose};
use rust_decimal::Decimal;
use serde_json::Value;

use super::{Captioned, Captions, FieldCaptions, Printed, Strength};
use crate::shape::FieldPath;

/// What captions have against a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Objection {
    /// The field's caption stands at another value. It may be a look-alike, so the arbiter weighs it.
    Elsewhere,
    /// The page says that the value is something else, for this reason.
    IsOther(&'static str),
}

impl Captions {
    /// Whether the captions leave `value` to the field at `path`.
    pub fn check(
        &self,
        path: &FieldPath,
        value: &Value,
        layout: &Layout<'_>,
        printed: &Printed,
    ) -> Result<(), Objection> {
        let Some(field) = self.field_on(path, printed) else { return Ok(()) };
        let amount = value.as_number().and_then(decimal_of);
        if let Some((role, amount)) = field.role.zip(amount) {
            return check_sum(role, amount, field, layout);
        }
        if field.largest && amount.is_some_and(|amount| layout.statement().is_before_tax(amount)) {
            return Err(Objection::IsOther("is a sum that tax is added to"));
        }

        let values = self.read(path, layout, printed);
        let likeliest = field.likeliest(&values);
        if likeliest.iter().any(|own| own.print.holds(value)) {
            return Ok(());
        }
        // Where a code ends is not always plain.
        let goes_on = |own: &&Captioned| {
            value.as_str().is_some_and(|code| {
                !code.contains(char::is_lowercase)
                    && layout.find_all(code).iter().any(|place| {
                        place.contains(&own.print.range.start)
                            && place.end >= own.print.range.end
                            && layout.dates_in(place).is_empty()
                    })
            })
        };
        if field.wanted == Wanted::Code && likeliest.iter().any(goes_on) {
            return Ok(());
        }
        // A telephone number or the like is not given by its first groups.
        let is_cut = |own: &&Captioned| {
            let print = &layout.text[own.print.range.clone()];
            let is_part = value.as_str().is_some_and(|given| loose(print).contains(&loose(given)));
            (own.strength == Strength::Strong || print.starts_with(['(', '+']))
                && is_part
                && !print.contains(|c: char| c.is_alphabetic() || ",;/".contains(c))
        };
        if matches!(field.wanted, Wanted::Text | Wanted::Code) && likeliest.iter().any(is_cut) {
            return Err(Objection::IsOther(
                "is only a part of the value that follows the field's label in the document",
            ));
        }
        if is_claimed(field, value, &values, layout) {
            return Err(Objection::IsOther("follows the label of another field in the document"));
        }
        // A reply needs no caption to change what it quotes.
        if layout.quote_start().is_some()
            && !likeliest.is_empty()
            && let Ok(at) = layout.find(value, 0)
            && likeliest.iter().all(|own| layout.is_newer(at.start, own.print.range.start))
        {
            return Ok(());
        }
        // Free text is often copied longer or shorter than its cell.
        let is_exact = !matches!(field.wanted, Wanted::Text | Wanted::Party);
        let least = if field.is_known { Strength::Weak } else { Strength::Strong };
        let is_as_strong = |other: &Captioned| other.strength >= Strength::Described && other.print.holds(value);
        let is_excused = !field.is_known && values.iter().any(is_as_strong);
        if is_exact && !is_excused && likeliest.first().is_some_and(|best| best.strength >= least) {
            return Err(Objection::Elsewhere);
        }
        Ok(())
    }
}

/// Whether every print of `value` stands under another field's caption.
fn is_claimed(field: &FieldCaptions, value: &Value, values: &[Captioned], layout: &Layout<'_>) -> bool {
    let claimed: Vec<_> = values.iter().filter(|other| other.strength == Strength::Against).collect();
    let is_under = |place: &Range<usize>| claimed.iter().any(|other| other.print.range.contains(&place.start));
    let places = match (field.wanted, value) {
        _ if claimed.is_empty() || !field.is_known => return false,
        (Wanted::Date, Value::String(day)) => {
            let dates = layout.dates().iter().filter(|date| date.readings.iter().any(|own| own.to_string() == *day));
            dates.map(|date| date.range.clone()).collect()
        }
        (_, Value::String(text)) => layout.find_all(text),
        (_, Value::Number(number)) => {
            decimal_of(number).map_or_else(Vec::new, |number| layout.places_of(number).to_vec())
        }
        _ => return false,
    };
    !places.is_empty() && places.iter().all(is_under)
}

fn check_sum(role: Role, amount: Decimal, field: &FieldCaptions, layout: &Layout<'_>) -> Result<(), Objection> {
    let statement = layout.statement();
    let sums = statement.sums();
    let sum = sums.get(role);
    if matches!(sum, Sum::Sure(figure) if figure.value.abs() == amount.abs()) {
        return Ok(());
    }

    // A reply may ask for another amount than the bill that it quotes.
    let is_in_reply = |end: usize| layout.places_of(amount).iter().all(|place| place.end <= end);
    if matches!(role, Role::Total | Role::Due) && layout.quote_start().is_some_and(is_in_reply) {
        return Ok(());
    }

    let line_of = |place: &Range<usize>| statement.line(layout.grid().line_at(place.start));
    let roles: Vec<_> =
        layout.places_of(amount).iter().map(|place| line_of(place).and_then(|line| line.plain_role())).collect();
    if role == Role::Total {
        // A sentence may take a discount off the printed total.
        let is_discounted = |place: &Range<usize>| {
            line_of(place).is_some_and(|line| line.caption.mentions(Role::Discount) && !line.caption.is_plain())
        };
        if layout.places_of(amount).iter().any(is_discounted) || (field.may_be_due && roles.contains(&Some(Role::Due)))
        {
            return Ok(());
        }
        if statement.is_before_tax(amount) {
            return Err(Objection::IsOther("is a sum that tax is added to, not the total"));
        }
        let is_other = sum.figure().is_none_or(|figure| figure.value.abs() != amount.abs());
        let sums_up_taxes = |place: &Range<usize>| statement.sums_up_taxes(layout.grid().line_at(place.start));
        if is_other && layout.places_of(amount).iter().any(sums_up_taxes) {
            return Err(Objection::IsOther("is the total of a summary of taxes, not of the bill"));
        }
        let has_change = sums.get(Role::Change).figure().is_some_and(|change| !change.value.is_zero());
        if has_change && !roles.is_empty() && roles.iter().all(|own| *own == Some(Role::Cash)) {
            return Err(Objection::IsOther("is the cash that was handed over, not the total"));
        }
    }
    // Of two totals, a smaller one is the rounded one, or else no total.
    let is_lesser = |sure: &Figure| role == Role::Total && amount.abs() < sure.value.abs() - Decimal::ONE;
    if matches!(sum, Sum::Sure(sure) if is_lesser(sure) || !roles.contains(&Some(role))) {
        return Err(Objection::Elsewhere);
    }
    Ok(())
}
