//! What the examples that are most like a document propose for it.

use std::ops::Range;

use rightshape_page::Layout;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::alignment::Skeleton;
use super::page::{Kind, Page};
use super::reading::Carried;
use super::{Covered, Method};
use crate::read::number;
use crate::shape::FieldPath;

/// So many examples are aligned with a document.
const MOST_ALIGNED: usize = 3;
/// Below this likeness, two documents share only a language.
const LEAST_LIKENESS: f64 = 0.15;
/// Votes go by this power of likeness, so that the closest example has most of the say.
const SHARPNESS: i32 = 6;
/// A word goes with a member if only that member's examples have it: at least so many, and such a share of them.
const LEAST_TELLING: usize = 2;
const TELLING_SHARE: f64 = 0.3;
/// Leads that differ by less are equal but for rounding.
const SAME_LEAD: f64 = 1e-6;
/// So many prints of one label are carried over.
const MAX_PRINTS: usize = 4;

/// An example as it is aligned: its words, and where each covered field's label stands.
pub(super) struct Template {
    skeleton: Skeleton,
    prints: Vec<Vec<Range<usize>>>,
}

impl Template {
    pub fn new(layout: &Layout<'_>, page: &Page, fields: &[Covered], labels: &[Option<Value>]) -> Self {
        let prints = |(field, label): (&Covered, &Option<Value>)| {
            let (Method::Field(kind), Some(label)) = (&field.method, label) else { return Vec::new() };
            let found = page.find(kind, label, layout);
            found.iter().filter_map(|print| page.place(kind, print, layout)).take(MAX_PRINTS).collect()
        };
        Self { skeleton: Skeleton::new(layout), prints: fields.iter().zip(labels).map(prints).collect() }
    }
}

/// What the examples that are most like a document say of it.
pub(super) struct Alike {
    /// That of the closest example, from 0 to 1.
    pub likeness: f64,
    pub carried: Vec<Carried>,
    pub members: Vec<ClosestMember>,
}

/// What the closest example has for an enum or a boolean.
pub(super) struct ClosestMember {
    pub path: FieldPath,
    pub value: Value,
    /// Whether the document's words speak against it.
    pub is_contradicted: bool,
}

pub(super) fn carry<'e>(
    examples: impl Iterator<Item = (&'e Template, &'e Vec<Option<Value>>)>,
    fields: &[Covered],
    layout: &Layout<'_>,
) -> Alike {
    let own = Skeleton::new(layout);
    let mut ranked: Vec<_> =
        examples.map(|(example, labels)| (example.skeleton.likeness(&own), example, labels)).collect();
    ranked.sort_by(|(one, ..), (other, ..)| other.total_cmp(one));
    let closest = ranked.first().map_or(0.0, |(likeness, ..)| *likeness);

    let (mut carried, mut closest_members) = (Vec::new(), Vec::new());
    for (index, field) in
        fields.iter().enumerate().filter(|(_, field)| matches!(field.method, Method::Field(Kind::Choice(_))))
    {
        let members: Vec<_> = ranked
            .iter()
            .filter_map(|(_, example, labels)| Some((&example.skeleton, labels[index].as_ref()?)))
            .collect();
        let is_contradicted = differs_in_a_telling_word(&own, &members) || is_better_told_otherwise(&own, &members);
        if let Some(&(_, value)) = members.first()
            && (is_contradicted || closest >= LEAST_LIKENESS)
        {
            closest_members.push(ClosestMember { path: field.path.clone(), value: value.clone(), is_contradicted });
        }
        // A member has no place. An example speaks for it by how much closer it is than one with another member.
        let alike = ranked.iter().take_while(|(likeness, ..)| *likeness >= LEAST_LIKENESS);
        let mut labelled = alike.filter_map(|(likeness, _, labels)| Some((likeness, labels[index].as_ref()?)));
        let Some((likeness, member)) = labelled.next() else { continue };
        let Some((rival, _)) = labelled.find(|(_, other)| *other != member) else { continue };
        carried.push(Carried { path: field.path.clone(), value: member.clone(), place: None, vote: likeness - rival });
    }

    ranked.retain(|(likeness, ..)| *likeness >= LEAST_LIKENESS);
    ranked.truncate(MOST_ALIGNED);
    let total: f64 = ranked.iter().map(|(likeness, ..)| likeness.powi(SHARPNESS)).sum();
    for (likeness, example, labels) in ranked {
        let (alignment, vote) = (example.skeleton.align(&own), closest * likeness.powi(SHARPNESS) / total);
        for ((field, prints), label) in fields.iter().zip(&example.prints).zip(labels) {
            let Method::Field(kind @ (Kind::Phrase | Kind::Number | Kind::Date)) = &field.method else { continue };
            if label.as_ref().is_some_and(Value::is_null) {
                carried.push(Carried { path: field.path.clone(), value: Value::Null, place: None, vote });
            }
            let found: Vec<_> =
                prints.iter().filter_map(|print| value_in(&alignment.carry(print)?, kind, layout)).collect();
            let vote = vote / found.len().max(1) as f64;
            let with_vote = |(value, place)| Carried { path: field.path.clone(), value, place: Some(place), vote };
            carried.extend(found.into_iter().map(with_vote));
        }
    }
    Alike { likeness: closest, carried, members: closest_members }
}

