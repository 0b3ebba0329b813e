//! What the content check made of one answer, and the record that follows from it.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::sorting::{negate, sort, total};
use super::{Attempt, Field, Path, Record, Status};
use crate::document::{Document, PassedOver};
use crate::lint::{Findings, Subject, Violation, rules};
use crate::model::{Completion, Finish};
use crate::read::{Drafted, Evidence, Hearing, Ruling, Testimony, at};
use crate::shape::{Answer, FieldInfo, FieldPath, RepairError};
use crate::task::{Gate, Task};

#[derive(Clone, Debug, Default)]
pub(super) struct Verdict {
    pub path: Path,
    pub model: Option<String>,
    /// The normalised answer, if there was one.
    pub value: Option<Value>,
    pub fields: BTreeMap<String, Field>,
    /// How sure the language model was of each value, by JSON Pointer.
    pub own_probabilities: BTreeMap<String, f64>,
    pub confidence: Option<f64>,
    pub violations: Vec<Violation>,
    /// Whether it passed its check, and failed only because the arbiter doubts a value.
    pub is_in_doubt: bool,
    pub notes: Vec<String>,
    pub hearings: Vec<Hearing>,
    pub passed_over: Vec<PassedOver>,
}

/// The arbiter's ruling on each field outside lists.
pub(super) type Rulings<'a> = Vec<(&'a FieldInfo, Ruling)>;

/// Checks answers to one document.
pub(super) struct Judge<'a> {
    pub task: &'a Task,
    pub document: &'a Document,
    pub subject: Subject<'a>,
    /// The amounts of a credit note may be given with either sign.
    is_credit: bool,
    /// Whether what code reads may take the place of a model's value. A paid tier can only change its own mind.
    pub may_replace: bool,
    evidence: OnceCell<Evidence<'a>>,
}

/// What becomes of a list that an answer leaves out altogether.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lists {
    /// It gets the rows that the readers are sure of.
    Fill,
    Leave,
}

/// Repairs and checks an answer from any source, with no model. Without a document, nothing is grounded.
///
/// ```
/// let task = rightshape::Task::load("receipt")?;
/// let answer = "{company: 'Pell Dairy', date: '25/12/18', address: '4 Mill Yard', total: 'RM 9.00',}";
/// let record = rightshape::triage(&task, answer, None);
/// assert_eq!(record.value["date"], "2018-12-25");
/// # Ok::<(), rightshape::task::TaskError>(())
/// ```
pub fn triage(task: &Task, answer: &str, document: Option<&Document>) -> Record {
    let no_document = Document::new("answer", "");
    let document = document.unwrap_or(&no_document);
    let sorted = match sort(task, document) {
        Ok(sorted) => sorted,
        Err(violation) => return Verdict::failed(violation).into_record(task, document, Vec::new()),
    };
    let judge = Judge::new(task, sorted.document(document), sorted.is_credit);
    let mut verdict = judge.completion(&Completion::new(answer), Lists::Leave);
    let given = sorted.is_credit.then(|| task.read(answer, &judge.subject).ok()).flatten();
    if given.is_some_and(|given| total(task, &given.value).is_some_and(|total| total > 0.0)) {
        let field = task.totals().next().map(FieldPath::pointer).unwrap_or_default();
        verdict = verdict.with(Violation::new(rules::UNCUED, field, "it is a credit note, so its total is negative"));
    }
    Record { readers: judge.readers(), ..sorted.restore(task, verdict).into_record(task, document, Vec::new()) }
}

impl<'a> Judge<'a> {
    pub fn new(task: &'a Task, document: &'a Document, is_credit: bool) -> Self {
        Self {
            task,
            document,
            subject: task.subject(document),
            is_credit,
            may_replace: true,
            evidence: OnceCell::new(),
        }
    }

