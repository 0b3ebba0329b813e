//! Writes a run as CSV, over nothing that the user would miss.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use rightshape_base::files;
use serde::{Deserialize, Serialize};

use crate::cascade::RunFile;
use crate::eval::{CsvFormat, export_csv_as};
use crate::run::{Kept, relative};
use crate::shape::{DecimalMark, Locale};

const HEADER_BYTES: u64 = 4 << 20;
/// The pause between two looks at a growing run, unless writing its CSV takes more than a tenth of that.
const PAUSE: Duration = Duration::from_millis(300);
const NOTE: &str = "csv.json";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "CSV")]
pub(super) struct SheetArgs {
    /// Write it as Excel in this locale opens it, such as de or en-US: with a byte order mark, and its separator and decimal mark
    #[arg(long, value_name = "TAG")]
    excel: Option<Excel>,
    /// Start with a byte order mark
    #[arg(long)]
    bom: bool,
    /// What parts the cells: `,`, `;`, `|` or `tab` [default: `,`, or `;` with a decimal comma]
    #[arg(long, value_name = "MARK", value_parser = separator)]
    separator: Option<u8>,
    /// Write 7,5 for 7.5
    #[arg(long)]
    decimal_comma: bool,
    /// One row for each document, with each list in one cell
    #[arg(long)]
    row_per_document: bool,
}

#[derive(Clone, Copy)]
struct Excel {
    has_decimal_comma: bool,
    /// There, semicolons part the cells beside a decimal point.
    is_swiss: bool,
}

impl std::str::FromStr for Excel {
    type Err = <Locale as std::str::FromStr>::Err;

    fn from_str(tag: &str) -> Result<Self, Self::Err> {
        let is_swiss = tag.split(['-', '_']).skip(1).any(|part| ["ch", "li"].contains(&&*part.to_lowercase()));
        Ok(Self { has_decimal_comma: tag.parse::<Locale>()?.decimal_mark == Some(DecimalMark::Comma), is_swiss })
    }
}

impl SheetArgs {
    pub fn format(&self) -> CsvFormat {
        let decimal_comma = self.decimal_comma || self.excel.is_some_and(|excel| excel.has_decimal_comma);
        let has_semicolons = decimal_comma || self.excel.is_some_and(|excel| excel.is_swiss);
        CsvFormat {
            byte_order_mark: self.bom || self.excel.is_some(),
            separator: self.separator.unwrap_or(if has_semicolons { b';' } else { b',' }),
            decimal_comma,
            row_per_document: self.row_per_document,
        }
    }
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "," | "comma" => Ok(b','),
        ";" | "semicolon" => Ok(b';'),
        "|" | "pipe" => Ok(b'|'),
        "\t" | "\\t" | "tab" => Ok(b'\t'),
        _ => Err("use `,`, `;`, `|` or `tab`"),
    }
}

/// The CSV that a run was last written to, so that decisions reach it.
#[derive(Deserialize, Serialize)]
struct Note {
    /// From the run's folder.
    file: PathBuf,
    format: CsvFormat,
    /// Its length and time then.
    stamp: (u64, SystemTime),
}

/// Refuses a `csv` that is the run, a file that the run reads, or a file in one of its folders that is no export.
pub(super) fn ensure_harmless<'a>(
    csv: &Path,
    run: &Path,
    read: impl IntoIterator<Item = &'a PathBuf>,
) -> anyhow::Result<()> {
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| files::place(path));
    let (name, target) = (csv.display(), resolved(csv));
    ensure!(!csv.is_dir(), "{name}: it is a folder; name a file for the CSV");
    if files::is_stream(csv) {
        return Ok(());
    }
    ensure!(target != resolved(run), "{name}: the CSV would overwrite the run; name another file");
    let is_foreign = csv.metadata().is_ok_and(|file| file.len() > 0) && !is_an_export(csv);
    // A row may name any file as its document.
    let is_table =
        csv.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv") || end.eq_ignore_ascii_case("tsv"));
    ensure!(!is_foreign || is_table, "{name}: the CSV would overwrite a file that is no CSV; name another file");
    for input in read {
        let place = resolved(if input.as_os_str() == "-" { Path::new("/dev/stdin") } else { input });
        ensure!(target != place, "{name}: the CSV would overwrite an input; name another file");
        let is_inside = target.starts_with(&place) || files::place(csv).starts_with(&place);
        if is_inside && is_foreign {
            bail!("{name}: the CSV would overwrite an input in {}; name another file", input.display());
        }
    }
    Ok(())
}

