//! The way of one document.

mod record;

pub use record::{Attempt, Field, Path, Record, Stage, Status, TaskId};
