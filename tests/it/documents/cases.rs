//! The model-labelled cases of `tests/data/cases`: files that are easy to misread, one for each kind of fault.

use std::path::Path;

use rightshape::{Task, triage};
use serde_json::Value;

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[test]
fn each_file_is_read_as_it_is_printed() {
    if !super::ocr::has_tesseract() {
        return;
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/cases");
    for line in std::fs::read_to_string(folder.join("cases.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let document =
            super::ocr::reader().read(&[folder.join(case["file"].as_str().unwrap())]).next().unwrap().unwrap();
        let about = format!("{}\n{}", case["about"], document.text);
        let holds = |text: &str, part: &Value| squeezed(text).contains(&squeezed(part.as_str().unwrap()));
        assert!(list(&case["contains"]).all(|part| holds(&document.text, part)), "{about}");
        assert!(!list(&case["lacks"]).any(|part| holds(&document.text, part)), "{about}");
        for cells in list(&case["same_line"]) {
            assert!(document.text.lines().any(|line| list(cells).all(|cell| holds(line, cell))), "{about}");
        }
        if let Some(expected) = case.get("expected") {
            let record = super::by_code(&Task::from_schema("case", case["schema"].clone()).unwrap(), &document);
            let may_refuse = case["may_refuse"] == true && !record.is_accepted();
            assert!(may_refuse || record.value == *expected, "{about}\n{}\n{:?}", record.value, record.violations);
        }
        for (key, is_right) in [("accept", true), ("reject", false)] {
            for answer in list(&case[key]) {
                let task =
                    case["task"].as_str().map_or_else(|| Task::from_schema("case", case["schema"].clone()), Task::load);
                let record = triage(&task.unwrap(), &answer.to_string(), Some(&document));
                assert_eq!(record.is_accepted(), is_right, "{about}\n{:?}", record.violations);
            }
        }
    }
}
