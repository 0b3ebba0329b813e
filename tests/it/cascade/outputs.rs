//! The run's own files: what they may replace, and what happens when they cannot be written.

use std::fs;
use std::sync::{Arc, OnceLock};

use super::command::{finish, on_a_small_disk};
use crate::orders::{EXTRACT, accepted, always_right, desk, number_in, order, right_answer, write_rows};
use crate::remote::mock::{Api, Mock};

#[test]
fn the_csv_replaces_no_input() {
    let small = always_right();
    let desk = desk(&small, "");
    write_rows(&desk, [1]);
    desk.write("inbox/orders.csv", &format!("text\n{}\n", order(2)));
    for line in [
        "rows.csv --csv ./rows.csv",
        "inbox --csv inbox/orders.csv",
        "inbox --csv order.json",
        "inbox --csv receipt.txt",
        "inbox --csv run.jsonl",
    ] {
        let ran = desk.run(&format!("{EXTRACT} {line}"));
        assert!(ran.status == 2 && ran.err.contains("would overwrite"), "{line}: {}", ran.err);
    }
    assert!(small.requests().is_empty() && !desk.path().join("run.jsonl").exists());
    for _ in 0..2 {
        assert_eq!(desk.run(&format!("{EXTRACT} inbox --csv inbox/export.csv")).status, 0);
    }
    assert_eq!(desk.run("export run.jsonl --out inbox/orders.csv").status, 2);
}

#[cfg(unix)]
#[test]
fn a_csv_that_cannot_be_written_leaves_the_earlier_one() {
    let small = always_right();
    let desk = desk(&small, "");
    write_rows(&desk, 0..40);
    desk.run(&format!("{EXTRACT} rows.csv --csv run.csv"));
    let (before, files) = (desk.read("run.csv"), fs::read_dir(desk.path()).unwrap().count());
    let ran = finish(&mut on_a_small_disk(&desk.command("export run.jsonl --out run.csv"), 1));
    assert_eq!((ran.status, desk.read("run.csv"), fs::read_dir(desk.path()).unwrap().count()), (2, before, files));
}

#[test]
fn an_editor_that_saves_over_the_run_file_costs_nothing() {
    for saves_in_place in [false, true] {
        let folder = Arc::new(OnceLock::<std::path::PathBuf>::new());
        let known = folder.clone();
        let small = Mock::start(Api::Compatible, move |request| {
            if number_in(request) == 3 {
                let (run, copy) = (known.get().unwrap().join("run.jsonl"), known.get().unwrap().join("copy"));
                fs::write(if saves_in_place { &run } else { &copy }, "").unwrap();
                fs::rename(copy, run).ok();
            }
            right_answer(request)
        });
        let desk = desk(&small, "concurrency = 1");
        folder.set(desk.path().into()).unwrap();
        write_rows(&desk, 0..6);
        assert_eq!(desk.run(&format!("{EXTRACT} rows.csv")).status, 0);
        assert_eq!(desk.read("run.jsonl").lines().count(), 6);
        assert_eq!((accepted(&desk), small.requests().len()), ((0..6).collect(), 6));
    }
}

#[cfg(unix)]
#[test]
fn no_call_is_made_without_room_for_its_answer() {
    let small = Mock::start(Api::Compatible, |request| {
        crate::remote::mock::Reply::text(format!("{} {{\"number\": {}}}", "Well. ".repeat(200), number_in(request)))
    });
    let desk = desk(&small, "");
    write_rows(&desk, 0..40);
    let line = format!("{EXTRACT} rows.csv");
    for (blocks, calls) in [(2, 0..=0), (600, 1..=39)] {
        let ran = finish(&mut on_a_small_disk(&desk.command(&line), blocks));
        assert!(ran.status == 2 && ran.err.contains("free some space"), "{}", ran.err);
        assert!(calls.contains(&small.requests().len()), "{}", small.requests().len());
    }
    assert_eq!((desk.run(&line).status, small.requests().len()), (0, 40));
}
