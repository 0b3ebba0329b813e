//! Replaces personal data with placeholders, and puts it back.
//!
//! It works in two passes. The first learns what is personal from every text of a request, and from its document. The
//! second replaces each occurrence of that, also where nothing around it would have shown it: a surname on its own,
//! or a phone number without its caption.

mod names;
mod numbers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use self::names::NameWords;
pub(crate) use self::names::Names;
use self::numbers::KnownNumbers;

static EMAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"[\pL\pN][\pL\pN._%+'-]* ?@ ?(?:[\pL\pN-]+\.)+\pL{2,}"));
/// A model may drop the brackets.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\[[A-Z][A-Z0-9_]*_[0-9]+\]|[A-Z][A-Z0-9_]*_[0-9]+"));
static UNICODE_ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\u[0-9a-fA-F]{4}"));
/// The keywords of a schema whose strings a model reads as text.
const WORDED: [&str; 6] = ["enum", "const", "description", "title", "default", "examples"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the built-in patterns are valid")
}

/// A task's own patterns, each with the name of its placeholders.
pub(crate) fn own_patterns(patterns: &BTreeMap<String, String>) -> Result<Vec<(String, Regex)>, String> {
    let compile = |(name, pattern): (&String, &String)| {
        let kind = name.to_ascii_uppercase().replace(['-', ' '], "_");
        if !kind.starts_with(|c: char| c.is_ascii_alphabetic())
            || kind.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        {
            return Err(format!("the pattern `{name}` needs a name of ASCII letters, digits and `_`"));
        }
        let regex = Regex::new(pattern).map_err(|error| {
            let cause = error.syntax_error().map_or(error.to_string(), ToString::to_string);
            format!("the pattern `{name}` is no regular expression: {cause}")
        })?;
        Ok((kind, regex))
    };
    patterns.iter().map(compile).collect()
}

/// The placeholders of one request. The same text always gets the same one.
pub(crate) struct Redaction {
    own: Vec<(String, Regex)>,
    /// What those patterns matched, by the pattern's index.
    own_values: FxHashSet<(usize, String)>,
    names: NameWords,
    numbers: KnownNumbers,
    /// What the texts hold that looks like a placeholder, and so cannot be one.
    taken: FxHashSet<String>,
    counts: FxHashMap<String, usize>,
    placeholders: FxHashMap<String, String>,
    values: FxHashMap<String, String>,
}

impl Redaction {
    /// Learns what is personal in `texts`.
    pub fn new(patterns: &BTreeMap<String, String>, finder: &Names, texts: &[&str]) -> Result<Self, String> {
        let (own_values, names, numbers, taken, counts, placeholders, values) = Default::default();
        let mut this =
            Self { own: own_patterns(patterns)?, own_values, names, numbers, taken, counts, placeholders, values };
        for text in texts {
            let text = unescaped(text);
            let plain = with_escapes_blank(&text);
            this.names.learn(&plain, finder)?;
            this.numbers.learn(&plain);
            for address in EMAIL.find_iter(&plain) {
                this.names.learn_address(&plain[address.range()]);
            }
            for (index, (_, pattern)) in this.own.iter().enumerate() {
                this.own_values.extend(matches(pattern, &text).map(|range| (index, text[range].to_owned())));
            }
            this.taken.extend(PLACEHOLDER.find_iter(&text).map(|found| bare(&text[found.range()]).to_owned()));
        }
        Ok(this)
    }

    pub fn mask(&mut self, text: &str) -> String {
        let text = unescaped(text);
        let (mut masked, mut end) = (String::new(), 0);
        for (range, kind) in self.find(&text) {
            masked.extend([&text[end..range.start], "[", &self.placeholder(&kind, &text[range.clone()]), "]"]);
            end = range.end;
        }
        masked + &text[end..]
    }

    /// Masks the choices and descriptions of a schema. Its keys stay.
    pub fn mask_schema(&mut self, schema: &Value) -> Value {
        self.mask_strings(schema, false)
    }

