//! Finds a text that wraps inside its column, so that other cells stand between its pieces.

use std::ops::Range;

use super::Layout;

/// A longer text is no cell of a table.
const MAX_WORDS: usize = 60;
/// How many prints of the first piece are tried.
const MAX_STARTS: usize = 64;

impl Layout<'_> {
    /// The pieces of `text`, each on its own line: at or after `from` if it can.
    pub fn find_wrapped(&self, text: &str, from: usize) -> Option<Vec<Range<usize>>> {
        let words: Vec<_> = text.split_whitespace().take(MAX_WORDS + 1).collect();
        if words.len() > MAX_WORDS {
            return None;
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
