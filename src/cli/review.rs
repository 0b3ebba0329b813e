//! `rightshape review` and `rightshape resolve`.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;

use super::serve::AccessArgs;
use super::setup::{ReaderArgs, TaskArgs, ensure_an_input_exists};
use super::{csv, signal};
use crate::cascade::Record;
use crate::run::{Action, Documents, Reviewer, State};
use crate::serve::ReviewServer;

const MAX_ANSWER_BYTES: u64 = 20_000_000;

/// What both commands take.
#[derive(clap::Args)]
#[command(mut_arg("task", |task| task.required_unless_present(clap::builder::Resettable::Reset).help("The task, for a run that does not keep its own")))]
struct RunArgs {
    /// The records of a run, which may still be going
    #[arg(value_name = "RUN.jsonl")]
    run: PathBuf,
    /// The name that decisions carry [default: the user's login]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    reading: ReaderArgs,
}

impl RunArgs {
    fn reviewer(&self, inputs: &[PathBuf]) -> anyhow::Result<Reviewer> {
        let documents = Documents::new(&self.run, &self.reading.reader_of(&self.run)?, inputs);
        Ok(Reviewer::open(&self.run, self.task.load_all()?, documents)?)
    }

    fn by(&self) -> String {
        let login = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        self.by.clone().or(login.filter(|login| !login.is_empty())).unwrap_or("reviewer".into())
    }
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// The run's inputs [default: the files that its records name]
    #[arg(value_name = "INPUT", help_heading = None)]
    inputs: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "Access")]
    access: AccessArgs,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (key, run) = (args.access.key()?, &args.run.run);
    ensure_an_input_exists(&args.inputs)?;
    let reviewer = args.run.reviewer(&args.inputs)?;
    let (first, failed, all) = reviewer.with_queue(|queue| {
        let list = queue.list();
        (
            list.first().map(|first| first.id.clone()),
            list.iter().filter(|item| item.state == State::Failed).count(),
            list.len(),
        )
    })?;
    if let Some(id) = first {
        reviewer.task(&reviewer.record(&id)?)?;
    }
    let listener = args.access.bind()?;
    let name = run.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let server = ReviewServer { reviewer, name, by: args.run.by(), key };
    let serve = async {
        let stop = signal::stop_request()?;
        tracing::info!("{failed} of {all} documents wait for a decision");
        tracing::info!("listening on http://{}", listener.local_addr()?);
        server.serve(listener, stop).await
    };
    let runtime = signal::runtime()?;
    csv::while_following(run, || csv::refresh(run), || runtime.block_on(serve))?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub(super) struct ResolveArgs {
    #[command(flatten)]
    run: RunArgs,
    /// The record's id, as in the first column of the CSV
    #[arg(value_name = "ID", help_heading = None)]
    id: String,
    /// A file with the right answer, or `-` for standard input
    #[arg(value_name = "ANSWER.json", required_unless_present_any = ["reject", "undo"], help_heading = None)]
    answer: Option<PathBuf>,
    /// Turn the document down, for this reason
    #[arg(long, value_name = "REASON", conflicts_with = "answer", help_heading = None)]
    reject: Option<String>,
    /// Take back the latest decision on it
    #[arg(long, conflicts_with_all = ["answer", "reject"], help_heading = None)]
    undo: bool,
}

pub(super) fn resolve(args: &ResolveArgs) -> anyhow::Result<ExitCode> {
    let answer =
        args.answer.as_ref().map(|path| read_answer(path).with_context(|| path.display().to_string())).transpose()?;
    let reviewer = args.run.reviewer(&[])?;
    let action = match (&answer, &args.reject) {
        (Some(answer), _) => Action::Accept(answer, None),
        (None, Some(reason)) => Action::Reject(reason),
        (None, None) => Action::Undo,
    };
    let record = reviewer.decide(&args.id, None, &args.run.by(), action)?;
    if let Some(answer) = &answer {
        explain(&reviewer, &record, answer)?;
    }
    if let Err(error) = csv::refresh(&args.run.run) {
        eprintln!("warning: {error:#}");
    }
    writeln!(io::stdout(), "{}", serde_json::to_string(&record)?)?;
    Ok(ExitCode::SUCCESS)
}

fn read_answer(path: &PathBuf) -> anyhow::Result<String> {
    let input: Box<dyn Read> =
        if path.as_os_str() == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    input.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(bytes.len() as u64 <= MAX_ANSWER_BYTES, "the answer is over the limit of 20 MB");
    Ok(rightshape_base::text::decode(&bytes)?)
}

/// Says what the page would have shown before saving.
fn explain(reviewer: &Reviewer, record: &Record, answer: &str) -> anyhow::Result<()> {
    if reviewer.documents.find(record).is_none() {
        eprintln!("note: the document is not at hand, so the values were not looked for in it");
    }
    for violation in record.review.iter().flat_map(|review| &review.overruled) {
        eprintln!(
            "overruled: {} {}: {}",
            violation.rule,
            violation.field,
            violation.message.replace(char::is_control, " ")
        );
    }
    let (task, given) = (reviewer.task(record)?, serde_json::from_str::<Value>(answer).unwrap_or_default());
    for computed in &task.linter().computed {
        for (pointer, saved) in computed.path().select(&record.value, "") {
            if given.pointer(&pointer).is_some_and(|given| given != saved && given.as_f64() != saved.as_f64()) {
                eprintln!("note: {pointer} is computed from other fields, and was saved as {saved}");
            }
        }
    }
    Ok(())
}
