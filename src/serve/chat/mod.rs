//! `/v1/chat/completions` and `/v1/responses`: two wordings of one chat.

mod answer;
mod completion;
mod content;
mod request;
mod responses;
mod wire;

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use self::answer::{Account, Answer, Said};
use self::completion::Completion;
use self::request::{Check, Plan};
use self::responses::Responses;
use self::wire::Wire;
use super::error::{ApiError, Result};
use super::keep::Named;
use super::turn::{Turn, parse_json};
use super::{Server, Shared};
use crate::cascade::Options;
use crate::document::Document;
use crate::lint::{Violation, rules};
use crate::model::{Cancel, Finish, Request};
use crate::task::Task;

const PLAIN_TOKENS: usize = 1024;

pub(super) async fn complete(State(server): Shared, body: Body) -> Result<Response> {
    let (turn, body) = Turn::begin(&server, body).await?;
    let plan = turn.prepare(move |server| chat_plan(server, &body)).await?;
    let wire = Completion::new(&plan, server.config.cascade.first_tier().name());
    send(turn, plan, wire).await
}

pub(super) async fn respond(State(server): Shared, body: Body) -> Result<Response> {
    let (turn, body) = Turn::begin(&server, body).await?;
    let prepare = move |server: &Server| {
        let (request, id) = (parse_json(&body)?, format!("resp_{:032x}", fastrand::u128(..)));
        let wire = Responses::new(&id, server.config.cascade.first_tier().name(), &request);
        Ok((Plan::new(server, responses::request::as_chat(&request)?, id)?, wire))
    };
    let (plan, wire) = turn.prepare(prepare).await?;
    send(turn, plan, wire).await
}

pub(super) async fn refuse_stored(body: Body) -> ApiError {
    responses::request::needs_state("a route under `/v1/responses/`").after_draining(body).await
}

fn chat_plan(server: &Server, body: &[u8]) -> Result<Plan> {
    Plan::new(server, parse_json(body)?, format!("chatcmpl-{:032x}", fastrand::u128(..)))
}

async fn send(turn: Turn, plan: Plan, wire: impl Wire) -> Result<Response> {
    if !plan.stream {
        let answer = turn.work(move |server, cancel| answer(server, &plan, &cancel, None)).await?;
        return Ok(Json(wire.whole(&answer)).into_response());
    }
    let (sender, mut pieces) = unbounded_channel();
    let mut work = turn.work(move |server, cancel| answer(server, &plan, &cancel, Some(sender))).boxed();
    // The status waits for the first piece, so that whatever fails before it is an HTTP error.
    let first = tokio::select! {
        biased;
        Some(piece) = pieces.recv() => piece,
        answer = &mut work => {
            work = std::future::ready(Ok(answer?)).boxed();
            String::new()
        }
    };
    Ok(wire::stream(wire, &first, pieces, work))
}

/// The task and document that a chat's first run of the cascade would get.
pub(super) fn first_check(server: &Server, body: &[u8]) -> Result<(Task, Document)> {
    let plan = chat_plan(server, body)?;
    let check = plan.call.map(|(check, _)| check).or(plan.content);
    let plain = || ApiError::invalid("response_format", "a plain chat is not checked, so there is nothing to forecast");
    check.map(|check| (check.task, check.document)).ok_or_else(plain)
}

fn answer(server: &Server, plan: &Plan, cancel: &Cancel, pieces: Option<UnboundedSender<String>>) -> Result<Answer> {
    let mut run = Run { server, plan, cancel, account: Account::default() };
    match run.said(pieces) {
        Ok(said) => Ok(Answer { said, account: run.account }),
        Err(error) => Err(error.with("usage", run.account.usage()).with("rightshape", run.account.summary())),
    }
}

struct Run<'a> {
    server: &'a Server,
    plan: &'a Plan,
    cancel: &'a Cancel,
    account: Account,
}

impl Run<'_> {
    fn said(&mut self, pieces: Option<UnboundedSender<String>>) -> Result<Said> {
        let plan = self.plan;
        if let Some((check, forced)) = &plan.call {
            let value = self.checked(check)?;
            let choice =
                forced.as_ref().map_or_else(|| value.clone(), |name| json!({"tool": name, "arguments": value}));
            if let Some(name) = choice["tool"].as_str() {
                let arguments = choice.get("arguments").map_or("{}".into(), Value::to_string);
                return Ok(Said::Call { name: name.to_owned(), arguments });
            }
            if let Some(reply) = choice["reply"].as_str().filter(|_| plan.content.is_none()) {
                return Ok(Said::Text { text: self.until_stop(reply).to_owned(), finish: Finish::Complete });
            }
        }
        match &plan.content {
            Some(check) => Ok(Said::Text { text: self.checked(check)?.to_string(), finish: Finish::Complete }),
            None => self.plain(pieces),
        }
    }

    fn checked(&mut self, check: &Check) -> Result<Value> {
        let (temperature, seed, cancel) = (self.plan.temperature, self.plan.seed, self.cancel.clone());
        let options = Options { temperature, seed, cancel, ..Options::default() };
        let record = self.server.extract(&check.task, &check.document, Named::AsAChat, options)?;
        self.account.add_record(&record);
        if !record.is_accepted() {
            return Err(ApiError::failed(&record.violations).with("candidate", json!(record.candidate)));
        }
        if let Some(Err(error)) = check.also.as_ref().map(|validator| validator.validate(&record.value)) {
            let message = format!("the task's answer does not fit the request's own schema: {error}");
            return Err(ApiError::failed(&[Violation::new(rules::SCHEMA, error.instance_path().as_str(), message)]));
        }
        Ok(record.value)
    }

    fn plain(&mut self, pieces: Option<UnboundedSender<String>>) -> Result<Said> {
        let (plan, config) = (self.plan, &self.server.config);
        let unasked = PLAIN_TOKENS + config.cascade.first_tier().reasoning_tokens();
        let mut request = Request::new(plan.messages.clone(), plan.max_tokens.unwrap_or(unasked));
        (request.temperature, request.seed, request.cancel) = (plan.temperature, plan.seed, self.cancel.clone());
        request.shared_messages = plan.messages.len() - 1;
        if !plan.stop.is_empty() {
            // A piece could be the start of a stop sequence, so such an answer is sent whole.
            let stops = plan.stop.clone();
            request.stop = Some(Arc::new(move |text| stops.iter().any(|stop| text.contains(stop))));
        } else if let Some(pieces) = pieces {
            request.on_text = Some(Arc::new(move |text| drop(pieces.send(text.to_owned()))));
        }
        let outcome = config.cascade.chat(config.tasks.chat.policy(), request);
        let (attempt, finish) = outcome.map_err(|violation| ApiError::failed(&[violation]))?;
        self.server.metrics.count_attempt(&attempt);
        let text = self.until_stop(&attempt.output).to_owned();
        let finish = if text.len() < attempt.output.len() { Finish::Complete } else { finish };
        self.account.add_attempt(attempt);
        Ok(Said::Text { text, finish })
    }

    fn until_stop<'t>(&self, text: &'t str) -> &'t str {
        &text[..self.plan.stop.iter().filter_map(|stop| text.find(stop)).min().unwrap_or(text.len())]
    }
}
