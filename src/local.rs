//! Models that run in this process.
//!
//! ```no_run
//! use rightshape::local::{LocalModel, LocalOptions};
//! use rightshape::model::{Catalog, ModelEntry, Message, Model, Request, Role};
//!
//! let ModelEntry::Local(entry) = Catalog::default().resolve("smollm2-135m")? else { unreachable!() };
//! let model = LocalModel::load("smollm2-135m", &entry, &LocalOptions::default())?;
//! let request = Request::new(vec![Message::new(Role::User, "Name the capital of France.")], 20);
//! println!("{}", model.generate(&request)?.text);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub use rightshape_engine::local::{Chat, Kernels, Probe, Prompt};
pub use rightshape_engine::local::{
    Device, LoadError, LocalModel, LocalOptions, Preparation, cache_dir, gguf_path, preparation, pull, show_progress,
};
