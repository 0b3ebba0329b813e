//! Finds a pack's phrases in a cell or a line.

use std::ops::Range;

use crate::packs::{Packs, Words};
use crate::{Layout, loose, loose_words};

/// No phrase of a pack has more words.
const LONGEST_PHRASE: usize = 3;
/// A longer line only mentions a page.
const MOST_WORDS_OF_A_PAGE_NUMBER: usize = 5;

/// The first of `phrases` among `words`, which are in their loose form. The longer of two at one place wins.
pub fn phrase_in(phrases: &Words, words: &[String]) -> Option<Range<usize>> {
    (0..words.len()).find_map(|start| {
        let mut ends = (start + 1..=words.len().min(start + LONGEST_PHRASE)).rev();
        ends.find(|&end| phrases.contains(&words[start..end].concat())).map(|end| start..end)
    })
}

/// Whether a table's headings part money in from money out, so that only its column gives an amount its sign.
pub fn names_two_sides<'a>(headings: impl Iterator<Item = &'a str>, packs: &Packs) -> bool {
    let sides: Vec<_> = headings.filter_map(|heading| super::Side::of_heading(heading, packs)).collect();
    sides.iter().any(|side| *side != sides[0])
}

impl Layout<'_> {
    pub(super) fn mentions(&self, list: &str, text: &str) -> bool {
        phrase_in(self.packs().words(list), &loose_words(text).collect::<Vec<_>>()).is_some()
    }

    /// Whether `text` is no more than `Page 2 of 4`, or `(continued)`.
    pub(super) fn is_page_number(&self, text: &str) -> bool {
        let words: Vec<_> = loose_words(text).take(MOST_WORDS_OF_A_PAGE_NUMBER + 1).collect();
        match &words[..] {
            _ if words.len() > MOST_WORDS_OF_A_PAGE_NUMBER => false,
            [page, number, ..] if self.packs().has("pages.page", page) => number.starts_with(char::is_numeric),
            [first, ..] => self.packs().has("pages.continued", first),
            [] => false,
        }
    }

    pub(super) fn is_blank_word(&self, text: &str) -> bool {
        // A lone letter is a blank only in its brackets.
        let letters = loose(text);
        (letters.len() > 1 || text.starts_with('(')) && self.packs().has("tables.blanks", &letters)
    }
}
