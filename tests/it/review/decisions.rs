//! `resolve`, and what becomes of a decision.

use std::sync::{Arc, Mutex};

use rightshape::cascade::Decision;
use serde_json::{Value, json};

use super::{RIGHT, clerk, endings, receipt, record};
use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Reply};
use crate::serve::{Daemon, wait_until};

const EXTRACT: &str = "extract --task receipt --model small inbox --out run.jsonl --csv run.csv";

#[test]
fn a_decision_reaches_the_csv_and_the_examples_and_outlasts_another_model() {
    let (small, other) = (clerk(), clerk());
    let desk = Desk::new(&[("small", &small), ("other", &other)]);
    for name in ["x1", "x2", "ok"] {
        desk.write(&format!("inbox/{name}.txt"), &receipt(name));
    }
    desk.write("answer.json", &format!("\u{feff}{RIGHT}"));
    assert_eq!(desk.run(EXTRACT).status, 1);
    assert_eq!(desk.run("resolve run.jsonl inbox/x1.txt answer.json --by ada").status, 0);
    assert_eq!(desk.run("resolve run.jsonl inbox/x2.txt --reject private").status, 0);

    let corrected = record(&desk, "inbox/x1.txt");
    let review = corrected.review.clone().unwrap();
    assert_eq!(
        (&*review.by, review.decision, &corrected.value["date"]),
        ("ada", Decision::Corrected, &json!("2018-12-25"))
    );
    assert_eq!(corrected.fields["/total"].span, Some([50, 54]));
    let csv = desk.read("run.csv");
    assert!(
        csv.contains("x1.txt,accepted,Pell Dairy,4 Mill Yard,2018-12-25,9.0,") && csv.contains("rejected: private"),
        "{csv}"
    );
    let example: Value = serde_json::from_str(&desk.run("examples run.jsonl inbox").out).unwrap();
    assert_eq!((&example["provenance"], &example["expected"]), (&json!("reviewed"), &corrected.value));

    desk.run(&format!("{} --escalate-to small --locale en-GB --no-learn", EXTRACT.replace("small", "other")));
    assert_eq!((other.requests().len(), small.requests().len()), (1, 3));
    assert_eq!(record(&desk, "inbox/x1.txt"), corrected);
    assert_eq!(desk.run("resolve run.jsonl inbox/x2.txt --undo").status, 0);
    assert_eq!(endings(&desk), ["inbox/ok.txt ok", "inbox/x1.txt ok", "inbox/x2.txt ungrounded"]);

    // Another text is another document.
    desk.write("inbox/x1.txt", &receipt("x3"));
    desk.write("run.csv", &(desk.read("run.csv") + "my own remark\n"));
    assert!(desk.run("resolve run.jsonl inbox/x2.txt --reject again").err.contains("was changed by another program"));
    assert!(desk.read("run.csv").ends_with("my own remark\n"));
    desk.run(EXTRACT);
    assert_eq!((record(&desk, "inbox/x1.txt"), record(&desk, "inbox/x1.txt#2").review), (corrected, None));
}

#[test]
fn a_person_may_overrule_any_rule_but_the_schema() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    desk.write("inbox/x.txt", &receipt("x"));
    desk.write("inbox/broken.pdf", "%PDF-1.7");
    desk.run(EXTRACT);
    let before = desk.read("run.jsonl");
    for (answer, cause) in [
        (RIGHT.replace("9.00", "\"lots\""), "/total"),
        (RIGHT.replace("\"company\": \"Pell Dairy\", ", ""), "/company"),
        (RIGHT.replace("9.00", "9, \"tip\": 1"), "/tip"),
        ("nothing".into(), "schema"),
    ] {
        desk.write("answer.json", &answer);
        let ran = desk.run("resolve run.jsonl inbox/x.txt answer.json");
        assert!(ran.status == 2 && ran.err.contains(cause), "{}", ran.err);
    }
    assert!(desk.run("resolve run.jsonl absent --reject no").err.contains("no record with the id `absent`"));
    assert_eq!(desk.read("run.jsonl"), before);

    desk.write("answer.json", &RIGHT.replace("9.00", "19.00"));
    assert!(desk.run("resolve run.jsonl inbox/x.txt answer.json").err.contains("overruled: ungrounded /total"));
    assert_eq!(desk.run("resolve run.jsonl inbox/broken.pdf answer.json").status, 0);
    assert_eq!(record(&desk, "inbox/x.txt").review.unwrap().decision, Decision::Accepted);
    assert_eq!(desk.run(EXTRACT).status, 0);
}

