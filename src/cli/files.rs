//! `rightshape text` and `rightshape export`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use rightshape_base::files;

use super::setup::{NamesArgs, ReaderArgs, catalog, ensure_an_input_exists};
use super::{csv, exit_status};
use crate::export::{self, Format};
use crate::redact::{Names, Redaction};
use crate::store::Store;
use crate::task::Task;

#[derive(clap::Args)]
pub(super) struct TextArgs {
    /// Files, folders, or `-` for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Print {"id", "text"} lines, which `extract` reads
    #[arg(long)]
    json: bool,
    /// Print only its tables, as the readers see them
    #[arg(long, conflicts_with = "json")]
    tables: bool,
    /// Print it as it would leave the site under --redact
    #[arg(long)]
    redact: bool,
    /// The task whose own patterns are redacted too
    #[arg(long, value_name = "NAME|PATH", requires = "redact")]
    task: Option<PathBuf>,
    /// A models.toml whose entries are added to the built-in ones
    #[arg(long, value_name = "FILE", env = "RIGHTSHAPE_MODELS")]
    models: Option<PathBuf>,
    /// Download nothing
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    names: NamesArgs,
    #[command(flatten)]
    reading: ReaderArgs,
}

pub(super) fn text(args: &TextArgs) -> anyhow::Result<ExitCode> {
    ensure_an_input_exists(&args.inputs)?;
    let reader =
        args.reading.reader()?.offline(args.offline).ocr_models_in(catalog(args.models.as_deref())?.carried_ocr(None));
    let is_single = reader.count(&args.inputs).is_none_or(|count| count == 1);
    let patterns = args.task.as_ref().map(Task::load).transpose()?.map(|task| task.policy().patterns.clone());
    let entry = args.redact.then(|| args.names.entry(&catalog(args.models.as_deref())?)).transpose()?;
    let names = entry.map(|entry| Names::new(Some(entry), args.offline));
    let mut all_read = true;
    for document in reader.read(&args.inputs) {
        let Ok(mut document) = document.inspect_err(|error| eprintln!("error: {error}")) else {
            all_read = false;
            continue;
        };
        document.notes.iter().for_each(|note| eprintln!("note: {}: {note}", document.id));
        if args.tables {
            document.text = super::grids::as_markdown(&document);
        }
        if let Some(names) = &names {
            let redaction = Redaction::new(&patterns.clone().unwrap_or_default(), names, &[&document.text]);
            document.text = redaction.map_err(anyhow::Error::msg)?.mask(&document.text);
        }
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
    /// The file to write, whose ending picks the format: .csv, .xlsx, .jsonl, .sqlite or .db [default: CSV on standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    sheet: super::csv::SheetArgs,
}

pub(super) fn export(args: &ExportArgs) -> anyhow::Result<ExitCode> {
    let (run, sheet) = (&args.run, args.sheet.format());
    let Some(out) = &args.out else {
        export::write(&Store::view(run)?, &Format::Csv(sheet), io::BufWriter::new(io::stdout()))?;
        return Ok(ExitCode::SUCCESS);
    };
    csv::ensure_harmless(out, run, [])?;
    if files::is_stream(out) {
        export::write(&Store::view(run)?, &args.sheet.format_of(out), std::fs::File::create(out)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let format = Format::of_file(out, sheet).with_context(|| {
        format!("{}: its ending names no format; use .csv, .xlsx, .jsonl, .sqlite or .db", out.display())
    })?;
    // The store notes what was written. A run that cannot have one can still be exported to a new file.
    let store = if run.is_file() { Store::join(run).or_else(|_| Store::view(run)) } else { Store::view(run) }?;
    let is_input = store.read(|db| db.has_read_from(&export::name_in(&store, out)))?;
    anyhow::ensure!(!is_input, "{}: the export would overwrite an input; name another file", out.display());
    export::adopt_earlier_csv(&store)?;
    export::to_file(&store, out, &format)?.warn();
    Ok(ExitCode::SUCCESS)
}
