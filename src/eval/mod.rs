//! Score, calibrate, price and report runs.

#[cfg(feature = "cli")]
pub(crate) mod bucket;
mod export;
#[cfg(feature = "cli")]
pub(crate) mod measure;

pub use export::export_csv;
