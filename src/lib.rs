//! On-prem document extraction.

#![deny(unsafe_code)]

pub mod cascade;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod document;
pub mod eval;
mod files;
mod layout;
pub mod lint;
#[cfg(feature = "local")]
pub mod local;
pub mod mask;
pub mod model;
#[cfg(feature = "cli")]
mod queue;
mod read;
mod redact;
mod references;
#[cfg(feature = "remote")]
pub mod remote;
pub mod run;
#[cfg(feature = "cli")]
mod serve;
pub mod shape;
pub mod task;
mod text;

pub use cascade::{Cascade, Record, triage};
pub use document::Document;
pub use task::Task;
