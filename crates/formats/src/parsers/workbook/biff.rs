//! The records of an XLS workbook that say how its cells look, after [MS-XLS]. `calamine` reads only their values.

use std::collections::HashMap;

use super::super::ink::{Colour, Ink};
use super::super::symbols::Font;
use super::looks::{Look, usual_palette};
use super::typed::format_code;

const BOF: u16 = 0x0809;
const EOF: u16 = 0x000a;
const CONTINUE: u16 = 0x003c;
const FONT: u16 = 0x0031;
const FORMAT: u16 = 0x041e;
const XF: u16 = 0x00e0;
const PALETTE: u16 = 0x0092;
const BOUND_SHEET: u16 = 0x0085;
const SST: u16 = 0x00fc;
/// The version in the `BOF` of Excel 97 and later. Excel 5 and 95 write text in bytes, and other styles.
const BIFF8: u16 = 0x0600;

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub kind: u16,
    pub data: &'a [u8],
}

impl Record<'_> {
    /// 0 past the end.
    pub fn u16(self, at: usize) -> u16 {
        self.data.get(at..).and_then(|rest| rest.first_chunk()).map_or(0, |bytes| u16::from_le_bytes(*bytes))
    }

    pub fn u32(self, at: usize) -> u32 {
        u32::from(self.u16(at)) | (u32::from(self.u16(at + 2)) << 16)
    }

    /// The `length` characters at `at`, which from Excel 97 on follow a byte that gives their width.
    fn text(self, at: usize, length: usize, has_flags: bool) -> String {
        let width = if has_flags && self.u16(at) & 1 == 1 { 2 } else { 1 };
        let bytes = self.data.get(at + usize::from(has_flags)..).unwrap_or_default();
        let bytes = &bytes[..bytes.len().min(length * width)];
        let encoding = if width == 2 { encoding_rs::UTF_16LE } else { encoding_rs::WINDOWS_1252 };
        encoding.decode_without_bom_handling(bytes).0.into_owned()
    }
}

/// The records of the substream at `start`, without those of the charts inside it.
pub(super) fn records(stream: &[u8], start: usize) -> impl Iterator<Item = Record<'_>> {
    let (mut rest, mut depth) = (stream.get(start..).unwrap_or_default(), 0);
    std::iter::from_fn(move || {
        loop {
            let head = Record { kind: 0, data: rest.get(..4)? };
            let record = Record { kind: head.u16(0), data: rest.get(4..4 + usize::from(head.u16(2)))? };
            rest = &rest[4 + record.data.len()..];
            depth += i32::from(record.kind == BOF) - i32::from(record.kind == EOF);
            match depth {
                ..=0 => return None,
                1 => return Some(record),
                _ => {}
            }
        }
    })
}

/// What holds for all sheets.
#[derive(Default)]
pub(super) struct Globals {
    pub looks: Vec<Look>,
    fonts: Vec<Ink>,
    /// Where each sheet's records start, in the order of the workbook.
    pub sheet_starts: Vec<usize>,
    /// For each shared string with several fonts: where each run starts, in UTF-16 units, and its font.
    pub runs: HashMap<u32, Vec<(u16, u16)>>,
}

impl Globals {
    pub fn read(stream: &[u8]) -> Self {
        let records: Vec<_> = records(stream, 0).collect();
        let all = |kind| records.iter().copied().filter(move |record| record.kind == kind);
        let is_biff8 = all(BOF).any(|record| record.u16(0) == BIFF8);
        let mut palette = usual_palette();
        for (colour, own) in palette[8..]
            .iter_mut()
            .zip(all(PALETTE).flat_map(|own| own.data.get(2..).unwrap_or_default().chunks_exact(4)))
        {
            *colour = Colour::rgb([own[0], own[1], own[2]]);
        }
        let font = |record: Record| Ink {
            points: f32::from(record.u16(0)) / 20.0,
            is_struck: record.u16(2) & 0x08 != 0,
            colour: palette.get(usize::from(record.u16(4))).copied().or(Some(Colour::BLACK)),
            is_raised: record.u16(8) == 1,
            font: Font::named(&record.text(15, usize::from(record.u16(14) & 0xff), is_biff8)),
            ..Ink::default()
        };
        let code = |record: Record| match is_biff8 {
            true => (record.u16(0), record.text(4, record.u16(2).into(), true)),
            false => (record.u16(0), record.text(3, usize::from(record.u16(2) & 0xff), false)),
        };
        let codes: HashMap<_, _> = all(FORMAT).map(code).collect();
        let mut globals = Self {
            fonts: all(FONT).map(font).collect(),
            sheet_starts: all(BOUND_SHEET).map(|record| record.u32(0) as usize).collect(),
            ..Self::default()
        };
        for style in all(XF) {
            let mut ink = globals.font(style.u16(0));
            let (pattern, colour) = if is_biff8 {
                (style.u32(14) >> 26, style.u16(18))
            } else {
                (u32::from(style.u16(10) & 0x3f), style.u16(8))
            };
            match pattern {
                0 => {}
                1 => ink.ground = palette.get(usize::from(colour & 0x7f)).copied(),
                _ => ink.ground = None,
            }
            let format = format_code(style.u16(2).into(), codes.get(&style.u16(2)).map(String::as_str)).into();
            globals.looks.push(Look { ink, format, is_check_box: false });
        }
        if let Some(at) = records.iter().position(|record| record.kind == SST) {
            let continued = records[at + 1..].iter().take_while(|record| record.kind == CONTINUE);
            let mut strings = Strings { data: records[at].data, waiting: continued.map(|own| own.data).collect() };
            strings.waiting.reverse();
            strings.number(8);
            let runs = std::iter::from_fn(|| strings.runs_of_next());
            globals.runs = (0..).zip(runs).filter(|(_, runs)| !runs.is_empty()).collect();
        }
        globals
    }

    /// There is no font 4.
    pub fn font(&self, index: u16) -> Ink {
        self.fonts.get(usize::from(index) - usize::from(index > 4)).copied().unwrap_or_default()
    }
}

/// The table of shared strings, which goes on over several records.
struct Strings<'a> {
    data: &'a [u8],
    /// The records to come, the next one last.
    waiting: Vec<&'a [u8]>,
}

impl Strings<'_> {
    /// The next `length` bytes, of which the first four count.
    fn number(&mut self, length: u32) -> Option<u32> {
        let mut number = 0;
        for index in 0..length {
            while self.data.is_empty() {
                self.data = self.waiting.pop()?;
            }
            number |= u32::from(self.data[0]).checked_shl(index.saturating_mul(8)).unwrap_or(0);
            self.data = &self.data[1..];
        }
        Some(number)
    }

    fn runs_of_next(&mut self) -> Option<Vec<(u16, u16)>> {
        let (mut characters, mut flags) = (self.number(2)? as usize, self.number(1)?);
        let runs = if flags & 0x08 == 0 { 0 } else { self.number(2)? };
        let phonetic_bytes = if flags & 0x04 == 0 { 0 } else { self.number(4)? };
        loop {
            let width = 1 + (flags & 1) as usize;
            let here = characters.min(self.data.len() / width);
            (characters, self.data) = (characters - here, &self.data[here * width..]);
            if characters == 0 {
                break;
            }
            // Where characters go on in the next record, it says their width anew.
            self.data = self.waiting.pop()?;
            flags = self.number(1)?;
        }
        let runs = (0..runs).map(|_| Some((self.number(2)? as u16, self.number(2)? as u16))).collect();
        self.number(phonetic_bytes)?;
        runs
    }
}
