//! Where one service differs from the API that it imitates, as its documentation says.

use rightshape::model::{Finish, Model, ModelError};
use serde_json::{Value, json};

use super::mock::{Api, Mock, Received, Reply};
use super::{assert_says, request};
use crate::orders::{EXTRACT, accepted, desk, right_answer, write_rows};

fn chat(usage: Value) -> Value {
    json!({"choices": [{"message": {"content": "{}"}, "finish_reason": "stop"}], "usage": usage})
}

#[test]
fn a_prompt_that_ollama_cut_to_half_its_context_fails() {
    for (context, kept, more) in [(4096, 2, ""), (4096, 3, ""), (6000, 2, "context = 6000")] {
        // Each digit is a token.
        let ollama = Mock::start(Api::Compatible, move |request| {
            let tokens = request.prompt().len();
            let mut body = chat(json!({"prompt_tokens": if tokens > context { context / 2 + kept } else { tokens }}));
            body["system_fingerprint"] = "fp_ollama".into();
            Reply::json(200, body)
        });
        let ask = |numbers| {
            let mut request = request();
            request.messages[1].content = "1234567890 ".repeat(numbers);
            ollama.model(more).generate(&request)
        };
        assert!(ask(300).is_ok() && matches!(ask(700), Err(ModelError::ContextOverflow(_))), "{context} {kept}");
    }
}

fn limit(request: &Received) -> u64 {
    request.body["max_tokens"].as_u64().unwrap()
}

#[test]
fn a_model_behind_a_compatible_server_has_room_to_reason() {
    let thinker = Mock::start(Api::Compatible, |request| match limit(request) {
        ..3000 => Reply::cut_off(""),
        _ => right_answer(request),
    });
    let desk = desk(&thinker, "");
    write_rows(&desk, [1]);
    assert_eq!(desk.run(&format!("{EXTRACT} rows.csv")).status, 0);
}

#[test]
fn a_server_with_a_short_context_gets_no_such_room() {
    for (more, requests) in [("", 4), ("context = 4096", 3), ("effort = 'none'", 3)] {
        let vllm = Mock::start(Api::Compatible, |request| match limit(request) + request.prompt().len() as u64 / 4 {
            4097.. => {
                Reply::error(400, "BadRequestError", "'max_tokens' is too large. The maximum context length is 4096")
            }
            _ => right_answer(request),
        });
        let desk = desk(&vllm, &format!("concurrency = 1\n{more}"));
        write_rows(&desk, 1..4);
        desk.run(&format!("{EXTRACT} rows.csv"));
        assert_eq!((accepted(&desk), vllm.requests().len()), (vec![1, 2, 3], requests), "{more}");
    }
}

#[test]
fn a_customers_limit_at_anthropic_stops_the_tier() {
    let limited = Reply::error(400, "invalid_request_error", "You have reached your specified API usage limits.");
    let anthropic = Mock::scripted(Api::Anthropic, [limited]);
    let model = anthropic.model("");
    assert!((0..3).all(|_| matches!(model.generate(&request()), Err(ModelError::Denied(_)))));
    assert_eq!(anthropic.requests().len(), 1);
}

#[test]
fn an_answer_that_anthropic_discarded_is_asked_for_again_and_paid_for() {
    let usage = json!({"input_tokens": 100, "output_tokens": 20});
    let discarded =
        Reply::json(200, json!({"content": [], "stop_reason": "schema_enforcement_failed", "usage": usage}));
    let anthropic = Mock::scripted(Api::Anthropic, [discarded.clone(), Reply::text(r#"{"number": 1}"#)]);
    let desk = desk(&anthropic, "retries = 0\nprices = { input = 10000.0, output = 0.0 }");
    write_rows(&desk, [1]);
    assert_eq!((desk.run(&format!("{EXTRACT} rows.csv")).status, desk.current()[0].cost_usd), (0, 2.0));

    let stubborn = Mock::scripted(Api::Anthropic, [discarded]);
    assert!(matches!(stubborn.model("").generate(&request()).unwrap().finish, Finish::Refused(_)));
    assert_eq!(stubborn.requests().len(), 3);
}

#[test]
fn gemini_bills_its_thinking_and_lists_its_errors() {
    let answer = Reply::json(200, chat(json!({"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 900})));
    let error = |message: &str, reason: &str| {
        let error =
            json!({"code": 400, "message": message, "status": "INVALID_ARGUMENT", "details": [{"reason": reason}]});
        Reply::json(400, json!([{"error": error}]))
    };
    let mut sampled = request();
    sampled.temperature = 1.0;
    let generate = |replies: Vec<Reply>| Mock::scripted(Api::Compatible, replies).model("").generate(&sampled);
    assert_eq!(generate(vec![error("Unknown name \"seed\"", ""), answer]).unwrap().usage.output_tokens, 890);

    let Err(ModelError::Denied(message)) = generate(vec![error("Bad key", "API_KEY_INVALID")]) else { panic!() };
    assert_says(message, "INVALID_ARGUMENT: Bad key. Check the API key");
    let overflow = generate(vec![error("The input token count exceeds the maximum number of tokens allowed", "")]);
    assert!(matches!(overflow, Err(ModelError::ContextOverflow(_))));
}

#[test]
fn azures_older_address_is_answered_with_the_one_that_works() {
    let azure = Mock::start(Api::OpenAi, |request| match request.path.as_str() {
        "/openai/v1/chat/completions" => Reply::text("{}"),
        _ => Reply::error(404, "404", "Resource not found"),
    });
    let at = |path: &str| {
        let base = azure.base_url().replace("/v1", path);
        let entry = super::entry(&format!("provider = 'openai'\nmodel = 'gpt-6-luna'\nbase_url = '{base}'"));
        rightshape::remote::RemoteModel::new("azure", &entry).unwrap().generate(&request())
    };
    assert!(at("/openai/v1").is_ok());
    assert_says(at("/openai/deployments/mine").unwrap_err(), "end `base_url` in /openai/v1");
}
