//! The set operations on resolved nodes, type by type.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Arena, MAX_DEPTH, NodeId, Scalars, TOO_MANY_ALTERNATIVES, Union};
use crate::error::TooComplex;

/// The most shapes of one type that an intersection or a difference may leave.
const MAX_ALTERNATIVES: usize = 1024;

impl Arena {
    pub(super) fn unite(&mut self, options: &[Arc<Union>]) -> Result<Union, TooComplex> {
        fn distinct<'a, T: 'a>(any: &Arc<T>, shapes: impl Iterator<Item = &'a Arc<T>>) -> SmallVec<[Arc<T>; 1]> {
            let mut met = rustc_hash::FxHashSet::default();
            let shapes = shapes.filter(|shape| met.insert(Arc::as_ptr(shape))).cloned().collect();
            if met.contains(&Arc::as_ptr(any)) { smallvec![any.clone()] } else { shapes }
        }
        let union = Union {
            scalars: Scalars::union(options.iter().map(|option| &option.scalars)),
            arrays: distinct(&self.any.arrays[0], options.iter().flat_map(|option| &option.arrays)),
            objects: distinct(&self.any.objects[0], options.iter().flat_map(|option| &option.objects)),
        };
        let shapes = union.arrays.len() + union.objects.len();
        self.spend(shapes + union.scalars.literal_values().len() + union.scalars.numbers.len())?;
        if shapes > 4 * MAX_ALTERNATIVES { Err(TOO_MANY_ALTERNATIVES) } else { Ok(union) }
    }

    pub(super) fn intersect(&mut self, a: &Union, b: &Union) -> Result<Union, TooComplex> {
        self.spend(a.scalars.effort(&b.scalars) + b.scalars.literal_values().len())?;
        let any = self.any.clone();
        Ok(Union {
            scalars: a.scalars.intersect(&b.scalars)?,
            arrays: self.pairs(&a.arrays, &b.arrays, &any.arrays[0], Self::intersect_arrays)?,
            objects: self.pairs(&a.objects, &b.objects, &any.objects[0], Self::intersect_objects)?,
        })
    }

    fn pairs<T>(
        &mut self,
        left: &[Arc<T>],
        right: &[Arc<T>],
        any: &Arc<T>,
        intersect: fn(&mut Self, &T, &T) -> Result<Vec<T>, TooComplex>,
    ) -> Result<SmallVec<[Arc<T>; 1]>, TooComplex> {
        let mut shapes = SmallVec::new();
        for a in left {
            for b in right {
                if Arc::ptr_eq(a, any) || Arc::ptr_eq(a, b) {
                    shapes.push(b.clone());
                } else if Arc::ptr_eq(b, any) {
                    shapes.push(a.clone());
                } else {
                    shapes.extend(intersect(self, a, b)?.into_iter().map(Arc::new));
                }
                if shapes.len() > MAX_ALTERNATIVES.max(left.len()).max(right.len()) {
                    return Err(TOO_MANY_ALTERNATIVES);
                }
            }
        }
        Ok(shapes)
    }

    pub(super) fn subtract(&mut self, a: &Union, b: &Union) -> Result<Union, TooComplex> {
        self.spend(
            1 + a.scalars.effort(&b.scalars) + a.scalars.transitions() * usize::from(b.scalars.literals.is_some()),
        )?;
        Ok(Union {
            scalars: a.scalars.subtract(&b.scalars)?,
            arrays: self.remove(&a.arrays, &b.arrays, Self::arrays_are_disjoint, Self::subtract_arrays)?,
            objects: self.remove(&a.objects, &b.objects, Self::objects_are_disjoint, Self::subtract_objects)?,
        })
    }

    fn remove<T>(
        &mut self,
        from: &[Arc<T>],
        taken: &[Arc<T>],
        are_disjoint: fn(&mut Self, &T, &T) -> bool,
        subtract: fn(&mut Self, &T, &T) -> Result<Vec<T>, TooComplex>,
    ) -> Result<SmallVec<[Arc<T>; 1]>, TooComplex> {
        let mut shapes: SmallVec<_> = from.iter().cloned().collect();
        for b in taken {
            for a in std::mem::take(&mut shapes).into_iter().filter(|a| !Arc::ptr_eq(a, b)) {
                self.spend(1)?;
                if are_disjoint(self, &a, b) {
                    shapes.push(a);
                } else {
                    shapes.extend(subtract(self, &a, b)?.into_iter().map(Arc::new));
                }
                if shapes.len() > MAX_ALTERNATIVES.max(from.len()) {
                    return Err(TOO_MANY_ALTERNATIVES);
                }
            }
        }
        Ok(shapes)
    }

    /// `a` without `b`; `NEVER` if that is plainly empty.
    pub(super) fn difference(&mut self, a: NodeId, b: NodeId) -> NodeId {
        if a == b || b == NodeId::ANY {
            return NodeId::NEVER;
        }
        if self.are_disjoint(a, b) {
            return a;
        }
        let rest = self.meet(&[a], &[b]);
        if self.resolve(rest).is_ok_and(|union| union.is_empty()) { NodeId::NEVER } else { rest }
    }

    /// True only if no value is in both. It prunes early; what it misses is found when the program is built.
    pub(super) fn are_disjoint(&mut self, a: NodeId, b: NodeId) -> bool {
        if a == NodeId::NEVER || b == NodeId::NEVER {
            return true;
        }
        if a == b || a == NodeId::ANY || b == NodeId::ANY || self.depth >= MAX_DEPTH {
            return false;
        }
        let key = (a.min(b), a.max(b));
        if let Some(&known) = self.known_disjoint.get(&key) {
            return known;
        }
        let (Ok(a), Ok(b)) = (self.resolve(a), self.resolve(b)) else { return false };
        self.known_disjoint.insert(key, false);
        self.depth += 1;
        let disjoint = self.spend(1 + a.scalars.effort(&b.scalars)).is_ok()
            && a.scalars.intersect(&b.scalars).is_ok_and(|common| common.is_empty())
            && a.arrays.iter().all(|x| b.arrays.iter().all(|y| self.arrays_are_disjoint(x, y)))
            && a.objects.iter().all(|x| b.objects.iter().all(|y| self.objects_are_disjoint(x, y)));
        self.depth -= 1;
        self.known_disjoint.insert(key, disjoint);
        disjoint
    }
}
