//! What examples teach beyond single values, and the gates that they calibrate.

use std::sync::Arc;

use fastrand::Rng;
use rightshape::eval::{Calibration, Score};
use rightshape::model::NoModel;
use rightshape::task::{Examples, Gate};
use rightshape::{Cascade, Document, Task};
use serde_json::json;

use super::{bare, read};

/// Notes in prose, which neither captions nor tables can read.
fn notes(seed: u64, count: usize) -> Vec<Document> {
    let mut random = Rng::with_seed(seed);
    let mut note = |index: usize| {
        let name = |random: &mut Rng| {
            ["Ba|Ke|Mi|To|Su", "ra|len|do|vik|sa"]
                .map(|parts| random.choice(parts.split('|').collect::<Vec<_>>()).unwrap())
                .concat()
        };
        let mut present: Vec<_> = (0..random.usize(1..4)).map(|_| name(&mut random)).collect();
        present.sort();
        present.dedup();
        let parts: Vec<_> = (0..random.usize(1..4))
            .map(|_| (format!("{}-{}", random.uppercase(), random.u32(100..999)), random.u32(2..40)))
            .collect();
        let (is_urgent, has_leak) = (random.bool(), random.bool());
        let fitted: Vec<_> = parts.iter().map(|(code, count)| format!("{count} of {code}")).collect();
        let text = format!(
            "Visit {index}. Present were {}. Zed{} sent apologies.\nWe fitted {}.\n{} {}",
            present.join(" and "),
            name(&mut random).to_lowercase(),
            fitted.join(", then "),
            if has_leak { "Water is dripping from the pipe." } else { "The fuse keeps blowing." },
            if is_urgent { "Come back at once." } else { "There is no hurry." },
        );
        let mut document = Document::new(format!("note-{seed}-{index}"), text);
        let parts: Vec<_> = parts.iter().map(|(code, count)| json!({"code": code, "count": count})).collect();
        document.expected = Some(
            json!({"present": present, "parts": parts, "trade": if has_leak { "plumber" } else { "electrician" }, "urgent": is_urgent}),
        );
        document
    };
    (0..count).map(&mut note).collect()
}

fn taught() -> Task {
    let part = json!({"type": "object", "properties": {"code": {"type": "string"}, "count": {"type": "integer"}}, "required": ["code", "count"]});
    let task = bare(json!({"type": "object", "properties": {
        "present": {"type": "array", "items": {"type": "string"}},
        "parts": {"type": "array", "items": part},
        "trade": {"enum": ["plumber", "electrician"]},
        "urgent": {"type": "boolean"},
    }}));
    task.clone().with_examples(Examples::learn(&task, notes(1, 50)).unwrap())
}

#[test]
fn examples_teach_rows_strings_enums_and_booleans() {
    let (task, unseen) = (taught(), notes(2, 50));
    let records: Vec<_> = unseen.iter().map(|note| read(&task, &note.text)).collect();
    let score = Score::of(&task, &unseen, &records);
    for pointer in ["/present", "/parts", "/trade", "/urgent"] {
        assert!(score.content.of_field(pointer).count >= 48, "{pointer}: {}", score.content.of_field(pointer));
    }
    assert!(score.accepted().count >= 45, "{}", score.accepted());
}

#[test]
fn a_gate_covers_rows_and_is_bound_to_its_weights() {
    let task = taught();
    let gate =
        Calibration::new(&task, notes(3, 20), 0.1, true).unwrap().run(Arc::new(NoModel), None, |_, _| {}).unwrap();
    let mut file = serde_json::to_value(&gate).unwrap();
    assert_eq!(file["format"], 2);
    let gated = task.clone().with_gate(gate);
    let note = &notes(4, 1)[0];
    let mut answer = note.expected.clone().unwrap();
    let confidence =
        |answer: &serde_json::Value| rightshape::triage(&gated, &answer.to_string(), Some(note)).confidence;
    assert!(confidence(&answer) > Some(0.5));
    answer["parts"].as_array_mut().unwrap().pop();
    assert!(!gated.gate().unwrap().admits(confidence(&answer)));

    file["weights"] = "other".into();
    let foreign: Gate = serde_json::from_value(file.clone()).unwrap();
    let refusal = Cascade::new(Arc::new(NoModel)).ready(&task.clone().with_gate(foreign)).unwrap_err();
    assert!(refusal.to_string().contains("other weights"), "{refusal}");

    file["format"] = 1.into();
    file.as_object_mut().unwrap().retain(|key, _| key != "weights" && key != "revision");
    let older: Gate = serde_json::from_value(file).unwrap();
    let refusal = Cascade::new(Arc::new(NoModel)).ready(&task.with_gate(older)).unwrap_err();
    assert!(refusal.to_string().contains("rightshape calibrate LABELLED.jsonl --max-error 0.1"), "{refusal}");
}
