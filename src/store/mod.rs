//! What a run keeps on disk: its records, and the journal of what it has paid for.

pub(crate) mod journal;
mod log;
mod run_file;
#[cfg(feature = "cli")]
mod run_guest;
mod turns;

pub(crate) use journal::Answers;
#[cfg(feature = "cli")]
pub(crate) use journal::QUEUE_RUN;
pub(crate) use run_file::RecordHead;
#[cfg(feature = "cli")]
pub(crate) use run_file::wholes_of;
pub use run_file::{Records, RunFile};
#[cfg(feature = "cli")]
pub(crate) use run_guest::{Follower, RunGuest};
