//! The simplest job there is, for tests of what happens around the extraction: the number of an order.

use serde_json::json;

use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Received, Reply};

pub const SCHEMA: &str = r#"{"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}"#;
/// Inputs and more flags follow it.
pub const EXTRACT: &str = "extract --schema order.json --model small --out run.jsonl";

pub fn order(number: u64) -> String {
    format!("Order number {number} of today")
}

pub fn number_in(request: &Received) -> u64 {
    request.prompt().split_once("Order number ").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn right_answer(request: &Received) -> Reply {
    Reply::text(json!({"number": number_in(request)}))
}

pub fn always_right() -> Mock {
    Mock::start(Api::Compatible, right_answer)
}

/// With `order.json`, and `small` with `more` lines in its entry.
pub fn desk(small: &Mock, more: &str) -> Desk {
    let desk = Desk::new(&[]);
    desk.write("models.toml", &format!("{}{more}\n", small.toml("small")));
    desk.write("order.json", SCHEMA);
    desk
}

/// Writes `rows.csv`, with no ids.
pub fn write_rows(desk: &Desk, numbers: impl IntoIterator<Item = u64>) {
    desk.write(
        "rows.csv",
        &numbers.into_iter().fold("text\n".into(), |rows: String, number| rows + &order(number) + "\n"),
    );
}

/// The number in each current record that is accepted, sorted.
pub fn accepted(desk: &Desk) -> Vec<u64> {
    let mut numbers: Vec<_> = desk.current().iter().filter_map(|record| record.value["number"].as_u64()).collect();
    numbers.sort_unstable();
    numbers
}
