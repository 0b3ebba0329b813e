//! `rightshape extract`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use super::progress::Progress;
use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs, ensure_an_input_exists, files_by_task};
use super::{csv, exit_status, table};
use crate::cascade::RunFile;
use crate::run::Batch;
use crate::task::Task;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or `-` for standard input. A .jsonl or .csv file has a document in each row
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Append records to this file. Run again with the same file to do only what is left
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write the run's records as CSV
    #[arg(long, value_name = "FILE", requires = "out")]
    csv: Option<PathBuf>,
    /// Print JSON even for a single document on a terminal
    #[arg(long)]
    json: bool,
    /// How long to wait for a first tier that is down, before documents fail
    #[arg(long, value_name = "SECONDS", default_value_t = Batch::OUTAGE_WAIT.as_secs())]
    outage_wait: u64,
    #[command(flatten)]
    task: TaskArgs,
    /// Labelled documents to learn from. With several tasks, write TASK=FILE for each
    #[arg(long, value_name = "FILE", help_heading = "Evidence")]
    examples: Vec<String>,
    /// A gate from `calibrate`: answers below its threshold fail as low_confidence. With several tasks, TASK=FILE
    #[arg(long, value_name = "FILE", help_heading = "Evidence")]
    gate: Vec<String>,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: ModelArgs,
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.inputs.is_empty() {
        ensure!(!io::stdin().is_terminal(), "there is no input; name files or folders, or pipe a document in");
        args.inputs.push("-".into());
    }
    let tasks = args.task.load_all()?;
    let names: Vec<_> = tasks.iter().map(|task| task.id().name.clone()).collect();
    let only = (names.len() == 1).then(|| names[0].as_str());
    let mut examples = files_by_task(&args.examples, "--examples", &names, only)?;
    let mut gates = files_by_task(&args.gate, "--gate", &names, only)?;
    ensure_an_input_exists(&args.inputs)?;
    if let Some((out, csv)) = args.out.as_ref().zip(args.csv.as_ref()) {
        let evidence = examples.values().chain(gates.values());
        csv::ensure_harmless(csv, out, args.inputs.iter().chain(evidence).chain(args.task.files()))?;
    }
    args.models.settle_default(gates.values(), args.out.as_deref())?;
    let tiers = args.models.tiers()?;
    let reader = args.out.iter().chain(&args.csv).fold(args.reading.reader()?, |reader, own| reader.exclude(own));
    let prepare = |task: Task| {
        let evidence = EvidenceArgs { examples: examples.remove(&task.id().name), gate: gates.remove(&task.id().name) };
        args.models.govern(evidence.apply(task, args.models.first_tier_name(), &reader)?, &tiers)
    };
    let tasks = tasks.into_iter().map(prepare).collect::<anyhow::Result<Vec<_>>>()?;

    let is_resumed = args.out.as_ref().is_some_and(|out| out.metadata().is_ok_and(|file| file.len() > 0));
    let run = args.out.as_ref().map(RunFile::open).transpose()?.map(Arc::new);
    // A resumed run may have nothing left for the first tier, so that is loaded only on demand.
    if !is_resumed {
        tasks.iter().try_for_each(|task| tiers.cascade().ready(task))?;
    }
    let total = reader.count(&args.inputs);
    let mut progress = Progress::new(total);
    let cascade = run
        .clone()
        .into_iter()
        .fold(tiers.cascade(), |cascade, run| cascade.journal_in(run))
        .on_alert(progress.alert_printer());

    let batch = tasks[1..].iter().fold(Batch::new(&cascade, &tasks[0]), Batch::or_task);
    let mut batch = run.as_deref().into_iter().fold(batch, Batch::kept_in);
    if args.models.model.is_none() {
        batch = batch.after_any_first_tier();
    }
    let batch = batch.with_outage_wait(Duration::from_secs(args.outage_wait));

    let as_table = total == Some(1) && !args.json && io::stdout().is_terminal();
    let (mut early, mut printed) = (BTreeMap::new(), 0);
    batch.read(&reader, &args.inputs, |index, outcome| {
        progress.count_outcome(&outcome);
        if run.is_some() {
            return anyhow::Ok(());
        }
        // Standard output keeps the order of the inputs.
        early.insert(index, outcome.record);
        while let Some(record) = early.remove(&printed) {
            let text = if as_table { table::render(&record) } else { serde_json::to_string(&record)? };
            progress.suspend(|| writeln!(io::stdout(), "{text}"))?;
            printed += 1;
        }
        Ok(())
    })?;

    if let Some(run) = &run {
        run.finish()?;
    }
    if let Some((out, csv)) = args.out.as_ref().zip(args.csv.as_ref()) {
        csv::write(out, csv)?;
    }
    ensure!(progress.documents() > 0, "the inputs hold no documents");
    Ok(exit_status(progress.finish(!as_table)))
}
