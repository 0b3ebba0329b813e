//! Random schemas and values over a small universe, so that they often meet.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const NAMES: [&str; 4] = ["a", "b", "ab", "é"];
const PATTERNS: [&str; 10] =
    ["^a", "b$", "^(ab)*$", "^[ab]{2}$", "a|é", "^.$", "^[a-z]+$", "[^a]{2}", "^(?!a)", "^\\S{1,3}$"];
const NUMBERS: [f64; 9] = [-3.0, -0.5, 0.0, 0.25, 1.0, 2.0, 2.5, 6.0, 100.0];

fn number(rng: &mut Rng) -> Value {
    let number = NUMBERS[rng.usize(..NUMBERS.len())];
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

fn name(rng: &mut Rng) -> String {
    NAMES[rng.usize(..NAMES.len())].into()
}

pub fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 6 } else { 11 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 | 3 => number(rng),
        4 | 5 => json!(rng.choice(["", "a", "b", "ab", "ba", "abab", "é", "a b"])),
        6 | 7 => (0..rng.u32(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => Value::Object(
            (0..rng.u32(..4))
                .map(|_| (if rng.u32(..5) == 0 { "z".into() } else { name(rng) }, value(rng, depth - 1)))
                .collect(),
        ),
    }
}

/// `inside` says whether the schema describes a part of the root value, and so may refer to the root.
pub fn schema(rng: &mut Rng, depth: u32, inside: bool) -> Value {
    if rng.u32(..16) == 0 {
        return if inside && rng.bool() { json!({"$ref": "#"}) } else { json!(rng.bool()) };
    }
    let keywords = (0..rng.u32(1..4)).map(|_| keyword(rng, depth, inside));
    Value::Object(keywords.flat_map(|keyword| keyword.as_object().cloned().unwrap_or_default()).collect())
}

fn keyword(rng: &mut Rng, depth: u32, inside: bool) -> Value {
    let types = ["null", "boolean", "integer", "number", "string", "array", "object", "object"];
    let part = |rng: &mut Rng| schema(rng, depth - 1, true);
    let same = |rng: &mut Rng| schema(rng, depth - 1, inside);
    let several = |rng: &mut Rng| (0..rng.u32(1..4)).map(|_| same(rng)).collect::<Value>();
    let one_of = |rng: &mut Rng, keywords: &[&str], value: Value| json!({keywords[rng.usize(..keywords.len())]: value});
    match rng.u32(..if depth == 0 { 13 } else { 32 }) {
        0..=2 => json!({"type": rng.choice(types)}),
        3 => json!({"const": value(rng, 1)}),
        4 => json!({"enum": [value(rng, 0), value(rng, 0), value(rng, 1)]}),
        5 => {
            let bound = number(rng);
            one_of(rng, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound)
        }
        6 => json!({"multipleOf": rng.choice([0.5, 2.0, 3.0])}),
        7 | 8 => {
            let count = json!(rng.u32(..4));
            one_of(rng, &["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"], count)
        }
        9 => json!({"pattern": rng.choice(PATTERNS)}),
        10 | 11 => json!({"required": [name(rng)]}),
        12 => json!({"dependentRequired": {name(rng): [name(rng)]}}),
        13..=15 => json!({"properties": (0..rng.u32(1..3)).map(|_| (name(rng), part(rng))).collect::<Map<_, _>>()}),
        16 => json!({"patternProperties": {PATTERNS[rng.usize(..PATTERNS.len())]: part(rng)}}),
        17 | 18 => {
            let schema = if rng.bool() { json!(false) } else { part(rng) };
            one_of(
                rng,
                &["additionalProperties", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"],
                schema,
            )
        }
        19 => json!({"propertyNames": schema(rng, depth - 1, false)}),
        20 => json!({"items": part(rng), "uniqueItems": rng.bool()}),
        21 => json!({"prefixItems": [part(rng), part(rng)]}),
        22 if rng.bool() => json!({"contains": part(rng)}),
        22 => json!({"contains": part(rng), "minContains": rng.u32(..3), "maxContains": rng.u32(1..3)}),
        23 => json!({"allOf": several(rng)}),
        24 => json!({"anyOf": several(rng)}),
        25 | 26 => json!({"oneOf": several(rng)}),
        27 | 28 => json!({"not": same(rng)}),
        29 => json!({"if": same(rng), "then": same(rng), "else": same(rng)}),
        30 => json!({"dependentSchemas": {name(rng): same(rng)}}),
        _ => {
            json!({"uniqueItems": true, "items": {"type": rng.choice(types), "maxLength": 2, "minimum": 0, "maximum": 3}})
        }
    }
}
