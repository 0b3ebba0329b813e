//! A set-up from the time of the former default model.

use super::command::Desk;
use super::{GOOD, answering};

const RUN: &str = "extract --task receipt --out run.jsonl receipt.txt";

#[test]
fn a_released_run_keeps_its_model_and_its_accepted_records() {
    let desk = Desk::new(&[]);
    let released = include_str!("../../data/formats/run-1-default-model.jsonl");
    desk.write("run.jsonl", released);
    desk.write("receipt.txt", include_str!("../../../grammars/receipt/sample.txt"));
    let ran = desk.run(&format!("{RUN} --offline"));
    assert_eq!((ran.status, desk.read("run.jsonl").as_str()), (0, released), "{}", ran.err);
    assert!(ran.err.contains("run.jsonl was made with smollm2-1.7b"), "{}", ran.err);
}

#[test]
fn a_released_gate_keeps_its_model_and_its_prompt() {
    let (former, default) = (answering(&[r#"{"total": 9.00}"#]), answering(&[GOOD]));
    let desk = Desk::new(&[("smollm2-1.7b", &former), ("smollm3-3b", &default)]);
    desk.write("schema.json", r#"{"properties": {"total": {"type": "number"}}}"#);
    let line = "extract --schema schema.json receipt.txt";
    let mut gate: serde_json::Value = include_str!("../../data/formats/gate-1.json").parse().unwrap();
    gate["task"] = serde_json::to_value(&desk.run(line).records()[0].task).unwrap();
    (gate["model"], gate["examples"], gate["threshold"]) = ("smollm2-1.7b".into(), ().into(), 0.into());
    desk.write("gate.json", &gate.to_string());

    let ran = desk.run(&format!("{line} --gate gate.json"));
    assert!(ran.status == 0 && ran.err.contains("gate.json was made with smollm2-1.7b"), "{}", ran.err);
    let turns = |mock: &crate::remote::mock::Mock| mock.requests()[0].body["messages"].as_array().unwrap().len();
    assert!(turns(&former) == 2 && turns(&default) > 2);
}

#[test]
fn an_offline_machine_with_only_the_former_model_uses_it() {
    let desk = Desk::new(&[]);
    let tiny = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/architectures/qwen2");
    desk.write(
        "models.toml",
        &format!("[models.'smollm2-1.7b']\npath = '{tiny}'\n[models.smollm3-3b]\nrepo = 'team/absent'"),
    );
    let ran = desk.run("pull --offline");
    assert!(ran.status == 0 && ran.err.contains("so smollm2-1.7b is used"), "{}", ran.err);
}
