//! Files to text.

mod boundaries;
mod entries;
mod error;
mod header;
mod ids;
mod lines;
mod ocr;
mod pieces;
mod placement;
mod quoting;
mod reader;
mod rows;
mod scanned;
mod split;
mod table;
mod walk;

use std::collections::BTreeMap;

pub(crate) use boundaries::is_paid_at_a_till;
pub use error::ReadError;
pub(crate) use ids::{Origin, file_named, fingerprint, name_of};
pub(crate) use lines::{Line, Lines};
pub(crate) use pieces::Piece;
pub(crate) use placement::Placement;
pub use reader::Reader;
pub(crate) use reader::holds_rows;
pub use rightshape_formats::guard::parse_for_parent;
pub use rightshape_formats::limits::Limits;
pub(crate) use rightshape_formats::structure::{EInvoice, EItem};
pub use rightshape_formats::structure::{PassedOver, Reason};
pub use rightshape_page::PageBox;
#[cfg(feature = "cli")]
pub(crate) use rows::read_context;
use serde_json::Value;
pub(crate) use split::split;
pub(crate) use table::read_column;

/// One thing to extract from.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Document {
    /// Names the document in its record.
    pub id: String,
    /// What the model sees. Spans count its Unicode characters.
    pub text: String,
    /// The request's source sets: legal IDs by set name.
    pub context: BTreeMap<String, Vec<String>>,
    /// The labels, for learning and scoring. They never reach the model that answers this document.
    pub expected: Option<Value>,
    /// The character offset at which each page starts; empty if the format has no pages.
    pub page_starts: Vec<usize>,
    /// What the user should know about the reading, such as an attachment that was left out.
    pub notes: Vec<String>,
    /// Whether `expected` is a model's answer that no person has checked.
    pub(crate) is_model_labelled: bool,
    /// Whether its answer is to be scored, so that its own labels among the examples must not give it.
    pub(crate) is_scored: bool,
    pub(crate) placement: placement::Placement,
    /// In place of the text, if parsing is left to another machine.
    pub(crate) unparsed: Option<Unparsed>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unparsed {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Document {
    /// A document of plain text, with no pages or labels.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), ..Self::default() }
    }

    /// The page, counted from 1, that holds the character at `offset`.
    pub fn page_of(&self, offset: usize) -> Option<usize> {
        Some(self.page_starts.partition_point(|&start| start <= offset)).filter(|&page| page > 0)
    }

    /// The parts of its file that were not read, such as a logo in an e-mail or a hidden sheet.
    pub fn passed_over(&self) -> &[PassedOver] {
        &self.placement.passed_over
    }

    /// Changes whenever something that could change the answer does.
    pub fn hash(&self) -> String {
        if self.context.is_empty() {
            rightshape_base::text::sha256(&self.text)
        } else {
            rightshape_base::text::sha256(serde_json::json!([self.text, self.context]).to_string())
        }
    }
}
