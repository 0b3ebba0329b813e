//! Splits an expression into tokens.

use rust_decimal::Decimal;

/// It also bounds the depth of parsing and evaluating.
const MAX_TOKENS: usize = 256;
/// Each spelling, longest first, with the symbol that it stands for.
const SYMBOLS: [(&str, &str); 18] = [
    ("==", "=="),
    ("!=", "!="),
    ("<=", "<="),
    (">=", ">="),
    ("&&", "and"),
    ("||", "or"),
    ("!", "not"),
    ("<", "<"),
    (">", ">"),
    ("+", "+"),
    ("-", "-"),
    ("*", "*"),
    ("/", "/"),
    ("(", "("),
    (")", ")"),
    ("[", "["),
    ("]", "]"),
    (",", ","),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(Decimal),
    Text(&'a str),
    Name(&'a str),
    Symbol(&'a str),
}

pub(super) fn tokenize(text: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(rest.len())];
        let (token, length) = if let Some((spelling, symbol)) =
            SYMBOLS.iter().find(|(spelling, _)| rest.starts_with(spelling))
        {
            (Token::Symbol(symbol), spelling.len())
        } else if matches!(first, '\'' | '"' | '`') {
            let inner = &rest[1..1 + rest[1..].find(first).ok_or(format!("a {first} is not closed"))?];
            (if first == '`' { Token::Name(inner) } else { Token::Text(inner) }, inner.len() + 2)
        } else if first.is_ascii_digit() {
            (Token::Number(Decimal::from_str_exact(word).map_err(|_| format!("`{word}` is not a number"))?), word.len())
        } else if matches!(word, "and" | "or" | "not" | "in") {
            (Token::Symbol(word), word.len())
        } else if word.is_empty() {
            return Err(if first == '=' { "write `==` to compare".into() } else { format!("unexpected `{first}`") });
        } else {
            (Token::Name(word), word.len())
        };
        tokens.push(token);
        if tokens.len() > MAX_TOKENS {
            return Err(format!("it has more than {MAX_TOKENS} tokens; split it into several rules"));
        }
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}
