//! Where the words of a document stand on its pages.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::Document;

/// A rectangle on a page. Its edges are shares of the page's width and height, from the top left corner.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PageBox {
    /// Counted from 1.
    pub page: usize,
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

/// A word as its parser found it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct PlacedWord {
    /// In bytes of the document's text.
    pub range: Range<usize>,
    pub area: PageBox,
    /// From 0 to 1, if OCR read it.
    pub confidence: Option<f32>,
}

/// The words of a text, which hold only as long as that text does.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Placement {
    text_hash: u64,
    words: Vec<PlacedWord>,
}

impl Placement {
    pub(super) fn new(text: &str, words: Vec<PlacedWord>) -> Self {
        if words.is_empty() { Self::default() } else { Self { text_hash: FxBuildHasher.hash_one(text), words } }
    }
}

impl Document {
    /// In the order of the text. Empty if the format has no geometry, or if `text` was changed since it was read.
    pub(crate) fn placed_words(&self) -> &[PlacedWord] {
        let Placement { text_hash, words } = &self.placement;
        if !words.is_empty() && *text_hash == FxBuildHasher.hash_one(self.text.as_str()) { words } else { &[] }
    }
}
