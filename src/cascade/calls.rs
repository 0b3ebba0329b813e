//! One model call: within the caps, journalled if it is remote, checked, and noted as an attempt.

use std::convert::Infallible;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::job::Job;
use super::verdict::{Lists, Verdict};
use super::{Attempt, Stage, for_each};
use crate::lint::{Violation, rules};
use crate::model::{Completion, Finish, Model, Request, Usage};
use crate::policy::spending::{Charged, prompt_tokens};
use crate::store::{Answers, Room};

/// With less room than this, no answer could be complete.
const LEAST_ANSWER_TOKENS: u64 = 16;

/// The journal's room for an answer: for each of its tokens, and for its entry and those of its cost.
const ROOM_PER_TOKEN: u64 = 5;
const ROOM_PER_CALL: u64 = 1024;

/// A remote answer, as the journal keeps it.
#[derive(Deserialize, Serialize)]
struct Received {
    text: String,
    finish: Finish,
    usage: Usage,
    /// With that of the tries before it.
    #[serde(default)]
    cost: Option<f64>,
}

/// What came of a call.
struct Called {
    outcome: Result<Completion, Violation>,
    cost: f64,
    /// If a remote model answered.
    request_hash: Option<String>,
}

impl From<Charged> for Called {
    fn from(Charged { outcome, cost, .. }: Charged) -> Self {
        Self { outcome, cost, request_hash: None }
    }
}

impl Called {
    fn unsent(violation: Violation) -> Self {
        Self { outcome: Err(violation), cost: 0.0, request_hash: None }
    }
}

