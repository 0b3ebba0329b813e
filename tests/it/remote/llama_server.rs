//! Against real servers that have SmolLM2-135M and a context of 2,048 tokens. `docs/tiers.md` starts them.

use rightshape::model::{Catalog, Finish, Model, ModelEntry, ModelError, RemoteEntry};
use rightshape::remote::RemoteModel;
use serde_json::json;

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

fn check(entry: &RemoteEntry) {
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
