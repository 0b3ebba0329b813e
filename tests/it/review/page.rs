//! The review page, in a real browser.

use rightshape::cascade::{Decision, RunFile};
use rightshape::lint::Violation;
use serde_json::json;

use super::{clerk, receipt, record};
use crate::cascade::command::Desk;
use crate::serve::{Daemon, clients};

/// A PDF of one page, with a line of `text` on each line.
pub fn pdf(text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("({line}) Tj 0 -24 Td ")).collect();
    let content = format!("BT /F 16 Tf 60 760 Td {lines}ET");
    let font = "<</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>";
    let objects = [
        "<</Type /Catalog /Pages 2 0 R>>".to_owned(),
        "<</Type /Pages /Kids [3 0 R] /Count 1>>".to_owned(),
        format!("<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources {font} /Contents 4 0 R>>"),
        format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
    ];
    let body: String =
        objects.iter().zip(1..).map(|(object, number)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n")
}

#[test]
fn a_clerk_goes_through_a_run() {
    let Some((python, browser)) = clients::browser() else { return };
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    desk.write("models.toml", &(desk.read("models.toml") + "concurrency = 1\n"));
    desk.write("inbox/a.pdf", &pdf(&receipt("x")));
    let row = |id: &str, mark: &str| format!("{}\n", json!({"id": id, "text": receipt(mark)}));
    let rows: String =
        (0..50).map(|number| row(&format!("r{number:02}"), &format!("x{number} <b><img src=x>"))).collect();
    desk.write("inbox/rows.jsonl", &(row("good", "1") + &rows));
    desk.run("extract --task receipt --model small inbox --out run.jsonl --csv run.csv");
    let mut doubted = record(&desk, "r00");
    doubted.violations = vec![Violation::new("low_confidence", "/total", "a second reading gives 9")];
    doubted.fields.get_mut("/total").unwrap().readings = vec![json!(19), json!(9)];
    RunFile::open(desk.path().join("run.jsonl")).unwrap().append(&doubted).unwrap();
    desk.run("report run.jsonl inbox --html report.html --flagship-cost 0.02");

    let mut server =
        Daemon::start(&mut desk.command("review run.jsonl inbox --listen 127.0.0.1:0 --api-key sesame --by clerk"));
    let url = server.says("listening on ");
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let queue = || client.get(format!("{url}/review/queue"));
    assert_eq!(queue().send().unwrap().status(), 401);
    assert_eq!(queue().bearer_auth("sesame").header("sec-fetch-site", "cross-site").send().unwrap().status(), 403);
    clients::run(&python, "review.py", &url, &[&browser, desk.path()]);
    server.signal("TERM");
    assert_eq!(server.exit_status(), Some(0));

    let decided = |id| {
        let record = record(&desk, id);
        let review = record.review.unwrap();
        (review.by, review.decision, record.value["total"].as_f64(), review.overruled.len())
    };
    for id in ["inbox/a.pdf", "r00", "r03", "r48"] {
        assert_eq!(decided(id), ("clerk".into(), Decision::Corrected, Some(9.0), 0), "{id}");
    }
    assert_eq!(decided("r01"), ("clerk".into(), Decision::Corrected, Some(8.88), 1));
    assert_eq!(decided("r49"), ("second".into(), Decision::Accepted, Some(19.0), 1));
    assert_eq!(decided("good"), ("clerk".into(), Decision::Accepted, Some(9.0), 0));
    assert_eq!(record(&desk, "inbox/a.pdf").fields["/total"].boxes.len(), 1);
    let csv = desk.read("run.csv");
    assert_eq!((csv.matches(",accepted,").count(), csv.matches("rejected: not ours").count()), (51, 1));
}
