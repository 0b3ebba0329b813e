//! The cells of one source, as the values of one member.

use std::ops::Range;

use rightshape_page::grids::{Cell, Content, Reading, Role, Side};
use rightshape_page::loose;
use rightshape_page::print::json_number;
use rightshape_page::table::Column;
use rust_decimal::Decimal;
use serde_json::Value;

use super::Wanted;
use super::table::{Source, Table};
use crate::lint::{ListKind, Member};
use crate::shape::{FieldKind, Types};

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    /// Null if the cell is blank, or gives no value.
    pub value: Value,
    pub place: Option<Range<usize>>,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// It reads two ways, or a line of it may belong elsewhere.
    Unsure,
    Bound,
    Unreadable,
}

impl Entry {
    fn of<T>(reading: Reading<T>, cell: &Cell, value: impl Fn(T) -> Value) -> Self {
        let (value, flaw) = match reading {
            Reading::Blank => (Value::Null, None),
            Reading::Sure(own) => (value(own), cell.is_unsure.then_some(Flaw::Unsure)),
            Reading::Unsure(own) => (value(own), Some(Flaw::Unsure)),
            Reading::Bound => (Value::Null, Some(Flaw::Bound)),
            Reading::Unreadable => (Value::Null, Some(Flaw::Unreadable)),
        };
        Self { value, place: cell.place(), flaw }
    }
}

