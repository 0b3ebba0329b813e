//! Statements: signs, years, entries of several lines, and many pages.

use std::time::Instant;

use fastrand::Rng;
use rightshape::Task;
use serde_json::Value;

use super::drawn::money;
use super::{accepted, assert_refused, by_code, file, list_task, rows};
use crate::documents::pdf::{draw, pdf};

fn task() -> Task {
    list_task("entries", "", "date:date amount:signed")
}

#[test]
fn the_statement_sample_is_read_whole() {
    let document = file("a.txt", include_str!("../../../grammars/statement/sample.txt"));
    let record = by_code(&Task::load("statement").unwrap(), &document);
    let expected: Value = include_str!("../../../grammars/statement/sample.json").parse().unwrap();
    assert_eq!(record.value, expected, "{:?}", record.violations);
}

#[test]
fn each_way_of_marking_a_side_gives_the_sign() {
    let head = "Period 01.12.2030 to 15.01.2031\nDate Text Amount\n";
    for [out, into] in [
        ["12,50 S", "80,00 H"],
        ["12,50-", "80,00+"],
        ["- 12,50", "+ 80,00"],
        ["12,50 Dr", "80,00 Cr"],
        ["12,50", "80,00 CR"],
    ] {
        let text = format!("{head}30.12. Bakery {out}\nCard 7, till 2\n02.01. Refund {into}\n");
        assert_eq!(accepted(&task(), "a.txt", text), ["2030-12-30|-12.5", "2031-01-02|80"]);
    }
    let text = "Date\tText\tAmount\tDr/Cr\n2031-03-03\tBakery\t12.50\tDr\n2031-03-04\tRefund\t80.00\tCr";
    assert_eq!(accepted(&task(), "a.txt", text), ["2031-03-03|-12.5", "2031-03-04|80"]);
}

#[test]
fn lost_columns_come_back_from_the_running_balance() {
    let entries = "3 Mar 2031 Bakery 12.50 87.50\n4 Mar 2031 Refund 80.00 167.50\n9 Mar 2031 Rent 100.00 67.50\n";
    let text = format!("Date Text Debit Credit Balance\nOpening balance 100.00\n{entries}");
    assert_eq!(accepted(&task(), "a.txt", &text), ["2031-03-03|-12.5", "2031-03-04|80", "2031-03-09|-100"]);
    assert_refused(&task(), &text.replace("167.50", "170.00"), "lost the columns");
}

#[test]
fn lost_signs_come_back_if_only_one_mix_of_them_gives_the_closing_balance() {
    let entries = "3 Mar 2031 Bakery 24.90\n4 Mar 2031 Wage 1,500.00\n9 Mar 2031 Rent 600.00\n";
    let text = format!("Opening balance 100.00\nDate Text Amount\n{entries}Closing balance 975.10\n");
    assert_eq!(accepted(&task(), "a.txt", &text), ["2031-03-03|-24.9", "2031-03-04|1500", "2031-03-09|-600"]);
    // Either of two equal amounts could be the one that came in.
    assert_refused(&task(), &text.replace("1,500.00", "600.00").replace("975.10", "75.10"), "no balance settles it");
}

#[test]
fn an_entry_may_take_other_forms() {
    let head = "Period 01.03.2031 to 31.03.2031\nDate Text Amount\n";
    for entries in [
        "03.03.203103.03.2031 Bakery -12,50\n04.03.203104.03.2031 Rent -80,00",
        "03.03. Bakery\nCard 7 -12,50\n04.03. Rent\nFlat 2 -80,00",
        "03.03.2031 Bakery -12,50 03.03.2031\n04.03.2031 Rent -80,00 04.03.2031",
        "Bakery 03.03.2031 -12,50€\nCard 7\nRent 04.03.2031 -80,00€",
    ] {
        assert_eq!(accepted(&task(), "a.txt", format!("{head}{entries}")), ["2031-03-03|-12.5", "2031-03-04|-80"]);
    }
}

#[test]
fn a_value_date_may_open_the_second_line() {
    let mut schema = super::list("", "date:date amount:signed");
    schema["items"]["properties"]["date"]["description"] = "Value date (Valuta)".into();
    let task =
        Task::from_schema("own", serde_json::json!({"type": "object", "properties": {"entries": schema}})).unwrap();
    let text = "Buchung Text Betrag\nValuta\n03.03.2031 Lastschrift -12,50\n04.03.2031 Strom\n07.03.2031 Kauf -8,00\n09.03.2031 Brot\n";
    assert_eq!(accepted(&task, "a.txt", text), ["2031-03-04|-12.5", "2031-03-09|-8"]);
}

