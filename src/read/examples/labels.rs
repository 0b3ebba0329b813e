//! What a set of labelled documents says.

use serde_json::Value;

use super::spelling::Spelt;
use crate::document::Document;
use crate::read::Brief;
use crate::shape::{FieldPath, Outline};

/// Each document's `expected`, normalised as an answer would be; `None` if it labels nothing.
///
/// A row that leaves out an optional field, which other rows name, says that its document has none: it gets a
/// null. A required field that a row leaves out or blank is not labelled.
pub(crate) fn labels(brief: &Brief, documents: &[Document]) -> Vec<Option<Value>> {
    let spelt = documents.iter().map(|document| Spelt::of(brief, document));
    let (values, unreadable): (Vec<_>, Vec<_>) =
        spelt.map(|spelt| spelt.map(|spelt| (spelt.labels, spelt.unreadable)).unzip()).unzip();
    let mut labels = completed(brief, documents, values);
    for (label, unreadable) in labels.iter_mut().zip(unreadable) {
        for (pointer, _) in unreadable.into_iter().flatten() {
            label.iter_mut().for_each(|label| remove(label, &FieldPath::parse(&pointer).0));
        }
        label.take_if(|label| is_empty(label));
    }
    labels
}

/// With the labels that cannot be read, which the hash of an earlier release covers.
pub(super) fn as_given(brief: &Brief, documents: &[Document]) -> Vec<Option<Value>> {
    let normalise = |document: &Document| Some(brief.normalise(document.expected.as_ref()?, document));
    completed(brief, documents, documents.iter().map(normalise).collect())
}

fn completed(brief: &Brief, documents: &[Document], mut labels: Vec<Option<Value>>) -> Vec<Option<Value>> {
    for label in &mut labels {
        label.iter_mut().for_each(drop_blanks);
        label.take_if(|label| is_empty(label));
    }
    for field in brief.asked_fields().iter().filter(|field| !field.in_list && is_optional(brief.outline(), &field.path))
    {
        let pointer = field.path.pointer();
        let mut rows =
            labels.iter().flatten().chain(documents.iter().filter_map(|document| document.expected.as_ref()));
        if rows.any(|row| row.pointer(&pointer).is_some()) {
            for (label, document) in labels.iter_mut().zip(documents) {
                if document.expected.as_ref().is_some_and(|expected| names_a_field(expected) || label.is_some()) {
                    fill_null(label.get_or_insert_with(|| serde_json::json!({})), &field.path.0);
                }
            }
        }
    }
    labels
}

fn is_empty(label: &Value) -> bool {
    label.is_null() || label.as_object().is_some_and(|members| members.is_empty())
}

/// Removes the label at `names`, or the whole list that it is in.
fn remove(label: &mut Value, names: &[String]) {
    let (Value::Object(members), [name, rest @ ..]) = (label, names) else { return };
    match members.get_mut(name) {
        Some(inner @ Value::Object(_)) => remove(inner, rest),
        _ => drop(members.shift_remove(name)),
    }
}

/// Blank cells alone are an unlabelled row of a spreadsheet.
fn names_a_field(expected: &Value) -> bool {
    expected.as_object().is_some_and(|map| !map.values().all(is_blank))
}

fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn drop_blanks(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|_, member| !is_blank(member));
        members.values_mut().for_each(drop_blanks);
    }
}

fn is_optional(outline: &Outline, path: &FieldPath) -> bool {
    let mut shape = outline.root;
    path.0.iter().any(|name| {
        let properties = outline[shape].properties();
        properties.iter().find(|property| property.name == *name).is_some_and(|property| {
            shape = property.shape;
            !property.required
        })
    })
}

fn fill_null(value: &mut Value, names: &[String]) {
    if let (Value::Object(members), [name, rest @ ..]) = (value, names) {
        let missing = if rest.is_empty() { Value::Null } else { serde_json::json!({}) };
        fill_null(members.entry(name).or_insert(missing), rest);
    }
}

/// The label at `path`. Below a null, every field is null.
pub(super) fn label_at<'a>(labels: &'a Value, path: &FieldPath) -> Option<&'a Value> {
    path.0.iter().try_fold(labels, |value, name| if value.is_null() { Some(value) } else { value.get(name) })
}
