//! Which of a task's lists are the items or the taxes of a bill, and what their members hold.

use rightshape_page::packs::Packs;
use rightshape_page::table::{Caption, Column, Role};
use rightshape_page::{loose_words, name_as_phrase};

use super::Linter;
use crate::shape::{FieldInfo, FieldKind, FieldPath, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ListKind {
    Items,
    Taxes,
    Other,
}

/// A list outside other lists.
#[derive(Debug)]
pub(crate) struct List {
    pub path: FieldPath,
    pub kind: ListKind,
    pub description: String,
    /// The leaf fields of its items. A list of scalars has one, at its own path.
    pub members: Vec<Member>,
    /// Whether each item is one scalar or an object of scalars.
    pub is_flat: bool,
    /// Its description asks for some of the rows only.
    pub is_filtered: bool,
    pub leaves_out_discounts: bool,
    /// The task says that its items are the rows of a printed table.
    pub is_table: bool,
    /// The total that its amounts must be reconciled with.
    pub adds_up_to: Option<FieldPath>,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub field: FieldInfo,
    /// `None` in a list of scalars.
    pub key: Option<String>,
    pub required: bool,
    pub column: Option<Column>,
}

impl Member {
    /// Whether its name has a word of a pack's `list`.
    pub fn is_called(&self, list: &str, packs: &Packs) -> bool {
        packs.words(list).occur_in(&name_as_phrase(self.key.as_deref().unwrap_or("")))
    }
}

impl List {
    /// A list inside another, of which only the rows are checked.
    pub fn nested(path: FieldPath) -> Self {
        let (kind, members) = (ListKind::Other, Vec::new());
        Self {
            path,
            kind,
            description: String::new(),
            members,
            is_flat: false,
            is_filtered: false,
            leaves_out_discounts: false,
            is_table: false,
            adds_up_to: None,
        }
    }

    pub fn member(&self, column: Column) -> Option<&Member> {
        self.members.iter().find(|member| member.column == Some(column))
    }
}

pub(super) fn lists(linter: &Linter) -> Vec<List> {
    let mut lists: Vec<List> = Vec::new();
    for leaf in linter.leaves.iter().filter(|leaf| leaf.in_list) {
        if lists.last().is_some_and(|list| leaf.path.starts_with(&list.path)) {
            continue;
        }
        let (mut path, mut shape) = (FieldPath::default(), &linter.outline[linter.outline.root]);
        for name in &leaf.path.0 {
            let property = shape.properties().into_iter().find(|property| property.name == *name);
            let Some(property) = property.filter(|_| shape.list_items().is_none()) else { break };
            (path, shape) = (path.child(name), &linter.outline[property.shape]);
        }
        lists.extend(list(linter, path, shape));
    }
    // Only a language model can share the items out between two lists.
    if lists.iter().filter(|list| list.kind == ListKind::Items).count() > 1 {
        for list in lists.iter_mut().filter(|list| list.kind == ListKind::Items) {
            (list.kind, list.is_filtered) = (ListKind::Other, true);
        }
    }
    lists
}

fn list(linter: &Linter, path: FieldPath, shape: &Shape) -> Option<List> {
    let (item, packs) = (&linter.outline[shape.list_items()?], linter.packs);
    let properties = item.properties();
    let nests = |shape: &Shape| shape.list_items().is_some();
    let mut is_flat = !nests(item) && !properties.iter().any(|property| nests(&linter.outline[property.shape]));
    let mut members: Vec<Member> = Vec::new();
    for field in linter.leaves.iter().filter(|leaf| leaf.path.starts_with(&path) && !linter.is_computed(&leaf.path)) {
        let key = field.path.0.get(path.0.len()).cloned();
        is_flat &= field.path.0.len() <= path.0.len() + 1 && !matches!(field.kind, FieldKind::Object | FieldKind::Any);
        let required = properties.iter().find(|own| Some(&own.name) == key.as_ref()).is_none_or(|own| own.required);
        let column = column(field, &linter.outline[field.shape], packs);
        let column = column.filter(|column| members.iter().all(|other| other.column != Some(*column)));
        members.push(Member { field: field.clone(), key, required, column });
    }
    // A row's only price is its amount, unless a quantity multiplies it.
    let has = |members: &[Member], column| members.iter().any(|member| member.column == Some(column));
    let is_single = |member: &Member| {
        member.key.as_deref().is_some_and(|key| packs.words("items.single").occur_in(&name_as_phrase(key)))
    };
    if !has(&members, Column::Amount) && !has(&members, Column::Quantity) {
        for member in members.iter_mut().filter(|member| member.column == Some(Column::Price) && !is_single(member)) {
            member.column = Some(Column::Amount);
        }
    }

    let name = name_as_phrase(path.0.last().map_or("items", String::as_str));
    let about: Vec<_> = loose_words(shape.description.as_deref().unwrap_or("")).collect();
    let says = |list: &str| about.iter().any(|word| packs.has(list, word));
    let has_money = has(&members, Column::Amount) || has(&members, Column::Price);
    let is_of_items = |word: &str| packs.has("items.lists", word) || packs.has("items.owners", word);
    let title = shape.title.as_deref().map(name_as_phrase);
    let names_items = [&name].into_iter().chain(&title).any(|own| own.split(' ').all(is_of_items));
    let is_narrowed = names_items && !about.is_empty() && !says("items.lists") && !says("items.bought");
    // `Everything except the total` leaves out only what no list has.
    let is_filtered = (says("lists.filters") && !(says("lists.without") && says("tables.sums"))) || is_narrowed;
    // Any table of figures may be called `rows`, and have a `total`.
    let is_foreign = |member: &&Member| member.field.kind == FieldKind::Number && member.column.is_none();
    let is_generic = packs.has("lists.rows", &name) || members.iter().filter(is_foreign).count() > 1;
    let is_of_figures = is_generic && !has(&members, Column::Quantity) && !has(&members, Column::Name);
    let kind = if !is_flat || is_filtered {
        ListKind::Other
    } else if Caption::new(&name, linter.packs).role() == Some(Role::Tax) {
        ListKind::Taxes
    } else if names_items && has_money && !is_of_figures {
        ListKind::Items
    } else {
        ListKind::Other
    };
    let leaves_out_discounts = says("items.discounts") && says("lists.without");
    let description = shape.description.clone().unwrap_or_default();
    Some(List {
        path,
        kind,
        description,
        members,
        is_flat,
        is_filtered,
        leaves_out_discounts,
        is_table: false,
        adds_up_to: None,
    })
}

fn column(field: &FieldInfo, shape: &Shape, packs: &Packs) -> Option<Column> {
    let name = name_as_phrase(field.path.0.last()?);
    let column = Column::named(&name, packs).or_else(|| Column::named(shape.title.as_deref()?, packs))?;
    let fits = match column {
        Column::Name | Column::Code | Column::Unit => field.kind == FieldKind::Text,
        _ => field.kind == FieldKind::Number,
    };
    fits.then_some(column)
}