/// Whether a document lacks a word that goes with the closest example's member, or adds one that goes with another.
/// One layout may serve for all members, and then one word tells them apart. `examples` has the closest first.
fn differs_in_a_telling_word(document: &Skeleton, examples: &[(&Skeleton, &Value)]) -> bool {
    let Some((closest, member)) = examples.first() else { return false };
    let told_by = |word: &u64| {
        let mut members = examples.iter().filter(|(example, _)| example.words.contains(word)).map(|(_, own)| *own);
        let (told, mut count) = (members.next()?, 1);
        let is_pure = members.all(|other| {
            count += 1;
            other == told
        });
        let all = examples.iter().filter(|(_, own)| *own == told).count();
        (is_pure && count >= LEAST_TELLING && count as f64 >= TELLING_SHARE * all as f64 && all < examples.len())
            .then_some(told)
    };
    closest.words.difference(&document.words).filter_map(told_by).any(|told| told == *member)
        || document.words.difference(&closest.words).filter_map(told_by).any(|told| told != *member)
}

/// Whether some word, by standing in a document or by being absent from it, sets another member apart as well as any
/// word does the closest example's. `examples` has the closest first.
fn is_better_told_otherwise(document: &Skeleton, examples: &[(&Skeleton, &Value)]) -> bool {
    let mut members: Vec<&Value> = Vec::new();
    for (_, member) in examples {
        if !members.contains(member) {
            members.push(member);
        }
    }
    // For each word, the share of each member's examples that have it.
    let mut shares: FxHashMap<u64, Vec<f64>> = FxHashMap::default();
    for (index, member) in members.iter().enumerate() {
        let own: Vec<_> = examples.iter().filter(|(_, own)| own == member).collect();
        for word in own.iter().flat_map(|(example, _)| &example.words) {
            shares.entry(*word).or_insert_with(|| vec![0.0; members.len()])[index] += 1.0 / own.len() as f64;
        }
    }
    let lead = |index: usize| {
        let by_word = shares.iter().map(|(word, shares)| {
            let sign = if document.words.contains(word) { 1.0 } else { -1.0 };
            let others = (0..members.len()).filter(|&other| other != index);
            others.map(|other| sign * (shares[index] - shares[other])).fold(1.0, f64::min)
        });
        by_word.fold(0.0, f64::max)
    };
    let closest = lead(0);
    (1..members.len()).any(|other| lead(other) + SAME_LEAD >= closest)
}

/// The value of a kind that `words` hold, if it reads one way.
fn value_in(words: &Range<usize>, kind: &Kind, layout: &Layout<'_>) -> Option<(Value, Range<usize>)> {
    match kind {
        Kind::Number => {
            let figure = layout.numbers_in(words).first()?;
            Some((number(figure.readings[0]), figure.range.clone()))
        }
        Kind::Date => {
            let date = layout.dates_in(words).first().filter(|date| date.readings.len() == 1)?;
            Some((date.readings[0].to_string().into(), date.range.clone()))
        }
        _ => {
            // A caption may touch the first word.
            let first = layout.tokens_in(words).into_iter().next()?;
            let start = layout.text[first.clone()].find(':').map_or(first.start, |colon| first.start + colon + 1);
            let place = rightshape_page::trimmed(layout.text, start..words.end);
            (!place.is_empty()).then(|| (layout.joined(std::slice::from_ref(&place)).into(), place))
        }
    }
}
