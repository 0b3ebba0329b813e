//! The options of an export, and an export that follows its run.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rightshape_base::files;

use crate::document::Reader;
use crate::eval::CsvFormat;
use crate::export::{self, Format};
use crate::shape::{DecimalMark, Locale};
use crate::store::Store;

const HEADER_BYTES: u64 = 4 << 20;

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
    /// Give a failed document the values that are not in doubt, and name the others in a column `in_doubt`
    #[arg(long)]
    sure_fields: bool,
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
            sure_fields: self.sure_fields,
        }
    }

    /// That of `--csv FILE`, which is CSV unless the ending names another format.
    pub fn format_of(&self, file: &Path) -> Format {
        Format::of_file(file, self.format()).unwrap_or(Format::Csv(self.format()))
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
    let format = Format::of_file(csv, CsvFormat::default());
    // Only the store knows a workbook for our own, and an export never replaces any other.
    let is_foreign = is_foreign && matches!(format, None | Some(Format::Csv(_)));
    // A row may name any file as its document.
    let is_table = format.is_some() || csv.extension().is_some_and(|end| end.eq_ignore_ascii_case("tsv"));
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

/// `reader`, leaving out the run's own files.
pub(super) fn without_own(reader: Reader, out: Option<&PathBuf>, csv: Option<&PathBuf>) -> Reader {
    let beside = csv.into_iter().flat_map(|csv| export::names_beside(csv));
    out.into_iter().chain(csv).cloned().chain(beside).fold(reader, Reader::exclude)
}

/// Writes `--csv`, to a file that later decisions are written to as well.
pub(super) fn write_and_follow(store: Option<&Store>, csv: &Path, format: &Format) -> anyhow::Result<()> {
    let store = store.context("--csv needs an --out that is a file, not a pipe")?;
    if files::is_stream(csv) {
        let written = File::create(csv).and_then(|stream| export::write(store, format, stream));
        return written.with_context(|| format!("cannot write {}", csv.display()));
    }
    export::follow(store, csv, format)?.warn();
    Ok(())
}
