//! A task: the schema, the prompt and the rules, under one version and hash.

#[cfg(feature = "cli")]
pub(crate) mod chat;
mod conversation;
mod coverage;
mod file;
#[cfg(feature = "cli")]
mod form;
mod gate;
mod guidance;
mod key_order;
mod load;
mod packs;
mod policy;
mod prompt;
mod rules;
#[cfg(feature = "cli")]
mod source;
#[cfg(feature = "cli")]
mod starter;
mod stored;

use std::sync::Arc;

pub use coverage::FieldCoverage;
pub use gate::{Gate, GateError};
pub use policy::{Disclosure, Policy};
use rightshape_page::kinds::Kind;
use rightshape_page::table::Role;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
#[cfg(feature = "cli")]
pub(crate) use source::TaskSource;
#[cfg(feature = "cli")]
pub(crate) use starter::{schema_of_fields, schema_of_sample, starter_toml};
pub(crate) use stored::StoredTask;

use crate::ErrorKind;
use crate::document::Document;
use crate::lint::{Findings, Linter, Subject, Violation};
use crate::read::Brief;
pub use crate::read::examples::{Examples, ExamplesError};
#[doc(hidden)]
pub use crate::read::{Arbiter, Hearing};
use crate::shape::{Answer, FieldInfo, FieldPath, Locale, Outline, RepairError};

/// What to extract, and what makes an answer right. Clones are cheap.
#[derive(Clone)]
pub struct Task {
    definition: Arc<Definition>,
    id: TaskId,
    brief: Brief,
    policy: Policy,
    own_rules: Vec<(String, OwnRule)>,
    examples: Option<Arc<Examples>>,
    gate: Option<Arc<Gate>>,
    conversation: Option<Arc<conversation::Conversation>>,
}

type OwnRule = Arc<dyn Fn(&Value, &Document) -> Vec<(String, String)> + Send + Sync>;

/// What loading fixed.
struct Definition {
    schema: Value,
    instructions: Option<String>,
    /// The field list of every prompt.
    fields: String,
    demonstrations: Vec<prompt::Demonstration>,
    judgment: Option<FieldPath>,
    kinds: Vec<Kind>,
    key_fields: Vec<FieldPath>,
    max_tokens: usize,
    transcript_schema: Arc<Value>,
    answer_schema: Arc<Value>,
    fingerprint: String,
    former_fingerprints: Vec<&'static str>,
    /// The `task.toml`, and the folder that its paths start from.
    file: (toml::Table, std::path::PathBuf),
    own_packs: packs::OwnPacks,
}

/// Names a task's schema, prompt and rules together.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskId {
    /// As the task's file gives it, or the schema's file name.
    pub name: String,
    /// As the task's file gives it.
    pub version: String,
    /// Changes whenever the schema, the prompt or a rule does.
    pub hash: String,
}

/// A task that cannot be used: the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct TaskError {
    kind: ErrorKind,
    message: String,
}

impl TaskError {
    fn invalid(message: String) -> Self {
        Self { kind: ErrorKind::Invalid, message }
    }

