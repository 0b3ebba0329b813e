//! `--max-spend` against what a provider would really bill.

use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::command::Desk;
use crate::orders::{EXTRACT, accepted, always_right, desk, number_in, order, right_answer, write_rows};
use crate::remote::mock::{Api, Mock, Reply};

/// A call reserves about two cents.
const PRICES: &str = "prices = { input = 10.0, output = 0.0 }";

/// What the prompts cost where every byte is a token.
fn most_billed(mock: &Mock) -> f64 {
    mock.requests().iter().map(|request| request.prompt().len() as f64 * 1e-5).sum()
}

#[test]
fn an_answer_that_is_thrown_away_is_still_counted() {
    let small = Mock::start(Api::Compatible, |request| right_answer(request).usage(4000, 1));
    let desk = desk(&small, &format!("{PRICES}\ncontext = 4000"));
    write_rows(&desk, 0..10);
    desk.run(&format!("{EXTRACT} rows.csv --max-spend 0.1"));
    let cost: f64 = desk.current().iter().map(|record| record.cost_usd).sum();
    assert_eq!((small.requests().len(), (cost * 1000.0).round()), (2, 80.0));
}

#[test]
fn time_outs_and_lost_connections_count_at_what_they_could_cost() {
    for reply in [Reply::text("{}").after(Duration::from_secs(60)), Reply::hang_up(), Reply::error(504, "", "Gone")] {
        let small = Mock::scripted(Api::Compatible, [reply]);
        let desk = desk(&small, &format!("{PRICES}\ntimeout_seconds = 0.3\nretries = 5"));
        write_rows(&desk, 0..4);
        let ran = desk.run(&format!("{EXTRACT} rows.csv --max-spend 0.05"));
        assert!(ran.err.contains("4 stopped as spend_capped"), "{}", ran.err);
        assert!((0.01..=0.05).contains(&most_billed(&small)), "{}", most_billed(&small));
    }
}

#[test]
fn the_cap_holds_where_each_digit_is_a_token() {
    let small = Mock::start(Api::Compatible, |request| right_answer(request).usage(request.prompt().len() as u64, 1));
    let desk = desk(&small, PRICES);
    desk.write("a.txt", &format!("{} {}", order(1), "7".repeat(5000)));
    desk.run(&format!("{EXTRACT} a.txt --read-whole --max-spend 0.06"));
    assert!(small.requests().is_empty());
    assert_eq!(desk.run(&format!("{EXTRACT} a.txt --read-whole --max-spend 0.08")).status, 0);
}

#[test]
fn a_killed_run_keeps_its_spending_and_one_that_ended_starts_afresh() {
    let (arrived, waiting) = mpsc::channel();
    let small = Mock::start(Api::Compatible, move |request| {
        let stalls = number_in(request) == 3 && arrived.send(()).is_ok();
        right_answer(request).usage(10_000, 1).after(Duration::from_secs(if stalls { 60 } else { 0 }))
    });
    let desk = desk(&small, &format!("{PRICES}\nconcurrency = 1"));
    write_rows(&desk, 0..20);
    let line = format!("{EXTRACT} rows.csv --max-spend 0.65");
    let mut process = desk.command(&line).stderr(std::process::Stdio::null()).spawn().unwrap();
    waiting.recv().unwrap();
    drop(waiting);
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!((desk.run(&line).status, small.requests().len()), (1, 6));
    assert_eq!((desk.run(&line).status, small.requests().len()), (1, 12));
}

#[test]
fn a_long_document_keeps_its_finished_parts_and_ends() {
    let small = Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let skus: Vec<_> = prompt.lines().filter_map(|line| line.strip_prefix("Item ")).collect();
        Reply::text(json!({"skus": skus})).usage(2000, 1)
    });
    let desk = desk(&small, &format!("{PRICES}\ncontext = 2450"));
    desk.write("order.json", r#"{"properties": {"skus": {"type": "array", "items": {"type": "string"}}}}"#);
    let page = |number| format!("Page\nItem A-{number}\n{}\n\n", "Terms apply. ".repeat(120));
    desk.write("long.txt", &(0..12).map(page).collect::<String>());
    let runs = (1..=12).find(|_| desk.run(&format!("{EXTRACT} long.txt --max-spend 0.07")).status == 0);
    let record = desk.current().remove(0);
    assert!(runs > Some(1), "{:?}", record.violations);
    assert_eq!((record.value["skus"].as_array().unwrap().len(), small.requests().len()), (12, record.attempts.len()));
}

#[test]
fn a_token_cap_is_tried_again_only_once_it_is_higher() {
    let small = Mock::scripted(Api::Compatible, [Reply::cut_off("{\"num"), Reply::text(r#"{"number": 1}"#)]);
    let desk = desk(&small, "");
    write_rows(&desk, [1]);
    let calls = [1500, 1500, 1400, 9000].map(|cap| {
        desk.run(&format!("{EXTRACT} rows.csv --max-document-tokens {cap}"));
        small.requests().len()
    });
    assert_eq!((calls, accepted(&desk)), ([1, 1, 1, 2], vec![1]));
}

fn labelled(desk: &Desk, count: u64) {
    let row = |number| json!({"id": number, "text": order(number), "expected": {"number": number}}).to_string() + "\n";
    desk.write("labelled.jsonl", &(0..count).map(row).collect::<String>());
}

#[test]
fn eval_has_one_cap_for_all_its_models() {
    let tier = || Mock::start(Api::Compatible, |request| right_answer(request).usage(10_000, 1));
    let (small, other) = (tier(), tier());
    let desk = desk(&small, &format!("{PRICES}\n{}{PRICES}", other.toml("other")));
    labelled(&desk, 4);
    desk.run("eval --schema order.json --model small --model other --max-spend 0.65 --out run.jsonl labelled.jsonl");
    assert_eq!((small.requests().len(), other.requests().len()), (4, 2));
}

#[test]
fn eval_does_not_pay_for_the_draft_again_after_an_outage() {
    let small = Mock::scripted(Api::Compatible, [Reply::text(r#"{"number": 777}"#)]);
    let big = Mock::scripted(Api::Compatible, [Reply::error(503, "", "down"), Reply::text(r#"{"number": 0}"#)]);
    let desk = desk(&small, &format!("{}retries = 0", big.toml("big")));
    labelled(&desk, 1);
    let line = "eval --schema order.json --model small --escalate-to big --out run.jsonl labelled.jsonl";
    assert_eq!(([(); 2].map(|()| desk.run(line).status), small.requests().len()), ([1, 0], 1));
}

#[test]
fn a_cap_that_stops_everything_is_named() {
    let small = always_right();
    let desk = desk(&small, PRICES);
    write_rows(&desk, 0..3);
    let ran = desk.run(&format!("{EXTRACT} rows.csv --max-spend 0"));
    assert!(ran.err.contains("3 stopped as spend_capped") && ran.err.contains("--max-spend"), "{}", ran.err);
}
