//! Requests to the Hugging Face hub, and the layout of the cache that its libraries share.
//!
//! `hf-hub` would do this, but cannot be built without its Xet client, which is a sixth of all crates.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use indicatif::DecimalBytes;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT_ENCODING, RANGE};
use reqwest::{Method, StatusCode, redirect};
use rightshape_base::ErrorKind;
use serde::Deserialize;

use super::{files, folder};
use crate::local::LoadError;

const DEFAULT_STALL_LIMIT: Duration = Duration::from_secs(60);
/// From this many bytes on, a smaller model is worth naming.
const LARGE_DOWNLOAD: u64 = 2_000_000_000;
/// Where no bar is drawn, a file of this many bytes is logged at each tenth.
const LOGGED_BYTES: u64 = 500_000_000;
const MAX_REDIRECTS: usize = 10;
const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// One revision of one model.
pub(super) struct Hub<'a> {
    id: &'a str,
    revision: &'a str,
    endpoint: String,
    token: Option<String>,
    client: Client,
    stall_limit: Duration,
}

/// What the hub says of a file.
struct Remote {
    commit: String,
    /// Its SHA-256 if it is large, and otherwise its hash in git.
    tag: String,
    bytes: Option<u64>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The hub's libraries read these words as true.
pub(super) fn is_set(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
}

fn home() -> PathBuf {
    let cache =
        variable("XDG_CACHE_HOME").map_or_else(|| dirs::home_dir().unwrap_or_default().join(".cache"), PathBuf::from);
    variable("HF_HOME").map_or(cache.join("huggingface"), PathBuf::from)
}

/// Where the cache keeps the `blobs`, `refs` and `snapshots` of a model.
pub(super) fn repo_folder(id: &str) -> PathBuf {
    let cache = variable("HF_HUB_CACHE").or_else(|| variable("HUGGINGFACE_HUB_CACHE"));
    cache.map_or_else(|| home().join("hub"), PathBuf::from).join(format!("models--{}", id.replace('/', "--")))
}

fn token() -> Option<String> {
    if is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let file = variable("HF_TOKEN_PATH").map_or_else(|| home().join("token"), PathBuf::from);
    variable("HF_TOKEN")
        .or_else(|| Some(fs::read_to_string(file).ok()?.trim().to_owned()))
        .filter(|token| !token.is_empty())
}

impl<'a> Hub<'a> {
    pub fn connect(id: &'a str, revision: &'a str) -> Result<Self, LoadError> {
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        let stall_limit = seconds.map_or(DEFAULT_STALL_LIMIT, |seconds: u32| Duration::from_secs(seconds.into()));
        // The blocking client holds each read to the time limit, not the whole body.
        let client = Client::builder()
            .user_agent(concat!("rightshape/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(5))
            .timeout(stall_limit)
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|error| {
                LoadError::new(format!("cannot start the hub's client: {error}"), "Check HF_ENDPOINT and HTTPS_PROXY")
                    .of(ErrorKind::Network)
            })?;
        let endpoint =
            variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()).trim_end_matches('/').to_owned();
        Ok(Self { id, revision, endpoint, token: token(), client, stall_limit })
    }

    /// The names of the model's files.
    pub fn list(&self) -> Result<Vec<String>, LoadError> {
        #[derive(Deserialize)]
        struct Listing {
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }
        let path = format!("api/models/{}/revision/{}", self.id, self.revision.replace('/', "%2F"));
        let listing: Listing =
            self.send(Method::GET, &path, |request| request)?.json().map_err(|error| self.failed(&error))?;
        Ok(listing.siblings.into_iter().map(|file| file.rfilename).collect())
    }

    /// Says how much is about to be fetched. A hub that will not tell is left to fail in the download itself.
    pub fn announce(&self, names: &[String]) {
        let missing = |name: &String| {
            let remote = self.describe(name).ok()?;
            remote.bytes.map(|bytes| if self.blob(&remote).exists() { 0 } else { bytes })
        };
        let Some(bytes @ 1..) = names.iter().map(missing).sum::<Option<u64>>() else { return };
        let advice = if bytes > LARGE_DOWNLOAD { " For a quick try, stop and use --model smollm2-360m." } else { "" };
        tracing::info!("Downloading {}, once: {:.1}.{advice}", self.id, DecimalBytes(bytes));
    }

