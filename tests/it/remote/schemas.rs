//! Schemas on the way out, and answers on the way back.

use rightshape::model::Model;
use serde_json::{Value, json};

use super::mock::{Api, Mock, Received, Reply};
use super::{assert_says, request_under};

const APIS: [Api; 3] = [Api::OpenAi, Api::Compatible, Api::Anthropic];

/// The one request that is made, and the text that the caller gets for `answer`.
fn exchange(api: Api, schema: &Value, answer: &str) -> (Received, String) {
    let mock = Mock::scripted(api, [Reply::text(answer)]);
    let text = mock.model("").generate(&request_under(schema.clone())).unwrap().text;
    let [request] = &mock.requests()[..] else { panic!("{api:?} turned down {:#}", mock.requests()[0].body) };
    (request.clone(), text)
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn many(count: usize, property: Value) -> Value {
    (0..count).map(|n| (format!("field{n}"), property.clone())).collect()
}

#[test]
fn a_rich_schema_is_enforced_by_every_api_and_still_allows_its_instances() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Invoice",
        "$defs": {"money": {"type": "number", "minimum": 0, "multipleOf": 0.5}},
        "allOf": [object(json!({"id": {"type": "string", "pattern": "^(?!X)\\w+$", "minLength": 2}}), &["id"])],
        "properties": {
            "total": {"$ref": "#/$defs/money", "description": "With tax"},
            "site": {"type": ["string", "null"], "format": "uri", "pattern": "^http", "default": null},
            "kind": {"const": "invoice"},
            "lines": {"items": {"$ref": "#/$defs/money"}, "minItems": 2, "uniqueItems": true},
            "payer": {"properties": {"name": {"type": "string", "not": {"const": ""}}}, "required": ["name"], "oneOf": [
                object(json!({"iban": {"type": "string"}}), &["iban"]),
                object(json!({"card": {"enum": [1, "two", null]}}), &["card"]),
            ]},
            "never": false,
        },
        "required": ["total", "payer"], "if": {"required": ["site"]}, "then": {"required": ["kind"]},
    });
    let instance = json!({"id": "A1", "total": 12.5, "site": null, "kind": "invoice", "lines": [2.5, 10],
                          "payer": {"name": "Acme", "card": "two"}});
    assert!(jsonschema::is_valid(&schema, &instance));
    for api in APIS {
        let (request, text) = exchange(api, &schema, &instance.to_string());
        let sent = request.schema().unwrap();
        assert!(jsonschema::is_valid(sent, &instance), "{sent:#}");
        assert_says(&sent["properties"]["id"]["description"], "minLength");
        assert_eq!(sent["properties"]["total"]["minimum"].is_null(), api == Api::Anthropic);
        assert_eq!(request.prompt().contains("JSON Schema"), api == Api::Compatible);
        assert_eq!(text, instance.to_string());
    }
}

#[test]
fn only_the_nulls_that_the_rewrite_added_are_stripped() {
    let tagged = |tag, note| object(json!({"tag": {"const": tag}, "note": {"type": note}}), &["tag"]);
    let items = json!({"anyOf": [tagged("a", json!("string")), tagged("b", json!(["string", "null"]))]});
    let fields = json!({"total": {"type": "number"}, "tip": {"type": "number"}, "size": {"enum": ["S"]},
                        "items": {"type": "array", "items": items}});
    let schema = object(fields, &["total"]);
    let answer = r#"{"total": null, "tip": null, "size": null,
                     "items": [{"tag": "a", "note": null}, {"tag": "b", "note": null}]}"#;
    let (request, text) = exchange(Api::OpenAi, &schema, answer);
    assert_eq!(request.schema().unwrap()["required"], json!(["total", "tip", "size", "items"]));
    let stripped = r#"{"total":null,"items":[{"tag":"a"},{"tag": "b", "note": null}]}"#;
    assert_eq!(text, stripped);

    let (request, text) = exchange(Api::Anthropic, &schema, answer);
    assert_eq!(
        (&request.schema().unwrap()["required"], text.as_str()),
        (&json!(["total", "tip", "size", "items"]), stripped)
    );
    let required = |count| exchange(Api::Anthropic, &object(many(count, json!({"type": "string"})), &[]), "{}").0;
    assert_eq!(required(20).schema().unwrap()["required"].as_array().unwrap().len(), 16);

    let exact = r#"{"total": 12345678901234567890.10, "tip": null, "total": 2}"#;
    assert_eq!(exchange(Api::OpenAi, &schema, exact).1, r#"{"total":12345678901234567890.10,"total":2}"#);
    assert_eq!(exchange(Api::OpenAi, &schema, "{'tip': null,}").1, "{'tip': null,}");
}

