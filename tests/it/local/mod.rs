//! Tests of `local`.

mod architectures;
mod chat;
mod decoder;
pub mod environment;
mod generate;
pub mod hub;
mod store;
