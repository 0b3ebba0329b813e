//! The first tier: the readers, a language model where they leave doubt, and the arbiter's verdict or the gate's.

use super::job::Job;
use super::parts::is_of_a_part;
use super::verdict::{Rulings, Verdict};
use crate::lint::{Violation, rules};
use crate::model::Asked;
use crate::read::{Drafted, Pointed, Testimony, at};
use crate::shape::FieldInfo;

impl<'a> Job<'a> {
    pub fn first_tier(&mut self) -> Verdict {
        let task = self.judge.task;
        if let Err(foreign) = self.cascade.check_gate(task) {
            return Verdict::failed(Violation::new(rules::BAD_INPUT, "", foreign.to_string()));
        }
        let mut verdict = match self.cascade.asked() {
            Asked::Never => self.readers_alone(),
            Asked::WhenInDoubt => self.readers_then_model(),
            _ if self.reads_twice() => self.model_and_arbiter(),
            _ => self.model_alone(),
        };
        verdict = self.with_doubts_of_tables(verdict);
        self.judge.add_doubts_of_ocr(&mut verdict);
        self.judge.keep_corrections(&mut verdict);
        let Some(gate) = task.gate().filter(|gate| verdict.violations.is_empty() && !gate.admits(verdict.confidence))
        else {
            return verdict;
        };
        let verdict = verdict.below(gate);
        self.amend_last_attempt(&verdict);
        verdict
    }

    fn readers_alone(&self) -> Verdict {
        let rulings = &self.judge.evidence().by_code;
        let mut verdict = self.judge.decide(None, rulings);
        // A gate knows better than a fixed bar how sure is sure enough.
        if self.judge.task.gate().is_none() || !verdict.violations.is_empty() {
            self.judge.add_doubts(&mut verdict, rulings);
            self.judge.add_doubts_of_rows(&mut verdict);
        }
        verdict
    }

    fn readers_then_model(&mut self) -> Verdict {
        self.ask_about_tables();
        if self.judge.evidence().is_sure() {
            let mut verdict = self.readers_alone();
            self.judge.keep_corrections(&mut verdict);
            if verdict.violations.is_empty() {
                return verdict;
            }
        }
        self.known_lists = self.judge.evidence().known_lists();
        self.model_and_arbiter()
    }

    fn model_and_arbiter(&mut self) -> Verdict {
        let mut verdict = self.draft_and_arbitrate();
        if self.doubts_passages(&verdict) {
            verdict = self.draft_and_arbitrate();
        }
        // An escalation must not hold the local model's memory.
        self.shown = None;
        verdict
    }

    fn draft_and_arbitrate(&mut self) -> Verdict {
        let drafted = self.model_alone();
        let drafted = self.with_lacking_rows(drafted);
        self.arbitrate(drafted)
    }

    fn model_alone(&mut self) -> Verdict {
        let likely = if self.is_hinted() { self.judge.evidence().learned_values() } else { None };
        let notes = self.judge.task.notes(&self.judge.subject, likely.as_ref());
        if let Some(text) = self.text_without_rows() {
            return self.draft(&text, &notes);
        }
        if let Some(verdict) = self.draft_from_passages(&notes) {
            return verdict;
        }
        if let Some(parts) = self.parts(&notes) {
            return self.draft_in_parts(&parts, &notes);
        }
        let continued = self.continued.take();
        self.draft(continued.as_deref().unwrap_or(&self.judge.document.text), &notes)
    }

    /// Hears the draft, has the model point where that leaves a field open, and decides.
    fn arbitrate(&mut self, drafted: Verdict) -> Verdict {
        let is_stopped =
            drafted.breaks(rules::REFUSED) || !drafted.violations.iter().all(Violation::is_content_failure);
        let is_scalar = drafted.value.as_ref().is_some_and(|value| !value.is_object() && !value.is_array());
        if is_stopped || is_scalar || self.judge.task.is_chat() {
            return drafted;
        }
        let mut rulings = self.hear(&drafted, &[]);
        if !self.reads_twice() {
            return self.without_second_reading(drafted, &rulings);
        }
        let pointed = match self.point(&rulings) {
            Ok(pointed) => pointed,
            Err(stop) => return self.without_second_reading(drafted, &rulings).with(stop),
        };
        if !pointed.is_empty() {
            rulings = self.hear(&drafted, &pointed);
        }

        let mut verdict = self.judge.decide(Some(&drafted), &rulings);
        let is_whole = drafted.value.is_some() && !drafted.breaks(rules::TRUNCATED);
        if !is_whole {
            verdict.model.clone_from(&drafted.model);
            // What was neither pointed at nor copied by code is still lost with the draft, and so is a part.
            let is_mended = self.is_read_without_a_draft(&rulings);
            let lost =
                drafted.violations.iter().filter(|own| own.field.is_empty() && (!is_mended || is_of_a_part(own)));
            let lost: Vec<_> = lost.filter(|own| !verdict.violations.contains(own)).cloned().collect();
            verdict.violations.extend(lost);
        }
        self.judge.add_doubts(&mut verdict, &rulings);
        if is_whole {
            verdict = self.read_lists_again(verdict, drafted.value.as_ref());
        }
        if verdict.is_in_doubt {
            self.amend_last_attempt(&verdict);
        }
        verdict
    }

    fn without_second_reading(&self, drafted: Verdict, rulings: &Rulings<'_>) -> Verdict {
        if !self.judge.may_replace {
            return drafted;
        }
        if drafted.value.is_none() {
            let read = self.readers_alone();
            return if read.violations.is_empty() && self.judge.task.gate().is_none() { read } else { drafted };
        }
        let cut_off = drafted.violations.iter().filter(|own| own.rule == rules::TRUNCATED).cloned();
        cut_off.fold(self.judge.decide(Some(&drafted), rulings), Verdict::with)
    }

    fn is_read_without_a_draft(&self, rulings: &Rulings<'_>) -> bool {
        let mut lists = self.judge.evidence().lists();
        let is_read = |field: &FieldInfo| self.judge.task.brief().can_be_pointed_at(field, &self.judge.subject);
        lists.all(|(_, rows)| rows.is_some_and(|rows| rows.is_sure)) && rulings.iter().all(|(field, _)| is_read(field))
    }

    /// The ruling on each field, given the draft and what the model has pointed at.
    pub fn hear(&self, drafted: &Verdict, pointed: &[(&FieldInfo, Pointed)]) -> Rulings<'a> {
        let evidence = self.judge.evidence();
        let hear = |field: &'a FieldInfo| {
            let pointer = field.path.pointer();
            let is_altered =
                drafted.violations.iter().any(|own| own.rule == rules::ALTERED_VALUE && own.field == pointer);
            let answer = drafted.value.as_ref().unwrap_or(&serde_json::Value::Null);
            let value = (drafted.value.is_some() && !is_altered).then(|| at(answer, &field.path));
            let testimony = Testimony {
                drafted: Some(Drafted { value, probability: drafted.own_probabilities.get(&pointer).copied(), answer }),
                pointed: pointed.iter().find(|(own, _)| own.path == field.path).map(|(_, pointed)| pointed),
            };
            (field, evidence.hear(field, testimony, &self.judge.subject))
        };
        evidence.fields().map(hear).collect()
    }
}
