//! Tunes a task on labelled documents: proposes changes from its failures, and keeps those that win twice.

mod captions;
mod change;
mod failures;

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rightshape_base::text::sha256;
use serde_json::{Value, json};

use self::change::Change;
use self::failures::Failures;
use super::comparison::{Comparison, Contender};
use super::run::answer;
use super::score::Case;
use crate::cascade::{Cascade, Options, Record, RunFile};
use crate::lint::rules;
use crate::model::{Asked, KeptAnswers, Message, Model, Request, Role};
use crate::read::examples::text_key;
use crate::read::is_within;
use crate::run::{Batch, BatchError};
use crate::shape::FieldPath;
use crate::task::{Examples, Task, TaskSource};

/// With fewer, the third that is held back cannot tell a win from luck.
const FEWEST_LABELLED: usize = 6;
const MAX_ROUNDS: usize = 3;
const PROPOSAL_TOKENS: usize = 96;

/// The cheapest first: captions change no prompt, so the model's drafts still hold.
const KINDS: [Kind; 4] = [Kind::Captions, Kind::Descriptions, Kind::Demonstrations, Kind::Instructions];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Captions,
    Descriptions,
    Demonstrations,
    Instructions,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TuneError {
    #[error("tuning needs {FEWEST_LABELLED} different labelled documents or more, and there are {0}")]
    TooFew(usize),
    #[error("{0}")]
    Task(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error("the time is up")]
    OutOfTime,
    /// By an outage or a cap.
    #[error("{0}")]
    Stopped(String),
}

/// What a tuner is doing.
pub(crate) enum Event<'a> {
    /// So many documents are about to be read.
    Scoring(usize),
    Read(&'a Record, bool),
    Said(String),
}

pub(crate) struct Tuner<'a> {
    /// With its policy, locale and examples, which every candidate takes over.
    pub task: &'a Task,
    pub first: Arc<dyn Model>,
    /// The proposer, in place of the first tier. No document goes up to it.
    pub upper: Option<Arc<dyn Model>>,
    /// Their `cancel` says that the time is up.
    pub options: Options,
    /// Keeps every record and proposal, so that a second run goes on where the first stopped.
    pub folder: &'a Path,
    pub on_event: &'a mut dyn FnMut(Event<'_>),
}

pub(crate) struct Tuned {
    pub source: TaskSource,
    pub changes: Vec<Change>,
    /// Before and after, on the documents that were held back and on the others. Empty if time ran out before.
    pub comparisons: Vec<Comparison>,
    /// Why it ended early, if it did.
    pub stop: Option<TuneError>,
}

/// A task that was tried, with a record for each case that it has read.
#[derive(Clone)]
struct Candidate {
    source: TaskSource,
    task: Task,
    changes: Vec<Change>,
    records: Vec<Record>,
}

/// What lasts for one run of a tuner.
struct Search {
    /// Those that changes are drawn from, then those that are held back.
    cases: Vec<Case>,
    drawn: Range<usize>,
    held_back: Range<usize>,
    cascade: Cascade,
}

