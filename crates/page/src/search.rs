//! Finds a string in print: letters and digits must match, and what lies between them must mean the same.

use std::cell::OnceCell;
use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::compare::{fold, is_invisible, is_mark, loose, plain_mark};
use super::print::{digit, is_unspaced};
use super::words::split_words;

/// A value is first looked for in this many letters ahead, which spares most documents their index.
const NEARBY: usize = 4096;
/// The index sorts words by this many letters from their start.
const KEY_LENGTH: usize = 64;

/// A text reduced to its letters and digits, in lower case and without ligatures.
pub(super) struct Letters {
    text: Box<str>,
    letters: String,
    /// For each byte of `letters`, where its character starts in `text`.
    origins: Vec<usize>,
    /// Where each word starts in `letters`, sorted by what follows: a sparse suffix array.
    index: OnceCell<Vec<usize>>,
}

impl Letters {
    pub fn new(text: &str) -> Self {
        let (mut letters, mut origins) = (String::with_capacity(text.len()), Vec::with_capacity(text.len()));
        for (origin, c) in text.char_indices() {
            fold(c, &mut letters);
            origins.resize(letters.len(), origin);
        }
        Self { text: text.into(), letters, origins, index: OnceCell::new() }
    }

    /// The first place at or after byte `from` where `value` stands as whole tokens.
    pub fn find(&self, value: &str, from: usize) -> Option<Range<usize>> {
        let needle = Letters::new(value);
        if needle.letters.is_empty() {
            let start = from + self.text.get(from..)?.find(value)?;
            return Some(start..start + value.len());
        }
        let first = self.origins.partition_point(|&origin| origin < from);
        let horizon = self.letters.ceil_char_boundary((first + NEARBY).min(self.letters.len()));
        let mut start = first;
        while let Some(offset) = self.letters[start..horizon].find(&needle.letters) {
            if let Some(range) = self.confirm(&needle, start + offset) {
                return Some(range);
            }
            start = self.letters.ceil_char_boundary(start + offset + 1);
        }
        if horizon == self.letters.len() {
            return None;
        }
        let later = self.starts_of(&needle.letters).into_iter().filter(|&start| start >= first);
        later.filter_map(|start| self.confirm(&needle, start)).next()
    }

    /// Every place where `value` stands as whole tokens, in order.
    pub fn find_all(&self, value: &str) -> Vec<Range<usize>> {
        let needle = Letters::new(value);
        self.starts_of(&needle.letters).into_iter().filter_map(|start| self.confirm(&needle, start)).collect()
    }

    /// Every run of whole words that has the letters and digits of `value`, in order.
    pub fn find_loosely(&self, value: &str) -> Vec<Range<usize>> {
        let needle = loose(value);
        let place = |start: usize| {
            let after = self.gap(start + needle.len());
            after.parts_words().then(|| self.origins[start]..after.start)
        };
        self.starts_of(&needle).into_iter().filter_map(place).collect()
    }

    /// The starts of the words from which the letters spell `needle`, in order.
    fn starts_of(&self, needle: &str) -> Vec<usize> {
        if needle.is_empty() {
            return Vec::new();
        }
        let letters = self.letters.as_bytes();
        let key = |start: usize, length: usize| &letters[start..letters.len().min(start + length)];
        let index = self.index.get_or_init(|| {
            let start = |word: Range<usize>| self.origins.partition_point(|&origin| origin < word.start);
            let mut starts: Vec<_> = split_words(&self.text).map(start).collect();
            starts.sort_unstable_by_key(|&start| key(start, KEY_LENGTH));
            starts
        });
        let prefix = &needle.as_bytes()[..needle.len().min(KEY_LENGTH)];
        let first = index.partition_point(|&start| key(start, prefix.len()) < prefix);
        let alike = index[first..].iter().copied().take_while(|&start| key(start, prefix.len()) == prefix);
        let mut starts: Vec<_> = alike.filter(|&start| letters[start..].starts_with(needle.as_bytes())).collect();
        starts.sort_unstable();
        starts
    }

