//! What a person has decided, when the document is read again.

use std::io;

use serde_json::Value;

use crate::cascade::{Correction, Record, Settled, Spans, Status};
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::record::is_within;
use crate::shape::{FieldPath, Outline};
use crate::store::Store;
use crate::task::Task;

/// The fields of `task` that a person who accepted `record` has not seen, or whose values no longer fit.
pub(crate) fn gained_fields(store: &Store, task: &Task, record: &Record) -> io::Result<Vec<FieldPath>> {
    if !record.is_accepted() || task.had_hash(&record.task.hash) {
        return Ok(Vec::new());
    }
    let (mut fields, schema) = (leaves(task.outline()), store.read(|db| db.schema(&record.task.hash))?);
    let seen = match schema {
        Some(schema) => leaves(&Outline::new(&schema)),
        // The first release kept no task.
        None => fields.iter().filter(|path| record.value.get(&path.0[0]).is_some()).cloned().collect(),
    };
    // Under another name, it is the same task only if it has all the fields that it had.
    if task.id().name != record.task.name && (seen.is_empty() || !seen.iter().all(|path| fields.contains(path))) {
        return Ok(Vec::new());
    }
    // A reviewer may have been given the newer task.
    let unsettled = unsettled_fields(task, record);
    let unfit: Vec<_> = task.linter().validate(&record.value).iter().map(|fault| path_of(&fault.field)).collect();
    fields.retain(|path| {
        (!seen.contains(path) && unsettled.contains(path))
            || unfit.iter().any(|unfit| !unfit.0.is_empty() && path.starts_with(unfit))
    });
    Ok(fields)
}

/// The fields of `task` in which a person has settled no value.
pub(crate) fn unsettled_fields(task: &Task, record: &Record) -> Vec<FieldPath> {
    let settled: Vec<_> = record.settled.keys().map(|pointer| path_of(pointer)).collect();
    let mut fields = leaves(task.outline());
    fields.retain(|path| !settled.iter().any(|own| path.starts_with(own) || own.starts_with(path)));
    fields
}

/// `previous`, with the fields `open` as `fresh` has read them. It waits for a person if one of those is in doubt.
pub(crate) fn carry(task: &Task, document: &Document, previous: &Record, fresh: Record, open: &[FieldPath]) -> Record {
    let all = leaves(task.outline());
    let roots = roots(open, &all);
    let is_open = |pointer: &str| roots.iter().any(|root| path_of(pointer).starts_with(root));
    let touches_open = |pointer: &str| is_open(pointer) || roots.iter().any(|root| root.starts_with(&path_of(pointer)));

    let mut value = previous.answer().cloned().unwrap_or_else(|| serde_json::json!({}));
    let mut violations: Vec<_> = fresh.violations.iter().filter(|own| touches_open(&own.field)).cloned().collect();
    for root in &roots {
        if !graft(&mut value, fresh.answer().unwrap_or(&Value::Null), &root.0) {
            let message = format!("`{root}` was read for other rows than those that a person gave");
            violations.push(Violation::new(rules::LOW_CONFIDENCE, FieldPath(root.0[..1].to_vec()).pointer(), message));
        }
    }
    // The other cells of a column that a person has begun on keep their doubts.
    let is_decided =
        |pointer: &str| previous.review.is_some() || previous.settled.keys().any(|own| is_within(pointer, own));
    violations
        .extend(previous.violations.iter().filter(|own| !touches_open(&own.field) && !is_decided(&own.field)).cloned());
    // Both halves together must still add up.
    let checked = Correction::check(task, &value.to_string(), document, &Spans::new());
    let is_relation = |own: &Violation| [rules::AGGREGATE_MISMATCH, rules::DATE_ORDER].contains(&own.rule.as_str());
    let is_due = |own: &Violation| is_relation(own) || is_open(&own.field) || !is_decided(&own.field);
    for broken in checked.faults.into_iter().chain(checked.warnings.into_iter().filter(is_due)) {
        if violations.iter().all(|own| own.field != broken.field) {
            violations.push(broken);
        }
    }
    let overruled = previous.review.as_ref().map_or(&[][..], |review| &review.overruled);
    violations.retain(|own| {
        let is_overruled = overruled.iter().any(|other| (&other.rule, &other.field) == (&own.rule, &own.field));
        // What kept the whole document from being read has kept the open fields from it too.
        !is_overruled || touches_open(&own.field) && fresh.violations.contains(own)
    });

    let mut fields = previous.fields.clone();
    fields.retain(|pointer, _| !is_open(pointer));
    fields.extend(fresh.fields.clone().into_iter().filter(|(pointer, _)| is_open(pointer)));
    let (value, mut settled) = (if checked.value.is_null() { value } else { checked.value }, previous.settled.clone());
    let record = Record { fields, confidence: None, ..fresh };
    if violations.is_empty() {
        let review = previous.review.clone();
        return Record { status: Status::Accepted, value, candidate: None, violations, review, settled, ..record };
    }
    // The decision on the whole becomes one on each field that it covered.
    if let Some(review) = &previous.review {
        for path in all.iter().filter(|path| !open.contains(path)) {
            let mut pointers: Vec<_> = path.select(&value, "").into_iter().map(|(pointer, _)| pointer).collect();
            if pointers.is_empty() {
                pointers.push(path.pointer());
            }
            for pointer in pointers {
                let was = value.pointer(&pointer).cloned().unwrap_or_default();
                settled.entry(pointer).or_insert(Settled { by: review.by.clone(), time: review.time, was });
            }
        }
    }
    Record { status: Status::Failed, value: Value::Null, candidate: Some(value), violations, settled, ..record }
}

