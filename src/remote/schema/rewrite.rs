//! Builds the subset schema, node by node.

use serde_json::{Map, Value, json};

use super::flatten::Flattener;
use super::{ADDED_NULLS, Dialect, WRAPPER, has_type, list, type_of};

const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// Keywords that only narrow a value. Each is kept if the dialect takes it, and described otherwise.
const CONSTRAINTS: [&str; 23] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "not",
    "if",
    "then",
    "else",
    "dependentRequired",
    "dependentSchemas",
];

/// Nodes on one path, unions included. It bounds the recursion.
const MAX_PATH: usize = 64;
const ANTHROPIC_UNIONS: usize = 16;

/// The rewritten schema, and whether its root is a wrapper.
pub(super) fn rewrite(original: &Value, dialect: Dialect) -> Option<(Value, bool)> {
    // Anthropic's models may omit an optional property, but it allows only so many that are required and nullable.
    let spare_unions = match dialect {
        Dialect::Anthropic => ANTHROPIC_UNIONS.checked_sub(build(original, dialect, 0)?.2.unions)?,
        _ => usize::MAX,
    };
    let (root, is_wrapped, size) = build(original, dialect, spare_unions)?;
    let fits = match dialect {
        Dialect::OpenAi => {
            size.properties <= 5_000 && size.enum_values <= 1_000 && size.characters <= 120_000 && depth(&root) <= 10
        }
        Dialect::Anthropic => size.optional <= 24 && size.unions <= ANTHROPIC_UNIONS,
        Dialect::Compatible => true,
    };
    fits.then_some((root, is_wrapped))
}

fn build(original: &Value, dialect: Dialect, spare_unions: usize) -> Option<(Value, bool, Size)> {
    let mut rewriter = Rewriter {
        spare_unions,
        flattener: Flattener::new(original),
        dialect,
        open: vec!["#".into()],
        recursive: Vec::new(),
        size: Size::default(),
    };
    let mut root = rewriter.node(original, 0)?;
    let is_wrapped = root["type"] != "object";
    if is_wrapped {
        rewriter.count_property(WRAPPER, &root);
        root = json!({
            "type": "object", "properties": {WRAPPER: root}, "required": [WRAPPER], "additionalProperties": false,
        });
    }
    let mut defined = 0;
    while let Some(schema) = rewriter.recursive.get(defined).cloned() {
        rewriter.open.clear();
        root["$defs"][format!("node{defined}")] = rewriter.node(&schema, 0)?;
        defined += 1;
    }
    Some((root, is_wrapped, rewriter.size))
}

/// What the APIs set limits on.
#[derive(Default)]
struct Size {
    properties: usize,
    optional: usize,
    unions: usize,
    enum_values: usize,
    characters: usize,
}

struct Rewriter<'a> {
    flattener: Flattener<'a>,
    dialect: Dialect,
    /// The references that are being inlined around the current node.
    open: Vec<String>,
    /// The schemas that contain themselves, and so go to `$defs`.
    recursive: Vec<Value>,
    size: Size,
    /// How many more optional properties may become nullable.
    spare_unions: usize,
}

