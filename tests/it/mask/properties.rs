//! Seeded properties over random schemas. `MASK_SEEDS=100000` runs more of them.

use fastrand::Rng;
use rightshape::mask::{Grammar, KeyOrder, Mode, SchemaError, Whitespace};
use serde_json::{Value, json};

use super::{check, random, random_token, random_walk, spell, strict, tried_one_by_one, validator, vocabulary};

const LAYOUTS: [Whitespace; 3] = [Whitespace::Flexible, Whitespace::Spaced, Whitespace::Compact];

fn schemas(share: u64) -> impl Iterator<Item = (Rng, Value)> {
    let seeds = std::env::var("MASK_SEEDS").map_or(1000, |seeds| seeds.parse().unwrap());
    (0..seeds / share).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let schema = random::schema(&mut rng, 1 + seed as u32 % 3, false);
        (rng, schema)
    })
}

fn assert_none(faults: &[String]) {
    let mut shortest = faults.to_vec();
    shortest.sort_by_key(String::len);
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), shortest[..faults.len().min(8)].join("\n"));
}

/// Whether the grammar takes `value` with its keys in some order.
fn takes_in_some_order(grammar: &Grammar, value: &Value, rng: &mut Rng) -> bool {
    fn shuffled(value: &Value, rng: &mut Rng) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| shuffled(item, rng)).collect(),
            Value::Object(members) => {
                let mut members: Vec<_> =
                    members.iter().map(|(key, member)| (key.clone(), shuffled(member, rng))).collect();
                rng.shuffle(&mut members);
                Value::Object(members.into_iter().collect())
            }
            scalar => scalar.clone(),
        }
    }
    (0..300).any(|_| grammar.accepts(shuffled(value, rng).to_string().as_bytes()))
}

#[test]
fn a_random_walk_meets_no_dead_end_and_ends_valid() {
    let (vocabulary, mut faults, mut walks) = (vocabulary(), Vec::new(), 0);
    for (mut rng, schema) in schemas(1) {
        let (Ok(grammar), Some(validator)) = (Grammar::compile(&schema, Mode::Strict), validator(&schema)) else {
            continue;
        };
        for layout in LAYOUTS {
            let (matcher, steps) = (grammar.matcher(&vocabulary).with_whitespace(layout), rng.usize(..40));
            let walked = random_walk(matcher, &vocabulary, &mut rng, steps, |_, _| {});
            faults.extend(
                walked.and_then(|text| check(&validator, &text)).err().map(|fault| format!("{schema} {fault}")),
            );
            walks += 1;
        }
    }
    assert_none(&faults);
    assert!(walks > 2000, "only {walks} walks");
}

#[test]
fn with_keys_in_any_order_the_mask_agrees_with_the_validator_and_closes_in_time() {
    let (vocabulary, mut faults, mut reordered) = (vocabulary(), Vec::new(), 0);
    for (mut rng, mut schema) in schemas(2) {
        // Few random schemas put their keys in an order.
        if schema.is_object() && rng.bool() {
            schema["properties"] = json!({"b": true, "a": random::schema(&mut rng, 0, false)});
            schema["required"] = json!(["b"]);
        }
        let (Ok(ordered), Some(validator)) = (Grammar::compile(&schema, Mode::Strict), validator(&schema)) else {
            continue;
        };
        let grammar = ordered.clone().with_key_order(KeyOrder::Any);
        for value in (0..40).map(|_| random::value(&mut rng, 2)) {
            let (text, is_valid) = (value.to_string(), validator.is_valid(&value));
            reordered += usize::from(is_valid && !ordered.accepts(text.as_bytes()));
            if grammar.accepts(text.as_bytes()) != is_valid {
                faults.push(format!("{schema} on {value}, valid: {is_valid}"));
            }
        }
        let budget = rng.usize(1..60);
        let Ok(matcher) = grammar.matcher(&vocabulary).with_budget(budget) else { continue };
        let walked = random_walk(matcher, &vocabulary, &mut rng, usize::MAX, |matcher, tokens| {
            assert!(tokens.len() < budget || matcher.is_complete(), "{schema} {}", spell(&vocabulary, tokens));
        });
        faults.extend(walked.and_then(|text| check(&validator, &text)).err().map(|fault| format!("{schema} {fault}")));
    }
    assert_none(&faults);
    assert!(reordered > 0);
}