    /// What lies before the letter at `index`, with the characters on either side.
    fn gap(&self, index: usize) -> Gap<'_> {
        let end = self.origins.get(index).copied().unwrap_or(self.text.len());
        let previous = index.checked_sub(1).map(|index| self.origins[index]);
        let left = previous.and_then(|origin| self.text[origin..].chars().next());
        let start = previous.zip(left).map_or(0, |(origin, left)| end.min(origin + left.len_utf8()));
        Gap { left, text: &self.text[start..end], right: self.text[end..].chars().next(), start }
    }

    fn confirm(&self, needle: &Letters, start: usize) -> Option<Range<usize>> {
        let length = needle.letters.len();
        let (before, after) = (self.gap(start), self.gap(start + length));
        let is_address = needle.text.contains(['@', '/']) && !needle.text.contains(' ');
        if before.joins(is_address) || after.joins(is_address) {
            return None;
        }
        // IBANs and card numbers are printed in fours and stored without spaces.
        let runs_on = after.text == " " && length.is_multiple_of(4) && after.right.and_then(digit).is_some();
        let is_account = length >= 12 && !runs_on && needle.letters.bytes().filter(u8::is_ascii_digit).count() >= 8;
        let gaps_agree = (1..length).filter(|&index| needle.letters.is_char_boundary(index)).all(|index| {
            let (written, printed) = (needle.gap(index), self.gap(start + index));
            written.text == printed.text
                || printed.allows(written.text)
                || (is_account && index % 4 == 0 && matches!([written.text, printed.text], ["", " "] | [" ", ""]))
        });
        if !gaps_agree {
            return None;
        }
        let opening = matched_length(needle.gap(0).text.chars().rev(), before.text.chars().rev())?;
        let closing = needle.gap(length).text;
        let closing = matched_length(closing.chars(), after.text.chars())
            .or_else(|| matched_length(closing.trim_end_matches(['.', ',']).chars(), after.text.chars()))?;
        Some(self.origins[start] - opening..after.start + closing)
    }
}

struct Gap<'a> {
    left: Option<char>,
    text: &'a str,
    right: Option<char>,
    start: usize,
}

impl Gap<'_> {
    fn is_between_digits(&self) -> bool {
        [self.left, self.right].iter().all(|c| c.and_then(digit).is_some())
    }

    fn is_in_unspaced_script(&self) -> bool {
        [self.left, self.right].into_iter().flatten().any(is_unspaced)
    }

    /// Whether the word splitter cuts here.
    fn parts_words(&self) -> bool {
        let (Some(left), Some(right)) = (self.left, self.right) else { return true };
        let changes_kind = digit(left).is_some() != digit(right).is_some();
        !self.text.is_empty() || (!is_combining_mark(right) && (changes_kind || self.is_in_unspaced_script()))
    }

    fn is_line_end_hyphen(&self) -> bool {
        self.text.strip_prefix(['-', '‐', '\u{ad}']).is_some_and(|rest| rest.contains('\n') && rest.trim().is_empty())
    }

    /// Whether the two sides are one token, so that a value may not start or end here.
    fn joins(&self, is_address: bool) -> bool {
        let (Some(left), Some(right)) = (self.left, self.right) else { return false };
        let mut visible = self.text.chars().filter(|&c| !is_invisible(c)).map(plain_mark);
        match (visible.next(), visible.next()) {
            (None, _) => !self.is_in_unspaced_script() || is_combining_mark(right),
            _ if self.is_line_end_hyphen() => true,
            (Some('-' | '_' | '&'), None) => !self.is_in_unspaced_script() && self.text != "—",
            (Some('/'), None) if digit(left).or(digit(right)).is_some() => true,
            (Some('.' | '@' | '+' | '/'), None) if is_address => true,
            (Some('.' | ',' | ':' | '\''), None) => self.is_between_digits(),
            _ => false,
        }
    }

    /// Whether a value may write this gap as `written`.
    fn allows(&self, written: &str) -> bool {
        let has_space = |gap: &str| gap.contains(char::is_whitespace);
        let is_open = |gap: &str| gap.contains(|c| !is_invisible(c));
        let firm_marks = |gap| marks(gap).filter(|c| !matches!(c, '.' | ','));
        if self.is_line_end_hyphen() && (written == "-" || (written.is_empty() && !self.is_between_digits())) {
            return true;
        }
        if marks(written).eq(marks(self.text)) {
            return is_open(written) == is_open(self.text) || self.is_in_unspaced_script();
        }
        // Joining lines gains and loses commas and stops; between digits those would change a number.
        firm_marks(written).eq(firm_marks(self.text))
            && is_open(written)
            && is_open(self.text)
            && (!self.is_between_digits() || (has_space(written) && has_space(self.text)))
    }
}

