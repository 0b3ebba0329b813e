//! Runs that earlier releases made. `run-af5d9ea` is a folder in which that commit's binary ran `extract`, `resolve`
//! and `serve`, and was killed under `--watch` with two paid drafts in its journal and two scans of one name waiting.

use std::path::Path;
use std::time::Duration;

use rightshape::cascade::RunFile;
use serde_json::json;

use super::{BILLS, copy_folder, endings, record, store};
use crate::cascade::command::Desk;
use crate::serve::Daemon;

const ENDINGS: [&str; 6] =
    ["inbox/a.txt ok", "inbox/b.txt ok", "inbox/box.mbox#1 ok", "inbox/box.mbox#2 rejected", "inbox/c.txt ok", "r6 ok"];

fn released() -> Desk {
    let desk = Desk::new(&[]);
    copy_folder(Path::new("tests/data/formats/run-af5d9ea"), desk.path());
    desk
}

/// Checks that the store has all that the journal had.
fn assert_is_paid_up(desk: &Desk) {
    let run = RunFile::open(desk.path().join("run.jsonl")).unwrap();
    let draft = run.recall("6f750909ad716dcd2ce5359152a25079124fcb7a7b8fc938bf1d263eabecb51f").unwrap();
    assert!(draft.unwrap().contains("777") && !desk.path().join(".run.jsonl.journal").exists());
    let committed = "SELECT body ->> 'committed' FROM notes WHERE name = 'ledger'";
    assert!((store(desk).query_row(committed, (), |row| row.get::<_, f64>(0)).unwrap() - 0.12994).abs() < 1e-9);
}

#[test]
fn a_run_of_the_last_release_is_taken_in_whole() {
    let desk = released();
    let lines = desk.read("run.jsonl");
    // It needs no task, and its CSV follows although the copy has another time.
    assert_eq!(desk.run("resolve run.jsonl inbox/b.txt --undo").err, "");
    assert!(desk.read("run.csv").contains("inbox/b.txt,failed") && desk.read("run.jsonl").starts_with(&lines));
    assert!(desk.run("resolve run.jsonl inbox/c.txt --undo").err.contains("no decision to undo"));
    assert!(
        desk.run("resolve run.jsonl inbox/b.txt --set /total=2.5 --set /bill_number=B-1")
            .err
            .contains("as `inbox/a.txt`")
    );
    desk.run("resolve run.jsonl inbox/b.txt --set /bill_number=B-2");
    assert_is_paid_up(&desk);

    let ran = desk.run(&BILLS.replace("inbox", "inbox scanner"));
    assert!(ran.err.contains("8 documents (6 done before)"), "{}", ran.err);
    assert_eq!(endings(&desk), [&ENDINGS[..], &["scanner/scan.txt ok", "scanner/scan.txt#2 ok"]].concat());
    assert_eq!(record(&desk, "scanner/scan.txt").value["bill_number"], "B-7");
    assert_eq!(std::fs::read_dir(desk.path().join(".run.jsonl.kept/waiting")).unwrap().count(), 0);
}

#[test]
fn a_kill_while_a_run_is_taken_in_loses_nothing() {
    let line = |desk: &Desk| desk.read("run.jsonl").lines().next().unwrap().to_owned() + "\n";
    let desk = released();
    let more: String =
        (0..1500).map(|number| line(&desk).replacen("inbox/a.txt", &format!("old/{number}"), 1)).collect();
    let lines = more + &desk.read("run.jsonl");
    desk.write("run.jsonl", &lines);
    // Each process gets a little further than the last.
    let mut kills = 0;
    loop {
        let mut process = Daemon::start(&mut desk.command("export run.jsonl --out all.jsonl"));
        std::thread::sleep(Duration::from_millis(2) * 3_u32.pow(kills) / 2_u32.pow(kills));
        if !process.is_running() {
            assert_eq!(process.exit_status(), Some(0));
            break;
        }
        kills += 1;
    }
    assert!(kills > 3 && desk.read("run.jsonl") == lines);
    assert_eq!(desk.read("all.jsonl").lines().count(), 1506);
    assert_eq!(desk.run("resolve run.jsonl inbox/box.mbox#2 --undo").records()[0].value["total"], 5.5);
    assert_is_paid_up(&desk);
}

#[test]
fn a_run_of_the_first_release_is_taken_in_and_finds_its_renamed_file() {
    let desk = Desk::new(&[]);
    desk.write("run.jsonl", include_str!("../../data/formats/run-1-default-model.jsonl"));
    desk.write(".run.jsonl.journal", include_str!("../../data/documents/journal-v1.jsonl"));
    desk.write("inbox/renamed.txt", crate::serve::RECEIPT);
    assert_eq!(desk.run("resolve run.jsonl receipt.txt --reject private").status, 0);
    desk.run("extract --task receipt --model none inbox --out run.jsonl");
    assert_eq!(endings(&desk), ["receipt.txt rejected"]);
    assert_eq!(desk.run("resolve run.jsonl receipt.txt --undo").records()[0].value["total"], 21.4);
    assert!(RunFile::open(desk.path().join("run.jsonl")).unwrap().recall("old").unwrap().is_some());
}

#[test]
fn the_rows_of_a_folder_of_corrections_become_decisions_once() {
    for flags in ["", " --out served.jsonl"] {
        let desk = released();
        let (rows, client) =
            (desk.read("corrections/bill.jsonl"), reqwest::blocking::Client::builder().no_proxy().build().unwrap());
        for (total, text, examples) in
            [(1.5, "Bill number: B-9\nOwed 1.50\n", 2), (8.5, "Bill number: B-9\nOwed 9.50\n", 2)]
        {
            let mut server = Daemon::start(
                &mut desk.command(&format!("serve --task bill --model none --listen 127.0.0.1:0{flags}")),
            );
            let body = json!({"text": text, "expected": {"bill_number": "B-9", "total": total}});
            let saved = client.post(server.says("listening on ") + "/v1/examples").json(&body).send().unwrap();
            assert_eq!(saved.json::<serde_json::Value>().unwrap()["examples"], examples);
            assert_eq!(desk.read("corrections/bill.jsonl").starts_with(&rows), total == 1.5);
        }
        assert!(desk.read("corrections/bill.jsonl").contains("\"total\":8.5"));
    }
}

#[test]
fn format_1_of_the_store_opens_and_a_later_one_is_refused() {
    let desk = Desk::new(&[]);
    copy_folder(Path::new("tests/data/formats/store-1"), desk.path());
    // Only the store has the task, the text and the way back.
    assert_eq!(desk.run("resolve run.jsonl a.txt --set /total=1.5").err, "");
    let undone =
        [(); 2].map(|()| desk.run("resolve run.jsonl a.txt --undo").records().remove(0).value["total"].clone());
    assert_eq!(undone, [json!(9), json!(1.5)]);
    store(&desk).execute_batch("PRAGMA user_version = 2").unwrap();
    assert!(desk.run("export run.jsonl").err.contains("from a newer release"));
}
