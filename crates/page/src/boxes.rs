//! Where words stand on their pages.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A rectangle on a page. Its edges are shares of the page's width and height, from the top left corner.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PageBox {
    /// Counted from 1.
    pub page: usize,
    /// The left edge, from 0 to 1.
    pub left: f32,
    /// The top edge.
    pub top: f32,
    /// The right edge.
    pub right: f32,
    /// The bottom edge.
    pub bottom: f32,
}

impl PageBox {
    /// A box on `page`, from its left, top, right and bottom edge.
    pub fn new(page: usize, [left, top, right, bottom]: [f32; 4]) -> Self {
        Self { page, left, top, right, bottom }
    }

    /// The same rectangle on another page.
    #[must_use]
    pub fn on_page(self, page: usize) -> Self {
        Self { page, ..self }
    }
}

/// A word as its parser found it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct PlacedWord {
    /// In bytes of the document's text.
    pub range: Range<usize>,
    pub area: PageBox,
    /// On a page that is turned to be read: its box there, by which rows and columns are told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turned: Option<PageBox>,
    /// In degrees, how far it is turned against most of its page.
    #[serde(default, skip_serializing_if = "is_level")]
    pub slant: i16,
    /// From 0 to 1, if OCR read it.
    pub confidence: Option<f32>,
}

fn is_level(slant: &i16) -> bool {
    *slant == 0
}

impl PlacedWord {
    /// Its box on the page as that is read.
    pub fn level(&self) -> PageBox {
        self.turned.unwrap_or(self.area)
    }
}
