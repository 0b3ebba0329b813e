//! `rightshape submit`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::ensure;

use super::progress::Progress;
use super::setup::{ReaderArgs, TaskArgs, ensure_an_input_exists};
use super::{csv, exit_status, extract, signal};
use crate::cascade::RunFile;
use crate::queue::{Address, Broker, Submission};
use crate::run::Outcome;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or `-` for standard input. A .jsonl or .csv file has a document in each row
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Append records to this file. Run again with the same file to do only what is left
    #[arg(long, value_name = "RUN.jsonl")]
    out: Option<PathBuf>,
    /// Also write the run's records as CSV, or as the XLSX or SQLite that its ending names. Decisions reach it too
    #[arg(long, value_name = "FILE", requires = "out")]
    csv: Option<PathBuf>,
    /// Queue everything and exit. Run again without this to collect
    #[arg(long, requires = "out", conflicts_with = "csv")]
    no_wait: bool,
    /// Documents to keep on the queue; make it more than all workers take at once
    #[arg(long, value_name = "N", default_value = "1000")]
    ahead: NonZeroU16,
    #[command(flatten)]
    repeats: extract::RepeatArgs,
    #[command(flatten)]
    address: Address,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    sheet: csv::SheetArgs,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let task = args.task.load()?;
    ensure_an_input_exists(&args.inputs)?;
    if let Some((out, csv)) = args.out.as_ref().zip(args.csv.as_ref()) {
        csv::ensure_harmless(csv, out, args.inputs.iter().chain(args.task.files()))?;
    }
    let reader = csv::without_own(args.reading.reader()?, args.out.as_ref(), args.csv.as_ref());
    let runtime = signal::runtime()?;
    let broker = runtime.block_on(Broker::connect(&args.address))?;
    let run = args.out.as_deref().map(extract::open_run).transpose()?.map(Arc::new);
    let submission = Submission::new(broker, task, reader.clone(), run.clone(), args.repeats.rule())?;

    let mut progress = Progress::new(reader.count(&args.inputs));
    let (mut early, mut printed) = (BTreeMap::new(), 0);
    let sink = |index, outcome: Outcome| {
        progress.count_outcome(&outcome);
        if run.is_some() {
            return Ok(());
        }
        // Standard output keeps the order of the inputs.
        early.insert(index, serde_json::to_string(&outcome.record)?);
        while let Some(line) = early.remove(&printed) {
            progress.suspend(|| writeln!(io::stdout(), "{line}"))?;
            printed += 1;
        }
        Ok(())
    };
    let ahead = (!args.no_wait).then_some(args.ahead.get().into());
    let due = runtime.block_on(submission.run(&args.inputs, ahead, sink));
    // After an error, the reading thread may still be waiting for standard input.
    runtime.shutdown_background();
    let due = due?;
    ensure!(progress.documents() > 0 || due > 0, "the inputs hold no documents");
    if let Some(csv) = &args.csv {
        let store = run.as_deref().and_then(RunFile::store).map(Arc::as_ref);
        csv::write_and_follow(store, csv, &args.sheet.format_of(csv))?;
    }
    let all_went_well = progress.finish(due == 0);
    if due > 0 {
        eprintln!("{due} on the queue; run this again without --no-wait to collect them");
    }
    Ok(exit_status(all_went_well))
}
