//! Labels as they come out of a spreadsheet.

use serde_json::Value;

use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Reply};

/// What `eval` says of a right answer against one row of labels: fields right, fields scored, and its warnings.
fn eval(columns: &str, cells: &str) -> (u64, u64, String) {
    let small = Mock::scripted(Api::Compatible, [Reply::text(r#"{"date": "4 March 2026", "total": 9}"#)]);
    let desk = Desk::new(&[("small", &small)]);
    let schema = r#"{"properties": {"date": {"type": "string", "format": "date"}, "total": {"type": "number"}}}"#;
    desk.write("sale.json", schema);
    desk.write("labelled.csv", &format!("id;text;{columns}\nsale-7;Date 4 March 2026 Total 9.00;{cells}\n"));
    let ran = desk.run("eval --schema sale.json --model small --json labelled.csv");
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let fields = &report["groups"][0]["results"][0]["runs"][0]["content"]["fields_right"];
    (fields["count"].as_u64().unwrap(), fields["of"].as_u64().unwrap(), ran.err)
}

#[test]
fn a_date_is_read_as_a_day_number_or_by_the_order_that_its_document_prints() {
    for date in ["2026-03-04", "04/03/2026", "03/04/2026", "4.3.26", "46085"] {
        let (right, scored, warnings) = eval("expected.date;Expected.Total", &format!("{date};9"));
        assert_eq!((right, scored, warnings.contains("warning")), (2, 2, false), "{date}: {warnings}");
    }
    assert_eq!(eval("expected.date;expected.total", "46086;9").0, 1);
}

#[test]
fn a_label_that_cannot_be_used_is_named_and_not_scored() {
    for (columns, cells, cause) in [
        ("expected.date;expected.total", "05/06/2026;9", "`expected.date` is left out: `05/06/2026` is no date"),
        ("expected.date;expected.total", "46085;#REF!", "`expected.total` is left out: `#REF!` is no number"),
        ("expected.date;expected.totl", "46085;9", "`expected.totl` is no field"),
    ] {
        let (right, scored, warnings) = eval(columns, cells);
        assert!((right, scored) == (1, 1) && warnings.contains(&format!("row `sale-7`: {cause}")), "{warnings}");
    }
}
