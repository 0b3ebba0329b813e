//! The gate's file, and what it refuses.

use rightshape::task::{Gate, GateError, TaskId};
use serde_json::Value;

use super::Folder;

const FIXTURE: &str = include_str!("../../data/formats/gate-1.json");

fn load(text: &str) -> Result<Gate, String> {
    Gate::load(Folder::new().write("gate.json", text)).map_err(|error| error.to_string())
}

#[test]
fn format_1_reads_and_writes_the_same() {
    let gate = load(FIXTURE).unwrap();
    assert_eq!(serde_json::to_value(&gate).unwrap(), FIXTURE.parse::<Value>().unwrap());
    assert!((gate.reject_share() - 0.2).abs() < 1e-9);
    assert_eq!([Some(0.75), Some(0.7499), None].map(|confidence| gate.admits(confidence)), [true, false, false]);
    assert_eq!(load(&format!("\u{feff}{}", FIXTURE.replace('\n', "\r\n"))), Ok(gate));
}

#[test]
fn format_2_reads_and_writes_the_same() {
    let fixture = include_str!("../../data/formats/gate-2.json");
    assert_eq!(serde_json::to_value(load(fixture).unwrap()).unwrap(), fixture.parse::<Value>().unwrap());
}

#[test]
fn a_gate_of_another_release_opens_but_no_run_takes_it() {
    let second = include_str!("../../data/formats/gate-2.json");
    let task = rightshape::Task::load("receipt").unwrap();
    for text in [FIXTURE, second, &second.replace("\"revision\": 1", "\"revision\": 999")] {
        let refusal = load(text).unwrap().check_run(&task, &rightshape::model::NoModel).unwrap_err();
        let GateError::Outdated { command } = refusal else { panic!("{refusal}") };
        assert!(command.contains("--max-error 0.05 --task receipt --model smollm2-360m --examples"), "{command}");
    }
}

#[test]
fn refuses_another_task_model_or_examples() {
    let (gate, file) = (load(FIXTURE).unwrap(), FIXTURE.parse::<Value>().unwrap());
    let task: TaskId = serde_json::from_value(file["task"].clone()).unwrap();
    let mut edited = task.clone();
    edited.hash = "other".into();
    let examples = file["examples"].as_str();
    gate.check(&task, "smollm2-360m", examples).unwrap();
    for (checked, part) in [
        (gate.check(&edited, "smollm2-360m", examples), "for task receipt 1 (other)"),
        (gate.check(&task, "smollm2-1.7b", examples), "for model smollm2-1.7b"),
        (gate.check(&task, "smollm2-360m", Some("other")), "with examples other"),
        (gate.check(&task, "smollm2-360m", None), "without examples"),
    ] {
        let message = checked.unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    for (text, part) in [
        (FIXTURE.replace("\"format\": 1", "\"format\": 3"), "has format 3"),
        (FIXTURE.replace("\"format\": 1", "\"format\": 2"), "`weights`"),
        (FIXTURE.replace("0.75", "75"), "`threshold`"),
        (FIXTURE.replace("300", "0"), "`accepted`"),
        (FIXTURE[..90].to_owned(), "not a gate"),
    ] {
        let message = load(&text).unwrap_err();
        assert!(message.contains("gate.json") && message.contains(part), "{message}");
    }
}
