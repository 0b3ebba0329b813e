//! The answer that an e-invoice's XML gives.

mod print;

use std::collections::BTreeMap;

use rightshape_page::name_as_phrase;
use rightshape_page::packs::FieldRole;
use rightshape_page::print::json_number;
use serde_json::{Map, Value, json};

use super::verdict::{Judge, Verdict};
use crate::document::{Document, EInvoice};
use crate::lint::captions::roles::is_named;
use crate::lint::{ListKind, Violation, ViolationClass, rules};
use crate::shape::{Answer, FieldPath, ShapeId, Types};
use crate::task::Task;

/// `None` if the XML cannot answer the task, so that the text is read as any other.
pub(super) fn verdict(judge: &Judge<'_>) -> Option<Verdict> {
    let Judge { task, document, .. } = *judge;
    let invoice = document.e_invoice_in(&(0..document.text.len()))?;
    let declares_roles = task.linter().fields.values().any(|rules| rules.role.is_some());
    let faults = invoice.faults.iter().map(|fault| Violation {
        class: ViolationClass::Final,
        ..Violation::new(
            rules::CONFLICTING_VALUES,
            "",
            format!("the e-invoice cannot be trusted: {fault}; ask its issuer"),
        )
    });
    let value = if task.kinds().is_empty() && !declares_roles { None } else { answer(task, invoice) };
    let Some(value) = value else {
        // The text of a bare file is made from its XML, and so has the same faults.
        let is_faulty = !invoice.has_print && !invoice.faults.is_empty();
        return is_faulty.then(|| Verdict { violations: faults.collect(), ..Verdict::default() });
    };
    let mut answer = Answer { value, ..Answer::default() };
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
    let mut conflicts: Vec<_> = faults.collect();
    if invoice.has_print {
        conflicts.extend(print::conflicts(judge, invoice, &answer.value, &in_print));
    }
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

/// For the roles of `payable`, and any choice among them.
fn answer(task: &Task, invoice: &EInvoice) -> Option<Value> {
    let number =
        |amount: Option<&String>| amount.and_then(|amount| json_number(amount)).map_or(Value::Null, Value::Number);
    let item = |item: &crate::document::EItem| {
        let [quantity, unit_price] = [&item.quantity, &item.unit_price].map(|cell| number(cell.as_ref()));
        json!({"description": item.description, "quantity": quantity, "unit_price": unit_price, "amount": number(Some(&item.amount))})
    };
    let tax = |(rate, amount): &(Option<String>, String)| json!({"rate": number(rate.as_ref()), "amount": number(Some(amount))});
    let all = json!({
        "supplier": invoice.supplier, "supplier_tax_id": invoice.supplier_tax_id,
        "buyer": invoice.buyer, "invoice_number": invoice.number, "order_number": invoice.order_number,
        "issue_date": invoice.issue_date, "due_date": invoice.due_date,
        "currency": invoice.currency, "iban": invoice.iban, "net": number(invoice.net.as_ref()),
        "total": number(invoice.total.as_ref()), "amount_due": number(invoice.amount_due.as_ref()),
        "taxes": invoice.taxes.iter().map(tax).collect::<Vec<_>>(),
        // The smallest profiles leave the rows to the print.
        "items": (!invoice.items.is_empty()).then(|| invoice.items.iter().map(item).collect::<Vec<_>>()),
    });
    narrowed(task, &FieldPath::default(), task.outline().root, &all)
}

/// The key among the XML's values of the field at `path`: its role. One that has none goes by its name alone, since
/// the XML can also fill a date that is typed as plain text.
fn key_of(task: &Task, path: &FieldPath) -> Option<&'static str> {
    let linter = task.linter();
    let role = match (linter.roles.get(path), &path.0[..]) {
        (Some(own), _) => own.role,
        _ if linter.fields.get(path).is_some_and(|rules| rules.has_no_role) => return None,
        (None, [parents @ .., name]) => {
            let list = if parents.is_empty() { "" } else { key_of(task, &FieldPath(parents.to_vec()))? };
            let name = name_as_phrase(name);
            let is_own = |role: &&FieldRole| {
                role.name.rsplit_once('.').map_or("", |(own_list, _)| own_list) == list
                    && (is_named(role, &name, linter.packs) || role.vague_names.contains(&name))
            };
            linter.packs.roles().find(is_own)?
        }
        (None, []) => return None,
    };
    role.name.rsplit('.').next()
}

/// What `shape`, which is at `path`, asks of `all`. `None` if it asks for anything else.
fn narrowed(task: &Task, path: &FieldPath, shape: ShapeId, all: &Value) -> Option<Value> {
    let outline = task.outline();
    match all {
        Value::Array(rows) => rows.iter().map(|row| narrowed(task, path, outline[shape].list_items()?, row)).collect(),
        Value::Object(members) => {
            let mut kept = Map::new();
            for property in outline[shape].properties() {
                let path = path.child(&property.name);
                let own = &outline[property.shape];
                // An object such as `totals` only groups fields, which must then say what they are.
                let is_group = own.list_items().is_none() && !own.properties().is_empty();
                let is_declared =
                    |path: &FieldPath| task.linter().fields.get(path).is_some_and(|own| own.role.is_some());
                if is_group && !own.properties().iter().all(|member| is_declared(&path.child(&member.name))) {
                    return None;
                }
                let given = if is_group { all } else { members.get(key_of(task, &path)?)? };
                let member = narrowed(task, &path, property.shape, given)?;
                if !member.is_null() || own.allows(Types::NULL) {
                    kept.insert(property.name.clone(), member);
                }
            }
            Some(kept.into())
        }
        scalar => Some(scalar.clone()),
    }
}
