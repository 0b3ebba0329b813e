//! Whether a document's amounts are whole, so that `16.500` and `16,500` are both sixteen thousand five hundred.

use super::digits::{digit_runs, readings};
use super::{Locale, currency, is_letter};
use crate::packs::Packs;

/// Money has no three decimals. So if the amounts have three digits after a mark, and never two, the mark groups.
pub(super) fn has_whole_amounts(text: &str, packs: &Packs) -> bool {
    let (mut grouped, mut with_cents) = (0, 0);
    for range in digit_runs(text) {
        let readings = readings(&text[range.clone()], Locale::default());
        let is_captioned = has_money_caption(text, &range, packs);
        let is_amount = is_captioned || currency::beside(text, &range).is_some();
        match readings[..] {
            [_, _] => grouped += usize::from(is_captioned),
            // `0.750` shows three decimals.
            [value] if !value.fract().is_zero() && (is_amount || value.scale() == 3) => return false,
            [value] if value.scale() == 2 && is_amount && !value.is_zero() => with_cents += 1,
            _ => {}
        }
    }
    let names_mills = |word: &str| currency::has_mills(word) || packs.has("money.mills", word);
    // OCR may drop a zero from one of many.
    grouped >= (2 * with_cents).max(1) && !text.split(|c| !is_letter(c)).any(names_mills)
}

/// Whether the number follows a caption of money on its line, and no unit follows it.
fn has_money_caption(text: &str, number: &std::ops::Range<usize>, packs: &Packs) -> bool {
    let is_gap = |c: char| " \t:.=-".contains(c);
    let before = text[..number.start].trim_end_matches(is_gap);
    let caption = &before[before.trim_end_matches(is_letter).len()..];
    let after = text[number.end..].trim_start_matches([' ', '\t']);
    let has_unit = after.starts_with(|c| is_letter(c) || c == '%' || c == '/');
    (packs.has("money.captions", caption) || currency::is_code_or_sign(caption)) && !has_unit
}
