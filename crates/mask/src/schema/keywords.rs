//! The keywords of one subschema that constrain a value, read as the types that they must have.

use serde_json::{Map, Value};
use smallvec::SmallVec;

use crate::algebra::Origin;
use crate::number::Decimal;
use crate::references::{Draft, Target, address};
use crate::text::UNBOUNDED;

pub(super) const NULL: u8 = 1;
pub(super) const BOOLEAN: u8 = 2;
pub(super) const INTEGER: u8 = 4;
pub(super) const NUMBER: u8 = 8;
pub(super) const STRING: u8 = 16;
pub(super) const ARRAY: u8 = 32;
pub(super) const OBJECT: u8 = 64;
/// Not a type: marks the keywords that combine schemas.
pub(super) const APPLICATOR: u8 = 128;

/// Why a schema cannot be read.
pub(crate) enum Fault {
    Invalid(Origin, String),
    TooDeep,
}

/// A keyword's name, what it applies to, and the draft that brought it in.
fn look_up(keyword: &str) -> Option<(&'static str, u8, Draft)> {
    macro_rules! table {
        ($($kind:expr, $draft:ident: $($name:literal)*;)*) => {
            match keyword { $($($name => Some(($name, $kind, Draft::$draft)),)*)* _ => None }
        };
    }
    table! {
        0, V4: "type";
        NUMBER, V4: "minimum" "maximum" "exclusiveMinimum" "exclusiveMaximum" "multipleOf";
        STRING, V4: "minLength" "maxLength" "pattern" "format";
        ARRAY, V4: "items" "additionalItems" "minItems" "maxItems" "uniqueItems";
        ARRAY, V6: "contains";
        ARRAY, V2019: "minContains" "maxContains";
        ARRAY, V2020: "prefixItems";
        OBJECT, V4: "properties" "required" "additionalProperties" "patternProperties" "minProperties" "maxProperties";
        OBJECT, V6: "propertyNames";
        APPLICATOR, V4: "enum" "$ref" "allOf" "anyOf" "oneOf" "not" "dependencies";
        APPLICATOR, V6: "const";
        APPLICATOR, V7: "if" "then" "else";
        APPLICATOR, V2019: "dependentRequired" "dependentSchemas" "unevaluatedProperties" "unevaluatedItems" "$recursiveRef";
        APPLICATOR, V2020: "$dynamicRef";
    }
}

/// A subschema as it is met.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub target: Target<'a>,
    /// Under an odd number of negations, where leaving a keyword out would narrow the mask.
    pub negated: bool,
    pub depth: usize,
}

pub(super) struct Keywords<'a> {
    pub site: Site<'a>,
    entries: SmallVec<[(&'static str, &'a Value); 8]>,
    /// What the entries apply to.
    pub kinds: u8,
}

impl<'a> Keywords<'a> {
    pub fn new(site: Site<'a>, schema: &'a Map<String, Value>, draft: Draft) -> Self {
        let mut keywords = Self { site, entries: SmallVec::new(), kinds: 0 };
        for (key, value) in schema {
            let Some((name, kind, _)) = look_up(key).filter(|known| known.2 <= draft) else { continue };
            if name == "$ref" && draft <= Draft::V7 {
                return Self { site, entries: SmallVec::from_slice(&[(name, value)]), kinds: kind };
            }
            keywords.entries.push((name, value));
            keywords.kinds |= kind;
        }
        keywords
    }

    /// Drops the keywords that `unwanted` picks, and says whether there were any.
    pub fn remove(&mut self, mut unwanted: impl FnMut(&'static str) -> bool) -> bool {
        let before = self.entries.len();
        self.entries.retain(|entry| !unwanted(entry.0));
        self.entries.len() < before
    }

    #[inline]
    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.entries.iter().find(|entry| entry.0 == keyword).map(|entry| entry.1)
    }

    pub fn origin(&self, keyword: &'static str) -> Origin {
        Origin { schema: address(self.site.target.schema), keyword }
    }

    pub fn invalid(&self, keyword: &'static str, reason: impl Into<String>) -> Fault {
        Fault::Invalid(self.origin(keyword), reason.into())
    }

    #[inline]
    pub fn read<T>(
        &self,
        keyword: &'static str,
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let checked = |value| read(value).ok_or_else(|| self.invalid(keyword, format!("it must be {expected}")));
        self.get(keyword).map(checked).transpose()
    }

    pub fn count(&self, keyword: &'static str) -> Result<Option<u32>, Fault> {
        self.read(keyword, "a whole number, zero or more", |value| {
            value.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0).map(|count| count as u32)
        })
    }

    pub fn bounds(&self, min: &'static str, max: &'static str) -> Result<(u32, u32), Fault> {
        Ok((self.count(min)?.unwrap_or(0), self.count(max)?.unwrap_or(UNBOUNDED)))
    }

    pub fn number(&self, keyword: &'static str) -> Result<Option<Decimal>, Fault> {
        self.read(keyword, "a number", |value| value.as_number().map(Decimal::from_json))
    }

    pub fn text(&self, keyword: &'static str) -> Result<Option<&'a str>, Fault> {
        self.read(keyword, "a string", Value::as_str)
    }

    pub fn list(&self, keyword: &'static str) -> Result<Option<&'a [Value]>, Fault> {
        self.read(keyword, "an array", |value| value.as_array().map(Vec::as_slice))
    }

    pub fn members(
        &self,
        keyword: &'static str,
    ) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>, Fault> {
        Ok(self.read(keyword, "an object", Value::as_object)?.into_iter().flatten())
    }

    /// The keywords that hold the tuple and the schema of the later items.
    pub fn item_keywords(&self) -> (&'static str, &'static str) {
        if self.get("items").is_some_and(Value::is_array) {
            ("items", "additionalItems")
        } else {
            ("prefixItems", "items")
        }
    }

    pub fn types(&self) -> Result<u8, Fault> {
        let bit = |name: &Value| match name.as_str()? {
            "null" => Some(NULL),
            "boolean" => Some(BOOLEAN),
            "integer" => Some(INTEGER),
            "number" => Some(INTEGER | NUMBER),
            "string" => Some(STRING),
            "array" => Some(ARRAY),
            "object" => Some(OBJECT),
            _ => None,
        };
        let expected = "null, boolean, integer, number, string, array or object, or a list of these";
        let types = self.read("type", expected, |value| match value {
            Value::Array(names) => names.iter().try_fold(0, |types, name| Some(types | bit(name)?)),
            name => bit(name),
        })?;
        Ok(types.unwrap_or(!APPLICATOR))
    }
}
