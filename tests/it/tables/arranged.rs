//! Tables whose records are not one to a line: side by side, turned on their side, nested, or staggered. Each is drawn
//! at random, printed in three formats and read back.

use fastrand::Rng;
use rightshape::Task;
use serde_json::{Value, json};

use super::drawn::money;
use super::printed::workbook;
use super::{by_code, file, list, list_task};
use crate::documents::pdf::{draw, pdf};

const NAMES: [&str; 9] = ["Hinge", "Bolt", "Washer", "Clamp", "Spacer", "Runner", "Knob", "Latch", "Gasket"];
const HEADINGS: [&str; 4] = ["Name", "Boxes", "Weight", "Worth"];
/// In letters.
const WIDTH: usize = 12;

type Lines = Vec<Vec<String>>;

/// Rows of a name and of one figure for each further heading, as they are printed and as they must be read.
fn records(random: &mut Rng, width: usize, count: usize) -> (Lines, Vec<Value>) {
    let mut names = NAMES;
    random.shuffle(&mut names);
    let record = |name: &&str| {
        let (boxes, weight, cents) = (random.u16(1..900), random.u16(1..999), random.i64(100..400_000));
        let prints = [(*name).to_owned(), boxes.to_string(), format!("{weight}.5"), money(cents)];
        let values = [json!(name), json!(boxes), json!(f64::from(weight) + 0.5), json!(cents as f64 / 100.0)];
        let members = HEADINGS.map(str::to_lowercase).into_iter().zip(values).take(width);
        (prints[..width].to_vec(), Value::Object(members.collect()))
    };
    names[..count].iter().map(record).unzip()
}

fn header(width: usize) -> Vec<String> {
    HEADINGS[..width].iter().map(ToString::to_string).collect()
}

fn members(width: usize) -> String {
    ["name", "boxes:integer", "weight:number", "worth:number"][..width].join(" ")
}

fn as_text(lines: &Lines) -> Vec<u8> {
    let line = |cells: &Vec<String>| cells.iter().map(|cell| format!("{cell:WIDTH$}")).collect::<String>() + "\n";
    format!("Stock list\n\n{}", lines.iter().map(line).collect::<String>()).into_bytes()
}

fn as_pdf(lines: &Lines) -> Vec<u8> {
    let mut content = draw(&[(30, 60, "Stock list")]);
    for (cells, row) in lines.iter().zip(0..) {
        for (cell, column) in cells.iter().zip(0..).filter(|(cell, _)| !cell.is_empty()) {
            content += &draw(&[(30 + 68 * column, 100 + 15 * row, cell)]);
        }
    }
    pdf(&[&content])
}

fn as_workbook(lines: &Lines) -> Vec<u8> {
    let mut data = String::new();
    for (cells, row) in lines.iter().zip(1..) {
        data += &format!("<row r='{row}'>");
        for (cell, column) in cells.iter().zip('A'..).filter(|(cell, _)| !cell.is_empty()) {
            data += &match cell.replace(',', "").parse::<f64>() {
                Ok(number) => format!("<c r='{column}{row}'><v>{number}</v></c>"),
                Err(_) => format!("<c r='{column}{row}' t='inlineStr'><is><t>{cell}</t></is></c>"),
            };
        }
        data += "</row>";
    }
    workbook(&format!("<sheetData>{data}</sheetData>"))
}

/// Whole numbers and fractions compare by their size.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(members), _) => members.iter().all(|(name, member)| is_same(member, &other[name])),
        (Value::Number(_), _) => one.as_f64() == other.as_f64(),
        _ => one == other,
    }
}

fn assert_reads_back(formats: &[&str], arrange: fn(&mut Rng) -> (Task, Lines, Vec<Value>)) {
    for seed in 0..20 {
        let (task, lines, expected) = arrange(&mut Rng::with_seed(seed));
        for &name in formats {
            let bytes = match name {
                "a.txt" => as_text(&lines),
                "a.pdf" => as_pdf(&lines),
                _ => as_workbook(&lines),
            };
            let document = file(name, bytes);
            let record = by_code(&task, &document);
            let is_right = is_same(&json!(expected), &record.value["stock"]);
            assert!(is_right, "seed {seed}, {name}\n{}\n{:?}\n{:?}", document.text, record.answer(), record.violations);
        }
    }
}

const ALL: [&str; 3] = ["a.txt", "a.pdf", "a.xlsx"];

#[test]
fn halves_that_stand_side_by_side_read_back() {
    assert_reads_back(&ALL, |random| {
        let (width, count) = (random.usize(2..=4), random.usize(5..=9));
        let (rows, expected) = records(random, width, count);
        let (left, right) = rows.split_at(count.div_ceil(2));
        let line =
            |(index, left): (usize, &Vec<String>)| [&left[..], right.get(index).map_or(&[], Vec::as_slice)].concat();
        let lines = [[header(width), header(width)].concat()].into_iter().chain(left.iter().enumerate().map(line));
        (list_task("stock", "", &members(width)), lines.collect(), expected)
    });
}

#[test]
fn a_table_on_its_side_reads_back() {
    assert_reads_back(&ALL, |random| {
        let (width, count) = (random.usize(3..=4), random.usize(2..=6));
        let (mut rows, expected) = records(random, width, count);
        rows.insert(0, header(width));
        let lines = (0..width).map(|column| rows.iter().map(|row| row[column].clone()).collect());
        (list_task("stock", "", &members(width)), lines.collect(), expected)
    });
}

#[test]
fn rows_under_rows_read_back() {
    assert_reads_back(&ALL, |random| {
        let width = random.usize(2..=4);
        let (mut lines, mut expected) = (vec![[vec!["Order".to_owned()], header(width)].concat()], Vec::new());
        for order in 0..random.usize(2..5) {
            let (code, count) = (format!("A-{}", 17 + order), random.usize(1..4));
            let (rows, parts) = records(random, width, count);
            for (index, row) in rows.into_iter().enumerate() {
                lines.push([vec![if index == 0 { code.clone() } else { String::new() }], row].concat());
            }
            expected.push(json!({"order": code, "parts": parts}));
        }
        let mut orders = list("", "order");
        orders["items"]["properties"]["parts"] = list("", &members(width));
        let task = Task::from_schema("own", json!({"type": "object", "properties": {"stock": orders}})).unwrap();
        (task, lines, expected)
    });
}

#[test]
fn a_last_figure_that_is_set_a_line_lower_reads_back() {
    assert_reads_back(&ALL[..2], |random| {
        let count = random.usize(3..=8);
        let (rows, expected) = records(random, 4, count);
        let mut lines = vec![header(4)];
        for (index, mut row) in rows.into_iter().enumerate() {
            let lower = (index > 0 && random.bool()).then(|| std::mem::take(&mut row[3]));
            lines.push(row);
            lines.extend(lower.map(|worth| vec![String::new(), String::new(), String::new(), worth]));
        }
        (list_task("stock", "", &members(4)), lines, expected)
    });
}
