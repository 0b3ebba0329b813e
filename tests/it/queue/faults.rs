//! Workers, brokers and submitters that die.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{Site, always_right, number_in, right_answer};
use crate::remote::mock::{Api, Mock, Reply};
use crate::serve::wait_until;

/// A tier that holds its answers back until the flag is set.
fn held() -> (Mock, Arc<AtomicBool>) {
    let released = Arc::new(AtomicBool::new(false));
    let flag = released.clone();
    let mock = Mock::start(Api::Compatible, move |request| {
        wait_until(|| flag.load(Ordering::SeqCst));
        right_answer(request)
    });
    (mock, released)
}

#[test]
fn every_document_has_one_record_after_a_killed_worker_and_a_killed_broker() {
    let ((one, released), (two, also_released)) = (held(), held());
    let Some(mut site) = Site::start(&[("one", &one), ("two", &two)], "") else { return };
    site.orders(0..40);
    let [victim, _survivor] = ["one", "two"].map(|name| site.worker(&format!("--model {name} --ack-wait 2")));
    let mut submit = site.submit("");
    wait_until(|| !one.requests().is_empty() && !two.requests().is_empty());
    drop(victim);
    site.broker = None;
    // The survivor finishes its documents while there is no broker to store them in.
    [released, also_released].iter().for_each(|flag| flag.store(true, Ordering::SeqCst));
    std::thread::sleep(Duration::from_millis(500));
    site.start_broker();
    assert_eq!(submit.exit_status(), Some(0));
    site.assert_one_right_record_each(0..40);
    assert!(two.requests().len() >= 40);
}

#[test]
fn a_broker_that_lost_its_files_is_given_the_jobs_again() {
    let small = always_right();
    let Some(mut site) = Site::start(&[("small", &small)], "") else { return };
    site.orders(0..5);
    assert_eq!(site.submit("--no-wait").exit_status(), Some(0));
    site.lose_broker();
    let _worker = site.worker("--model small");
    assert_eq!(site.submit("").exit_status(), Some(0));
    site.assert_one_right_record_each(0..5);
}

#[test]
fn long_work_keeps_its_deadline_and_sigterm_finishes_it() {
    let (small, released) = held();
    let Some(site) = Site::start(&[("small", &small)], "") else { return };
    site.orders(0..1);
    let mut worker = site.worker("--model small --ack-wait 3");
    let mut submit = site.submit("");
    wait_until(|| small.requests().len() == 1);
    let _idle = site.worker("--model small");
    worker.signal("TERM");
    std::thread::sleep(Duration::from_secs(5));
    released.store(true, Ordering::SeqCst);
    assert_eq!([worker.exit_status(), submit.exit_status()], [Some(0); 2]);
    assert_eq!(small.requests().len(), 1);
}

#[test]
fn a_document_that_keeps_killing_workers_fails_and_its_neighbours_do_not() {
    let small = Mock::start(Api::Compatible, |request| {
        right_answer(request).after(Duration::from_millis(if number_in(request) == 0 { 120_000 } else { 300 }))
    });
    let Some(site) = Site::start(&[("small", &small)], "") else { return };
    site.orders(0..4);
    let mut submit = site.submit("");
    let poisoned = || small.requests().iter().filter(|request| number_in(request) == 0).count();
    for deaths in 1..=3 {
        let _worker = site.worker("--model small --ack-wait 2");
        wait_until(|| poisoned() == deaths);
    }
    let _worker = site.worker("--model small");
    assert_eq!(submit.exit_status(), Some(1));
    let records = site.records();
    assert_eq!(records.iter().map(|record| record.is_accepted()).collect::<Vec<_>>(), [false, true, true, true]);
    assert!(records[0].violations[0].message.contains("3 workers died"));
    assert_eq!(poisoned(), 3);
}

#[test]
fn a_killed_submitter_collects_what_was_done_meanwhile() {
    let (small, released) = held();
    let Some(site) = Site::start(&[("small", &small)], "") else { return };
    site.orders(0..10);
    let _worker = site.worker("--model small");
    let submit = site.submit("");
    wait_until(|| small.requests().len() == 4);
    drop(submit);
    released.store(true, Ordering::SeqCst);
    assert_eq!(site.submit("").exit_status(), Some(0));
    site.assert_one_right_record_each(0..10);
    assert_eq!(small.requests().len(), 10);
}

#[test]
fn a_worker_whose_model_is_down_leaves_its_documents_to_others() {
    let (down, small) = (Mock::scripted(Api::Compatible, [Reply::error(503, "down", "down")]), always_right());
    let Some(site) = Site::start(&[("down", &down), ("small", &small)], "") else { return };
    site.orders(0..12);
    let _healthy = site.worker("--model small");
    let mut sick = site.worker("--model down");
    assert_eq!(site.submit("").exit_status(), Some(0));
    sick.says("handed back");
    site.assert_one_right_record_each(0..12);
}
