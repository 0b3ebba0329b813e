//! A document is its content: its record and its decision outlast what happens to names and files.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use rightshape::cascade::RunFile;
use rightshape::document::Reader;
use rightshape::model::NoModel;
use rightshape::run::{Batch, BatchError};
use rightshape::{Cascade, Task};

use super::page::pdf;
use super::{BILLS, bill, clerk, endings, invoice, invoices, mailbox, record, write_bill_task};
use crate::cascade::command::{Desk, finish};

const EXTRACT: &str = "extract --task invoice --model small inbox --out run.jsonl --csv run.csv";

pub fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn bills(has_a_key: bool) -> Desk {
    let desk = Desk::new(&[]);
    write_bill_task(&desk, &[], has_a_key);
    desk
}

#[test]
fn a_decision_stays_with_its_invoice_when_those_before_it_leave() {
    let pile = |texts: &[String]| texts.join("\x0c");
    for (name, flags, join) in [("box.mbox", "", mailbox as fn(&[String]) -> String), ("pile.txt", " --split", pile)] {
        let small = clerk();
        let desk = Desk::new(&[("small", &small)]);
        let run = |numbers: &[u32]| {
            let texts: Vec<_> = numbers.iter().map(|number| invoice(&format!("R-{number}"), "")).collect();
            desk.write(&format!("inbox/{name}"), &join(&texts));
            desk.run(&format!("{EXTRACT}{flags}"));
        };
        run(&[101, 102, 103]);
        assert_eq!(desk.run(&format!("resolve run.jsonl inbox/{name}#2 --reject private")).status, 0);
        for numbers in [&[102, 103][..], &[104, 103, 102], &[102]] {
            run(numbers);
        }
        assert_eq!(invoices(&desk), ["R-101 ok", "R-102 rejected", "R-103 ok", "R-104 ok"], "{name}");
        assert_eq!(small.requests().len(), 4, "{name}");
    }
}

#[test]
fn next_months_file_under_last_months_name_is_a_new_document() {
    let desk = bills(true);
    desk.write("inbox/bill.txt", &bill(1));
    desk.run(BILLS);
    desk.run("resolve run.jsonl inbox/bill.txt --set /total=9");
    desk.write("inbox/bill.txt", &bill(2));
    let ran = desk.run(BILLS);
    assert!(ran.err.contains("1 new under a known name, whose earlier record stays: inbox/bill.txt#2"), "{}", ran.err);
    let rows = "inbox/bill.txt,accepted,B-1,9,first_pass,,\ninbox/bill.txt#2,accepted,B-2,2.5,first_pass,,\n";
    assert!(desk.read("run.csv").ends_with(rows), "{}", desk.read("run.csv"));
}

#[test]
fn the_next_version_replaces_a_document_but_takes_back_no_correction_unasked() {
    let desk = bills(true);
    let run = |text: &str| {
        desk.write("inbox/a.txt", text);
        desk.run(BILLS).err
    };
    run(&bill(1));
    assert!(run(&bill(1).replace("1.50", "7.50")).contains("1 replaced an earlier version: inbox/a.txt"));
    assert_eq!((desk.current().len(), record(&desk, "inbox/a.txt").value["total"].as_f64()), (1, Some(7.5)));

    desk.run("resolve run.jsonl inbox/a.txt --set /total=8 --by ada");
    run(&bill(1).replace("1.50", "7.50").replace("Leeds", "York"));
    let message = record(&desk, "inbox/a.txt").violations.remove(0).message;
    assert_eq!(message, "ada gave 8 in the earlier version of this document");

    // The earlier version brings its decision back.
    run(&bill(1).replace("1.50", "7.50"));
    assert_eq!((desk.current().len(), record(&desk, "inbox/a.txt").value["total"].as_f64()), (1, Some(8.0)));
}

