//! What the readers expect of a language model: the answer that it will write, and where it must look.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Evidence, Proposal, Slot};

impl Evidence<'_> {
    /// The readers' answer as a model drafts it, with values as `text` prints them. A value that they lack is blank.
    pub fn as_drafted(&self, text: &str) -> Value {
        let mut answer = json!({});
        for (slot, proposal) in &self.slots {
            let value = proposal.as_ref().map_or_else(|| blank(*slot), |proposal| as_printed(proposal, text));
            self.set(&mut answer, *slot, value);
        }
        answer
    }

    /// Where the values stand that the readers propose for fields outside lists.
    pub fn proposed_places(&self) -> impl Iterator<Item = &Range<usize>> {
        let fields = self.slots.iter().filter(|(slot, _)| matches!(slot, Slot::Field(_)));
        fields.flat_map(|(_, proposal)| proposal).flat_map(|proposal| &proposal.places).map(|(_, place)| place)
    }
}

fn blank(slot: Slot<'_>) -> Value {
    let Slot::List(list) = slot else { return json!("") };
    let row: serde_json::Map<_, _> =
        list.members.iter().filter_map(|member| Some((member.key.clone()?, json!("")))).collect();
    if row.is_empty() { json!([""]) } else { json!([row]) }
}

fn as_printed(proposal: &Proposal, text: &str) -> Value {
    let mut value = proposal.value.clone();
    for (pointer, place) in &proposal.places {
        let is_date = |text: &str| text.parse::<jiff::civil::Date>().is_ok();
        let is_normalised = |cell: &&mut Value| cell.is_number() || cell.as_str().is_some_and(is_date);
        if let (Some(cell), Some(print)) = (value.pointer_mut(pointer).filter(is_normalised), text.get(place.clone())) {
            *cell = print.into();
        }
    }
    value
}
