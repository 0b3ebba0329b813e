//! Turns drafted values into the types that the schema asks for. What cannot be turned stays as drafted.

use std::collections::BTreeMap;
use std::ops::Range;

use rightshape_page::Layout;
use rightshape_page::print::{Locale, Misprint, json_number, parse_date, parse_number};
use serde_json::{Map, Value};

use super::keys::{self, Strays, same_key};
use super::outline::{Outline, Property, Shape, ShapeId, Types, Variant, same_choice};
use super::path::child_pointer;
use super::placeholders::Placeholders;
use super::snap::Page;
use super::syntax::{Drafted, Node, is_json_number};

/// A normalised answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answer {
    pub value: Value,
    /// The values that were left as drafted, by JSON Pointer.
    pub snags: Vec<(String, Snag)>,
    /// Where the drafted text holds each scalar, by JSON Pointer, in bytes.
    pub ranges: BTreeMap<String, Range<usize>>,
    /// Whether anything but the spelling of values had to be mended.
    pub repaired: bool,
    /// Whether it stood in the middle of a sentence, which may have been about it rather than giving it.
    pub is_quoted: bool,
    /// The members that are misnamed or wrongly nested, by JSON Pointer. Only reshaping can mend them.
    pub misplaced: Vec<String>,
    /// What was dropped or changed, for the record.
    pub notes: Vec<String>,
}

/// What is known about an answer, besides its schema.
pub(crate) struct Context<'a> {
    pub locale: Locale,
    pub document: Option<&'a Layout<'a>>,
    pub placeholders: &'a Placeholders,
    /// The names of the fields that the model is not asked for.
    pub computed: &'a [&'a str],
}

/// A fault that the validator would miss or misname.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Snag {
    NumberReadsTwoWays,
    DateReadsTwoWays,
    TooManyDigits,
    NotAValue,
}

pub(super) fn normalise(node: &Node, outline: &Outline, context: &Context<'_>) -> Answer {
    let page = context.document.map(Page::new);
    let mut normaliser = Normaliser { outline, context, page, answer: Answer::default() };
    let value = normaliser.value(node, outline.root, String::new());
    Answer { value, ..normaliser.answer }
}

struct Normaliser<'a> {
    outline: &'a Outline,
    context: &'a Context<'a>,
    page: Option<Page<'a>>,
    answer: Answer,
}

