//! What a grid's headings say of a bill's columns.

use std::ops::Range;

use crate::grids::{self, Grid};
use crate::packs::Packs;
use crate::{Layout, loose_words};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Position,
    Code,
    Name,
    Quantity,
    Unit,
    Price,
    Discount,
    Tax,
    Amount,
}

/// By their lists in the pack's `columns`, whose order they keep.
const COLUMNS: [(&str, Column); 9] = [
    ("discount", Column::Discount),
    ("price", Column::Price),
    ("amount", Column::Amount),
    ("tax", Column::Tax),
    ("quantity", Column::Quantity),
    ("position", Column::Position),
    ("code", Column::Code),
    ("name", Column::Name),
    ("unit", Column::Unit),
];

impl Column {
    /// The column that a heading, or a field's name, stands for.
    pub fn named(heading: &str, packs: &Packs) -> Option<Self> {
        let lists: Vec<_> = loose_words(heading).filter_map(|word| packs.words("columns").list_of(&word)).collect();
        let mut named = COLUMNS.iter().filter(|(list, _)| lists.contains(list)).map(|(_, column)| *column);
        let has = |column: Self| named.clone().any(|own| own == column);
        if has(Self::Tax) && !packs.words("items.qualifiers").occur_in(heading) {
            return Some(Self::Tax);
        }
        if has(Self::Price) && packs.words("items.totals").occur_in(heading) {
            return Some(Self::Amount);
        }
        if has(Self::Amount) && has(Self::Unit) {
            return Some(Self::Price);
        }
        named.next()
    }
}

#[derive(Clone, Debug)]
pub struct Header {
    pub line: usize,
    /// Each heading's place, from the left.
    pub headings: Vec<(Range<usize>, Option<Column>)>,
}

impl Header {
    /// The header of `grid`, if it names two kinds of column, one of them of money, and heads items.
    pub(super) fn of(grid: &Grid, layout: &Layout<'_>) -> Option<Self> {
        let line_of = |piece: &Range<usize>| layout.grid().line_at(piece.start);
        let heading = |column: &grids::Column| {
            let pieces = &column.heading_cell.pieces;
            // Of the lines that it wraps over, the lowest that says anything says most.
            let named = |piece: &Range<usize>| {
                Some((piece.clone(), Column::named(&layout.text[piece.clone()], layout.packs())?))
            };
            let whole = Column::named(&column.heading.join(" "), layout.packs());
            let place =
                pieces.iter().rev().filter_map(named).find(|(_, own)| Some(*own) == whole).map(|(place, _)| place);
            Some((place.or(pieces.last().cloned())?, whole))
        };
        let mut headings: Vec<_> = grid.columns.iter().filter_map(heading).collect();
        headings.dedup();
        let line = headings.iter().map(|(place, _)| line_of(place)).max()?;
        let known: Vec<_> = headings.iter().filter_map(|(_, column)| *column).collect();
        let is_header = known.iter().any(|column| matches!(column, Column::Price | Column::Amount | Column::Quantity))
            && known.iter().any(|column| *column != known[0])
            && 2 * known.len() >= headings.len();
        // A block of sums, such as `Net, VAT, Total`, has neither names nor quantities.
        let heads_items = known.iter().any(|column| matches!(column, Column::Name | Column::Quantity));
        (is_header && heads_items).then_some(Self { line, headings })
    }

    pub fn position(&self, column: Column) -> Option<usize> {
        self.headings.iter().position(|(_, own)| *own == Some(column))
    }

    /// The heading of the names. Beside `Description`, `Item` heads a code or a position.
    pub(super) fn name_heading(&self, layout: &Layout<'_>) -> Option<&Range<usize>> {
        let names =
            self.headings.iter().filter(|(_, column)| *column == Some(Column::Name)).map(|(heading, _)| heading);
        let is_vague = |heading: &&Range<usize>| {
            loose_words(&layout.text[(*heading).clone()]).all(|word| layout.packs().has("items.vague_names", &word))
        };
        names.min_by_key(is_vague)
    }

    /// Whether the rows open with their number.
    pub(super) fn has_positions(&self, layout: &Layout<'_>) -> bool {
        let first = loose_words(&layout.text[self.headings[0].0.clone()]).next();
        let is_numbering =
            self.headings[0].1 == Some(Column::Name) && self.name_heading(layout) != Some(&self.headings[0].0);
        is_numbering || first.is_none_or(|word| layout.packs().has("items.positions", &word))
    }
}
