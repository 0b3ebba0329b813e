//! A document that does not fit the context: drafted part by part, merged, then checked as a whole.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::calls::prompt_tokens;
use super::job::Job;
use super::verdict::Verdict;
use super::{Path, Stage};
use crate::document::split;
use crate::lint::{Violation, rules};
use crate::model::Request;
use crate::shape::{Answer, child_pointer, same_name, same_value};

/// Longer parts cost more per token, and small models read them worse.
const MAX_PART_TOKENS: usize = 2048;
const MIN_PART_TOKENS: usize = 64;
/// A part that lacks a field often makes one up, or takes a look-alike. Those rules say so.
const NOT_FOUND: [&str; 3] = [rules::HOLLOW_FIELD, rules::UNGROUNDED, rules::UNCUED];

impl Job<'_> {
    /// The byte ranges to draft from, or `None` if one prompt will do, or nothing would fit.
    pub fn parts(&self, notes: &str) -> Option<Vec<Range<usize>>> {
        let (model, task, document) = (&*self.cascade.first, self.judge.task, self.judge.document);
        let context = model.context_tokens().filter(|_| !task.is_chat())?;
        let mut frame = Request::new(task.shared_messages(self.is_hinted()), 0);
        frame.messages.push(task.question("", notes));
        let room = context.checked_sub(prompt_tokens(model, &frame) + task.max_tokens().min(context / 4))?;
        let count = |text: &str| model.count_tokens(text);
        (room >= MIN_PART_TOKENS && count(&document.text) > room)
            .then(|| split(&document.text, &document.page_starts, room.min(MAX_PART_TOKENS), &count))
    }

    pub fn draft_in_parts(&mut self, parts: &[Range<usize>], notes: &str) -> Verdict {
        let document = self.judge.document;
        let (mut merged, mut faults, mut path) = (Value::Null, Vec::new(), Path::FirstPass);
        let (mut probabilities, mut remarks) = (BTreeMap::new(), Vec::new());
        for (number, range) in (1..).zip(parts).filter(|(_, range)| !document.text[(*range).clone()].trim().is_empty())
        {
            let verdict = self.draft(&document.text[range.clone()], notes);
            let was_reshaped = self.attempts.last().is_some_and(|attempt| attempt.stage == Stage::Reshape);
            if was_reshaped
                && verdict.violations.iter().all(|violation| violation.rule == rules::UNREADABLE)
                && verdict.value.is_none()
            {
                remarks.push(format!("part {number} of {} gave no values", parts.len()));
                continue;
            }
            path = path.max(verdict.path);
            let is_stopped = !verdict.violations.iter().all(Violation::is_content_failure);
            // The check of the merged answer sees neither a part that gave no answer nor what reshaping did to one.
            let lost = verdict.violations.iter().filter(|violation| {
                verdict.value.is_none()
                    || [rules::TRUNCATED, rules::ALTERED_VALUE, rules::AMBIGUOUS].contains(&violation.rule.as_str())
            });
            faults.extend(lost.map(|violation| {
                Violation::new(
                    &violation.rule,
                    &violation.field,
                    format!("part {number} of {}: {}", parts.len(), violation.message),
                )
            }));
            if is_stopped {
                break;
            }
            let Some(mut value) = verdict.value else { continue };
            let not_found = verdict.violations.iter().filter(|violation| NOT_FOUND.contains(&violation.rule.as_str()));
            clear(&mut value, String::new(), &not_found.map(|violation| violation.field.as_str()).collect());
            for (pointer, probability) in verdict.own_probabilities {
                if value.pointer(&pointer).is_some_and(|value| !value.is_null()) {
                    probabilities.entry(pointer).or_insert(probability);
                }
            }
            merge(&mut merged, self.judge.task.without_computed(&value), "", &mut faults, &mut remarks);
        }
        let model = Some(self.cascade.first.name().to_owned());
        let verdict = match self.judge.task.read(&merged.to_string(), &self.judge.subject) {
            Ok(Answer { value, .. }) if !value.is_null() => {
                self.judge.answer(&Answer { value, ..Answer::default() }, |pointer| probabilities.get(pointer).copied())
            }
            _ => Verdict::failed(Violation::new(rules::UNREADABLE, "", "no part of the document gave an answer")),
        };
        faults.into_iter().fold(Verdict { path, model, notes: remarks, ..verdict }, Verdict::with)
    }
}

/// Nulls the scalars at `pointers`, outside lists: a faulty row stays, and fails the merged answer.
fn clear(value: &mut Value, pointer: String, pointers: &FxHashSet<&str>) {
    match value {
        Value::Object(members) => {
            members.iter_mut().for_each(|(name, member)| clear(member, child_pointer(&pointer, name), pointers))
        }
        Value::Array(_) => {}
        _ if pointers.contains(pointer.as_str()) => *value = Value::Null,
        _ => {}
    }
}

fn merge(merged: &mut Value, part: Value, pointer: &str, conflicts: &mut Vec<Violation>, remarks: &mut Vec<String>) {
    match (merged, part) {
        (_, Value::Null) => {}
        (merged @ Value::Null, part) => *merged = part,
        (Value::Object(merged), Value::Object(part)) => {
            for (name, member) in part {
                let pointer = child_pointer(pointer, &name);
                merge(merged.entry(name).or_insert(Value::Null), member, &pointer, conflicts, remarks);
            }
        }
        (Value::Array(merged), Value::Array(part)) => {
            // Equal rows within one part are real; a row that an earlier part gave is a repeat.
            let earlier: FxHashSet<_> = merged.iter().cloned().collect();
            let (repeats, new): (Vec<_>, Vec<_>) = part.into_iter().partition(|row| earlier.contains(row));
            remarks.extend(
                repeats.iter().map(|row| format!("{pointer}: {row} was given by two parts, and is listed once")),
            );
            merged.extend(new);
        }
        (Value::String(merged), Value::String(part)) if same_name(merged, &part) => {}
        (merged, part) if same_value(merged, &part) => {}
        (merged, part) => {
            let message = format!("one part of the document gives {merged} and another {part}");
            conflicts.push(Violation::new(rules::CONFLICTING_VALUES, pointer, message));
        }
    }
}
