//! The readers that are code or examples.

pub(crate) mod examples;

/// Raise it whenever a reader or a check changes what is accepted, or how surely: gates are bound to it.
pub(crate) const REVISION: u32 = 1;
