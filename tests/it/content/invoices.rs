//! Label cues and currencies, through the ready task that uses them.

use rightshape::Task;
use serde_json::{Value, json};

use super::{against, broken};

fn broken_by(text: &str, changes: Value) -> Vec<String> {
    let mut answer =
        json!({"vendor": "Ossel", "invoice_number": "A-17", "date": "2031-03-20", "currency": "EUR", "total": 119});
    answer.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    broken(&against(&Task::load("invoice").unwrap(), &answer, text))
}

#[test]
fn a_look_alike_under_another_label_fails() {
    for text in [
        "Ossel\nOrder no: 555\nInvoice no: A-17\nDue date: 2031-04-19\nDate: 2031-03-20\nSubtotal €100.00\nTotal €119.00",
        "Ossel\nKundennr.\tRechnungsnr.\n555\tA-17\nRechnungsdatum\tFällig\n20.03.2031\t19.04.2031\nSumme 100,00\nGesamtbetrag 119,00 €",
        "Ossel 555\nFacture n°A-17 du 20 mars 2031\nDate limite 19 avril 2031\nTotal facture 100.00 19.00 119.00 EUR",
    ] {
        assert_eq!(broken_by(text, json!({})), [""; 0], "{text}");
        let wrong = json!({"invoice_number": "555", "date": "2031-04-19", "total": 100});
        let mut faults = broken_by(text, wrong);
        faults.sort();
        assert_eq!(faults, ["uncued /date", "uncued /invoice_number", "uncued /total"], "{text}");
    }
}

#[test]
fn a_net_or_a_payment_is_not_the_total() {
    let head = "Ossel\nInvoice no: A-17\nDate: 2031-03-20\nEUR\n";
    for sums in [
        "Total (excl. VAT) 100.00\nVAT 19.00\nAmount incl. VAT 119.00",
        "Total HT\tTVA\tTotal TTC\n100,00\t19,00\t119,00",
        "Subtotal\nTax\nTotal\n100.00\n19.00\n119.00",
        "Net 100.00\nVAT 19.00\nAmount 119.00",
        "HT 100,00\nNet à payer 119,00 €\nSARL au capital de 50 000,00 €",
        "Net 100.00\nVAT 19.00\nTotal 119.00 (credit limit 5,000.00)\nTotal outstanding on account 900.00",
    ] {
        let text = format!("{head}{sums}");
        assert_eq!(broken_by(&text, json!({})), [""; 0], "{sums}");
        assert_eq!(broken_by(&text, json!({"total": 100})), ["uncued /total"], "{sums}");
    }
    assert_eq!(
        broken_by(&format!("{head}Total 100.00\nVAT 19.00\nThanks 119.00"), json!({"total": 100})),
        ["uncued /total"]
    );
}

#[test]
fn a_balance_after_a_deposit_is_not_the_total() {
    let text = "Ossel A-17 2031-03-20\nTotal €119.00\nPaid €100.00\nAmount due €19.00";
    assert_eq!(broken_by(text, json!({})), [""; 0]);
    assert_eq!(broken_by(text, json!({"total": 19})), ["uncued /total"]);
    assert_eq!(broken_by(&text.replace("€19.00", "€0.00"), json!({})), [""; 0]);
}

#[test]
fn a_currency_sign_becomes_the_code_that_the_document_means() {
    let text = "Ossel A-17 2031-03-20\nAustin, TX 78701\nTotal $119.00";
    assert_eq!(broken_by(text, json!({"currency": "$"})), [""; 0]);
    assert_eq!(broken_by(text, json!({})), ["ungrounded /currency"]);
    assert_eq!(broken_by(&format!("{text}\nAmounts in CAD"), json!({"currency": "USD"})), ["ungrounded /currency"]);
    assert_eq!(broken_by(text, json!({"currency": "Ossel"})), ["currency /currency"]);
}

#[test]
fn the_currency_is_that_of_the_total_and_the_vendor_is_not_the_customer() {
    let text =
        "Ossel\nBill to:\nPell Dairy\nInvoice no: 2031 0044\n2031-03-20\nTotal 119.00 EUR\nThat is about USD 130.00";
    assert_eq!(broken_by(text, json!({"invoice_number": "2031 0044"})), [""; 0]);
    let wrong = json!({"vendor": "Pell Dairy", "invoice_number": "2031", "currency": "USD"});
    assert_eq!(broken_by(text, wrong), ["uncued /vendor", "uncued /invoice_number", "uncued /currency"]);
}

#[test]
fn the_title_is_not_the_vendor() {
    let text = "Tax Invoice\nInvoice Partners Ltd A-17 2031-03-20\nTotal €119.00";
    assert_eq!(broken_by(text, json!({"vendor": "Invoice Partners Ltd"})), [""; 0]);
    assert_eq!(broken_by(text, json!({"vendor": "TAX INVOICE"})), ["title_as_vendor /vendor"]);
}

#[test]
fn line_items_add_up_to_a_printed_amount() {
    let text = "Ossel A-17 2031-03-20\nSaw 60.00\nFile 25.00\nVice 15.00\nSubtotal 100.00\nTotal €119.00";
    let rows = [("Saw", 60), ("File", 25), ("Vice", 15)]
        .map(|(description, amount)| json!({"description": description, "amount": amount}));
    assert_eq!(broken_by(text, json!({"line_items": rows})), [""; 0]);
    let swapped = json!([{"description": "Saw", "amount": 25}, {"description": "File", "amount": 60}, rows[2]]);
    assert_eq!(
        broken_by(text, json!({"line_items": swapped})),
        ["ungrounded /line_items/0", "ungrounded /line_items/1"]
    );
    assert_eq!(broken_by(text, json!({"line_items": rows[..1]})), ["aggregate_mismatch /line_items"]);
    assert_eq!(broken_by(text, json!({"line_items": rows[..2]})), ["aggregate_mismatch /line_items"]);
}
