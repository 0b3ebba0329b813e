//! The server on smollm2-135m.

use serde_json::{Value, json};

use super::{Desk, RECEIPT, Served, person_format};

#[test]
fn the_real_model_chats_streams_and_extracts() {
    let served = Served::start(Desk::new(&[]), "--model smollm2-135m");
    assert_eq!(served.get("/health").status, 200);

    let question = "What is the capital of France?";
    let chunks = served.chat(question, json!({"max_tokens": 12, "stream": true})).chunks();
    let pieces: Vec<_> = chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect();
    assert!(pieces.len() > 2 && pieces.concat().contains("Paris"), "{pieces:?}");
    assert_eq!(served.chat(question, json!({"max_tokens": 12})).message()["content"], pieces.concat());

    let parsed = |text: &Value| serde_json::from_str::<Value>(text.as_str().unwrap()).unwrap();
    let person = served.chat("Ada is 36 years old.", json!({"response_format": person_format()}));
    assert_eq!(parsed(&person.message()["content"]), json!({"name": "Ada", "age": 36}));

    let record = served.receipt(RECEIPT).json;
    assert_eq!(record.get("candidate").unwrap_or(&record["value"])["date"], "2026-11-25", "{record}");
}
