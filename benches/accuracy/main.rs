//! Accuracy on a labelled set, or on all of them, with no upper tier. See docs/accuracy.md.

mod rows;
mod score;
mod study;
mod table;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use clap::Parser;
use rightshape::cascade::{Options, Status, Strategy, Tier, for_each};
use rightshape::document::Reader;
use rightshape::local::LocalOptions;
use rightshape::model::{Catalog, KeptAnswers, Model};
use rightshape::shape::Locale;
use rightshape::task::{Arbiter, Examples};
use rightshape::{Cascade, Document, Task};
use score::Score;

#[derive(clap::Args)]
struct Set {
    /// Labelled documents, as JSON Lines; with --table, the folder of the sets
    labelled: PathBuf,
    /// Further files, each with the schema.json beside it, that are scored together with the first
    more: Vec<PathBuf>,
    /// A ready task, or a task's file [default: the schema.json beside the documents]
    #[arg(long)]
    task: Option<PathBuf>,
    #[arg(long)]
    locale: Option<Locale>,
    /// Labelled documents to learn from
    #[arg(long)]
    examples: Option<PathBuf>,
    /// Learn from the last so many documents of each group that has ten, and read only those groups
    #[arg(long)]
    examples_by_group: Option<usize>,
    /// The weights of the arbiter, in place of the shipped ones
    #[arg(long)]
    arbiter: Option<PathBuf>,
    /// How many documents to pass over
    #[arg(long, default_value_t = 0)]
    skip: usize,
    /// Only this part of a set that has no split of its own
    #[arg(long)]
    part: Option<rows::Part>,
    #[arg(long)]
    single_reading: bool,
    /// Read all of a long document, not its likeliest passages first
    #[arg(long)]
    read_whole: bool,
}

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    set: Set,
    /// Print the table of all sets
    #[arg(long)]
    table: bool,
    /// Write what the arbiter hears on the sets of `studies.toml` to this file, for `fit.py`
    #[arg(long)]
    study: Option<PathBuf>,
    /// With --study or --table, only these sets
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// With --table, the folder where `fit.py` has left, for each set, the weights that were fitted without it
    #[arg(long)]
    left_out: Option<PathBuf>,
    #[arg(long, default_value = Catalog::DEFAULT_MODEL)]
    model: String,
    #[arg(long, default_value = "reshape", value_parser = ["reshape", "constrained", "free"])]
    strategy: String,
    #[arg(long, default_value_t = 30)]
    count: usize,
    #[arg(long, default_value_t = 16)]
    batch: usize,
    /// Where the model's answers are kept, so that a change after the draft is measured without the model
    #[arg(long, default_value = "target/drafts")]
    drafts: PathBuf,
    /// Print each wrong value and each violation
    #[arg(long)]
    wrong: bool,
    /// Write the records here, for `rightshape examples`
    #[arg(long, conflicts_with = "table")]
    out: Option<PathBuf>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    if let Some(path) = &args.study {
        return study::write(&args.set.labelled, path, &args);
    }
    if args.table {
        return table::print(&args.set.labelled, &args);
    }
    println!("{}", measure(&args.set, &args.model, args.count, &args)?);
    Ok(())
}

fn measure(set: &Set, model: &str, count: usize, args: &Args) -> anyhow::Result<Score> {
    let (model, mut total) = (args.open(model)?, Score::default());
    for labelled in std::iter::once(&set.labelled).chain(&set.more) {
        score_file(labelled, set, model.clone(), count, args, &mut total)?;
    }
    Ok(total)
}

impl Args {
    /// The model, with its answers kept.
    fn open(&self, model: &str) -> anyhow::Result<Arc<dyn Model>> {
        let mut local = LocalOptions::default();
        local.batch = Some(self.batch);
        Ok(Arc::new(KeptAnswers::new(Tier::new(model, &Catalog::default(), local)?, self.drafts.clone())?))
    }
}

