//! The passages that can hold a field. Code looks at every page for them.

use std::collections::BTreeSet;
use std::ops::Range;

use rightshape_page::print::{PrintedNumber, currency};
use rightshape_page::{Layout, loose_words, name_as_phrase};

use crate::read::Slot;
use crate::shape::{FieldInfo, FieldKind, period};
use crate::task::Task;

/// The last words of the names of numbers that count days, months or the like.
const LENGTHS: [&str; 4] = ["length", "duration", "period", "term"];

/// A field that the model is asked for.
pub(super) struct Sought {
    pub pointer: String,
    print: Print,
    /// The words of its name and description.
    query: BTreeSet<String>,
    /// Those of its name alone.
    name: BTreeSet<String>,
}

/// What a passage must print to hold a value.
#[derive(Clone, Copy, PartialEq)]
enum Print {
    Anything,
    Number,
    Date,
    /// A count of days, months or the like.
    Duration,
}

/// Indices of passages, the likeliest first.
pub(super) struct Holders {
    pub ranked: Vec<usize>,
    /// Those that could amend a value that another gives, as a rider does. None may stay unread.
    pub amending: Vec<usize>,
    /// Whether a value can stand in no other passage than those.
    pub are_all: bool,
    /// Whether a value may stand in the passage after the one that was found, as under a caption.
    pub may_run_on: bool,
}

impl Sought {
    /// `None` if some field needs the whole document: rows, a summary or a judgment. `known_lists` are not asked for.
    pub fn all(task: &Task, known_lists: &[String]) -> Option<Vec<Self>> {
        let is_known = |slot: &Slot<'_>| matches!(&slot.path().0[..], [key] if known_lists.contains(key));
        Slot::all(task.linter()).into_iter().filter(|slot| !is_known(slot)).map(|slot| Self::of(task, slot)).collect()
    }

    fn of(task: &Task, slot: Slot<'_>) -> Option<Self> {
        let Slot::Field(field) = slot else { return None };
        let print = print_of(task, field)?;
        let description = task.outline()[field.shape].description.as_deref().unwrap_or("");
        let query = stems(&format!("{} {description}", name_as_phrase(&field.path.to_string())));
        Some(Self {
            pointer: slot.path().pointer(),
            print,
            query,
            name: stems(&name_as_phrase(&field.path.to_string())),
        })
    }

    pub fn holders(&self, passages: &[Range<usize>], layout: &Layout<'_>) -> Holders {
        let can_hold = |index: usize| {
            let passage = &passages[index];
            match self.print {
                Print::Anything => true,
                Print::Number => !layout.numbers_in(passage).is_empty(),
                Print::Date => !layout.dates_in(passage).is_empty(),
                Print::Duration => has_duration(&layout.text[passage.clone()]),
            }
        };
        let mut ranked: Vec<_> = (0..passages.len()).filter(|&index| can_hold(index)).collect();
        let are_all = matches!(self.print, Print::Date | Print::Duration) && !ranked.is_empty();
        // The value may be printed in a form or a language that the layout does not know.
        if ranked.is_empty() {
            ranked.extend(0..passages.len());
        }
        let scores = self.scores(passages, layout.text);
        ranked.sort_by(|&a, &b| f64::total_cmp(&scores[b], &scores[a]));
        let best = ranked.first().map_or(0.0, |&index| scores[index]);
        let could_amend = |&index: &usize| {
            let passage = &passages[index];
            let is_money = |number: &PrintedNumber| {
                currency::beside(layout.text, &number.range).is_some() || number.readings[0].scale() == 2
            };
            // A rider need not name what it changes: any date, or any sum of money, may be the new one.
            let is_of_its_type = match self.print {
                Print::Date | Print::Duration => can_hold(index),
                Print::Number => layout.numbers_in(passage).iter().any(is_money),
                Print::Anything => false,
            };
            let is_named = !stems(&layout.text[passage.clone()]).is_disjoint(&self.name);
            is_of_its_type || is_named || (best > 0.0 && scores[index] >= best / 2.0)
        };
        let amending = ranked.iter().copied().filter(could_amend).collect();
        if !are_all {
            ranked.retain(|&index| scores[index] > 0.0);
        }
        Holders { ranked, amending, are_all, may_run_on: self.print == Print::Anything }
    }

    /// The inverse document frequency of the query's words in each passage. A word counts half in a neighbour that
    /// lacks it: the one before for a text, which is read on into the next, and otherwise the one after.
    fn scores(&self, passages: &[Range<usize>], text: &str) -> Vec<f64> {
        let contents: Vec<_> = passages.iter().map(|range| stems(&text[range.clone()])).collect();
        let mut scores = vec![0.0; passages.len()];
        for word in &self.query {
            let found: Vec<_> = (0..passages.len()).filter(|&index| contents[index].contains(word)).collect();
            let rarity = (passages.len() as f64 / found.len().max(1) as f64).ln_1p();
            for index in found {
                scores[index] += rarity;
                let neighbour = if self.print == Print::Anything { index.wrapping_sub(1) } else { index + 1 };
                if contents.get(neighbour).is_some_and(|words| !words.contains(word)) {
                    scores[neighbour] += rarity / 2.0;
                }
            }
        }
        scores
    }
}

fn print_of(task: &Task, field: &FieldInfo) -> Option<Print> {
    let is_unit = |field: &FieldInfo| {
        let mut choices = task.outline()[field.shape].choices().filter(|choice| !choice.is_null());
        field.kind == FieldKind::Choice && choices.all(|choice| choice.as_str().and_then(period).is_some())
    };
    // As in `term_length` and `term_unit`, but not `rent_amount` and `rent_period`.
    let phrase = |field: &FieldInfo| name_as_phrase(&field.path.to_string());
    let name = phrase(field);
    let is_length = name.rsplit(' ').next().is_some_and(|last| LENGTHS.contains(&last));
    let is_its_unit = |other: &FieldInfo| is_unit(other) && phrase(other).split(' ').next() == name.split(' ').next();
    let has_unit = is_length && task.asked_fields().iter().any(is_its_unit);
    match field.kind {
        FieldKind::Choice if is_unit(field) => Some(Print::Duration),
        _ if !task.is_copied(field) => None,
        FieldKind::Number if has_unit => Some(Print::Duration),
        FieldKind::Number => Some(Print::Number),
        FieldKind::Date => Some(Print::Date),
        FieldKind::Text => Some(Print::Anything),
        _ => None,
    }
}

/// `second` and `quarter` are mostly other words in prose.
fn has_duration(text: &str) -> bool {
    let is_period = |word: &str| period(word).is_some() && !["second", "quarter"].contains(&word);
    loose_words(text).any(|word| word == "anniversary" || is_period(&word))
}

/// The first letters of each word, so that `governs` finds `governed`. Short words say nothing of a field.
fn stems(text: &str) -> BTreeSet<String> {
    const STEM: usize = 6;
    let words = loose_words(text).filter(|word| word.len() > 2 && word.starts_with(char::is_alphabetic));
    let words = words.filter(|word| !["the", "and", "for", "else", "with", "one", "that"].contains(&word.as_str()));
    words.map(|word| word.trim_end_matches('s').chars().take(STEM).collect()).collect()
}
