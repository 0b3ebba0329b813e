use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rightshape::cascade::{Path, for_each};
use rightshape::task::Policy;
use rightshape::{Record, Task};

use super::{GOOD, INVENTED, answering, receipt, two_tiers};
use crate::content::broken;
use crate::remote::mock::{Api, Mock, Received, Reply};

fn task(change: impl FnOnce(&mut Policy)) -> Task {
    let mut policy = Policy::default();
    change(&mut policy);
    Task::load("receipt").unwrap().with_policy(policy).unwrap()
}

/// `E` for escalated, `c` for capped, `.` for a local pass.
fn sign(record: &Record) -> char {
    match record.path {
        Path::Escalated => 'E',
        _ if record.is_accepted() => '.',
        _ => record.violations.last().filter(|violation| violation.rule == "escalation_capped").map_or('?', |_| 'c'),
    }
}

/// A webhook's URL, and the first body that it gets.
fn webhook() -> (String, std::thread::JoinHandle<serde_json::Value>) {
    let hook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/alerts", hook.local_addr().unwrap());
    let posted = std::thread::spawn(move || {
        let (mut stream, _) = hook.accept().unwrap();
        let request = Received::read(&mut stream).unwrap();
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        request.body
    });
    (url, posted)
}

#[test]
fn a_redacted_webhook_gets_no_name() {
    let (url, posted) = webhook();
    let mut policy = Policy::default();
    (policy.window, policy.webhook, policy.redact) = (2, Some(url), true);
    let schema = serde_json::json!({"properties": {"total": {"type": "number"}}});
    let task = Task::from_schema("Refunds for Marta Kowalczyk", schema).unwrap().with_policy(policy).unwrap();
    let (first, upper) = (answering(&[r#"{"total": 777}"#]), answering(&[r#"{"total": 9}"#]));
    let cascade = two_tiers(&first, &upper).on_alert(|_| {});
    assert!((0..4).any(|_| sign(&cascade.extract(&task, &receipt())) == 'c'));
    let posted = posted.join().unwrap().to_string();
    assert!(posted.contains("[NAME_1]") && !posted.contains("Kowalczyk"), "{posted}");
}

#[test]
fn the_cap_holds_from_the_first_document_and_alerts_once_a_window() {
    let (url, posted) = webhook();
    let task = task(|policy| (policy.window, policy.webhook) = (10, Some(url)));
    let (first, upper) = (answering(&[&[INVENTED; 14][..], &[GOOD; 5], &[INVENTED]].concat()), answering(&[GOOD]));
    let alerts = Arc::new(Mutex::new(Vec::new()));
    let log = alerts.clone();
    let cascade = two_tiers(&first, &upper).on_alert(move |alert| log.lock().unwrap().push(alert.kind));

    let signs: String = (0..21).map(|_| sign(&cascade.extract(&task, &receipt()))).collect();
    assert_eq!((signs.as_str(), upper.requests().len()), ("EEccccccccEEcc.....cE", 5));
    // The webhook takes only one request.
    assert_eq!(*alerts.lock().unwrap(), ["escalation_capped", "escalation_capped", "webhook_failed"]);
    let posted = posted.join().unwrap();
    assert_eq!((posted["kind"].as_str(), posted["share"].as_f64()), (Some("escalation_capped"), Some(1.0)));
}

#[test]
fn a_run_that_is_shorter_than_the_window_sends_no_more_than_a_window_allows() {
    let (first, upper, task) = (answering(&[INVENTED]), answering(&[GOOD]), task(|_| {}));
    let cascade = two_tiers(&first, &upper).on_alert(|_| {});
    let signs: String = (0..200).map(|_| sign(&cascade.extract(&task, &receipt()))).collect();
    assert_eq!((signs, upper.requests().len()), ("E".repeat(100) + &"c".repeat(100), 100));
}

#[test]
fn the_kill_switch_survives_a_restart_until_it_is_reset() {
    let folder = tempfile::tempdir().unwrap();
    let switch = folder.path().join("tripped");
    let task =
        task(|policy| (policy.window, policy.max_share, policy.kill_switch) = (4, Some(0.25), Some(switch.clone())));
    let (first, upper) = (answering(&[INVENTED]), answering(&[GOOD]));
    let cascade = two_tiers(&first, &upper).on_alert(|_| {});
    let signs: String = (0..10).map(|_| sign(&cascade.extract(&task, &receipt()))).collect();
    assert_eq!((signs.as_str(), first.requests().len()), ("EcccEcccEE", 8));

    let restarted = two_tiers(&first, &upper);
    assert_eq!(restarted.extract(&task, &receipt()).attempts.len(), 1);
    std::fs::remove_file(&switch).unwrap();
    assert_eq!(restarted.extract(&task, &receipt()).attempts.len(), 2);
}

#[test]
fn the_spending_cap_holds_under_concurrency() {
    let task = task(|policy| policy.max_spend = Some(0.5));
    // Each call costs $0.11, far more than its prompt suggests.
    let upper = Mock::start(Api::Compatible, |_| Reply::text(GOOD).usage(10_000, 100).after(Duration::from_millis(30)));
    let first = answering(&[INVENTED]);
    let (cascade, mut records) = (two_tiers(&first, &upper), Vec::new());
    let sink = |_, record| {
        records.push(record);
        Ok::<_, ()>(())
    };
    for_each(0..24, 12, |_| cascade.extract(&task, &receipt()), sink).unwrap();

    let (accepted, capped): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.is_accepted());
    assert_eq!((accepted.len(), upper.requests().len()), (4, 4));
    assert!(
        capped
            .iter()
            .all(|record| broken(record) == ["ungrounded /total", "spend_capped"] && record.candidate.is_some())
    );
}

#[test]
fn the_token_cap_spans_attempts() {
    let first = Mock::scripted(Api::Compatible, [Reply::text(INVENTED).usage(2900, 50)]);
    let upper = answering(&[GOOD]);
    let record = two_tiers(&first, &upper).extract(&task(|policy| policy.max_document_tokens = Some(3000)), &receipt());
    assert_eq!(
        (broken(&record), upper.requests().len()),
        (vec!["ungrounded /total".to_owned(), "token_capped".to_owned()], 0)
    );
}
