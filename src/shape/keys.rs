//! Tells a key that is merely extra from one that is misnamed or wrongly nested.

use super::outline::{Property, Variant};
use super::syntax::{Drafted, Node};

/// What to do about the members of an object that its schema does not declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strays {
    Keep,
    Drop,
    /// They may hold the values of missing fields, and only a model could say which.
    Reshape,
}

/// `strays` are the undeclared members that have a value. `missing` are the fields that the object lacks.
pub(super) fn judge(variant: &Variant, strays: &[&(String, Node)], missing: &[&Property]) -> Strays {
    let is_closed = variant.other_members.is_none();
    let lacks_all = missing.len() == variant.properties.len();
    let may_be_missing_field = |property: &&Property| {
        is_closed
            || lacks_all
            || property.required
            || strays.iter().any(|(key, node)| resembles(key, &property.name) || holds_key(node, &property.name))
    };
    if !strays.is_empty() && missing.iter().any(may_be_missing_field) {
        Strays::Reshape
    } else if is_closed {
        Strays::Drop
    } else {
        Strays::Keep
    }
}

/// `Invoice Number` and `invoiceNumber` both spell `invoice_number`.
pub(crate) fn same_key(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase)
}

/// `tax_amount` resembles `tax`.
fn resembles(a: &str, b: &str) -> bool {
    let (a, b): (String, String) = (letters(a).collect(), letters(b).collect());
    a.len().min(b.len()) >= 3 && (a.contains(&b) || b.contains(&a))
}

fn holds_key(node: &Node, name: &str) -> bool {
    match &node.value {
        Drafted::Object(members) => members.iter().any(|(key, node)| same_key(key, name) || holds_key(node, name)),
        _ => false,
    }
}
