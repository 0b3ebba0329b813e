//! What is asked a second time, and what becomes of a doubt.

use std::sync::Arc;

use rightshape::cascade::{Path, Stage, Step};
use rightshape::task::Policy;
use rightshape::{Cascade, Document, Record, Task};
use serde_json::json;

use super::bare;
use super::joining::Overruled;
use crate::content::broken;
use crate::remote::mock::{Api, Mock, Reply};

const LETTER: &str = "Odo Penn\nMira Tell\nWe look forward to your stay.\nTotal: 132.00";
const DRAFT: &str = r#"{"guest": "Mira Tell", "total": 132}"#;

fn stay() -> Task {
    let properties = json!({"guest": {"type": "string"}, "total": {"type": "number"}});
    bare(json!({"type": "object", "properties": properties, "required": ["guest", "total"]}))
}

/// Drafts `draft`. Asked for the guest, it points at `second`, or gives that as a list. Other fields it gives as drafted.
fn model(draft: &'static str, second: &'static str) -> Mock {
    Mock::start(Api::Compatible, move |request| match request.prompt() {
        prompt if prompt.contains("I have read it.") => Reply::text(second),
        prompt if prompt.ends_with("with the key guest.") => {
            Reply::text(json!({"guest": (!second.is_empty()).then_some(second)}))
        }
        _ => Reply::text(draft),
    })
}

fn local(mock: &Mock) -> Cascade {
    Cascade::new(Arc::new(Overruled(Arc::new(mock.model("retries = 0")))))
}

fn letter() -> Document {
    Document::new("letter", LETTER)
}

fn questions(record: &Record) -> usize {
    record.attempts.iter().filter(|attempt| attempt.stage == Stage::SecondReading).count()
}

#[test]
fn only_what_the_arbiter_is_not_sure_of_is_asked_again() {
    let record = local(&model(DRAFT, "Mira Tell")).extract(&stay(), &letter());
    assert_eq!((&record.value["guest"], questions(&record)), (&json!("Mira Tell"), 1), "{record:?}");
}

#[test]
fn a_doubt_names_the_field_and_both_readings() {
    let record = local(&model(DRAFT, "Odo Penn")).extract(&stay(), &letter());
    assert_eq!(broken(&record), ["low_confidence /guest"]);
    let readings = &record.fields["/guest"].readings;
    assert!(readings.contains(&json!("Mira Tell")) && readings.contains(&json!("Odo Penn")), "{readings:?}");
    assert!(record.fields["/total"].readings.is_empty() && record.confidence < Some(0.75), "{record:?}");
}

#[test]
fn a_sure_caption_does_not_outvote_two_readings_unseen() {
    let bill = Document::new("bill", "Odo Penn\nMira Tell\nTotal: 132.00\nWith breakfast it comes to 150.00");
    let record = local(&model(r#"{"guest": "Mira Tell", "total": "150.00"}"#, "Mira Tell")).extract(&stay(), &bill);
    assert_ne!(record.value["total"], 132.0, "{record:?}");
}

#[test]
fn a_list_with_no_table_is_listed_again() {
    let task =
        bare(json!({"type": "object", "properties": {"people": {"type": "array", "items": {"type": "string"}}}}));
    let read = |second| local(&model(r#"{"people": ["Mira Tell"]}"#, second)).extract(&task, &letter());
    assert!(read(r#"["MIRA TELL"]"#).is_accepted());
    let record = read(r#"["Odo Penn", "Mira Tell"]"#);
    assert_eq!(broken(&record), ["low_confidence /people"]);
    assert!(record.violations[0].message.contains(r#"also has "Odo Penn""#), "{record:?}");
}

#[test]
fn amounts_that_no_sum_supports_are_listed_again() {
    let mock = Mock::start(Api::Compatible, |request| match request.prompt().split_once("I have read it.") {
        None => Reply::text(r#"{"fees": [{"name": "Mooring", "amount": 40}]}"#),
        Some((_, question)) if question.contains("amount") => Reply::text(r#"["55"]"#),
        Some(_) => Reply::text(r#"["Mooring"]"#),
    });
    let fee = json!({"type": "object", "properties": {"name": {"type": "string"}, "amount": {"type": "number"}}});
    let task = bare(json!({"type": "object", "properties": {"fees": {"type": "array", "items": fee}}}));
    let record = local(&mock).extract(&task, &Document::new("note", "Mooring was 40 and is now 55, they say."));
    assert_eq!(broken(&record), ["low_confidence /fees"]);
    assert_eq!(record.fields["/fees"].readings[1][0].as_f64(), Some(55.0));
}

#[test]
fn none_is_asked_where_it_is_waived_or_nothing_is_copied() {
    let mock = model(DRAFT, "Odo Penn");
    let records = [
        local(&mock).single_reading().extract(&stay(), &letter()),
        local(&mock).extract(&stay().without_grounding(), &letter()),
    ];
    assert!(records.iter().all(|record| record.is_accepted() && questions(record) == 0), "{records:?}");
}

#[test]
fn a_question_that_gets_no_answer_accepts_nothing_and_is_put_again_later() {
    let mock = Mock::scripted(Api::Compatible, [Reply::text(DRAFT), Reply::error(503, "down", "down")]);
    let record = local(&mock).extract(&stay(), &letter());
    assert_eq!(broken(&record), ["tier_unavailable"]);
    assert_eq!(local(&mock).next_step(&stay(), &letter(), &record, false), Step::Extract);
}

#[test]
fn a_run_is_redone_when_the_readings_change_but_a_released_record_stays() {
    let mock = model(DRAFT, "Mira Tell");
    let mut once = local(&mock).single_reading().extract(&stay(), &letter());
    assert_eq!(local(&mock).next_step(&stay(), &letter(), &once, false), Step::Extract);
    once.setup.as_mut().unwrap().second_reading = None;
    assert_eq!(local(&mock).next_step(&stay(), &letter(), &once, false), Step::Done);
}

#[test]
fn doubts_fill_the_rolling_cap_and_never_trip_the_kill_switch() {
    let folder = tempfile::tempdir().unwrap();
    let mut policy = Policy::default();
    (policy.window, policy.max_share, policy.kill_switch) = (4, Some(0.25), Some(folder.path().join("tripped")));
    let task = stay().with_policy(policy).unwrap();
    let (first, upper) = (model(DRAFT, "Odo Penn"), model(DRAFT, ""));
    let cascade = local(&first).escalate_to(Arc::new(upper.model(""))).on_alert(|_| {});
    let sign = |_| if cascade.extract(&task, &letter()).path == Path::Escalated { 'E' } else { 'c' };
    assert_eq!((0..16).map(sign).collect::<String>(), "EcccEcccEcccEccc");
    assert!(!folder.path().join("tripped").exists());
    assert!(upper.requests()[0].prompt().contains("/guest (low_confidence): it could be"));
}

#[test]
fn a_draft_from_passages_that_the_readers_mend_is_not_read_whole() {
    let terms = "Each side keeps the other's secrets.\n".repeat(220);
    let document = Document::new("long", format!("{LETTER}\n{terms}Deposit: 40.00\n{terms}"));
    let mock = model(r#"{"guest": "Mira Tell", "total": 40}"#, "");
    let record = local(&mock).single_reading().extract(&stay(), &document);
    let drafts = record.attempts.iter().filter(|attempt| attempt.stage == Stage::Draft).count();
    assert_eq!((&record.value["total"], drafts), (&json!(132.0), 1), "{record:?}");
    assert!(record.notes[0].starts_with("read from the likeliest"), "{:?}", record.notes);
}
