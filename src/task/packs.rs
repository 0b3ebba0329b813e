//! The packs that a task lists, and the roles that it gives its fields.

use std::collections::BTreeMap;
use std::path::Path;

use rightshape_page::packs::{BASE, FieldRole, Pack, Packs, ValueType};
use toml::Spanned;

use super::file::TaskFile;
use super::rules::{Fault, fault_at, locate};
use crate::lint::Linter;
use crate::lint::captions::roles::suits;
use crate::shape::{FieldInfo, FieldPath};

/// The role of a field that is to have none, whatever its name.
const NO_ROLE: &str = "none";

/// The text of a task's own packs, by the path that lists each.
pub(super) type OwnPacks = BTreeMap<String, String>;

/// Whether an entry of `packs` is a file, and not the name of a ready pack.
pub(super) fn is_file(entry: &str) -> bool {
    entry.ends_with(".toml") || entry.contains(['/', '\\'])
}

/// Gives `linter` the packs of `file`. Those that are not `stored` are read from `folder`.
pub(super) fn add_packs(
    linter: &mut Linter,
    file: &TaskFile,
    folder: &Path,
    stored: &OwnPacks,
) -> Result<OwnPacks, Fault> {
    let mut own = OwnPacks::new();
    let Some(entries) = &file.packs else {
        // Format 1 had the words of bills built in, and so does any task that sorts documents by their kind.
        linter.lists_packs = file.format() == 1 || !file.kinds.is_empty();
        return Ok(own);
    };
    if file.format() == 1 {
        return Err(fault_at(entries, "`packs` and `role` need `format = 2`"));
    }
    let mut packs = Vec::new();

    linter.lists_packs = true;
    for entry in entries.get_ref().iter().filter(|entry| entry.get_ref() != BASE) {
        let name = entry.get_ref();
        let path = folder.join(name);
        let in_pack = |cause: &dyn std::fmt::Display| fault_at(entry, format!("{}: {cause}", path.display()));
        if is_file(name) {
            let text = match stored.get(name) {
                Some(text) => text.clone(),
                None => super::load::read(&path).map_err(|error| fault_at(entry, error))?.replace("\r\n", "\n"),
            };
            packs.push(Pack::parse(name, &text).map_err(|error| in_pack(&error))?);
            own.insert(name.clone(), text);
        } else {
            packs.push(Pack::ready(name).ok_or_else(|| {
                let ready = Pack::ready_names().collect::<Vec<_>>().join(", ");
                fault_at(entry, format!("unknown pack `{name}`: use {ready}, or the path of a .toml file"))
            })?);
        }
        // Each is merged as it comes, so that a fault names its pack.
        linter.packs = Packs::of(&packs).map_err(|error| in_pack(&error))?;
    }
    if packs.is_empty() {
        linter.packs = Packs::base();
    }
    if !file.kinds.is_empty() && linter.packs.words("titles").iter().next().is_none() {
        return Err(fault_at(entries, "`kinds` goes by titles, which none of these packs has; add \"bills\""));
    }
    Ok(own)
}

/// The packs as they count in a task's hash: a ready one by its name, and a file by what it says.
pub(super) fn hashed(entries: &[Spanned<String>], own: &OwnPacks) -> toml::Value {
    let content = |name: &String| Some(own.get(name)?.parse::<toml::Table>().ok()?.into());
    let hashed = entries.iter().map(Spanned::get_ref).map(|name| content(name).unwrap_or_else(|| name.clone().into()));
    toml::Value::Array(hashed.collect())
}

/// Gives the fields the roles that `file` declares. They must have their other rules already.
pub(super) fn add_roles(linter: &mut Linter, file: &TaskFile) -> Result<(), Fault> {
    let mut declared = Vec::new();
    for (name, table) in &file.fields {
        if let Some(role) = &table.role {
            declared.push((locate(linter, name)?, role));
        }
    }
    // A list comes before its members.
    declared.sort_by_key(|(field, _)| field.path.0.len());
    for (field, name) in declared {
        if file.packs.is_none() {
            return Err(fault_at(
                name,
                "a role is a pack's: add `packs = [\"bills\"]` above the tables, with `format = 2`",
            ));
        }
        let role = match name.get_ref().as_str() {
            NO_ROLE => None,
            role => Some(role_of(&field, role, linter).map_err(|message| fault_at(name, message))?),
        };
        let rules = linter.fields.entry(field.path).or_default();
        (rules.role, rules.has_no_role) = (role, role.is_none());
        rules.reads_currency_signs = rules.check.is_none() && role.is_some_and(|role| role.name == "currency");
    }
    Ok(())
}

fn role_of(field: &FieldInfo, name: &str, linter: &Linter) -> Result<&'static FieldRole, String> {
    let parent = FieldPath(field.path.0[..field.path.0.len().saturating_sub(1)].to_vec());
    let list =
        linter.fields.get(&parent).and_then(|rules| rules.role).filter(|role| role.value_type() == ValueType::List);
    let prefix = list.map(|list| format!("{}.", list.name)).unwrap_or_default();
    let own_name = |role: &'static FieldRole| role.name.strip_prefix(&prefix).filter(|own| !own.contains('.'));
    let offered = linter.packs.roles().filter(|role| suits(role, field));
    let Some(role) = offered.clone().find(|role| own_name(role) == Some(name)) else {
        let names: Vec<_> = offered.filter_map(own_name).chain([NO_ROLE]).collect();
        let hint = if field.in_list && names.len() == 1 { ", or give its list a role first" } else { "" };
        return Err(format!(
            "`{}` cannot have the role `{name}`: for its type, use {}{hint}",
            field.path,
            names.join(", ")
        ));
    };
    let has_it = |rules: &crate::lint::FieldRules| rules.role.is_some_and(|own| own.name == role.name);
    match linter.fields.iter().find(|(_, rules)| has_it(rules)) {
        Some((other, _)) => Err(format!("`{other}` has the role `{name}` already; one field can have it")),
        None => Ok(role),
    }
}
