//! What a fork copies but cannot use: a child has none of its parent's threads.

use pyo3::prelude::*;

use crate::errors::{RunError, raise};

/// A value that owns threads, and so belongs to the process that made it.
pub struct PerProcess<T> {
    value: Option<T>,
    process: u32,
}

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), process: std::process::id() }
    }

    pub fn get(&self) -> PyResult<&T> {
        match &self.value {
            Some(value) if self.process == std::process::id() => Ok(value),
            _ => Err(raise::<RunError>("this work began before the process forked; start it again in this process")),
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        // Dropping it would wait for threads that this process does not have.
        if self.process != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}
