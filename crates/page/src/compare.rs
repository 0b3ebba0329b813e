//! The two meanings of "the same text": loose for finding and merging, strict for scoring.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use crate::print::digit;

/// The letters and digits of `text`, in lower case and without ligatures.
pub fn loose(text: &str) -> String {
    let mut letters = String::with_capacity(text.len());
    text.chars().for_each(|c| fold(c, &mut letters));
    letters
}

/// `text` without case, spacing, and the commas and full stops between words. Signs, decimals and symbols stay.
pub fn strict(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        if is_word_char(c) {
            fold(c, &mut kept);
        } else if matches!(plain_mark(c), '.' | ',') {
            let precedes_digit = characters.peek().is_some_and(|&next| digit(next).is_some());
            let opens_fraction = c == '.' && (previous.is_whitespace() || previous == '-');
            if precedes_digit && (digit(previous).is_some() || opens_fraction) {
                kept.push(plain_mark(c));
            }
        } else if is_mark(c) {
            kept.push(plain_mark(c));
        }
        previous = c;
    }
    kept
}

/// Appends what `c` counts as in a loose comparison.
pub(super) fn fold(c: char, letters: &mut String) {
    if c.is_ascii_alphanumeric() {
        letters.push(c.to_ascii_lowercase());
    } else if let Some(value) = digit(c) {
        letters.push(char::from(b'0' + value));
    } else if !c.is_ascii() && is_word_char(c) {
        decompose_compatible(c, |part| {
            for lower in part.to_lowercase() {
                match lower {
                    'ß' => letters.push_str("ss"),
                    'ς' => letters.push('σ'),
                    _ => letters.push(lower),
                }
            }
        });
    }
}

pub(super) fn is_word_char(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric();
    }
    (c.is_alphanumeric() || is_combining_mark(c)) && !is_invisible(c) && !matches!(c, 'ʼ' | 'º')
}

pub(super) fn is_mark(c: char) -> bool {
    !c.is_whitespace() && !is_invisible(c) && !matches!(c, '™' | '®')
}

pub(super) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// The typewriter's form of a typographic mark.
pub(super) fn plain_mark(c: char) -> char {
    match c {
        '‘' | '’' | '‚' | '´' | '`' | 'ʼ' | '′' => '\'',
        '“' | '”' | '„' | '«' | '»' | '″' => '"',
        '‐'..='―' | '−' => '-',
        'º' => '°',
        _ if c.is_ascii() => c,
        _ => std::iter::once(c).nfkc().next().unwrap_or(c),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strict_forgives_only_case_spacing_and_stops_between_words() {
        for (a, b) in [("Acme  Sdn. Bhd.", "ACME SDN BHD"), ("No.27, Mill Rd", "no 27 mill rd"), ("Wren’s", "wren's")]
        {
            assert_eq!(strict(a), strict(b));
        }
        for (a, b) in [("-5.0", "50"), ("5.0", "50"), (".5", "5"), ("1,5", "1.5"), ("C++", "C"), ("A-1", "A1")] {
            assert_ne!(strict(a), strict(b));
            assert_eq!(loose(a), loose(b));
        }
    }
}
