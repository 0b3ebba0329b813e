//! The outline of a schema: its types, fields and enums, with references and combinators resolved.
//!
//! It describes a superset of the schema. Normalising, prompts and rules read it; only the validator judges.

use std::ops::Index;

use rightshape_mask::references;
use rustc_hash::FxHashMap;
use serde_json::Value;

/// Past these, the outline says "anything" and leaves the rest to the validator.
const MAX_VARIANTS: usize = 256;
const MAX_SHAPES: usize = 20_000;
const MAX_EXPANSIONS: usize = 200_000;
const MAX_REFERENCE_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ShapeId(usize);

impl ShapeId {
    pub const ANY: Self = Self(0);

    pub fn number(self) -> usize {
        self.0
    }
}

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    pub const FRACTION: Self = Self(8);
    pub const NUMBER: Self = Self(12);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ALL: Self = Self(127);

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    fn named(name: &Value) -> Self {
        match name.as_str() {
            Some("null") => Self::NULL,
            Some("boolean") => Self::BOOLEAN,
            Some("integer") => Self::INTEGER,
            Some("number") => Self::NUMBER,
            Some("string") => Self::STRING,
            Some("array") => Self::ARRAY,
            Some("object") => Self::OBJECT,
            _ => Self::union(name.as_array().into_iter().flatten().map(Self::named)),
        }
    }

    fn union(sets: impl Iterator<Item = Self>) -> Self {
        Self(sets.fold(0, |all, set| all | set.0))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub name: String,
    pub shape: ShapeId,
    pub required: bool,
}

/// One alternative of a shape.
#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub types: Types,
    pub format: Option<String>,
    /// The members of `enum` or `const`.
    pub choices: Option<Vec<Value>>,
    pub properties: Vec<Property>,
    /// The shape of undeclared members; `None` if there may be none.
    pub other_members: Option<ShapeId>,
    pub prefix_items: Vec<ShapeId>,
    pub items: ShapeId,
}

impl Variant {
    fn any() -> Self {
        Self {
            types: Types::ALL,
            format: None,
            choices: None,
            properties: Vec::new(),
            other_members: Some(ShapeId::ANY),
            prefix_items: Vec::new(),
            items: ShapeId::ANY,
        }
    }

    pub fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    pub fn member(&self, name: &str) -> ShapeId {
        self.property(name).map(|property| property.shape).or(self.other_members).unwrap_or(ShapeId::ANY)
    }

    pub fn item(&self, index: usize) -> ShapeId {
        self.prefix_items.get(index).copied().unwrap_or(self.items)
    }
}

/// What may stand at one place in an answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub variants: Vec<Variant>,
    pub title: Option<String>,
    pub description: Option<String>,
}

impl Shape {
    pub fn allows(&self, types: Types) -> bool {
        self.variants_of(types).next().is_some()
    }

    pub fn variants_of(&self, types: Types) -> impl Iterator<Item = &Variant> {
        self.variants.iter().filter(move |variant| variant.types.overlaps(types))
    }

    pub fn choices(&self) -> impl Iterator<Item = &Value> {
        self.variants.iter().flat_map(|variant| variant.choices.iter().flatten())
    }

    pub fn has_format(&self, format: &str) -> bool {
        self.variants_of(Types::STRING).any(|variant| variant.format.as_deref() == Some(format))
    }

    /// The declared members of every object variant, each name once.
    pub fn properties(&self) -> Vec<&Property> {
        let mut seen = rustc_hash::FxHashSet::default();
        let all = self.variants_of(Types::OBJECT).flat_map(|variant| &variant.properties);
        all.filter(|property| seen.insert(&property.name)).collect()
    }

    /// The shape of list items, if the schema says that this is a list.
    pub fn list_items(&self) -> Option<ShapeId> {
        self.variants_of(Types::ARRAY).find(|variant| variant.types != Types::ALL).map(|variant| variant.items)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Outline {
    shapes: Vec<Shape>,
    pub root: ShapeId,
}

impl Index<ShapeId> for Outline {
    type Output = Shape;

    fn index(&self, id: ShapeId) -> &Shape {
        &self.shapes[id.0]
    }
}

impl Outline {
    pub fn new(schema: &Value) -> Self {
        let schema = &references::with_plain_references(schema);
        let mut builder = Builder { root: schema, ids: FxHashMap::default(), pending: vec![Vec::new()], expansions: 0 };
        let root = builder.intern(vec![schema]);
        let mut shapes = Vec::new();
        while let Some(schemas) = builder.pending.get(shapes.len()).cloned() {
            shapes.push(builder.shape(&schemas));
        }
        Self { shapes, root }
    }

    /// The object variant of `shape` that the members fit best. `member` gives a member's value, or null for a
    /// value that is not worth comparing.
    pub fn object_variant(&self, shape: ShapeId, member: impl Fn(&str) -> Option<Value>) -> Option<&Variant> {
        let mut variants: Vec<_> = self[shape].variants_of(Types::OBJECT).collect();
        if variants.len() < 2 {
            return variants.pop();
        }
        let fit = |property: &Property| match member(&property.name) {
            None => -i32::from(property.required),
            Some(value) if self[property.shape].choices().any(|choice| same_choice(choice, &value)) => 100,
            Some(_) => 1,
        };
        variants.into_iter().rev().max_by_key(|variant| variant.properties.iter().map(fit).sum::<i32>())
    }
}

/// Whether two values differ at most in letter case and word separators.
pub(crate) fn same_choice(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => same_name(a, b),
        _ => a == b,
    }
}

/// `In Progress` is `in_progress`, but `A-` is not `A`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.trim().chars().flat_map(char::to_lowercase).map(|c| if matches!(c, '_' | '-') { ' ' } else { c })
    }
    folded(a).eq(folded(b))
}

