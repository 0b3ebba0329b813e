//! The cascade from draft to record. Where a test needs a given draft, the first tier is a mocked API.

pub mod command;
mod default_model;
mod identity;
mod long_documents;
mod money;
mod outages;
mod outputs;
mod own_schemas;
mod paths;
mod policy;
mod real_model;
mod redaction;
mod reshape;
mod resume;
mod saved_prefixes;

use std::sync::Arc;

use rightshape::{Cascade, Document};

use crate::remote::mock::{Api, Mock, Reply};

const RECEIPT: &str = "Pell Dairy\n4 Mill Yard\n25/12/2018\nMilk 7.00\nTotal 9.00\nCash 10.00";
pub const GOOD: &str = r#"{"company": "Pell Dairy", "date": "25/12/2018", "address": "4 Mill Yard", "total": 9.00}"#;
pub const INVENTED: &str =
    r#"{"company": "Pell Dairy", "date": "25/12/2018", "address": "4 Mill Yard", "total": 19.00}"#;

fn receipt() -> Document {
    Document::new("receipt", RECEIPT)
}

/// An API that gives these answers in turn, and then the last one again.
pub fn answering(answers: &[&str]) -> Mock {
    Mock::scripted(Api::Compatible, answers.iter().map(Reply::text))
}

/// The first tier's script is of drafts alone, so it gets no second reading.
fn cascade(first: &Mock) -> Cascade {
    Cascade::new(Arc::new(first.model("retries = 0"))).single_reading()
}

fn two_tiers(first: &Mock, upper: &Mock) -> Cascade {
    cascade(first).escalate_to(Arc::new(upper.model("retries = 0\nprices = { input = 10.0, output = 100.0 }")))
}
