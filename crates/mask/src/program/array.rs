//! An array shape, ready to run.

use smallvec::{SmallVec, smallvec};

use super::{Cost, IMPOSSIBLE, Program, add};
use crate::algebra::{Arena, ArrayShape, Contains, Failure, NodeId, Origin};
use crate::error::TooComplex;
use crate::text::UNBOUNDED;

const MAX_COUNTERS: usize = 4;
const MAX_SEARCH: u64 = 200_000;

/// How many items have met each `contains`, counted no further than matters.
pub(crate) type Counts = [u16; MAX_COUNTERS];

pub(crate) struct Array {
    /// For each place of the tuple and then for all later ones, the item's node by the set of `contains` that it meets.
    items: SmallVec<[NodeId; 2]>,
    tuple_length: usize,
    min: u32,
    max: u32,
    contains: Vec<Contains>,
    pub unique: Option<Origin>,
    pub cost: Cost,
}

impl Array {
    pub(super) fn new(arena: &mut Arena, shape: &ArrayShape) -> Result<Self, Failure> {
        let (min, max, unique) = (shape.min, shape.max, shape.unique.filter(|_| shape.max > 1));
        let contains = shape.contains.clone();
        let mut array = Self {
            items: SmallVec::new(),
            tuple_length: shape.prefix.len(),
            min,
            max,
            contains,
            unique,
            cost: IMPOSSIBLE,
        };
        if let Some(last) = array.contains.last() {
            let states =
                array.contains.iter().fold(1, |all: u64, one| all.saturating_mul(2 * (u64::from(ceiling(one)) + 1)));
            if array.contains.len() > MAX_COUNTERS || states.saturating_mul(array.horizon()) > MAX_SEARCH {
                return Err(Failure::new(last.origin, TooComplex("it counts too many items, or in too many ways")));
            }
            arena.origin = last.origin;
        }
        for place in 0..=array.tuple_length {
            for met in 0..array.variants() {
                let (mut wanted, mut unwanted): (SmallVec<[_; 5]>, SmallVec<[_; 4]>) =
                    (smallvec![shape.item(place)], smallvec![]);
                for (bit, contains) in array.contains.iter().enumerate() {
                    match (met >> bit & 1 != 0, place >= contains.from) {
                        (true, true) => wanted.push(contains.value),
                        (true, false) => wanted.push(NodeId::NEVER),
                        (false, true) if contains.max != UNBOUNDED => unwanted.push(contains.value),
                        (false, _) => {}
                    }
                }
                array.items.push(if array.contains.is_empty() { wanted[0] } else { arena.meet(&wanted, &unwanted) });
            }
        }
        Ok(array)
    }

    pub(super) fn children(&self) -> impl Iterator<Item = NodeId> {
        self.items.iter().copied()
    }

    pub fn is_counting(&self) -> bool {
        !self.contains.is_empty()
    }

    fn variants(&self) -> usize {
        1 << self.contains.len()
    }

    /// No shortest completion is longer than this.
    fn horizon(&self) -> u64 {
        self.contains.iter().map(|contains| u64::from(contains.min)).sum::<u64>()
            + u64::from(self.min).max(self.tuple_length as u64)
    }

    pub fn item(&self, index: u32) -> NodeId {
        self.items[(index as usize).min(self.tuple_length) * self.variants()]
    }

    /// The ways to fill `index`: the item's node, and the counts after it.
    pub fn choices(&self, index: u32, counts: Counts) -> impl Iterator<Item = (NodeId, Counts)> {
        let first = (index as usize).min(self.tuple_length) * self.variants();
        let variants = if index < self.max { self.variants() } else { 0 };
        (0..variants).filter_map(move |met| {
            let mut counts = counts;
            for (bit, contains) in self.contains.iter().enumerate().filter(|(bit, _)| met >> bit & 1 != 0) {
                if u32::from(counts[bit]) >= ceiling(contains) {
                    return None;
                }
                counts[bit] += 1;
            }
            Some((self.items[first + met], counts))
        })
    }

    pub fn may_end(&self, length: u32, counts: Counts) -> bool {
        length >= self.min && self.contains.iter().zip(counts).all(|(contains, count)| u32::from(count) >= contains.min)
    }

    /// The cost of the items still needed after `length` of them.
    pub fn rest_cost(&self, length: u32, counts: Counts, costs: &[Cost]) -> Cost {
        let with_comma = |item: NodeId| add(1, costs[item.index()], 1);
        if self.may_end(length, counts) {
            return 0;
        }
        if self.contains.is_empty() {
            let tuple_end = self.min.min(self.tuple_length as u32);
            let tuple = (length..tuple_end).fold(0, |sum, index| add(sum, with_comma(self.item(index)), 1));
            return add(tuple, with_comma(self.item(UNBOUNDED)), (self.min - length.max(tuple_end)).into());
        }
        let (mut best, mut level) = (IMPOSSIBLE, vec![(counts, 0)]);
        for index in (length..self.max).take(self.horizon() as usize) {
            let steps = level.iter().flat_map(|&(counts, sum)| {
                self.choices(index, counts).map(move |(item, counts)| (counts, add(sum, with_comma(item), 1)))
            });
            level = steps.filter(|step| step.1 < best).collect();
            level.sort_unstable();
            level.dedup_by_key(|step| step.0);
            best =
                level.iter().filter(|step| self.may_end(index + 1, step.0)).fold(best, |best, step| best.min(step.1));
        }
        best
    }

    pub(super) fn settle(&mut self, costs: &[Cost]) -> Cost {
        self.cost = add(2, self.rest_cost(0, Counts::default(), costs), 1);
        self.cost
    }

    /// Uniqueness is enforced where the values left for the next item can be worked out, and never run out too soon.
    pub(super) fn check_unique(&self, program: &Program) -> Result<(), Failure> {
        let Some(origin) = self.unique.filter(|_| self.cost != IMPOSSIBLE) else { return Ok(()) };
        let refuse = |reason| Err(Failure::new(origin, TooComplex(reason)));
        if !self.contains.is_empty() {
            return refuse("it is combined with a count of matching items");
        }
        for (place, node) in self.children().map(|item| program.node(item)).enumerate() {
            if !node.arrays.is_empty() || !node.objects.is_empty() {
                return refuse("the items may be arrays or objects");
            }
            let is_last = place == self.tuple_length;
            let needed = u64::from(if is_last { self.min } else { place as u32 + 1 });
            if place < self.min as usize && node.scalars.count_at_least(needed) < needed {
                return refuse("the items may run out of distinct values");
            }
        }
        Ok(())
    }
}

/// The count past which nothing changes, or nothing is allowed.
fn ceiling(contains: &Contains) -> u32 {
    if contains.max == UNBOUNDED { contains.min } else { contains.max }
}
