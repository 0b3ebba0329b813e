//! `/v1/chat/completions`.

use serde_json::{Value, json};

use super::{ANSWER, RECEIPT, Served, person_format, saying, weather_and_timer};
use crate::remote::mock::{Api, Mock, Reply};

const ADA: &str = r#"{"name": "Ada", "age": 36}"#;
const TOO_OLD: &str = r#"{"name": "Ada", "age": 360}"#;

fn conversation() -> Value {
    json!([
        {"role": "developer", "content": "Be a registrar."},
        {"role": "user", "content": [{"type": "text", "text": "She is called Ada."}]},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "She is thirty-six."},
    ])
}

#[test]
fn a_conversation_is_drafted_from_and_escalated_with_usage_across_attempts() {
    let (small, big) = (saying(&[TOO_OLD]), saying(&[ADA]));
    let served = Served::escalating(&small, &big, "");
    let answered = served.chat("", json!({"messages": conversation(), "response_format": person_format()}));
    assert_eq!(answered.message()["content"], r#"{"name":"Ada","age":36}"#);
    served.assert_described("ChatCompletion", &answered.json);
    let Value::Object(body) = &answered.json else { panic!() };
    assert_eq!((&body["model"], &body["usage"]["total_tokens"]), (&json!("big"), &json!(240)));
    assert_eq!((&body["rightshape"]["path"], &body["rightshape"]["cost_usd"]), (&json!("escalated"), &json!(0.0002)));
    for request in [&small.requests()[0], &big.requests()[0]] {
        let roles: Vec<_> = request.body["messages"].as_array().unwrap().iter().map(|turn| &turn["role"]).collect();
        assert_eq!(roles, ["system", "user", "assistant", "user"]);
        assert!(["registrar", "called Ada", "thirty-six"].iter().all(|words| request.prompt().contains(words)));
    }
}

#[test]
fn sending_the_object_alone_discloses_no_turn() {
    let (small, big) = (saying(&[TOO_OLD]), saying(&[ADA]));
    let served = Served::escalating(&small, &big, "--send object");
    served.chat("", json!({"messages": conversation(), "response_format": person_format()})).message();
    let sent = big.requests()[0].body.to_string();
    assert!(["registrar", "called Ada", "Noted", "thirty-six"].iter().all(|words| !sent.contains(words)), "{sent}");
}

#[test]
fn grounding_applies_only_if_the_request_or_its_task_asks() {
    let small = saying(&[ADA, ADA, ANSWER]);
    let served = Served::on(&small, "");
    served.chat("Invent somebody.", json!({"response_format": person_format()})).message();
    let grounded = json!({"response_format": person_format(), "rightshape": {"grounded": true}});
    served.chat("Invent somebody.", grounded).assert_error(422, "ungrounded");
    assert!(served.chat(RECEIPT, json!({"model": "receipt"})).message()["content"].to_string().contains("QUILLBY"));
    served.chat("A blank page.", json!({"rightshape": {"task": "receipt"}})).assert_error(422, "ungrounded");
    served.chat(RECEIPT, json!({"model": "receipt", "response_format": person_format()})).assert_error(422, "schema");
}

#[test]
fn a_structured_answer_is_streamed_only_after_it_passed() {
    let small = saying(&[TOO_OLD, "Here: {name: 'Ada', age: 36,}"]);
    let served = Served::on(&small, "");
    let body = json!({"response_format": person_format(), "stream": true, "stream_options": {"include_usage": true}});
    let failed = served.chat("Ada, 36", body.clone());
    failed.assert_error(422, "out_of_range");
    served.assert_described("Error", &failed.json);
    assert_eq!(failed.headers["x-should-retry"], "false");

    let chunks = served.chat("Ada, 36", body).chunks();
    assert_eq!(chunks[0]["choices"][0]["delta"]["content"], r#"{"name":"Ada","age":36}"#);
    assert_eq!(
        (&chunks[1]["choices"][0]["finish_reason"], &chunks[1]["rightshape"]["path"]),
        (&json!("stop"), &json!("repaired"))
    );
    assert_eq!(chunks[2]["usage"]["completion_tokens"], 20);
}

#[test]
fn a_plain_chat_is_passed_on_as_it_is() {
    let replies =
        [Reply::text("One. Two."), Reply::text("One. Two."), Reply::cut_off("On"), Reply::error(500, "down", "down")];
    let small = Mock::scripted(Api::Compatible, replies);
    let served = Served::on(&small, "--alias gpt-4o");
    let chunks = served.chat("Count.", json!({"stream": true, "model": "gpt-4o"})).chunks();
    let text: String = chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect();
    assert_eq!((text.as_str(), small.requests()[0].prompt().as_str()), ("One. Two.", "Count."));
    assert_eq!(served.chat("Count.", json!({"stop": "."})).message()["content"], "One");
    assert_eq!(served.chat("Count.", json!({"max_tokens": 1})).json["choices"][0]["finish_reason"], "length");
    served.chat("Count.", json!({"stream": true})).assert_error(503, "tier_unavailable");
}

#[test]
fn a_plain_chat_is_under_the_spending_cap() {
    for cap in ["--max-spend", "--max-daily-spend"] {
        let priced = saying(&["Hello."]);
        let desk = super::Desk::new(&[("small", &priced)]);
        desk.write("models.toml", &(desk.read("models.toml") + "prices = { input = 1000.0, output = 5000.0 }\n"));
        let served = Served::start(desk, &format!("--model small {cap} 0.3"));
        served.chat("Hi.", json!({"max_tokens": 20})).message();
        served.chat("Hi.", json!({"max_tokens": 20})).assert_error(402, "spend_capped");
    }
}

#[test]
fn tools_are_called_or_abstained_from_as_the_draft_decided() {
    let call = |name: &str, arguments: &str| Ok(json!({"name": name, "arguments": arguments}));
    let ghent = || call("get_weather", r#"{"city":"Ghent"}"#);
    let forced = json!({"type": "function", "function": {"name": "get_weather"}});
    let a_call = r#"{"tool": "get_weather", "arguments": {"city": "Ghent"}}"#;
    let cases: [(Value, &[&str], Result<Value, &str>); 14] = [
        (json!("auto"), &["```json\n{tool: 'get_weather', arguments: {city: 'Ghent'},}\n```"], ghent()),
        (json!("auto"), &[r#"{"tool": "stop_timer"}"#], call("stop_timer", "{}")),
        (json!("auto"), &[r#"{"tool": null, "arguments": {}}"#, "A poem."], Ok(json!("A poem."))),
        (json!("auto"), &["Roses are red."], Ok(json!("Roses are red."))),
        (json!("auto"), &["tool: get_weather\ncity: Ghent", a_call], ghent()),
        (json!("auto"), &["I might use get_weather."], Err("unreadable")),
        (json!("auto"), &["tool: get_weather\ncity: Ghent", r#"{"tool": null}"#], Err("altered_value")),
        (json!("auto"), &["get_weather for Ghent would be overkill.\ntool: none", a_call], Err("altered_value")),
        (json!("auto"), &[r#"{"tool": null, "arguments": {"city": "Ghent"}}"#], Err("bad_enum")),
        (json!("auto"), &[r#"{"tool": "get_weather", "arguments": {"city": "Ghent", "unit": "K"}}"#], Err("bad_enum")),
        (json!("required"), &[r#"{"tool": "fly", "arguments": {"city": "Ghent"}}"#], Err("bad_enum")),
        (json!("required"), &["Roses are red."], Err("unreadable")),
        (forced, &[r#"{"city": "Ghent"}"#], ghent()),
        (json!("none"), &[a_call], Ok(json!(a_call))),
    ];
    let small = saying(&cases.iter().flat_map(|(_, drafts, _)| drafts.iter().copied()).collect::<Vec<_>>());
    let served = Served::on(&small, "");
    for (choice, drafts, expected) in cases {
        let answered = served.chat("Ghent?", json!({"tools": weather_and_timer(), "tool_choice": choice}));
        let message = &answered.json["choices"][0]["message"];
        let said = message.pointer("/tool_calls/0/function").unwrap_or(&message["content"]).clone();
        let outcome = answered.json["error"]["code"].as_str().map_or(Ok(said), Err);
        assert_eq!(outcome, expected, "{drafts:?}: {}", answered.text);
    }
}

#[test]
fn bad_requests_name_their_parameter_and_reach_no_model() {
    let small = saying(&[ADA]);
    let served = Served::on(&small, "");
    let under =
        |schema| json!({"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}});
    let picture = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": small.base_url()}}]}]);
    for (more, status, parameter) in [
        (json!({"model": "smollm2-135m"}), 404, "model"),
        (json!({"model": "models.toml"}), 404, "model"),
        (json!({"rightshape": {"task": "./receipt"}}), 404, "task"),
        (json!({"messages": []}), 400, "messages"),
        (json!({"messages": picture}), 400, "messages"),
        (json!({"n": 2}), 400, "n"),
        (json!({"tool_choice": "required"}), 400, "tool_choice"),
        (under(json!({"type": 7})), 400, "response_format"),
        (under(json!({"$ref": small.base_url()})), 400, "response_format"),
        (
            under(json!({"$ref": format!("file://{}/models.toml", served.desk.path().display())})),
            400,
            "response_format",
        ),
        (under(json!({"description": "a".repeat(100_000)})), 400, "response_format"),
    ] {
        let answered = served.chat("Hi.", more);
        assert_eq!(
            (answered.status, &answered.json["error"]["param"]),
            (status, &json!(parameter)),
            "{}",
            answered.text
        );
    }
    assert!(served.chat("Hi.", json!({"max_tokens": "many"})).text.contains("max_tokens"));
    assert!(small.requests().is_empty());
    // A schema that refers to nothing but itself must not take the server down.
    served.chat("Hi.", under(json!({"allOf": [{"$ref": "#"}]})));
    assert_eq!(served.get("/health").status, 200);
}

#[test]
fn a_file_keeps_its_checks_whatever_the_message_says() {
    use base64::Engine;

    let small = Mock::start(Api::Compatible, |_| Reply::text(ANSWER));
    let served = Served::on(&small, "");
    let archive = crate::documents::markup::archive(&[("a.txt", RECEIPT), ("b.txt", "Total 5.00")]);
    let data = base64::engine::general_purpose::STANDARD.encode(archive);
    let file = json!({"type": "file", "file": {"filename": "a.zip", "file_data": data}});
    for text in ["Extract the fields.", "Extract the 5 fields."] {
        let messages = json!([{"role": "user", "content": [{"type": "text", "text": text}, file]}]);
        let reply = served.chat("", json!({"model": "receipt", "messages": messages}));
        assert!(reply.status == 422 && reply.text.contains("several_documents"), "{text}: {}", reply.text);
    }
}

#[test]
fn under_a_task_a_file_stands_alone_only_beside_an_order_to_read_it() {
    let small = Mock::start(Api::Compatible, |_| Reply::text(ANSWER));
    let served = Served::on(&small, "");
    let terms = json!({"type": "file", "file": {"filename": "terms.txt", "file_data": "VGVybXMgYXBwbHk="}});
    for (text, is_kept) in [("Read this, please.", false), (RECEIPT, true)] {
        let messages = json!([{"role": "user", "content": [{"type": "text", "text": text}, terms]}]);
        served.chat("", json!({"model": "receipt", "messages": messages}));
        let prompt = small.requests().pop().unwrap().prompt();
        assert_eq!((prompt.contains("Terms apply"), prompt.contains(text.trim())), (true, is_kept));
    }
}
