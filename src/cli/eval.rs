//! `rightshape eval`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, ArgMatches, Command};
use rustc_hash::FxHashMap;

use super::exit_status;
use super::progress::Progress;
use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs};
use crate::cascade::{Cascade, Options, Record, RunFile, Strategy};
use crate::eval::measure::{self, Case, Comparison, Contender};
use crate::eval::read_truth;
use crate::model::{Model, NoModel};
use crate::run::Batch;
use crate::task::Task;

const FORMAT: u32 = 1;
const STRATEGIES: [(&str, Strategy); 3] =
    [("reshape", Strategy::Reshape), ("constrained", Strategy::Constrained), ("free", Strategy::Free)];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Documents with `expected`. Those without count for pass rate, rules and tokens
    #[arg(value_name = "LABELLED.jsonl")]
    labelled: PathBuf,
    /// How the first tier decodes: a free draft with repair and reshape, masked throughout, or with repair alone. Name several to compare them
    #[arg(long, value_delimiter = ',', default_value = "reshape", value_parser = strategy())]
    strategy: Vec<(&'static str, Strategy)>,
    /// How often to run the file, for the mean and the range
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=100))]
    runs: u64,
    /// Sample drafts, with another seed in each run. At 0, a local model repeats itself
    #[arg(long, value_name = "T", default_value_t = 0.0)]
    temperature: f32,
    /// Keep the records here, and reuse those that are still current. Other models, strategies and runs get files beside it
    #[arg(long, value_name = "RUN.jsonl")]
    out: Option<PathBuf>,
    /// Score this run instead of calling a model. Repeat it to compare runs
    #[arg(long, value_name = "RUN.jsonl", conflicts_with_all = RUNNING)]
    records: Vec<PathBuf>,
    /// Score only the likeliest values of --examples, with no check and no other reader
    #[arg(long, requires = "examples", conflicts_with_all = RUNNING)]
    examples_alone: bool,
    /// Also score apart the documents whose label for FIELD is in none of the examples, such as new vendors
    #[arg(long, value_name = "FIELD", requires = "examples")]
    unseen: Option<String>,
    /// Add a line for each document, with its wrong fields
    #[arg(long)]
    per_document: bool,
    /// Print JSON, with every document and the whole curve
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    evidence: EvidenceArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: Models,
}

/// The options that mean nothing unless a model runs.
const RUNNING: [&str; 7] = ["model", "escalate_to", "gate", "strategy", "runs", "temperature", "out"];

pub(super) fn strategy() -> impl TypedValueParser<Value = (&'static str, Strategy)> {
    let named = |name: String| STRATEGIES.into_iter().find(|(known, _)| *known == name).ok_or("unknown strategy");
    PossibleValuesParser::new(STRATEGIES.map(|(name, _)| name)).try_map(named)
}

/// The model options, once for each `--model`.
struct Models(Vec<ModelArgs>);

impl clap::Args for Models {
    fn augment_args(command: Command) -> Command {
        let help = "The first tier. Repeat it to compare models [default: smollm3-3b]";
        ModelArgs::augment_args(command).mut_arg("model", |model| model.action(ArgAction::Append).help(help))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Models {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut models = vec![ModelArgs::from_arg_matches(matches)?];
        for name in matches.get_many::<String>("model").into_iter().flatten().skip(1) {
            let mut other = models[0].clone();
            other.model = Some(name.clone());
            models.push(other);
        }
        Ok(Self(models))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|models| *self = models)
    }
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    ensure!((0.0..=10.0).contains(&args.temperature), "--temperature must be from 0 to 10");
    let reader = args.reading.reader_for(&args.models.0[0])?;
    let task = args.task.load()?;
    let cases = Case::all(&task, read_truth(&reader, &task, &args.labelled)?);
    ensure!(!cases.is_empty(), "{}: it holds no documents", args.labelled.display());
    let runs_a_model = args.records.is_empty() && !args.examples_alone;
    if runs_a_model {
        args.models.0[0].settle_default(&args.evidence.gate, args.out.as_deref())?;
    }
    let task = args.evidence.apply(task, args.models.0[0].first_tier_name(), &reader)?;
    ensure!(args.evidence.gate.is_none() || args.models.0.len() == 1, "a gate is for one model; give one --model");
    let mut groups = vec![(args.labelled.display().to_string(), (0..cases.len()).collect())];
    if let Some(field) = &args.unseen {
        groups.extend(measure::split_by_novelty(&task, &cases, field).map_err(anyhow::Error::msg)?);
    }

    let entries: Vec<_> = match runs_a_model {
        true => run_models(&args, &task, &cases)?,
        false => args.records.iter().map(|path| read_run(path, &task, &cases)).collect::<Result<_, _>>()?,
    };
    let compare = |(title, members): (String, Vec<usize>)| Comparison::new(title, &task, &cases, &entries, &members);
    let comparisons: Vec<_> = groups.into_iter().map(compare).collect();
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{:#}", serde_json::json!({"format": FORMAT, "task": task.id(), "groups": comparisons}))?;
    } else {
        comparisons.iter().try_for_each(|comparison| write!(out, "{comparison}"))?;
        if args.per_document {
            write!(out, "{}", comparisons[0].by_document())?;
        }
    }
    let stopped = entries.iter().flat_map(|entry| entry.runs.iter().flatten()).filter(|record| record.is_retryable());
    let stopped = stopped.count();
    if stopped > 0 {
        eprintln!("warning: an outage or a cap stopped {stopped} answers, which count as failed");
    }
    Ok(exit_status(stopped == 0))
}

