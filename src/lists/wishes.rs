//! What a list's name and description ask for, as far as plain words say it.

use rightshape_page::grids::{Content, Role, Side, phrase_in};
use rightshape_page::{loose, loose_words, name_as_phrase};

use super::Wanted;
use super::table::Table;
use crate::lint::Member;
use crate::shape::{Shape, Types};

/// A shorter word of a description is in a cell by chance.
const LEAST_TELLING_LETTERS: usize = 4;

/// Which sign a member wants for money out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Polarity {
    /// It does not say.
    Open,
    /// This side is negative.
    Negative(Side),
    Unsigned,
}

/// The parts of `text` between its stops, commas and brackets, each as loose words.
pub(super) fn clauses(text: &str) -> Vec<Vec<String>> {
    let parts = text.split(". ").flat_map(|sentence| sentence.split([',', ';', ':', '(', ')', '\n']));
    parts.map(|part| loose_words(part).collect::<Vec<_>>()).filter(|words| !words.is_empty()).collect()
}

impl Wanted<'_> {
    pub fn shape_of(&self, member: &Member) -> &Shape {
        &self.linter.outline[member.field.shape]
    }

    pub fn may_be_null(&self, member: &Member) -> bool {
        !member.required || self.shape_of(member).allows(Types::NULL)
    }

    pub fn name(&self) -> String {
        name_as_phrase(self.list.path.0.last().map_or("", String::as_str))
    }

    /// The words of its name and its description.
    pub fn words(&self) -> Vec<String> {
        loose_words(&self.name()).chain(loose_words(&self.list.description)).collect()
    }

    /// Whether sums are rows too. `None` if the description speaks of them, and its words do not settle it.
    pub fn takes_sums(&self) -> Option<bool> {
        let has = |list: &str, clause: &[String]| phrase_in(self.layout.packs().words(list), clause).is_some();
        let all = clauses(&self.list.description);
        let Some(place) = all.iter().rposition(|clause| has("tables.sums", clause)) else { return Some(false) };
        match (has("lists.without", &all[place]), has("lists.with", &all[place])) {
            (true, _) => Some(false),
            (false, true) => Some(true),
            // As in `not balances, subtotals or fees`.
            (false, false) if all[..place].iter().any(|clause| has("lists.without", &clause[..1])) => Some(false),
            (false, false) => None,
        }
    }

    pub fn polarity(&self, member: &Member) -> Polarity {
        let packs = self.layout.packs();
        let about = self.shape_of(member).description.as_deref().unwrap_or_default();
        // Another member gives the side.
        let names_sides = |other: &Member| {
            let choices = self.shape_of(other).choices().filter_map(|choice| choice.as_str());
            rightshape_page::grids::names_two_sides(choices, packs)
        };
        let mut is_signed = false;
        for clause in about.split(" and ").flat_map(clauses) {
            let has = |list: &str| phrase_in(packs.words(list), &clause).is_some();
            // `in` is seldom a side within a sentence, so the other words go first.
            let side = if has("sides.out") { Some(Side::Out) } else { has("sides.in").then_some(Side::In) };
            is_signed |= has("lists.negative");
            match (side, has("lists.negative"), has("lists.positive")) {
                _ if has("lists.unsigned") => return Polarity::Unsigned,
                (Some(side), true, false) => return Polarity::Negative(side),
                (Some(Side::Out), false, true) => return Polarity::Negative(Side::In),
                (Some(Side::In), false, true) if clause.len() > 2 => return Polarity::Negative(Side::Out),
                _ => {}
            }
        }
        if !is_signed && self.list.members.iter().any(names_sides) { Polarity::Unsigned } else { Polarity::Open }
    }

    /// The group heading that is the list's own name, as `Deductions` is on a payslip.
    pub fn own_group(&self, table: &Table<'_>) -> Option<String> {
        let name = loose(&self.name());
        let headings = table.grid.rows.iter().filter(|row| row.role == Role::GroupHeading);
        let mut headings = headings.map(|row| loose(&self.layout.text[row.place()]));
        headings.find(|heading| heading.trim_end_matches('s') == name.trim_end_matches('s'))
    }

    /// Whether the list may want only some rows: it says so, or it names what some rows have, as `overdue` does.
    pub fn is_narrowed(&self, table: &Table<'_>) -> bool {
        if self.own_group(table).is_some() {
            return false;
        }
        let packs = self.layout.packs();
        let is_telling = |word: &String| {
            word.len() >= LEAST_TELLING_LETTERS
                && !packs.has("tables.sums", word)
                && !word.starts_with(char::is_numeric)
        };
        // What the list leaves out, or takes besides, is named after its first sentence.
        let first = self.list.description.split(['.', ';']).next().unwrap_or_default();
        let words: Vec<_> = loose_words(&self.name()).chain(loose_words(first)).filter(is_telling).collect();
        let title = table
            .parts
            .iter()
            .flat_map(|part| &part.title)
            .flat_map(|line| loose_words(&self.layout.text[line.clone()]));
        let title: Vec<_> = title.collect();
        let is_named = |text: String| words.contains(&text) && !title.contains(&text);
        let sorts_rows = |column: usize| {
            let rows = table.grid.data_rows();
            let named = rows.clone().filter(|row| is_named(loose(&self.layout.cell_text(&row.cells[column])))).count();
            named > 0 && named < rows.count()
        };
        let mut worded =
            (0..table.grid.columns.len()).filter(|&column| table.grid.columns[column].content == Content::Words);
        let mut headings = table.grid.rows.iter().filter(|row| row.role == Role::GroupHeading);
        self.list.is_filtered
            || worded.any(sorts_rows)
            || headings.any(|row| is_named(loose(&self.layout.text[row.place()])))
    }
}
