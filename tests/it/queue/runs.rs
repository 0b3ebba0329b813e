//! Runs in which nothing dies: inputs of every kind, task hashes, and the fleet's caps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rightshape::cascade::Stage;
use serde_json::json;

use super::{SCHEMA, Site, always_right, right_answer};
use crate::cascade::command::finish;
use crate::remote::mock::{Api, Mock, Reply};
use crate::serve::wait_until;

#[test]
fn records_are_those_of_extract_in_the_order_of_the_inputs() {
    // The padding makes jobs and records too large for one message.
    let padding = "and so on ".repeat(4_000);
    let preamble = padding.clone();
    let small = Mock::start(Api::Compatible, move |request| match super::number_in(request) {
        2 => Reply::text(format!("{preamble} {}", json!({"number": 2}))),
        _ => right_answer(request),
    });
    let Some(site) = Site::start(&[("small", &small)], "max_payload: 16384") else { return };
    let row = json!({"id": "row", "text": "Order number 1", "context": {"number": [7]}, "expected": {"number": 5}});
    site.desk.write("a.jsonl", &format!("{row}\nnot a row\n"));
    site.desk.write("b.html", &format!("<html><body><p>Order number <b>2</b></p><p>{padding}</p></body></html>"));
    site.desk.write("c.pdf", "%PDF-1.7 and no more");
    let _worker = site.worker("--model small");

    let inputs = "--schema order.json a.jsonl b.html c.pdf missing.txt";
    let [queued, direct] = [format!("submit {inputs}"), format!("extract --model small {inputs}")].map(|line| {
        let ran = finish(&mut site.command(&line));
        assert_eq!(ran.status, 1, "{}", ran.err);
        let mut records = ran.records();
        for record in &mut records {
            record.time = Default::default();
            record.attempts.iter_mut().for_each(|attempt| attempt.seconds = 0.0);
        }
        records
    });
    assert_eq!(
        queued.iter().map(|record| record.is_accepted()).collect::<Vec<_>>(),
        [false, false, true, false, false]
    );
    assert_eq!(queued, direct);
}

#[test]
fn a_worker_of_another_task_takes_nothing_and_a_second_run_does_only_what_is_new() {
    let (other, small) = (always_right(), always_right());
    let Some(site) = Site::start(&[("other", &other), ("small", &small)], "") else { return };
    site.desk.write("order.json", &SCHEMA.replace("integer", "number"));
    let _stale = site.worker("--model other");
    site.desk.write("order.json", SCHEMA);
    site.orders(0..6);
    site.submit("--no-wait").says("6 on the queue");
    let _worker = site.worker("--model small");
    assert_eq!(site.submit("").exit_status(), Some(0));
    site.orders(0..8);
    assert_eq!(site.submit("--ahead 1").exit_status(), Some(0));
    site.assert_one_right_record_each(0..8);
    assert_eq!((other.requests().len(), small.requests().len()), (0, 8));
}

