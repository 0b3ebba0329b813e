//! What a file holds besides its text: the files inside it, and the data of an e-invoice.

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
    /// Those of the entry that it starts.
    pub notes: Vec<String>,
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
    /// The rate and the amount of each.
    pub taxes: Vec<(Option<String>, String)>,
    pub items: Vec<EItem>,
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
