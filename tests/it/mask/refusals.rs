//! What strict mode refuses, what relaxed mode leaves to the validator, and what neither takes.

use rightshape::mask::{Grammar, Mode, SchemaError, Vocabulary, VocabularyError};
use serde_json::{Map, Value, json};

const BACK_REFERENCE: &str = "^(.)\\1$";

fn relaxed(schema: &Value) -> Grammar {
    Grammar::compile(schema, Mode::Relaxed).unwrap()
}

fn error_in_both_modes(schema: &Value) -> SchemaError {
    let error = Grammar::compile(schema, Mode::Strict).unwrap_err();
    assert_eq!(Grammar::compile(schema, Mode::Relaxed).unwrap_err(), error);
    error
}

#[test]
fn strict_names_the_keyword_and_relaxed_lists_it() {
    let schema = json!({"properties": {"a/b": {"type": "string", "pattern": BACK_REFERENCE}}});
    let named = "`pattern` at #/properties/a~1b: it refers back to a group";
    assert!(Grammar::compile(&schema, Mode::Strict).unwrap_err().to_string().contains(named));
    let grammar = relaxed(&schema);
    assert_eq!(grammar.unenforced().iter().map(ToString::to_string).collect::<Vec<_>>(), [named]);
    assert!(grammar.accepts(br#"{"a/b":"xy"}"#) && !grammar.accepts(br#"{"a/b":1}"#));
}

#[test]
fn an_omitted_keyword_widens_the_mask_under_negation_too() {
    let doubled = json!({"pattern": BACK_REFERENCE});
    assert!(relaxed(&json!({"not": doubled})).accepts(br#""xy""#));
    assert!(relaxed(&json!({"oneOf": [doubled, {"type": "string"}]})).accepts(br#""xy""#));
    assert!(relaxed(&json!({"if": doubled, "then": false})).accepts(br#""xy""#));
    assert!(
        relaxed(&json!({"patternProperties": {BACK_REFERENCE: {}}, "additionalProperties": false}))
            .accepts(br#"{"xx":1}"#)
    );
}

#[test]
fn a_schema_that_nothing_satisfies_is_an_error() {
    for schema in [
        json!(false),
        json!({"type": "string", "pattern": "^(ab)*$", "minLength": 3, "maxLength": 3}),
        json!({"type": "integer", "minimum": 1, "maximum": 6, "multipleOf": 7}),
        json!({"type": "object", "properties": {"next": {"$ref": "#"}}, "required": ["next"]}),
        json!({"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "minProperties": 3}),
        json!({"oneOf": [{"type": "null"}, {"const": null}]}),
    ] {
        assert_eq!(error_in_both_modes(&schema), SchemaError::Unsatisfiable, "{schema}");
    }
}

#[test]
fn a_malformed_keyword_or_reference_is_named() {
    for (schema, message) in [
        (
            json!({"items": {"$ref": "https://example.com/a.json"}}),
            "`$ref` at #/items is invalid: `https://example.com/a.json` is another",
        ),
        (json!({"$ref": "#/$defs/gone"}), "`$ref` at # is invalid: nothing is at `#/$defs/gone`"),
        (json!({"type": "text"}), "`type` at # is invalid"),
        (json!({"minLength": -1}), "`minLength` at # is invalid"),
        (json!({"multipleOf": 0}), "`multipleOf` at # is invalid"),
        (json!({"properties": {"a": 1}}), "`properties` at # is invalid"),
    ] {
        assert!(error_in_both_modes(&schema).to_string().starts_with(message), "{schema}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| (0..depth).fold(json!({}), |inner, _| json!({"items": inner}));
    assert!(relaxed(&nested(128)).accepts(b"[[[]]]"));
    assert!(matches!(error_in_both_modes(&nested(130)), SchemaError::TooLarge { .. }));
}

#[test]
fn what_would_explode_is_refused_or_left_to_the_validator() {
    let dependencies: Map<_, _> = (0..40).map(|n| (format!("a{n}"), json!({"required": [format!("b{n}")]}))).collect();
    let chain: Map<_, _> =
        (0..5000).map(|n| (n.to_string(), json!({"$ref": format!("#/$defs/{}", (n + 1) % 5000)}))).collect();
    for schema in [
        json!({"pattern": "a[ab]{40}$"}),
        json!({"pattern": "^((a{1000}){1000}){1000}$"}),
        json!({"dependentSchemas": dependencies}),
        json!({"$ref": "#/$defs/0", "$defs": chain}),
        json!({"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
        json!({"contains": {"type": "null"}, "minContains": 1_000_000}),
        json!({"propertyNames": {"$ref": "#"}}),
    ] {
        assert!(matches!(Grammar::compile(&schema, Mode::Strict), Err(SchemaError::Unsupported(_))), "{schema:.80}");
        let grammar = relaxed(&schema);
        assert!(!grammar.unenforced().is_empty() && grammar.accepts(b"null"), "{schema:.80}");
    }
}

#[test]
fn large_schemas_that_are_simple_stay_strict() {
    let titled: Vec<_> =
        (0..5000).map(|n| json!({"type": "string", "const": format!("code {n}"), "title": "A code"})).collect();
    let grammar = super::strict(&json!({"oneOf": titled}));
    assert!(grammar.accepts(br#""code 4999""#) && !grammar.accepts(br#""code 5000""#));
    assert!(!super::strict(&json!({"minItems": 4e9, "minLength": 1e30, "minProperties": 4e9})).accepts(b"[]"));
}

#[test]
fn a_vocabulary_needs_its_end_of_text() {
    assert_eq!(Vocabulary::new(vec![None], &[]).unwrap_err(), VocabularyError::NoEndOfText);
    assert_eq!(
        Vocabulary::new(vec![None], &[1]).unwrap_err(),
        VocabularyError::EndOfTextOutOfRange { token: 1, size: 1 }
    );
}
