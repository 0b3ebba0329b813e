//! The grids that share a header, as one table.

use std::borrow::Cow;
use std::ops::Range;

use rightshape_page::grids::{Content, Grid, Role, Side};
use rightshape_page::{Layout, loose};
use rustc_hash::FxHashMap;

pub(super) struct Table<'a> {
    pub grid: Cow<'a, Grid>,
    /// One for each of its grids.
    pub parts: Vec<Part>,
    pub is_transposed: bool,
}

pub(super) struct Part {
    pub title: Vec<Range<usize>>,
    pub rows: Range<usize>,
}

/// What a member of a list can be copied from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Column(usize),
    /// The heading of the group that the row is in.
    Group,
    /// One amount from the columns of money out and money in.
    Sides {
        out: usize,
        into: usize,
    },
}

/// The tables of `layout`, and then those that they give when turned on their side.
pub(super) fn tables<'a>(layout: &'a Layout<'_>) -> Vec<Table<'a>> {
    let mut tables: Vec<Table> = Vec::new();
    let mut by_header: FxHashMap<Vec<String>, usize> = FxHashMap::default();
    for grid in layout.grids() {
        let key: Vec<_> = grid.columns.iter().map(|column| loose(&column.heading.concat())).collect();
        match by_header.get(&key) {
            Some(&index) if grid.has_header() => tables[index].append(grid),
            _ => {
                by_header.insert(key, tables.len());
                tables.push(Table::new(Cow::Borrowed(grid), false));
            }
        }
    }
    let mut wholes: Vec<Cow<Grid>> = Vec::new();
    for grid in
        layout.grids().iter().filter(|grid| grid.columns.len() > 2 && grid.rows.len() <= Grid::MAX_TRANSPOSED_ROWS)
    {
        match wholes.last_mut().and_then(|last| Some((last.with_sequel(grid)?, last))) {
            Some((whole, last)) => *last = Cow::Owned(whole),
            None => wholes.push(Cow::Borrowed(grid)),
        }
    }
    let turned = wholes.iter().filter_map(|grid| grid.transposed(layout));
    tables.extend(turned.map(|grid| Table::new(Cow::Owned(grid), true)));
    tables
}

impl<'a> Table<'a> {
    fn new(grid: Cow<'a, Grid>, is_transposed: bool) -> Self {
        Self { parts: vec![Part { title: grid.title.clone(), rows: 0..grid.rows.len() }], grid, is_transposed }
    }

    fn append(&mut self, other: &Grid) {
        let grid = self.grid.to_mut();
        self.parts.push(Part { title: other.title.clone(), rows: grid.rows.len()..grid.rows.len() + other.rows.len() });
        grid.rows.extend_from_slice(&other.rows);
        grid.strays.extend_from_slice(&other.strays);
        grid.sequel = grid.sequel.take().or(other.sequel.clone());
        for (column, more) in grid.columns.iter_mut().zip(&other.columns) {
            if column.content == Content::Blank {
                column.content = more.content;
            }
        }
    }

    pub fn sources(&self, layout: &Layout<'_>) -> Vec<Source> {
        let columns = &self.grid.columns;
        let mut sources: Vec<_> = (0..columns.len()).map(Source::Column).collect();
        if self.grid.rows.iter().any(|row| row.role == Role::GroupHeading) {
            sources.push(Source::Group);
        }
        let of_side = |side: Side| {
            let is_money = |index: &usize| matches!(columns[*index].content, Content::Number | Content::Blank);
            (0..columns.len()).filter(is_money).find(|&index| self.side_of(index, layout) == Some(side))
        };
        sources.extend(of_side(Side::Out).zip(of_side(Side::In)).map(|(out, into)| Source::Sides { out, into }));
        sources
    }

    /// The side that a column's heading names, unless it names both.
    pub fn side_of(&self, column: usize, layout: &Layout<'_>) -> Option<Side> {
        if self.has_lost_sides(column, layout) {
            return None;
        }
        let heading = &self.grid.columns[column].heading;
        let whole = heading.join(" ");
        [&whole].into_iter().chain(heading).find_map(|part| Side::of_heading(part, layout.packs()))
    }

    /// Whether one column stands for two, as under `Debit / Credit`.
    pub fn has_lost_sides(&self, column: usize, layout: &Layout<'_>) -> bool {
        let heading = self.grid.columns[column].heading.join("/");
        rightshape_page::grids::names_two_sides(heading.split('/').map(str::trim), layout.packs())
    }

    pub fn content(&self, source: Source) -> Content {
        match source {
            Source::Column(index) => self.grid.columns[index].content,
            Source::Group => Content::Words,
            Source::Sides { .. } => Content::Number,
        }
    }

    /// Its lines from the top. A source that is no column has none.
    pub fn heading(&self, source: Source) -> &[String] {
        if let Source::Column(index) = source { &self.grid.columns[index].heading } else { &[] }
    }

    /// How a question or a message names `source`.
    pub fn label(&self, source: Source) -> String {
        match source {
            Source::Column(index) => {
                let heading = self.heading(source);
                let is_own = self.grid.columns.iter().filter(|other| other.heading == heading).count() == 1;
                match heading.join(" ") {
                    text if text.is_empty() => format!("column {}", index + 1),
                    text if is_own => text,
                    text => format!("{text} (column {})", index + 1),
                }
            }
            Source::Group => "group heading".into(),
            Source::Sides { out, into } => {
                format!("{} or {}", self.label(Source::Column(out)), self.label(Source::Column(into)))
            }
        }
    }
}
