//! One record as a table for people.

use serde_json::Value;

use crate::cascade::Record;
use crate::shape::child_pointer;

pub(super) fn render(record: &Record) -> String {
    let status = if record.is_accepted() { "accepted" } else { "FAILED" };
    let model = record.model.as_ref().map(|model| format!(", {model}")).unwrap_or_default();
    let mut lines = vec![format!("{}: {status} ({}{model})", record.id, record.path.as_str())];

    let mut rows = Vec::new();
    record.answer().into_iter().for_each(|answer| scalars(answer, String::new(), &mut rows));
    let width = rows.iter().map(|(pointer, _)| pointer.chars().count()).max().unwrap_or(0);
    for (pointer, text) in &rows {
        let confidence = record.fields.get(pointer).and_then(|field| field.confidence);
        let confidence = confidence.map_or("    ".into(), |confidence| format!("{:3.0}%", confidence * 100.0));
        lines.push(format!("  {:width$} {confidence}  {text}", pointer.trim_start_matches('/')));
    }
    lines.extend(
        record
            .violations
            .iter()
            .map(|violation| format!("  ! {} {}: {}", violation.rule, violation.field, violation.message)),
    );
    lines.extend(record.notes.iter().map(|note| format!("  note: {note}")));
    // A document's text must not drive the terminal.
    lines.iter().map(|line| line.replace(char::is_control, " ")).collect::<Vec<_>>().join("\n")
}

fn scalars(value: &Value, pointer: String, rows: &mut Vec<(String, String)>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| scalars(member, child_pointer(&pointer, name), rows))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| scalars(item, format!("{pointer}/{index}"), rows))
        }
        Value::String(text) => rows.push((pointer, text.clone())),
        _ => rows.push((pointer, value.to_string())),
    }
}
