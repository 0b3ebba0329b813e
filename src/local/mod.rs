//! Models that run in this process.

mod chat;
mod error;
mod store;

#[doc(hidden)]
pub use chat::{Chat, Prompt};
pub use error::LoadError;
pub use store::{cache_dir, gguf_path, pull};
