//! Work on a thread of its own, whose results Python waits for without the GIL, a tick at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use rightshape::model::Cancel;
use serde_json::Value;

use crate::errors::{RunError, raise};
use crate::process::PerProcess;

const TICK: Duration = Duration::from_millis(50);
/// How long closing waits for the work to let go of its run file. A download or OCR cannot be cancelled.
const LAST_WAIT: Duration = Duration::from_secs(2);
/// The cascade recurses as deep as a schema nests.
const STACK_BYTES: usize = 16 << 20;

type Results = Mutex<Receiver<PyResult<String>>>;

/// An iterator of JSON texts. It yields an empty text for each tick in which none came.
#[pyclass(frozen, module = "rightshape._native")]
pub struct Stream {
    results: PerProcess<Results>,
    cancel: Cancel,
}

/// The work's end of a [`Stream`].
pub struct Sender {
    results: SyncSender<PyResult<String>>,
    /// Asks the work to stop.
    pub cancel: Cancel,
}

impl Sender {
    /// Fails once the work should stop.
    pub fn send(&self, result: &Value) -> PyResult<()> {
        if self.cancel.is_cancelled() || self.results.send(Ok(result.to_string())).is_err() {
            return Err(raise::<RunError>("it was stopped"));
        }
        Ok(())
    }
}

impl Stream {
    pub fn spawn(work: impl FnOnce(&Sender) -> PyResult<()> + Send + 'static) -> PyResult<Self> {
        crate::logging::start();
        let ((results, received), cancel) = (sync_channel(1), Cancel::default());
        let sender = Sender { results, cancel: cancel.clone() };
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&sender)));
            let outcome = outcome.unwrap_or_else(|_| Err(raise::<RunError>("rightshape failed; please report it")));
            if let Err(error) = outcome {
                let _ = sender.results.send(Err(error));
            }
        })?;
        Ok(Self { results: PerProcess::new(Mutex::new(received)), cancel })
    }
}

fn receive(python: Python<'_>, results: &Results) -> Result<PyResult<String>, RecvTimeoutError> {
    python.detach(|| results.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(TICK))
}

#[pymethods]
impl Stream {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self, python: Python<'_>) -> PyResult<Option<String>> {
        match receive(python, self.results.get()?) {
            Ok(result) => result.map(Some),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) if crate::rule::is_stranded() => {
                Err(raise::<RunError>("Python is shutting down, so the class's validators cannot run"))
            }
            Err(RecvTimeoutError::Timeout) => Ok(Some(String::new())),
        }
    }

    fn close(&self, python: Python<'_>) {
        let Ok(results) = self.results.get() else { return };
        self.cancel.cancel();
        let started = Instant::now();
        while started.elapsed() < LAST_WAIT && !crate::rule::is_stranded() {
            if let Err(RecvTimeoutError::Disconnected) = receive(python, results) {
                break;
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
