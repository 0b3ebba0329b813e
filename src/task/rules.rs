//! Compiles the rules of `task.toml` against the schema.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rightshape_page::name_as_phrase;
use rightshape_page::table::Column;
use rust_decimal::Decimal;
use toml::Spanned;

use super::file::{FieldTable, RuleTables, SourceTable, TaskFile, plain};
use crate::document::read_column;
use crate::lint::{Check, Computed, Cues, Expression, FieldRules, Linter, List, Relation, SourceSet, Test, Type};
use crate::shape::{FieldInfo, FieldKind, FieldPath, Placeholders};

/// What is wrong, and at which bytes of the file.
pub(super) type Fault = (Range<usize>, String);

pub(super) fn fault_at<T>(place: &Spanned<T>, message: impl ToString) -> Fault {
    (place.span(), message.to_string())
}

pub(super) fn add_rules(linter: &mut Linter, file: &TaskFile, folder: &Path) -> Result<(), Fault> {
    if let Some(placeholders) = &file.placeholders {
        linter.placeholders = Placeholders::new(placeholders.iter().map(String::as_str));
    }
    for (name, table) in &file.sources {
        if let Some(set) = source_set(table, folder).map_err(|message| fault_at(name, message))? {
            linter.sources.insert(name.get_ref().clone(), Arc::new(set));
        }
    }
    let mut computed = Vec::new();
    for (name, table) in &file.fields {
        let field = locate(linter, name)?;
        if let Some(source) = table.source.as_ref().filter(|source| !file.sources.contains_key(*source)) {
            let message =
                format!("no such source set; add a table [sources.{source}], empty if each request brings the set");
            return Err(fault_at(source, message));
        }
        if let Some(text) = &table.computed {
            computed.push((text, computed_field(linter, &field, text)?));
        }
        let mut rules = field_rules(&field, table).map_err(|message| fault_at(name, message))?;
        if let Some(name) = &table.currency_of {
            let amount = locate(linter, name)?;
            if amount.kind != FieldKind::Number || amount.in_list || field.in_list {
                return Err(fault_at(name, "`currency_of` ties a currency to a number, both outside lists"));
            }
            (rules.check, rules.currency_of) = (Some(Check::Currency), Some(amount.path));
        }
        linter.fields.insert(field.path, rules);
    }
    linter.computed = in_dependency_order(computed)?;
    linter.relations = relations(linter, &file.rules)?;
    super::packs::add_roles(linter, file)?;
    linter.survey();
    file.fields.iter().try_for_each(|(name, table)| list_rules(linter, name, table))
}

fn list_rules(linter: &mut Linter, name: &Spanned<String>, table: &FieldTable) -> Result<(), Fault> {
    if !table.table && table.adds_up_to.is_none() {
        return Ok(());
    }
    let field = locate(linter, name)?;
    if !field.in_list || field.kind != FieldKind::Object {
        return Err(fault_at(name, "`table` and `adds_up_to` apply to a list of objects"));
    }
    let total = table.adds_up_to.as_ref().map(|total| locate(linter, total)).transpose()?;
    if !linter.lists.iter().any(|list| list.path == field.path) {
        linter.lists.push(List::nested(field.path.clone()));
    }
    for list in linter.lists.iter_mut().filter(|list| list.path == field.path) {
        let is_sum = |total: &FieldInfo| total.kind == FieldKind::Number && !total.in_list;
        if total.as_ref().is_some_and(|total| !is_sum(total) || list.member(Column::Amount).is_none()) {
            return Err(fault_at(
                name,
                "`adds_up_to` ties a list whose items have an `amount` to a number outside lists",
            ));
        }
        list.is_table = true;
        list.adds_up_to = total.as_ref().map(|total| total.path.clone());
    }
    Ok(())
}

/// With no rules to go by, a field that asks for a currency's code takes it from a printed sign too.
pub(super) fn add_implied_rules(linter: &mut Linter) {
    for field in linter.leaves.iter().filter(|field| field.kind == FieldKind::Text) {
        let name = name_as_phrase(field.path.0.last().map_or("", String::as_str));
        let description = linter.outline[field.shape].description.as_deref().unwrap_or("");
        let has = |list| [&name, description].iter().any(|text| linter.packs.words(list).occur_in(text));
        if name.contains("currency") && has("fields.currency_codes") && !has("fields.currency_signs") {
            linter.fields.entry(field.path.clone()).or_default().reads_currency_signs = true;
        }
    }
    linter.survey();
}

pub(super) fn locate(linter: &Linter, name: &Spanned<String>) -> Result<FieldInfo, Fault> {
    linter
        .outline
        .locate(linter.outline.root, &FieldPath::parse(name.get_ref()))
        .map_err(|message| fault_at(name, message))
}

fn source_set(table: &SourceTable, folder: &Path) -> Result<Option<SourceSet>, String> {
    let mut entries: Vec<_> = table.values.iter().flatten().map(|value| (plain(value), None)).collect();
    match &table.file {
        Some(file) => {
            let path = folder.join(file);
            let rows = read_column(&path, table.column.as_deref(), table.name_column.as_deref());
            entries.extend(rows.map_err(|error| format!("{}: {error}", path.display()))?);
        }
        None if table.column.is_some() || table.name_column.is_some() => {
            return Err("`column` and `name_column` need a `file`".into());
        }
        None if table.values.is_none() => return Ok(None),
        None => {}
    }
    if entries.is_empty() { Err("the source set has no entries".into()) } else { Ok(Some(SourceSet::new(entries))) }
}

