//! The `eval` module.

mod export;

pub use export::export_csv;