impl Tuner<'_> {
    pub fn run(&mut self, mut cases: Vec<Case>) -> Result<Tuned, TuneError> {
        // The hash shuffles them, the same way in every run, and finds copies.
        cases.retain(|case| case.labels.is_some());
        cases.sort_by_cached_key(|case| text_key(&case.document));
        cases.dedup_by_key(|case| text_key(&case.document));
        if cases.len() < FEWEST_LABELLED {
            return Err(TuneError::TooFew(cases.len()));
        }
        std::fs::create_dir_all(self.folder)?;
        let first = match self.first.asked() {
            Asked::WhenInDoubt => Arc::new(KeptAnswers::new(self.first.clone(), self.folder.join("drafts"))?),
            _ => self.first.clone(),
        };
        // It holds no records. Its journal counts what is spent, through a kill.
        let ledger = RunFile::open(self.folder.join("spending.jsonl"))?;
        let split = cases.len() - cases.len() / 3;
        let cascade = Cascade::new(first).single_reading().journal_of(&ledger);
        let search = Search { drawn: 0..split, held_back: split..cases.len(), cases, cascade };

        let mut before = self.candidate(self.task.source(), Vec::new())?;
        let scored = self.score(&search, &mut before, 0..search.cases.len());
        let mut best = before.clone();
        let stop = match scored.and_then(|()| self.improve(&search, &mut best)) {
            Ok(()) => None,
            Err(stop @ (TuneError::OutOfTime | TuneError::Stopped(_))) => Some(stop),
            Err(error) => return Err(error),
        };
        ledger.finish()?;
        let comparisons = if before.records.is_empty() { Vec::new() } else { search.compare(before, &best) };
        Ok(Tuned { source: best.source, changes: best.changes, comparisons, stop })
    }

    /// Tries each kind of change in turn, until a round brings nothing.
    fn improve(&mut self, search: &Search, best: &mut Candidate) -> Result<(), TuneError> {
        let mut tried_in_vain = 0;
        for kind in KINDS.into_iter().cycle().take(MAX_ROUNDS * KINDS.len()) {
            let is_flawless = |cases: &Range<usize>| search.loss(best, best, cases) == Loss::default();
            if tried_in_vain == KINDS.len() || is_flawless(&search.drawn) || is_flawless(&search.held_back) {
                break;
            }
            tried_in_vain += 1;
            let changes = self.propose(kind, search, best)?;
            if let Some(better) = self.contest(search, best, changes)? {
                (*best, tried_in_vain) = (better, 0);
            }
        }
        Ok(())
    }

    fn propose(&mut self, kind: Kind, search: &Search, best: &Candidate) -> Result<Vec<Change>, TuneError> {
        let drawn = search.drawn.clone().filter(|&index| !best.demonstrates(index));
        let answered = drawn.map(|index| (index, &search.cases[index], &best.records[index])).collect();
        let failures = Failures { task: &best.task, answered };
        let mut stop = None;
        let mut proposer = |prompt, schema| {
            if stop.is_some() {
                return None;
            }
            self.ask(search, prompt, schema).map_err(|error| stop = Some(error)).ok()
        };
        let has_prompt = self.first.asked() != Asked::Never;
        let changes = match kind {
            Kind::Captions => {
                let cases: Vec<_> = failures.answered.iter().map(|(_, case, _)| *case).collect();
                captions::changes(&best.task, &cases, &self.options.cancel)
            }
            // The readers take captions from descriptions too.
            Kind::Descriptions if has_prompt || self.upper.is_some() => failures.descriptions(&mut proposer),
            Kind::Demonstrations if has_prompt => failures.demonstrations(),
            Kind::Instructions if has_prompt => failures.instruction(&mut proposer),
            _ => Vec::new(),
        };
        self.ensure_time()?;
        stop.map_or(Ok(changes), Err)
    }

    /// The proposer's answer, or null if it gives none that can be used.
    fn ask(&self, search: &Search, prompt: String, schema: Value) -> Result<Value, TuneError> {
        let model = self.upper.as_ref().unwrap_or(&self.first);
        let key = sha256(json!([model.name(), model.fingerprint(), prompt]).to_string());
        let path = self.folder.join(format!("proposal-{}.json", &key[..16]));
        if let Some(kept) = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(kept);
        }
        let mut request = Request::new(vec![Message::new(Role::User, prompt)], PROPOSAL_TOKENS);
        (request.schema, request.cancel) = (Some(Arc::new(schema)), self.options.cancel.clone());
        request.reasoning_room = model.reasoning_tokens();
        request.max_tokens += request.reasoning_room;
        let proposal = match search.cascade.call(self.task, &**model, &request) {
            Ok(completion) if completion.finish == crate::model::Finish::Complete => {
                let object = completion.text.find('{').zip(completion.text.rfind('}'));
                let object = object.and_then(|(start, end)| completion.text.get(start..=end));
                object.and_then(|object| serde_json::from_str(object).ok()).unwrap_or_default()
            }
            Err(violation) if violation.rule == rules::CANCELLED => return Err(TuneError::OutOfTime),
            Err(violation) if violation.is_retryable() => return Err(TuneError::Stopped(violation.message)),
            _ => Value::Null,
        };
        rightshape_base::files::replace(&path, |file| write!(file, "{proposal}"))?;
        Ok(proposal)
    }

    /// `best` with `changes`, if that does better on the documents that they came from, and then on the others too.
    fn contest(
        &mut self,
        search: &Search,
        best: &Candidate,
        changes: Vec<Change>,
    ) -> Result<Option<Candidate>, TuneError> {
        let mut source = best.source.clone();
        changes.iter().for_each(|change| change.apply(&mut source));
        let all = [&best.changes[..], &changes].concat();
        let candidate = self.candidate(source, all).ok();
        let Some(mut candidate) = candidate.filter(|own| own.task.id() != best.task.id()) else { return Ok(None) };
        changes.iter().for_each(|change| self.say(format!("trying {change}")));
        for (cases, name) in [(&search.drawn, "tuned on"), (&search.held_back, "held back")] {
            self.score(search, &mut candidate, cases.clone())?;
            let [before, after] = [best, &candidate].map(|own| search.loss(own, &candidate, cases));
            self.say(format!("  wrong values in the documents {name}: {} before, {} after", before.wrong, after.wrong));
            if cases == &search.drawn {
                // One bad description must not sink the others.
                let mut good = changes.clone();
                good.retain(|change| {
                    change.described().is_none_or(|path| search.has_fewer_wrong(&candidate, best, path))
                });
                if (1..changes.len()).contains(&good.len()) {
                    return self.contest(search, best, good);
                }
            }
            if after.weight() >= before.weight() || after.wrong > before.wrong {
                self.say("  not kept".into());
                return Ok(None);
            }
        }
        self.say("  kept".into());
        Ok(Some(candidate))
    }

    fn candidate(&self, source: TaskSource, changes: Vec<Change>) -> Result<Candidate, TuneError> {
        let unusable = |error: &dyn std::error::Error| TuneError::Task(error.to_string());
        let task = source.load().and_then(|task| task.with_policy(self.task.policy().clone()));
        let mut task = task.map_err(|error| unusable(&error))?.with_locale(self.task.locale());
        if let Some(examples) = self.task.examples() {
            let examples = Examples::learn(&task, examples.documents().to_vec()).map_err(|error| unusable(&error))?;
            task = task.with_examples(examples);
        }
        Ok(Candidate { source, task, changes, records: Vec::new() })
    }

    /// Adds the records of the next `cases` to `candidate`.
    fn score(&mut self, search: &Search, candidate: &mut Candidate, cases: Range<usize>) -> Result<(), TuneError> {
        self.ensure_time()?;
        let decoding = format!("{:?} {}", self.options.strategy, self.options.temperature);
        let key = sha256(json!([candidate.task.id().hash, decoding, cases.start]).to_string());
        let run = RunFile::open(self.folder.join(format!("run-{}.jsonl", &key[..16])))?;
        let options = Options { tries_demonstrations: true, ..self.options.clone() };
        let batch = Batch::new(&search.cascade, &candidate.task).with_options(options).kept_in(&run);
        (self.on_event)(Event::Scoring(cases.len()));
        let on_record = |record: &Record, is_new| (self.on_event)(Event::Read(record, is_new));
        let records = answer(&batch, search.cascade.concurrency(), &search.cases[cases], on_record)?;
        run.finish()?;
        let mut violations = records.iter().flat_map(|record| &record.violations);
        // A token cap stops the same documents on every run, so they count as wrong.
        if let Some(stop) = violations.find(|own| own.is_retryable() && own.rule != rules::TOKEN_CAPPED) {
            self.ensure_time()?;
            return Err(TuneError::Stopped(stop.message.clone()));
        }
        candidate.records.extend(records);
        Ok(())
    }

    fn ensure_time(&self) -> Result<(), TuneError> {
        if self.options.cancel.is_cancelled() { Err(TuneError::OutOfTime) } else { Ok(()) }
    }

    fn say(&mut self, message: String) {
        (self.on_event)(Event::Said(message));
    }
}

