//! Labelled examples, and the models that they teach: spans for single values, and a tagger for rows.

mod alignment;
mod alike;
mod figures;
mod labels;
mod lattice;
mod page;
mod phrases;
mod reading;
mod rows;
mod scorer;
mod spans;
mod spelling;
mod survey;
mod symbols;
mod tagger;
mod tokens;

use std::fmt;
use std::sync::OnceLock;

pub(crate) use labels::labels;
use page::{Kind, Page};
use reading::FieldReading;
pub(crate) use reading::Reading;
use rightshape_base::text::sha256;
use rightshape_page::Layout;
use rows::RowModel;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use spans::Family;
pub(crate) use spelling::label_faults;
use survey::{Sample, survey};
use unicode_normalization::UnicodeNormalization;

use super::evidence::{agree, hints};
use super::table::of_rows;
use super::{EXAMPLES, Hint, Proposal};
use crate::document::Document;
use crate::lint::{List, Subject};
use crate::read::Brief;
use crate::shape::{FieldInfo, FieldPath};

/// An example is read by a model that was fitted without its fold.
const FOLDS: usize = 10;
/// What an example counts for if a model labelled it, as it repeats that model's mistakes.
const MODEL_LABELLED: f64 = 0.5;
/// The features of this many words take about 500 MB.
const MAX_TOTAL_WORDS: usize = 2_000_000;

/// What labelled documents teach about where each field's value stands.
///
/// A task that has examples reads each document with them, and weighs a language model's values against theirs.
/// Its `Display` says which labels were not found and which fields are not covered.
pub struct Examples {
    brief: Brief,
    documents: Vec<Document>,
    /// Each document's label for each covered field: `None` where it has none.
    labels: Vec<Vec<Option<Value>>>,
    /// Each document's whole answer.
    all_labels: Vec<Value>,
    templates: Vec<alike::Template>,
    /// For each covered list, in how many examples code reads the labelled rows.
    read_by_code: Vec<usize>,
    /// The fold of each example, and of each text that an example has.
    folds: Vec<usize>,
    fold_of_text: FxHashMap<String, usize>,
    fields: Vec<Covered>,
    models: Models,
    fold_models: [OnceLock<Models>; FOLDS],
    hash: String,
    former_hash: String,
    remarks: Vec<String>,
}

/// A field or a list that the examples teach.
struct Covered {
    path: FieldPath,
    method: Method,
}

enum Method {
    Field(Kind),
    /// A list of single values, each perhaps under a key.
    Values(Kind, Option<String>),
    Rows,
}

/// A training example.
struct Example<'a> {
    subject: &'a Subject<'a>,
    page: &'a Page,
    labels: &'a [Option<Value>],
}

struct Models {
    families: Vec<Family>,
    /// By the index of the covered field.
    rows: Vec<(usize, RowModel)>,
}

/// Why nothing could be learned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExamplesError {
    /// No row has an `expected` object.
    #[error("no row has labels: give each row an `expected` object with the task's fields")]
    NoLabels,
    /// No label could be found in its document. It holds a line for each field.
    #[error("the examples teach no field of this task, so leave them out or mend their labels:\n{0}")]
    NothingCovered(String),
    /// There is more text than can be learned from.
    #[error("the examples hold more than {MAX_TOTAL_WORDS} words: keep a few hundred varied documents")]
    TooLarge,
}

