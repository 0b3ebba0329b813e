//! What a clerk does before reading a file: finds the one document in it, and sees that it is the task's kind.

use std::collections::BTreeMap;

use rightshape_page::kinds::Kind;
use rightshape_page::table::{Column, Role};
use rightshape_page::{loose, loose_words, name_as_phrase};
use serde_json::Value;

use super::Field;
use super::verdict::{Judge, Verdict};
use crate::document::{Document, Piece, is_paid_at_a_till};
use crate::lint::{Violation, rules};
use crate::shape::{FieldKind, FieldPath};
use crate::task::Task;

/// The share of a task's fields that a document with no title must show signs of, to be taken for the task's.
const LEAST_FIT: f64 = 0.3;

/// The document that a task is to read.
#[derive(Default)]
pub(super) struct Sorted {
    /// If that is only a part of the file: the part, and the character at which it starts.
    pub part: Option<(Document, usize)>,
    /// Its amounts are owed to the buyer, and the task has no other way to say so than their sign.
    pub is_credit: bool,
    note: Option<String>,
}

/// A task with no total and no `kinds`, such as one for letters, reads any file whole.
pub(super) fn sort(task: &Task, document: &Document) -> Result<Sorted, Violation> {
    let entries = document.entries().len();
    if entries > 1 {
        return Err(several(format!("the file holds {entries} files or messages; send them one by one")));
    }
    if !task.reads_business_documents() || document.text.is_empty() {
        return Ok(Sorted::default());
    }
    let (mut taken, others): (Vec<_>, Vec<_>) =
        document.business_pieces().into_iter().partition(|piece| takes(task, piece));
    if taken.len() > 1 {
        taken.retain(|piece| !piece.is_cover);
    }
    let piece = match (&taken[..], others.first()) {
        ([piece], _) => piece,
        ([], None) => {
            return Ok(Sorted { part: document.without_mail_date().map(|part| (part, 0)), ..Sorted::default() });
        }
        ([], Some(other)) => {
            let message = format!("it is {}, which the task `{}` does not take", describe(other), task.id().name);
            return Err(Violation::new(rules::WRONG_KIND, "", message));
        }
        // An e-invoice may come with its print beside it.
        ([first, rest @ ..], _) if rest.iter().all(|other| is_same(first, other)) => {
            taken.iter().find(|piece| document.e_invoice_in(&piece.range).is_some()).unwrap_or(first)
        }
        _ => {
            let named: Vec<_> = taken.iter().take(5).map(describe).collect();
            let count = taken.len();
            return Err(several(format!(
                "the file holds {count} documents ({}); run it with --split",
                named.join(", ")
            )));
        }
    };
    let is_credit = piece.title.as_ref().is_some_and(|title| title.kind == Kind::CreditNote) && !can_mark_credit(task);
    if piece.is_cover {
        let cover = document.parts(std::slice::from_ref(&piece.range), true).remove(0);
        return Ok(Sorted { part: Some((cover.without_mail_date().unwrap_or(cover), 0)), is_credit, note: None });
    }
    if piece.range == (0..document.text.len()) {
        return Ok(Sorted { is_credit, ..Sorted::default() });
    }
    let start = document.text[..piece.range.start].chars().count();
    let note = format!("only {} was read, from character {start} on", describe(piece));
    Ok(Sorted {
        part: document.parts(std::slice::from_ref(&piece.range), true).pop().map(|part| (part, start)),
        is_credit,
        note: Some(note),
    })
}

fn several(message: String) -> Violation {
    Violation::new(rules::SEVERAL_DOCUMENTS, "", message)
}

fn takes(task: &Task, piece: &Piece) -> bool {
    task.kinds().is_empty() || piece.title.as_ref().is_none_or(|title| task.kinds().contains(&title.kind))
}

fn is_same(one: &Piece, other: &Piece) -> bool {
    let name = |piece: &Piece| piece.title.as_ref().and_then(|title| Some((title.kind, loose(title.number.as_ref()?))));
    name(one).is_some() && name(one) == name(other) && one.member != other.member
}

fn describe(piece: &Piece) -> String {
    match &piece.title {
        Some(title) => {
            format!("{}{}", title.kind, title.number.as_ref().map(|number| format!(" {number}")).unwrap_or_default())
        }
        None => "a document with no title".into(),
    }
}

/// Whether the schema has a flag or a choice for credit notes, or is for nothing else.
fn can_mark_credit(task: &Task) -> bool {
    let says_credit = |text: &str| loose(text).contains("credit") && !loose(text).contains("card");
    let marks = task.linter().leaves.iter().any(|field| match field.kind {
        FieldKind::Boolean => field.path.0.iter().any(|name| says_credit(name)),
        _ => task.outline()[field.shape]
            .choices()
            .filter_map(Value::as_str)
            .any(|own| Kind::named(own) == Some(Kind::CreditNote)),
    });
    marks || Kind::named(&task.id().name) == Some(Kind::CreditNote)
}

impl Sorted {
    pub fn document<'a>(&'a self, whole: &'a Document) -> &'a Document {
        self.part.as_ref().map_or(whole, |(part, _)| part)
    }

    /// Puts the fields of a record in terms of the part.
    pub fn narrow(&self, fields: &mut BTreeMap<String, Field>) {
        let start = self.part.as_ref().map_or(0, |(_, start)| *start);
        fields
            .values_mut()
            .flat_map(|field| &mut field.span)
            .flatten()
            .for_each(|offset| *offset = offset.saturating_sub(start));
    }

