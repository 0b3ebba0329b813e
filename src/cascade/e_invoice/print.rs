//! Whether the print of an e-invoice agrees with its XML, on every field that both give.

use rightshape_page::kinds::{Kind, Title};
use rightshape_page::table::Column;
use rightshape_page::{Layout, loose, loose_words};
use serde_json::{Value, json};

use super::super::verdict::{Judge, Verdict};
use super::key_of;
use crate::document::EInvoice;
use crate::lint::{Check, ListKind, Violation, rules};

/// What identifies an invoice must stand in its print. A print may leave out the rest.
const ALWAYS_PRINTED: [&str; 3] = ["invoice_number", "issue_date", "total"];
const NAMES: [&str; 2] = ["supplier", "buyer"];

pub(super) fn conflicts(judge: &Judge<'_>, invoice: &EInvoice, answer: &Value, in_print: &Verdict) -> Vec<Violation> {
    let printed = judge.evidence().answer();
    let mut conflicts = Vec::from_iter(of_kind(invoice, &judge.subject.layout));
    conflicts.extend(of_fields(judge, answer, &printed, in_print));
    conflicts.extend(of_accounts(judge, invoice));
    conflicts.extend(of_lists(judge, answer, &printed));
    conflicts
}

fn conflict(pointer: &str, given: impl std::fmt::Display, printed: Option<String>) -> Violation {
    let printed = printed.map_or("does not have it".into(), |printed| format!("gives {printed}"));
    Violation::new(rules::CONFLICTING_VALUES, pointer, format!("the XML gives {given}, and the print {printed}"))
}

fn of_kind(invoice: &EInvoice, layout: &Layout<'_>) -> Option<Violation> {
    let given = Title::of(&invoice.title, layout.packs())?.kind;
    let printed = Title::of(layout.text, layout.packs()).filter(|title| title.stands_alone)?.kind;
    // An invoice with a negative total credits too, and so may be headed either way.
    let is_negative = invoice.total.as_ref().is_some_and(|total| total.starts_with('-'));
    let prints_a_minus = || {
        let total = invoice.total.as_ref().and_then(|total| total.parse::<rust_decimal::Decimal>().ok());
        total.is_some_and(|total| layout.places_of(total.abs()).len() < layout.places_of(-total.abs()).len())
    };
    let agrees = match (given, printed) {
        (Kind::Invoice, Kind::CreditNote) => is_negative || invoice.is_self_billed,
        (Kind::Invoice, Kind::Receipt) => true,
        (Kind::CreditNote, Kind::Invoice) => prints_a_minus(),
        _ => given == printed,
    };
    (!agrees).then(|| conflict("", given, Some(printed.to_string())))
}

fn of_fields(judge: &Judge<'_>, answer: &Value, printed: &Value, in_print: &Verdict) -> Vec<Violation> {
    let (evidence, layout) = (judge.evidence(), &judge.subject.layout);
    let likely = evidence.likely_paths();
    let mut conflicts = Vec::new();
    for field in judge.task.linter().leaves.iter().filter(|field| !field.in_list) {
        let (pointer, key) = (field.path.pointer(), key_of(judge.task, &field.path).unwrap_or_default());
        let breaks = |rule: &str| in_print.violations.iter().any(|fault| fault.field == pointer && fault.rule == rule);
        let is_absent = breaks(rules::UNGROUNDED);
        if key == "iban" || !(is_absent || breaks(rules::UNCUED)) {
            continue;
        }
        let [given, other] = [answer, printed].map(|value| value.pointer(&pointer).filter(|value| !value.is_null()));
        let differs = match given.and_then(Value::as_str) {
            _ if ALWAYS_PRINTED.contains(&key) => true,
            // A name may be printed with another legal form, or only in a logo.
            Some(name) if NAMES.contains(&key) && is_absent => other.is_some() && !has_name(name, layout),
            // A value that the print lacks is disproved by a likely one. One that it has needs a sure one against it.
            _ => other.is_some() && (evidence.is_sure_of(&pointer) || (is_absent && likely.contains(&field.path))),
        };
        if differs {
            conflicts.push(conflict(&pointer, given.unwrap_or(&Value::Null), other.map(Value::to_string)));
        }
    }
    conflicts
}

