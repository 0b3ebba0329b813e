//! Evaluates an expression. A missing operand gives a missing result, unless the rest already decides it.

use std::cmp::Ordering;

use rightshape_page::print::decimal_of;
use rightshape_page::{Layout, line_around};
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use serde_json::Value;

use super::{Datum, Expression, FieldTerm, Function, Operator, Term};
use crate::shape::FieldKind;

const OVERFLOW: &str = "a number is too large or is divided by zero";

/// The values that names are looked up in.
pub(crate) struct Scope<'a, 'text> {
    /// The root, then each nested item.
    values: Vec<&'a Value>,
    document: Option<&'a Layout<'text>>,
}

impl<'a, 'text> Scope<'a, 'text> {
    pub fn new(root: &'a Value, item: &'a Value, document: Option<&'a Layout<'text>>) -> Self {
        Self { values: vec![root, item], document }
    }

    pub fn evaluate(&mut self, expression: &Expression) -> Result<Datum, &'static str> {
        self.term(&expression.term)
    }

    fn term(&mut self, term: &Term) -> Result<Datum, &'static str> {
        Ok(match term {
            Term::Literal(datum) => datum.clone(),
            Term::Field(field) => self.over(field, |_, value| datum(value, field.field.kind))?,
            Term::Each(list, body) => self.over(list, |scope, item| {
                scope.values.push(item);
                let result = scope.term(body);
                scope.values.pop();
                result
            })?,
            Term::List(items) => Datum::List(self.terms(items)?),
            Term::Not(inner) => match self.term(inner)? {
                Datum::Boolean(value) => Datum::Boolean(!value),
                _ => Datum::Missing,
            },
            Term::Binary(operator, left, right) => match (operator, self.term(left)?) {
                (Operator::Or, decided @ Datum::Boolean(true)) | (Operator::And, decided @ Datum::Boolean(false)) => {
                    decided
                }
                (_, left) => binary(*operator, left, self.term(right)?)?,
            },
            Term::Call(function, arguments) => {
                let arguments = self.terms(arguments)?;
                self.call(function, &arguments)?
            }
        })
    }

    fn terms(&mut self, terms: &[Term]) -> Result<Vec<Datum>, &'static str> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    /// Reads each value of a field. A list that is there but empty is not missing.
    fn over(
        &mut self,
        FieldTerm { level, field }: &FieldTerm,
        mut read: impl FnMut(&mut Self, &'a Value) -> Result<Datum, &'static str>,
    ) -> Result<Datum, &'static str> {
        let start = self.values[*level];
        let values = field.path.select(start, "");
        let mut data = values.into_iter().map(|(_, value)| read(self, value)).collect::<Result<Vec<_>, _>>()?;
        let mut on_the_way =
            field.path.0.iter().scan(start, |value, name| value.get(name).inspect(|member| *value = member));
        let is_empty_list = on_the_way.any(|value| value.as_array().is_some_and(Vec::is_empty));
        Ok(match field.in_list {
            true if is_empty_list || !data.is_empty() => Datum::List(data),
            _ => data.pop().unwrap_or(Datum::Missing),
        })
    }

    fn call(&self, function: &Function, arguments: &[Datum]) -> Result<Datum, &'static str> {
        let extreme = |items: &[Datum], wanted| {
            let present = items.iter().filter(|item| **item != Datum::Missing);
            present.reduce(|a, b| if order(b, a) == Some(wanted) { b } else { a }).cloned().unwrap_or(Datum::Missing)
        };
        Ok(match (function, arguments) {
            (Function::Present, [datum]) => Datum::Boolean(*datum != Datum::Missing),
            (Function::Count, [Datum::Missing]) => Datum::Number(Decimal::ZERO),
            (Function::Count, [Datum::List(items)]) => Datum::Number(items.len().into()),
            (Function::Sum, [list @ Datum::List(_)]) => Datum::Number(list.sum()?),
            (Function::Min, [Datum::List(items)]) => extreme(items, Ordering::Less),
            (Function::Max, [Datum::List(items)]) => extreme(items, Ordering::Greater),
            (Function::All, [Datum::List(items)]) => Datum::Boolean(!items.contains(&Datum::Boolean(false))),
            (Function::Any, [Datum::List(items)]) => Datum::Boolean(items.contains(&Datum::Boolean(true))),
            (Function::Abs, [Datum::Number(number)]) => Datum::Number(number.abs()),
            (Function::Round, [Datum::Number(number), Datum::Number(places)]) => Datum::Number(
                number.round_dp_with_strategy(places.to_u32().ok_or(OVERFLOW)?, RoundingStrategy::MidpointAwayFromZero),
            ),
            (Function::Length, [Datum::Text(text)]) => Datum::Number(text.chars().count().into()),
            (Function::Printed(caption), [Datum::Number(number), ..]) if let Some(document) = self.document => {
                let line = |place: &std::ops::Range<usize>| &document.text[line_around(document.text, place.start)];
                let mut places = document.places_of(*number).iter().chain(document.places_of(-*number));
                Datum::Boolean(places.any(|place| caption.as_ref().is_none_or(|caption| caption.is_match(line(place)))))
            }
            (Function::Matches(regex), [Datum::Text(text), _]) => Datum::Boolean(regex.is_match(text)),
            (Function::Check(check), [Datum::Text(text)]) => Datum::Boolean(check.passes(text)),
            _ => Datum::Missing,
        })
    }
}

