//! The `mask` module.