#[test]
fn the_mask_equals_a_try_of_every_token() {
    // So small a cache also evicts all the time.
    let (vocabulary, mut faults) = (vocabulary().with_cache_limit(200_000), Vec::new());
    for (mut rng, schema) in schemas(3) {
        let Ok(grammar) = Grammar::compile(&schema, Mode::Relaxed) else { continue };
        let grammar = grammar.with_key_order(if rng.bool() { KeyOrder::Any } else { KeyOrder::AsDeclared });
        let matcher = grammar.matcher(&vocabulary).with_whitespace(LAYOUTS[rng.usize(..3)]);
        let walked = random_walk(matcher, &vocabulary, &mut rng, 25, |matcher, tokens| {
            let (masked, tried): (Vec<u32>, _) =
                (matcher.mask().tokens().collect(), tried_one_by_one(matcher, &vocabulary));
            if masked != tried {
                let odd = masked.iter().chain(&tried).find(|token| masked.contains(token) != tried.contains(token));
                faults.push(format!(
                    "{schema} after {} on {}",
                    spell(&vocabulary, tokens),
                    spell(&vocabulary, &[*odd.unwrap()])
                ));
            }
        });
        faults.extend(walked.err().map(|fault| format!("{schema} {fault}")));
        assert!(vocabulary.cache_bytes() <= 200_000);
    }
    assert_none(&faults);
    assert!(vocabulary.cache_bytes() > 0);
}

#[test]
fn no_other_byte_could_stand_in_for_a_forced_one() {
    let (vocabulary, mut forced_bytes) = (vocabulary(), 0);
    for (mut rng, schema) in schemas(3) {
        let Ok(grammar) = Grammar::compile(&schema, Mode::Relaxed) else { continue };
        let matcher = grammar.matcher(&vocabulary).with_whitespace(LAYOUTS[rng.usize(..3)]);
        let walked = random_walk(matcher, &vocabulary, &mut rng, 25, |matcher, tokens| {
            let mut ahead = matcher.clone();
            for byte in matcher.forced_tokens(|text| text.bytes().map(u32::from).collect()) {
                let allowed: Vec<_> = ahead.mask().tokens().filter(|&token| token < 256).collect();
                assert_eq!(allowed, [byte], "{schema} after {}", spell(&vocabulary, tokens));
                ahead.advance(byte).unwrap();
                forced_bytes += 1;
            }
        });
        walked.unwrap_or_else(|fault| panic!("{schema} {fault}"));
    }
    assert!(forced_bytes > 100, "only {forced_bytes} bytes were forced");
}

#[test]
fn strict_agrees_with_the_validator_and_relaxed_takes_all_that_is_valid() {
    let (mut faults, mut relaxed_schemas) = (Vec::new(), 0);
    for (mut rng, schema) in schemas(1) {
        let Some(validator) = validator(&schema) else { continue };
        let grammar = match Grammar::compile(&schema, Mode::Relaxed) {
            Err(SchemaError::Unsatisfiable) => None,
            other => Some(other.unwrap_or_else(|error| panic!("{schema}: {error}"))),
        };
        let is_exact = grammar.as_ref().is_none_or(|grammar| grammar.unenforced().is_empty());
        relaxed_schemas += usize::from(!is_exact);
        let fault = (0..40).map(|_| random::value(&mut rng, 2)).collect::<Vec<_>>().into_iter().find(|value| {
            if validator.is_valid(value) {
                !grammar.as_ref().is_some_and(|grammar| takes_in_some_order(grammar, value, &mut rng))
            } else {
                is_exact && grammar.as_ref().is_some_and(|grammar| grammar.accepts(value.to_string().as_bytes()))
            }
        });
        faults.extend(fault.map(|value| format!("{schema} on {value}, valid: {}", validator.is_valid(&value))));
    }
    assert_none(&faults);
    assert!(relaxed_schemas > 0);
}

