//! What repair makes of a draft when it has the document.

use rightshape::{Document, Task, triage};
use serde_json::{Value, json};

use super::broken;

/// The value of the optional field `order_code`, drafted as `draft`, or the rules that it breaks.
fn mended(field: Value, draft: &str, text: &str) -> Result<Value, Vec<String>> {
    let schema = json!({"properties": {"shop": {"type": "string"}, "order_code": field}});
    let draft = format!(r#"{{"shop": "Pell", "order_code": {draft}}}"#);
    let document = Document::new("test", format!("Pell\n{text}"));
    let record = triage(&Task::from_schema("test", schema).unwrap(), &draft, Some(&document));
    if record.is_accepted() { Ok(record.value["order_code"].clone()) } else { Err(broken(&record)) }
}

fn of(kind: &str) -> Value {
    if kind == "date" { json!({"type": "string", "format": "date"}) } else { json!({"type": kind}) }
}

#[test]
fn values_are_read_as_the_document_prints_them() {
    for (kind, draft, text, value) in [
        ("string", r#""N/A""#, "none of this", json!(null)),
        ("string", r#""None""#, "None of this holds", json!(null)),
        ("string", r#""None""#, "Allergies: None", json!("None")),
        ("number", r#""""#, "", json!(null)),
        ("date", r#""not stated""#, "", json!(null)),
        ("number", "16.500", "Tea 16,500\nTotal 16.500", json!(16500)),
        ("number", r#""16,500""#, "Tea 16,500\nTotal 16.500", json!(16500)),
        ("number", r#""33,000""#, "Tea 33,000\nTotal 235,000\nTax 23,500\nTotal 258,00", json!(33000)),
        ("number", "1.125", "Rate 1.125, fee 3.50", json!(1.125)),
        ("number", r#""Total 16.50""#, "Total\t16.50", json!(16.5)),
        ("integer", r#""2x""#, "Tea 2x 3.50", json!(2)),
        ("string", r#""Order No: A-17""#, "Order No: A-17", json!("A-17")),
        ("string", r#""Dune: Part Two""#, "Dune: Part Two", json!("Dune: Part Two")),
        ("string", r#""Iced Tea""#, "IcedTea\t2.50", json!("IcedTea")),
        ("string", r#""Iced Tea""#, "Iced Tea, or IcedTea", json!("Iced Tea")),
        ("string", r#""3 years""#, "for three (3)\nyears from", json!("3 years")),
        ("string", r#""three years""#, "for three (3) years.", json!("three years")),
        ("integer", "6", "for six months", json!(6)),
        ("integer", r#""six months""#, "for six months", json!(6)),
        ("date", r#""2034-06-21""#, "on the twenty-first day\nof June, 2034", json!("2034-06-21")),
    ] {
        assert_eq!(mended(of(kind), draft, text), Ok(value), "{draft} in {text}");
    }
}

#[test]
fn only_a_unit_of_time_may_be_singular_or_plural() {
    let one_of = |choices: [&str; 2], draft| mended(json!({"enum": choices}), draft, "");
    assert_eq!(one_of(["years", "months"], r#""Year""#), Ok(json!("years")));
    assert_eq!(one_of(["day", "week"], r#""weeks""#), Ok(json!("week")));
    assert!(one_of(["years", "months"], r#""day""#).is_err());
    assert!(one_of(["Mrs", "Dr"], r#""Mr""#).is_err());
}

#[test]
fn what_the_document_does_not_say_still_fails() {
    for (kind, draft, text) in [
        ("number", "16.5", "Total 16.500"),
        ("number", "16.500", "Tea 16.500"),
        ("number", r#""up to 500""#, "up to 500"),
        ("number", r#""2 x 3.50""#, "2 x 3.50"),
        ("string", r#""4 years""#, "three (3) years"),
        ("string", r#""3 months""#, "three (3) years"),
        ("string", r#""TBD""#, ""),
        ("integer", "6", "sixty-six months"),
        ("integer", "1", "one of the parties"),
        ("date", r#""2034-06-01""#, "the twenty-first day of June, 2034"),
    ] {
        assert!(mended(of(kind), draft, text).is_err(), "{draft} in {text}");
    }
}

#[test]
fn an_answer_with_none_of_the_fields_is_never_accepted() {
    let task = Task::from_schema("test", json!({"properties": {"shop": {"type": ["string", "null"]}}})).unwrap();
    for draft in ["{}", r#"{"error": "no document"}"#, r#"{"other": null}"#] {
        assert!(!triage(&task, draft, None).is_accepted(), "{draft}");
    }
    assert!(triage(&task, r#"{"shop": null}"#, None).is_accepted());
}

#[test]
fn a_field_for_a_currency_code_takes_it_from_the_sign() {
    let schema = json!({"properties": {"currency": {"type": "string", "description": "ISO code"}}});
    let (task, document) = (Task::from_schema("test", schema).unwrap(), Document::new("test", "Total 9,00 €"));
    let read = |draft: &str| triage(&task, &json!({"currency": draft}).to_string(), Some(&document)).value;
    assert_eq!(
        [read("€"), read("EUR"), read("USD")],
        [json!({"currency": "EUR"}), json!({"currency": "EUR"}), json!(null)]
    );
}

#[test]
fn the_cash_that_was_handed_over_is_not_the_total() {
    let faults = |name: &str, amount: f64, text: &str| {
        let task = Task::from_schema("test", json!({"properties": {name: {"type": "number"}}})).unwrap();
        broken(&triage(&task, &json!({name: amount}).to_string(), Some(&Document::new("test", text)))).len()
    };
    for text in ["Due\t38.50\nCashTendered\t$50.00\nChange\t$11.50", "Sum 38,50 Gegeben 50,00 Rückgeld -11,50"] {
        let counts = [faults("total", 50.0, text), faults("total", 38.5, text), faults("total_paid", 50.0, text)];
        assert_eq!(counts, [1, 0, 0], "{text}");
    }
    assert_eq!(faults("total", 50.0, "Tea 25.00\nPie 25.00\nCash 50.00\nChange 0.00"), 0);
    assert_eq!(faults("total", 50.0, "Tea 40.00\nTotal 50.00\nCash 50.00\nOil change 10.00"), 0);
}

#[test]
fn rows_are_asked_for_last_and_keep_their_place_in_the_answer() {
    let schema = json!({"properties": {"skus": {"type": "array", "items": {"type": "string"}}, "sum": of("number")}});
    let (task, document) = (Task::from_schema("test", schema).unwrap(), Document::new("test", "A-1\nSum 9.50"));
    assert!(task.messages(&document).pop().unwrap().content.ends_with("with the keys sum, skus."));
    let record = triage(&task, r#"{"sum": "9.50", "skus": ["A-1"]}"#, Some(&document));
    assert_eq!(record.value.to_string(), r#"{"skus":["A-1"],"sum":9.5}"#);
}

#[test]
fn amounts_are_asked_for_in_the_order_of_their_captions() {
    let fields = json!({"shop": of("string"), "subtotal": of("number"), "tax": of("number"), "total": of("number")});
    let task = Task::from_schema("test", json!({"properties": fields})).unwrap();
    for (text, keys) in [
        ("Tax invoice\nTOTAL\t9.50\nShop 4", "shop, total, subtotal, tax"),
        ("Sub Total: 9.00  Tax 0.50  Total 9.50", "shop, subtotal, tax, total"),
        ("Summe 9,50", "shop, subtotal, tax, total"),
    ] {
        let question = task.messages(&Document::new("test", text)).pop().unwrap().content;
        assert!(question.ends_with(&format!("with the keys {keys}.")), "{question}");
    }
}
