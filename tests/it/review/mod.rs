//! Finishing a run: decisions, repeats, and a watched folder.

mod decisions;
mod duplicates;
mod page;
mod watch;

use rightshape::Record;
use serde_json::json;

use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Reply};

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
