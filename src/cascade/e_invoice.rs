//! The answer that an e-invoice's XML gives, and whether its print agrees.

use std::collections::BTreeMap;

use rightshape_page::print::json_number;
use serde_json::{Map, Value, json};

use super::verdict::{Judge, Verdict};
use crate::document::{Document, EInvoice};
use crate::lint::{ListKind, Violation, ViolationClass, rules};
use crate::shape::{Answer, Types};
use crate::task::Task;

/// What identifies an invoice must stand in its print. A print may leave out the rest.
const ALWAYS_PRINTED: [&str; 4] = ["/invoice_number", "/date", "/issue_date", "/total"];

/// `None` if the XML cannot answer the task, so that the text is read as any other.
pub(super) fn verdict(judge: &Judge<'_>) -> Option<Verdict> {
    let Judge { task, document, .. } = *judge;
    let invoice = document.e_invoice_in(&(0..document.text.len())).filter(|_| !task.kinds().is_empty())?;
    let mut answer = Answer { value: answer(task, invoice)?, ..Answer::default() };
    let mut lacks_rows =
        invoice.items.is_empty() && task.linter().lists.iter().any(|list| list.kind == ListKind::Items);
    if lacks_rows && invoice.has_print {
        answer.notes = judge.evidence().fill_lists(&mut answer.value);
        lacks_rows = answer.notes.is_empty();
    }
    let in_print = judge.answer(&answer, |_| None);
    // The XML is its own evidence, so nothing has to be grounded in it.
    let no_text = Document { context: document.context.clone(), ..Document::new(&document.id, "") };
    let mut verdict = Judge::new(task, &no_text, false).answer(&answer, |_| None);
    let conflicts = if invoice.has_print { conflicts(judge, &answer.value, &in_print) } else { Vec::new() };
    if conflicts.is_empty() && (verdict.breaks(rules::HOLLOW_FIELD) || (lacks_rows && invoice.has_print)) {
        return None;
    }
    verdict.violations.extend(conflicts);
    // No model would do better than the issuer's own data.
    verdict.violations.iter_mut().for_each(|violation| violation.class = ViolationClass::Final);
    let sure = |(pointer, field)| (pointer, super::Field { confidence: Some(1.0), ..field });
    Some(Verdict {
        fields: in_print.fields.into_iter().map(sure).collect::<BTreeMap<_, _>>(),
        confidence: Some(1.0),
        ..verdict
    })
}

/// For the fields of `invoice` and `payable`, and any choice among them.
fn answer(task: &Task, invoice: &EInvoice) -> Option<Value> {
    let number =
        |amount: Option<&String>| amount.and_then(|amount| json_number(amount)).map_or(Value::Null, Value::Number);
    let item = |item: &crate::document::EItem| {
        let [quantity, unit_price] = [&item.quantity, &item.unit_price].map(|cell| number(cell.as_ref()));
        json!({"description": item.description, "quantity": quantity, "unit_price": unit_price, "amount": number(Some(&item.amount))})
    };
    let tax = |(rate, amount): &(Option<String>, String)| json!({"rate": number(rate.as_ref()), "amount": number(Some(amount))});
    let all = json!({
        "vendor": invoice.supplier, "supplier": invoice.supplier, "supplier_tax_id": invoice.supplier_tax_id,
        "buyer": invoice.buyer, "invoice_number": invoice.number, "order_number": invoice.order_number,
        "date": invoice.issue_date, "issue_date": invoice.issue_date, "due_date": invoice.due_date,
        "currency": invoice.currency, "iban": invoice.iban, "net": number(invoice.net.as_ref()),
        "total": number(invoice.total.as_ref()), "amount_due": number(invoice.amount_due.as_ref()),
        "taxes": invoice.taxes.iter().map(tax).collect::<Vec<_>>(),
        // The smallest profiles leave the rows to the print.
        "line_items": (!invoice.items.is_empty()).then(|| invoice.items.iter().map(item).collect::<Vec<_>>()),
    });
    narrowed(task, task.outline().root, &all)
}

/// What `shape` asks of `all`. `None` if it asks for anything else.
fn narrowed(task: &Task, shape: crate::shape::ShapeId, all: &Value) -> Option<Value> {
    let outline = task.outline();
    match all {
        Value::Array(rows) => rows.iter().map(|row| narrowed(task, outline[shape].list_items()?, row)).collect(),
        Value::Object(members) => {
            let mut kept = Map::new();
            for property in outline[shape].properties() {
                let member = narrowed(task, property.shape, members.get(&property.name)?)?;
                if !member.is_null() || outline[property.shape].allows(Types::NULL) {
                    kept.insert(property.name.clone(), member);
                }
            }
            Some(kept.into())
        }
        scalar => Some(scalar.clone()),
    }
}

fn conflicts(judge: &Judge<'_>, answer: &Value, in_print: &Verdict) -> Vec<Violation> {
    let (evidence, mut conflicts) = (judge.evidence(), Vec::new());
    let printed = evidence.answer();
    let conflict = |pointer: &str, given: String, printed: Option<String>| {
        let printed = printed.map_or("does not have it".into(), |printed| format!("gives {printed}"));
        Violation::new(rules::CONFLICTING_VALUES, pointer, format!("the XML gives {given}, and the print {printed}"))
    };
    let is_missed = |fault: &&Violation| [rules::UNGROUNDED, rules::UNCUED].contains(&fault.rule.as_str());
    for fault in in_print.violations.iter().filter(is_missed).filter(|fault| fault.field.matches('/').count() == 1) {
        let [given, other] =
            [answer, &printed].map(|value| value.pointer(&fault.field).filter(|value| !value.is_null()));
        if ALWAYS_PRINTED.contains(&fault.field.as_str()) || (other.is_some() && evidence.is_sure_of(&fault.field)) {
            conflicts.push(conflict(
                &fault.field,
                given.unwrap_or(&Value::Null).to_string(),
                other.map(Value::to_string),
            ));
        }
    }

    let amounts = |value: &Value| -> Vec<f64> {
        let rows = value["line_items"].as_array().into_iter().flatten();
        rows.filter_map(|row| row["amount"].as_f64()).map(f64::abs).filter(|amount| *amount > 0.0).collect()
    };
    let (given, other) = (amounts(answer), amounts(&printed));
    let is_absent = |amount: &f64| judge.subject.layout.find(&json!(amount), 0).is_err() && !other.contains(amount);
    // A print for consumers gives every row with its tax.
    let is_alike = given.len() == other.len()
        && (given.iter().any(|amount| other.contains(amount))
            || (given.iter().sum::<f64>() - other.iter().sum::<f64>()).abs() < 0.005);
    if is_alike && evidence.is_sure_of("/line_items") && given.iter().any(is_absent) {
        conflicts.push(conflict("/line_items", format!("the amounts {given:?}"), Some(format!("{other:?}"))));
    }
    conflicts
}
