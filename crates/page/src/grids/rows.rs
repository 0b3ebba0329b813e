//! Tells which lines of a block make one row.
//!
//! A line with a row's figures is an anchor. Each other line goes on with the row above, opens the row below, or is a
//! group heading. Rules decide where the table has them, and otherwise spacing and the run of the words do.

use super::block::{Block, BlockLine};
use super::sheet::median;
use super::{Cell, Content, Grid, Role, Row};
use crate::Layout;

/// One step is distinctly smaller than another if it is less than this share of it.
const TIGHTER: f32 = 0.85;
/// In ems.
const INDENT: f32 = 0.3;
/// A column whose longest cell has fewer letters is not so narrow that its cells wrap, but only holds short ones.
const LEAST_WRAPPED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Anchor,
    Above,
    /// It more likely goes on with the row above than not.
    PerhapsAbove,
    Below,
    Heading,
    Note,
}

struct Lines<'b> {
    lines: &'b [BlockLine],
    contents: &'b [Content],
    layout: &'b Layout<'b>,
    /// The letters of each column's longest line.
    widths: Vec<usize>,
}

pub(super) fn of_block(block: Block, layout: &Layout<'_>) -> Grid {
    let contents = block.contents(layout);
    let width = |column: usize| {
        let plain = block.lines.iter().filter(|line| !line.spans);
        plain.map(|line| layout.cell_text(&line.cells[column]).chars().count()).max().unwrap_or(0)
    };
    let lines =
        Lines { lines: &block.lines, contents: &contents, layout, widths: (0..contents.len()).map(width).collect() };
    let (parts, is_ruled) = if block.has_whole_rows { (lines.whole_rows(), false) } else { lines.parts() };

    let mut rows: Vec<Row> = Vec::new();
    // For each row, the columns in which a rule parts it from the row above.
    let mut ruled = Vec::new();
    let mut is_open = false;
    for (line, part) in block.lines.iter().zip(parts) {
        let mut cells = line.cells.clone();
        if part == Part::PerhapsAbove {
            cells.iter_mut().for_each(|cell| cell.is_unsure = !cell.is_empty());
        }
        let goes_on =
            matches!(part, Part::Above | Part::PerhapsAbove) || (is_open && matches!(part, Part::Anchor | Part::Below));
        match rows.last_mut() {
            Some(row) if goes_on => {
                row.cells.iter_mut().zip(cells).for_each(|(cell, more)| cell.append(more));
                row.is_unsure |= line.is_unsure;
            }
            _ => {
                let role = match part {
                    Part::Heading => Role::GroupHeading,
                    Part::Anchor | Part::Below => Role::Data,
                    _ => Role::Note,
                };
                rows.push(Row { cells, role, is_unsure: line.is_unsure });
                ruled.push(line.ruled.clone());
            }
        }
        is_open = part == Part::Below;
    }
    if is_ruled {
        share_merged_cells(&mut rows, &ruled);
    }
    let columns = block.columns.iter().zip(contents).map(|(column, content)| column.finish(content, layout));
    Grid {
        columns: columns.collect(),
        title: block.title,
        rows,
        strays: block.strays,
        sequel: block.sequel,
        is_pattern: false,
    }
}

