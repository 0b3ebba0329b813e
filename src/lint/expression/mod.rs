//! The expressions of `task.toml`: typed when the task loads, and evaluated in exact decimals.

mod evaluate;
mod parse;
mod tokens;

pub(crate) use evaluate::Scope;
use jiff::civil::Date;
use regex_automata::meta::Regex;
use rust_decimal::Decimal;

use super::checks::Check;
use crate::shape::{FieldInfo, FieldKind, FieldPath, Outline};

/// A checked expression.
#[derive(Debug)]
pub(crate) struct Expression {
    pub text: String,
    pub result: Type,
    /// The fields that it reads, from the root.
    pub mentions: Vec<FieldPath>,
    term: Term,
}

impl Expression {
    /// Names are looked up in `scope`, then in the root.
    pub fn compile(text: &str, outline: &Outline, scope: &FieldInfo) -> Result<Self, String> {
        parse::parse(text, outline, scope).map_err(|cause| format!("in `{text}`: {cause}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub kind: FieldKind,
    pub is_list: bool,
}

impl Type {
    pub const NUMBER: Self = Self::one(FieldKind::Number);
    pub const TEXT: Self = Self::one(FieldKind::Text);
    pub const DATE: Self = Self::one(FieldKind::Date);
    pub const BOOLEAN: Self = Self::one(FieldKind::Boolean);

    pub const fn one(kind: FieldKind) -> Self {
        Self { kind: if matches!(kind, FieldKind::Choice) { FieldKind::Text } else { kind }, is_list: false }
    }

    /// Whether a value of this type can stand where `wanted` is needed.
    pub fn fits(self, wanted: Self) -> bool {
        self.is_list == wanted.is_list
            && (self.kind == wanted.kind || [self.kind, wanted.kind].contains(&FieldKind::Any))
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self.kind {
            _ if self.is_list => "a list",
            FieldKind::Number => "a number",
            FieldKind::Text | FieldKind::Choice => "text",
            FieldKind::Date => "a date",
            FieldKind::Boolean => "true or false",
            FieldKind::Object => "an object",
            FieldKind::Any => "a value",
        })
    }
}

/// What an expression gives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datum {
    /// A field is absent or null, or has the wrong type, which the schema reports.
    Missing,
    Number(Decimal),
    Text(String),
    Date(Date),
    Boolean(bool),
    Object,
    List(Vec<Datum>),
}

#[derive(Debug)]
enum Term {
    Literal(Datum),
    Field(FieldTerm),
    List(Vec<Term>),
    Not(Box<Term>),
    Binary(Operator, Box<Term>, Box<Term>),
    /// The second term for each item of a list field.
    Each(FieldTerm, Box<Term>),
    Call(Function, Vec<Term>),
}

#[derive(Debug)]
struct FieldTerm {
    /// Which of the nested scopes the path starts from; 0 is the root.
    level: usize,
    field: FieldInfo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Debug)]
enum Function {
    Sum,
    Count,
    Min,
    Max,
    All,
    Any,
    Abs,
    Round,
    Length,
    Present,
    /// With the pattern that the number's line must match.
    Printed(Option<Regex>),
    Matches(Regex),
    Check(Check),
}
