//! Tables of any kind: their grids, the model's questions, the copy and the check.

mod arranged;
mod check;
mod drawn;
mod forms;
mod printed;
mod properties;
mod questions;
mod statements;

use std::sync::Arc;

use rightshape::document::Reader;
use rightshape::model::NoModel;
use rightshape::{Cascade, Document, Record, Task};
use serde_json::{Map, Value, json};

/// A task with one list. Its members are written `name`, `count:number`, `day:date` or `note?`.
fn list_task(name: &str, description: &str, members: &str) -> Task {
    Task::from_schema(
        "own",
        json!({"type": "object", "properties": {name: list(description, members)}, "required": [name]}),
    )
    .unwrap()
}

fn list(description: &str, members: &str) -> Value {
    let mut properties = Map::new();
    for member in members.split(' ') {
        let (member, may_be_null) = member.strip_suffix('?').map_or((member, false), |member| (member, true));
        let (name, kind) = member.split_once(':').unwrap_or((member, "string"));
        let mut schema = match kind {
            "date" => json!({"type": "string", "format": "date"}),
            "signed" => json!({"type": "number", "description": "Negative for money out"}),
            _ => json!({"type": kind}),
        };
        if may_be_null {
            schema["type"] = json!([schema["type"], "null"]);
        }
        properties.insert(name.into(), schema);
    }
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "array", "description": description, "items": {"type": "object", "properties": properties, "required": required}})
}

fn file(name: &str, bytes: impl AsRef<[u8]>) -> Document {
    Reader::new().read_bytes(name, bytes.as_ref()).unwrap()
}

fn by_code(task: &Task, document: &Document) -> Record {
    Cascade::new(Arc::new(NoModel)).extract(task, document)
}

/// Each row of the record's only list, with its cells joined by bars.
fn rows(value: &Value) -> Vec<String> {
    let cell = |cell: &Value| match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => cell.as_f64().map_or_else(|| cell.to_string(), |number| number.to_string()),
    };
    let list = value.as_object().and_then(|members| members.values().find_map(Value::as_array));
    let row = |row: &Value| row.as_object().unwrap().values().map(cell).collect::<Vec<_>>().join("|");
    list.into_iter().flatten().map(row).collect()
}

#[track_caller]
fn accepted(task: &Task, name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let document = file(name, bytes);
    let record = by_code(task, &document);
    assert!(record.is_accepted(), "{}\n{:?}\n{:?}", document.text, record.candidate, record.violations);
    rows(&record.value)
}

#[track_caller]
fn assert_refused(task: &Task, text: &str, cause: &str) {
    let record = by_code(task, &Document::new("test", text));
    let has_cause = record.violations.iter().any(|violation| violation.message.contains(cause));
    assert!(has_cause, "{text}\n{}\n{:?}", record.value, record.violations);
}
