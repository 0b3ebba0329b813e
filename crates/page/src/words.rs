//! The word splitter, and the lines and cells that the words stand in.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::compare::{is_word_char, loose};
use super::print::{digit, is_unspaced};

/// A run of letters, a run of digits, or one character of a script without spaces.
#[derive(Clone, Debug)]
pub struct Word {
    pub range: Range<usize>,
    pub line: usize,
    pub is_digits: bool,
}

/// A line that has a word.
#[derive(Clone, Debug)]
pub struct Line {
    pub range: Range<usize>,
    /// Indices into [`Grid::words`].
    pub words: Range<usize>,
    /// What stands between tabs, bars or runs of spaces, trimmed. An empty cell keeps its column.
    pub cells: Vec<Range<usize>>,
    pub follows_blank: bool,
}

#[derive(Default)]
pub struct Grid {
    pub words: Vec<Word>,
    pub lines: Vec<Line>,
}

/// The words of `text`, in bytes.
pub fn split_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(is_word_char)?;
        let first = text[start..].chars().next()?;
        let goes_on = |c: char| {
            let is_alike = digit(c).is_some() == digit(first).is_some();
            is_combining_mark(c) || (is_word_char(c) && is_alike && !is_unspaced(first) && !is_unspaced(c))
        };
        let rest = start + first.len_utf8();
        end = text[rest..].find(|c| !goes_on(c)).map_or(text.len(), |length| rest + length);
        Some(start..end)
    })
}

/// The words of `text`, each in its loose form.
pub fn loose_words(text: &str) -> impl Iterator<Item = String> {
    split_words(text).map(|word| loose(&text[word]))
}

/// A field's name as a phrase: `dueDate` and `due_date` are both `due date`.
pub fn name_as_phrase(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    loose_words(&spaced).collect::<Vec<_>>().join(" ")
}

impl Grid {
    pub(super) fn new(text: &str) -> Self {
        let mut grid = Self::default();
        let mut end = 0;
        let mut follows_blank = false;
        for piece in text.split_inclusive(['\n', '\u{c}']) {
            let start = end;
            end += piece.len();
            let content = piece.trim_end_matches(['\n', '\r', '\u{c}']);
            let (first, line) = (grid.words.len(), grid.lines.len());
            grid.words.extend(split_words(content).map(|word| Word {
                is_digits: content[word.start..].starts_with(|c| digit(c).is_some()),
                range: start + word.start..start + word.end,
                line,
            }));
            let words = first..grid.words.len();
            if words.is_empty() {
                follows_blank = true;
                continue;
            }
            let range = start..start + content.len();
            grid.lines.push(Line { cells: cells(text, range.clone()), range, words, follows_blank });
            follows_blank = false;
        }
        grid
    }

    /// The line that holds the byte at `at`, or the last before it.
    pub fn line_at(&self, at: usize) -> usize {
        self.lines.partition_point(|line| line.range.start <= at).saturating_sub(1)
    }

    /// The indices of the words that overlap a range of bytes.
    pub fn covering(&self, bytes: &Range<usize>) -> Range<usize> {
        let start = self.words.partition_point(|word| word.range.end <= bytes.start);
        start..self.words.partition_point(|word| word.range.start < bytes.end).max(start)
    }
}

impl Line {
    /// The index of the cell that holds the byte at `at`, or of the last before it.
    pub fn cell_at(&self, at: usize) -> usize {
        self.cells.partition_point(|cell| cell.start <= at).saturating_sub(1)
    }
}

fn cells(text: &str, line: Range<usize>) -> Vec<Range<usize>> {
    let content = &text[line.clone()];
    // The outer bars of a Markdown table part nothing.
    let inner = content.trim_matches(' ').trim_matches(['|', '│']);
    let mut start = line.start + content.find(inner).unwrap_or(0);
    let mut cells = Vec::new();
    for piece in inner.split_inclusive(['\t', '|', '│']) {
        let (length, piece) = (piece.len(), piece.strip_suffix(['\t', '|', '│']).unwrap_or(piece));
        let before = cells.len();
        let mut part_start = start;
        for part in piece.split("  ") {
            cells.extend(Some(trimmed(text, part_start..part_start + part.len())).filter(|cell| !cell.is_empty()));
            part_start += part.len() + 2;
        }
        if cells.len() == before {
            cells.push(start..start);
        }
        start += length;
    }
    if inner.ends_with('\t') {
        cells.push(start..start);
    }
    cells
}

/// `range` without the white space at its ends.
pub fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let content = text[range.clone()].trim_start();
    let start = range.end - content.len();
    start..start + content.trim_end().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabs_bars_and_aligned_spaces_give_the_same_cells() {
        for text in ["Oak plank\t\t4.50", "| Oak plank |  | 4.50 |\r\n", "Oak plank  \t \t  4.50"] {
            let cells: Vec<_> = Grid::new(text).lines[0].cells.iter().map(|cell| &text[cell.clone()]).collect();
            assert_eq!(cells, ["Oak plank", "", "4.50"]);
        }
        assert_eq!(Grid::new("  Oak plank     2   4.50").lines[0].cells, [2..11, 16..17, 20..24]);
    }

    #[test]
    fn scripts_without_spaces_split_by_character() {
        assert_eq!(loose_words("合計1280円 No.41").collect::<Vec<_>>(), ["合", "計", "1280", "円", "no", "41"]);
        assert_eq!(name_as_phrase("dueDate_2"), "due date 2");
    }
}
