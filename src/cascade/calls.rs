//! One model call: within the caps, journalled if it is remote, checked, and noted as an attempt.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::job::Job;
use super::verdict::{Lists, Verdict};
use super::{Attempt, Stage};
use crate::lint::{Violation, rules};
use crate::model::{Completion, Finish, Model, ModelError, Request, Usage};

/// What a chat template adds to each message, at most.
const TOKENS_PER_MESSAGE: usize = 12;
/// With less room than this, no answer could be complete.
const LEAST_ANSWER_TOKENS: u64 = 16;

/// A remote answer, as the journal keeps it.
#[derive(Deserialize, Serialize)]
struct Received {
    text: String,
    finish: Finish,
    usage: Usage,
}

impl Job<'_> {
    pub fn attempt(&mut self, model: &dyn Model, stage: Stage, mut request: Request) -> Verdict {
        request.cancel = self.options.cancel.clone();
        request.guesses = self.judge.task.skeleton();
        request.max_tokens += model.reasoning_tokens();
        let wanted = request.max_tokens;
        let started = Instant::now();
        let outcome = self.fit_token_cap(model, &mut request).and_then(|()| self.call(model, &request));

        let (mut verdict, completion) = match outcome {
            Ok(mut completion) => {
                let closed = self.lists().closed(&completion.text).filter(|_| stage == Stage::Draft);
                completion.text = closed.unwrap_or(completion.text);
                (self.judge.completion(&completion, Lists::Fill), completion)
            }
            Err(capped) if [rules::TOKEN_CAPPED, rules::SPEND_CAPPED].contains(&capped.rule.as_str()) => {
                return Verdict::failed(capped);
            }
            Err(violation) => (Verdict::failed(violation), Completion::default()),
        };
        if request.max_tokens < wanted && matches!(completion.finish, Finish::Length | Finish::ForcedClose) {
            verdict =
                verdict.with(Violation::new(rules::TOKEN_CAPPED, "", "the document's token cap cut the answer off"));
        }
        verdict.model = Some(model.name().to_owned());
        self.note(model, stage, completion, verdict.violations.clone(), started);
        verdict
    }

    /// Puts a question to the first tier whose answer is not the task's. `None` if it gave none.
    pub fn ask(&mut self, stage: Stage, mut request: Request) -> Option<String> {
        let (model, started) = (&*self.cascade.first, Instant::now());
        request.cancel = self.options.cancel.clone();
        let completion = self.fit_token_cap(model, &mut request).and_then(|()| self.call(model, &request)).ok()?;
        let text = completion.text.clone();
        self.note(model, stage, completion, Vec::new(), started);
        Some(text)
    }

    fn note(
        &mut self,
        model: &dyn Model,
        stage: Stage,
        completion: Completion,
        violations: Vec<Violation>,
        started: Instant,
    ) {
        self.attempts.push(Attempt {
            stage,
            model: Some(model.name().to_owned()),
            violations,
            input_tokens: completion.usage.input_tokens,
            output_tokens: completion.usage.output_tokens,
            seconds: started.elapsed().as_secs_f64(),
            cost_usd: model.prices().cost(&completion.usage),
            mask_seconds: completion.mask_seconds,
            output: completion.text,
        });
    }

    fn fit_token_cap(&self, model: &dyn Model, request: &mut Request) -> Result<(), Violation> {
        let Some(cap) = self.judge.task.policy().max_document_tokens else { return Ok(()) };
        let used: u64 = self.attempts.iter().map(|attempt| attempt.input_tokens + attempt.output_tokens).sum();
        let prompt = prompt_tokens(model, request) as u64;
        match cap.checked_sub(used + prompt) {
            Some(room @ LEAST_ANSWER_TOKENS..) => request.max_tokens = request.max_tokens.min(room as usize),
            _ => {
                let message =
                    format!("{used} tokens are used and the next prompt has about {prompt}, against a cap of {cap}");
                return Err(Violation::new(rules::TOKEN_CAPPED, "", message));
            }
        }
        Ok(())
    }

    fn call(&self, model: &dyn Model, request: &Request) -> Result<Completion, Violation> {
        let paid_call = || self.cascade.budget.spend(self.judge.task.policy(), model, request);
        let Some(journal) = self.cascade.journal.as_ref().filter(|_| model.endpoint().is_some()) else {
            return paid_call();
        };
        let contents: Vec<_> = request.messages.iter().map(|message| &message.content).collect();
        let key = json!([
            self.judge.document.id,
            model.name(),
            model.fingerprint(),
            contents,
            request.schema,
            request.max_tokens
        ]);
        let key = crate::text::sha256(key.to_string());
        if let Some(Received { text, finish, usage }) =
            journal.recall(&key).ok().flatten().and_then(|entry| serde_json::from_str(&entry).ok())
        {
            return Ok(Completion { text, finish, usage, ..Completion::default() });
        }
        let completion = paid_call()?;
        let received =
            Received { text: completion.text.clone(), finish: completion.finish.clone(), usage: completion.usage };
        // If the disk is full, appending the record says so; the answer is still good.
        let _ = journal.remember(&key, &json!(received).to_string());
        Ok(completion)
    }
}

pub(super) fn prompt_tokens(model: &dyn Model, request: &Request) -> usize {
    let messages = request.messages.iter().map(|message| model.count_tokens(&message.content) + TOKENS_PER_MESSAGE);
    // A provider puts the schema into the prompt, and bills for it.
    let schema = request.schema.as_ref().filter(|_| model.endpoint().is_some());
    messages.sum::<usize>() + schema.map_or(0, |schema| model.count_tokens(&schema.to_string()))
}

pub(super) fn no_answer(model: &dyn Model, error: &ModelError) -> Violation {
    let rule = match error {
        ModelError::ContextOverflow(_) => rules::CONTEXT_OVERFLOW,
        ModelError::Unavailable(_) | ModelError::Denied(_) => rules::TIER_UNAVAILABLE,
        ModelError::Failed(_) => rules::MODEL_ERROR,
        ModelError::Cancelled => rules::CANCELLED,
    };
    Violation::new(rule, "", format!("{}: {error}", model.name()))
}