/// Fails the next version of a document if it would silently take back what a person corrected in the last.
pub(super) fn hold_against(earlier: &Record, next: &mut Record) {
    let (Some(corrected), Some(read)) = (earlier.answer(), next.answer().cloned()) else { return };
    for (pointer, Settled { by, .. }) in &earlier.settled {
        let [corrected, read] = [corrected, &read].map(|answer| answer.pointer(pointer).unwrap_or(&Value::Null));
        if !is_same(corrected, read) {
            let message = format!("{by} gave {corrected} in the earlier version of this document");
            next.violations.push(Violation::new(rules::CONFLICTING_VALUES, pointer, message));
        }
    }
    if !next.violations.is_empty() {
        (next.status, next.value, next.candidate) = (Status::Failed, Value::Null, Some(read));
    }
}

/// A browser writes `9.0` as `9`, and null is the same as a missing key.
pub(super) fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_same(&one[key], &other[key])),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        _ if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        _ => one == other,
    }
}

fn leaves(outline: &Outline) -> Vec<FieldPath> {
    outline.leaf_fields().into_iter().map(|field| field.path).filter(|path| !path.0.is_empty()).collect()
}

/// `items.amount` for `/items/2/amount`.
fn path_of(pointer: &str) -> FieldPath {
    FieldPath(FieldPath::parse(pointer).0.into_iter().filter(|name| name.parse::<usize>().is_err()).collect())
}

/// The outermost objects and lists in which all is open, and the open fields beside those.
fn roots(open: &[FieldPath], all: &[FieldPath]) -> Vec<FieldPath> {
    let mut roots = Vec::new();
    for path in open {
        let mut prefixes = (1..=path.0.len()).map(|length| FieldPath(path.0[..length].to_vec()));
        let root = prefixes.find(|prefix| all.iter().all(|leaf| !leaf.starts_with(prefix) || open.contains(leaf)));
        roots.extend(root.filter(|root| !roots.contains(root)));
    }
    roots
}

/// Copies what stands at `names`. False if a list on the way has another length.
fn graft(into: &mut Value, from: &Value, names: &[String]) -> bool {
    match (into, names) {
        (Value::Array(items), _) => match from.as_array() {
            Some(others) if others.len() == items.len() => {
                items.iter_mut().zip(others).all(|(item, other)| graft(item, other, names))
            }
            _ => items.is_empty(),
        },
        (Value::Object(members), [name]) => {
            match from.get(name) {
                Some(value) => members.insert(name.clone(), value.clone()),
                None => members.shift_remove(name),
            };
            true
        }
        (Value::Object(members), [name, rest @ ..]) => {
            members.get_mut(name).is_none_or(|inner| graft(inner, &from[name], rest))
        }
        _ => true,
    }
}
