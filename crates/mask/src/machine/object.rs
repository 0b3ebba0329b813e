//! The steps of an object.
//!
//! Unless any order is allowed, no key comes before a required key that its `properties` list puts first. In a closed object with one such list,
//! the keys come wholly in its order.

use std::sync::{Arc, OnceLock};

use super::history::{Remembered, Seen};
use super::{Below, Choice, Emit, Head, KeyOrder, Machine, Scalar, Shared, Thread, begin_text};
use crate::algebra::NodeId;
use crate::bits::Bits;
use crate::program::{Cost, KeyTails, Keys, Object, Opening, add};
use crate::text::{Language, Literals};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Opened,
    DeclaredKey,
    /// Within a key of this opening.
    OpenKey(u32),
    AfterKey(NodeId),
    AfterColon(NodeId),
    AfterValue,
    AfterComma,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Members {
    pub object: u32,
    phase: Phase,
    count: u32,
    required_count: u32,
    /// The witnesses that have come, a bit each.
    witnessed: u8,
    declared: Bits,
    pub(super) undeclared: Seen,
}

impl Members {
    pub fn new(object: u32) -> Self {
        let (declared, undeclared) = Default::default();
        Self { object, phase: Phase::Opened, count: 0, required_count: 0, witnessed: 0, declared, undeclared }
    }

    pub fn follows_separator(&self) -> bool {
        matches!(self.phase, Phase::AfterColon(_) | Phase::AfterComma)
    }

    pub(super) fn is_in_declared_key(&self) -> bool {
        self.phase == Phase::DeclaredKey
    }

    fn head(&self, phase: Phase) -> Head {
        Head::Object(Self { phase, ..self.clone() })
    }
}

