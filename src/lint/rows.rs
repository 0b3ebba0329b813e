//! Holds the items of a list to the rows of a printed table.

use serde_json::Value;

use super::{Violation, rules};
use crate::layout::{Layout, line_around};
use crate::shape::FieldPath;

/// The items of `list` that are not the next row: a place with the item's first text, and its numbers on that line.
pub(super) fn broken_rows(list: &FieldPath, answer: &Value, document: &Layout<'_>) -> Vec<Violation> {
    let (text, mut from, mut found) = (document.text, 0, Vec::new());
    for (pointer, item) in list.select(answer, "") {
        let values = || item.as_object().into_iter().flat_map(|members| members.values());
        let Some(name) = values().find_map(Value::as_str).filter(|name| !name.is_empty()) else { continue };
        let next_after = |from| document.find_text(name, from).filter(|place| place.start >= from);
        let mut places = std::iter::successors(next_after(from), |last| next_after(last.end));
        let row = places.find_map(|place| {
            let (start, end) = (line_around(text, place.start).start, line_around(text, place.end).end);
            // Where a name has a line to itself, its figures are on the next.
            let has_figures = text[place.end..end].contains(|c: char| c.is_ascii_digit());
            let end = if has_figures || end == text.len() { end } else { line_around(text, end + 1).end };
            let is_in_row =
                |value| document.find(value, start).is_ok_and(|range| start <= range.start && range.end <= end);
            values().filter(|value| value.is_number()).all(is_in_row).then_some(place.end)
        });
        match row {
            Some(end) => from = end,
            None => found.push(Violation::new(
                rules::UNGROUNDED,
                pointer,
                "no further row of the document holds these values together",
            )),
        }
    }
    found
}
