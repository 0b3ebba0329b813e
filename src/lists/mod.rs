//! Ties a task's lists to the grids of a document. The model names, and code copies.
//!
//! | Step | File |
//! |---|---|
//! | The grids with one header are one table, with a source for each thing that a member can be | `table` |
//! | Which table a list means, and which source each member is | `choice`, `naming` |
//! | What the headings leave open goes to the model, as a [`Question`] | `questions` |
//! | The cells become values, and the rows a list | `entries`, `signs`, `copy`, `items` |
//! | An answer from any tier is held against the table that has its rows | `held` |

mod choice;
mod copy;
mod entries;
mod held;
mod items;
mod naming;
mod questions;
mod signs;
mod table;
mod wishes;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use held::hold;
pub(crate) use questions::{Answers, Question, Reply};
use rightshape_page::{Layout, strict};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::lint::{Linter, List, Subject};
use crate::shape::{FieldPath, same_value};

/// A list as code copies it from its table.
#[derive(Debug)]
pub(crate) struct Copied {
    pub value: Value,
    /// Where its scalars stand, by JSON Pointer from the list.
    pub places: Vec<(String, Range<usize>)>,
    /// Where each of its rows stands.
    pub rows: Vec<Range<usize>>,
    /// Why it may be wrong, in words for a person.
    pub doubt: Option<String>,
    /// Whether it is no more than a guess that the list means this table, or these columns.
    pub is_guess: bool,
    /// Whether a column adds up to a figure that is printed outside its rows.
    pub adds_up: bool,
    /// For each member, whether a heading or the model names its column.
    pub is_named: Vec<bool>,
}

impl Copied {
    /// Whether `list` has the same values. Null is the same as no member.
    pub fn is(&self, list: &Value) -> bool {
        is_same(&self.value, list)
    }

    /// Whether it has too many cells for a small model to copy as a second reading: about a minute of its writing.
    pub fn is_long(&self) -> bool {
        const MOST_CELLS: usize = 100;
        self.places.len() > MOST_CELLS && !self.is_guess
    }
}

fn is_same(copied: &Value, given: &Value) -> bool {
    match (copied, given) {
        (Value::String(a), Value::String(b)) => strict(a) == strict(b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => a.keys().chain(b.keys()).all(|key| is_same(&copied[key], &given[key])),
        _ => same_value(copied, given),
    }
}

/// What is known of one document's lists. Each is copied once.
#[derive(Default)]
pub(crate) struct Copies(RefCell<FxHashMap<FieldPath, Option<Arc<Copied>>>>);

/// One list, and the document that it is read from.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    list: &'a List,
    linter: &'a Linter,
    layout: &'a Layout<'a>,
}

impl<'a> Wanted<'a> {
    /// `None` unless all the list's values are printed ones.
    fn new(list: &'a List, linter: &'a Linter, subject: &'a Subject<'a>) -> Option<Self> {
        let is_printed = list.members.iter().all(|member| linter.needs_grounding(&member.field.path));
        let wanted = Self { list, linter, layout: subject.document()? };
        (is_printed && !list.members.is_empty() && wanted.nesting().is_some()).then_some(wanted)
    }
}

/// `list` as the headings give it, or as it was last copied with the model's help.
pub(crate) fn copied(list: &List, linter: &Linter, subject: &Subject<'_>) -> Option<Arc<Copied>> {
    let known = subject.copies.0.borrow().get(&list.path).cloned();
    known.unwrap_or_else(|| copy_asking(list, linter, subject, &mut |_| None))
}

/// Copies `list`, and asks about what the headings leave open.
pub(crate) fn copy_asking(
    list: &List,
    linter: &Linter,
    subject: &Subject<'_>,
    answers: Answers<'_>,
) -> Option<Arc<Copied>> {
    let copied = Wanted::new(list, linter, subject).and_then(|wanted| wanted.copy(answers)).map(Arc::new);
    subject.copies.0.borrow_mut().insert(list.path.clone(), copied.clone());
    copied
}
