//! Copies a list from its table, and says what could be wrong with the copy.

use std::ops::Range;

use rightshape_page::grids::{Content, Role};
use rightshape_page::{loose, loose_words};

use super::choice::Choice;
use super::entries::{Entry, Flaw};
use super::questions::Answers;
use super::table::{Source, Table, tables};
use super::{Copied, Wanted};
use crate::lint::{Member, excerpt};
use crate::shape::FieldKind;

/// More differently titled tables than this under one header are not asked about one by one.
const MAX_PARTS_ASKED: usize = 4;

impl Wanted<'_> {
    pub fn copy(&self, answers: Answers<'_>) -> Option<Copied> {
        let tables = tables(self.layout);
        let mut choice = self.choose(&tables, answers)?;
        let (table, members) = (choice.table, &self.list.members);
        let mut doubts: Vec<String> = Vec::new();

        let named = choice.named.iter().filter(|own| own.is_plain && own.source.is_some()).count();
        let open = choice.named.iter().position(|own| !own.is_plain);
        let is_named = open.is_none() || self.ask_which_columns(&mut choice, answers) == Some(true);
        if let (Some(open), false) = (open, is_named) {
            doubts.push(format!("no heading plainly names `{}`", members[open].field.path));
        }
        let sourced = choice.named.iter().filter(|own| own.source.is_some()).count();
        if sourced == 0 || (is_named && sourced < members.len().min(2)) {
            return None;
        }
        let lacks_source =
            members.iter().zip(&choice.named).any(|(member, own)| own.source.is_none() && !self.may_be_null(member));
        let is_guess =
            lacks_source || (!(is_named && choice.is_plain) && 2 * named < members.len() && !choice.is_titled());
        if self.is_narrowed(table) || (self.has_twin() && !choice.is_titled() && self.own_group(table).is_none()) {
            doubts.push("it may want only some of the table's rows".into());
        }

        let (mut columns, mut add_up) = (Vec::new(), false);
        for (member, named) in members.iter().zip(&choice.named) {
            let mut entries = vec![Entry::default(); table.grid.rows.len()];
            if let Some(source) = named.source {
                entries = self.entries(member, table, source);
                if member.field.kind == FieldKind::Number {
                    let signs = self.sign(member, table, source, &mut entries, answers);
                    doubts.extend(signs.doubt.map(str::to_owned));
                    add_up |= signs.add_up;
                }
            }
            columns.push(entries);
        }

        let mut rows = self.rows(&choice, &mut doubts, answers);
        rows.retain(|&row| {
            columns
                .iter()
                .zip(&choice.named)
                .any(|(own, named)| own[row].place.is_some() && named.source != Some(Source::Group))
        });
        let flawed = |&row: &usize| {
            members.iter().zip(&columns).find_map(|(member, own)| self.flaw(member, &own[row], table, row))
        };
        doubts.extend(rows.iter().find_map(flawed));
        // Where the amounts add up, no line can be missing or misplaced.
        if !add_up {
            doubts.extend(
                self.open_line(table)
                    .map(|line| format!("the line \"{}\" may be a row of it, or not", self.quoted(&line))),
            );
        }
        // Nor can a ledger's balances hold if another table has some of its entries.
        if !(choice.is_plain || add_up && table.grid.is_pattern) {
            doubts.push("more than one table may hold it".into());
        }
        if let Some(line) = table.grid.sequel.as_ref().filter(|_| !add_up) {
            doubts.push(format!("its table may go on at \"{}\"", self.quoted(line)));
        }

        let cells: Vec<Vec<&Entry>> = rows.iter().map(|&row| columns.iter().map(|own| &own[row]).collect()).collect();
        let is_named = choice.named.iter().map(|own| own.is_plain).collect();
        let (value, places) = self.items(&cells);
        let rows: Vec<_> = rows.iter().map(|&row| table.grid.rows[row].place()).collect();
        let doubt = doubts.into_iter().next();
        (!rows.is_empty()).then_some(Copied { value, places, rows, doubt, is_guess, adds_up: add_up, is_named })
    }

    pub fn quoted(&self, range: &Range<usize>) -> String {
        excerpt(&self.layout.joined(std::slice::from_ref(range)))
    }

    /// The indices of the rows that the list takes.
    fn rows(&self, choice: &Choice<'_>, doubts: &mut Vec<String>, answers: Answers<'_>) -> Vec<usize> {
        let table = choice.table;
        let mut parts: Vec<_> = choice.parts().collect();
        let mut titles: Vec<_> =
            parts.iter().filter(|part| !part.title.is_empty()).map(|part| self.title_key(&part.title)).collect();
        titles.sort_unstable();
        titles.dedup();
        if titles.len() > 1 {
            let all = parts.clone();
            let mut is_settled = titles.len() <= MAX_PARTS_ASKED;
            parts.retain(|part| {
                let said =
                    if is_settled && !part.title.is_empty() { self.ask_about_part(part, answers) } else { Some(true) };
                is_settled &= said.is_some();
                said != Some(false)
            });
            if !is_settled || parts.is_empty() {
                doubts.push("tables with different titles have its columns".into());
                parts = all;
            }
        }

        let has_sums = table.grid.rows.iter().any(|row| row.role == Role::Sum);
        let takes_sums = match self.takes_sums() {
            None if has_sums => {
                self.ask_yes_or_no("The table ends in a row of totals.", "Is that row an item of the list?", answers)
            }
            known => known.or(Some(false)),
        };
        if takes_sums.is_none() {
            doubts.push("its description leaves open whether the sums are rows".into());
        }
        let mut rows = self.rows_of_own_group(table);
        rows.retain(|index| {
            let role = table.grid.rows[*index].role;
            let is_taken = role == Role::Data || (role == Role::Sum && takes_sums == Some(true));
            is_taken && parts.iter().any(|part| part.rows.contains(index))
        });
        rows
    }

    /// All rows, unless a group is headed with the list's name.
    pub fn rows_of_own_group(&self, table: &Table<'_>) -> Vec<usize> {
        let own = self.own_group(table);
        let (mut rows, mut is_inside) = (Vec::new(), own.is_none());
        for (index, row) in table.grid.rows.iter().enumerate() {
            if let (Some(own), Role::GroupHeading) = (&own, row.role) {
                is_inside = loose(&self.layout.text[row.place()]) == *own;
            }
            if is_inside {
                rows.push(index);
            }
        }
        rows
    }

    /// The words of a title, without what a next page adds to it.
    fn title_key(&self, title: &[Range<usize>]) -> String {
        let mut words = loose_words(&self.layout.joined(title)).collect::<Vec<_>>();
        if let Some(page) = words.iter().position(|word| self.layout.packs().has("pages", word)) {
            words.truncate(page);
        }
        words.concat()
    }

    fn flaw(&self, member: &Member, entry: &Entry, table: &Table<'_>, row: usize) -> Option<String> {
        let shape = self.shape_of(member);
        // A description that speaks of null has thought of cells with no value.
        let expects_null =
            self.may_be_null(member) && shape.description.as_deref().is_some_and(|about| about.contains("null"));
        let problem = match entry.flaw {
            Some(Flaw::Bound) if expects_null => return None,
            Some(Flaw::Bound) => "is a bound, and no value",
            Some(Flaw::Unsure) => "may be read in another way",
            Some(Flaw::Unreadable) => "is not of its type",
            None if entry.value.is_null() && !self.may_be_null(member) && self.list.is_flat => "is empty",
            None => return None,
        };
        let line = self.quoted(&table.grid.rows[row].place());
        Some(format!("`{}` {problem} in the row \"{line}\"", member.field.path))
    }

    /// A line whose role is open: a stray, an unsure row, or a remark with a figure between the rows.
    fn open_line(&self, table: &Table<'_>) -> Option<Range<usize>> {
        let rows = &table.grid.rows;
        let takes_sums = self.takes_sums() == Some(true);
        let is_open = |(index, row): &(usize, &rightshape_page::grids::Row)| match row.role {
            Role::Data | Role::Carried => row.is_unsure,
            Role::Sum => row.is_unsure && !takes_sums,
            Role::Note => {
                let part = table.parts.iter().find(|part| part.rows.contains(index)).map_or(0, |part| part.rows.end);
                let has_figure = row
                    .cells
                    .iter()
                    .zip(&table.grid.columns)
                    .any(|(cell, column)| column.content == Content::Number && !cell.is_empty());
                has_figure && (takes_sums || rows[*index..part].iter().any(|later| later.role == Role::Data))
            }
            _ => false,
        };
        table.grid.strays.first().cloned().or_else(|| rows.iter().enumerate().find(is_open).map(|(_, row)| row.place()))
    }
}
