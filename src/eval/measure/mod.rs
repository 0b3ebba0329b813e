//! What `eval`, `calibrate` and `report` compute.

mod calibration;
mod comparison;
mod page;
mod pricing;
mod relabel;
mod report;
mod run;
mod score;
mod statistics;
mod table;
mod tally;

pub(crate) use calibration::ensure_enough;
pub(crate) use comparison::{Comparison, Entry, split_by_novelty};
pub(crate) use page::{Exhibit, Page};
pub(crate) use pricing::Rates;
pub(crate) use relabel::{example, is_teaching};
pub(crate) use report::Report;
pub(crate) use run::{answer, distinct_labelled, gate, without_reshape};
pub(crate) use score::Case;