#[test]
fn walks_through_formats_and_number_ranges_end_valid() {
    let formats = "date time date-time duration email hostname ipv4 ipv6 uri uri-reference iri iri-reference uri-template \
                   uuid json-pointer relative-json-pointer";
    let strings = formats.split_whitespace().map(|format| json!({"type": "string", "format": format}));
    let numbers = [
        json!({"type": "number"}),
        json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1e-7}),
        json!({"type": "number", "minimum": 1e20, "maximum": 1.5e20}),
        json!({"type": "number", "multipleOf": 0.01, "minimum": -0.07}),
        json!({"type": "integer", "multipleOf": 97, "exclusiveMinimum": 1000}),
        json!({"type": "integer", "minimum": i64::MIN, "maximum": i64::MAX}),
        json!({"type": "number", "not": {"type": "integer"}}),
        json!({"$schema": "http://json-schema.org/draft-04/schema#", "type": "integer"}),
    ];
    let (vocabulary, mut rng, mut faults) = (vocabulary(), Rng::with_seed(1), Vec::new());
    for schema in strings.chain(numbers) {
        let (grammar, validator) = (strict(&schema), validator(&schema).unwrap());
        for steps in 0..150 {
            let walked = random_walk(grammar.matcher(&vocabulary), &vocabulary, &mut rng, steps, |_, _| {});
            faults.extend(
                walked.and_then(|text| check(&validator, &text)).err().map(|fault| format!("{schema} {fault}")),
            );
        }
    }
    assert_none(&faults);
}

#[test]
fn output_closes_inside_any_budget_that_is_granted() {
    let vocabulary = vocabulary();
    for (mut rng, schema) in schemas(3) {
        let (Ok(grammar), Some(validator)) = (Grammar::compile(&schema, Mode::Strict), validator(&schema)) else {
            continue;
        };
        let (budget, layout) = (rng.usize(1..40), LAYOUTS[rng.usize(..3)]);
        let Ok(matcher) = grammar.matcher(&vocabulary).with_whitespace(layout).with_budget(budget) else { continue };
        let text = random_walk(matcher, &vocabulary, &mut rng, usize::MAX, |matcher, tokens| {
            assert!(tokens.len() < budget || matcher.is_complete(), "{schema} {}", spell(&vocabulary, tokens));
        });
        text.and_then(|text| check(&validator, &text)).unwrap_or_else(|fault| panic!("{schema} in {budget}: {fault}"));
    }
}

#[test]
fn tokens_taken_without_a_mask_leave_room_to_close() {
    let (vocabulary, mut offered_tokens) = (vocabulary(), 0);
    for (mut rng, schema) in schemas(3) {
        let Ok(grammar) = Grammar::compile(&schema, Mode::Strict) else { continue };
        let mut unlimited = grammar.matcher(&vocabulary).with_whitespace(LAYOUTS[rng.usize(..3)]);
        let budget = rng.usize(1..120);
        let Ok(mut matcher) = unlimited.clone().with_budget(budget) else { continue };
        let mut tokens = Vec::new();
        while !matcher.is_finished() {
            let offer = random_token(&unlimited.mask(), &mut rng).unwrap();
            let token = if matcher.advance(offer).is_ok() {
                offered_tokens += 1;
                offer
            } else {
                let allowed = random_token(&matcher.mask(), &mut rng);
                let allowed =
                    allowed.unwrap_or_else(|| panic!("{schema} in {budget}: {}", spell(&vocabulary, &tokens)));
                matcher.advance(allowed).unwrap();
                allowed
            };
            unlimited.advance(token).unwrap();
            tokens.push(token);
            assert!(tokens.len() < budget || matcher.is_complete(), "{schema} {}", spell(&vocabulary, &tokens));
        }
    }
    assert!(offered_tokens > 1000, "only {offered_tokens} tokens were taken without a mask");
}
