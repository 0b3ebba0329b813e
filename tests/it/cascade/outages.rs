//! A first tier that is down for a while, or for good.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::orders::{EXTRACT, accepted, desk, number_in, right_answer, write_rows};
use crate::remote::mock::{Api, Mock, Reply};

fn down() -> Reply {
    Reply::error(503, "server_error", "Loading")
}

#[test]
fn a_batch_waits_for_its_first_tier() {
    let since = OnceLock::new();
    let small = Mock::start(Api::Compatible, move |request| {
        let is_down = number_in(request) >= 20 && since.get_or_init(Instant::now).elapsed() < Duration::from_secs(2);
        if is_down { down() } else { right_answer(request) }
    });
    let desk = desk(&small, "retries = 0");
    write_rows(&desk, 0..200);
    let ran = desk.run(&format!("{EXTRACT} rows.csv"));
    assert!(ran.status == 0 && ran.err.contains("waiting for it, up to 30 s"), "{}", ran.err);
}

#[test]
fn the_wait_is_for_the_outage_and_not_for_each_document() {
    let small = Mock::scripted(Api::Compatible, [down()]);
    let desk = desk(&small, "retries = 0");
    write_rows(&desk, 0..2000);
    let ran = desk.run(&format!("{EXTRACT} rows.csv --outage-wait 1"));
    assert!(ran.status == 1 && ran.err.contains("2000 stopped as tier_unavailable"), "{}", ran.err);
}

#[test]
fn a_document_that_breaks_the_server_fails_alone() {
    let small = Mock::start(Api::Compatible, |request| match number_in(request) {
        0 => down(),
        _ => right_answer(request).after(Duration::from_millis(50)),
    });
    let desk = desk(&small, "retries = 0\nconcurrency = 2");
    write_rows(&desk, 0..30);
    desk.run(&format!("{EXTRACT} rows.csv"));
    assert_eq!(accepted(&desk), Vec::from_iter(1..30));
}

#[test]
fn an_entry_with_an_address_and_no_provider_is_named() {
    let desk = desk(&Mock::scripted(Api::Compatible, [down()]), "[models.own]\nbase_url = 'http://127.0.0.1:9/v1'");
    let ran = desk.run(&format!("{EXTRACT} receipt.txt"));
    assert!(ran.status == 2 && ran.err.contains("`base_url` but no `provider`"), "{}", ran.err);
}
