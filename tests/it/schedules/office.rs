//! What people do to files and records between runs, some of which are killed.
//!
//! After each round, every document that a run has seen has one current record, every decision holds, and the run file
//! and the CSV say what the store does. No model is asked, so that a seed is cheap.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::Duration;

use fastrand::Rng;
use rightshape::Record;
use rightshape::document::Reader;

use crate::cascade::command::{Desk, finish};
use crate::review::{BILLS, bill, copy_folder, mailbox, write_bill_task};
use crate::serve::Daemon;

const ROUNDS: usize = 5;
const NAMES: [&str; 3] = ["a.txt", "b.txt", "c.txt"];
const MAILBOX: &str = "box.mbox";
const ROWS: &str = "rows.csv";
/// The schema gains these in turn.
const FIELDS: [&str; 2] = ["shop", "city"];

#[derive(Clone, Copy, Debug)]
enum Decided {
    Rejected,
    Total(u32),
}

struct Office {
    desk: Desk,
    random: Rng,
    has_a_key: bool,
    is_on_a_share: bool,
    gained: usize,
    /// The texts in each file of the inbox.
    files: BTreeMap<&'static str, Vec<String>>,
    /// Those of earlier rounds.
    backups: Vec<BTreeMap<&'static str, Vec<String>>>,
    bills: u64,
    /// The decisions on each document that a run has seen, by the hash of its text.
    seen: BTreeMap<String, Vec<Decided>>,
    /// What has happened, for the message of a failure.
    story: Vec<String>,
}

pub(super) fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (has_a_key, is_on_a_share) = (random.bool(), random.u8(..8) == 0);
    let (files, backups, seen) = Default::default();
    let story = vec![format!("seed {seed}, key: {has_a_key}")];
    let desk = Desk::new(&[]);
    let mut office =
        Office { desk, random, has_a_key, is_on_a_share, gained: 0, files, backups, bills: 0, seen, story };
    write_bill_task(&office.desk, &[], has_a_key);
    for name in [NAMES[0], MAILBOX, MAILBOX, ROWS] {
        office.add_to(name);
    }
    (0..ROUNDS).for_each(|_| office.round());
}

impl Office {
    fn round(&mut self) {
        (0..self.random.usize(1..4)).for_each(|_| self.act());
        self.backups.push(self.files.clone());
        let cut = self.lay_out_the_inbox();
        if self.random.u8(..4) == 0 {
            let process = Daemon::start(&mut self.command(BILLS));
            std::thread::sleep(Duration::from_millis(self.random.u64(..80)));
            drop(process);
            self.story.push("kill".into());
        }
        let ran = finish(&mut self.command(BILLS));
        self.story.push(format!("run: {}", ran.err.lines().last().unwrap_or_default()));
        assert!(ran.status < 2, "{}{:#?}", ran.err, self.story);

        let whole: Vec<_> = self.files.keys().filter(|name| Some(**name) != cut).collect();
        let paths: Vec<_> = whole.iter().map(|name| self.desk.path().join("inbox").join(name)).collect();
        for document in Reader::new().read(&paths) {
            self.seen.entry(document.unwrap().hash()).or_default();
        }
        let records = self.check();
        if self.random.u8(..4) > 0 {
            self.decide(&records);
            self.check();
        }
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.desk.command(line);
        command.env("RIGHTSHAPE_ON_A_SHARE", if self.is_on_a_share { "1" } else { "" });
        command
    }

    /// Every third bill lacks its total, and so waits for a person.
    fn new_bill(&mut self) -> String {
        self.bills += 1;
        if self.bills.is_multiple_of(3) { bill(self.bills).replace("Total:", "Page") } else { bill(self.bills) }
    }

    fn add_to(&mut self, name: &'static str) {
        let text = self.new_bill();
        let texts = self.files.entry(name).or_default();
        texts.insert(self.random.usize(..=texts.len()), text);
    }

    fn act(&mut self) {
        let [one, other] = [(); 2].map(|()| NAMES[self.random.usize(..NAMES.len())]);
        let container = if self.random.bool() { MAILBOX } else { ROWS };
        let act = match self.random.u8(..11) {
            0 | 1 => {
                self.files.remove(one);
                self.add_to(one);
                format!("reuse {one}")
            }
            2 => {
                let (first, second) = (self.files.remove(one), self.files.remove(other));
                let second = second.filter(|_| self.random.bool());
                self.files
                    .extend(first.map(|texts| (other, texts)).into_iter().chain(second.map(|texts| (one, texts))));
                format!("rename {one} to {other}, or swap them")
            }
            3 => {
                let text = self.new_bill();
                // The two are then one document to the reader, beside the first alone.
                self.files.entry(one).or_insert_with(|| vec![String::new()])[0].push_str(&text);
                format!("append to {one}")
            }
            4 | 5 => {
                self.add_to(container);
                format!("add to {container}")
            }
            6 => {
                self.files.entry(container).and_modify(|texts| drop(texts.remove(0)));
                self.files.retain(|_, texts| !texts.is_empty());
                format!("delete the first of {container}")
            }
            7 => {
                self.files.entry(container).and_modify(|texts| self.random.shuffle(texts));
                format!("shuffle {container}")
            }
            8 if !self.backups.is_empty() => {
                let round = self.random.usize(..self.backups.len());
                self.files = self.backups[round].clone();
                format!("restore the inbox of round {round}")
            }
            9 if self.gained < FIELDS.len() => {
                self.gained += 1;
                write_bill_task(&self.desk, &FIELDS[..self.gained], self.has_a_key);
                "add a field".into()
            }
            _ => {
                let copy = Desk::new(&[]);
                copy_folder(self.desk.path(), copy.path());
                self.desk = copy;
                "copy the folder".into()
            }
        };
        self.story.push(act);
    }

