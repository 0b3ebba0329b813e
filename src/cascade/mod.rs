//! The way of one document: readers, draft, repair, reshape, check, and at most one escalation.

mod calls;
mod correction;
mod cover_note;
mod e_invoice;
mod first_tier;
mod job;
mod known_lists;
mod merge;
mod outage;
mod parts;
mod passages;
mod quoted;
mod repeats;
mod resume;
mod ruling;
mod scans;
mod second_reading;
#[cfg(feature = "cli")]
mod shared;
mod signs;
mod sorting;
mod tables;
#[cfg(all(feature = "local", feature = "remote"))]
mod tiers;
mod verdict;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use correction::{Correction, Spans};
pub use resume::Step;
pub(crate) use sorting::best_task;
#[cfg(all(feature = "local", feature = "remote"))]
pub use tiers::{PolicyError, Tiers};
pub use verdict::triage;

use self::job::Job;
use self::outage::Outage;
use self::verdict::Verdict;
use crate::document::Document;
use crate::lint::{Violation, rules};
#[cfg(all(feature = "local", feature = "remote"))]
pub use crate::model::tier::{Tier, TierError};
use crate::model::{Asked, Cancel, Model, ModelError};
pub use crate::parallel::for_each;
pub use crate::policy::Alert;
use crate::policy::budget::Budget;
use crate::policy::ledger::Need;
use crate::policy::off_site::OffSite;
use crate::policy::spending::Spending;
pub use crate::record::{Attempt, Decision, Field, Path, Record, Review, Settled, Setup, Source, Stage, Status};
use crate::store::Answers;
pub use crate::store::{Records, RunFile};
use crate::task::{Gate, GateError, Task};

/// A first tier, perhaps an upper one, and the budget between them. Share it across threads.
pub struct Cascade {
    first: Arc<dyn Model>,
    upper: Option<Arc<dyn Model>>,
    budget: Budget,
    spending: Arc<Spending>,
    journal: Option<Arc<dyn Answers>>,
    outage: Outage,
    off_site: OffSite,
    replies: tables::Replies,
    leanings: second_reading::Leanings,
    single_reading: bool,
    reads_whole: bool,
    is_calibrating: bool,
}

/// Knows whether an answer repeats that of an earlier document, which then need not go up.
pub(crate) trait Screen: std::fmt::Debug + Send + Sync {
    fn is_repeat(&self, task: &Task, answer: &serde_json::Value, violations: &[Violation]) -> bool;
}

/// Why a cascade cannot take documents of a task.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotReady {
    /// A tier cannot be loaded or reached.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The gate was calibrated for another run.
    #[error(transparent)]
    Gate(#[from] GateError),
}

/// How the first tier decodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// A free draft, then repair, then a reshape under the mask.
    #[default]
    Reshape,
    /// Under the mask from the first token.
    Constrained,
    /// A free draft and repair, with no reshape.
    Free,
}

/// Settings of one extraction.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How a draft of the wrong shape is treated.
    pub strategy: Strategy,
    /// Of the draft. Zero is greedy.
    pub temperature: f32,
    /// Decides the draws when the temperature is above zero.
    pub seed: u64,
    /// Stops the document's model calls.
    pub cancel: Cancel,
    /// Passes the first tier over if the policy lets the document go up.
    pub straight_up: bool,
    /// The calls of the document's earlier record, whose answers need not be paid for again.
    pub(crate) earlier: Vec<Attempt>,
    /// Names the document in the keys of its answers, which then outlast another spelling of its path.
    pub(crate) name: Option<serde_json::Value>,
    /// In place of the cascade's own.
    pub(crate) journal: Option<Arc<dyn Answers>>,
    /// How long the first tier may be down before that fails documents.
    pub(crate) outage_wait: Duration,
    pub(crate) screen: Option<Arc<dyn Screen>>,
    /// Whether the demonstrations are the user's documents, on trial, so that no prefix may be saved.
    pub(crate) tries_demonstrations: bool,
}

