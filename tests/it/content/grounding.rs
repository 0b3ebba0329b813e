use rightshape::{Document, Task, triage};
use serde_json::{Value, json};

use super::{against, broken, cases};

fn is_grounded(kind: &str, value: &Value, text: &str) -> bool {
    let field =
        if kind.starts_with("date") { json!({"type": "string", "format": kind}) } else { json!({"type": kind}) };
    let task = Task::from_schema("case", json!({"properties": {"value": field}})).unwrap();
    against(&task, &json!({"value": value}), text).is_accepted()
}

#[test]
fn every_labelled_case_passes() {
    for case in cases(include_str!("../../data/grounding.jsonl")) {
        for (list, expected) in [("grounded", true), ("ungrounded", false)] {
            for value in case[list].as_array().unwrap() {
                let found =
                    is_grounded(case["value_type"].as_str().unwrap(), value, case["document"].as_str().unwrap());
                assert_eq!(found, expected, "{}: {value}", case["id"]);
            }
        }
    }
}

#[test]
fn numbers_are_whole_tokens_in_any_grouping() {
    for (text, present, absent) in [
        ("Total ₹12,34,567.50", 1_234_567.5, 34_567.5),
        ("Total $1,250", 1250.0, 1.25),
        ("12,500 units", 12_500.0, 12.5),
        ("Montant 8 905,60 €", 8905.6, 905.6),
        ("Summe 1.234,50", 1234.5, 1.234),
        ("合計１，２８０円", 1280.0, 280.0),
        ("Refund -45.00", -45.0, 45.0),
        ("2\t150.00", 150.0, 2150.0),
        ("Paid 9.00 on 25/12/2018", 9.0, 25.0),
    ] {
        assert!(is_grounded("number", &json!(present), text), "{present} in {text}");
        assert!(!is_grounded("number", &json!(absent), text), "{absent} in {text}");
    }
}

#[test]
fn a_date_that_reads_two_ways_needs_a_locale_or_another_date() {
    let task =
        Task::from_schema("dated", json!({"properties": {"date": {"type": "string", "format": "date"}}})).unwrap();
    let answer = json!({"date": "2031-03-04"});
    assert_eq!(broken(&against(&task, &answer, "On 03/04/2031")), ["ambiguous /date"]);
    assert!(against(&task, &answer, "On 03/04/2031, due 04/28/2031").is_accepted());
    assert_eq!(broken(&against(&task, &answer, "On 03/04/2031, due 28/04/2031")), ["ungrounded /date"]);
    assert!(against(&task.with_locale("en-US".parse().unwrap()), &answer, "On 03/04/2031").is_accepted());
}

#[test]
fn a_moment_needs_its_date_and_its_time() {
    assert!(is_grounded("date-time", &json!("2018-12-25T20:13:00Z"), "25/12/2018 8:13 PM"));
    assert!(!is_grounded("date-time", &json!("2018-12-25T08:13:00Z"), "25/12/2018 8:13 PM"));
}

#[test]
fn spans_count_characters_and_follow_the_rows() {
    let task = Task::from_schema("rows", json!({"properties": {"shop": {}, "prices": {"type": "array"}}})).unwrap();
    let mut document = Document::new("a", "🧾 Café Wren\n2.50\n2.50");
    document.page_starts = vec![0, 17];
    let record = triage(&task, r#"{"shop": "café wren", "prices": [2.5, 2.5]}"#, Some(&document));
    let places =
        ["/shop", "/prices/0", "/prices/1"].map(|pointer| (record.fields[pointer].span, record.fields[pointer].page));
    assert_eq!(places, [(Some([2, 11]), Some(1)), (Some([12, 16]), Some(1)), (Some([17, 21]), Some(2))]);
}

#[test]
fn no_text_makes_the_check_panic() {
    const PIECES: [&str; 30] = [
        "1",
        "25",
        "2018",
        "000",
        ".",
        ",",
        "/",
        "-",
        ":",
        " ",
        "\n",
        "\t",
        "€",
        "RM",
        "Mär",
        "年",
        "日",
        "ß",
        "ﬁ",
        "\u{301}",
        "\u{a0}",
        "１",
        "٣",
        "(",
        "total",
        "date",
        "invoice no",
        "INV",
        "#",
        "’",
    ];
    let (task, mut random) = (Task::load("invoice").unwrap(), fastrand::Rng::with_seed(11));
    for _ in 0..600 {
        let mut text = |pieces| (0..pieces).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>();
        let (document, [a, b, c]) = (text(40), [text(2), text(5), text(3)]);
        let answer = json!({"vendor": a, "invoice_number": "25", "date": b, "currency": "€", "total": c});
        let document = format!("{document} {a} 25 {b} {c}");
        let spans = against(&task, &answer, &document).fields.into_values().filter_map(|field| field.span);
        assert!(spans.into_iter().all(|[start, end]| start < end && end <= document.chars().count()), "{document:?}");
    }
}
