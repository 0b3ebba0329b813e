use std::path::{Path, PathBuf};
use std::{fs, thread};

use rightshape::cascade::{Record, RunFile};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::fixture;

/// An accepted record.
pub fn record(id: &str, value: Value) -> Record {
    let mut record = RunFile::read(fixture("run-v1.jsonl")).unwrap().next().unwrap().unwrap();
    (record.id, record.value) = (id.into(), value);
    record
}

pub fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.jsonl");
    (folder, path)
}

fn current(path: &Path) -> Vec<String> {
    RunFile::read(path).unwrap().map(Result::unwrap).map(|record| format!("{}={}", record.id, record.value)).collect()
}

#[test]
fn the_last_record_for_an_id_is_current() {
    let (_folder, path) = scratch();
    let run = RunFile::open(&path).unwrap();
    for (id, value) in [("a", 1), ("b", 2), ("a", 3)] {
        run.append(&record(id, json!(value))).unwrap();
        assert_eq!(run.current(id).unwrap().unwrap().value, value);
    }
    assert_eq!(current(&path), ["b=2", "a=3"]);
    drop(run);
    let run = RunFile::open(&path).unwrap();
    assert_eq!(run.current("a").unwrap(), Some(record("a", json!(3))));
    assert_eq!(run.current("c").unwrap(), None);
}

#[test]
fn a_file_torn_at_any_byte_is_mended() {
    let line = |id| serde_json::to_string(&record(id, json!("é"))).unwrap() + "\n";
    let whole = (line("a") + &line("b")).into_bytes();
    let ends = [line("a").len() - 1, whole.len() - 1];
    for length in
        (0..=whole.len()).filter(|length| length % 97 == 0 || ends.iter().any(|end| end.abs_diff(*length) < 4))
    {
        let (_folder, path) = scratch();
        fs::write(&path, &whole[..length]).unwrap();
        let kept = ends.iter().filter(|&&end| end <= length).count();
        assert_eq!(current(&path).len(), kept);
        RunFile::open(&path).unwrap().append(&record("c", json!("é"))).unwrap();
        let expected: String = ["a", "b"][..kept].iter().chain(&["c"]).map(|id| line(id)).collect();
        assert_eq!(fs::read_to_string(&path).unwrap(), expected, "cut at {length}");
    }
}

#[test]
fn a_run_file_that_is_cut_or_edited_gets_its_lines_back_and_loses_none() {
    let (_folder, path) = scratch();
    let line = |id, value| serde_json::to_string(&record(id, json!(value))).unwrap() + "\n";
    let run = RunFile::open(&path).unwrap();
    ["a", "b", "c"].into_iter().for_each(|id| run.append(&record(id, json!(1))).unwrap());
    drop(run);
    let whole = fs::read_to_string(&path).unwrap();
    for damaged in
        [whole[..whole.len() / 2].to_owned(), String::new(), line("a", 1) + &line("c", 1), whole.clone() + "\0\0"]
    {
        fs::write(&path, damaged).unwrap();
        drop(RunFile::open(&path).unwrap());
        assert_eq!(fs::read_to_string(&path).unwrap(), whole);
    }
    fs::write(&path, line("a", 1) + &line("b", 22)).unwrap();
    assert_eq!(current(&path), ["a=1", "c=1", "b=22"]);
    fs::write(&path, fs::read_to_string(&path).unwrap() + &line("d", 4)).unwrap();
    assert_eq!(current(&path), ["a=1", "c=1", "b=22", "d=4"]);
}

#[test]
fn a_run_whose_file_is_deleted_or_replaced_is_set_aside() {
    let (folder, path) = scratch();
    RunFile::open(&path).unwrap().append(&record("a", json!(1))).unwrap();
    fs::remove_file(&path).unwrap();
    RunFile::open(&path).unwrap().append(&record("b", json!(2))).unwrap();
    assert_eq!(current(&path), ["b=2"]);
    fs::write(&path, serde_json::to_string(&record("c", json!(3))).unwrap()).unwrap();
    assert_eq!(current(&path), ["c=3"]);
    let kept = fs::read_dir(folder.path().join(".run.jsonl.kept")).unwrap().map(|entry| entry.unwrap().path());
    let mut aside: Vec<_> = kept.filter(|path| path.extension().is_some_and(|end| end == "jsonl")).collect();
    aside.sort();
    assert_eq!(aside.iter().flat_map(|path| current(path)).collect::<Vec<_>>(), ["a=1", "b=2"]);
}

