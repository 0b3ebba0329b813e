//! Reshaping may only transcribe.

use rightshape::{Document, Task};
use serde_json::{Value, json};

use super::{answering, cascade};
use crate::content::broken;

fn broken_by(draft: &str, transcript: Value) -> Vec<String> {
    let schema = json!({"type": "object", "properties": {
        "note": {"type": "string"},
        "total": {"type": "number", "maximum": 5000},
        "date": {"type": "string", "format": "date"},
        "state": {"enum": ["open", "closed"]},
        "paid": {"type": "boolean"},
        "rows": {"type": "array", "items": {"properties": {"sku": {"type": "string"}}}},
    }});
    let first = answering(&[draft, &transcript.to_string()]);
    let task = Task::from_schema("order", schema).unwrap().without_grounding();
    let record = cascade(&first).extract(&task, &Document::new("a", "the document"));
    let reshape = &first.requests()[1];
    assert!(!reshape.prompt().contains("the document\n") && !reshape.body.to_string().contains("5000"));
    broken(&record)
}

#[test]
fn a_faithful_transcript_passes() {
    for (draft, transcript) in [
        ("It came to RM 1.234,50 on 3 March 2031.", json!({"total": "RM 1.234,50", "date": "2031-03-03"})),
        ("The order is closed, and not paid.", json!({"state": "closed", "paid": false})),
        ("- **Total**: 9\n- Paid: yes\n- Note: N/A", json!({"total": 9, "paid": true, "note": null})),
        (r#"{"note": "the "Deluxe" kettle", "total": 9}"#, json!({"note": "the \"Deluxe\" kettle", "total": 9})),
    ] {
        assert_eq!(broken_by(draft, transcript), [""; 0], "{draft}");
    }
}

#[test]
fn an_invented_swapped_chosen_or_dropped_value_is_altered() {
    for (draft, transcript, pointer) in [
        ("It came to 1450.00.", json!({"total": 145}), "/total"),
        ("Sub total: 8\nTotal: 9", json!({"total": 8}), "/total"),
        ("It is 18.20 or 81.20.", json!({"total": 18.2}), "/total"),
        ("total: 5\nOn reflection,\ntotal: 6", json!({"total": 6}), "/total"),
        ("total: between 50 and 54", json!({"total": 50}), "/total"),
        ("total: 54\n\nThe subtotal was 50", json!({"total": 50}), "/total"),
        ("total: 1,250", json!({"total": 1.25}), "/total"),
        ("date: 03/04/2031", json!({"date": "2031-03-04"}), "/date"),
        ("note: fragile or heavy", json!({"note": "fragile"}), "/note"),
        ("A-1, then B-2", json!({"rows": [{"sku": "B-2"}, {"sku": "A-1"}]}), "/rows/1/sku"),
        ("The order is pending.", json!({"state": "open"}), "/state"),
        ("The order is not closed.", json!({"state": "closed"}), "/state"),
        ("It isn't paid.", json!({"paid": true}), "/paid"),
        ("total: 9\nnote: fragile", json!({"total": 9, "note": null}), "/note"),
        (r#"{"note": "the "Deluxe" kettle"}"#, json!({"note": "the"}), "/note"),
        ("sku: A-1\nsku: B-2", json!({"rows": [{"sku": "A-1"}]}), "/rows/0/sku"),
    ] {
        assert_eq!(broken_by(draft, transcript), [format!("altered_value {pointer}")], "{draft}");
    }
}

#[test]
fn a_transcript_of_nulls_mends_nothing() {
    assert_eq!(broken_by("I cannot read this scan.", json!({"total": null, "note": null})), ["unreadable"]);
}

#[test]
fn call_or_abstain_is_never_changed() {
    let task = Task::load("tool-call").unwrap();
    let mut request = Document::new("a", "Weather in Ghent?");
    request.context.insert("tools".into(), vec!["get_weather".into()]);
    let (call, abstain) =
        (r#"{"tool": "get_weather", "arguments": {"city": "Ghent"}}"#, r#"{"tool": null, "arguments": null}"#);
    let broken_by =
        |draft: &str, transcript| broken(&cascade(&answering(&[draft, transcript])).extract(&task, &request));

    assert_eq!(broken_by("tool: get_weather\ncity: Ghent", call), [""; 0]);
    assert_eq!(broken_by("tool: none", abstain), [""; 0]);
    assert_eq!(broken_by("tool: get_weather\ncity: Ghent", abstain), ["altered_value /tool"]);
    assert_eq!(broken_by("tool: none\nget_weather is no use for Ghent", call), ["altered_value /tool"]);
    assert_eq!(broken_by(&format!("I will not call {call}. Abstaining."), call), ["ambiguous"]);
    assert_eq!(broken_by("I would rather not call get_weather for Ghent.", call), ["unreadable"]);
    assert_eq!(broken_by(r#"{"arguments": {"city": "Ghent"},}"#, call), ["hollow_field /tool"]);
}
