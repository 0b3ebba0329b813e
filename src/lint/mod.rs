//! The content check.

mod violation;

pub use violation::{Violation, rules};