#[test]
fn a_renamed_file_keeps_its_decision_and_a_copy_gets_it_too() {
    let desk = bills(false);
    desk.write("inbox/a.txt", &bill(1));
    desk.write("inbox/b.txt", &bill(2));
    desk.run(BILLS);
    desk.run("resolve run.jsonl inbox/a.txt --reject private");
    desk.write("inbox/a.txt", &bill(2));
    desk.write("inbox/b.txt", &bill(1));
    desk.run(BILLS);
    assert_eq!(endings(&desk), ["inbox/a.txt rejected", "inbox/b.txt ok"]);
    assert_eq!(record(&desk, "inbox/a.txt").source.unwrap().file, "inbox/b.txt");

    desk.write("inbox/c.txt", &bill(1));
    desk.run(BILLS);
    assert_eq!(endings(&desk)[2], "inbox/c.txt rejected");
}

#[test]
fn a_decision_outlasts_a_run_during_which_its_file_is_copied_again() {
    for (name, whole) in
        [("inbox/a.txt", bill(1)), ("inbox/a.pdf", pdf(&bill(1))), ("inbox/a.mbox", mailbox(&[bill(2), bill(1)]))]
    {
        let desk = bills(true);
        desk.write(name, &whole);
        desk.run(BILLS);
        let id = if name.ends_with("mbox") { format!("{name}#2") } else { name.into() };
        desk.run(&format!("resolve run.jsonl {id} --set /total=9"));
        let (decided, csv) = (record(&desk, &id), desk.read("run.csv"));
        for length in [0, 30, whole.rfind(".50").unwrap()] {
            desk.write(name, &whole[..length]);
            assert_eq!((desk.run(BILLS).status, record(&desk, &id)), (1, decided.clone()), "{name} cut at {length}");
            desk.write(name, &whole);
            assert_eq!((desk.run(BILLS).status, desk.read("run.csv")), (0, csv.clone()), "{name} cut at {length}");
        }
    }
}

#[test]
fn half_a_new_file_gives_way_to_the_whole() {
    for has_a_key in [true, false] {
        let desk = bills(has_a_key);
        for length in [0, 10, bill(12).find("2.50").unwrap(), bill(12).len()] {
            desk.write("inbox/a.txt", &bill(12)[..length]);
            desk.run(BILLS);
        }
        assert_eq!(endings(&desk), ["inbox/a.txt ok"]);
        assert_eq!(record(&desk, "inbox/a.txt").value["total"], 12.5);
    }
}

#[test]
fn a_parser_that_dies_once_costs_no_record() {
    let desk = bills(true);
    desk.write("a.html", &format!("<pre>{}</pre>", bill(1)));
    let (cascade, task) = (Cascade::new(Arc::new(NoModel)), Task::load(desk.path().join("bill")).unwrap());
    let run = RunFile::open(desk.path().join("run.jsonl")).unwrap();
    let outcomes = [Reader::new(), Reader::new().isolate("false", [""; 0]), Reader::new()].map(|reader| {
        let mut found = None;
        let sink = |_, outcome| {
            found = Some(outcome);
            Ok::<_, BatchError>(())
        };
        Batch::new(&cascade, &task).kept_in(&run).read(&reader, &[desk.path().join("a.html")], sink).unwrap();
        found
            .map(|own: rightshape::run::Outcome| (own.record.is_accepted(), own.is_new, own.warning.is_some()))
            .unwrap()
    });
    assert_eq!(outcomes, [(true, true, false), (true, false, true), (true, false, false)]);
}