    /// Puts a verdict on the part in terms of the file, and gives a credit note's amounts their sign.
    pub fn restore(&self, task: &Task, mut verdict: Verdict) -> Verdict {
        if let Some((_, start)) = &self.part {
            let spans = verdict.fields.values_mut().flat_map(|field| &mut field.span).flatten();
            spans.for_each(|offset| *offset += start);
        }
        verdict.notes.extend(self.note.clone());
        if let Some(value) =
            verdict.value.as_mut().filter(|value| self.is_credit && total(task, value).is_some_and(|total| total > 0.0))
        {
            negate(task, value, |_| true);
            verdict.notes.push("it is a credit note, so its amounts are negative".into());
            let faults = task.linter().validate(value);
            verdict.violations.extend(faults.into_iter().filter(|fault| fault.rule == rules::OUT_OF_RANGE));
        }
        verdict
    }
}

pub(super) fn total(task: &Task, answer: &Value) -> Option<f64> {
    task.totals().find_map(|path| answer.pointer(&path.pointer())?.as_f64())
}

/// Turns the sign of each sum and of each row's amount that `is_due`. Quantities and prices stay as they are printed.
pub(super) fn negate(task: &Task, answer: &mut Value, is_due: impl Fn(&Value) -> bool) {
    let linter = task.linter();
    let is_sum = |path: &&FieldPath| {
        linter.captions.field(path).and_then(|field| field.role).is_some_and(|role| role != Role::Count)
    };
    let sums = linter.leaves.iter().filter(|field| !field.in_list).map(|field| &field.path).filter(is_sum);
    let rows = linter.lists.iter().filter_map(|list| Some(&list.member(Column::Amount)?.field.path));
    let pointers: Vec<_> =
        sums.chain(rows).flat_map(|path| path.select(answer, "")).map(|(pointer, _)| pointer).collect();
    for pointer in pointers {
        let Some(amount) = answer.pointer_mut(&pointer).filter(|amount| is_due(amount)) else { continue };
        match (amount.as_i64(), amount.as_f64()) {
            (Some(whole), _) => *amount = whole.saturating_neg().into(),
            (None, Some(number)) if number != 0.0 => *amount = (-number).into(),
            _ => {}
        }
    }
}

/// The task that `document` fits best, if it fits any. One that holds several goes to a task that says so.
pub(crate) fn best_task<'a>(tasks: &[&'a Task], document: &Document) -> Result<&'a Task, Violation> {
    let pieces = document.business_pieces();
    let mut outcomes = pieces.iter().map(|piece| best_for(tasks, document, Some(piece)));
    let first = outcomes.next().unwrap_or_else(|| best_for(tasks, document, None));
    first.or_else(|none| outcomes.find(Result::is_ok).unwrap_or(Err(none)))
}

fn best_for<'a>(tasks: &[&'a Task], document: &Document, piece: Option<&Piece>) -> Result<&'a Task, Violation> {
    let text = piece.map_or(&*document.text, |piece| &document.text[piece.range.clone()]);
    let kind = match piece.and_then(|piece| piece.title.as_ref()).map(|title| title.kind) {
        // Tills print `Tax invoice` too.
        Some(Kind::Invoice) | None if is_paid_at_a_till(text) => Some(Kind::Receipt),
        kind => kind,
    };
    let fit = |task: &Task| {
        let named = Kind::named(&task.id().name);
        let kinds = if task.kinds().is_empty() { named.as_slice() } else { task.kinds() };
        match kind.filter(|_| !kinds.is_empty()) {
            Some(kind) => kinds.iter().position(|own| *own == kind).map(|rank| 3.0 - rank as f64 / 10.0),
            None => Some(signs_of(task, document))
                .filter(|&share| share >= if kind.is_some() { 2.0 * LEAST_FIT } else { LEAST_FIT }),
        }
    };
    let fitting = tasks.iter().rev().filter_map(|task| Some((*task, fit(task)?)));
    fitting.max_by(|(_, one), (_, other)| one.total_cmp(other)).map(|(task, _)| task).ok_or_else(|| {
        let names: Vec<_> = tasks.iter().map(|task| format!("`{}`", task.id().name)).collect();
        let what = kind.map_or("it".into(), |kind| format!("it is {kind}, and"));
        Violation::new(rules::WRONG_KIND, "", format!("{what} fits none of the tasks {}", names.join(", ")))
    })
}

/// The share of the task's fields that the readers find or that the document names, and a half for the task's own name.
fn signs_of(task: &Task, document: &Document) -> f64 {
    let words: rustc_hash::FxHashSet<String> = loose_words(&document.text).collect();
    let is_named = |name: &str| name_as_phrase(name).split(' ').any(|word| word.len() > 2 && words.contains(word));
    let read = Judge::new(task, document, false).evidence().likely_paths();
    let fields = task.asked_fields();
    let shows = |field: &&crate::shape::FieldInfo| {
        let mut choices = task.outline()[field.shape].choices().filter_map(Value::as_str);
        read.iter().any(|path| field.path.starts_with(path))
            || field.path.0.last().is_some_and(|name| is_named(name))
            || choices.any(is_named)
    };
    // Nearly any text has a first line, which the readers take for a name, and a date.
    let lacks_total =
        task.reads_business_documents() && !task.totals().any(|total| read.contains(total) || is_named("total"));
    if lacks_total {
        return 0.0;
    }
    fields.iter().filter(shows).count() as f64 / fields.len().max(1) as f64
        + if is_named(&task.id().name) { 0.5 } else { 0.0 }
}
