//! The way of one document.

mod record;
mod run_file;

pub use record::{Attempt, Field, Path, Record, Stage, Status, TaskId};
pub use run_file::{Records, RunFile};
