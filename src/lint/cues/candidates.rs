//! The values of one kind that stand in a document: amounts, dates or codes.

use std::ops::Range;

use serde_json::Value;

use crate::layout::{Layout, loose};
use crate::shape::print::{PrintedDate, PrintedNumber, currency, json_number};
use crate::shape::{FieldKind, same_value};

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub range: Range<usize>,
    pub values: Vec<Value>,
    pub is_money: bool,
}

impl Candidate {
    pub fn holds(&self, value: &Value) -> bool {
        self.values.iter().any(|own| match (own, value) {
            (Value::String(own), Value::String(value)) => loose(own) == loose(value),
            _ => same_value(own, value),
        })
    }

    /// In hundredths, without its sign; zero for what is not a number.
    pub fn size(&self) -> u64 {
        self.values
            .iter()
            .filter_map(Value::as_f64)
            .map(|value| (value.abs() * 100.0).round() as u64)
            .max()
            .unwrap_or(0)
    }
}

/// In the order of the text.
pub(super) fn candidates(kind: FieldKind, source: &Layout<'_>) -> Vec<Candidate> {
    let text = source.text;
    let is_money = |number: &PrintedNumber| {
        number.readings.iter().any(|value| value.scale() == 2) || currency::beside(text, &number.range).is_some()
    };
    let amount = |number: &PrintedNumber| Candidate {
        range: number.range.clone(),
        values: number.readings.iter().filter_map(|value| json_number(&value.to_string())).map(Value::from).collect(),
        is_money: is_money(number),
    };
    let date = |date: &PrintedDate| Candidate {
        range: date.range.clone(),
        values: date.readings.iter().map(|date| date.to_string().into()).collect(),
        is_money: false,
    };
    let is_percentage = |number: &PrintedNumber| text[number.range.end..].trim_start_matches(' ').starts_with('%');
    match kind {
        FieldKind::Date => source.dates().iter().filter(|date| !date.is_compact).map(date).collect(),
        FieldKind::Number => source.numbers().iter().filter(|number| !is_percentage(number)).map(amount).collect(),
        _ => {
            let amounts: rustc_hash::FxHashSet<_> =
                source.numbers().iter().filter(|number| is_money(number)).map(|number| number.range.start).collect();
            let mut found = codes(text);
            found.retain(|code| !source.is_in_date(code.range.start));
            found.dedup_by(|next, code| continues_code(text, code, next));
            found.iter_mut().for_each(|code| code.is_money = amounts.contains(&code.range.start));
            found
        }
    }
}

/// Joins `next` to `code` if it reads as more of it, as in `2031 0044` or `17 / 2031`.
fn continues_code(text: &str, code: &mut Candidate, next: &Candidate) -> bool {
    let rest = &text[next.range.clone()];
    let continues = match &text[code.range.end..next.range.start] {
        " " => {
            rest.len() >= 3
                && rest.chars().all(|c| c.is_ascii_digit())
                && !text[next.range.end..].strip_prefix(' ').is_some_and(|word| word.starts_with(char::is_uppercase))
        }
        gap => matches!(gap, " / " | " - "),
    };
    if continues {
        code.range.end = next.range.end;
        code.values = vec![text[code.range.clone()].into()];
    }
    continues
}

/// The tokens that hold a digit, such as `INV/2023/08`, with a series such as the `RE` of `RE 4471`.
fn codes(text: &str) -> Vec<Candidate> {
    let is_code_char = |c: char| (c.is_alphanumeric() && c != 'º') || "-/_.".contains(c);
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(offset) = text[end..].find(|c: char| c.is_ascii_digit()) {
        let digit = end + offset;
        let token = text[end..digit].trim_end_matches(|c| is_code_char(c) && c != '.').len();
        let mut start = digit - text[end + token..digit].trim_start_matches(['-', '/', '_']).len();
        let before = text[end..start].strip_suffix([' ', '.']).unwrap_or("");
        let series = &before[before.trim_end_matches(|c: char| c.is_ascii_uppercase()).len()..];
        let stands_alone = !before[..before.len() - series.len()].ends_with(char::is_alphanumeric);
        if start == digit
            && (1..=3).contains(&series.len())
            && stands_alone
            && !["NO", "NR", "N", "ID", "REF", "NUM"].contains(&series)
        {
            start -= series.len() + 1;
        }
        end = text[digit..].find(|c| !is_code_char(c)).map_or(text.len(), |length| digit + length);
        let code = text[start..end].trim_end_matches(['-', '/', '_', '.']);
        found.push(Candidate { range: start..start + code.len(), values: vec![code.into()], is_money: false });
    }
    found
}
