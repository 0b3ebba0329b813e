//! A task in one piece, as a run keeps it for its reviewers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Task;
use super::packs::OwnPacks;
use crate::shape::{DateOrder, DecimalMark};

/// All that checks an answer, but for rules in Rust. It needs no other file.
#[derive(Deserialize, Serialize)]
pub(crate) struct StoredTask {
    name: String,
    schema: Value,
    /// The `task.toml`; `None` for a bare schema.
    toml: Option<String>,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
    /// That of the locale's country.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    currency: Option<String>,
    sources: BTreeMap<String, Vec<(String, Option<String>)>>,
    #[serde(default, skip_serializing_if = "OwnPacks::is_empty")]
    packs: OwnPacks,
}

impl StoredTask {
    pub fn of(task: &Task) -> Self {
        let mut table = task.definition.file.0.clone();
        table.insert("name".into(), task.id.name.clone().into());
        // A webhook's URL is a secret.
        table.remove("escalation");
        for (_, set) in table.get_mut("sources").and_then(toml::Value::as_table_mut).into_iter().flatten() {
            *set = toml::Table::new().into();
        }
        Self {
            name: task.id.name.clone(),
            schema: task.schema().clone(),
            toml: (!task.linter().is_bare_schema).then(|| table.to_string()),
            date_order: task.locale().date_order,
            decimal_mark: task.locale().decimal_mark,
            currency: task.locale().currency.map(str::to_owned),
            sources: task.linter().sources.iter().map(|(name, set)| (name.clone(), set.entries().to_vec())).collect(),
            packs: task.definition.own_packs.clone(),
        }
    }

    #[cfg(feature = "cli")]
    pub fn load(self) -> Result<Task, super::TaskError> {
        use std::sync::Arc;

        let mut task = match &self.toml {
            Some(toml) => {
                super::load::from_parts(toml, "task.toml".as_ref(), Some(&self.schema.to_string()), &self.packs)?
            }
            None => Task::from_schema(&self.name, self.schema)?,
        };
        let linter = Arc::get_mut(&mut task.brief.linter).expect("a new task shares nothing");
        for (name, entries) in self.sources {
            linter.sources.insert(name, Arc::new(crate::lint::SourceSet::new(entries)));
        }
        let mut locale = task.locale();
        (locale.date_order, locale.decimal_mark) = (self.date_order, self.decimal_mark);
        locale.currency = self.currency.as_deref().and_then(rightshape_page::print::currency::code).or(locale.currency);
        Ok(task.with_locale(locale))
    }
}
