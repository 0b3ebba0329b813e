//! The files of the model that finds names. It runs from its safetensors as they are.

use std::path::{Path, PathBuf};

use super::{folder, hub};
use crate::local::LoadError;
use crate::model::LocalEntry;

/// Its repository on the hub.
pub const DEFAULT: &str = "dslim/bert-base-NER";
const DEFAULT_COMMIT: &str = "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc";
/// What it consists of.
pub const FILES: [&str; 3] = ["config.json", "vocab.txt", "model.safetensors"];
/// Its folder in one that `pull` wrote.
pub const CARRIED: &str = "names";

/// Whether `entry` is such a model, and no language model.
pub(super) fn is_named_by(entry: &LocalEntry) -> bool {
    entry.repo.as_ref().is_some_and(|repo| repo.eq_ignore_ascii_case(DEFAULT))
        || entry.path.as_ref().is_some_and(|path| FILES.iter().all(|name| path.join(name).is_file()))
}

/// The folder with its [`FILES`], which are downloaded first if need be.
pub fn folder(entry: Option<&LocalEntry>, offline: bool) -> Result<PathBuf, LoadError> {
    let mut entry = entry.cloned().unwrap_or_default();
    let Some(path) = &entry.path else {
        let id = entry.repo.as_deref().filter(|repo| !repo.eq_ignore_ascii_case(DEFAULT)).unwrap_or(DEFAULT);
        if id == DEFAULT && entry.revision.is_none() {
            (entry.revision, entry.was_main) = (Some(DEFAULT_COMMIT.into()), true);
        }
        return hub::Repo::new(id, &entry, super::Quantization::named(None)?).fetch_files(&FILES, offline);
    };
    let path = Some(path.join(CARRIED)).filter(|inner| inner.is_dir()).unwrap_or(path.clone());
    FILES.iter().try_for_each(|name| folder::verify(&path.join(name)))?;
    Ok(path)
}

pub(super) fn pull(
    name: &str,
    entry: &LocalEntry,
    offline: bool,
    carried: Option<&Path>,
) -> Result<PathBuf, LoadError> {
    let source = folder(Some(entry), offline)?;
    let Some(carried) = carried else { return Ok(source) };
    let files = FILES.map(|file| (file.to_owned(), source.join(file)));
    folder::add_files(carried, name, entry, CARRIED, &carried.join(CARRIED), &files)?;
    Ok(carried.join(CARRIED))
}
