//! `rightshape worker` and `rightshape fleet`.

use std::num::NonZeroU16;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use super::setup::{EvidenceArgs, ModelArgs, ReaderArgs, TaskArgs};
use super::signal;
use crate::queue::{Address, Broker, Fleet, Worker};

#[derive(clap::Args)]
pub(super) struct Args {
    /// How long after a worker's death its documents go to another. The first worker of a task sets it
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    ack_wait: NonZeroU16,
    #[command(flatten)]
    address: Address,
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
    args.models.settle_default(&args.evidence.gate, None)?;
    let (task, tiers, reader) = (args.task.load()?, args.models.tiers()?, args.reading.reader_for(&args.models)?);
    let runtime = signal::runtime()?;
    let broker = Arc::new(runtime.block_on(Broker::connect(&args.address))?);
    let task = args.models.govern(args.evidence.apply(task, args.models.first_tier_name(), &reader)?, &tiers)?;
    tiers.cascade().ready(&task)?;
    let fleet = Fleet::new(broker.clone(), runtime.handle().clone());
    if tiers.upper.is_some() || task.policy().caps_spending() {
        // From now on this worker knows the sum, should the broker lose it.
        fleet.change(|_| {})?;
        tracing::info!("In this fleet, {}", fleet.state()?);
    }
    // `tiers` outlives the runtime: a remote tier's client must not be dropped on an async thread.
    let worker = Arc::new(Worker::new(broker, tiers.cascade().with_ledger(Arc::new(fleet)), task, reader));
    let ack_wait = Duration::from_secs(args.ack_wait.get().into());
    runtime.block_on(async { worker.run(ack_wait, signal::stop_request()?).await })?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub(super) struct FleetArgs {
    /// Give the first tier its documents back
    #[arg(long)]
    reset_kill_switch: bool,
    /// Count spending from zero again
    #[arg(long)]
    reset_spending: bool,
    #[command(flatten)]
    address: Address,
}

pub(super) fn fleet(args: &FleetArgs) -> anyhow::Result<ExitCode> {
    let runtime = signal::runtime()?;
    let fleet = Fleet::new(Arc::new(runtime.block_on(Broker::connect(&args.address))?), runtime.handle().clone());
    if args.reset_kill_switch {
        fleet.change(|state| state.tripped.clear())?;
    }
    if args.reset_spending {
        fleet.change(|state| state.reset_spending())?;
    }
    std::io::Write::write_all(&mut std::io::stdout(), format!("{}\n", fleet.state()?).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
