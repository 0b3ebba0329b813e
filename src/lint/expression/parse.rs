//! Parses an expression and checks its names and types against the schema.

use regex_automata::meta::Regex;
use rust_decimal::Decimal;

use super::tokens::{Token, tokenize};
use super::{Check, Datum, Expression, FieldTerm, Function, Operator, Term, Type};
use crate::shape::{FieldInfo, FieldKind, FieldPath, Outline};

/// Symbol, operator and binding power.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("or", Operator::Or, 1),
    ("and", Operator::And, 2),
    ("==", Operator::Equal, COMPARISON),
    ("!=", Operator::NotEqual, COMPARISON),
    ("<", Operator::Less, COMPARISON),
    ("<=", Operator::AtMost, COMPARISON),
    (">", Operator::Greater, COMPARISON),
    (">=", Operator::AtLeast, COMPARISON),
    ("in", Operator::In, COMPARISON),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("*", Operator::Multiply, 5),
    ("/", Operator::Divide, 5),
];
const COMPARISON: u8 = 3;
const TIGHTEST: u8 = 6;
const FUNCTIONS: &str =
    "sum, count, min, max, all, any, abs, round, len, present, printed, matches, iban, luhn, currency";

type Typed = (Term, Type);

pub(super) fn parse(text: &str, outline: &Outline, scope: &FieldInfo) -> Result<Expression, String> {
    let tokens = tokenize(text)?;
    let scopes = vec![outline.locate(outline.root, &FieldPath::default())?, scope.clone()];
    let mut parser = Parser { tokens: &tokens, outline, scopes, mentions: Vec::new() };
    let (term, result) = parser.expression(0)?;
    if !parser.tokens.is_empty() {
        return Err("an operator is missing, or a bracket is unmatched".into());
    }
    Ok(Expression { text: text.to_owned(), result, mentions: parser.mentions, term })
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    outline: &'a Outline,
    scopes: Vec<FieldInfo>,
    mentions: Vec<FieldPath>,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.tokens.first() == Some(&Token::Symbol(symbol)) && self.tokens.split_off_first().is_some()
    }

    fn expression(&mut self, least_power: u8) -> Result<Typed, String> {
        let mut left = self.operand()?;
        while let Some(&(symbol, operator, power)) = OPERATORS
            .iter()
            .find(|(symbol, _, power)| *power >= least_power && self.tokens.first() == Some(&Token::Symbol(symbol)))
        {
            self.eat(symbol);
            let right = self.expression(power + 1)?;
            left = self.binary(symbol, operator, left, right)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Typed, String> {
        let literal = |datum, kind| Ok((Term::Literal(datum), Type::one(kind)));
        match *self.tokens.split_off_first().ok_or("it ends too early")? {
            Token::Number(number) => literal(Datum::Number(number), FieldKind::Number),
            Token::Text(text) => literal(Datum::Text(text.to_owned()), FieldKind::Text),
            Token::Name(name @ ("true" | "false")) => literal(Datum::Boolean(name == "true"), FieldKind::Boolean),
            Token::Name("null") => literal(Datum::Missing, FieldKind::Any),
            Token::Name(name) if self.eat("(") => self.call(name),
            Token::Name(name) => {
                let term = self.field(name)?;
                let result = Type { is_list: term.field.in_list, ..Type::one(term.field.kind) };
                Ok((Term::Field(term), result))
            }
            Token::Symbol("not") => {
                let term = expect(self.expression(COMPARISON)?, Type::BOOLEAN, "`not`")?;
                Ok((Term::Not(term.into()), Type::BOOLEAN))
            }
            Token::Symbol("-") => {
                let term = expect(self.expression(TIGHTEST)?, Type::NUMBER, "`-`")?;
                let zero = Term::Literal(Datum::Number(Decimal::ZERO));
                Ok((Term::Binary(Operator::Subtract, zero.into(), term.into()), Type::NUMBER))
            }
            Token::Symbol("(") => {
                let inner = self.expression(0)?;
                self.eat(")").then_some(inner).ok_or("a `)` is missing".into())
            }
            Token::Symbol("[") => list(self.items("]")?),
            Token::Symbol(symbol) => Err(format!("unexpected `{symbol}`")),
        }
    }

    fn items(&mut self, closer: &str) -> Result<Vec<Typed>, String> {
        let mut items = vec![self.expression(0)?];
        while self.eat(",") {
            items.push(self.expression(0)?);
        }
        self.eat(closer).then_some(items).ok_or(format!("a `{closer}` is missing"))
    }

    fn field(&mut self, name: &str) -> Result<FieldTerm, String> {
        let path = FieldPath::parse(name);
        let mut lookups = self
            .scopes
            .iter()
            .enumerate()
            .rev()
            .map(|(level, scope)| self.outline.locate(scope.shape, &path).map(|field| FieldTerm { level, field }));
        let innermost = lookups.next().ok_or("there is no scope")?;
        let term = innermost.or_else(|error| lookups.find_map(Result::ok).ok_or(error))?;
        self.mentions.push(self.absolute(&term));
        Ok(term)
    }

    fn absolute(&self, term: &FieldTerm) -> FieldPath {
        FieldPath([&self.scopes[term.level].path.0[..], &term.field.path.0].concat())
    }

    fn binary(&self, symbol: &str, operator: Operator, left: Typed, right: Typed) -> Result<Typed, String> {
        use Operator::{Add, And, Divide, Equal, In, Multiply, NotEqual, Or, Subtract};
        if let (Equal | NotEqual, Term::Literal(Datum::Missing)) = (operator, &right.0) {
            let present = Term::Call(Function::Present, vec![left.0]);
            return Ok((if operator == Equal { Term::Not(present.into()) } else { present }, Type::BOOLEAN));
        }
        self.check_choices(&left.0, &right.0)?;
        let (left, right) = (as_date_beside(left, right.1)?, right);
        let right = as_date_beside(right, left.1)?;
        let both = |a, b| left.1.fits(a) && right.1.fits(b);
        let result = match operator {
            Or | And => both(Type::BOOLEAN, Type::BOOLEAN).then_some(Type::BOOLEAN),
            Add | Subtract | Multiply | Divide if both(Type::NUMBER, Type::NUMBER) => Some(Type::NUMBER),
            Add | Subtract if both(Type::DATE, Type::NUMBER) => Some(Type::DATE),
            Subtract if both(Type::DATE, Type::DATE) => Some(Type::NUMBER),
            Add | Subtract | Multiply | Divide => None,
            In => (!left.1.is_list && right.1.fits(Type { is_list: true, ..left.1 })).then_some(Type::BOOLEAN),
            Equal | NotEqual => (left.1.fits(right.1) && left.1.kind != FieldKind::Object).then_some(Type::BOOLEAN),
            _ => [Type::NUMBER, Type::DATE].into_iter().any(|kind| both(kind, kind)).then_some(Type::BOOLEAN),
        };
        let result = result.ok_or_else(|| format!("`{symbol}` cannot take {} and {}", left.1, right.1))?;
        Ok((Term::Binary(operator, left.0.into(), right.0.into()), result))
    }

    /// A comparison with a misspelt enum member could never hold.
    fn check_choices(&self, field: &Term, other: &Term) -> Result<(), String> {
        match (field, other) {
            (Term::Field(FieldTerm { field, .. }), Term::Literal(Datum::Text(text)))
                if field.kind == FieldKind::Choice
                    && !self.outline[field.shape].choices().any(|choice| choice == text) =>
            {
                Err(format!("`{text}` is not one of the values of `{}`", field.path))
            }
            (_, Term::List(items)) => items.iter().try_for_each(|item| self.check_choices(field, item)),
            _ => Ok(()),
        }
    }

    /// Reads `list, expression)`, with the list's items in scope.
    fn each(&mut self) -> Result<Option<Typed>, String> {
        let [Token::Name(name), Token::Symbol(","), rest @ ..] = self.tokens else { return Ok(None) };
        let over = self.field(name)?;
        if !over.field.in_list {
            return Ok(None);
        }
        self.mentions.pop();
        self.tokens = rest;
        self.scopes.push(FieldInfo { path: self.absolute(&over), ..over.field.clone() });
        let (body, result) = self.expression(0)?;
        self.scopes.pop();
        if result.is_list || !self.eat(")") {
            return Err(format!("after `{name},` comes one value for each item, then `)`"));
        }
        Ok(Some((Term::Each(over, body.into()), Type { is_list: true, ..result })))
    }

    fn call(&mut self, name: &str) -> Result<Typed, String> {
        let many = |item: Type| Type { is_list: true, ..item };
        let any = Type::one(FieldKind::Any);
        let mut arguments = match name {
            "sum" | "min" | "max" | "all" | "any" if let Some(each) = self.each()? => vec![each],
            _ => self.items(")")?,
        };
        if matches!(name, "min" | "max") && arguments.len() > 1 {
            arguments = vec![list(arguments)?];
        }
        let first = arguments[0].1;
        let ordered = if first.kind == FieldKind::Date { Type::DATE } else { Type::NUMBER };
        let (function, parameters, result) = match name {
            "sum" => (Function::Sum, vec![many(Type::NUMBER)], Type::NUMBER),
            "count" => (Function::Count, vec![many(any)], Type::NUMBER),
            "min" => (Function::Min, vec![many(ordered)], ordered),
            "max" => (Function::Max, vec![many(ordered)], ordered),
            "all" => (Function::All, vec![many(Type::BOOLEAN)], Type::BOOLEAN),
            "any" => (Function::Any, vec![many(Type::BOOLEAN)], Type::BOOLEAN),
            "abs" => (Function::Abs, vec![Type::NUMBER], Type::NUMBER),
            "round" => (Function::Round, vec![Type::NUMBER, Type::NUMBER], Type::NUMBER),
            "len" => (Function::Length, vec![Type::TEXT], Type::NUMBER),
            "present" => (Function::Present, vec![first], Type::BOOLEAN),
            "printed" if arguments.len() == 1 => (Function::Printed(None), vec![Type::NUMBER], Type::BOOLEAN),
            "printed" => {
                (Function::Printed(Some(pattern(name, &arguments)?)), vec![Type::NUMBER, Type::TEXT], Type::BOOLEAN)
            }
            "matches" => (Function::Matches(pattern(name, &arguments)?), vec![Type::TEXT, Type::TEXT], Type::BOOLEAN),
            _ => {
                let check =
                    Check::named(name).ok_or_else(|| format!("there is no function `{name}`; use {FUNCTIONS}"))?;
                (Function::Check(check), vec![Type::TEXT], Type::BOOLEAN)
            }
        };
        if arguments.len() != parameters.len() {
            return Err(format!("`{name}` takes {} argument(s), not {}", parameters.len(), arguments.len()));
        }
        let terms = arguments
            .into_iter()
            .zip(parameters)
            .map(|(argument, wanted)| expect(argument, wanted, &format!("`{name}`")));
        Ok((Term::Call(function, terms.collect::<Result<_, _>>()?), result))
    }
}

fn expect((term, found): Typed, wanted: Type, user: &str) -> Result<Term, String> {
    match found.fits(wanted) {
        true => Ok(term),
        false if found.is_list && wanted.is_list => {
            Err(format!("each item for {user} must be {}, not {}", Type::one(wanted.kind), Type::one(found.kind)))
        }
        false => Err(format!("{user} needs {wanted}, not {found}")),
    }
}

fn pattern(function: &str, arguments: &[Typed]) -> Result<Regex, String> {
    let Some((Term::Literal(Datum::Text(pattern)), _)) = arguments.get(1) else {
        return Err(format!("the second argument of `{function}` is a pattern in quotes"));
    };
    Regex::new(pattern).map_err(|_| format!("`{pattern}` is not a valid pattern"))
}

fn list(items: Vec<Typed>) -> Result<Typed, String> {
    let item_type = Type::one(items[0].1.kind);
    let terms = items.into_iter().map(|item| expect(item, item_type, "this list")).collect::<Result<_, _>>()?;
    Ok((Term::List(terms), Type { is_list: true, ..item_type }))
}

/// Text in quotes is a date where it stands beside one.
fn as_date_beside(operand: Typed, other: Type) -> Result<Typed, String> {
    match &operand.0 {
        Term::Literal(Datum::Text(text)) if other == Type::DATE => {
            let date = text.parse().map_err(|_| format!("`{text}` is not a date such as '2031-12-25'"))?;
            Ok((Term::Literal(Datum::Date(date)), Type::DATE))
        }
        _ => Ok(operand),
    }
}
