//! `rightshape tune`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::eval::strategy;
use super::exit_status;
use super::progress::Progress;
use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs};
use crate::cascade::{Options, Strategy};
use crate::eval::measure::{Case, Event, TuneError, Tuned, Tuner};
use crate::eval::read_truth;
use crate::model::Model;

const FORMAT: u32 = 1;
/// The folder of the records and proposals, inside `--out`.
const WORK: &str = "tuning";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Documents with `expected`. A third of them is held back, to confirm each change
    #[arg(value_name = "LABELLED.jsonl")]
    labelled: PathBuf,
    /// The folder to write the task to. Run the same command again to go on
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Stop after this long, with the best task so far
    #[arg(long, value_name = "N", default_value_t = 40.0)]
    minutes: f64,
    /// How the first tier decodes
    #[arg(long, default_value = "reshape", value_parser = strategy())]
    strategy: (&'static str, Strategy),
    /// Sample the drafts
    #[arg(long, value_name = "T", default_value_t = 0.0)]
    temperature: f32,
    /// Add a line for each document, with its wrong fields
    #[arg(long)]
    per_document: bool,
    /// Print JSON: the changes, and `eval`'s groups
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    evidence: EvidenceArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: ModelArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!((0.0..=10.0).contains(&args.temperature), "--temperature must be from 0 to 10");
    let budget = Duration::try_from_secs_f64(60.0 * args.minutes).ok().filter(|budget| !budget.is_zero());
    let budget = budget.context("--minutes must be more than 0")?;
    ensure!(args.evidence.gate.is_none(), "a gate is bound to the task that tune changes; calibrate one afterwards");
    let options = Options { strategy: args.strategy.1, temperature: args.temperature, ..Options::default() };
    let cancel = options.cancel.clone();
    std::thread::spawn(move || {
        std::thread::sleep(budget);
        cancel.cancel();
    });

    ensure_free(&args)?;

    let (reader, tiers) = (args.reading.reader_for(&args.models)?, args.models.tiers()?);
    let task = args.task.load()?;
    let labelled = read_truth(&reader, &task, &args.labelled)?;
    let task = args.evidence.apply(task, args.models.first_tier_name(), &reader)?;
    let task = args.models.with_policy(task, &tiers)?;
    if let Some(upper) = &tiers.upper {
        let sent =
            if task.policy().send == crate::task::Disclosure::Document { "values and their lines" } else { "values" };
        let place = upper.endpoint().map_or(String::new(), |endpoint| format!(" at {endpoint}"));
        eprintln!("{}{place} proposes the wording, and is shown some labelled {sent}", upper.name());
    }
    tiers.cascade().ready(&task)?;

    let mut progress: Option<Progress> = None;
    let mut on_event = |event: Event<'_>| match event {
        Event::Scoring(documents) => progress = Some(Progress::new(Some(documents as u64))),
        Event::Read(record, is_new) => {
            progress.iter_mut().for_each(|progress| progress.count(record, is_new));
            progress.take_if(|progress| progress.is_complete()).map(|progress| progress.finish(true));
        }
        Event::Said(message) => eprintln!("{message}"),
    };
    let upper = tiers.upper.map(|upper| upper as Arc<dyn Model>);
    let folder = &args.out.join(WORK);
    let mut tuner = Tuner { task: &task, first: tiers.first, upper, options, folder, on_event: &mut on_event };
    let tuned = tuner.run(Case::all(&task, labelled)).with_context(|| args.out.display().to_string())?;
    tuned.source.write(&args.out).with_context(|| format!("cannot write to {}", args.out.display()))?;
    print(&args, &tuned)?;
    if let Some(stop) = &tuned.stop {
        eprintln!("stopped early: {stop}. Run the same command again to go on.");
    }
    Ok(exit_status(!matches!(tuned.stop, Some(TuneError::Stopped(_))) && !tuned.comparisons.is_empty()))
}

/// Only a task that `tune` wrote is replaced, and never the one that it starts from.
fn ensure_free(args: &Args) -> anyhow::Result<()> {
    let out = args.out.display();
    let has_task = ["task.toml", "schema.json"].iter().any(|name| args.out.join(name).exists());
    ensure!(
        !has_task || args.out.join(WORK).is_dir(),
        "{out}: it holds a task that tune did not write; name another --out"
    );
    let written = [args.out.clone(), args.out.join("task.toml"), args.out.join("schema.json")];
    let written: Vec<_> = written.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_input = args.task.paths().filter_map(|path| path.canonicalize().ok()).any(|path| written.contains(&path));
    ensure!(!(has_task && is_input), "{out}: it holds the task to be tuned; name another --out");
    Ok(())
}

fn print(args: &Args, Tuned { changes, comparisons, .. }: &Tuned) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if args.json {
        let changes: Vec<_> = changes.iter().map(ToString::to_string).collect();
        return writeln!(out, "{:#}", serde_json::json!({"format": FORMAT, "changes": changes, "groups": comparisons}));
    }
    for comparison in comparisons {
        write!(out, "{}", comparison.in_short())?;
        if args.per_document {
            write!(out, "{}", comparison.by_document())?;
        }
    }
    if changes.is_empty() {
        return writeln!(out, "No change won, so {} holds the task as it was.", args.out.display());
    }
    writeln!(out, "Use the task with --task {}. Its changes:", args.out.display())?;
    changes.iter().try_for_each(|change| writeln!(out, "- {change}"))
}
