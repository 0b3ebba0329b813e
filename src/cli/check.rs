//! `rightshape check`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;

use super::setup::TaskArgs;
use crate::mask::{Grammar, Mode};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    task: TaskArgs,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let task = args.task.load()?;
    let (id, mut out) = (task.id(), io::stdout().lock());
    writeln!(out, "Task {}, version {}, hash {}", id.name, id.version, id.hash)?;

    let grammar = Grammar::compile(task.schema(), Mode::Relaxed).context("the schema cannot be compiled to a mask")?;
    match grammar.unenforced() {
        [] => writeln!(out, "\nThe mask enforces the whole schema, so strict mode takes it.")?,
        _ => writeln!(
            out,
            "\nStrict mode refuses this schema. The mask enforces all but these, which only the validator does:"
        )?,
    }
    grammar.unenforced().iter().try_for_each(|keyword| writeln!(out, "  {keyword}"))?;

    let coverage = task.coverage();
    let name = |field: &str| if field.is_empty() { "(the answer)".to_owned() } else { field.to_owned() };
    let width = coverage.iter().map(|field| name(&field.field).chars().count()).max().unwrap_or(0);
    let (uncovered, covered): (Vec<_>, Vec<_>) = coverage.iter().partition(|field| field.rules.is_empty());
    let roles: Vec<_> = coverage.iter().filter_map(|field| Some((name(&field.field), field.role.as_ref()?))).collect();
    if !roles.is_empty() {
        writeln!(out, "\nThe roles of its fields outside lists:")?;
        roles.iter().try_for_each(|(field, role)| writeln!(out, "  {field:width$}  {role}"))?;
    }
    writeln!(out, "\nThe rules that can fail a field, beyond the schema and hollow values:")?;
    for field in covered {
        writeln!(out, "  {:width$}  {}", name(&field.field), field.rules.join(", "))?;
    }
    match uncovered.iter().map(|field| name(&field.field)).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => writeln!(out, "\nEvery field is covered by a rule.")?,
        fields => {
            writeln!(out, "\nNo rule covers these fields, so any value that the schema allows is accepted: {fields}")?
        }
    }
    Ok(ExitCode::SUCCESS)
}
