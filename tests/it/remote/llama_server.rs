//! Against a real server: `llama-server -m MODEL.gguf -c 2048`.

use rightshape::model::{Finish, Model, ModelError};
use rightshape::remote::RemoteModel;
use serde_json::json;

use super::{entry, request, request_under};

#[test]
#[ignore = "needs RIGHTSHAPE_LLAMA_SERVER: the base URL of a llama-server, such as http://127.0.0.1:8080/v1"]
fn a_real_llama_server_follows_the_schema_and_reports_its_limits() {
    let base_url = std::env::var("RIGHTSHAPE_LLAMA_SERVER").unwrap();
    let entry = entry(&format!("provider = 'openai'\nmodel = 'local'\nbase_url = '{base_url}'"));
    let model = RemoteModel::new("llama-server", &entry).unwrap();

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
    }

    let mut request = request();
    request.max_tokens = 2;
    assert_eq!(model.generate(&request).unwrap().finish, Finish::Length);
    request.messages[1].content = "item ".repeat(50_000);
    assert!(matches!(model.generate(&request), Err(ModelError::ContextOverflow(_))));
}
