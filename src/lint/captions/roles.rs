//! Which of a pack's roles each field plays: the one that the task gives it, or else the one that its name spells.

use std::cmp::Ordering;

use rightshape_page::packs::{FieldRole, Owner, Packs, ValueType};
use rightshape_page::table::{Caption, Column, Role};
use rightshape_page::{loose, name_as_phrase};
use rustc_hash::FxHashMap;

use super::phrases::{clauses, is_rate, own_names, spellings};
use crate::lint::{Linter, List, ListKind};
use crate::shape::{FieldInfo, FieldKind, FieldPath, Shape};

/// A member of an object inside an object is too far down to be one of the document's own sums.
const DEEPEST_SUM: usize = 2;

/// How a field came by its role, from the least certain way up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    /// Its name may mean other things too, as `date` and `company` do.
    VagueName,
    Description,
    Name,
    Declared,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Assigned {
    pub role: &'static FieldRole,
    pub basis: Basis,
}

impl Assigned {
    /// The sum under the items that it stands for.
    pub fn sum(self) -> Option<Role> {
        if self.role.value_type() == ValueType::Number { Role::named(&self.role.name) } else { None }
    }
}

/// The roles of a task's fields.
#[derive(Debug, Default)]
pub(crate) struct Roles {
    assigned: FxHashMap<FieldPath, Assigned>,
    /// The fields outside lists that hold one of a bill's amounts, whether or not they have a role.
    pub amounts: Vec<FieldPath>,
}

impl Roles {
    pub fn new(linter: &Linter) -> Self {
        let mut roles = Self::default();
        for (path, rules) in &linter.fields {
            roles.assigned.extend(rules.role.map(|role| (path.clone(), Assigned { role, basis: Basis::Declared })));
        }
        let mut inferred = Vec::new();
        for field in linter.leaves.iter().filter(|field| !field.in_list) {
            let rules = linter.fields.get(&field.path);
            if let Some(declared) = roles.get(&field.path) {
                roles.amounts.extend(declared.sum().map(|_| field.path.clone()));
                continue;
            }
            if rules.is_some_and(|rules| rules.has_no_role) {
                continue;
            }
            let shape = &linter.outline[field.shape];
            let has_cues = rules.and_then(|rules| rules.cues.as_ref()).is_some_and(super::Cues::has_own);
            let own = by_name(field, shape, linter.packs).or_else(|| sum_role(field, shape, linter.packs));
            // Cues say where a number stands, so it is not read as one of the sums.
            let own = own.filter(|own| !has_cues || own.sum().is_none());
            let is_part = || !has_cues && named_sum(field, shape, linter.packs).is_some();
            if own.is_some_and(|own| own.sum().is_some()) || is_part() {
                roles.amounts.push(field.path.clone());
            }
            inferred.extend(own.map(|own| (field.path.clone(), own)));
        }

        // A role goes to the fields with the best claim. Two fields cannot both be one sum, so then neither is.
        let claims: Vec<_> = roles.assigned.values().chain(inferred.iter().map(|(_, own)| own)).copied().collect();
        for (path, own) in inferred {
            let rivals = claims.iter().filter(|other| other.role.name == own.role.name);
            let count = |order| rivals.clone().filter(|other| other.basis.cmp(&own.basis) == order).count();
            if count(Ordering::Greater) == 0 && (count(Ordering::Equal) == 1 || own.sum().is_none()) {
                roles.assigned.insert(path, own);
            }
        }
        roles
    }

