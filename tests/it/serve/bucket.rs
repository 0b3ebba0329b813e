//! `/v1/bucket`, and the policy that acts on it.

use serde_json::{Value, json};

use super::{ANSWER, Desk, RECEIPT, Served, person_format, saying};
use crate::remote::mock::{Api, Mock, Reply};

/// The first tier fails every document of this kind.
fn menu(number: u32) -> String {
    format!("Table {number}: soup of the day, grilled haddock, lemon tart, coffee, service included")
}

fn forecast(served: &Served, text: &str) -> Value {
    served.post("/v1/bucket", json!({"task": "receipt", "text": text})).json
}

#[test]
fn says_when_it_knows_nothing_and_learns_from_records_across_a_restart() {
    let small = saying(&[ANSWER]);
    let served = Served::on(&small, "--out run.jsonl");
    let blind = forecast(&served, RECEIPT);
    served.assert_described("Forecast", &blind);
    assert_eq!(blind["bucket"], "unknown");
    assert!(blind["reason"].as_str().unwrap().contains("no past records and no examples"));
    let chat = json!({"messages": [{"role": "user", "content": "Ada, 36"}], "response_format": person_format()});
    assert_eq!(served.post("/v1/bucket", chat).json["bucket"], "unknown");
    assert!(small.requests().is_empty());

    for number in 0..6 {
        served.receipt(&format!("{RECEIPT}{number}"));
        served.receipt(&menu(number));
    }
    let (receipt, other) = (forecast(&served, RECEIPT), forecast(&served, &menu(9)));
    assert_eq!((&receipt["bucket"], &other["bucket"]), (&json!("local"), &json!("escalate")));
    assert!(other["reason"].as_str().unwrap().contains("0 of 6 with much the same words"), "{other}");
    assert_eq!(small.requests().len(), 12);

    let Served { process, desk, .. } = served;
    drop(process);
    let again = Served::start(desk, "--model small --out run.jsonl");
    assert_eq!(forecast(&again, RECEIPT)["records"], 12);
    assert_eq!(forecast(&again, &menu(0))["bucket"], "escalate");
}

#[test]
fn examples_alone_give_a_forecast() {
    let small = saying(&[ANSWER]);
    let desk = Desk::new(&[("small", &small)]);
    let expected: Value = serde_json::from_str(ANSWER).unwrap();
    let row = |number| json!({"text": format!("{RECEIPT}TILL {number}"), "expected": expected}).to_string() + "\n";
    desk.write("examples.jsonl", &(0..8).map(row).collect::<String>());
    let served = Served::start(desk, "--model small --examples receipt=examples.jsonl");
    let (receipt, other) = (forecast(&served, RECEIPT), forecast(&served, &menu(1)));
    assert_eq!((&receipt["bucket"], &other["bucket"]), (&json!("local"), &json!("escalate")), "{receipt} {other}");
    assert_eq!(receipt["examples"], 8);
}

#[test]
fn hopeless_requests_go_straight_up() {
    let (small, big) = (saying(&[ANSWER]), Mock::scripted(Api::Compatible, [Reply::text(ANSWER)]));
    let served = Served::escalating(&small, &big, "--straight-up-below 15%");
    let stages = |text: &str| {
        served.receipt(text).json["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|attempt| attempt["stage"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(stages(RECEIPT), ["draft"]);
    assert_eq!(stages(&menu(0)), ["draft", "escalation"]);
    (1..6).for_each(|number| drop(stages(&menu(number))));
    assert_eq!(stages(&menu(6)), ["escalation"]);
    assert_eq!(stages(&format!("{RECEIPT}1")), ["draft"]);
}
