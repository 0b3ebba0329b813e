//! Prints a drawn table as aligned text, as a PDF and as a workbook.

use fastrand::Rng;

use super::drawn::{Kind, Role, Table};
use crate::documents::markup::archive;
use crate::documents::pdf::pdf;

/// In letters.
const NAME_WIDTH: usize = 24;
const GUTTER: usize = 3;
/// In points. A digit of Helvetica is 0.556 of its size wide, and the widest letters about one.
const SIZE: f32 = 6.0;
const LETTER: f32 = 0.62 * SIZE;
const STEP: f32 = 1.4 * SIZE;
const OTHER_TABLE: [[&str; 3]; 3] =
    [["Vehicle", "Driver", "Trips"], ["Van", "Odo Penn", "14"], ["Truck", "Mira Tell", "9"]];

/// How a table runs over pages, and what stands around it.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    lines_per_page: usize,
    repeats_header: bool,
    splits_rows: bool,
    carries_sums: bool,
    has_other_table: bool,
    wraps_headings: bool,
    pub is_ruled: bool,
    has_stripes: bool,
    has_watermark: bool,
    is_drawn_by_column: bool,
    turns_headings: bool,
}

impl Style {
    pub fn draw(random: &mut Rng) -> Self {
        let is_ruled = random.bool();
        Self {
            lines_per_page: *random.choice(&[9, 14, 80]).unwrap(),
            repeats_header: random.bool(),
            splits_rows: random.bool(),
            carries_sums: random.u8(..4) == 0,
            has_other_table: random.bool(),
            wraps_headings: random.bool(),
            is_ruled,
            has_stripes: !is_ruled && random.u8(..3) == 0,
            has_watermark: random.u8(..3) == 0,
            is_drawn_by_column: random.bool(),
            turns_headings: random.u8(..5) == 0,
        }
    }
}

/// One line of print.
#[derive(Clone, Default)]
struct Printed {
    cells: Vec<String>,
    is_header: bool,
    /// It is the first line of a row; and of a merged cell.
    opens_row: bool,
    opens_group: bool,
}

