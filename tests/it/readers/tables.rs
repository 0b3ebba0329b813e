//! Tables, read by code.

use rightshape::Task;
use serde_json::{Value, json};

use super::{HEAD, accepted, bare, read, rows};
use crate::content::broken;

fn receipt() -> Task {
    let number = json!({"type": ["number", "null"]});
    let item =
        json!({"properties": {"name": {"type": "string"}, "quantity": number, "amount": number}, "type": "object"});
    bare(
        json!({"type": "object", "properties": {"items": {"type": "array", "items": item}, "subtotal": number, "tax": number, "total": number, "cash": number}}),
    )
}

#[test]
fn the_payable_sample_is_read_whole() {
    let task = Task::load("payable").unwrap();
    let text = include_str!("../../../grammars/payable/sample.txt");
    let expected: Value = include_str!("../../../grammars/payable/sample.json").parse().unwrap();
    for text in [text.to_owned(), text.replace('\n', "\r\n"), text.replace('\t', "     ")] {
        assert_eq!(accepted(&task, &text), expected);
    }
    let record = read(&task, &text.replace("GB82", "GB83"));
    assert!(broken(&record).contains(&"iban /iban".to_owned()), "{:?}", record.violations);
    assert_eq!(record.readers, ["captions", "tables"]);
}

#[test]
fn a_receipt_needs_no_header() {
    let value = accepted(
        &receipt(),
        "Wren Cafe\nTable 4\n2 Tea\t5.00\nScone\n3 x 2.10\t6.30\nJam 0.40\nTOTAL 11.70\nCash 20.00\nChange 8.30",
    );
    assert_eq!(rows(&value["items"]), ["Tea|2|5", "Scone|3|6.3", "Jam||0.4"]);
    assert_eq!(
        [&value["subtotal"], &value["tax"], &value["total"], &value["cash"]],
        [&Value::Null, &Value::Null, &json!(11.7), &json!(20.0)]
    );
}

#[test]
fn a_count_before_the_name_is_no_price() {
    let value = accepted(&receipt(), "4 Cola\t3.25\t13.00\n1,00 Stew\t9.10\t9.10\nTOTAL\t22.10");
    assert_eq!(rows(&value["items"]), ["Cola|4|13", "Stew|1|9.1"]);
    let value = accepted(&receipt(), "Turf 3.00\tm²\t4.00\t12.00\nPegs\t2.00\nTOTAL\t14.00");
    assert_eq!(rows(&value["items"]), ["Turf|3|12", "Pegs||2"]);
}

#[test]
fn section_sums_and_included_charges_are_no_rows() {
    let table = "Item\tQty\tAmount\nSaw\t1\t60.00\nIncl. levy\t1\t0.35\nFile\t2\t25.00\nSubtotal\t85.00\nVice\t1\t15.00\nSubtotal\t15.00\nTotal\t100.00";
    let value = accepted(&Task::load("invoice").unwrap(), &format!("{HEAD}{table}"));
    assert_eq!(rows(&value["line_items"]), ["Saw|60", "File|25", "Vice|15"]);
}

#[test]
fn rows_that_do_not_add_up_are_not_accepted() {
    let record = read(&receipt(), "Tea\t5.00\nScone\t6.30\nTOTAL\t14.70");
    assert!(broken(&record).contains(&"low_confidence /items".to_owned()), "{:?}", record.violations);
    assert_eq!(rows(&record.candidate.unwrap()["items"]), ["Tea||5", "Scone||6.3"]);
}

#[test]
fn any_columns_are_read_by_their_headings() {
    let (text, date) = (json!({"type": "string"}), json!({"type": "string", "format": "date"}));
    let person = json!({"type": "object", "properties": {"name": text, "joined": date, "team": {"enum": ["red", "blue"]}, "room": text}});
    let task = bare(json!({"type": "object", "properties": {"staff": {"type": "array", "items": person}}}));
    let header = "Team\tName\tRoom\tJoined";
    let value = accepted(
        &task,
        &format!("{header}\nRed\tMira Tell\t\t4 May 2030\n\nPage 1\n\n{header}\nBlue\tOdo Penn\tB12\t2031-01-09\n"),
    );
    assert_eq!(rows(&value["staff"]), ["Mira Tell|2030-05-04|red", "Odo Penn|2031-01-09|blue|B12"]);
}

#[test]
fn odd_text_fails_no_reader() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces: Vec<_> = "Total|VAT|Qty|Amount|Invoice no|Bill to:|Date|IBAN|GB82|é|合計|\u{301}|x|@|%|€|(|)|-|/|:|#|1|2,50|1.000|.5|3 x|12/03/2031|\
        79228162514264337593543950335|\t|\t|\n|\n|\n\n|\r\n| | |  |\u{a0}|\u{c}".split('|').chain(["|"]).collect();
    for task in [Task::load("payable").unwrap(), Task::load("receipt").unwrap(), receipt()] {
        for _ in 0..1500 {
            let text: String = (0..random.usize(..60)).map(|_| *random.choice(&pieces).unwrap()).collect();
            assert!(!broken(&read(&task, &text)).contains(&"internal_error".to_owned()), "{text:?}");
        }
    }
}

#[test]
fn the_header_settles_names_and_factors() {
    let table = "Item\tDescription\tHours\tRate\tAmount\nBLUE-LARGE\tBox\t2.50\t80\t200.00\nH-1\t12 months hosting\t\t\t20.00\nTotal\t220.00";
    let value = accepted(&Task::load("payable").unwrap(), &format!("{HEAD}{table}"));
    assert_eq!(rows(&value["line_items"]), ["Box|2.5|80|200", "12 months hosting|||20"]);
}

#[test]
fn details_under_their_summary_are_listed_once() {
    let details = [("Transfer", "0.01"), ("Compute", "1.87"), ("Simple Storage Service", "0.01")];
    let details = details.map(|(name, amount)| format!("{name}\t${amount}\nCharges\t${amount}\nVAT\t$0.00\n")).concat();
    let text = format!(
        "Best in town\nOssel Tools\n2 Dock Road, Seattle\nInvoice no: 7\nDate: 2031-03-20\nTotal\t$1.89\n{details}www.ossel-tools.example"
    );
    let value = accepted(&Task::load("invoice").unwrap(), &text);
    assert_eq!(rows(&value["line_items"]), ["Transfer|0.01", "Compute|1.87", "Simple Storage Service|0.01"]);
    assert_eq!(value["vendor"], "Ossel Tools");
}