impl<'a> Machine<'a> {
    fn object(self, members: &Members) -> &'a Object {
        &self.program.objects[members.object as usize]
    }

    pub(super) fn keys(self, members: &Members) -> &'a Keys {
        self.object(members).keys(&self.program.costs)
    }

    /// How many members the shape still asks for by name or as witnesses.
    fn owed(self, members: &Members) -> u32 {
        let object = self.object(members);
        object.required - members.required_count + (object.witnesses & !members.witnessed).count_ones()
    }

    fn has_room_for_extra(self, members: &Members) -> bool {
        members.count + self.owed(members) < self.object(members).max
    }

    /// The declared keys that may come next, if they must keep their order.
    fn next_keys_in_order(self, members: &Members) -> impl Iterator<Item = usize> {
        let (keys, has_room) = (self.keys(members), self.has_room_for_extra(members));
        let last_written = || keys.order.iter().rposition(|&index| members.declared.get(index as usize));
        let from = if keys.is_sequence && members.count > 0 { last_written().map_or(0, |last| last + 1) } else { 0 };
        let mut blocked_list = None;
        keys.order[from..].iter().map(|&index| index as usize).filter(move |&index| {
            let member = &keys.members[index];
            let list = member.place.map(|place| place.list);
            if members.declared.get(index) || (list.is_some() && list == blocked_list) {
                return false;
            }
            if member.required {
                blocked_list = list;
            }
            member.required || has_room
        })
    }

    fn has_next_key(self, members: &Members) -> bool {
        if members.required_count < self.object(members).required {
            return true;
        }
        match self.key_order {
            KeyOrder::AsDeclared => self.next_keys_in_order(members).next().is_some(),
            KeyOrder::Any => {
                self.has_room_for_extra(members) && members.declared.count() < self.keys(members).order.len()
            }
        }
    }

    /// The declared keys that may not come next.
    fn barred_keys(self, members: &Members) -> Bits {
        let keys = self.keys(members);
        match self.key_order {
            KeyOrder::AsDeclared => {
                let mut barred = Bits::full(keys.members.len());
                self.next_keys_in_order(members).for_each(|index| barred.clear(index));
                barred
            }
            KeyOrder::Any if self.has_room_for_extra(members) => members.declared.union(&keys.impossible),
            KeyOrder::Any => members.declared.union(&keys.optional),
        }
    }

    /// The openings that the next key may come from, if they have names left.
    fn wanted_openings(self, members: &Members) -> impl Iterator<Item = (usize, &'a Opening)> {
        let has_room = self.has_room_for_extra(members);
        self.object(members).openings.iter().enumerate().filter(move |(_, opening)| {
            opening.witnesses & members.witnessed == 0
                && (has_room || opening.witnesses != 0)
                && self.program.is_possible(opening.value)
        })
    }

    fn names_left(self, members: &Members, index: usize) -> Option<Arc<Language>> {
        let declared = self.keys(members).names.values().iter().map(|name| &**name);
        let openings = self.object(members).openings.iter().map(|opening| &opening.names);
        members.undeclared.left_of(openings, index, declared)
    }

    /// Whether what may follow an open key depends on its name only where another key ends.
    pub(super) fn takes_any_name(self, members: &Members) -> bool {
        self.object(members).openings.iter().all(|opening| opening.names.is_any())
    }

    fn may_close(self, members: &Members) -> bool {
        self.owed(members) == 0 && members.count >= self.object(members).min
    }

    fn has_next_member(self, members: &Members) -> bool {
        let has_names =
            |(index, opening): (usize, &Opening)| opening.names.is_any() || self.names_left(members, index).is_some();
        self.owed(members) > 0 || self.has_next_key(members) || self.wanted_openings(members).any(has_names)
    }

    /// The declared keys, if a quote would open one of them and can open no other key.
    pub fn only_keys(self, thread: &Thread) -> Option<&'a Literals> {
        let Head::Object(members) = &thread.head else { return None };
        let is_before_key = matches!(members.phase, Phase::Opened | Phase::AfterComma);
        (is_before_key && self.object(members).openings.is_empty()).then(|| &*self.keys(members).names)
    }

    /// Where the mask remembers what may follow, if `thread` has just read a key.
    pub fn key_tails(self, thread: &Thread) -> Option<&'a OnceLock<KeyTails>> {
        let Head::Object(members @ Members { phase: Phase::AfterKey(value), .. }) = &thread.head else { return None };
        Some(&self.program.node(*value).key_tails[usize::from(self.has_next_member(members))])
    }

    pub(super) fn object_candidates(self, members: &Members) -> u128 {
        let close = || u128::from(self.may_close(members)) << b'}';
        match members.phase {
            Phase::Opened => close() | u128::from(self.has_next_member(members)) << b'"',
            Phase::AfterValue => close() | u128::from(self.has_next_member(members)) << b',',
            Phase::AfterComma => 1 << b'"',
            Phase::AfterKey(_) => 1 << b':',
            Phase::AfterColon(value) => self.program.node(value).openers,
            Phase::DeclaredKey | Phase::OpenKey(_) => 0,
        }
    }

    pub(super) fn step_object(self, members: &Members, below: &Below, byte: u8, emit: Emit) {
        match (members.phase, byte) {
            (Phase::Opened | Phase::AfterValue, b'}') if self.may_close(members) => {
                self.finish(below, Scalar::None, emit)
            }
            (Phase::AfterValue, b',') if self.has_next_member(members) => {
                emit(Thread::new(members.head(Phase::AfterComma), below.clone()));
            }
            (Phase::Opened | Phase::AfterComma, b'"') => self.begin_key(members, below, emit),
            (Phase::AfterKey(value), b':') => emit(Thread::new(members.head(Phase::AfterColon(value)), below.clone())),
            (Phase::AfterColon(value), _) => {
                self.begin_value(value, byte, || Thread::pushed(members.head(Phase::AfterValue), below), emit);
            }
            _ => {}
        }
    }

    fn begin_key(self, members: &Members, below: &Below, emit: Emit) {
        if self.has_next_key(members) {
            let (names, barred) = (&self.keys(members).names, self.barred_keys(members));
            let choice = Choice { literals: Shared(names.clone()), span: names.root(), barred };
            emit(Thread::new(Head::Choice(choice), Thread::pushed(members.head(Phase::DeclaredKey), below)));
        }
        for (index, _) in self.wanted_openings(members) {
            let Some(names) = self.names_left(members, index) else { continue };
            emit(Thread::new(
                begin_text(names, true),
                Thread::pushed(members.head(Phase::OpenKey(index as u32)), below),
            ));
        }
    }

    pub(super) fn resume_object(self, members: &Members, key: Scalar) -> Option<Members> {
        if let Scalar::Text(name) = key
            && matches!(members.phase, Phase::OpenKey(_))
            && (self.keys(members).names.contains(name) || members.undeclared.has_text(name))
        {
            return None;
        }
        let mut next = members.clone();
        let value = match (members.phase, key) {
            (Phase::DeclaredKey, Scalar::Literal(index, _)) => {
                let member = &self.keys(members).members[index];
                next.declared.set(index);
                next.required_count += u32::from(member.required);
                member.value
            }
            (Phase::OpenKey(index), Scalar::Text(name)) => {
                let opening = &self.object(members).openings[index as usize];
                next.undeclared = members.undeclared.with(Remembered::Text(name.into()));
                next.witnessed |= opening.witnesses;
                opening.value
            }
            _ => return Some(next),
        };
        next.count += 1;
        next.phase = Phase::AfterKey(value);
        Some(next)
    }

    /// What the key under way adds to the cost of closing: nothing if it is owed anyway. `declared` is its index.
    pub(super) fn key_cost(self, members: &Members, declared: usize) -> Option<Cost> {
        let (is_owed, cost) = match members.phase {
            Phase::DeclaredKey => {
                let member = &self.keys(members).members[declared];
                (member.required, member.cost(&self.program.costs))
            }
            Phase::OpenKey(index) => {
                let opening = &self.object(members).openings[index as usize];
                (opening.witnesses != 0, opening.cost(&self.program.costs))
            }
            _ => return None,
        };
        Some(if is_owed { cost } else { add(1 << 40, cost, 1) })
    }

    /// The cost of a fresh object, or a stand-in for that of one under way.
    pub(super) fn object_cost(self, members: &Members) -> Cost {
        match members.phase {
            Phase::AfterKey(value) | Phase::AfterColon(value) => {
                add(self.object(members).cost, self.program.cost(value), 1)
            }
            _ => self.object(members).cost,
        }
    }
}
