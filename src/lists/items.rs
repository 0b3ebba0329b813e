//! Rows of cells to the items of a list, and back. An item may have objects inside it, and one list of its own.

use std::ops::Range;

use serde_json::{Map, Value};

use super::Wanted;
use super::entries::Entry;
use crate::lint::Member;
use crate::shape::{FieldKind, Types, child_pointer};

/// The names from an item to the list inside it; none if it has no list.
type Nesting<'a> = &'a [String];

/// For each member, its pointer and its value.
pub(super) type Flat<'v> = Vec<(String, &'v Value)>;

fn pointer(start: &str, names: &[String]) -> String {
    names.iter().fold(start.to_owned(), |pointer, name| child_pointer(&pointer, name))
}

fn at<'v>(value: &'v Value, names: &[String]) -> &'v Value {
    names.iter().fold(value, |value, name| &value[name])
}

impl<'a> Wanted<'a> {
    fn names_below(&self, member: &'a Member) -> &'a [String] {
        &member.field.path.0[self.list.path.0.len()..]
    }

    /// `None` if no table can give its items: they have several lists, or values of any shape.
    pub fn nesting(&self) -> Option<Nesting<'a>> {
        let outline = &self.linter.outline;
        let item = outline.locate(outline.root, &self.list.path).ok()?.shape;
        let mut nesting: Nesting = &[];
        for member in &self.list.members {
            if matches!(member.field.kind, FieldKind::Object | FieldKind::Any) {
                return None;
            }
            let (names, mut shape) = (self.names_below(member), &outline[item]);
            for (depth, name) in names.iter().enumerate() {
                shape = &outline[shape.properties().into_iter().find(|property| property.name == *name)?.shape];
                let Some(items) = shape.list_items() else { continue };
                if !nesting.is_empty() && nesting != &names[..=depth] {
                    return None;
                }
                (nesting, shape) = (&names[..=depth], &outline[items]);
            }
        }
        (self.list.is_flat || self.list.members.len() > 1).then_some(nesting)
    }

    /// The list that `rows` make, and where its scalars stand. Rows with the same outer cells, or none, are one item.
    pub fn items(&self, rows: &[Vec<&Entry>]) -> (Value, Vec<(String, Range<usize>)>) {
        let nesting = self.nesting().unwrap_or_default();
        let is_inner = |member: &'a Member| !nesting.is_empty() && self.names_below(member).starts_with(nesting);
        let (mut items, mut places): (Vec<Value>, _) = (Vec::new(), Vec::new());
        let mut opening: Option<&Vec<&Entry>> = None;
        for row in rows {
            let outer = || self.list.members.iter().zip(row).enumerate().filter(|(_, (member, _))| !is_inner(member));
            let goes_on = |first: &Vec<&Entry>| {
                outer().all(|(index, (_, entry))| entry.value.is_null() || entry.value == first[index].value)
            };
            if nesting.is_empty() || !opening.is_some_and(goes_on) {
                let cells = outer().map(|(_, (member, entry))| (member, self.names_below(member), *entry));
                items.push(self.item(cells, &format!("/{}", items.len()), &mut places));
                opening = Some(row);
            }
            if nesting.is_empty() {
                continue;
            }
            let last = items.len() - 1;
            let inner = nesting.iter().fold(&mut items[last], |value, name| &mut value[name]);
            if inner.is_null() {
                *inner = Value::Array(Vec::new());
            }
            let cells = self.list.members.iter().zip(row).filter(|(member, _)| is_inner(member));
            if let (Some(inner), true) = (inner.as_array_mut(), cells.clone().any(|(_, entry)| !entry.value.is_null()))
            {
                let cells = cells.map(|(member, entry)| (member, &self.names_below(member)[nesting.len()..], *entry));
                let start = format!("{}/{}", pointer(&format!("/{last}"), nesting), inner.len());
                inner.push(self.item(cells, &start, &mut places));
            }
        }
        (items.into(), places)
    }

    fn item<'c>(
        &self,
        cells: impl Iterator<Item = (&'c Member, &'c [String], &'c Entry)>,
        start: &str,
        places: &mut Vec<(String, Range<usize>)>,
    ) -> Value {
        let mut item = Value::Object(Map::new());
        for (member, names, entry) in cells {
            if entry.value.is_null() && !self.shape_of(member).allows(Types::NULL) {
                continue;
            }
            *names.iter().fold(&mut item, |value, name| &mut value[name]) = entry.value.clone();
            if let (Some(place), false) = (&entry.place, entry.value.is_null()) {
                places.push((pointer(start, names), place.clone()));
            }
        }
        item
    }

    /// The rows that the list in `answer` would have come from, each with its item's pointer.
    pub fn flattened<'v>(&self, answer: &'v Value) -> Vec<(String, Flat<'v>)> {
        let nesting = self.nesting().unwrap_or_default();
        let mut rows = Vec::new();
        for (index, item) in at(answer, &self.list.path.0).as_array().into_iter().flatten().enumerate() {
            let start = format!("{}/{index}", self.list.path.pointer());
            let inner = at(item, nesting).as_array().filter(|inner| !nesting.is_empty() && !inner.is_empty());
            for (place, own) in inner.map_or(std::slice::from_ref(&Value::Null), Vec::as_slice).iter().enumerate() {
                let own_start =
                    if nesting.is_empty() { start.clone() } else { format!("{}/{place}", pointer(&start, nesting)) };
                let cell = |member: &'a Member| match self.names_below(member) {
                    names if !nesting.is_empty() && names.starts_with(nesting) => {
                        (pointer(&own_start, &names[nesting.len()..]), at(own, &names[nesting.len()..]))
                    }
                    names => (pointer(&start, names), at(item, names)),
                };
                let cells = self.list.members.iter().map(cell).collect();
                rows.push((own_start, cells));
            }
        }
        rows
    }
}