impl Rewriter<'_> {
    fn node(&mut self, schema: &Value, path: usize) -> Option<Value> {
        let (keywords, references) = self.flattener.flatten(schema).filter(|_| path < MAX_PATH)?;
        if references.iter().any(|reference| self.open.contains(reference)) {
            let index = self.recursive.iter().position(|known| known == schema).unwrap_or_else(|| {
                self.recursive.push(schema.clone());
                self.recursive.len() - 1
            });
            return (self.dialect == Dialect::OpenAi).then(|| json!({"$ref": format!("#/$defs/node{index}")}));
        }
        let outer = self.open.len();
        self.open.extend(references);
        let node = match keywords.contains_key("anyOf") {
            true => self.union(keywords, path),
            false => self.typed(&Value::Object(keywords), path),
        };
        self.open.truncate(outer);
        node
    }

    /// Keywords beside a union move into each of its branches.
    fn union(&mut self, mut keywords: Map<String, Value>, path: usize) -> Option<Value> {
        let (branches, description) = (keywords.shift_remove("anyOf")?, keywords.shift_remove("description"));
        keywords.retain(|keyword, _| !["$id", "$schema", "title", "default"].contains(&keyword.as_str()));
        let mut rewritten = Vec::new();
        for branch in list(&branches).iter().filter(|&branch| *branch != false) {
            let branch = if keywords.is_empty() { branch.clone() } else { json!({"allOf": [keywords, branch]}) };
            rewritten.push(self.node(&branch, path + 1)?);
        }
        let mut node = match rewritten.len() {
            0 => return None,
            1 => rewritten.remove(0),
            _ => json!({"anyOf": rewritten}),
        };
        if let Some(description) = description.filter(|_| node.get("$ref").is_none()) {
            node["description"] = description;
        }
        Some(node)
    }

    fn typed(&mut self, schema: &Value, path: usize) -> Option<Value> {
        let mut types: Vec<&str> = list(&schema["type"]).iter().filter_map(Value::as_str).collect();
        let members = schema["enum"].as_array();
        if types.is_empty() {
            types = members.into_iter().flatten().map(type_of).collect();
            types.extend(schema.get("properties").map(|_| "object").or(schema.get("items").map(|_| "array")));
            types.sort_unstable();
            types.dedup();
        }
        let mut node = match types.as_slice() {
            [] => return None,
            [only] => json!({"type": only}),
            several => json!({"type": several}),
        };
        if let Some(members) = members {
            if members.is_empty() || members.iter().any(|member| member.is_array() || member.is_object()) {
                return None;
            }
            self.size.enum_values += members.len();
            self.size.characters += members.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
            node["enum"] = members.clone().into();
        }
        if has_type(&node, "object") {
            self.object(schema, &mut node, path)?;
        }
        if has_type(&node, "array") {
            let items = schema.get("items").filter(|_| schema.get("prefixItems").is_none())?;
            node["items"] = self.node(items, path + 1)?;
        }

        let mut dropped = Map::new();
        for (keyword, value) in CONSTRAINTS.iter().filter_map(|&keyword| Some((keyword, schema.get(keyword)?))) {
            if self.takes(keyword, value, &node) {
                node[keyword] = value.clone();
            } else {
                dropped.insert(keyword.to_owned(), value.clone());
            }
        }
        if let Some(pattern) = node["pattern"].as_str().filter(|_| self.dialect == Dialect::Compatible) {
            node["pattern"] = spell_out_classes(pattern).into();
        }
        let note = (!dropped.is_empty()).then(|| format!("It must also meet: {}", Value::Object(dropped)));
        let lines: Vec<&str> = schema["description"].as_str().into_iter().chain(note.as_deref()).collect();
        if !lines.is_empty() {
            node["description"] = lines.join("\n").into();
        }
        Some(node)
    }

    fn object(&mut self, schema: &Value, node: &mut Value, path: usize) -> Option<()> {
        let empty = Map::new();
        let declared = schema["properties"].as_object().unwrap_or(&empty);
        let is_declared = |name: &Value| name.as_str().is_some_and(|name| declared.contains_key(name));
        let is_map = schema.get("patternProperties").is_some()
            || ["additionalProperties", "unevaluatedProperties"].iter().any(|open| schema[open].is_object())
            || declared.is_empty() && schema["additionalProperties"] != false;
        let dependents = ["dependentSchemas", "dependencies"].into_iter().filter_map(|key| schema[key].as_object());
        let mut conditional = [&schema["then"], &schema["else"]].into_iter().chain(dependents.flat_map(Map::values));
        let adds_property = |part: &Value| {
            ["$ref", "allOf", "anyOf", "oneOf", "if"].iter().any(|nested| part.get(nested).is_some())
                || part["properties"].as_object().is_some_and(|more| more.keys().any(|n| !declared.contains_key(n)))
                || !list(&part["required"]).iter().all(is_declared)
        };
        if is_map || !list(&schema["required"]).iter().all(is_declared) || conditional.any(adds_property) {
            return None;
        }

        let (mut properties, mut required, mut added_nulls) = (Map::new(), Vec::new(), Vec::new());
        for (name, property) in declared.iter().filter(|&(_, property)| *property != false) {
            let mut property = self.node(property, path + 1)?;
            let is_optional = !list(&schema["required"]).iter().any(|required| required == name);
            let needs_union = is_optional && !admits_null(&property) && !is_union(&property);
            if needs_union && self.spare_unions == 0 {
                self.size.optional += 1;
            } else {
                self.spare_unions -= usize::from(needs_union);
                if is_optional && !admits_null(&property) {
                    property = nullable(property);
                    added_nulls.push(name.as_str());
                }
                required.push(name.as_str());
            }
            self.count_property(name, &property);
            properties.insert(name.clone(), property);
        }
        node["properties"] = properties.into();
        node["required"] = required.into();
        node["additionalProperties"] = false.into();
        node[ADDED_NULLS] = added_nulls.into();
        Some(())
    }

    fn count_property(&mut self, name: &str, schema: &Value) {
        self.size.properties += 1;
        self.size.characters += name.len();
        self.size.unions += usize::from(is_union(schema));
    }

    fn takes(&self, keyword: &str, value: &Value, node: &Value) -> bool {
        let is_anthropic = self.dialect == Dialect::Anthropic;
        let text = value.as_str().filter(|_| has_type(node, "string"));
        match keyword {
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
                !is_anthropic && value.is_number() && (has_type(node, "number") || has_type(node, "integer"))
            }
            "minItems" if is_anthropic => has_type(node, "array") && matches!(value.as_u64(), Some(0 | 1)),
            "minItems" | "maxItems" => has_type(node, "array") && !is_anthropic,
            "format" => text.is_some_and(|format| FORMATS.contains(&format) || is_anthropic && format == "uri"),
            "pattern" => text.is_some_and(|pattern| {
                let is_anchored = pattern.starts_with('^') && pattern.ends_with('$');
                is_regular(pattern) && (is_anchored || self.dialect != Dialect::Compatible)
            }),
            _ => false,
        }
    }
}

