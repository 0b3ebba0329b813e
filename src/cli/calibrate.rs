//! `rightshape calibrate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use super::progress::Progress;
use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs, share};
use crate::cascade::RunFile;
use crate::eval::{Calibration, CalibrationError, GateFile, read_truth};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Documents with `expected`, drawn from those that the gate will meet
    #[arg(value_name = "LABELLED.jsonl")]
    labelled: PathBuf,
    /// The share of accepted documents that may have a wrong field or row, such as 0.05 or 5%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_error: f64,
    /// The gate to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Take the answers from this run, and add those that it lacks, so that another --max-error calls no model
    #[arg(long, value_name = "RUN.jsonl")]
    records: Option<PathBuf>,
    /// Calibrate on LABELLED.jsonl alone. Use it if the examples are no fair sample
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
    let file = GateFile::at(&args.out)?;
    if args.models.escalate_to.take().is_some() {
        eprintln!("note: a gate is for the first tier, so nothing is escalated");
    }
    args.models.settle_default(None, args.records.as_deref())?;
    let reader = args.reading.reader_for(&args.models)?;
    let tiers = args.models.tiers()?;
    let task = args.evidence.apply(args.task.load()?, args.models.first_tier_name(), &reader)?;
    let task = args.models.govern(task, &tiers)?;
    let calibration =
        Calibration::new(&task, read_truth(&reader, &task, &args.labelled)?, args.max_error, !args.no_cross_fit)?;
    let calibration = if tiers.reads_whole { calibration.read_whole() } else { calibration };
    if !args.no_cross_fit && task.examples().is_some_and(|examples| examples.are_model_labelled()) {
        eprintln!("warning: the model-labelled examples teach the readers, but are left out of the calibration");
    }

    tiers.cascade().ready(&task)?;
    let kept = args.records.as_ref().map(RunFile::open).transpose()?;
    let mut progress = Progress::new(Some(calibration.documents() as u64));
    let gate = match calibration.run(tiers.first, kept.as_ref(), |record, is_new| progress.count(record, is_new)) {
        Err(CalibrationError::Batch(error)) => return Err(error.into()),
        gate => gate,
    };
    progress.finish(true);
    kept.map(|kept| kept.finish()).transpose()?;
    let Ok(gate) = gate.inspect_err(|cause| eprintln!("error: no gate was written: {cause}")) else {
        return Ok(ExitCode::FAILURE);
    };
    file.write(&gate)?;
    eprintln!("{}: {gate}", args.out.display());
    Ok(ExitCode::SUCCESS)
}
