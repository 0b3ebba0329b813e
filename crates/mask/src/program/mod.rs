//! The immutable result of compiling: every node that a value can reach, with the shapes that have no instance removed.

mod array;
mod object;

use std::sync::{Arc, OnceLock};

pub(super) use array::{Array, Counts};
pub(super) use object::{Keys, Object, Opening};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::algebra::{Arena, Failure, NodeId, Origin, Scalars, Union, WORDS};
use super::bits::byte_set;
use super::error::TooComplex;
use super::machine::{KeyOrder, Whitespace};
use super::number::Prefix;
use super::text::odd_bytes;

const MAX_NODES: usize = 500_000;

/// The length in bytes of a shortest compact instance, or a little more.
pub(super) type Cost = u64;
/// The cost of what has no instance.
pub(super) const IMPOSSIBLE: Cost = Cost::MAX;

/// Adds `count` times `each`. A sum of possible parts stays possible, however large.
pub(super) fn add(sum: Cost, each: Cost, count: u64) -> Cost {
    match count {
        0 => sum,
        _ if sum == IMPOSSIBLE || each == IMPOSSIBLE => IMPOSSIBLE,
        _ => sum.saturating_add(each.saturating_mul(count)).min(1 << 48),
    }
}

#[derive(Default)]
pub(super) struct Node {
    pub scalars: Scalars,
    pub arrays: SmallVec<[u32; 2]>,
    pub objects: SmallVec<[u32; 2]>,
    /// The bytes that start its values, as bits. For numbers it has all that could.
    pub openers: u128,
    /// For the mask's use: where it is the value of an object's last possible member, and of any other.
    pub key_tails: [OnceLock<KeyTails>; 2],
}

/// What tokens may hold after a closing quote, as bits.
pub(super) type Tails = SmallVec<[u32; 8]>;

/// What may follow a key, as far as its value decides that.
pub(super) struct KeyTails {
    /// The vocabulary and the spellings that this holds for.
    pub reader: (u64, Whitespace, KeyOrder),
    pub tails: Tails,
}

impl Node {
    fn find_openers(&self) -> u128 {
        let Scalars { words, numbers, literals, languages } = &self.scalars;
        let kinds = [
            (!self.objects.is_empty(), 1 << b'{'),
            (!self.arrays.is_empty(), 1 << b'['),
            (literals.is_some() || !languages.is_empty(), 1 << b'"'),
            (!numbers.is_empty(), const { byte_set(b"-0123456789") }),
        ];
        let words = WORDS.iter().enumerate().map(|(bit, word)| (words >> bit & 1 != 0, 1 << word[0]));
        kinds.into_iter().chain(words).filter(|kind| kind.0).fold(0, |all, kind| all | kind.1)
    }
}

pub(super) struct Program {
    /// By node id. Those that no value reaches are absent.
    nodes: Vec<Option<Box<Node>>>,
    pub costs: Vec<Cost>,
    pub arrays: Vec<Array>,
    pub objects: Vec<Object>,
    pub root: NodeId,
}

impl Program {
    /// Lists every failure that it can find, so that relaxed mode needs few attempts.
    pub fn build(arena: &mut Arena, root: NodeId) -> Result<Self, Vec<Failure>> {
        let mut program = Self { nodes: Vec::new(), costs: Vec::new(), arrays: Vec::new(), objects: Vec::new(), root };
        let (mut failures, mut shape_ids, mut children_first) = (Vec::new(), FxHashMap::default(), Vec::new());
        let mut pending = vec![(root, false)];
        while let Some((id, is_expanded)) = pending.pop() {
            program.nodes.resize_with(arena.size(), || None);
            if is_expanded {
                children_first.push(id);
            } else if program.nodes[id.index()].is_none() {
                pending.push((id, true));
                let node = arena.resolve(id).and_then(|union| {
                    if arena.size() > MAX_NODES {
                        return Err(Failure::new(arena.origin_of(id), TooComplex("it expands into too many nodes")));
                    }
                    program.add_node(arena, (&union, arena.origin_of(id)), &mut shape_ids, &mut |child| {
                        pending.push((child, false))
                    })
                });
                program.nodes[id.index()] =
                    Some(Box::new(node.map_err(|failure| failures.push(failure)).unwrap_or_default()));
                if arena.is_exhausted() && !failures.is_empty() {
                    break;
                }
            }
        }
        if failures.is_empty() {
            program.settle_costs(&children_first);
            failures.extend(program.arrays.iter().filter_map(|array| array.check_unique(&program).err()));
        }
        if failures.is_empty() { Ok(program) } else { Err(failures) }
    }

