//! The matcher as a decoding loop uses it.

use rightshape::mask::{Grammar, KeyOrder, MatchError, Matcher, Vocabulary, Whitespace};
use serde_json::json;

use super::{spell, strict, tokenize, tried_one_by_one, vocabulary};

fn receipt() -> Grammar {
    let properties = json!({"company": {"type": "string"}, "total": {"type": "number"}});
    strict(
        &json!({"type": "object", "properties": properties, "required": ["company", "total"], "additionalProperties": false}),
    )
}

fn write(matcher: &mut Matcher, vocabulary: &Vocabulary, text: &str) {
    tokenize(vocabulary, text).into_iter().for_each(|token| matcher.advance(token).unwrap());
}

#[test]
fn rolling_back_restores_the_mask_and_a_clone_goes_its_own_way() {
    let vocabulary = vocabulary();
    let mut matcher = receipt().matcher(&vocabulary);
    write(&mut matcher, &vocabulary, r#"{"company":"#);
    let (before, mut clone) = (matcher.mask(), matcher.clone());
    write(&mut matcher, &vocabulary, r#""xy"#);
    assert_ne!(matcher.mask(), before);
    assert_eq!(clone.mask(), before);
    matcher.roll_back(3).unwrap();
    assert_eq!(matcher.mask(), before);
    assert_eq!(matcher.advance(b'7'.into()), Err(MatchError::Rejected { token: b'7'.into() }));
    assert_eq!(matcher.roll_back(99), Err(MatchError::RollBack { asked: 99, held: 9 }));
    assert_eq!(matcher.mask(), before);
}

#[test]
fn rolling_back_reaches_every_token_of_a_long_text() {
    let vocabulary = vocabulary();
    let mut tokens = tokenize(&vocabulary, r#"{"company": "Ossel & Partners, Wholesale \u00e9", "total": 1234.5} "#);
    tokens.push(vocabulary.size() as u32 - 1);
    let (mut matcher, mut masks) = (receipt().matcher(&vocabulary), Vec::new());
    for &token in &tokens {
        masks.push(matcher.mask());
        matcher.advance(token).unwrap();
    }
    for kept in 0..tokens.len() {
        let mut earlier = matcher.clone();
        earlier.roll_back(tokens.len() - kept).unwrap();
        for (&token, mask) in tokens.iter().zip(&masks).skip(kept) {
            assert_eq!(earlier.mask(), *mask, "after rolling back to {kept} tokens");
            earlier.advance(token).unwrap();
        }
    }
}

#[test]
fn one_grammar_serves_two_vocabularies() {
    let grammar = strict(&json!({"enum": ["ab", "abc"]}));
    let small = Vocabulary::new([Some("\""), Some("abc"), None].map(|own| own.map(Vec::from)).into(), &[2]).unwrap();
    for vocabulary in [vocabulary(), small] {
        let mut matcher = grammar.matcher(&vocabulary);
        write(&mut matcher, &vocabulary, "\"");
        assert_eq!(matcher.mask().tokens().collect::<Vec<_>>(), tried_one_by_one(&matcher, &vocabulary));
    }
}

#[test]
fn a_token_may_hold_two_strings_that_must_differ() {
    let tokens = ["[", "\"", "a\",\"b\"", "a\",\"b\",", "a\",\"b\"]", "a\",\"b\" ", "a\",\"a\"", "]"];
    let tokens = tokens.iter().map(|&token| Some(token.into())).chain([None]).collect();
    let vocabulary = Vocabulary::new(tokens, &[8]).unwrap();
    let mut matcher =
        strict(&json!({"type": "array", "items": {"type": "string"}, "uniqueItems": true})).matcher(&vocabulary);
    write(&mut matcher, &vocabulary, "[\"");
    assert_eq!(matcher.mask().tokens().collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 7]);
}

#[test]
fn each_of_hundreds_of_keys_comes_once_in_any_order() {
    let vocabulary = vocabulary();
    for count in [200, 600] {
        let properties: serde_json::Map<_, _> = (0..count).map(|key| (format!("a{key}"), json!(key != 99))).collect();
        let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
        let grammar = strict(&schema).with_key_order(KeyOrder::Any);
        assert!(!grammar.accepts(br#"{"a98":1,"a98":1}"#) && !grammar.accepts(br#"{"a99":1}"#));
        let mut matcher = grammar.matcher(&vocabulary);
        for token in tokenize(&vocabulary, r#"{"a98":1,"a1":2,"a9":3,"a97":4}"#) {
            assert_eq!(matcher.mask().tokens().collect::<Vec<_>>(), tried_one_by_one(&matcher, &vocabulary));
            matcher.advance(token).unwrap();
        }
    }
}

#[test]
fn control_tokens_are_never_text_and_the_end_waits_for_the_value() {
    let vocabulary = vocabulary();
    let (control, end) = (vocabulary.size() as u32 - 2, vocabulary.size() as u32 - 1);
    let mut matcher = strict(&json!({"type": "string"})).matcher(&vocabulary);
    write(&mut matcher, &vocabulary, "\"x");
    for token in [control, end, end + 1, u32::MAX] {
        assert!(!matcher.mask().allows(token) && matcher.advance(token).is_err());
    }
    write(&mut matcher, &vocabulary, "\"");
    matcher.advance(end).unwrap();
    assert_eq!(matcher.mask().tokens().collect::<Vec<_>>(), [end]);
}

#[test]
fn forced_tokens_hold_back_what_a_longer_token_could_span() {
    let vocabulary = vocabulary();
    let forced = |whitespace, text: &str, prefix: &str| {
        let mut matcher = receipt().matcher(&vocabulary).with_whitespace(whitespace);
        write(&mut matcher, &vocabulary, text);
        spell(&vocabulary, &matcher.forced_tokens(|text| tokenize(&vocabulary, &format!("{prefix}{text}"))))
    };
    assert_eq!(forced(Whitespace::Flexible, "{", ""), "");
    assert_eq!(forced(Whitespace::Flexible, "{\"", ""), "company");
    // ` 1` is a token, but `": ` is the tokenizer's choice and nothing longer starts with it.
    assert_eq!(forced(Whitespace::Spaced, r#"{"company": "x""#, ""), r#", "total": "#);
    // SentencePiece puts a space before whatever it encodes.
    assert_eq!(forced(Whitespace::Compact, r#"{"company":"x""#, " "), r#","total":"#);
}

#[test]
fn a_budget_closes_a_rambling_answer_and_says_so() {
    let vocabulary = vocabulary();
    let mut matcher = receipt().matcher(&vocabulary).with_budget(60).unwrap();
    let mut tokens = tokenize(&vocabulary, r#"{"company":"x"#);
    tokens.iter().for_each(|&token| matcher.advance(token).unwrap());
    assert!(!matcher.was_forced_to_close());
    while !matcher.is_finished() {
        let mask = matcher.mask();
        let token = [u32::from(b'x')].into_iter().chain(mask.tokens()).find(|&token| mask.allows(token)).unwrap();
        matcher.advance(token).unwrap();
        tokens.push(token);
    }
    assert!(matcher.was_forced_to_close() && tokens.len() <= 60);
    assert!(receipt().accepts(spell(&vocabulary, &tokens).as_bytes()));
    matcher.roll_back(tokens.len() - 1).unwrap();
    assert!(!matcher.was_forced_to_close());
}

#[test]
fn without_any_mask_the_budget_still_refuses_what_cannot_be_closed() {
    let vocabulary = vocabulary();
    let mut matcher = receipt().matcher(&vocabulary).with_budget(40).unwrap();
    write(&mut matcher, &vocabulary, r#"{"company":"x"#);
    let mut used = tokenize(&vocabulary, r#"{"company":"x"#).len();
    while matcher.advance(b'x'.into()).is_ok() {
        used += 1;
    }
    assert!(!matcher.was_forced_to_close());
    while !matcher.is_finished() {
        let token = matcher.mask().tokens().next().unwrap();
        matcher.advance(token).unwrap();
        used += 1;
    }
    assert!(matcher.was_forced_to_close() && used <= 40, "{used}");
}

#[test]
fn an_answer_that_fits_is_not_flagged_and_a_budget_too_small_is_refused() {
    let vocabulary = vocabulary();
    let mut matcher = receipt().matcher(&vocabulary).with_budget(60).unwrap();
    write(&mut matcher, &vocabulary, r#"{"company": "Ossel", "total": 12.5}"#);
    assert!(matcher.is_finished() && !matcher.was_forced_to_close());
    assert!(matches!(receipt().matcher(&vocabulary).with_budget(5), Err(MatchError::Budget { given: 5, needed: 6.. })));
}

#[test]
fn applying_a_mask_leaves_exactly_the_allowed_logits() {
    let vocabulary = vocabulary();
    let mut matcher = receipt().matcher(&vocabulary);
    write(&mut matcher, &vocabulary, r#"{"company":"x"#);
    let mask = matcher.mask();
    for length in [0, 45, vocabulary.size(), vocabulary.size() + 70] {
        let mut logits: Vec<f32> = (0..length).map(|id| id as f32 - 9.0).collect();
        mask.apply(&mut logits);
        let expected = (0..length).map(|id| if mask.allows(id as u32) { id as f32 - 9.0 } else { f32::NEG_INFINITY });
        assert_eq!(logits, expected.collect::<Vec<_>>());
    }
}

#[test]
fn threads_share_a_grammar_and_a_vocabulary() {
    let (grammar, vocabulary) = (receipt(), vocabulary());
    let start = grammar.matcher(&vocabulary);
    let mask_after = || {
        let mut matcher = start.clone();
        write(&mut matcher, &vocabulary, r#"{"company":"x"#);
        matcher.mask()
    };
    let masks =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(mask_after)).map(|thread| thread.join().unwrap()));
    assert!(masks.iter().all(|mask| *mask == mask_after()));
}

#[test]
fn keys_come_in_any_order_only_on_request_and_never_twice() {
    let (swapped, any) = (br#"{"total": 1, "company": "a"}"#, receipt().with_key_order(KeyOrder::Any));
    assert!(any.accepts(swapped) && !receipt().accepts(swapped));
    assert!(!any.accepts(br#"{"total": 1}"#) && !any.accepts(br#"{"total": 1, "company": "a", "total": 1}"#));
}

#[test]
fn a_vocabulary_is_read_from_either_kind_of_tokenizer() {
    let tokens = |decoder: &str, pieces| {
        let end = json!([{"id": 2, "content": "</s>", "special": true}]);
        let file = json!({"decoder": {"type": decoder}, "model": {"vocab": pieces}, "added_tokens": end});
        let vocabulary = Vocabulary::from_tokenizer_json(&file.to_string(), &[2])?;
        Ok::<_, rightshape::mask::VocabularyError>([0, 1].map(|id| vocabulary.token(id).unwrap().to_vec()))
    };
    let expected = [b" a".to_vec(), b"\n".to_vec()];
    assert_eq!(tokens("ByteLevel", json!({"Ġa": 0, "Ċ": 1})).unwrap(), expected);
    assert_eq!(tokens("Metaspace", json!([["▁a", 0.0], ["<0x0A>", 0.0]])).unwrap(), expected);
    assert!(tokens("WordPiece", json!({"a": 0})).is_err());
}
