//! Writes a run as CSV, over nothing that the user would miss.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::cascade::RunFile;
use crate::eval::export_csv;
use crate::files;

const HEADER_BYTES: u64 = 4 << 20;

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
    let header = header.unwrap_or_default().replace(['\u{feff}', '"'], "").replace([';', '\t'], ",");
    header.starts_with("id,status,") && header.ends_with(",path,model,violations")
}

pub(super) fn write(run: &Path, csv: &Path) -> anyhow::Result<()> {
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
        File::create(csv).and_then(|stream| export_csv(run, stream))
    } else {
        files::replace(csv, |file| export_csv(run, file))
    };
    written.with_context(|| format!("cannot write {}", csv.display()))
}
