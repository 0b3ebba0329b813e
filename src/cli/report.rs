//! `rightshape report` and `rightshape examples`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rustc_hash::FxHashMap;

use super::exit_status;
use super::setup::{ReaderArgs, ensure_an_input_exists, share};
use crate::cascade::{Record, RunFile};
use crate::document::Document;
use crate::eval::measure::{self, Exhibit, Page, Rates, Report};
use crate::store::Store;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The records of a run, or `-`. Without them, only the given rates are priced
    #[arg(value_name = "RUN.jsonl", required_unless_present = "flagship_cost")]
    run: Option<PathBuf>,
    /// The run's inputs: the page marks each value in its document
    #[arg(value_name = "INPUT", requires = "html")]
    inputs: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write one page with charts. Given the inputs, it holds their text, so share it as you would them
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How many documents the page shows
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_documents: usize,
    #[command(flatten)]
    rates: RateArgs,
    #[command(flatten)]
    reading: ReaderArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rates, in place of the run's own")]
struct RateArgs {
    /// How many documents to price
    #[arg(long, value_name = "N")]
    calls: Option<u64>,
    /// The first tier's cost of one document
    #[arg(long, value_name = "USD", value_parser = dollars)]
    small_cost: Option<f64>,
    /// The cost of one reshape
    #[arg(long, value_name = "USD", value_parser = dollars)]
    reshape_cost: Option<f64>,
    /// The upper tier's cost of one document
    #[arg(long, value_name = "USD", value_parser = dollars)]
    flagship_cost: Option<f64>,
    /// The share of drafts that fail as they are, such as 0.2 or 20%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    failing: Option<f64>,
    /// The share that is reshaped
    #[arg(long, value_name = "SHARE", value_parser = share)]
    reshaped: Option<f64>,
    /// The share that is escalated after repair and reshape
    #[arg(long, value_name = "SHARE", value_parser = share)]
    escalated: Option<f64>,
    /// The share of the escalated that fail too
    #[arg(long, value_name = "SHARE", value_parser = share)]
    escalated_failing: Option<f64>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse();
    amount.ok().filter(|amount| (0.0..1e9).contains(amount)).ok_or("give US dollars, such as 0.002")
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    ensure_an_input_exists(&args.inputs)?;
    if let Some(html) = args.html.as_ref().and_then(|html| html.canonicalize().ok()) {
        let is_read =
            args.run.iter().chain(&args.inputs).any(|path| path.canonicalize().is_ok_and(|path| path == html));
        ensure!(!is_read, "{}: the page would overwrite an input; name another file", html.display());
    }
    let RateArgs { calls, small_cost, reshape_cost, flagship_cost, failing, reshaped, escalated, escalated_failing } =
        args.rates;
    let calls = calls.or(args.run.is_none().then_some(1_000_000));
    let rates =
        Rates { calls, small_cost, reshape_cost, flagship_cost, failing, reshaped, escalated, escalated_failing };

    let room = if args.inputs.is_empty() { 0 } else { args.max_documents };
    let (mut exhibits, mut accepted) = (Vec::new(), Vec::new());
    let records = args.run.as_ref().map(RunFile::read).transpose()?.into_iter().flatten().inspect(|record| {
        let Ok(record) = record else { return };
        let shown = if record.is_accepted() { &mut accepted } else { &mut exhibits };
        if shown.len() < room {
            shown.push(Exhibit { record: record.clone(), text: None });
        }
    });
    let report = Report::new(records, rates)?;
    exhibits.append(&mut accepted);
    exhibits.truncate(room);

