//! Captions, for schemas that bring no cues.

use rightshape::{Document, Task, triage};
use serde_json::json;

use super::{accepted, bare, read};
use crate::content::broken;

fn policy() -> Task {
    let date = json!({"type": "string", "format": "date"});
    bare(json!({"type": "object", "required": ["policyNumber"], "properties": {
        "policyNumber": {"type": "string"},
        "premium": {"type": "number", "title": "Jahresbeitrag"},
        "excess": {"type": "number", "description": "The excess (deductible), if any"},
        "cover_from": date,
        "cover_to": date,
        "renews": {"type": "boolean"},
    }}))
}

const POLICY: &str = "Agent no: 5512\nPolicy #: KV-77/3\nJahresbeitrag\tDeductible\n412.50\t150.00\nCover period: 2031-01-01 to 2031-12-31\nRenews: yes";

#[test]
fn names_titles_and_descriptions_are_captions() {
    let expected = json!({"policyNumber": "KV-77/3", "premium": 412.5, "excess": 150.0, "cover_from": "2031-01-01", "cover_to": "2031-12-31", "renews": true});
    assert_eq!(accepted(&policy(), POLICY), expected);
}

#[test]
fn a_caption_fails_an_answer_only_where_it_plainly_labels_another_value() {
    let broken_by =
        |text: &str| broken(&triage(&policy(), r#"{"policyNumber": "5512"}"#, Some(&Document::new("test", text))));
    assert_eq!(broken_by(POLICY), ["uncued /policyNumber"]);
    for text in [
        "Cover note 5512, replacing 4410",
        "5512\nYour old policy number 4410 has ended",
        "Policy no: 4410\nPolicy no: 5512",
    ] {
        assert_eq!(broken_by(text), [""; 0], "{text}");
    }
}

#[test]
fn a_field_that_no_reader_gives_is_not_passed_off_as_absent() {
    let task = bare(json!({"type": "object", "properties": {"jurisdiction": {"type": ["string", "null"]}}}));
    let record = read(&task, "This agreement is governed by the laws of Delaware.");
    assert_eq!(broken(&record), ["low_confidence /jurisdiction"]);
    assert!(record.attempts.is_empty() && record.model.is_none());
}
