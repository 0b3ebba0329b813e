//! The steps of an array.

use std::sync::Arc;

use super::history::{Remembered, Seen};
use super::{Below, Emit, Head, Machine, Scalar, Thread, begin_scalar};
use crate::mask::algebra::{NodeId, Scalars};
use crate::mask::program::{Array, Cost, Counts, IMPOSSIBLE};
use crate::mask::text::Literals;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Opened,
    AfterItem,
    AfterComma,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Items {
    pub array: u32,
    length: u32,
    counts: Counts,
    phase: Phase,
    /// Filled only under `uniqueItems`.
    pub(super) seen: Seen,
}

impl Items {
    pub fn new(array: u32) -> Self {
        Self { array, length: 0, counts: Counts::default(), phase: Phase::Opened, seen: Seen::default() }
    }

    pub fn follows_comma(&self) -> bool {
        self.phase == Phase::AfterComma
    }
}

impl<'a> Machine<'a> {
    fn array(self, items: &Items) -> &'a Array {
        &self.program.arrays[items.array as usize]
    }

    pub(super) fn array_rest_cost(self, items: &Items) -> Cost {
        self.array(items).rest_cost(items.length, items.counts, &self.program.costs)
    }

    /// The ways to add an item and still finish the array.
    fn next_items(self, items: &Items) -> impl Iterator<Item = (NodeId, Counts)> + use<'a> {
        let (array, length) = (self.array(items), items.length);
        array.choices(length, items.counts).filter(move |&(item, counts)| {
            self.program.is_possible(item)
                && (!array.is_counting() || array.rest_cost(length + 1, counts, &self.program.costs) != IMPOSSIBLE)
        })
    }

    /// Whether the next item must avoid some earlier ones, or be remembered for later ones.
    fn is_unique(self, items: &Items) -> bool {
        self.array(items).unique.is_some()
    }

    fn has_next_item(self, items: &Items) -> bool {
        self.next_items(items).any(|(item, _)| !self.is_unique(items) || !self.unused(item, &items.seen).is_empty())
    }

    pub(super) fn step_array(self, items: &Items, below: &Below, byte: u8, emit: Emit) {
        match (items.phase, byte) {
            (Phase::Opened | Phase::AfterItem, b']') if self.array(items).may_end(items.length, items.counts) => {
                self.finish(below, Scalar::None, emit);
            }
            (Phase::AfterItem, b',') if self.has_next_item(items) => {
                emit(Thread::new(Head::Array(Items { phase: Phase::AfterComma, ..items.clone() }), below.clone()));
            }
            (Phase::Opened | Phase::AfterComma, b'"' | b'{' | b'[' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => {
                for (item, counts) in self.next_items(items) {
                    let after = || Items { length: items.length + 1, counts, phase: Phase::AfterItem, ..items.clone() };
                    let stack = || Thread::pushed(Head::Array(after()), below);
                    if self.is_unique(items) {
                        let mut made = None;
                        let mut start = |head| emit(Thread::new(head, made.get_or_insert_with(stack).clone()));
                        begin_scalar(&self.unused(item, &items.seen), byte, true, &mut start);
                    } else {
                        self.begin_value(item, byte, stack, emit);
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn resume_array(self, items: &Items, value: Scalar) -> Option<Items> {
        let value = match value {
            _ if !self.is_unique(items) => return Some(items.clone()),
            Scalar::None => return Some(items.clone()),
            Scalar::Text(text) if items.seen.texts().any(|seen| seen == text) => return None,
            Scalar::Text(text) => Remembered::Text(text.into()),
            Scalar::Literal(_, text) => Remembered::Text(text.as_bytes().into()),
            Scalar::Word(word) => Remembered::Word(word),
            Scalar::Number(number) => Remembered::Number(number),
        };
        Some(Items { seen: items.seen.with(value), ..items.clone() })
    }

    /// The values of `item` that are not in `seen`. A string of a language is turned away only at its closing quote.
    fn unused(self, item: NodeId, seen: &Seen) -> Scalars {
        let all = &self.program.node(item).scalars;
        let (mut words, mut numbers) = (all.words, Vec::new());
        for value in seen.iter() {
            match value {
                Remembered::Word(word) => words &= !(1 << word),
                Remembered::Number(number) => numbers.push(*number),
                Remembered::Text(_) => {}
            }
        }
        numbers.sort_unstable();
        let fresh = all.literal_values().iter().filter(|text| seen.texts().all(|seen| seen != text.as_bytes()));
        Scalars {
            words,
            numbers: all.numbers.iter().flat_map(|range| range.around(&numbers)).map(Arc::new).collect(),
            literals: Literals::shared(fresh.cloned().collect()),
            languages: all.languages.iter().filter_map(|language| language.avoiding(seen.strings())).collect(),
        }
    }
}
