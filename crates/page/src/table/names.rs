//! Which words of a row are its name, and how far that wraps.

use std::ops::Range;

use super::figures::{FigureLine, letter_count};
use super::header::{Column, Header};
use super::{Row, Statement};
use crate::{Layout, trimmed};

const MAX_WRAPPED_LINES: usize = 4;

/// The name among the `pieces` of a line: the one under its heading, or else the one with the most words.
pub(super) fn choose(layout: &Layout<'_>, pieces: Vec<Range<usize>>, header: Option<&Header>) -> Option<Range<usize>> {
    let line = layout.grid().line_at(pieces.first()?.start);
    let wordiness = |piece: &Range<usize>| -> usize {
        let tokens = layout.text[piece.clone()].split_whitespace();
        tokens.map(|token| letter_count(token) * if token.contains(char::is_numeric) { 1 } else { 3 }).sum()
    };
    let column = header.and_then(|header| layout.cell_in_column(header.name_heading(layout)?, line));
    let is_headed = |piece: &Range<usize>| column.as_ref().is_some_and(|cell| cell.contains(&piece.start));
    let name = pieces.into_iter().rev().max_by_key(|piece| (is_headed(piece), wordiness(piece)))?;
    Some(header.and_then(|header| without_code(layout, &name, header)).unwrap_or(name))
}

/// The cell under the heading of names, if it holds nothing else: then its numbers are part of the name.
pub(super) fn whole_cell(layout: &Layout<'_>, header: &Header, line: &FigureLine) -> Option<Range<usize>> {
    let cells = layout.line(line.line)?.cells.len();
    let cell =
        layout.cell_in_column(header.name_heading(layout)?, line.line).filter(|_| cells == header.headings.len())?;
    let is_apart = line.amount(0).is_some_and(|amount| !cell.contains(&amount.range.start));
    // `2 x 4.50` in that column is no name.
    (is_apart
        && letter_count(&layout.text[cell.clone()]) > 1
        && !line.money().any(|money| money.fills_cell && cell.contains(&money.range.start)))
    .then_some(cell)
}

/// `name` without bullets, rules and leading dots.
pub(super) fn without_ornaments(layout: &Layout<'_>, name: Range<usize>) -> Range<usize> {
    let content = &layout.text[name.clone()];
    let rest = ["- ", "* ", "• ", "– "].iter().find_map(|bullet| content.strip_prefix(bullet)).unwrap_or(content);
    let marks: &[char] = if rest.ends_with("....") { &['.', ' '] } else { &[' ', ':', ';', '…', '·'] };
    let start = name.end - rest.len();
    Some(start..start + rest.trim_end_matches(marks).len()).filter(|kept| !kept.is_empty()).unwrap_or(name)
}

/// `name` from where its column starts, if the code in the column before is printed too close to be a cell of its own.
fn without_code(layout: &Layout<'_>, name: &Range<usize>, header: &Header) -> Option<Range<usize>> {
    let column = header.position(Column::Name).filter(|&column| column > 0 && layout.has_geometry())?;
    let left = layout.extent(&header.headings[column].0)?.start;
    let words = &layout.grid().words[layout.grid().covering(name)];
    let first = words
        .iter()
        .find(|word| layout.extent(&word.range).is_some_and(|extent| (extent.start - left).abs() < 0.004))?;
    let is_code = layout.text.get(name.start..first.range.start)?.contains(char::is_numeric);
    is_code.then_some(first.range.start..name.end)
}

impl Statement {
    /// Adds to each row's name the lines that it wraps over.
    pub(super) fn unwrap_names(&self, layout: &Layout<'_>, rows: &mut [Row]) {
        let mut free_from = 0;
        for index in 0..rows.len() {
            let free_to = rows.get(index + 1).map_or(usize::MAX, |next| next.lines.start);
            let row = &mut rows[index];
            let first = layout.grid().line_at(row.name[0].start);
            let header = self.header_of(first);
            let headings = header.iter().flat_map(|header| &header.headings);
            let headings: Vec<_> = headings
                .filter(|(_, column)| *column != Some(Column::Name))
                .map(|(heading, _)| heading.clone())
                .collect();
            free_from = free_from.max(header.map_or(0, |header| header.line + 1));

            for above in (free_from..first).rev().take(MAX_WRAPPED_LINES) {
                let Some(piece) = self.words_in_column(layout, &row.name[0], above) else { break };
                let opens_row = layout.text[row.name[0].clone()].starts_with(char::is_lowercase) && above == free_from;
                if !opens_row && !layout.is_unfinished(&piece) {
                    break;
                }
                row.name.insert(0, piece);
                row.lines.start = row.lines.start.min(above);
            }
            free_from = row.lines.end;
            for below in (first + 1..free_to).take(MAX_WRAPPED_LINES) {
                let last = &row.name[row.name.len() - 1];
                let Some(piece) = self.words_in_column(layout, last, below) else { break };
                if layout.line(below).is_some_and(|line| line.follows_blank) || !layout.wraps(last, &piece, &headings) {
                    break;
                }
                row.name.push(piece);
                free_from = free_from.max(below + 1);
            }
        }
    }

    /// What `line` has in the column of `name`, unless that is an amount, a note with its own caption, or nothing.
    fn words_in_column(&self, layout: &Layout<'_>, name: &Range<usize>, line: usize) -> Option<Range<usize>> {
        let own = layout.line(line)?;
        let mut filled = own.cells.iter().filter(|cell| !cell.is_empty());
        let mut piece = match (filled.next(), filled.next()) {
            (Some(only), None) if !layout.has_geometry() => only.clone(),
            _ => layout.cell_in_column(name, line)?,
        };
        if layout.has_geometry() {
            let left = layout.extent(name)?.start;
            let words = &layout.grid().words[layout.grid().covering(&piece)];
            let is_flush =
                |range: &Range<usize>| layout.extent(range).is_some_and(|extent| (extent.start - left).abs() < 0.004);
            let first = words.iter().find(|word| is_flush(&word.range))?;
            if layout.text[piece.start..first.range.start].contains(char::is_alphanumeric) {
                piece = trimmed(layout.text, first.range.start..piece.end);
            }
        }
        let has_amount =
            self.line(line).is_some_and(|line| line.money().any(|money| piece.contains(&money.range.start)));
        let is_sum = self.line(line).is_some_and(|line| line.money().next().is_some() && !line.name.is_empty());
        let content = &layout.text[piece.clone()];
        (!has_amount && !is_sum && !content.contains(':') && content.contains(char::is_alphabetic)).then_some(piece)
    }
}
