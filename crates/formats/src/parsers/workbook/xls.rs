//! XLS, the workbook of Excel 5 to 2003.

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xls, XlsError};

use super::super::archive::damaged;
use super::super::ink::Ink;
use super::super::{Limits, Parsed};
use super::biff::{Globals, records};
use super::looks::Look;
use super::typed::Formatter;
use super::{Area, Book, Position, Sheet};
use crate::Unreadable;
use crate::structure::Reason;

const FORMULA: u16 = 0x0006;
const LABEL_SST: u16 = 0x00fd;
const MUL_RK: u16 = 0x00bd;
/// `NUMBER`, `LABEL`, `BOOLERR`, `RK` and `RSTRING`, which all start with a row, a column and a style.
const PLAIN_CELLS: [u16; 5] = [0x0203, 0x0204, 0x0205, 0x027e, 0x00d6];
const ROW: u16 = 0x0208;
const COL_INFO: u16 = 0x007d;
const MERGE_CELLS: u16 = 0x00e5;
const COND_FMT: u16 = 0x01b0;
/// What a writer that cannot calculate saves for a formula: 0, or empty text.
const PLACEHOLDERS: [[u8; 8]; 2] = [[0; 8], [3, 0, 0, 0, 0, 0, 0xff, 0xff]];
/// A row of at most this many twentieths of a point, or a column of this many 256ths of a character, shows nothing.
const SLIVER_ROW: u16 = 40;
const SLIVER_COLUMN: u16 = 76;

/// `stream` is the workbook's own, in the compound file `bytes`.
pub(crate) fn parse(bytes: &[u8], stream: &[u8], limits: &Limits) -> Result<Parsed, Unreadable> {
    let mut workbook = Xls::new(Cursor::new(bytes)).map_err(|error| match error {
        XlsError::Password => Unreadable::encrypted("the workbook is encrypted; save it without a password"),
        error => damaged(error),
    })?;
    let (globals, formatter) = (Globals::read(stream), Formatter::new(workbook.has_1904_epoch()));
    // One formula with a real value shows that the workbook was calculated.
    let all_records = globals.sheet_starts.iter().flat_map(|&start| records(stream, start));
    let is_calculated = all_records
        .filter(|own| own.kind == FORMULA)
        .any(|formula| !PLACEHOLDERS.iter().any(|placeholder| formula.data.get(6..14) == Some(placeholder)));

    let (mut book, usual) = (Book::default(), Look::default());
    for (about, &start) in workbook.sheets_metadata().to_vec().iter().zip(&globals.sheet_starts) {
        if about.visible != SheetVisible::Visible || about.typ != SheetType::WorkSheet {
            book.pass_over(
                &about.name,
                if about.typ == SheetType::WorkSheet { Reason::Hidden } else { Reason::Picture },
            );
            continue;
        }
        let (mut sheet, styles) = survey(stream, start, is_calculated);
        let values = workbook.worksheet_range(&about.name).map_err(damaged)?;
        let (top, left) = values.start().unwrap_or_default();
        for (row, column, value) in values.used_cells() {
            let at = (top + row as u32, left + column as u32);
            let (style, string) = styles.get(&at).copied().unwrap_or_default();
            let look = globals.looks.get(usize::from(style)).unwrap_or(&usual);
            let mut ink = look.ink;
            let (shown, exact) = formatter.show(&borrowed(value), &look.format, &mut ink);
            match string.and_then(|index| globals.runs.get(&index)) {
                Some(starts) => sheet.put(at, &runs(&shown, starts, ink, &globals), None, limits)?,
                None => sheet.put(at, &[(shown, ink)], exact, limits)?,
            }
        }
        book.add(&about.name, sheet, limits)?;
    }
    Ok(book.finish())
}

/// The style of each cell, and the number of its shared string if it has one.
type Styles = HashMap<Position, (u16, Option<u32>)>;

fn survey(stream: &[u8], start: usize, is_calculated: bool) -> (Sheet, Styles) {
    let (mut sheet, mut styles) = (Sheet::default(), Styles::new());
    for record in records(stream, start) {
        let number = |at| u32::from(record.u16(at));
        let area = |at| Area { first: (number(at), number(at + 4)), last: (number(at + 2), number(at + 6)) };
        let at = (number(0), number(2));
        match record.kind {
            kind if PLAIN_CELLS.contains(&kind) => drop(styles.insert(at, (record.u16(4), None))),
            LABEL_SST => drop(styles.insert(at, (record.u16(4), Some(record.u32(6))))),
            FORMULA if is_calculated => drop(styles.insert(at, (record.u16(4), None))),
            FORMULA => drop(sheet.unsaved.insert(at)),
            MUL_RK => {
                let offsets = (4..record.data.len().saturating_sub(2)).step_by(6);
                styles
                    .extend((at.1..).zip(offsets).map(|(column, offset)| ((at.0, column), (record.u16(offset), None))));
            }
            ROW if record.u16(12) & 0x20 != 0 || (record.u16(12) & 0x40 != 0 && record.u16(6) <= SLIVER_ROW) => {
                sheet.hidden_rows.insert(at.0);
            }
            COL_INFO if record.u16(8) & 1 != 0 || record.u16(4) <= SLIVER_COLUMN => {
                sheet.hidden_columns.push(at.0..=at.1)
            }
            MERGE_CELLS => sheet.merged.extend((2..record.data.len()).step_by(8).map(area)),
            COND_FMT => sheet.repainted.push(area(4)),
            _ => {}
        }
    }
    (sheet, styles)
}

/// `text`, cut where each of `starts` changes its font.
fn runs(text: &str, starts: &[(u16, u16)], cell: Ink, globals: &Globals) -> Vec<(String, Ink)> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let (mut runs, mut from, mut ink) = (Vec::new(), 0, cell);
    for &(start, font) in starts.iter().chain([&(u16::MAX, 0)]) {
        let to = usize::from(start).clamp(from, units.len());
        runs.push((String::from_utf16_lossy(&units[from..to]), ink));
        (from, ink) = (to, Ink { ground: cell.ground, ..globals.font(font) });
    }
    runs
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(date) => DataRef::DateTime(*date),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
        Data::Empty => DataRef::Empty,
    }
}
