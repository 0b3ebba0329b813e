//! Captions and their values, told by where they stand and not by what they say.

use std::ops::Range;

use crate::table::letter_count;
use crate::{Layout, trimmed};

/// A longer run of words before a value is a sentence, of which only the end says what the value is.
const MAX_CAPTION_WORDS: usize = 6;
/// How far back a caption is looked for, in bytes.
const REACH: usize = 240;
/// So few letters between a caption and its figure are a currency or a unit.
const SHORT_WORD: usize = 3;
/// A name or an address fills at most this many further lines.
const MAX_BOX_LINES: usize = 5;

/// The words that may say what a value is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Captions {
    /// On its line, before it.
    pub beside: Option<Range<usize>>,
    /// Whether other figures stand between those words and the value, as in a row of a table.
    pub is_past_figures: bool,
    /// In the line above, over its column.
    pub above: Option<Range<usize>>,
}

impl Layout<'_> {
    /// The captions of the value at `place`.
    pub fn captions_of(&self, place: &Range<usize>) -> Captions {
        let index = self.grid().line_at(place.start);
        let Some(line) = self.line(index) else { return Captions::default() };
        let from = self.text.ceil_char_boundary(place.start.saturating_sub(REACH).max(line.range.start));
        let mut captions = Captions::default();

        // Walk left over figures and units to the first word, and on to where that caption starts.
        let mut words = 0;
        for token in self.tokens_in(&(from.min(place.start)..place.start)).into_iter().rev() {
            let print = &self.text[token.clone()];
            let is_figure = print.contains(char::is_numeric) && letter_count(print) <= SHORT_WORD;
            match &mut captions.beside {
                None if is_figure => captions.is_past_figures = true,
                None if letter_count(print) == 0 => {}
                None => captions.beside = Some(token),
                Some(caption) => {
                    let is_other_cell = line.cell_at(token.start) != line.cell_at(caption.start);
                    if letter_count(&self.text[caption.clone()]) <= SHORT_WORD && words == 0 && !is_figure {
                        caption.start = token.start;
                        words += 1;
                        continue;
                    }
                    words += 1;
                    if is_other_cell || print.ends_with(':') || words >= MAX_CAPTION_WORDS {
                        break;
                    }
                    caption.start = token.start;
                }
            }
        }

        // A caption above counts only where none stands beside, or the line is a row.
        let has_own = captions.beside.as_ref().is_some_and(|own| {
            let is_in_its_cell = line.cell_at(own.start) == line.cell_at(place.start);
            let is_marked = separators(&self.text[own.start..place.start]).next().is_some();
            is_marked || (is_in_its_cell && letter_count(&self.text[own.clone()]) > SHORT_WORD)
        });
        if !has_own && index > 0 {
            captions.above = self.cell_in_column(place, index - 1).filter(|cell| cell.len() <= REACH / 2);
        }
        captions
    }

    /// The texts that a caption in the cell at `at` may stand for: after its colon, in the next cell, and below.
    pub fn texts_near(&self, at: &Range<usize>) -> Vec<Range<usize>> {
        let index = self.grid().line_at(at.start);
        let Some(line) = self.line(index) else { return Vec::new() };
        let own = line.cell_at(at.start);
        let cell = &line.cells[own];
        let rest = at.end.min(cell.end)..cell.end;
        let after_colon = separators(&self.text[rest.clone()]).next().map(|end| self.bare(rest.start + end..rest.end));
        if let Some(value) = after_colon.filter(|value| !value.is_empty()) {
            return vec![self.up_to_next_caption(value)];
        }
        let beside = line.cells[own + 1..].iter().map(|cell| self.bare(cell.clone())).find(|cell| !cell.is_empty());
        let below = self.cell_in_column(cell, index + 1).map(|cell| self.bare(cell));
        let is_value = |cell: &Range<usize>| !cell.is_empty() && !self.text[cell.clone()].ends_with(':');
        [beside, below].into_iter().flatten().filter(is_value).collect()
    }

    /// The whole of the value that `place` is a part of: its cell, without a caption before it or after it.
    pub fn value_around(&self, place: &Range<usize>) -> Option<Range<usize>> {
        let line = self.line(self.grid().line_at(place.start))?;
        let cell = line.cells[line.cell_at(place.start)].clone();
        let before = self.text.get(cell.start..place.end.min(cell.end))?;
        let start = cell.start + separators(before).last().unwrap_or(0);
        Some(self.up_to_next_caption(self.bare(start..cell.end))).filter(|value| !value.is_empty())
    }

    /// The cells under `place` that may go on with it: those in its column, up to a blank line or a caption.
    pub fn box_below(&self, place: &Range<usize>) -> Vec<Range<usize>> {
        let mut pieces = Vec::new();
        let first = self.grid().line_at(place.start);
        let Some(line) = self.line(first) else { return pieces };
        let head = place.start..place.end.min(line.range.end);
        let starts_line = line.cells.first().is_some_and(|cell| self.bare(cell.clone()).start >= head.start);
        let last = self.grid().line_at(place.end.saturating_sub(1));
        for index in last + 1..=last + MAX_BOX_LINES {
            let Some(below) = self.line(index).filter(|below| !below.follows_blank) else { break };
            let only = (below.cells.len() == 1).then(|| below.cells[0].clone());
            let Some(cell) = self.cell_in_column(&head, index).or(only) else { break };
            // A value with a caption on its left ends where the next caption stands there.
            // Where that has figures, it is the line of another box.
            let left = &self.text[below.cells[0].clone()];
            let is_caption = left.ends_with(':') || !(left.is_empty() || left.contains(char::is_numeric));
            let has_caption = !starts_line && below.cell_at(cell.start) > 0 && is_caption;
            let piece = self.bare(cell.clone());
            if has_caption && below.cells.len() == line.cells.len()
                || piece.is_empty()
                || separators(&self.text[cell]).next().is_some()
            {
                break;
            }
            pieces.push(piece);
        }
        pieces
    }

    /// Whether `below` starts where `place` does, further in than its line: a hanging indent joins the two.
    pub fn hangs_under(&self, place: &Range<usize>, below: &Range<usize>) -> bool {
        let line = &self.grid().lines[self.grid().line_at(place.start)];
        let first_word = self.grid().words[line.words.start].range.start;
        let edges = self.extent(&(place.start..place.end.min(line.range.end))).zip(self.extent(below));
        // Half a character in plain text, and about as much of a page's width.
        let tolerance = if self.has_geometry() { 0.005 } else { 0.5 };
        first_word < place.start && edges.is_some_and(|(one, other)| (one.start - other.start).abs() < tolerance)
    }

    /// What stands between white space in `range`.
    pub fn tokens_in(&self, range: &Range<usize>) -> Vec<Range<usize>> {
        let mut end = range.start;
        let place = |piece: &str| {
            let start = end;
            end = start + piece.len();
            trimmed(self.text, start..end)
        };
        let pieces = self.text[range.clone()].split_inclusive(char::is_whitespace);
        pieces.map(place).filter(|token| !token.is_empty()).collect()
    }

    /// `range` without white space, emphasis and leaders at its ends.
    fn bare(&self, range: Range<usize>) -> Range<usize> {
        let is_dress = |c: char| c.is_whitespace() || "*_:|".contains(c);
        let content = self.text[range.clone()].trim_start_matches(|c| is_dress(c) || c == '.' || c == '…');
        let start = range.end - content.len();
        start..start + content.trim_end_matches(|c| c != ':' && (is_dress(c) || c == ',')).len()
    }

    /// Where single spaces part the pairs of a line, a value ends before the last word ahead of the next colon.
    fn up_to_next_caption(&self, value: Range<usize>) -> Range<usize> {
        let content = &self.text[value.clone()];
        let next = content.find(": ").and_then(|colon| content[..colon].trim_end().rfind(' '));
        next.map_or(value.clone(), |end| self.bare(value.start..value.start + end))
    }
}