impl Normaliser<'_> {
    fn value(&mut self, node: &Node, id: ShapeId, pointer: String) -> Value {
        let shape = &self.outline[id];
        let scalar = match &node.value {
            Drafted::Object(members) => {
                if !shape.allows(Types::OBJECT) && !members.is_empty() {
                    self.answer.misplaced.push(pointer.clone());
                }
                return self.object(members, id, &pointer);
            }
            Drafted::List(items) => {
                let variant = shape.variants_of(Types::ARRAY).next();
                let item = |(index, item)| {
                    self.value(
                        item,
                        variant.map_or(ShapeId::ANY, |list| list.item(index)),
                        format!("{pointer}/{index}"),
                    )
                };
                return items.iter().enumerate().map(item).collect();
            }
            Drafted::Text(text)
                if !pointer.is_empty() && is_container(shape) && !self.context.placeholders.contains(text) =>
            {
                self.answer.misplaced.push(pointer.clone());
                Ok(text.as_str().into())
            }
            Drafted::Null => Ok(Value::Null),
            Drafted::Bool(value) => Ok(Value::Bool(*value)),
            Drafted::Number(literal) if shape.allows(Types::NUMBER) || !shape.allows(Types::STRING) => {
                self.literal(literal, shape).map_err(|snag| (snag, literal))
            }
            Drafted::Bare(text) if shape.allows(Types::NUMBER) && shape.allows(Types::STRING) => {
                self.printed_number(text, shape).map_err(|snag| (snag, text))
            }
            Drafted::Number(text) | Drafted::Text(text) | Drafted::Bare(text) => {
                self.text(text.trim(), shape, &pointer).map_err(|snag| (snag, text))
            }
            Drafted::NotAValue(word) => Err((Snag::NotAValue, word)),
        };
        let value = scalar.unwrap_or_else(|(snag, drafted)| {
            self.answer.snags.push((pointer.clone(), snag));
            Value::from(drafted.as_str())
        });
        self.answer.ranges.insert(pointer, node.range.clone());
        value
    }

    fn object(&mut self, members: &[(String, Node)], id: ShapeId, pointer: &str) -> Value {
        let outline = self.outline;
        let variant = outline.object_variant(id, |name| {
            let (_, node) = members.iter().find(|(key, _)| same_key(key, name))?;
            Some(if let Drafted::Text(text) = &node.value { text.as_str().into() } else { Value::Null })
        });
        let dropped = variant.map_or_else(Vec::new, |variant| self.sort_strays(variant, members, pointer));
        let mut object = Map::new();
        for (key, node) in members.iter().filter(|(key, _)| !dropped.contains(&key.as_str())) {
            let property = variant.and_then(|variant| declared(variant, key, members));
            let name = property.map_or(key, |property| &property.name);
            self.answer.repaired |= name != key;
            let id = variant.map_or(ShapeId::ANY, |variant| variant.member(name));
            let is_optional = property.is_some_and(|property| !property.required);
            let is_nullable = outline[id].variants_of(Types::NULL).any(|variant| variant.types != Types::ALL);
            let pointer = child_pointer(pointer, name);
            let value = if (is_optional || is_nullable) && self.means_absent(node, &outline[id]) {
                self.answer.repaired = true;
                self.answer.ranges.insert(pointer, node.range.clone());
                Value::Null
            } else if !is_optional
                && let Drafted::Text(text) = &node.value
                && text.trim().is_empty()
            {
                // Trimming would pass a blank off as a deliberate empty string.
                text.as_str().into()
            } else {
                self.value(node, id, pointer)
            };
            if !value.is_null() || !is_optional || outline[id].allows(Types::NULL) {
                object.insert(name.clone(), value);
            }
        }
        Value::Object(object)
    }

    /// Notes the undeclared members that need reshaping, and returns the keys of those that are dropped.
    fn sort_strays<'m>(&mut self, variant: &Variant, members: &'m [(String, Node)], pointer: &str) -> Vec<&'m str> {
        if variant.properties.is_empty() {
            return Vec::new();
        }
        let strays: Vec<_> = members.iter().filter(|(key, _)| declared(variant, key, members).is_none()).collect();
        if strays.is_empty() {
            return Vec::new();
        }
        let is_given =
            |name: &str| self.context.computed.contains(&name) || members.iter().any(|(key, _)| same_key(key, name));
        let missing: Vec<_> = variant.properties.iter().filter(|property| !is_given(&property.name)).collect();
        let filled: Vec<_> = strays.iter().copied().filter(|(_, node)| node.value != Drafted::Null).collect();
        let pointers = filled.iter().map(|(key, _)| child_pointer(pointer, key));
        match keys::judge(variant, &filled, &missing) {
            Strays::Keep => {}
            Strays::Reshape => self.answer.misplaced.extend(pointers),
            Strays::Drop => {
                self.answer.repaired = true;
                self.answer.notes.extend(pointers.map(|key| format!("{key}: dropped, as the schema has no such key")));
                return strays.iter().map(|(key, _)| key.as_str()).collect();
            }
        }
        Vec::new()
    }

    /// Whether a field that may have no value was drafted as `N/A` or the like.
    fn means_absent(&self, node: &Node, shape: &Shape) -> bool {
        let Drafted::Text(text) = &node.value else { return false };
        if shape.choices().any(|choice| same_choice(choice, &text.as_str().into())) {
            return false;
        }
        let is_printed = shape.variants_of(Types::STRING).any(is_free_text)
            && self.page.as_ref().is_some_and(|page| page.prints_as_value(text));
        self.context.placeholders.means_absent(text) && !is_printed
    }

    fn text(&mut self, text: &str, shape: &Shape, pointer: &str) -> Result<Value, Snag> {
        let value = Value::from(text);
        if shape.choices().any(|choice| *choice == value) {
            return Ok(value);
        }
        if shape.variants_of(Types::STRING).any(is_free_text) {
            let page = self.page.as_ref();
            let snapped =
                page.and_then(|page| page.without_caption(text, pointer).or_else(|| page.without_added_spaces(text)));
            self.answer.repaired |= snapped.is_some();
            return Ok(snapped.map_or(value, Value::from));
        }
        if let Some(choice) = only(shape.choices().filter(|choice| same_choice(choice, &value))) {
            return Ok(choice.clone());
        }
        if let Some(choice) = only(shape.choices().filter(|choice| is_same_period(choice, text))) {
            self.answer.repaired = true;
            return Ok(choice.clone());
        }
        if shape.has_format("date") {
            let typed = self.page.as_ref().and_then(|page| page.typed_date(text));
            match typed.map_or_else(|| parse_date(text, self.context.locale), Ok) {
                Ok(date) => return Ok(date.to_string().into()),
                Err(Misprint::TwoReadings) => return Err(Snag::DateReadsTwoWays),
                Err(Misprint::Unreadable) => {}
            }
            if let Some(date) = self.page.as_ref().and_then(|page| page.date_in(text)) {
                self.answer.repaired = true;
                return Ok(date.to_string().into());
            }
        }
        match text.to_ascii_lowercase().parse::<bool>() {
            Ok(boolean) if shape.allows(Types::BOOLEAN) => Ok(boolean.into()),
            _ if shape.allows(Types::NUMBER) => self.printed_number(text, shape),
            _ => Ok(value),
        }
    }

    /// A JSON number, unless it is a copy of print that the document reads otherwise, as `16.500` may be.
    fn literal(&self, literal: &str, shape: &Shape) -> Result<Value, Snag> {
        let reads_two_ways = parse_number(literal, Locale::default()) == Err(Misprint::TwoReadings);
        let Some(page) = self.page.as_ref().filter(|_| reads_two_ways) else { return number(literal, shape) };
        match page.readings_of(literal)[..] {
            [value] if !literal.parse().is_ok_and(|as_json| page.has_number(as_json)) => {
                number(&value.to_string(), shape)
            }
            // Nobody writes a JSON number with a last zero, so this one was copied and not understood.
            [_, _] if literal.ends_with('0') => Err(Snag::NumberReadsTwoWays),
            _ => number(literal, shape),
        }
    }

    fn printed_number(&mut self, text: &str, shape: &Shape) -> Result<Value, Snag> {
        let typed = self.page.as_ref().and_then(|page| page.typed_number(text));
        let decimal = match typed.map_or_else(|| parse_number(text, self.context.locale), Ok) {
            Ok(decimal) => decimal,
            Err(Misprint::TwoReadings) => {
                let readings = self.page.iter().flat_map(|page| page.readings_of(text));
                only(readings).ok_or(Snag::NumberReadsTwoWays)?
            }
            Err(Misprint::Unreadable) if is_json_number(text) => return number(text, shape),
            Err(Misprint::Unreadable) => {
                let Some(decimal) = self.page.as_ref().and_then(|page| page.number_in(text)) else {
                    return Ok(text.into());
                };
                self.answer.repaired = true;
                decimal
            }
        };
        number(&decimal.to_string(), shape)
    }
}

