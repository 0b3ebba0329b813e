//! Which rules look at each field.

use super::Task;
use crate::lint::rules;
use crate::shape::FieldKind;

/// The content rules, beyond the schema and hollow values, that can fail for one field.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct FieldCoverage {
    /// A path such as `items.amount`.
    pub field: String,
    /// Empty if any value that the schema allows would be accepted. A computed field has `computed`.
    pub rules: Vec<String>,
}

impl Task {
    /// Every leaf field, in schema order.
    pub fn coverage(&self) -> Vec<FieldCoverage> {
        let linter = self.linter();
        let cover = |field: &crate::shape::FieldInfo| {
            let own = linter.fields.get(&field.path);
            let is_copied =
                !matches!(field.kind, FieldKind::Choice | FieldKind::Boolean) && linter.needs_grounding(&field.path);
            let single = [
                linter.is_computed(&field.path).then_some("computed"),
                (self.grounds && is_copied).then_some(rules::UNGROUNDED),
                own.filter(|own| own.cues.is_some() || own.currency_of.is_some()).map(|_| rules::UNCUED),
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
            FieldCoverage { field: field.path.to_string(), rules }
        };
        linter.leaves.iter().map(cover).collect()
    }
}
