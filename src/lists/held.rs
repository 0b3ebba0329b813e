//! Holds an answer's list against the table that has its rows, whoever wrote the answer.
//!
//! The answer itself says which table and which columns are meant: those that have its values. Each of its items must
//! then be one row, and each row one of its items.

use std::collections::VecDeque;
use std::ops::Range;

use rightshape_page::grids::Role;
use rightshape_page::loose;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::entries::{Entry, Flaw};
use super::items::Flat;
use super::naming::Named;
use super::table::{Source, Table, tables};
use super::{Copied, Wanted, copied};
use crate::lint::{Linter, List, Subject, Violation, rules};
use crate::shape::FieldKind;

/// Items and rows that differ are compared in pairs, up to this many of each.
const MAX_COMPARED: usize = 200;
/// One fault of a kind says enough for the many of a long table.
const MAX_VIOLATIONS: usize = 8;

#[derive(Default)]
pub(crate) struct Held {
    /// The scalars that stand in their row and column, by JSON Pointer. They need no other grounding.
    pub places: FxHashMap<String, Range<usize>>,
    pub violations: Vec<Violation>,
    /// The list with the rows that it lacks, copied from the same columns, if those are its only fault.
    pub completed: Option<Value>,
    /// Whether each item is a row, and a column of those adds up to a figure that is printed outside them.
    pub adds_up: bool,
}

/// A table, with the entries of each member's source.
struct Holder<'t> {
    table: &'t Table<'t>,
    columns: Vec<Option<(Source, Vec<Entry>)>>,
    /// Whether each member's source and signs are beyond doubt.
    is_settled: Vec<bool>,
    votes: usize,
}

/// `None` if no table has the rows of `list` in `answer`.
pub(crate) fn hold(list: &List, linter: &Linter, subject: &Subject<'_>, answer: &Value) -> Option<Held> {
    let wanted = Wanted::new(list, linter, subject)?;
    let given = answer.pointer(&list.path.pointer()).filter(|given| given.is_array())?;
    let copy = copied(list, linter, subject).filter(|copy| copy.doubt.is_none());
    if let Some(copy) = copy.as_ref().filter(|copy| copy.is(given)) {
        let places = copy.places.iter().map(|(pointer, place)| (list.path.pointer() + pointer, place.clone()));
        return Some(Held { places: places.collect(), adds_up: copy.adds_up, ..Held::default() });
    }
    let (tables, items) = (tables(wanted.layout), wanted.flattened(answer));
    let holders = tables.iter().filter_map(|table| wanted.holder(table, &items));
    let held = holders.rev().max_by_key(|holder| holder.votes).and_then(|holder| wanted.compare(&holder, &items));
    held.or_else(|| Some(wanted.passed_over(&*copy?)))
}

/// What two values have in common if one is the other's print: its letters, or its size.
fn key(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => loose(text),
        other => other.as_f64().map_or_else(|| other.to_string(), |number| number.abs().to_string()),
    }
}

