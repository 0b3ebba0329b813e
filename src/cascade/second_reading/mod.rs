//! The second reading: the model points at single fields, and lists again the rows that no table bears out.

mod lists;
mod pointing;
mod question;

use std::sync::Arc;

use serde_json::Value;

pub(super) use self::lists::Listed;
pub(super) use self::pointing::Leanings;
use super::job::Job;
use super::verdict::Verdict;
use crate::lint::{Violation, rules};
use crate::model::{Asked, Message, Recall, Request, Role};
use crate::read::{Slot, is_within};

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

/// What the second reading makes of one list.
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
    /// Asks for each sound list that the readers do not bear out. `drafted` is the model's own answer.
    pub fn read_lists_again(&mut self, mut verdict: Verdict, drafted: Option<&Value>) -> Verdict {
        // A paid tier has had its one further call, and its rows were held against the page's tables.
        if self.cascade.asked() == Asked::Always {
            return verdict;
        }
        let Some(answer) = verdict.value.clone() else { return verdict };
        for slot in Slot::all(self.judge.task.linter()) {
            let Slot::List(list) = slot else { continue };
            if verdict.names(&list.path.pointer()) || self.judge.evidence().bears_out(&list.path, &answer, drafted) {
                continue;
            }
            match self.compare_list(list, &answer) {
                Ok(opinion) => opinion.into_iter().for_each(|opinion| verdict.weigh(slot, opinion, &answer)),
                Err(stop) => return verdict.with(stop),
            }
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
        request
    }
}

impl Verdict {
    /// Joins `opinion` with the evidence for a list.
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
        let Opinion::Doubts(Doubt { other, message, .. }) = opinion else { return };
        let field = self.fields.entry(pointer.to_owned()).or_default();
        field.confidence = Some(after);
        field.readings = [first].into_iter().chain(other).collect();
        self.is_in_doubt |= self.violations.is_empty();
        self.violations.push(Violation::new(rules::LOW_CONFIDENCE, pointer, message));
    }
}
