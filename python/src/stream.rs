//! Work on a thread of its own, whose results Python waits for without the GIL and with an eye on Ctrl-C.

use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use rightshape::model::Cancel;

use crate::errors::{RunError, raise};

const TICK: Duration = Duration::from_millis(50);
/// How long closing waits for the work to let go of its run file. A download or OCR cannot be cancelled.
const LAST_WAIT: Duration = Duration::from_secs(2);
/// The cascade recurses as deep as a schema nests.
const STACK_BYTES: usize = 16 << 20;

/// An iterator of JSON texts.
#[pyclass(frozen, module = "rightshape._native")]
pub struct Stream {
    results: Mutex<Receiver<PyResult<String>>>,
    cancel: Cancel,
}

impl Stream {
    /// `work` gets the flag that asks it to stop, and a function that sends one result and fails once it should.
    pub fn spawn(
        work: impl FnOnce(&Cancel, &dyn Fn(String) -> PyResult<()>) -> PyResult<()> + Send + 'static,
    ) -> PyResult<Self> {
        let ((sender, results), cancel) = (sync_channel(1), Cancel::default());
        let flag = cancel.clone();
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let send = |result| match !flag.is_cancelled() && sender.send(Ok(result)).is_ok() {
                true => Ok(()),
                false => Err(raise::<RunError>("it was stopped")),
            };
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&flag, &send)));
            if let Err(error) =
                outcome.unwrap_or_else(|_| Err(raise::<RunError>("rightshape failed; please report it")))
            {
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { results: Mutex::new(results), cancel })
    }

    fn receive(&self, python: Python<'_>) -> Result<PyResult<String>, RecvTimeoutError> {
        python.detach(|| self.results.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(TICK))
    }
}

#[pymethods]
impl Stream {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self, python: Python<'_>) -> PyResult<Option<String>> {
        loop {
            match self.receive(python) {
                Ok(result) => return result.map(Some),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => python.check_signals()?,
            }
        }
    }

    fn close(&self, python: Python<'_>) {
        self.cancel.cancel();
        let started = Instant::now();
        while started.elapsed() < LAST_WAIT && !matches!(self.receive(python), Err(RecvTimeoutError::Disconnected)) {}
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