/// Alternatives, each a list of schemas that all hold.
type Alternatives<'a> = Vec<Vec<&'a Value>>;

struct Builder<'a> {
    root: &'a Value,
    ids: FxHashMap<Vec<*const Value>, ShapeId>,
    /// The schemas that each shape must meet, by id.
    pending: Vec<Vec<&'a Value>>,
    expansions: usize,
}

impl<'a> Builder<'a> {
    fn intern(&mut self, schemas: Vec<&'a Value>) -> ShapeId {
        if schemas.is_empty() || self.pending.len() >= MAX_SHAPES {
            return ShapeId::ANY;
        }
        let mut key: Vec<_> = schemas.iter().map(|&schema| std::ptr::from_ref(schema)).collect();
        key.sort_unstable();
        key.dedup();
        *self.ids.entry(key).or_insert_with(|| {
            self.pending.push(schemas);
            ShapeId(self.pending.len() - 1)
        })
    }

    fn shape(&mut self, schemas: &[&'a Value]) -> Shape {
        let alternatives = schemas.iter().fold(vec![Vec::new()], |all, schema| product(all, &self.expand(schema, 0)));
        let text =
            |key: &str| alternatives.iter().flatten().find_map(|schema| Some(schema.get(key)?.as_str()?.to_owned()));
        let (title, description) = (text("title"), text("description"));
        Shape { title, description, variants: alternatives.iter().map(|schemas| self.variant(schemas)).collect() }
    }

    fn expand(&mut self, schema: &'a Value, depth: usize) -> Alternatives<'a> {
        if *schema == Value::Bool(false) {
            return Vec::new();
        }
        let mut all = vec![vec![schema]];
        self.expansions += 1;
        if depth > MAX_REFERENCE_DEPTH || self.expansions > MAX_EXPANSIONS {
            return all;
        }
        let list = |keyword| schema.get(keyword).and_then(Value::as_array);
        let target = references::target(self.root, schema);
        for part in target.into_iter().chain(list("allOf").into_iter().flatten()) {
            all = product(all, &self.expand(part, depth + 1));
        }
        for branches in [list("anyOf"), list("oneOf")].into_iter().flatten() {
            let union: Vec<_> = branches.iter().flat_map(|branch| self.expand(branch, depth + 1)).collect();
            all = product(all, &union);
        }
        all
    }

    fn variant(&mut self, schemas: &[&'a Value]) -> Variant {
        let each = |keyword: &'static str| schemas.iter().filter_map(move |schema| schema.get(keyword));
        let mut variant = Variant::any();

        let choices =
            each("const").map(std::slice::from_ref).chain(each("enum").filter_map(|e| Some(&e.as_array()?[..])));
        variant.choices = choices.min_by_key(|choices| choices.len()).map(<[Value]>::to_vec);
        let choice_types = variant.choices.iter().map(|choices| Types::union(choices.iter().map(Types::of)));
        variant.types =
            Types(each("type").map(Types::named).chain(choice_types).fold(Types::ALL.0, |all, t| all & t.0));
        variant.format = each("format").find_map(Value::as_str).map(str::to_owned);

        let required: rustc_hash::FxHashSet<_> =
            each("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
        let declared =
            each("properties").filter_map(Value::as_object).flat_map(|members| members.keys().map(String::as_str));
        let only_required = each("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str);
        let mut seen = rustc_hash::FxHashSet::default();
        for name in declared.chain(only_required).filter(|&name| seen.insert(name)) {
            let shape = self.intern(each("properties").filter_map(|members| members.get(name)).collect());
            variant.properties.push(Property { name: name.to_owned(), shape, required: required.contains(name) });
        }
        if each("patternProperties").next().is_none() {
            let others: Vec<_> = each("additionalProperties").collect();
            variant.other_members = (!others.contains(&&Value::Bool(false))).then(|| self.intern(others));
        }
        // Schemas often leave out `"type": "object"`, and mean it all the same.
        if variant.types == Types::ALL && !variant.properties.is_empty() {
            variant.types = Types::OBJECT;
        }

        let tuple = each("prefixItems").chain(each("items")).find_map(Value::as_array);
        variant.prefix_items = tuple.into_iter().flatten().map(|item| self.intern(vec![item])).collect();
        variant.items = self.intern(each("items").filter(|items| !items.is_array()).collect());
        variant
    }
}

fn product<'a>(left: Alternatives<'a>, right: &Alternatives<'a>) -> Alternatives<'a> {
    if left.len() * right.len() > MAX_VARIANTS {
        return left;
    }
    left.iter().flat_map(|a| right.iter().map(move |b| [a.as_slice(), b].concat())).collect()
}
