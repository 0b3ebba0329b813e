//! Parses ECMA-262 patterns. Their syntax and their `\d`, `\w`, `\s` and `.` differ from Rust's.

use std::sync::Arc;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind, Look};

use super::determinize::determinize;
use super::{Dfa, Language, UNBOUNDED};
use crate::error::TooComplex;

const MAX_NESTING: usize = 64;
const MALFORMED: TooComplex = TooComplex("it is not an ECMA-262 regular expression");

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Regex {
    Class(ClassUnicode),
    Sequence(Vec<Regex>),
    Either(Vec<Regex>),
    Repeat(Box<Regex>, u32, u32),
    Assert(Look),
    Ahead { inner: Box<Regex>, negated: bool },
}

/// The strings in which `source` finds a match; `None` if there are none.
pub(crate) fn pattern(source: &str) -> Result<Option<Arc<Language>>, TooComplex> {
    let mut regex = parse(source)?;
    let (mut min, mut max) = (0, UNBOUNDED);
    // `^[a-z]{1,255}$` is a length bound, and needs no state for each position.
    if let Regex::Sequence(parts) = &mut regex
        && let [Regex::Assert(Look::Start), Regex::Repeat(inner, low, high), Regex::Assert(Look::End)] = &mut parts[..]
        && matches!(**inner, Regex::Class(_))
    {
        std::mem::swap(low, &mut min);
        std::mem::swap(high, &mut max);
    }
    Language::new(automaton(&regex)?, min, max)
}

pub(super) fn parse(source: &str) -> Result<Regex, TooComplex> {
    let mut parser = Parser { rest: source, depth: 0 };
    let regex = parser.alternatives()?;
    if parser.rest.is_empty() { Ok(regex) } else { Err(MALFORMED) }
}

/// A look-ahead straight after `^` is a second pattern that the whole string must match, or must not.
pub(super) fn automaton(regex: &Regex) -> Result<Arc<Dfa>, TooComplex> {
    let start = || Regex::Assert(Look::Start);
    if let Regex::Sequence(parts) = regex
        && parts.first() == Some(&start())
    {
        let mut dfa = Dfa::any();
        let mut rest = &parts[1..];
        while let [Regex::Ahead { inner, negated }, after @ ..] = rest {
            let ahead = determinize(&Regex::Sequence(vec![start(), (**inner).clone()]))?;
            dfa = dfa.intersect(&if *negated { ahead.complement() } else { ahead })?;
            rest = after;
        }
        if rest.len() + 1 < parts.len() {
            return dfa.intersect(&determinize(&Regex::Sequence([&[start()], rest].concat()))?);
        }
    }
    determinize(regex)
}

fn class(ranges: &[(char, char)]) -> ClassUnicode {
    ClassUnicode::new(ranges.iter().map(|&(low, high)| ClassUnicodeRange::new(low, high)))
}

/// The characters among the code points `low..=high`. A decoded string holds no surrogate.
fn between(low: u32, high: u32) -> ClassUnicode {
    let (low, high) = (char::from_u32(low).unwrap_or('\u{E000}'), char::from_u32(high).unwrap_or('\u{D7FF}'));
    if low <= high { class(&[(low, high)]) } else { ClassUnicode::empty() }
}

fn negated_if(negate: bool, mut set: ClassUnicode) -> ClassUnicode {
    if negate {
        set.negate();
    }
    set
}

