//! A workbook with a sheet for each table.

use std::io;

use jiff::civil::Date;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use serde_json::Value;

use super::tables::{Cell, Tables};
use crate::shape::FieldKind;
use crate::store::Store;

const MAX_ROWS: u32 = 1_048_576;
const MAX_CHARACTERS: usize = 32_767;
/// Excel keeps 15 digits of a number. A longer integer is written as text.
const MAX_INTEGER: u64 = 999_999_999_999_999;
/// The fill of Excel's own style "Neutral".
const IN_DOUBT: u32 = 0xFF_EB_9C;

/// Each has a plain form, and one for a cell in doubt.
struct Styles {
    general: [Format; 2],
    date: [Format; 2],
}

pub(super) fn write(store: &Store, numbers: &[i64], out: impl io::Write + Send) -> io::Result<()> {
    let (tables, mut book) = (Tables::of(store)?, Workbook::new());
    for table in &tables.tables {
        let mut add = || {
            let sheet = book.add_worksheet_with_constant_memory()?.set_name(&table.name)?.set_freeze_panes(1, 1)?;
            for ((name, kind), column) in table.header.iter().zip(0..) {
                let least = if matches!(kind, FieldKind::Text | FieldKind::Any) { 22 } else { 12 };
                sheet.set_column_width(column, (name.chars().count() + 4).clamp(least, 60) as f64)?;
                sheet.write_string_with_format(0, column, name, &Format::new().set_bold())?;
            }
            Ok::<_, XlsxError>(())
        };
        add().map_err(io::Error::other)?;
    }
    let both = |plain: Format| [plain.clone(), plain.set_background_color(IN_DOUBT)];
    let styles = Styles { general: both(Format::new()), date: both(Format::new().set_num_format("yyyy-mm-dd")) };

    let mut last_rows = vec![0; tables.tables.len()];
    for record in super::records(store, numbers) {
        tables.rows(&record?, &mut |index, cells| {
            let table = &tables.tables[index];
            last_rows[index] += 1;
            if last_rows[index] >= MAX_ROWS {
                let name = &table.name;
                return Err(io::Error::other(format!(
                    "`{name}` has more rows than a sheet holds; export to .sqlite or .csv"
                )));
            }
            let sheet = book.worksheet_from_index(index).map_err(io::Error::other)?;
            for ((cell, (_, kind)), column) in cells.iter().zip(&table.header).zip(0..) {
                styles.put(sheet, (last_rows[index], column), cell, *kind).map_err(io::Error::other)?;
            }
            Ok(())
        })?;
    }
    for (index, (table, last_row)) in tables.tables.iter().zip(last_rows).enumerate() {
        let sheet = book.worksheet_from_index(index).map_err(io::Error::other)?;
        sheet.autofilter(0, 0, last_row, table.header.len() as u16 - 1).map_err(io::Error::other)?;
    }
    book.save_to_writer(out).map_err(io::Error::other)
}

impl Styles {
    /// Text is written as a string cell, which no spreadsheet runs.
    fn put(
        &self,
        sheet: &mut Worksheet,
        (row, column): (u32, u16),
        cell: &Cell<'_>,
        kind: FieldKind,
    ) -> Result<(), XlsxError> {
        let general = &self.general[usize::from(cell.is_in_doubt)];
        let is_too_long =
            |number: &serde_json::Number| number.as_i128().is_some_and(|own| own.unsigned_abs() > MAX_INTEGER.into());
        let written = match &*cell.value {
            Value::Null => sheet.write_blank(row, column, general),
            Value::Bool(value) => sheet.write_boolean_with_format(row, column, *value, general),
            Value::Number(number) if !is_too_long(number) => {
                sheet.write_number_with_format(row, column, number.as_f64().unwrap_or_default(), general)
            }
            Value::String(text)
                if kind == FieldKind::Date
                    && let Some(date) = date(text) =>
            {
                sheet.write_datetime_with_format(row, column, date, &self.date[usize::from(cell.is_in_doubt)])
            }
            Value::String(text) => sheet.write_string_with_format(row, column, fitted(text), general),
            other => sheet.write_string_with_format(row, column, fitted(&other.to_string()), general),
        };
        written.map(drop)
    }
}

/// `None` before 1900, where Excel's dates begin.
fn date(text: &str) -> Option<ExcelDateTime> {
    let date: Date = text.parse().ok().filter(|date: &Date| date.to_string() == text)?;
    ExcelDateTime::from_ymd(date.year().try_into().ok()?, date.month() as u8, date.day() as u8).ok()
}

fn fitted(text: &str) -> String {
    const MARK: &str = " [cut: a cell holds no more]";
    if text.chars().count() <= MAX_CHARACTERS {
        return text.to_owned();
    }
    text.chars().take(MAX_CHARACTERS - MARK.len()).chain(MARK.chars()).collect()
}
