//! Turns drafted values into the types that the schema asks for. What cannot be turned stays as drafted.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Map, Value};

use super::outline::{Outline, Property, Shape, ShapeId, Types, Variant, same_choice};
use super::path::child_pointer;
use super::print::{Locale, Misprint, json_number, parse_date, parse_number};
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
}

/// A fault that the validator would miss or misname.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Snag {
    NumberReadsTwoWays,
    DateReadsTwoWays,
    TooManyDigits,
    NotAValue,
}

pub(super) fn normalise(node: &Node, outline: &Outline, locale: Locale) -> Answer {
    let mut normaliser = Normaliser { outline, locale, answer: Answer::default() };
    let value = normaliser.value(node, outline.root, String::new());
    Answer { value, ..normaliser.answer }
}

/// `Invoice Number` and `invoiceNumber` both spell `invoice_number`.
pub(super) fn same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

struct Normaliser<'a> {
    outline: &'a Outline,
    locale: Locale,
    answer: Answer,
}

impl Normaliser<'_> {
    fn value(&mut self, node: &Node, id: ShapeId, pointer: String) -> Value {
        let shape = &self.outline[id];
        let scalar = match &node.value {
            Drafted::Object(members) => return self.object(members, id, &pointer),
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
            Drafted::Null => Ok(Value::Null),
            Drafted::Bool(value) => Ok(Value::Bool(*value)),
            Drafted::Number(literal) if shape.allows(Types::NUMBER) || !shape.allows(Types::STRING) => {
                number(literal, shape).map_err(|snag| (snag, literal))
            }
            Drafted::Bare(text) if shape.allows(Types::NUMBER) && shape.allows(Types::STRING) => {
                self.printed_number(text, shape).map_err(|snag| (snag, text))
            }
            Drafted::Number(text) | Drafted::Text(text) | Drafted::Bare(text) => {
                self.text(text.trim(), shape).map_err(|snag| (snag, text))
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
        let mut object = Map::new();
        for (key, node) in members {
            let property = variant.and_then(|variant| declared(variant, key, members));
            let name = property.map_or(key, |property| &property.name);
            self.answer.repaired |= name != key;
            let shape = variant.map_or(ShapeId::ANY, |variant| variant.member(name));
            let is_optional = property.is_some_and(|property| !property.required);
            let value = match &node.value {
                Drafted::Null if is_optional && !outline[shape].allows(Types::NULL) => continue,
                // Trimming would pass a blank off as a deliberate empty string.
                Drafted::Text(text) if !is_optional && text.trim().is_empty() => text.as_str().into(),
                _ => self.value(node, shape, child_pointer(pointer, name)),
            };
            object.insert(name.clone(), value);
        }
        Value::Object(object)
    }

    fn text(&self, text: &str, shape: &Shape) -> Result<Value, Snag> {
        let value = Value::from(text);
        let is_free_text = |variant: &Variant| variant.choices.is_none() && variant.format.as_deref() != Some("date");
        if shape.choices().any(|choice| *choice == value) || shape.variants_of(Types::STRING).any(is_free_text) {
            return Ok(value);
        }
        if let Some(choice) = only(shape.choices().filter(|choice| same_choice(choice, &value))) {
            return Ok(choice.clone());
        }
        if shape.has_format("date") {
            match parse_date(text, self.locale) {
                Ok(date) => return Ok(date.to_string().into()),
                Err(Misprint::TwoReadings) => return Err(Snag::DateReadsTwoWays),
                Err(Misprint::Unreadable) => {}
            }
        }
        match text.to_ascii_lowercase().parse::<bool>() {
            Ok(boolean) if shape.allows(Types::BOOLEAN) => Ok(boolean.into()),
            _ if shape.allows(Types::NUMBER) => self.printed_number(text, shape),
            _ => Ok(value),
        }
    }

    fn printed_number(&self, text: &str, shape: &Shape) -> Result<Value, Snag> {
        match parse_number(text, self.locale) {
            Ok(decimal) => number(&decimal.to_string(), shape),
            Err(Misprint::TwoReadings) => Err(Snag::NumberReadsTwoWays),
            Err(Misprint::Unreadable) if is_json_number(text) => number(text, shape),
            Err(Misprint::Unreadable) => Ok(text.into()),
        }
    }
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