#[test]
fn another_kind_of_file_is_refused_untouched() {
    let (_folder, path) = scratch();
    let good = serde_json::to_string(&record("a", json!(1))).unwrap();
    for (content, cause) in [
        ("my notes".to_owned(), "not a run file"),
        ("{\n".into(), "not a run file"),
        (r#"{"id": "a", "text": "an input"}"#.into(), "not a run file"),
        (format!("{good}\nnotes\n{good}\n"), "line 2 is not a record"),
        (good.replace("\"format\":1", "\"format\":2"), "newer release"),
    ] {
        fs::write(&path, &content).unwrap();
        let message = RunFile::open(&path).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("run.jsonl"), "{message}");
        assert_eq!(fs::read_to_string(&path).unwrap(), content);
    }
}

#[test]
fn a_second_run_is_turned_away() {
    let (_folder, path) = scratch();
    let _first = RunFile::open(&path).unwrap();
    assert!(RunFile::open(&path).unwrap_err().to_string().contains("another run is writing"));
}

#[cfg(unix)]
#[test]
fn a_closed_run_opens_again_while_children_start() {
    let (_folder, path) = scratch();
    thread::scope(|scope| {
        let starter = scope.spawn(|| (0..200).all(|_| std::process::Command::new("true").status().unwrap().success()));
        while !starter.is_finished() {
            drop(RunFile::open(&path).unwrap());
        }
        assert!(starter.join().unwrap());
    });
}

#[test]
fn threads_append_whole_records() {
    let (_folder, path) = scratch();
    let run = &RunFile::open(&path).unwrap();
    thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for id in (0..25).map(|index| format!("{thread}-{index}")) {
                    run.append(&record(&id, json!("x".repeat(20_000)))).unwrap();
                    assert_eq!(run.current(&id).unwrap().unwrap().id, id);
                }
            });
        }
    });
    assert_eq!(current(&path).len(), 100);
}

#[test]
fn paid_answers_outlive_a_run_until_one_finishes() {
    let (folder, path) = scratch();
    fs::copy(fixture("journal-v1.jsonl"), folder.path().join(".run.jsonl.journal")).unwrap();
    RunFile::open(&path).unwrap().remember("new", "two\nlines").unwrap();
    let run = RunFile::open(&path).unwrap();
    assert_eq!(run.recall("old").unwrap().unwrap(), "{\"total\": 42.5}");
    assert_eq!(run.recall("new").unwrap().unwrap(), "two\nlines");
    run.finish().unwrap();
    assert_eq!(run.recall("new").unwrap(), None);
    assert!(!folder.path().join(".run.jsonl.journal").exists());
}

#[test]
fn a_run_that_does_not_reach_a_document_leaves_its_answer() {
    let (_folder, path) = scratch();
    RunFile::open(&path).unwrap().remember("on the share", "42").unwrap();
    RunFile::open(&path).unwrap().finish().unwrap();
    assert_eq!(RunFile::open(&path).unwrap().recall("on the share").unwrap().unwrap(), "42");
}

#[cfg(target_os = "linux")]
#[test]
fn a_device_is_only_written_to() {
    let run = RunFile::open("/dev/null").unwrap();
    run.append(&record("a", json!(1))).unwrap();
    assert_eq!(run.current("a").unwrap(), None);
    let error = RunFile::open("/dev/full").unwrap().append(&record("a", json!(1))).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

/// Runs itself again under a limit on file size, which fails a write half way just as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_no_torn_line() {
    if let Some(path) = std::env::var_os("SMALL_RUN_FILE") {
        let run = RunFile::open(path).unwrap();
        run.append(&record("a", json!(1))).unwrap();
        let error = run.append(&record("b", json!("x".repeat(1_000_000)))).unwrap_err();
        assert!(error.to_string().contains("free some space"), "{error}");
        return run.append(&record("c", json!(3))).unwrap();
    }
    let (_folder, path) = scratch();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$0\" a_full_disk_leaves_no_torn_line"]);
    let output = shell.arg(std::env::current_exe().unwrap()).env("SMALL_RUN_FILE", &path).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(current(&path), ["a=1", "c=3"]);
}