    /// What the readers make of the document.
    pub fn evidence(&self) -> &Evidence<'a> {
        self.evidence.get_or_init(|| Evidence::gather(self.task.brief(), self.task.examples(), &self.subject))
    }

    pub fn readers(&self) -> Vec<String> {
        self.evidence.get().filter(|_| !self.document.text.is_empty()).map(Evidence::readers).unwrap_or_default()
    }

    pub fn completion(&self, completion: &Completion, lists: Lists) -> Verdict {
        let mut answer = self.task.read(&completion.text, &self.subject);
        if let (Ok(answer), Lists::Fill) = (&mut answer, lists) {
            let notes = self.evidence().fill_lists(&mut answer.value);
            answer.notes.extend(notes);
        }
        let verdict = match &answer {
            Ok(answer) => self.answer(answer, |pointer| token_probability(completion, answer, pointer)),
            Err(error) => Verdict::failed(unmendable(*error)),
        };
        let (rule, message) = match &completion.finish {
            Finish::Complete => return verdict,
            Finish::Length => (rules::TRUNCATED, "the answer ran into the token limit; raise the task's `max_tokens`"),
            Finish::Repetition => (rules::TRUNCATED, "the model repeated itself and was stopped"),
            Finish::Refused(reason) => (rules::REFUSED, reason.as_str()),
            _ => (rules::TRUNCATED, "the answer was closed early to fit the token limit"),
        };
        let unfinished = Violation::new(rule, "", message);
        if answer.is_ok() { verdict.with(unfinished) } else { Verdict::failed(unfinished) }
    }

    /// Checks an answer that no reader may change. `own_probability` is how sure its model was of the value at a pointer.
    pub fn answer(&self, answer: &Answer, own_probability: impl Fn(&str) -> Option<f64>) -> Verdict {
        let findings = self.check(answer);
        let own_probabilities: BTreeMap<_, _> = findings
            .places
            .iter()
            .filter_map(|(pointer, _)| Some((pointer.clone(), own_probability(pointer)?)))
            .collect();
        let hear = |field: &'a FieldInfo| {
            let probability = own_probabilities.get(&field.path.pointer()).copied();
            let drafted =
                Drafted { value: Some(at(&findings.value, &field.path)), probability, answer: &findings.value };
            (field, self.evidence().hear(field, Testimony { drafted: Some(drafted), pointed: None }, &self.subject))
        };
        let rulings: Rulings<'a> = self.evidence().fields().map(hear).collect();
        // A tier that was shown the examples' values is no second witness to them.
        let is_prompted = !self.may_replace && self.task.examples().is_some();
        let weighed = if is_prompted { &self.evidence().by_code } else { &rulings };
        let mut verdict = self.weigh(findings, answer, weighed, own_probabilities);
        self.add_objections(&mut verdict, &rulings);
        verdict
    }

    /// The content check, with a credit note's amounts as they are printed.
    pub fn check(&self, answer: &Answer) -> Findings {
        let as_printed = self.is_credit.then(|| {
            let mut answer = answer.clone();
            let is_printed = |amount: f64| self.subject.layout.find(&amount.into(), 0).is_ok();
            negate(self.task, &mut answer.value, |amount| {
                amount.as_f64().is_some_and(|own| !is_printed(own) && is_printed(-own))
            });
            answer
        });
        let mut findings = self.task.check(as_printed.as_ref().unwrap_or(answer), self.document, &self.subject);
        findings.violations.extend(super::quoted::outdated(self, &findings));
        // A credit note's title gives its amounts their sign.
        if !self.is_credit {
            findings.violations.extend(super::signs::in_doubt(self, &findings));
        }
        self.task.restore_order(&mut findings.value);
        findings
    }

    /// Gives each value of a checked answer its place and its probability.
    pub fn weigh(
        &self,
        findings: Findings,
        answer: &Answer,
        rulings: &Rulings<'_>,
        own_probabilities: BTreeMap<String, f64>,
    ) -> Verdict {
        let cells = self.evidence().cells(&findings.value).into_iter();
        let mut support: BTreeMap<_, _> =
            cells.map(|(pointer, probability, place)| (pointer, (probability, place))).collect();
        for (field, ruling) in rulings {
            let value = at(&findings.value, &field.path);
            match ruling.of(value) {
                _ if !self.is_arbitrated(field, ruling) => {}
                // No example has it, so its absence would only blur what a gate ranks.
                _ if value.is_null() && self.task.examples().is_some_and(|own| !own.covers(&field.path)) => {}
                Some(own) => drop(support.insert(field.path.pointer(), (own.probability, own.place.clone()))),
                None => drop(support.insert(field.path.pointer(), (0.0, None))),
            }
        }
        let layout = &self.subject.layout;
        let mut fields = BTreeMap::new();
        for (pointer, place) in findings.places {
            let (confidence, read_at) = support.remove(&pointer).unzip();
            let confidence = confidence.or(own_probabilities.get(&pointer).copied());
            let place = read_at.flatten().or(place);
            let span = place.as_ref().map(|place| layout.span(place));
            let page = span.and_then(|[start, _]| self.document.page_of(start));
            let boxes = place.map(|place| layout.boxes(&place)).unwrap_or_default();
            fields.insert(pointer, Field { span, page, boxes, confidence, readings: Vec::new() });
        }
        // Leaving a field out is a claim too.
        let left_out = support.into_values().map(|(probability, _)| probability);
        let confidence = fields.values().filter_map(|field| field.confidence).chain(left_out).reduce(|a, b| a * b);
        // A computed field is as sure as all that it may have been computed from.
        fields.values_mut().for_each(|field| field.confidence = field.confidence.or(confidence));
        let is_studied = self.task.brief().arbiter.is_studied;
        Verdict {
            path: if answer.repaired { Path::Repaired } else { Path::FirstPass },
            model: None,
            value: Some(findings.value),
            fields,
            own_probabilities,
            confidence,
            violations: findings.violations,
            is_in_doubt: false,
            notes: answer.notes.clone(),
            passed_over: Vec::new(),
            hearings: if is_studied {
                rulings.iter().map(|(_, ruling)| ruling.hearing.clone()).collect()
            } else {
                Vec::new()
            },
        }
    }

    /// The arbiter knows nothing of a summary, a judgment or a looked-up id, unless examples or captions propose one.
    pub fn is_arbitrated(&self, field: &FieldInfo, ruling: &Ruling) -> bool {
        let is_taught = self.task.examples().is_some_and(|examples| examples.covers(&field.path));
        let is_read = || ruling.hearing.is_of_code() && ruling.guess().is_some();
        self.task.brief().can_be_pointed_at(field, &self.subject) || is_taught || is_read()
    }
}