impl Examples {
    pub(crate) fn fit(brief: &Brief, documents: Vec<Document>) -> Result<Self, ExamplesError> {
        let rows = documents.len();
        let labels = labels(brief, &documents);
        if labels.iter().all(Option::is_none) {
            let faults = label_faults(brief, &documents);
            return Err(faults.into_iter().next().map_or(ExamplesError::NoLabels, ExamplesError::NothingCovered));
        }
        let mut labelled: Vec<_> =
            documents.into_iter().zip(labels).filter_map(|(document, labels)| Some((document, labels?))).collect();
        labelled.sort_by_cached_key(|(document, labels)| (text_key(document), labels.to_string()));
        let (documents, all_labels): (Vec<_>, Vec<_>) = labelled.into_iter().unzip();
        let mut words = 0;
        let mut pages = Vec::new();
        for document in &documents {
            pages.push(prepare(brief, document));
            words += pages[pages.len() - 1].1.words.words.len();
            if words > MAX_TOTAL_WORDS {
                return Err(ExamplesError::TooLarge);
            }
        }

        let samples = documents.iter().zip(&all_labels).zip(&pages);
        let samples = samples.map(|((document, labels), (subject, page))| Sample {
            document,
            labels,
            layout: &subject.layout,
            page,
        });
        let (fields, mut remarks) = survey(brief, &samples.collect::<Vec<_>>());
        if fields.is_empty() {
            return Err(ExamplesError::NothingCovered(remarks.join("\n")));
        }
        if rows > documents.len() {
            remarks.push(format!("  rows without labels, left out: {}", rows - documents.len()));
        }
        let covered = |all: &Value| fields.iter().map(|field| labels::label_at(all, &field.path).cloned()).collect();
        let labels: Vec<Vec<_>> = all_labels.iter().map(covered).collect();
        let models = Models::fit(brief, &fields, pages.iter().zip(&labels));
        let template = |((subject, page), labels): (&(Subject<'_>, Page), &Vec<_>)| {
            alike::Template::new(&subject.layout, page, &fields, labels)
        };
        let templates = pages.iter().zip(&labels).map(template).collect();
        let read_by_code = (0..fields.len()).map(|index| {
            let Some(list) = list_at(brief, &fields[index].path) else { return 0 };
            let is_read = |((subject, _), labels): &(&(Subject<'_>, Page), &Vec<Option<Value>>)| {
                let rows = super::rows(list, &brief.linter, subject);
                rows.zip(labels[index].as_ref()).is_some_and(|(rows, label)| agree(&rows.value, label))
            };
            pages.iter().zip(&labels).filter(is_read).count()
        });
        let read_by_code = read_by_code.collect();
        drop(pages);

        let mut fold_of_text = FxHashMap::default();
        let fold = |document| {
            let next = fold_of_text.len() % FOLDS;
            *fold_of_text.entry(text_key(document)).or_insert(next)
        };
        let folds = documents.iter().map(fold).collect();
        let content = documents.iter().zip(&labels);
        let content = content.map(|(document, labels)| json!([document.text.replace('\r', ""), labels]));
        let hash = sha256(json!([1, content.collect::<Vec<_>>()]).to_string());
        let is_single =
            |field: &&Covered| matches!(field.method, Method::Field(Kind::Phrase | Kind::Number | Kind::Date));
        let singles: Vec<_> = fields.iter().filter(is_single).map(|field| &field.path).collect();
        let former_hash = crate::migration::examples_hash(&documents, &labels::as_given(brief, &documents), &singles);
        let (brief, fold_models) = (brief.clone(), Default::default());
        Ok(Self {
            brief,
            documents,
            all_labels,
            labels,
            templates,
            read_by_code,
            folds,
            fold_of_text,
            fields,
            models,
            fold_models,
            hash,
            former_hash,
            remarks,
        })
    }

    /// Changes whenever a text or a label does.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The hash that runs of an earlier release hold.
    pub(crate) fn former_hash(&self) -> &str {
        &self.former_hash
    }

    /// The labelled documents.
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// Whether a model gave some of the labels, so that they may repeat its mistakes.
    #[cfg(feature = "cli")]
    pub(crate) fn are_model_labelled(&self) -> bool {
        self.documents.iter().any(|document| document.is_model_labelled)
    }

    pub(crate) fn covers(&self, path: &FieldPath) -> bool {
        self.fields.iter().any(|field| path.starts_with(&field.path))
    }

    /// Reads a document, given what the other readers propose. An example's own labels take no part in its reading,
    /// though they stand for the document unless it is being scored.
    pub(crate) fn read(&self, subject: &Subject<'_>, hints: &[(&FieldInfo, Option<Hint>)]) -> Reading {
        let layout = &subject.layout;
        let fold = self.fold_of_text.get(&key_of(layout.text)).copied();
        let models = fold.map_or(&self.models, |fold| self.without_fold(fold));
        let page = Page::new(layout, hints);
        let mut fields = Vec::new();
        let mut add = |index: usize, proposal: Proposal, scores| {
            let (path, read_by_code) = (self.fields[index].path.clone(), self.read_by_code[index]);
            fields.push((index, FieldReading { path, proposal, scores, read_by_code }));
        };
        let as_rows = |index: usize, rows, probability| {
            Some(of_rows(
                EXAMPLES,
                list_at(&self.brief, &self.fields[index].path)?,
                &self.brief.linter,
                rows,
                probability,
            ))
        };
        for (index, scores) in models.families.iter().flat_map(|family| family.score(&page, layout)) {
            match &self.fields[index].method {
                Method::Field(kind) => {
                    let best = spans::best(kind, &scores, &page, layout);
                    let proposal = Proposal::new(EXAMPLES, best.value, best.probability);
                    add(index, best.place.into_iter().fold(proposal, Proposal::at), Some((kind.clone(), scores)));
                }
                Method::Values(kind, _) => {
                    let (values, probability) = spans::best_list(kind, &scores, &page, layout);
                    let rows =
                        values.into_iter().map(|choice| vec![Some((choice.value, choice.place.unwrap_or_default()))]);
                    as_rows(index, rows.collect(), probability)
                        .into_iter()
                        .for_each(|proposal| add(index, proposal, None));
                }
                Method::Rows => {}
            }
        }
        for (index, model) in &models.rows {
            let Some(list) = list_at(&self.brief, &self.fields[*index].path) else { continue };
            let (rows, probability) = model.read(list, &self.brief.linter, &page, layout);
            as_rows(*index, rows, probability).into_iter().for_each(|proposal| add(*index, proposal, None));
        }
        fields.sort_by_key(|(index, _)| *index);
        let fields = fields.into_iter().map(|(_, field)| field).collect();

        let others: Vec<_> = (0..self.documents.len()).filter(|&index| Some(self.folds[index]) != fold).collect();
        let aligned = others.iter().map(|&index| (&self.templates[index], &self.labels[index]));
        let alike = alike::carry(aligned, &self.fields, layout);
        let worth = |&index: &usize| if self.documents[index].is_model_labelled { MODEL_LABELLED } else { 1.0 };
        let corrected = if fold.is_some() && !subject.is_scored { self.labels_of(layout.text) } else { None };
        let mut reading = Reading { page, fields, count: others.iter().map(worth).sum(), alike, corrected };
        reading.tie_units(layout);
        reading
    }

    /// What a person gave for the example that has this text.
    fn labels_of(&self, text: &str) -> Option<Value> {
        let is_it = |own: &Document| !own.is_model_labelled && own.text.split_whitespace().eq(text.split_whitespace());
        Some(self.all_labels[self.documents.iter().position(is_it)?].clone())
    }

    fn without_fold(&self, fold: usize) -> &Models {
        self.fold_models[fold].get_or_init(|| {
            let others: Vec<_> = (0..self.documents.len()).filter(|&index| self.folds[index] != fold).collect();
            let pages: Vec<_> = others.iter().map(|&index| prepare(&self.brief, &self.documents[index])).collect();
            Models::fit(&self.brief, &self.fields, pages.iter().zip(others.iter().map(|&index| &self.labels[index])))
        })
    }

    /// The covered part of `answer`: the hint of a demonstration in a prompt.
    pub(crate) fn covered_values(&self, answer: &Value) -> Value {
        let value = |field: &Covered| labels::label_at(answer, &field.path).cloned().unwrap_or_default();
        reading::nest(self.fields.iter().map(|field| (&field.path, value(field))))
    }
}

impl Models {
    fn fit<'a>(
        brief: &Brief,
        fields: &[Covered],
        labelled: impl Iterator<Item = (&'a (Subject<'a>, Page), &'a Vec<Option<Value>>)>,
    ) -> Self {
        let examples: Vec<_> = labelled.map(|((subject, page), labels)| Example { subject, page, labels }).collect();
        let examples: Vec<_> = examples.iter().collect();
        let tables = fields.iter().enumerate().filter(|(_, field)| matches!(field.method, Method::Rows));
        let rows = tables
            .filter_map(|(index, field)| Some((index, RowModel::fit(list_at(brief, &field.path)?, index, &examples))));
        Self { rows: rows.collect(), families: Family::fit_all(fields, &examples) }
    }
}

impl Covered {
    fn kind(&self) -> Option<&Kind> {
        match &self.method {
            Method::Field(kind) | Method::Values(kind, _) => Some(kind),
            Method::Rows => None,
        }
    }