impl Job<'_> {
    pub fn attempt(&mut self, model: &dyn Model, stage: Stage, mut request: Request) -> Verdict {
        if model.endpoint().is_none() {
            let text = self.judge.subject.layout.text;
            request.guesses = vec![self.judge.task.as_written(&self.judge.evidence().as_drafted(text), text)];
        }
        request.reasoning_room = model.reasoning_tokens();
        request.max_tokens += request.reasoning_room;
        let wanted = request.max_tokens;
        let started = Instant::now();
        let mut called = self.call(model, stage, &mut request);

        let mut verdict = match &mut called.outcome {
            Ok(completion) => {
                if let Some(closed) = self.lists().closed(&completion.text).filter(|_| stage == Stage::Draft) {
                    completion.text = closed;
                }
                let verdict = self.judge.completion(completion, Lists::Fill);
                let is_cut = matches!(completion.finish, Finish::Length | Finish::ForcedClose);
                match self.judge.task.policy().max_document_tokens {
                    Some(cap) if is_cut && request.max_tokens < wanted => {
                        verdict.with(token_capped("the answer was cut off", cap))
                    }
                    _ => verdict,
                }
            }
            Err(violation) => Verdict::failed(violation.clone()),
        };
        let is_capped = verdict.breaks(rules::TOKEN_CAPPED) || verdict.breaks(rules::SPEND_CAPPED);
        if is_capped && called.outcome.is_err() && called.cost == 0.0 {
            return verdict;
        }
        verdict.model = Some(model.name().to_owned());
        self.note(model, stage, called, verdict.violations.clone(), started);
        verdict
    }

    /// Puts a question to the first tier whose answer is not the task's.
    pub fn ask(&mut self, stage: Stage, mut request: Request) -> Result<Completion, Violation> {
        let (model, started) = (&*self.cascade.first, Instant::now());
        let called = self.call(model, stage, &mut request);
        let completion = called.outcome.clone()?;
        self.note(model, stage, called, Vec::new(), started);
        Ok(completion)
    }

    /// Puts several such questions. A model in this process takes them as one batch.
    pub fn ask_all(&mut self, stage: Stage, mut requests: Vec<Request>) -> Result<Vec<Completion>, Violation> {
        let (cascade, policy) = (self.cascade, self.judge.task.policy());
        let model = &*cascade.first;
        // A cap on tokens, and the journal, count each call before the next.
        if model.endpoint().is_some() || policy.max_document_tokens.is_some() {
            return requests.into_iter().map(|request| self.ask(stage, request)).collect();
        }
        let (text, started) = (self.judge.document.text.as_str(), Instant::now());
        requests.iter_mut().for_each(|request| self.prepare(request));
        let mut answers = Vec::new();
        let send = |request: &Request| cascade.off_site.send(&cascade.spending, policy, model, request, Some(text));
        let Ok(()) = for_each(requests.iter(), model.concurrency().min(requests.len()), send, |index, charged| {
            answers.push((index, Called::from(charged)));
            Ok::<_, Infallible>(())
        });
        answers.sort_by_key(|(index, _)| *index);
        let noted = |(_, called): (usize, Called)| {
            let completion = called.outcome.clone()?;
            self.note(model, stage, called, Vec::new(), started);
            Ok(completion)
        };
        answers.into_iter().map(noted).collect()
    }

    fn prepare(&self, request: &mut Request) {
        request.cancel = self.options.cancel.clone();
        // A chat's earlier turns are its caller's text.
        request.shares_only_the_task = !self.judge.task.is_chat() && !self.options.tries_demonstrations;
    }

    fn note(&mut self, model: &dyn Model, stage: Stage, called: Called, violations: Vec<Violation>, started: Instant) {
        let Called { outcome, cost, request_hash } = called;
        let Completion { text, finish, usage, mask_seconds, .. } = outcome.unwrap_or_default();
        self.attempts.push(Attempt {
            stage,
            model: Some(model.name().to_owned()),
            violations,
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            seconds: started.elapsed().as_secs_f64(),
            cost_usd: cost,
            mask_seconds,
            output: text,
            finish: (request_hash.is_some() && finish != Finish::Complete).then_some(finish),
            request_hash,
        });
    }

    fn fit_token_cap(&self, model: &dyn Model, request: &mut Request) -> Result<(), Violation> {
        let Some(cap) = self.judge.task.policy().max_document_tokens else { return Ok(()) };
        let used: u64 = self.attempts.iter().map(|attempt| attempt.input_tokens + attempt.output_tokens).sum();
        let prompt = prompt_tokens(model, request) as u64;
        match cap.checked_sub(used + prompt) {
            Some(room @ LEAST_ANSWER_TOKENS..) => {
                let excess = request.max_tokens.saturating_sub(room as usize);
                request.max_tokens -= excess;
                request.reasoning_room = request.reasoning_room.saturating_sub(excess);
                Ok(())
            }
            _ => Err(token_capped(&format!("{used} tokens are used and the next prompt has about {prompt}"), cap)),
        }
    }

    fn call(&self, model: &dyn Model, stage: Stage, request: &mut Request) -> Called {
        self.prepare(request);
        if let Err(capped) = self.fit_token_cap(model, request) {
            return Called::unsent(capped);
        }
        if model.endpoint().is_none() {
            return self.send(model, request).into();
        }
        let texts = request.messages.iter().map(|message| message.content.clone());
        let contents: Vec<_> = texts.chain(request.pictures.iter().map(rightshape_base::text::sha256)).collect();
        let key_for = |name: Value| {
            let request =
                json!([name, model.name(), model.fingerprint(), contents, request.schema, request.max_tokens]);
            rightshape_base::text::sha256(request.to_string())
        };
        let by_id = key_for(json!(self.judge.document.id));
        let by_source = self.options.name.clone().map(key_for);
        let received = by_source.iter().chain([&by_id]).find_map(|key| Some((key.clone(), self.received_before(key)?)));
        if let Some((key, Received { text, finish, usage, cost })) = received {
            let completion = Completion::ended(text, finish, usage);
            // Equal parts of one document share an answer, which is paid for once.
            let is_counted = self.attempts.iter().any(|attempt| attempt.request_hash.as_ref() == Some(&key));
            let cost = if is_counted { 0.0 } else { cost.unwrap_or_else(|| model.prices().cost(&usage)) };
            return Called { outcome: Ok(completion), cost, request_hash: Some(key) };
        }

        let key = by_source.unwrap_or(by_id);
        let room = ROOM_PER_CALL + ROOM_PER_TOKEN * (request.max_tokens - request.reasoning_room) as u64;
        let _room = match self.journal().map(|journal| Room::take(journal, room)).transpose() {
            Ok(room) => room,
            Err(error) => {
                let message = format!("nothing was sent, since its answer could not be kept: {error}");
                return Called::unsent(Violation::new(rules::DISK_FULL, "", message));
            }
        };
        let Charged { outcome, cost, .. } = match stage {
            Stage::Escalation => self.send(model, request),
            _ => self.call_through_outage(request),
        };
        if let (Ok(Completion { text, finish, usage, .. }), Some(journal)) = (&outcome, self.journal()) {
            let received = Received { text: text.clone(), finish: finish.clone(), usage: *usage, cost: Some(cost) };
            // If it outgrew its room on a full disk, appending the record says so; the answer is still good.
            let _ = journal.remember(&key, &json!(received).to_string(), cost > 0.0);
        }
        Called { request_hash: outcome.is_ok().then_some(key), outcome, cost }
    }

    pub fn send(&self, model: &dyn Model, request: &Request) -> Charged {
        self.cascade.off_site.send(
            &self.cascade.spending,
            self.judge.task.policy(),
            model,
            request,
            Some(&self.judge.document.text),
        )
    }

    fn journal(&self) -> Option<&dyn Answers> {
        self.options.journal.as_deref().or(self.cascade.journal.as_deref())
    }

    /// The answer to this request in the document's earlier record, or in the journal.
    fn received_before(&self, key: &str) -> Option<Received> {
        let Some(attempt) = self.options.earlier.iter().find(|attempt| attempt.request_hash.as_deref() == Some(key))
        else {
            return serde_json::from_str(&self.journal()?.recall(key).ok()??).ok();
        };
        let Attempt { input_tokens, output_tokens, .. } = *attempt;
        Some(Received {
            text: attempt.output.clone(),
            finish: attempt.finish.clone().unwrap_or_default(),
            usage: Usage::new(input_tokens, output_tokens),
            cost: Some(attempt.cost_usd),
        })
    }
}

fn token_capped(cause: &str, cap: u64) -> Violation {
    Violation::new(rules::TOKEN_CAPPED, "", format!("{cause}, against a cap of {cap}"))
}

/// Whether `violation` is that of a token cap no lower than `cap`. Its message ends with that cap, in every release.
pub(super) fn is_still_token_capped(violation: &Violation, cap: u64) -> bool {
    let earlier = violation.message.rsplit(' ').next().and_then(|cap| cap.parse::<u64>().ok());
    violation.rule == rules::TOKEN_CAPPED && earlier.is_some_and(|earlier| cap <= earlier)
}
