//! Files from the Hugging Face hub, kept in its standard cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hf_hub::{HFClient, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::{DecimalBytes, ProgressBar};

use super::checkpoint::{self, Checkpoint};
use super::download::Download;
use super::files;
use super::quantize::Quantization;
use crate::local::LoadError;
use crate::model::LocalEntry;

const DEFAULT_STALL_LIMIT: Duration = Duration::from_secs(60);
/// From this many bytes on, a smaller model is worth naming.
const LARGE_DOWNLOAD: u64 = 2_000_000_000;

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

    #[cfg(feature = "cli")]
    pub fn is_offered(&self, offline: bool) -> bool {
        offline_switch(offline).is_none() && Hub::connect(self).and_then(|hub| hub.list()).is_ok()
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
            return hub.download_gguf(file);
        }
        let names = hub.list()?;
        let has = |name: &str| names.iter().any(|listed| listed == name);
        if !has(checkpoint::WEIGHTS) && !has(checkpoint::INDEX) {
            return hub.download_gguf(self.pick_gguf(&names).ok_or_else(|| self.no_weights(&names))?);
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
        let Some(switch) = offline_switch(offline) else { return Hub::connect(self) };
        Err(LoadError::new(
            format!("{} is not in the cache, and {switch} forbids a download", self.id),
            "Run `rightshape pull` where there is a network, into a folder, and name that folder with --model",
        ))
    }

    /// This revision's folder in the cache. Finding it by the cache's layout saves starting an HTTP client.
    fn snapshot(&self) -> Option<PathBuf> {
        let root = hf_hub::resolve_cache_dir().join(format!("models--{}", self.id.replace('/', "--")));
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

/// The hub's libraries read these words as true.
fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.trim().to_lowercase()))
}

struct Hub<'a> {
    repo: &'a Repo<'a>,
    client: HFRepositorySync<RepoTypeModel>,
    stall_limit: Duration,
}

impl<'a> Hub<'a> {
    fn connect(repo: &'a Repo) -> Result<Self, LoadError> {
        let seconds = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|seconds| seconds.trim().parse().ok());
        let stall_limit = seconds.map_or(DEFAULT_STALL_LIMIT, |seconds: u32| Duration::from_secs(seconds.into()));
        let http = reqwest::Client::builder()
            .user_agent(concat!("rightshape/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(5))
            .read_timeout(stall_limit);
        let client = http.build().map_err(HFError::from).and_then(|http| HFClient::builder().client(http).build_sync());
        let client = client.map_err(|error| {
            LoadError::new(format!("cannot start the hub's client: {error}"), "Check HF_ENDPOINT and HTTPS_PROXY")
        })?;
        let (owner, name) = hf_hub::split_id(repo.id);
        Ok(Self { repo, client: client.model(owner, name), stall_limit })
    }

    fn list(&self) -> Result<Vec<String>, LoadError> {
        let (client, revision) = (self.client.clone(), self.repo.revision.to_owned());
        let info = self.ask(move || client.info().revision(revision).send())?;
        Ok(info.siblings.into_iter().flatten().map(|file| file.rfilename).collect())
    }

    /// Makes a short request, under the time limit.
    fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T, HFError> + Send + 'static,
    ) -> Result<T, LoadError> {
        Download::new(ProgressBar::hidden()).watch(self.stall_limit, call).map_err(|error| self.explain(&error))
    }

    /// Says how much is about to be fetched. A hub that will not tell is left to fail in the download itself.
    fn announce(&self, weights: &[String]) {
        let snapshot = self.repo.snapshot();
        let missing = weights.iter().filter(|name| !snapshot.as_ref().is_some_and(|folder| folder.join(name).exists()));
        let size = |name: &String| {
            let (client, revision, file) = (self.client.clone(), self.repo.revision.to_owned(), name.clone());
            self.ask(move || client.get_file_metadata().filepath(file).revision(&revision).send())
                .map(|file| file.file_size)
        };
        let Ok(bytes @ 1..) = missing.map(size).sum::<Result<u64, _>>() else { return };
        let advice = if bytes > LARGE_DOWNLOAD { " For a quick try, stop and use --model smollm2-360m." } else { "" };
        eprintln!("Downloading {}, once: {:.1}.{advice}", self.repo.id, DecimalBytes(bytes));
    }

    fn download_gguf(&self, name: &str) -> Result<Fetched, LoadError> {
        self.announce(&[name.to_owned()]);
        self.download(name).map(Fetched::Gguf)
    }

    fn download(&self, name: &str) -> Result<PathBuf, LoadError> {
        // hf-hub takes a link for proof that it has the file, even where that was deleted.
        if let Some(link) = self.repo.snapshot().map(|folder| folder.join(name)).filter(|link| !link.exists()) {
            std::fs::remove_file(link).ok();
        }
        let download = Download::new(files::progress_bar(format!("Downloading {name}"), 0));
        let (client, revision, file) = (self.client.clone(), self.repo.revision.to_owned(), name.to_owned());
        let progress = download.clone();
        let call = move || client.download_file().filename(file).revision(revision).progress(progress).send();
        let path = download.watch(self.stall_limit, call).map_err(|error| self.explain(&error))?;

        // hf-hub stores whatever body it gets, an error page included.
        let size = path.metadata().map_err(|error| LoadError::unreadable(&path, error))?.len();
        if let Some(expected) = download.length().filter(|&expected| expected != 0 && expected != size) {
            path.canonicalize().and_then(std::fs::remove_file).ok();
            let cause = format!("the download of {name} from {} gave {size} of {expected} bytes", self.repo.id);
            return Err(LoadError::new(cause, "Try again"));
        }
        Ok(path)
    }

    fn explain(&self, error: &HFError) -> LoadError {
        const CHECK_NAME: &str =
            "Check the name or path. For a private or gated model, accept its terms on the hub and set HF_TOKEN";
        let remedy = match error {
            HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. } => CHECK_NAME,
            // hf-hub blames the revision for any 404 of a listing.
            HFError::RevisionNotFound { .. } if self.repo.revision == "main" => {
                return LoadError::new(format!("the hub has no model {}", self.repo.id), CHECK_NAME);
            }
            HFError::RevisionNotFound { .. } | HFError::EntryNotFound { .. } => {
                "Check `repo`, `revision` and `file` in models.toml"
            }
            HFError::Io(_) => "Check the permissions and free space of the hub's cache (HF_HOME moves it)",
            _ => "Check the network (HTTPS_PROXY, HF_ENDPOINT) and try again, or name a model's folder with --model",
        };
        LoadError::new(format!("cannot download {}: {error}", self.repo.id), remedy)
    }
}