/// Also after a spreadsheet has saved it with another separator.
fn is_an_export(path: &Path) -> bool {
    let header = File::open(path).ok().and_then(|file| BufReader::new(file.take(HEADER_BYTES)).lines().next()?.ok());
    let header = header.unwrap_or_default().replace(['\u{feff}', '"'], "").replace([';', '\t', '|'], ",");
    header.starts_with("id,status,") && header.ends_with(",path,model,violations")
}

pub(super) fn write(run: &Path, csv: &Path, format: &CsvFormat) -> anyhow::Result<()> {
    run.metadata().with_context(|| format!("cannot read {}", run.display()))?;
    let mut sources = Vec::new();
    if run.is_file() && csv.is_file() && !is_an_export(csv) {
        let folder = run.canonicalize()?.with_file_name("");
        for record in RunFile::read(run)? {
            let source = record?.source.map(|source| folder.join(source.file));
            sources.extend(source.filter(|path| path.file_name() == csv.file_name() && sources.last() != Some(path)));
        }
    }
    ensure_harmless(csv, run, &sources)?;
    let written = if files::is_stream(csv) {
        File::create(csv).and_then(|stream| export_csv_as(run, stream, format))
    } else {
        files::replace(csv, |file| export_csv_as(run, file, format))
    };
    written.with_context(|| format!("cannot write {}", csv.display()))
}

/// [`write`], to a file that later decisions are written to as well.
pub(super) fn write_and_follow(run: &Path, csv: &Path, format: &CsvFormat) -> anyhow::Result<()> {
    if files::is_stream(run) || files::is_stream(csv) {
        return write(run, csv, format);
    }
    let kept = Kept::beside(run);
    let _turn = take_turn(&kept);
    write_and_note(run, csv, *format, &kept)
}

fn write_and_note(run: &Path, csv: &Path, format: CsvFormat, kept: &Kept) -> anyhow::Result<()> {
    write(run, csv, &format)?;
    let file = relative(&files::place(csv), &run.canonicalize()?.with_file_name(""));
    // Without the note, only decisions miss the file until the next export.
    let _ = kept.write(NOTE, &Note { file, format, stamp: stamp(csv)? });
    Ok(())
}

/// Writes the run's CSV again, if it has one that nobody else has changed.
pub(super) fn refresh(run: &Path) -> anyhow::Result<()> {
    let kept = Kept::beside(run);
    let _turn = take_turn(&kept);
    let Some(note) = kept.read::<Note>(NOTE)? else { return Ok(()) };
    let csv = run.canonicalize()?.with_file_name("").join(&note.file);
    match stamp(&csv) {
        Ok(stamp) if stamp == note.stamp => write_and_note(run, &csv, note.format, &kept),
        Ok(_) => bail!(
            "{} was changed by another program, so it stays as it is; `rightshape export` writes a new one",
            csv.display()
        ),
        Err(_) => Ok(()),
    }
}

/// Runs `work`, and meanwhile calls `write` each time that `run` has grown. A failed write is tried again.
pub(super) fn while_following<T>(
    run: &Path,
    write: impl Fn() -> anyhow::Result<()> + Send,
    work: impl FnOnce() -> T,
) -> T {
    let (working, done) = mpsc::channel::<()>();
    let mut written = stamp(run).ok();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut pause, mut has_failed, mut is_last) = (PAUSE, false, false);
            while !is_last {
                is_last = done.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
                let (now, started) = (stamp(run).ok(), Instant::now());
                if now == written {
                    continue;
                }
                let outcome = write();
                match &outcome {
                    Ok(()) => written = now,
                    Err(error) if !has_failed => tracing::warn!("warning: {error:#}"),
                    Err(_) => {}
                }
                (pause, has_failed) = (PAUSE.max(10 * started.elapsed()), outcome.is_err());
            }
        });
        let _working = working;
        work()
    })
}

/// Keeps a slower writer from putting an older export over a newer one.
fn take_turn(kept: &Kept) -> Option<File> {
    let file = File::options().append(true).create(true).open(kept.path("csv.lock")).ok()?;
    file.lock().ok().and(Some(file))
}

fn stamp(path: &Path) -> std::io::Result<(u64, SystemTime)> {
    let metadata = path.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}
