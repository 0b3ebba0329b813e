//! `rightshape pull`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use rightshape_engine::local::ocr;
use rightshape_formats::scans::TESSERACT;

use super::setup::catalog;
use crate::model::{Catalog, ModelEntry};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Names from models.toml, or hub ids [default: smollm3-3b, and pp-ocrv6-small for scans]
    #[arg(value_name = "MODEL")]
    names: Vec<String>,
    /// Write the models, their checksums and a models.toml into this folder
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// A models.toml whose entries are added to the built-in ones
    #[arg(long, value_name = "FILE", env = "RIGHTSHAPE_MODELS")]
    models: Option<PathBuf>,
    /// Also pull the model that finds names for --redact
    #[arg(long)]
    redact: bool,
    /// Also pull the OCR models: pp-ocrv6-small, or a folder to copy them from
    #[arg(long, value_name = "NAME|PATH")]
    ocr: Option<String>,
    /// Also pull the OCR models for these languages, such as rus+eng. Repeatable
    #[arg(long, value_name = "LANGUAGES")]
    ocr_language: Vec<String>,
    /// Take only what is cached
    #[arg(long)]
    offline: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let catalog = catalog(args.models.as_deref())?;
    let mut names: Vec<&str> = args.names.iter().map(String::as_str).collect();
    if names.is_empty() {
        names.push(Catalog::DEFAULT_MODEL);
    }
    let names_ocr = names.extract_if(.., |name| name.eq_ignore_ascii_case(ocr::DEFAULT)).count() > 0;
    if args.redact {
        names.push(rightshape_engine::local::tagger::DEFAULT);
    }
    // `none` has no files, and a script may pull whatever model it is about to use.
    for name in names.into_iter().filter(|name| !name.eq_ignore_ascii_case("none")) {
        let ModelEntry::Local(entry) = catalog.resolve(name)? else {
            bail!("`{name}` is a remote model, which has no files to pull")
        };
        eprintln!(
            "{name}: {}",
            rightshape_engine::local::pull(name, &entry, args.offline, args.out.as_deref())?.display()
        );
    }

    if names_ocr || args.ocr.is_some() || !args.ocr_language.is_empty() {
        pull_ocr(args, &catalog)?;
    } else if args.names.is_empty()
        && let Err(error) = pull_ocr(args, &catalog)
    {
        // A mirror may have only the language model, which is all that text needs.
        tracing::warn!("warning: scans will need Tesseract: {error}");
    }
    Ok(ExitCode::SUCCESS)
}

fn pull_ocr(args: &Args, catalog: &Catalog) -> anyhow::Result<()> {
    let from = match args.ocr.as_deref() {
        Some(name) if name.eq_ignore_ascii_case(TESSERACT) => return Ok(()),
        Some(folder) if !folder.eq_ignore_ascii_case(ocr::DEFAULT) => Some(folder.into()),
        _ => catalog.carried_ocr(None),
    };
    // The default recogniser always comes along, for the scans that name no language.
    for languages in ["eng"].into_iter().chain(args.ocr_language.iter().map(String::as_str)) {
        let folder = ocr::pull(from.as_deref(), languages, args.offline, args.out.as_deref())?;
        eprintln!("{} ({languages}): {}", ocr::DEFAULT, folder.display());
    }
    Ok(())
}
