//! The readers beside a language model.

use std::sync::Arc;

use rightshape::cascade::Stage;
use rightshape::model::{Asked, Completion, Model, ModelError, Request};
use rightshape::{Cascade, Document, Record, Task};
use serde_json::json;

use super::{HEAD, bare, rows};
use crate::content::broken;
use crate::remote::mock::{Api, Mock, Reply};

const TABLE: &str =
    "Description\tAmount\nDesign\t100.00\nPrint\t20.00\nSubtotal\t120.00\nVAT 10%\t12.00\nTotal\t132.00";

/// A mocked API in the place of a local model, for a given draft.
pub struct Overruled(pub Arc<dyn Model>);

impl Model for Overruled {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        self.0.generate(request)
    }

    fn asked(&self) -> Asked {
        Asked::WhenInDoubt
    }
}

fn extract(task: &Task, text: &str, draft: &str, is_remote: bool) -> Record {
    let mock = Mock::scripted(Api::Compatible, [Reply::text(draft)]);
    let remote: Arc<dyn Model> = Arc::new(mock.model("retries = 0"));
    Cascade::new(if is_remote { remote } else { Arc::new(Overruled(remote)) })
        .single_reading()
        .extract(task, &Document::new("test", text))
}

fn draft(total: u32, rest: &str) -> String {
    format!(
        r#"{{"vendor": "Ossel Tools Ltd", "invoice_number": "A-17", "date": "2031-03-20", "currency": "EUR", "total": {total}{rest}"#
    )
}

#[test]
fn sure_values_replace_a_local_models_and_only_judge_a_remote_ones() {
    let (task, text) = (Task::load("invoice").unwrap(), format!("{HEAD}{TABLE}"));
    let local = extract(&task, &text, &draft(120, r#", "line_items": [{"descr"#), false);
    assert_eq!(local.value["total"], 132.0, "{:?}", local.violations);
    assert_eq!(rows(&local.value["line_items"]), ["Design|100", "Print|20"]);
    assert_eq!(local.readers, ["captions", "tables", "model"]);
    assert!(local.notes.iter().any(|note| note.contains("replaces the draft's 120")), "{:?}", local.notes);

    assert_eq!(broken(&extract(&task, &text, &draft(120, "}"), true)), ["uncued /total"]);
    assert_eq!(
        broken(&extract(&task, &text, &draft(132, r#", "line_items": []}"#), true)),
        ["aggregate_mismatch /line_items"]
    );
    assert_eq!(rows(&extract(&task, &text, &draft(132, "}"), true).value["line_items"]).len(), 2);
}

#[test]
fn only_a_remote_model_is_asked_when_the_readers_are_sure() {
    let task = bare(json!({"type": "object", "properties": {"total": {"type": "number"}}}));
    let attempts = [false, true].map(|is_remote| extract(&task, TABLE, r#"{"total": 132}"#, is_remote).attempts.len());
    assert_eq!(attempts, [0, 1]);
}

#[test]
fn a_column_that_no_heading_names_takes_one_short_question() {
    let text = json!({"type": "string"});
    let guest =
        json!({"type": "object", "properties": {"name": text, "employer": text}, "required": ["name", "employer"]});
    let task = bare(json!({"type": "object", "properties": {"guests": {"type": "array", "items": guest}}}));
    let record = extract(
        &task,
        "Name\tSeat\tFirm\nMira Tell\tA\tPell Dairy\nOdo Penn\tB\tWren Bakery",
        r#"{"employer": "Firm"}"#,
        false,
    );
    assert_eq!(rows(&record.value["guests"]), ["Mira Tell|Pell Dairy", "Odo Penn|Wren Bakery"]);
    assert_eq!(record.attempts.iter().map(|attempt| attempt.stage).collect::<Vec<_>>(), [Stage::Question]);
}

#[test]
fn a_tasks_own_rule_is_about_content_whatever_its_name() {
    let task = bare(json!({"type": "object"}))
        .with_rule("cancelled", |_, _| vec![(String::new(), "the order is cancelled".into())]);
    let record = rightshape::triage(&task, "{}", None);
    let stored: Record = serde_json::from_str(&serde_json::to_string(&record).unwrap()).unwrap();
    assert!(stored.violations[0].is_content_failure() && !stored.is_retryable());
}
