//! The native part of the Python package. It converts, waits and raises; the library decides everything.
//!
//! Values cross as JSON text. `python/rightshape/_native.pyi` lists what is here.

#![forbid(unsafe_code)]

mod errors;
mod extractor;
mod logging;
mod mask;
mod process;
mod rule;
mod run;
mod stream;
mod task;
mod tiers;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use pyo3::prelude::*;

use self::errors::{InputError, raise};

/// Runs the command, and returns its exit status.
#[pyfunction]
fn command(python: Python<'_>, arguments: Vec<OsString>, parser: PathBuf, parser_arguments: Vec<OsString>) -> u8 {
    let status = python.detach(|| rightshape::cli::main_with(arguments, parser, parser_arguments));
    (0..=u8::MAX).find(|&code| ExitCode::from(code) == status).unwrap_or(2)
}

#[pyfunction]
fn parse_for_parent() -> u8 {
    u8::from(rightshape::document::parse_for_parent() != ExitCode::SUCCESS)
}

#[pyfunction]
fn rows(record: &str) -> PyResult<String> {
    let record = serde_json::from_str(record).map_err(raise::<InputError>)?;
    Ok(serde_json::json!(rightshape::eval::rows(&record)).to_string())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::extractor::Extractor;
    #[pymodule_export]
    use super::mask::{Grammar, Matcher, Vocabulary};
    #[pymodule_export]
    use super::run::Run;
    #[pymodule_export]
    use super::stream::Stream;
    #[pymodule_export]
    use super::task::{Reader, Task};
    #[pymodule_export]
    use super::tiers::{Tiers, preparation};
    #[pymodule_export]
    use super::{command, parse_for_parent, rows};
}
