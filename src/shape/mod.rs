//! The `shape` module.