impl Lines<'_> {
    fn text(&self, line: usize, column: usize) -> String {
        self.layout.cell_text(&self.lines[line].cells[column])
    }

    fn first_column(&self, line: usize) -> usize {
        self.lines[line].cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0)
    }

    /// How many cells of a line hold what their column of numbers does, past the first column.
    fn figures(&self, line: usize) -> usize {
        let cells = self.lines[line].cells.iter().zip(self.contents).skip(1);
        let is_figure = |(cell, content): &(&Cell, &Content)| {
            **content == Content::Number && !cell.is_empty() && self.layout.content_of(cell) != Content::Words
        };
        cells.filter(is_figure).count()
    }

    fn whole_rows(&self) -> Vec<Part> {
        let part = |index: usize| match &self.lines[index] {
            line if line.filled() == 1 && (line.spans || self.first_column(index) == 0) => Part::Heading,
            _ => Part::Anchor,
        };
        (0..self.lines.len()).map(part).collect()
    }

    /// The part of each line, and whether rules part the rows.
    fn parts(&self) -> (Vec<Part>, bool) {
        let count = self.lines.len();
        let usual = median((0..count).map(|line| self.figures(line) as f32).filter(|&figures| figures > 0.0));
        let fullest = self.lines.iter().map(BlockLine::filled).max().unwrap_or(0);
        let has_rule = |index: usize| self.lines[index].ruled.contains(&true);
        let mut anchors: Vec<_> = (0..count).filter(|&index| self.is_anchor(index, usual, fullest)).collect();
        // Cells that are set at the top, the middle and the foot of a tall row stand on several lines.
        let mut staggered = Vec::new();
        anchors.dedup_by(|next, kept| {
            let completes = self.completes(*kept, *next);
            staggered.extend(completes.then_some(*kept + 1..=*next));
            completes
        });
        // In a ruled table of words, any cells may wrap together, and only the rules tell the rows.
        let opens_band = |index: usize| has_rule(index) || self.lines[index].step == 0.0;
        let is_ragged = (0..count).any(|index| !opens_band(index) && self.lines[index].filled() < fullest);
        if usual.is_none() && is_ragged && (0..count).filter(|&index| has_rule(index)).count() > 1 {
            let band_of: Vec<_> = (0..count)
                .scan(0, |band, index| {
                    *band += usize::from(opens_band(index));
                    Some(*band)
                })
                .collect();
            anchors.dedup_by_key(|anchor| band_of[*anchor]);
        }
        let parted = anchors.windows(2).filter(|pair| (pair[0] + 1..=pair[1]).any(has_rule)).count();
        let is_ruled = parted > 0 && 3 * parted >= 2 * (anchors.len() - 1) && (parted > 1 || anchors.len() == 2);

        let mut parts = vec![Part::Note; count];
        anchors.iter().for_each(|&anchor| parts[anchor] = Part::Anchor);
        staggered.into_iter().for_each(|lines| parts[lines].fill(Part::Above));
        let row_step = median(anchors.iter().map(|&anchor| self.lines[anchor].step).filter(|&step| step > 0.0));
        let mut above = None;
        for below in anchors.iter().copied().map(Some).chain([None]) {
            let between = above.map_or(0, |above| above + 1)..below.unwrap_or(count);
            for index in between.clone() {
                if parts[index] == Part::Above {
                    continue;
                }
                let by_rules = is_ruled.then(|| self.by_rules(index, above, below)).flatten();
                let previous = index.checked_sub(1).map(|previous| parts[previous]);
                parts[index] = by_rules.unwrap_or_else(|| self.by_words(index, previous, below, row_step));
            }
            above = below;
        }
        (parts, is_ruled)
    }

    /// `usual` is how many figures most rows have, if they have any, and `fullest` the most cells of a line.
    fn is_anchor(&self, index: usize, usual: Option<f32>, fullest: usize) -> bool {
        let line = &self.lines[index];
        let opens_row = !line.cells[0].is_empty() && line.filled() > 1;
        let Some(usual) = usual else {
            let lacks_only_first = line.filled() + 1 >= fullest && line.filled() > 2;
            return (opens_row || lacks_only_first) && !self.wraps_everywhere(index);
        };
        let figures = self.figures(index) as f32;
        if figures == 0.0 {
            return opens_row && line.filled() == fullest;
        }
        // Errors or shares may stand in brackets under the figures that they belong to.
        let is_bracketed = |line: usize| {
            self.lines[line]
                .cells
                .iter()
                .skip(1)
                .flat_map(|cell| &cell.pieces)
                .all(|piece| self.layout.text[piece.clone()].starts_with(['(', '[']))
        };
        if line.cells[0].is_empty()
            && index > 0
            && is_bracketed(index)
            && !is_bracketed(index - 1)
            && self.figures(index - 1) > 0
        {
            return false;
        }
        opens_row || self.is_sum(index) || 2.0 * figures > usual || (line.filled() > 1 && 2.0 * figures >= usual)
    }

    /// Whether the line `next` only gives figures that the anchor above it lacks.
    fn completes(&self, anchor: usize, next: usize) -> bool {
        const MOST_LINES: usize = 3;
        let is_figure = |line: usize, column: usize| {
            self.contents[column].is_typed() && self.layout.content_of(&self.lines[line].cells[column]).is_typed()
        };
        let is_apart = (anchor + 1..=next).any(|line| self.lines[line].ruled.contains(&true));
        // One amount under `Debit`, and the next under `Credit`, are two rows.
        next - anchor <= MOST_LINES
            && !is_apart
            && self.figures(anchor) > self.figures(next)
            && self.figures(next) > 0
            && (0..self.contents.len()).all(|column| !is_figure(anchor, column) || !is_figure(next, column))
            && (self.lines[next].cells[0].is_empty() || self.contents[0] != Content::Words)
            && !self.is_sum(next)
    }

    fn is_sum(&self, index: usize) -> bool {
        let label = self.text(index, self.first_column(index));
        ["tables.sums", "tables.balances", "tables.carried"].iter().any(|list| self.layout.mentions(list, &label))
    }

    /// Whether each cell of a line reads on from the one above it.
    fn wraps_everywhere(&self, index: usize) -> bool {
        let mut filled = (0..self.contents.len()).filter(|&column| !self.lines[index].cells[column].is_empty());
        index > 0
            && filled.all(|column| starts_in_lower_case(&self.text(index, column)) && self.had_no_room(index, column))
    }

    /// `None` if no rule parts the anchors around the line.
    fn by_rules(&self, index: usize, above: Option<usize>, below: Option<usize>) -> Option<Part> {
        let has_rule = |lines: std::ops::RangeInclusive<usize>| {
            lines.into_iter().any(|line| self.lines[line].ruled.contains(&true))
        };
        // A page's first line may be the rest of a row that was split.
        if self.lines[index].step == 0.0 && index > 0 {
            return None;
        }
        let with_above = above.is_some_and(|above| !has_rule(above + 1..=index));
        let with_below = below.is_some_and(|below| !has_rule(index + 1..=below) && self.lines[index + 1].step > 0.0);
        match (with_above, with_below) {
            (true, true) => None,
            // Only a rule under it shows that the last row reaches this far.
            (true, false) => below.map(|_| Part::Above),
            (false, true) if self.lines[index].spans => Some(Part::Heading),
            (false, true) => Some(Part::Below),
            (false, false) if index > 0 && !self.lines[index].ruled.contains(&true) => Some(Part::Above),
            (false, false) if below.is_none() => Some(Part::Note),
            (false, false) if self.lines[index].filled() == 1 => Some(Part::Heading),
            (false, false) => Some(Part::Anchor),
        }
    }

    fn by_words(&self, index: usize, previous: Option<Part>, below: Option<usize>, row_step: Option<f32>) -> Part {
        let (line, column) = (&self.lines[index], self.first_column(index));
        let text = self.text(index, column);
        let follows_row = matches!(previous, Some(Part::Anchor | Part::Above | Part::PerhapsAbove));
        let step_below = self.lines.get(index + 1).map(|next| next.step).filter(|&step| step > 0.0 && line.step > 0.0);
        let is_nearer_below = step_below.is_some_and(|step| step < TIGHTER * line.step);
        let is_nearer_above = line.step > 0.0 && step_below.or(row_step).is_some_and(|step| line.step < TIGHTER * step);
        let is_wanted_below = below.is_some_and(|below| self.lines[below].cells[column].is_empty());
        let opens_below = below.is_some_and(|below| self.lines[below].cells[0].is_empty()) && column == 0;

        if previous == Some(Part::Below) && !line.spans {
            return Part::Below;
        }
        if column > 0 {
            let may_open_row = below.is_some() && !line.spans;
            if may_open_row && (is_nearer_below || (is_wanted_below && !follows_row) || previous.is_none()) {
                return Part::Below;
            }
            if follows_row {
                let stands_apart = line.spans && !is_nearer_above && line.step > 0.0;
                return if stands_apart && !text.starts_with(['(', '[']) { Part::Note } else { Part::Above };
            }
            return if below.is_some() && previous != Some(Part::Note) { Part::Heading } else { Part::Note };
        }
        if line.filled() > 1 {
            // A second date under the first, or a row whose figures are all left empty.
            let is_second_date = self.contents[0] == Content::Date && self.mostly_has_second_lines();
            let wraps = is_nearer_above || is_second_date || starts_in_lower_case(&text);
            if opens_below && !is_nearer_above {
                return Part::Below;
            }
            if follows_row && wraps {
                return Part::Above;
            }
            return if below.is_none() && line.spans { Part::Note } else { Part::Anchor };
        }

        let next_text = self.lines.get(index + 1).map(|_| self.text(index + 1, 0)).unwrap_or_default();
        let is_of_its_column = !line.spans
            && (self.contents[0] == Content::Words
                || self.layout.content_of(&line.cells[0]) != Content::Words
                || is_nearer_above);
        let is_outdented = |other: Option<&BlockLine>| other.is_some_and(|other| other.indent > line.indent + INDENT);
        let reads_on = |before: &str, after: &str| {
            is_unfinished(before) || (starts_in_lower_case(after) && !starts_in_lower_case(before))
        };
        let lone = if below.is_some() { Part::Heading } else { Part::Note };
        if !is_of_its_column || text.ends_with(':') {
            return lone;
        }
        if follows_row && reads_on(&self.text(index - 1, 0), &text) {
            return Part::Above;
        }
        let is_hung_from = below == Some(index + 1) && self.hangs(index + 1) && self.had_no_room(index + 1, 0);
        if is_hung_from || (below.is_some() && (opens_below || reads_on(&text, &next_text))) {
            return Part::Below;
        }
        if !follows_row || is_nearer_below {
            return lone;
        }
        if is_nearer_above && below.is_some() {
            return Part::Above;
        }
        let stands_out = is_outdented(self.lines.get(index - 1)) || is_outdented(self.lines.get(index + 1));
        if stands_out || !self.had_no_room(index, 0) {
            return lone;
        }
        if self.hangs(index) {
            return Part::Above;
        }
        if text.contains(':') { lone } else { Part::PerhapsAbove }
    }

    /// Whether a line alone is set in, as the second line of a label is. The rows under a group heading all are.
    fn hangs(&self, index: usize) -> bool {
        let is_set_in = |other: &BlockLine| self.lines[index].indent > other.indent + INDENT;
        let next = self.lines.get(index + 1).filter(|next| !next.cells[0].is_empty());
        is_set_in(&self.lines[index - 1]) && next.is_some_and(|next| is_set_in(next) && next.filled() > 1)
    }

    /// Whether about every other line opens with a date and has no figure.
    fn mostly_has_second_lines(&self) -> bool {
        const SAMPLE: usize = 24;
        let dated = (0..self.lines.len()).filter(|&index| !self.lines[index].cells[0].is_empty()).take(SAMPLE);
        3 * dated.clone().filter(|&index| self.figures(index) == 0).count() > dated.count()
    }

    /// Whether the first word of a cell would not have fitted on the line above.
    fn had_no_room(&self, index: usize, column: usize) -> bool {
        let (above, own) = (self.text(index - 1, column), self.text(index, column));
        let word = own.split(' ').next().unwrap_or_default();
        self.widths[column] >= LEAST_WRAPPED && above.chars().count() + 1 + word.chars().count() > self.widths[column]
    }
}

fn starts_in_lower_case(text: &str) -> bool {
    text.starts_with(|c: char| c.is_lowercase() || c == '(')
}

fn is_unfinished(text: &str) -> bool {
    text.ends_with([',', '&', '/', '-']) && text.contains(char::is_alphabetic)
}

/// Where no rule parts some rows in a column, though one does in others, those rows share the one cell that they have.
fn share_merged_cells(rows: &mut [Row], ruled: &[Vec<bool>]) {
    for column in 0..rows.first().map_or(0, |row| row.cells.len()) {
        let is_merged = |row: usize| ruled[row].contains(&true) && ruled[row].get(column) == Some(&false);
        let mut start = 0;
        while start < rows.len() {
            let end = (start + 1..rows.len()).find(|&row| !is_merged(row)).unwrap_or(rows.len());
            let filled: Vec<_> = (start..end).filter(|&row| !rows[row].cells[column].is_empty()).collect();
            if let [only] = filled[..] {
                let cell = rows[only].cells[column].clone();
                rows[start..end].iter_mut().for_each(|row| row.cells[column] = cell.clone());
            }
            start = end;
        }
    }
}
