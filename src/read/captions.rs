//! Reads a field outside lists from its caption, or from its place among the sums.

use std::ops::Range;

use rightshape_page::captions::Wanted;
use rightshape_page::print::currency;
use rightshape_page::table::{Role, Sum};
use rightshape_page::{Layout, loose};
use serde_json::Value;

use super::{letterhead, number};
use crate::lint::captions::{Captioned, FieldCaptions, Strength, Topic};
use crate::lint::{Check, Linter, Subject};
use crate::shape::{FieldInfo, FieldKind, Types};

/// How firmly the captions give a value. The arbiter has a weight for each grade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    /// It has rivals, or its caption is part of a longer phrase.
    Guess,
    Likely,
    /// Its caption is a weak one, or it is a text, which may wrap.
    Plain,
    /// The field's description names its caption, or the letterhead leaves no doubt.
    Firm,
    /// Its caption is the field's own and has no rival, or the arithmetic agrees.
    Sure,
}

/// What the captions propose for a field. Null says that the document has none.
#[derive(Clone, Debug)]
pub(crate) struct Hint {
    pub value: Value,
    pub grade: Grade,
    pub place: Option<Range<usize>>,
}

impl Hint {
    pub(super) fn new(value: Value, grade: Grade) -> Self {
        Self { value, grade, place: None }
    }

    pub(super) fn at(self, place: Range<usize>) -> Self {
        Self { place: Some(place), ..self }
    }

    pub fn is_firm(&self) -> bool {
        self.grade >= Grade::Firm
    }
}

pub(crate) fn hint(field: &FieldInfo, linter: &Linter, subject: &Subject<'_>) -> Option<Hint> {
    subject.document()?;
    let hint = propose(field, linter, subject)?;
    Some(Hint { value: linter.as_wanted(&field.path, hint.value), ..hint })
}

fn propose(field: &FieldInfo, linter: &Linter, subject: &Subject<'_>) -> Option<Hint> {
    let captions = linter.captions_of(&field.path, subject)?;
    let layout = &subject.layout;
    let rules = linter.fields.get(&field.path);
    let mut values = linter.captioned(&field.path, subject);
    if captions.role == Some(Role::Total) {
        values.retain(|value| !layout.statement().sums_up_taxes(layout.grid().line_at(value.print.range.start)));
    }
    let captioned = by_caption(field, captions, &values, linter);

    let other = match (captions.role, rules.and_then(|rules| rules.check)) {
        (Some(role), _) => by_sums(role, layout),
        (_, Some(Check::Iban)) => return iban(layout).or(captioned.filter(is_account)),
        (_, Some(Check::Currency)) => return money(captioned, layout),
        _ if rules.is_some_and(|rules| rules.reads_currency_signs) => return money(captioned, layout),
        _ => match captions.topic {
            Topic::Iban => return iban(layout).or(captioned.filter(is_account).map(doubted)),
            Topic::Issuer => letterhead::issuer(&values, layout),
            Topic::Address => letterhead::address(layout),
            Topic::OwnNumber => letterhead::in_title(Wanted::Code, layout),
            Topic::OwnDate => letterhead::in_title(Wanted::Date, layout).or_else(|| only_date(&values, layout)),
            Topic::Other => None,
        },
    };
    let best = match (captioned, other) {
        // A line of sums can have several figures, and an item can be named `Service`. The sums know which is meant.
        (Some(mut captioned), Some(sum)) if captions.role.is_some() && !sum.is_firm() => {
            if captioned.value != sum.value {
                captioned.grade = captioned.grade.min(Grade::Plain);
            }
            Some(if captioned.grade > sum.grade { captioned } else { sum })
        }
        (_, Some(sum)) if captions.role.is_some() => Some(sum),
        (_, Some(block)) if captions.topic == Topic::Address && block.is_firm() => Some(block),
        (Some(doubtful), Some(other)) if doubtful.grade == Grade::Guess && other.grade > Grade::Guess => Some(other),
        (captioned, other) => captioned.or(other),
    };
    let fits = |hint: &Hint| hint.value.is_null() || linter.outline[field.shape].allows(Types::of(&hint.value));
    best.filter(fits)
}

fn by_caption(field: &FieldInfo, captions: &FieldCaptions, values: &[Captioned], linter: &Linter) -> Option<Hint> {
    let likeliest = captions.likeliest(values);
    let best = likeliest.first()?;
    let mut grade = match best.strength {
        Strength::Strong => Grade::Sure,
        Strength::Described => Grade::Firm,
        Strength::Weak => Grade::Plain,
        Strength::Doubtful | Strength::Against => Grade::Guess,
    };
    // Free text may wrap, or share its cell with a remark.
    if matches!(captions.wanted, Wanted::Text | Wanted::Party) {
        grade = grade.min(Grade::Plain);
    }
    if likeliest.len() > 1 || best.print.readings.len() > 1 {
        grade = Grade::Guess;
    }

    let printed = best.print.readings.first()?;
    let value = match field.kind {
        FieldKind::Choice => {
            let is_printed = |choice: &&Value| choice.as_str().map(loose) == printed.as_str().map(loose);
            linter.outline[field.shape].choices().find(is_printed)?.clone()
        }
        FieldKind::Boolean if linter.packs.has("yes", printed.as_str()?) => true.into(),
        FieldKind::Boolean if linter.packs.has("no", printed.as_str()?) => false.into(),
        FieldKind::Boolean => return None,
        _ if printed.as_str().is_some_and(|text| linter.placeholders.contains(text)) => Value::Null,
        _ => printed.clone(),
    };
    Some(Hint::new(value, grade).at(best.print.range.clone()))
}

