//! The check of a task's lists: against the table that has their rows, or else row by row and by their sums.

use std::ops::Range;

use rightshape_page::print::decimal_of;
use rightshape_page::table::{Column, Role};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::lists::{List, ListKind};
use super::{Linter, Subject, Violation, cells, reconcile, rows, rules};
use crate::lists::hold;
use crate::shape::{FieldInfo, FieldPath, child_pointer};

/// What the document's tables say of an answer.
#[derive(Default)]
pub(super) struct Tabled<'l> {
    /// The scalars that stand in their row and column, by JSON Pointer.
    pub places: FxHashMap<String, Range<usize>>,
    pub violations: Vec<Violation>,
    /// The lists that need no other check.
    pub lists: Vec<&'l FieldPath>,
}

impl Linter {
    pub(super) fn check_tables(&self, answer: &Value, subject: &Subject<'_>) -> Tabled<'_> {
        let mut tabled = Tabled::default();
        for list in self.lists.iter().filter(|list| list.kind != ListKind::Taxes) {
            // Where a bill's arithmetic has found its items, that also knows a charge from an item.
            let is_bill = list.kind == ListKind::Items;
            if is_bill && subject.layout.statement().table.as_ref().is_none_or(|table| table.is_confirmed()) {
                continue;
            }
            let Some(held) = hold(list, self, subject, answer) else { continue };
            if is_bill {
                if held.violations.is_empty() && held.adds_up {
                    tabled.places.extend(held.places);
                    tabled.lists.push(&list.path);
                }
                continue;
            }
            tabled.places.extend(held.places);
            tabled.violations.extend(held.violations);
            if list.adds_up_to.is_none() && !list.is_table {
                tabled.lists.push(&list.path);
            }
        }
        tabled
    }

    /// Checks that each item of `list` stands together and that none is missing. Returns where their numbers stand.
    pub(super) fn check_rows(
        &self,
        list: &List,
        answer: &Value,
        subject: &Subject<'_>,
        violations: &mut Vec<Violation>,
    ) -> Vec<(String, Range<usize>)> {
        let is_grounded = list.members.iter().all(|member| self.needs_grounding(&member.field.path));
        let is_checked = list.is_table || (list.kind != ListKind::Other && is_grounded);
        let Some(layout) = subject.document().filter(|_| is_checked) else { return Vec::new() };
        let (items, pointer) = (list.path.select(answer, ""), list.path.pointer());
        let is_given = answer.pointer(&pointer).is_some_and(Value::is_array);
        if list.kind == ListKind::Taxes && !list.is_table {
            let fault = cells::tax_fault(list, &items, layout).filter(|_| is_given);
            violations.extend(fault.map(|message| Violation::new(rules::AGGREGATE_MISMATCH, pointer, message)));
            return Vec::new();
        }
        let seats = rows::seat(list, &items, layout, violations);
        let amount = list.member(Column::Amount).and_then(|member| member.key.as_ref());
        if let Some(key) = amount.filter(|_| is_given) {
            let amounts: Vec<_> = items.iter().filter_map(|(_, item)| decimal_of(item[key].as_number()?)).collect();
            let total = list.adds_up_to.as_ref().and_then(|total| answer.pointer(&total.pointer()));
            // A subtotal or a total may equal the last row, and does not take it out of the list.
            let is_charge = |field: &&FieldInfo| {
                let role = self.captions_of(&field.path, subject).and_then(|own| own.role);
                !field.in_list && matches!(role, Some(Role::Tax | Role::Service | Role::Tip | Role::Shipping))
            };
            let fields = self.leaves.iter().filter(is_charge).filter_map(|field| answer.pointer(&field.path.pointer()));
            let fields: Vec<_> = fields.filter_map(Value::as_number).filter_map(decimal_of).collect();
            let is_judged = list.adds_up_to.is_some() || list.kind == ListKind::Items;
            let fault = is_judged.then(|| reconcile::fault(&amounts, &seats, total, &fields, layout)).flatten();
            violations.extend(fault.map(|message| Violation::new(rules::AGGREGATE_MISMATCH, pointer, message)));
        }

        let mut places = Vec::new();
        for ((pointer, item), seat) in items.iter().zip(&seats) {
            if let Some((key, reason)) = seat.as_ref().and_then(|seat| cells::misplaced(list, item, seat, layout)) {
                violations.push(Violation::new(
                    rules::UNCUED,
                    child_pointer(pointer, key),
                    format!("{} {reason}", item[key]),
                ));
            }
            for (key, value) in item.as_object().into_iter().flatten() {
                let place =
                    value.as_number().and_then(decimal_of).and_then(|number| seat.as_ref()?.numbers.get(&number));
                places.extend(place.map(|place| (child_pointer(pointer, key), place.clone())));
            }
        }
        places
    }
}
