//! Moves the bytes of one file of the hub.
//!
//! `hf-hub`'s own download is not used, for two reasons. It sends the token to whichever host the hub redirects to.
//! And it looks for a file's hash in the answer to a GET, where mirrors that give it only for a HEAD have none.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use hub_reqwest::header::{ACCEPT_ENCODING, LOCATION, RANGE};
use hub_reqwest::{Client, Method, Response, StatusCode, Url, redirect};

use super::{environment, files};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Where no bar is drawn, a file of this many bytes is logged at each tenth.
const LOGGED_BYTES: u64 = 500_000_000;
const MAX_REDIRECTS: usize = 10;
const RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// Why a request to the hub came to nothing.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the hub answered {0}")]
    Refused(StatusCode),
    #[error("the hub sent nothing for {} s", environment::stall_limit().as_secs())]
    Stalled,
    /// The connection broke before the answer came.
    #[error("{0}")]
    Dropped(String),
    #[error(transparent)]
    Unwritable(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl From<hub_reqwest::Error> for Failure {
    fn from(error: hub_reqwest::Error) -> Self {
        // A redirect's address is signed, and reqwest's own message says only that a request failed.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().unwrap_or(&error).to_string();
        match error.status() {
            Some(status) => Self::Refused(status),
            None if error.is_connect() => Self::Other(cause),
            None if error.is_timeout() => Self::Stalled,
            None if error.is_request() => Self::Dropped(cause),
            None => Self::Other(cause),
        }
    }
}

/// Tries again while the hub is busy or drops the connection. A hub that cannot be reached fails at once.
pub(super) async fn patiently<T>(attempt: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
    for retry in 0..RETRIES {
        match attempt().await {
            Err(Failure::Refused(status)) if matches!(status.as_u16(), 408 | 429 | 500 | 502..=504) => {}
            Err(Failure::Dropped(_)) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(FIRST_PAUSE * 2u32.pow(retry)).await;
    }
    attempt().await
}

/// What the hub says of a file.
pub(super) struct Description {
    /// Its SHA-256 if it is large, and otherwise its hash in git.
    pub tag: String,
    pub bytes: Option<u64>,
}

pub(super) struct Transfer {
    client: Client,
    token: Option<String>,
}

impl Transfer {
    pub fn new() -> Result<Self, Failure> {
        let client = Client::builder()
            .user_agent(concat!("rightshape/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(environment::stall_limit())
            .redirect(redirect::Policy::none())
            .build()?;
        Ok(Self { client, token: environment::token() })
    }

    pub async fn describe(&self, url: &str) -> Result<Description, Failure> {
        let response = patiently(async || self.send(Method::HEAD, url, 0).await).await?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let tag = header("x-linked-etag").or(header("etag")).unwrap_or_default();
        let tag = tag.trim_start_matches("W/").trim_matches('"');
        // It becomes the name of a file.
        if tag.is_empty() || tag != files::safe_name(tag) {
            return Err(Failure::Other("the hub gave no hash for one of its files".into()));
        }
        // A redirect's own length is not the file's.
        let length = if response.status().is_success() { header("content-length") } else { None };
        let bytes = header("x-linked-size").or(length).and_then(|bytes| bytes.parse().ok());
        Ok(Description { tag: tag.to_owned(), bytes })
    }

    /// Adds to `partial` what it lacks of `total` bytes, and returns its length.
    pub async fn receive(&self, url: &str, name: &str, total: Option<u64>, partial: &Path) -> Result<u64, Failure> {
        fs::create_dir_all(partial.with_file_name(""))?;
        // Windows cannot cut a file that is open only for appending.
        let mut file = File::options().write(true).create(true).truncate(false).open(partial)?;
        let had = file.metadata()?.len();
        if total == Some(had) {
            return Ok(had);
        }
        let total = total.unwrap_or(0);
        let from = if had < total { had } else { 0 };
        let mut response = patiently(async || self.send(Method::GET, url, from).await).await?;
        // A server may ignore the range, and send it all.
        let mut done = if response.status() == StatusCode::PARTIAL_CONTENT { from } else { 0 };
        file.set_len(done)?;
        file.seek(SeekFrom::Start(done))?;

        let bar = files::progress_bar(format!("Downloading {name}"), total);
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk)?;
            let before = done;
            done += chunk.len() as u64;
            bar.set_position(done);
            if bar.is_hidden() && total >= LOGGED_BYTES && done * 10 / total > before * 10 / total {
                tracing::info!("Downloading {name}: {}%", done * 100 / total);
            }
        }
        file.sync_all()?;
        Ok(done)
    }

    /// Follows redirects. Only the hub itself gets the token, and only it can describe a file, so a HEAD stays there.
    async fn send(&self, method: Method, url: &str, from: u64) -> Result<Response, Failure> {
        let mut url = Url::parse(url).map_err(|error| Failure::Other(error.to_string()))?;
        let hub = url.origin();
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url.clone()).header(ACCEPT_ENCODING, "identity");
            if from > 0 {
                request = request.header(RANGE, format!("bytes={from}-"));
            }
            if let Some(token) = &self.token
                && url.origin() == hub
            {
                request = request.bearer_auth(token);
            }
            let response = request.send().await?.error_for_status()?;
            let next = response.headers().get(LOCATION).and_then(|place| url.join(place.to_str().ok()?).ok());
            let (true, Some(next)) = (response.status().is_redirection(), next) else { return Ok(response) };
            if method == Method::HEAD && (next.origin() != hub || response.headers().contains_key("x-linked-size")) {
                return Ok(response);
            }
            url = next;
        }
        Err(Failure::Other("too many redirects".into()))
    }
}
