//! One commit of a model on the hub. `hf-hub` lists it, addresses its files and lays out the cache.

use std::fmt::Display;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use hf_hub::api::RepoInfo;
use hf_hub::api::tokio::{Api, ApiBuilder, ApiError, ApiRepo};
use hf_hub::{CacheRepo, Repo, RepoType};
use hub_reqwest::StatusCode;
use indicatif::DecimalBytes;
use rightshape_base::ErrorKind;
use tokio::runtime::Runtime;

use super::transfer::{Description, Failure, Transfer, patiently};
use super::{environment, files, folder};
use crate::local::LoadError;

/// From this many bytes on, a smaller model is worth naming.
const LARGE_DOWNLOAD: u64 = 2_000_000_000;
const CHECK_NAME: &str =
    "Check the name or path. For a private or gated model, accept its terms on the hub and set HF_TOKEN";

pub(super) struct Download<'a> {
    id: &'a str,
    revision: &'a str,
    /// What the revision stood for when it was listed. Every file comes from it, even if a branch moves meanwhile.
    commit: String,
    /// The model's files.
    pub names: Vec<String>,
    remote: ApiRepo,
    cache: CacheRepo,
    transfer: Transfer,
    runtime: Runtime,
}

fn model(id: &str, revision: &str) -> Repo {
    Repo::with_revision(id.to_owned(), RepoType::Model, revision.to_owned())
}

/// A revision's folder in the cache, if it has one.
pub(super) fn snapshot(id: &str, revision: &str) -> Option<PathBuf> {
    let (cache, model) = (environment::cache(), model(id, revision));
    // A commit needs no reference, and other tools write none for it.
    let reference = cache.path().join(model.folder_name()).join("refs").join(revision);
    let commit = fs::read_to_string(reference).unwrap_or(revision.into());
    Some(cache.repo(model).pointer_path(commit.trim())).filter(|folder| folder.is_dir())
}

impl<'a> Download<'a> {
    /// Lists the revision, and gives it to `work`. That gets a thread, as one runtime cannot start inside another.
    pub fn with<T: Send>(
        id: &'a str,
        revision: &'a str,
        work: impl FnOnce(&Self) -> Result<T, LoadError> + Send,
    ) -> Result<T, LoadError> {
        let outcome = std::thread::scope(|scope| scope.spawn(|| work(&Self::open(id, revision)?)).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn open(id: &'a str, revision: &'a str) -> Result<Self, LoadError> {
        // This fails only if the program has chosen a provider itself.
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| failed(id, &error))?;
        let api = ApiBuilder::from_cache(environment::cache())
            .with_endpoint(environment::endpoint())
            .with_token(environment::token())
            .with_user_agent("rightshape", env!("CARGO_PKG_VERSION"))
            .build()
            .map_err(|error| failed(id, &error))?;
        let listing = match runtime.block_on(patiently(async || list(&api, model(id, revision)).await)) {
            Err(Failure::Refused(StatusCode::NOT_FOUND)) if revision == "main" => {
                return Err(LoadError::new(format!("the hub has no model {id}"), CHECK_NAME).of(ErrorKind::NotFound));
            }
            listing => listing.map_err(|failure| explained(id, &failure))?,
        };
        // It becomes the name of a folder.
        if listing.sha.is_empty() || listing.sha != files::safe_name(&listing.sha) {
            return Err(failed(id, &"the hub named no commit"));
        }
        Ok(Self {
            id,
            revision,
            names: listing.siblings.into_iter().map(|file| file.rfilename).collect(),
            remote: api.repo(model(id, &listing.sha)),
            commit: listing.sha,
            cache: environment::cache().repo(model(id, revision)),
            transfer: Transfer::new().map_err(|failure| explained(id, &failure))?,
            runtime,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|listed| listed == name)
    }

    /// Says how much is about to be fetched. A hub that will not tell is left to fail in the download itself.
    pub fn announce(&self, names: &[impl AsRef<str>]) {
        let missing = |name: &str| {
            let file = self.describe(name).ok()?;
            if self.cache.blob_path(&file.tag).exists() { Some(0) } else { file.bytes }
        };
        let Some(bytes @ 1..) = names.iter().map(|name| missing(name.as_ref())).sum::<Option<u64>>() else { return };
        let advice = if bytes > LARGE_DOWNLOAD { " For a quick try, stop and use --model smollm2-360m." } else { "" };
        tracing::info!("Downloading {}, once: {:.1}.{advice}", self.id, DecimalBytes(bytes));
    }

    /// The file's place in its snapshot, once it is there.
    pub fn file(&self, name: &str) -> Result<PathBuf, LoadError> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(failed(self.id, &format!("`{name}` is no file of a model")));
        }
        let place = self.cache.pointer_path(&self.commit).join(name);
        if !place.exists() {
            self.fetch(name, &place)?;
        }
        if self.revision != self.commit {
            self.cache.create_ref(&self.commit).map_err(|error| LoadError::unwritable(&place, error))?;
        }
        Ok(place)
    }

