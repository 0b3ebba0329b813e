//! `rightshape triage`.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use rightshape_base::text;
use serde_json::Value;

use super::exit_status;
use super::setup::{ReaderArgs, TaskArgs, read_all};
use crate::document::Document;
use crate::lint::id_of;

/// Just over the limit on answers, so that a larger one is refused without being read whole.
const MAX_BYTES: u64 = 17 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The answer: a file, or `-` for standard input
    answer: PathBuf,
    /// The document that values must stand in; a .jsonl file of one row may bring a `context` too
    #[arg(long, value_name = "FILE")]
    document: Option<PathBuf>,
    /// Source sets, as a JSON file such as {"skus": ["A-1", "A-2"]}
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    reading: ReaderArgs,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let task = args.task.load()?;
    let mut document = match &args.document {
        Some(path) => match <[Document; 1]>::try_from(read_all(&args.reading.reader()?, path)?) {
            Ok([document]) => document,
            Err(documents) => bail!("{} holds {} documents; triage takes one", path.display(), documents.len()),
        },
        None => Document::new(args.answer.to_string_lossy(), ""),
    };
    if let Some(path) = &args.context {
        let sets = serde_json::from_str::<BTreeMap<String, Vec<Value>>>(&read(path)?);
        let sets = sets.with_context(|| format!("{}: expected lists of IDs by set name", path.display()))?;
        document.context = sets.into_iter().map(|(name, ids)| (name, ids.iter().map(id_of).collect())).collect();
    }
    let record = crate::triage(&task, &read(&args.answer)?, Some(&document));
    writeln!(io::stdout(), "{}", serde_json::to_string(&record)?)?;
    Ok(exit_status(record.is_accepted()))
}

fn read(path: &Path) -> anyhow::Result<String> {
    let read = || {
        let input: Box<dyn Read> =
            if path.as_os_str() == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        input.take(MAX_BYTES).read_to_end(&mut bytes)?;
        text::decode(&bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
