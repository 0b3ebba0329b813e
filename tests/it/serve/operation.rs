//! Access, limits, metrics and stopping.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::{ANSWER, Daemon, Desk, RECEIPT, Served, saying, send, wait_until};
use crate::remote::mock::{Api, Mock, Reply};

/// A server with one worker, whose first tier holds each answer back until the flag is set.
fn held(flags: &str) -> (Served, Mock, Arc<AtomicBool>) {
    let released = Arc::new(AtomicBool::new(false));
    let flag = released.clone();
    let small = Mock::start(Api::Compatible, move |request| {
        wait_until(|| flag.load(Ordering::SeqCst) || request.prompt().contains("URGENT"));
        Reply::text(ANSWER)
    });
    let desk = Desk::new(&[("small", &small)]);
    desk.write(
        "models.toml",
        &(desk.read("models.toml") + "concurrency = 1\nprices = { input = 1.0, output = 1.0 }\n"),
    );
    (Served::start(desk, &format!("--model small {flags}")), small, released)
}

fn begin_request(served: &Served) -> TcpStream {
    let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    let body = json!({"task": "receipt", "text": RECEIPT}).to_string();
    write!(stream, "POST /v1/extract HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream
}

#[test]
fn a_full_queue_answers_429_and_a_hang_up_frees_its_slot() {
    let (served, small, released) = held("--max-waiting 1");
    let working = begin_request(&served);
    wait_until(|| small.requests().len() == 1);
    let waiting = begin_request(&served);
    wait_until(|| served.metric("queue_depth") == 1.0);
    let refused = served.receipt(RECEIPT);
    refused.assert_error(429, "queue_full");
    assert_eq!(refused.headers["retry-after"], "1");

    drop(waiting);
    wait_until(|| served.metric("queue_depth") == 0.0);
    drop(working);
    wait_until(|| served.metric("in_flight") == 0.0);
    assert_eq!(served.receipt(&format!("{RECEIPT}URGENT")).json["status"], "accepted");
    assert_eq!(small.requests().len(), 2);
    released.store(true, Ordering::SeqCst);
}

#[test]
fn a_request_past_its_time_is_stopped() {
    let (served, _small, released) = held("--timeout 1 --max-spend 1");
    served.receipt(RECEIPT).assert_error(504, "timeout");
    wait_until(|| served.metric("in_flight") == 0.0);
    assert!(served.metric("spend_committed_usd") > 0.0, "the abandoned call must count against the cap");
    released.store(true, Ordering::SeqCst);
}

#[test]
fn sigterm_finishes_what_is_in_flight_and_waiting() {
    let (mut served, small, released) = held("");
    let mut stalled = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stalled.write_all(b"POST /v1/ext").unwrap();
    std::thread::scope(|scope| {
        let requests = [(); 2].map(|()| scope.spawn(|| served.receipt(RECEIPT)));
        wait_until(|| small.requests().len() == 1 && served.metric("queue_depth") == 1.0);
        served.process.signal("TERM");
        wait_until(|| served.request(Method::GET, "/health").timeout(Duration::from_secs(5)).send().is_err());
        released.store(true, Ordering::SeqCst);
        assert!(requests.into_iter().all(|request| request.join().unwrap().json["status"] == "accepted"));
    });
    assert_eq!(served.process.exit_status(), Some(0));
}

#[test]
fn concurrent_requests_get_their_own_answers() {
    let small = Mock::start(Api::Compatible, |request| Reply::text(request.prompt()));
    let served = &Served::on(&small, "");
    std::thread::scope(|scope| {
        for number in 0..64 {
            scope.spawn(move || {
                assert_eq!(served.chat(&number.to_string(), json!({})).message()["content"], number.to_string())
            });
        }
    });
}

#[test]
fn it_does_not_start_open_to_the_network_or_without_its_model() {
    let desk = Desk::new(&[]);
    let mut open = Daemon::start(desk.command("serve --listen 0.0.0.0:0").env("RIGHTSHAPE_API_KEY", " "));
    open.says("needs a key");
    desk.write("broken.gguf", "GGUF");
    let mut broken = Daemon::start(&mut desk.command("serve --listen 127.0.0.1:0 --model broken.gguf"));
    broken.says("error: model `broken.gguf`");
    assert_eq!([open.exit_status(), broken.exit_status()], [Some(2); 2]);
}

#[test]
fn pages_of_other_origins_are_refused() {
    let small = saying(&[ANSWER]);
    let served = Served::on(&small, "");
    let with = |name: &str, value: &str| {
        let body = json!({"task": "receipt", "text": RECEIPT}).to_string();
        send(served.request(Method::POST, "/v1/extract").header(name, value).body(body))
    };
    for origin in ["https://shop.example", "null", "http://127.0.0.1:1"] {
        with("origin", origin).assert_error(403, "foreign_origin");
    }
    with("sec-fetch-site", "same-site").assert_error(403, "foreign_origin");
    with("host", "localhost.shop.example").assert_error(403, "foreign_host");
    served.post("/v1/kill-switch/reset", json!({})).assert_error(403, "no_key");
    assert!(small.requests().is_empty());
    assert_eq!(with("origin", &served.url).status, 200);
}

#[test]
fn every_described_route_exists_and_asks_for_the_key() {
    let small = saying(&[ANSWER]);
    let served = Served::on(&small, "--api-key sesame");
    for (path, methods) in served.get("/openapi.json").json["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, path) = (method.to_uppercase(), path.replace("{name}", "small"));
            let status = |key| send(served.request(method.parse().unwrap(), &path).bearer_auth(key)).status;
            assert_eq!(status("wrong"), if operation["security"].is_null() { 401 } else { 200 }, "{path}");
            assert_eq!(status("sesame"), if operation["requestBody"].is_null() { 200 } else { 400 }, "{path}");
        }
    }
    assert!(!served.process.log().contains("sesame"));
}