fn field_rules(field: &FieldInfo, table: &FieldTable) -> Result<FieldRules, &'static str> {
    let has_cues = [&table.cues, &table.weak_cues, &table.other_captions].iter().any(|cues| !cues.is_empty());
    let takes_cues = !field.in_list && matches!(field.kind, FieldKind::Text | FieldKind::Number | FieldKind::Date);
    if has_cues && (!takes_cues || table.grounded == Some(false)) {
        return Err("cues apply to a grounded number, date or code outside lists");
    }
    if table.largest && !(has_cues && field.kind == FieldKind::Number) {
        return Err("`largest` applies to a number with cues");
    }
    if (table.source.is_some() || table.check.is_some()) && matches!(field.kind, FieldKind::Object | FieldKind::Boolean)
    {
        return Err("`source` and `check` apply to a string or a number");
    }
    Ok(FieldRules {
        exempt: table.grounded == Some(false),
        source: table.source.as_ref().map(|name| name.get_ref().clone()),
        check: table.check,

        cues: has_cues.then(|| Cues {
            strong: table.cues.clone(),
            weak: table.weak_cues.clone(),
            against: table.other_captions.clone(),
            largest: table.largest,
        }),
        ..FieldRules::default()
    })
}

fn computed_field(linter: &Linter, field: &FieldInfo, text: &Spanned<String>) -> Result<Computed, Fault> {
    let (name, parent) =
        field.path.0.split_last().ok_or_else(|| fault_at(text, "the whole answer cannot be computed"))?;
    let parent = linter
        .outline
        .locate(linter.outline.root, &FieldPath(parent.to_vec()))
        .map_err(|error| fault_at(text, error))?;
    let expression = compile(linter, &parent, text, &[Type::one(field.kind)])?;
    Ok(Computed { parent: parent.path, name: name.clone(), expression })
}

fn in_dependency_order(mut waiting: Vec<(&Spanned<String>, Computed)>) -> Result<Vec<Computed>, Fault> {
    let mut ordered = Vec::new();
    while let Some((first, _)) = waiting.first() {
        let is_waiting = |path: &FieldPath| waiting.iter().any(|(_, field)| field.path() == *path);
        let ready = waiting.iter().position(|(_, field)| !field.expression.mentions.iter().any(is_waiting));
        let ready = ready.ok_or_else(|| fault_at(first, "computed fields depend on each other in a circle"))?;
        ordered.push(waiting.remove(ready).1);
    }
    Ok(ordered)
}

fn compile(linter: &Linter, scope: &FieldInfo, text: &Spanned<String>, wanted: &[Type]) -> Result<Expression, Fault> {
    let expression =
        Expression::compile(text.get_ref(), &linter.outline, scope).map_err(|message| fault_at(text, message))?;
    if wanted.iter().any(|&wanted| expression.result.fits(wanted)) {
        Ok(expression)
    } else {
        Err(fault_at(text, format!("`{text}` is {}, where {} is needed", expression.result, wanted[0])))
    }
}

fn relations(linter: &Linter, tables: &RuleTables) -> Result<Vec<Relation>, Fault> {
    let root = Spanned::new(0..0, String::new());
    let scope = |each: &Option<Spanned<String>>| locate(linter, each.as_ref().unwrap_or(&root));
    // A violation points to the first field of the scope that the deciding expression reads.
    let relation = |scope: FieldInfo, mentions: &[FieldPath], test| {
        let field = mentions.iter().find_map(|path| path.0.strip_prefix(&scope.path.0[..])).unwrap_or_default();
        Relation { field: FieldPath(field.to_vec()), each: scope.path, test }
    };
    let mut relations = Vec::new();
    for table in &tables.sum {
        let scope = scope(&table.each)?;
        let part_types = [Type::NUMBER, Type { is_list: true, ..Type::NUMBER }];
        let parts =
            table.parts.iter().map(|part| compile(linter, &scope, part, &part_types)).collect::<Result<Vec<_>, _>>()?;
        if parts.is_empty() {
            return Err(fault_at(&table.total, "`parts` is empty"));
        }
        let total = compile(linter, &scope, &table.total, &[Type::NUMBER])?;
        let tolerance = table.tolerance.as_ref().map_or(Ok(Decimal::ZERO), |tolerance| {
            let amount = Decimal::from_str_exact(&plain(tolerance.get_ref())).ok().filter(Decimal::is_sign_positive);
            amount.ok_or_else(|| fault_at(tolerance, "`tolerance` is an amount such as 0.01"))
        })?;
        relations.push(relation(scope, &total.mentions.clone(), Test::Sum { parts, total, tolerance }));
    }
    for table in &tables.date_order {
        let scope = scope(&table.each)?;
        let [start, end] = [&table.start, &table.end].map(|date| compile(linter, &scope, date, &[Type::DATE]));
        let (start, end) = (start?, end?);
        relations.push(relation(scope, &start.mentions.clone(), Test::DateOrder { start, end }));
    }
    for table in &tables.assert {
        let scope = scope(&table.each)?;
        let name = table.name.get_ref().clone();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(fault_at(&table.name, "a rule's name has only letters, digits, `_` and `-`"));
        }
        let condition = compile(linter, &scope, &table.that, &[Type::BOOLEAN])?;
        let mentions = match &table.field {
            Some(field) => {
                let found = linter.outline.locate(scope.shape, &FieldPath::parse(field.get_ref()));
                vec![FieldPath(
                    [scope.path.0.clone(), found.map_err(|message| fault_at(field, message))?.path.0].concat(),
                )]
            }
            None => condition.mentions.clone(),
        };
        relations.push(relation(scope, &mentions, Test::Assert { name, condition, message: table.message.clone() }));
    }
    Ok(relations)
}
