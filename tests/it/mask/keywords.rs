//! Whole texts that a schema must take and must refuse.

use serde_json::{Value, json};

use super::{admits, strict, vocabulary};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";

#[track_caller]
fn expect(schema: Value, accepted: &[&str], rejected: &[&str]) {
    let (grammar, vocabulary) = (strict(&schema), vocabulary());
    accepted.iter().for_each(|text| assert!(admits(&grammar, &vocabulary, text), "{schema} rejects {text}"));
    rejected.iter().for_each(|text| assert!(!admits(&grammar, &vocabulary, text), "{schema} accepts {text}"));
}

#[test]
fn reported_kinds_of_fault() {
    for line in include_str!("../../data/mask.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let texts =
            |key: &str| case[key].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect::<Vec<_>>();
        expect(case["schema"].clone(), &texts("accept"), &texts("reject"));
    }
}

#[test]
fn no_key_comes_twice_however_it_is_spelled() {
    expect(
        json!({"properties": {"a": {"type": "integer"}, "é": {"type": "null"}}}),
        &[r#"{"a":1,"ab":"x","b":2}"#, r#"{"\u00e9":null}"#, r#"{"b":1,"a":2}"#],
        &[
            r#"{"a":1,"a":1}"#,
            r#"{"b":1,"b":1}"#,
            r#"{"b":1,"\u0062":1}"#,
            r#"{"\u0061":"x"}"#,
            r#"{"b":1,"a":"x"}"#,
            r#"{"\u00E9":1}"#,
        ],
    );
}

#[test]
fn a_key_waits_for_the_required_keys_before_it() {
    let schema =
        json!({"properties": {"reasoning": {}, "note": {}, "answer": {}}, "required": ["answer", "reasoning"]});
    expect(
        schema,
        &[r#"{"reasoning":1,"answer":2}"#, r#"{"reasoning":1,"answer":2,"note":3}"#],
        &[r#"{"answer":2,"reasoning":1}"#],
    );
    expect(
        json!({"properties": {"a": {}, "b": {}}, "additionalProperties": false}),
        &[r#"{"a":1,"b":2}"#],
        &[r#"{"b":2,"a":1}"#],
    );
}

#[test]
fn strings_are_decoded_before_they_are_matched() {
    expect(
        json!({"type": "string", "maxLength": 1}),
        &[r#""\ud83d\ude00""#, r#""\uD83D\uDE00""#, r#""\/""#, r#""\u0000""#],
        &[r#""\ud83d""#, r#""\ude00""#, r#""\ud83d\u0061""#, r#""\x41""#, r#""\u00""#],
    );
    expect(json!({"pattern": "^A\\n\"$"}), &[r#""\u0041\n\"""#], &[r#""A\\n\"""#]);
    let grammar = strict(&json!({"type": "string"}));
    for malformed in
        [&b"\"\xC0\x80\""[..], b"\"\xE0\x80\x80\"", b"\"\xED\xA0\x80\"", b"\"\xF4\x90\x80\x80\"", b"\"\xC3\""]
    {
        assert!(!grammar.accepts(malformed));
    }
}

#[test]
fn patterns_follow_ecma_262() {
    expect(json!({"pattern": "^\\d\\w$"}), &[r#""1_""#], &[r#""٣a""#, r#""1é""#, r#""1a\n""#]);
    expect(json!({"pattern": "^\\s.$"}), &["\"\u{FEFF}🧾\""], &["\"\u{85}a\"", "\" \u{2028}\"", r#"" \r""#]);
    expect(json!({"pattern": "^[\\w-.]\\p{Lu}[^]\\cJ{$"}), &[r#""-É\n\n{""#], &[r#""-é\n\n{""#]);
    expect(json!({"pattern": "^(?=.*\\d)(?!x).{2,}$"}), &[r#""a1""#], &[r#""x1""#, r#""ab""#, r#""1""#]);
    expect(json!({"pattern": "\\bnet\\b"}), &[r#""net""#, r#""a net.""#], &[r#""nets""#, r#""magnet""#]);
}

#[test]
fn dates_know_the_calendar() {
    expect(json!({"format": "date"}), &[r#""2024-02-29""#, r#""2000-02-29""#], &[r#""1900-02-29""#, r#""2026-04-31""#]);
    expect(json!({"format": "colour"}), &[r#""anything""#], &[]);
}

#[test]
fn numbers_are_exact() {
    expect(
        json!({"multipleOf": 0.01, "maximum": 0.3}),
        &["0.07", "0.30", "-19.99"],
        &["0.075", "0.31", "0.30000000000000001"],
    );
    expect(json!({"minimum": 0.001, "maximum": 1500}), &["1e-3", "1.5E+3", "0.1e1"], &["1e-4", "1.6e3", "1e", "0e0"]);
    expect(json!({"exclusiveMinimum": 0}), &["1e-300", "1e308"], &["0", "0.0", "-0", "1e-400", "1e309"]);
    expect(json!({"maximum": 9007199254740993u64}), &["9007199254740993"], &["9007199254740994"]);
    expect(json!({"type": "integer"}), &["1.0", "-0"], &["1.5", "1e-1"]);
    expect(json!({"enum": [1, 2.5]}), &["1.0", "2.50"], &["true", "2", "\"1\""]);
}

#[test]
fn draft_4_keeps_its_own_rules() {
    expect(
        json!({"$schema": DRAFT_4, "type": "integer", "minimum": 0, "exclusiveMinimum": true}),
        &["1"],
        &["0", "1.0", "1e0"],
    );
    expect(
        json!({"$schema": DRAFT_4, "items": [{"type": "null"}], "additionalItems": false}),
        &["[null]"],
        &["[null,1]", "[1]"],
    );
    let beside_ref =
        json!({"$schema": DRAFT_4, "$ref": "#/definitions/n", "maximum": 0, "definitions": {"n": {"type": "number"}}});
    expect(beside_ref, &["5"], &["null"]);
    expect(
        json!({"$schema": DRAFT_4, "items": {"$ref": "#n"}, "definitions": {"n": {"id": "#n", "type": "null"}}}),
        &["[null]"],
        &["[1]"],
    );
}

#[test]
fn references_resolve_against_ids() {
    let defs = json!({"a/b": {"type": "null"}, "c": {"$id": "parts/c.json", "$ref": "../d.json#x"}, "d": {"$id": "d.json", "$anchor": "x", "const": 1}});
    let schema = json!({"$id": "https://example.com/root.json", "$defs": defs, "prefixItems": [{"$ref": "#/%24defs/a~1b"}, {"$ref": "parts/c.json"}]});
    expect(schema, &["[null,1]"], &["[1]", "[null,2]"]);
}

#[test]
fn unique_items_compare_by_value() {
    expect(
        json!({"items": {"type": "number"}, "uniqueItems": true}),
        &["[1,10,1.5]"],
        &["[1,1.0]", "[0,-0]", "[10,1e1]"],
    );
    expect(json!({"items": {"type": "string"}, "uniqueItems": true}), &[r#"["a","ab"]"#], &[r#"["a","b","\u0061"]"#]);
    expect(
        json!({"items": {"enum": ["a", null]}, "uniqueItems": true}),
        &[r#"[null,"a"]"#],
        &[r#"["a","a"]"#, "[null,null]"],
    );
}

#[test]
fn nested_alternatives_do_not_multiply() {
    let branch = |name: &str| json!({"type": "object", "properties": {"next": {"$ref": "#"}, name: {"type": "null"}}});
    let grammar = strict(&json!({"anyOf": [branch("a"), branch("b"), branch("c")]}));
    let text = format!("{}{{}}{}", r#"{"next":"#.repeat(200), "}".repeat(200));
    assert!(grammar.accepts(text.as_bytes()));
}

#[test]
fn a_very_deep_text_overflows_no_stack() {
    let (vocabulary, grammar) = (vocabulary(), strict(&json!(true)));
    let mut matcher = grammar.matcher(&vocabulary);
    (0..200_000).for_each(|_| matcher.advance(b'['.into()).unwrap());
    assert!(matcher.mask().allows(b']'.into()));
}
