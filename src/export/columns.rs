//! An export's columns: those of the schema in its order, and then any that only the values have.

use std::collections::{HashMap, HashSet};
use std::io;

use serde_json::Value;

use super::{AFTER, BEFORE};
use crate::shape::{FieldKind, Outline, ShapeId, Types};
use crate::store::Store;
use crate::task::Task;

/// The width of a sheet in Excel and LibreOffice.
const MAX_COLUMNS: usize = 16_384;

/// The names that lead to a field.
pub(super) type Keys = Vec<String>;

#[derive(Default)]
pub(super) struct Columns {
    pub keys: Vec<Keys>,
    pub positions: HashMap<Keys, usize>,
    /// Of the columns that a schema declares.
    pub kinds: HashMap<Keys, FieldKind>,
    /// Those of them that take whole numbers alone.
    pub integers: HashSet<Keys>,
    /// In the order of their first column.
    pub lists: Vec<Keys>,
    pub has_tasks: bool,
    filled: HashSet<Keys>,
    /// Whether a list is one cell, whatever it holds.
    keeps_lists_whole: bool,
}

impl Columns {
    /// `with_candidates` counts the answers of failed documents too.
    pub fn of(store: &Store, keeps_lists_whole: bool, with_candidates: bool) -> io::Result<Self> {
        let mut columns = Self { keeps_lists_whole, ..Self::default() };
        let tasks = store.read(|db| db.tasks_in_use())?;
        columns.has_tasks = tasks.iter().any(|(name, _)| *name != tasks[0].0);
        for (name, hash) in &tasks {
            // The first release kept no task.
            let ready = || Task::load(Task::ready_names().find(|ready| ready == name)?).ok();
            let ready = || ready().filter(|task| task.had_hash(hash)).map(|task| task.schema().clone());
            if let Some(outline) = store.read(|db| db.schema(hash))?.or_else(ready).as_ref().map(Outline::new) {
                columns.declare(&outline, outline.root, &mut Vec::new(), &mut Vec::new());
            }
        }
        // A schema may leave members open.
        let mut after = 0;
        loop {
            let answers = store.read(|db| db.answers_after(after, !with_candidates, 512))?;
            let Some((last, _)) = answers.last() else { break };
            after = *last;
            answers.iter().try_for_each(|(_, answer)| columns.find(answer, &mut Vec::new()))?;
        }
        columns.drop_empty();
        Ok(columns)
    }

    /// Those that an earlier export had.
    #[cfg(feature = "cli")]
    pub fn listed(keys: Vec<Keys>, has_tasks: bool) -> Self {
        Self { positions: keys.iter().cloned().zip(0..).collect(), keys, has_tasks, ..Self::default() }
    }

    /// Those that the values alone give, as earlier releases had them.
    #[cfg(feature = "cli")]
    pub fn blank(keeps_lists_whole: bool) -> Self {
        Self { keeps_lists_whole, ..Self::default() }
    }

    /// `open` has the shapes above this one. Recursion is followed once.
    fn declare(&mut self, outline: &Outline, id: ShapeId, keys: &mut Keys, open: &mut Vec<ShapeId>) {
        if open.contains(&id) || self.keys.len() >= MAX_COLUMNS / 2 {
            return;
        }
        let (shape, is_item) = (&outline[id], open.last().is_some_and(|&last| outline[last].list_items() == Some(id)));
        open.push(id);
        match (shape.list_items(), shape.properties()) {
            (Some(items), _) if !is_item && !self.keeps_lists_whole => {
                self.add_list(keys);
                self.declare(outline, items, keys, open);
            }
            (None, properties) if !properties.is_empty() => {
                for property in properties {
                    keys.push(property.name.clone());
                    self.declare(outline, property.shape, keys, open);
                    keys.pop();
                }
            }
            // An answer that may be anything has the columns of its values.
            _ if keys.is_empty() && matches!(outline.kind(id), FieldKind::Any | FieldKind::Object) => {}
            _ => {
                self.add(keys);
                self.kinds.entry(keys.clone()).or_insert(outline.kind(id));
                if outline.kind(id) == FieldKind::Number && !shape.allows(Types::FRACTION) {
                    self.integers.insert(keys.clone());
                }
            }
        }
        open.pop();
    }

    pub fn find(&mut self, value: &Value, keys: &mut Keys) -> io::Result<()> {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    keys.push(name.clone());
                    self.find(member, keys)?;
                    keys.pop();
                }
            }
            Value::Array(items) if !self.keeps_lists_whole && items.iter().any(Value::is_object) => {
                self.add_list(keys);
                items.iter().try_for_each(|item| self.find(item, keys))?;
            }
            _ => {
                self.add(keys);
                if is_filled(value) && !self.filled.contains(keys) {
                    self.filled.insert(keys.clone());
                }
            }
        }
        if BEFORE.len() + self.keys.len() + AFTER.len() > MAX_COLUMNS {
            return Err(io::Error::other(format!(
                "the values have more than {MAX_COLUMNS} different fields, too many for a sheet; use the JSON records"
            )));
        }
        Ok(())
    }

    fn add(&mut self, keys: &Keys) {
        if !self.positions.contains_key(keys) {
            self.positions.insert(keys.clone(), self.keys.len());
            self.keys.push(keys.clone());
        }
    }

    fn add_list(&mut self, keys: &Keys) {
        if !self.lists.contains(keys) {
            self.lists.push(keys.clone());
        }
    }

    /// A `vendor` that is null in one record needs no column beside the `vendor.name` of another.
    pub fn drop_empty(&mut self) {
        let parents = self.keys.iter().flat_map(|keys| (0..keys.len()).map(|length| keys[..length].to_vec()));
        let parents: HashSet<_> = parents.collect();
        self.keys.retain(|keys| self.filled.contains(keys) || self.kinds.contains_key(keys) || !parents.contains(keys));
        self.positions = self.keys.iter().cloned().zip(0..).collect();
    }
}

pub(super) fn is_filled(cell: &Value) -> bool {
    !cell.is_null() && *cell != "" && cell.as_array().is_none_or(|items| !items.is_empty())
}