    fn add_node(
        &mut self,
        arena: &mut Arena,
        (union, origin): (&Union, Origin),
        shape_ids: &mut FxHashMap<usize, u32>,
        visit: &mut dyn FnMut(NodeId),
    ) -> Result<Node, Failure> {
        let mut node = Node { scalars: union.scalars.clone(), ..Node::default() };
        node.scalars.numbers.retain(|range| range.is_writable());
        if node.scalars.numbers.is_empty() && union.scalars.numbers.iter().any(|range| range.is_out_of_reach()) {
            return Err(Failure::new(origin, TooComplex("its multiples have more digits than a double holds")));
        }
        for shape in &union.arrays {
            let id = *shape_ids.entry(Arc::as_ptr(shape).addr()).or_insert(self.arrays.len() as u32);
            if id as usize == self.arrays.len() {
                let array =
                    Array::new(arena, shape).inspect_err(|_| _ = shape_ids.remove(&Arc::as_ptr(shape).addr()))?;
                array.children().for_each(&mut *visit);
                self.arrays.push(array);
            }
            node.arrays.push(id);
        }
        for shape in &union.objects {
            let id = *shape_ids.entry(Arc::as_ptr(shape).addr()).or_insert(self.objects.len() as u32);
            if id as usize == self.objects.len() {
                let object =
                    Object::new(arena, shape).inspect_err(|_| _ = shape_ids.remove(&Arc::as_ptr(shape).addr()))?;
                object.children().for_each(&mut *visit);
                self.objects.push(object);
            }
            node.objects.push(id);
        }
        Ok(node)
    }

    /// Finds the least fixed point of the costs, which also tells what is satisfiable under recursion.
    fn settle_costs(&mut self, children_first: &[NodeId]) {
        self.costs = vec![IMPOSSIBLE; self.nodes.len()];
        for &id in children_first {
            self.costs[id.index()] = scalar_cost(&self.node(id).scalars);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in children_first {
                let Some(node) = &self.nodes[id.index()] else { continue };
                let arrays = node.arrays.iter().map(|&array| self.arrays[array as usize].settle(&self.costs));
                let objects = node.objects.iter().map(|&object| self.objects[object as usize].settle(&self.costs));
                let least = arrays.chain(objects).min().unwrap_or(IMPOSSIBLE);
                if least < self.costs[id.index()] {
                    self.costs[id.index()] = least;
                    changed = true;
                }
            }
        }
        for node in self.nodes.iter_mut().flatten() {
            node.arrays.retain(|array| self.arrays[*array as usize].cost != IMPOSSIBLE);
            node.objects.retain(|object| self.objects[*object as usize].cost != IMPOSSIBLE);
            node.openers = node.find_openers();
        }
    }

    pub fn node(&self, id: NodeId) -> &Node {
        self.nodes[id.index()].as_deref().expect("the children of a reachable node are reachable")
    }

    pub fn cost(&self, id: NodeId) -> Cost {
        self.costs[id.index()]
    }

    pub fn is_possible(&self, id: NodeId) -> bool {
        self.cost(id) != IMPOSSIBLE
    }

    /// The most that one opening bracket, and that anything else, can add to the cost of closing the text.
    pub fn steepest_steps(&self) -> (Cost, Cost) {
        let children =
            self.arrays.iter().flat_map(Array::children).chain(self.objects.iter().flat_map(Object::children));
        let (mut container, mut scalar) = (0, 0);
        for node in children.map(|child| self.node(child)) {
            let arrays = node.arrays.iter().map(|&array| self.arrays[array as usize].cost);
            let objects = node.objects.iter().map(|&object| self.objects[object as usize].cost);
            container = arrays.chain(objects).fold(container, Cost::max);
        }
        for Scalars { literals, languages, .. } in self.nodes.iter().flatten().map(|node| &node.scalars) {
            let literals = literals.iter().flat_map(|literals| literals.values()).map(|text| spelled_length(text));
            scalar =
                literals.chain(languages.iter().map(|language| language.closing_bytes().1)).fold(scalar, Cost::max);
        }
        let key = self.objects.iter().map(Object::longest_key).max().unwrap_or(0);
        // A number's ending is short, except near extreme bounds.
        (container, key + scalar.max(32))
    }
}

/// At least the length of `text` in JSON, quotes included.
fn spelled_length(text: &str) -> Cost {
    (text.len() + 5 * odd_bytes(text) + 2) as Cost
}

fn scalar_cost(scalars: &Scalars) -> Cost {
    let words =
        WORDS.iter().enumerate().filter(|(bit, _)| scalars.words >> bit & 1 != 0).map(|(_, word)| word.len() as Cost);
    let numbers = scalars.numbers.iter().take(4).map(|range| Prefix::default().closing(range).len() as Cost);
    let literals = scalars.literal_values().iter().map(|text| text.len() as Cost + 2);
    let languages = scalars.languages.iter().map(|language| language.closing_bytes().0 + 1);
    words.chain(numbers).chain(literals).chain(languages).min().unwrap_or(IMPOSSIBLE)
}
