//! `extract --watch`, and what a process that never ends needs.

use std::sync::{Arc, Mutex};

use super::{RIGHT, clerk, endings, invoice, invoices, mailbox, receipt, record};
use crate::cascade::command::{Desk, finish};
use crate::remote::mock::{Api, Mock, Reply};
use crate::serve::{Daemon, skip, wait_until};

pub fn watch(desk: &Desk, task: &str) -> Daemon {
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
        let count = "SELECT count(*) FROM notes WHERE name LIKE 'waiting/%'";
        super::store(&desk).query_row(count, (), |row| row.get::<_, i32>(0)).unwrap()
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
    let line = "extract --task receipt --model none scan.png --out run.jsonl";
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

/// Puts `bytes` at `name`, and waits for the run to have `records`.
fn arrives(desk: &Desk, name: &str, bytes: impl AsRef<[u8]>, records: usize) {
    std::fs::write(desk.path().join(name), bytes).unwrap();
    wait_until(|| desk.current().len() == records);
}

#[test]
fn watched_piles_archives_and_mailboxes_keep_their_documents_when_a_plain_run_finds_others_there() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    let pair = |from: u32| [from, from + 1].map(|number| invoice(&format!("R-{number}"), ""));
    let files = |from| {
        let [one, two] = pair(from + 2);
        let archive = super::places::archive(&[("a.txt", &one), ("b.txt", &two)]);
        [
            ("inbox/scan.txt", pair(from).join("\x0c").into()),
            ("inbox/a.zip", archive),
            ("inbox/box.mbox", mailbox(&pair(from + 4)).into()),
        ]
    };
    let daemon = watch(&desk, "invoice --split");
    files(10).into_iter().zip([2, 4, 6]).for_each(|((name, bytes), records)| arrives(&desk, name, bytes, records));
    assert_eq!(desk.run("resolve run.jsonl inbox/a.zip/b.txt --reject private").status, 0);
    drop(daemon);

    files(20).into_iter().for_each(|(name, bytes)| std::fs::write(desk.path().join(name), bytes).unwrap());
    assert_eq!(desk.run("extract --task invoice --split --model small inbox --out run.jsonl --csv run.csv").status, 0);
    let expected =
        (10..16).chain(20..26).map(|number| format!("R-{number} {}", if number == 13 { "rejected" } else { "ok" }));
    assert_eq!(invoices(&desk), expected.collect::<Vec<_>>());
    assert_eq!((desk.read("run.csv").matches(",accepted,").count(), small.requests().len()), (11, 12));
}

#[test]
fn an_invoice_keeps_its_record_when_another_is_appended_to_its_file() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    let _daemon = watch(&desk, "invoice");
    arrives(&desk, "inbox/day.txt", invoice("R-1", ""), 1);
    arrives(&desk, "inbox/day.txt", invoice("R-1", "") + "\x0c" + &invoice("R-2", ""), 2);
    assert_eq!(endings(&desk), ["inbox/day.txt ok", "inbox/day.txt#2 several_documents"]);
}

#[test]
fn an_unreadable_scan_stays_when_a_pile_takes_its_name() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    let _daemon = watch(&desk, "invoice --split");
    arrives(&desk, "inbox/scan", "%PDF-1.7 and no more", 1);
    arrives(&desk, "inbox/scan", invoice("R-1", "") + "\x0c" + &invoice("R-2", ""), 3);
    assert_eq!(endings(&desk), ["inbox/scan bad_input", "inbox/scan#1 ok", "inbox/scan#2 ok"]);
    wait_until(|| desk.read("run.csv").lines().count() == 4);

    // The run file says the same without its store.
    desk.write("alone.jsonl", &desk.read("run.jsonl"));
    assert_eq!(desk.run("export alone.jsonl").out.lines().count(), 4);
}

#[test]
fn a_plain_run_finishes_the_watched_scans_of_one_name_that_an_outage_stopped() {
    let is_down = Arc::new(std::sync::atomic::AtomicBool::new(true));
    let down = is_down.clone();
    let small = Mock::start(Api::Compatible, move |_| match down.load(std::sync::atomic::Ordering::SeqCst) {
        true => Reply::error(503, "", "down"),
        false => Reply::text(RIGHT),
    });
    let desk = Desk::new(&[("small", &small)]);
    let daemon = watch(&desk, "receipt --outage-wait 0");
    arrives(&desk, "inbox/scan.txt", receipt("1"), 1);
    arrives(&desk, "inbox/scan.txt", receipt("2"), 2);
    drop(daemon);
    let line = "extract --task receipt --model small --outage-wait 0 inbox --out run.jsonl";
    let ran = desk.run(line);
    assert!(ran.status == 1 && ran.err.contains("2 failed"), "{}", ran.err);
    is_down.store(false, std::sync::atomic::Ordering::SeqCst);
    assert_eq!(desk.run(line).status, 0);
    assert_eq!(endings(&desk), ["inbox/scan.txt ok", "inbox/scan.txt#2 ok"]);
}

#[test]
fn a_mailbox_that_grows_is_kept_once_and_adds_a_line_a_message() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    let head = "From a@example.org Thu Jan  1 00:00:00 2031\nFrom: a@example.org\nSubject: Scan\n";
    let part = "Content-Type: application/pdf\nContent-Disposition: attachment; filename=a.pdf";
    let mut mail = format!("{head}{part}\n\n{}\n\n", super::page::pdf(&receipt("x")));
    let mut daemon = watch(&desk, "receipt");
    for number in 1..=4 {
        mail += &mailbox(&[receipt(&number.to_string())]);
        arrives(&desk, "inbox/box.mbox", &mail, number + 1);
    }
    daemon.signal("TERM");
    assert_eq!(daemon.exit_status(), Some(0));
    let copies = |name: &str| {
        let entries = std::fs::read_dir(desk.path().join(".run.jsonl.kept").join(name)).unwrap();
        entries.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!((copies("files"), copies("waiting")), (vec![mail], vec![]));
    assert_eq!(
        (endings(&desk)[0].as_str(), desk.read("run.jsonl").lines().count()),
        ("inbox/box.mbox#1 ungrounded", 5)
    );
}
