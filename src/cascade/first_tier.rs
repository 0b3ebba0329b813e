//! The first tier: the readers, a language model where they leave doubt, and the second reading or the gate.

use serde_json::Value;

use super::job::Job;
use super::verdict::Verdict;
use crate::lint::{Violation, rules};
use crate::model::Asked;
use crate::read::is_within;
use crate::shape::Answer;

/// What a second check of the joined answer cannot see: the faults of the draft's text, and between its parts.
const OF_THE_DRAFT: [&str; 6] = [
    rules::TRUNCATED,
    rules::ALTERED_VALUE,
    rules::AMBIGUOUS,
    rules::UNREADABLE,
    rules::CONFLICTING_VALUES,
    rules::REFUSED,
];

impl Job<'_> {
    pub fn first_tier(&mut self) -> Verdict {
        let (task, model) = (self.judge.task, &*self.cascade.first);
        if let Err(foreign) = self.cascade.check_gate(task) {
            return Verdict::failed(Violation::new(rules::BAD_INPUT, "", foreign.to_string()));
        }
        let verdict = match model.asked() {
            Asked::Never => self.readers_alone(),
            Asked::WhenInDoubt if self.reads_twice() => {
                let mut verdict = self.read_twice();
                if self.doubts_passages(&verdict) {
                    self.reads_whole = true;
                    verdict = self.read_twice();
                }
                verdict
            }
            Asked::WhenInDoubt => self.readers_then_model(),
            _ => self.model_alone(),
        };
        let verdict = self.with_doubts_of_tables(verdict);
        let Some(gate) = task.gate().filter(|gate| verdict.violations.is_empty() && !gate.admits(verdict.confidence))
        else {
            return verdict;
        };
        let verdict = verdict.below(gate);
        self.amend_last_attempt(&verdict);
        verdict
    }

    fn read_twice(&mut self) -> Verdict {
        let verdict = self.readers_then_model();
        let drafted = self.drafted.take();
        let verdict = self.read_again(verdict, drafted.as_ref());
        // An escalation must not hold the local model's memory.
        self.shown = None;
        verdict
    }

    fn readers_alone(&self) -> Verdict {
        let evidence = self.judge.evidence();
        let mut verdict = self.judge.answer(&Answer { value: evidence.answer(), ..Answer::default() }, |_| None);
        // A gate knows better than a fixed bar how sure is sure enough.
        if self.judge.task.gate().is_none() || !verdict.violations.is_empty() {
            verdict.violations.extend(evidence.doubts(&self.judge.subject));
        }
        verdict
    }

    fn readers_then_model(&mut self) -> Verdict {
        self.ask_about_tables();
        if self.judge.evidence().is_sure() {
            let verdict = self.readers_alone();
            if verdict.violations.is_empty() {
                return verdict;
            }
        }
        self.known_lists = self.judge.evidence().known_lists();
        let drafted = self.model_alone();
        self.drafted.clone_from(&drafted.value);
        let drafted = self.with_lacking_rows(drafted);
        if !drafted.violations.iter().all(Violation::is_content_failure) {
            return drafted;
        }
        match &drafted.value {
            Some(value) if value.is_object() || value.is_array() => self.join(&drafted, value),
            Some(_) => drafted,
            None => {
                let read = self.readers_alone();
                let has_stood_in =
                    read.violations.is_empty() && self.judge.evidence().doubts(&self.judge.subject).is_empty();
                if has_stood_in { read } else { drafted }
            }
        }
    }

    fn model_alone(&mut self) -> Verdict {
        let likely = self.judge.evidence().learned_values().filter(|_| self.is_hinted());
        let notes = self.judge.task.notes(&self.judge.subject, likely.as_ref());
        if let Some(text) = self.text_without_rows() {
            return self.draft(&text, &notes);
        }
        self.draft_from_passages(&notes).unwrap_or_else(|| match self.parts(&notes) {
            Some(parts) => self.draft_in_parts(&parts, &notes),
            None => self.draft(&self.judge.document.text, &notes),
        })
    }

    /// Puts the readers' values into the model's answer where they outweigh it, and checks that.
    pub fn join(&self, drafted: &Verdict, value: &Value) -> Verdict {
        let value = self.judge.task.without_computed(value);
        let joined = self.judge.evidence().join(&value, &drafted.violations, &self.judge.subject);
        if joined.replaced.is_empty() {
            return drafted.clone();
        }
        let is_kept = |pointer: &str| !joined.replaced.iter().any(|replaced| is_within(pointer, replaced));
        let probability = |pointer: &str| drafted.own_probabilities.get(pointer).copied().filter(|_| is_kept(pointer));
        let mut verdict = self.judge.answer(&Answer { value: joined.value.clone(), ..Answer::default() }, probability);

        for fault in drafted
            .violations
            .iter()
            .filter(|fault| OF_THE_DRAFT.contains(&fault.rule.as_str()) && is_kept(&fault.field))
        {
            verdict
                .violations
                .retain(|other| other.field != fault.field || OF_THE_DRAFT.contains(&other.rule.as_str()));
            if !verdict.violations.contains(fault) {
                verdict.violations.push(fault.clone());
            }
        }
        let notes = [&drafted.notes[..], &joined.notes].concat();
        Verdict { path: drafted.path, model: drafted.model.clone(), notes, ..verdict }
    }
}
