//! `tune`, run as a user runs it.

use serde_json::{Value, json};

use super::Folder;
use super::commands::assert_ends;
use crate::remote::mock::{Api, Mock, Reply};

/// Twelve slips, and a schema whose one key says nothing.
fn slips(kind: &str, slip: impl Fn(u32) -> (String, Value)) -> Folder {
    let folder = Folder::new();
    folder.write("terse.json", json!({"type": "object", "properties": {"x": {"type": kind}}, "required": ["x"]}));
    let row = |number| json!({"id": number, "text": slip(number).0, "expected": {"x": slip(number).1}});
    folder.rows("slips.jsonl", &(10..22).map(row).collect::<Vec<_>>());
    folder
}

fn parcels() -> Folder {
    slips("string", |number| (format!("Ash{number} writes to Elm{number}"), json!(format!("Elm{number}"))))
}

/// Gives the sender, unless its prompt says `addressee`.
fn clerk() -> Mock {
    Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let name = if prompt.contains("addressee") { "Elm" } else { "Ash" };
        let number = prompt.rsplit_once(" writes to Elm").map_or("", |(_, rest)| &rest[..2]);
        Reply::text(json!({"x": format!("{name}{number}")}))
    })
}

fn with_tiers(folder: &Folder, wording: &str) -> [Mock; 2] {
    let proposer = Mock::scripted(Api::Compatible, [Reply::text(json!({"description": wording, "rule": wording}))]);
    let clerk = clerk();
    let (small, large) = (clerk.toml("small"), proposer.toml("large"));
    folder.write("models.toml", format!("{small}on_site = true\n{large}prices = {{ input = 10, output = 10 }}\n"));
    [clerk, proposer]
}

const TUNE: &str = "tune --schema terse.json --models models.toml --model small --escalate-to large slips.jsonl";

#[test]
fn a_caption_is_found_with_no_model() {
    let folder =
        slips("number", |number| (format!("Crates: 3\nGross weight: {number}.5"), json!(f64::from(number) + 0.5)));
    let ran = folder.run("tune --schema terse.json --model none --out tuned slips.jsonl");
    assert!(ran.out.contains("caption of x: gross weight") && ran.out.contains("Held back"), "{}{}", ran.out, ran.err);
    folder.write("new.txt", "Crates: 4\nGross weight: 80.25");
    let record: Value = folder.run("extract --task tuned --model none new.txt").out.parse().unwrap();
    assert_eq!(record["value"], json!({"x": 80.25}));
}

#[test]
fn the_upper_tier_proposes_and_a_second_run_asks_nobody_again() {
    let folder = parcels();
    let mocks = with_tiers(&folder, "the addressee");
    let result = folder.json(&format!("{TUNE} --out tuned"));
    assert_eq!(result["changes"], json!(["description of x: the addressee"]));
    let right = |entry: usize| &result["groups"][0]["results"][entry]["runs"][0]["content"]["fields_right"]["count"];
    assert_eq!([right(0), right(1)], [0, 4]);
    assert!(folder.read("tuned/schema.json").contains("the addressee"));

    let calls = || mocks.each_ref().map(|mock| mock.requests().len());
    let before = calls();
    assert_eq!(folder.json(&format!("{TUNE} --out tuned"))["changes"], result["changes"]);
    assert_eq!(calls(), before);
}

#[test]
fn when_nothing_wins_the_task_stays_as_it_was() {
    let folder = parcels();
    let _mocks = with_tiers(&folder, "a name");
    let ran = folder.run(&format!("{TUNE} --out tuned"));
    assert!(ran.status == 0 && ran.out.contains("No change won"), "{}{}", ran.out, ran.err);
    assert_eq!(
        folder.read("tuned/schema.json").parse::<Value>().unwrap(),
        folder.read("terse.json").parse::<Value>().unwrap()
    );
    assert!(!folder.read("tuned/task.toml").contains("examples"));
}

#[test]
fn it_keeps_to_the_spending_cap_and_its_time() {
    let folder = parcels();
    let [_clerk, proposer] = with_tiers(&folder, "the addressee");
    assert_ends(&folder.run(&format!("{TUNE} --out capped --max-spend 0.000001")), 1, "stopped early");
    assert_ends(&folder.run(&format!("{TUNE} --out hurried --minutes 0.000001")), 1, "the time is up");
    assert!(proposer.requests().is_empty());
}

#[test]
fn it_refuses_too_few_labels_and_a_folder_with_another_task() {
    let folder = parcels();
    let tune = "tune --schema terse.json --model none";
    assert_ends(&folder.run(&format!("{tune} --out bookings slips.jsonl")), 2, "a task that tune did not write");
    folder.write("few.jsonl", folder.read("slips.jsonl").lines().next().unwrap());
    assert_ends(&folder.run(&format!("{tune} --out tuned few.jsonl")), 2, "needs 6 different");
}