/// Two workers, whose first tiers are always wrong, with the upper tier `big` at $0.02 a call.
fn failing_fleet(flags: &str, test: impl FnOnce(&Site, &Mock)) {
    let asked = Arc::new([false; 2].map(AtomicBool::new));
    // Neither answers before both have work.
    let wrong = |own: usize| {
        let asked = asked.clone();
        Mock::start(Api::Compatible, move |_| {
            asked[own].store(true, Ordering::SeqCst);
            wait_until(|| asked[1 - own].load(Ordering::SeqCst));
            Reply::text(r#"{"number": 777}"#)
        })
    };
    let (one, two, big) = (wrong(0), wrong(1), always_right());
    let Some(site) = Site::start(&[("one", &one), ("two", &two), ("big", &big)], "") else { return };
    let on_site = site.desk.read("models.toml").replace("retries = 0", "on_site = true");
    site.desk.write("models.toml", &(on_site + "prices = { input = 200.0, output = 0.0 }\n"));
    // Otherwise the number on the page would mend each draft.
    site.desk.write("order.json", &crate::orders::SCHEMA.replace(r#""integer""#, r#""integer", "minimum": 1000"#));
    let _workers = ["one", "two"].map(|name| site.worker(&format!("--model {name} --escalate-to big {flags}")));
    site.orders(0..30);
    assert_eq!(site.submit("").exit_status(), Some(1));
    test(&site, &big);
}

#[test]
fn the_escalation_cap_holds_across_workers() {
    failing_fleet("--window 50 --max-share 0.2", |_, big| assert_eq!(big.requests().len(), 10));
}

#[test]
fn the_spending_cap_holds_across_workers_until_it_is_reset() {
    failing_fleet("--max-spend 0.2", |site, big| {
        let calls = big.requests().len();
        assert!((1..=10).contains(&calls), "{calls}");
        assert!(finish(&mut site.command("fleet")).out.starts_with(&format!("${:.4}", calls as f64 * 0.02)));
        assert!(finish(&mut site.command("fleet --reset-spending")).out.starts_with("$0.0000"));
        site.submit("").exit_status();
        assert!(big.requests().len() > calls);
    });
}

#[test]
fn the_daily_cap_holds_across_workers() {
    failing_fleet("--max-daily-spend 0.2", |_, big| assert!((1..=10).contains(&big.requests().len())));
}

#[test]
fn the_kill_switch_holds_across_workers_until_it_is_reset() {
    failing_fleet("--window 4 --max-share 0 --kill-switch stop", |site, _| {
        let first_stages = |numbers| {
            site.orders(numbers);
            let records = finish(&mut site.command("submit --schema order.json orders.jsonl")).records();
            records.iter().map(|record| record.attempts[0].stage).collect::<Vec<_>>()
        };
        assert!(!site.desk.path().join("stop").exists());
        assert_eq!(first_stages(100..130), [Stage::Escalation; 30]);
        assert!(finish(&mut site.command("fleet")).out.contains("`stop` is tripped"));
        finish(&mut site.command("fleet --reset-kill-switch"));
        assert_eq!(first_stages(200..201), [Stage::Draft]);
    });
}

#[test]
fn a_worker_sends_no_more_than_the_submitters_task_allows() {
    let (small, big) = (Mock::scripted(Api::Compatible, [Reply::text(r#"{"number": 777}"#)]), always_right_for(1));
    let Some(site) = Site::start(&[("small", &small), ("big", &big)], "") else { return };
    for (folder, policy) in
        [("old", ""), ("new", "[escalation]\nsend = 'object'"), ("none", "[escalation]\nmax_share = 0")]
    {
        site.desk.write(&format!("{folder}/schema.json"), crate::orders::SCHEMA);
        site.desk.write(&format!("{folder}/task.toml"), &format!("name = 'order'\n{policy}"));
    }
    let mut worker =
        crate::serve::Daemon::start(&mut site.command("worker --task old --model small --escalate-to big"));
    worker.says("ready for ");
    site.orders(1..2);
    let submit = |task| finish(&mut site.command(&format!("submit --task {task} orders.jsonl"))).records().remove(0);
    assert!(submit("new").is_accepted() && submit("none").violations.iter().any(|own| own.rule == "escalation_capped"));
    assert!(submit("old").is_accepted());
    let has_the_document: Vec<_> = big.requests().iter().map(|request| request.prompt().contains("of today")).collect();
    assert_eq!(has_the_document, [false, true]);
}

fn always_right_for(number: u64) -> Mock {
    Mock::scripted(Api::Compatible, [Reply::text(serde_json::json!({"number": number}))])
}

#[test]
fn a_queue_refuses_repeats_and_keeps_decisions_through_a_rename_and_a_new_field() {
    let Some(site) = Site::start(&[], "") else { return };
    let desk = &site.desk;
    let submit = |fields: &[&str]| {
        crate::review::write_bill_task(desk, fields, true);
        let mut worker = crate::serve::Daemon::start(&mut site.command("worker --task bill --model none"));
        worker.says("ready for ");
        finish(&mut site.command("submit --task bill inbox --out run.jsonl"));
    };
    desk.write("inbox/a.txt", &crate::review::bill(1));
    submit(&[]);
    desk.run("resolve run.jsonl inbox/a.txt --set /total=99");
    std::fs::rename(desk.path().join("inbox/a.txt"), desk.path().join("inbox/b.txt")).unwrap();
    desk.write("inbox/c.txt", &(crate::review::bill(1) + "Reminder\n"));
    submit(&["shop"]);
    let found = |id: &str| desk.current().into_iter().find(|record| record.id == id).unwrap();
    assert_eq!(found("inbox/a.txt").value, serde_json::json!({"bill_number": "B-1", "total": 99, "shop": "Pell"}));
    assert_eq!((desk.current().len(), &*found("inbox/c.txt").violations[0].rule), (2, "duplicate"));
}
