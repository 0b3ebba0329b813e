//! The `rightshape` command. Records go to standard output, everything else to standard error.

mod app;
mod calibrate;
mod check;
mod csv;
mod default_model;
mod eval;
mod extract;
mod files;
mod grids;
mod init;
mod log;
mod progress;
mod pull;
mod renewal;
mod report;
mod review;
mod serve;
mod setup;
mod signal;
mod submit;
mod table;
mod triage;
mod tune;
mod worker;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  rightshape app
  rightshape extract --task receipt receipt.txt
  rightshape extract --task invoice inbox/ --out run.jsonl --csv run.csv
  rightshape review run.jsonl
  rightshape extract --schema order.json orders.jsonl --escalate-to claude-opus-5-6 --max-spend 5
  rightshape triage --task receipt --document receipt.txt answer.txt
  rightshape init orders --fields customer,date:date,total:number

Exit status: 0 if all documents are accepted, 1 if one failed, 2 if the run could not start.";

/// Extracts structured data from documents with a small local model, and checks every answer.
#[derive(Parser)]
#[command(name = "rightshape", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: log::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Open the page: name fields, drop files, check what is in doubt, and download a spreadsheet
    App(Box<app::Args>),
    /// Turn documents into checked records
    #[command(after_help = EXAMPLES)]
    Extract(Box<extract::Args>),
    /// Serve a page on which a person accepts, corrects or rejects a run's documents
    Review(Box<review::Args>),
    /// Accept a document with a given answer, or reject it, with no browser
    Resolve(Box<review::ResolveArgs>),
    /// Repair and check an answer from any source, with no model
    Triage(triage::Args),
    /// Say what the mask enforces, what only the validator does, and which fields no rule covers
    Check(check::Args),
    /// Score models and strategies on labelled documents
    Eval(Box<eval::Args>),
    /// Write a gate that bounds the error among accepted documents
    Calibrate(Box<calibrate::Args>),
    /// Write a task with a better prompt, from its failures on labelled documents
    Tune(Box<tune::Args>),
    /// Sum up a run's paths, broken rules and costs, and price three policies
    Report(Box<report::Args>),
    /// Print a run's reviewed and escalated answers as examples
    Examples(report::ExamplesArgs),
    /// Write a commented task from a field list, a sample answer or a schema
    Init(init::Args),
    /// Fetch models, into the cache or into a folder to carry across an air gap
    Pull(pull::Args),
    /// Answer over HTTP: an OpenAI-compatible API, an extraction API and a page
    Serve(Box<serve::Args>),
    /// Put documents on a NATS JetStream queue, and collect their records
    Submit(Box<submit::Args>),
    /// Run the cascade on documents from that queue
    Worker(Box<worker::Args>),
    /// Show or reset the caps and the kill switch that a queue's workers share
    Fleet(Box<worker::FleetArgs>),
    /// Print the text that the model will see
    Text(files::TextArgs),
    /// Write a run's current records as CSV, XLSX, JSON Lines or SQLite
    Export(files::ExportArgs),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    ParseDocument,
}

/// The program and arguments that run `parse_for_parent`, if this process is not the `rightshape` binary.
static PARSER: OnceLock<(PathBuf, Vec<OsString>)> = OnceLock::new();

/// The command line, for a message that repeats part of it.
static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// The commands with their flags and help, from which `docs/commands.md` is written.
pub fn definition() -> clap::Command {
    Cli::command()
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    run(std::env::args_os().collect())
}

/// Runs the command inside another program, such as Python. `parser` with its arguments starts a parser's process.
pub fn main_with(arguments: Vec<OsString>, parser: PathBuf, parser_arguments: Vec<OsString>) -> ExitCode {
    PARSER.get_or_init(|| (parser, parser_arguments));
    run(arguments)
}

fn run(arguments: Vec<OsString>) -> ExitCode {
    let cli = Cli::parse_from(&arguments);
    ARGUMENTS.get_or_init(|| arguments);
    rightshape_engine::local::show_progress(true);
    cli.log.start();
    let outcome = match cli.command {
        Command::App(args) => app::run(*args),
        Command::Extract(args) => extract::run(*args),
        Command::Review(args) => review::run(&args),
        Command::Resolve(args) => review::resolve(&args),
        Command::Triage(args) => triage::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Eval(args) => eval::run(*args),
        Command::Calibrate(args) => calibrate::run(*args),
        Command::Tune(args) => tune::run(*args),
        Command::Report(args) => report::run(&args),
        Command::Examples(args) => report::examples(&args),
        Command::Init(args) => init::run(&args),
        Command::Pull(args) => pull::run(&args),
        Command::Serve(args) => serve::run(*args),
        Command::Submit(args) => submit::run(&args),
        Command::Worker(args) => worker::run(*args),
        Command::Fleet(args) => worker::fleet(&args),
        Command::Text(args) => files::text(&args),
        Command::Export(args) => files::export(&args),
        Command::Completions { shell } => completions(shell),
        Command::ParseDocument => Ok(crate::document::parse_for_parent()),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` that has seen enough needs no message.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("error: {error:#}");
        }
        ExitCode::from(2)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rightshape", &mut script);
    io::Write::write_all(&mut io::stdout(), &script)?;
    Ok(ExitCode::SUCCESS)
}

/// 0 if all went well, else 1.
fn exit_status(all_went_well: bool) -> ExitCode {
    ExitCode::from(u8::from(!all_went_well))
}
