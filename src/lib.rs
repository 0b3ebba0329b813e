//! On-prem document extraction.

#![deny(unsafe_code)]

pub mod cascade;
pub mod document;
pub mod eval;
pub mod lint;
#[cfg(feature = "local")]
pub mod local;
pub mod mask;
pub mod model;
#[cfg(feature = "remote")]
pub mod remote;
pub mod shape;
pub mod task;
mod text;
