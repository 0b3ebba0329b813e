//! Labelled examples, and the span model that they teach.

mod figures;
mod labels;
mod lattice;
mod phrases;
mod reading;
mod scorer;
mod words;

use std::fmt;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) use labels::labels;
pub(crate) use reading::Reading;
use reading::{Covered, Example, Kind, Page, SpanModel};
use words::letters_and_digits;

use crate::document::Document;
use crate::shape::{FieldInfo, FieldKind, FieldPath, Locale};
use crate::task::Task;
use crate::text::sha256;

/// Part of the hash: raise it when probabilities or hints change, so that old gates are refused.
const REVISION: u32 = 1;
/// An example is read by a model that was fitted without its fold.
const FOLDS: usize = 10;
/// The features of this many words take about 500 MB.
const MAX_TOTAL_WORDS: usize = 2_000_000;

/// What labelled documents teach about where each field's value stands.
///
/// A task that has examples shows the model the likeliest values, and weighs each drafted value by its probability.
/// Its `Display` says which labels were not found and which fields are not covered.
pub struct Examples {
    documents: Vec<Document>,
    examples: Vec<Example>,
    /// The fold of each example, and of each text that an example has.
    folds: Vec<usize>,
    fold_of_text: FxHashMap<String, usize>,
    fields: Vec<Covered>,
    locale: Locale,
    model: SpanModel,
    fold_models: [OnceLock<SpanModel>; FOLDS],
    hash: String,
    remarks: Vec<String>,
}

/// Why nothing could be learned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExamplesError {
    #[error("no row has labels: give each row an `expected` object with the task's fields")]
    NoLabels,
    #[error("the examples teach no field of this task, so leave them out or mend their labels:\n{0}")]
    NothingCovered(String),
    #[error("the examples hold more than {MAX_TOTAL_WORDS} words: keep a few hundred varied documents")]
    TooLarge,
}

impl Examples {
    /// Learns from the documents that have `expected`. The result does not depend on their order.
    pub fn learn(task: &Task, documents: Vec<Document>) -> Result<Self, ExamplesError> {
        let (locale, rows) = (task.locale(), documents.len());
        let labels = labels(task, &documents);
        let mut labelled: Vec<_> =
            documents.into_iter().zip(labels).filter_map(|(document, labels)| Some((document, labels?))).collect();
        if labelled.is_empty() {
            return Err(ExamplesError::NoLabels);
        }
        labelled.sort_by_cached_key(|(document, labels)| (text_key(document), labels.to_string()));
        let mut words = 0;
        let pages = labelled.iter().map(|(document, _)| {
            let page = Page::new(&document.text, locale);
            words += page.word_count();
            if words > MAX_TOTAL_WORDS { Err(ExamplesError::TooLarge) } else { Ok(page) }
        });
        let pages = pages.collect::<Result<Vec<_>, _>>()?;

        let (fields, mut remarks) = survey(task, &labelled, &pages);
        if fields.is_empty() {
            return Err(ExamplesError::NothingCovered(remarks.join("\n")));
        }
        if rows > labelled.len() {
            remarks.push(format!("  rows without labels, left out: {}", rows - labelled.len()));
        }
        let example = |(page, (_, labels)): (Page, &(Document, Value))| Example {
            page,
            labels: fields.iter().map(|field| labels::label_at(labels, &field.path).cloned()).collect(),
        };
        let examples: Vec<_> = pages.into_iter().zip(&labelled).map(example).collect();
        let documents: Vec<_> = labelled.into_iter().map(|(document, _)| document).collect();

        let mut fold_of_text = FxHashMap::default();
        let fold = |document| {
            let next = fold_of_text.len() % FOLDS;
            *fold_of_text.entry(text_key(document)).or_insert(next)
        };
        let folds = documents.iter().map(fold).collect();
        let content = documents.iter().zip(&examples);
        let content: Vec<_> =
            content.map(|(document, example)| (document.text.replace('\r', ""), &example.labels)).collect();
        let hash = sha256(serde_json::json!([REVISION, content]).to_string());
        let model = SpanModel::fit(&fields, &examples.iter().collect::<Vec<_>>());
        let fold_models = Default::default();
        Ok(Self { documents, examples, folds, fold_of_text, fields, locale, model, fold_models, hash, remarks })
    }

