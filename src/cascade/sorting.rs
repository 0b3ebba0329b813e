//! What a clerk does before reading a file: finds the one document in it, and sees that it is the task's kind.

use std::collections::BTreeMap;

use rightshape_page::kinds::Kind;
use rightshape_page::packs::Packs;
use rightshape_page::print::Locale;
use rightshape_page::table::{Column, FigureLine, Role};
use rightshape_page::{Layout, loose, loose_words, name_as_phrase};
use rust_decimal::Decimal;
use serde_json::Value;

use super::verdict::{Judge, Verdict};
use super::{Field, cover_note};
use crate::document::{Document, PassedOver, Piece, Reason, is_paid_at_a_till};
use crate::lint::captions::roles::Basis;
use crate::lint::{Violation, rules};
use crate::shape::FieldKind;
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
    /// What a message above the bill asks for, and the bill does not print.
    other_amounts: Vec<Decimal>,
    /// The other documents of the file.
    passed_over: Vec<PassedOver>,
}

/// A task with no total and no `kinds`, such as one for letters, reads any file whole.
pub(super) fn sort(task: &Task, document: &Document) -> Result<Sorted, Violation> {
    let entries = document.entries().len();
    if entries > 1 {
        return Err(several(format!("the file holds {entries} files or messages; send them one by one")));
    }
    if let Some(fault) = document.fault() {
        return Err(Violation::new(rules::BAD_INPUT, "", &fault.message));
    }
    if !task.reads_business_documents() || document.text.is_empty() {
        return Ok(Sorted::default());
    }
    let packs = task.linter().packs;
    let pieces = document.business_pieces(packs);
    let is_bill = |piece: &Piece| {
        task.linter().captions.has_roles_on(&Layout::new(&document.text[piece.range.clone()], task.locale()))
    };
    if !pieces.is_empty() && !pieces.iter().any(is_bill) {
        return Ok(Sorted::default());
    }
    let (mut taken, others): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|piece| takes(task, piece));
    if taken.len() > 1 {
        taken.retain(|piece| !piece.is_cover || document.is_bill_of_its_own(piece, packs));
    }
    let piece = match (&taken[..], others.first()) {
        ([piece], _) => piece,
        ([], None) => {
            return Ok(Sorted { part: document.without_mail_date(packs).map(|part| (part, 0)), ..Sorted::default() });
        }
        ([], Some(other)) => {
            let message = format!("it is {}, which the task `{}` does not take", describe(other), task.id().name);
            return Err(Violation::new(rules::WRONG_KIND, "", message));
        }
        // An e-invoice may come with its print beside it.
        ([first, rest @ ..], _) if rest.iter().all(|other| is_same(first, other, document, packs)) => {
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
    let mut whole = Sorted { is_credit, other_amounts: other_amounts(task, document, piece), ..Sorted::default() };
    if piece.range != (0..document.text.len()) {
        for other in document.pieces(packs).iter().filter(|other| !other.is_cover && other.range != piece.range) {
            let reason = match &other.title {
                None => Reason::Enclosure,
                Some(_) if takes(task, other) => Reason::Copy,
                Some(_) => Reason::OtherKind,
            };
            whole.passed_over.push(PassedOver::new(document.name_of(other), reason));
        }
    }
    if piece.is_cover {
        let cover = document.parts(std::slice::from_ref(&piece.range), true).remove(0);
        return Ok(Sorted { part: Some((cover.without_mail_date(packs).unwrap_or(cover), 0)), ..whole });
    }
    if piece.range == (0..document.text.len()) {
        return Ok(whole);
    }
    let start = document.text[..piece.range.start].chars().count();
    let note = format!("only {} was read, from character {start} on", describe(piece));
    Ok(Sorted {
        part: document.parts(std::slice::from_ref(&piece.range), true).pop().map(|part| (part, start)),
        note: Some(note),
        ..whole
    })
}

/// What the text above the bill in `piece` asks for: a reply above a quote, or a mail above its attachment.
fn other_amounts(task: &Task, document: &Document, piece: &Piece) -> Vec<Decimal> {
    let layout = Layout::new(&document.text, task.locale());
    let cover_end = if piece.is_cover { None } else { document.cover_end() };
    let Some(note_end) = layout.quote_start().into_iter().chain(cover_end).min() else { return Vec::new() };
    // A quote below the bill's own total is an earlier message, and overrules nothing.
    let is_total = |line: &FigureLine| matches!(line.plain_role(), Some(Role::Total | Role::Due));
    let starts_below = |line: &FigureLine| layout.line(line.line).is_some_and(|own| own.range.start >= note_end);
    if !layout.statement().lines.iter().any(|line| is_total(line) && starts_below(line)) {
        return Vec::new();
    }
    let lists = if Some(note_end) == cover_end { cover_note::AMENDING } else { cover_note::ABOUT_PAYING };
    cover_note::other_amounts(&layout, 0..note_end, piece.range.start.max(note_end)..piece.range.end, lists)
}

fn several(message: String) -> Violation {
    Violation::new(rules::SEVERAL_DOCUMENTS, "", message)
}

fn takes(task: &Task, piece: &Piece) -> bool {
    task.kinds().is_empty() || piece.title.as_ref().is_none_or(|title| task.kinds().contains(&title.kind))
}

/// Whether two attachments are one document: they have one kind and one number, and ask for the same sum.
fn is_same(one: &Piece, other: &Piece, document: &Document, packs: &'static Packs) -> bool {
    let name = |piece: &Piece| piece.title.as_ref().and_then(|title| Some((title.kind, loose(title.number.as_ref()?))));
    if name(one).is_none() || name(one) != name(other) || one.member == other.member {
        return false;
    }
    let [totals, others] = [one, other].map(|piece| document.total_of(piece, packs));
    if !totals.is_empty() && !others.is_empty() {
        return totals.iter().any(|total| others.contains(total));
    }
    // With no caption to go by, the largest amount stands for the total.
    let largest = |piece: &Piece| {
        let layout = Layout::new(&document.text[piece.range.clone()], Locale::of(packs));
        layout.statement().lines.iter().flat_map(FigureLine::money).map(|figure| figure.value.abs()).max()
    };
    largest(one) == largest(other)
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
    let linter = task.linter();
    let says_credit = |name: &String| {
        let has = |list| linter.packs.words(list).iter().any(|word| loose(name).contains(word));
        has("fields.credit") && !has("fields.not_credit")
    };
    let is_credit_note = |name: &str| Kind::named(name, linter.packs) == Some(Kind::CreditNote);
    let marks = linter.leaves.iter().any(|field| match (field.kind, linter.roles.get(&field.path)) {
        (FieldKind::Boolean, Some(own)) => own.role.name == "is_credit_note",
        (FieldKind::Boolean, None) => field.path.0.iter().any(says_credit),
        _ => task.outline()[field.shape].choices().filter_map(Value::as_str).any(is_credit_note),
    });
    marks || is_credit_note(&task.id().name)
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
        verdict.passed_over.clone_from(&self.passed_over);
        let conflict = verdict.value.as_ref().and_then(|value| cover_note::conflict(task, value, &self.other_amounts));
        verdict.violations.extend(conflict);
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
    let sums = linter.roles.amounts.iter().filter(|path| linter.needs_grounding(path));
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
    // A title in any task's own language counts.
    let is_titled = |pieces: &Vec<Piece>| pieces.iter().any(|piece| piece.title.is_some());
    let mut packs: Vec<_> = tasks.iter().map(|task| task.linter().packs).collect();
    packs.dedup();
    let titled = packs.into_iter().map(|packs| document.business_pieces(packs)).find(is_titled);
    let pieces = titled.unwrap_or_else(|| document.business_pieces(Packs::ready()));
    let mut outcomes = pieces.iter().map(|piece| best_for(tasks, document, Some(piece)));
    let first = outcomes.next().unwrap_or_else(|| best_for(tasks, document, None));
    first.or_else(|none| outcomes.find(Result::is_ok).unwrap_or(Err(none)))
}

fn best_for<'a>(tasks: &[&'a Task], document: &Document, piece: Option<&Piece>) -> Result<&'a Task, Violation> {
    let text = piece.map_or(&*document.text, |piece| &document.text[piece.range.clone()]);
    let kind = match piece.and_then(|piece| piece.title.as_ref()).map(|title| title.kind) {
        // Tills print `Tax invoice` too.
        Some(Kind::Invoice) | None if tasks.iter().any(|task| is_paid_at_a_till(text, task.linter().packs)) => {
            Some(Kind::Receipt)
        }
        kind => kind,
    };
    let fit = |task: &Task| {
        let named = Kind::named(&task.id().name, Packs::ready());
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
    // A declared role stands in for the field's name.
    let name_of = |field: &crate::shape::FieldInfo| match task.linter().roles.get(&field.path) {
        Some(own) if own.basis == Basis::Declared => own.role.name.rsplit('.').next().map(str::to_owned),
        _ => field.path.0.last().cloned(),
    };
    let shows = |field: &&crate::shape::FieldInfo| {
        let mut choices = task.outline()[field.shape].choices().filter_map(Value::as_str);
        read.iter().any(|path| field.path.starts_with(path))
            || name_of(field).is_some_and(|name| is_named(&name))
            || choices.any(is_named)
    };
    // Nearly any text has a first line, which the readers take for a name, and a date.
    let lacks_total = task.reads_business_documents()
        && !task
            .totals()
            .any(|total| read.contains(total) || task.linter().packs.words("sums.total").iter().any(is_named));
    if lacks_total {
        return 0.0;
    }
    fields.iter().filter(shows).count() as f64 / fields.len().max(1) as f64
        + if is_named(&task.id().name) { 0.5 } else { 0.0 }
}