/// How many bytes of `printed` spell the marks of `written`.
fn matched_length(written: impl Iterator<Item = char>, mut printed: impl Iterator<Item = char>) -> Option<usize> {
    let mut length = 0;
    for mark in written.filter(|&c| is_mark(c)) {
        let found = printed.find(|&c| {
            length += c.len_utf8();
            is_mark(c)
        })?;
        if plain_mark(found) != plain_mark(mark) {
            return None;
        }
    }
    Some(length)
}

fn marks(gap: &str) -> impl Iterator<Item = char> {
    gap.chars().filter(|&c| is_mark(c)).map(plain_mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(text: &'a str, value: &str) -> Option<&'a str> {
        Letters::new(text).find(value, 0).map(|range| &text[range])
    }

    #[test]
    fn copes_with_real_print() {
        for (text, value, print) in [
            ("Der Fracht-\n  führer haftet", "Frachtführer", "Fracht-\n  führer"),
            ("Ref QB-\n20317.", "QB-20317", "QB-\n20317"),
            ("in GROSSE STRASSE 4", "Große Straße", "GROSSE STRASSE"),
            ("Cafe\u{301} Wren’s", "Café Wren's", "Cafe\u{301} Wren’s"),
            ("請求元は山田商事です", "山田商事", "山田商事"),
            ("請求元 山田\n商事", "山田商事", "山田\n商事"),
            ("NO 290\n53200 SETAPAK\nTEL", "No 290, 53200 Setapak.", "NO 290\n53200 SETAPAK"),
            ("No : # BLR_20", "#BLR_20", "# BLR_20"),
            ("IBAN DE89 3704 0044 0532 0130 00", "DE89370400440532013000", "DE89 3704 0044 0532 0130 00"),
            ("Invoice No.4471, paid", "4471", "4471"),
        ] {
            assert_eq!(found(text, value), Some(print), "{value}");
        }
    }

    #[test]
    fn the_index_finds_what_is_far_ahead() {
        let text = format!("{}No.41, Jalan Seri\r\nBINTANG 2\nno 412", "filler ".repeat(NEARBY));
        assert_eq!(found(&text, "jalan seri bintang"), Some("Jalan Seri\r\nBINTANG"));
        assert_eq!(Letters::new(&text).find_loosely("no41").len(), 1);
        assert!(Letters::new(&text).find_loosely("").is_empty());
    }

    #[test]
    fn a_piece_of_a_token_is_not_found() {
        for (text, value) in [
            ("QB-20317", "20317"),
            ("INV/2023/03/0008", "INV/2023/03"),
            ("1450.00", "1450"),
            ("12 34", "1234"),
            ("1.5 kg", "1,5 kg"),
            ("Café", "Cafe"),
            ("a.smith@example.com", "smith@example.com"),
            ("Fracht-\nführer", "führer"),
            ("grade C", "C++"),
            ("番号12345です", "2345"),
        ] {
            assert_eq!(found(text, value), None, "{value}");
        }
    }
}
