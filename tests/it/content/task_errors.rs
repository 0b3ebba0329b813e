use rightshape::{ErrorKind, Task};
use serde_json::json;

use super::rules::schema;
use super::task_in;

#[test]
fn a_faulty_task_fails_to_load_with_its_line() {
    for (toml, cause) in [
        ("\n[fields.totl]\n", "no field `totl`"),
        ("[fields.total]\ngronded = false", "unknown field `gronded`"),
        ("[fields.customer]\nsource = 'people'", "[sources.people]"),
        ("[fields.total]\ncomputed = 'total + 1'", "in a circle"),
        ("[fields.total]\ncomputed = 'customer'", "is text, where a number is needed"),
        ("[[rules.sum]]\nparts = ['items.amont']\ntotal = 'total'", "no field `items.amont`"),
        ("[[rules.date_order]]\nstart = 'total'\nend = 'end'", "where a date is needed"),
        ("[[rules.assert]]\nthat = 'total > customer'\nname = 'a'", "`>` cannot take a number and text"),
        ("[[rules.assert]]\nthat = 'items.qty > 0'\nname = 'a'", "cannot take a list"),
        ("[[rules.assert]]\nthat = 'priority == \"hihg\"'\nname = 'a'", "not one of the values"),
        ("[[rules.assert]]\nthat = 'total = 1'\nname = 'a'", "write `==`"),
        ("[[rules.assert]]\nthat = 'mean(items.qty) > 1'\nname = 'a'", "no function `mean`"),
        ("\n[sources.skus]\nfile = 'absent.csv'", "absent.csv"),
        ("\nlocale = 'klingon'", "unknown locale"),
        ("\n[escalation]\nmax_share = 20", "write 0.2"),
        ("\n[escalation]\nsend = 'object'\nkill_switch = 'off'", "kill switch"),
    ] {
        let message = task_in(&tempfile::tempdir().unwrap(), &schema(), toml).unwrap_err().to_string();
        assert!(["task.toml", "line 2", cause].iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_faulty_schema_is_refused_with_its_place() {
    for (schema, cause) in [
        (json!({"properties": {"a": {"type": "text"}}}), "`type` at #/properties/a"),
        (json!({"$ref": "#/$defs/absent"}), "/$defs/absent"),
        (json!({"$ref": "https://example.invalid/a.json"}), "`$ref` at #"),
        (json!({"type": "integer", "minimum": 2, "maximum": 1}), "no value satisfies"),
    ] {
        let message = Task::from_schema("bad", schema).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_recursive_schema_loads_and_checks() {
    let task = Task::from_schema(
        "tree",
        json!({"properties": {"size": {"type": "integer"}, "parts": {"items": {"$ref": "#"}, "type": "array"}}}),
    )
    .unwrap();
    let record = rightshape::triage(&task, "{size: '1', parts: [{size: '2', parts: [{size: '3'}]}]}", None);
    assert_eq!(record.value, json!({"size": 1, "parts": [{"size": 2, "parts": [{"size": 3}]}]}));
}

#[test]
fn errors_have_kinds() {
    let kind = |toml| task_in(&tempfile::tempdir().unwrap(), &schema(), toml).unwrap_err().kind();
    assert_eq!((kind("format = 99"), kind("[fields.totl]")), (ErrorKind::NewerFormat, ErrorKind::Invalid));
    let read = |name, bytes: &[u8]| rightshape::document::Reader::new().read_bytes(name, bytes).unwrap_err().kind();
    assert_eq!((read("a.txt", b""), read("a.epub", b"PK")), (ErrorKind::Damaged, ErrorKind::Unsupported));
}

#[test]
fn released_keys_stay_as_aliases_with_the_same_hash() {
    let hash = |captions, column| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("skus.csv"), "id,name\nA,Desk\n").unwrap();
        let toml = format!(
            "[fields.total]\ncues = ['due']\n{captions} = ['net']\n[sources.skus]\nfile = 'skus.csv'\n{column} = 'name'"
        );
        task_in(&folder, &schema(), &toml).unwrap().id().hash.clone()
    };
    assert_eq!(hash("other_labels", "label"), hash("other_captions", "name_column"));

    let hash = |key| {
        let toml = format!("[[{key}]]\ntext = 'Total 5'\nanswer = '{{\"total\": 5}}'");
        let schema = serde_json::json!({"properties": {"total": {"type": "number"}}});
        task_in(&tempfile::tempdir().unwrap(), &schema, &toml).unwrap().id().hash.clone()
    };
    assert_eq!(hash("examples"), hash("demonstrations"));
}
