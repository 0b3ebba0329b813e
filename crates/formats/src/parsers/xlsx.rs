//! Excel workbooks: each visible sheet is a page, and each cell reads as it is shown.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Cursor;
use std::ops::RangeInclusive;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Style, Xlsx};
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use rightshape_page::grids::{MarkedCell, MarkedTable, Markup};
use rightshape_page::print::{Locale, find_dates};
use ssfmt::{DateSystem, FormatOptions, NumberFormat};

use super::archive::{Archive, damaged, unpack};
use super::{Job, Pages, Parsed, STRUCK_OUT, check_text};
use crate::Unreadable;

/// Excel shows these built-in formats in the order of each computer's own locale.
const LOCAL_DATES: [(u32, &str); 2] = [(14, "yyyy-mm-dd"), (22, "yyyy-mm-dd hh:mm")];

/// Each cell as it is shown, and its value if it is a number or a date.
type Rows = BTreeMap<u32, BTreeMap<u32, (String, Option<Box<str>>)>>;

pub(super) fn parse(
    bytes: &[u8],
    archive: &mut Archive,
    names: &[String],
    job: &mut Job,
) -> Result<Parsed, Unreadable> {
    // Unpacking every part once holds the workbook to the limit, which `calamine` knows nothing of.
    let mut parts = HashMap::new();
    for name in names.iter().filter(|name| name.ends_with(".xml") || name.ends_with(".rels")) {
        parts.insert(name.as_str(), unpack(archive, name, job)?);
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let date_system = if workbook.has_1904_epoch() { DateSystem::Date1904 } else { DateSystem::Date1900 };
    let options = FormatOptions { date_system, ..FormatOptions::default() };
    let (mut pages, mut bytes_of_text) = (Pages::default(), 0);
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible || sheet.typ != SheetType::WorkSheet {
            pages.parsed.notes.push(format!("the sheet {} is hidden or a chart, and was not read", sheet.name));
            continue;
        }
        let unseen = Unseen::of(sheet_part(&parts, &sheet.name).unwrap_or_default());
        let mut notes = unseen.notes();
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let (styles, mut rows) = (cells.styles().to_vec(), Rows::new());
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let ((row, column), style) = (cell.get_position(), styles.get(style));
            let text = shown(cell.get_value(), style, &options).split_whitespace().collect::<Vec<_>>().join(" ");
            if text.is_empty() || unseen.hides(row, column) {
                continue;
            }
            if style.and_then(|style| style.font.as_ref()).is_some_and(|font| font.strikethrough) {
                notes.insert(STRUCK_OUT);
                continue;
            }
            bytes_of_text += text.len();
            check_text(bytes_of_text, job.limits())?;
            let exact = exact(cell.get_value(), &text, &options);
            rows.entry(row).or_default().insert(column, (text, exact));
        }
        let notes = notes.into_iter().map(|note| format!("sheet {}: {note}", sheet.name)).collect();
        pages.push(Parsed { notes, ..text_of(&rows, &unseen, job)? }, job.limits())?;
    }
    Ok(pages.parsed)
}

