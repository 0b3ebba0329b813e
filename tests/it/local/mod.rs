//! Tests of `local`.

mod chat;
pub mod environment;
mod store;
