//! The sign that a minus, a triangle or `CR` gives to the number in its own cell.

use super::{currency, is_digit, is_letter};

/// The hyphens and the minus signs of Unicode, and the en dash.
pub(super) const MINUS: [char; 12] = ['-', '−', '–', '‑', '－', '‐', '‒', '﹣', '˗', '⁻', '₋', '➖'];
/// Japanese accounts mark a negative amount so.
pub(super) const TRIANGLES: [char; 2] = ['▲', '△'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Plus,
    Minus,
    /// A dash that may only separate, or brackets that may only remark.
    Either,
}

pub(super) const SPACES: [char; 3] = [' ', '\u{a0}', '\u{202f}'];

/// What follows an amount and its currency.
pub(super) fn past_currency(after: &str) -> &str {
    let spaced = after.strip_prefix(SPACES).unwrap_or(after);
    let rest = spaced.trim_start_matches(currency::is_sign_char);
    if currency::is_code_or_sign(&spaced[..spaced.len() - rest.len()]) { rest } else { after }
}

/// `CR` or `DR` after an amount and its currency.
pub(super) fn side_mark(after: &str) -> Option<&'static str> {
    let after = past_currency(after).trim_start_matches([' ', '\t', '(']);
    let word = &after[..after.len() - after.trim_start_matches(char::is_alphanumeric).len()];
    ["CR", "DR"].into_iter().find(|mark| word.eq_ignore_ascii_case(mark))
}

/// The signs that only an amount of money has. With `has_debits`, the text is an account, whose credits may be either.
pub(super) fn money_sign(before: &str, before_currency: Option<&str>, after: &str, has_debits: bool) -> Option<Sign> {
    let line = before[before.floor_char_boundary(before.len().saturating_sub(120))..].rsplit('\n').next()?;
    let starts_cell = |rest: &str| rest.ends_with(['\t', '|']) || [": ", "| "].iter().any(|end| rest.ends_with(end));
    let lead = before_currency.unwrap_or(before);
    let leading_mark = lead.strip_suffix("CR ").is_some_and(starts_cell).then_some("CR");
    match side_mark(after).or(leading_mark) {
        Some("CR") if !has_debits && !line.to_lowercase().contains("balance") => return Some(Sign::Minus),
        Some("CR") if line.to_lowercase().contains("due") => return Some(Sign::Minus),
        Some(_) => return Some(Sign::Either),
        None => {}
    }

    // A dash that is one space from its amount and alone with it in a cell is no dash between words.
    let undashed = |lead: &str| Some(lead.strip_suffix(SPACES)?.strip_suffix(MINUS)?.len());
    let leads = match undashed(before) {
        Some(end) => {
            starts_cell(&before[..end])
                || before[..end].ends_with("  ")
                || strip_currency_suffix(&before[..end]).is_some()
        }
        // `Total   - £5.00` may be aligned prose.
        None => undashed(lead).is_some_and(|end| starts_cell(&lead[..end])),
    };
    let rest = past_currency(after);
    let gap = rest.len() - rest.trim_start_matches(SPACES).len();
    let ends_cell = |rest: &str| {
        let rest = past_currency(rest);
        rest.starts_with("  ")
            || rest.trim_start_matches(' ').chars().next().is_none_or(|next| "\n\t\x0c|".contains(next))
    };
    let trails = rest[gap..].strip_prefix(MINUS).is_some_and(ends_cell);
    let runs_on =
        || rest[gap..].trim_start_matches(MINUS).trim_start_matches([' ', '\n']).starts_with(char::is_lowercase);
    match (leads, trails) {
        // It may stand for an empty cell, or in a sentence that wraps.
        (false, true) if rest[..gap].chars().count() > 1 || (gap > 0 && runs_on()) => Some(Sign::Either),
        _ => (leads || trails).then_some(Sign::Minus),
    }
}

pub(super) fn sign(before: &str, before_currency: Option<&str>, after: &str) -> Sign {
    let ends_token = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || MINUS.contains(&c));
    let lead = before_currency.unwrap_or(before);
    let after_currency = after.trim_start_matches([' ', '€']);
    if [before, lead].iter().any(|lead| lead.trim_end_matches([' ', '\u{3000}']).ends_with(TRIANGLES)) {
        // In a table of changes, it points up.
        return if after.starts_with('%') { Sign::Either } else { Sign::Minus };
    }
    match before.strip_suffix(MINUS).or(lead.strip_suffix(MINUS)) {
        Some(rest) if rest.ends_with(|c: char| is_digit(c) || MINUS.contains(&c)) => Sign::Plus,
        Some(rest) if rest.ends_with(is_letter) && strip_currency_suffix(rest).is_none() => Sign::Either,
        Some(_) => Sign::Minus,
        None if after.strip_prefix(['-', '−']).is_some_and(ends_token) => Sign::Minus,
        None if lead.trim_end_matches(' ').ends_with(MINUS) => Sign::Either,
        // Accounts give the closing bracket a cell of its own, so that the digits stay aligned.
        None if (lead.ends_with('(') || before.ends_with('(')) && after.starts_with("\t)") => Sign::Minus,
        None if (lead.ends_with('(') || before.ends_with('(')) && after_currency.starts_with(')') => Sign::Either,
        None => Sign::Plus,
    }
}

/// What precedes the currency that ends `before`.
pub(super) fn strip_currency_suffix(before: &str) -> Option<&str> {
    let before = before.trim_end_matches([' ', '\u{a0}']);
    let before = before.strip_suffix('.').unwrap_or(before);
    let lead = before.trim_end_matches(currency::is_sign_char);
    currency::is_code_or_sign(&before[lead.len()..]).then_some(lead)
}
