//! `extract --watch`, and what a process that never ends needs.

use std::sync::{Arc, Mutex};

use super::{RIGHT, clerk, endings, invoice, receipt, record};
use crate::cascade::command::{Desk, finish};
use crate::remote::mock::{Api, Mock, Reply};
use crate::serve::{Daemon, skip, wait_until};

fn watch(desk: &Desk, task: &str) -> Daemon {
    std::fs::create_dir_all(desk.path().join("inbox")).unwrap();
    let line = format!("extract --task {task} --model small inbox --out run.jsonl --csv run.csv --watch --settle 0.1");
    let mut daemon = Daemon::start(&mut desk.command(&line));
    daemon.says("watching");
    daemon
}

#[test]
fn new_files_reach_the_csv_and_a_reused_name_is_a_new_document() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    let mut daemon = watch(&desk, "invoice");
    let arrives = |name: &str, text: &str, row: &str| {
        desk.write(name, text);
        wait_until(|| desk.read("run.csv").contains(row));
    };
    desk.write("inbox/later.txt.part", &invoice("R-9", ""));
    arrives("inbox/scan.txt", &invoice("R-1", "smudged"), "scan.txt,failed");
    arrives("inbox/scan.txt", &invoice("R-2", ""), "scan.txt#2,accepted");
    arrives("inbox/again.txt", &invoice("R-2", "reminder"), "as `inbox/scan.txt#2`");
    // A writer that stalls leaves no record of the half.
    arrives("inbox/big.txt", &invoice("R-3", "")[..20], "big.txt,failed");
    arrives("inbox/big.txt", &invoice("R-3", ""), "big.txt,accepted");

    std::fs::rename(desk.path().join("inbox"), desk.path().join("away")).unwrap();
    daemon.says("still watching it");
    std::fs::rename(desk.path().join("away"), desk.path().join("inbox")).unwrap();
    let mut answer = record(&desk, "inbox/scan.txt").candidate.unwrap();
    answer["total"] = 5.into();
    desk.write("answer.json", &answer.to_string());
    assert_eq!(desk.run("resolve run.jsonl inbox/scan.txt answer.json").err, "");
    daemon.signal("TERM");
    assert_eq!(daemon.exit_status(), Some(0));
    assert!(desk.read("run.csv").contains("scan.txt,accepted"));
    assert!(desk.run("examples run.jsonl inbox").out.contains("smudged"));

    let (calls, restarted) = (small.requests().len(), watch(&desk, "invoice"));
    arrives("inbox/scan.txt", &invoice("R-4", ""), "scan.txt#3,accepted");
    assert_eq!(small.requests().len(), calls + 1);
    assert_eq!(endings(&desk).len(), 5);

    // A run without the flag takes no reused name for an edit.
    drop(restarted);
    desk.write("inbox/scan.txt", &invoice("R-5", ""));
    desk.run("extract --task invoice --model small inbox/scan.txt --out run.jsonl");
    assert_eq!((endings(&desk).len(), record(&desk, "inbox/scan.txt#4").is_accepted()), (6, true));
}

#[test]
fn a_file_that_is_written_over_before_its_turn_outlasts_a_kill() {
    let gate = Arc::new(Mutex::new(()));
    let (held, closed) = (gate.clone(), gate.lock().unwrap());
    let slow = Mock::start(Api::Compatible, move |_| {
        drop(held.lock());
        Reply::text(RIGHT)
    });
    let desk = Desk::new(&[("small", &slow)]);
    desk.write("models.toml", &(desk.read("models.toml") + "concurrency = 1\n"));
    let daemon = watch(&desk, "receipt");
    let notes = || {
        let waiting = std::fs::read_dir(desk.path().join(".run.jsonl.kept/waiting")).into_iter().flatten().flatten();
        waiting.filter(|entry| entry.path().extension().is_some_and(|end| end == "json")).count()
    };
    for number in 1..=3 {
        desk.write("inbox/scan.txt", &receipt(&number.to_string()));
        wait_until(|| notes() == number);
    }
    drop((daemon, closed));
    let _daemon = watch(&desk, "receipt");
    wait_until(|| notes() == 0);
    assert_eq!(endings(&desk), ["inbox/scan.txt ok", "inbox/scan.txt#2 ok", "inbox/scan.txt#3 ok"]);
}

#[test]
fn a_resumed_run_reads_no_unchanged_scan_again() {
    if std::process::Command::new("tesseract").arg("--version").output().is_err() {
        return skip("install tesseract");
    }
    let desk = Desk::new(&[]);
    std::fs::copy(crate::documents::fixture("scan.png"), desk.path().join("scan.png")).unwrap();
    let line = "extract --task receipt --model none --ocr tesseract scan.png --out run.jsonl";
    desk.run(line);
    let again = finish(desk.command(line).env("PATH", ""));
    assert!(again.err.contains("1 done before") && !again.err.contains("tesseract"), "{}", again.err);
    assert!(finish(desk.command(&format!("{line} --ocr-language deu")).env("PATH", "")).err.contains("tesseract"));
}

#[test]
fn a_days_spending_outlasts_the_run() {
    let paid = Mock::start(Api::Compatible, |_| Reply::text(RIGHT).usage(0, 100_000));
    let desk = Desk::new(&[("small", &paid)]);
    desk.write("models.toml", &(desk.read("models.toml") + "prices = { input = 1.0, output = 10.0 }\n"));
    for number in 0..3 {
        desk.write(&format!("inbox/{number}"), &receipt(&number.to_string()));
        desk.run("extract --task receipt --model small inbox --out run.jsonl --max-daily-spend 2");
    }
    assert_eq!(endings(&desk), ["inbox/0 ok", "inbox/1 ok", "inbox/2 spend_capped"]);
    assert!(record(&desk, "inbox/2").violations[0].message.starts_with("$2.0000 of today's $2 is spent"));
}
