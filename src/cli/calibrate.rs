//! `rightshape calibrate`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::report::share;
use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs, read_all};
use crate::cascade::Options;
use crate::eval::measure::{self, Case};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Documents with `expected`, drawn from those that the gate will meet
    #[arg(value_name = "LABELLED.jsonl")]
    labelled: PathBuf,
    /// The share of accepted documents that may have a wrong field, such as 0.05 or 5%
    #[arg(long, value_name = "P", value_parser = share)]
    max_error: f64,
    /// The gate to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Keep the records here, so that another --max-error calls no model
    #[arg(long, value_name = "FILE")]
    records: Option<PathBuf>,
    /// Calibrate on LABELLED.jsonl alone. Use it if the examples are model-labelled or no fair sample
    #[arg(long, requires = "examples")]
    no_cross_fit: bool,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    evidence: EvidenceArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: ModelArgs,
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    ensure!(args.max_error > 0.0 && args.max_error < 1.0, "--max-error must lie between 0 and 1, such as 0.05");
    ensure!(args.evidence.gate.is_none(), "calibrate writes a gate and reads none; name it with --out");
    ensure!(args.records.as_ref() != Some(&args.out), "--records and --out must be two files");
    let is_free = args.out.metadata().map_or(true, |file| file.is_file() && file.len() == 0);
    ensure!(
        is_free || is_a_gate(&args.out),
        "{}: it is not a gate, so it is left alone; name another --out",
        args.out.display()
    );
    if args.models.escalate_to.take().is_some() {
        eprintln!("note: a gate is for the first tier, so nothing is escalated");
    }
    args.models.settle_default(None, args.records.as_deref())?;
    let reader = args.reading.reader()?;
    let task = args.evidence.apply(args.task.load()?, args.models.first_tier_name(), &reader)?;
    let mut documents = read_all(&reader, &args.labelled)?;
    if let Some(examples) = task.examples().filter(|_| !args.no_cross_fit) {
        // The two files may use the same ids for different documents.
        let mark = |mut example: crate::Document| {
            example.id.insert_str(0, "example:");
            example
        };
        documents.extend(examples.documents().iter().cloned().map(mark));
    }
    let cases = measure::distinct_labelled(Case::all(&task, documents));
    measure::ensure_enough(cases.len(), args.max_error)?;

    // An unwritable place should not come to light after the model has run.
    let cannot_write = || format!("cannot write {}", args.out.display());
    let folder = std::path::absolute(&args.out)?.with_file_name("");
    drop(tempfile::tempfile_in(folder).with_context(cannot_write)?);

    let tiers = args.models.tiers()?;
    let task = args.models.govern(task, &tiers)?;
    tiers.load()?;
    let records = super::eval::answer(&tiers.cascade(), &task, &cases, &Options::default(), args.records.as_deref())?;
    let stopped = records.iter().filter(|record| record.is_retryable()).count();
    let gate = match measure::gate(&task, args.models.first_tier_name(), &cases, &records, args.max_error) {
        _ if stopped > 0 => {
            Err(format!("an outage or a cap stopped {stopped} answers; with --records, another run does only those"))
        }
        gate => gate.map_err(|error| error.to_string()),
    };
    let Ok(gate) = gate.inspect_err(|cause| eprintln!("error: no gate was written: {cause}")) else {
        return Ok(ExitCode::FAILURE);
    };
    let json = serde_json::to_string_pretty(&gate)?;
    std::fs::File::create(&args.out).and_then(|mut file| writeln!(file, "{json}")).with_context(cannot_write)?;
    eprintln!("{}: {gate}", args.out.display());
    Ok(ExitCode::SUCCESS)
}

/// Of any format, so that a gate which this release refuses can still be replaced.
fn is_a_gate(path: &Path) -> bool {
    let json = crate::text::read(path).ok().and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
    json.is_some_and(|json| json.get("threshold").is_some())
}
