//! A document as words on lines: the view that features are drawn from.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::shape::print::{digit, is_unspaced};

/// Words beyond this many are not read, so their values get no evidence.
pub(super) const MAX_WORDS: usize = 200_000;

/// A hash that stands for a word, a shape or a feature. It is the same on every machine.
pub(super) type Symbol = u32;

pub(super) const fn mix(a: Symbol, b: Symbol) -> Symbol {
    let product = (((a as u64) << 32 | b as u64) ^ 0x243f_6a88_85a3_08d3).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((product ^ product >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as Symbol
}

pub(super) fn symbol(chars: impl IntoIterator<Item = char>) -> Symbol {
    chars.into_iter().fold(1, |hash, c| mix(hash, c.into()))
}

/// The letters and digits of `text` in lower case: what two strings are compared on.
pub(crate) fn letters_and_digits(text: &str) -> String {
    text.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A run of letters, a run of digits, or one character of a script without spaces.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// In bytes.
    pub range: Range<usize>,
    pub line: usize,
    pub exact: Symbol,
    /// The word with every digit read as 0.
    pub form: Symbol,
    /// Its first letters, which survive endings and most misprints.
    pub stem: Symbol,
    /// Digits by their count; letters by case and rough length.
    pub shape: Symbol,
    /// The punctuation and spacing before it.
    pub gap: Symbol,
    pub spacing: Spacing,
    pub is_digits: bool,
    /// Whether a bracket is open before it on its line.
    pub in_brackets: bool,
}

/// What sets a word off from the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Spacing {
    #[default]
    Line,
    Space,
    Attached,
}

pub(super) struct Words {
    pub words: Vec<Word>,
    /// The words of each line that has any.
    pub lines: Vec<Range<usize>>,
    /// The letters and digits of the whole text, and where each word starts in them, with the end last.
    letters: String,
    starts: Vec<usize>,
}

impl Words {
    pub fn new(text: &str) -> Self {
        let mut all = Self { words: Vec::new(), lines: Vec::new(), letters: String::new(), starts: vec![0] };
        let mut end = 0;
        while let Some(range) = next_word(text, end).filter(|_| all.words.len() < MAX_WORDS) {
            all.push(&text[end..range.start], &text[range.clone()], range.clone());
            end = range.end;
        }
        all
    }

    fn push(&mut self, gap: &str, print: &str, range: Range<usize>) {
        const STEM_LETTERS: usize = 4;
        let index = self.words.len();
        let spacing = match () {
            () if index == 0 || gap.contains(['\n', '\r', '\u{c}']) => Spacing::Line,
            () if gap.contains(char::is_whitespace) => Spacing::Space,
            () => Spacing::Attached,
        };
        match self.lines.last_mut() {
            Some(line) if spacing != Spacing::Line => line.end += 1,
            _ => self.lines.push(index..index + 1),
        }
        let was_in_brackets = spacing != Spacing::Line && self.words[index - 1].in_brackets;
        let letters = letters_and_digits(print);
        let is_digits = print.starts_with(|c| digit(c).is_some());
        let length = letters.chars().count() as Symbol;
        let case =
            Symbol::from(print.starts_with(char::is_uppercase)) + Symbol::from(!print.contains(char::is_lowercase));
        let shape = if is_digits { mix(3, length.min(13)) } else { mix(case, length.min(4)) };
        let exact = symbol(letters.chars());
        self.words.push(Word {
            range,
            line: self.lines.len() - 1,
            exact,
            form: if is_digits { shape } else { exact },
            stem: if is_digits { 0 } else { symbol(letters.chars().take(STEM_LETTERS)) },
            shape,
            gap: gap_symbol(gap),
            spacing,
            is_digits,
            in_brackets: gap.rfind(['(', ')']).map_or(was_in_brackets, |last| gap[last..].starts_with('(')),
        });
        self.letters.push_str(&letters);
        self.starts.push(self.letters.len());
    }

    /// Every run of whole words that spells `letters`.
    pub fn find(&self, letters: &str) -> Vec<Range<usize>> {
        let at = |first: usize| {
            let start = self.starts[first];
            self.letters[start..].starts_with(letters).then_some(())?;
            let end = self.starts.binary_search(&(start + letters.len())).ok()?;
            (end > first).then_some(first..end)
        };
        (0..self.words.len()).filter_map(at).collect()
    }

    /// The words that overlap a range of bytes.
    pub fn covering(&self, bytes: &Range<usize>) -> Range<usize> {
        let start = self.words.partition_point(|word| word.range.end <= bytes.start);
        start..self.words.partition_point(|word| word.range.start < bytes.end)
    }

    /// The words of the line `offset` lines from `line`; none beyond the text.
    pub fn line(&self, line: usize, offset: isize) -> &[Word] {
        let line = line.checked_add_signed(offset).and_then(|line| self.lines.get(line));
        line.map_or(&[], |line| &self.words[line.clone()])
    }

    /// The word `offset` words from `index`; a blank one beyond the text.
    pub fn near(&self, index: usize, offset: isize) -> &Word {
        static BLANK: std::sync::LazyLock<Word> = std::sync::LazyLock::new(Word::default);
        index.checked_add_signed(offset).and_then(|index| self.words.get(index)).unwrap_or(&BLANK)
    }
}

fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let start = from + text[from..].find(char::is_alphanumeric)?;
    let first = text[start..].chars().next()?;
    let goes_on = |c: char| {
        is_combining_mark(c)
            || (c.is_alphanumeric()
                && !is_unspaced(first)
                && !is_unspaced(c)
                && digit(c).is_some() == digit(first).is_some())
    };
    let rest = start + first.len_utf8();
    Some(start..text[rest..].find(|c| !goes_on(c)).map_or(text.len(), |length| rest + length))
}

/// Line ends of every kind read alike, and so do runs of one character.
fn gap_symbol(gap: &str) -> Symbol {
    const MAX_MARKS: usize = 4;
    let mut previous = None;
    let marks = gap.chars().map(|c| match c {
        '\n' | '\r' | '\u{c}' => '\n',
        c if c.is_whitespace() => ' ',
        c => c,
    });
    symbol(marks.filter(|&c| previous.replace(c) != Some(c)).take(MAX_MARKS))
}

/// A count on a scale that grows coarser: 0, 1, 2, 3, 4-5, 6-7, 8-11, 12-15 and so on.
pub(super) fn bucket(count: usize) -> Symbol {
    match count.checked_ilog2() {
        None | Some(0) => count as Symbol,
        Some(log) => 2 * log + (count >> (log - 1) & 1) as Symbol,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_whole_words_whatever_the_case_and_punctuation() {
        let words = Words::new("No.41, Jalan Seri\r\nBINTANG 2\nno 412");
        assert_eq!(words.find(&letters_and_digits("NO 41 JALAN SERI BINTANG")), vec![(0..5)]);
        assert_eq!(words.find("no41").len(), 1);
        assert!(words.find("").is_empty());
        assert_eq!(words.lines, [0..4, 4..6, 6..8]);
    }

    #[test]
    fn scripts_without_spaces_split_by_character() {
        assert_eq!(Words::new("合計1280円").words.len(), 4);
        assert_eq!(Words::new("Mu\u{308}ller").find(&letters_and_digits("MÜLLER")).len(), 1);
    }
}
