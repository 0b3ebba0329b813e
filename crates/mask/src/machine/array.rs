//! The steps of an array.

use std::sync::Arc;

use super::history::{Remembered, Seen};
use super::{Below, Emit, Head, Machine, Scalar, Thread, begin_scalar};
use crate::algebra::{NodeId, Scalars};
use crate::bits::{Bits, byte_set};
use crate::program::{Array, Cost, Counts, IMPOSSIBLE};
use crate::text::UNBOUNDED;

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
    /// Which of those are literals of the items after the tuple.
    seen_literals: Bits,
}

impl Items {
    pub fn new(array: u32) -> Self {
        let (counts, seen, seen_literals) = Default::default();
        Self { array, length: 0, counts, phase: Phase::Opened, seen, seen_literals }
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
        self.next_items(items).any(|(item, _)| {
            !self.is_unique(items) || {
                let (rest, barred) = self.unused(item, items);
                rest.words != 0
                    || !rest.numbers.is_empty()
                    || !rest.languages.is_empty()
                    || (0..rest.literal_values().len()).any(|index| !barred.get(index))
            }
        })
    }

    pub(super) fn array_candidates(self, items: &Items) -> u128 {
        let may_end = items.phase != Phase::AfterComma && self.array(items).may_end(items.length, items.counts);
        let end = u128::from(may_end) << b']';
        if items.phase == Phase::AfterItem {
            return end | u128::from(self.has_next_item(items)) << b',';
        }
        let openers = |item| {
            let node = self.program.node(item);
            if !self.is_unique(items) {
                return node.openers;
            }
            let (rest, barred) = self.unused(item, items);
            let mut has_string = false;
            begin_scalar(&rest, b'"', Some(barred), &mut |_| has_string = true);
            node.openers & !const { byte_set(b"\"[{") } | u128::from(has_string) << b'"'
        };
        self.next_items(items).fold(end, |all, (item, _)| all | openers(item))
    }

    pub(super) fn step_array(self, items: &Items, below: &Below, byte: u8, emit: Emit) {
        match (items.phase, byte) {
            (Phase::Opened | Phase::AfterItem, b']') if self.array(items).may_end(items.length, items.counts) => {
                self.finish(below, Scalar::None, emit);
            }
            (Phase::AfterItem, b',') if self.has_next_item(items) => {
                emit(Thread::new(Head::Array(Items { phase: Phase::AfterComma, ..items.clone() }), below.clone()));
            }
            (Phase::Opened | Phase::AfterComma, _) => {
                for (item, counts) in self.next_items(items) {
                    let after = || Items { length: items.length + 1, counts, phase: Phase::AfterItem, ..items.clone() };
                    let stack = || Thread::pushed(Head::Array(after()), below);
                    if self.is_unique(items) {
                        let mut made = None;
                        let mut start = |head| emit(Thread::new(head, made.get_or_insert_with(stack).clone()));
                        let (rest, barred) = self.unused(item, items);
                        begin_scalar(&rest, byte, Some(barred), &mut start);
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
            Scalar::Text(text) if items.seen.has_text(text) => return None,
            Scalar::Text(text) => Remembered::Text(text.into()),
            Scalar::Literal(_, text) => Remembered::Text(text.as_bytes().into()),
            Scalar::Word(word) => Remembered::Word(word),
            Scalar::Number(number) => Remembered::Number(number),
        };
        let mut next = items.clone();
        if let (Remembered::Text(text), Some(literals)) =
            (&value, &self.program.node(self.array(items).item(UNBOUNDED)).scalars.literals)
            && let Some(index) = literals.position(text)
        {
            next.seen_literals.set(index);
        }
        next.seen = items.seen.with(value);
        Some(next)
    }

    /// The values of `item` that have not been used, but for the literals that the bits bar. A string of a language is
    /// turned away only at its closing quote.
    fn unused(self, item: NodeId, items: &Items) -> (Scalars, Bits) {
        let (all, seen) = (&self.program.node(item).scalars, &items.seen);
        let (mut words, mut numbers) = (all.words, Vec::new());
        for value in seen.iter().take_while(|_| all.words != 0 || !all.numbers.is_empty()) {
            match value {
                Remembered::Word(word) => words &= !(1 << word),
                Remembered::Number(number) => numbers.push(*number),
                Remembered::Text(_) => {}
            }
        }
        numbers.sort_unstable();
        let mut barred = items.seen_literals.clone();
        if let Some(literals) = all.literals.as_ref().filter(|_| item != self.array(items).item(UNBOUNDED)) {
            barred = Bits::default();
            seen.texts().filter_map(|text| literals.position(text)).for_each(|index| barred.set(index));
        }
        let rest = Scalars {
            words,
            numbers: all.numbers.iter().flat_map(|range| range.around(&numbers)).map(Arc::new).collect(),
            literals: all.literals.clone(),
            languages: (0..all.languages.len())
                .filter_map(|index| seen.left_of(all.languages.iter(), index, std::iter::empty()))
                .collect(),
        };
        (rest, barred)
    }
}