    fn of(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Task {
    fn new(definition: Definition, name: &str, version: String, brief: Brief, policy: Policy) -> Self {
        let id = TaskId { name: name.to_owned(), version, hash: String::new() };
        Self {
            definition: Arc::new(definition),
            id,
            brief,
            policy,
            own_rules: Vec::new(),
            examples: None,
            gate: None,
            conversation: None,
        }
        .rehashed()
    }

    fn rehashed(mut self) -> Self {
        self.id.hash = self.hash_with(&self.definition.fingerprint, self.locale());
        self
    }

    fn hash_with(&self, fingerprint: &str, locale: Locale) -> String {
        let own_rules: Vec<_> = self.own_rules.iter().map(|(name, _)| name).collect();
        rightshape_base::text::sha256(
            json!([fingerprint, self.system_prompt(), locale, own_rules, self.brief.grounds]).to_string(),
        )
    }

    /// What records name the task by.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// Whether `hash` is this task's, or one that this ready task had in an earlier release.
    pub(crate) fn had_hash(&self, hash: &str) -> bool {
        let former_locale = crate::migration::task_locale(&self.id.name, self.locale());
        self.id.hash == hash
            || self.definition.former_fingerprints.iter().any(|former| self.hash_with(former, former_locale) == hash)
    }

    /// Whether `hash` is this task's before a program added rules of its own, which only refuse more.
    pub(crate) fn adds_rules_to(&self, hash: &str) -> bool {
        !self.own_rules.is_empty() && Self { own_rules: Vec::new(), ..self.clone() }.rehashed().had_hash(hash)
    }

    /// The JSON Schema of its answers.
    pub fn schema(&self) -> &Value {
        &self.definition.schema
    }

    /// How it reads numbers and dates that read two ways.
    pub fn locale(&self) -> Locale {
        self.brief.locale
    }

    /// The same task, reading by `locale`.
    pub fn with_locale(self, mut locale: Locale) -> Self {
        locale.packs = self.linter().packs;
        Self { brief: Brief { locale, ..self.brief }, ..self }.rehashed()
    }

    /// Its caps, and what may leave the site.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The same task under `policy`. It fails if the policy's values cannot be used.
    pub fn with_policy(self, policy: Policy) -> Result<Self, TaskError> {
        policy.validate().map_err(TaskError::invalid)?;
        Ok(Self { policy, ..self })
    }

    /// Reads each document with what `examples` teach, and weighs each answer against that.
    pub fn with_examples(self, examples: Examples) -> Self {
        Self { examples: Some(Arc::new(examples)), ..self }
    }

    /// Decides with other weights than the shipped ones: for the benchmark that fits and scores them.
    #[doc(hidden)]
    pub fn with_arbiter(self, arbiter: Arbiter) -> Self {
        Self { brief: Brief { arbiter, ..self.brief }, ..self }
    }

    /// The examples that it has learned from.
    pub fn examples(&self) -> Option<&Examples> {
        self.examples.as_deref()
    }

    /// Fails the first tier's answers below the gate's threshold. A cascade whose first tier, task or examples are
    /// not the gate's own fails every document; [`Gate::check`] says so beforehand.
    pub fn with_gate(self, gate: Gate) -> Self {
        Self { gate: Some(Arc::new(gate)), ..self }
    }

    /// The gate that its answers must pass.
    pub fn gate(&self) -> Option<&Gate> {
        self.gate.as_deref()
    }

    /// Drops the demand that values stand in the document, for answers that are not extracted from it.
    pub fn without_grounding(self) -> Self {
        Self { brief: Brief { grounds: false, ..self.brief }, ..self }.rehashed()
    }

    /// Adds a rule written in Rust. It sees every normalised answer, valid or not, and returns a JSON Pointer and a
    /// message for each violation. Only `name` goes into the task's hash, so change it when the rule changes.
    ///
    /// ```
    /// let task = rightshape::Task::load("receipt")?.with_rule("over_limit", |answer, _document| {
    ///     let is_over = answer["total"].as_f64().is_some_and(|total| total > 500.0);
    ///     is_over.then(|| ("/total".into(), "over the expense limit".into())).into_iter().collect()
    /// });
    /// let answer = r#"{"company": "A", "date": "2031-01-02", "address": "B", "total": 900}"#;
    /// assert_eq!(rightshape::triage(&task, answer, None).violations[0].rule, "over_limit");
    /// # Ok::<(), rightshape::task::TaskError>(())
    /// ```
    pub fn with_rule(
        mut self,
        name: impl Into<String>,
        rule: impl Fn(&Value, &Document) -> Vec<(String, String)> + Send + Sync + 'static,
    ) -> Self {
        self.own_rules.push((name.into(), Arc::new(rule)));
        self.rehashed()
    }

    pub(crate) fn linter(&self) -> &Linter {
        &self.brief.linter
    }

    pub(crate) fn brief(&self) -> &Brief {
        &self.brief
    }

    pub(crate) fn outline(&self) -> &Outline {
        &self.linter().outline
    }

    pub(crate) fn asked_fields(&self) -> Vec<FieldInfo> {
        self.brief.asked_fields()
    }

    /// The asked fields that must stand in the document.
    pub(crate) fn copied_fields(&self) -> Vec<FieldInfo> {
        self.linter().leaves.iter().filter(|field| self.is_copied(field)).cloned().collect()
    }

    pub(crate) fn is_copied(&self, field: &FieldInfo) -> bool {
        self.brief.is_copied(field)
    }

    /// A field whose value is a decision, which reshaping must not make for the model.
    pub(crate) fn judgment(&self) -> Option<&FieldPath> {
        self.definition.judgment.as_ref()
    }

    /// The kinds of document that it takes, the most its own first. Empty if it takes any.
    pub(crate) fn kinds(&self) -> &[Kind] {
        &self.definition.kinds
    }

    /// The fields that together tell one document from another.
    pub(crate) fn key_fields(&self) -> &[FieldPath] {
        &self.definition.key_fields
    }

    /// The fields outside lists that are copied from a document's total or its amount due.
    pub(crate) fn totals(&self) -> impl Iterator<Item = &FieldPath> {
        let role = |field: &FieldInfo| self.linter().roles.get(&field.path)?.sum();
        let is_total = move |field: &&FieldInfo| {
            !field.in_list && self.is_copied(field) && matches!(role(field), Some(Role::Total | Role::Due))
        };
        self.linter().leaves.iter().filter(is_total).map(|field| &field.path)
    }

    /// Whether an answer is about one invoice, receipt or the like, so that a file with two has no answer.
    pub(crate) fn reads_business_documents(&self) -> bool {
        !self.is_chat() && (!self.kinds().is_empty() || self.totals().next().is_some())
    }

    /// Whether the prompt is a caller's conversation, which cannot be read in parts.
    pub(crate) fn is_chat(&self) -> bool {
        self.brief.is_chat
    }

    pub(crate) fn max_tokens(&self) -> usize {
        self.definition.max_tokens
    }

    /// What reshaping decodes under.
    pub(crate) fn transcript_schema(&self) -> Arc<Value> {
        self.definition.transcript_schema.clone()
    }

    /// What a model that reads the document decodes under.
    pub(crate) fn answer_schema(&self) -> Arc<Value> {
        self.definition.answer_schema.clone()
    }

    pub(crate) fn subject<'a>(&'a self, document: &'a Document) -> Subject<'a> {
        self.brief.subject(document)
    }

    pub(crate) fn read(&self, text: &str, subject: &Subject<'_>) -> Result<Answer, RepairError> {
        match self.brief.parse(text, subject) {
            // `I will not call {…}.` is no call.
            Ok(answer) if answer.is_quoted && self.judgment().is_some() => Err(RepairError::Ambiguous),
            Err(error @ RepairError::Unreadable) => {
                self.conversation.as_ref().and_then(|conversation| conversation.abstention(text)).ok_or(error)
            }
            other => other,
        }
    }

    /// The content check.
    pub(crate) fn check(&self, answer: &Answer, document: &Document, subject: &Subject<'_>) -> Findings {
        let mut findings = self.linter().check(answer, subject);
        for (name, rule) in &self.own_rules {
            let broken = rule(&findings.value, document);
            findings
                .violations
                .extend(broken.into_iter().map(|(pointer, message)| Violation::of_content(name, pointer, message)));
        }
        findings
    }

    /// An answer as the model is asked for it.
    pub(crate) fn without_computed(&self, answer: &Value) -> Value {
        let mut answer = answer.clone();
        self.linter().computed.iter().for_each(|field| field.set(&mut answer, |_, _| None));
        answer
    }

    pub(crate) fn normalise(&self, labels: &Value, document: &Document) -> Value {
        self.brief.normalise(labels, document)
    }
}

impl Examples {
    /// Learns from the documents that have `expected`. The result does not depend on their order.
    pub fn learn(task: &Task, documents: Vec<Document>) -> Result<Self, ExamplesError> {
        Self::fit(task.brief(), documents)
    }
}

impl std::fmt::Debug for Task {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Task").field("id", &self.id).finish_non_exhaustive()
    }
}
