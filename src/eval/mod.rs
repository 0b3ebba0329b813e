//! Score, calibrate, price and report runs.

#[cfg(feature = "cli")]
pub(crate) mod bucket;
mod gate_file;
mod labelled;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command prints these figures"))]
pub(crate) mod measure;

pub use gate_file::GateFile;
pub use labelled::{read_labelled, read_truth};
pub use measure::{Accuracy, Calibration, CalibrationError, Score, Share};

pub use crate::export::{CsvFormat, export_csv, export_csv_as, rows};
