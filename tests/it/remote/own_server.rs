//! A server of the user's own: named with no `models.toml`, and asked for its tokens' probabilities.

use rightshape::model::{Completion, Model};
use serde_json::{Value, json};

use super::mock::{Api, Mock, Reply};
use super::{request, request_under};
use crate::cascade::command::{Desk, finish};
use crate::cascade::{GOOD, answering};

/// An answer whose token number n has the log-probability -n, and `?` as its one rival.
fn scored(content: &str, tokens: &[&[u8]]) -> Reply {
    let steps = tokens.iter().zip(1..).map(|(bytes, number)| {
        let own = json!({"token": String::from_utf8_lossy(bytes), "bytes": bytes, "logprob": -number});
        let mut step = own.clone();
        step["top_logprobs"] = json!([own, {"token": "?", "bytes": null, "logprob": -20.5}]);
        step
    });
    let logprobs = json!({"content": steps.collect::<Vec<Value>>()});
    Reply::json(200, json!({"choices": [{"message": {"content": content}, "logprobs": logprobs}]}))
}

fn scores(answer: &Completion) -> Vec<(&[u8], f32)> {
    answer.scores.iter().map(|score| (&answer.text.as_bytes()[score.bytes.clone()], score.log_probability)).collect()
}

#[test]
fn scores_lie_on_the_answer_and_have_alternatives_when_choices_are_weighed() {
    let tokens: [&[u8]; 6] = [b"<think>", b"Caf</think>\n", b"Caf", b"\xc3", b"\xa9", b"<|im_end|>"];
    let mock = Mock::scripted(Api::Compatible, [scored("Café", &tokens)]);
    let (model, mut request) = (mock.model("on_site = true"), request());
    let answer = model.generate(&request).unwrap();
    assert_eq!(scores(&answer), [(tokens[2], -3.0), (tokens[3], -4.0), (tokens[4], -5.0)]);
    assert!(answer.scores[0].alternatives.is_empty());

    request.weighs_choices = true;
    assert_eq!(model.generate(&request).unwrap().scores[0].alternatives, [("?".to_owned(), -20.5)]);
    let asked: Vec<_> = mock.requests().iter().map(|request| request.body["top_logprobs"].clone()).collect();
    assert_eq!(asked, [1, 20]);

    let garbled = Mock::scripted(Api::Compatible, [scored("Tea", &tokens)]);
    assert!(garbled.model("on_site = true").generate(&request).unwrap().scores.is_empty());
}

#[test]
fn scores_follow_their_values_when_added_nulls_are_stripped() {
    let tokens = [r#"{"tip": "#, "null", r#", "a:\"": ""#, r#"x\", y"#, r#"", "total": "#, "12", ".5}"];
    let mock = Mock::scripted(Api::Compatible, [scored(&tokens.concat(), &tokens.map(str::as_bytes))]);
    let properties = json!({"tip": {"type": "number"}, "a:\"": {"type": "string"}, "total": {"type": "number"}});
    let request = request_under(json!({"type": "object", "properties": properties, "required": ["total"]}));
    let answer = mock.model("on_site = true").generate(&request).unwrap();
    assert_eq!(answer.text, r#"{"a:\"":"x\", y","total":12.5}"#);
    let wanted = [("\"", -3.0), (r#"x\", y"#, -4.0), ("\"", -5.0), ("12", -6.0), (".5", -7.0)];
    assert_eq!(scores(&answer), wanted.map(|(text, score)| (text.as_bytes(), score)));
}

#[test]
fn only_an_own_server_is_asked_for_scores_and_only_until_it_refuses() {
    let mock = Mock::start(Api::Compatible, |request| match request.body.get("logprobs") {
        Some(_) => Reply::error(400, "invalid_request_error", "logprobs is not supported"),
        None => Reply::text("{}"),
    });
    let priced = "on_site = true\nprices = { input = 1.0, output = 1.0 }";
    for (lines, is_own, requests) in [("", false, 2), (priced, false, 2), ("on_site = true", true, 3)] {
        let (model, before) = (mock.model(lines), mock.requests().len());
        for _ in 0..2 {
            assert_eq!(model.generate(&request()).unwrap().text, "{}");
        }
        assert_eq!((model.is_own_server(), mock.requests().len() - before), (is_own, requests), "{lines}");
    }
}

#[test]
fn both_tiers_can_be_named_with_no_catalog_and_get_no_key_and_no_proxy() {
    let [first, ollama, proxy] =
        [r#"{"guest": "Nobody"}"#, r#"{"guest": "Mira Tell"}"#, GOOD].map(|own| answering(&[own]));
    let desk = Desk::new(&[]);
    desk.write("stay.json", r#"{"properties": {"guest": {"type": "string"}}, "required": ["guest"]}"#);
    desk.write("letter.txt", "Odo Penn\nMira Tell");
    let origin = |mock: &Mock| mock.base_url().replace("/v1", "");
    let mut command = desk.command(&format!(
        "extract --schema stay.json letter.txt --offline --max-share 1 \
         --model team/small --base-url {} --escalate-to ollama/qwen3:4b",
        origin(&first)
    ));
    command.env("OLLAMA_HOST", origin(&ollama).replace("http://127.0.0.1", "0.0.0.0"));
    command.env("OPENAI_API_KEY", "sk-test").env("HTTP_PROXY", origin(&proxy)).env("NO_PROXY", "");
    let ran = finish(&mut command);
    assert_eq!((ran.status, ran.records()[0].model.as_deref()), (0, Some("ollama/qwen3:4b")), "{}", ran.err);

    for (mock, model) in [(&first, "team/small"), (&ollama, "qwen3:4b")] {
        let request = &mock.requests()[0];
        assert_eq!((&*request.path, request.header("authorization")), ("/v1/chat/completions", None));
        assert_eq!((&request.body["model"], &request.body["logprobs"]), (&model.into(), &true.into()));
    }
    assert_eq!(ollama.requests()[0].body["reasoning_effort"], "none");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_server_that_cannot_be_used_is_refused_before_any_request() {
    for (options, part) in [
        ("--model m --base-url http://gpu.invalid/v1 --offline", "on_site = true"),
        ("--model ollama/gpt-oss:120b-cloud --offline", "--offline forbids"),
        ("--model m --base-url localhost:8080", "http://"),
        ("--model none --base-url http://localhost:8080", "drop --base-url"),
        ("--base-url http://localhost:8080", "--model"),
    ] {
        let ran = Desk::new(&[]).run(&format!("extract --task receipt receipt.txt {options}"));
        assert!(ran.status == 2 && ran.err.contains(part), "{options}: {}", ran.err);
    }
}

#[test]
fn a_model_that_ollama_lacks_gets_its_remedy() {
    let ollama = Mock::scripted(Api::Compatible, [Reply::error(404, "not_found_error", "model 'absent' not found")]);
    super::assert_says(ollama.model("").generate(&request()).unwrap_err(), "`ollama pull NAME`");
}
