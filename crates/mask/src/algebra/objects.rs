//! Object shapes, and their intersection and difference.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Arena, NameId, NodeId, Origin};
use crate::error::TooComplex;
use crate::text::{Language, UNBOUNDED};

const MAX_WITNESSES: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct ObjectShape {
    /// Sorted by name id. A name that must be absent has the value `NEVER`.
    pub properties: Vec<Property>,
    /// A partition of the other names.
    pub regions: SmallVec<[Region; 1]>,
    /// For each, at least one of the other names is in the region, with such a value. They come of negating regions.
    pub witnesses: Vec<(Region, Origin)>,
    pub min: u32,
    pub max: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Property {
    pub name: NameId,
    pub value: NodeId,
    pub required: bool,
    pub place: Option<Place>,
}

/// Where a name stands: in which `properties` keyword, and at which rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub list: u32,
    pub rank: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub names: Arc<Language>,
    pub value: NodeId,
}

impl Region {
    fn implies(&self, other: &Self) -> bool {
        (other.names.is_any() || self.names.is_same(&other.names)) && [self.value, NodeId::ANY].contains(&other.value)
    }
}

impl ObjectShape {
    /// Any object. `strings` is the language of all strings.
    pub fn open(strings: &Arc<Language>) -> Self {
        let regions = smallvec![Region { names: strings.clone(), value: NodeId::ANY }];
        Self { properties: Vec::new(), regions, witnesses: Vec::new(), min: 0, max: UNBOUNDED }
    }

    pub fn position(&self, name: NameId) -> Result<usize, usize> {
        self.properties.binary_search_by_key(&name, |property| property.name)
    }

    /// What the regions say of a name.
    pub fn region_value(&self, name: &str) -> NodeId {
        self.regions.iter().find(|region| region.names.contains(name)).map_or(NodeId::NEVER, |region| region.value)
    }

    /// False only if the shape certainly has no member.
    fn is_plausible(&self) -> bool {
        let closed = self.regions.iter().all(|region| region.value == NodeId::NEVER);
        let required = self.properties.iter().filter(|property| property.required);
        self.min.max(required.clone().count() as u32) <= self.max
            && required.clone().all(|property| property.value != NodeId::NEVER)
            && (!closed || self.witnesses.is_empty())
    }
}

impl Arena {
    /// What `shape` says of a name, declared or not.
    pub fn property(&self, shape: &ObjectShape, name: NameId) -> Property {
        match shape.position(name) {
            Ok(index) => shape.properties[index],
            Err(_) => Property { name, value: shape.region_value(self.name(name)), required: false, place: None },
        }
    }

    pub(super) fn objects_are_disjoint(&mut self, a: &ObjectShape, b: &ObjectShape) -> bool {
        if a.min.max(b.min) > a.max.min(b.max) {
            return true;
        }
        if self.spend(1 + (a.properties.len() + b.properties.len()) / 8).is_err() {
            return false;
        }
        let mut pairs = SmallVec::<[(NodeId, NodeId); 16]>::new();
        for (one, other) in [(a, b), (b, a)] {
            for property in one.properties.iter().filter(|property| property.required) {
                match self.property(other, property.name).value {
                    NodeId::NEVER => return true,
                    value => pairs.push((property.value, value)),
                }
            }
        }
        pairs.into_iter().any(|(a, b)| self.are_disjoint(a, b))
    }

    /// The same set as `shape`, in pieces that declare all of `other`'s names. A newly declared name may be a witness.
    fn declaring(&mut self, shape: &ObjectShape, other: &ObjectShape) -> Result<Vec<ObjectShape>, TooComplex> {
        self.spend(8 + (shape.properties.len() + other.properties.len()) / 2)?;
        let added = other.properties.iter().map(|property| property.name).filter(|&name| shape.position(name).is_err());
        let mut declared = shape.clone();
        declared.properties.extend(added.clone().map(|name| self.property(shape, name)));
        declared.properties.sort_by_key(|property| property.name);
        let mut pieces = vec![ObjectShape { witnesses: Vec::new(), ..declared }];
        for entry @ (witness, _) in &shape.witnesses {
            for mut rest in std::mem::take(&mut pieces) {
                for name in added.clone() {
                    let Ok(index) = rest.position(name) else { continue };
                    let before = rest.properties[index];
                    if witness.names.contains(self.name(name)) && !self.are_disjoint(before.value, witness.value) {
                        self.spend(8 + rest.properties.len())?;
                        let mut piece = rest.clone();
                        piece.properties[index] =
                            Property { value: self.both(before.value, witness.value), required: true, ..before };
                        pieces.push(piece);
                        rest.properties[index].value = self.difference(before.value, witness.value);
                    }
                }
                rest.witnesses.push(entry.clone());
                pieces.push(rest);
            }
            pieces.retain(ObjectShape::is_plausible);
        }
        Ok(pieces)
    }

    /// The partition that refines both.
    pub fn intersect_regions(&mut self, a: &[Region], b: &[Region]) -> Result<SmallVec<[Region; 1]>, TooComplex> {
        let mut regions = SmallVec::new();
        for x in a {
            for y in b {
                self.spend(1 + x.names.dfa().size().min(y.names.dfa().size()))?;
                if let Some(names) = x.names.intersect(&y.names)? {
                    regions.push(Region { names, value: self.both(x.value, y.value) });
                }
            }
        }
        Ok(regions)
    }

