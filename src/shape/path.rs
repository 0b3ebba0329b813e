//! Field paths such as `items.amount`, which pass through lists, and the JSON Pointers that they reach.

use std::fmt;

use serde_json::Value;

use super::outline::{Outline, ShapeId, Types};

/// Member names from the root. Lists have no segment: a path reaches every item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FieldPath(pub Vec<String>);

/// What a schema allows at the end of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldKind {
    Text,
    Number,
    Date,
    Boolean,
    Choice,
    Object,
    Any,
}

/// A place in the schema that a path names.
#[derive(Clone, Debug)]
pub(crate) struct FieldInfo {
    pub path: FieldPath,
    /// For a list, the shape of its items.
    pub shape: ShapeId,
    pub kind: FieldKind,
    /// Whether the path passes through or ends at a list.
    pub in_list: bool,
}

impl FieldPath {
    /// Reads `items.amount`, `items[].amount` or `/items/*/amount`.
    pub fn parse(text: &str) -> Self {
        let names: Vec<String> = match text.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(|name| name.replace("~1", "/").replace("~0", "~")).collect(),
            None => {
                text.split('.').map(|name| name.trim_end_matches("[]").trim_end_matches("[*]").to_owned()).collect()
            }
        };
        Self(names.into_iter().filter(|name| name != "*" && !name.is_empty()).collect())
    }

    pub fn child(&self, name: &str) -> Self {
        Self(self.0.iter().cloned().chain([name.to_owned()]).collect())
    }

    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// The pointer of a path that passes through no list.
    pub fn pointer(&self) -> String {
        self.0.iter().fold(String::new(), |pointer, name| child_pointer(&pointer, name))
    }

    /// Every value that the path reaches below `value`, which stands at `pointer`. Nulls are left out.
    pub fn select<'a>(&self, value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
        fn descend<'a>(names: &[String], value: &'a Value, pointer: String, found: &mut Vec<(String, &'a Value)>) {
            match (value, names) {
                (Value::Null, _) => {}
                (Value::Array(items), _) => {
                    for (index, item) in items.iter().enumerate() {
                        descend(names, item, format!("{pointer}/{index}"), found);
                    }
                }
                (_, []) => found.push((pointer, value)),
                (_, [name, rest @ ..]) => {
                    if let Some(member) = value.get(name) {
                        descend(rest, member, child_pointer(&pointer, name), found);
                    }
                }
            }
        }
        let mut found = Vec::new();
        descend(&self.0, value, pointer.to_owned(), &mut found);
        found
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

pub(crate) fn child_pointer(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

impl Outline {
    /// Follows `path` from `start`. The error names the field that is missing, and those that exist.
    pub fn locate(&self, start: ShapeId, path: &FieldPath) -> Result<FieldInfo, String> {
        let mut field = self.field(FieldPath::default(), start, false);
        for name in &path.0 {
            let properties = self[field.shape].properties();
            let Some(property) = properties.iter().find(|property| property.name == *name) else {
                let known: Vec<_> = properties.iter().map(|property| property.name.as_str()).collect();
                return Err(format!(
                    "the schema has no field `{}`; here it has: {}",
                    field.path.child(name),
                    known.join(", ")
                ));
            };
            field = self.field(field.path.child(name), property.shape, field.in_list);
        }
        Ok(field)
    }

    /// The declared fields that have no fields of their own, in schema order. Recursion is followed once.
    pub fn leaf_fields(&self) -> Vec<FieldInfo> {
        const MAX_FIELDS: usize = 2_000;
        fn collect(outline: &Outline, field: FieldInfo, open: &mut Vec<ShapeId>, found: &mut Vec<FieldInfo>) {
            let properties = outline[field.shape].properties();
            if properties.is_empty() || open.contains(&field.shape) || open.len() > super::syntax::MAX_DEPTH {
                return found.push(field);
            }
            open.push(field.shape);
            for property in properties {
                if found.len() < MAX_FIELDS {
                    let child = outline.field(field.path.child(&property.name), property.shape, field.in_list);
                    collect(outline, child, open, found);
                }
            }
            open.pop();
        }
        let mut found = Vec::new();
        collect(self, self.field(FieldPath::default(), self.root, false), &mut Vec::new(), &mut found);
        found
    }

    fn field(&self, path: FieldPath, declared: ShapeId, in_list: bool) -> FieldInfo {
        const MAX_NESTED_LISTS: usize = 8;
        let items = std::iter::successors(Some(declared), |&shape| self[shape].list_items());
        let shape = items.take(MAX_NESTED_LISTS).last().unwrap_or(declared);
        FieldInfo { path, shape, kind: self.kind(shape), in_list: in_list || shape != declared }
    }

    pub fn kind(&self, shape: ShapeId) -> FieldKind {
        let shape = &self[shape];
        let mut filled = shape.variants.iter().filter(|variant| variant.types != Types::NULL);
        let kinds = [
            (Types::STRING, FieldKind::Text),
            (Types::NUMBER, FieldKind::Number),
            (Types::BOOLEAN, FieldKind::Boolean),
            (Types::OBJECT, FieldKind::Object),
        ];
        match kinds.iter().filter(|(types, _)| shape.allows(*types)).collect::<Vec<_>>()[..] {
            [(_, FieldKind::Text)] if filled.all(|variant| variant.choices.is_some()) => FieldKind::Choice,
            [(_, FieldKind::Text)] if shape.has_format("date") => FieldKind::Date,
            [(_, kind)] => *kind,
            _ => FieldKind::Any,
        }
    }
}