    /// The file's place in its snapshot, once it is there.
    pub fn download(&self, name: &str) -> Result<PathBuf, LoadError> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(self.failed(&format!("`{name}` is no file of a model")));
        }
        let (remote, root) = (self.describe(name)?, repo_folder(self.id));
        let (blob, place) = (self.blob(&remote), root.join("snapshots").join(&remote.commit).join(name));
        // Where the hub's libraries lock it, since others may share this cache and not rightshape's own.
        let locks = root.with_file_name(".locks").join(root.file_name().unwrap_or_default());
        let _lock = files::lock_at(&locks.join(format!("{}.lock", remote.tag)), &blob)?;
        if !place.exists() {
            if !blob.exists() {
                self.fetch(name, &remote, &blob)?;
            }
            link(&blob, &place, name).map_err(|error| LoadError::unwritable(&place, error))?;
        }
        if self.revision != remote.commit {
            let reference = root.join("refs").join(self.revision);
            let written =
                fs::create_dir_all(reference.with_file_name("")).and_then(|()| fs::write(&reference, &remote.commit));
            written.map_err(|error| LoadError::unwritable(&reference, error))?;
        }
        Ok(place)
    }

    fn blob(&self, remote: &Remote) -> PathBuf {
        repo_folder(self.id).join("blobs").join(&remote.tag)
    }

    fn describe(&self, name: &str) -> Result<Remote, LoadError> {
        let path = format!("{}/resolve/{}/{name}", self.id, self.revision.replace('/', "%2F"));
        let response = self.send(Method::HEAD, &path, |request| request.header(ACCEPT_ENCODING, "identity"))?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        // Both become names of files.
        let plain = |text: &str| {
            Some(text.trim_start_matches("W/").trim_matches('"'))
                .filter(|text| *text == files::safe_name(text))
                .map(str::to_owned)
        };
        let (commit, tag) =
            (header("x-repo-commit").and_then(plain), header("x-linked-etag").or(header("etag")).and_then(plain));
        let (commit, tag) =
            commit.zip(tag).ok_or_else(|| self.failed(&format!("the hub gave no commit or hash for {name}")))?;
        let bytes = header("x-linked-size").or(header("content-length").filter(|_| response.status().is_success()));
        Ok(Remote { commit, tag, bytes: bytes.and_then(|bytes| bytes.parse().ok()) })
    }

    /// Goes on where an earlier try stopped.
    fn fetch(&self, name: &str, remote: &Remote, blob: &Path) -> Result<(), LoadError> {
        let partial = blob.with_added_extension("partial");
        let bytes = match partial.metadata() {
            Ok(file) if Some(file.len()) == remote.bytes => file.len(),
            _ => self.receive(name, remote, &partial)?,
        };
        let is_sha256 = remote.tag.len() == 64;
        if remote.bytes.is_some_and(|own| own != bytes) || (is_sha256 && folder::hash_of(&partial)? != remote.tag) {
            fs::remove_file(&partial).ok();
            return Err(self.failed(&format!("the {bytes} bytes of {name} are not the file that the hub announced")));
        }
        fs::rename(&partial, blob).map_err(|error| LoadError::unwritable(&partial, error))
    }

    /// Adds what `partial` lacks, and returns its length.
    fn receive(&self, name: &str, remote: &Remote, partial: &Path) -> Result<u64, LoadError> {
        let unwritable = |error| LoadError::unwritable(partial, error);
        fs::create_dir_all(partial.with_file_name("")).map_err(unwritable)?;
        let mut file = File::options().append(true).create(true).open(partial).map_err(unwritable)?;
        let had = Some(file.metadata().map_err(unwritable)?.len()).filter(|&had| had > 0 && Some(had) < remote.bytes);
        let path = format!("{}/resolve/{}/{name}", self.id, remote.commit);
        let range = |request: RequestBuilder| {
            had.into_iter().fold(request, |request, had| request.header(RANGE, format!("bytes={had}-")))
        };
        let mut response = self.send(Method::GET, &path, range)?;
        let mut done = if response.status() == StatusCode::PARTIAL_CONTENT { had.unwrap_or(0) } else { 0 };
        file.set_len(done).map_err(unwritable)?;

        let total = remote.bytes.unwrap_or(0);
        let (bar, mut buffer) = (files::progress_bar(format!("Downloading {name}"), total), vec![0; 1 << 18]);
        while let length @ 1.. = response.read(&mut buffer).map_err(|error| self.interrupted(&error))? {
            file.write_all(&buffer[..length]).map_err(unwritable)?;
            let before = done;
            done += length as u64;
            bar.set_position(done);
            if bar.is_hidden() && total >= LOGGED_BYTES && done * 10 / total > before * 10 / total {
                tracing::info!("Downloading {name}: {}%", done * 100 / total);
            }
        }
        file.sync_all().map_err(unwritable)?;
        Ok(done)
    }

    /// Follows redirects. Only the hub itself gets the token, and only it can describe a file, so a HEAD stays there.
    fn send(
        &self,
        method: Method,
        path: &str,
        with: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, LoadError> {
        let first = reqwest::Url::parse(&format!("{}/{path}", self.endpoint)).map_err(|error| self.failed(&error))?;
        let mut url = first.clone();
        for _ in 0..MAX_REDIRECTS {
            let token = self.token.iter().filter(|_| url.origin() == first.origin());
            let request =
                token.fold(with(self.client.request(method.clone(), url.clone())), RequestBuilder::bearer_auth);
            let response =
                send_patiently(request).map_err(|error| self.interrupted(&io::Error::other(error.without_url())))?;
            let next = response.headers().get("location").and_then(|place| url.join(place.to_str().ok()?).ok());
            let describes = method == Method::HEAD && response.headers().contains_key("x-linked-size");
            match next.filter(|_| response.status().is_redirection()) {
                Some(next) if !describes && (method == Method::GET || next.origin() == first.origin()) => url = next,
                _ if response.status().as_u16() < 400 => return Ok(response),
                _ => return Err(self.refused(response.status(), path)),
            }
        }
        Err(self.failed(&"too many redirects"))
    }

    fn refused(&self, status: StatusCode, path: &str) -> LoadError {
        const CHECK_NAME: &str =
            "Check the name or path. For a private or gated model, accept its terms on the hub and set HF_TOKEN";
        let cause = format!("cannot download {}: the hub answered {status}", self.id);
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => LoadError::new(cause, CHECK_NAME).of(ErrorKind::Denied),
            StatusCode::NOT_FOUND if path.starts_with("api/") && self.revision == "main" => {
                LoadError::new(format!("the hub has no model {}", self.id), CHECK_NAME).of(ErrorKind::NotFound)
            }
            StatusCode::NOT_FOUND => {
                LoadError::new(cause, "Check `repo`, `revision` and `file` in models.toml").of(ErrorKind::NotFound)
            }
            _ => self.failed(&format!("the hub answered {status}")),
        }
    }

    fn interrupted(&self, error: &io::Error) -> LoadError {
        let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref::<reqwest::Error>()) else {
            return self.failed(error);
        };
        if error.is_timeout() && !error.is_connect() {
            return self.failed(&format!("the hub sent nothing for {} s", self.stall_limit.as_secs()));
        }
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        self.failed(&causes.last().unwrap_or(error))
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> LoadError {
        let remedy =
            "Check the network (HTTPS_PROXY, HF_ENDPOINT) and try again, or name a model's folder with --model";
        LoadError::new(format!("cannot download {}: {cause}", self.id), remedy).of(ErrorKind::Network)
    }
}

/// Tries again while the hub is busy or drops the connection. A hub that cannot be reached fails at once.
fn send_patiently(request: RequestBuilder) -> reqwest::Result<Response> {
    for retry in 0..RETRIES {
        let Some(copy) = request.try_clone() else { break };
        let outcome = copy.send();
        let may_pass = match &outcome {
            Ok(response) => matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504),
            Err(error) => error.is_request() && !error.is_connect() && !error.is_timeout(),
        };
        if !may_pass {
            return outcome;
        }
        std::thread::sleep(FIRST_PAUSE * 2u32.pow(retry));
    }
    request.send()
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
