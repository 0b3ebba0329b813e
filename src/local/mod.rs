//! The `local` module.
