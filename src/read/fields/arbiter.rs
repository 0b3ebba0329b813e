//! The arbiter: a conditional logit over a field's candidates and "none of these".
//!
//! A feature's weight is the sum of its weights in the contexts that hold, such as `all`, `pointed` and `date`.
//! `benches/accuracy/fit.py` fits them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Value;

use super::Candidate;
use crate::read::is_alike;

/// Names, each with its strength.
pub(super) type Features = Vec<(&'static str, f64)>;

/// The weights, by context and feature.
#[doc(hidden)]
#[derive(Clone)]
pub struct Arbiter {
    weights: Arc<BTreeMap<String, FxHashMap<String, f64>>>,
    /// Whether records keep what it heard, and the model is asked even where it is sure: for fitting it.
    pub(crate) is_studied: bool,
}

/// All that the arbiter is told about one field.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hearing {
    /// The field's JSON Pointer.
    pub field: String,
    pub(super) contexts: Features,
    /// Each value with its features.
    pub candidates: Vec<(Value, Features)>,
    /// Those of the outcome that no candidate is right.
    pub(super) otherwise: Features,
}

/// A field's candidates: the answer, then the others from the likeliest down.
/// What their probabilities leave is the chance that none is right.
#[derive(Clone, Debug)]
pub(crate) struct Ruling {
    pub candidates: Vec<Candidate>,
    pub hearing: Hearing,
    /// Whether null is the likeliest, and a pack says that the page would show it otherwise.
    pub is_left_out: bool,
}

impl Hearing {
    /// Whether no language model took part.
    pub(crate) fn is_of_code(&self) -> bool {
        self.contexts.iter().any(|(name, _)| *name == "code")
    }

    /// Whether `value` is an option whose box is empty, beside one whose box is ticked.
    pub(crate) fn has_empty_box(&self, value: &Value) -> bool {
        let with = |wanted: &'static str| {
            let has = move |(_, features): &&(Value, Features)| features.contains(&(wanted, 1.0));
            self.candidates.iter().filter(has).map(|(own, _)| own)
        };
        with("unticked").any(|own| is_alike(own, value)) && with("ticked").next().is_some()
    }

    /// Whether the model was asked about this field by itself.
    pub(crate) fn is_pointed(&self) -> bool {
        self.contexts.iter().any(|(name, _)| *name == "pointed")
    }
}

impl Default for Arbiter {
    fn default() -> Self {
        static SHIPPED: LazyLock<Arbiter> = LazyLock::new(|| {
            Arbiter::parse(include_str!("../../../grammars/arbiter.toml")).expect("the embedded weights are valid")
        });
        SHIPPED.clone()
    }
}

impl Arbiter {
    /// Reads weights as `fit.py` writes them.
    pub fn parse(toml: &str) -> Result<Self, toml::de::Error> {
        Ok(Self { weights: Arc::new(toml::from_str(toml)?), is_studied: false })
    }

    /// Has every field asked about, and each record keep its hearings.
    pub fn studied(self) -> Self {
        Self { is_studied: true, ..self }
    }

    pub(super) fn rule(&self, mut candidates: Vec<Candidate>, hearing: Hearing) -> Ruling {
        let tables: Vec<_> =
            hearing.contexts.iter().filter_map(|(name, strength)| Some((self.weights.get(*name)?, strength))).collect();
        let weight = |name: &str| -> f64 {
            tables.iter().filter_map(|(table, strength)| Some(table.get(name)? * *strength)).sum()
        };
        // Below 1 where the weights proved too sure of sets that they were not fitted on.
        let sharpness = 1.0 - weight("caution");
        let score = |features: &Features| features.iter().map(|(name, size)| weight(name) * size).sum::<f64>();
        let odds = |features: &Features| (sharpness * score(features)).exp();

        let all: Vec<_> = hearing.candidates.iter().map(|(_, features)| odds(features)).collect();
        let total = all.iter().sum::<f64>() + odds(&hearing.otherwise);
        for (candidate, odds) in candidates.iter_mut().zip(all) {
            candidate.probability = odds / total;
        }
        candidates.sort_by(|one, other| other.probability.total_cmp(&one.probability));
        Ruling { candidates, hearing, is_left_out: false }
    }
}

impl Ruling {
    /// A value below this probability is in doubt. docs/accuracy.md shows what it accepts.
    pub const ACCEPTED: f64 = 0.75;
    /// From here up, asking a model would cost more than it could change.
    pub const SURE: f64 = 0.95;

    pub fn best(&self) -> Option<&Candidate> {
        self.candidates.first()
    }

    /// The best candidate, unless it is too unlikely even to be shown to a person.
    pub fn guess(&self) -> Option<&Candidate> {
        const LEAST_GUESS: f64 = 0.08;
        self.best().filter(|best| best.probability >= LEAST_GUESS)
    }

    pub fn probability(&self) -> f64 {
        self.best().map_or(0.0, |best| best.probability)
    }

    pub fn of(&self, value: &Value) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| is_alike(&candidate.value, value))
    }
}
