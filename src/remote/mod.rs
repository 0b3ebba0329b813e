//! The `remote` module.