fn score_file(
    labelled: &PathBuf,
    set: &Set,
    model: Arc<dyn Model>,
    count: usize,
    args: &Args,
    total: &mut Score,
) -> anyhow::Result<()> {
    let read = |path: &PathBuf| Reader::new().read(std::slice::from_ref(path));
    let extras = rows::extras(labelled)?;
    let weights = set.arbiter.as_ref().map(std::fs::read_to_string).transpose()?;
    let arbiter = weights.map(|weights| Arbiter::parse(&weights)).transpose()?.unwrap_or_default();
    let with_locale = |task: Task| {
        let task = task.with_arbiter(arbiter.clone());
        if let Some(locale) = set.locale { task.with_locale(locale) } else { task }
    };
    let own_task =
        |row: &rows::Extras| row.schema.clone().map(|schema| Task::from_schema("own", schema).map(with_locale));
    let own_tasks: Vec<_> = extras.iter().map(|row| own_task(row).transpose()).collect::<Result<_, _>>()?;
    let mut task = match own_tasks.first() {
        Some(Some(own)) => own.clone(),
        _ => with_locale(Task::load(set.task.clone().unwrap_or(labelled.with_file_name("schema.json")))?),
    };
    if let Some(path) = &set.examples {
        let examples = Examples::learn(&task, read(path).collect::<Result<_, _>>()?)?;
        task = task.with_examples(examples);
    }
    let mut is_read = vec![true; extras.len()];
    if let Some(count) = set.examples_by_group {
        let examples = rows::last_of_large_groups(&extras, count);
        is_read =
            (0..extras.len()).map(|row| rows::is_in_large_group(&extras, row) && !examples.contains(&row)).collect();
        let documents =
            read(labelled).enumerate().filter(|(row, _)| examples.contains(row)).map(|(_, document)| document);
        let examples = Examples::learn(&task, documents.collect::<Result<_, _>>()?)?;
        task = task.with_examples(examples);
    }
    let cascade = Cascade::new(model);
    let cascade = if set.single_reading { cascade.single_reading() } else { cascade };
    let cascade = if set.read_whole { cascade.read_whole() } else { cascade };
    let mut out = args.out.as_ref().map(File::create).transpose()?;
    let mut options = Options::default();
    options.strategy = match args.strategy.as_str() {
        "constrained" => Strategy::Constrained,
        "free" => Strategy::Free,
        _ => Strategy::Reshape,
    };

    let rows = read(labelled).zip(&own_tasks).zip(rows::parts(&extras));
    let rows = rows.zip(is_read).skip(set.skip).take(count);
    let rows = rows.filter(|((_, part), is_read)| *is_read && set.part.is_none_or(|wanted| wanted == *part));
    let documents = rows.map(|(((document, own), _), _)| Ok((document?, own.as_ref().unwrap_or(&task))));
    let documents: Vec<(Document, &Task)> = documents.collect::<anyhow::Result<_>>()?;
    let extract = |(document, task): &(Document, &Task)| cascade.extract_with(task, document, &options);
    for_each(documents.iter(), args.batch, extract, |index, record| {
        if let Some(out) = &mut out {
            writeln!(out, "{}", serde_json::to_string(&record)?)?;
        }
        let expected = documents[index].0.expected.as_ref().context("a document has no `expected`")?;
        let answer = record.candidate.as_ref().unwrap_or(&record.value);
        let mistakes = total.add(expected, answer, &record);
        let (document, task) = &documents[index];
        let truth = rightshape::triage(task, &expected.to_string(), Some(document));
        total.true_answers_passed += usize::from(truth.is_accepted());
        if args.wrong
            && let Some(violation) = truth.violations.first()
        {
            println!("{} TRUE ANSWER {} {}: {}", record.id, violation.rule, violation.field, violation.message);
        }
        if args.wrong && (!mistakes.is_empty() || record.status != Status::Accepted) {
            println!("{} {:?} {:?}", record.id, record.status, record.path);
            mistakes.iter().for_each(|mistake| println!("  {mistake}"));
            for violation in &record.violations {
                println!("  ! {} {}: {}", violation.rule, violation.field, violation.message);
            }
        }
        anyhow::Ok(())
    })
}
