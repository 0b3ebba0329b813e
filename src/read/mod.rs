//! The readers that are code or examples, and the joining of their evidence.
//!
//! A reader takes a task and a layout, and proposes a value or the rows for a [`Slot`], with their places and a
//! probability. [`Evidence`] holds the best proposal for each slot, and weighs a language model's answer against it.

mod brief;
mod captions;
mod evidence;
pub(crate) mod examples;
mod letterhead;
mod likely;
mod rivals;
mod table;

use std::ops::Range;

pub(crate) use brief::Brief;
pub(crate) use evidence::{Evidence, is_within};
use rightshape_page::print::json_number;
pub(crate) use rivals::{Candidate, candidates, is_alike};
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

/// A reader's value for one slot. Null says that the document has none.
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
    /// The probabilities of the readers that are code are ranks of evidence, not measured rates. From this one up,
    /// a caption is plain and unrivalled, or the arithmetic agrees.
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

/// What the readers that are code propose for `slot`.
pub(crate) fn propose(slot: Slot<'_>, linter: &Linter, subject: &Subject<'_>) -> Option<Proposal> {
    let layout = subject.document()?;
    let mut proposal = match slot {
        Slot::Field(field) => captions::propose(field, linter, subject),
        Slot::List(list) if list.members.iter().all(|member| linter.needs_grounding(&member.field.path)) => {
            table::propose(list, linter, subject)
        }
        Slot::List(_) => None,
    }?;
    proposal.probability *= proposal.places.iter().map(|(_, place)| layout.legibility(place)).fold(1.0, f64::min);
    Some(proposal)
}

pub(crate) fn number(value: Decimal) -> Value {
    json_number(&value.to_string()).map_or(Value::Null, Value::Number)
}
