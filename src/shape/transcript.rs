//! The schema that a model decodes under: the task's structure, with nothing that could force a value.
//!
//! Every field may be null, so nothing has to be invented. Bounds, patterns and formats are left out, since a mask
//! would turn 140 percent into a legal wrong answer.

use serde_json::{Map, Value, json};

use super::outline::{Outline, ShapeId, Types, Variant};
use super::path::FieldPath;

/// How numbers may be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Amounts {
    Numbers,
    /// As a number, or as a string such as `"RM 1.234,50"`.
    AsPrinted,
}

impl Outline {
    /// The lenient schema, without the fields in `omitted`.
    pub fn transcript_schema(&self, omitted: &[FieldPath], amounts: Amounts) -> Value {
        let mut writer = Writer { outline: self, omitted, amounts, open: Vec::new(), shared: Vec::new(), written: 0 };
        let mut schema = writer.shape(self.root, &FieldPath::default(), false);
        writer.omitted = &[];
        let mut definitions = Map::new();
        while let Some(&id) = writer.shared.get(definitions.len()) {
            definitions.insert(format!("s{}", id.number()), writer.shape(id, &FieldPath::default(), true));
        }
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }
}

/// Past these, shapes are written once and referred to, so that shared definitions cannot multiply.
const MAX_INLINE_SHAPES: usize = 2_000;
const MAX_INLINE_DEPTH: usize = 16;

struct Writer<'a> {
    outline: &'a Outline,
    omitted: &'a [FieldPath],
    amounts: Amounts,
    open: Vec<ShapeId>,
    shared: Vec<ShapeId>,
    written: usize,
}

impl Writer<'_> {
    fn shape(&mut self, id: ShapeId, path: &FieldPath, nullable: bool) -> Value {
        let shape = &self.outline[id];
        if shape.variants.iter().any(|variant| variant.types == Types::ALL) {
            return json!({});
        }
        self.written += 1;
        let is_too_much = self.written > MAX_INLINE_SHAPES || self.open.len() > MAX_INLINE_DEPTH;
        if self.open.contains(&id) || (is_too_much && !self.open.is_empty()) {
            if !self.shared.contains(&id) {
                self.shared.push(id);
            }
            return json!({"$ref": format!("#/$defs/s{}", id.number())});
        }
        self.open.push(id);
        let mut branches = Vec::new();
        for variant in &shape.variants {
            for branch in self.branches(variant, path) {
                if !branches.contains(&branch) {
                    branches.push(branch);
                }
            }
        }
        self.open.pop();
        if nullable || branches.is_empty() || shape.allows(Types::NULL) {
            branches.push(json!({"type": "null"}));
        }
        if branches.len() == 1 { branches.remove(0) } else { json!({"anyOf": branches}) }
    }

    fn branches(&mut self, variant: &Variant, path: &FieldPath) -> Vec<Value> {
        let has = |types| variant.types.overlaps(types);
        if let Some(choices) = &variant.choices
            && !has(Types::NUMBER)
        {
            let choices: Vec<_> = choices.iter().filter(|choice| !choice.is_null()).collect();
            return match choices.iter().all(|choice| choice.is_string()) {
                _ if choices.is_empty() => Vec::new(),
                true => vec![json!({"type": "string", "enum": choices})],
                false => vec![json!({"enum": choices})],
            };
        }
        let is_text = has(Types::STRING) || (has(Types::NUMBER) && self.amounts == Amounts::AsPrinted);
        let scalars = [("string", is_text), ("number", has(Types::NUMBER)), ("boolean", has(Types::BOOLEAN))];
        let mut branches: Vec<_> =
            scalars.iter().filter(|(_, has)| *has).map(|(name, _)| json!({"type": name})).collect();
        if has(Types::ARRAY) {
            let items = if variant.prefix_items.is_empty() { variant.items } else { ShapeId::ANY };
            branches.push(json!({"type": "array", "items": self.shape(items, path, false)}));
        }
        if has(Types::OBJECT) {
            branches.push(self.object(variant, path));
        }
        branches
    }

    fn object(&mut self, variant: &Variant, path: &FieldPath) -> Value {
        if let (Some(others), []) = (variant.other_members, variant.properties.as_slice()) {
            return json!({"type": "object", "additionalProperties": self.shape(others, path, true)});
        }
        let mut properties = Map::new();
        for property in &variant.properties {
            let path = path.child(&property.name);
            if !self.omitted.contains(&path) {
                properties.insert(property.name.clone(), self.shape(property.shape, &path, true));
            }
        }
        let required: Vec<_> = properties.keys().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }
}
