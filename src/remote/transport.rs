//! One POST, with its time-out, size cap, retries and cancellation.

use std::error::Error;
use std::io::Read;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, StatusCode, redirect};
use serde_json::Value;

use super::anthropic;
use super::endpoint::Endpoint;
use super::failure::Failure;
use crate::model::server::is_loopback;
use crate::model::{Cancel, ModelError, Provider, RemoteEntry};
use crate::parallel::lock;

const DEFAULT_TIMEOUT_SECONDS: f64 = 600.0;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait is left alone for that long, and the call fails now.
pub(super) const LONGEST_HINT: Duration = Duration::from_secs(120);
const MAX_RESPONSE_BYTES: u64 = 8 << 20;
const MAX_REDIRECTS: usize = 5;
const CANCEL_POLL: Duration = Duration::from_millis(20);

pub(super) struct Transport {
    pub endpoint: Endpoint,
    client: Client,
    timeout: Duration,
    /// Threads that wait for the next request. Each ends when its sender is dropped.
    idle: Mutex<Vec<Sender<Errand>>>,
}

type Errand = Box<dyn FnOnce() + Send>;

impl Transport {
    pub fn new(endpoint: Endpoint, entry: &RemoteEntry) -> Result<Self, String> {
        let seconds = entry.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        if !(seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS) {
            return Err(format!("`timeout_seconds` must be above 0 and at most {MAX_TIMEOUT_SECONDS}"));
        }
        let mut headers = HeaderMap::from_iter(endpoint.authorization().map(|key| (AUTHORIZATION, key)));
        if entry.provider == Provider::Anthropic {
            anthropic::check(entry)?;
            headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
        }

        // Neither the key nor the document may leave the base URL. Other statuses would turn the POST into a GET.
        let base = format!("{}/", endpoint.shown);
        let redirects = redirect::Policy::custom(move |attempt| {
            let is_safe = matches!(attempt.status().as_u16(), 307 | 308) && attempt.url().as_str().starts_with(&base);
            if is_safe && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let mut client = Client::builder()
            .user_agent(concat!("rightshape/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirects);
        // A proxy may be off site, and its loopback is not ours.
        if entry.on_site || endpoint.url.host_str().is_some_and(is_loopback) {
            client = client.no_proxy();
        }
        if let Some(path) = &entry.ca_file {
            let pem =
                rightshape_base::text::read(path).map_err(|error| format!("`ca_file` {}: {error}", path.display()))?;
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            let roots = roots.ok_or_else(|| format!("`ca_file` {} holds no PEM certificate", path.display()))?;
            client = client.tls_certs_merge(roots);
        }
        let client = client.build().map_err(|error| format!("cannot start an HTTP client: {}", root_cause(&error)))?;
        Ok(Self { endpoint, client, timeout: Duration::from_secs_f64(seconds), idle: Mutex::default() })
    }

    pub fn post(&self, body: &Value, cancel: &Cancel) -> Result<Value, Failure> {
        let (status, headers, bytes) = self.exchange(body, cancel)?;
        if bytes.len() as u64 > MAX_RESPONSE_BYTES && status.is_success() {
            let cause = format!("the response is above {} MiB", MAX_RESPONSE_BYTES >> 20);
            return Err(Failure::in_flight(ModelError::Failed(cause)));
        }
        // Gateways may report an error under status 200.
        match serde_json::from_slice::<Value>(&bytes) {
            Ok(json) if status.is_success() && json.is_object() && json["error"].is_null() => Ok(json),
            _ => Err(Failure::from_response(status, &headers, &bytes, &self.endpoint)),
        }
    }

    /// A blocking request cannot be interrupted, so it runs on a thread that a cancelled call leaves behind.
    fn exchange(&self, body: &Value, cancel: &Cancel) -> Result<(StatusCode, HeaderMap, Vec<u8>), Failure> {
        if cancel.is_cancelled() {
            return Err(ModelError::Cancelled.into());
        }
        let request = self.client.post(self.endpoint.url.clone()).timeout(self.timeout).json(body);
        let send = move || -> Result<_, Box<dyn Error + Send + Sync>> {
            let response = request.send().map_err(reqwest::Error::without_url)?;
            let (status, headers, mut bytes) = (response.status(), response.headers().clone(), Vec::new());
            response.take(MAX_RESPONSE_BYTES + 1).read_to_end(&mut bytes)?;
            Ok((status, headers, bytes))
        };
        let started = Instant::now();
        let (sender, receiver) = mpsc::channel();
        let thread = lock(&self.idle).pop().unwrap_or_else(|| {
            let (thread, errands) = mpsc::channel::<Errand>();
            std::thread::spawn(move || errands.into_iter().for_each(|errand| errand()));
            thread
        });
        // If the thread has died, the loop below finds its end of the channel closed.
        let _ = thread.send(Box::new(move || drop(sender.send(send()))));
        let (cause, was_sent) = loop {
            match receiver.recv_timeout(CANCEL_POLL) {
                Ok(Ok(response)) => {
                    lock(&self.idle).push(thread);
                    return Ok(response);
                }
                _ if cancel.is_cancelled() => return Err(Failure::in_flight(ModelError::Cancelled)),
                _ if started.elapsed() >= self.timeout => {
                    let seconds = self.timeout.as_secs_f64();
                    let cause = format!("timed out after {seconds} s (`timeout_seconds`)");
                    return Err(Failure::in_flight(ModelError::Unavailable(cause)));
                }
                Ok(Err(error)) => {
                    let has_not_connected = error.downcast_ref().is_some_and(reqwest::Error::is_connect);
                    break (self.endpoint.quote(&root_cause(&*error)), !has_not_connected);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break ("the HTTP client stopped".to_owned(), true),
            }
        };
        let error = match cause.contains("certificate") {
            true => ModelError::Denied(format!("{cause}. For a private CA, name its PEM file in `ca_file`")),
            false => ModelError::Unavailable(format!("the connection failed: {cause}")),
        };
        Err(if was_sent { Failure::in_flight(error) } else { error.into() })
    }
}

/// Calls `send` again after a failure that may pass. `is_down` says whether other calls have found the endpoint dead.
pub(super) fn with_retries<T>(
    retries: u32,
    cancel: &Cancel,
    is_down: impl Fn() -> bool,
    send: impl Fn() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut backoff = FIRST_BACKOFF;
    for _ in 0..retries {
        let wait = match send() {
            Err(failure) if failure.may_retry && failure.hint <= Some(LONGEST_HINT) && !is_down() => {
                failure.hint.unwrap_or_else(|| backoff.mul_f64(1.0 - 0.25 * fastrand::f64()))
            }
            outcome => return outcome,
        };
        let end = Instant::now() + wait;
        while let Some(left) = end.checked_duration_since(Instant::now()).filter(|_| !cancel.is_cancelled()) {
            std::thread::sleep(left.min(CANCEL_POLL));
        }
        backoff = LONGEST_BACKOFF.min(backoff * 2);
    }
    send()
}

/// reqwest's own message says only that a request failed.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
