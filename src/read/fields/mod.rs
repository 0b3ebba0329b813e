//! Fields outside lists: every source proposes candidates, and one arbiter gives each its probability.
//!
//! | File | Job |
//! |---|---|
//! | `offers` | What the page has of a type: all that the model may point at |
//! | `pointed` | The model's answer to one question, as probabilities |
//! | `naming` | How well a caption matches a field's own words |
//! | `candidates` | The values that compete for a field |
//! | `features`, `on_the_page` | What speaks for and against each |
//! | `arbiter` | The weights, and the ruling |

mod arbiter;
mod candidates;
mod features;
mod naming;
mod offers;
mod on_the_page;
mod pointed;

use std::cell::OnceCell;
use std::ops::Range;

use rightshape_page::print::decimal_of;
use rightshape_page::{Equations, Mark};
use serde_json::Value;

pub(crate) use self::arbiter::Ruling;
pub use self::arbiter::{Arbiter, Hearing};
use self::candidates::MAX_PRINTS;
use self::naming::Naming;
pub(crate) use self::offers::{Offer, offers, runs_like};
pub(crate) use self::pointed::Pointed;
use super::examples::Reading;
use super::{Brief, Hint};
use crate::lint::Subject;
use crate::lint::captions::Topic;
use crate::shape::FieldInfo;

/// A value that competes for a field, and where it stands if it is printed.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub value: Value,
    pub place: Option<Range<usize>>,
    pub probability: f64,
    /// Whether the language model drafted it, or pointed at it.
    pub is_the_models: bool,
}

/// What a language model said of one field.
#[derive(Clone, Copy, Default)]
pub(crate) struct Testimony<'t> {
    pub drafted: Option<Drafted<'t>>,
    pub pointed: Option<&'t Pointed>,
}

/// A field's value in a whole answer.
#[derive(Clone, Copy)]
pub(crate) struct Drafted<'t> {
    /// `None` if the answer was cut off before it, or the value cannot be used.
    pub value: Option<&'t Value>,
    /// That of its tokens, if the model gives any.
    pub probability: Option<f64>,
    /// The whole answer, whose other fields may have taken a candidate.
    pub answer: &'t Value,
}

/// What is worked out once for a document, whichever field is heard.
pub(super) struct Survey {
    naming: Naming,
    equations: OnceCell<Equations>,
    marks: OnceCell<Vec<Mark>>,
}

impl Survey {
    pub fn new(brief: &Brief, subject: &Subject<'_>) -> Self {
        Self { naming: Naming::new(&brief.linter, &subject.layout), equations: OnceCell::new(), marks: OnceCell::new() }
    }
}

/// One field of one document, with all that was said of it.
pub(super) struct Case<'c> {
    pub brief: &'c Brief,
    pub subject: &'c Subject<'c>,
    pub survey: &'c Survey,
    pub field: &'c FieldInfo,
    /// What each field's own captions, or its role in a pack, propose.
    pub hints: &'c [(&'c FieldInfo, Option<Hint>)],
    pub learned: Option<&'c Reading>,
    pub testimony: Testimony<'c>,
}

impl Case<'_> {
    fn captioned(&self) -> Option<&Hint> {
        self.hints.iter().find(|(field, _)| field.path == self.field.path)?.1.as_ref()
    }

    /// Whether a pack or the task has said how such a field is printed.
    fn has_known_captions(&self) -> bool {
        let captions = self.brief.linter.captions_of(&self.field.path, self.subject);
        captions.is_some_and(|own| own.is_known || own.role.is_some() || own.topic != Topic::Other)
    }

    fn other_fields(&self) -> impl Iterator<Item = &FieldInfo> {
        self.brief.linter.leaves.iter().filter(|other| !other.in_list && other.path != self.field.path)
    }

    /// The values that the draft gives to the other fields outside lists.
    fn drafted_for_others(&self) -> impl Iterator<Item = &Value> {
        self.other_fields().filter_map(|other| self.testimony.drafted?.answer.pointer(&other.path.pointer()))
    }

    /// Where the numbers stand that the draft, or else the examples, give to the other fields outside lists.
    fn numbers_of_others(&self) -> Vec<&Range<usize>> {
        let values = self.other_fields().filter_map(|other| match self.testimony.drafted {
            Some(drafted) => drafted.answer.pointer(&other.path.pointer()),
            None => Some(&self.learned?.proposal(&other.path)?.value),
        });
        let numbers = values.filter_map(Value::as_number).filter_map(decimal_of);
        numbers.flat_map(|number| self.subject.layout.places_of(number).iter().take(MAX_PRINTS)).collect()
    }

    /// Whether `candidate` is a null that no model, caption, pack or example stands for.
    fn is_only_unnamed(&self, candidate: &Candidate) -> bool {
        let is_taught = self.learned.is_some_and(|learned| learned.proposal(&self.field.path).is_some());
        let is_blank = self.captioned().is_some_and(|hint| hint.value.is_null());
        candidate.value.is_null() && !candidate.is_the_models && !is_blank && !is_taught && !self.has_known_captions()
    }

    pub fn rule(&self) -> Ruling {
        let mut candidates = self.candidates();
        let hearing = self.hearing(&mut candidates);
        let mut ruling = self.brief.arbiter.rule(candidates, hearing);
        // That the page has none of a field's words may put the model's value in doubt, but is no reason to drop it.
        if ruling.best().is_some_and(|best| self.is_only_unnamed(best)) {
            let drafted = self.testimony.drafted.and_then(|drafted| drafted.value);
            if let Some(models) = ruling.candidates.iter().position(|own| own.is_the_models) {
                ruling.candidates[..=models].rotate_right(1);
            } else if drafted.is_some_and(|value| !value.is_null()) {
                // It has seen a value, and miswritten it.
                ruling.candidates.remove(0);
            }
        }
        let is_null = ruling.best().is_some_and(|best| best.value.is_null());
        Ruling { is_left_out: is_null && self.is_plainly_left_out(), ..ruling }
    }
}
