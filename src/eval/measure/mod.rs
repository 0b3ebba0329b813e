//! What `eval`, `calibrate` and `report` compute.

mod accuracy;
mod calibration;
mod comparison;
mod gates;
mod page;
mod pricing;
mod relabel;
mod report;
mod run;
mod score;
mod statistics;
mod table;
mod tally;
#[cfg(feature = "cli")]
mod tune;

pub use accuracy::Accuracy;
pub use calibration::CalibrationError;
pub use gates::Calibration;
pub use score::Score;
pub use statistics::Share;
#[cfg(feature = "cli")]
pub(crate) use {
    comparison::{Comparison, Contender, split_by_novelty},
    page::{Exhibit, Page},
    pricing::Rates,
    relabel::{example, is_teaching},
    report::Report,
    run::{answer, without_reshape},
    score::Case,
    tune::{Event, TuneError, Tuned, Tuner},
};
