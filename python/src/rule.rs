//! A check written in Python, such as a class's validators, which the library's threads call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use serde_json::Value;

static IS_STRANDED: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub struct Rule {
    pub name: String,
    /// Takes an answer as JSON, and gives a pointer and a message for each fault.
    pub check: Arc<Py<PyAny>>,
}

impl Rule {
    pub fn faults(&self, answer: &Value) -> Vec<(String, String)> {
        let faults = Python::try_attach(|python| {
            let faults = self.check.call1(python, (answer.to_string(),)).and_then(|faults| faults.extract(python));
            faults.unwrap_or_else(|error: PyErr| vec![(String::new(), error.to_string())])
        });
        faults.unwrap_or_else(|| wait_for_the_end())
    }
}

/// Whether a thread has met an interpreter that is shutting down, and will never finish.
pub fn is_stranded() -> bool {
    IS_STRANDED.load(Ordering::Relaxed)
}

/// A pass would be saved unchecked, and a fault would be saved untrue and might be paid for. So the document gets no
/// record, and the next run does it. Python stops its own daemon threads in the same way.
fn wait_for_the_end() -> ! {
    IS_STRANDED.store(true, Ordering::Relaxed);
    loop {
        std::thread::park();
    }
}
