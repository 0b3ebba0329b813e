//! Tests of `local`.

mod architectures;
mod chat;
pub mod environment;
mod store;
