//! Forecasts, with no model, whether the first tier will pass a document.
//!
//! Three estimates, each the prior of the next: the task's pass rate; the rate among documents whose rehearsal
//! came out the same way; the rate among those that share the most words with this one.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::Value;

use crate::cascade::{Cascade, Options, Path, Record, Stage, triage};
use crate::document::{Document, fingerprint};
use crate::lint::Violation;
use crate::read::Evidence;
use crate::shape::FieldPath;
use crate::task::{Examples, Gate, Task};

const MAX_TASKS: usize = 64;
const MAX_CASES: usize = 2_000;
const WORDS_PER_CASE: usize = 48;
/// The share of a past document's words that this one must hold for the two to count as alike.
const ALIKE: f64 = 0.6;
/// How many documents each prior is worth.
const TASK_PRIOR: f64 = 2.0;
const REHEARSAL_PRIOR: f64 = 5.0;
const ALIKE_PRIOR: f64 = 3.0;
/// Greedy decoding answers the same document the same way, so its own past outweighs everything else.
const SAME_DOCUMENT: f64 = 50.0;
/// One hopeless document in this many is tried anyway, or a wrong forecast could never be corrected.
const TRY_ONE_IN: usize = 20;

#[derive(Debug, Serialize)]
pub(crate) struct Forecast {
    pub bucket: Bucket,
    /// That the first tier's answer is accepted.
    pub probability: f64,
    pub reason: String,
    /// How many of each it learned from.
    pub records: usize,
    pub examples: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bucket {
    Local,
    Escalate,
    Unknown,
}

/// What the check and the gate make of the values that the examples find likeliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rehearsal {
    Fails,
    Unsure,
    Sure,
}

/// A document that the first tier answered.
struct Case {
    document: u64,
    /// A sample of the words of its text or, if only its record is at hand, of its answer.
    words: Vec<u64>,
    rehearsal: Option<Rehearsal>,
    has_passed: bool,
}

/// The latest cases of each task, by the task's hash.
#[derive(Default)]
pub(crate) struct Forecaster {
    cases: Mutex<FxHashMap<String, VecDeque<Case>>>,
    straight_up_below: Option<f64>,
    hopeless: AtomicUsize,
}

impl Forecaster {
    pub fn new(straight_up_below: Option<f64>) -> Self {
        Self { straight_up_below, ..Self::default() }
    }

    /// Runs the cascade, past its first tier if the document is hopeless there, and learns from the record.
    pub fn extract(&self, cascade: &Cascade, task: &Task, document: &Document, mut options: Options) -> Record {
        options.straight_up = self.straight_up_below.is_some_and(|threshold| {
            let Forecast { bucket, probability, .. } = self.forecast(task, document);
            bucket != Bucket::Unknown
                && probability < threshold
                && self.hopeless.fetch_add(1, Ordering::Relaxed) % TRY_ONE_IN != TRY_ONE_IN - 1
        });
        let record = cascade.extract_with(task, document, &options);
        self.learn(task, cascade.first_tier().name(), &record, Some(document));
        record
    }

    /// Says whether the record tells anything about this task with this first tier.
    pub fn learn(&self, task: &Task, model: &str, record: &Record, document: Option<&Document>) -> bool {
        let Some(has_passed) = outcome(task, model, record) else { return false };
        let words = match document {
            Some(document) => words(&document.text).collect(),
            None => record.answer().map(strings).iter().flatten().flat_map(|text| words(text)).collect::<BTreeSet<_>>(),
        };
        let case = Case {
            document: fingerprint(&record.document_hash),
            words: words.into_iter().take(WORDS_PER_CASE).collect(),
            rehearsal: document.and_then(|document| rehearse(task, document)).map(|(rehearsal, _)| rehearsal),
            has_passed,
        };
        let mut tasks = self.cases();
        if tasks.len() >= MAX_TASKS && !tasks.contains_key(&task.id().hash) {
            let least_known = tasks.iter().min_by_key(|(_, cases)| cases.len()).map(|(hash, _)| hash.clone());
            least_known.and_then(|hash| tasks.remove(&hash));
        }
        let cases = tasks.entry(task.id().hash.clone()).or_default();
        cases.drain(..(cases.len() + 1).saturating_sub(MAX_CASES));
        cases.push_back(case);
        true
    }

