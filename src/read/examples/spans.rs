//! The span model: a scorer for each field, and for each short list of single values.

use std::ops::Range;

use rightshape_page::Layout;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::lattice::{Candidate, Lattice};
use super::page::{Kind, Page};
use super::scorer::{FIRST_FEATURE, Lesson, Scorer, Scores};
use super::symbols::Symbol;
use super::{Covered, Example, Method};

/// A list that the span model reads has at most this many values.
const MAX_LISTED: usize = 12;

/// The scorers of the fields of one kind, which share their features.
pub(super) struct Family {
    kind: Kind,
    ids: FxHashMap<Symbol, u32>,
    /// By the index of the covered field.
    scorers: Vec<(usize, Scorer)>,
}

/// A value with the probability of all its prints, and the likeliest of them.
pub(super) struct Choice {
    pub value: Value,
    pub probability: f64,
    pub place: Option<Range<usize>>,
}

impl Family {
    pub fn fit_all(fields: &[Covered], examples: &[&Example<'_>]) -> Vec<Self> {
        let mut kinds = Vec::new();
        for kind in fields.iter().filter_map(Covered::kind) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds.into_iter().map(|kind| Self::fit(kind, fields, examples)).collect()
    }

    fn fit(kind: &Kind, fields: &[Covered], examples: &[&Example<'_>]) -> Self {
        let mut lattices: Vec<_> =
            examples.iter().map(|example| example.page.lattice(kind, example.layout())).collect();
        let (ids, spread) = Lattice::number_features(&mut lattices, FIRST_FEATURE);
        let fit = |(index, field): (usize, &Covered)| {
            let mut lessons = Vec::new();
            for (example, lattice) in examples.iter().zip(&lattices) {
                let Some(label) = &example.labels[index] else { continue };
                let prints = |value: &Value| example.page.find(kind, value, example.layout());
                if let Method::Field(_) = field.method {
                    let right = Some(prints(label)).filter(|right| !right.is_empty());
                    lessons.push(Lesson {
                        lattice,
                        right: right.unwrap_or(vec![Candidate::Unlisted]),
                        hidden: Vec::new(),
                    });
                    continue;
                }
                // Each value is the answer while the others are hidden, and "none" once all are.
                let all: Vec<_> = field.listed(label).map(prints).filter(|prints| !prints.is_empty()).collect();
                for own in 0..=all.len() {
                    let hidden = all
                        .iter()
                        .enumerate()
                        .filter(|(other, _)| *other != own)
                        .flat_map(|(_, prints)| prints.clone());
                    let right = all.get(own).cloned().unwrap_or(vec![Candidate::Absent]);
                    lessons.push(Lesson { lattice, right, hidden: hidden.collect() });
                }
            }
            (index, Scorer::fit(&lessons, &spread, *kind == Kind::Phrase))
        };
        let scorers = fields.iter().enumerate().filter(|(_, field)| field.kind() == Some(kind)).map(fit).collect();
        Self { kind: kind.clone(), ids, scorers }
    }

    /// The scores of each of its fields.
    pub fn score(&self, page: &Page, layout: &Layout<'_>) -> Vec<(usize, Scores)> {
        let mut lattice = page.lattice(&self.kind, layout);
        lattice.rename(|feature| self.ids.get(&feature).copied());
        self.scorers.iter().map(|(field, scorer)| (*field, scorer.score(&lattice))).collect()
    }
}

/// How likely `value` is. Null asks whether the document has none.
pub(super) fn weigh(value: &Value, kind: &Kind, scores: &Scores, page: &Page, layout: &Layout<'_>) -> Choice {
    weigh_against(scores.contenders().1, value.clone(), kind, scores, page, layout)
}

pub(super) fn weigh_against(
    total: f32,
    value: Value,
    kind: &Kind,
    scores: &Scores,
    page: &Page,
    layout: &Layout<'_>,
) -> Choice {
    let prints = page.find(kind, &value, layout);
    let probability = prints.iter().fold(0.0, |sum, print| sum + f64::from(scores.of(print) - total).exp()).min(1.0);
    let likeliest = prints.iter().max_by(|a, b| scores.of(a).total_cmp(&scores.of(b)));
    Choice { value, probability, place: likeliest.and_then(|print| page.place(kind, print, layout)) }
}

/// The values of the best few prints, the likeliest first.
pub(super) fn finalists(kind: &Kind, scores: &Scores, page: &Page, layout: &Layout<'_>) -> Vec<Choice> {
    /// Equal values pool their probability, so the best value need not have the best print.
    const FINALISTS: usize = 8;
    let (mut contenders, total) = scores.contenders();
    contenders.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let values = contenders.iter().take(FINALISTS).filter_map(|(candidate, _)| page.value(kind, candidate, layout));
    let mut choices: Vec<_> = values.map(|value| weigh_against(total, value, kind, scores, page, layout)).collect();
    choices.retain(|choice| choice.probability > 0.0);
    choices.sort_by(|one, other| other.probability.total_cmp(&one.probability));
    choices
}

pub(super) fn best(kind: &Kind, scores: &Scores, page: &Page, layout: &Layout<'_>) -> Choice {
    let none = Choice { value: Value::Null, probability: 0.0, place: None };
    finalists(kind, scores, page, layout).into_iter().next().unwrap_or(none)
}

/// The best values one after the other, until "none" is likelier than the next; and the probability of that list.
pub(super) fn best_list(kind: &Kind, scores: &Scores, page: &Page, layout: &Layout<'_>) -> (Vec<Choice>, f64) {
    let without = |chosen: &mut dyn Iterator<Item = &Choice>| {
        let mut rest = scores.clone();
        chosen.for_each(|choice| rest.hide(&page.find(kind, &choice.value, layout)));
        rest
    };
    let mut chosen: Vec<Choice> = Vec::new();
    let mut probability = 0.0;
    while chosen.len() < MAX_LISTED {
        let next = best(kind, &without(&mut chosen.iter()), page, layout);
        if next.value.is_null() {
            probability = next.probability;
            break;
        }
        chosen.push(next);
    }
    for own in &chosen {
        let rest = without(&mut chosen.iter().filter(|other| other.value != own.value));
        probability *= weigh(&own.value, kind, &rest, page, layout).probability;
    }
    chosen.sort_by_key(|choice| choice.place.as_ref().map(|place| place.start));
    (chosen, probability)
}