fn run_models(args: &Args, task: &Task, cases: &[Case]) -> anyhow::Result<Vec<Contender>> {
    // A mistyped name should not come to light after an hour with the other models.
    let tiers = args.models.0.iter().map(ModelArgs::tiers).collect::<Result<Vec<_>, _>>()?;
    let strategies: Vec<_> = STRATEGIES.into_iter().filter(|strategy| args.strategy.contains(strategy)).collect();
    let mut entries: Vec<Contender> = Vec::new();
    // One spending cap covers every model and run. It is kept beside the first file, which therefore ends last.
    let mut payer = Cascade::new(Arc::new(NoModel));
    let first_path = records_path(args, tiers[0].first.name(), strategies[0].0, 1);
    let first_file = first_path.as_ref().map(RunFile::open).transpose()?.map(Arc::new);
    if let Some(file) = &first_file {
        payer = payer.journal_of(file);
    }
    for (models, tiers) in args.models.0.iter().zip(tiers) {
        let task = models.govern(task.clone(), &tiers)?;
        tiers.cascade().ready(&task)?;
        let (cascade, model, first) = (tiers.cascade().spending_with(&payer), tiers.first.name(), entries.len());
        for &(name, strategy) in &strategies {
            // The free strategy makes the same drafts as the default, and stops before reshaping them.
            let shares_drafts =
                strategy == Strategy::Free && strategies[0].1 == Strategy::Reshape && tiers.upper.is_none();
            let run = |number: u64| {
                if shares_drafts
                    && let Some(entry) = entries.get(first)
                    && let Some(records) =
                        entry.runs[number as usize - 1].iter().map(measure::without_reshape).collect()
                {
                    return Ok(records);
                }
                let options =
                    Options { strategy, temperature: args.temperature, seed: number - 1, ..Options::default() };
                let path = records_path(args, model, name, number);
                if path == first_path {
                    return answer(&cascade, &task, cases, &options, first_file.as_deref());
                }
                let file = path.map(RunFile::open).transpose()?;
                let records = answer(&cascade, &task, cases, &options, file.as_ref())?;
                file.iter().try_for_each(RunFile::finish)?;
                Ok(records)
            };
            let runs = (1..=args.runs).map(run).collect::<anyhow::Result<_>>()?;
            let is_default = strategies == STRATEGIES[..1];
            entries
                .push(Contender { name: if is_default { model.to_owned() } else { format!("{model} {name}") }, runs });
        }
    }
    first_file.as_deref().map(RunFile::finish).transpose()?;
    Ok(entries)
}

/// `--out` itself, or a sibling named after what a record does not say: runs must not reuse each other's answers.
fn records_path(args: &Args, model: &str, strategy: &str, run: u64) -> Option<PathBuf> {
    let out = args.out.as_ref()?;
    let parts = [
        (args.models.0.len() > 1).then(|| model.replace(|c: char| !c.is_alphanumeric() && c != '.', "-")),
        (strategy != STRATEGIES[0].0).then(|| strategy.to_owned()),
        (args.temperature > 0.0).then(|| format!("t{}", args.temperature)),
        (run > 1).then(|| format!("run{run}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    Some(if parts.is_empty() { out.clone() } else { out.with_extension(format!("{}.jsonl", parts.join("."))) })
}

/// Answers every case behind a progress bar, and keeps the records in `kept`.
fn answer(
    cascade: &Cascade,
    task: &Task,
    cases: &[Case],
    options: &Options,
    kept: Option<&RunFile>,
) -> anyhow::Result<Vec<Record>> {
    let mut progress = Progress::new(Some(cases.len() as u64));
    let count = |record: &Record, is_new| progress.count(record, is_new);
    let batch = kept.into_iter().fold(Batch::new(cascade, task).with_options(options.clone()), Batch::kept_in);
    let records = measure::answer(&batch, cascade.concurrency(), cases, count)?;
    progress.finish(true);
    Ok(records)
}

fn read_run(path: &Path, task: &Task, cases: &[Case]) -> anyhow::Result<Contender> {
    let records: Vec<_> = RunFile::read(path)?.collect::<Result<_, _>>()?;
    let by_id: FxHashMap<_, _> = records.iter().map(|record| (&record.id, record)).collect();
    let by_text: FxHashMap<_, _> = records.iter().map(|record| (&record.document_hash, record)).collect();
    let record = |Case { document, .. }: &Case| {
        let (run, id, hash) = (path.display(), &document.id, document.hash());
        // A run may know the document under another id: by another path, or from before its row moved.
        let named = by_id.get(id);
        let record = named.filter(|record| record.document_hash == hash).or(by_text.get(&hash)).or(named);
        let record = record.with_context(|| format!("{run}: no record for `{id}`; finish the run first"))?;
        let record = Record { id: id.clone(), ..(*record).clone() };
        ensure!(record.document_hash == document.hash(), "{run}: `{id}` was answered for another text; run it again");
        ensure!(record.task.name == task.id().name, "{run}: `{id}` is a record of task `{}`", record.task.name);
        Ok(record)
    };
    let name = path.file_stem().unwrap_or(path.as_os_str()).display().to_string();
    Ok(Contender { name, runs: vec![cases.iter().map(record).collect::<anyhow::Result<_>>()?] })
}
