//! A JSON parser that forgives only what has one reading.

use std::ops::Range;

use rightshape_page::print::{Locale, Misprint, parse_date, parse_number};
use rustc_hash::FxHashMap;

pub(crate) const MAX_DEPTH: usize = 100;

/// A value as drafted. Numbers keep their spelling, so nothing is rounded before the schema is known.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Drafted {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    /// An unquoted code, amount or date, such as `7,250` or `2031-04-09`.
    Bare(String),
    /// `NaN`, `Infinity` or `undefined`.
    NotAValue(String),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub value: Drafted,
    /// Where the text holds it, in bytes.
    pub range: Range<usize>,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The text ends inside the value, or an ellipsis stands for the rest.
    CutOff,
    /// One key has two different values, or a list reads two ways.
    Conflict,
    TooDeep,
    Syntax,
}

pub(super) struct Parser<'a> {
    text: &'a str,
    pub position: usize,
    /// Whether the text so far was anything but plain JSON.
    pub forgave: bool,
    /// Whether a `key:` was read, which prose in brackets rarely has.
    pub saw_member: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, position: usize) -> Self {
        Self { text, position, forgave: false, saw_member: false }
    }

    pub fn parse(&mut self) -> Result<Node, Fault> {
        self.value(0, false)
    }

    /// Whether `"key":` comes next, or, if `bare` is set, `key:`.
    pub fn starts_member(&mut self, bare: bool) -> bool {
        (bare || self.rest().starts_with(['"', '\''])) && self.key().is_ok()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn peek(&self) -> Result<char, Fault> {
        self.rest().chars().next().ok_or(Fault::CutOff)
    }

    fn next(&mut self) -> Result<char, Fault> {
        let c = self.peek()?;
        self.position += c.len_utf8();
        Ok(c)
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest().starts_with(expected) && self.next().is_ok()
    }

    /// Skips whitespace and comments, and returns them.
    fn skip_gap(&mut self) -> Result<&'a str, Fault> {
        let start = self.position;
        loop {
            let rest = self.rest().trim_start_matches([' ', '\t', '\n', '\r']);
            self.position = self.text.len() - rest.len();
            let length = match rest.chars().next() {
                Some(c) if c.is_whitespace() => c.len_utf8(),
                _ if rest.starts_with("//") || rest.starts_with("# ") => rest.find('\n').unwrap_or(rest.len()),
                _ if rest.starts_with("/*") => match rest[2..].find("*/") {
                    Some(length) => length + 4,
                    None => return Err(self.cut_off()),
                },
                _ => return Ok(&self.text[start..self.position]),
            };
            let closes_list = rest[length..].trim_start().starts_with(']');
            if is_ellipsis(rest[..length].trim_start_matches(['/', '*', '#', ' ']))
                || (closes_list && tells_of_more(&rest[..length]))
            {
                return Err(Fault::CutOff);
            }
            self.position += length;
            self.forgave = true;
        }
    }

    fn cut_off(&mut self) -> Fault {
        self.position = self.text.len();
        Fault::CutOff
    }

    fn value(&mut self, depth: usize, is_member: bool) -> Result<Node, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        self.skip_gap()?;
        let start = self.position;
        let value = match self.peek()? {
            '{' => self.members(depth).and_then(|members| self.object(members))?,
            '[' => self.list(depth)?,
            c if closing_quote(c).is_some() => Drafted::Text(self.string()?),
            _ => self.unquoted(is_member)?,
        };
        Ok(Node { value, range: start..self.position })
    }

    /// Reads `item`s up to `closer`. Without a comma, `separates` judges the gap and the next character.
    fn sequence(
        &mut self,
        closer: char,
        separates: fn(&str, char) -> bool,
        mut item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.next()?;
        self.skip_gap()?;
        while !self.eat(closer) {
            if is_ellipsis(self.rest()) {
                return Err(Fault::CutOff);
            }
            item(self)?;
            let gap = self.skip_gap()?;
            if self.eat(',') {
                self.skip_gap()?;
                self.forgave |= self.peek()? == closer;
            } else if self.peek()? != closer {
                if !separates(gap, self.peek()?) {
                    return Err(Fault::Syntax);
                }
                self.forgave = true;
            }
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Drafted, Fault> {
        // `[1 200]` may be one number, so only a line break separates numbers.
        let separates = |gap: &str, next: char| match next {
            '{' | '[' => true,
            _ if closing_quote(next).is_some() => !gap.is_empty(),
            _ => gap.contains('\n'),
        };
        let mut items: Vec<Node> = Vec::new();
        self.sequence(']', separates, |parser| parser.item(depth + 1, &mut items))?;
        if matches!(&items[..], [_, .., Node { value: Drafted::Text(last), .. }] if matches!(last.as_str(), "..." | "…"))
        {
            return Err(Fault::CutOff);
        }
        // In `[1,250.00, 3,400.00]`, the spaces show which commas separate.
        let gap = |pair: &[Node]| &self.text[pair[0].range.end..pair[1].range.start];
        let is_grouping = |pair: &[Node]| match (&pair[0].value, &pair[1].value) {
            (Drafted::Number(a), Drafted::Number(b)) => {
                gap(pair) == "," && !a.contains('.') && b.split('.').next().is_some_and(|group| group.len() == 3)
            }
            _ => false,
        };
        if items.windows(2).any(is_grouping) && items.windows(2).any(|pair| gap(pair) != ",") {
            return Err(Fault::Conflict);
        }
        Ok(Drafted::List(items))
    }

    /// Adds what stands at one place of a list: a value, or several rows that share a pair of braces.
    fn item(&mut self, depth: usize, items: &mut Vec<Node>) -> Result<(), Fault> {
        if depth > MAX_DEPTH || self.peek()? != '{' {
            items.push(self.value(depth, false)?);
            return Ok(());
        }
        let start = self.position;
        let members = self.members(depth)?;
        let Some(width) = width_of_joined_rows(&members) else {
            items.push(Node { value: self.object(members)?, range: start..self.position });
            return Ok(());
        };
        self.forgave = true;
        let mut members = members.into_iter();
        for _ in 0..members.len() / width {
            let row: Vec<_> = members.by_ref().take(width).collect();
            let range = row[0].1.range.start..row[width - 1].1.range.end;
            items.push(Node { value: self.object(row)?, range });
        }
        Ok(())
    }

    /// Reads all that stands between braces, repeated keys too.
    fn members(&mut self, depth: usize) -> Result<Vec<(String, Node)>, Fault> {
        let mut members = Vec::new();
        self.sequence(
            '}',
            |gap, _| !gap.is_empty(),
            |parser| {
                let key = parser.key()?;
                parser.saw_member = true;
                members.push((key, parser.value(depth + 1, true)?));
                Ok(())
            },
        )?;
        Ok(members)
    }

    fn object(&mut self, drafted: Vec<(String, Node)>) -> Result<Drafted, Fault> {
        let mut members: Vec<(String, Node)> = Vec::new();
        let mut places = FxHashMap::default();
        for (key, value) in drafted {
            match *places.entry(key.clone()).or_insert(members.len()) {
                place if place == members.len() => members.push((key, value)),
                place if members[place].1 == value => self.forgave = true,
                _ => return Err(Fault::Conflict),
            }
        }
        Ok(Drafted::Object(members))
    }

    /// Reads a key and its colon.
    fn key(&mut self) -> Result<String, Fault> {
        let key = if closing_quote(self.peek()?).is_some() {
            self.string()?
        } else {
            let word = bare_key(self.rest()).ok_or(Fault::Syntax)?;
            self.position += word.len();
            self.forgave = true;
            word.to_owned()
        };
        self.skip_gap()?;
        if self.peek()? != ':' {
            return Err(Fault::Syntax);
        }
        self.position += 1;
        Ok(key)
    }

    fn string(&mut self) -> Result<String, Fault> {
        let opener = self.next()?;
        let closer = closing_quote(opener).ok_or(Fault::Syntax)?;
        self.forgave |= opener != '"';
        let mut text = String::new();
        loop {
            match self.next()? {
                c if c == closer => return Ok(text),
                '\\' => text.push(self.escape()?),
                c => {
                    self.forgave |= c < ' ';
                    text.push(c);
                }
            }
        }
    }

    /// An unknown escape is a fault: in `D:\scans\new`, the `\n` would be a guess too.
    fn escape(&mut self) -> Result<char, Fault> {
        Ok(match self.next()? {
            c @ ('"' | '\\' | '/') => c,
            '\'' => {
                self.forgave = true;
                '\''
            }
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => {
                let mut units = vec![self.code_unit()?];
                if (0xd800..0xdc00).contains(&units[0]) && self.next()? == '\\' && self.next()? == 'u' {
                    units.push(self.code_unit()?);
                }
                char::decode_utf16(units).next().and_then(Result::ok).ok_or(Fault::Syntax)?
            }
            _ => return Err(Fault::Syntax),
        })
    }

    fn code_unit(&mut self) -> Result<u16, Fault> {
        (0..4).try_fold(0, |unit, _| Ok(unit * 16 + self.next()?.to_digit(16).ok_or(Fault::Syntax)? as u16))
    }

    fn unquoted(&mut self, is_member: bool) -> Result<Drafted, Fault> {
        let rest = self.rest();
        let word = &rest[..unquoted_length(rest, is_member)];
        let value = match word {
            "null" => Drafted::Null,
            "true" => Drafted::Bool(true),
            "false" => Drafted::Bool(false),
            _ if is_json_number(word) => Drafted::Number(word.to_owned()),
            _ => {
                self.forgave = true;
                match word {
                    "None" | "Null" | "NULL" => Drafted::Null,
                    "True" | "TRUE" => Drafted::Bool(true),
                    "False" | "FALSE" => Drafted::Bool(false),
                    "NaN" | "nan" | "Infinity" | "-Infinity" | "undefined" => Drafted::NotAValue(word.to_owned()),
                    _ if word.ends_with("...") || word.ends_with('…') => return Err(Fault::CutOff),
                    _ if word.len() == rest.trim_end().len() => return Err(self.cut_off()),
                    _ if is_member && is_figure(word) => Drafted::Bare(word.to_owned()),
                    _ => return Err(Fault::Syntax),
                }
            }
        };
        self.position += word.len();
        Ok(value)
    }
}

/// The number of keys in a row, if the same keys come round in full with other values: `{"a": 1, "a": 2}`.
fn width_of_joined_rows(members: &[(String, Node)]) -> Option<usize> {
    let ((first_key, _), rest) = members.split_first()?;
    let width = 1 + rest.iter().position(|(key, _)| key == first_key)?;
    let first_row = &members[..width];
    let has_same_keys =
        |row: &[(String, Node)]| row.iter().map(|(key, _)| key).eq(first_row.iter().map(|(key, _)| key));
    (members.chunks(width).all(has_same_keys) && members.chunks(width).any(|row| row != first_row)).then_some(width)
}

/// How far an unquoted value reaches. A member's value may hold spaces and grouping commas; a list item may not.
fn unquoted_length(text: &str, is_member: bool) -> usize {
    let ends_at = |index: usize, c: char| {
        let after = &text[index + c.len_utf8()..];
        let is_between_digits =
            text[..index].ends_with(|c: char| c.is_ascii_digit()) && after.starts_with(|c: char| c.is_ascii_digit());
        match c {
            ',' | '\'' | '’' => !(is_member && is_between_digits),
            ' ' | '\t' => {
                !is_member
                    || after.starts_with("# ")
                    || bare_key(after).is_some_and(|key| after[key.len()..].starts_with(':'))
            }
            '/' => after.starts_with(['/', '*']) && !after[1..].starts_with(|c: char| c.is_ascii_digit()),
            _ => matches!(c, '{' | '}' | '[' | ']' | ':' | ';' | '\n' | '\r' | '`') || closing_quote(c).is_some(),
        }
    };
    let end = text.char_indices().find(|&(index, c)| ends_at(index, c)).map_or(text.len(), |(index, _)| index);
    text[..end].trim_end().len()
}

/// A code, amount or date, as opposed to words that could run on into anything.
fn is_figure(text: &str) -> bool {
    let is_code = !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit());
    is_code
        || parse_number(text, Locale::default()) != Err(Misprint::Unreadable)
        || parse_date(text, Locale::default()) != Err(Misprint::Unreadable)
}

/// A comment such as `12 more rows` or `etc.`
fn tells_of_more(comment: &str) -> bool {
    const WORDS: [&str; 7] = ["more", "etc", "omitted", "remaining", "rest", "truncated", "continues"];
    comment.split(|c: char| !c.is_alphabetic()).any(|word| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

fn bare_key(text: &str) -> Option<&str> {
    let length = text.find(|c: char| !c.is_alphanumeric() && !"_$-".contains(c)).unwrap_or(text.len());
    text.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c)).then(|| &text[..length])
}

fn closing_quote(opener: char) -> Option<char> {
    match opener {
        '"' | '\'' => Some(opener),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

fn is_ellipsis(text: &str) -> bool {
    text.starts_with("...") || text.starts_with('…')
}

pub(super) fn is_json_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        && !text.ends_with(char::is_whitespace)
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
