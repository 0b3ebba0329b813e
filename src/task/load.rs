//! Reads a task: a ready one, a `task.toml`, or a bare schema.

use std::path::Path;
use std::sync::Arc;

use rightshape_base::text;
use serde_json::{Value, json};

use super::file::{FORMAT, TaskFile, plain};
use super::packs::{self, OwnPacks};
use super::prompt::{Demonstration, ListOrder, describe_fields};
use super::rules::{Fault, add_implied_rules, add_rules, fault_at, locate};
use super::{Definition, Task, TaskError};
use crate::ErrorKind;
use crate::lint::Linter;
use crate::mask::{Grammar, Mode};
use crate::read::Brief;
use crate::shape::{Amounts, FieldKind, Locale};

const MAX_FILE_BYTES: u64 = 16 << 20;

macro_rules! ready {
    ($($name:literal),*) => {
        [$((
            $name,
            include_str!(concat!("../../grammars/", $name, "/task.toml")),
            include_str!(concat!("../../grammars/", $name, "/schema.json")),
        )),*]
    };
}

/// Name, `task.toml` and `schema.json`.
const READY: &[(&str, &str, &str)] =
    &ready!["receipt", "invoice", "payable", "statement", "ticket", "tool-call", "math"];

impl Task {
    /// The names of the tasks that come with the library.
    pub fn ready_names() -> impl Iterator<Item = &'static str> {
        READY.iter().map(|(name, ..)| *name)
    }

    /// Loads a `task.toml`, a folder that holds one, or else the ready task of that name.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, TaskError> {
        let given = name_or_path.as_ref();
        let ready = READY.iter().find(|(name, ..)| given.as_os_str().eq_ignore_ascii_case(name));
        let path = if given.is_dir() || ready.is_some() { given.join("task.toml") } else { given.to_owned() };
        match ready {
            _ if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) => {
                Self::from_schema_file(path)
            }
            _ if path.is_file() => from_toml(&read(&path)?, &path, None),
            Some((name, toml, schema)) => {
                let mut task = from_toml(toml, &path, Some(schema))?;
                if let Some(definition) = Arc::get_mut(&mut task.definition) {
                    definition.former_fingerprints = crate::migration::task_fingerprints(name);
                }
                Ok(task)
            }
            None => Err(TaskError::invalid(format!(
                "unknown task `{}`: there is no {}. Use one of {}, or write a task with `rightshape init`",
                given.display(),
                if given.is_dir() { "task.toml in that folder" } else { "such file, folder or ready task" },
                Self::ready_names().collect::<Vec<_>>().join(", ")
            ))
            .of(ErrorKind::NotFound)),
        }
    }

    /// A task with no rules but the schema, hollow values and grounding.
    pub fn from_schema(name: &str, schema: Value) -> Result<Self, TaskError> {
        let mut linter = linter_for(&schema).map_err(TaskError::invalid)?;
        linter.is_bare_schema = true;
        add_implied_rules(&mut linter);
        assemble(name, schema, linter, &TaskFile::default(), &toml::Table::new(), Path::new(""), OwnPacks::new())
            .map_err(|(_, message)| TaskError::invalid(message))
    }

    /// Reads a bare schema. The task is named after the file.
    pub fn from_schema_file(path: impl AsRef<Path>) -> Result<Self, TaskError> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::from_schema(&name, parse_schema(&read(path)?, path)?).map_err(|error| in_file(path, error))
    }
}

fn linter_for(schema: &Value) -> Result<Linter, String> {
    // The mask's compiler goes first: it is bounded, and it notices a schema that nothing satisfies.
    Grammar::compile(schema, Mode::Relaxed).map_err(|error| format!("not a usable JSON Schema: {error}"))?;
    Linter::new(schema)
}

fn in_file(path: &Path, cause: impl std::fmt::Display) -> TaskError {
    TaskError::invalid(format!("{}: {}", path.display(), cause.to_string().trim_end()))
}

pub(super) fn read(path: &Path) -> Result<String, TaskError> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(in_file(path, "the file is over the limit of 16 MiB").of(ErrorKind::TooLarge));
    }
    let kind = if path.exists() { ErrorKind::Io } else { ErrorKind::NotFound };
    text::read(path).map_err(|error| in_file(path, format!("{error}; check the path")).of(kind))
}

fn parse_schema(text: &str, path: &Path) -> Result<Value, TaskError> {
    serde_json::from_str(text).map_err(|error| in_file(path, format!("not valid JSON: {error}; correct it there")))
}

pub(super) fn from_toml(text: &str, path: &Path, embedded_schema: Option<&str>) -> Result<Task, TaskError> {
    from_parts(text, path, embedded_schema, &OwnPacks::new())
}