    /// Returns the file that is cut off, as if it were being copied.
    fn lay_out_the_inbox(&mut self) -> Option<&'static str> {
        let _ = fs::remove_dir_all(self.desk.path().join("inbox"));
        if self.files.is_empty() {
            self.add_to(NAMES[0]);
        }
        let cut = self.random.choice(self.files.keys().copied()).filter(|_| self.random.u8(..4) == 0);
        for (name, texts) in &self.files {
            let mut text = match *name {
                MAILBOX => mailbox(texts),
                ROWS => texts.iter().fold("text\n".to_owned(), |rows, text| format!("{rows}\"{text}\"\n")),
                _ => texts.concat(),
            };
            if Some(*name) == cut {
                text.truncate(self.random.usize(..text.len()));
                self.story.push(format!("cut {name} to {text:?}"));
            }
            self.desk.write(&format!("inbox/{name}"), &text);
        }
        cut
    }

    fn decide(&mut self, records: &[Record]) {
        // Half of the time, one that has a decision already.
        let again = self.random.bool() && self.seen.values().any(|decisions| !decisions.is_empty());
        let hashes: Vec<_> = self.seen.iter().filter(|(_, decisions)| !again || !decisions.is_empty()).collect();
        let Some(hash) = self.random.choice(hashes).map(|(hash, _)| hash.clone()) else { return };
        let record = records.iter().find(|record| record.document_hash == hash).unwrap();
        let total = self.random.u32(100..1000);
        let decisions = self.seen.get_mut(&hash).unwrap();
        let action = match self.random.u8(..3) {
            0 if !decisions.is_empty() => {
                decisions.pop();
                "--undo".to_owned()
            }
            1 => {
                decisions.push(Decided::Rejected);
                "--reject private".to_owned()
            }
            _ => {
                decisions.push(Decided::Total(total));
                // The record's own schema says which fields it needs.
                let sql = "SELECT body -> '$.schema.required' FROM tasks WHERE hash = ?";
                let required: String = self.ask(sql, &record.task.hash);
                let more =
                    FIELDS.iter().filter(|name| required.contains(*name)).map(|name| format!(" --set /{name}=X"));
                format!("--set /total={total} --set /bill_number=K-{}{}", &hash[..8], more.collect::<String>())
            }
        };
        let line = format!("resolve run.jsonl {} {action}", record.id);
        let ran = finish(&mut self.command(&line));
        self.story.push(line);
        assert_eq!(ran.status, 0, "{}{:#?}", ran.err, self.story);
    }

    fn ask(&self, sql: &str, parameter: &str) -> String {
        crate::review::store(&self.desk).query_row(sql, [parameter], |row| row.get(0)).unwrap()
    }

    /// Returns the current records.
    fn check(&self) -> Vec<Record> {
        let (records, story) = (self.desk.current(), &self.story);
        for (hash, decisions) in &self.seen {
            let own: Vec<_> = records.iter().filter(|record| record.document_hash == *hash).collect();
            let [record] = own[..] else { panic!("{hash} has {} records after {story:#?}", own.len()) };
            let holds = match decisions.last() {
                None => record.review.is_none() && record.settled.is_empty(),
                Some(Decided::Rejected) => record.violations.iter().any(|own| own.rule == "rejected"),
                Some(Decided::Total(total)) => {
                    // Only a field that the schema has gained since may make it wait again.
                    let is_gained =
                        |own: &rightshape::lint::Violation| FIELDS.iter().any(|name| own.field.ends_with(name));
                    record.answer().is_some_and(|answer| answer["total"] == *total)
                        && record.violations.iter().all(is_gained)
                }
            };
            assert!(holds, "{decisions:?} do not hold in {record:#?} after {story:#?}");
        }
        if self.has_a_key {
            let mut numbers: Vec<_> =
                records.iter().filter_map(|record| record.value["bill_number"].as_str()).collect();
            numbers.sort_unstable();
            assert!(numbers.is_sorted_by(|a, b| a < b), "{numbers:?} are accepted after {story:#?}");
        }

        let lines = self.desk.read("run.jsonl");
        let lines = lines.lines().map(|line| serde_json::from_str::<Record>(line).unwrap());
        let mut last: HashMap<_, _> = lines.map(|record| (record.id.clone(), record)).collect();
        last.retain(|_, record| !record.withdrawn);
        assert!(last.len() == records.len() && records.iter().all(|record| last[&record.id] == *record), "{story:#?}");
        let mut fresh = Vec::new();
        rightshape::eval::export_csv(self.desk.path().join("run.jsonl"), &mut fresh).unwrap();
        let sorted = |csv: &str| {
            let mut rows: Vec<_> = csv.lines().map(str::to_owned).collect();
            rows.sort();
            rows
        };
        assert_eq!(sorted(&self.desk.read("run.csv")), sorted(str::from_utf8(&fresh).unwrap()), "{story:#?}");
        records
    }
}
