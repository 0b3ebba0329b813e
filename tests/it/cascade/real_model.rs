//! The cascade on smollm2-135m.

use std::sync::{Arc, LazyLock};

use rightshape::cascade::{Path, Stage, Tier};
use rightshape::model::{Asked, Completion, Model, ModelError, Request};
use rightshape::{Cascade, Document, Task};
use serde_json::json;

use super::{INVENTED, answering, cascade, receipt};
use crate::content::broken;

static MODEL: LazyLock<Arc<Tier>> = LazyLock::new(|| Tier::open("smollm2-135m").unwrap());

/// The real model, made to draft in prose.
struct Prose(&'static str);

impl Model for Prose {
    fn name(&self) -> &str {
        MODEL.name()
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        if request.schema.is_some() { MODEL.generate(request) } else { Ok(Completion::new(self.0)) }
    }
}

#[test]
fn a_receipt_becomes_a_record_with_spans_and_confidence() {
    let text = include_str!("../../../grammars/receipt/sample.txt");
    let record = Cascade::new(MODEL.clone()).extract(&Task::load("receipt").unwrap(), &Document::new("sample", text));
    assert_eq!(record.answer().unwrap()["date"], "2026-11-25", "{record:?}");
    let [start, end] = record.fields["/date"].span.unwrap();
    assert_eq!(&text[start..end], "25/11/2026");
    assert!(
        record
            .fields
            .values()
            .all(|field| field.confidence.is_some_and(|confidence| (0.0..=1.0).contains(&confidence)))
    );
}

#[test]
fn a_second_reading_points_at_the_page_and_is_the_same_from_memory() {
    let schema = json!({"type": "object", "required": ["guest"], "properties": {"guest": {"type": "string"}}});
    let task = Task::from_schema("stay", schema).unwrap();
    let text = "Dear Odo Penn,\nWe look forward to hosting Mira Tell.\nKind regards";
    let twice = Cascade::new(Arc::new(Drafting(r#"{"guest": "Mira Tell"}"#))).extract(&task, &Document::new("a", text));
    let stages: Vec<_> = twice.attempts.iter().map(|attempt| attempt.stage).collect();
    assert_eq!(stages[..2], [Stage::Draft, Stage::SecondReading], "{twice:?}");
    let pointed: serde_json::Value = twice.attempts.last().unwrap().output.parse().unwrap();
    assert!(pointed["guest"].as_str().is_none_or(|guest| text.contains(guest)), "{twice:?}");

    let afresh =
        Cascade::new(Arc::new(Drafting(" {\"guest\": \"Mira Tell\"}"))).extract(&task, &Document::new("a", text));
    assert_eq!(twice.attempts[1].output, afresh.attempts[1].output);
    assert!((twice.confidence.unwrap_or(1.0) - afresh.confidence.unwrap_or(1.0)).abs() < 0.05);
}

/// The real model, with a given draft. Unless that starts with a space, the model reads the document for it.
struct Drafting(&'static str);

impl Model for Drafting {
    fn name(&self) -> &str {
        MODEL.name()
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        let has_read = !self.0.starts_with(' ');
        if request.schema.is_none() {
            has_read.then(|| MODEL.generate(request)).transpose()?;
            return Ok(Completion::new(self.0));
        }
        let completion = MODEL.generate(request)?;
        let unread = completion.usage.input_tokens - completion.usage.cache_read_tokens;
        assert!(!has_read || unread < 80, "{:?}", completion.usage);
        Ok(completion)
    }

    fn asked(&self) -> Asked {
        Asked::WhenInDoubt
    }
}

#[test]
fn a_prose_draft_is_reshaped_into_a_valid_instance() {
    let schema = json!({"type": "object", "required": ["vendor", "total"], "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}});
    let task = Task::from_schema("bill", schema).unwrap();
    let record =
        Cascade::new(Arc::new(Prose("The vendor is Pell Dairy and the total is 9.00."))).extract(&task, &receipt());
    assert_eq!(
        (record.path, &record.value),
        (Path::Reshaped, &json!({"vendor": "Pell Dairy", "total": 9.0})),
        "{record:?}"
    );
    assert!(record.attempts[1].mask_seconds > 0.0);
}

#[test]
fn a_local_model_can_be_the_upper_tier() {
    let first = answering(&[INVENTED]);
    let record = cascade(&first).escalate_to(MODEL.clone()).extract(&Task::load("receipt").unwrap(), &receipt());
    assert_eq!(
        (record.path, record.attempts[1].stage, record.model.as_deref()),
        (Path::Escalated, Stage::Escalation, Some("smollm2-135m"))
    );
    assert!(record.answer().unwrap().get("total").is_some(), "{record:?}");
}

#[test]
fn a_prompt_that_cannot_fit_is_a_clear_failure() {
    let schema = json!({"properties": {"a": {"type": "string", "description": "word ".repeat(9000)}}});
    let record = Cascade::new(MODEL.clone()).extract(&Task::from_schema("wordy", schema).unwrap(), &receipt());
    assert_eq!(broken(&record), ["context_overflow"]);
}