    pub(super) fn intersect_objects(
        &mut self,
        a: &ObjectShape,
        b: &ObjectShape,
    ) -> Result<Vec<ObjectShape>, TooComplex> {
        let mut shapes = Vec::new();
        if self.objects_are_disjoint(a, b) {
            return Ok(shapes);
        }
        let regions = self.intersect_regions(&a.regions, &b.regions)?;
        let rights = self.declaring(b, a)?;
        for left in self.declaring(a, b)? {
            for right in &rights {
                self.spend(left.properties.len())?;
                let pairs = left.properties.iter().zip(&right.properties);
                let properties = pairs.map(|(x, y)| Property {
                    name: x.name,
                    value: self.both(x.value, y.value),
                    required: x.required || y.required,
                    // Two lists that both hold a name need not agree on where it goes.
                    place: if x.place == y.place { x.place } else { x.place.xor(y.place) },
                });
                let (min, max) = (a.min.max(b.min), a.max.min(b.max));
                let shape = ObjectShape {
                    properties: properties.collect(),
                    regions: regions.clone(),
                    witnesses: left.witnesses.clone(),
                    min,
                    max,
                };
                if shape.is_plausible() {
                    shapes.push(right.witnesses.iter().cloned().try_fold(shape, with_witness)?);
                }
            }
        }
        shapes.retain(ObjectShape::is_plausible);
        Ok(shapes)
    }

    /// One piece for each way to break `b`, each keeping the constraints before it.
    pub(super) fn subtract_objects(
        &mut self,
        a: &ObjectShape,
        b: &ObjectShape,
    ) -> Result<Vec<ObjectShape>, TooComplex> {
        let mut pieces = Vec::new();
        for within in self.declaring(a, b)? {
            if within.is_plausible() {
                self.break_off(within, b, &mut pieces)?;
            }
        }
        pieces.retain(ObjectShape::is_plausible);
        Ok(pieces)
    }

    fn break_off(
        &mut self,
        mut within: ObjectShape,
        b: &ObjectShape,
        pieces: &mut Vec<ObjectShape>,
    ) -> Result<(), TooComplex> {
        if self.objects_are_disjoint(&within, b) {
            pieces.push(within);
            return Ok(());
        }
        for index in 0..within.properties.len() {
            let ours = within.properties[index];
            let theirs = self.property(b, ours.name);
            // A name that `b` requires breaks it by being absent too.
            let required = ours.required || !theirs.required;
            let value = self.difference(ours.value, theirs.value);
            if value != NodeId::NEVER || !required {
                self.spend(8 + within.properties.len())?;
                let mut piece = within.clone();
                piece.properties[index] = Property { value, required, ..ours };
                pieces.push(piece);
                let value = if value == ours.value { NodeId::NEVER } else { self.both(ours.value, theirs.value) };
                within.properties[index] = Property { value, required: ours.required || theirs.required, ..ours };
            }
        }
        if !within.is_plausible() {
            return Ok(());
        }
        if b.min > within.min {
            pieces.push(ObjectShape { max: within.max.min(b.min - 1), ..within.clone() });
        }
        if b.max < within.max {
            pieces.push(ObjectShape { min: within.min.max(b.max + 1), ..within.clone() });
        }
        for theirs in b.regions.iter().filter(|region| region.value != NodeId::ANY) {
            let mut can_stray = false;
            for ours in &within.regions {
                can_stray = can_stray
                    || (self.difference(ours.value, theirs.value) != NodeId::NEVER
                        && ours.names.intersect(&theirs.names)?.is_some());
            }
            if can_stray {
                let stray = Region { names: theirs.names.clone(), value: self.not(theirs.value) };
                pieces.push(with_witness(within.clone(), (stray, self.origin))?);
            }
        }
        for (witness, _) in &b.witnesses {
            let mut within = within.clone();
            for property in within.properties.iter_mut().filter(|property| b.position(property.name).is_err()) {
                if witness.names.contains(self.name(property.name)) {
                    property.value = self.difference(property.value, witness.value);
                }
            }
            let others = self.any_string().subtract(&witness.names)?;
            let mut unwitnessed: Vec<_> =
                others.into_iter().map(|names| Region { names, value: NodeId::ANY }).collect();
            unwitnessed.push(Region { names: witness.names.clone(), value: self.not(witness.value) });
            within.regions = self.intersect_regions(&within.regions, &unwitnessed)?;
            pieces.push(within);
        }
        Ok(())
    }
}

fn with_witness(mut shape: ObjectShape, witness: (Region, Origin)) -> Result<ObjectShape, TooComplex> {
    if !shape.witnesses.iter().any(|known| known.0.implies(&witness.0)) {
        shape.witnesses.retain(|known| !witness.0.implies(&known.0));
        shape.witnesses.push(witness);
    }
    if shape.witnesses.len() > MAX_WITNESSES {
        Err(TooComplex("it asks for too many different undeclared properties at once"))
    } else {
        Ok(shape)
    }
}
