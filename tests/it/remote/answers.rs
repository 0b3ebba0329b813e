//! What is sent, and how a response is read.

use rightshape::model::{Finish, Model, ModelError};
use rightshape::remote::RemoteModel;
use serde_json::json;

use super::mock::{Api, Mock, Reply};
use super::{assert_says, entry, request, request_under};

const APIS: [Api; 3] = [Api::OpenAi, Api::Compatible, Api::Anthropic];

#[test]
fn each_api_gets_its_own_parameters() {
    let user = json!({"role": "user", "content": "TOTAL 12.50"});
    let wanted = [
        json!({"model": "gpt-6-luna", "messages": [{"role": "developer", "content": "Extract."}, user],
               "max_completion_tokens": 300, "store": false, "reasoning_effort": "low"}),
        json!({"model": "qwen3:4b", "messages": [{"role": "system", "content": "Extract."}, user],
               "max_tokens": 300, "temperature": 0.0, "reasoning_effort": "low"}),
        json!({"model": "claude-haiku-5-5", "system": "Extract.", "messages": [user],
               "max_tokens": 300, "output_config": {"effort": "low"}}),
    ];
    for (api, wanted) in APIS.into_iter().zip(wanted) {
        let mock = Mock::scripted(api, [Reply::text("12.5").usage(31, 4)]);
        let model = mock.model("effort = 'low'");
        let answer = model.generate(&request()).unwrap();
        assert_eq!((answer.text.as_str(), answer.finish), ("12.5", Finish::Complete));
        assert_eq!((answer.usage.input_tokens, answer.usage.output_tokens), (31, 4));
        assert_eq!(mock.requests()[0].body, wanted);
        assert_eq!(model.endpoint(), Some(mock.base_url().as_str()));
    }
}

#[test]
fn a_wrong_guess_at_the_dialect_is_corrected_once() {
    for (api, model) in [(Api::OpenAi, "our-gateway"), (Api::Compatible, "gpt-4-alias")] {
        let mock = Mock::scripted(api, [Reply::text("{}")]);
        let lines = format!("provider = 'openai'\nmodel = '{model}'\nbase_url = '{}'", mock.base_url());
        let model = RemoteModel::new("test", &entry(&lines)).unwrap();
        model.generate(&request()).unwrap();
        model.generate(&request()).unwrap();
        assert_eq!(mock.requests().len(), 3);
    }
}

#[test]
fn refusals_and_cut_off_answers_are_never_complete_and_keep_their_usage() {
    for api in APIS {
        let mock = Mock::scripted(api, [Reply::refusal("I cannot help"), Reply::cut_off("{\"value\": 12")]);
        let (model, request) = (mock.model(""), request_under(json!({"type": "number"})));
        let refused = model.generate(&request).unwrap();
        assert!(matches!(&refused.finish, Finish::Refused(reason) if reason.contains("I cannot help")));
        assert_eq!((refused.text.as_str(), refused.usage.output_tokens), ("", 20));
        assert_eq!(model.generate(&request).unwrap().finish, Finish::Length);
    }
    for reason in ["content_filter", "tool_calls", "schema_enforcement_failed", "pause_turn", "a_new_reason"] {
        let choice = json!({"choices": [{"message": {"content": "{}"}, "finish_reason": reason}]});
        let message = json!({"content": [{"type": "text", "text": "{}"}], "stop_reason": reason});
        for (api, body) in [(Api::OpenAi, choice), (Api::Anthropic, message)] {
            let answer = Mock::scripted(api, [Reply::json(200, body)]).model("").generate(&request()).unwrap();
            assert_eq!((answer.finish, answer.text), (Finish::Refused(reason.into()), String::new()));
        }
    }
}

#[test]
fn cached_tokens_are_counted_once_and_priced() {
    let openai = json!({"choices": [{"message": {"content": "{}"}, "finish_reason": "stop"}], "usage": {
        "prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300},
        "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 40}}});
    let anthropic = json!({"content": [], "stop_reason": "end_turn", "usage": {
        "input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300, "output_tokens": 50}});
    for (api, body) in [(Api::OpenAi, openai), (Api::Anthropic, anthropic)] {
        let mock = Mock::scripted(api, [Reply::json(200, body)]);
        let model = mock.model("prices = { input = 4, output = 20, cache_read = 0.5, cache_write = 5 }");
        let usage = model.generate(&request()).unwrap().usage;
        assert_eq!((usage.input_tokens, usage.output_tokens), (1000, 50));
        assert_eq!(model.prices().cost(&usage), (400.0 + 300.0 + 1500.0 + 1000.0) / 1e6);
    }
}

#[test]
fn missing_usage_is_estimated() {
    let body = json!({"choices": [{"message": {"content": "12.5", "reasoning_content": "Hm."}}]});
    let answer = Mock::scripted(Api::Compatible, [Reply::json(200, body)]).model("").generate(&request()).unwrap();
    assert_eq!((answer.text.as_str(), answer.usage.input_tokens, answer.usage.output_tokens), ("12.5", 10, 2));
}

#[test]
fn a_silently_cut_prompt_is_an_overflow() {
    let generate = |words: usize, read: u64, more: &str| {
        let body = json!({"choices": [{"message": {"content": "{}"}, "finish_reason": "stop"}],
                          "system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": read, "completion_tokens": 2}});
        let mut request = request();
        request.messages[1].content = "item ".repeat(words);
        let mock = Mock::scripted(Api::Compatible, [Reply::json(200, body)]);
        (mock.model(more).generate(&request), mock.requests().len())
    };
    for (words, read, more) in [(9000, 3900, ""), (3000, 4096, ""), (3000, 5000, "context = 5000")] {
        let (Err(ModelError::ContextOverflow(message)), 1) = generate(words, read, more) else { panic!("{read}") };
        assert_says(message, "OLLAMA_CONTEXT_LENGTH");
    }
    assert!(generate(3000, 3900, "").0.is_ok());
    assert!(generate(3000, 4096, "context = 8192").0.is_ok());
    assert!(matches!(generate(9000, 0, "context = 8192"), (Err(ModelError::ContextOverflow(_)), 0)));
}
