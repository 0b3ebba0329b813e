//! What `--out` and `--corrections` keep when requests collide.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::extract::upload;
use super::{Served, send};
use crate::orders::{accepted, always_right, desk, order, right_answer};
use crate::remote::mock::{Api, Mock, Reply};

const FLAGS: &str = "--schema order.json --model small --out run.jsonl";

#[test]
fn uploads_with_one_name_are_all_kept_and_a_clients_id_replaces() {
    let small = always_right();
    let served = Served::start(desk(&small, ""), FLAGS);
    let ids = [1, 2, 3, 2].map(|number| upload(&served, &[], "scan.txt", order(number).as_bytes()).json["id"].clone());
    assert!(ids[0] == "scan.txt" && ids[1] == ids[3] && ids[1] != ids[2], "{ids:?}");
    for number in [4, 5] {
        served.post("/v1/extract", json!({"id": "mine", "text": order(number)}));
    }
    assert_eq!(accepted(&served.desk), [1, 2, 3, 5]);
}

#[test]
fn a_repeat_that_hangs_up_leaves_the_accepted_record() {
    let calls = AtomicUsize::new(0);
    let small = Mock::start(Api::Compatible, move |request| {
        right_answer(request).after(Duration::from_secs(60 * calls.fetch_add(1, Ordering::SeqCst) as u64))
    });
    let mut served = Served::start(desk(&small, ""), FLAGS);
    let request = || served.request(Method::POST, "/v1/extract").json(&json!({"text": order(1)}));
    send(request());
    while small.requests().len() < 2 {
        assert!(request().timeout(Duration::from_millis(500)).send().is_err());
    }
    served.process.signal("TERM");
    assert_eq!((served.process.exit_status(), accepted(&served.desk)), (Some(0), vec![1]));
}

#[test]
fn a_retry_after_an_outage_does_not_pay_for_the_draft_again() {
    let small = Mock::scripted(Api::Compatible, [Reply::text(r#"{"number": 777}"#)]);
    let big = Mock::scripted(Api::Compatible, [Reply::error(503, "", "down"), Reply::text(r#"{"number": 1}"#)]);
    let desk = desk(&small, &format!("{}retries = 0", big.toml("big")));
    let served = Served::start(desk, &format!("{FLAGS} --escalate-to big"));
    let statuses = [(); 2].map(|()| served.post("/v1/extract", json!({"text": order(1)})).json["status"].clone());
    assert_eq!((statuses, small.requests().len()), ([json!("failed"), json!("accepted")], 1));
}

#[test]
fn a_run_file_that_is_moved_away_from_a_server_is_written_again() {
    let small = always_right();
    let served = Served::start(desk(&small, ""), FLAGS);
    let post = |number| served.post("/v1/extract", json!({"text": order(number)}));
    post(1);
    std::fs::rename(served.desk.path().join("run.jsonl"), served.desk.path().join("old.jsonl")).unwrap();
    assert_eq!((post(2).status, accepted(&served.desk), small.requests().len()), (200, vec![1, 2], 2));
    assert_eq!(served.desk.read("run.jsonl").lines().count(), 2);
}

#[test]
fn two_servers_save_to_one_folder() {
    let (small, folder) = (always_right(), tempfile::tempdir().unwrap());
    let flags = format!("--schema order.json --model small --corrections {}", folder.path().display());
    let servers = [(); 2].map(|()| Served::start(desk(&small, ""), &flags));
    std::thread::scope(|scope| {
        for (served, numbers) in servers.iter().zip([0..40, 40..80]) {
            scope.spawn(move || {
                for number in numbers {
                    let example = json!({"text": order(number), "expected": {"number": number}});
                    assert_eq!(served.post("/v1/examples", example).status, 200);
                }
            });
        }
    });
    assert_eq!(std::fs::read_to_string(folder.path().join("order.jsonl")).unwrap().lines().count(), 80);
}

#[test]
fn a_file_that_is_posted_as_the_body_is_told_how_to_upload() {
    let small = always_right();
    let served = Served::start(desk(&small, ""), FLAGS);
    let answered = send(served.request(Method::POST, "/v1/extract").body(&b"%PDF-1.7\n%\xe2\xe3\xcf\xd3"[..]));
    assert!(answered.status == 400 && answered.text.contains("multipart/form-data"), "{}", answered.text);
}

#[test]
fn the_days_spending_outlasts_a_restart_with_no_run_file() {
    let small = Mock::start(Api::Compatible, |request| right_answer(request).usage(0, 100_000));
    let desk = desk(&small, "prices = { input = 1.0, output = 10.0 }");
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let statuses = [1, 2].map(|number| {
        let mut command =
            desk.command("serve --listen 127.0.0.1:0 --schema order.json --model small --max-daily-spend 1");
        let mut server = super::Daemon::start(command.env("RIGHTSHAPE_STATE", "state"));
        let url = server.says("listening on ") + "/v1/extract";
        send(client.post(url).json(&json!({"text": order(number)}))).json["violations"][0]["rule"].clone()
    });
    assert_eq!(statuses, [json!(null), json!("spend_capped")]);

    desk.write("a.txt", &order(3));
    let mut command = desk.command("extract --schema order.json --model small --max-daily-spend 1 a.txt");
    assert!(crate::cascade::command::finish(command.env("RIGHTSHAPE_STATE", "state")).out.contains("spend_capped"));
    assert_eq!(small.requests().len(), 1);
}

#[test]
fn a_correction_is_a_decision_that_a_second_upload_leaves_alone() {
    let small = always_right();
    let served = Served::start(desk(&small, ""), FLAGS);
    served.post("/v1/extract", json!({"id": "a", "text": order(1) + " and 2"}));
    assert_eq!(
        served.post("/v1/examples", json!({"text": order(1) + " and 2", "expected": {"number": 2}})).status,
        200
    );
    served.post("/v1/extract", json!({"id": "a", "text": order(1) + " and 2"}));
    let [record] = &served.desk.current()[..] else { panic!("not one record") };
    assert_eq!((&*record.id, &record.value, record.review.is_some()), ("a", &json!({"number": 2}), true));
    assert!(served.post("/v1/extract", json!({"text": order(3)})).json["setup"]["learned_hash"].is_string());
}