pub(super) fn word_characters() -> ClassUnicode {
    class(&[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')])
}

fn spaces() -> ClassUnicode {
    let singles = " \u{A0}\u{1680}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}\u{FEFF}".chars().map(|space| (space, space));
    class(&singles.chain([('\t', '\r'), ('\u{2000}', '\u{200A}')]).collect::<Vec<_>>())
}

enum Member {
    One(u32),
    Set(ClassUnicode),
}

impl Member {
    fn into_set(self) -> ClassUnicode {
        match self {
            Self::One(code) => between(code, code),
            Self::Set(set) => set,
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char, TooComplex> {
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or(MALFORMED)?;
        self.rest = characters.as_str();
        Ok(next)
    }

    fn until(&mut self, end: char) -> Result<&'a str, TooComplex> {
        let (inside, rest) = self.rest.split_once(end).ok_or(MALFORMED)?;
        self.rest = rest;
        Ok(inside)
    }

    fn alternatives(&mut self) -> Result<Regex, TooComplex> {
        let mut options = Vec::new();
        loop {
            let mut parts = Vec::new();
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                let atom = self.atom()?;
                parts.push(match self.quantifier() {
                    Some((min, max)) if min > max => return Err(MALFORMED),
                    Some((min, max)) => Regex::Repeat(Box::new(atom), min, max),
                    None => atom,
                });
            }
            options.push(if parts.len() == 1 { parts.remove(0) } else { Regex::Sequence(parts) });
            if !self.eat("|") {
                return Ok(if options.len() == 1 { options.remove(0) } else { Regex::Either(options) });
            }
        }
    }

    fn quantifier(&mut self) -> Option<(u32, u32)> {
        let (bounds, length) = match self.rest.as_bytes().first()? {
            b'*' => ((0, UNBOUNDED), 1),
            b'+' => ((1, UNBOUNDED), 1),
            b'?' => ((0, 1), 1),
            b'{' => {
                let length = self.rest[1..].find(|c: char| !c.is_ascii_digit() && c != ',')?;
                let inside = self.rest.get(1..length + 1).filter(|_| self.rest[length + 1..].starts_with('}'))?;
                let (min, max) = inside.split_once(',').unwrap_or((inside, inside));
                let count = |text: &str| text.parse::<u128>().ok().map(|n| n.min((UNBOUNDED - 1).into()) as u32);
                ((count(min)?, if max.is_empty() { UNBOUNDED } else { count(max)? }), length + 2)
            }
            _ => return None,
        };
        self.rest = &self.rest[length..];
        // A lazy quantifier matches the same strings.
        self.eat("?");
        Some(bounds)
    }

    fn atom(&mut self) -> Result<Regex, TooComplex> {
        // Engines disagree on `a{,3}`, and a second quantifier is an error.
        if self.rest.starts_with("{,") || self.quantifier().is_some() {
            return Err(MALFORMED);
        }
        Ok(match self.next()? {
            '^' => Regex::Assert(Look::Start),
            '$' => Regex::Assert(Look::End),
            '.' => Regex::Class(negated_if(true, class(&[('\n', '\n'), ('\r', '\r'), ('\u{2028}', '\u{2029}')]))),
            '(' => self.group()?,
            '[' => Regex::Class(self.bracket()?),
            '\\' if self.eat("b") => Regex::Assert(Look::WordAscii),
            '\\' if self.eat("B") => Regex::Assert(Look::WordAsciiNegate),
            '\\' => Regex::Class(self.escape()?.into_set()),
            other => Regex::Class(class(&[(other, other)])),
        })
    }

    fn group(&mut self) -> Result<Regex, TooComplex> {
        if self.eat("?<=") || self.eat("?<!") {
            return Err(TooComplex("it looks behind"));
        }
        let ahead = [("?=", false), ("?!", true)].into_iter().find(|(prefix, _)| self.eat(prefix));
        if ahead.is_none() && (self.eat("?<") || self.eat("?P<")) {
            self.until('>')?;
        } else if ahead.is_none() && !self.eat("?:") && self.rest.starts_with('?') {
            return Err(TooComplex("it sets flags"));
        }
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(TooComplex("its groups nest too deeply"));
        }
        let inner = self.alternatives()?;
        self.depth -= 1;
        match ahead {
            _ if !self.eat(")") => Err(MALFORMED),
            Some((_, negated)) => Ok(Regex::Ahead { inner: Box::new(inner), negated }),
            None => Ok(inner),
        }
    }

    fn bracket(&mut self) -> Result<ClassUnicode, TooComplex> {
        let negate = self.eat("^");
        let mut ranges = Vec::new();
        while !self.eat("]") {
            let first = self.member()?;
            let sets = if !self.rest.starts_with("-]") && self.eat("-") {
                match (first, self.member()?) {
                    (Member::One(low), Member::One(high)) if low <= high => vec![between(low, high)],
                    (Member::One(_), Member::One(_)) => return Err(MALFORMED),
                    (first, last) => vec![first.into_set(), class(&[('-', '-')]), last.into_set()],
                }
            } else {
                vec![first.into_set()]
            };
            ranges.extend(sets.iter().flat_map(ClassUnicode::ranges));
        }
        Ok(negated_if(negate, ClassUnicode::new(ranges)))
    }

    fn member(&mut self) -> Result<Member, TooComplex> {
        match self.next()? {
            '[' if self.rest.strip_prefix(':').and_then(|rest| rest.split_once(']')).is_some_and(|(name, _)| {
                name.strip_suffix(':')
                    .is_some_and(|name| name.len() > 3 && name.bytes().all(|b| b.is_ascii_lowercase()))
            }) =>
            {
                Err(TooComplex("it uses a POSIX class, which ECMA-262 lacks"))
            }
            '\\' if self.eat("b") => Ok(Member::One(8)),
            '\\' => self.escape(),
            other => Ok(Member::One(other.into())),
        }
    }

    fn hex(&mut self, digits: usize) -> Result<u32, TooComplex> {
        (0..digits).try_fold(0, |code, _| Ok(code << 4 | self.next()?.to_digit(16).ok_or(MALFORMED)?))
    }

    fn escape(&mut self) -> Result<Member, TooComplex> {
        let letter = self.next()?;
        let set = |set| Ok(Member::Set(negated_if(letter.is_ascii_uppercase(), set)));
        Ok(Member::One(match letter {
            'd' | 'D' => return set(class(&[('0', '9')])),
            'w' | 'W' => return set(word_characters()),
            's' | 'S' => return set(spaces()),
            'p' | 'P' if self.eat("{") => return set(property(self.until('}')?)?),
            't' => 9,
            'n' => 10,
            'v' => 11,
            'f' => 12,
            'r' => 13,
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => 0,
            'c' if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => u32::from(self.next()?) % 32,
            'x' => self.hex(2)?,
            'u' if self.eat("{") => {
                u32::from_str_radix(self.until('}')?, 16).ok().filter(|&code| code <= 0x10FFFF).ok_or(MALFORMED)?
            }
            'u' => self.code_unit()?,
            '1'..='9' | 'k' => return Err(TooComplex("it refers back to a group")),
            _ if letter.is_ascii_alphanumeric() => return Err(MALFORMED),
            _ => letter.into(),
        }))
    }

    /// After `\u`: four digits, joined with a second escape if the two are a surrogate pair.
    fn code_unit(&mut self) -> Result<u32, TooComplex> {
        let (first, before) = (self.hex(4)?, self.rest);
        if (0xD800..0xDC00).contains(&first)
            && self.eat("\\u")
            && let Ok(second) = self.hex(4)
            && let Some(Ok(joined)) = char::decode_utf16([first as u16, second as u16]).next()
        {
            return Ok(joined.into());
        }
        self.rest = before;
        Ok(first)
    }
}

fn property(name: &str) -> Result<ClassUnicode, TooComplex> {
    match regex_syntax::parse(&format!("\\p{{{name}}}")).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(set))) => Ok(set),
        _ => Err(TooComplex("it names an unknown Unicode property")),
    }
}