impl Datum {
    /// The number, or the sum of the list's numbers. What is missing counts as zero.
    pub fn sum(&self) -> Result<Decimal, &'static str> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::List(items) => {
                items.iter().try_fold(Decimal::ZERO, |sum, item| sum.checked_add(item.sum()?).ok_or(OVERFLOW))
            }
            _ => Ok(Decimal::ZERO),
        }
    }
}

fn datum(value: &Value, kind: FieldKind) -> Result<Datum, &'static str> {
    Ok(match (value, kind) {
        (Value::Number(number), FieldKind::Number | FieldKind::Any) => {
            Datum::Number(decimal_of(number).ok_or(OVERFLOW)?)
        }
        (Value::String(text), FieldKind::Date) => text.parse().map_or(Datum::Missing, Datum::Date),
        (Value::String(text), FieldKind::Text | FieldKind::Choice | FieldKind::Any) => Datum::Text(text.clone()),
        (Value::Bool(value), FieldKind::Boolean | FieldKind::Any) => Datum::Boolean(*value),
        (Value::Object(_), FieldKind::Object | FieldKind::Any) => Datum::Object,
        _ => Datum::Missing,
    })
}

fn order(left: &Datum, right: &Datum) -> Option<Ordering> {
    match (left, right) {
        (Datum::Number(left), Datum::Number(right)) => Some(left.cmp(right)),
        (Datum::Date(left), Datum::Date(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

fn binary(operator: Operator, left: Datum, right: Datum) -> Result<Datum, &'static str> {
    use Datum::{Boolean, Date, List, Missing, Number};
    let number = |result: Option<Decimal>| result.map(Number).ok_or(OVERFLOW);
    let ordered = |holds: fn(Ordering) -> bool| order(&left, &right).map(holds).map(Boolean).ok_or(MISTYPED);
    let shifted = |date: &jiff::civil::Date, days: Decimal| {
        let span = jiff::Span::new().try_days(days.to_i64()?).ok()?;
        date.checked_add(span).ok().map(Date)
    };
    match (operator, &left, &right) {
        (Operator::Or, _, Boolean(true)) | (Operator::And, _, Boolean(false)) => Ok(right),
        (_, Missing, _) | (_, _, Missing) => Ok(Missing),
        (Operator::Or | Operator::And, Boolean(_), Boolean(_)) => Ok(right),
        (Operator::Equal, ..) => Ok(Boolean(left == right)),
        (Operator::NotEqual, ..) => Ok(Boolean(left != right)),
        (Operator::Less, ..) => ordered(Ordering::is_lt),
        (Operator::AtMost, ..) => ordered(Ordering::is_le),
        (Operator::Greater, ..) => ordered(Ordering::is_gt),
        (Operator::AtLeast, ..) => ordered(Ordering::is_ge),
        (Operator::In, _, List(items)) => Ok(Boolean(items.contains(&left))),
        (Operator::Add, Number(a), Number(b)) => number(a.checked_add(*b)),
        (Operator::Subtract, Number(a), Number(b)) => number(a.checked_sub(*b)),
        (Operator::Multiply, Number(a), Number(b)) => number(a.checked_mul(*b)),
        (Operator::Divide, Number(a), Number(b)) => number(a.checked_div(*b)),
        (Operator::Add, Date(date), Number(days)) => shifted(date, *days).ok_or(OVERFLOW),
        (Operator::Subtract, Date(date), Number(days)) => shifted(date, -*days).ok_or(OVERFLOW),
        (Operator::Subtract, Date(a), Date(b)) => Ok(Number((*a - *b).get_days().into())),
        _ => Err(MISTYPED),
    }
}

/// Only a field that the schema gives several types can get here.
const MISTYPED: &str = "a value has the wrong type";
