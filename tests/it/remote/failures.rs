//! Errors, retries, time-outs, cancelling and the breaker.

use std::time::{Duration, Instant, SystemTime};

use rightshape::model::{Model, ModelError};
use serde_json::json;

use super::mock::{Api, Mock, Reply};
use super::{assert_says, request};

const HOUR: Duration = Duration::from_secs(3600);

fn busy(status: u16) -> Reply {
    Reply::error(status, "overloaded_error", "Busy").header("retry-after-ms", "1")
}

#[test]
fn each_error_has_its_kind_and_only_passing_ones_are_retried() {
    let invalid = |message| Reply::error(400, "invalid_request_error", message);
    let spent =
        json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}});
    let cases = [
        (busy(408), "Unavailable", 3),
        (busy(409), "Unavailable", 3),
        (busy(429), "Unavailable", 3),
        (busy(529), "Unavailable", 3),
        (busy(503).header("x-should-retry", "false"), "Unavailable", 1),
        (busy(400).header("x-should-retry", "true"), "Failed", 3),
        (Reply::error(429, "rate_limit_error", "Slow down").header("retry-after", "121"), "Unavailable", 1),
        (Reply::error(429, "insufficient_quota", "No credit").header("x-should-retry", "true"), "Denied", 1),
        (Reply::json(429, spent), "Denied", 1),
        (Reply::error(402, "billing_error", "Pay"), "Denied", 1),
        (Reply::error(401, "authentication_error", "Bad key"), "Denied", 1),
        (Reply::error(404, "not_found_error", "No such model"), "Denied", 1),
        (invalid("This model needs 30-day data retention"), "Denied", 1),
        (invalid("prompt is too long: 300000 tokens"), "ContextOverflow", 1),
        (Reply::error(400, "exceed_context_size_error", "Too long"), "ContextOverflow", 1),
        (Reply::error(413, "request_too_large", "Too large"), "ContextOverflow", 1),
        (invalid("Something else"), "Failed", 1),
        (Reply::error(200, "upstream_error", "A gateway's error"), "Failed", 1),
        (Reply::json(200, json!({"ok": true})), "Failed", 1),
        (Reply::text("x".repeat(9 << 20)), "above 8 MiB", 1),
    ];
    for (number, (reply, kind, requests)) in cases.into_iter().enumerate() {
        let mock = Mock::scripted(if number % 2 == 0 { Api::Anthropic } else { Api::OpenAi }, [reply]);
        let error = mock.model("").generate(&request()).unwrap_err();
        assert_says(format!("{error:?}"), kind);
        assert_says(&error, &mock.base_url());
        assert_eq!(mock.requests().len(), requests, "{error}");
    }
}

#[test]
fn retries_wait_as_long_as_the_server_asks() {
    let limited = || Reply::error(429, "rate_limit_error", "Slow down");
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2));
    let mock = Mock::scripted(
        Api::OpenAi,
        [
            limited().header("retry-after", &date),
            limited().header("retry-after", "0.2"),
            limited().header("retry-after", "3600").header("retry-after-ms", "10"),
            Reply::text("{}"),
        ],
    );
    let started = Instant::now();
    mock.model("retries = 3").generate(&request()).unwrap();
    assert!(started.elapsed() >= Duration::from_millis(1100));
}

#[test]
fn a_dropped_connection_and_a_time_out_are_retried() {
    let mock = Mock::scripted(Api::Compatible, [Reply::hang_up(), Reply::text("{}")]);
    assert_eq!(mock.model("").generate(&request()).unwrap().text, "{}");

    let mock = Mock::scripted(Api::Compatible, [Reply::text("{}").after(HOUR)]);
    let error = mock.model("timeout_seconds = 0.5\nretries = 1").generate(&request()).unwrap_err();
    assert!(matches!(&error, ModelError::Unavailable(message) if message.contains("timed out")), "{error}");
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn cancelling_ends_a_request_and_a_wait() {
    for reply in [Reply::text("{}").after(HOUR), Reply::error(429, "", "").header("retry-after", "100")] {
        let request = request();
        let cancel = request.cancel.clone();
        let mock = Mock::start(Api::OpenAi, move |_| {
            let cancel = cancel.clone();
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(100));
                cancel.cancel();
            });
            reply.clone()
        });
        assert!(matches!(mock.model("").generate(&request), Err(ModelError::Cancelled)));
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn a_dead_endpoint_is_left_alone_and_then_probed() {
    let mock = Mock::scripted(Api::OpenAi, [busy(503), busy(503), busy(503), Reply::text("{}")]);
    let model = mock.model("retries = 0");
    for _ in 0..20 {
        assert!(matches!(model.generate(&request()), Err(ModelError::Unavailable(message)) if message.contains("503")));
    }
    assert_eq!(mock.requests().len(), 3);
    let is_back = (0..200).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        model.generate(&request()).is_ok()
    });
    assert!(is_back && model.generate(&request()).is_ok());
    assert_eq!(mock.requests().len(), 5);
}

#[test]
fn a_denial_stops_later_calls_but_a_bad_request_does_not() {
    for (reply, requests) in [(Reply::error(429, "insufficient_quota", ""), 1), (Reply::error(400, "", "Bad"), 6)] {
        let mock = Mock::scripted(Api::OpenAi, [reply]);
        let model = mock.model("");
        assert!((0..6).all(|_| model.generate(&request()).is_err()));
        assert_eq!(mock.requests().len(), requests);
    }
}
