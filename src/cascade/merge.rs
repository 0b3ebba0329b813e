//! Joins the answers to the parts of one document.

use rightshape_page::print::decimal_of;
use rightshape_page::{Layout, loose};
use rust_decimal::Decimal;
use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::lint::{Violation, rules};
use crate::shape::{child_pointer, same_name, same_value};

/// A longer line is a sentence that mentions something, not a row that lists it.
const MAX_ROW_WORDS: usize = 12;

#[derive(Default)]
pub(super) struct Merged {
    pub value: Value,
    pub conflicts: Vec<Violation>,
    pub notes: Vec<String>,
    /// The entries that earlier parts gave, with the pointer of their list.
    given: FxHashSet<(String, Value)>,
}

impl Merged {
    /// Adds the answer to the part `text`.
    pub fn add(&mut self, answer: Value, text: &Layout<'_>, schema: &Value) {
        let mut value = self.value.take();
        self.merge(&mut value, answer, "", text, schema);
        self.value = value;
    }

    fn merge(&mut self, merged: &mut Value, part: Value, pointer: &str, text: &Layout<'_>, schema: &Value) {
        match (&*merged, &part) {
            (Value::Null, Value::Object(_)) => *merged = Value::Object(Default::default()),
            (Value::Null, Value::Array(_)) => *merged = Value::Array(Vec::new()),
            _ => {}
        }
        match (merged, part) {
            (_, Value::Null) => {}
            (merged @ Value::Null, part) => *merged = part,
            (Value::Object(merged), Value::Object(part)) => {
                for (name, member) in part {
                    let (pointer, schema) = (child_pointer(pointer, &name), &schema["properties"][&name]);
                    self.merge(merged.entry(name).or_insert(Value::Null), member, &pointer, text, schema);
                }
            }
            (Value::Array(merged), Value::Array(part)) => {
                // Parts do not overlap, so an equal entry that this part prints as a row stands in another place.
                let is_set = schema["uniqueItems"] == true;
                let is_repeat = |entry: &Value| {
                    self.given.contains(&(pointer.to_owned(), entry.clone())) && (is_set || !is_row_of(entry, text))
                };
                let (repeats, new): (Vec<_>, Vec<_>) = part.into_iter().partition(is_repeat);
                let note = |entry| format!("{pointer}: {entry} was given by two parts, and is listed once");
                self.notes.extend(repeats.iter().map(note));
                self.given.extend(new.iter().map(|entry| (pointer.to_owned(), entry.clone())));
                merged.extend(new);
            }
            (Value::String(merged), Value::String(part)) if same_name(merged, &part) => {}
            (merged, part) if same_value(merged, &part) => {}
            (merged, part) => {
                let message = format!("one part of the document gives {merged} and another {part}");
                self.conflicts.push(Violation::new(rules::CONFLICTING_VALUES, pointer, message));
            }
        }
    }
}

/// Whether `part` prints `entry` with a figure. A name that is only mentioned again, such as a party's, is no new row.
fn is_row_of(entry: &Value, part: &Layout<'_>) -> bool {
    let text = part.text;
    let cells: Vec<&Value> = entry.as_object().map_or(vec![entry], |members| members.values().collect());
    let has_digit = |text: &str| text.contains(char::is_numeric);
    let has_figure = cells.iter().any(|cell| cell.is_number() || cell.as_str().is_some_and(has_digit));
    // A date is not printed as it is given.
    let names = cells.iter().filter_map(|cell| cell.as_str()).filter(|cell| cell.contains(char::is_alphabetic));
    let names: Vec<String> = names.map(loose).collect();
    let holds_a_name = |text: &str| {
        let text = loose(text);
        names.iter().any(|name| text.contains(name))
    };
    if has_figure {
        let is_printed = |number: Decimal| !part.places_of(number).is_empty() || !part.places_of(-number).is_empty();
        let mut numbers = cells.iter().filter_map(|cell| decimal_of(cell.as_number()?));
        return names.is_empty() || numbers.any(is_printed) || holds_a_name(text);
    }
    text.lines().any(|line| has_digit(line) && line.split_whitespace().count() <= MAX_ROW_WORDS && holds_a_name(line))
}
