//! A document that does not fit the context: drafted part by part, merged, then checked as a whole.

use std::collections::BTreeMap;
use std::ops::Range;

use rightshape_page::Layout;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::Path;
use super::job::Job;
use super::merge::Merged;
use super::verdict::Verdict;
use crate::document::split;
use crate::lint::{Violation, rules};
use crate::model::Request;
use crate::policy::spending::prompt_tokens;
use crate::shape::{Answer, child_pointer};

/// Longer parts cost more per token, and small models read them worse.
const MAX_PART_TOKENS: usize = 2048;
const MIN_PART_TOKENS: usize = 64;
/// A part that lacks a field often makes one up, or takes a look-alike. Those rules say so.
const NOT_FOUND: [&str; 3] = [rules::HOLLOW_FIELD, rules::UNGROUNDED, rules::UNCUED];
const OF_ONE_PART: [&str; 4] = [rules::TRUNCATED, rules::ALTERED_VALUE, rules::AMBIGUOUS, rules::REFUSED];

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
        let (mut merged, mut faults, mut path) = (Merged::default(), Vec::new(), Path::FirstPass);
        let mut probabilities = BTreeMap::new();
        for (number, range) in (1..).zip(parts).filter(|(_, range)| !document.text[(*range).clone()].trim().is_empty())
        {
            let verdict = self.draft(&document.text[range.clone()], notes);
            path = path.max(verdict.path);
            let is_stopped = !verdict.violations.iter().all(Violation::is_content_failure);
            // The check of the merged answer sees neither a part that gave no answer nor what reshaping did to one.
            let lost = verdict.violations.iter().filter(|violation| {
                verdict.value.is_none()
                    || !violation.is_content_failure()
                    || OF_ONE_PART.contains(&violation.rule.as_str())
            });
            faults.extend(lost.map(|violation| {
                let message = format!("part {number} of {}: {}", parts.len(), violation.message);
                Violation { message, ..violation.clone() }
            }));
            if is_stopped {
                break;
            }
            if let Err(stop) = self.list_part() {
                faults
                    .push(Violation { message: format!("part {number} of {}: {}", parts.len(), stop.message), ..stop });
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
            let part = Layout::new(&document.text[range.clone()], self.judge.subject.locale);
            merged.add(self.judge.task.without_computed(&value), &part, self.judge.task.schema());
        }
        let model = Some(self.cascade.first.name().to_owned());
        let verdict = match self.judge.task.read(&merged.value.to_string(), &self.judge.subject) {
            Ok(Answer { value, .. }) if !value.is_null() => {
                self.judge.answer(&Answer { value, ..Answer::default() }, |pointer| probabilities.get(pointer).copied())
            }
            _ => Verdict::failed(Violation::new(rules::UNREADABLE, "", "no part of the document gave an answer")),
        };
        faults.extend(merged.conflicts);
        faults.into_iter().fold(Verdict { path, model, notes: merged.notes, ..verdict }, Verdict::with)
    }
}

/// Whether it was met while a part was drafted.
pub(super) fn is_of_a_part(violation: &Violation) -> bool {
    violation.message.starts_with("part ")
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