#[test]
fn a_run_keeps_its_task_and_a_released_one_is_given_it() {
    let desk = Desk::new(&[]);
    desk.write(
        "own/schema.json",
        r#"{"properties": {"sku": {"type": "string"}, "price": {"type": "number"}}, "required": ["sku"]}"#,
    );
    let rules = "[sources.skus]\nfile = 'skus.csv'\n[fields.sku]\nsource = 'skus'\n[escalation]\nwebhook = 'http://127.0.0.1:9/SECRET'";
    desk.write("own/task.toml", rules);
    desk.write("own/skus.csv", "id\nA1\n");
    desk.write("a.txt", "B2 costs 1.250");
    desk.write("answer.json", r#"{"sku": "B2", "price": "1.250"}"#);
    desk.run("extract --task own --locale de --model none a.txt --out run.jsonl");
    desk.write("released.jsonl", &desk.read("run.jsonl"));
    std::fs::rename(desk.path().join("own"), desk.path().join("moved")).unwrap();

    let ran = desk.run("resolve run.jsonl a.txt answer.json");
    assert!(ran.err.contains("overruled: unknown_reference /sku: \"B2\" is not in the source set"), "{}", ran.err);
    assert_eq!(ran.records()[0].value["price"], 1250);
    let task: String = super::store(&desk).query_row("SELECT body FROM tasks", (), |row| row.get(0)).unwrap();
    assert!(task.contains("A1") && !task.contains("SECRET"), "{task}");
    assert!(desk.run("resolve released.jsonl a.txt answer.json").err.contains("give it with --task or --schema"));
    assert_eq!(desk.run("resolve released.jsonl a.txt answer.json --task moved --locale de").status, 0);
}

#[test]
fn format_1_of_a_decision_and_of_a_kept_task_opens() {
    let desk = Desk::new(&[]);
    desk.write("run.jsonl", include_str!("../../data/formats/reviewed-1.jsonl"));
    desk.write(".run.jsonl.kept/tasks/0a1b.json", include_str!("../../data/formats/kept-task-1.json"));
    assert_eq!(record(&desk, "a.txt").review.unwrap().overruled[0].rule, "ungrounded");
    desk.write("answer.json", r#"{"sku": "A1", "price": "1.250"}"#);
    assert_eq!(desk.run("resolve run.jsonl a.txt answer.json --replace").records()[0].value["price"], 1250);
}

#[test]
fn reviewers_and_a_running_batch_lose_nothing() {
    let (small, gate) = (clerk(), Arc::new(Mutex::new(())));
    let held = gate.clone();
    let slow = Mock::start(Api::Compatible, move |_| {
        drop(held.lock());
        Reply::text(RIGHT)
    });
    let desk = Desk::new(&[("small", &small), ("slow", &slow)]);
    (0..12).for_each(|number| desk.write(&format!("inbox/{number:02}.txt"), &receipt(&format!("x{number}"))));
    desk.run(EXTRACT);

    let closed = gate.lock().unwrap();
    let mut batch = Daemon::start(&mut desk.command(&EXTRACT.replace("small", "slow")));
    wait_until(|| !slow.requests().is_empty());
    std::thread::scope(|scope| {
        for number in 0..8 {
            let desk = &desk;
            scope.spawn(move || {
                assert_eq!(desk.run(&format!("resolve run.jsonl inbox/{number:02}.txt --reject no")).status, 0)
            });
        }
    });
    drop(closed);
    assert_eq!(batch.exit_status(), Some(1));
    let expected: Vec<_> =
        (0..12).map(|n| format!("inbox/{n:02}.txt {}", if n < 8 { "rejected" } else { "ok" })).collect();
    assert_eq!(endings(&desk), expected);
}

#[test]
fn the_csv_can_be_written_for_excel() {
    let desk = Desk::new(&[]);
    desk.write("run.jsonl", include_str!("../../data/formats/reviewed-1.jsonl"));
    let export = |flags: &str| desk.run(format!("export run.jsonl {flags}").trim()).out;
    assert_eq!(export("").lines().nth(2), Some("a.txt,accepted,B.2,7.5,2.5,first_pass,,"));
    assert!(
        export("--excel de")
            .starts_with("\u{feff}id;status;sku;price;rows.amount;path;model;violations\na.txt;accepted;B.2;7,5;5;")
    );
    assert!(export("--excel en-US").starts_with("\u{feff}id,status,"));
    let rows = export("--row-per-document --separator tab");
    assert_eq!(
        rows.lines().skip(1).collect::<Vec<_>>(),
        ["a.txt\taccepted\tB.2\t7.5\t\"[{\"\"amount\"\":5},{\"\"amount\"\":2.5}]\"\tfirst_pass\t\t"]
    );
}
