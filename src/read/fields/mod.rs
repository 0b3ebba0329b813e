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

use rightshape_page::{Equations, Mark};
use serde_json::Value;

pub(crate) use self::arbiter::Ruling;
pub use self::arbiter::{Arbiter, Hearing};
use self::naming::Naming;
pub(crate) use self::offers::{Offer, offers, runs_like};
pub(crate) use self::pointed::Pointed;
use super::examples::Reading;
use super::{Brief, Hint};
use crate::lint::Subject;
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

    /// The values that the draft gives to the other fields outside lists.
    fn drafted_for_others(&self) -> impl Iterator<Item = &Value> {
        let others = self.brief.linter.leaves.iter().filter(|other| !other.in_list && other.path != self.field.path);
        others.filter_map(|other| self.testimony.drafted?.answer.pointer(&other.path.pointer()))
    }

    pub fn rule(&self) -> Ruling {
        let mut candidates = self.candidates();
        let hearing = self.hearing(&mut candidates);
        let ruling = self.brief.arbiter.rule(candidates, hearing);
        let is_null = ruling.best().is_some_and(|best| best.value.is_null());
        Ruling { is_left_out: is_null && self.is_plainly_left_out(), ..ruling }
    }
}