fn by_sums(role: Role, layout: &Layout<'_>) -> Option<Hint> {
    let statement = layout.statement();
    // A discount or a payment is printed with either sign, and in many other words.
    let most = if matches!(role, Role::Discount | Role::Rounding | Role::Paid) { Grade::Plain } else { Grade::Sure };
    let (figure, grade) = match statement.sums().get(role) {
        Sum::Sure(figure) => (figure, Grade::Sure),
        Sum::Likely(figure) => (figure, Grade::Likely),
        Sum::Absent => {
            let is_item = |line: usize| statement.table.as_ref().is_some_and(|table| table.row_at(line).is_some());
            let mut mentions = statement.lines.iter().filter(|line| line.caption.mentions(role) && !is_item(line.line));
            let is_in_doubt = role == Role::Due || mentions.any(|line| line.runs_on && line.money().next().is_some());
            return Some(Hint::new(
                Value::Null,
                Grade::min(most, if is_in_doubt { Grade::Likely } else { Grade::Sure }),
            ));
        }
        Sum::Unknown => return None,
    };
    Some(Hint::new(number(figure.value), Grade::min(most, grade)).at(figure.range.clone()))
}

/// The ISO code of the currency that a caption names, or that the total is printed with.
fn money(captioned: Option<Hint>, layout: &Layout<'_>) -> Option<Hint> {
    let named =
        captioned.as_ref().and_then(|captioned| captioned.value.as_str()).filter(|code| currency::is_code(code));
    let total = layout.statement().sums().get(Role::Total).figure().map(|total| number(total.value));
    let beside = layout.currencies_beside(total.as_ref());
    let (code, grade) = match (named, beside.first()) {
        (Some(code), _) => (code, Grade::Sure),
        (None, Some(code)) => (*code, if beside.len() == 1 { Grade::Sure } else { Grade::Guess }),
        (None, None) => (layout.only_currency()?, Grade::Plain),
    };
    Some(Hint::new(code.into(), grade))
}

/// Whether it is long enough for an IBAN, as a masked one is not.
fn is_account(hint: &Hint) -> bool {
    hint.value.as_str().is_some_and(|text| loose(text).len() >= 15)
}

fn doubted(hint: Hint) -> Hint {
    Hint { grade: Grade::Guess, ..hint }
}

/// The account number whose check digits are right.
fn iban(layout: &Layout<'_>) -> Option<Hint> {
    const LONGEST_PRINT: usize = 42;
    let mut found = Vec::new();
    for pair in layout.grid().words.windows(2).filter(|pair| pair[1].is_digits && pair[0].range.len() == 2) {
        let start = pair[0].range.start;
        let rest = &layout.text[start..layout.text.floor_char_boundary(start + LONGEST_PRINT + 1)];
        let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == ' ';
        let print = &rest[..rest.find(|c| !is_part(c)).unwrap_or(rest.len())];
        let ends = print.match_indices(' ').map(|(end, _)| end).chain([print.len()]);
        let end = ends.rev().find(|&end| !print[..end].ends_with(' ') && Check::Iban.passes(&print[..end]));
        found.extend(end.map(|end| start..start + end));
    }
    let first = found.first()?.clone();
    // A direct debit names the customer's own account.
    let line = &layout.grid().lines[layout.grid().line_at(first.start)].range;
    let is_debited = layout.packs().words("money.debited").occur_in(&layout.text[line.clone()]);
    let is_only = !is_debited
        && found.iter().all(|other| loose(&layout.text[other.clone()]) == loose(&layout.text[first.clone()]));
    Some(Hint::new(layout.text[first.clone()].into(), if is_only { Grade::Sure } else { Grade::Guess }).at(first))
}

/// A document's own date needs no caption if it has no other.
fn only_date(values: &[Captioned], layout: &Layout<'_>) -> Option<Hint> {
    let is_claimed = |start: usize| {
        values.iter().any(|value| value.strength == Strength::Against && value.print.range.start == start)
    };
    let mut free = layout.dates().iter().filter(|date| !date.is_compact && !is_claimed(date.range.start));
    let first = free.next()?;
    let is_only = first.readings.len() == 1 && free.all(|other| other.readings == first.readings);
    let value = first.readings.first()?.to_string().into();
    Some(Hint::new(value, if is_only { Grade::Plain } else { Grade::Guess }).at(first.range.clone()))
}
