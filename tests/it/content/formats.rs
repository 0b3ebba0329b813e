//! Files as each released format stored them. These fixtures never change.

use rightshape::document::Reader;
use rightshape::model::{Catalog, ModelEntry};
use rightshape::{Record, Task, triage};
use serde_json::Value;

use super::broken;

#[test]
fn records_of_format_1_open_whole() {
    for line in include_str!("../../data/formats/records-1.jsonl").lines() {
        let record: Record = serde_json::from_str(line).unwrap();
        assert_eq!(serde_json::to_value(record).unwrap(), serde_json::from_str::<Value>(line).unwrap());
    }
}

#[test]
fn a_task_and_its_rows_of_format_1_keep_their_meaning() {
    let task = Task::load("tests/data/formats/task-1").unwrap();
    assert_eq!((task.id().name.as_str(), task.id().version.as_str(), task.policy().window), ("order", "7", 50));
    let rows = Reader::new().read(&["tests/data/formats/examples-1.jsonl".into()]).map(Result::unwrap);
    let verdicts: Vec<_> =
        rows.map(|row| broken(&triage(&task, &row.expected.as_ref().unwrap().to_string(), Some(&row)))).collect();
    let faults =
        ["unknown_reference /customer", "aggregate_mismatch /total", "date_order /ordered", "small_lines /items/0/qty"];
    assert_eq!(verdicts, [&[][..], &faults]);
}

#[test]
fn models_of_format_1_open() {
    let catalog = Catalog::default().with_file("tests/data/formats/models-1.toml".as_ref()).unwrap();
    let Ok(ModelEntry::Local(local)) = catalog.resolve("smollm2-135m") else { panic!("not local") };
    assert_eq!(local.path, Some("tests/data/formats/carried/small.gguf".into()));
    let Ok(ModelEntry::Remote(remote)) = catalog.resolve("site") else { panic!("not remote") };
    assert_eq!((remote.on_site, remote.prices.map(|prices| prices.output)), (true, Some(2.0)));
}
