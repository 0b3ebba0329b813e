//! How much of an answer is right: its fields, its rows and their cells.

use rightshape_page::strict;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Value;

use super::statistics::Share;
use crate::shape::{child_pointer, same_value};

/// A row's partner is looked for among this many of the rows that are left, which keeps the time linear.
const MAX_ROWS_TRIED: usize = 256;

/// Strings compare strictly: signs, decimals and symbols count; case, spacing, and stops between words do not.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The values outside lists.
    pub fields_right: Share,
    /// Documents with every labelled field and row right.
    pub documents_right: Share,
    /// The F1 of the rows, in any order: the right ones, counted among the labelled and among the given, of all these.
    pub rows_right: Share,
    /// The labelled cells that the most alike of the given rows has right.
    pub cells_right: Share,
    #[serde(serialize_with = "as_object")]
    pub(super) by_field: Vec<(String, Share)>,
    #[serde(skip)]
    places: FxHashMap<String, usize>,
}

/// The verdict on one labelled field or list.
pub(super) struct Mark {
    pub pointer: String,
    pub is_right: bool,
    /// The rows and the cells of a list.
    list: Option<[Share; 2]>,
}

impl Mark {
    /// A list counts its wrong cells, and at least one if it has a row too many.
    pub fn wrong_values(&self) -> usize {
        match self.list {
            Some([_, cells]) if !self.is_right => (cells.of - cells.count).max(1),
            _ => usize::from(!self.is_right),
        }
    }
}

fn as_object<S: serde::Serializer>(fields: &[(String, Share)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().map(|(pointer, share)| (pointer, share)))
}

impl Accuracy {
    pub(super) fn add(&mut self, marks: &[Mark]) {
        if !marks.is_empty() {
            self.documents_right.add(marks.iter().all(|mark| mark.is_right));
        }
        for mark in marks {
            match mark.list {
                Some([rows, cells]) => {
                    self.rows_right.merge(rows);
                    self.cells_right.merge(cells);
                }
                None => self.fields_right.add(mark.is_right),
            }
            let place = *self.places.entry(mark.pointer.clone()).or_insert_with(|| {
                self.by_field.push((mark.pointer.clone(), Share::default()));
                self.by_field.len() - 1
            });
            self.by_field[place].1.add(mark.is_right);
        }
    }

    /// The documents that have the field, or the whole list, at a JSON Pointer right.
    pub fn of_field(&self, pointer: &str) -> Share {
        self.places.get(pointer).map(|&place| self.by_field[place].1).unwrap_or_default()
    }
}

/// Marks each field of `label`. No answer has nothing right.
pub(super) fn mark(label: &Value, answer: Option<&Value>, pointer: String, marks: &mut Vec<Mark>) {
    let given = answer.and_then(Value::as_array);
    match label {
        Value::Object(members) => members.iter().for_each(|(name, label)| {
            mark(label, answer.map(|answer| &answer[name]), child_pointer(&pointer, name), marks);
        }),
        _ if label.is_array() || (label.is_null() && given.is_some()) => {
            let [rows, cells] =
                match_rows(label.as_array().map_or(&[], Vec::as_slice), given.map_or(&[], Vec::as_slice));
            let is_list = answer.is_some_and(|answer| answer.is_array() || answer.is_null());
            marks.push(Mark { pointer, is_right: is_list && rows.count == rows.of, list: Some([rows, cells]) });
        }
        _ => marks.push(Mark { pointer, is_right: answer.is_some_and(|answer| agrees(answer, label)), list: None }),
    }
}

/// The shares of right rows and of right cells.
fn match_rows(labels: &[Value], given: &[Value]) -> [Share; 2] {
    let size = |label: &Value| label.as_object().map_or(1, |cells| cells.len());
    let right_cells = |row: &Value, label: &Value| match label {
        Value::Object(cells) => cells.iter().filter(|(name, cell)| agrees(&row[name], cell)).count(),
        _ => usize::from(agrees(row, label)),
    };
    let mut left: std::collections::VecDeque<_> = given.iter().collect();
    let mut rows = Share { count: 0, of: labels.len() + given.len() };
    let mut cells = Share { count: 0, of: labels.iter().map(size).sum() };
    let mut unmatched = Vec::new();
    for label in labels {
        match left.iter().take(MAX_ROWS_TRIED).position(|row| agrees(row, label)) {
            Some(index) => {
                left.remove(index);
                rows.count += 2;
                cells.count += size(label);
            }
            None => unmatched.push(label),
        }
    }
    for label in unmatched {
        let counts = left.iter().take(MAX_ROWS_TRIED).map(|row| right_cells(row, label)).enumerate();
        if let Some((index, count)) = counts.rev().max_by_key(|(_, count)| *count) {
            left.remove(index);
            cells.count += count;
        }
    }
    [rows, cells]
}

/// Objects compare on the labelled members, and lists within a row in order.
fn agrees(answer: &Value, label: &Value) -> bool {
    match (answer, label) {
        (Value::String(answer), Value::String(label)) => match strict(label) {
            kept if kept.is_empty() => answer.trim() == label.trim(),
            kept => strict(answer) == kept,
        },
        (Value::Array(answers), Value::Array(labels)) => {
            answers.len() == labels.len() && answers.iter().zip(labels).all(|(answer, label)| agrees(answer, label))
        }
        (Value::Null, Value::Array(items)) | (Value::Array(items), Value::Null) => items.is_empty(),
        (Value::Object(_) | Value::Null, Value::Object(labels)) => {
            labels.iter().all(|(name, label)| agrees(&answer[name], label))
        }
        _ => same_value(answer, label),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn agreement_forgives_print_only() {
        assert!(agrees(&json!("Acme  Sdn. Bhd."), &json!("ACME SDN BHD")));
        assert!(agrees(&json!([{"total": 9, "note": "x"}]), &json!([{"total": 9.0}])));
        assert!(!agrees(&json!("Acme Sdn"), &json!("ACME SDN BHD")));
        assert!(!agrees(&json!("-5.0"), &json!("50")));
        assert!(!agrees(&json!("$"), &json!("€")));
        assert!(!agrees(&json!("9"), &json!(9)));
        assert!(!agrees(&json!("x"), &Value::Null));
    }

    #[test]
    fn rows_match_in_any_order_and_cells_in_the_most_alike_row() {
        let row = |name: &str, amount: u32| json!({"name": name, "amount": amount});
        let shares = match_rows(&[row("Saw", 6), row("File", 2)], &[row("Vice", 1), row("File", 2), row("Saw", 9)]);
        assert_eq!(shares, [Share { count: 2, of: 5 }, Share { count: 3, of: 4 }]);
    }
}