#[test]
fn a_root_that_is_no_object_is_wrapped_and_unwrapped() {
    let list = json!({"type": "array", "items": {"type": "integer"}});
    let union = json!({"oneOf": [object(json!({"value": {"type": "string"}}), &["value"]), {"type": "null"}]});
    for api in APIS {
        assert_eq!(exchange(api, &list, r#"{"value": [1, 2]}"#).1, "[1, 2]");
        assert_eq!(exchange(api, &union, r#"{"value": {"value": "x"}}"#).1, r#"{"value": "x"}"#);
    }
}

#[test]
fn a_compatible_server_gets_its_character_classes_spelt_out() {
    let (request, _) = exchange(Api::Compatible, &json!({"type": "string", "pattern": r"^\[\d[\w.]\\d$"}), "{}");
    assert_eq!(request.schema().unwrap()["properties"]["value"]["pattern"], r"^\[[0-9][_0-9A-Za-z.]\\d$");
}

#[test]
fn recursion_is_enforced_only_where_the_api_can() {
    let tree = object(json!({"name": {"type": "string"}, "parts": {"type": "array", "items": {"$ref": "#"}}}), &[]);
    let answer = r#"{"name":"a","parts":[{"name":null,"parts":[{"name":"c","parts":null}]}]}"#;
    let (request, text) = exchange(Api::OpenAi, &tree, answer);
    assert!(jsonschema::is_valid(request.schema().unwrap(), &serde_json::from_str(answer).unwrap()));
    assert_eq!(text, r#"{"name":"a","parts":[{"parts":[{"name":"c"}]}]}"#);
    assert_eq!(exchange(Api::Anthropic, &tree, answer).0.schema(), None);
}

#[test]
fn what_a_subset_cannot_express_goes_into_the_prompt() {
    let text = json!({"type": "string"});
    let deep = (0..11).fold(text.clone(), |inner, _| object(json!({"inner": inner}), &["inner"]));
    let doubling =
        (0..40).map(|n| (format!("d{n}"), object(many(2, json!({"$ref": format!("#/$defs/d{}", n + 1)})), &[])));
    let doubling: Value = doubling.chain([("d40".into(), text.clone())]).collect();
    for (api, schema) in [
        (Api::OpenAi, json!({"type": "object", "additionalProperties": text})),
        (Api::OpenAi, json!({"type": "object"})),
        (Api::OpenAi, object(json!({"anything": {}}), &[])),
        (Api::OpenAi, object(json!({"a": text}), &["undeclared"])),
        (Api::OpenAi, json!({"properties": {"a": text}, "if": true, "then": {"properties": {"b": text}}})),
        (Api::OpenAi, json!({"type": "array", "prefixItems": [text], "items": false})),
        (Api::OpenAi, json!({"enum": (0..1001).collect::<Vec<_>>()})),
        (Api::OpenAi, json!({"$ref": "#"})),
        (Api::OpenAi, json!({"$ref": "#/$defs/d0", "$defs": doubling})),
        (Api::OpenAi, deep),
        (Api::Anthropic, json!({"enum": [[1], [2]]})),
        (Api::Anthropic, json!({"$ref": "other.json"})),
        (Api::Anthropic, object(many(41, text.clone()), &[])),
        (Api::Anthropic, object(many(17, json!({"type": ["string", "null"]})), &[])),
    ] {
        let (request, text) = exchange(api, &schema, r#"{"value": null}"#);
        assert_eq!((request.schema(), text.as_str()), (None, r#"{"value": null}"#), "{schema}");
        assert_says(request.prompt(), &schema.to_string());
    }
}

#[test]
fn a_schema_that_the_server_rejects_is_not_sent_again() {
    let mock = Mock::start(Api::Anthropic, |request| match request.schema() {
        Some(_) => Reply::error(400, "invalid_request_error", "Schema is too complex for compilation"),
        None => Reply::text("[1]"),
    });
    let request = request_under(json!({"type": "array", "items": {"type": "integer"}}));
    let model = mock.model("");
    for model in [&model, &model, &mock.model("schema_mode = 'prompt'")] {
        assert_eq!(model.generate(&request).unwrap().text, "[1]");
    }
    let had_schema: Vec<bool> = mock.requests().iter().map(|request| request.schema().is_some()).collect();
    assert_eq!(had_schema, [true, false, false, false]);
}

#[test]
#[ignore = "needs RIGHTSHAPE_SCHEMAS: the cases.jsonl.gz of the mask benchmark"]
fn real_schemas_are_rewritten_into_each_subset() {
    let file = std::fs::File::open(std::env::var("RIGHTSHAPE_SCHEMAS").unwrap()).unwrap();
    let cases = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    for api in APIS {
        let mock = Mock::start(api, |request| Reply::text(request.schema().is_some()));
        let (model, mut enforced, mut total) = (mock.model(""), 0, 0);
        for case in cases.lines().step_by(5).filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            enforced += usize::from(model.generate(&request_under(case["schema"].clone())).unwrap().text == "true");
            total += 1;
        }
        let requests = mock.requests();
        let rejected = requests.iter().find(|request| super::rules::objection(api, request).is_some());
        assert!(rejected.is_none(), "{api:?} turned down {}", rejected.unwrap().body);
        println!("{api:?} enforces {enforced} of {total} schemas");
    }
}
