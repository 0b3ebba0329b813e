//! Fails when the readers' accuracy falls.

use std::sync::Arc;

use rightshape::eval::Score;
use rightshape::model::NoModel;
use rightshape::task::Examples;
use rightshape::{Cascade, Task};

use super::bills;

#[track_caller]
fn assert_reads_well(task: &Task) {
    let documents = bills::documents(1, 200);
    let cascade = Cascade::new(Arc::new(NoModel));
    let records: Vec<_> = documents.iter().map(|document| cascade.extract(task, document)).collect();
    let score = Score::of(task, &documents, &records);
    let figures = [score.content.fields_right, score.content.rows_right, score.accepted()];
    let failed = records.iter().zip(&documents).filter(|(record, _)| !record.is_accepted());
    let shown: Vec<_> = failed.take(3).map(|(record, document)| (&record.violations, &document.text)).collect();
    assert!(figures.iter().all(|share| share.rate() >= Some(0.97)), "{}\n{shown:?}", serde_json::json!(score.content));
    assert!(score.wrong_among_accepted.count <= 2, "{}", score.wrong_among_accepted);
}

#[test]
fn generated_invoices_are_read_with_no_labels() {
    assert_reads_well(&Task::load("payable").unwrap());
}

#[test]
fn generated_invoices_are_read_with_examples() {
    let task = Task::load("payable").unwrap();
    let examples = Examples::learn(&task, bills::documents(2, 40)).unwrap();
    assert_reads_well(&task.with_examples(examples));
}
