//! A task as its two files, to be changed and written again.

use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use super::file::FORMAT;
use super::load::{from_toml, with_key_renamed};
use super::prompt::spaced;
use super::{Task, TaskError};
use crate::document::Document;
use crate::shape::FieldPath;

/// How many references and alternatives are followed on the way to one member.
const MAX_STEPS: usize = 8;

#[derive(Clone)]
pub(crate) struct TaskSource {
    table: toml::Table,
    schema: Value,
}

impl Task {
    /// The task that these two texts would give, with the `task.toml` at `path`.
    pub(crate) fn from_texts(toml: &str, path: &Path, schema: &str) -> Result<Self, TaskError> {
        from_toml(toml, path, Some(schema))
    }

    /// Files that give this task from any folder. Its examples, gate and rules in Rust are no part of them.
    pub(crate) fn source(&self) -> TaskSource {
        let (own, folder) = &self.definition.file;
        let mut table = toml::Table::new();
        // A file with neither `format` nor `packs` is of format 1, whose roles apply to every document.
        let is_first_format = !self.linter().is_bare_schema && !own.contains_key("packs");
        table.insert("format".into(), if is_first_format { 1 } else { FORMAT }.into());
        table.insert("name".into(), self.id.name.clone().into());
        table.extend(with_key_renamed(own.clone(), "examples", "demonstrations"));
        table.remove("schema");

        let make_absolute = |file: Option<&mut toml::Value>| {
            let Some(toml::Value::String(file)) = file else { return };
            if let Ok(path) = std::path::absolute(folder.join(&file)) {
                *file = path.to_string_lossy().into_owned();
            }
        };
        let sets = table.get_mut("sources").and_then(toml::Value::as_table_mut);
        sets.into_iter().flatten().for_each(|(_, set)| make_absolute(set.get_mut("file")));
        make_absolute(table.get_mut("escalation").and_then(|policy| policy.get_mut("kill_switch")));
        let packs = table.get_mut("packs").and_then(toml::Value::as_array_mut).into_iter().flatten();
        packs
            .filter(|pack| pack.as_str().is_some_and(super::packs::is_file))
            .for_each(|pack| make_absolute(Some(pack)));

        // What a bare schema implies, a task.toml has to say.
        let currencies = self.linter().fields.iter().filter(|(_, rules)| rules.reads_currency_signs);
        let mut names: Vec<_> = currencies.map(|(path, _)| path.to_string()).collect();
        names.sort();
        if !names.is_empty() {
            let fields = names.into_iter().map(|name| (name, toml::toml! { check = "currency" }.into()));
            table.entry("fields").or_insert(fields.collect::<toml::Table>().into());
        }
        TaskSource { table, schema: self.schema().clone() }
    }
}

impl TaskSource {
    pub fn load(&self) -> Result<Task, TaskError> {
        from_toml(&self.table.to_string(), Path::new("task.toml"), Some(&self.schema.to_string()))
    }

    /// The text of its `task.toml`.
    pub fn toml(&self) -> String {
        self.table.to_string()
    }

    pub fn write(&self, folder: &Path) -> io::Result<()> {
        rightshape_base::files::replace(&folder.join("schema.json"), |file| writeln!(file, "{:#}", self.schema))?;
        rightshape_base::files::replace(&folder.join("task.toml"), |file| write!(file, "{}", self.table))
    }

    /// Sets the `title` or the `description` of the member at `path`, if the schema lists that member.
    pub fn annotate(&mut self, path: &FieldPath, keyword: &str, text: &str) {
        let member = |pointer: String, name: &String| member_of(&self.schema, pointer, name, MAX_STEPS);
        let pointer = path.0.iter().try_fold(String::new(), member);
        if let Some(Value::Object(member)) = pointer.and_then(|pointer| self.schema.pointer_mut(&pointer)) {
            member.insert(keyword.into(), text.into());
        }
    }

    pub fn add_instruction(&mut self, text: &str) {
        let earlier = self.table.get("instructions").and_then(toml::Value::as_str);
        let instructions = earlier.map_or(text.to_owned(), |earlier| format!("{}\n{text}", earlier.trim()));
        self.table.insert("instructions".into(), instructions.into());
    }

    pub fn demonstrations(&self) -> usize {
        self.table.get("demonstrations").and_then(toml::Value::as_array).map_or(0, Vec::len)
    }

    pub fn add_demonstration(&mut self, document: &Document, answer: &Value) {
        let mut shown = toml::Table::new();
        shown.insert("text".into(), document.text.clone().into());
        shown.insert("answer".into(), spaced(answer).into());
        if !document.context.is_empty() {
            shown.insert("context".into(), document.context.clone().into());
        }
        if let toml::Value::Array(all) = self.table.entry("demonstrations").or_insert(toml::Value::Array(Vec::new())) {
            all.push(shown.into());
        }
    }
}

/// The JSON Pointer of the schema of the member `name`, in the schema at `pointer` or in what that stands for.
fn member_of(root: &Value, pointer: String, name: &str, steps: usize) -> Option<String> {
    let schema = root.pointer(&pointer)?;
    if schema["properties"].get(name).is_some() {
        return Some(crate::shape::child_pointer(&format!("{pointer}/properties"), name));
    }
    let mut next = vec![format!("{pointer}/items")];
    next.extend(schema["$ref"].as_str().and_then(|target| target.strip_prefix('#')).map(str::to_owned));
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let count = schema[keyword].as_array().map_or(0, Vec::len).min(MAX_STEPS);
        next.extend((0..count).map(|index| format!("{pointer}/{keyword}/{index}")));
    }
    next.into_iter().find_map(|pointer| member_of(root, pointer, name, steps.checked_sub(1)?))
}
