//! The readers, and the arbiter between them.
//!
//! Captions, examples and a language model propose candidates for a field, and the arbiter gives each its probability.
//! A list is proposed as a whole. [`Evidence`] holds both for one document.

mod brief;
mod captions;
mod evidence;
pub(crate) mod examples;
mod fields;
mod letterhead;
mod likely;
mod table;

use std::ops::Range;

pub(crate) use brief::Brief;
pub(crate) use captions::{Grade, Hint, hint};
pub(crate) use evidence::{Evidence, at, is_alike, is_within};
pub use fields::{Arbiter, Hearing};
pub(crate) use fields::{Drafted, Offer, Pointed, Ruling, Testimony, offers, runs_like};
use rightshape_page::print::json_number;
use rust_decimal::Decimal;
use serde_json::Value;
pub(crate) use table::needs_grid;

use crate::lint::{Linter, List, Subject};
use crate::shape::{FieldInfo, FieldPath};

/// Raise it whenever a reader or a check changes what is accepted, or how surely: gates are bound to it.
pub(crate) const REVISION: u32 = 4;

/// The names of the readers, as records give them.
pub(crate) const CAPTIONS: &str = "captions";
pub(crate) const TABLES: &str = "tables";
pub(crate) const EXAMPLES: &str = "examples";
pub(crate) const E_INVOICE: &str = "e_invoice";
pub(crate) const MODEL: &str = "model";

/// What is proposed as a whole: a field outside lists, or a list with all its rows.
#[derive(Clone, Copy)]
pub(crate) enum Slot<'a> {
    Field(&'a FieldInfo),
    List(&'a List),
}

impl<'a> Slot<'a> {
    /// The slots that a task asks for, in schema order.
    pub fn all(linter: &'a Linter) -> Vec<Self> {
        let mut slots: Vec<Self> = Vec::new();
        for leaf in linter.leaves.iter().filter(|leaf| !linter.is_computed(&leaf.path)) {
            let list = linter.lists.iter().find(|list| leaf.path.starts_with(&list.path));
            let slot = list.map_or(Self::Field(leaf), Self::List);
            if slots.last().is_none_or(|last| last.path() != slot.path()) {
                slots.push(slot);
            }
        }
        slots
    }

    pub fn path(self) -> &'a FieldPath {
        match self {
            Self::Field(field) => &field.path,
            Self::List(list) => &list.path,
        }
    }
}

/// A table reader's rows for a list, or the examples' value for a slot.
#[derive(Clone, Debug)]
pub(crate) struct Proposal {
    pub reader: &'static str,
    pub value: Value,
    pub probability: f64,
    /// Whether no small model's answer could outweigh it, so that none need be asked.
    pub is_sure: bool,
    /// Where its scalars stand, by JSON Pointer from the slot.
    pub places: Vec<(String, Range<usize>)>,
}

impl Proposal {
    /// The table readers' probabilities are ranks of evidence, not measured rates. From this one up, a grid leaves
    /// no doubt, or the arithmetic agrees.
    const SURE: f64 = 0.85;
    /// Below this, a proposal is a guess: a candidate for a person to look at, and no answer.
    pub const LIKELY: f64 = 0.5;

    fn new(reader: &'static str, value: Value, probability: f64) -> Self {
        Self { reader, value, probability, is_sure: probability >= Self::SURE, places: Vec::new() }
    }

    fn at(mut self, place: Range<usize>) -> Self {
        self.places.push((String::new(), place));
        self
    }
}

/// The rows that code reads for `list`.
pub(crate) fn rows(list: &List, linter: &Linter, subject: &Subject<'_>) -> Option<Proposal> {
    let layout = subject.document()?;
    if !list.members.iter().all(|member| linter.needs_grounding(&member.field.path)) {
        return None;
    }
    let mut proposal = table::propose(list, linter, subject)?;
    proposal.probability *= proposal.places.iter().map(|(_, place)| layout.legibility(place)).fold(1.0, f64::min);
    Some(proposal)
}

pub(crate) fn number(value: Decimal) -> Value {
    json_number(&value.to_string()).map_or(Value::Null, Value::Number)
}
