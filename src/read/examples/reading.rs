//! What the examples make of one document.

use std::ops::Range;

use rightshape_page::{Layout, loose, loose_words, name_as_phrase};
use serde_json::Value;

use super::alike::{Alike, ClosestMember};
use super::page::{Kind, Page};
use super::scorer::Scores;
use super::spans;
use crate::lint::Subject;
use crate::read::evidence::agree;
use crate::read::{EXAMPLES, Proposal, is_alike};
use crate::shape::FieldPath;

/// With this many examples, the fitted models count half as much as they ever do.
const HALF_TRUSTED: f64 = 10.0;
/// From this probability up, a value that is not the fitted model's best is a candidate too.
const LEAST_RIVAL: f64 = 0.02;
/// What is left of a member's probability where the document's words speak against it.
const CONTRADICTED: f64 = 0.05;
/// The power that flattens the members' probabilities where the examples do not settle one. Their order stays.
const UNSETTLED: f64 = 0.25;

pub(crate) struct Reading {
    pub(super) page: Page,
    pub(super) fields: Vec<FieldReading>,
    /// How many examples there are. One that a model labelled counts for less.
    pub(super) count: f64,
    pub(super) alike: Alike,
    /// The labels of the example that is this very document.
    pub(super) corrected: Option<Value>,
}

/// What stands in a document where an alike example has its label.
pub(super) struct Carried {
    pub path: FieldPath,
    pub value: Value,
    pub place: Option<Range<usize>>,
    /// From 0 to 1: the example's likeness, shared with the other examples that were aligned.
    pub vote: f64,
}

pub(super) struct FieldReading {
    pub path: FieldPath,
    pub proposal: Proposal,
    /// For a field outside lists, what any other value would score.
    pub scores: Option<(Kind, Scores)>,
    /// For a list, in how many examples code reads the labelled rows.
    pub read_by_code: usize,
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

    /// From 0 to 1: how far the fitted model of a field or a list can be trusted.
    pub fn trust(&self, path: &FieldPath) -> f64 {
        if self.field(path).is_some() { self.count / (self.count + HALF_TRUSTED) } else { 0.0 }
    }

    pub fn likeness(&self) -> f64 {
        self.alike.likeness
    }

    /// What a person gave for this very document, if it is among the examples.
    pub fn corrected(&self, path: &FieldPath) -> Option<&Value> {
        super::labels::label_at(self.corrected.as_ref()?, path)
    }

    /// The examples' rows for a list, if they outweigh those that code gives.
    pub fn rows_over(&self, path: &FieldPath, by_code: Option<&Proposal>) -> Option<Proposal> {
        if let Some(rows) = self.corrected(path) {
            let same = [by_code, self.proposal(path)].into_iter().flatten().find(|own| agree(&own.value, rows));
            let places = same.map(|own| own.places.clone()).unwrap_or_default();
            return Some(Proposal { places, ..Proposal::new(EXAMPLES, rows.clone(), 1.0) });
        }
        let taught = self.proposal(path)?;
        let probability = taught.probability * self.trust(path).max(self.likeness() * self.likeness());
        let is_sure = probability > Proposal::LIKELY;
        match by_code {
            Some(own) if agree(&own.value, &taught.value) => Some(Proposal {
                probability: own.probability.max(probability),
                is_sure: is_sure || own.is_sure,
                ..own.clone()
            }),
            Some(own) if own.probability * self.record_of_code(path) >= probability => None,
            _ => Some(Proposal { probability, is_sure, ..taught.clone() }),
        }
    }

    /// The share of the examples whose list code read as it is labelled, counted from a clean start.
    fn record_of_code(&self, path: &FieldPath) -> f64 {
        let right = self.field(path).map_or(0, |field| field.read_by_code) as f64;
        (right + HALF_TRUSTED) / (self.count.max(right) + HALF_TRUSTED)
    }

    /// The values that the examples propose for a field, with their places.
    pub fn values_for(&self, path: &FieldPath, layout: &Layout<'_>) -> Vec<(Value, Option<Range<usize>>)> {
        let best = self.proposal(path).map(|own| (own.value.clone(), own.places.first().map(|(_, at)| at.clone())));
        let carried = self.alike.carried.iter().filter(|own| own.path == *path);
        // Without its rivals, the best value would seem surer than the fitted model is of it.
        let scores = self.field(path).and_then(|field| field.scores.as_ref());
        let rivals = scores.into_iter().flat_map(|(kind, scores)| spans::finalists(kind, scores, &self.page, layout));
        let rivals = rivals.filter(|own| own.probability >= LEAST_RIVAL).map(|own| (own.value, own.place));
        best.into_iter().chain(carried.map(|own| (own.value.clone(), own.place.clone()))).chain(rivals).collect()
    }

    /// The votes of the alike examples for `value`.
    pub fn carried(&self, path: &FieldPath, value: &Value) -> f64 {
        self.alike
            .carried
            .iter()
            .filter(|own| own.path == *path && is_alike(&own.value, value))
            .map(|own| own.vote)
            .sum()
    }

    /// Whether the fitted model and the closest example differ on a member, or the document's words speak against that
    /// example's. The fitted model mostly knows the layout, and one layout may serve for all members.
    pub fn leaves_member_open(&self, path: &FieldPath) -> bool {
        let (Some(closest), Some(best)) = (self.closest_member(path), self.proposal(path)) else { return false };
        closest.is_contradicted || closest.value != best.value
    }

    fn closest_member(&self, path: &FieldPath) -> Option<&ClosestMember> {
        self.alike.members.iter().find(|member| member.path == *path)
    }

    /// The fitted model's probability of each of `values`. `None` if the examples do not cover the field.
    pub fn shares(&self, path: &FieldPath, values: &[&Value], subject: &Subject<'_>) -> Option<Vec<f64>> {
        let (kind, scores) = self.field(path)?.scores.as_ref()?;
        let total = scores.contenders().1;
        let share = |value: &&Value| {
            let fitted = spans::weigh_against(total, (*value).clone(), kind, scores, &self.page, &subject.layout);
            let is_contradicted =
                self.closest_member(path).is_some_and(|own| own.is_contradicted && own.value == **value);
            fitted.probability * if is_contradicted { CONTRADICTED } else { 1.0 }
        };
        if !self.leaves_member_open(path) {
            return Some(values.iter().map(share).collect());
        }
        let flattened: Vec<_> = values.iter().map(|value| share(value).powf(UNSETTLED)).collect();
        let sum = flattened.iter().sum::<f64>().max(1.0);
        Some(flattened.iter().map(|own| own / sum).collect())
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