fn wrapped(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(last) if last.len() + 1 + word.len() <= NAME_WIDTH => *last += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

fn header(table: &Table, style: Style) -> Vec<Printed> {
    let (mut upper, mut lower) = (Vec::new(), Vec::new());
    for (index, column) in table.columns.iter().enumerate() {
        let opens_span = index == 0 || table.columns[index - 1].upper != column.upper;
        let (first, rest) = match column.heading.split_once(' ') {
            Some(halves) if style.wraps_headings => halves,
            _ => (if opens_span { column.upper } else { "" }, column.heading),
        };
        upper.push(first.to_owned());
        lower.push(rest.to_owned());
    }
    let lines = [upper, lower].into_iter().filter(|cells| cells.iter().any(|cell| !cell.is_empty()));
    lines.map(|cells| Printed { cells, is_header: true, ..Printed::default() }).collect()
}

fn pages(table: &Table, style: Style) -> Vec<Vec<Printed>> {
    let width = table.columns.len();
    let place = |kind: Kind| table.columns.iter().position(|column| column.kind == kind);
    let (name, count, merged) = (place(Kind::Name).unwrap(), place(Kind::Count).unwrap(), place(Kind::Merged));
    let (mut pages, mut sum) = (vec![header(table, style)], 0);
    for line in &table.lines {
        let pieces = wrapped(&line.cells[name]);
        for (index, piece) in pieces.iter().enumerate() {
            // A merged cell stays on one page, and a group heading with its first row.
            let last = pages.last().unwrap().last().unwrap();
            let may_break =
                if merged.is_some() { index == 0 && line.opens_group } else { index == 0 || style.splits_rows };
            let follows_heading = last.opens_row && last.cells[1..].iter().all(String::is_empty);
            if pages.last().unwrap().len() >= style.lines_per_page && may_break && !follows_heading {
                let carried = |label: &str| {
                    let mut cells = vec![String::new(); width];
                    (cells[name], cells[count]) = (label.into(), sum.to_string());
                    (style.carries_sums && index == 0 && merged.is_none()).then_some(Printed {
                        cells,
                        opens_row: true,
                        ..Printed::default()
                    })
                };
                pages.last_mut().unwrap().extend(carried("Carried forward"));
                let head = if style.repeats_header { header(table, style) } else { Vec::new() };
                pages.push(head.into_iter().chain(carried("Brought forward")).collect());
            }
            let mut cells = if index == 0 { line.cells.clone() } else { vec![String::new(); width] };
            cells[name].clone_from(piece);
            if let (Some(merged), false) = (merged, line.opens_group) {
                cells[merged].clear();
            }
            let opens_row = index == 0;
            pages.last_mut().unwrap().push(Printed {
                cells,
                is_header: false,
                opens_row,
                opens_group: opens_row && line.opens_group,
            });
        }
        sum += if line.role == Role::Row { line.cells[count].parse::<i64>().unwrap() } else { 0 };
    }
    pages
}

/// The left edge of each column, and the right edge of the last, in letters.
fn edges(table: &Table) -> Vec<usize> {
    let width = |kind: Kind| match kind {
        Kind::Name => NAME_WIDTH,
        Kind::Count => 7,
        Kind::Merged | Kind::Code | Kind::Date | Kind::Place => 12,
        Kind::Weight | Kind::Cost => 10,
    };
    let mut edges = vec![0];
    table.columns.iter().for_each(|column| edges.push(edges[edges.len() - 1] + width(column.kind) + GUTTER));
    edges
}

pub fn as_text(table: &Table, style: Style) -> String {
    let (pages, edges) = (pages(table, style), edges(table));
    let mut text = String::from("Tarn Joinery stock list\n\n");
    for (page, number) in pages.iter().zip(1..) {
        for line in page {
            for ((cell, column), edge) in line.cells.iter().zip(&table.columns).zip(edges.windows(2)) {
                let width = edge[1] - edge[0] - GUTTER;
                text +=
                    &if column.kind.is_figure() { format!("{cell:>width$}   ") } else { format!("{cell:width$}   ") };
            }
            text.push('\n');
        }
        if number == pages.len() && style.has_other_table {
            text += "\n\nDeliveries\n";
            OTHER_TABLE.iter().for_each(|[a, b, c]| text += &format!("{a:15}{b:27}{c:>5}\n"));
        }
        text += &format!("\n{:>40}\n\u{c}", format!("Page {number} of {}", pages.len()));
    }
    text
}

fn show(x: f32, y: f32, text: &str) -> String {
    format!("BT /F {SIZE} Tf {x} {} Td ({text}) Tj ET\n", 800.0 - y)
}

/// The width of a figure or a heading, closely enough to set it flush right.
fn width_of(text: &str) -> f32 {
    text.chars()
        .map(|c| {
            if ".,-til ".contains(c) {
                0.29
            } else if c == 'W' {
                0.94
            } else {
                0.556
            }
        })
        .sum::<f32>()
        * SIZE
}

pub fn as_pdf(table: &Table, mut style: Style) -> Vec<u8> {
    style.turns_headings &= table.columns.iter().all(|column| column.upper.is_empty());
    style.wraps_headings &= !style.turns_headings;
    let pages = pages(table, style);
    let edges: Vec<f32> = edges(table).into_iter().map(|edge| 20.0 + LETTER * edge as f32).collect();
    let (left, right) = (edges[0] - 3.0, edges[edges.len() - 1] - 3.0);
    let mut contents = Vec::new();
    for (page, number) in pages.iter().zip(1..) {
        let (mut paint, mut texts) = (String::from("0.3 w\n"), Vec::new());
        let rule = |from: f32, y: f32| format!("{from} {0} m {right} {0} l S\n", 800.0 - y);
        let (mut y, mut is_striped) = (100.0, false);
        for (index, line) in page.iter().enumerate() {
            let top = y - 0.95 * STEP + 1.5;
            is_striped ^= line.opens_row;
            if style.has_stripes && is_striped {
                paint += &format!("0.9 g {left} {} {} {STEP} re f 0 g\n", 800.0 - top - STEP, right - left);
            }
            if style.is_ruled && (line.opens_row || index == 0) {
                let is_within_merged = table.columns[0].kind == Kind::Merged && !line.opens_group && !line.is_header;
                paint += &rule(if is_within_merged { edges[1] - 3.0 } else { left }, top);
            }
            for (place, (cell, column)) in
                line.cells.iter().zip(&table.columns).enumerate().filter(|(_, (cell, _))| !cell.is_empty())
            {
                let end = edges[place + 1] - LETTER * GUTTER as f32;
                let text = match () {
                    () if line.is_header && style.turns_headings && column.kind.is_figure() => {
                        format!("BT /F {SIZE} Tf 0 1 -1 0 {} {} Tm ({cell}) Tj ET\n", end - 2.0, 800.0 - y)
                    }
                    // An upper heading stands over the middle of its two columns.
                    () if line.is_header && *cell == column.upper => {
                        show((edges[place] + edges[place + 2] - width_of(cell)) / 2.0 - 3.0, y, cell)
                    }
                    () if column.kind.is_figure() => show(end - width_of(cell), y, cell),
                    () => show(edges[place], y, cell),
                };
                texts.push((place, text));
            }
            y += STEP;
        }
        if style.is_ruled {
            paint += &rule(left, y - 0.95 * STEP + 1.5);
        }
        if style.is_drawn_by_column {
            texts.sort_by_key(|(place, _)| *place);
        }
        let mut content = paint + &texts.into_iter().map(|(_, text)| text).collect::<String>();
        if number == 1 {
            content += &show(20.0, 55.0, "Tarn Joinery stock list");
        }
        if number == pages.len() && style.has_other_table {
            content += &show(20.0, y + 3.0 * STEP, "Deliveries");
            for (row, line) in OTHER_TABLE.iter().zip(5_u8..) {
                row.iter()
                    .zip([20.0, 90.0, 190.0])
                    .for_each(|(cell, x)| content += &show(x, y + STEP * f32::from(line), cell));
            }
        }
        if style.has_watermark {
            content += "0.8 g BT /F 30 Tf 0.87 0.5 -0.5 0.87 80 620 Tm (DRAFT COPY) Tj ET 0 g\n";
        }
        contents.push(content + &show(280.0, 790.0, &format!("Page {number} of {}", pages.len())));
    }
    pdf(&contents.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn as_workbook(table: &Table, style: Style) -> Vec<u8> {
    let name = |column: usize, row: usize| format!("{}{}", char::from(b'A' + column as u8), row + 1);
    let mut rows = vec![vec!["Tarn Joinery stock list".to_owned()], Vec::new()];
    let mut merged = Vec::new();
    rows.extend(header(table, Style { wraps_headings: false, ..style }).into_iter().map(|line| line.cells));
    for (place, _) in
        table.columns.iter().enumerate().filter(|(_, column)| !column.upper.is_empty() && column.kind == Kind::Count)
    {
        merged.push(format!("{}:{}", name(place, 2), name(place + 1, 2)));
    }
    for group in table.lines.chunk_by(|_, next| !next.opens_group) {
        let first = rows.len();
        rows.extend(group.iter().map(|line| line.cells.clone()));
        if table.columns[0].kind == Kind::Merged {
            rows[first + 1..].iter_mut().for_each(|row| row[0].clear());
            merged.push(format!("{}:{}", name(0, first), name(0, rows.len() - 1)));
        }
    }
    if style.has_other_table {
        rows.push(Vec::new());
        rows.extend(OTHER_TABLE.map(|row| row.map(String::from).to_vec()));
    }
    let mut data = String::new();
    for (index, row) in rows.iter().enumerate() {
        data += &format!("<row r='{}'>", index + 1);
        for (column, text) in row.iter().enumerate().filter(|(_, text)| !text.is_empty()) {
            data += &match text.replace(',', "").parse::<f64>() {
                Ok(number) => format!("<c r='{}'><v>{number}</v></c>", name(column, index)),
                Err(_) => format!("<c r='{}' t='inlineStr'><is><t>{text}</t></is></c>", name(column, index)),
            };
        }
        data += "</row>";
    }
    let merged: String = merged.iter().map(|range| format!("<mergeCell ref='{range}'/>")).collect();
    workbook(&format!("<sheetData>{data}</sheetData><mergeCells>{merged}</mergeCells>"))
}

/// A workbook with one sheet.
pub fn workbook(sheet: &str) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind: &str, target: &str| {
        format!("<Relationships><Relationship Id='rId1' Type='{RELATIONS}/{kind}' Target='{target}'/></Relationships>")
    };
    archive(&[
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            &format!(
                "<workbook xmlns:r='{RELATIONS}'><sheets><sheet name='Stock' sheetId='1' r:id='rId1'/></sheets></workbook>"
            ),
        ),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", &format!("<worksheet>{sheet}</worksheet>")),
    ])
}
