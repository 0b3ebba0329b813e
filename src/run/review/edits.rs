//! What a person changes in an answer, field by field.

use serde_json::{Map, Value};

use crate::run::decided::is_same;
use crate::shape::{FieldPath, Outline, child_pointer};

/// Many schemas allow any further member, so a misspelt name would be saved beside the field that was meant.
pub(super) fn ensure_is_declared(outline: &Outline, pointer: &str) -> Result<(), String> {
    let mut path = FieldPath::default();
    for name in FieldPath::parse(pointer).0.iter().filter(|name| *name != "-" && name.parse::<usize>().is_err()) {
        if outline[outline.locate(outline.root, &path)?.shape].properties().is_empty() {
            break;
        }
        path = path.child(name);
    }
    outline.locate(outline.root, &path).map(drop)
}

/// Puts `value` at `pointer`, making the objects on the way. The index after a list's last item, or `-`, adds one.
pub(super) fn set(answer: &mut Value, pointer: &str, value: Value) -> Result<(), String> {
    let Some(names) = pointer.strip_prefix('/') else {
        return Err(format!("`{pointer}` is no JSON Pointer; write it as /{}", pointer.replace('.', "/")));
    };
    let mut slot = answer;
    for name in names.split('/').map(|name| name.replace("~1", "/").replace("~0", "~")) {
        if slot.is_null() {
            *slot = if name == "0" || name == "-" { Value::Array(Vec::new()) } else { Map::new().into() };
        }
        slot = match slot {
            Value::Object(members) => members.entry(name).or_insert(Value::Null),
            Value::Array(items) => {
                let index = if name == "-" { Some(items.len()) } else { name.parse().ok() };
                let Some(index) = index.filter(|&index| index <= items.len()) else {
                    return Err(format!("{pointer}: that list has {} items, which count from 0", items.len()));
                };
                items.resize(items.len().max(index + 1), Value::Null);
                &mut items[index]
            }
            _ => return Err(format!("{pointer}: the value before `{name}` has no members")),
        };
    }
    *slot = value;
    Ok(())
}

/// Where `new` differs from `old`. A list whose length has changed differs as a whole.
pub(super) fn changed(old: &Value, new: &Value, pointer: &str, found: &mut Vec<String>) {
    match (old, new) {
        _ if is_same(old, new) => {}
        (Value::Array(olds), Value::Array(news)) if olds.len() == news.len() => {
            for (index, (old, new)) in olds.iter().zip(news).enumerate() {
                changed(old, new, &format!("{pointer}/{index}"), found);
            }
        }
        (Value::Object(_) | Value::Null, Value::Object(news)) => {
            let olds = old.as_object().into_iter().flat_map(Map::keys).filter(|name| !news.contains_key(*name));
            for name in news.keys().chain(olds) {
                changed(&old[name], &new[name], &child_pointer(pointer, name), found);
            }
        }
        _ => found.push(pointer.to_owned()),
    }
}

/// The values of `old` that `new` lacks, but for those that the person's own answer `given` sets to null.
pub(super) fn dropped(old: &Value, new: &Value, given: Option<&Value>, pointer: &str, found: &mut Vec<String>) {
    match old {
        _ if !holds_a_value(old) || given.is_some_and(Value::is_null) => {}
        _ if new.is_null() && given.is_none() => found.push(pointer.to_owned()),
        Value::Object(members) => {
            for (name, old) in members {
                dropped(old, &new[name], given.and_then(|given| given.get(name)), &child_pointer(pointer, name), found);
            }
        }
        Value::Array(items) => {
            for (index, old) in items.iter().enumerate() {
                dropped(
                    old,
                    &new[index],
                    given.and_then(|given| given.get(index)),
                    &format!("{pointer}/{index}"),
                    found,
                );
            }
        }
        _ => {}
    }
}

fn holds_a_value(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => items.iter().any(holds_a_value),
        Value::Object(members) => members.values().any(holds_a_value),
        _ => true,
    }
}
