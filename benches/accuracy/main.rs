//! Accuracy on a labelled set, with no examples and no upper tier. See docs/accuracy.md.

mod drafts;
mod score;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use clap::Parser;
use rightshape::cascade::{Options, Status, Strategy, Tier, for_each};
use rightshape::document::Reader;
use rightshape::local::LocalOptions;
use rightshape::model::Catalog;
use rightshape::shape::Locale;
use rightshape::{Cascade, Task};

use drafts::KeptDrafts;
use score::Score;

#[derive(Parser)]
struct Args {
    /// Labelled documents, as JSON Lines
    labelled: PathBuf,
    /// A ready task, or a task's file [default: the schema.json beside the documents]
    #[arg(long)]
    task: Option<PathBuf>,
    #[arg(long)]
    locale: Option<Locale>,
    #[arg(long, default_value = Catalog::DEFAULT_MODEL)]
    model: String,
    #[arg(long, default_value = "reshape", value_parser = ["reshape", "constrained", "free"])]
    strategy: String,
    /// How many documents to pass over
    #[arg(long, default_value_t = 0)]
    skip: usize,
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
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let mut task = Task::load(args.task.unwrap_or(args.labelled.with_file_name("schema.json")))?;
    if let Some(locale) = args.locale {
        task = task.with_locale(locale);
    }
    let mut local = LocalOptions::default();
    local.batch = Some(args.batch);
    let model = KeptDrafts::new(Tier::new(&args.model, &Catalog::default(), local)?, args.drafts)?;
    let cascade = Cascade::new(Arc::new(model));
    let mut options = Options::default();
    options.strategy = match args.strategy.as_str() {
        "constrained" => Strategy::Constrained,
        "free" => Strategy::Free,
        _ => Strategy::Reshape,
    };

    let documents = Reader::new().read(&[args.labelled]).skip(args.skip).take(args.count);
    let documents: Vec<_> = documents.collect::<Result<_, _>>()?;
    let mut total = Score::default();
    let extract = |document| cascade.extract_with(&task, document, &options);
    for_each(documents.iter(), args.batch, extract, |index, record| {
        let expected = documents[index].expected.as_ref().context("a document has no `expected`")?;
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
    println!("{total}");
    Ok(())
}