fn shown(value: &DataRef, style: Option<&Style>, options: &FormatOptions) -> String {
    let (number, is_date) = match value {
        DataRef::Int(number) => (*number as f64, false),
        DataRef::Float(number) => (*number, false),
        DataRef::DateTime(date) => (date.as_f64(), date.is_datetime()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => return text.clone(),
        DataRef::SharedString(text) => return (*text).into(),
        DataRef::Bool(value) => return value.to_string().to_uppercase(),
        DataRef::Error(error) => return error.to_string(),
        _ => return String::new(),
    };
    let format = style.and_then(|style| style.number_format.as_ref());
    let id = format.and_then(|format| format.format_id);
    let local = LOCAL_DATES.iter().find(|(known, _)| id == Some(*known)).map(|(_, code)| *code);
    let code = local.or(format.map(|format| format.format_code.as_str())).unwrap_or("General");
    let as_shown = |code: &str| NumberFormat::parse(code).ok().map(|format| format.format(number, options));
    // `General` would round a long number, such as an account's, or write it as a power of ten.
    let is_whole = code.eq_ignore_ascii_case("general") && number.fract() == 0.0;
    let text = as_shown(code).filter(|_| !is_whole).unwrap_or_else(|| number.to_string());
    // Red ink is its only sign.
    if number < 0.0
        && !is_date
        && text.contains(|c| ('1'..='9').contains(&c))
        && !text.contains(|c: char| "-−(▲△".contains(c))
        && !text.contains("CR")
    {
        return format!("-{text}");
    }
    // Eras are not drawn.
    let text = if is_date && code.contains("gg") { as_shown("yyyy-mm-dd").unwrap_or(text) } else { text };
    // The cell knows which is the day, though its print does not.
    let reads_two_ways = is_date && find_dates(&text, Locale::default()).iter().any(|date| date.readings.len() > 1);
    match as_shown("yyyy-mm-dd").filter(|_| reads_two_ways) {
        Some(plain) => format!("{text} ({plain})"),
        None => text,
    }
}

/// A number as it is shown, so that 4.75% is 4.75, but with no doubt about its marks; or a date.
fn exact(value: &DataRef, shown: &str, options: &FormatOptions) -> Option<Box<str>> {
    let number = match value {
        DataRef::Int(number) => *number as f64,
        DataRef::Float(number) => *number,
        DataRef::DateTime(date) if date.is_datetime() && date.as_f64() >= 1.0 => {
            return Some(NumberFormat::parse("yyyy-mm-dd").ok()?.format(date.as_f64(), options).into());
        }
        _ => return None,
    };
    let number = if shown.contains('%') { 100.0 * number } else { number };
    let decimals = shown.split_once('.').map_or(0, |(_, rest)| rest.chars().take_while(char::is_ascii_digit).count());
    let exact = format!("{number:.decimals$}");
    // A format may also scale the number, or make a code of it.
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    (digits(&exact) == digits(shown)).then(|| exact.into())
}

/// Within each block of rows, a cell keeps its place among the columns that the block uses.
fn text_of(rows: &Rows, unseen: &Unseen, job: &Job) -> Result<Parsed, Unreadable> {
    let (rows, mut text): (Vec<_>, _) = (rows.iter().collect(), String::new());
    let mut table = MarkedTable::default();
    // A hidden row is no blank one.
    let hidden: Vec<_> = unseen.rows.iter().collect();
    let seen_row = |row: u32| row as usize - hidden.partition_point(|&&number| number <= row).min(row as usize);
    let mut columns = BTreeSet::new();
    for block in rows.chunk_by(|(above, _), (below, _)| **above + 1 == **below) {
        let own: BTreeSet<u32> = block.iter().flat_map(|(_, cells)| cells.keys().copied()).collect();
        // A table goes on after an empty row.
        if columns.len() < 3 || !own.is_subset(&columns) {
            columns = own;
        }
        for &(&row, cells) in block {
            for (place, &column) in columns.range(..=cells.keys().last().unwrap_or(&0)).enumerate() {
                if place > 0 {
                    text.push('\t');
                }
                let Some((shown, exact)) = cells.get(&column) else { continue };
                let (last_row, last_column) = unseen.merged.get(&(row, column)).copied().unwrap_or((row, column));
                table.cells.push(MarkedCell {
                    range: text.len()..text.len() + shown.len(),
                    rows: seen_row(row)..seen_row(last_row.saturating_add(1)),
                    columns: column as usize..last_column as usize + 1,
                    exact: exact.clone(),
                });
                text.push_str(shown);
            }
            text.push('\n');
            check_text(text.len(), job.limits())?;
        }
        text.push('\n');
    }
    let markup = Markup { tables: vec![table], ..Markup::default() };
    Ok(Parsed { markup, ..text.trim_end().to_owned().into() })
}

/// What `calamine` does not tell of a sheet.
#[derive(Default)]
struct Unseen {
    rows: BTreeSet<u32>,
    columns: Vec<RangeInclusive<u32>>,
    /// The last row and column of each merged cell, by its first.
    merged: BTreeMap<(u32, u32), (u32, u32)>,
    has_formula_without_value: bool,
}

impl Unseen {
    fn of(sheet: &[u8]) -> Self {
        let (mut unseen, mut awaits_value) = (Self::default(), false);
        let mut reader = quick_xml::Reader::from_str(std::str::from_utf8(sheet).unwrap_or_default());
        loop {
            match reader.read_event() {
                Ok(Event::Start(element) | Event::Empty(element)) => {
                    let number = |name| attribute(&element, name).and_then(|number| number.parse::<u32>().ok());
                    let is_hidden =
                        || attribute(&element, "hidden").is_some_and(|value| value == "1" || value == "true");
                    match element.local_name().as_ref() {
                        "row" if is_hidden() => unseen.rows.extend(number("r")),
                        "col" if is_hidden() => {
                            unseen.columns.extend(number("min").zip(number("max")).map(|(a, b)| a..=b))
                        }
                        "mergeCell" => {
                            let corners = attribute(&element, "ref").unwrap_or_default();
                            let corners = corners.split_once(':').and_then(|(a, b)| position(a).zip(position(b)));
                            unseen.merged.extend(corners);
                        }
                        "f" => awaits_value = true,
                        "v" if !sheet[reader.buffer_position() as usize..].starts_with(b"<") => awaits_value = false,
                        _ => {}
                    }
                }
                Ok(Event::End(element)) if element.local_name().as_ref() == "c" => {
                    unseen.has_formula_without_value |= std::mem::take(&mut awaits_value);
                }
                Ok(Event::Eof) | Err(_) => return unseen,
                _ => {}
            }
        }
    }

    /// `row` and `column` count from 0, and the file's from 1.
    fn hides(&self, row: u32, column: u32) -> bool {
        self.rows.contains(&(row + 1)) || self.columns.iter().any(|hidden| hidden.contains(&(column + 1)))
    }

    fn notes(&self) -> BTreeSet<&'static str> {
        let notes = [
            (!self.rows.is_empty() || !self.columns.is_empty(), "hidden rows or columns were not read"),
            (self.has_formula_without_value, "a formula has no saved value; open the file in Excel and save it"),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect()
    }
}

/// The row and the column of `B7`, counted from 0.
fn position(name: &str) -> Option<(u32, u32)> {
    let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).filter(|&at| at <= 3)?);
    let column = letters.chars().try_fold(0, |column, letter| Some(26 * column + letter.to_digit(36)? - 9))?;
    digits.parse::<u32>().ok()?.checked_sub(1).zip(column.checked_sub(1))
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn sheet_part<'a>(parts: &'a HashMap<&str, Vec<u8>>, sheet: &str) -> Option<&'a [u8]> {
    let look_up = |part: &str, key: &str, value: &str, wanted: &str| {
        let xml = rightshape_base::text::decode(parts.get(part)?).ok()?;
        let tree = roxmltree::Document::parse(&xml).ok()?;
        let found = tree.descendants().find(|node| node.attribute(key) == Some(value))?;
        found.attributes().find(|attribute| attribute.name() == wanted).map(|attribute| attribute.value().to_owned())
    };
    let id = look_up("xl/workbook.xml", "name", sheet, "id")?;
    let target = look_up("xl/_rels/workbook.xml.rels", "Id", &id, "Target")?;
    let name = target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), String::from);
    parts.get(name.as_str()).map(Vec::as_slice)
}
