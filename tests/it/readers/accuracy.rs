//! Fails when the readers' accuracy falls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rightshape::document::Reader;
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

/// The share of fields that code alone gets right in these files, and how many documents it accepts wrong.
fn read_by_code(files: impl IntoIterator<Item = (Task, PathBuf)>) -> (f64, usize) {
    let cascade = Cascade::new(Arc::new(NoModel));
    let (mut right, mut all, mut wrong) = (0, 0, 0);
    for (task, path) in files {
        let documents: Vec<_> = Reader::new().read(&[path]).map(Result::unwrap).collect();
        let records: Vec<_> = documents.iter().map(|document| cascade.extract(&task, document)).collect();
        let score = Score::of(&task, &documents, &records);
        right += score.content.fields_right.count;
        all += score.content.fields_right.of;
        wrong += score.wrong_among_accepted.count;
    }
    (right as f64 / all as f64, wrong)
}

fn kinds_in(folder: &str, file: &str) -> Vec<(Task, PathBuf)> {
    let kinds = Path::new(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    kinds.map(|kind| (Task::load(kind.join("schema.json")).unwrap(), kind.join(file))).collect()
}

#[test]
fn documents_of_other_lines_of_work_keep_their_results() {
    let bills = vec![(Task::load("payable").unwrap(), "tests/data/bills/payable.jsonl".into())];
    let sets = [
        (kinds_in("tests/data/forms", "tuning.jsonl"), 0.88, 2),
        (kinds_in("tests/data/office", "tuning.jsonl"), 0.26, 0),
        (kinds_in("tests/data/office", "held-out.jsonl"), 0.21, 0),
        (bills, 0.9, 3),
    ];
    let results = sets.map(|(files, least_right, most_wrong)| (read_by_code(files), least_right, most_wrong));
    assert!(results.iter().all(|((right, wrong), least, most)| right >= least && wrong <= most), "{results:?}");
}
