//! `rightshape review` and `rightshape resolve`.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use serde_json::Value;

use super::app;
use super::serve::AccessArgs;
use super::setup::{ReaderArgs, TaskArgs, ensure_an_input_exists};
use crate::cascade::Record;
use crate::export;
use crate::parallel::lock;
use crate::run::{Action, Documents, Reviewer};
use crate::serve::{App, Project};
use crate::store::{Listing, State, Store};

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
        let (given, store) = (self.task.load_all()?, Arc::new(Store::join(&self.run)?));
        export::adopt_earlier_csv(&store)?;
        let documents = Documents::new(&store, &self.reading.reader_of(&store)?, inputs);
        Ok(Reviewer::new(store, given, documents))
    }

    fn by(&self) -> String {
        app::name_or_login(self.by.as_deref())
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
    let key = args.access.key()?;
    ensure_an_input_exists(&args.inputs)?;
    let reviewer = args.run.reviewer(&args.inputs)?;
    let store = reviewer.store.clone();
    let (first, counts) = store.read(|db| Ok((db.list(&Listing { limit: 1, ..Listing::default() })?, db.counts()?)))?;
    if let Some(first) = first.first() {
        reviewer.task(&reviewer.current(&first.id)?.record)?;
    }
    let (failed, all) = (counts.get(&State::Failed).unwrap_or(&0), counts.values().sum::<i64>());
    let listener = args.access.bind()?;
    let project = Project::of_run(reviewer, args.run.reading.reader_of(&store)?);
    let export_remark = project.export_remark.clone();
    let page = App::new(None, [project], args.run.by());
    tracing::info!("{failed} of {all} documents wait for a decision");
    export::while_following(&store, |remark| *lock(&export_remark) = remark, || app::serve(&page, listener, key))?;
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
    #[arg(value_name = "ANSWER.json", required_unless_present_any = ["set", "reject", "undo"], help_heading = None)]
    answer: Option<PathBuf>,
    /// Accept it with this field changed and the others as they are, such as /total=42.5 or /items/0/name=Desk; repeatable
    #[arg(long, value_name = "POINTER=JSON", value_parser = assignment, conflicts_with_all = ["answer", "reject", "undo"], help_heading = None)]
    set: Vec<(String, Value)>,
    /// Take an answer even if it lacks values that the record has
    #[arg(long, requires = "answer", help_heading = None)]
    replace: bool,
    /// Turn the document down, for this reason
    #[arg(long, value_name = "REASON", conflicts_with = "answer", help_heading = None)]
    reject: Option<String>,
    /// Take back the latest decision on it
    #[arg(long, conflicts_with_all = ["answer", "reject"], help_heading = None)]
    undo: bool,
}

/// Text needs no quotes, unless it would read as other JSON.
fn assignment(text: &str) -> Result<(String, Value), String> {
    let (pointer, value) = text.split_once('=').ok_or("write a field and its value, such as /total=42.5")?;
    match serde_json::from_str(value) {
        Ok(json) => Ok((pointer.into(), json)),
        Err(error) if value.starts_with(['{', '[', '"']) => Err(format!("the value is not JSON: {error}")),
        Err(_) => Ok((pointer.into(), value.into())),
    }
}

pub(super) fn resolve(args: &ResolveArgs) -> anyhow::Result<ExitCode> {
    let answer =
        args.answer.as_ref().map(|path| read_answer(path).with_context(|| path.display().to_string())).transpose()?;
    let reviewer = args.run.reviewer(&[])?;
    let action = match (&answer, &args.reject) {
        (Some(answer), _) => Action::Accept { answer, spans: None, may_drop: args.replace },
        (None, Some(reason)) => Action::Reject(reason),
        (None, None) if args.undo => Action::Undo,
        (None, None) => Action::Set(&args.set),
    };
    let record = reviewer.decide(&args.id, None, &args.run.by(), action)?.record;
    if args.undo {
        let repeat = record.violations.iter().find(|violation| violation.rule == crate::lint::rules::DUPLICATE);
        repeat.into_iter().for_each(|repeat| eprintln!("note: it waits as a repeat: {}", repeat.message));
    } else if args.reject.is_none() {
        let whole = answer.and_then(|answer| serde_json::from_str::<Value>(&answer).ok()).unwrap_or_default();
        let set = |pointer: &str| args.set.iter().rfind(|(own, _)| own == pointer).map(|(_, value)| value);
        explain(&reviewer, &record, |pointer| set(pointer).or(whole.pointer(pointer)))?;
    }
    match export::refresh(&reviewer.store) {
        Ok(written) => written.iter().for_each(export::Written::warn),
        Err(error) => eprintln!("warning: {error}"),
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
fn explain<'a>(reviewer: &Reviewer, record: &Record, given: impl Fn(&str) -> Option<&'a Value>) -> anyhow::Result<()> {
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
    let task = reviewer.task(record)?;
    for computed in &task.linter().computed {
        for (pointer, saved) in computed.path().select(&record.value, "") {
            if given(&pointer).is_some_and(|given| given != saved && given.as_f64() != saved.as_f64()) {
                eprintln!("note: {pointer} is computed from other fields, and was saved as {saved}");
            }
        }
    }
    Ok(())
}
