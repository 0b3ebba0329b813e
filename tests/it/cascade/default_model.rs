//! Which model a command takes when it has no `--model`.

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
fn a_run_does_not_choose_a_server_for_its_documents() {
    let (small, default) = (answering(&[GOOD]), answering(&[GOOD]));
    let desk = Desk::new(&[("small", &small), ("smollm3-3b", &default)]);
    assert_eq!(desk.run(&format!("{RUN} --model small")).status, 0);
    assert_eq!(desk.run(RUN).status, 0);
    assert_eq!((small.requests().len(), default.requests().len()), (1, 1));
}