    fn mask_strings(&mut self, value: &Value, is_worded: bool) -> Value {
        match value {
            Value::String(text) if is_worded => self.mask(text).into(),
            Value::Array(items) => items.iter().map(|item| self.mask_strings(item, is_worded)).collect(),
            Value::Object(members) => {
                let member =
                    |(key, member): (&String, _)| (key.clone(), self.mask_strings(member, WORDED.contains(&&**key)));
                Value::Object(members.iter().map(member).collect())
            }
            _ => value.clone(),
        }
    }

    /// Puts the real values into an answer. In JSON they stand inside strings.
    pub fn restore(&self, text: &str, is_json: bool) -> String {
        let (mut restored, mut end) = (String::new(), 0);
        for found in PLACEHOLDER.find_iter(text) {
            let Some(value) = self.values.get(bare(&text[found.range()])) else { continue };
            let quoted = Value::from(value.as_str()).to_string();
            restored.extend([&text[end..found.start()], if is_json { &quoted[1..quoted.len() - 1] } else { value }]);
            end = found.end();
        }
        restored + &text[end..]
    }

    /// In order. Finds that overlap become one, so that no end of either is left.
    fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let plain = with_escapes_blank(text);
        let mut found: Vec<(Range<usize>, &str)> = Vec::new();
        for (kind, pattern) in &self.own {
            found.extend(matches(pattern, text).map(|range| (range, kind.as_str())));
        }
        for (index, value) in &self.own_values {
            found
                .extend(text.match_indices(value).map(|(start, _)| (start..start + value.len(), &*self.own[*index].0)));
        }
        found.extend(EMAIL.find_iter(&plain).map(|address| (address.range(), "EMAIL")));
        found.extend(self.numbers.find(&plain));
        found.extend(self.names.find(&plain).into_iter().map(|range| (range, "NAME")));
        found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));

        let mut merged: Vec<(Range<usize>, String)> = Vec::new();
        for (range, kind) in found {
            match merged.last_mut() {
                Some((last, _)) if range.start < last.end => last.end = last.end.max(range.end),
                _ => merged.push((range, kind.to_owned())),
            }
        }
        merged
    }

    fn placeholder(&mut self, kind: &str, value: &str) -> String {
        if let Some(known) = self.placeholders.get(value) {
            return known.clone();
        }
        let count = self.counts.entry(kind.to_owned()).or_default();
        let placeholder = loop {
            *count += 1;
            let placeholder = format!("{kind}_{count}");
            if !self.taken.contains(&placeholder) {
                break placeholder;
            }
        };
        self.placeholders.insert(value.to_owned(), placeholder.clone());
        self.values.insert(placeholder.clone(), value.to_owned());
        placeholder
    }
}

/// The matches of a pattern. Only a group named `value` narrows them, since others may merely group.
fn matches<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let ranges =
        pattern.captures_iter(text).filter_map(|found| found.get_group_by_name("value").or(found.get_group(0)));
    ranges.map(|span| span.range()).filter(|range| !range.is_empty())
}

fn bare(placeholder: &str) -> &str {
    placeholder.trim_matches(['[', ']'])
}

/// A raw draft may spell `Müller` with an escape.
fn unescaped(text: &str) -> String {
    let (mut plain, mut end) = (String::new(), 0);
    for escape in UNICODE_ESCAPE.find_iter(text) {
        let character = u32::from_str_radix(&text[escape.start() + 2..escape.end()], 16).ok().and_then(char::from_u32);
        if let Some(letter) = character.filter(|character| character.is_alphabetic()) {
            plain.push_str(&text[end..escape.start()]);
            plain.push(letter);
            end = escape.end();
        }
    }
    plain + &text[end..]
}

/// In quoted JSON, the `n` of a line break is no part of the next word. Every byte keeps its place.
fn with_escapes_blank(text: &str) -> String {
    text.replace("\\n", " \n").replace("\\t", " \t").replace("\\r", " \r")
}
