//! `rightshape text` and `rightshape export`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::exit_status;
use super::setup::{ReaderArgs, ensure_an_input_exists};
use crate::eval::export_csv;

#[derive(clap::Args)]
pub(super) struct TextArgs {
    /// Files, folders, or `-` for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Print {"id", "text"} lines, which `extract` reads
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReaderArgs,
}

pub(super) fn text(args: &TextArgs) -> anyhow::Result<ExitCode> {
    ensure_an_input_exists(&args.inputs)?;
    let reader = args.reading.reader()?;
    let is_single = reader.count(&args.inputs).is_none_or(|count| count == 1);
    let mut all_read = true;
    for document in reader.read(&args.inputs) {
        let Ok(document) = document.inspect_err(|error| eprintln!("error: {error}")) else {
            all_read = false;
            continue;
        };
        document.notes.iter().for_each(|note| eprintln!("note: {}: {note}", document.id));
        let text = document.text.strip_suffix('\n').unwrap_or(&document.text);
        match (args.json, is_single) {
            (true, _) => writeln!(io::stdout(), "{}", serde_json::json!({"id": document.id, "text": document.text})),
            (false, true) => writeln!(io::stdout(), "{text}"),
            (false, false) => writeln!(io::stdout(), "==> {} <==\n{text}\n", document.id),
        }?;
    }
    Ok(exit_status(all_read))
}

#[derive(clap::Args)]
pub(super) struct ExportArgs {
    /// The records of a run
    #[arg(value_name = "RUN.jsonl")]
    run: PathBuf,
    /// The CSV file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(super) fn export(args: &ExportArgs) -> anyhow::Result<ExitCode> {
    match &args.out {
        Some(csv) => super::csv::write(&args.run, csv)?,
        None => export_csv(&args.run, io::stdout().lock())?,
    }
    Ok(ExitCode::SUCCESS)
}
