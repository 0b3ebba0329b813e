//! The span model: a scorer for each field, and what they make of one document.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::figures::{self, Figure, Quantity};
use super::lattice::{Candidate, Lattice};
use super::phrases;
use super::scorer::{FIRST_FEATURE, Lesson, MAX_RUN, Scorer, Scores};
use super::words::{Symbol, Words, letters_and_digits};
use crate::shape::print::{decimal_of, json_number};
use crate::shape::{FieldPath, Locale};

/// The kinds of value that have candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Phrase,
    Number,
    Date,
}

/// A field that the examples teach.
#[derive(Clone, Debug)]
pub(super) struct Covered {
    pub path: FieldPath,
    pub pointer: String,
    pub kind: Kind,
}

/// A document's text with the values that stand in it.
pub(super) struct Page {
    text: String,
    words: Words,
    numbers: Vec<Figure>,
    dates: Vec<Figure>,
}

impl Page {
    pub fn new(text: &str, locale: Locale) -> Self {
        let words = Words::new(text);
        let locale = locale.or_inferred(text);
        let (numbers, dates) = (figures::numbers(text, &words, locale), figures::dates(text, &words, locale));
        Self { text: text.to_owned(), words, numbers, dates }
    }

    pub fn word_count(&self) -> usize {
        self.words.words.len()
    }

    fn figures(&self, kind: Kind) -> &[Figure] {
        if kind == Kind::Date { &self.dates } else { &self.numbers }
    }

    fn lattice(&self, kind: Kind) -> Lattice {
        match kind {
            Kind::Phrase => phrases::lattice(&self.words),
            _ => figures::lattice(&self.words, self.figures(kind)),
        }
    }

    /// The candidates that spell a normalised value.
    pub fn find(&self, kind: Kind, value: &Value) -> Vec<Candidate> {
        let quantity = match (kind, value) {
            (_, Value::Null) => return vec![Candidate::Absent],
            (Kind::Phrase, Value::String(text)) => {
                let runs = self.words.find(&letters_and_digits(text)).into_iter();
                return runs.filter(|run| run.len() <= MAX_RUN).map(Candidate::Run).collect();
            }
            (Kind::Number, Value::Number(number)) => decimal_of(number).map(Quantity::Number),
            (Kind::Date, Value::String(text)) => text.parse().ok().map(Quantity::Date),
            _ => None,
        };
        let prints = self.figures(kind).iter().enumerate().filter(|(_, figure)| Some(figure.quantity) == quantity);
        prints.map(|(index, _)| Candidate::Run(index..index + 1)).collect()
    }

    fn bytes(&self, kind: Kind, run: &Range<usize>) -> Range<usize> {
        if kind != Kind::Phrase {
            return self.figures(kind)[run.start].bytes.clone();
        }
        let (mut start, mut end) = (self.words.words[run.start].range.start, self.words.words[run.end - 1].range.end);
        // Take in the punctuation that belongs to the words: a bracket's partner, a plus, an abbreviation's last point.
        let inside = &self.text[start..end];
        let opens_first = inside.find(')').is_some_and(|close| !inside[..close].contains('('));
        start -= usize::from(opens_first && self.text[..start].ends_with('('));
        start -= usize::from(self.text[..start].ends_with('+') && inside.starts_with(|c: char| c.is_ascii_digit()));
        let last_word = inside.rsplit(char::is_whitespace).next().unwrap_or(inside);
        let is_initials = last_word.contains('.') && last_word.split('.').all(|part| part.chars().count() == 1);
        end += usize::from(is_initials && self.text[end..].starts_with('.'));
        let closes_last = inside.rfind('(').is_some_and(|open| !inside[open..].contains(')'));
        start..end + usize::from(closes_last && self.text[end..].starts_with(')'))
    }

    fn value(&self, kind: Kind, candidate: &Candidate) -> Option<Value> {
        match candidate {
            Candidate::Absent => Some(Value::Null),
            Candidate::Unlisted => None,
            Candidate::Run(run) if kind == Kind::Phrase => {
                Some(self.text[self.bytes(kind, run)].split_whitespace().collect::<Vec<_>>().join(" ").into())
            }
            Candidate::Run(run) => match self.figures(kind)[run.start].quantity {
                Quantity::Number(number) => json_number(&number.to_string()).map(Value::Number),
                Quantity::Date(date) => Some(date.to_string().into()),
            },
        }
    }
}

/// A document, and its label for each covered field: `None` where it has none.
pub(super) struct Example {
    pub page: Page,
    pub labels: Vec<Option<Value>>,
}

/// The scorers of the fields of one kind, which share their features.
struct Family {
    kind: Kind,
    ids: FxHashMap<Symbol, u32>,
    scorers: Vec<(Covered, Scorer)>,
}

pub(super) struct SpanModel(Vec<Family>);

impl SpanModel {
    pub fn fit(fields: &[Covered], examples: &[&Example]) -> Self {
        let kinds = [Kind::Phrase, Kind::Number, Kind::Date].into_iter();
        let kinds = kinds.filter(|&kind| fields.iter().any(|field| field.kind == kind));
        Self(kinds.map(|kind| Family::fit(kind, fields, examples)).collect())
    }

