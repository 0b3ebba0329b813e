//! The check of rows, through `triage`.

use rightshape::{Document, Task, triage};
use serde_json::{Value, json};

use super::HEAD;
use crate::content::broken;

fn broken_by(table: &str, total: f64, rows: &[(&str, f64)]) -> Vec<String> {
    let rows: Vec<_> =
        rows.iter().map(|(description, amount)| json!({"description": description, "amount": amount})).collect();
    let answer = json!({
        "vendor": "Ossel Tools Ltd", "invoice_number": "A-17", "date": "2031-03-20", "currency": "EUR", "total": total,
        "line_items": rows,
    });
    let document = Document::new("test", format!("{HEAD}Description\tAmount\n{table}"));
    broken(&triage(&Task::load("invoice").unwrap(), &answer.to_string(), Some(&document)))
}

const MISMATCH: [&str; 1] = ["aggregate_mismatch /line_items"];
const NONE: [&str; 0] = [];

#[test]
fn a_row_that_is_left_out_fails_whatever_its_name() {
    for name in ["Hosting August", "Taxi to site", "Internet access", "Tax advice", "Shipping boxes", "Net curtain"] {
        for (sums, total) in [
            ("Total\t120.00", 120.0),
            ("VAT 10%\t12.00\nTotal\t132.00", 132.0),
            ("Subtotal\t120.00\nVAT\t12.00\nTotal\t132.00", 132.0),
        ] {
            for table in
                [format!("Design\t100.00\n{name}\t20.00\n{sums}"), format!("{name}\t20.00\nDesign\t100.00\n{sums}")]
            {
                assert_eq!(broken_by(&table, total, &[("Design", 100.0), (name, 20.0)]), NONE, "{table}");
                assert_eq!(broken_by(&table, total, &[("Design", 100.0)]), MISMATCH, "{table}");
                assert_eq!(broken_by(&table, total, &[(name, 20.0)]), MISMATCH, "{table}");
            }
        }
    }
}

#[test]
fn no_rows_a_sum_as_a_row_and_a_row_twice_fail() {
    let table = "Design\t100.00\nPrint\t20.00\nSubtotal\t120.00\nVAT 10%\t12.00\nTotal\t132.00";
    assert_eq!(broken_by(table, 132.0, &[]), MISMATCH);
    assert_eq!(broken_by(table, 132.0, &[("Total", 132.0)]), MISMATCH);
    assert_eq!(broken_by(table, 132.0, &[("Subtotal", 120.0)]), MISMATCH);
    assert_eq!(broken_by(table, 132.0, &[("Design", 100.0), ("Print", 20.0), ("VAT 10%", 12.0)]), MISMATCH);
    assert_ne!(broken_by(table, 132.0, &[("Design", 100.0), ("Print", 20.0), ("Print", 20.0)]), NONE);
}

#[test]
fn the_first_page_alone_fails() {
    for carried in ["Subtotal", "Carried forward", "Subtotal carried forward", "Page total"] {
        for again in ["", "Description\tAmount\n", "Brought forward\t120.00\n"] {
            let table = format!(
                "Design\t100.00\nPrint\t20.00\n{carried}\t120.00\nPage 1 of 2\n{again}Binding\t30.00\nFoil\t5.00\nTotal\t155.00"
            );
            let rows = [("Design", 100.0), ("Print", 20.0), ("Binding", 30.0), ("Foil", 5.0)];
            assert_eq!(broken_by(&table, 155.0, &rows), NONE, "{table}");
            assert_eq!(broken_by(&table, 155.0, &rows[..2]), MISMATCH, "{table}");
        }
    }
}

#[test]
fn taxes_charges_and_deposits_are_reconciled_by_arithmetic() {
    for (sums, total) in [
        ("VAT 10%\t12.00\nShipping\t7.50\nTotal\t139.50", 139.5),
        ("GST 5%\t6.00\nPST 7%\t8.40\nTotal\t134.40", 134.4),
        ("HST\t15.60\nTotal\t135.60", 135.6),
        ("Freight\t9.00\nTotal\t129.00", 129.0),
        ("Arvonlisävero 24%\t28.80\nTotal\t148.80", 148.8),
        ("Subtotal\t120.00\nEco levy\t1.10\nTotal\t121.10", 121.1),
        ("Discount\t10.00\nVAT\t11.00\nTotal\t121.00", 121.0),
        ("VAT 10%\t12.00\nTotal\t132.00\nDeposit\t-50.00\nBalance due\t82.00", 132.0),
    ] {
        let table = format!("Design\t100.00\nPrint\t20.00\n{sums}");
        assert_eq!(broken_by(&table, total, &[("Design", 100.0), ("Print", 20.0)]), NONE, "{sums}");
        assert_eq!(broken_by(&table, total, &[("Design", 100.0)]), MISMATCH, "{sums}");
    }
}

