use rightshape::cascade::Path;
use rightshape::shape::{Locale, RepairError, repair};
use rightshape::{Task, triage};
use serde_json::{Value, json};

use super::{broken, cases};

fn order_schema() -> Value {
    json!({"type": "object", "required": ["vendor", "total"], "additionalProperties": false, "properties": {
        "vendor": {"type": "string"},
        "total": {"type": "number"},
        "paid": {"type": "boolean"},
        "state": {"enum": ["open", "in_progress"]},
        "due_date": {"type": "string", "format": "date"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "lines": {"type": "array", "items": {"properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}}},
    }})
}

fn repaired(text: &str) -> Result<Value, RepairError> {
    repair(text, &order_schema(), Locale::default())
}

#[test]
fn every_labelled_case_passes() {
    for case in cases(include_str!("../../data/repair.jsonl")) {
        let task = Task::from_schema("case", case["schema"].clone()).unwrap();
        let record = triage(&task, case["text"].as_str().unwrap(), None);
        let deferred = case["may_defer"] == true && !record.is_accepted();
        assert!(
            deferred || record.value == case["expect"],
            "{}: {:?} {:?}",
            case["id"],
            record.value,
            record.violations
        );
    }
}

#[test]
fn shape_faults_are_mended() {
    for text in [
        "{\"vendor\": \"A\" \"total\": 5}",
        "{\n  vendor: 'A'\n  total: 5  # gross\n}",
        "{“vendor”: “A”, “total”: 5}",
        "{\"Vendor\": \" A \", \"TOTAL\": \"$5\", \"due_date\": null}",
        "{\"vendor\": \"A\", \"total\": RM 5}",
        "{\"vendor\": \"A\", \"total\": 5, \"total\": 5}",
        "{\"vendor\": \"A\", \"total\": 5}\nAgain:\n```json\n{\"total\": 5.0, \"vendor\": \"A\"}\n```",
        "[{\"vendor\": \"A\", \"total\": 5}]",
        "For \"Invoice 7\":\n{\"vendor\": \"A\", \"total\": 5} // was {\"total\": 4}",
        "{\"order\": {\"vendor\": \"A\", \"total\": 5}}",
        "See [1] and [the scan](a.png): {\"vendor\": \"A\", \"total\": 5}<|im_end|>",
    ] {
        assert_eq!(repaired(text), Ok(json!({"vendor": "A", "total": 5})), "{text}");
    }
}

#[test]
fn rows_in_one_pair_of_braces_are_parted() {
    for (drafted, lines) in [
        (r#"{"vendor": "B", "vendor": "C"}"#, json!([{"vendor": "B"}, {"vendor": "C"}])),
        (r#"{"vendor": "B", "vendor": "B"}"#, json!([{"vendor": "B"}])),
        (
            r#"{"vendor": "B", "total": 1, "vendor": "C", "total": 1}, {"vendor": "D"}"#,
            json!([{"vendor": "B", "total": 1}, {"vendor": "C", "total": 1}, {"vendor": "D"}]),
        ),
    ] {
        let text = format!(r#"{{"vendor": "A", "total": 5, "lines": [{drafted}]}}"#);
        assert_eq!(repaired(&text), Ok(json!({"vendor": "A", "total": 5, "lines": lines})), "{text}");
    }
}

#[test]
fn nothing_is_chosen_or_dropped() {
    use RepairError::{Ambiguous, TooLarge, Truncated, Unreadable};
    for (text, error) in [
        (r#"{"vendor": "A", "total": 5, "total": 6}"#, Ambiguous),
        (r#"[{"vendor": "A", "total": 5, "vendor": "B", "total": 6}]"#, Ambiguous),
        (r#"{"vendor": "A", "total": 5, "lines": [{"vendor": "B", "total": 1, "total": 2}]}"#, Ambiguous),
        (r#"{"vendor": "A", "total": 5} or {"vendor": "B" "x", "total": 6}"#, Ambiguous),
        (r#"{"vendor": "A", "total": 5} No, wait: {"vendor": "A", "to"#, Truncated),
        (r#"{"vendor": "A", "total": 5, "tags": ["a", ...]}"#, Truncated),
        (r#"{"vendor": "the "A" shop", "total": 5, "tags": ["a"#, Truncated),
        (r#"<think>{"vendor": "A", "total": 5}"#, Truncated),
        (r#"{"vendor": "A", "total": 5}, "paid": true}"#, Unreadable),
        (r#""total": 9, "lines": [{"vendor": "A", "total": 5}]}"#, Unreadable),
        (r#"{"vendor": "D:\scans\new", "total": 5}"#, Unreadable),
        ("{\"vendor\": \"A\"}\ntotal: 5}", Unreadable),
        (r#"{"vendor": "a"}b", "total": 5}"#, Unreadable),
        (r#"{"vendor": "A", "total": 5, "tags": ["a", /* 12 more */]}"#, Truncated),
        (r#"{"vendor": Acme, "total": 5, "tags": ["a", ...]}"#, Truncated),
        (r#"{"vendor": "A", "total": 5, "tags": [1,250.00, 3,400.00]}"#, Ambiguous),
        (r#"/* {"vendor": "A", "total": 5} */ I cannot read {} this"#, Unreadable),
        ("{\"vendor\": \"A\", \"total\": 5}\nWait, the total is 6.", Ambiguous),
        (&"[".repeat(100_000), TooLarge),
    ] {
        assert_eq!(repaired(text), Err(error), "{text:.80}");
    }
}

#[test]
fn values_follow_the_schema_and_the_locale() {
    let text =
        r#"{"vendor": "007", "total": "RM 1.234,50", "paid": "True", "state": "In Progress", "due_date": "3/4/31"}"#;
    let value = repair(text, &order_schema(), "nl".parse().unwrap()).unwrap();
    assert_eq!(
        value,
        json!({"vendor": "007", "total": 1234.5, "paid": true, "state": "in_progress", "due_date": "2031-04-03"})
    );
}

#[test]
fn what_cannot_be_normalised_stays_in_the_candidate() {
    let task = Task::from_schema("order", order_schema()).unwrap();
    let record =
        triage(&task, r#"{"vendor": " A", "total": "7,250", "due_date": "03/04/2031", "state": "OPEN"}"#, None);
    assert_eq!(broken(&record), ["ambiguous /total", "ambiguous /due_date"]);
    assert_eq!((record.path, &record.value), (Path::FirstPass, &Value::Null));
    assert_eq!(
        record.candidate,
        Some(json!({"vendor": "A", "total": "7,250", "due_date": "03/04/2031", "state": "open"}))
    );
}

fn random_answer(random: &mut fastrand::Rng) -> Value {
    const PIECES: [&str; 16] = [
        "Pell",
        "it's",
        "\"",
        "\\",
        "{",
        "}",
        "[",
        "]",
        ", ",
        ": ",
        "// x",
        "é🧾",
        "\n",
        "True",
        "```",
        "\"total\": 9",
    ];
    let text = |random: &mut fastrand::Rng| {
        let middle: String = (0..random.usize(..4)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        format!("a{middle}z")
    };
    let number = |random: &mut fastrand::Rng| f64::from(random.i32(-99_999..999_999)) / 100.0;
    let lines: Vec<_> =
        (0..random.usize(..3)).map(|_| json!({"vendor": text(random), "total": number(random)})).collect();
    let tags: Vec<_> = (0..random.usize(..3)).map(|_| text(random)).collect();
    json!({"vendor": text(random), "lines": lines, "tags": tags, "paid": random.bool(), "total": number(random)})
}

/// Writes `value` as a careless model would, with its values intact.
fn damaged(value: &Value, random: &mut fastrand::Rng) -> String {
    let join = |open: &str, parts: Vec<String>, close: &str, random: &mut fastrand::Rng| {
        let separator = [", ", ",\n", ",", " ", "\n", ", /* } */ ", ", // it's \"x\"\n"][random.usize(..7)];
        let trailing = if random.u8(..4) == 0 { "," } else { "" };
        format!("{open}{}{trailing}{close}", parts.join(separator))
    };
    match value {
        Value::Object(members) => {
            let member = |(key, value): (&String, &Value)| {
                let quote = ["\"", "\"", "'", ""][random.usize(..4)];
                format!("{quote}{key}{quote}: {}", damaged(value, random))
            };
            join("{", members.iter().map(member).collect(), "}", random)
        }
        Value::Array(items) => join("[", items.iter().map(|item| damaged(item, random)).collect(), "]", random),
        Value::String(text) if random.u8(..4) == 0 => format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'")),
        Value::String(text) if random.u8(..8) == 0 => format!("\"{}\"", text.replace('\\', "\\\\")),
        Value::Bool(value) if random.bool() => if *value { "True" } else { "False" }.into(),
        Value::Number(number) if random.u8(..4) == 0 => format!("\"{number}\""),
        _ => value.to_string(),
    }
}

#[test]
fn a_damaged_answer_repairs_to_itself_or_to_nothing() {
    let task = Task::from_schema("order", order_schema()).unwrap();
    let (mut random, mut mended) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..4000 {
        let answer = random_answer(&mut random);
        let body = damaged(&answer, &mut random);
        let mut text = match random.u8(..6) {
            0 => format!("```json\n{body}\n```"),
            1 => format!("Here it is: {body} I hope {{that}} helps."),
            2 => format!("<think>{}</think>{body}", random_answer(&mut random)),
            3 => format!("{body}\n{body}"),
            _ => body,
        };
        if random.u8(..4) == 0 {
            text.truncate(text.floor_char_boundary(random.usize(..text.len())));
        }
        let record = triage(&task, &text, None);
        assert!(!record.is_accepted() || record.value == answer, "{text}\ngave {}", record.value);
        mended += usize::from(record.is_accepted());
    }
    assert!(mended > 2000, "only {mended} were mended");
}
