//! Where a schema's references lead. This is the only resolver.
//!
//! The mask follows references as it compiles. Everything else works on [`with_plain_references`], in which each is a
//! JSON Pointer from the root, and follows them with [`target`].

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

/// A subschema, and the root of the resource against which its references resolve.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub schema: &'a Value,
    pub resource: &'a Value,
}

pub(crate) enum Unresolved {
    Dangling,
    Remote,
    /// A validator knows the meta-schemas without fetching them.
    MetaSchema,
    /// The target depends on the path by which the reference is reached.
    Dynamic,
}

#[derive(Default)]
struct Index<'a> {
    resources: FxHashMap<String, &'a Value>,
    uris: FxHashMap<usize, String>,
    anchors: FxHashMap<(usize, String), &'a Value>,
    dynamic_anchors: Vec<(&'a str, Target<'a>)>,
}

pub(crate) struct Document<'a> {
    pub root: &'a Value,
    pub draft: Draft,
    index: OnceCell<Index<'a>>,
    /// Each value's parent and its step from there, by address.
    parents: OnceCell<FxHashMap<usize, (usize, String)>>,
}

pub fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

/// The same schema with every reference as a `$ref` from the root, and without the anchors and inner ids that they
/// went through. One whose references cannot all be fixed in advance is returned as it is.
pub fn with_plain_references(schema: &Value) -> Value {
    let document = Document::new(schema);
    let mut subschemas = Vec::new();
    document.walk(|target, _| subschemas.push(target));

    let mut plain = schema.clone();
    for Target { schema: subschema, resource } in subschemas {
        let text = |keyword: &&str| subschema.get(keyword).and_then(Value::as_str);
        let mut references =
            document.reference_keywords().iter().filter_map(|keyword| Some((*keyword, text(keyword)?)));
        let reference = references.next();
        let has_inner_id = !std::ptr::eq(subschema, schema) && document.id(subschema).is_some();
        if reference.is_none() && !has_inner_id && subschema.get("$anchor").is_none_or(|name| !name.is_string()) {
            continue;
        }
        let place = document.pointer(address(subschema));
        let Some(keywords) = plain.pointer_mut(&place).and_then(Value::as_object_mut) else { continue };
        keywords.shift_remove("$anchor");
        if has_inner_id {
            keywords.shift_remove(document.id_keyword());
        }
        let Some((keyword, reference)) = reference else { continue };
        let resolve = if keyword == "$ref" { Document::resolve } else { Document::resolve_dynamic };
        let (Ok(target), None) = (resolve(&document, reference, resource), references.next()) else {
            return schema.clone();
        };
        if keyword != "$ref" {
            keywords.shift_remove(keyword);
        }
        let pointer = percent_encoded(&document.pointer(address(target.schema)));
        keywords.insert("$ref".into(), format!("#{pointer}").into());
    }
    plain
}

/// What the `$ref` of `schema` leads to in `root`, whose references are plain.
pub fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(&percent_decoded(schema.get("$ref")?.as_str()?.strip_prefix('#')?))
}

impl<'a> Document<'a> {
    pub fn new(root: &'a Value) -> Self {
        let uri = root.get("$schema").and_then(Value::as_str).unwrap_or_default();
        let drafts =
            [("draft-04", Draft::V4), ("draft-06", Draft::V6), ("draft-07", Draft::V7), ("2019-09", Draft::V2019)];
        let draft = drafts.into_iter().find(|(name, _)| uri.contains(name)).map_or(Draft::V2020, |(_, draft)| draft);
        Self { root, draft, index: OnceCell::new(), parents: OnceCell::new() }
    }