#[test]
fn an_encoding_that_is_forgotten_once_costs_no_record() {
    let desk = bills(true);
    let latin = |text: String| text.bytes().map(|byte| if byte == b'~' { 0xFC } else { byte }).collect::<Vec<_>>();
    fs::create_dir(desk.path().join("inbox")).unwrap();
    fs::write(desk.path().join("inbox/a.txt"), latin(bill(1) + "M~ller")).unwrap();
    fs::write(desk.path().join("inbox/b.csv"), latin(format!("id,text\n7,\"{}M~ller\"\n", bill(2)))).unwrap();
    let line = format!("{BILLS} --encoding windows-1252");
    desk.run(&line);
    let accepted = desk.current();
    desk.run(BILLS);
    assert!(accepted.len() == 2 && accepted.iter().all(|own| desk.current().contains(own)));
    assert!(desk.run(&line).err.contains("2 documents (2 done before)"));
    assert_eq!(desk.current(), accepted);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_differ_only_in_a_latin_1_letter_are_two() {
    let desk = bills(true);
    fs::create_dir(desk.path().join("inbox")).unwrap();
    for (name, number) in [(b"inbox/M\xfcller.txt", 1), (b"inbox/M\xf6ller.txt", 2)] {
        fs::write(desk.path().join(OsStr::from_bytes(name)), bill(number)).unwrap();
    }
    desk.run(BILLS);
    assert_eq!(endings(&desk), ["inbox/M%F6ller.txt ok", "inbox/M%FCller.txt ok"]);
    // The first is still where it was, so this is a copy and not a move.
    desk.write("inbox/copy.txt", &bill(1));
    assert!(desk.run(BILLS).err.contains("(2 done before)"));
    assert_eq!(endings(&desk)[2], "inbox/copy.txt duplicate");
}

#[test]
fn what_is_stored_is_as_private_as_its_inputs() {
    let open_to_others = |desk: &Desk| {
        let (mut open, mut paths) =
            (0, ["run.jsonl", "run.csv", "run.xlsx", ".run.jsonl.kept"].map(|name| desk.path().join(name)).to_vec());
        while let Some(path) = paths.pop() {
            open |= path.metadata().unwrap().permissions().mode() & 0o077;
            paths.extend(fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        }
        open
    };
    for (private, mode) in [("inbox/b.pdf", 0o600), ("inbox", 0o700)] {
        let desk = bills(true);
        desk.write("inbox/a.txt", &bill(1));
        let run = || [BILLS, "export run.jsonl --out run.xlsx"].map(|line| desk.run(line));
        run();
        // Whatever the umask allows, as for any new file.
        assert_eq!(
            open_to_others(&desk) & 0o044,
            desk.path().join("inbox/a.txt").metadata().unwrap().permissions().mode() & 0o044
        );
        desk.write("inbox/b.pdf", "%PDF-1.7 and no more");
        fs::set_permissions(desk.path().join(private), fs::Permissions::from_mode(mode)).unwrap();
        run();
        assert_eq!(fs::read_dir(desk.path().join(".run.jsonl.kept/files")).unwrap().count(), 1);
        assert_eq!(open_to_others(&desk), 0, "{private}");
    }
}

#[test]
fn a_run_on_a_share_has_no_write_ahead_log_even_after_a_kill_on_the_shares_own_machine() {
    let desk = bills(true);
    desk.write("inbox/a.txt", &bill(1));
    let daemon = crate::serve::Daemon::start(&mut desk.command(&format!("{BILLS} --watch --settle 0")));
    crate::serve::wait_until(|| fs::read(desk.path().join("run.jsonl")).is_ok_and(|lines| !lines.is_empty()));
    drop(daemon);
    // Only the log knows the text.
    fs::remove_file(desk.path().join("inbox/a.txt")).unwrap();
    desk.write("inbox/b.txt", &bill(2));
    for line in [BILLS, "resolve run.jsonl inbox/a.txt --set /total=9"] {
        let ran = finish(desk.command(line).env("RIGHTSHAPE_ON_A_SHARE", "1"));
        assert!(ran.status == 0 && !ran.err.contains("not at hand"), "{}", ran.err);
    }
    let store = desk.path().join(".run.jsonl.kept/store.sqlite");
    // Bytes 18 and 19 of the header are 2 under a write-ahead log.
    assert!(fs::read(&store).unwrap()[18..20] == [1, 1] && !store.with_extension("sqlite-wal").exists());
    assert!(desk.read("run.csv").contains("B-1,9,") && desk.current().len() == 2);
}
