//! `rightshape pull`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;

use super::setup::catalog;
use crate::model::{Catalog, ModelEntry};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Names from models.toml, or hub ids [default: smollm3-3b]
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
    Ok(ExitCode::SUCCESS)
}
