//! Score, calibrate, price and report runs.

mod export;
#[cfg(feature = "cli")]
pub(crate) mod measure;

pub use export::export_csv;
