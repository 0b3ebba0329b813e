//! Against real servers that have SmolLM2-135M and a context of 2,048 tokens.
//!
//! ```sh
//! rightshape pull smollm2-135m --out carried
//! llama-server -m carried/smollm2-135m.gguf -c 2048 &
//! OLLAMA_CONTEXT_LENGTH=2048 ollama serve &
//! echo 'FROM carried/smollm2-135m.gguf' > Modelfile && ollama create smollm2:135m
//! RIGHTSHAPE_LLAMA_SERVER=http://127.0.0.1:8080 cargo test --release --test it llama_server -- --ignored
//! ```

use std::sync::Arc;

use rightshape::cascade::Stage;
use rightshape::model::{Catalog, Finish, Model, ModelEntry, ModelError, RemoteEntry};
use rightshape::remote::RemoteModel;
use rightshape::{Cascade, Document, Task};
use serde_json::{Value, json};

use super::{request, request_under};

#[test]
#[ignore = "needs RIGHTSHAPE_LLAMA_SERVER: the base URL of a llama-server, such as http://127.0.0.1:8080/v1"]
fn a_real_llama_server_follows_the_schema_and_reports_its_limits() {
    let base_url = std::env::var("RIGHTSHAPE_LLAMA_SERVER").unwrap();
    check(&RemoteEntry::on_server("local", &base_url));
}

#[test]
#[ignore = "needs Ollama at OLLAMA_HOST, with the model smollm2:135m"]
fn a_real_ollama_follows_the_schema_and_its_silent_cuts_are_found() {
    let ModelEntry::Remote(entry) = Catalog::default().resolve("ollama/smollm2:135m").unwrap() else { unreachable!() };
    check(&entry);
}

/// Each kind of question goes through the server's own grammar, and comes back as something that the page offers.
fn check_pointing(entry: &RemoteEntry) {
    let fields = json!({
        "due": {"type": "string", "format": "date"}, "fee": {"type": "number"}, "host": {"type": "string"},
        "meal": {"enum": ["lunch", "supper"]},
    });
    let task = Task::from_schema("own", json!({"type": "object", "properties": fields})).unwrap();
    let text = "Odo Penn asks 40.00 for 2 evenings, by 20 May 2031. He wrote on 14 May 2031.";
    let cascade = Cascade::new(Arc::new(RemoteModel::new("own", entry).unwrap()));
    let record = cascade.extract(&task, &Document::new("test", text));

    let questions = record.attempts.iter().filter(|attempt| attempt.stage == Stage::SecondReading);
    let answers: Vec<Value> = questions.map(|attempt| attempt.output.parse().expect(&attempt.output)).collect();
    let dates = ["20 May 2031", "2031-05-20", "14 May 2031", "2031-05-14"];
    for (key, offers) in [("due", json!(dates)), ("fee", json!(["40.00", "2"])), ("meal", json!(["lunch", "supper"]))] {
        let answer = answers.iter().find_map(|answer| answer.get(key)).unwrap_or_else(|| panic!("{key}: {record:?}"));
        assert!(answer.is_null() || offers.as_array().unwrap().contains(answer), "{key}: {answer}");
    }
    assert!(answers.iter().any(|answer| answer["word"].is_string() && answer.get("meal").is_some()), "{answers:?}");
}

fn check(entry: &RemoteEntry) {
    check_pointing(entry);
    let model = RemoteModel::new("own", entry).unwrap();
    assert!(model.is_own_server() && !model.is_off_site());

    let receipt = json!({"type": "object", "required": ["total", "code"], "properties": {
        "total": {"$ref": "#/$defs/amount"}, "currency": {"enum": ["EUR", "USD"]},
        "code": {"type": "string", "pattern": "^[A-Z]{2}\\d{2}$"}, "date": {"type": "string", "format": "date"},
    }, "additionalProperties": false, "$defs": {"amount": {"type": "number"}}});
    for schema in [receipt, json!({"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2})] {
        let answer = model.generate(&request_under(schema.clone())).unwrap();
        assert_eq!(answer.finish, Finish::Complete, "{}", answer.text);
        let value = serde_json::from_str(&answer.text).expect(&answer.text);
        assert!(jsonschema::is_valid(&schema, &value), "{value}");
        assert!(answer.usage.input_tokens > 20 && answer.usage.output_tokens > 2);
        assert!(!answer.scores.is_empty(), "{}", answer.text);
    }

    let mut choice = request_under(json!({"enum": ["café", "thé"]}));
    choice.weighs_choices = true;
    let answer = model.generate(&choice).unwrap();
    let spelt: Vec<_> = answer.scores.iter().flat_map(|score| &answer.text.as_bytes()[score.bytes.clone()]).collect();
    assert!(spelt.into_iter().eq(answer.text.as_bytes()), "{answer:?}");
    assert!(
        answer.scores.iter().any(|score| score.log_probability < 0.0 && score.alternatives.len() >= 19),
        "{answer:?}"
    );

    let mut request = request();
    request.max_tokens = 2;
    assert_eq!(model.generate(&request).unwrap().finish, Finish::Length);
    for words in [2_500, 50_000] {
        request.messages[1].content = "item ".repeat(words);
        let outcome = model.generate(&request);
        assert!(matches!(outcome, Err(ModelError::ContextOverflow(_))), "{outcome:?}");
    }
}
