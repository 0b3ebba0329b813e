//! What the readers expect of a language model: the answer that it will write, and where it must look.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Evidence, Proposal, Slot};

impl Evidence<'_> {
    /// The readers' answer as a model drafts it, with values as `text` prints them. A value that they lack is blank.
    pub fn as_drafted(&self, text: &str) -> Value {
        let mut answer = json!({});
        for (field, ruling) in &self.by_code {
            let guess = ruling.guess().map(|best| printed(&best.value, best.place.as_ref(), text));
            self.set(&mut answer, Slot::Field(field), guess.unwrap_or(json!("")));
        }
        for (slot, proposal) in &self.lists {
            let value = proposal.as_ref().map_or_else(|| blank(*slot), |proposal| as_printed(proposal, text));
            self.set(&mut answer, *slot, value);
        }
        answer
    }

    /// Where the values stand that the readers propose for fields outside lists.
    pub fn proposed_places(&self) -> impl Iterator<Item = &Range<usize>> {
        self.by_code.iter().filter_map(|(_, ruling)| ruling.guess()?.place.as_ref())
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
        value.pointer_mut(pointer).into_iter().for_each(|cell| *cell = printed(cell, Some(place), text));
    }
    value
}

/// A number or a date as `text` has it at `place`.
fn printed(value: &Value, place: Option<&Range<usize>>, text: &str) -> Value {
    let is_normalised = value.is_number() || value.as_str().is_some_and(|own| own.parse::<jiff::civil::Date>().is_ok());
    match place.and_then(|place| text.get(place.clone())) {
        Some(print) if is_normalised => print.into(),
        _ => value.clone(),
    }
}
