//! Decisions field by field, and what a run learns from them.

use rightshape::cascade::Decision;
use serde_json::{Value, json};

use super::{BILLS, bill, endings, record, write_bill_task};
use crate::cascade::command::Desk;
use crate::serve::{Daemon, wait_until};

/// With `a.txt` and `b.txt`, which are read and accepted. Until the task asks for more, the second names no shop.
fn two_bills(more: &[&str]) -> Desk {
    let desk = Desk::new(&[]);
    write_bill_task(&desk, more, true);
    desk.write("inbox/a.txt", &bill(1));
    desk.write("inbox/b.txt", &bill(2).replace("Shop: Pell\n", if more.is_empty() { "" } else { "Shop: Pell\n" }));
    assert_eq!(desk.run(BILLS).status, 0);
    desk
}

#[test]
fn set_changes_one_field_and_keeps_the_others() {
    let desk = two_bills(&["shop", "city"]);
    assert_eq!(desk.run("resolve run.jsonl inbox/a.txt --set /total=9.25 --set /city=York --by ada").status, 0);
    let corrected = record(&desk, "inbox/a.txt");
    assert_eq!(corrected.value, json!({"bill_number": "B-1", "total": 9.25, "shop": "Pell", "city": "York"}));
    let settled: Vec<_> = corrected.settled.iter().map(|(pointer, own)| (&**pointer, &*own.by, &own.was)).collect();
    assert_eq!(settled, [("/city", "ada", &json!("Leeds")), ("/total", "ada", &json!(1.5))]);
    for (assignment, cause) in [
        ("/totl=9", "no field `totl`"),
        ("total=9", "write it as /total"),
        ("/total=lots", "/total"),
        ("/total={", "not JSON"),
    ] {
        let ran = desk.run(&format!("resolve run.jsonl inbox/a.txt --set {assignment}"));
        assert!(ran.status == 2 && ran.err.contains(cause), "{}", ran.err);
    }
    assert_eq!(record(&desk, "inbox/a.txt"), corrected);
}

