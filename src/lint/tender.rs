//! Tells the cash that a customer handed over from the total.

use std::ops::Range;

use serde_json::Value;

use crate::layout::{Layout, loose};
use crate::shape::print::decimal_of;

/// Parts of captions, since OCR often runs their words together.
const TENDERED: [&str; 9] = ["cash", "tender", "paid", "tunai", "bayar", "gegeben", "espèces", "efectivo", "contanti"];
const CHANGE: [&str; 7] = ["change", "kembali", "rückgeld", "zurück", "rendu", "cambio", "resto"];
/// The change is among this many amounts after the cash.
const FOLLOWING_AMOUNTS: usize = 3;

/// Whether the field `name` asks for a total, and `value` is only printed as cash that change was given on.
pub(super) fn is_cash_for_total(name: &str, value: &Value, document: &Layout<'_>) -> bool {
    let name = loose(name);
    if !name.contains("total") || TENDERED.iter().any(|word| name.contains(word)) {
        return false;
    }
    let Some(cash) = value.as_number().and_then(decimal_of) else { return false };
    let has_caption = |place: &Range<usize>, captions: &[&str]| {
        let before = document.text[..place.start].rsplit(|c: char| c == '\n' || c.is_numeric()).next();
        let printed = loose(before.unwrap_or_default());
        captions.iter().any(|caption| printed.contains(&loose(caption)))
    };
    let places = document.places_of(cash);
    let Some(first) = places.first() else { return false };
    if !places.iter().all(|place| has_caption(place, &TENDERED)) {
        return false;
    }

    // The captions alone could mislead, so the sum must agree: the cash less the change is printed too.
    let following = document.numbers().iter().filter(|number| number.range.start >= first.end);
    let changes = following.take(FOLLOWING_AMOUNTS).filter(|number| has_caption(&number.range, &CHANGE));
    let mut owed = changes.flat_map(|number| &number.readings).filter_map(|change| cash.checked_sub(change.abs()));
    owed.any(|owed| owed != cash && !owed.is_zero() && !document.places_of(owed).is_empty())
}
