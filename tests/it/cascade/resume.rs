//! Running again with the same `--out`.

use std::sync::mpsc;
use std::time::Duration;

use rightshape::cascade::Path;
use serde_json::json;

use super::command::Desk;
use super::{GOOD, INVENTED, RECEIPT, answering};
use crate::remote::mock::{Api, Mock, Reply};

const RUN: &str = "extract --task receipt --model small --out run.jsonl rows.jsonl";

fn write_rows(desk: &Desk, marks: impl IntoIterator<Item = impl ToString>) {
    let row = |(id, mark): (usize, String)| {
        format!("{}\n", json!({"id": id.to_string(), "text": format!("{RECEIPT}\nMark {mark}.")}))
    };
    desk.write("rows.jsonl", &marks.into_iter().map(|mark| mark.to_string()).enumerate().map(row).collect::<String>());
}

/// Invents a total for documents marked `hard`.
fn small() -> Mock {
    Mock::start(Api::Compatible, |request| {
        Reply::text(if request.prompt().contains("Mark hard") { INVENTED } else { GOOD })
    })
}

#[test]
fn only_what_changed_is_done_again() {
    let (small, other) = (small(), small());
    let desk = Desk::new(&[("small", &small), ("other", &other)]);
    write_rows(&desk, ["a", "hard", "c"]);
    assert_eq!((desk.run(RUN).status, desk.run(RUN).status, small.requests().len()), (1, 1, 3));
    write_rows(&desk, ["a", "b", "c"]);
    assert_eq!((desk.run(RUN).status, small.requests().len()), (0, 4));
    assert_eq!((desk.run(&format!("{RUN} --locale de --csv run.csv")).status, small.requests().len()), (0, 7));
    assert_eq!((desk.run(&RUN.replace("small", "other --locale de")).status, other.requests().len()), (0, 3));
    assert_eq!((desk.current().len(), desk.read("run.csv").lines().count()), (3, 4));
}

#[test]
fn an_outage_is_tried_again_without_a_new_draft() {
    let (small, big) =
        (small(), Mock::scripted(Api::Compatible, [Reply::error(503, "server_error", "down"), Reply::text(GOOD)]));
    let desk = Desk::new(&[("small", &small), ("big", &big)]);
    write_rows(&desk, ["a", "hard"]);
    let statuses = [(); 3].map(|()| desk.run(&format!("{RUN} --escalate-to big")).status);
    assert_eq!((statuses, small.requests().len(), big.requests().len()), ([1, 0, 0], 2, 2));
}

#[test]
fn each_upper_tier_is_paid_once() {
    let (small, big, bigger) = (small(), answering(&[INVENTED]), answering(&[INVENTED]));
    let desk = Desk::new(&[("small", &small), ("big", &big), ("bigger", &bigger)]);
    write_rows(&desk, ["hard"]);
    for upper in ["big", "big", "bigger", "bigger", "big"] {
        assert_eq!(desk.run(&format!("{RUN} --escalate-to {upper}")).status, 1);
    }
    assert_eq!([&small, &big, &bigger].map(|tier| tier.requests().len()), [1, 1, 1]);
}

#[test]
fn a_run_from_inside_the_gap_is_finished_outside_with_no_local_model() {
    let (small, big) = (small(), answering(&[GOOD]));
    let desk = Desk::new(&[("small", &small)]);
    write_rows(&desk, ["hard", "a", "hard", "hard", "hard"]);
    assert_eq!(desk.run(RUN).status, 1);

    // Loading the default model would fail, and a window of one would cap all but the first.
    desk.write("models.toml", &format!("[models.smollm3-3b]\npath = 'absent.gguf'\n{}", big.toml("big")));
    let ran = desk.run("extract --task receipt --escalate-to big --window 1 --out run.jsonl rows.jsonl");
    assert_eq!((ran.status, big.requests().len(), small.requests().len()), (0, 4, 5), "{}", ran.err);
    assert_eq!(
        desk.current().iter().filter(|record| record.path == Path::Escalated && record.attempts.len() == 2).count(),
        4
    );
}

#[test]
fn a_killed_run_repeats_no_paid_call_that_it_had_received() {
    let (arrived, waiting) = mpsc::channel();
    let stalls = std::sync::atomic::AtomicBool::new(true);
    // The first escalation hangs, so the process dies with that document's paid draft in hand and no record of it.
    let big = Mock::start(Api::Compatible, move |_| match stalls.swap(false, std::sync::atomic::Ordering::SeqCst) {
        true => arrived.send(()).map(|()| Reply::text(GOOD).after(Duration::from_secs(3))).unwrap(),
        false => Reply::text(GOOD),
    });
    let small = small();
    let desk = Desk::new(&[("small", &small), ("big", &big)]);
    write_rows(&desk, ["hard"]);
    let line = format!("{RUN} --escalate-to big");
    let mut process = desk.command(&line).stderr(std::process::Stdio::null()).spawn().unwrap();
    waiting.recv().unwrap();
    let second = desk.run(&line);
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!(second.status, 2, "a second run on the same file is refused");

    desk.write("run.jsonl", &(desk.read("run.jsonl") + r#"{"format":1,"id":"0","sta"#));
    write_rows(&desk, ["hard", "a"]);
    assert_eq!(desk.run(&line).status, 0);
    assert_eq!((small.requests().len(), desk.read("run.jsonl").lines().count(), desk.current().len()), (2, 2, 2));
}
