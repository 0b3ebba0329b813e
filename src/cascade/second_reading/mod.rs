//! The second reading: a value is accepted only if something other than its own reader supports it.

mod choice;
mod lists;

use std::sync::Arc;

use serde_json::Value;

pub(super) use self::lists::Listed;
use super::job::Job;
use super::verdict::Verdict;
use crate::lint::{Violation, rules};
use crate::model::{Completion, Message, Recall, Request, Role};
use crate::read::{Slot, is_within};
use crate::shape::FieldKind;

/// Two readings can cut a text short at the same place, so their agreement must also be this sure. docs/accuracy.md says
/// how it was set.
const LEAST_FOR_TEXT: f64 = 0.9;

/// The text that the first tier was last shown, and what it computed for that.
#[derive(Clone)]
pub(super) struct Shown {
    pub text: String,
    pub recall: Arc<Recall>,
}

impl Shown {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), recall: Arc::default() }
    }
}

/// What the second reading makes of one field or list.
enum Opinion {
    /// With this probability.
    Supports(f64),
    Doubts(Doubt),
}

struct Doubt {
    /// The most that the second reading leaves for the value.
    probability: f64,
    /// What it gives instead, if anything.
    other: Option<Value>,
    message: String,
}

impl Job<'_> {
    /// Asks about each value of a sound answer that the readers do not support. `drafted` is the model's own answer.
    pub fn read_again(&mut self, mut verdict: Verdict, drafted: Option<&Value>) -> Verdict {
        let Some(answer) = verdict.value.clone().filter(|_| verdict.violations.is_empty()) else { return verdict };
        let mut opinions = Vec::new();
        for slot in Slot::all(self.judge.task.linter()) {
            if self.judge.evidence().bears_out(slot.path(), &answer, drafted) {
                continue;
            }
            let opinion = match slot {
                Slot::Field(field) => self.choose(field, &answer, drafted),
                Slot::List(list) => self.compare_list(list, &answer),
            };
            match opinion {
                Ok(opinion) => opinions.extend(opinion.map(|opinion| (slot, opinion))),
                Err(stop) => return verdict.with(stop),
            }
        }
        for (slot, opinion) in opinions {
            verdict.weigh(slot, opinion, &answer);
        }
        if verdict.is_in_doubt {
            self.amend_last_attempt(&verdict);
        }
        verdict
    }

    /// Puts `question` after the text as it was drafted from, so that a local model does not read that again.
    fn question_about(&self, shown: &Shown, question: String, schema: Value, max_tokens: usize) -> Request {
        let task = self.judge.task;
        let mut request = Request::new(task.shared_messages(false), max_tokens);
        request.shared_messages = request.messages.len();
        request.messages.push(task.showing(&shown.text));
        request.messages.push(Message::new(Role::Assistant, "I have read it."));
        request.messages.push(Message::new(Role::User, question));
        request.schema = Some(Arc::new(schema));
        request.recall = Some(shown.recall.clone());
        request.weighs_choices = true;
        request
    }
}

impl Verdict {
    /// Joins `opinion` with the evidence for a field or a list.
    fn weigh(&mut self, slot: Slot<'_>, opinion: Opinion, answer: &Value) {
        let pointer = &slot.path().pointer();
        let own = self.fields.iter_mut().filter(|(own, _)| is_within(own, pointer));
        let mut confidences: Vec<_> = own.map(|(_, field)| &mut field.confidence).collect();
        let before: f64 = confidences.iter().filter_map(|confidence| **confidence).product();
        let after = match &opinion {
            // Two readings that agree are both wrong only if each is.
            Opinion::Supports(probability) => 1.0 - (1.0 - before) * (1.0 - probability),
            Opinion::Doubts(doubt) => before * doubt.probability,
        };
        // Each cell takes an equal share, so that the product is the list's probability.
        let share = after.powf(1.0 / confidences.len().max(1) as f64);
        confidences.iter_mut().for_each(|confidence| **confidence = Some(share));
        if before > 0.0 {
            self.confidence = self.confidence.map(|all| f64::min(1.0, all / before * after));
        }

        let first = answer.pointer(pointer).cloned().unwrap_or_default();
        let is_text = matches!(slot, Slot::Field(field) if field.kind == FieldKind::Text);
        let (other, message) = match opinion {
            Opinion::Doubts(Doubt { other, message, .. }) => (other, message),
            Opinion::Supports(_) if is_text && after < LEAST_FOR_TEXT => {
                (Some(first.clone()), format!("two readings give {first}, but neither is sure of it"))
            }
            Opinion::Supports(_) => return,
        };
        let field = self.fields.entry(pointer.to_owned()).or_default();
        field.confidence = Some(after);
        field.readings = [first].into_iter().chain(other).collect();
        self.violations.push(Violation::new(rules::LOW_CONFIDENCE, pointer, message));
        self.is_in_doubt = true;
    }
}

fn probability(completion: &Completion) -> f64 {
    completion.scores.iter().map(|token| f64::from(token.log_probability)).sum::<f64>().exp()
}
