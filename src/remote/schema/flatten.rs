//! Folds `$ref` and `allOf` into one plain schema.

use serde_json::{Map, Value, json};

use super::list;

/// Bounds the work on schemas whose references multiply or go round in circles.
const MAX_STEPS: usize = 20_000;
const MAX_CHAIN: usize = 32;

pub(super) struct Flattener<'a> {
    root: &'a Value,
    steps: usize,
}

impl<'a> Flattener<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, steps: 0 }
    }

    /// The keywords of `schema` and of all that it is combined with, and the references that this followed.
    /// `None` if a reference leads out of the document, or the parts do not fold.
    pub fn flatten(&mut self, schema: &Value) -> Option<(Map<String, Value>, Vec<String>)> {
        let (mut keywords, mut references) = (Map::new(), Vec::new());
        self.fold(schema, &mut keywords, &mut references, 0)?;
        Some((keywords, references))
    }

    fn fold(
        &mut self,
        schema: &Value,
        into: &mut Map<String, Value>,
        references: &mut Vec<String>,
        chain: usize,
    ) -> Option<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS || chain > MAX_CHAIN {
            return None;
        }
        let Some(keywords) = schema.as_object() else { return (*schema == true).then_some(()) };
        for (keyword, value) in keywords {
            match keyword.as_str() {
                "$ref" | "allOf" | "$defs" | "definitions" => {}
                "$dynamicRef" | "$recursiveRef" => return None,
                // One is left only where the references below it could not be made plain.
                "$id" if !std::ptr::eq(schema, self.root) && schema.to_string().contains("\"$ref\"") => return None,
                "oneOf" => combine(into, "anyOf", value)?,
                "const" => combine(into, "enum", &json!([value]))?,
                _ => combine(into, keyword, value)?,
            }
        }
        if let Some(reference) = schema["$ref"].as_str() {
            references.push(reference.to_owned());
            self.fold(rightshape_mask::references::target(self.root, schema)?, into, references, chain + 1)?;
        }
        list(&schema["allOf"]).iter().try_for_each(|part| self.fold(part, into, references, chain + 1))
    }
}

/// Adds one keyword. Of two bounds the first is kept, which can only allow more.
fn combine(into: &mut Map<String, Value>, keyword: &str, new: &Value) -> Option<()> {
    let both = |old: &mut Value, new: &Value| {
        *old = if *old == false || *new == false { false.into() } else { json!({"allOf": [old.take(), new]}) };
    };
    let Some(old) = into.get_mut(keyword) else {
        into.insert(keyword.to_owned(), new.clone());
        return Some(());
    };
    match keyword {
        _ if old == new => {}
        "anyOf" | "then" | "else" | "dependentSchemas" | "dependencies" if introduces_properties(new) => return None,
        "properties" => {
            for (name, schema) in new.as_object()? {
                let properties = old.as_object_mut()?;
                properties.entry(name).and_modify(|old| both(old, schema)).or_insert_with(|| schema.clone());
            }
        }
        "items" => both(old, new),
        "required" => old.as_array_mut()?.extend_from_slice(list(new)),
        "enum" => old.as_array_mut()?.retain(|member| list(new).contains(member)),
        "type" => {
            let shared: Vec<_> = list(old).iter().filter(|kind| list(new).contains(kind)).cloned().collect();
            if !shared.is_empty() {
                *old = shared.into();
            }
        }
        _ => {}
    }
    Some(())
}

/// Whether leaving this out might lose the declaration of a property.
fn introduces_properties(schema: &Value) -> bool {
    let text = schema.to_string();
    text.contains("\"properties\"") || text.contains("\"$ref\"")
}
