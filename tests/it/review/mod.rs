//! Finishing a run: decisions, repeats, and a watched folder.

mod decisions;
mod duplicates;
mod earlier;
mod exports;
mod fields;
mod page;
mod places;
mod watch;

use rightshape::Record;
use serde_json::json;

use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Reply};

pub const BILLS: &str = "extract --task bill --model none inbox --out run.jsonl --csv run.csv";
const RIGHT: &str = r#"{"company": "Pell Dairy", "date": "25/12/2018", "address": "4 Mill Yard", "total": 9.00}"#;

/// The mock misreads one whose `mark` starts with `x`.
fn receipt(mark: &str) -> String {
    format!("Pell Dairy\n4 Mill Yard\n25/12/2018\nMilk 7.00\nTotal 9.00\nTill {mark}")
}

fn invoice(number: &str, remark: &str) -> String {
    format!("Ossel Tools Inc.\nInvoice no: {number}\nInvoice date: 4 March 2031\nTotal US$5.00\n{remark}")
}

/// Reads those receipts and invoices. An invoice that says `slow` takes a while, and one that says `smudged` is misread.
fn clerk() -> Mock {
    Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let Some((_, rest)) = prompt.split_once("Ossel Tools Inc.\nInvoice no: ") else {
            return Reply::text(if prompt.contains("Till x") { RIGHT.replace("9.00", "19.00") } else { RIGHT.into() });
        };
        let (number, total) = (rest.lines().next(), if rest.contains("smudged") { 6 } else { 5 });
        let answer = json!({"vendor": "Ossel Tools Inc.", "invoice_number": number, "date": "2031-03-04", "currency": "$", "total": total});
        Reply::text(answer).after(std::time::Duration::from_millis(if rest.contains("slow") { 400 } else { 0 }))
    })
}

#[track_caller]
fn record(desk: &Desk, id: &str) -> Record {
    desk.current().into_iter().find(|record| record.id == id).unwrap_or_else(|| panic!("no record of {id}"))
}

/// The readers alone get all of it, so it needs no model.
pub fn bill(number: u64) -> String {
    format!("Bill number: B-{number}\nShop: Pell\nTotal: {number}.50\nCity: Leeds\n")
}

/// Writes the task `bill`, with `more` required texts after its number and its total.
pub fn write_bill_task(desk: &Desk, more: &[&str], has_a_key: bool) {
    let mut properties = json!({"bill_number": {"type": "string"}, "total": {"type": "number"}});
    more.iter().for_each(|name| properties[name] = json!({"type": "string"}));
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    desk.write(
        "bill/schema.json",
        &json!({"type": "object", "properties": properties, "required": required}).to_string(),
    );
    desk.write(
        "bill/task.toml",
        if has_a_key { "name = 'bill'\nkey_fields = ['bill_number']" } else { "name = 'bill'" },
    );
}

/// Copies a folder as `cp -r` does, which gives its files new times.
pub fn copy_folder(from: &std::path::Path, to: &std::path::Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

/// A mailbox with a message for each text.
pub fn mailbox(texts: &[String]) -> String {
    let message =
        |text| format!("From a@example.org Thu Jan  1 00:00:00 2031\nFrom: a@example.org\nSubject: Bill\n\n{text}\n\n");
    texts.iter().map(message).collect()
}

/// Each record's invoice number with its first broken rule, sorted.
fn invoices(desk: &Desk) -> Vec<String> {
    let ending = |record: Record| {
        let number = record.answer().and_then(|answer| answer["invoice_number"].as_str()).unwrap_or("?");
        format!("{number} {}", record.violations.first().map_or("ok", |fault| &fault.rule))
    };
    let mut endings: Vec<_> = desk.current().into_iter().map(ending).collect();
    endings.sort();
    endings
}

/// Each id with its first broken rule, sorted.
fn endings(desk: &Desk) -> Vec<String> {
    let ending =
        |record: Record| format!("{} {}", record.id, record.violations.first().map_or("ok", |fault| &fault.rule));
    let mut endings: Vec<_> = desk.current().into_iter().map(ending).collect();
    endings.sort();
    endings
}

/// The store of `run.jsonl`.
pub fn store(desk: &Desk) -> rusqlite::Connection {
    rusqlite::Connection::open(desk.path().join(".run.jsonl.kept/store.sqlite")).unwrap()
}
