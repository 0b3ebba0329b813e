//! A JSON Schema in the subset that an API can enforce, and that API's answer in the original's terms.
//!
//! A rewrite may allow more values than the original, since the caller validates against that. It never forbids a
//! value that the original asks for: such a schema is not rewritten, and goes into the prompt.

mod flatten;
mod restore;
mod rewrite;

use rightshape_mask::references::with_plain_references;
use serde_json::Value;

use super::Dialect;

/// On an object's schema, the optional properties that were made nullable. It is never sent.
const ADDED_NULLS: &str = "\0added nulls";
/// The one property of an object that stands in for a root of another kind.
const WRAPPER: &str = "value";

pub(super) struct Rewritten {
    sent: Value,
    /// `sent`, with [`ADDED_NULLS`].
    guide: Value,
    is_wrapped: bool,
}

impl Rewritten {
    /// `None` if the dialect cannot express the schema.
    pub fn new(original: &Value, dialect: Dialect) -> Option<Self> {
        let (guide, is_wrapped) = rewrite::rewrite(&with_plain_references(original), dialect)?;
        let mut sent = guide.clone();
        remove_marks(&mut sent);
        Some(Self { sent, guide, is_wrapped })
    }

    pub fn schema(&self) -> &Value {
        &self.sent
    }

    /// Unwraps an answer and strips its added nulls. Text that is not JSON is left for repair.
    pub fn restore(&self, answer: &str) -> String {
        restore::restore(answer, &self.guide, self.is_wrapped).unwrap_or_else(|| answer.to_owned())
    }
}

fn remove_marks(schema: &mut Value) {
    match schema {
        Value::Object(object) => {
            object.shift_remove(ADDED_NULLS);
            object.values_mut().for_each(remove_marks);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_marks),
        _ => {}
    }
}

/// A keyword's value as a list: its items, itself alone, or nothing if it is absent.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    list(&schema["type"]).iter().any(|kind| kind == name)
}

fn type_of(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
