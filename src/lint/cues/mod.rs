//! Label cues: the number, date or code that follows a field's label in the document.

mod candidates;
mod labels;

use std::ops::Range;

use rustc_hash::FxHashSet;
use serde_json::Value;

use self::candidates::{Candidate, candidates};
use self::labels::{Labels, Strength};
use crate::layout::{Layout, loose};
use crate::shape::FieldKind;

/// How many amounts after a total may be its tax or discount and the result.
const FOLLOWING_AMOUNTS: usize = 8;

/// The labels of one field.
#[derive(Clone, Debug)]
pub(crate) struct Cues {
    pub kind: FieldKind,
    pub strong: Vec<String>,
    /// Labels that count only where no strong one has a value.
    pub weak: Vec<String>,
    /// Labels of look-alike values, such as a due date.
    pub against: Vec<String>,
    /// Of several labelled amounts, the largest is meant.
    pub largest: bool,
}

/// What the labels of a document say about a field.
enum Cued {
    One(Candidate),
    /// The document points to different values; this one is the likeliest.
    Several(Candidate),
    /// No label of the field has a value. These are the candidates that no other label claims.
    Silent(Vec<Candidate>),
}

impl Cues {
    /// Where the labels put `value`, if they put it anywhere; or why they speak against it.
    pub(super) fn check(&self, value: &Value, source: &Layout<'_>) -> Result<Option<Range<usize>>, &'static str> {
        let labels = Labels::find(self, source);
        if self.kind == FieldKind::Text && self.strong.is_empty() && self.weak.is_empty() {
            let places = source.find_all(value.as_str().unwrap_or_default());
            let is_claimed = !places.is_empty() && places.iter().all(|place| labels.is_claimed(place));
            return if is_claimed { Err("follows the label of another field in the document") } else { Ok(None) };
        }
        match self.read(&labels, source) {
            Cued::One(candidate) if candidate.holds(value) => Ok(Some(candidate.range)),
            Cued::One(_) => Err("is not the value that follows the field's label in the document"),
            Cued::Several(_) => Err("cannot be confirmed: the document's labels or sums point to different values"),
            Cued::Silent(unclaimed) if self.stands_out(value, &unclaimed) => Ok(None),
            Cued::Silent(_) => {
                Err("cannot be confirmed: it does not follow the field's label, and the document has look-alikes")
            }
        }
    }

    /// The place and value that the labels point to most.
    pub(super) fn likeliest(&self, source: &Layout<'_>) -> Option<(Range<usize>, Value)> {
        match self.read(&Labels::find(self, source), source) {
            Cued::One(candidate) | Cued::Several(candidate) => {
                Some((candidate.range, candidate.values.into_iter().next()?))
            }
            Cued::Silent(_) => None,
        }
    }

    /// Whether a value with no label is still the evident one.
    fn stands_out(&self, value: &Value, unclaimed: &[Candidate]) -> bool {
        let Some(own) = unclaimed.iter().find(|candidate| candidate.holds(value)) else { return false };
        let mut rivals = unclaimed.iter().filter(|other| !other.holds(value) && other.is_money >= own.is_money);
        let abbreviates =
            |cue: &String| loose(cue).get(..3).is_some_and(|start| loose(&value.to_string()).starts_with(start));
        match self.kind {
            _ if self.strong.is_empty() && self.weak.is_empty() => true,
            FieldKind::Number if self.largest => rivals.all(|other| other.size() < own.size()),
            // `INV-1001` is its own label.
            FieldKind::Text => self.strong.iter().any(abbreviates) || rivals.all(|other| other.is_money),
            _ => rivals.next().is_none(),
        }
    }

    fn read(&self, labels: &Labels<'_>, source: &Layout<'_>) -> Cued {
        let candidates = candidates(self.kind, source);
        let mut labelled = labels.attach(&candidates);
        let starts = |wanted: fn(Strength) -> bool| -> FxHashSet<_> {
            labelled.iter().filter(|(strength, _)| wanted(*strength)).map(|(_, value)| value.range.start).collect()
        };
        let (claimed, cued) =
            (starts(|strength| strength == Strength::Against), starts(|strength| strength > Strength::Against));
        let unclaimed = || candidates.iter().filter(|candidate| !claimed.contains(&candidate.range.start));
        // A paid invoice has nothing left to pay, which says nothing about its total.
        labelled.retain(|(strength, value)| *strength > Strength::Against && (!self.largest || value.size() > 0));
        if self.kind == FieldKind::Number && labelled.iter().any(|(_, value)| value.is_money) {
            labelled.retain(|(_, value)| value.is_money);
        }

        let at_least = |least| labelled.iter().filter(move |(strength, _)| *strength >= least).map(|(_, value)| *value);
        let largest = |least| at_least(least).reduce(|a, b| if b.size() > a.size() { b } else { a });
        let best = labelled.iter().map(|(strength, _)| *strength).max().unwrap_or(Strength::Strong);
        let Some(chosen) = largest(best) else { return Cued::Silent(unclaimed().cloned().collect()) };
        let stands_out = |value| self.stands_out(value, &Vec::from_iter(unclaimed().cloned()));
        if best == Strength::Doubtful && self.kind != FieldKind::Text && !chosen.values.iter().any(stands_out) {
            return Cued::Several(chosen.clone());
        }
        if !self.largest {
            let agree = at_least(best).all(|other| other.values.iter().any(|value| chosen.holds(value)));
            return if agree { Cued::One(chosen.clone()) } else { Cued::Several(chosen.clone()) };
        }

        // An amount that the next ones build on is a subtotal, whatever its label.
        let following =
            candidates.iter().filter(|next| next.is_money && next.size() > 0 && next.range.start >= chosen.range.end);
        let following: Vec<_> = following.take(FOLLOWING_AMOUNTS).collect();
        let is_result = |index: usize, result: &Candidate| {
            let is_sum = |part: &&Candidate| chosen.size().checked_add(part.size()) == Some(result.size());
            let is_rest = |part: &&Candidate| chosen.size().checked_sub(part.size()) == Some(result.size());
            let parts = &following[..index];
            (!claimed.contains(&result.range.start) && parts.iter().any(is_sum))
                || (best < Strength::Strong && cued.contains(&result.range.start) && parts.iter().any(is_rest))
        };
        match following.iter().enumerate().find(|(index, result)| is_result(*index, result)) {
            Some((_, result)) => Cued::Several((*result).clone()),
            None if largest(best.min(Strength::Weak)).is_some_and(|other| other.size() > chosen.size()) => {
                Cued::Several(chosen.clone())
            }
            None => Cued::One(chosen.clone()),
        }
    }
}
