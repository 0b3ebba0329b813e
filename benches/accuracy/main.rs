//! Accuracy on a labelled set, or on all of them, with no upper tier. See docs/accuracy.md.

mod rows;
mod score;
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
use rightshape::model::{Catalog, KeptAnswers};
use rightshape::shape::Locale;
use rightshape::task::Examples;
use rightshape::{Cascade, Document, Task};
use score::Score;

#[derive(clap::Args)]
struct Set {
    /// Labelled documents, as JSON Lines; with --table, the folder of the sets
    labelled: PathBuf,
    /// A ready task, or a task's file [default: the schema.json beside the documents]
    #[arg(long)]
    task: Option<PathBuf>,
    #[arg(long)]
    locale: Option<Locale>,
    /// Labelled documents to learn from
    #[arg(long)]
    examples: Option<PathBuf>,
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
    if args.table {
        return table::print(&args.set.labelled, &args);
    }
    println!("{}", measure(&args.set, &args.model, args.count, &args)?);
    Ok(())
}

fn measure(set: &Set, model: &str, count: usize, args: &Args) -> anyhow::Result<Score> {
    let read = |path: &PathBuf| Reader::new().read(std::slice::from_ref(path));
    let extras = rows::extras(&set.labelled)?;
    let with_locale = |task: Task| if let Some(locale) = set.locale { task.with_locale(locale) } else { task };
    let own_task =
        |row: &rows::Extras| row.schema.clone().map(|schema| Task::from_schema("own", schema).map(with_locale));
    let own_tasks: Vec<_> = extras.iter().map(|row| own_task(row).transpose()).collect::<Result<_, _>>()?;
    let mut task = match own_tasks.first() {
        Some(Some(own)) => own.clone(),
        _ => with_locale(Task::load(set.task.clone().unwrap_or(set.labelled.with_file_name("schema.json")))?),
    };
    if let Some(path) = &set.examples {
        let examples = Examples::learn(&task, read(path).collect::<Result<_, _>>()?)?;
        task = task.with_examples(examples);
    }
    let mut local = LocalOptions::default();
    local.batch = Some(args.batch);
    let model = KeptAnswers::new(Tier::new(model, &Catalog::default(), local)?, args.drafts.clone())?;
    let cascade = Cascade::new(Arc::new(model));
    let cascade = if set.single_reading { cascade.single_reading() } else { cascade };
    let cascade = if set.read_whole { cascade.read_whole() } else { cascade };
    let mut out = args.out.as_ref().map(File::create).transpose()?;
    let mut options = Options::default();
    options.strategy = match args.strategy.as_str() {
        "constrained" => Strategy::Constrained,
        "free" => Strategy::Free,
        _ => Strategy::Reshape,
    };

    let rows = read(&set.labelled).zip(&own_tasks).zip(rows::parts(&extras));
    let rows = rows.filter(|(_, part)| set.part.is_none_or(|wanted| wanted == *part)).skip(set.skip).take(count);
    let documents = rows.map(|((document, own), _)| Ok((document?, own.as_ref().unwrap_or(&task))));
    let documents: Vec<(Document, &Task)> = documents.collect::<anyhow::Result<_>>()?;
    let mut total = Score::default();
    let extract = |(document, task): &(Document, &Task)| cascade.extract_with(task, document, &options);
    for_each(documents.iter(), args.batch, extract, |index, record| {
        if let Some(out) = &mut out {
            writeln!(out, "{}", serde_json::to_string(&record)?)?;
        }
        let expected = documents[index].0.expected.as_ref().context("a document has no `expected`")?;
        let answer = record.candidate.as_ref().unwrap_or(&record.value);
        let mistakes = total.add(expected, answer, &record);
        if args.wrong && (!mistakes.is_empty() || record.status != Status::Accepted) {
            println!("{} {:?} {:?}", record.id, record.status, record.path);
            mistakes.iter().for_each(|mistake| println!("  {mistake}"));
            for violation in &record.violations {
                println!("  ! {} {}: {}", violation.rule, violation.field, violation.message);
            }
        }
        anyhow::Ok(())
    })?;
    Ok(total)
}
