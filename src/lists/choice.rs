//! Which table a list means.

use rightshape_page::{loose, loose_words};
use rustc_hash::FxHashSet;

use super::Wanted;
use super::naming::Named;
use super::questions::Answers;
use super::table::{Part, Table};
use super::wishes::clauses;

// These weigh a table against others. A table whose headings all name the members has 1.
/// A title that has all of the description's telling words.
const TITLE: f32 = 0.6;
/// A title that starts with the description's own label, such as `Table 15`.
const LABEL: f32 = 1.0;
/// A lead that needs no question.
const LEAD: f32 = 0.15;
/// A table is more often upright.
const TRANSPOSED: f32 = 0.2;
const MAX_OFFERED: usize = 4;

pub(super) struct Choice<'t> {
    pub table: &'t Table<'t>,
    pub named: Vec<Named>,
    /// For each part of the table, how well its title fits.
    titles: Vec<f32>,
    score: f32,
    /// Whether no other table can be meant.
    pub is_plain: bool,
}

impl Choice<'_> {
    /// The parts whose titles fit the list best.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        let best = self.title();
        self.table.parts.iter().zip(&self.titles).filter(move |(_, own)| best - **own < LEAD).map(|(part, _)| part)
    }

    fn title(&self) -> f32 {
        self.titles.iter().copied().fold(0.0, f32::max)
    }

    pub fn is_titled(&self) -> bool {
        self.title() >= LEAD
    }
}

impl Wanted<'_> {
    /// The tables that could hold the list, the likeliest first.
    pub fn candidates<'t>(&self, tables: &'t [Table<'t>]) -> Vec<Choice<'t>> {
        let title_words = |part: &Part| -> FxHashSet<String> {
            part.title.iter().flat_map(|line| loose_words(&self.layout.text[line.clone()])).collect()
        };
        let titles: Vec<_> = tables
            .iter()
            .filter(|table| !table.is_transposed)
            .flat_map(|table| &table.parts)
            .map(title_words)
            .collect();
        // A word tells the more, the fewer titles have it. Short ones are mostly `by` and `of`.
        let weight = |word: &String| match titles.iter().filter(|title| title.contains(word)).count() {
            _ if word.len() < 4 && !word.starts_with(char::is_numeric) => 0.0,
            0 => 0.0,
            count => 1.0 / count as f32,
        };
        let mut words = self.words();
        words.sort_unstable();
        words.dedup();
        let weights: Vec<_> = words.iter().map(weight).collect();
        let all = weights.iter().sum::<f32>().max(2.0);
        let label = clauses(&self.list.description).into_iter().next();
        let label =
            label.filter(|words| words.len() <= 4 && words[1..].iter().any(|word| word.starts_with(char::is_numeric)));
        let title_score = |part: &Part| {
            let own = title_words(part);
            let shared: f32 =
                words.iter().zip(&weights).filter(|(word, _)| own.contains(*word)).map(|(_, weight)| weight).sum();
            let opens = |label: &Vec<String>| {
                part.title.iter().any(|line| {
                    loose_words(&self.layout.text[line.clone()]).take(label.len()).eq(label.iter().cloned())
                })
            };
            TITLE * shared / all + if label.as_ref().is_some_and(opens) { LABEL } else { 0.0 }
        };

        let choice = |table: &'t Table<'t>| {
            let named = self.name_sources(table);
            let members = &self.list.members;
            let has_source =
                |index: usize| named[index].source.is_some() || !self.options(index, table, &named).is_empty();
            let lacking =
                (0..members.len()).filter(|&index| !has_source(index) && !self.may_be_null(&members[index])).count();
            let plain = named.iter().filter(|own| own.is_plain && own.source.is_some()).count();
            let sourced = (0..members.len()).filter(|&index| has_source(index)).count();
            // Any table has some column of words, so a list of plain strings needs a heading that names it.
            let is_possible = if members.len() == 1 {
                plain == 1 && table.grid.has_header() && !table.is_transposed
            } else if table.is_transposed {
                2 * plain > members.len()
            } else if lacking > 0 {
                2 * plain > members.len() && plain > 1
            } else {
                let has_rows = table.grid.has_header() || table.grid.data_rows().count() > 1;
                2 * sourced >= members.len() && sourced > 1 && has_rows
            };
            if !is_possible {
                return None;
            }
            let titles: Vec<_> = table.parts.iter().map(title_score).collect();
            let names =
                (named.iter().map(|own| own.rank.min(1.0)).sum::<f32>() - lacking as f32) / members.len() as f32;
            let score =
                names + titles.iter().copied().fold(0.0, f32::max) - if table.is_transposed { TRANSPOSED } else { 0.0 };
            Some(Choice { table, named, titles, score, is_plain: true })
        };
        let mut choices: Vec<_> = tables.iter().filter_map(choice).collect();
        choices.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.table.grid.rows.len().cmp(&a.table.grid.rows.len())));
        choices
    }

    pub fn choose<'t>(&self, tables: &'t [Table<'t>], answers: Answers<'_>) -> Option<Choice<'t>> {
        let mut choices = self.candidates(tables);
        // Where the headings of several name all members, the list may well take the rows of each.
        let is_named = |own: &Choice<'_>| {
            let mut members = self.list.members.iter().zip(&own.named);
            !own.table.is_transposed
                && members.all(|(member, own)| own.is_plain && (own.source.is_some() || self.may_be_null(member)))
        };
        let (best, title) = choices.first().map(|best| (best.score, best.title()))?;
        let are_all_named =
            is_named(&choices[0]) && choices[1..].iter().any(|own| is_named(own) && title - own.title() < LEAD);
        choices.retain(|own| best - own.score < LEAD);
        choices.truncate(MAX_OFFERED);
        // With no titles, the model would have nothing more to go by.
        let is_bare = |own: &Choice<'_>| own.table.grid.is_pattern && is_named(own);
        if choices.len() == 1 || choices.iter().all(is_bare) {
            let largest = choices.into_iter().rev().max_by_key(|own| own.table.grid.rows.len())?;
            return Some(Choice { is_plain: !are_all_named, ..largest });
        }
        match self.ask_which_table(&choices, answers) {
            Some((None, true)) => None,
            Some((Some(index), is_sure)) => {
                Some(Choice { is_plain: is_sure && !are_all_named, ..choices.swap_remove(index) })
            }
            _ => Some(Choice { is_plain: false, ..choices.swap_remove(0) }),
        }
    }

    /// Whether another list of the task has the same members, so that only a title or a heading can share the rows out.
    pub fn has_twin(&self) -> bool {
        let keys = |list: &crate::lint::List| {
            list.members.iter().map(|member| member.key.as_deref().map(loose)).collect::<Vec<_>>()
        };
        self.linter.lists.iter().any(|other| other.path != self.list.path && keys(other) == keys(self.list))
    }
}
