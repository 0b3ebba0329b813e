//! Proposes the captions under which code reads the most labels right. No model is asked.

use std::collections::BTreeMap;

use rightshape_page::table::{Column, Row};
use rightshape_page::{Layout, line_around, loose_words};
use serde_json::Value;

use super::super::score::Case;
use super::change::Change;
use crate::lint::{List, ListKind};
use crate::model::Cancel;
use crate::read::{Grade, Slot, hint, is_alike};
use crate::shape::{FieldInfo, FieldKind};
use crate::task::Task;

/// What the readers know how to find in several languages, or with no caption at all.
const KNOWN_TEXTS: [&str; 8] =
    ["vendor", "buyer", "address", "invoice number", "order number", "customer number", "tax number", "IBAN"];
const KNOWN_DATES: [&str; 4] = ["date", "invoice date", "due date", "delivery date"];
const KNOWN_SUMS: [&str; 11] =
    ["total", "subtotal", "net total", "tax", "service", "tip", "shipping", "discount", "amount due", "cash", "change"];
const COLUMNS: [(Column, &str); 4] =
    [(Column::Name, "name"), (Column::Amount, "amount"), (Column::Quantity, "quantity"), (Column::Price, "unit price")];
const PRINTED_CAPTIONS: usize = 3;
const CAPTION_WORDS: usize = 4;

pub(super) fn changes(task: &Task, cases: &[&Case], cancel: &Cancel) -> Vec<Change> {
    let slots = Slot::all(task.linter()).into_iter().take_while(|_| !cancel.is_cancelled());
    let of_slot = |slot| match slot {
        Slot::Field(field) if task.is_copied(field) => Vec::from_iter(of_field(field, task, cases)),
        Slot::List(list) if list.is_flat && list.kind == ListKind::Other => of_list(list, task, cases),
        _ => Vec::new(),
    };
    slots.flat_map(of_slot).collect()
}

fn of_field(field: &FieldInfo, task: &Task, cases: &[&Case]) -> Option<Change> {
    let known: &[&str] = match field.kind {
        FieldKind::Text => &KNOWN_TEXTS,
        FieldKind::Date => &KNOWN_DATES,
        FieldKind::Number => &KNOWN_SUMS,
        _ => &[],
    };
    // One label that is read right may be luck.
    let mut best = (net_right(field, task, cases) + 1, None);
    for caption in printed_captions(field, task, cases).into_iter().chain(known.iter().map(|&caption| caption.into())) {
        let change = Change::Caption(field.path.clone(), caption);
        let mut source = task.source();
        change.apply(&mut source);
        let score = net_right(field, &source.load().ok()?.with_locale(task.locale()), cases);
        if score > best.0 {
            best = (score, Some(change));
        }
    }
    best.1
}

/// The labels of `field` that code reads right, less those that it would overrule a model for and reads wrong.
fn net_right(field: &FieldInfo, task: &Task, cases: &[&Case]) -> i32 {
    let own = task.linter().leaves.iter().find(|own| own.path == field.path);
    let score = |case: &&Case| {
        let label = case.labels.as_ref()?.pointer(&field.path.pointer())?;
        let proposal = hint(own?, task.linter(), &task.subject(&case.document))?;
        Some(match is_alike(&proposal.value, label) {
            // Most captions are missing from most documents.
            true => i32::from(!label.is_null()),
            false => -i32::from(proposal.grade > Grade::Guess),
        })
    };
    cases.iter().filter_map(score).sum()
}

/// The commonest words before the labels of `field`, on their lines.
fn printed_captions(field: &FieldInfo, task: &Task, cases: &[&Case]) -> Vec<String> {
    let caption = |case: &&Case| {
        let text = &case.document.text;
        let label = case.labels.as_ref()?.pointer(&field.path.pointer())?;
        let place = case.document.layout(task.locale()).find(label, 0).ok()?;
        let before = text[line_around(text, place.start).start..place.start].trim_end();
        let before = before.rsplit(|c: char| c == '\t' || c.is_numeric()).next()?;
        let words: Vec<_> = loose_words(before).collect();
        (1..=CAPTION_WORDS).contains(&words.len()).then(|| words.join(" "))
    };
    let mut counts = BTreeMap::<String, usize>::new();
    cases.iter().filter_map(caption).for_each(|caption| *counts.entry(caption).or_default() += 1);
    let mut common: Vec<_> = counts.into_iter().filter(|(_, count)| *count > 1).collect();
    common.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    common.into_iter().take(PRINTED_CAPTIONS).map(|(caption, _)| caption).collect()
}

/// Names the list as a bill's items, if its members' labels stand in the columns of the documents' tables.
fn of_list(list: &List, task: &Task, cases: &[&Case]) -> Vec<Change> {
    let layouts: Vec<_> = cases.iter().map(|case| case.document.layout(task.locale())).collect();
    let share = |field: &FieldInfo, column: Column| {
        let (mut found, mut all) = (0, 0);
        for (case, layout) in cases.iter().zip(&layouts) {
            let rows = layout.statement().table.iter().flat_map(|table| &table.rows);
            let cells: Vec<_> = rows.filter_map(|row| cell(row, column, layout)).collect();
            for (_, label) in case.labels.iter().flat_map(|labels| field.path.select(labels, "")) {
                all += 1;
                found += u32::from(cells.iter().any(|cell| is_alike(cell, label)));
            }
        }
        f64::from(found) / f64::from(all.max(1))
    };
    let mut free: Vec<_> = list.members.iter().filter(|member| member.key.is_some()).collect();
    let mut changes = Vec::new();
    for (column, caption) in COLUMNS {
        // Of two members that stand in a column as often, the one with more labels is its own.
        let weight = |index: usize| {
            let field = &free[index].field;
            let labels = cases.iter().flat_map(|case| &case.labels).map(|labels| field.path.select(labels, "").len());
            share(field, column) * labels.sum::<usize>() as f64
        };
        let best = (0..free.len()).max_by(|&a, &b| weight(a).total_cmp(&weight(b)));
        match best.filter(|&index| share(&free[index].field, column) > 0.5) {
            Some(index) => changes.push(Change::Caption(free.remove(index).field.path.clone(), caption.into())),
            None if column == Column::Amount => return Vec::new(),
            None => {}
        }
    }
    changes.insert(0, Change::Caption(list.path.clone(), "items".into()));
    changes
}

fn cell(row: &Row, column: Column, layout: &Layout<'_>) -> Option<Value> {
    let figure = match column {
        Column::Name => return Some(layout.joined(&row.name).into()),
        Column::Quantity => row.quantity.as_ref()?,
        Column::Price => row.price.as_ref()?,
        _ => &row.amount,
    };
    Some(crate::read::number(figure.value))
}