impl Wanted<'_> {
    /// The answer has none of the rows of a table that is plainly the list's.
    fn passed_over(&self, copy: &Copied) -> Held {
        let message = format!("the row \"{}\" and those after it are left out", self.quoted(&copy.rows[0]));
        Held {
            violations: vec![Violation::new(rules::AGGREGATE_MISMATCH, self.list.path.pointer(), message)],
            ..Held::default()
        }
    }

    fn holder<'t>(&self, table: &'t Table<'t>, items: &[(String, Flat<'_>)]) -> Option<Holder<'t>> {
        let named = self.name_sources(table);
        // Any block of lines can be turned on its side, so only its headings show that it is meant so.
        let plain = named.iter().filter(|own| own.is_plain && own.source.is_some()).count();
        if table.is_transposed && 2 * plain <= named.len() {
            return None;
        }
        let is_single = named.len() == 1 && plain == 1 && table.grid.has_header();
        let mut holder = Holder { table, columns: Vec::new(), is_settled: Vec::new(), votes: 0 };
        let mut found = 0;
        for (index, (member, Named { source: plain, is_plain, .. })) in self.list.members.iter().zip(named).enumerate()
        {
            let given: Vec<_> =
                items.iter().map(|(_, cells)| key(cells[index].1)).filter(|key| !key.is_empty()).collect();
            let plain = plain.filter(|_| is_plain);
            let voted = |source: Source| {
                let entries = self.entries(member, table, source);
                let keys: FxHashSet<_> = entries.iter().map(|entry| key(&entry.value)).collect();
                // Columns with the same values differ in their order.
                let in_order = entries.iter().zip(&table.grid.rows).filter(|(_, row)| row.role == Role::Data);
                let in_order = in_order
                    .zip(items)
                    .filter(|((entry, _), (_, cells))| key(&entry.value) == key(cells[index].1))
                    .count();
                (
                    (given.iter().filter(|own| keys.contains(*own)).count(), Some(source) == plain, in_order),
                    source,
                    entries,
                )
            };
            let sources = table
                .sources(self.layout)
                .into_iter()
                .filter(|source| self.fits(member, table, *source) || Some(*source) == plain);
            let best = sources.map(voted).max_by_key(|(rank, ..)| *rank);
            let votes = best.as_ref().map_or(0, |((votes, ..), ..)| *votes);
            let is_found = votes > 0 && 2 * votes >= given.len();
            let mut column = match (plain, best) {
                (Some(plain), _) => Some((plain, self.entries(member, table, plain))),
                (None, Some((_, source, entries))) if is_found => Some((source, entries)),
                _ => None,
            };
            let mut is_settled = column.is_some();
            if let (Some((source, entries)), FieldKind::Number) = (&mut column, member.field.kind) {
                is_settled = self.sign(member, table, *source, entries, &mut |_| None).doubt.is_none();
            }
            // Two members in one column are lines of a form, and no row.
            let source =
                column.as_ref().map(|(source, _)| *source).filter(|source| matches!(source, Source::Column(_)));
            found += usize::from(is_found && !holder.columns.iter().flatten().any(|(other, _)| Some(*other) == source));
            holder.votes += votes;
            holder.columns.push(column);
            holder.is_settled.push(is_settled);
        }
        // One column alone may have a list's names by chance, unless it is headed so.

        (found > 1 || (found == 1 && is_single)).then_some(holder)
    }

    /// For each item, its row.
    fn pair(&self, holder: &Holder<'_>, items: &[(String, Flat<'_>)]) -> Vec<Option<usize>> {
        let rows = &holder.table.grid.rows;
        let sourced =
            || holder.columns.iter().enumerate().filter_map(|(member, column)| Some((member, &column.as_ref()?.1)));
        let mut candidates: Vec<_> = (0..rows.len()).filter(|&row| rows[row].role != Role::GroupHeading).collect();
        candidates.sort_by_key(|&row| rows[row].role != Role::Data);
        let mut paired = vec![None; items.len()];
        let mut is_taken = vec![false; rows.len()];
        // Two rows may differ only in their sign, so those with the same sign are paired first.
        for minds_sign in [true, false] {
            let signed_key = |value: &Value| (key(value), minds_sign && value.as_f64().is_some_and(|own| own < 0.0));
            let mut by_key: FxHashMap<Vec<_>, VecDeque<usize>> = FxHashMap::default();
            for &row in candidates.iter().filter(|&&row| !is_taken[row]) {
                by_key
                    .entry(sourced().map(|(_, entries)| signed_key(&entries[row].value)).collect())
                    .or_default()
                    .push_back(row);
            }
            for ((_, cells), row) in items.iter().zip(&mut paired).filter(|(_, row)| row.is_none()) {
                let own: Vec<_> = sourced().map(|(member, _)| signed_key(cells[member].1)).collect();
                *row = by_key.get_mut(&own).and_then(VecDeque::pop_front);
                row.iter().for_each(|&row| is_taken[row] = true);
            }
        }

        candidates.retain(|&row| !is_taken[row]);
        candidates.truncate(MAX_COMPARED);
        for ((_, cells), row) in items.iter().zip(&mut paired).filter(|(_, row)| row.is_none()).take(MAX_COMPARED) {
            let agreeing = |row: usize| {
                sourced()
                    .filter(|(member, entries)| {
                        !cells[*member].1.is_null() && is_alike(cells[*member].1, &entries[row].value)
                    })
                    .count()
            };
            let given = sourced().filter(|(member, _)| !cells[*member].1.is_null()).count();
            let best = (0..candidates.len()).rev().max_by_key(|&place| agreeing(candidates[place]));
            if let Some(place) = best.filter(|&place| 2 * agreeing(candidates[place]) >= given.max(1)) {
                *row = Some(candidates.remove(place));
            }
        }
        paired
    }

    fn compare(&self, holder: &Holder<'_>, items: &[(String, Flat<'_>)]) -> Option<Held> {
        let (table, paired) = (holder.table, self.pair(holder, items));
        if 2 * paired.iter().flatten().count() < items.len().max(1) {
            return None;
        }
        let keys = |column: &Option<(Source, Vec<Entry>)>| {
            column.iter().flat_map(|(_, own)| own).map(|entry| key(&entry.value)).collect()
        };
        let keys: Vec<FxHashSet<_>> = holder.columns.iter().map(keys).collect();
        let (mut held, mut unexplained) = (Held::default(), 0);
        for ((pointer, cells), row) in items.iter().zip(&paired) {
            let Some(index) = *row else {
                let is_of_table =
                    cells.iter().zip(&keys).all(|((_, value), keys)| keys.is_empty() || keys.contains(&key(value)));
                if is_of_table {
                    held.violations.push(Violation::new(
                        rules::UNGROUNDED,
                        pointer,
                        "no further row of the table holds these values together",
                    ));
                }
                unexplained += 1;
                continue;
            };
            let row = &table.grid.rows[index];
            if !row.is_unsure
                && (row.role == Role::Carried || (row.role == Role::Sum && self.takes_sums() == Some(false)))
            {
                let message = format!("\"{}\" is a sum or a balance, not a row", self.quoted(&row.place()));
                held.violations.push(Violation::new(rules::AGGREGATE_MISMATCH, self.list.path.pointer(), message));
            }
            for (member, (pointer, value)) in cells.iter().enumerate() {
                let Some((source, entries)) = &holder.columns[member] else { continue };
                let entry = &entries[index];
                match self.cell_fault(holder, member, entry, value, &keys[member]).filter(|_| !row.is_unsure) {
                    Some(fault) => {
                        let message = format!(
                            "{value} {fault} under \"{}\" in the row \"{}\"",
                            table.label(*source),
                            self.quoted(&row.place())
                        );
                        held.violations.push(Violation::new(rules::UNCUED, pointer, message));
                    }
                    None if key(value) == key(&entry.value) => {
                        held.places.extend(entry.place.clone().map(|place| (pointer.clone(), place)))
                    }
                    None => {}
                }
            }
        }

        let is_otherwise_sound = held.violations.is_empty() && unexplained == 0;
        let lacking = self.lacking(holder, &paired);
        let mut left_out: Vec<_> = lacking.iter().map(|&row| table.grid.rows[row].place()).collect();
        left_out.extend(self.unexplained_strays(holder, unexplained).cloned());
        if let Some(first) = left_out.first() {
            let more = if left_out.len() > 1 { format!(", and {} more", left_out.len() - 1) } else { String::new() };
            let message = format!("the row \"{}\" is left out{more}", self.quoted(first));
            held.violations.insert(0, Violation::new(rules::AGGREGATE_MISMATCH, self.list.path.pointer(), message));
        }
        if is_otherwise_sound && !lacking.is_empty() && lacking.len() == left_out.len() {
            held.completed = self.completed(holder, items, &paired, &lacking);
        }
        held.adds_up = unexplained == 0 && self.adds_up(holder);
        held.violations.truncate(MAX_VIOLATIONS);
        Some(held)
    }

    /// Why `value` cannot be what `entry` is the cell of. `keys` are those of the whole column.
    fn cell_fault(
        &self,
        holder: &Holder<'_>,
        member: usize,
        entry: &Entry,
        value: &Value,
        keys: &FxHashSet<String>,
    ) -> Option<&'static str> {
        let is_text = self.list.members[member].field.kind == FieldKind::Text;
        match entry.flaw {
            Some(Flaw::Bound) => (!value.is_null()).then_some("is only a bound"),
            Some(_) => None,
            // A text may be cut at another place, or leave out a note. It may not be another row's.
            None if is_text && (is_alike(value, &entry.value) || value.is_null() || !keys.contains(&key(value))) => {
                None
            }
            None if key(value) != key(&entry.value) => Some("is not what stands"),
            None if value.is_number() && holder.is_settled[member] && value.as_f64() != entry.value.as_f64() => {
                // Where the schema does not say which side is negative, only a printed minus does.
                let is_declared =
                    matches!(self.polarity(&self.list.members[member]), super::wishes::Polarity::Negative(_));
                let has_minus =
                    entry.place.as_ref().is_some_and(|place| self.layout.text[place.clone()].contains(['-', '−', '(']));
                (is_declared || has_minus).then_some("has the wrong sign for what stands")
            }
            None => None,
        }
    }

    /// The rows that no item has, and that the list wants.
    fn lacking(&self, holder: &Holder<'_>, paired: &[Option<usize>]) -> Vec<usize> {
        let table = holder.table;
        if self.is_narrowed(table) || (self.has_twin() && self.own_group(table).is_none()) {
            return Vec::new();
        }
        let taken: FxHashSet<_> = paired.iter().flatten().copied().collect();
        // Another title may be another table's. A part with none goes on with the one before it.
        let (mut is_wanted, mut is_inside) = (vec![false; table.grid.rows.len()], false);
        let only = self.candidates(std::slice::from_ref(table)).pop();
        for part in &table.parts {
            let fits = only.as_ref().is_some_and(|choice| !choice.is_titled());
            is_inside = part.rows.clone().any(|row| taken.contains(&row))
                || (is_inside && part.title.is_empty())
                || (fits && part.title.is_empty());
            is_wanted[part.rows.clone()].fill(is_inside);
        }
        let takes_sums = self.takes_sums() == Some(true);
        let is_lacking = |index: &usize| {
            let row = &table.grid.rows[*index];
            let entries = self
                .list
                .members
                .iter()
                .zip(&holder.columns)
                .filter_map(|(member, column)| Some((member, &column.as_ref()?.1[*index])));
            let is_whole = entries.clone().all(|(member, entry)| entry.place.is_some() || self.may_be_null(member));
            let has_values =
                entries.filter(|(_, entry)| entry.place.is_some()).count() >= self.list.members.len().min(2);
            let is_row = row.role == Role::Data || (row.role == Role::Sum && takes_sums);
            is_row && is_whole && has_values && is_wanted[*index] && !taken.contains(index)
        };
        self.rows_of_own_group(table).into_iter().filter(is_lacking).collect()
    }

    /// An item that is in no row may be that of a stray line, and where the amounts add up, no stray is a row.
    fn unexplained_strays<'h>(
        &self,
        holder: &'h Holder<'_>,
        unexplained: usize,
    ) -> impl Iterator<Item = &'h Range<usize>> {
        let table = holder.table;
        let is_open = !table.grid.strays.is_empty() && !self.is_narrowed(table) && !self.adds_up(holder);
        table.grid.strays.iter().skip(if is_open { unexplained } else { usize::MAX })
    }

    fn adds_up(&self, holder: &Holder<'_>) -> bool {
        self.list.members.iter().zip(&holder.columns).any(|(member, column)| match column {
            Some((source, entries)) if member.field.kind == FieldKind::Number => {
                self.sign(member, holder.table, *source, &mut entries.clone(), &mut |_| None).add_up
            }
            _ => false,
        })
    }

    /// The items with the `lacking` rows among them, in the table's order.
    fn completed(
        &self,
        holder: &Holder<'_>,
        items: &[(String, Flat<'_>)],
        paired: &[Option<usize>],
        lacking: &[usize],
    ) -> Option<Value> {
        let mut rows: Vec<(usize, Vec<Entry>)> = Vec::new();
        for ((_, cells), row) in items.iter().zip(paired) {
            rows.push((
                (*row)?,
                cells.iter().map(|(_, value)| Entry { value: (*value).clone(), ..Entry::default() }).collect(),
            ));
        }
        for &row in lacking {
            let entry = |(member, column): (usize, &Option<(Source, Vec<Entry>)>)| match column {
                Some((_, entries)) => {
                    Some(entries[row].clone()).filter(|entry| entry.flaw.is_none() && holder.is_settled[member])
                }
                None => items.iter().all(|(_, cells)| cells[member].1.is_null()).then(Entry::default),
            };
            rows.push((row, holder.columns.iter().enumerate().map(entry).collect::<Option<_>>()?));
        }
        rows.sort_by_key(|(row, _)| *row);
        Some(self.items(&rows.iter().map(|(_, entries)| entries.iter().collect()).collect::<Vec<_>>()).0)
    }
}

/// The same value but for its sign, or a text that is part of the other.
fn is_alike(given: &Value, printed: &Value) -> bool {
    let (one, other) = (key(given), key(printed));
    let is_date = given.as_str().is_some_and(|text| text.parse::<jiff::civil::Date>().is_ok());
    one == other
        || (given.is_string()
            && !is_date
            && !one.is_empty()
            && !other.is_empty()
            && (one.contains(&other) || other.contains(&one)))
}