#[test]
fn a_row_may_wrap_or_take_three_lines() {
    let rows = [("Repair of the roof over the north wing", 100.0), ("Print", 20.0)];
    for row in [
        "Repair of the roof over\t100.00\nthe north wing",
        "Repair of the roof over\nthe north wing\t100.00",
        "Repair of the roof\t100.00\nover the\nnorth wing",
        "Repair of the roof over the north wing\nOrder 77, by hand\n2 x 50.00\t100.00",
        "Repair of the roof over the north wing\n2 x 50.00\n100.00",
    ] {
        assert_eq!(broken_by(&format!("{row}\nPrint\t20.00\nTotal\t120.00"), 120.0, &rows), NONE, "{row}");
    }
}

#[test]
fn the_cells_of_a_row_stand_together_in_a_sentence() {
    let task = Task::load("ticket").unwrap();
    let mut ticket =
        rightshape::document::Reader::new().read(&["grammars/ticket/sample.jsonl".into()]).next().unwrap().unwrap();
    let right: Value = serde_json::from_str(include_str!("../../../grammars/ticket/sample.json")).unwrap();
    let mut swapped = right.clone();
    swapped["items"][0]["sku"] = "SEAL-8".into();
    swapped["items"][1]["sku"] = "PUMP-20".into();
    for order in [
        "2 of PUMP-20 at 140.00 each and 3 of SEAL-8 at 4.50",
        "PUMP-20, 2 at 140.00, and SEAL-8, 3 at 4.50",
        "2 of PUMP-20 at\n140.00 each and 3 of\nSEAL-8 at 4.50",
        "\n- 2 x PUMP-20 140.00\n- 3 x SEAL-8 4.50\n",
    ] {
        ticket.text = format!("Customer C-1042, urgent. Send {order}. After the 10% discount the total is 264.15.");
        assert_eq!(broken(&triage(&task, &right.to_string(), Some(&ticket))), NONE, "{order}");
        assert!(
            broken(&triage(&task, &swapped.to_string(), Some(&ticket)))
                .iter()
                .any(|rule| rule.starts_with("ungrounded /items/")),
            "{order}"
        );
    }
}

#[test]
fn prose_may_give_an_items_numbers_anywhere() {
    let mut ticket = Document::new("ticket", "");
    ticket.context = serde_json::from_value(json!({"customers": ["C-1"], "skus": ["LM-7", "BX-1"]})).unwrap();
    let answer = json!({"customer_id": "C-1", "priority": "low", "discount": 10, "total": 63, "items": [
        {"sku": "LM-7", "quantity": 4, "unit_price": 2.5}, {"sku": "BX-1", "quantity": 2, "unit_price": 30},
    ]});
    for order in [
        "I need 4 LM-7 and 2 BX-1. The LM-7 costs 2.50 and the BX-1 costs 30.00.",
        "LM-7 and BX-1: 4 at 2.50 and 2 at 30.00.",
    ] {
        ticket.text = format!("Customer C-1\n{order}\nDiscount 10%\t-7.00\nTotal 63.00");
        assert_eq!(
            broken(&triage(&Task::load("ticket").unwrap(), &answer.to_string(), Some(&ticket))),
            NONE,
            "{order}"
        );
    }
}

#[test]
fn a_payable_with_a_cell_or_a_tax_out_of_place_fails() {
    let document = Document::new("test", include_str!("../../../grammars/payable/sample.txt"));
    for (pointer, value, violation) in [
        ("/line_items/0/unit_price", json!(249), "uncued /line_items/0/unit_price"),
        ("/taxes/0/rate", json!(5), "aggregate_mismatch /taxes"),
        ("/taxes", json!([{"rate": 20, "amount": 65.8}]), "aggregate_mismatch /taxes"),
        ("/total", json!(315.8), "uncued /total"),
    ] {
        let mut answer: Value = include_str!("../../../grammars/payable/sample.json").parse().unwrap();
        *answer.pointer_mut(pointer).unwrap() = value;
        assert_eq!(broken(&triage(&Task::load("payable").unwrap(), &answer.to_string(), Some(&document))), [violation]);
    }
}

#[test]
fn a_name_may_come_from_another_line_of_its_row_or_touch_its_count() {
    for (table, name) in [
        ("Iced tea\nNo sugar\n2 x 11.00\t22.00", "Iced tea"),
        ("2Rye loaf\t22.00", "Rye loaf"),
        ("Rye loaf2\t22.00", "Rye loaf"),
    ] {
        let table = format!("Design\t100.00\n{table}\nSubtotal\t122.00\nTotal\t122.00");
        assert_eq!(broken_by(&table, 122.0, &[("Design", 100.0), (name, 22.0)]), NONE, "{table}");
    }
    // A code is not cut so.
    assert_ne!(broken_by("2HX\t22.00\nTotal\t22.00", 22.0, &[("HX", 22.0)]), NONE);
}
