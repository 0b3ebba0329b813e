//! Array shapes, and their intersection and difference.

use super::{Arena, NodeId, Origin};
use crate::error::TooComplex;
use crate::text::UNBOUNDED;

#[derive(Clone, Debug)]
pub(crate) struct ArrayShape {
    pub prefix: Vec<NodeId>,
    pub rest: NodeId,
    pub min: u32,
    pub max: u32,
    pub unique: Option<Origin>,
    pub contains: Vec<Contains>,
}

/// Between `min` and `max` of the items from index `from` on are in `value`. `from` is within the prefix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contains {
    pub value: NodeId,
    pub from: usize,
    pub min: u32,
    pub max: u32,
    pub origin: Origin,
}

impl Contains {
    fn implies(&self, other: &Self) -> bool {
        (self.value, self.from) == (other.value, other.from) && self.min >= other.min && self.max <= other.max
    }
}

impl ArrayShape {
    pub fn any() -> Self {
        Self { prefix: Vec::new(), rest: NodeId::ANY, min: 0, max: UNBOUNDED, unique: None, contains: Vec::new() }
    }

    pub fn item(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }

    fn with_contains(mut self, contains: Contains) -> Self {
        if !self.contains.iter().any(|known| known.implies(&contains)) {
            self.contains.push(contains);
        }
        self
    }
}

impl Arena {
    pub(super) fn arrays_are_disjoint(&mut self, a: &ArrayShape, b: &ArrayShape) -> bool {
        let min = a.min.max(b.min);
        let distinct_places = a.prefix.len().max(b.prefix.len()) + 1;
        self.spend(1).is_ok()
            && (min > a.max.min(b.max)
                || (0..distinct_places.min(min as usize)).any(|index| self.are_disjoint(a.item(index), b.item(index))))
    }

    pub(super) fn intersect_arrays(&mut self, a: &ArrayShape, b: &ArrayShape) -> Result<Vec<ArrayShape>, TooComplex> {
        let length = a.prefix.len().max(b.prefix.len());
        self.spend(8 + length)?;
        if self.arrays_are_disjoint(a, b) {
            return Ok(Vec::new());
        }
        let shape = ArrayShape {
            prefix: (0..length).map(|index| self.both(a.item(index), b.item(index))).collect(),
            rest: self.both(a.rest, b.rest),
            min: a.min.max(b.min),
            max: a.max.min(b.max),
            unique: a.unique.or(b.unique),
            contains: a.contains.clone(),
        };
        Ok(vec![b.contains.iter().fold(shape, |shape, &contains| shape.with_contains(contains))])
    }

    /// One piece for each way to break `b`, each keeping the constraints before it.
    pub(super) fn subtract_arrays(&mut self, a: &ArrayShape, b: &ArrayShape) -> Result<Vec<ArrayShape>, TooComplex> {
        let length = a.prefix.len().max(b.prefix.len());
        self.spend(8 + length * length)?;
        let mut pieces = Vec::new();
        if b.min > 0 {
            pieces.push(ArrayShape { max: a.max.min(b.min - 1), ..a.clone() });
        }
        if b.max != UNBOUNDED {
            pieces.push(ArrayShape { min: a.min.max(b.max + 1), ..a.clone() });
        }
        let mut within = ArrayShape { min: a.min.max(b.min), max: a.max.min(b.max), ..a.clone() };
        within.prefix.resize(length, a.rest);
        for index in 0..length {
            let mut piece = ArrayShape { min: within.min.max(index as u32 + 1), ..within.clone() };
            piece.prefix[index] = self.difference(a.item(index), b.item(index));
            if piece.prefix[index] != NodeId::NEVER {
                pieces.push(piece);
                within.prefix[index] = self.both(a.item(index), b.item(index));
            }
        }
        let stray = self.difference(a.rest, b.rest);
        if stray != NodeId::NEVER {
            let mut piece = ArrayShape { min: within.min.max(length as u32 + 1), ..within.clone() };
            if stray != a.rest {
                let value = self.not(b.rest);
                piece =
                    piece.with_contains(Contains { value, from: length, min: 1, max: UNBOUNDED, origin: self.origin });
            }
            pieces.push(piece);
            within.rest = self.both(a.rest, b.rest);
        }
        for wanted in b.contains.iter().filter(|wanted| !a.contains.iter().any(|known| known.implies(wanted))) {
            let counted =
                |min, max| within.clone().with_contains(Contains { min, max, origin: self.origin, ..*wanted });
            pieces.extend((wanted.max != UNBOUNDED).then(|| counted(wanted.max + 1, UNBOUNDED)));
            pieces.extend((wanted.min > 1).then(|| counted(0, wanted.min - 1)));
            if wanted.min == 1 {
                let mut piece = within.clone();
                for item in piece.prefix[wanted.from..].iter_mut().chain([&mut piece.rest]) {
                    *item = self.difference(*item, wanted.value);
                }
                pieces.push(piece);
            }
        }
        let may_repeat = within.max > 1 && (length > 1 || !self.are_disjoint(a.rest, b.rest));
        if b.unique.is_some() && a.unique.is_none() && may_repeat {
            return Err(TooComplex("it negates `uniqueItems`"));
        }
        pieces.retain(|piece| piece.min <= piece.max);
        Ok(pieces)
    }
}
