//! Runs of digits with their separators, and the values that each may have.

use std::ops::Range;

use rust_decimal::Decimal;
use smallvec::SmallVec;

use super::sign::{MINUS, past_currency};
use super::{DecimalMark, Locale, digit, is_digit, is_letter};

pub(super) type Readings = SmallVec<[Decimal; 2]>;

/// Maps a separator between digits to one of `.`, `,`, `'` and a space.
fn separator(c: char) -> Option<char> {
    match c {
        '.' | '．' | '٫' => Some('.'),
        ',' | '，' | '٬' => Some(','),
        '\'' | '’' | '´' => Some('\''),
        '\u{a0}' | '\u{202f}' | '\u{2009}' | '\u{2007}' => Some(' '),
        _ => None,
    }
}

/// The longest stretches of digits with single separators between them.
pub(crate) fn digit_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let first = end + text[end..].find(is_digit)?;
        loop {
            end = end.max(first);
            end += text[end..].find(|c| !is_digit(c)).unwrap_or(text.len() - end);
            let mut rest = text[end..].chars();
            let Some(mark) = rest.next() else { break };
            let digits = rest.take(4).take_while(|&c| is_digit(c)).count();
            match separator(mark) {
                Some(' ') if digits == 3 => end += mark.len_utf8(),
                Some('.' | ',' | '\'') if digits > 0 => end += mark.len_utf8(),
                _ => break,
            }
        }
        Some(with_leading_point(text, first)..end)
    })
}

/// Takes in the mark of `.50` and `,50`, but not that of `No.50` or of a row of dots.
pub(super) fn with_leading_point(text: &str, first_digit: usize) -> usize {
    let is_cents = text[first_digit..].chars().take(3).take_while(|&c| is_digit(c)).count() == 2;
    let opens_cell = |before: &str| {
        let before = before.strip_suffix(MINUS).unwrap_or(before);
        before.is_empty()
            || before.ends_with(['\t', '\n', '€'])
            || [": ", "  ", "€ ", "EUR "].iter().any(|end| before.ends_with(end))
            || (before.ends_with(' ')
                && past_currency(&text[first_digit + 2..])
                    .chars()
                    .next()
                    .is_none_or(|next| next == '\n' || next == '\t')
                && before.trim_end().ends_with(is_letter))
    };
    if is_cents
        && text.is_char_boundary(first_digit + 2)
        && text[..first_digit].strip_suffix(',').is_some_and(opens_cell)
    {
        return first_digit - 1;
    }
    match text[..first_digit].strip_suffix('.') {
        Some(before) if !before.ends_with(|c: char| c.is_alphanumeric() || c == '.' || c == ')') => first_digit - 1,
        _ => first_digit,
    }
}

pub(super) fn readings(run: &str, locale: Locale) -> Readings {
    match (read_with(run, DecimalMark::Point), read_with(run, DecimalMark::Comma), locale.decimal_mark) {
        (Some(point), Some(comma), _) if locale.has_whole_amounts => SmallVec::from_slice(&[point.max(comma)]),
        (Some(point), Some(comma), None) if point != comma => SmallVec::from_buf([point, comma]),
        (_, Some(comma), Some(DecimalMark::Comma)) => SmallVec::from_slice(&[comma]),
        (point, comma, _) => point.or(comma).into_iter().collect(),
    }
}

pub(super) fn read_with(run: &str, mark: DecimalMark) -> Option<Decimal> {
    let mark = if mark == DecimalMark::Point { '.' } else { ',' };
    let mut mantissa: i128 = 0;
    let mut groups: SmallVec<[u32; 8]> = SmallVec::from_slice(&[0]);
    let (mut grouping, mut scale) = (None, None);
    for c in run.chars() {
        if let Some(value) = digit(c) {
            mantissa = mantissa.checked_mul(10)?.checked_add(value.into())?;
            *scale.as_mut().or(groups.last_mut())? += 1;
            continue;
        }
        match separator(c).or((c == ' ').then_some(' '))? {
            _ if scale.is_some() => return None,
            c if c == mark => scale = Some(0),
            c if *grouping.get_or_insert(c) == c => groups.push(0),
            _ => return None,
        }
    }
    if let [first, middle @ .., last] = groups.as_slice() {
        let western = (1..=3).contains(first) && middle.iter().all(|&size| size == 3);
        let indian = grouping == Some(',') && (1..=2).contains(first) && middle.iter().all(|&size| size == 2);
        if *last != 3 || !(western || indian) || run.starts_with(|c| digit(c) == Some(0)) {
            return None;
        }
    }
    Decimal::try_from_i128_with_scale(mantissa, scale.unwrap_or(0)).ok()
}