impl Cascade {
    /// A cascade with no upper tier: what `first` gets wrong fails.
    pub fn new(first: Arc<dyn Model>) -> Self {
        let (budget, spending, outage, off_site) = Default::default();
        Self {
            first,
            upper: None,
            budget,
            spending,
            journal: None,
            outage,
            off_site,
            replies: tables::Replies::default(),
            leanings: second_reading::Leanings::default(),
            single_reading: false,
            reads_whole: false,
            is_calibrating: false,
        }
    }

    /// Accepts the first tier's values without a second reading.
    pub fn single_reading(self) -> Self {
        Self { single_reading: true, ..self }
    }

    /// Shows the first tier all of a document, with its repeated lines, and not a long one's likeliest passages first.
    pub fn read_whole(self) -> Self {
        Self { reads_whole: true, ..self }
    }

    /// Takes the way that a gate will certify, and trusts no earlier record that took another.
    pub(crate) fn for_calibration(first: Arc<dyn Model>, reads_whole: bool) -> Self {
        Self { single_reading: true, reads_whole, is_calibrating: true, ..Self::new(first) }
    }

    /// Sends content failures to `upper`, as far as each task's [`Policy`](crate::task::Policy) allows.
    pub fn escalate_to(self, upper: Arc<dyn Model>) -> Self {
        Self { upper: Some(upper), ..self }
    }

    /// Notes each remote answer beside `run` before using it, and what is spent, so that a run that was killed neither
    /// pays for an answer again nor gets its spending cap anew.
    pub fn journal_in(self, run: Arc<RunFile>) -> Self {
        self.journal_of(&run)
    }

    pub(crate) fn journal_of(self, run: &RunFile) -> Self {
        let Some(payments) = run.payments() else { return self };
        Self { spending: Arc::new(Spending::in_store(payments.clone())), journal: Some(payments.clone()), ..self }
    }

    /// Receives the alerts that are otherwise logged through `tracing`.
    pub fn on_alert(mut self, handler: impl Fn(&Alert) + Send + Sync + 'static) -> Self {
        self.budget.on_alert = Box::new(handler);
        self
    }

    /// Shows each request for an off-site model to `preview`, and sends none.
    #[cfg(feature = "cli")]
    pub(crate) fn dry_run(mut self, preview: impl Fn(serde_json::Value) + Send + Sync + 'static) -> Self {
        self.off_site.preview = Some(Box::new(preview));
        self
    }

    /// The model that drafts.
    pub fn first_tier(&self) -> &Arc<dyn Model> {
        &self.first
    }

    /// The model that content failures go up to.
    pub fn upper_tier(&self) -> Option<&Arc<dyn Model>> {
        self.upper.as_ref()
    }

    /// How many documents to work on at once, so that remote calls overlap with local decoding.
    pub fn concurrency(&self) -> usize {
        self.first.concurrency() + self.upper.as_ref().map_or(0, |upper| upper.concurrency())
    }

    /// Loads the tiers, and checks that the gate of `task` is theirs. Without it, such a fault fails each document.
    pub fn ready(&self, task: &Task) -> Result<(), NotReady> {
        self.first.ready()?;
        self.ready_to_start(task)
    }

    /// As [`ready`](Self::ready), but under a gate the first tier is loaded only once a document needs it.
    pub(crate) fn ready_to_start(&self, task: &Task) -> Result<(), NotReady> {
        // A model with no weights at hand says why.
        if task.gate().is_none() || self.first.weights().is_empty() {
            self.first.ready()?;
        }
        self.upper.iter().try_for_each(|upper| upper.ready())?;
        if task.policy().redact && std::iter::once(&self.first).chain(&self.upper).any(|tier| tier.is_off_site()) {
            self.off_site.names.load().map_err(ModelError::Denied)?;
        }
        Ok(self.check_gate(task)?)
    }

    fn check_gate(&self, task: &Task) -> Result<(), GateError> {
        let Some(gate) = task.gate() else { return Ok(()) };
        if gate.passages && self.reads_whole {
            let calibrated = "on the passages of long documents".into();
            return Err(GateError::Mismatch { calibrated, running: "with --read-whole".into() });
        }
        gate.check_run(task, &*self.first)
    }