    pub fn get(&self, path: &FieldPath) -> Option<Assigned> {
        self.assigned.get(path).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = Assigned> + Clone {
        self.assigned.values().copied()
    }

    /// Makes the lists what their roles say, whatever they and their members are named.
    pub fn shape_lists(&self, lists: &mut [List]) {
        for list in lists {
            list.kind = match self.get(&list.path).map(|own| own.role.name.as_str()) {
                Some("items") => ListKind::Items,
                Some("taxes") => ListKind::Taxes,
                _ => continue,
            };
            list.is_filtered = false;
            let column = |path: &FieldPath| match self.get(path)?.role.name.as_str() {
                "items.description" => Some(Column::Name),
                "items.quantity" => Some(Column::Quantity),
                "items.unit_price" => Some(Column::Price),
                "items.amount" | "taxes.amount" => Some(Column::Amount),
                "taxes.rate" => Some(Column::Tax),
                _ => None,
            };
            let taken: Vec<_> = list.members.iter().filter_map(|member| column(&member.field.path)).collect();
            for member in &mut list.members {
                member.column = column(&member.field.path).or(member.column.filter(|own| !taken.contains(own)));
            }
        }
    }
}

/// Whether a field of this kind can play `role`.
pub(crate) fn suits(role: &FieldRole, field: &FieldInfo) -> bool {
    match role.value_type() {
        ValueType::List => field.in_list && field.kind == FieldKind::Object,
        ValueType::Cell => field.in_list && field.kind != FieldKind::Object,
        _ if field.in_list => false,
        ValueType::Text => matches!(field.kind, FieldKind::Text | FieldKind::Choice),
        ValueType::Code | ValueType::Party => field.kind == FieldKind::Text,
        ValueType::Date => field.kind == FieldKind::Date,
        ValueType::Number | ValueType::Rate => field.kind == FieldKind::Number,
        ValueType::Boolean => field.kind == FieldKind::Boolean,
    }
}

/// Whether `phrase` is the role's name, or one of its other names or captions.
pub(crate) fn is_named(role: &FieldRole, phrase: &str, packs: &Packs) -> bool {
    let own = name_as_phrase(role.name.rsplit('.').next().unwrap_or_default());
    let phrase = loose(phrase);
    let names = [&own].into_iter().chain(&role.names).chain(&role.captions);
    names.flat_map(|name| spellings(name, packs)).any(|name| loose(&name) == phrase)
}

fn by_name(field: &FieldInfo, shape: &Shape, packs: &'static Packs) -> Option<Assigned> {
    let description = shape.description.as_deref().unwrap_or("");
    let names = own_names(field, shape);
    // The sums' own names are read by `sum_role`, which heeds the description too.
    let is_for_sums =
        |role: &FieldRole, phrase: &str| Role::named(&role.name).is_some() && loose(phrase) == loose(&role.name);
    let suitable = packs.roles().filter(|role| suits(role, field));
    let named =
        |phrase: &String| suitable.clone().find(|role| !is_for_sums(role, phrase) && is_named(role, phrase, packs));
    if let Some(role) = names.iter().find_map(named) {
        return Some(Assigned { role, basis: Basis::Name });
    }
    let described = clauses(description, packs).first().and_then(named);
    if let Some(role) = described.filter(|role| Role::named(&role.name).is_none()) {
        return Some(Assigned { role, basis: Basis::Description });
    }

    // A member of an object, such as `customer.date`, is not the document's own.
    if field.path.0.len() > 1 {
        return None;
    }
    let role = suitable.clone().find(|role| names.iter().any(|name| role.vague_names.contains(name)))?;
    let is_anothers = role.of == Some(Owner::Issuer) && packs.words("fields.not_the_issuer").occur_in(description);
    (!is_anothers).then_some(Assigned { role, basis: Basis::VagueName })
}

/// The sum that `text` names, if it has no other words.
fn plain_sum(text: &str, packs: &Packs) -> Option<Role> {
    Caption::new(text, packs).plain_role().filter(|role| !matches!(role, Role::Count | Role::Carried))
}

/// The sum that a number field's name or title speaks of, even if it asks for only a part of it.
fn named_sum(field: &FieldInfo, shape: &Shape, packs: &Packs) -> Option<Role> {
    let description = shape.description.as_deref().unwrap_or("");
    let names = own_names(field, shape);
    if field.kind != FieldKind::Number || field.path.0.len() > DEEPEST_SUM || is_rate(&names[0], description, packs) {
        return None;
    }
    // Any number may be called `amount`.
    let says_total = packs.words("sums.total").occur_in(description);
    names.iter().filter(|name| says_total || *name != "amount").find_map(|name| plain_sum(name, packs))
}

/// The sum that a number field asks for.
fn sum_role(field: &FieldInfo, shape: &Shape, packs: &'static Packs) -> Option<Assigned> {
    let description = shape.description.as_deref().unwrap_or("");
    let names = own_names(field, shape);
    if names.iter().any(|name| packs.words("fields.partial").occur_in(name)) {
        return None;
    }
    let opening = description.split([',', ';', '(']).next().unwrap_or("");
    let (sum, basis) = match (named_sum(field, shape, packs), plain_sum(opening, packs)) {
        (Some(Role::Total), Some(Role::Net)) => (Role::Net, Basis::Name),
        (Some(named), _) => (named, Basis::Name),
        (None, Some(described)) => {
            let caption = Caption::new(opening, packs);
            let says_total = caption.mentions(Role::Total) || caption.is_final();
            let is_own_number = field.kind == FieldKind::Number && field.path.0.len() == 1;
            if !is_own_number || is_rate(&names[0], description, packs) || (described == Role::Total && !says_total) {
                return None;
            }
            // `Total to pay` is the total.
            (if described == Role::Due && says_total { Role::Total } else { described }, Basis::Description)
        }
        (None, None) => return None,
    };
    let role = packs.roles().find(|role| Role::named(&role.name) == Some(sum))?;
    Some(Assigned { role, basis })
}
