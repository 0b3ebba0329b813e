//! `rightshape extract`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use rightshape_base::files;

use super::progress::Progress;
use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs, ensure_an_input_exists, files_by_task};
use super::{csv, exit_status, signal, table};
use crate::cascade::RunFile;
use crate::document::Reader;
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
    /// Keep taking new files until stopped. It refuses repeats, and keeps --csv current
    #[arg(long, requires = "inputs")]
    watch: bool,
    /// How long a watched file must be unchanged to count as whole
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    settle: Duration,
    /// Fail a document that repeats an earlier one's text, or its values in the task's `key_fields`
    #[arg(long)]
    duplicates: bool,
    /// Send nothing off site, and print each request that would go there, in place of the records
    #[arg(long, conflicts_with_all = ["out", "watch"])]
    dry_run: bool,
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
    #[command(flatten)]
    sheet: csv::SheetArgs,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("give seconds, such as 2")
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
    let is_stream = |path: &PathBuf| path.as_os_str() == "-" || (!path.is_dir() && files::is_stream(path));
    ensure!(!args.watch || !args.inputs.iter().any(is_stream), "--watch takes folders and files, not standard input");
    if let Some((out, csv)) = args.out.as_ref().zip(args.csv.as_ref()) {
        let evidence = examples.values().chain(gates.values());
        csv::ensure_harmless(csv, out, args.inputs.iter().chain(evidence).chain(args.task.files()))?;
    }
    args.models.settle_default(gates.values(), args.out.as_deref())?;
    let tiers = args.models.tiers()?;
    let reader = args
        .out
        .iter()
        .chain(&args.csv)
        .fold(args.reading.reader_for(&args.models)?, |reader, own| reader.exclude(own));
    let prepare = |task: Task| {
        let evidence = EvidenceArgs { examples: examples.remove(&task.id().name), gate: gates.remove(&task.id().name) };
        args.models.govern(evidence.apply(task, args.models.first_tier_name(), &reader)?, &tiers)
    };
    let tasks = tasks.into_iter().map(prepare).collect::<anyhow::Result<Vec<_>>>()?;

    let is_resumed = args.out.as_ref().is_some_and(|out| out.metadata().is_ok_and(|file| file.len() > 0));
    // Watching needs a run file to know what it has seen, also where the records are printed.
    let scratch = (args.watch && args.out.is_none()).then(tempfile::tempdir).transpose()?;
    let run = args.out.clone().or(scratch.as_ref().map(|folder| folder.path().join("run.jsonl")));
    let run = run.map(RunFile::open).transpose()?.map(Arc::new);
    // A resumed run may have nothing left for the first tier, so that is loaded only on demand.
    if !is_resumed {
        tasks.iter().try_for_each(|task| tiers.cascade().ready_to_start(task))?;
    }
    let total = if args.watch { None } else { reader.count(&args.inputs) };
    let mut progress = Progress::new(total);
    let mut cascade = run
        .clone()
        .into_iter()
        .fold(tiers.cascade(), |cascade, run| cascade.journal_in(run))
        .on_alert(progress.alert_printer());
    if args.dry_run {
        cascade = cascade.dry_run(|request| drop(writeln!(io::stdout(), "{request}")));
    }

    let batch = tasks[1..].iter().fold(Batch::new(&cascade, &tasks[0]), Batch::or_task);
    let mut batch = run.as_deref().into_iter().fold(batch, Batch::kept_in);
    if args.models.model.is_none() {
        batch = batch.after_any_first_tier();
    }
    if args.duplicates {
        batch = batch.refusing_duplicates();
    }
    let batch = batch.with_outage_wait(Duration::from_secs(args.outage_wait));
    if let Some(run) = run.as_deref().filter(|_| args.watch) {
        watch(&args, &batch, &reader, &mut progress)?;
        run.finish()?;
        progress.finish(true);
        return Ok(ExitCode::SUCCESS);
    }

    let as_table = total == Some(1) && !args.json && io::stdout().is_terminal();
    let (mut early, mut printed) = (BTreeMap::new(), 0);
    batch.read(&reader, &args.inputs, |index, outcome| {
        progress.count_outcome(&outcome);
        if run.is_some() || args.dry_run {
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
        csv::write_and_follow(out, csv, &args.sheet.format())?;
    }
    ensure!(progress.documents() > 0, "the inputs hold no documents");
    Ok(exit_status(progress.finish(!as_table) || args.dry_run))
}

fn watch(args: &Args, batch: &Batch<'_>, reader: &Reader, progress: &mut Progress) -> anyhow::Result<()> {
    let runtime = signal::runtime()?;
    let stop = signal::stop_flag(&runtime)?;
    let mut watch = || {
        eprintln!("watching; stop with Ctrl-C");
        batch.watch(reader, &args.inputs, args.settle, &stop, |mut outcome| {
            progress.count_outcome(&outcome);
            if args.out.is_none() && outcome.is_new {
                outcome.record.source = None;
                progress.suspend(|| writeln!(io::stdout(), "{}", serde_json::json!(outcome.record)))?;
            }
            anyhow::Ok(())
        })
    };
    let Some((out, csv)) = args.out.as_ref().zip(args.csv.as_ref()) else { return watch() };
    let write = || csv::write_and_follow(out, csv, &args.sheet.format());
    write()?;
    csv::while_following(out, write, watch)
}
