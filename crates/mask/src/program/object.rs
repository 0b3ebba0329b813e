//! An object shape, ready to run.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Cost, IMPOSSIBLE, add, spelled_length};
use crate::algebra::{Arena, Failure, NodeId, ObjectShape, Place};
use crate::bits::Bits;
use crate::error::TooComplex;
use crate::text::{Language, Literals, UNBOUNDED};

/// More names than any text will use.
const INEXHAUSTIBLE: u64 = 1 << 24;

#[derive(Clone)]
pub(crate) struct Member {
    pub name: Arc<str>,
    pub value: NodeId,
    pub required: bool,
    pub place: Option<Place>,
}

/// Names that are not declared, with the value that they take.
pub(crate) struct Opening {
    pub names: Arc<Language>,
    pub value: NodeId,
    /// The shape's witnesses that such a member is, a bit each.
    pub witnesses: u8,
    /// How many names there are, counted no further than `minProperties`.
    capacity: u64,
}

pub(crate) struct Object {
    members: Vec<Member>,
    pub openings: SmallVec<[Opening; 1]>,
    /// A bit for each witness.
    pub witnesses: u8,
    pub required: u32,
    pub min: u32,
    pub max: u32,
    pub cost: Cost,
    keys: OnceLock<Keys>,
}

/// The declared members, arranged on first use.
pub(crate) struct Keys {
    pub names: Arc<Literals>,
    /// In the order of `names`.
    pub members: Vec<Member>,
    /// The members that can have a value, in schema order.
    pub order: Vec<u32>,
    /// The members that can have none.
    pub impossible: Bits,
    /// Those and all others that are not required.
    pub optional: Bits,
    /// One list gives all the names, so a name that was passed over cannot come later.
    pub is_sequence: bool,
}

impl Member {
    pub fn cost(&self, costs: &[Cost]) -> Cost {
        add(self.name.len() as Cost + "\"\":,".len() as Cost, costs[self.value.index()], 1)
    }
}

impl Opening {
    pub fn cost(&self, costs: &[Cost]) -> Cost {
        // A little more than the shortest name, which may be taken.
        add(self.names.closing_bytes().0 + 6, costs[self.value.index()], 1)
    }
}

impl Object {
    pub(super) fn new(arena: &mut Arena, shape: &ObjectShape) -> Result<Self, Failure> {
        let members = shape.properties.iter().map(|property| Member {
            name: arena.name(property.name).clone(),
            value: property.value,
            required: property.required,
            place: property.place,
        });
        let members: Vec<Member> = members.collect();
        let declared = || members.iter().map(|member| &*member.name);
        let mut openings = SmallVec::<[Opening; 1]>::new();
        for region in shape.regions.iter().filter(|region| region.value != NodeId::NEVER) {
            let Some(names) = region.names.avoiding(declared()) else { continue };
            let spare = |names: &Language, enough: u64| {
                let taken = declared().filter(|name| names.contains(name)).count() as u64;
                names.count_up_to(enough + taken).saturating_sub(taken)
            };
            let capacity = if shape.min > 0 { spare(&names, shape.min.into()) } else { 0 };
            let first = openings.len();
            openings.push(Opening { names, value: region.value, witnesses: 0, capacity });
            // One member may be several witnesses at once.
            for (bit, (witness, origin)) in shape.witnesses.iter().enumerate() {
                let fail = |cause| Failure::new(*origin, cause);
                arena.origin = *origin;
                if bit > 0 && shape.max != UNBOUNDED {
                    return Err(fail(TooComplex("it asks for several undeclared properties under `maxProperties`")));
                }
                for index in first..openings.len() {
                    let Opening { names, value, witnesses, .. } = &openings[index];
                    arena.spend(32 + names.dfa().size()).map_err(fail)?;
                    let common = names.intersect(&witness.names).map_err(fail)?;
                    let Some(names) = common.and_then(|names| names.avoiding(declared())) else { continue };
                    if spare(&names, INEXHAUSTIBLE) < INEXHAUSTIBLE {
                        return Err(fail(TooComplex("it asks for one of a few undeclared properties")));
                    }
                    openings.push(Opening {
                        names,
                        value: arena.both(*value, witness.value),
                        witnesses: witnesses | 1 << bit,
                        capacity: 0,
                    });
                }
            }
        }
        let required = members.iter().filter(|member| member.required).count() as u32;
        let (witnesses, min, max) = ((1 << shape.witnesses.len()) - 1, shape.min, shape.max);
        Ok(Self { members, openings, witnesses, required, min, max, cost: IMPOSSIBLE, keys: OnceLock::new() })
    }

    pub(super) fn children(&self) -> impl Iterator<Item = NodeId> {
        self.members.iter().map(|member| member.value).chain(self.openings.iter().map(|opening| opening.value))
    }

    pub(super) fn longest_key(&self) -> Cost {
        let declared = self.members.iter().map(|member| spelled_length(&member.name));
        declared.chain(self.openings.iter().map(|opening| opening.names.closing_bytes().1)).max().unwrap_or(0) + 4
    }

    pub(super) fn settle(&mut self, costs: &[Cost]) -> Cost {
        let required = self.members.iter().filter(|member| member.required);
        let mut cost = required.fold(2, |sum, member| add(sum, member.cost(costs), 1));
        for bit in 0..self.witnesses.count_ones() {
            let witnesses = self.openings.iter().filter(|opening| opening.witnesses == 1 << bit);
            cost = add(cost, witnesses.map(|opening| opening.cost(costs)).min().unwrap_or(IMPOSSIBLE), 1);
        }
        let fixed = self.required + self.witnesses.count_ones();
        let mut short = u64::from(self.min.saturating_sub(fixed));
        if short > 0 {
            let optional = self.members.iter().filter(|member| !member.required).map(|member| (member.cost(costs), 1));
            let mut offers: Vec<_> =
                optional.chain(self.openings.iter().map(|opening| (opening.cost(costs), opening.capacity))).collect();
            offers.sort_unstable();
            for (each, available) in offers {
                cost = add(cost, each, available.min(short));
                short -= available.min(short);
            }
        }
        let overfull = self.max != UNBOUNDED && fixed.max(self.min) > self.max;
        self.cost = if short > 0 || overfull { IMPOSSIBLE } else { cost };
        self.cost
    }

    /// `costs` must be settled.
    pub fn keys(&self, costs: &[Cost]) -> &Keys {
        self.keys.get_or_init(|| {
            let is_possible = |value: NodeId| costs[value.index()] != IMPOSSIBLE;
            let mut members = self.members.clone();
            members.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            let place = |index: &u32| members[*index as usize].place;
            let mut order: Vec<u32> =
                (0..members.len() as u32).filter(|&index| is_possible(members[index as usize].value)).collect();
            order.sort_by_key(|index| (place(index).is_none(), place(index)));
            let list = |index: &u32| place(index).map(|place| place.list);
            let is_sequence = self.min <= self.required
                && !self.openings.iter().any(|opening| is_possible(opening.value))
                && order.iter().all(|index| list(index).is_some() && list(index) == list(&order[0]));
            let names = Arc::new(Literals::new(members.iter().map(|member| member.name.clone()).collect()));
            let (mut impossible, mut optional) = (Bits::default(), Bits::default());
            for (index, member) in members.iter().enumerate().filter(|(_, member)| !member.required) {
                optional.set(index);
                if !is_possible(member.value) {
                    impossible.set(index);
                }
            }
            Keys { names, members, order, impossible, optional, is_sequence }
        })
    }
}