#[test]
fn a_line_that_may_be_an_entry_is_a_doubt_unless_the_balances_settle_it() {
    let entries = "Date Text Amount\n2031-03-03 Bakery -12.50\nFee abroad -1.00\n2031-03-04 Rent -80.00\n";
    assert_refused(&task(), entries, "Fee abroad");
    let text = format!("Opening balance 100.00\n{entries}Closing balance 7.50\n");
    assert_eq!(accepted(&task(), "a.txt", text), ["2031-03-03|-12.5", "2031-03-04|-80"]);
}

#[test]
fn a_year_that_nothing_gives_is_not_made_up() {
    assert_refused(&task(), "Date Text Amount\n30 Dec Bakery -12.50\n02 Jan Rent -80.00\n", "`entries.date`");
    assert_refused(
        &task(),
        "Opened on 4 May 2019\nDate Text Amount\n30 Dec Bakery -12.50\n02 Jan Rent -80.00\n",
        "`entries.date`",
    );
}

/// A statement with 50 entries on each page, and its rows.
fn long_statement(pages: usize) -> (Vec<u8>, Vec<String>) {
    const PAYEES: [&str; 5] = ["Garden centre", "Salary", "Rail fare", "Pell Dairy", "Wren Bakery, Tarnwick"];
    let (mut random, mut balance, mut expected) = (Rng::with_seed(1), 500_000, Vec::new());
    let first_day = jiff::civil::date(2030, 10, 1);
    let right = |edge: u32, text: &str| {
        edge - text.chars().map(|c| if c.is_ascii_digit() { 556 } else { 290 }).sum::<u32>() / 100
    };
    let mut contents = Vec::new();
    for page in 0..pages {
        let mut content = draw(&[(40, 30, "Fenland Mutual"), (40, 44, "Statement period 1 Oct 2030 to 31 Mar 2031")]);
        if page == 0 {
            content += &draw(&[
                (400, 30, "Account number: 55012873"),
                (400, 44, "Currency: GBP"),
                (400, 58, "Opening balance: 5,000.00"),
            ]);
        }
        content += &draw(&[
            (40, 84, "Date"),
            (100, 84, "Description"),
            (345, 84, "Paid out"),
            (430, 84, "Paid in"),
            (515, 84, "Balance"),
        ]);
        let carried =
            |y, label, balance: i64| draw(&[(100, y, label), (right(550, &money(balance)), y, &money(balance))]);
        content += &carried(98, "Balance brought forward", balance);
        for row in 0..50 {
            let day = first_day + jiff::Span::new().days((182 * (50 * page + row) / (50 * pages)) as i64);
            let cents = if random.u8(..3) == 0 { random.i64(1..180_000) } else { -random.i64(1..80_000) };
            balance += cents;
            let payee = format!("{} {}", random.choice(PAYEES).unwrap(), random.u16(1000..));
            let (y, amount) = (110 + 12 * row as u32, money(cents.abs()));
            content += &draw(&[
                (40, y, &day.strftime("%d %b").to_string()),
                (100, y, &payee),
                (right(if cents < 0 { 380 } else { 460 }, &amount), y, &amount),
                (right(550, &money(balance)), y, &money(balance)),
            ]);
            expected.push(format!("{day}|{payee}|{}|{}", cents as f64 / 100.0, balance as f64 / 100.0));
        }
        content += &carried(712, if page + 1 < pages { "Balance carried forward" } else { "Closing balance" }, balance);
        contents.push(content + &draw(&[(270, 770, &format!("Page {} of {pages}", page + 1))]));
    }
    (pdf(&contents.iter().map(String::as_str).collect::<Vec<_>>()), expected)
}

/// `STATEMENT_PAGES=400` tries a longer one, and `STATEMENT_FILE` keeps it.
#[test]
fn two_thousand_rows_on_forty_pages_are_all_read() {
    let (bytes, expected) = long_statement(std::env::var("STATEMENT_PAGES").map_or(40, |pages| pages.parse().unwrap()));
    if let Some(path) = std::env::var_os("STATEMENT_FILE") {
        std::fs::write(path, &bytes).unwrap();
    }
    let started = Instant::now();
    let record = by_code(&Task::load("statement").unwrap(), &file("a.pdf", bytes));
    println!("{} rows in {:?}", expected.len(), started.elapsed());
    assert!(record.is_accepted(), "{:?}", &record.violations[..record.violations.len().min(3)]);
    assert!(rows(&record.value) == expected);
}