    pub fn forecast(&self, task: &Task, document: &Document) -> Forecast {
        let (rehearsal, remark) = rehearse(task, document).unzip();
        let (own_words, hash): (FxHashSet<_>, _) = (words(&document.text).collect(), fingerprint(&document.hash()));
        let examples = task.examples().map_or(0, |examples| examples.documents().len());
        let tasks = self.cases();
        let cases = || tasks.get(&task.id().hash).into_iter().flatten();
        let records = cases().count();
        let mut reasons = Vec::from_iter(remark);
        let mut update = |prior: f64, worth: f64, which: &str, weight: &dyn Fn(&Case) -> f64| {
            let weighed: Vec<_> =
                cases().map(|case| (weight(case), case.has_passed)).filter(|(w, _)| *w > 0.0).collect();
            let passed = || weighed.iter().filter(|(_, has_passed)| *has_passed);
            if !weighed.is_empty() {
                reasons.push(format!("{} of {} {which} passed locally", passed().count(), weighed.len()));
            }
            (prior * worth + passed().map(|(weight, _)| weight).sum::<f64>())
                / (worth + weighed.iter().map(|(weight, _)| weight).sum::<f64>())
        };

        let prior = task.gate().map_or(0.5, |gate| 1.0 - gate.reject_share()).clamp(0.05, 0.95);
        let mut probability = update(prior, TASK_PRIOR, "past documents", &|_| 1.0);
        if let Some(rehearsal) = rehearsal {
            let odds = probability / (1.0 - probability) * rehearsal.odds_factor();
            let weight = |case: &Case| f64::from(case.rehearsal == Some(rehearsal));
            probability = update(odds / (1.0 + odds), REHEARSAL_PRIOR, "that the examples judged so", &weight);
        }
        probability = update(probability, ALIKE_PRIOR, "with much the same words", &|case| {
            let shared = case.words.iter().filter(|word| own_words.contains(word)).count();
            let is_comparable = case.document != hash && case.rehearsal.is_none_or(|own| Some(own) == rehearsal);
            let likeness = (shared as f64 / case.words.len().max(1) as f64 - ALIKE) / (1.0 - ALIKE);
            if is_comparable { likeness } else { 0.0 }
        });
        let weight = |case: &Case| if case.document == hash { SAME_DOCUMENT } else { 0.0 };
        probability = update(probability, 1.0, "runs of this very document", &weight);

        let bucket = match (records + examples, probability >= 0.5) {
            (0, _) => Bucket::Unknown,
            (_, true) => Bucket::Local,
            (_, false) => Bucket::Escalate,
        };
        if records == 0 {
            let lack = if examples == 0 { "no past records and no examples" } else { "no past records yet" };
            reasons.push(format!("this task has {lack}, so the probability is a guess"));
        }
        Forecast { bucket, probability, reason: reasons.join("; "), records, examples }
    }

    fn cases(&self) -> MutexGuard<'_, FxHashMap<String, VecDeque<Case>>> {
        self.cases.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rehearsal {
    /// What it does to the odds, until there are cases to count. The model mostly repeats the likeliest values.
    fn odds_factor(self) -> f64 {
        match self {
            Self::Fails => 0.05,
            Self::Unsure => 0.7,
            Self::Sure => 4.0,
        }
    }
}

/// Whether the first tier passed the document. `None` if it did not answer, or ran with another setup.
fn outcome(task: &Task, model: &str, record: &Record) -> Option<bool> {
    let setup = record.setup.as_ref()?;
    let is_comparable = record.task.hash == task.id().hash
        && setup.model == model
        && setup.examples_hash.as_deref() == task.examples().map(Examples::hash)
        && (setup.gate_hash.is_none() || setup.gate_hash == task.gate().map(Gate::hash));
    let last = record.attempts.iter().rfind(|attempt| attempt.stage != Stage::Escalation)?;
    let has_passed = record.is_accepted()
        && record.path != Path::Escalated
        && !record.needed_a_person()
        && task.gate().is_none_or(|gate| gate.admits(record.confidence));
    (is_comparable && last.violations.iter().all(Violation::is_content_failure)).then_some(has_passed)
}

fn rehearse(task: &Task, document: &Document) -> Option<(Rehearsal, String)> {
    let examples = task.examples()?;
    let learned = Evidence::gather(task.brief(), task.examples(), &task.subject(document)).learned_values()?;
    let record = triage(task, &learned.to_string(), Some(document));
    let broken = record.violations.iter().find(|violation| examples.covers(&FieldPath::parse(&violation.field)));
    let confidence = record.confidence.unwrap_or(0.0);
    let found = format!("the values that the examples find have a confidence of {confidence:.2}");
    Some(match (broken, task.gate()) {
        (Some(Violation { rule, field, .. }), _) => {
            (Rehearsal::Fails, format!("the value that the examples find for {field} fails as {rule}"))
        }
        (None, Some(gate)) if !gate.admits(record.confidence) => {
            (Rehearsal::Fails, format!("{found}, below the gate's {:.2}", gate.threshold()))
        }
        (None, None) if confidence < 0.5 => (Rehearsal::Unsure, found),
        _ => (Rehearsal::Sure, found),
    })
}

/// Hashes of the words without digits: amounts and dates differ between documents of one kind.
fn words(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
    words.filter(|word| !word.contains(char::is_numeric)).map(|word| fingerprint(&word.to_lowercase()))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(members) => members.values().flat_map(strings).collect(),
        _ => Vec::from_iter(value.as_str()),
    }
}
