//! Which rules look at each field.

use rightshape_page::table::Column;

use super::Task;
use crate::lint::{List, rules};
use crate::shape::FieldKind;

/// The content rules, beyond the schema and hollow values, that can fail for one field.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct FieldCoverage {
    /// A path such as `items.amount`.
    pub field: String,
    /// Empty if any value that the schema allows would be accepted. A computed field has `computed`.
    pub rules: Vec<String>,
    /// Its role in a pack, whether the task gives it or its name does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

impl Task {
    /// Every leaf field, in schema order.
    pub fn coverage(&self) -> Vec<FieldCoverage> {
        let linter = self.linter();
        let cover = |field: &crate::shape::FieldInfo| {
            let own = linter.fields.get(&field.path);
            let is_copied =
                !matches!(field.kind, FieldKind::Choice | FieldKind::Boolean) && linter.needs_grounding(&field.path);
            let captions = linter.captions.field(&field.path);
            let is_captioned = captions.is_some_and(|own| own.is_known || own.role.is_some());
            let is_amount =
                |list: &List| list.member(Column::Amount).is_some_and(|amount| amount.field.path == field.path);
            let is_summed = linter.lists.iter().any(|list| list.adds_up_to.is_some() && is_amount(list));
            let single = [
                linter.is_computed(&field.path).then_some("computed"),
                (self.brief.grounds && is_copied).then_some(rules::UNGROUNDED),
                (is_captioned || own.is_some_and(|own| own.currency_of.is_some())).then_some(rules::UNCUED),
                is_summed.then_some(rules::AGGREGATE_MISMATCH),
                own.and_then(|own| own.source.as_ref()).map(|_| rules::UNKNOWN_REFERENCE),
                own.and_then(|own| own.check).map(|check| check.name()),
            ];
            let related =
                linter.relations.iter().filter(|relation| relation.mentions().any(|path| *path == field.path));
            let mut rules: Vec<_> = single
                .into_iter()
                .flatten()
                .chain(related.map(|relation| relation.rule()))
                .map(str::to_owned)
                .collect();
            rules.dedup();
            let role = captions.and_then(|own| own.pack_role).map(|role| role.name.clone());
            FieldCoverage { field: field.path.to_string(), rules, role }
        };
        linter.leaves.iter().map(cover).collect()
    }
}