    fn id_keyword(&self) -> &'static str {
        if self.draft == Draft::V4 { "id" } else { "$id" }
    }

    fn reference_keywords(&self) -> &'static [&'static str] {
        match self.draft {
            Draft::V2020 => &["$ref", "$dynamicRef"],
            Draft::V2019 => &["$ref", "$recursiveRef"],
            _ => &["$ref"],
        }
    }

    fn id(&self, schema: &'a Value) -> Option<&'a str> {
        let id = schema.get(self.id_keyword())?.as_str()?;
        (self.draft > Draft::V7 || schema.get("$ref").is_none()).then_some(id)
    }

    /// `schema`, found within `resource`.
    pub(crate) fn enter(&self, schema: &'a Value, resource: &'a Value) -> Target<'a> {
        let is_resource = self.id(schema).is_some_and(|id| !id.is_empty() && !id.starts_with('#'));
        Target { schema, resource: if is_resource { schema } else { resource } }
    }

    fn index(&self) -> &Index<'a> {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            self.walk(|target @ Target { schema, resource }, outer| {
                let (path, fragment) = split_fragment(self.id(schema).unwrap_or_default());
                if std::ptr::eq(schema, resource) {
                    let uri = join(index.uris.get(&address(outer)).map_or("", String::as_str), path);
                    index.resources.entry(uri.clone()).or_insert(schema);
                    index.uris.insert(address(schema), uri);
                }
                let named = |keyword| schema.get(keyword).and_then(Value::as_str);
                for anchor in [Some(fragment), named("$anchor"), named("$dynamicAnchor")]
                    .into_iter()
                    .flatten()
                    .filter(|name| !name.is_empty())
                {
                    index.anchors.entry((address(resource), anchor.to_owned())).or_insert(schema);
                }
                let recursive = (schema.get("$recursiveAnchor") == Some(&Value::Bool(true))).then_some("");
                index.dynamic_anchors.extend(named("$dynamicAnchor").or(recursive).map(|name| (name, target)));
            });
            index
        })
    }

    /// Visits every subschema, with the resource around it.
    fn walk(&self, mut visit: impl FnMut(Target<'a>, &'a Value)) {
        let mut pending = vec![(self.root, self.root)];
        while let Some((schema, outer)) = pending.pop() {
            let target @ Target { resource, .. } = self.enter(schema, outer);
            visit(target, outer);
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                match (keyword.as_str(), value) {
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies"
                        | "dependentSchemas",
                        Value::Object(schemas),
                    ) => pending.extend(schemas.values().map(|schema| (schema, resource))),
                    (_, Value::Array(schemas)) => pending.extend(schemas.iter().map(|schema| (schema, resource))),
                    (_, Value::Object(_)) => pending.push((value, resource)),
                    _ => {}
                }
            }
        }
    }

    pub(crate) fn resolve(&self, reference: &str, mut resource: &'a Value) -> Result<Target<'a>, Unresolved> {
        let (path, fragment) = split_fragment(reference);
        if !path.is_empty() {
            let index = self.index();
            let uri = join(index.uris.get(&address(resource)).map_or("", String::as_str), path);
            let missing = if uri.contains("://json-schema.org/") { Unresolved::MetaSchema } else { Unresolved::Remote };
            resource = index.resources.get(&uri).ok_or(missing)?;
        }
        let fragment = percent_decoded(fragment);
        if !fragment.is_empty() && !fragment.starts_with('/') {
            let schema = self.index().anchors.get(&(address(resource), fragment));
            return schema.map(|schema| Target { schema, resource }).ok_or(Unresolved::Dangling);
        }
        let found = fragment.split('/').skip(1).try_fold(Target { schema: resource, resource }, |at, step| {
            let next = match at.schema {
                Value::Array(items) => items.get(step.parse::<usize>().ok()?),
                other if step.contains('~') => other.get(step.replace("~1", "/").replace("~0", "~")),
                other => other.get(step),
            };
            Some(self.enter(next?, at.resource))
        });
        found.ok_or(Unresolved::Dangling)
    }

    /// `$dynamicRef` and `$recursiveRef`, where the target is the same on every path.
    pub(crate) fn resolve_dynamic(&self, reference: &str, resource: &'a Value) -> Result<Target<'a>, Unresolved> {
        let first = self.resolve(reference, resource)?;
        let name = split_fragment(reference).1;
        let rivals = || self.index().dynamic_anchors.iter().filter(|anchor| anchor.0 == name).map(|anchor| anchor.1);
        if rivals().count() < 2 || !rivals().any(|rival| std::ptr::eq(rival.schema, first.schema)) {
            return Ok(first);
        }
        // The outermost resource in scope wins, and the root is always in scope.
        rivals().find(|rival| std::ptr::eq(rival.resource, self.root)).ok_or(Unresolved::Dynamic)
    }

    /// The JSON Pointer of the value at an address. The mask needs one only for a message, so none is kept in advance.
    pub fn pointer(&self, mut at: usize) -> String {
        let parents = self.parents.get_or_init(|| {
            let (mut parents, mut pending) = (FxHashMap::default(), vec![self.root]);
            while let Some(parent) = pending.pop() {
                let members = parent.as_object().into_iter().flatten();
                let members = members.map(|(key, value)| (key.replace('~', "~0").replace('/', "~1"), value));
                let items = parent.as_array().into_iter().flatten().enumerate();
                for (step, child) in members.chain(items.map(|(index, item)| (index.to_string(), item))) {
                    parents.insert(address(child), (address(parent), step));
                    pending.push(child);
                }
            }
            parents
        });
        let mut steps = Vec::new();
        while let Some((parent, step)) = parents.get(&at) {
            steps.extend([step.as_str(), "/"]);
            at = *parent;
        }
        steps.into_iter().rev().collect()
    }
}

fn split_fragment(uri: &str) -> (&str, &str) {
    uri.split_once('#').unwrap_or((uri, ""))
}

fn percent_encoded(pointer: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/~$-_.".contains(&byte);
    pointer.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Resolves a URI reference without a fragment, as in RFC 3986.
fn join(base: &str, reference: &str) -> String {
    let scheme_end = |uri: &str| uri.find([':', '/', '?']).filter(|&at| uri[at..].starts_with(':')).map(|at| at + 1);
    if reference.is_empty() || scheme_end(reference).is_some() {
        return if reference.is_empty() { base } else { reference }.to_owned();
    }
    let (scheme, rest) = base.split_at(scheme_end(base).unwrap_or(0));
    if reference.starts_with("//") {
        return format!("{scheme}{reference}");
    }
    let authority_end = rest.strip_prefix("//").map_or(0, |after| after.find('/').map_or(rest.len(), |at| at + 2));
    let (authority, path) = rest.split_at(authority_end);
    let mut segments: Vec<&str> = if reference.starts_with('/') { Vec::new() } else { path.split('/').collect() };
    if !path.is_empty() || authority.is_empty() {
        segments.pop();
    }
    for segment in reference.split('/') {
        match segment {
            "." => {}
            ".." => drop(segments.pop_if(|last| !last.is_empty())),
            _ => segments.push(segment),
        }
    }
    format!("{scheme}{authority}{}", segments.join("/"))
}