    /// The values in the label of a list of single values.
    fn listed<'v>(&self, label: &'v Value) -> impl Iterator<Item = &'v Value> {
        let key = if let Method::Values(_, key) = &self.method { key.clone() } else { None };
        let items = label.as_array().into_iter().flatten();
        items.map(move |item| key.as_ref().map_or(item, |key| &item[key])).filter(|value| !value.is_null())
    }
}

impl Example<'_> {
    fn layout(&self) -> &Layout<'_> {
        &self.subject.layout
    }
}

fn list_at<'t>(brief: &'t Brief, path: &FieldPath) -> Option<&'t List> {
    brief.linter.lists.iter().find(|list| list.path == *path)
}

/// A document with the features of what the other readers propose for it.
fn prepare<'a>(brief: &'a Brief, document: &'a Document) -> (Subject<'a>, Page) {
    let subject = brief.subject(document);
    let page = Page::new(&subject.layout, &hints(brief, &subject));
    (subject, page)
}

/// The same for two copies of a document that differ in spacing, case or punctuation.
pub(crate) fn text_key(document: &Document) -> String {
    key_of(&document.text)
}

/// The examples are sorted by this key before they are hashed, so stored hashes rest on how it folds letters.
fn key_of(text: &str) -> String {
    sha256(text.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>())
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
