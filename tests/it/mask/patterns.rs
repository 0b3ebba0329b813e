//! Patterns whose classes of characters, or whose size, take care to hand to regex-automata.

use fastrand::Rng;
use regex_automata::meta::Regex;
use rightshape::mask::Grammar;
use serde_json::json;

use super::strict;

fn grammar(pattern: &str) -> Grammar {
    strict(&json!({"pattern": pattern}))
}

fn takes(grammar: &Grammar, text: &str) -> bool {
    grammar.accepts(json!(text).to_string().as_bytes())
}

#[track_caller]
fn expect(pattern: &str, accepted: &[&str], rejected: &[&str]) {
    let grammar = grammar(pattern);
    accepted.iter().for_each(|text| assert!(takes(&grammar, text), "{pattern:.80} rejects {text}"));
    rejected.iter().for_each(|text| assert!(!takes(&grammar, text), "{pattern:.80} accepts {text}"));
}

/// A pattern that means the same in ECMA-262 and in Rust, once its `\b` is made ASCII.
fn random_pattern(rng: &mut Rng, depth: u32) -> String {
    const ATOMS: [&str; 12] = ["a", "b", "é", "-", ".", "[^a]", "[0-9é]", r"\p{Lu}", "(^)", "($)", r"(\b)", "()"];
    const QUANTIFIERS: [&str; 7] = ["*", "+", "?", "{0}", "{2}", "{1,3}", "{2,}"];
    if depth == 0 {
        return rng.choice(ATOMS).unwrap().into();
    }
    let (first, second) = (random_pattern(rng, depth - 1), random_pattern(rng, depth - 1));
    match rng.u8(..4) {
        0 => first,
        1 => format!("{first}{second}"),
        2 => format!("({first}|{second})"),
        _ => format!("({first}){}", rng.choice(QUANTIFIERS).unwrap()),
    }
}

#[test]
fn a_random_pattern_takes_the_strings_in_which_a_search_finds_it() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (start, end) = (rng.choice(["", "^"]).unwrap(), rng.choice(["", "$"]).unwrap());
        let pattern = format!("{start}{}{end}", random_pattern(&mut rng, 3));
        let (grammar, search) = (grammar(&pattern), Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).unwrap());
        for _ in 0..40 {
            let text: String =
                (0..rng.u8(..6)).map(|_| rng.choice(['a', 'b', 'é', 'É', '-', '7', '🧾']).unwrap()).collect();
            assert_eq!(takes(&grammar, &text), search.is_match(&text), "{pattern} on {text}");
        }
    }
}

#[test]
fn a_pattern_may_tell_more_characters_apart_than_a_byte_can() {
    // From 一一 to 伫伫.
    let doubled: Vec<String> = ('\u{4E00}'..='\u{4F2B}').map(|character| format!("{character}{character}")).collect();
    let doubled = format!("^({})$", doubled.join("|"));
    expect(&doubled, &["一一", "\u{4F2B}\u{4F2B}"], &["一\u{4F00}", "\u{4F2B}", "\u{4F2C}\u{4F2C}"]);
    expect(&format!(r"\bnet\b|{doubled}"), &["\u{4F2B}net一", "一一"], &["nets", "一_net"]);
    // Each place in `a伫a` is a word's edge, and there is no place inside a character.
    expect(&format!(r"\B|{doubled}"), &["ab", "a\u{4F2B}"], &["a\u{4F2B}a", "a"]);
}

#[test]
fn what_follows_a_match_takes_no_states() {
    expect("a.{0,40}", &["a", "bab"], &["", "b"]);
}

#[test]
fn a_long_count_fits_the_limits() {
    let letters = |count| format!("#{}", "é".repeat(count));
    expect(r"^#\p{L}{1,40000}$", &[&letters(1), &letters(40_000)], &[&letters(0), &letters(40_001)]);
}

#[test]
fn alternatives_that_overlap_fit_the_limits() {
    let pairs: Vec<String> = ('a'..='j').map(|first| format!("{first}.*{}", first.to_ascii_uppercase())).collect();
    let pairs = pairs.join("|");
    expect(&pairs, &["jihgfedcbaE!", "\naA"], &["Aa", "abcJ", "a\nA"]);
    expect(&format!("^.*({pairs})$"), &["jihgfedcbaE"], &["aA!", "\naA"]);
}
