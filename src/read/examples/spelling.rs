//! Labels as a spreadsheet spells them: what can be read is, and the rest is named, not held against the model.

use jiff::ToSpan;
use jiff::civil::{Date, date};
use rightshape_page::Layout;
use rightshape_page::print::{Locale, find_dates};
use serde_json::Value;

use crate::document::Document;
use crate::read::Brief;
use crate::shape::{Outline, ShapeId, Types, child_pointer, same_key};

/// Spreadsheets count days from here.
const DAY_ZERO: Date = date(1899, 12, 30);
/// From 1954 to 2119.
const SERIAL_DAYS: std::ops::Range<f64> = 20_000.0..80_000.0;

/// One document's labels, normalised as an answer would be.
pub(super) struct Spelt {
    pub labels: Value,
    /// The pointer and the cause of each label that cannot be read.
    pub unreadable: Vec<(String, String)>,
    /// The pointers of the labels that name no field, each with the names that it could have had. They are left out.
    pub unknown: Vec<(String, String)>,
}

impl Spelt {
    pub fn of(brief: &Brief, document: &Document) -> Option<Self> {
        let (outline, layout) = (brief.outline(), document.layout(brief.locale));
        let (mut expected, mut unknown, mut unreadable) = (document.expected.clone()?, Vec::new(), Vec::new());
        walk(&mut expected, outline, outline.root, "", &mut |value, shape, pointer| {
            if outline[shape].has_format("date")
                && let Some(date) = serial_date(value).or_else(|| printed_reading(value, &layout))
            {
                *value = date.to_string().into();
            }
            let properties = outline[shape].properties();
            let is_map = outline[shape]
                .variants
                .iter()
                .any(|variant| variant.other_members.is_some_and(|id| id != ShapeId::ANY));
            if let Some(members) = value.as_object_mut().filter(|_| !properties.is_empty() && !is_map) {
                members.retain(|key, _| {
                    let is_known = properties.iter().any(|property| same_key(&property.name, key));
                    if !is_known {
                        let names: Vec<_> = properties.iter().map(|property| format!("`{}`", property.name)).collect();
                        unknown.push((child_pointer(pointer, key), names.join(", ")));
                    }
                    is_known
                });
            }
        });
        let mut labels = brief.normalise(&expected, document);
        walk(&mut labels, outline, outline.root, "", &mut |value, shape, pointer| {
            let Some(text) = value.as_str().filter(|text| !text.trim().is_empty()) else { return };
            let shape = &outline[shape];
            let cause = if shape.has_format("date") && text.parse::<Date>().is_err() {
                "is no date, or could be two; write it as YYYY-MM-DD"
            } else if shape.allows(Types::NUMBER) && !shape.allows(Types::STRING) {
                "is no number, or could be two; write it like 1234.5"
            } else {
                return;
            };
            unreadable.push((pointer.to_owned(), format!("`{}` {cause}", text.escape_debug())));
        });
        Some(Self { labels, unreadable, unknown })
    }
}

/// Visits each value before those inside it.
fn walk(
    value: &mut Value,
    outline: &Outline,
    shape: ShapeId,
    pointer: &str,
    visit: &mut dyn FnMut(&mut Value, ShapeId, &str),
) {
    visit(value, shape, pointer);
    match value {
        Value::Object(members) => {
            let properties = outline[shape].properties();
            for (key, member) in members {
                if let Some(property) = properties.iter().find(|property| same_key(&property.name, key)) {
                    walk(member, outline, property.shape, &child_pointer(pointer, &property.name), visit);
                }
            }
        }
        Value::Array(items) => {
            let Some(shape) = outline[shape].list_items() else { return };
            for (index, item) in items.iter_mut().enumerate() {
                walk(item, outline, shape, &format!("{pointer}/{index}"), visit);
            }
        }
        _ => {}
    }
}

fn serial_date(label: &Value) -> Option<Date> {
    let is_serial = |text: &&str| text.split('.').next().is_some_and(|days| days.len() == 5);
    let days = label.as_f64().or_else(|| label.as_str().map(str::trim).filter(is_serial)?.parse().ok())?;
    SERIAL_DAYS.contains(&days).then(|| DAY_ZERO + (days as i64).days())
}

/// Of the two dates that `04/03/2026` can be, the one that the document prints.
fn printed_reading(label: &Value, layout: &Layout<'_>) -> Option<Date> {
    let dates = find_dates(label.as_str()?, Locale::default());
    let [label] = dates.as_slice() else { return None };
    let is_printed = |reading: &&Date| layout.dates().iter().any(|printed| printed.readings.contains(reading));
    let printed: Vec<_> = label.readings.iter().filter(is_printed).collect();
    (label.readings.len() == 2 && printed.len() == 1).then(|| *printed[0])
}

/// What keeps labels of `documents` from being used, in words for their author.
pub(crate) fn label_faults(brief: &Brief, documents: &[Document]) -> Vec<String> {
    let (mut columns, mut cells) = (Vec::new(), Vec::new());
    let mut named = std::collections::HashSet::new();
    for (document, spelt) in documents.iter().filter_map(|document| Some((document, Spelt::of(brief, document)?))) {
        let column = |pointer: &str| format!("expected{}", pointer.replace('/', "."));
        for (pointer, names) in spelt.unknown {
            if named.insert(pointer.replace(char::is_numeric, "")) {
                let (id, column) = (&document.id, column(&pointer));
                columns.push(format!(
                    "row `{id}`: `{column}` is no field of the task, and is left out; use one of {names}"
                ));
            }
        }
        for (pointer, cause) in spelt.unreadable {
            cells.push(format!("row `{}`: `{}` is left out: {cause}", document.id, column(&pointer)));
        }
    }
    [columns, cells].concat()
}
