//! One record for each document, however it is named and whatever happens to its neighbours.

use std::fs;

use super::command::{Desk, finish};
use crate::orders::{EXTRACT, accepted, always_right, desk, order, write_rows};

#[track_caller]
fn extract(desk: &Desk, inputs: &str) {
    let ran = desk.run(&format!("{EXTRACT} {inputs}"));
    assert_eq!(ran.status, 0, "{}", ran.err);
}

fn ids(desk: &Desk) -> Vec<String> {
    let mut ids: Vec<_> = desk.current().into_iter().map(|record| record.id).collect();
    ids.sort();
    ids
}

#[test]
fn two_files_may_use_one_id_and_each_replaces_only_its_own() {
    let small = always_right();
    let desk = desk(&small, "");
    let month = |name, number| desk.write(name, &format!("id,text\n1,{}\n", order(number)));
    month("jan.csv", 1);
    month("feb.csv", 2);
    for inputs in ["jan.csv", "feb.csv", "feb.csv jan.csv", "feb.csv"] {
        extract(&desk, inputs);
    }
    assert_eq!((accepted(&desk), ids(&desk), small.requests().len()), (vec![1, 2], vec!["1".into(), "1#2".into()], 2));
    month("feb.csv", 3);
    extract(&desk, "feb.csv");
    assert_eq!(accepted(&desk), [1, 3]);
}

#[test]
fn a_folder_is_the_same_by_any_path() {
    let small = always_right();
    let desk = desk(&small, "");
    desk.write("inbox/a.txt", &order(1));
    desk.write("inbox/rows.csv", &format!("text\n{}\n{}\n", order(2), order(3)));
    let absolute = desk.path().join("inbox").display().to_string();
    for inputs in ["inbox", &absolute, &format!("{absolute} inbox/../inbox")] {
        extract(&desk, inputs);
    }
    assert_eq!((accepted(&desk), small.requests().len()), (vec![1, 2, 3], 3));
    desk.write("inbox/a.txt", &order(4));
    desk.write("inbox/rows.csv", &format!("text\n{}\n{}\n", order(5), order(3)));
    extract(&desk, &absolute);
    assert_eq!(accepted(&desk), [1, 2, 3, 4, 5]);
    extract(&desk, "inbox");
    assert_eq!((ids(&desk).len(), small.requests().len()), (5, 5));
}

#[test]
fn records_without_a_source_are_found_by_any_path_too() {
    let small = always_right();
    let desk = desk(&small, "");
    desk.write("a.txt", &order(9));
    write_rows(&desk, 1..4);
    desk.write("run.jsonl", &desk.run("extract --schema order.json --model small a.txt rows.csv").out);
    write_rows(&desk, 2..4);
    extract(&desk, &format!("{0}/a.txt {0}/rows.csv", desk.path().display()));
    assert_eq!((accepted(&desk), small.requests().len()), (vec![1, 2, 3, 9], 4));
}

#[test]
fn a_file_that_has_moved_keeps_its_record_and_other_content_gets_its_own() {
    let small = always_right();
    let desk = desk(&small, "");
    let from = |folder| {
        let mut command = desk.command("extract --schema ../order.json --model small --out ../run.jsonl a.txt");
        finish(command.current_dir(desk.path().join(folder)).env("RIGHTSHAPE_MODELS", "../models.toml"));
        accepted(&desk)
    };
    desk.write("old/a.txt", &order(1));
    assert_eq!(from("old"), [1]);
    fs::rename(desk.path().join("old"), desk.path().join("new")).unwrap();
    assert_eq!((from("new"), small.requests().len()), (vec![1], 1));
    desk.write("new/a.txt", &order(2));
    assert_eq!(from("new"), [1, 2]);
    desk.write("other/a.txt", &order(3));
    assert_eq!(from("other"), [1, 2, 3]);
    assert_eq!(desk.current()[0].source.as_ref().unwrap().file, "new/a.txt");
}

#[test]
fn a_run_file_that_has_moved_still_knows_its_documents() {
    let small = always_right();
    let desk = desk(&small, "");
    let write = |from: u64| {
        desk.write("inbox/a.txt", &order(from));
        desk.write("inbox/named.csv", &format!("id,text\n1,{}\n", order(from + 1)));
        desk.write("inbox/rows.csv", &format!("text\n{}\n", order(from + 2)));
    };
    write(1);
    extract(&desk, "inbox");
    desk.write("out/run.jsonl", &desk.read("run.jsonl"));
    write(4);
    desk.run("extract --schema order.json --model small inbox --out out/run.jsonl");
    desk.write("run.jsonl", &desk.read("out/run.jsonl"));
    // Only the row with an id of its own has a next version.
    assert_eq!(accepted(&desk), [1, 3, 4, 5, 6]);
}

#[test]
fn eval_finds_records_by_their_text_and_replaces_no_other_files() {
    let small = always_right();
    let desk = desk(&small, "");
    desk.write("jan.csv", &format!("id,text\nrows.csv#1,{}\n", order(9)));
    extract(&desk, "jan.csv");
    for (from, path) in [(1, "rows.csv".into()), (1, desk.path().join("rows.csv")), (2, "rows.csv".into())] {
        write_rows(&desk, from..4);
        desk.run(&format!("eval --schema order.json --model small --out run.jsonl {}", path.display()));
    }
    assert_eq!((accepted(&desk), small.requests().len()), (vec![1, 2, 3, 9], 4));
}

#[test]
fn a_folder_that_comes_late_leaves_no_failure_behind() {
    let small = always_right();
    let desk = desk(&small, "");
    desk.write("a.txt", &order(1));
    assert_eq!(desk.run(&format!("{EXTRACT} a.txt late")).status, 1);
    desk.write("late/b.txt", &order(2));
    extract(&desk, "a.txt late");
    assert_eq!(ids(&desk), ["a.txt", "late/b.txt"]);
}

