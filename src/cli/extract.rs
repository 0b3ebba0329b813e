//! `rightshape extract`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use rightshape_base::files;

use super::progress::Progress;
use super::setup::{
    EvidenceArgs, EvidenceByTaskArgs, ModelArgs, ReaderArgs, TaskArgs, ensure_an_input_exists, files_by_task,
};
use super::{csv, exit_status, signal, table};
use crate::cascade::{Cascade, RunFile};
use crate::document::Reader;
use crate::export;
use crate::run::{Batch, Repeats};
use crate::store::{DailyLedger, Store};
use crate::task::Task;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or `-` for standard input. A .jsonl or .csv file has a document in each row
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Append records to this file. Run again with the same file to do only what is left
    #[arg(long, value_name = "RUN.jsonl")]
    out: Option<PathBuf>,
    /// Also write the run's records as CSV, or as the XLSX or SQLite that its ending names. Decisions reach it too
    #[arg(long, value_name = "FILE", requires = "out")]
    csv: Option<PathBuf>,
    /// Keep taking new files until stopped. It refuses duplicates, and keeps --csv current
    #[arg(long, requires = "inputs")]
    watch: bool,
    /// How long a watched file must be unchanged to count as whole
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    settle: Duration,
    #[command(flatten)]
    repeats: RepeatArgs,
    /// Do not learn from reviewed documents
    #[arg(long)]
    no_learn: bool,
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
    #[command(flatten)]
    evidence: EvidenceByTaskArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: ModelArgs,
    #[command(flatten)]
    sheet: csv::SheetArgs,
}

#[derive(clap::Args)]
pub(super) struct RepeatArgs {
    /// Fail a document whose text is that of an earlier one. This is the default for a task with `key_fields`
    #[arg(long)]
    duplicates: bool,
    /// Accept duplicates, also under --watch or a task with `key_fields`
    #[arg(long, conflicts_with = "duplicates")]
    allow_duplicates: bool,
}

impl RepeatArgs {
    pub fn rule(&self) -> Repeats {
        match (self.duplicates, self.allow_duplicates) {
            (true, _) => Repeats::Refused,
            (_, true) => Repeats::Allowed,
            _ => Repeats::ByTask,
        }
    }
}

/// `cascade`, keeping its answers and its spending in `run`. With no run, the day's spending still outlasts it.
pub(super) fn accounted<'a>(
    cascade: Cascade,
    run: Option<&RunFile>,
    mut tasks: impl Iterator<Item = &'a Task>,
) -> io::Result<Cascade> {
    Ok(match run.filter(|run| run.store().is_some()) {
        Some(run) => cascade.journal_of(run),
        None if tasks.any(|task| task.policy().max_daily_spend.is_some()) => {
            cascade.spending_in(Arc::new(DailyLedger::open()?))
        }
        None => cascade,
    })
}

/// Opens a run for a batch.
pub(super) fn open_run(path: &Path) -> io::Result<RunFile> {
    let run = RunFile::open(path)?;
    run.store().into_iter().try_for_each(|store| export::adopt_earlier_csv(store))?;
    Ok(run)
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
    let mut examples = files_by_task(&args.evidence.examples, "--examples", &names, only)?;
    let mut gates = files_by_task(&args.evidence.gate, "--gate", &names, only)?;
    ensure_an_input_exists(&args.inputs)?;
    let is_stream = |path: &PathBuf| path.as_os_str() == "-" || (!path.is_dir() && files::is_stream(path));
    ensure!(!args.watch || !args.inputs.iter().any(is_stream), "--watch takes folders and files, not standard input");
    if let Some((out, csv)) = args.out.as_ref().zip(args.csv.as_ref()) {
        let evidence = examples.values().chain(gates.values());
        csv::ensure_harmless(csv, out, args.inputs.iter().chain(evidence).chain(args.task.files()))?;
    }
    args.models.settle_default(gates.values(), args.out.as_deref())?;
    let tiers = args.models.tiers()?;
    let reader = csv::without_own(args.reading.reader_for(&args.models)?, args.out.as_ref(), args.csv.as_ref());
    let prepare = |task: Task| {
        let evidence = EvidenceArgs { examples: examples.remove(&task.id().name), gate: gates.remove(&task.id().name) };
        args.models.govern(evidence.apply(task, args.models.first_tier_name(), &reader)?, &tiers)
    };
    let tasks = tasks.into_iter().map(prepare).collect::<anyhow::Result<Vec<_>>>()?;

    let is_resumed = args.out.as_ref().is_some_and(|out| out.metadata().is_ok_and(|file| file.len() > 0));
    // Watching needs a run file to know what it has seen, also where the records are printed.
    let scratch = (args.watch && args.out.is_none()).then(tempfile::tempdir).transpose()?;
    let run = args.out.clone().or(scratch.as_ref().map(|folder| folder.path().join("run.jsonl")));
    let run = run.as_deref().map(open_run).transpose()?;
    let store = run.as_ref().and_then(RunFile::store).map(Arc::as_ref);
    // A resumed run may have nothing left for the first tier, so that is loaded only on demand.
    if !is_resumed {
        tasks.iter().try_for_each(|task| tiers.cascade().ready_to_start(task))?;
    }
    let total = if args.watch { None } else { reader.count(&args.inputs) };
    let mut progress = Progress::new(total);
    let lasting = if scratch.is_some() { None } else { run.as_ref() };
    let mut cascade = accounted(tiers.cascade(), lasting, tasks.iter())?.on_alert(progress.alert_printer());
    if args.dry_run {
        cascade = cascade.dry_run(|request| drop(writeln!(io::stdout(), "{request}")));
    }

    let batch = tasks[1..].iter().fold(Batch::new(&cascade, &tasks[0]), Batch::or_task);
    let mut batch = run.iter().fold(batch, Batch::kept_in);
    if args.models.model.is_none() {
        batch = batch.after_any_first_tier();
    }
    if args.no_learn {
        batch = batch.without_learning();
    }
    batch.repeats = args.repeats.rule();
    let batch = batch.with_outage_wait(Duration::from_secs(args.outage_wait));
    if args.watch
        && let Some(run) = &run
    {
        watch(&args, store, &batch, &reader, &mut progress)?;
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
    if let Some(csv) = &args.csv {
        csv::write_and_follow(store, csv, &args.sheet.format_of(csv))?;
    }
    ensure!(progress.documents() > 0, "the inputs hold no documents");
    Ok(exit_status(progress.finish(!as_table) || args.dry_run))
}

fn watch(
    args: &Args,
    store: Option<&Store>,
    batch: &Batch<'_>,
    reader: &Reader,
    progress: &mut Progress,
) -> anyhow::Result<()> {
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
    let Some((store, csv)) = store.zip(args.csv.as_ref()) else { return watch() };
    csv::write_and_follow(Some(store), csv, &args.sheet.format_of(csv))?;
    export::while_following(store, drop, watch)
}