    if let Some(html) = &args.html {
        let wanted = exhibits.iter().map(|exhibit| &exhibit.record);
        let mut texts = FxHashMap::default();
        let missing = find_documents(args.run.as_deref(), &args.reading, &args.inputs, wanted, |record, document| {
            texts.insert(record.id.clone(), document.text.clone());
            Ok(())
        })?;
        if missing > 0 {
            eprintln!("warning: no input has the text of {missing} records, so their values are not marked");
        }
        exhibits.iter_mut().for_each(|exhibit| exhibit.text = texts.remove(&exhibit.record.id));
        let title = args.run.as_deref().and_then(Path::file_name).map_or("Costs".into(), |name| name.to_string_lossy());
        let page = Page { report: &report, title: &title, exhibits: &exhibits };
        std::fs::write(html, page.to_string()).with_context(|| format!("cannot write {}", html.display()))?;
    }
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&report)?)?,
        false => write!(io::stdout(), "{report}")?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Calls `found` with each record whose text is in the store or among `inputs`. Returns how many are not.
fn find_documents<'a>(
    run: Option<&Path>,
    reading: &ReaderArgs,
    inputs: &[PathBuf],
    records: impl Iterator<Item = &'a Record>,
    mut found: impl FnMut(&Record, &Document) -> io::Result<()>,
) -> anyhow::Result<usize> {
    let mut wanted: FxHashMap<&str, Vec<&Record>> = FxHashMap::default();
    let store = run.filter(|run| run.is_file()).map(Store::view).transpose()?;
    for record in records {
        match store.as_ref().map(|store| store.read(|db| db.text(&record.id))).transpose()?.flatten() {
            Some(kept) if kept.document.hash() == record.document_hash => found(record, &kept.document)?,
            _ => wanted.entry(&record.document_hash).or_default().push(record),
        }
    }
    let reader = store.as_ref().map_or_else(|| reading.reader(), |store| reading.reader_of(store))?;
    // An earlier release kept no text, but copies of watched files.
    let copies = store.map(|store| store.kept("files")).filter(|copies| copies.is_dir());
    let mut documents = reader.read(&[inputs, copies.as_slice()].concat());
    while !wanted.is_empty()
        && let Some(document) = documents.next()
    {
        let Ok(document) = document.inspect_err(|error| eprintln!("warning: {error}")) else { continue };
        let records = wanted.remove(document.hash().as_str()).unwrap_or_default();
        records.into_iter().try_for_each(|record| found(record, &document))?;
    }
    Ok(wanted.values().map(Vec::len).sum())
}

#[derive(clap::Args)]
pub(super) struct ExamplesArgs {
    /// Also print the first tier's accepted answers, not only the reviewed ones and the upper tier's
    #[arg(long)]
    all: bool,
    /// The records of a run
    #[arg(value_name = "RUN.jsonl")]
    run: PathBuf,
    /// The run's inputs, for a run that does not keep their text
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    reading: ReaderArgs,
}

pub(super) fn examples(args: &ExamplesArgs) -> anyhow::Result<ExitCode> {
    ensure_an_input_exists(&args.inputs)?;
    let is_wanted = if args.all { Record::is_accepted } else { measure::is_teaching };
    // A file that a person typed the values of has no text to learn from.
    let is_wanted = |record: &Record| is_wanted(record) && record.document_hash != Document::default().hash();
    let records = RunFile::read(&args.run)?.filter(|record| record.as_ref().map_or(true, is_wanted));
    let records: Vec<_> = records.collect::<Result<_, _>>()?;
    let mut reviewed = 0;
    let write = |record: &Record, document: &Document| {
        reviewed += usize::from(record.review.is_some());
        writeln!(io::stdout(), "{}", measure::example(record, document))
    };
    let missing = find_documents(Some(&args.run), &args.reading, &args.inputs, records.iter(), write)?;
    let whose = if args.all { "the run's" } else { "the upper tier's" };
    let (by_a_model, more) = (
        records.len() - missing - reviewed,
        if reviewed > 0 { format!(", and {reviewed} reviewed") } else { String::new() },
    );
    eprintln!("{by_a_model} model-labelled examples, from {whose} accepted answers{more}");
    if missing > 0 {
        eprintln!("warning: no input has the text of {missing} more");
    }
    Ok(exit_status(missing == 0))
}
