//! A request's turn: its place in the queue, its deadline, and its work off the async threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::Server;
use super::error::{ApiError, Result};
use crate::model::Cancel;

/// A sender that stalls for this long loses its place.
const STALL: Duration = Duration::from_secs(20);
/// Parsing a file or compiling a schema does not wait behind the model.
const PREPARERS: usize = 4;

pub(super) struct Lanes {
    /// One for each request that has been taken, whatever it is doing.
    places: Arc<Semaphore>,
    preparers: Arc<Semaphore>,
    workers: Arc<Semaphore>,
    pub queue: usize,
    worker_count: usize,
    waiting: AtomicUsize,
    /// How long the latest piece of work took.
    latest_millis: AtomicU64,
}

/// Dropping it, as a hang-up or a time-out does, stops the model.
pub(super) struct Turn {
    server: Arc<Server>,
    place: Option<OwnedSemaphorePermit>,
    deadline: Instant,
    cancel: Cancel,
}

impl Lanes {
    pub fn new(workers: usize, queue: usize) -> Self {
        let lane = |width| Arc::new(Semaphore::new(width));
        Self {
            places: lane(workers + queue),
            preparers: lane(PREPARERS),
            workers: lane(workers),
            queue,
            worker_count: workers,
            waiting: AtomicUsize::new(0),
            latest_millis: AtomicU64::new(0),
        }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.load(Ordering::Relaxed)
    }

    pub fn working(&self) -> usize {
        self.worker_count - self.workers.available_permits()
    }

    /// Waits for every request that was taken, and takes no more.
    pub async fn close(&self) {
        let all = u32::try_from(self.worker_count + self.queue).unwrap_or(u32::MAX);
        self.places.acquire_many(all).await.into_iter().for_each(|places| places.forget());
    }
}

impl Turn {
    /// Takes a place before it reads the body, so that the queue's length bounds memory too.
    pub async fn begin(server: &Arc<Server>, body: Body) -> Result<(Self, Bytes)> {
        let (lanes, limits) = (&server.lanes, &server.config.limits);
        let Ok(place) = lanes.places.clone().try_acquire_owned() else {
            let until_a_place = lanes.latest_millis.load(Ordering::Relaxed) / lanes.worker_count as u64;
            let error = ApiError::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", "the queue is full; try again");
            return Err(error.retry_after(until_a_place.div_ceil(1000).clamp(1, 60)).after_draining(body).await);
        };
        let deadline = Instant::now() + limits.time;
        let turn = Self { server: server.clone(), place: Some(place), deadline, cancel: Cancel::default() };
        let body = turn.in_time(read(body, limits.body_bytes)).await??;
        Ok((turn, body))
    }

    /// Runs `work`, which needs no model.
    pub async fn prepare<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Server) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.in_time(self.server.lanes.preparers.clone().acquire_owned()).await?;
        self.off_thread(move |server| {
            let _held = permit;
            work(server)
        })
        .await
    }

    /// Runs `work` once the model has room for it.
    pub async fn work<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&Server, Cancel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = {
            let _waiting = Waiting::new(&self.server.lanes.waiting);
            self.in_time(self.server.lanes.workers.clone().acquire_owned()).await?
        };
        // The thread holds the place, so that a client that is slow to read a finished stream does not.
        let (held, cancel) = ((permit, self.place.take()), self.cancel.clone());
        self.off_thread(move |server| {
            let (_held, started) = (held, Instant::now());
            let outcome = work(server, cancel);
            server.lanes.latest_millis.store(started.elapsed().as_millis() as u64, Ordering::Relaxed);
            outcome
        })
        .await
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Server) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (server, span) = (self.server.clone(), tracing::Span::current());
        let outcome = self.in_time(tokio::task::spawn_blocking(move || span.in_scope(|| work(&server)))).await?;
        outcome.map_err(|_| ApiError::internal("rightshape failed on this request; please report it"))?
    }

    async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T> {
        timeout_at(self.deadline, step).await.map_err(|_| {
            let limit = self.server.config.limits.time.as_secs();
            let message = format!("the request ran over the limit of {limit} s; shorten it, or raise --timeout");
            ApiError::new(StatusCode::GATEWAY_TIMEOUT, "timeout", message)
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

struct Waiting<'a>(&'a AtomicUsize);

impl<'a> Waiting<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

async fn read(body: Body, limit: usize) -> Result<Bytes> {
    let declared = axum::body::HttpBody::size_hint(&body).lower();
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while declared <= limit as u64 && bytes.len() <= limit {
        let stalled = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body stopped arriving");
        match timeout(STALL, chunks.next()).await.map_err(stalled)? {
            Some(chunk) => bytes.extend(chunk.map_err(ApiError::malformed)?),
            None => return Ok(bytes.into()),
        }
    }
    let message = format!("the body is over the limit of {} MB; split it, or raise --max-body", limit / 1_000_000);
    let error = ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message);
    Err(error.after_draining(Body::from_stream(chunks)).await)
}

pub(super) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let text = rightshape_base::text::decode(body).map_err(ApiError::malformed)?;
    // Unlike serde_json's own, this error names the field.
    let parsed = axum::Json::from_bytes(text.as_bytes());
    parsed.map(|axum::Json(value)| value).map_err(|error| ApiError::malformed(error.body_text()))
}