    fn describe(&self, name: &str) -> Result<Description, LoadError> {
        let file = self.runtime.block_on(self.transfer.describe(&self.remote.url(name)));
        file.map_err(|failure| explained(self.id, &failure))
    }

    fn fetch(&self, name: &str, place: &Path) -> Result<(), LoadError> {
        let file = self.describe(name)?;
        let blob = self.cache.blob_path(&file.tag);
        // Where the hub's Python library locks it, since others may share this cache and not rightshape's own.
        let locks = environment::cache().path().join(".locks").join(model(self.id, self.revision).folder_name());
        let _lock = files::lock_at(&locks.join(format!("{}.lock", file.tag)), &blob)?;
        if place.exists() {
            return Ok(());
        }
        if !blob.exists() {
            self.fetch_blob(name, &file, &blob)?;
        }
        link(&blob, place, name).map_err(|error| LoadError::unwritable(place, error))
    }

    /// Goes on where an earlier try stopped. The blob appears only once it is known to be whole.
    fn fetch_blob(&self, name: &str, file: &Description, blob: &Path) -> Result<(), LoadError> {
        let (url, partial) = (self.remote.url(name), blob.with_added_extension("partial"));
        let bytes = match self.runtime.block_on(self.transfer.receive(&url, name, file.bytes, &partial)) {
            Err(Failure::Unwritable(error)) => return Err(LoadError::unwritable(&partial, error)),
            received => received.map_err(|failure| explained(self.id, &failure))?,
        };
        let is_sha256 = file.tag.len() == 64;
        if file.bytes.is_some_and(|own| own != bytes) || (is_sha256 && folder::hash_of(&partial)? != file.tag) {
            fs::remove_file(&partial).ok();
            let cause = format!("the {bytes} bytes of {name} are not the file that the hub announced");
            return Err(failed(self.id, &cause));
        }
        fs::rename(&partial, blob).map_err(|error| LoadError::unwritable(&partial, error))
    }
}

async fn list(api: &Api, model: Repo) -> Result<RepoInfo, Failure> {
    match tokio::time::timeout(environment::stall_limit(), api.repo(model).info()).await {
        Ok(Ok(listing)) => Ok(listing),
        Ok(Err(ApiError::RequestError(error))) => Err(error.into()),
        Ok(Err(error)) => Err(Failure::Other(error.to_string())),
        Err(_) => Err(Failure::Stalled),
    }
}

fn explained(id: &str, failure: &Failure) -> LoadError {
    let (kind, remedy) = match failure {
        Failure::Refused(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => (ErrorKind::Denied, CHECK_NAME),
        Failure::Refused(StatusCode::NOT_FOUND) => {
            (ErrorKind::NotFound, "Check `repo`, `revision` and `file` in models.toml")
        }
        _ => return failed(id, failure),
    };
    LoadError::new(format!("cannot download {id}: {failure}"), remedy).of(kind)
}

fn failed(id: &str, cause: &dyn Display) -> LoadError {
    let remedy = "Check the network (HTTPS_PROXY, HF_ENDPOINT) and try again, or name a model's folder with --model";
    LoadError::new(format!("cannot download {id}: {cause}"), remedy).of(ErrorKind::Network)
}

/// Puts `blob` into its snapshot. Where links are not allowed, the snapshot holds the file itself.
fn link(blob: &Path, place: &Path, name: &str) -> io::Result<()> {
    fs::create_dir_all(place.with_file_name(""))?;
    // A link whose blob was deleted.
    fs::remove_file(place).ok();
    let up = "../".repeat(Path::new(name).components().count() + 1);
    let target = Path::new(&up).join("blobs").join(blob.file_name().unwrap_or_default());
    #[cfg(unix)]
    let linked = std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    let linked = std::os::windows::fs::symlink_file(target, place);
    linked.or_else(|_| fs::rename(blob, place))
}
