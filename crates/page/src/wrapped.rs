//! Texts that wrap inside their column, so that other cells stand between their pieces.

use std::ops::Range;

use super::{Layout, loose_words, strict};

/// A longer text is no cell of a table.
const MAX_WORDS: usize = 60;
/// How many prints of the first piece are tried.
const MAX_STARTS: usize = 64;
/// In plain text, a shorter line had room for more.
const SHORTEST_WRAPPED: usize = 16;

impl Layout<'_> {
    /// The pieces of `text`, each on its own line: at or after `from` if it can.
    pub fn find_wrapped(&self, text: &str, from: usize) -> Option<Vec<Range<usize>>> {
        let words: Vec<_> = text.split_whitespace().take(MAX_WORDS + 1).collect();
        if words.len() > MAX_WORDS {
            return None;
        }
        if let Some(place) = self.find_beside_count(text, from) {
            return Some(vec![place]);
        }
        for cut in (1..words.len()).rev() {
            let head = words[..cut].join(" ");
            let mut from = from;
            for _ in 0..MAX_STARTS {
                let Some(first) = self.find_text(&head, from) else { break };
                from = first.end;
                if let Some(pieces) = self.continue_below(first, &words[cut..]) {
                    return Some(pieces);
                }
            }
        }
        None
    }

    /// A name of several words that has lost the space to its row's count: `2Rye loaf`, or `Rye loaf2`.
    fn find_beside_count(&self, name: &str, from: usize) -> Option<Range<usize>> {
        if !name.trim().contains(' ') {
            return None;
        }
        let is_count = |rest: &str| rest.len() <= 2 && rest.bytes().all(|byte| byte.is_ascii_digit());
        let places = self.find_loosely(name).into_iter().filter(|place| {
            let line = &self.grid().lines[self.grid().line_at(place.start)];
            let cell = &line.cells[line.cell_at(place.start)];
            let around = [self.text.get(cell.start..place.start), self.text.get(place.end..cell.end)];
            strict(&self.text[place.clone()]) == strict(name) && around.iter().all(|rest| rest.is_some_and(is_count))
        });
        places.min_by_key(|place| place.start < from)
    }

    /// Whether `next` goes on from `last`, a line higher. On a page, it does if it has the same type and its first word
    /// found no room before the next cell, or the next of `headings`.
    pub fn wraps(&self, last: &Range<usize>, next: &Range<usize>, headings: &[Range<usize>]) -> bool {
        if self.is_unfinished(last) {
            return true;
        }
        let (Some(&above), Some(&below)) = (self.level_boxes(last).first(), self.level_boxes(next).first()) else {
            return self.text[next.clone()].starts_with(char::is_lowercase) && last.len() >= SHORTEST_WRAPPED;
        };
        let height = above.bottom - above.top;
        let is_same_type =
            ((below.bottom - below.top) / height - 1.0).abs() < 0.05 && below.top - above.bottom < 0.6 * height;
        let word = self.text[next.clone()].split_whitespace().next().unwrap_or("");
        let needed = self.extent(&(next.start..next.start + word.len())).map_or(0.0, |word| word.end - word.start);
        let line = self.line(self.grid().line_at(last.start));
        let starts = line.iter().flat_map(|line| &line.cells).chain(headings).filter_map(|cell| self.extent(cell));
        let edge = starts.map(|extent| extent.start).filter(|&start| start > above.right).fold(1.0, f32::min);
        is_same_type && above.right + needed + 2.0 * height > edge
    }

    pub(crate) fn is_unfinished(&self, piece: &Range<usize>) -> bool {
        let content = &self.text[piece.clone()];
        let last = content.rsplit(' ').next().unwrap_or("");
        let is_connective = last.starts_with(char::is_lowercase)
            && loose_words(last).all(|word| self.packs().has("items.connectives", &word));
        content.ends_with([',', '&', '+', '/']) || content.ends_with(" -") || is_connective
    }

    fn continue_below(&self, first: Range<usize>, mut rest: &[&str]) -> Option<Vec<Range<usize>>> {
        let mut pieces = vec![first];
        while !rest.is_empty() {
            let last = pieces.last()?;
            let above = self.grid().line_at(last.end - 1);
            if !self.ends_cell(last.end, above) {
                return None;
            }
            // The row's figures may stand on a line of their own, level with the middle of the text.
            let has_only_figures = |line: usize| self.statement().line(line).is_some_and(|line| line.name.is_empty());
            let further = || self.opening_words(rest, above + 2).filter(|_| has_only_figures(above + 1));
            let (taken, piece) = self.opening_words(rest, above + 1).or_else(further)?;
            pieces.push(piece);
            rest = &rest[taken..];
        }
        Some(pieces)
    }

    /// Whether a cell ends at `at`, or only figures follow.
    fn ends_cell(&self, at: usize, line: usize) -> bool {
        let cells = self.line(line).map(|line| &line.cells[line.cell_at(at - 1)]);
        let rest = cells.and_then(|cell| self.text.get(at..cell.end)).unwrap_or("");
        rest.split_whitespace().all(|token| token.chars().filter(|c| c.is_alphabetic()).count() <= 3)
            && !rest.trim_start().starts_with(char::is_alphabetic)
    }

    /// The most of `words` that open a cell of `line`, or follow the code that does, and where they stand.
    fn opening_words(&self, words: &[&str], line: usize) -> Option<(usize, Range<usize>)> {
        let line = self.line(line)?;
        let own = Layout::new(self.text.get(line.range.clone()).filter(|line| line.len() < 1024)?, self.locale);
        (1..=words.len()).rev().find_map(|count| {
            let found = own.find_text(&words[..count].join(" "), 0)?;
            let place = line.range.start + found.start..line.range.start + found.end;
            let before = self.text.get(line.cells[line.cell_at(place.start)].start..place.start)?;
            before.split_whitespace().all(|token| token.contains(char::is_numeric)).then_some((count, place))
        })
    }
}
