//! `--redact`, with the real model that finds names.

use serde_json::{Value, json};

use super::command::{Desk, finish};
use crate::remote::mock::{Api, Mock, Received, Reply};

const LETTER: &str = "Refund for Marta Kowalczyk\nmarta.k@example.org, Tel: 020 7946 0958\nIBAN DE89 3704 0044 0532 0130 00\n\
    Card 4111 1111 1111 1111, case K-20417\nKOWALCZYK was paid 42.50 on 01.02.2031. See [NAME_1].";
const SECRETS: [&str; 9] =
    ["marta", "kowalczyk", "example.org", "7946", "3704", "4111", "20417", "okonkwo", "lindqvist"];

fn desk(small: &Mock, big: &Mock) -> Desk {
    let desk = Desk::new(&[("small", small), ("big", big)]);
    desk.write("models.toml", &desk.read("models.toml").replacen("retries = 0", "retries = 0\non_site = true", 1));
    let text = json!({"type": "string"});
    let properties = json!({"payee": text, "iban": text, "phone": text, "agent": text, "amount": {"type": "number"}});
    desk.write("refund/schema.json", &json!({"type": "object", "properties": properties}).to_string());
    desk.write("refund/agents.csv", "id,name\nA1,Chinedu Okonkwo\nA2,Sara Lindqvist\n");
    let agents = "[sources.agents]\nfile = 'agents.csv'\nlabel = 'name'\n[fields.agent]\nsource = 'agents'";
    desk.write("refund/task.toml", &format!("{agents}\n[escalation.patterns]\ncase = '(K|L)-\\d+'\n"));
    desk.write("letter.txt", LETTER);
    desk
}

fn wrong_draft() -> Mock {
    let draft = json!({"payee": "Kowalczyk", "iban": "DE89370400440532013001", "phone": "02079460958", "amount": 7});
    Mock::start(Api::Compatible, move |_| Reply::text(&draft))
}

#[track_caller]
fn assert_clean(request: &Received) {
    let sent = request.body.to_string().to_lowercase();
    assert!(SECRETS.iter().all(|secret| !sent.contains(secret)), "{sent}");
}

#[test]
fn nothing_personal_leaves_and_the_answer_gets_it_back() {
    let big = Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let after = |caption: &str| prompt.split_once(caption).map(|(_, rest)| rest.lines().next().unwrap().to_owned());
        let phone = after("Tel: ").map(|phone| phone.replace(['[', ']'], ""));
        Reply::text(json!({"payee": after("Refund for "), "iban": after("\nIBAN "), "phone": phone, "amount": 42.5}))
    });
    let small = wrong_draft();
    let desk = desk(&small, &big);
    let line = "extract --task refund --model small --escalate-to big --redact letter.txt";
    let dry: Value = serde_json::from_str(&desk.run(&format!("{line} --dry-run")).out).unwrap();
    assert!(big.requests().is_empty());

    let ran = desk.run(line);
    let expected = json!({"payee": "Marta Kowalczyk", "iban": "DE89 3704 0044 0532 0130 00", "phone": "020 7946 0958", "amount": 42.5});
    assert_eq!(ran.records()[0].value, expected, "{}", ran.out);
    assert_eq!(big.requests()[0].body, dry);
    let prompt = big.requests()[0].prompt();
    assert!(
        prompt.contains("case [CASE_1]\n[NAME_") && prompt.contains("] was paid 42.50 on 01.02.2031. See [NAME_1]."),
        "{prompt}"
    );
    assert!(small.requests()[0].prompt().contains("Marta"), "a tier on site reads the document as it is");

    desk.run(&format!("{line} --send object"));
    desk.run("extract --task refund --model big --redact letter.txt");
    assert_eq!(big.requests().len(), 3);
    big.requests().iter().for_each(assert_clean);
}

#[test]
fn the_model_is_carried_across_an_air_gap_and_without_it_nothing_leaves() {
    let (small, big) = (wrong_draft(), wrong_draft());
    let desk = desk(&small, &big);
    assert_eq!(desk.run("pull none --redact --out carried").status, 0);
    let inside = |line: &str| finish(desk.command(line).env("HF_HUB_CACHE", "empty").env("HF_HUB_OFFLINE", "1"));
    let ran = inside("extract --task refund --model big --redact letter.txt");
    assert!(ran.status == 2 && ran.err.contains("finds names") && big.requests().is_empty(), "{}", ran.err);
    assert!(
        inside("text --redact --models carried/models.toml letter.txt")
            .out
            .starts_with("Refund for [NAME_2] [NAME_3]\n[EMAIL_1]")
    );
}

/// Each row marks its personal data as `«KIND:text»`. With `--nocapture`, this prints the figures of the manual.
#[test]
fn few_marked_values_are_missed() {
    let desk = Desk::new(&[]);
    let rows: Vec<_> = include_str!("../../data/personal.txt").split("\n\n").collect();
    let mut marked = Vec::new();
    let mut lines = String::new();
    for (index, row) in rows.iter().enumerate() {
        let mut text = String::new();
        for (number, piece) in row.split(['«', '»']).enumerate() {
            let (kind, value) = if number % 2 == 1 { piece.split_once(':').unwrap() } else { ("plain", piece) };
            marked.push((index, kind, value));
            text += value;
        }
        lines += &format!("{}\n", json!({"text": text}));
    }
    desk.write("rows.jsonl", &lines);
    let redacted = desk.run("text --redact --json rows.jsonl").out;
    let redacted: Vec<_> =
        redacted.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].to_string()).collect();
    let words = |text: &'static str| text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3);
    for (kind, most_missed) in [("name", 0.12), ("email", 0.15), ("phone", 0.2), ("iban", 0.0), ("card", 0.0)] {
        let own: Vec<_> = marked.iter().filter(|(_, own, _)| *own == kind).collect();
        let is_left = |(index, _, value): &&&(usize, _, &'static str)| {
            let is_plain =
                |word| marked.iter().any(|(row, kind, text)| row == index && *kind == "plain" && text.contains(word));
            redacted[*index].contains(value)
                || words(value).any(|word| redacted[*index].contains(word) && !is_plain(word))
        };
        let missed: Vec<_> = own.iter().filter(is_left).map(|(.., value)| value).collect();
        println!("{kind}: {} of {} missed: {missed:?}", missed.len(), own.len());
        assert!(missed.len() as f64 <= most_missed * own.len() as f64, "{kind}: {missed:?}");
    }
    let plain = marked.iter().filter(|(_, kind, _)| *kind == "plain");
    let plain: Vec<_> = plain.flat_map(|(index, _, text)| words(text).map(move |word| (*index, word))).collect();
    let hidden: Vec<_> =
        plain.iter().filter(|(index, word)| !redacted[*index].contains(word)).map(|(_, word)| word).collect();
    println!("{} of {} other words hidden: {hidden:?}", hidden.len(), plain.len());
    assert!(hidden.len() * 10 < plain.len(), "{hidden:?}");
}