    /// Changes whenever a text or a label does.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The labelled documents.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    pub(crate) fn covers(&self, path: &FieldPath) -> bool {
        self.fields.iter().any(|field| field.path == *path)
    }

    /// Scores a document's candidates. An example's own labels take no part in its reading.
    pub(crate) fn read(&self, document: &Document) -> Reading {
        let model = self.fold_of_text.get(&text_key(document)).map_or(&self.model, |&fold| {
            self.fold_models[fold].get_or_init(|| {
                let others = self.examples.iter().zip(&self.folds).filter(|(_, other)| **other != fold);
                SpanModel::fit(&self.fields, &others.map(|(example, _)| example).collect::<Vec<_>>())
            })
        });
        model.read(&self.fields, Page::new(&document.text, self.locale))
    }

    /// The hint that a document with this answer would get, for the demonstrations in a prompt.
    pub(crate) fn hint_for(&self, answer: &Value) -> String {
        let value = |field: &Covered| labels::label_at(answer, &field.path).cloned().unwrap_or_default();
        reading::hint(&reading::nest(self.fields.iter().map(|field| (&field.path, value(field)))))
    }
}

/// The same for two copies of a document that differ in spacing, case or punctuation.
pub(crate) fn text_key(document: &Document) -> String {
    sha256(letters_and_digits(&document.text))
}

/// The fields that the examples can teach, and a line for each thing that they cannot.
fn survey(task: &Task, labelled: &[(Document, Value)], pages: &[Page]) -> (Vec<Covered>, Vec<String>) {
    const IDS_SHOWN: usize = 10;
    let copied = task.copied_fields();
    let (mut covered, mut remarks) = (Vec::new(), Vec::new());
    for field in task.asked_fields().iter() {
        let kind = match kind_of(field, copied.iter().any(|other| other.path == field.path)) {
            Ok(kind) => kind,
            Err(reason) => {
                remarks.push(format!("  {}: not covered, as it is {reason}", field.path));
                continue;
            }
        };
        let (mut found, mut lost) = (0, Vec::new());
        for ((document, labels), page) in labelled.iter().zip(pages) {
            match labels::label_at(labels, &field.path).filter(|label| !label.is_null()) {
                Some(label) if page.find(kind, label).is_empty() => lost.push(document.id.as_str()),
                Some(_) => found += 1,
                None => {}
            }
        }
        if !lost.is_empty() {
            lost.sort_unstable();
            let more = if lost.len() > IDS_SHOWN { ", ..." } else { "" };
            let (ids, all) = (lost[..lost.len().min(IDS_SHOWN)].join(", "), found + lost.len());
            remarks.push(format!(
                "  {}: {} of {all} labels not found in their text: {ids}{more}",
                field.path,
                lost.len()
            ));
        }
        match found {
            0 if lost.is_empty() => {
                remarks.push(format!("  {}: not covered, as no example has a value for it", field.path))
            }
            _ if found < lost.len() => {
                remarks.push(format!("  {}: not covered, as most of its labels are not in the text", field.path));
            }
            _ => covered.push(Covered { path: field.path.clone(), pointer: field.path.pointer(), kind }),
        }
    }
    (covered, remarks)
}

fn kind_of(field: &FieldInfo, is_copied: bool) -> Result<Kind, &'static str> {
    match field.kind {
        _ if field.in_list => Err("a list or part of one"),
        FieldKind::Choice => Err("an enum"),
        FieldKind::Boolean => Err("a boolean"),
        FieldKind::Object | FieldKind::Any => Err("not of one scalar type"),
        _ if !is_copied => Err("not copied from the document"),
        FieldKind::Text => Ok(Kind::Phrase),
        FieldKind::Number => Ok(Kind::Number),
        FieldKind::Date => Ok(Kind::Date),
    }
}

impl fmt::Display for Examples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.fields.iter().map(|field| field.path.to_string()).collect();
        write!(formatter, "learned {} from {} examples", names.join(", "), self.documents.len())?;
        self.remarks.iter().try_for_each(|remark| write!(formatter, "\n{remark}"))
    }
}

impl fmt::Debug for Examples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Examples").field("hash", &self.hash).finish_non_exhaustive()
    }
}
