//! What the examples make of one document.

use std::ops::Range;

use rightshape_page::{Layout, loose, loose_words, name_as_phrase};
use serde_json::Value;

use super::page::{Kind, Page};
use super::scorer::Scores;
use super::spans;
use crate::lint::Subject;
use crate::read::Proposal;
use crate::shape::FieldPath;

pub(crate) struct Reading {
    pub(super) page: Page,
    pub(super) fields: Vec<FieldReading>,
    /// How many times likelier a value becomes if a language model gives it too.
    pub(super) model_weight: f64,
}

pub(super) struct FieldReading {
    pub path: FieldPath,
    pub proposal: Proposal,
    /// For a field outside lists, what any other value would score.
    pub scores: Option<(Kind, Scores)>,
}

impl Reading {
    fn field(&self, path: &FieldPath) -> Option<&FieldReading> {
        self.fields.iter().find(|field| field.path == *path)
    }

    /// Makes a unit, such as `term_unit` beside `term_length`, the one that is printed after the number, or null with it.
    pub(super) fn tie_units(&mut self, layout: &Layout<'_>) {
        let phrase = |field: &FieldReading| name_as_phrase(&field.path.to_string());
        for index in 0..self.fields.len() {
            let name = phrase(&self.fields[index]);
            let (Some(stem), Some((Kind::Choice(units), _))) = (name.strip_suffix(" unit"), &self.fields[index].scores)
            else {
                continue;
            };
            let is_number = |field: &&FieldReading| {
                matches!(field.scores, Some((Kind::Number, _))) && phrase(field).starts_with(stem)
            };
            let Some(number) = self.fields.iter().find(is_number).map(|field| &field.proposal) else { continue };
            let after = number.places.first().map_or("", |(_, place)| &layout.text[place.end..]);
            let is_printed = |unit: &&Value| {
                let singular = unit.as_str().map(|unit| loose(unit.trim_end_matches('s')));
                loose_words(after).take(3).any(|word| {
                    Some(word.trim_end_matches('s')) == singular.as_deref()
                        || (word == "anniversary" && singular.as_deref() == Some("year"))
                })
            };
            if let Some(unit) = units.iter().find(is_printed).or(number.value.is_null().then_some(&Value::Null)) {
                // The number's probability already counts in the answer's.
                self.fields[index].proposal = Proposal {
                    value: unit.clone(),
                    probability: number.probability.sqrt(),
                    places: Vec::new(),
                    ..number.clone()
                };
            }
        }
    }

    pub fn proposal(&self, path: &FieldPath) -> Option<&Proposal> {
        self.field(path).map(|field| &field.proposal)
    }

    /// The probability of a value other than the proposal, and its likeliest print.
    pub fn weigh(&self, path: &FieldPath, value: &Value, subject: &Subject<'_>) -> (f64, Option<Range<usize>>) {
        /// Other rows than the likeliest share what those leave. One choice of them gets this part of it.
        const OTHER_ROWS: f64 = 0.1;
        let Some(field) = self.field(path) else { return (0.0, None) };
        let Some((kind, scores)) = &field.scores else {
            return (field.proposal.probability.min(1.0 - field.proposal.probability) * OTHER_ROWS, None);
        };
        let choice = spans::weigh(value, kind, scores, &self.page, &subject.layout);
        (choice.probability, choice.place)
    }

    /// Whether the proposal is likelier than a language model's `value`. `None` if the examples do not cover `path`.
    pub fn outweighs(&self, path: &FieldPath, value: &Value, subject: &Subject<'_>) -> Option<bool> {
        Some(self.proposal(path)?.probability > self.model_weight * self.weigh(path, value, subject).0)
    }

    /// The likeliest value of each covered field, in the form of an answer.
    pub fn values(&self) -> Value {
        nest(self.fields.iter().map(|field| (&field.path, field.proposal.value.clone())))
    }
}

/// An object with each value at its path.
pub(super) fn nest<'a>(values: impl Iterator<Item = (&'a FieldPath, Value)>) -> Value {
    let mut object = Value::Object(serde_json::Map::new());
    for (path, value) in values {
        *path.0.iter().fold(&mut object, |parent, name| &mut parent[name]) = value;
    }
    object
}
