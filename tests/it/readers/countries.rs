//! A date's order and a currency's sign follow the locale, or else the document's country.

use rightshape::{Document, Task, triage};
use serde_json::{Value, json};

use super::{bare, read};
use crate::content::broken;

/// The field as it is accepted, or the rule that refuses it.
fn outcome(task: &Task, text: &str, field: &str) -> String {
    let record = read(task, text);
    let rules: Vec<_> =
        broken(&record).into_iter().filter_map(|own| Some(own.strip_suffix(field)?.to_owned())).collect();
    let value = record.candidate.unwrap_or(record.value);
    match rules.iter().find(|rule| rule.starts_with("ambiguous")) {
        Some(_) => "ambiguous".into(),
        None => value.pointer(field).and_then(Value::as_str).unwrap_or("none").into(),
    }
}

#[test]
fn the_country_settles_the_order_of_a_date() {
    let task = Task::load("receipt").unwrap();
    let receipt = |head: &str| format!("Pell Dairy\n{head}\nDate: 03/04/2031\nMilk 2.00\nTotal 2.00");
    for (heads, wanted) in [
        (
            &[
                "12 Broadway, New York, NY 10004",
                "Paris, TX 75460",
                "Tel (212) 555-0142",
                "EIN 12-3456789",
                "Makati City",
            ][..],
            "2031-03-04",
        ),
        (
            &[
                "4 Mill Yard, Tarnwick TW4 8QP",
                "+49 30 5550142",
                "+52 (222) 345-6789",
                "VAT DE204551807",
                "IBAN NL91 ABNA 0417 1643 00",
                "www.pell.com.au",
                "81200 JOHOR BAHRU",
                "Bag £0.10",
                "Leeds, UK\tLyon, France",
            ],
            "2031-04-03",
        ),
        (
            &[
                "www.pell.com",
                "Chile 4.50",
                "Cashier: Sydney",
                "RM 204",
                "Bag USD 0.10",
                "Call 1-800-555-0142",
                "Toronto, ON M5V 2T6",
                "Tel (416) 555-0142",
                "Paris, KY",
                "Boston, MA 02110\tBerlin, Germany",
            ],
            "ambiguous",
        ),
    ] {
        for head in heads {
            assert_eq!(outcome(&task, &receipt(head), "/date"), wanted, "{head}");
        }
    }
    let in_new_york = receipt("New York, NY 10004");
    assert_eq!(outcome(&task.clone().with_locale("en-GB".parse().unwrap()), &in_new_york, "/date"), "2031-04-03");
    assert_eq!(outcome(&task, &format!("{in_new_york}\nReturn by 28/04/2031"), "/date"), "2031-04-03");
}

#[test]
fn a_policy_with_american_addresses_is_month_first() {
    let task = bare(json!({"type": "object", "properties": {"effective_date": {"type": "string", "format": "date"}}}));
    let policy = Document::new("test", "Pell Ltd, 4 Elm St, Dayton, OH 45402\nEffective date: 11/01/2025");
    let judged = |date: &str| triage(&task, &json!({"effective_date": date}).to_string(), Some(&policy));
    assert_eq!(judged("11/01/2025").value["effective_date"], "2025-11-01");
    assert_eq!(broken(&judged("2025-01-11")), ["ungrounded /effective_date"]);
}

fn invoice(head: &str, total: &str) -> String {
    format!("Pell Ltd\n{head}\nInvoice no: 7\nInvoice date: 2031-03-20\nTotal {total}")
}

#[test]
fn the_country_settles_a_shared_sign() {
    let task = Task::load("invoice").unwrap();
    for (head, total, wanted) in [
        ("12 George St, Sydney NSW 2000", "$21.40", "AUD"),
        ("1 King St, Toronto", "$21.40", "CAD"),
        ("Sydney, NS B1P 6K4", "$21.40", "CAD"),
        ("Austin, TX 78701", "$21.40", "USD"),
        ("Austin, TX 78701\tBerlin, Germany", "$21.40", "USD"),
        ("Sydney\nAll amounts in USD", "$21.40", "USD"),
        ("100 Nanjing Road, Shanghai 200001", "¥21.40", "CNY"),
        ("Tel +81 3 5555 0142", "¥2,140", "JPY"),
        ("0150 Oslo", "21,40 kr", "NOK"),
        ("", "£21.40", "GBP"),
        ("", "$21.40", "ambiguous"),
        ("", "¥2,140", "ambiguous"),
        ("Berlin, Germany", "$21.40", "ambiguous"),
        ("Austin, TX 78701\tSydney NSW 2000", "$21.40", "ambiguous"),
    ] {
        assert_eq!(outcome(&task, &invoice(head, total), "/currency"), wanted, "{head} {total}");
    }
    let from_sydney = invoice("Sydney NSW 2000", "$21.40");
    assert_eq!(outcome(&task.clone().with_locale("en-US".parse().unwrap()), &from_sydney, "/currency"), "USD");

    let answer =
        json!({"vendor": "Pell Ltd", "invoice_number": "7", "date": "2031-03-20", "currency": "USD", "total": 21.4});
    let judged = |text: String| broken(&triage(&task, &answer.to_string(), Some(&Document::new("test", text))));
    assert_eq!(judged(from_sydney), ["ungrounded /currency"]);
    assert_eq!(judged(invoice("Austin, TX 78701\tToronto", "$21.40")), ["ambiguous /currency"]);
    assert_eq!(judged(invoice("", "$21.40")), [""; 0]);
}

#[test]
fn a_word_that_spells_a_code_is_no_currency() {
    let task = Task::load("invoice").unwrap();
    for (head, total, wanted) in [
        ("QUILLBY PAPER SDN BHD", "(RM) 21.40", "MYR"),
        ("QUILLBY PAPER SDN. BHD. 418226-K", "21.40", "none"),
        ("BLUE PEN 21.40", "21.40", "none"),
        ("Manama", "BHD 21.400", "BHD"),
        ("Prices in PEN", "21.40", "PEN"),
    ] {
        assert_eq!(outcome(&task, &invoice(head, total), "/currency"), wanted, "{head} {total}");
    }
}