fn is_free_text(variant: &Variant) -> bool {
    variant.choices.is_none() && variant.format.as_deref() != Some("date")
}

/// `one year` prints the unit `years`. Elsewhere a last `s` may change the meaning, as in `Mrs` or `ms`.
fn is_same_period(choice: &Value, text: &str) -> bool {
    period(text).is_some_and(|drafted| choice.as_str().and_then(period) == Some(drafted))
}

/// The unit of time that a word names, in the singular.
pub(crate) fn period(word: &str) -> Option<&'static str> {
    const PERIODS: [&str; 8] = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    PERIODS.into_iter().find(|period| period.eq_ignore_ascii_case(singular))
}

/// Whether only an object, a list or null may stand here.
fn is_container(shape: &Shape) -> bool {
    [Types::OBJECT, Types::ARRAY].iter().any(|&types| shape.allows(types))
        && ![Types::STRING, Types::NUMBER, Types::BOOLEAN].iter().any(|&types| shape.allows(types))
}

/// The property that `key` names, if no other member could claim it too.
fn declared<'a>(variant: &'a Variant, key: &str, members: &[(String, Node)]) -> Option<&'a Property> {
    variant.property(key).or_else(|| {
        let property = only(variant.properties.iter().filter(|property| same_key(&property.name, key)))?;
        only(members.iter().filter(|(other, _)| same_key(other, key))).map(|_| property)
    })
}

fn number(literal: &str, shape: &Shape) -> Result<Value, Snag> {
    const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
    let number = json_number(literal).ok_or(Snag::TooManyDigits)?;
    Ok(match number.as_f64() {
        Some(float) if !shape.allows(Types::FRACTION) && float.fract() == 0.0 && float.abs() < EXACT_INTEGERS => {
            (float as i64).into()
        }
        _ => number.into(),
    })
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
