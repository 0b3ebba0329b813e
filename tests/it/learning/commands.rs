//! `eval`, `calibrate`, `report` and `examples`, run as a user runs them.

use std::process::Command;

use serde_json::{Value, json};

use super::{Folder, bookings};
use crate::remote::mock::{Api, Mock, Reply};

pub(super) struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub(super) fn run(&self, arguments: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rightshape"));
        command.current_dir(self.path("")).args(arguments.split_whitespace());
        let output = command.args(crate::cascade::command::drafts_alone(arguments)).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub(super) fn json(&self, arguments: &str) -> Value {
        let ran = self.run(&format!("{arguments} --json"));
        assert_eq!(ran.status, 0, "{}", ran.err);
        ran.out.parse().unwrap()
    }

    pub(super) fn rows(&self, name: &str, rows: &[Value]) {
        self.write(name, rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    }

    pub(super) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}

#[track_caller]
pub(super) fn assert_ends(ran: &Ran, status: i32, message: &str) {
    assert!(ran.status == status && ran.err.contains(message), "{}: {}", ran.status, ran.err);
}

fn counts(share: &Value) -> [u64; 2] {
    ["count", "of"].map(|key| share[key].as_u64().unwrap())
}

/// Five documents, a cheap API that answers each in its own way, and a flagship that knows the fourth.
fn shop() -> (Folder, [Mock; 2]) {
    const ANSWERS: [(&str, &str); 5] = [
        ("Åsa <b>Mill</b> total 9.50", r#"{"name": "MILL", "total": 9.5}"#),
        ("Oak Yard total 12.00", "```json\n{name: 'Oak Yard', total: '12.00',}\n```"),
        ("Elm Row total 7.00 cash 10.00", r#"{"name": "Elm Row", "total": 10}"#),
        ("Ash Lane <script>x</script> total 3.25", r#"{"name": "Ash Lane", "total": 99}"#),
        ("Fir Walk total 1.00", r#"{"name": "Fir Walk", "total": 1}"#),
    ];
    let folder = Folder::new();
    let properties = json!({"name": {"type": "string"}, "total": {"type": "number"}});
    folder.write("shop.json", json!({"type": "object", "properties": properties, "required": ["name", "total"]}));
    let labels = [("Mill", "9.50"), ("Oak Yard", "12"), ("Elm Row", "7"), ("Ash Lane", "3.25")];
    let row = |(index, (text, _)): (usize, &(&str, &str))| {
        let expected = labels.get(index).map(|(name, total)| json!({"name": name, "total": total}));
        json!({"id": format!("<i>{index}"), "text": text, "expected": expected})
    };
    folder.rows("shop.jsonl", &ANSWERS.iter().enumerate().map(row).collect::<Vec<_>>());
    let small = Mock::start(Api::Compatible, |request| {
        Reply::text(ANSWERS.iter().find(|(text, _)| request.prompt().contains(text)).unwrap().1)
    });
    let large = Mock::scripted(Api::Compatible, [Reply::text(r#"{"name": "Ash Lane", "total": 3.25}"#)]);
    let prices = |dollars| format!("prices = {{ input = {dollars}, output = 0 }}\n");
    folder.write("models.toml", small.toml("small") + &prices(10) + &large.toml("large") + &prices(50));
    (folder, [small, large])
}

const SHOP: &str = "--schema shop.json --models models.toml --model small";

#[test]
fn eval_scores_content_apart_from_format() {
    let (folder, [small, _]) = shop();
    let result = folder.json(&format!("eval {SHOP} shop.jsonl --out run.jsonl"));
    let run = &result["groups"][0]["results"][0]["runs"][0];
    assert_eq!(counts(&run["content"]["fields_right"]), [6, 8]);
    assert_eq!(counts(&run["content"]["by_field"]["/total"]), [2, 4]);
    assert_eq!(counts(&run["parse_first"]["fields_right"]), [4, 8]);
    assert_eq!(counts(&run["format_compliance"]), [4, 5]);
    assert_eq!(counts(&run["accepted"]), [4, 5]);
    assert_eq!(counts(&run["wrong_among_accepted"]), [1, 3]);
    assert_eq!(run["rules"], json!({"ungrounded": 1}));
    assert_eq!(run["documents"][2]["wrong_fields"], json!(["/total"]));

    let again = folder.json(&format!("eval {SHOP} shop.jsonl --out run.jsonl"));
    let scored = folder.json("eval --schema shop.json shop.jsonl --records run.jsonl");
    assert_eq!(again, result);
    assert_eq!(scored["groups"][0]["results"][0]["runs"][0], *run);
    assert_eq!(small.requests().len(), 5);

    folder.write("other.jsonl", folder.read("shop.jsonl").replace("Oak Yard total", "Oak Yard sum"));
    assert_ends(&folder.run("eval --schema shop.json other.jsonl --records run.jsonl"), 2, "for another text");
}

#[test]
fn eval_compares_models_strategies_and_runs() {
    let (folder, [small, large]) = shop();
    let ran = folder.run(&format!(
        "eval {SHOP} --model large --strategy free,constrained,reshape --runs 2 --out r.jsonl shop.jsonl"
    ));
    assert!(ran.out.contains("small reshape") && ran.out.contains("large free"), "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("75.0% (75.0% to 75.0%)"), "{}", ran.out);
    let constrained = small.requests().iter().filter(|request| request.schema().is_some()).count();
    assert_eq!([constrained, small.requests().len(), large.requests().len()], [10, 20, 20]);
    assert_eq!(folder.read("r.large.constrained.run2.jsonl").lines().count(), 5);
}

#[test]
fn report_prices_a_run_marks_its_values_and_exports_what_went_up() {
    let (folder, _mocks) = shop();
    assert_ends(
        &folder.run(&format!("extract {SHOP} --escalate-to large --max-share 1 shop.jsonl --out run.jsonl")),
        0,
        "",
    );
    let report = folder.json("report run.jsonl shop.jsonl --html run.html --calls 1000");
    assert_eq!(report["days"][0]["paths"], json!({"escalated": 1, "first_pass": 3, "repaired": 1}));
    let cents = |value: &Value| (value.as_f64().unwrap() * 100.0).round();
    let policies = ["flagship_only", "escalate_every_failure", "triage", "break_even"];
    assert_eq!(policies.map(|policy| cents(&report["pricing"][policy])), [500.0, 300.0, 200.0, 80.0]);

    let page = folder.read("run.html");
    assert!(page.contains("Åsa &#60;b&#62;<mark class=\"field0\" title=\"/name\">Mill</mark>"), "{page}");
    assert!(!["<script", "<i>", "://"].iter().any(|markup| page.contains(markup)));
    assert_ends(&folder.run("report run.jsonl --html run.jsonl"), 2, "overwrite");

    let exported = folder.run("examples run.jsonl shop.jsonl").out;
    let row: Value = exported.parse().unwrap();
    assert_eq!((&row["provenance"], &row["expected"]["total"]), (&json!("model-labelled"), &json!(3.25)));
    folder.write("new.jsonl", exported);
    assert_ends(
        &folder.run("eval --schema shop.json --examples new.jsonl --examples-alone shop.jsonl"),
        0,
        "from 1 example",
    );
}

#[test]
fn the_first_tiers_answers_become_examples_that_never_pass_for_the_truth() {
    let (folder, _mocks) = shop();
    folder.run(&format!("extract {SHOP} shop.jsonl --out run.jsonl"));
    assert_eq!(folder.run("examples run.jsonl shop.jsonl").out, "");
    let all = folder.run("examples --all run.jsonl shop.jsonl").out;
    assert_eq!(all.matches(r#""provenance":"model-labelled""#).count(), 4, "{all}");
    folder.write("own.jsonl", all);

    let taught = "--schema shop.json --model none --examples own.jsonl";
    let ran = folder.run(&format!("eval {taught} shop.jsonl"));
    assert!(ran.err.contains("from 4 examples") && !ran.err.contains("model-labelled"), "{}", ran.err);
    assert_ends(&folder.run(&format!("eval {taught} own.jsonl")), 0, "4 of 4 rows are model-labelled");
    let ran = folder.run(&format!("calibrate {taught} --max-error 0.5 --out gate.json shop.jsonl"));
    assert!(ran.err.contains("left out of the calibration") && ran.err.contains("4 documents"), "{}", ran.err);
}

#[test]
fn report_prices_a_million_calls_from_given_rates() {
    let rates = "report --calls 1000000 --small-cost 0.00195 --flagship-cost 0.00975 --failing 20% \
                 --reshaped 7% --reshape-cost 0.0021 --escalated 8.66%";
    let text = Folder::new().run(rates).out;
    assert!(["$9,750", "$3,900", "$2,941", "80.0%"].iter().all(|figure| text.contains(figure)), "{text}");
    let blended =
        Folder::new().json(&format!("{rates} --escalated-failing 0.5"))["pricing"]["blended_cost"].as_f64().unwrap();
    assert!((blended - 0.002_920_821_6).abs() < 1e-9, "{blended}");
    assert_ends(&Folder::new().run("report --flagship-cost 1 --failing 20"), 2, "percentage");
}

#[test]
fn a_calibrated_gate_stops_a_wrong_value_that_lint_passes() {
    let folder = Folder::new();
    folder.rows("examples.jsonl", &bookings::rows(1, 30));
    folder.rows("calibration.jsonl", &bookings::rows(2, 40));
    // It copies the likely values, except that it takes one booker for the guest.
    let mock = Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let likely = prompt.rsplit_once("Likely values: ").unwrap().1.lines().next().unwrap();
        Reply::text(likely.replace("Mira Tell", "Odo Penn"))
    });
    folder.write("models.toml", mock.toml("small"));
    let setup = "--task bookings --models models.toml --model small --examples examples.jsonl";
    let calibrate =
        |more: &str| folder.run(&format!("calibrate {setup} calibration.jsonl --records kept.jsonl {more}"));

    assert_ends(&calibrate("--out gate.json --max-error 0.01"), 2, "at least 230");
    assert_ends(&calibrate("--out examples.jsonl --max-error 0.2"), 2, "not a gate");
    assert!(mock.requests().is_empty());
    assert_ends(&calibrate("--out gate.json --max-error 0.2"), 0, "of 70 labelled documents");
    assert_ends(&calibrate("--out gate.json --max-error 25%"), 0, "at most 25%");
    assert_eq!(mock.requests().len(), 70);
    // Records from other readers, or from another way of reading, are no evidence for this gate.
    let kept = std::fs::read_to_string(folder.path("kept.jsonl")).unwrap();
    folder.write("kept.jsonl", kept.replacen("\"revision\":", "\"unknown\":", 1));
    assert_ends(&calibrate("--out gate.json --max-error 25%"), 0, "");
    assert_eq!(mock.requests().len(), 71);
    assert_ends(&calibrate("--out whole.json --max-error 25% --read-whole"), 0, "");
    assert_eq!(mock.requests().len(), 141);

    folder.write(
        "mail.txt",
        "Guest: Mira Tell\nBooked by: Odo Penn\nConfirmation: QX-2041\nArrival: 2027-03-04\nNights: 3",
    );
    assert_ends(&folder.run(&format!("extract {setup} mail.txt")), 0, "");
    let record: Value = folder.run(&format!("extract {setup} --gate gate.json mail.txt")).out.parse().unwrap();
    assert_eq!(record["violations"][0]["rule"], "low_confidence", "{record}");
    assert!(record["fields"]["/guest"]["confidence"].as_f64() < Some(0.1));
    assert_ends(&folder.run(&format!("extract {setup} --gate gate.json --read-whole mail.txt")), 2, "on the passages");
    assert_ends(&folder.run(&format!("extract {setup} --gate whole.json --read-whole mail.txt")), 1, "");
    folder.rows("examples.jsonl", &bookings::rows(1, 29));
    assert_ends(&folder.run(&format!("extract {setup} --gate gate.json mail.txt")), 2, "calibrate again");
}

#[test]
fn a_real_model_follows_the_examples_on_a_second_task() {
    let folder = Folder::new();
    folder.rows("examples.jsonl", &bookings::rows(1, 100));
    // The smallest model needs one demonstration to keep to the keys.
    let shown = &bookings::rows(4, 1)[0];
    let demonstration = format!("[[examples]]\ntext = {}\nanswer = '{}'\n", shown["text"], shown["expected"]);
    folder.write("bookings/task.toml", folder.read("bookings/task.toml") + &demonstration);
    folder.rows("test.jsonl", &bookings::rows(3, 4));
    let result =
        folder.json("eval --task bookings --model smollm2-135m --threads 1 --examples examples.jsonl test.jsonl");
    let [right, of] = counts(&result["groups"][0]["results"][0]["runs"][0]["content"]["fields_right"]);
    assert!(right * 4 >= of * 3, "{right} of {of}");
}

#[test]
fn the_printed_command_renews_a_gate() {
    let folder = Folder::new();
    folder.rows("examples.jsonl", &bookings::rows(1, 30));
    folder.rows("LABELLED.jsonl", &bookings::rows(2, 10));
    folder.rows("new.jsonl", &bookings::rows(3, 1));
    let mut old: Value = include_str!("../../data/formats/gate-1.json").parse().unwrap();
    (old["model"], old["max_error"]) = ("none".into(), 0.2.into());
    folder.write("gate.json", old.to_string());

    let extract = "extract --task receipt --task bookings --locale de --threads=1 new.jsonl \
                   --examples bookings=examples.jsonl --gate bookings=gate.json";
    let stopped = folder.run(extract);
    assert_ends(&stopped, 2, "its promise no longer holds");
    let command = stopped.err.lines().last().unwrap().trim().strip_prefix("rightshape ").unwrap();
    assert_eq!(
        command,
        "calibrate LABELLED.jsonl --max-error 0.2 --task bookings --model none --examples examples.jsonl \
         --locale de --threads 1 --out gate.json"
    );
    assert_ends(&folder.run(command), 0, "at most 20%");
    let ran = folder.run(extract);
    assert!(ran.status != 2 && ran.out.contains("gate_hash"), "{}{}", ran.err, ran.out);
}