fn token_probability(completion: &Completion, answer: &Answer, pointer: &str) -> Option<f64> {
    let range = answer.ranges.get(pointer)?;
    let from = completion.scores.partition_point(|token| token.bytes.end <= range.start);
    let tokens = completion.scores[from..].iter().take_while(|token| token.bytes.start < range.end);
    tokens.map(|token| f64::from(token.log_probability)).reduce(|a, b| a + b).map(f64::exp)
}

fn unmendable(error: RepairError) -> Violation {
    let rule = match error {
        RepairError::Truncated => rules::TRUNCATED,
        RepairError::Ambiguous => rules::AMBIGUOUS,
        RepairError::Unreadable => rules::UNREADABLE,
        RepairError::TooLarge => rules::SCHEMA,
    };
    Violation::new(rule, "", error.to_string())
}

impl Verdict {
    pub fn failed(violation: Violation) -> Self {
        Self { violations: vec![violation], ..Self::default() }
    }

    pub fn with(mut self, violation: Violation) -> Self {
        self.violations.push(violation);
        self
    }

    /// Fails the answer at the gate, and blames its least certain field.
    pub fn below(self, gate: &Gate) -> Self {
        let certainty = |field: &Field| field.confidence.unwrap_or(1.0);
        let weakest = self.fields.iter().min_by(|(_, a), (_, b)| certainty(a).total_cmp(&certainty(b)));
        let message = format!(
            "this is the least certain field of an answer whose confidence, {:.3}, is below the gate's {:.3}",
            self.confidence.unwrap_or(0.0),
            gate.threshold()
        );
        let violation = Violation::new(rules::LOW_CONFIDENCE, weakest.map_or("", |(pointer, _)| pointer), message);
        self.with(violation)
    }

    pub fn breaks(&self, rule: &str) -> bool {
        self.violations.iter().any(|violation| violation.rule == rule)
    }

    pub fn into_record(self, task: &Task, document: &Document, attempts: Vec<Attempt>) -> Record {
        let (status, value, candidate) = match self.value {
            Some(value) if self.violations.is_empty() => (Status::Accepted, value, None),
            candidate => (Status::Failed, Value::Null, candidate),
        };
        let unused_sets = document.context.keys().filter(|name| !task.linter().uses_source(name));
        let unused_sets = unused_sets.map(|name| format!("no field is checked against the `context` set `{name}`"));
        Record {
            format: Record::FORMAT,
            id: document.id.clone(),
            status,
            path: self.path,
            model: self.model,
            time: jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default(),
            document_hash: document.hash(),
            source: None,
            file_hash: None,
            task: task.id().clone(),
            value,
            candidate,
            fields: self.fields,
            readers: Vec::new(),
            ocr: document.ocr().map(String::from),
            violations: self.violations,
            cost_usd: attempts.iter().fold(0.0, |cost, attempt| cost + attempt.cost_usd),
            attempts,
            confidence: self.confidence,
            setup: None,
            notes: document.notes.iter().cloned().chain(unused_sets).chain(self.notes).collect(),
            passed_over: document.passed_over().iter().cloned().chain(self.passed_over).collect(),
            review: None,
            settled: BTreeMap::new(),
            withdrawn: false,
            hearings: self.hearings,
        }
    }
}

impl Record {
    /// The failed record of an input that could not be read.
    pub fn bad_input(task: &Task, id: &str, message: &str) -> Self {
        Verdict::failed(Violation::new(rules::BAD_INPUT, "", message)).into_record(
            task,
            &Document::new(id, ""),
            Vec::new(),
        )
    }
}