#[test]
fn rows_without_ids_keep_their_records_when_others_come_and_go() {
    let small = always_right();
    let desk = desk(&small, "");
    for (rows, current, calls) in [
        (vec![1, 2, 2, 3, 4], vec![1, 2, 2, 3, 4], 5),
        (vec![2, 2, 3, 4], vec![1, 2, 2, 3, 4], 5),
        // An edited row is another document.
        (vec![2, 2, 5, 4], vec![1, 2, 2, 3, 4, 5], 6),
        (vec![2, 6, 2, 5, 4], vec![1, 2, 2, 3, 4, 5, 6], 7),
        (vec![4, 5, 2, 6, 2], vec![1, 2, 2, 3, 4, 5, 6], 7),
        (vec![3, 2, 2, 2, 1], vec![1, 2, 2, 2, 3, 4, 5, 6], 8),
    ] {
        write_rows(&desk, rows.clone());
        extract(&desk, "rows.csv");
        assert_eq!((accepted(&desk), small.requests().len()), (current, calls), "{rows:?}");
    }
}

#[test]
fn any_change_of_rows_pays_only_for_new_ones_and_doubles_none() {
    let small = always_right();
    let desk = desk(&small, "");
    let (mut random, mut rows, mut made) = (fastrand::Rng::with_seed(13), vec![0], 1);
    for _ in 0..40 {
        for _ in 0..random.usize(1..4) {
            match random.usize(..4) {
                0 if rows.len() > 1 => drop(rows.remove(random.usize(..rows.len()))),
                1 => random.shuffle(&mut rows),
                _ => {
                    rows.insert(random.usize(..=rows.len()), made);
                    made += 1;
                }
            }
        }
        write_rows(&desk, rows.clone());
        extract(&desk, "rows.csv");
        let current = accepted(&desk);
        assert!(rows.iter().all(|row| current.contains(row)) && current.is_sorted_by(|a, b| a < b), "{current:?}");
    }
    let mut asked: Vec<_> = small.requests().iter().map(crate::orders::number_in).collect();
    asked.sort_unstable();
    assert!(asked.is_sorted_by(|a, b| a < b), "{asked:?}");
}

#[test]
fn documents_from_standard_input_do_not_replace_each_other() {
    let small = always_right();
    let desk = desk(&small, "");
    for number in [1, 2, 1] {
        desk.write("piped", &order(number));
        finish(desk.command(&format!("{EXTRACT} -")).stdin(fs::File::open(desk.path().join("piped")).unwrap()));
    }
    assert_eq!((accepted(&desk), small.requests().len()), (vec![1, 2], 2));
}

#[test]
fn records_stay_while_their_share_is_away() {
    let small = always_right();
    let desk = desk(&small, "");
    (1..=4).for_each(|number| desk.write(&format!("share/{number}.txt"), &order(number)));
    desk.write("share/more/5.txt", &order(5));
    desk.write("list.csv", "id,file\nfirst,share/1.txt\n,share/2.txt\n");
    let inputs = "list.csv share/3.txt share/more";
    extract(&desk, inputs);
    let before = desk.read("run.jsonl");

    fs::rename(desk.path().join("share"), desk.path().join("away")).unwrap();
    let ran = desk.run(&format!("{EXTRACT} {inputs}"));
    assert_eq!((ran.err.matches("warning: ").count(), desk.read("run.jsonl")), (4, before), "{}", ran.err);
    fs::rename(desk.path().join("away"), desk.path().join("share")).unwrap();
    extract(&desk, inputs);
    assert_eq!(small.requests().len(), 4);

    desk.write("share/3.txt", "");
    assert_eq!((desk.run(&format!("{EXTRACT} {inputs}")).status, accepted(&desk)), (1, vec![1, 2, 3, 5]));
}

#[test]
fn a_scan_that_needs_a_missing_program_takes_no_records_place() {
    let small = always_right();
    let desk = desk(&small, "");
    desk.write("scan", &order(1));
    extract(&desk, "scan");
    fs::write(desk.path().join("scan"), include_bytes!("../../data/documents/scan.png")).unwrap();
    let ran = finish(desk.command(&format!("{EXTRACT} scan --ocr tesseract")).env("PATH", ""));
    assert_eq!((ran.status, ids(&desk)), (1, vec!["scan".into(), "scan#2".into()]), "{}", ran.err);
    assert_eq!(desk.current()[0].value["number"], 1);
}

#[test]
fn a_cell_that_reads_text_is_no_header() {
    let desk = Desk::new(&[]);
    for (rows, documents) in [
        ("content,kind\none,pdf\ntwo,text\nthree,pdf\n", Some(3)),
        ("id,body,kind\n1,one,text\n2,two,file\n", Some(2)),
        ("content\none\ntext\nthree\n", Some(3)),
        ("Exported by;Finance\n;\nname;text\na;one\n", Some(1)),
        ("Document\n\nname,text\na,one\n", Some(1)),
        ("From;May\nTo;June\nid;text\na;one\n", Some(1)),
        ("name,kind\none,text\ntwo,pdf\n", None),
        ("name,kind\none,\ntwo,text\n", None),
        ("id,kind,note\na,text,one\nb,pdf,two\n", None),
        ("name,kind\none,pdf\ntwo,text\nthree,pdf\n", None),
        ("note\none\ntwo\ntext\nthree\n", None),
    ] {
        desk.write("rows.csv", rows);
        let ran = desk.run("text --json rows.csv");
        let found = (!ran.err.contains("no column is named `text`")).then_some(ran.out.lines().count());
        assert_eq!(found, documents, "{rows}{}", ran.err);
    }
}
