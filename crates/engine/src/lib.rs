//! Runs a small language model in this process: its weights, its tokenizer, the kernels and batching.
//!
//! | Type | Is |
//! |---|---|
//! | [`model::Model`] | Anything that answers a chat. It needs no feature, and no candle |
//! | [`model::Request`], [`model::Completion`] | One call, perhaps under a JSON Schema, and its answer |
//! | [`model::LocalEntry`] | Where a model's weights are: on the hub, or in a file |
//! | `local::LocalModel` | The model of an entry, loaded. It batches the calls of many threads |
//!
//! ```no_run
//! # #[cfg(feature = "local")] {
//! use rightshape_engine::local::{LocalModel, LocalOptions};
//! use rightshape_engine::model::{LocalEntry, Message, Model, Request, Role};
//!
//! let entry = LocalEntry::on_hub("HuggingFaceTB/SmolLM2-135M-Instruct");
//! let model = LocalModel::load("small", &entry, &LocalOptions::default())?;
//! let request = Request::new(vec![Message::new(Role::User, "Name the capital of France.")], 20);
//! println!("{}", model.generate(&request)?.text);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs, unsafe_code)]

#[cfg(feature = "local")]
pub mod local;
pub mod model;