    /// Takes one document through the cascade. Every failure is a record, with its reasons.
    pub fn extract(&self, task: &Task, document: &Document) -> Record {
        self.extract_with(task, document, &Options::default())
    }

    /// As [`extract`](Self::extract), with a strategy, sampling or cancellation.
    pub fn extract_with(&self, task: &Task, document: &Document, options: &Options) -> Record {
        self.run(task, document, options, |job| {
            if document.text.trim().is_empty() {
                return Verdict::failed(Violation::new(rules::BAD_INPUT, "", "the document has no text"));
            }
            if let Some(verdict) = e_invoice::verdict(&job.judge) {
                job.is_from_xml = true;
                return verdict;
            }
            let Some(upper) = self.upper.as_deref() else { return job.first_tier() };
            if self.budget.goes_straight_up(task, upper, options.straight_up) {
                return job.escalate(upper, None);
            }
            let verdict = job.first_tier();
            let mut need = job.need(&verdict);
            if need != Need::None
                && let Some((screen, answer)) = options.screen.as_ref().zip(verdict.value.as_ref())
                && screen.is_repeat(task, answer, &verdict.violations)
            {
                need = Need::None;
            }
            match self.budget.admit(task, upper, need, &self.off_site) {
                Ok(true) => job.escalate(upper, Some(verdict)),
                Ok(false) => verdict,
                Err(capped) => verdict.with(capped),
            }
        })
    }

    /// Runs `steps` and writes the record. A panic fails the one document, not its batch.
    fn run(
        &self,
        task: &Task,
        document: &Document,
        options: &Options,
        steps: impl FnOnce(&mut Job<'_>) -> Verdict,
    ) -> Record {
        let mut attempts = Vec::new();
        let mut readers = Vec::new();
        let verdict = catch_unwind(AssertUnwindSafe(|| {
            let sorted = match sorting::sort(task, document) {
                Ok(sorted) => sorted,
                Err(violation) => return Verdict::failed(violation),
            };
            let mut job = Job::new(self, task, document, &sorted, options, &mut attempts);
            let verdict = steps(&mut job);
            readers = if job.is_from_xml { vec![crate::read::E_INVOICE.into()] } else { job.judge.readers() };
            sorted.restore(task, verdict)
        }));
        if !attempts.is_empty() {
            readers.push(crate::read::MODEL.into());
        }
        let verdict = verdict.unwrap_or_else(|_| {
            Verdict::failed(Violation::new(
                rules::INTERNAL_ERROR,
                "",
                "rightshape failed on this document; please report it",
            ))
        });
        Record { setup: Some(self.setup(task)), readers, ..verdict.into_record(task, document, attempts) }
    }

    fn setup(&self, task: &Task) -> Setup {
        Setup {
            model: self.first.name().to_owned(),
            model_hash: self.first.fingerprint(),
            examples_hash: task.examples().map(|examples| examples.hash().to_owned()),
            learned_hash: None,
            gate_hash: task.gate().map(Gate::hash),
            second_reading: self.can_read_twice(task).then_some(!self.single_reading),
            revision: Some(crate::read::REVISION),
            reads_whole: self.reads_whole,
        }
    }

    /// A gate has a bar of its own, and a chat's answer is not copied from a document.
    fn can_read_twice(&self, task: &Task) -> bool {
        let copies = task.linter().leaves.iter().any(|field| task.is_copied(field));
        // A program's own `Model` that asks to be judged, and no more, is left at that.
        let can_be_asked = self.asked() == Asked::WhenInDoubt || self.first.endpoint().is_some();
        can_be_asked && task.gate().is_none() && !task.is_chat() && copies
    }

    /// The user's own server costs nothing to ask, and is read like a model in this process.
    fn asked(&self) -> Asked {
        if self.first.is_own_server() { Asked::WhenInDoubt } else { self.first.asked() }
    }
}