/// The schema and the packs that are not given are read from beside `path`.
pub(super) fn from_parts(
    text: &str,
    path: &Path,
    embedded_schema: Option<&str>,
    stored_packs: &OwnPacks,
) -> Result<Task, TaskError> {
    // Multi-line strings keep their line ends, which must not reach the prompt or the hash.
    let text = text.replace("\r\n", "\n");
    let table: toml::Table = toml::from_str(&text).map_err(|error| in_file(path, error))?;
    if let Some(format) = table.get("format").and_then(toml::Value::as_integer).filter(|&format| format > FORMAT.into())
    {
        return Err(in_file(
            path,
            format!("format {format} is newer than this version reads ({FORMAT}); upgrade rightshape"),
        )
        .of(ErrorKind::NewerFormat));
    }
    let file: TaskFile = toml::from_str(&text).map_err(|error| in_file(path, error))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let schema_path = folder.join(file.schema.as_deref().unwrap_or(Path::new("schema.json")));
    let schema =
        parse_schema(&embedded_schema.map_or_else(|| read(&schema_path), |text| Ok(text.to_owned()))?, &schema_path)?;
    let mut linter = linter_for(&schema).map_err(|cause| in_file(&schema_path, cause))?;

    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let named_after = if path.ends_with("task.toml") { absolute.parent() } else { Some(path) };
    let default_name = named_after.and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
    let task = packs::add_packs(&mut linter, &file, folder, stored_packs).and_then(|own_packs| {
        add_rules(&mut linter, &file, folder)?;
        assemble(file.name.as_deref().unwrap_or(&default_name), schema, linter, &file, &table, folder, own_packs)
    });
    let mut task = task.map_err(|(span, message)| {
        TaskError::invalid(format!(
            "{}, line {}: {message}",
            path.display(),
            text[..span.start].matches('\n').count() + 1
        ))
    })?;
    task.policy.kill_switch = task.policy.kill_switch.map(|switch| folder.join(switch));
    Ok(task)
}

fn assemble(
    name: &str,
    schema: Value,
    linter: Linter,
    file: &TaskFile,
    table: &toml::Table,
    folder: &Path,
    own_packs: OwnPacks,
) -> Result<Task, Fault> {
    let mut locale = match &file.locale {
        Some(tag) => tag.get_ref().parse().map_err(|error| fault_at(tag, error))?,
        None => Locale::default(),
    };
    locale.packs = linter.packs;
    locale.date_order = file.date_order.or(locale.date_order);
    locale.decimal_mark = file.decimal_mark.or(locale.decimal_mark);
    if let Some(policy) = &file.escalation {
        policy.get_ref().validate().map_err(|message| fault_at(policy, message))?;
    }
    let demonstrations = file.demonstrations.iter().map(|example| {
        let answer = example.answer.get_ref().trim();
        let value = serde_json::from_str(answer)
            .map_err(|error| fault_at(&example.answer, format!("`answer` is not JSON: {error}")))?;
        Ok(Demonstration {
            text: example.text.trim().to_owned(),
            context: example.context.clone(),
            answer: answer.to_owned(),
            value,
        })
    });

    let omitted: Vec<_> = linter.computed.iter().map(|field| field.path()).collect();
    let is_open_ended =
        linter.leaves.iter().any(|field| field.in_list || matches!(field.kind, FieldKind::Any | FieldKind::Object));
    let fields = describe_fields(&linter, ListOrder::AsDeclared);
    let mut rules = with_released_keys(table);
    rules.remove("escalation");
    rules.remove("format");
    if let Some(entries) = &file.packs {
        rules.insert("packs".into(), packs::hashed(entries.get_ref(), &own_packs));
    }
    // These say which documents are read, not how, so runs and gates outlast a change.
    rules.remove("kinds");
    rules.remove("key_fields");
    let key_field = |name| match locate(&linter, name)? {
        field if field.in_list || field.kind == FieldKind::Object => {
            Err(fault_at(name, "a key field is a single value outside lists"))
        }
        field => Ok(field.path),
    };
    let sources: Vec<_> = linter.sources.values().map(|set| set.entries()).collect();
    let definition = Definition {
        fingerprint: text::sha256(json!([schema, fields, rules, sources]).to_string()),
        former_fingerprints: Vec::new(),
        file: (table.clone(), folder.to_owned()),
        own_packs,
        kinds: file.kinds.clone(),
        key_fields: file.key_fields.iter().map(key_field).collect::<Result<_, _>>()?,
        instructions: file.instructions.as_deref().map(|text| text.trim().to_owned()),
        fields,
        demonstrations: demonstrations.collect::<Result<_, _>>()?,
        judgment: file.judgment.as_ref().map(|name| locate(&linter, name)).transpose()?.map(|field| field.path),
        max_tokens: file
            .max_tokens
            .map_or(if is_open_ended { 2048 } else { (linter.leaves.len() * 64).clamp(512, 4096) }, usize::from),
        transcript_schema: Arc::new(linter.outline.transcript_schema(&omitted, Amounts::AsPrinted)),
        answer_schema: Arc::new(linter.outline.transcript_schema(&omitted, Amounts::Numbers)),
        schema,
    };

    let version = file.version.as_ref().map_or("1".into(), plain);
    let policy = file.escalation.clone().map(toml::Spanned::into_inner).unwrap_or_default();
    Ok(Task::new(definition, name, version, Brief::new(linter, locale), policy))
}

/// A task's hash does not depend on which of a key's two names it uses.
fn with_released_keys(table: &toml::Table) -> toml::Table {
    let mut table = with_key_renamed(table.clone(), "demonstrations", "examples");
    for (group, name, released) in [("fields", "other_captions", "other_labels"), ("sources", "name_column", "label")] {
        let members = table.get_mut(group).and_then(toml::Value::as_table_mut).into_iter().flatten();
        for member in members.filter_map(|(_, member)| member.as_table_mut()) {
            *member = with_key_renamed(std::mem::take(member), name, released);
        }
    }
    table
}

/// The key keeps its place.
pub(super) fn with_key_renamed(table: toml::Table, from: &str, to: &str) -> toml::Table {
    table.into_iter().map(|(key, value)| (if key == from { to.into() } else { key }, value)).collect()
}