    pub fn read(&self, fields: &[Covered], page: Page) -> Reading {
        let mut read = Vec::new();
        for family in &self.0 {
            let mut lattice = page.lattice(family.kind);
            lattice.rename(|feature| family.ids.get(&feature).copied());
            read.extend(
                family.scorers.iter().map(|(field, scorer)| FieldReading::new(field, scorer.score(&lattice), &page)),
            );
        }
        read.sort_by_cached_key(|read| fields.iter().position(|field| field.path == read.field.path));
        Reading { page, fields: read }
    }
}

impl Family {
    fn fit(kind: Kind, fields: &[Covered], examples: &[&Example]) -> Self {
        let mut ids = FxHashMap::default();
        let (mut spread, mut last_seen) = (vec![0; FIRST_FEATURE], vec![0; FIRST_FEATURE]);
        let mut lattices: Vec<_> = examples.iter().map(|example| example.page.lattice(kind)).collect();
        for (lattice, number) in lattices.iter_mut().zip(1u32..) {
            lattice.rename(|feature| {
                let id = *ids.entry(feature).or_insert_with(|| {
                    spread.push(0);
                    last_seen.push(0);
                    spread.len() as u32 - 1
                });
                spread[id as usize] += u32::from(std::mem::replace(&mut last_seen[id as usize], number) != number);
                Some(id)
            });
        }
        let fit = |(index, field): (usize, &Covered)| {
            let lessons = examples.iter().zip(&lattices).filter_map(|(example, lattice)| {
                let right = example.page.find(kind, example.labels[index].as_ref()?);
                Some(Lesson { lattice, right: if right.is_empty() { vec![Candidate::Unlisted] } else { right } })
            });
            (field.clone(), Scorer::fit(&lessons.collect::<Vec<_>>(), &spread, kind == Kind::Phrase))
        };
        let scorers = fields.iter().enumerate().filter(|(_, field)| field.kind == kind).map(fit).collect();
        Self { kind, ids, scorers }
    }
}

/// What the examples say of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Evidence {
    pub probability: f64,
    /// Its likeliest print, in characters.
    pub span: Option<[usize; 2]>,
}

/// The span model's view of one document.
pub(crate) struct Reading {
    page: Page,
    fields: Vec<FieldReading>,
}

struct FieldReading {
    field: Covered,
    scores: Scores,
    /// The logarithm of the softmax's denominator.
    total: f32,
    best: Value,
}

impl FieldReading {
    fn new(field: &Covered, scores: Scores, page: &Page) -> Self {
        /// Equal values pool their probability, so the best value need not have the best print.
        const FINALISTS: usize = 8;
        let (mut contenders, total) = scores.contenders();
        contenders.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut reading = Self { field: field.clone(), scores, total, best: Value::Null };
        let mut highest = 0.0;
        for value in contenders.iter().take(FINALISTS).filter_map(|(candidate, _)| page.value(field.kind, candidate)) {
            let probability = reading.probability(&page.find(field.kind, &value));
            if probability > highest {
                (highest, reading.best) = (probability, value);
            }
        }
        reading
    }

    fn probability(&self, prints: &[Candidate]) -> f64 {
        prints.iter().fold(0.0, |sum, print| sum + f64::from(self.scores.of(print) - self.total).exp()).min(1.0)
    }
}

impl Reading {
    /// The JSON Pointers of the covered fields.
    pub fn pointers(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|read| read.field.pointer.as_str())
    }

    /// The likeliest value of each covered field, in the form of an answer.
    pub fn best(&self) -> Value {
        nest(self.fields.iter().map(|read| (&read.field.path, read.best.clone())))
    }

    /// What to append to the document in the prompt.
    pub fn hint(&self) -> String {
        hint(&self.best())
    }

    /// How likely a normalised value is; null asks whether the document has none. `None` if the field is not covered.
    pub fn evidence(&self, pointer: &str, value: &Value) -> Option<Evidence> {
        let read = self.fields.iter().find(|read| read.field.pointer == pointer)?;
        let prints = self.page.find(read.field.kind, value);
        let span = match prints.iter().max_by(|a, b| read.scores.of(a).total_cmp(&read.scores.of(b))) {
            Some(Candidate::Run(run)) => {
                let bytes = self.page.bytes(read.field.kind, run);
                Some([bytes.start, bytes.end].map(|offset| self.page.text[..offset].chars().count()))
            }
            _ => None,
        };
        Some(Evidence { probability: read.probability(&prints), span })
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

/// One value a field: offered two, a small model copies both.
pub(super) fn hint(values: &Value) -> String {
    format!("\n\nLikely values: {}", spaced(values))
}

/// JSON with a space after each colon and comma, as models write it, so that an answer can repeat it token for token.
fn spaced(value: &Value) -> String {
    let Value::Object(members) = value else { return value.to_string() };
    let member = |(name, member): (&String, &Value)| format!("{}: {}", Value::from(name.as_str()), spaced(member));
    format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
}
