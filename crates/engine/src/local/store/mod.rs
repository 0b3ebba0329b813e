//! From a catalog entry to a GGUF file on this machine: download, convert, cache, carry.

mod checkpoint;
mod config;
mod convert;
mod download;
mod environment;
mod files;
mod folder;
mod gguf;
mod hub;
pub mod ocr;
mod plan;
mod quantize;
mod rope;
mod safetensors;
pub mod tagger;
mod transfer;
mod vocabulary;

use std::fs::File;
use std::path::{Path, PathBuf};

pub use files::{Preparation, preparation, show_progress};
pub(crate) use folder::{checksum, identity};
pub(crate) use gguf::{Metadata, integer, read_gguf_file};
pub(crate) use vocabulary::{END_KEYS, END_LIST_KEY, PreTokenizer, token_type};

use self::checkpoint::Checkpoint;
use self::quantize::Quantization;
use super::LoadError;
use crate::model::LocalEntry;

/// Part of every converted file's name. Raising it strands an offline machine that kept only the converted file.
const CONVERSION_VERSION: u32 = 1;
/// Raise it when a conversion would give other bytes. A folder's weights are at hand, so they are converted again.
const FOLDER_REVISION: u32 = 2;

/// Where converted models are kept: `RIGHTSHAPE_CACHE`, or else `rightshape` in the user's cache folder.
pub fn cache_dir() -> PathBuf {
    match std::env::var_os("RIGHTSHAPE_CACHE") {
        Some(folder) if !folder.is_empty() => folder.into(),
        _ => dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("rightshape"),
    }
}

/// The model's GGUF file, downloaded and converted first if need be. A cached model needs no network.
pub fn gguf_path(entry: &LocalEntry, offline: bool) -> Result<PathBuf, LoadError> {
    let quantization = Quantization::named(entry.quantization.as_deref())?;
    match (&entry.path, &entry.repo) {
        (Some(path), _) => from_path(path, entry, quantization),
        (None, Some(repo)) => from_hub(&hub::Repo::new(repo, entry, quantization), quantization, offline),
        (None, None) => Err(LoadError::new("the model has no source", "Give it a `repo` or a `path`")),
    }
}

/// The hash of the model's file, without loading it. Empty if the file cannot be had.
pub fn weights_of(entry: &LocalEntry, offline: bool) -> String {
    gguf_path(entry, offline).and_then(|path| checksum(&path)).unwrap_or_default()
}

/// Makes a model ready for use with no network, and returns its GGUF file, or the folder of a model that finds names.
///
/// With a `folder`, the file is copied there, beside its checksum and a `models.toml` that calls it `name`.
/// The folder can then be carried to another machine.
pub fn pull(name: &str, entry: &LocalEntry, offline: bool, folder: Option<&Path>) -> Result<PathBuf, LoadError> {
    if tagger::is_named_by(entry) {
        return tagger::pull(name, entry, offline, folder);
    }
    let mut path = gguf_path(entry, offline)?;
    if let Err(error) = read_gguf_file(&path) {
        // Only a file that we converted ourselves is ours to replace.
        if entry.path.as_ref() == Some(&path) || !path.starts_with(converted_dir()) {
            return Err(error);
        }
        std::fs::remove_file(&path).map_err(|error| LoadError::unwritable(&path, error))?;
        path = gguf_path(entry, offline)?;
    }
    match folder {
        Some(folder) => folder::add(folder, name, entry, &path),
        None => Ok(path),
    }
}

fn converted_dir() -> PathBuf {
    cache_dir().join("converted")
}

/// `label` is for people; `identity` tells sources apart.
fn converted_path(label: &str, identity: &str, quantization: Quantization) -> PathBuf {
    let (label, hash) = (files::safe_name(label), &rightshape_base::text::sha256(identity)[..12]);
    converted_dir().join(format!("{label}-{hash}-{}-v{CONVERSION_VERSION}.gguf", quantization.name()))
}

fn converted_from_hub(repo: &hub::Repo, quantization: Quantization) -> PathBuf {
    converted_path(repo.id, &format!("{}@{}", repo.id, repo.revision), quantization)
}

fn cached_from_hub(repo: &hub::Repo, quantization: Quantization) -> Option<PathBuf> {
    repo.cached_as().find_map(|repo| {
        let converted = converted_from_hub(&repo, quantization);
        repo.cached_gguf().or_else(|| (repo.file.is_none() && converted.is_file()).then_some(converted))
    })
}

fn from_hub(repo: &hub::Repo, quantization: Quantization, offline: bool) -> Result<PathBuf, LoadError> {
    if let Some(path) = cached_from_hub(repo, quantization) {
        return Ok(path);
    }
    let target = converted_from_hub(repo, quantization);
    let _lock = files::lock(&target)?;
    if let Some(path) = cached_from_hub(repo, quantization) {
        return Ok(path);
    }
    match repo.fetch(offline)? {
        hub::Fetched::Gguf(path) => Ok(path),
        hub::Fetched::Checkpoint(folder) => {
            convert::convert(&Checkpoint::open(&folder, None)?, repo.id, quantization, &target)?;
            Ok(target)
        }
    }
}

fn from_path(path: &Path, entry: &LocalEntry, quantization: Quantization) -> Result<PathBuf, LoadError> {
    if let Some(file) = entry.file.as_ref().filter(|_| path.is_dir()) {
        return from_path(&path.join(file), &LocalEntry::default(), quantization);
    }
    if !path.is_dir() {
        File::open(path).map_err(|error| LoadError::unreadable(path, error))?;
        if files::has_extension(path, "safetensors") {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            return from_checkpoint(&Checkpoint::open(folder, Some(path))?, quantization);
        }
        folder::verify(path)?;
        return Ok(path.to_owned());
    }
    if !files::list(path, "safetensors").is_empty() {
        return from_checkpoint(&Checkpoint::open(path, None)?, quantization);
    }
    match files::list(path, "gguf").as_slice() {
        [only] => from_path(&path.join(only), entry, quantization),
        [] => Err(LoadError::new(
            format!("{} holds no .gguf or .safetensors file", path.display()),
            "Name the folder that holds the weights; other formats, such as PyTorch's .bin, are not read",
        )),
        several => Err(LoadError::new(
            format!("{} holds several models ({})", path.display(), several.join(", ")),
            "Name one file with --model, or give the folder's models.toml with --models and a name with --model",
        )),
    }
}

fn from_checkpoint(checkpoint: &Checkpoint, quantization: Quantization) -> Result<PathBuf, LoadError> {
    let folder = checkpoint.folder.canonicalize().map_err(|error| LoadError::unreadable(&checkpoint.folder, error))?;
    let label = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut identity: Vec<String> = checkpoint.files().filter_map(|file| files::stamp(&file).ok()).collect();
    identity.push(FOLDER_REVISION.to_string());
    let target = converted_path(&label, &identity.join("\n"), quantization);
    if !target.is_file() {
        let _lock = files::lock(&target)?;
        if !target.is_file() {
            convert::convert(checkpoint, &label, quantization, &target)?;
        }
    }
    Ok(target)
}
