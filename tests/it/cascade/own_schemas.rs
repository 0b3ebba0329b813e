//! A user's own nested schema, as Pydantic and Zod write it, on every path.

use rightshape::cascade::Path;
use rightshape::{Document, Record, Task};
use serde_json::{Value, json};

use super::{answering, two_tiers};
use crate::content::broken;

const ORDER: &str = "Seller: Pell Dairy, Tarnwick\nIssued 4 May 2031, paid\nMilk\t7.00\nEggs\t2.50";

fn right() -> Value {
    json!({
        "seller": {"name": "Pell Dairy", "city": "Tarnwick"},
        "buyer": null,
        "lines": [{"label": "Milk", "amount": 7.0}, {"label": "Eggs", "amount": 2.5}],
        "state": "paid",
        "issued": "2031-05-04",
    })
}

/// The last is Pydantic's schema with its definitions reached by `$anchor`.
fn tasks() -> [Task; 3] {
    let pydantic = include_str!("../../data/schemas/pydantic.json");
    let mut anchored: Value = serde_json::from_str(&pydantic.replace("#/$defs/", "#")).unwrap();
    for (name, definition) in anchored["$defs"].as_object_mut().unwrap() {
        definition["$anchor"] = name.as_str().into();
    }
    let [pydantic, zod] = [pydantic, include_str!("../../data/schemas/zod.json")].map(|text| text.parse().unwrap());
    [pydantic, zod, anchored].map(|schema| Task::from_schema("order", schema).unwrap())
}

/// Runs every schema with these first-tier answers and an upper tier that is right.
fn check(answers: &[&str], path: Path) -> Vec<Record> {
    let run = |task: Task| {
        let (first, upper) = (answering(answers), answering(&[&right().to_string()]));
        let record = two_tiers(&first, &upper).extract(&task, &Document::new("order", ORDER));
        let mut value = record.value.clone();
        value
            .as_object_mut()
            .unwrap_or_else(|| panic!("{:?}", broken(&record)))
            .retain(|key, value| key != "note" || !value.is_null());
        assert_eq!((record.path, value), (path, right()));
        assert_eq!(upper.requests().len(), usize::from(path == Path::Escalated));
        assert!(first.requests()[0].body.to_string().contains("  - city (text, optional)"));
        for masked in first.requests().iter().skip(1).chain(&upper.requests()) {
            assert!(masked.schema().unwrap().to_string().contains("\"city\""));
        }
        record
    };
    tasks().map(run).into()
}

fn drafted(edit: impl FnOnce(&mut Value)) -> String {
    let mut draft = right();
    edit(&mut draft);
    draft.to_string()
}

#[test]
fn a_right_draft_passes() {
    check(&[&right().to_string()], Path::FirstPass);
}

#[test]
fn placeholders_extra_keys_and_captions_are_repaired() {
    let draft = drafted(|draft| {
        (draft["buyer"], draft["note"]) = ("N/A".into(), "not specified".into());
        draft["issued"] = "Issued 4 May 2031".into();
        draft["seller"]["name"] = "Seller: Pell Dairy".into();
        draft["seller"]["kind"] = "farm".into();
    });
    for record in check(&[&draft], Path::Repaired) {
        assert_eq!(record.notes, ["/seller/kind: dropped, as the schema has no such key"]);
    }
}

#[test]
fn misnamed_and_wrongly_nested_keys_are_reshaped() {
    let misnamed = right().to_string().replace("label", "product");
    let too_deep = drafted(|draft| draft["issued"] = json!({"date": "2031-05-04"}));
    let too_flat = drafted(|draft| (draft["seller"], draft["city"]) = ("Pell Dairy".into(), "Tarnwick".into()));
    for draft in [misnamed, too_deep, too_flat] {
        check(&[&draft, &right().to_string()], Path::Reshaped);
    }
}

#[test]
fn a_placeholder_in_a_required_field_goes_up() {
    check(&[&drafted(|draft| draft["seller"]["name"] = "N/A".into())], Path::Escalated);
}