#[test]
fn an_answer_that_would_drop_values_names_them_and_needs_a_flag() {
    let desk = Desk::new(&[]);
    let nullable = json!({"type": ["string", "null"]});
    let rows = json!({"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}});
    let schema = json!({"properties": {"total": {"type": "number"}, "shop": nullable, "city": nullable, "rows": rows}});
    desk.write("bill.json", &schema.to_string());
    desk.write("a.txt", &bill(1));
    desk.run("extract --schema bill.json --model none a.txt --out run.jsonl");
    desk.run("resolve run.jsonl a.txt --set /rows/0/name=Desk --set /rows/-/name=Lamp");
    let resolve = |answer: Value, flag: &str| {
        desk.write("answer.json", &answer.to_string());
        desk.run(&format!("resolve run.jsonl a.txt answer.json{flag}"))
    };
    let ran = resolve(json!({"total": 2}), "");
    assert!(ran.status == 2 && ran.err.contains("would drop /shop, /city, /rows;"), "{}", ran.err);
    // A null is the person's own word.
    assert!(
        resolve(json!({"total": 2, "shop": null, "city": "Leeds", "rows": [{"name": "Desk"}]}), "")
            .err
            .contains("drop /rows/1;")
    );
    assert_eq!(record(&desk, "a.txt").value["total"], 1.5);
    assert!(resolve(json!({"total": 2}), " --replace").records()[0].value["shop"].is_null());
}

#[test]
fn a_new_field_is_read_for_decided_documents_which_wait_again_if_it_is_in_doubt() {
    let desk = two_bills(&[]);
    desk.write("inbox/c.txt", &bill(3));
    desk.run(BILLS);
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| drop(desk.run(&format!("resolve run.jsonl inbox/{name}.txt --set /total=9"))));
    std::fs::remove_file(desk.path().join("inbox/c.txt")).unwrap();
    write_bill_task(&desk, &["shop"], true);
    assert_eq!(desk.run(BILLS).status, 1);
    for (id, number) in [("inbox/a.txt", "B-1"), ("inbox/c.txt", "B-3")] {
        let kept = record(&desk, id);
        assert_eq!(kept.value, json!({"bill_number": number, "total": 9, "shop": "Pell"}));
        assert_eq!(kept.review.unwrap().decision, Decision::Corrected);
    }
    // Its correction outlasts further readings too.
    for flags in ["", " --locale en-GB"] {
        desk.run(&format!("{BILLS}{flags}"));
        let waiting = record(&desk, "inbox/b.txt");
        assert!(waiting.review.is_none() && waiting.violations.iter().all(|own| own.field == "/shop"), "{waiting:?}");
        assert_eq!(waiting.candidate.unwrap()["total"], 9);
    }
    desk.run("resolve run.jsonl inbox/b.txt --set /shop=Pell");
    assert_eq!((desk.run(BILLS).status, &record(&desk, "inbox/b.txt").value["total"]), (0, &json!(9)));
}

/// The readers do not know this caption for the total.
fn slip(number: u64) -> String {
    format!(
        "Pell Dairy\nBill number: B-{number}\nCrates 1{number}\nTe voldoen {number}.50\nDeposit 0.2{number}\nThank you\n"
    )
}

fn slips() -> Desk {
    let desk = Desk::new(&[]);
    write_bill_task(&desk, &[], true);
    (1..=5).for_each(|number| desk.write(&format!("inbox/{number}.txt"), &slip(number)));
    desk.write("inbox/good.txt", &bill(6));
    desk
}

fn correct_three(desk: &Desk) {
    for number in 1..=3 {
        assert_eq!(desk.run(&format!("resolve run.jsonl inbox/{number}.txt --set /total={number}.5")).status, 0);
    }
}

#[test]
fn a_run_learns_from_its_decisions_and_reads_again_only_what_waits() {
    let desk = slips();
    assert!(desk.run(BILLS).err.contains("5 failed"));
    correct_three(&desk);
    assert!(desk.run(&format!("{BILLS} --no-learn")).err.contains("(6 done before)"));
    // One that waits is read again even if its file has gone.
    std::fs::remove_file(desk.path().join("inbox/5.txt")).unwrap();
    let ran = desk.run(BILLS);
    assert!(ran.status == 0 && ran.err.contains("6 documents (4 done before)"), "{}", ran.err);
    assert_eq!(["inbox/4.txt", "inbox/5.txt"].map(|id| record(&desk, id).value["total"].clone()), [4.5, 5.5]);

    desk.run("resolve run.jsonl inbox/4.txt --set /total=4.5");
    assert!(desk.run(BILLS).err.contains("5 documents (5 done before)"));
}

#[test]
fn a_watch_learns_while_it_runs() {
    let desk = slips();
    let mut daemon = Daemon::start(&mut desk.command(&format!("{BILLS} --watch --settle 0")));
    daemon.says("watching");
    wait_until(|| desk.current().len() == 6);
    correct_three(&desk);
    wait_until(|| endings(&desk).iter().all(|ending| ending.ends_with(" ok")));
    assert_eq!(record(&desk, "inbox/5.txt").value["total"], 5.5);
}

#[test]
fn a_run_under_a_gate_does_not_learn() {
    let desk = slips();
    let row = |number| json!({"text": bill(number), "expected": {"bill_number": format!("B-{number}"), "total": number as f64 + 0.5}});
    desk.write("labelled.jsonl", &(10..50).map(|number| format!("{}\n", row(number))).collect::<String>());
    let ran = desk.run("calibrate --task bill --model none --max-error 0.2 --out gate.json labelled.jsonl");
    assert_eq!(ran.status, 0, "{}", ran.err);
    let line = format!("{BILLS} --gate gate.json");
    desk.run(&line);
    correct_three(&desk);
    desk.write("inbox/7.txt", &slip(7));
    assert!(desk.run(&line).err.contains("7 documents (6 done before)"));
    assert!(!record(&desk, "inbox/7.txt").is_accepted() && !desk.read("run.jsonl").contains("learned_hash"));
}

#[test]
fn the_review_server_lists_pages_and_takes_each_decision_once() {
    let desk = Desk::new(&[]);
    write_bill_task(&desk, &["shop"], true);
    (1..=12).for_each(|number| desk.write(&format!("inbox/{number}.txt"), &bill(number)));
    desk.write("inbox/torn.txt", "Bill number: B-13\n");
    desk.run(BILLS);
    let mut server = Daemon::start(&mut desk.command("review run.jsonl --listen 127.0.0.1:0"));
    let (url, client) =
        (server.says("listening on "), reqwest::blocking::Client::builder().no_proxy().build().unwrap());
    let get = |path: &str| client.get(format!("{url}/review/{path}")).send().unwrap().json::<Value>().unwrap();
    let status = || client.get(format!("{url}/app/status")).send().unwrap().json::<Value>().unwrap();
    let list = |query: &str| {
        let page = get(&format!("documents?{query}"));
        let numbers =
            page["items"].as_array().unwrap().iter().map(|item| item["answer"]["bill_number"].as_str().unwrap());
        format!("{}: {}", page["total"], numbers.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(list("limit=1"), "13: B-13");
    assert_eq!(list("sort=/total&descending=true&offset=2&limit=3"), "13: B-10 B-9 B-8");
    assert_eq!(list("state=unchecked&search=b-1&sort=/total"), "4: B-1 B-10 B-11 B-12");
    assert_eq!(list("search=2.5&search_in=/total&sort=id"), "2: B-12 B-2");

    let decide = |revision: &Value, mut body: Value| {
        (body["id"], body["revision"]) = (json!("inbox/torn.txt"), revision.clone());
        let answer = client.post(format!("{url}/review/decision")).json(&body).send().unwrap();
        (answer.status().as_u16(), answer.json::<Value>().unwrap())
    };
    let first = get("document?id=inbox/torn.txt")["revision"].clone();
    let (_, half) = decide(&first, json!({"fields": {"/total": 13}}));
    assert_eq!(
        (&half["state"], &get("documents?limit=1")["items"][0]["in_doubt"]),
        (&json!("failed"), &json!(["/shop"]))
    );
    let (_, undone) = decide(&half["revision"], json!({"undo": true}));
    // The record is as it was, and the request that was sent for it then is still not taken again.
    assert_eq!(decide(&first, json!({"fields": {"/total": 13}})).0, 409);
    let (_, half) = decide(&undone["revision"], json!({"fields": {"/total": 14}}));
    assert_eq!(decide(&half["revision"], json!({"fields": {"/shop": "Pell"}})).1["state"], "corrected");

    wait_until(|| desk.read("run.csv").contains("B-13,14,Pell"));
    desk.write("run.csv", "my own\n");
    desk.run("resolve run.jsonl inbox/1.txt --reject private");
    wait_until(|| status()["export_remark"].as_str().is_some_and(|remark| remark.ends_with("run.new.csv")));
}
