//! Rules between fields, and fields that code works out from others.

use rightshape_page::Layout;
use rightshape_page::print::json_number;
use rust_decimal::Decimal;
use serde_json::Value;

use super::expression::{Datum, Expression, Scope};
use super::{Violation, rules};
use crate::shape::FieldPath;

/// A rule that holds for each value at `each`: the root, an object, or the items of a list.
#[derive(Debug)]
pub(crate) struct Relation {
    pub each: FieldPath,
    /// Where a violation is reported, from `each`.
    pub field: FieldPath,
    pub test: Test,
}

#[derive(Debug)]
pub(crate) enum Test {
    Sum { parts: Vec<Expression>, total: Expression, tolerance: Decimal },
    DateOrder { start: Expression, end: Expression },
    Assert { name: String, condition: Expression, message: Option<String> },
}

impl Relation {
    pub fn rule(&self) -> &str {
        match &self.test {
            Test::Sum { .. } => rules::AGGREGATE_MISMATCH,
            Test::DateOrder { .. } => rules::DATE_ORDER,
            Test::Assert { name, .. } => name,
        }
    }

    pub fn mentions(&self) -> impl Iterator<Item = &FieldPath> {
        let expressions: Vec<_> = match &self.test {
            Test::Sum { parts, total, .. } => parts.iter().chain([total]).collect(),
            Test::DateOrder { start, end } => vec![start, end],
            Test::Assert { condition, .. } => vec![condition],
        };
        expressions.into_iter().flat_map(|expression| &expression.mentions)
    }

    pub(super) fn check(&self, answer: &Value, document: Option<&Layout<'_>>, found: &mut Vec<Violation>) {
        for (pointer, item) in self.each.select(answer, "") {
            let outcome = self.failure(&mut Scope::new(root_of(answer, item, &pointer), item, document));
            if let Some(message) =
                outcome.unwrap_or_else(|cause| Some(format!("the rule cannot be worked out: {cause}")))
            {
                // A path through a list has no one place, so the report goes to the list.
                let mut field = self.field.clone();
                let mut values =
                    self.field.0.iter().scan(item, |value, name| value.get(name).inspect(|member| *value = member));
                field.0.truncate(values.position(Value::is_array).map_or(usize::MAX, |index| index + 1));
                found.push(Violation::of_content(self.rule(), pointer + &field.pointer(), message));
            }
        }
    }

    fn failure(&self, scope: &mut Scope<'_, '_>) -> Result<Option<String>, &'static str> {
        Ok(match &self.test {
            Test::Sum { parts, total, tolerance } => {
                let values = parts.iter().map(|part| scope.evaluate(part)).collect::<Result<Vec<_>, _>>()?;
                let Datum::Number(stated) = scope.evaluate(total)? else { return Ok(None) };
                if values.first() == Some(&Datum::Missing) {
                    return Ok(None);
                }
                let sum = Datum::List(values).sum()?;
                let names: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
                let is_off = sum.checked_sub(stated).is_none_or(|difference| difference.abs() > *tolerance);
                is_off.then(|| {
                    format!("the parts ({}) add up to {sum}, but `{}` is {stated}", names.join(", "), total.text)
                })
            }
            Test::DateOrder { start, end } => match (scope.evaluate(start)?, scope.evaluate(end)?) {
                (Datum::Date(first), Datum::Date(last)) if first > last => {
                    Some(format!("`{}` ({first}) is after `{}` ({last})", start.text, end.text))
                }
                _ => None,
            },
            Test::Assert { condition, message, .. } => (scope.evaluate(condition)? == Datum::Boolean(false))
                .then(|| message.clone().unwrap_or_else(|| format!("`{}` is false", condition.text))),
        })
    }
}

/// The answer, or, if that is a list, its item that holds `pointer`.
fn root_of<'a>(answer: &'a Value, item: &'a Value, pointer: &str) -> &'a Value {
    let Value::Array(rows) = answer else { return answer };
    pointer.split('/').nth(1).and_then(|index| rows.get(index.parse::<usize>().ok()?)).unwrap_or(item)
}

/// A member that is worked out, not asked for.
#[derive(Debug)]
pub(crate) struct Computed {
    pub parent: FieldPath,
    pub name: String,
    pub expression: Expression,
}

impl Computed {
    pub fn path(&self) -> FieldPath {
        self.parent.child(&self.name)
    }

    /// Sets the member wherever its inputs are there, and removes it elsewhere.
    pub(super) fn apply(&self, answer: &mut Value, document: Option<&Layout<'_>>) {
        self.set(answer, |root, parent| {
            Scope::new(root, parent, document).evaluate(&self.expression).ok().and_then(to_json)
        });
    }

    /// Gives the member, in each parent, the value that `work_out` makes of the root and that parent.
    pub fn set(&self, answer: &mut Value, work_out: impl Fn(&Value, &Value) -> Option<Value>) {
        let result = |(pointer, parent): (String, &Value)| {
            let value = work_out(root_of(answer, parent, &pointer), parent);
            (pointer, value)
        };
        let results: Vec<_> = self.parent.select(answer, "").into_iter().map(result).collect();
        for (pointer, value) in results {
            if let Some(Value::Object(parent)) = answer.pointer_mut(&pointer) {
                match value {
                    Some(value) => parent.insert(self.name.clone(), value),
                    None => parent.shift_remove(&self.name),
                };
            }
        }
    }
}

fn to_json(datum: Datum) -> Option<Value> {
    /// What a JSON number holds exactly; only a quotient has more.
    const DIGITS: u32 = 15;
    match datum {
        Datum::Number(number) => {
            let exact = |number: Decimal| json_number(&number.normalize().to_string());
            exact(number).or_else(|| exact(number.round_sf(DIGITS)?)).map(Value::from)
        }
        Datum::Text(text) => Some(text.into()),
        Datum::Date(date) => Some(date.to_string().into()),
        Datum::Boolean(value) => Some(value.into()),
        Datum::Missing | Datum::Object | Datum::List(_) => None,
    }
}
