//! Files from the Hugging Face hub, kept in its standard cache.

use std::path::{Path, PathBuf};

use rightshape_base::ErrorKind;

use super::checkpoint::{self, Checkpoint};
use super::download::{Hub, is_set, repo_folder};
use super::files;
use super::quantize::Quantization;
use crate::local::LoadError;
use crate::model::LocalEntry;

pub(super) struct Repo<'a> {
    pub id: &'a str,
    pub revision: &'a str,
    pub file: Option<&'a str>,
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
        let (revision, file) = (entry.revision.as_deref().unwrap_or("main"), entry.file.as_deref());
        Self { id, revision, file, quantization, quantization_is_named: entry.quantization.is_some() }
    }

    /// The wanted GGUF file, if the hub's cache has it.
    pub fn cached_gguf(&self) -> Option<PathBuf> {
        let snapshot = self.snapshot()?;
        let names = files::list(&snapshot, "gguf");
        Some(snapshot.join(self.file.or_else(|| self.pick_gguf(&names))?)).filter(|path| path.is_file())
    }

    /// The safetensors and all that goes with them, if the hub's cache has them.
    pub fn cached_checkpoint(&self) -> Option<Checkpoint> {
        if self.file.is_some() {
            return None;
        }
        Checkpoint::open(&self.snapshot()?, None).ok()
    }

    pub fn is_offered(&self, offline: bool) -> bool {
        offline_switch(offline).is_none() && Hub::connect(self.id, self.revision).and_then(|hub| hub.list()).is_ok()
    }

    /// Downloads what the hub's cache lacks.
    pub fn fetch(&self, offline: bool) -> Result<Fetched, LoadError> {
        let switch = offline_switch(offline);
        if let Some(checkpoint) = self.cached_checkpoint()
            && (switch.is_some() || checkpoint.chat_template().is_ok_and(|template| template.is_some()))
        {
            return Ok(Fetched::Checkpoint(checkpoint.folder));
        }
        let hub = self.connect(offline)?;
        if let Some(file) = self.file {
            return download_gguf(&hub, file);
        }
        let names = hub.list()?;
        let has = |name: &str| names.iter().any(|listed| listed == name);
        if !has(checkpoint::WEIGHTS) && !has(checkpoint::INDEX) {
            return download_gguf(&hub, self.pick_gguf(&names).ok_or_else(|| self.no_weights(&names))?);
        }
        let folder = hub.download(checkpoint::CONFIG)?.parent().map(Path::to_owned).unwrap_or_default();
        // An unknown architecture is refused before its gigabytes are fetched.
        checkpoint::Config::read(&folder)?;
        for name in checkpoint::TOKENIZER_FILES.into_iter().filter(|name| has(name)) {
            hub.download(name)?;
        }
        let weights = match has(checkpoint::WEIGHTS) {
            true => vec![checkpoint::WEIGHTS.to_owned()],
            false => checkpoint::shard_names(&hub.download(checkpoint::INDEX)?)?,
        };
        hub.announce(&weights);
        for name in weights {
            hub.download(&name)?;
        }
        Ok(Fetched::Checkpoint(folder))
    }

    /// The folder that holds these files, once those that the cache lacks are downloaded.
    pub fn fetch_files(&self, names: &[&str], offline: bool) -> Result<PathBuf, LoadError> {
        if let Some(folder) = self.snapshot().filter(|folder| names.iter().all(|name| folder.join(name).is_file())) {
            return Ok(folder);
        }
        let (hub, mut folder) = (self.connect(offline)?, PathBuf::new());
        hub.announce(&names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>());
        for name in names {
            folder = hub.download(name)?.with_file_name("");
        }
        Ok(folder)
    }

    fn connect(&self, offline: bool) -> Result<Hub<'_>, LoadError> {
        let Some(switch) = offline_switch(offline) else { return Hub::connect(self.id, self.revision) };
        Err(LoadError::new(
            format!("{} is not in the cache, and {switch} forbids a download", self.id),
            "Run `rightshape pull` where there is a network, into a folder, and name that folder with --model",
        )
        .of(ErrorKind::Offline))
    }

    /// This revision's folder in the cache. Finding it by the cache's layout saves starting an HTTP client.
    fn snapshot(&self) -> Option<PathBuf> {
        let root = repo_folder(self.id);
        let commit = std::fs::read_to_string(root.join("refs").join(self.revision)).unwrap_or(self.revision.into());
        Some(root.join("snapshots").join(commit.trim())).filter(|folder| folder.is_dir())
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
    if offline { Some("--offline") } else { is_set("HF_HUB_OFFLINE").then_some("HF_HUB_OFFLINE") }
}

fn download_gguf(hub: &Hub<'_>, name: &str) -> Result<Fetched, LoadError> {
    hub.announce(&[name.to_owned()]);
    hub.download(name).map(Fetched::Gguf)
}