/// Where each colon or row of dots in `text` ends. A colon between digits is a time's.
fn separators(text: &str) -> impl Iterator<Item = usize> {
    let ends = text.match_indices([':', '.', '…']).map(|(at, mark)| at + mark.len());
    ends.filter(|&end| match text[..end].strip_suffix(':') {
        Some(before) => !before.ends_with(char::is_numeric) || !text[end..].starts_with(char::is_numeric),
        None => text[..end].ends_with("....") || text[..end].ends_with("……"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::print::Locale;

    fn place(text: &str, print: &str) -> Range<usize> {
        let start = text.find(print).unwrap();
        start..start + print.len()
    }

    #[test]
    fn a_caption_stands_beside_or_above() {
        for (text, value, beside, above) in [
            // A figure may be the number of a form's box, so only a colon ends the walk.
            ("Part A: 17 Pay day: 04.05.2031", "04.05.2031", Some("17 Pay day:"), None),
            ("Name    Born\nA. Ho   1980", "1980", Some("A. Ho"), Some("Born")),
            ("Gross pay   EUR 1,200.00", "1,200.00", Some("Gross pay   EUR"), None),
            ("Policy\nHP-7", "HP-7", None, Some("Policy")),
        ] {
            let captions = Layout::new(text, Locale::default()).captions_of(&place(text, value));
            let print = |range: Option<Range<usize>>| range.map(|range| &text[range]);
            assert_eq!((print(captions.beside), print(captions.above)), (beside, above), "{text}");
        }
    }

    #[test]
    fn a_value_is_its_cell_without_captions() {
        for (text, part, whole) in [
            ("**Insured:** Pell Ltd", "Pell", "Pell Ltd"),
            ("Start: 09:30 sharp Room: 4", "09:30", "09:30 sharp"),
            ("Fund ........ River walks", "walks", "River walks"),
            ("Shipper    Ossel and Sons    Dock 4", "Sons", "Ossel and Sons"),
        ] {
            let around = Layout::new(text, Locale::default()).value_around(&place(text, part));
            assert_eq!(around.map(|range| &text[range]), Some(whole));
        }
    }

    #[test]
    fn a_box_ends_at_the_next_caption() {
        let text = "Address   4 Mill Yard\n          Ludlow\n          SY8 2PD\nPhone     01584 000";
        let layout = Layout::new(text, Locale::default());
        let (street, below) = (place(text, "4 Mill Yard"), layout.box_below(&place(text, "4 Mill Yard")));
        assert_eq!(layout.joined(&below), "Ludlow SY8 2PD");
        assert!(layout.hangs_under(&street, &below[0]));

        let text = "From            To\n9 Quay Road     4 Mill Yard\nEly CB7 4AA     Ludlow SY8 2PD";
        let layout = Layout::new(text, Locale::default());
        assert_eq!(layout.joined(&layout.box_below(&place(text, "4 Mill Yard"))), "Ludlow SY8 2PD");
    }
}
