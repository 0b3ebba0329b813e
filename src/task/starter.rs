//! A first task: a schema from a field list or a sample answer, and a commented `task.toml` for it.

use rightshape_page::packs::Packs;
use rightshape_page::print::{Misprint, parse_date};
use serde_json::{Map, Value, json};

use super::{Task, TaskError};
use crate::shape::{FieldKind, Locale};

/// Reads `vendor,date:date,total:number,note?,items[].sku,status:paid|open`.
pub(crate) fn schema_of_fields(list: &str) -> Result<Value, TaskError> {
    let mut root = closed_object();
    for field in list.split([',', ';', '\n']).map(str::trim).filter(|field| !field.is_empty()) {
        let is_required = !field.contains('?');
        let field = field.replace('?', "");
        let (path, kind) =
            field.split_once(':').map_or((field.as_str(), None), |(path, kind)| (path, Some(kind.trim())));
        let fault = |problem: &str| TaskError::invalid(format!("field `{field}`: {problem}"));
        let names: Vec<_> = path.split('.').map(str::trim).collect();
        let mut parent = &mut root;
        for (index, written) in names.iter().enumerate() {
            let (name, is_last) = (written.trim_end_matches("[]"), index + 1 == names.len());
            let own = if is_last { scalar(name, kind).map_err(fault)? } else { closed_object() };
            let clashes = parent["properties"].as_object().is_none_or(|members| is_last && members.contains_key(name));
            if name.is_empty() || clashes {
                return Err(fault("a name is empty or given twice"));
            }
            if parent["properties"].get(name).is_none() {
                parent["properties"][name] =
                    if *written == name { own } else { json!({"type": "array", "items": own}) };
                parent["required"]
                    .as_array_mut()
                    .filter(|_| is_required || !is_last)
                    .into_iter()
                    .for_each(|names| names.push(name.into()));
            }
            parent = &mut parent["properties"][name];
            if parent.get("items").is_some() {
                parent = &mut parent["items"];
            }
        }
    }
    if root == closed_object() { Err(TaskError::invalid("the field list is empty".into())) } else { Ok(root) }
}

fn closed_object() -> Value {
    json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false})
}

/// With no type given, the name suggests one.
fn scalar(name: &str, kind: Option<&str>) -> Result<Value, &'static str> {
    let lower = name.to_lowercase();
    let suggested = match lower.rsplit(['_', ' ', '-']).next() {
        Some(word) if Packs::ready().has("fields.date", word) => "date",
        Some(word) if Packs::ready().has("fields.numbers", word) => "number",
        _ => "string",
    };
    Ok(match kind.unwrap_or(suggested).to_lowercase().as_str() {
        "string" | "text" => json!({"type": "string"}),
        "date" => json!({"type": "string", "format": "date"}),
        "number" | "float" => json!({"type": "number"}),
        "integer" | "int" => json!({"type": "integer"}),
        "boolean" | "bool" => json!({"type": "boolean"}),
        _ if let Some(choices) = kind.filter(|kind| kind.contains('|')) => {
            json!({"enum": choices.split('|').map(str::trim).collect::<Vec<_>>()})
        }
        _ => return Err("the type must be string, number, integer, boolean, date, or choices such as paid|open"),
    })
}

pub(crate) fn schema_of_sample(sample: &Value) -> Value {
    common_schema(&[sample])
}

/// The schema of the values that stand at one place, such as the same member of every row.
fn common_schema(values: &[&Value]) -> Value {
    match values.iter().find(|value| !value.is_null()) {
        Some(Value::Object(_)) => {
            let objects: Vec<_> = values.iter().filter_map(|value| value.as_object()).collect();
            let (mut properties, mut required) = (Map::new(), Vec::new());
            for name in objects.iter().flat_map(|object| object.keys()) {
                if !properties.contains_key(name) {
                    let members: Vec<_> = objects
                        .iter()
                        .filter_map(|object| object.get(name))
                        .filter(|member| !member.is_null())
                        .collect();
                    required.extend((members.len() == objects.len()).then_some(name));
                    properties.insert(name.clone(), common_schema(&members));
                }
            }
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
        }
        Some(Value::Array(_)) => {
            let items: Vec<_> = values.iter().filter_map(|value| value.as_array()).flatten().collect();
            json!({"type": "array", "items": common_schema(&items)})
        }
        // A whole number in one sample does not rule out cents in the next.
        Some(Value::Number(_)) => json!({"type": "number"}),
        Some(Value::Bool(_)) => json!({"type": "boolean"}),
        Some(Value::String(text))
            if text.contains(|c: char| !c.is_ascii_digit())
                && parse_date(text, Locale::default()) != Err(Misprint::Unreadable) =>
        {
            json!({"type": "string", "format": "date"})
        }
        _ => json!({"type": "string"}),
    }
}

pub(crate) fn starter_toml(task: &Task) -> String {
    let fields = task.asked_fields();
    let named = |kind, skip, fallback: &str| {
        let field = fields.iter().filter(|field| field.kind == kind && !field.in_list).nth(skip);
        toml::Value::from(field.map_or(fallback.to_owned(), |field| field.path.to_string())).to_string()
    };
    include_str!("starter.toml")
        .replace("TEXT_FIELD", &named(FieldKind::Text, 0, "customer"))
        .replace("NUMBER_FIELD", &named(FieldKind::Number, 0, "total"))
        .replace("FIRST_DATE", &named(FieldKind::Date, 0, "date"))
        .replace("SECOND_DATE", &named(FieldKind::Date, 1, "due_date"))
        .replace("TASK_NAME", &toml::Value::from(task.id().name.as_str()).to_string())
}
