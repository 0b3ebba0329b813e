//! Tests of `local`.

mod architectures;
mod chat;
mod decoder;
pub mod environment;
mod generate;
mod hub;
mod store;
