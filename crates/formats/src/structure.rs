//! What a file holds besides its text: the files inside it, and the data of an e-invoice.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Unreadable;

/// A stretch of a text that came from one file: an attachment, an entry of an archive, or the whole.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Member {
    /// In bytes of the text.
    pub range: Range<usize>,
    /// The entry of a collection that it is, or is attached to.
    pub entry: Option<String>,
    /// It is an e-mail's own headers and body.
    pub is_cover: bool,
    pub e_invoice: Option<EInvoice>,
    /// Why an entry could not be read.
    pub error: Option<Unreadable>,
    /// Why no answer can be accepted from it, though it has a text for a person to read.
    pub fault: Option<Unreadable>,
    /// Those of the entry that it starts.
    pub notes: Vec<String>,
    #[serde(default)]
    pub passed_over: Vec<PassedOver>,
}

/// A part of a file that no record was made from: an attachment, a sheet, a slide, a file in an archive.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PassedOver {
    /// Its name, after those of the parts around it.
    pub part: String,
    /// Why it was not read.
    pub reason: Reason,
}

/// Why a part was passed over. One that may be a document and cannot be read has no such reason: it fails.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// A logo, a signature, a sound or the like.
    NoDocument,
    /// A sheet or a slide that is not shown, or a hidden file.
    Hidden,
    /// A picture or a chart beside text.
    Picture,
    /// An object or a file inside a document.
    Embedded,
    /// A document of a kind that the task does not take, such as a delivery note beside an invoice.
    OtherKind,
    /// The same document as the one that was read.
    Copy,
    /// It comes with a bill and is none, as terms or a sheet of hours do.
    Enclosure,
}

impl PassedOver {
    /// The part called `part`.
    pub fn new(part: impl Into<String>, reason: Reason) -> Self {
        Self { part: part.into(), reason }
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} is {}, and was not read", self.part, self.reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoDocument => "no document",
            Self::Hidden => "hidden",
            Self::Picture => "a picture",
            Self::Embedded => "embedded",
            Self::OtherKind => "of another kind",
            Self::Copy => "a copy",
            Self::Enclosure => "an enclosure",
        })
    }
}

/// A page that can be drawn.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Sheet {
    /// In the document, counted from 1.
    pub page: usize,
    /// The hash of the PDF or image that has it, which may be an attachment or lie in an archive.
    pub file: String,
    /// In that file, counted from 0.
    pub index: usize,
    /// Its text was read from its picture.
    pub is_scan: bool,
}

/// Dates are in ISO form, and amounts are decimals.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct EInvoice {
    /// Its kind, as a print would name it.
    pub title: String,
    pub number: Option<String>,
    pub issue_date: Option<String>,
    pub due_date: Option<String>,
    pub supplier: Option<String>,
    pub supplier_tax_id: Option<String>,
    pub buyer: Option<String>,
    pub order_number: Option<String>,
    pub currency: Option<String>,
    pub net: Option<String>,
    pub total: Option<String>,
    pub amount_due: Option<String>,
    pub iban: Option<String>,
    /// Further accounts that it may be paid to.
    pub other_ibans: Vec<String>,
    /// The rate and the amount of each.
    pub taxes: Vec<(Option<String>, String)>,
    pub items: Vec<EItem>,
    /// The buyer wrote it. German calls that a `Gutschrift`, as it does a credit note.
    pub is_self_billed: bool,
    /// How it breaks EN 16931 in what is read of it: its codes, its types and its sums.
    pub faults: Vec<String>,
    /// It came inside a PDF, whose print must agree with it.
    pub has_print: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct EItem {
    pub description: Option<String>,
    pub quantity: Option<String>,
    pub unit_price: Option<String>,
    pub amount: String,
}
