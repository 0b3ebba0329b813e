//! Turns documents into checked JSON, on your own machine.
//!
//! # How the types fit
//!
//! | Type | Is | Comes from |
//! |---|---|---|
//! | [`Document`] | A text, with its pages and the boxes of its words | [`document::Reader`], or any string |
//! | [`Task`] | A JSON Schema, with the rules that make an answer right | A ready task, a `task.toml` or a bare schema |
//! | [`Cascade`] | A first tier, and perhaps an upper one for content failures | Anything that is a [`model::Model`] |
//! | [`Record`] | The checked value or the broken rules, with the evidence for each field | [`Cascade::extract`] or [`triage`] |
//! | [`run::Batch`] | A task on a cascade, over many files, that resumes | A [`cascade::RunFile`] keeps its records |
//!
//! A document that fails is a record too. Errors are only for what keeps a job from starting; see [`ErrorKind`].
//!
//! ```
//! use std::sync::Arc;
//! use rightshape::{Cascade, Document, Task, model::NoModel};
//!
//! let task = Task::from_schema("bill", serde_json::json!({
//!     "type": "object",
//!     "properties": {"invoice_number": {"type": "string"}, "total": {"type": "number"}},
//!     "required": ["invoice_number", "total"],
//! }))?;
//! let document = Document::new("a.txt", "Invoice number: R-1042\nTotal: 1,250.00");
//!
//! // Code reads captions and tables. For a language model, give `cascade::Tier::open("smollm3-3b")?`.
//! let record = Cascade::new(Arc::new(NoModel)).extract(&task, &document);
//! assert_eq!(record.value["total"], 1250.0);
//!
//! // An answer from anywhere else gets the same repair and the same check.
//! let record = rightshape::triage(&task, "{invoice_number: 'R-1042', total: 1520}", Some(&document));
//! assert_eq!(record.violations[0].rule, rightshape::lint::rules::UNGROUNDED);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With labelled documents, [`task::Examples`] teach the readers, and [`eval::Calibration`] makes a [`task::Gate`] that
//! bounds the error among accepted records. [`mask`] stands alone, for any decoding loop.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `local` | Models that run in this process; `cuda` and `metal` put them on a GPU |
//! | `remote` | Models behind an HTTP API |
//! | `documents` | Every file format beyond text and rows |
//! | `cli` (default) | All three, and the `rightshape` command |
//!
//! The library prints nothing. It reports alerts and downloads through `tracing`, with no document's text and no key.

#![deny(missing_docs, unsafe_code)]

pub mod cascade;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod document;
pub mod eval;
mod export;
pub mod lint;
mod lists;
#[cfg(feature = "local")]
pub mod local;
mod migration;
pub mod model;
mod parallel;
mod policy;
#[cfg(feature = "cli")]
mod queue;
mod read;
mod record;
mod redact;
#[cfg(feature = "remote")]
pub mod remote;
pub mod run;
#[cfg(feature = "cli")]
mod serve;
pub mod shape;
mod store;
pub mod task;

pub use cascade::{Cascade, Record, triage};
pub use document::Document;
pub use rightshape_base::ErrorKind;
#[doc(inline)]
pub use rightshape_mask as mask;
pub use task::Task;