/// Free of look-around and back-references, which do not parse here, and of word boundaries.
fn is_regular(pattern: &str) -> bool {
    regex_syntax::parse(pattern).is_ok_and(|parsed| !parsed.properties().look_set().contains_word())
}

/// llama-server silently drops a pattern that has `\d` or `\w`.
fn spell_out_classes(pattern: &str) -> String {
    let (mut spelt, mut in_class, mut chars) = (String::new(), false, pattern.chars());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        in_class = c == '[' || in_class && c != ']';
        let members = match escaped {
            Some('d') => "0-9",
            Some('w') => "_0-9A-Za-z",
            _ => {
                spelt.extend([c].into_iter().chain(escaped));
                continue;
            }
        };
        spelt.extend(if in_class { ["", members, ""] } else { ["[", members, "]"] });
    }
    spelt
}

fn is_union(node: &Value) -> bool {
    node.get("anyOf").is_some() || node["type"].is_array()
}

fn admits_null(node: &Value) -> bool {
    let is_member = node["enum"].as_array().is_none_or(|members| members.contains(&Value::Null));
    has_type(node, "null") && is_member || list(&node["anyOf"]).iter().any(admits_null)
}

fn nullable(mut node: Value) -> Value {
    match node.get_mut("anyOf") {
        Some(Value::Array(branches)) => branches.push(json!({"type": "null"})),
        _ => node = json!({"anyOf": [node, {"type": "null"}]}),
    }
    node
}

/// Levels of objects and arrays.
fn depth(node: &Value) -> usize {
    let values = |key: &str| node[key].as_object().into_iter().flat_map(Map::values);
    let inner = values("properties").chain(node.get("items")).map(|child| 1 + depth(child));
    inner.chain(list(&node["anyOf"]).iter().chain(values("$defs")).map(depth)).max().unwrap_or(0)
}
