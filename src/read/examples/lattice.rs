//! The candidates of one document, as runs of items whose features add up.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::symbols::{Symbol, mix};

/// The bags of an item: for a candidate that starts with it, ends with it, and holds it.
pub(super) const BAGS_PER_ITEM: usize = 3;

/// A run's score is a sum over its items, so all runs are scored without listing their features.
#[derive(Clone, Default)]
pub(super) struct Lattice {
    pub features: Vec<Symbol>,
    /// Where each bag ends in `features`.
    pub ends: Vec<u32>,
    /// The line of each item.
    pub lines: Vec<u32>,
}

impl Lattice {
    /// Adds the feature that `name` and `values` make together to the open bag.
    #[inline]
    pub fn add<const N: usize>(&mut self, name: &str, values: [Symbol; N]) {
        let name = name.bytes().fold(0, |hash: Symbol, byte| hash.wrapping_mul(131).wrapping_add(byte.into()));
        self.features.push(values.into_iter().fold(name, mix));
    }

    /// Adds a feature in several copies, so that a few examples give it more weight, and dropout seldom hides it all.
    pub fn add_strong(&mut self, name: &str, value: Symbol) {
        (0..4).for_each(|copy| self.add(name, [copy, value]));
    }

    pub fn close_bag(&mut self) {
        self.ends.push(self.features.len() as u32);
    }

    pub fn bag(&self, index: usize) -> &[Symbol] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.features[start as usize..self.ends[index] as usize]
    }

    /// Numbers the features of all `lattices` from `first`. Returns their ids, and how many lattices hold each.
    pub fn number_features(lattices: &mut [Self], first: usize) -> (FxHashMap<Symbol, u32>, Vec<u32>) {
        let mut ids = FxHashMap::default();
        let (mut spread, mut last_seen) = (vec![0; first], vec![0; first]);
        for (lattice, number) in lattices.iter_mut().zip(1u32..) {
            lattice.rename(|feature| {
                let id = *ids.entry(feature).or_insert_with(|| {
                    spread.push(0);
                    last_seen.push(0);
                    spread.len() as u32 - 1
                });
                spread[id as usize] += u32::from(std::mem::replace(&mut last_seen[id as usize], number) != number);
                Some(id)
            });
        }
        (ids, spread)
    }

    /// Replaces each feature by what `rename` gives, and drops those that it gives nothing for.
    pub fn rename(&mut self, mut rename: impl FnMut(Symbol) -> Option<Symbol>) {
        let (mut read, mut written) = (0, 0);
        for end in &mut self.ends {
            for index in read..*end as usize {
                if let Some(feature) = rename(self.features[index]) {
                    self.features[written] = feature;
                    written += 1;
                }
            }
            read = std::mem::replace(end, written as u32) as usize;
        }
        self.features.truncate(written);
    }
}

/// What a field's value may be.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Candidate {
    /// A run of items.
    Run(Range<usize>),
    /// The document has no value for the field.
    Absent,
    /// It has one that no run spells.
    Unlisted,
}

impl Candidate {
    pub fn run(&self) -> Option<&Range<usize>> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }
}