/// Whether the first words of a name stand in the print, legal forms aside.
fn has_name(name: &str, layout: &Layout<'_>) -> bool {
    const WORDS: usize = 2;
    let text = loose(layout.text);
    loose_words(name)
        .filter(|word| !layout.packs().has("legal_forms", word))
        .take(WORDS)
        .all(|word| text.contains(&word))
}

/// A changed account is the commonest fraud, so it counts whether the task asks for it or not.
fn of_accounts(judge: &Judge<'_>, invoice: &EInvoice) -> Option<Violation> {
    let given = invoice.iban.as_ref()?;
    let printed = accounts(&judge.subject.layout);
    if printed.is_empty() || printed.iter().any(|own| loose(own) == loose(given)) {
        return None;
    }
    let mut fields = judge.task.linter().leaves.iter().map(|field| &field.path);
    let pointer = fields.find(|path| key_of(judge.task, path) == Some("iban")).map(|path| path.pointer());
    // The print may give only one of several accounts, and the answer then must not have another.
    let is_among_others = invoice.other_ibans.iter().any(|other| printed.iter().any(|own| loose(own) == loose(other)));
    if is_among_others && pointer.is_none() {
        return None;
    }
    Some(conflict(&pointer.unwrap_or_default(), format!("the account {given}"), Some(printed.join(" and "))))
}

/// Each IBAN with right check digits, but for one that is to be debited.
fn accounts<'a>(layout: &Layout<'a>) -> Vec<&'a str> {
    /// 34 characters in groups of four.
    const LONGEST_PRINT: usize = 42;
    let (text, grid) = (layout.text, layout.grid());
    let starts =
        grid.words.windows(2).filter(|pair| pair[1].is_digits && pair[0].range.len() == 2).map(|pair| &pair[0]);
    let is_debited =
        |line: usize| layout.packs().words("money.debited").occur_in(&text[grid.lines[line].range.clone()]);
    let account = |start: usize| {
        let rest = &text[start..text.floor_char_boundary(start + LONGEST_PRINT)];
        let ends = rest.match_indices(|c: char| !c.is_ascii_alphanumeric()).map(|(end, _)| end).chain([rest.len()]);
        ends.map(|end| &rest[..end]).find(|print| Check::Iban.passes(&loose(print).to_uppercase()))
    };
    starts.filter(|word| !is_debited(word.line)).filter_map(|word| account(word.range.start)).collect()
}

/// The amounts of the rows and of the taxes, and the rows' quantities.
fn of_lists(judge: &Judge<'_>, answer: &Value, printed: &Value) -> Vec<Violation> {
    let mut conflicts = Vec::new();
    for list in &judge.task.linter().lists {
        let pointer = list.path.pointer();
        let figures = |column| {
            let path = &list.member(column)?.field.path;
            Some([answer, printed].map(|value| -> Vec<f64> {
                let cells = path.select(value, "").into_iter();
                cells.filter_map(|(_, cell)| cell.as_f64()).map(f64::abs).filter(|figure| *figure > 0.0).collect()
            }))
        };
        let Some([given, other]) = figures(Column::Amount) else { continue };
        if given.len() != other.len() || !judge.evidence().is_sure_of(&pointer) {
            continue;
        }
        let is_absent = |amount: &f64| judge.subject.layout.find(&json!(amount), 0).is_err() && !other.contains(amount);
        // A print for consumers gives every row with its tax.
        let is_alike = list.kind != ListKind::Items
            || given.iter().any(|amount| other.contains(amount))
            || (given.iter().sum::<f64>() - other.iter().sum::<f64>()).abs() < 0.005;
        if is_alike && given.iter().any(is_absent) {
            conflicts.push(conflict(&pointer, format!("the amounts {given:?}"), Some(format!("{other:?}"))));
        } else if let (true, Some([given, other])) = (given == other, figures(Column::Quantity))
            && given.len() == other.len()
            && given != other
        {
            conflicts.push(conflict(&pointer, format!("the quantities {given:?}"), Some(format!("{other:?}"))));
        }
    }
    conflicts
}
