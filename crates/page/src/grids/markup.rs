//! What a file says of its tables, besides their words.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::PageBox;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Markup {
    /// Ruling lines and the edges of fills, as boxes with no thickness, on the page as it is read.
    pub rules: Vec<PageBox>,
    /// The tables of formats that have real ones, in the order of the text.
    pub tables: Vec<MarkedTable>,
}

/// Its cells that have text, row by row.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct MarkedTable {
    pub cells: Vec<MarkedCell>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct MarkedCell {
    /// In bytes of the document's text.
    pub range: Range<usize>,
    /// The rows and the columns that it spans. A row with no cell is a blank one.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The value of a typed cell: `-1250.5` or `2031-04-03`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<Box<str>>,
}

impl Markup {
    pub const NONE: &'static Self = &Self { rules: Vec::new(), tables: Vec::new() };

    /// Adds the markup of a text that follows after this many bytes and pages.
    pub fn append(&mut self, other: Self, bytes: usize, pages: usize) {
        self.rules.extend(other.rules.into_iter().map(|rule| rule.on_page(rule.page + pages)));
        for mut table in other.tables {
            table.cells.iter_mut().for_each(|cell| cell.range = cell.range.start + bytes..cell.range.end + bytes);
            self.tables.push(table);
        }
    }

    /// That of a stretch of the text, which lies on `pages`, once the first `dropped` pages are gone.
    pub fn within(&self, range: &Range<usize>, pages: Range<usize>, dropped: usize) -> Self {
        let first = self.rules.partition_point(|rule| rule.page < pages.start);
        let rules = self.rules[first..].iter().take_while(|rule| rule.page < pages.end);
        let part = |table: &MarkedTable| {
            let first = table.cells.partition_point(|cell| cell.range.start < range.start);
            let inside = table.cells[first..].iter().take_while(|cell| cell.range.end <= range.end);
            let shifted = |cell: &MarkedCell| MarkedCell {
                range: cell.range.start.saturating_sub(range.start)..cell.range.end.saturating_sub(range.start),
                ..cell.clone()
            };
            MarkedTable { cells: inside.map(shifted).collect() }
        };
        Self {
            rules: rules.map(|rule| rule.on_page(rule.page.saturating_sub(dropped))).collect(),
            tables: self.tables.iter().map(part).filter(|table| !table.cells.is_empty()).collect(),
        }
    }
}
