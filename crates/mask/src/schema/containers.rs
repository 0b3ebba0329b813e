//! The keywords for arrays and objects.

use std::sync::Arc;

use serde_json::Value;
use smallvec::SmallVec;

use super::Lowering;
use super::keywords::{Fault, Keywords};
use crate::algebra::{ArrayShape, Contains, NodeId, ObjectShape, Place, Property, Region, Union};
use crate::error::TooComplex;
use crate::text::{Language, UNBOUNDED};

const MAX_REGIONS: usize = 256;

pub(super) type Regions = SmallVec<[Region; 1]>;

impl<'a> Lowering<'a, '_> {
    pub(super) fn array(&mut self, keywords: &Keywords<'a>) -> Result<Option<Arc<ArrayShape>>, Fault> {
        let (tuple, later) = keywords.item_keywords();
        let (min, max) = keywords.bounds("minItems", "maxItems")?;
        let unique = keywords.read("uniqueItems", "true or false", Value::as_bool)? == Some(true) && max > 1;
        let mut shape = ArrayShape {
            prefix: self.children(keywords, tuple)?,
            rest: self.optional_child(keywords, later)?,
            min,
            max,
            unique: unique.then(|| keywords.origin("uniqueItems")),
            contains: Vec::new(),
        };
        if let Some(schema) = keywords.get("contains") {
            let (min, max) =
                (keywords.count("minContains")?.unwrap_or(1), keywords.count("maxContains")?.unwrap_or(UNBOUNDED));
            let value = self.child(keywords, "contains", schema)?;
            let counted = Contains { value, from: 0, min, max, origin: keywords.origin("contains") };
            // An upper bound negates its schema, which is another node if a keyword within is omitted.
            let capped = if max == UNBOUNDED { value } else { self.negated_child(keywords, "contains", schema)? };
            if capped != value {
                shape.contains =
                    vec![Contains { max: UNBOUNDED, ..counted }, Contains { value: capped, min: 0, ..counted }];
            } else if (min, max) != (0, UNBOUNDED) {
                shape.contains.push(counted);
            }
        }
        Ok((min <= max).then(|| Arc::new(shape)))
    }

    pub(super) fn object(&mut self, keywords: &Keywords<'a>) -> Result<Option<Arc<ObjectShape>>, Fault> {
        let mut shape = ObjectShape::open(self.arena.any_string());
        (shape.min, shape.max) = keywords.bounds("minProperties", "maxProperties")?;
        let mut patterns = Vec::new();
        for (source, schema) in keywords.members("patternProperties")? {
            let (names, value) = (self.pattern(source), self.child(keywords, "patternProperties", schema)?);
            let names = self.attempt(keywords.origin("patternProperties"), names).flatten();
            patterns.extend(names.map(|names| Region { names, value }));
        }
        let additional = self.optional_child(keywords, "additionalProperties")?;
        shape.regions[0].value = additional;
        if !patterns.is_empty() {
            self.arena.origin = keywords.origin("patternProperties");
            let regions = self.partition(&patterns, additional);
            shape.regions = self.attempt(keywords.origin("patternProperties"), regions).unwrap_or(shape.regions);
        }

        self.property_lists += 1;
        let list = self.property_lists;
        for (rank, (name, schema)) in keywords.members("properties")?.enumerate() {
            let mut value = self.child(keywords, "properties", schema)?;
            for pattern in patterns.iter().filter(|pattern| pattern.names.contains(name)) {
                self.arena.origin = keywords.origin("patternProperties");
                value = self.arena.both(value, pattern.value);
            }
            let place = Some(Place { list, rank: rank as u32 });
            shape.properties.push(Property { name: self.arena.name_id(name), value, required: false, place });
        }
        shape.properties.sort_unstable_by_key(|property| property.name);
        let required = keywords.list("required")?.unwrap_or_default().iter().map(Value::as_str);
        let required: Option<Vec<_>> = required.collect();
        self.declare(
            &mut shape,
            &required.ok_or_else(|| keywords.invalid("required", "it must list property names"))?,
            true,
        );

        if let Some(schema) = keywords.get("propertyNames") {
            let names = self.child(keywords, "propertyNames", schema)?;
            let restricted = self.restrict_names(&mut shape, names, keywords)?;
            self.attempt(keywords.origin("propertyNames"), restricted);
        }
        Ok((shape.min <= shape.max).then(|| Arc::new(shape)))
    }

    /// Gives each of `names` an entry of its own.
    pub(super) fn declare(&mut self, shape: &mut ObjectShape, names: &[&str], required: bool) {
        let mut added = Vec::new();
        for name in names {
            let name = self.arena.name_id(name);
            match shape.position(name) {
                Ok(index) => shape.properties[index].required |= required,
                Err(_) => added.push(Property { required, ..self.arena.property(shape, name) }),
            }
        }
        if !added.is_empty() {
            shape.properties.append(&mut added);
            shape.properties.sort_by_key(|property| property.name);
            shape.properties.dedup_by_key(|property| property.name);
        }
    }

    /// Splits all names by the `patterns` that they match. Those that match none get `otherwise`.
    pub(super) fn partition(&mut self, patterns: &[Region], otherwise: NodeId) -> Result<Regions, TooComplex> {
        let mut parts: Vec<(Arc<Language>, Option<NodeId>)> = vec![(self.arena.any_string().clone(), None)];
        for pattern in patterns {
            for (names, value) in std::mem::take(&mut parts) {
                self.arena.spend(names.dfa().size())?;
                match names.intersect(&pattern.names)? {
                    Some(common) => {
                        parts.push((common, Some(self.arena.both(value.unwrap_or(NodeId::ANY), pattern.value))));
                        parts.extend(names.subtract(&pattern.names)?.into_iter().map(|rest| (rest, value)));
                    }
                    None => parts.push((names, value)),
                }
            }
            if parts.len() > MAX_REGIONS {
                return Err(TooComplex("its patterns overlap in too many ways"));
            }
        }
        Ok(parts.into_iter().map(|(names, value)| Region { names, value: value.unwrap_or(otherwise) }).collect())
    }

    fn restrict_names(
        &mut self,
        shape: &mut ObjectShape,
        names: NodeId,
        keywords: &Keywords<'a>,
    ) -> Result<Result<(), TooComplex>, Fault> {
        // The names are needed now, so whatever they refer to cannot wait.
        if !self.lower_references(names, keywords.site.depth)? {
            return Ok(Err(TooComplex("it refers to a schema that holds it")));
        }
        self.arena.origin = keywords.origin("propertyNames");
        Ok(self.arena.resolve(names).map_err(|failure| failure.cause).and_then(|names| {
            let listed: Vec<&str> = names.scalars.literal_values().iter().map(|name| &**name).collect();
            self.declare(shape, &listed, false);
            for property in &mut shape.properties {
                if !names.scalars.has_string(self.arena.name(property.name)) {
                    property.value = NodeId::NEVER;
                }
            }
            let open = names.scalars.languages.iter().map(|names| Region { names: names.clone(), value: NodeId::ANY });
            let allowed = self.partition(&open.collect::<Vec<_>>(), NodeId::NEVER)?;
            shape.regions = self.arena.intersect_regions(&shape.regions, &allowed)?;
            Ok(())
        }))
    }

    /// Lowers the references that `node` needs in order to resolve. False if one of them is under way.
    fn lower_references(&mut self, node: NodeId, depth: usize) -> Result<bool, Fault> {
        while let Some(placeholder) = self.arena.first_undefined(node) {
            let Some(index) = self.pending.iter().position(|entry| entry.0 == placeholder) else { return Ok(false) };
            let (_, mut site, origin) = self.pending.remove(index);
            site.depth = depth + 1;
            let meaning = self.schema(site, origin)?;
            self.arena.define(placeholder, meaning);
        }
        Ok(true)
    }

    /// Every value but the objects, and of those the ones in `shape`.
    pub(super) fn if_object(&mut self, shape: ObjectShape) -> NodeId {
        self.arena.given(Union { objects: [Arc::new(shape)].into(), ..Union::clone(&self.arena.any) })
    }

    /// Every value but the objects that have `name`.
    pub(super) fn lacking(&mut self, name: &str) -> NodeId {
        let mut shape = ObjectShape::open(self.arena.any_string());
        self.declare(&mut shape, &[name], false);
        shape.properties[0].value = NodeId::NEVER;
        self.if_object(shape)
    }

    /// The objects that have all of `names`.
    pub(super) fn requiring(&mut self, names: &[&str]) -> NodeId {
        let mut shape = ObjectShape::open(self.arena.any_string());
        self.declare(&mut shape, names, true);
        self.arena.given(Union { objects: [Arc::new(shape)].into(), ..Union::default() })
    }
}