impl Wanted<'_> {
    pub fn number(&self, member: &Member, value: Decimal) -> Value {
        let is_whole = !self.shape_of(member).allows(Types::FRACTION) || value.is_zero();
        let value = if is_whole { value.normalize() } else { value };
        json_number(&value.to_string()).map_or(Value::Null, Value::Number)
    }

    /// One for each row of the table. Amounts have the sign that is printed with them.
    pub fn entries(&self, member: &Member, table: &Table<'_>, source: Source) -> Vec<Entry> {
        let (rows, layout) = (&table.grid.rows, self.layout);
        let mut entries = match (source, member.field.kind) {
            (Source::Sides { out, into }, FieldKind::Number) => {
                let [out, into] = [out, into].map(|column| self.entries(member, table, Source::Column(column)));
                // One of the two may print a zero.
                let is_nothing =
                    |entry: &Entry| entry.flaw.is_none() && entry.value.as_f64().is_none_or(|own| own == 0.0);
                let either = |(out, into): (Entry, Entry)| match (is_nothing(&out), is_nothing(&into)) {
                    (false, false) => Entry { flaw: Some(Flaw::Unsure), ..out },
                    (true, _) if !into.value.is_null() || into.flaw.is_some() => into,
                    _ => out,
                };
                return out.into_iter().zip(into).map(either).collect();
            }
            (Source::Sides { out, .. }, _) => {
                let amounts = layout.amounts(&table.grid, out, false);
                let side = |amount: Reading<rightshape_page::grids::Amount>| match amount.value() {
                    Some(amount) if !amount.value.is_zero() => Side::Out,
                    _ => Side::In,
                };
                let entry = |amount| Entry {
                    value: self.choice_of_side(member, side(amount)).unwrap_or_default(),
                    ..Entry::default()
                };
                return amounts.into_iter().map(entry).collect();
            }
            (Source::Group, _) => {
                let mut group = Entry::default();
                let mut entries = Vec::new();
                for (index, row) in rows.iter().enumerate() {
                    if table.parts.iter().any(|part| part.rows.start == index) {
                        group = Entry::default();
                    }
                    if row.role == Role::GroupHeading {
                        group = row
                            .cells
                            .iter()
                            .find(|cell| !cell.is_empty())
                            .map(|cell| self.of_words(member, cell))
                            .unwrap_or_default();
                    }
                    entries.push(group.clone());
                }
                return entries;
            }
            (Source::Column(column), FieldKind::Number) => {
                let amounts = layout.amounts(&table.grid, column, !self.shape_of(member).allows(Types::FRACTION));
                let entry = |(reading, row): (_, &rightshape_page::grids::Row)| {
                    Entry::of(reading, &row.cells[column], |amount: rightshape_page::grids::Amount| {
                        self.number(member, amount.value)
                    })
                };
                return amounts.into_iter().zip(rows).map(entry).collect();
            }
            (Source::Column(column), FieldKind::Date) => self.dates(table, column),
            (Source::Column(column), FieldKind::Text) if self.wants_no_notes(member) => {
                let others = table.grid.columns.iter().enumerate().filter(|(other, _)| *other != column);
                let headings: Vec<_> = others.flat_map(|(_, other)| other.heading_cell.pieces.clone()).collect();
                rows.iter()
                    .map(|row| self.of_words(member, &self.without_notes(&row.cells[column], &headings)))
                    .collect()
            }
            (Source::Column(column), _) => rows.iter().map(|row| self.of_words(member, &row.cells[column])).collect(),
        };
        if let (Source::Column(column), false) = (source, self.may_be_null(member)) {
            self.fill_down(&mut entries, table, column);
        }
        entries
    }

    /// A row with one date has that one, whichever of two columns of dates is meant.
    fn dates(&self, table: &Table<'_>, column: usize) -> Vec<Entry> {
        let of_column = |column: usize| -> Vec<Entry> {
            let days = self.layout.days(&table.grid, column).into_iter().zip(&table.grid.rows);
            days.map(|(day, row)| Entry::of(day, &row.cells[column], |day| day.to_string().into())).collect()
        };
        let mut entries = of_column(column);
        let date_members = self.list.members.iter().filter(|member| member.field.kind == FieldKind::Date);
        let is_required = date_members.map(|member| !self.may_be_null(member)).eq([true]);
        let columns = &table.grid.columns;
        let other = (0..columns.len()).find(|&other| other != column && columns[other].content == Content::Date);
        let packs = self.layout.packs();
        let are_alike = |other: &usize| {
            [column, *other].iter().all(|&own| {
                columns[own].heading.is_empty()
                    || packs.has("tables.date_headings", &loose(&columns[own].heading.concat()))
            })
        };
        if let Some(other) = other.filter(are_alike).filter(|_| is_required) {
            for (entry, other) in entries.iter_mut().zip(of_column(other)).filter(|(entry, _)| entry.place.is_none()) {
                *entry = other;
            }
        }
        entries
    }

    /// A label or a date at the start of a row is often printed only where it changes.
    fn fill_down(&self, entries: &mut [Entry], table: &Table<'_>, column: usize) {
        let mut above: Option<Entry> = None;
        for (entry, row) in entries.iter_mut().zip(&table.grid.rows).filter(|(_, row)| row.role == Role::Data) {
            if entry.place.is_some() {
                above = Some(entry.clone());
            } else if let Some(above) = &above
                && row.cells[..=column].iter().all(Cell::is_empty)
                // Figures with no label at all are more likely a sum, or the rest of the row above.
                && row.cells.iter().zip(&table.grid.columns).any(|(cell, own)| !cell.is_empty() && own.content != Content::Number)
            {
                *entry = above.clone();
            }
        }
    }

    fn of_words(&self, member: &Member, cell: &Cell) -> Entry {
        let text = self.layout.cell_text(cell);
        let is_blank = !text.contains(char::is_alphanumeric) && text.chars().all(|c| "-–—.… ".contains(c));
        let value = match member.field.kind {
            FieldKind::Boolean | FieldKind::Choice => self.choice(member, &text),
            _ => Some(text.trim_end_matches(':').into()),
        };
        let reading = match value {
            _ if is_blank => Reading::Blank,
            Some(value) if self.may_have_too_much(member, cell, &text) => Reading::Unsure(value),
            Some(value) => Reading::Sure(value),
            None => Reading::Unreadable,
        };
        Entry::of(reading, cell, |value| value)
    }

    /// Under an item's name, a bill prints notes on it.
    fn wants_no_notes(&self, member: &Member) -> bool {
        self.list.kind == ListKind::Items && member.column == Some(Column::Name)
    }

    /// The first line of `cell`, and those that it wraps over.
    fn without_notes(&self, cell: &Cell, headings: &[Range<usize>]) -> Cell {
        let wraps = |pair: &&[Range<usize>]| {
            !self.layout.text[pair[1].clone()].contains(':') && self.layout.wraps(&pair[0], &pair[1], headings)
        };
        let mut name = cell.clone();
        name.pieces.truncate(1 + cell.pieces.windows(2).take_while(wraps).count());
        name
    }

    /// Whether a member is wanted without something, such as a code or a note, that the cell may have.
    fn may_have_too_much(&self, member: &Member, cell: &Cell, text: &str) -> bool {
        let has_parts = cell.pieces.len() > 1 || (text.contains(' ') && text.contains(char::is_numeric));
        let about = self.shape_of(member).description.as_deref().unwrap_or_default();
        member.field.kind == FieldKind::Text && has_parts && self.layout.packs().words("lists.cut").occur_in(about)
    }

    /// The member of the enum, or the truth, that `text` prints.
    fn choice(&self, member: &Member, text: &str) -> Option<Value> {
        let (packs, letters) = (self.layout.packs(), loose(text));
        if member.field.kind == FieldKind::Boolean {
            let is_ticked = matches!(text, "[x]" | "x" | "X" | "✓" | "✔" | "☑" | "☒") || packs.has("yes", &letters);
            return (is_ticked || matches!(text, "[ ]" | "☐" | "✗") || packs.has("no", &letters))
                .then_some(is_ticked.into());
        }
        let is_printed = |choice: &&Value| match choice {
            Value::String(own) => own == text || (!letters.is_empty() && loose(own) == letters),
            other => text.parse::<Value>().is_ok_and(|printed| printed == **other),
        };
        // `A+` and `A-` have the same letters.
        let choices = || self.shape_of(member).choices();
        let printed = choices().find(|choice| choice.as_str() == Some(text)).or_else(|| choices().find(is_printed));
        printed.cloned().or_else(|| self.choice_of_side(member, Side::of_mark(text, packs)?))
    }

    fn choice_of_side(&self, member: &Member, side: Side) -> Option<Value> {
        let names_side =
            |choice: &&Value| choice.as_str().and_then(|own| Side::of_heading(own, self.layout.packs())) == Some(side);
        self.shape_of(member).choices().find(names_side).cloned()
    }

    /// Whether most of the first cells of `source` are among the member's choices.
    pub fn has_choices(&self, member: &Member, table: &Table<'_>, source: Source) -> bool {
        const SAMPLE: usize = 8;
        let cells: Vec<&Cell> = match source {
            Source::Sides { .. } => {
                return [Side::Out, Side::In].into_iter().all(|side| self.choice_of_side(member, side).is_some());
            }
            Source::Column(column) => table
                .grid
                .data_rows()
                .map(|row| &row.cells[column])
                .filter(|cell| !cell.is_empty())
                .take(SAMPLE)
                .collect(),
            Source::Group => {
                let headings = table.grid.rows.iter().filter(|row| row.role == Role::GroupHeading);
                headings.flat_map(|row| &row.cells).filter(|cell| !cell.is_empty()).take(SAMPLE).collect()
            }
        };
        2 * cells.iter().filter(|cell| self.choice(member, &self.layout.cell_text(cell)).is_some()).count()
            > cells.len()
    }
}