#[test]
fn metrics_show_the_cap_and_the_kill_switch_which_the_key_resets() {
    let (small, big) = (saying(&[&ANSWER.replace("21.4", "77.1")]), saying(&[ANSWER]));
    let served = Served::escalating(&small, &big, "--api-key sesame --window 2 --max-share 0.5 --kill-switch tripped");
    let post = |path| {
        send(
            served.request(Method::POST, path).bearer_auth("sesame").json(&json!({"task": "receipt", "text": RECEIPT})),
        )
        .json
    };
    let level = |name: &str| served.metric(&format!("{name}{{task=\"receipt\"}}"));
    (0..3).for_each(|_| drop(post("/v1/extract")));
    assert_eq!(["escalation_cap", "escalation_capped", "kill_switch_tripped"].map(level), [0.5, 1.0, 0.0]);
    assert_eq!(served.metric(r#"documents_total{task="receipt",status="accepted",path="escalated"}"#), 2.0);
    assert_eq!(served.metric(r#"violations_total{task="receipt",rule="ungrounded"}"#), 3.0);
    assert_eq!(served.metric(r#"tokens_total{model="small",direction="input"}"#), 300.0);
    assert_eq!(served.metric(r#"cost_usd_total{model="big"}"#), 0.0004);

    post("/v1/extract");
    assert_eq!(level("kill_switch_tripped"), 1.0);
    assert_eq!(post("/v1/extract")["attempts"][0]["stage"], "escalation");
    assert_eq!(post("/v1/kill-switch/reset")["was_tripped"], true);
    assert_eq!(post("/v1/extract")["attempts"][0]["stage"], "draft");
}

#[test]
fn logs_are_structured_under_a_request_id_and_hold_no_text_or_key() {
    let small = super::saying(&[&super::ANSWER.replace("21.4", "77.77")]);
    let desk = crate::cascade::command::Desk::new(&[("small", &small)]);
    let line = "serve --listen 127.0.0.1:0 --model small --api-key sesame --log-format json";
    let mut process = super::Daemon::start(&mut desk.command(line));
    let url = process.says("listening on ").split('"').next().unwrap().to_owned();
    let request = reqwest::blocking::Client::builder().no_proxy().build().unwrap().post(url + "/v1/extract");
    let answered = super::send(request.bearer_auth("sesame").json(&json!({"task": "receipt", "text": super::RECEIPT})));
    process.says("answered");

    let (log, id) = (process.log(), answered.headers["x-request-id"].to_str().unwrap());
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let own: Vec<_> = lines.iter().map(ToString::to_string).filter(|line| line.contains(id)).collect();
    assert!(own.len() == 2 && own[0].contains("ungrounded") && own[1].contains("/v1/extract"), "{log}");
    assert!(!["sesame", "77.77", super::RECEIPT.lines().next().unwrap()].iter().any(|secret| log.contains(secret)));
}
