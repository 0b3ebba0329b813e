//! Which files of a model to take from the Hugging Face hub, and whether its cache has them.

use std::path::{Path, PathBuf};

use rightshape_base::ErrorKind;

use super::checkpoint::{self, Checkpoint};
use super::config::Config;
use super::download::{Download, snapshot};
use super::quantize::Quantization;
use super::{environment, files};
use crate::local::LoadError;
use crate::model::LocalEntry;

#[derive(Clone, Copy)]
pub(super) struct Repo<'a> {
    pub id: &'a str,
    pub revision: &'a str,
    pub file: Option<&'a str>,
    was_main: bool,
    quantization: Quantization,
    quantization_is_named: bool,
}

pub(super) enum Fetched {
    Gguf(PathBuf),
    /// A folder of safetensors.
    Checkpoint(PathBuf),
}

impl<'a> Repo<'a> {
    pub fn new(id: &'a str, entry: &'a LocalEntry, quantization: Quantization) -> Self {
        Self {
            id,
            revision: entry.revision.as_deref().unwrap_or("main"),
            file: entry.file.as_deref(),
            was_main: entry.was_main,
            quantization,
            quantization_is_named: entry.quantization.is_some(),
        }
    }

    /// The revisions whose cached files serve: its own, and `main` if an earlier release fetched it as that.
    pub fn cached_as(&self) -> impl Iterator<Item = Self> {
        std::iter::once(*self).chain(self.was_main.then_some(Self { revision: "main", ..*self }))
    }

    /// The wanted GGUF file, if the hub's cache has it.
    pub fn cached_gguf(&self) -> Option<PathBuf> {
        let snapshot = snapshot(self.id, self.revision)?;
        let names = files::list(&snapshot, "gguf");
        Some(snapshot.join(self.file.or_else(|| self.pick_gguf(&names))?)).filter(|path| path.is_file())
    }

    /// The safetensors and all that goes with them, if the hub's cache has them.
    fn cached_checkpoint(&self) -> Option<Checkpoint> {
        if self.file.is_some() {
            return None;
        }
        Checkpoint::open(&snapshot(self.id, self.revision)?, None).ok()
    }

    /// Downloads what the hub's cache lacks.
    pub fn fetch(&self, offline: bool) -> Result<Fetched, LoadError> {
        // Another tool may have left the chat template out, which only a download can tell.
        if let Some(checkpoint) = self.cached_checkpoint()
            && (offline_switch(offline).is_some() || checkpoint.chat_template().is_ok_and(|found| found.is_some()))
        {
            return Ok(Fetched::Checkpoint(checkpoint.folder));
        }
        self.ensure_online(offline)?;
        Download::with(self.id, self.revision, |download| {
            if self.file.is_none() && (download.has(checkpoint::WEIGHTS) || download.has(checkpoint::INDEX)) {
                return fetch_checkpoint(download).map(Fetched::Checkpoint);
            }
            let name = self.file.or_else(|| self.pick_gguf(&download.names));
            let name = name.ok_or_else(|| self.no_weights(&download.names))?;
            download.announce(&[name]);
            download.file(name).map(Fetched::Gguf)
        })
    }

    /// The folder that holds these files, once those that the cache lacks are downloaded.
    pub fn fetch_files(&self, names: &[&str], offline: bool) -> Result<PathBuf, LoadError> {
        let mut cached = self.cached_as().filter_map(|repo| snapshot(repo.id, repo.revision));
        if let Some(folder) = cached.find(|folder| names.iter().all(|name| folder.join(name).is_file())) {
            return Ok(folder);
        }
        self.ensure_online(offline)?;
        Download::with(self.id, self.revision, |download| {
            download.announce(names);
            let mut folder = PathBuf::new();
            for name in names {
                folder = download.file(name)?.with_file_name("");
            }
            Ok(folder)
        })
    }

    fn ensure_online(&self, offline: bool) -> Result<(), LoadError> {
        let Some(switch) = offline_switch(offline) else { return Ok(()) };
        Err(LoadError::new(
            format!("{} is not in the cache, and {switch} forbids a download", self.id),
            "Run `rightshape pull` where there is a network, into a folder, and name that folder with --model",
        )
        .of(ErrorKind::Offline))
    }

    fn pick_gguf<'n>(&self, names: &'n [String]) -> Option<&'n str> {
        let ggufs: Vec<&str> = names.iter().map(String::as_str).filter(|n| files::has_extension(n, "gguf")).collect();
        let matching: Vec<&str> = ggufs.iter().copied().filter(|name| self.quantization.is_in_name(name)).collect();
        match (ggufs.as_slice(), matching.as_slice()) {
            (_, [only]) => Some(only),
            ([only], _) if !self.quantization_is_named => Some(only),
            _ => None,
        }
    }

    fn no_weights(&self, names: &[String]) -> LoadError {
        let ggufs: Vec<&str> = names.iter().map(String::as_str).filter(|n| files::has_extension(n, "gguf")).collect();
        if ggufs.is_empty() {
            let cause = format!("{} holds neither safetensors nor GGUF weights", self.id);
            return LoadError::new(cause, "Name a repository that holds the model in one of those formats");
        }
        LoadError::new(
            format!("{} has no single {} file among {}", self.id, self.quantization.name(), ggufs.join(", ")),
            "Choose one with `file` in models.toml",
        )
    }
}

/// What forbids downloads, if anything does.
fn offline_switch(offline: bool) -> Option<&'static str> {
    if offline { Some("--offline") } else { environment::is_set("HF_HUB_OFFLINE").then_some("HF_HUB_OFFLINE") }
}

fn fetch_checkpoint(download: &Download<'_>) -> Result<PathBuf, LoadError> {
    let folder = download.file(checkpoint::CONFIG)?.parent().map(Path::to_owned).unwrap_or_default();
    // An unknown architecture is refused before its gigabytes are fetched.
    Config::read(&folder)?;
    for name in checkpoint::TOKENIZER_FILES.into_iter().filter(|name| download.has(name)) {
        download.file(name)?;
    }
    let weights = match download.has(checkpoint::WEIGHTS) {
        true => vec![checkpoint::WEIGHTS.to_owned()],
        false => checkpoint::shard_names(&download.file(checkpoint::INDEX)?)?,
    };
    download.announce(&weights);
    for name in weights {
        download.file(&name)?;
    }
    Ok(folder)
}
