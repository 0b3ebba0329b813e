//! What the broker keeps, loses, and has no room for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;

use super::{Site, always_right, right_answer};
use crate::cascade::command::finish;
use crate::orders::{accepted, order};
use crate::remote::mock::{Api, Mock, Reply};
use crate::serve::wait_until;

fn price(site: &Site) {
    let priced = "retries = 0\nprices = { input = 10.0, output = 0.0 }";
    site.desk.write("models.toml", &site.desk.read("models.toml").replace("retries = 0", priced));
}

#[test]
fn a_submit_leaves_the_records_of_an_earlier_one_that_did_not_wait() {
    let small = always_right();
    let Some(site) = Site::start(&[("small", &small)], "") else { return };
    let _worker = site.worker("--model small");
    site.desk.write("jan.csv", &format!("id,text\n1,{}\n", order(1)));
    site.desk.write("feb.csv", &format!("id,text\n1,{}\n", order(2)));
    for inputs in [
        "jan.csv --no-wait",
        "feb.csv --no-wait",
        "feb.csv",
        &format!("feb.csv {}/jan.csv", site.desk.path().display()),
    ] {
        assert_eq!(
            finish(&mut site.command(&format!("submit --schema order.json --out run.jsonl {inputs}"))).status,
            0
        );
    }
    assert_eq!((accepted(&site.desk), small.requests().len()), (vec![1, 2], 2));
    let count = "SELECT count(*) FROM notes WHERE name = 'queue run'";
    assert_eq!(crate::review::store(&site.desk).query_row(count, (), |row| row.get::<_, i32>(0)).unwrap(), 0);
}

#[test]
fn an_outage_of_the_upper_tier_does_not_cost_the_draft() {
    let small = Mock::scripted(Api::Compatible, [Reply::text(r#"{"number": 777}"#)]);
    let big = Mock::scripted(Api::Compatible, [Reply::error(503, "", "down"), Reply::text(r#"{"number": 0}"#)]);
    let Some(site) = Site::start(&[("small", &small), ("big", &big)], "") else { return };
    site.orders(0..1);
    let _worker = site.worker("--model small --escalate-to big");
    assert_eq!(([(); 2].map(|()| site.submit("").exit_status()), small.requests().len()), ([Some(1), Some(0)], 1));
}

#[test]
fn a_running_worker_outlives_the_brokers_files_and_so_do_its_answers_and_the_cap() {
    let released = Arc::new(AtomicBool::new(false));
    let (flag, calls) = (released.clone(), AtomicUsize::new(0));
    let small = Mock::start(Api::Compatible, move |request| {
        // By arrival, since the first call under a cap runs alone, and may be any job's.
        let is_early = calls.fetch_add(1, Ordering::SeqCst) < 3;
        wait_until(|| is_early || flag.load(Ordering::SeqCst));
        right_answer(request).usage(10_000, 1)
    });
    let Some(mut site) = Site::start(&[("small", &small)], "") else { return };
    price(&site);
    site.orders(0..20);
    let _worker = site.worker("--model small --max-spend 1.05");
    let mut submit = site.submit("");
    wait_until(|| small.requests().len() >= 4);
    site.lose_broker();
    released.store(true, Ordering::SeqCst);
    assert_eq!(submit.exit_status(), Some(1));
    assert_eq!((accepted(&site.desk).len(), small.requests().len()), (10, 10));
}

#[test]
fn jobs_leave_room_for_records_in_a_small_store() {
    let small = always_right();
    let Some(site) = Site::start(&[("small", &small)], "max_file_store: 300000") else { return };
    let row = |number| json!({"id": number, "text": order(number) + &" and so on".repeat(200)}).to_string() + "\n";
    site.desk.write("orders.jsonl", &(0..600).map(row).collect::<String>());
    site.submit("--no-wait").says("no room for more jobs");
    let _worker = site.worker("--model small");
    assert_eq!(site.submit("").exit_status(), Some(0));
    site.assert_one_right_record_each(0..600);
    assert_eq!(small.requests().len(), 600);
    // Each run gives its room back.
    for run in 1..5 {
        site.orders(1000 * run..1000 * run + 150);
        assert_eq!(site.submit("").exit_status(), Some(0));
    }
}

#[test]
fn a_second_worker_leaves_the_deadline_as_it_is() {
    let small = always_right();
    let Some(site) = Site::start(&[("small", &small)], "") else { return };
    let _first = site.worker("--model small --ack-wait 7");
    for _ in 0..2 {
        site.worker("--model small --ack-wait 1").says("set --ack-wait to 7 s");
    }
}