impl Candidate {
    fn demonstrates(&self, case: usize) -> bool {
        self.changes.iter().any(|change| change.demonstrates(case))
    }
}

#[derive(Default, PartialEq, Eq)]
struct Loss {
    /// Fields and cells.
    wrong: usize,
    /// Documents that are right and fail their check.
    refused: usize,
}

impl Loss {
    fn weight(&self) -> usize {
        2 * self.wrong + self.refused
    }
}

impl Search {
    /// The loss of `own` on those of `cases` whose answers are not in the prompt of `latest`.
    fn loss(&self, own: &Candidate, latest: &Candidate, cases: &Range<usize>) -> Loss {
        let mut loss = Loss::default();
        for index in cases.clone().filter(|&index| !latest.demonstrates(index)) {
            let record = &own.records[index];
            let wrong: usize = self.cases[index].marks(record.answer()).iter().map(|mark| mark.wrong_values()).sum();
            loss.wrong += wrong;
            loss.refused += usize::from(wrong == 0 && !record.is_accepted());
        }
        loss
    }

    /// Whether `one` has fewer wrong values than `other` in the field or the list of `path`, in the drawn cases.
    fn has_fewer_wrong(&self, one: &Candidate, other: &Candidate, path: &FieldPath) -> bool {
        let wrong = |own: &Candidate| -> usize {
            let marks = self.drawn.clone().flat_map(|index| self.cases[index].marks(own.records[index].answer()));
            marks.filter(|mark| is_within(&path.pointer(), &mark.pointer)).map(|mark| mark.wrong_values()).sum()
        };
        wrong(one) < wrong(other)
    }

    fn compare(&self, before: Candidate, after: &Candidate) -> Vec<Comparison> {
        let entry = |name: &str, records| Contender { name: name.into(), runs: vec![records] };
        let entries = [entry("before", before.records), entry("after", after.records.clone())];
        let compare = |(cases, title): (&Range<usize>, &str)| {
            let members: Vec<_> = cases.clone().filter(|&index| !after.demonstrates(index)).collect();
            Comparison::new(title.into(), &after.task, &self.cases, &entries, &members)
        };
        [(&self.held_back, "Held back"), (&self.drawn, "Tuned on")].map(compare).into()
    }
}
