//! What the styles of a DOC file do to whether text is seen, after [MS-DOC]. `office_oxide` gives only their names.

use super::super::ink::{Colour, Ink};
use super::super::workbook::Record;

/// In the file's header: the flag that names the table stream, and where the style sheet lies in that.
const WHICH_TABLE: (usize, u16) = (0x0a, 0x0200);
const STYLE_SHEET: usize = 0xa2;
const PARAGRAPH_STYLE: u16 = 1;
const CHARACTER_STYLE: u16 = 2;
/// The codes of properties.
const STRIKE: [u16; 2] = [0x0837, 0x2a53];
const VANISH: u16 = 0x083c;
const SIZE: u16 = 0x4a43;
const PALETTE_COLOUR: u16 = 0x2a42;
const COLOUR: u16 = 0x6870;
const SHADING: [u16; 4] = [0x442d, 0xc64d, 0x4866, 0xca71];
const USES_CHARACTER_STYLE: u16 = 0x4a30;
const WHITE_IN_PALETTE: u8 = 8;
/// A longer chain of styles is a circle.
const MAX_BASES: usize = 32;

#[derive(Default)]
struct Style<'a> {
    name: String,
    kind: u16,
    base: usize,
    /// Those of the paragraph and those of its characters.
    properties: Vec<&'a [u8]>,
}

pub(super) struct Styles<'a>(Vec<Style<'a>>);

pub(super) fn table_stream(main: &[u8]) -> &'static str {
    if bytes(main).u16(WHICH_TABLE.0) & WHICH_TABLE.1 == 0 { "0Table" } else { "1Table" }
}

fn bytes(data: &[u8]) -> Record<'_> {
    Record { kind: 0, data }
}

/// The bytes that follow their own length, and what comes after them.
fn counted(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = usize::from(bytes(data).u16(0));
    Some((data.get(2..2 + length)?, data.get(2 + length.next_multiple_of(2)..).unwrap_or_default()))
}

impl<'a> Styles<'a> {
    pub fn read(main: &[u8], table: &'a [u8]) -> Self {
        let sheet = table.get(bytes(main).u32(STYLE_SHEET) as usize..).unwrap_or_default();
        let Some((header, mut rest)) = counted(sheet) else { return Self(Vec::new()) };
        let (count, fixed_bytes) = (bytes(header).u16(0), usize::from(bytes(header).u16(2)));
        let next = |_| {
            let (entry, after) = counted(rest)?;
            rest = after;
            Some(Style::read(entry, fixed_bytes).unwrap_or_default())
        };
        Self((0..count).map_while(next).collect())
    }

    pub fn in_paragraph(&self, name: Option<&str>, ink: Ink) -> Ink {
        let is_named = |style: &Style| {
            style.name.split(',').next().zip(name).is_some_and(|(own, name)| own.eq_ignore_ascii_case(name))
        };
        let index = self.0.iter().position(|style| style.kind == PARAGRAPH_STYLE && is_named(style));
        index.map_or(ink, |index| self.apply(index, ink))
    }

    /// The name of a character style that hides or strikes text, if `main` uses one. Where it does is not known.
    pub fn hiding_characters(&self, main: &[u8]) -> Option<&str> {
        let is_used = |index: usize| {
            let usage = [USES_CHARACTER_STYLE.to_le_bytes(), (index as u16).to_le_bytes()].concat();
            main.windows(usage.len()).any(|window| window == usage)
        };
        let hides = |index| {
            let ink = self.apply(index, Ink::default());
            ink.is_struck || !ink.is_seen()
        };
        let mut characters = self.0.iter().enumerate().filter(|(_, style)| style.kind == CHARACTER_STYLE);
        characters.find(|(index, _)| hides(*index) && is_used(*index)).map(|(_, style)| style.name.as_str())
    }

    fn apply(&self, index: usize, mut ink: Ink) -> Ink {
        let chain: Vec<_> =
            std::iter::successors(self.0.get(index), |style| self.0.get(style.base)).take(MAX_BASES).collect();
        for (code, operand) in chain.iter().rev().flat_map(|style| &style.properties).flat_map(|own| properties(own)) {
            match (code, operand) {
                // Above 0x80, a switch is set against the style that this one is based on.
                (VANISH, [state]) => ink.is_hidden = state & 1 == 1,
                (_, [state]) if STRIKE.contains(&code) => ink.is_struck = state & 1 == 1,
                (SIZE, _) => ink.points = f32::from(bytes(operand).u16(0)) / 2.0,
                (PALETTE_COLOUR, [index]) => ink.colour = (*index == WHITE_IN_PALETTE).then_some(Colour::WHITE),
                (COLOUR, [red, green, blue, is_automatic]) => {
                    ink.colour = (*is_automatic == 0).then(|| Colour::rgb([*red, *green, *blue]));
                }
                _ if SHADING.contains(&code) => ink.ground = None,
                _ => {}
            }
        }
        ink
    }
}

impl<'a> Style<'a> {
    fn read(entry: &'a [u8], fixed_bytes: usize) -> Option<Self> {
        let (kind, base) = (bytes(entry).u16(2) & 0xf, usize::from(bytes(entry).u16(2) >> 4));
        let name_end = fixed_bytes + 2 + 2 * usize::from(bytes(entry).u16(fixed_bytes));
        let name =
            encoding_rs::UTF_16LE.decode_without_bom_handling(entry.get(fixed_bytes + 2..name_end)?).0.into_owned();
        let (first, rest) = counted(entry.get(name_end + 2..)?)?;
        // A paragraph's properties start with the number of its style.
        let properties = if kind == PARAGRAPH_STYLE {
            vec![first.get(2..).unwrap_or_default(), counted(rest)?.0]
        } else {
            vec![first]
        };
        Some(Self { name, kind, base, properties })
    }
}

/// The code and the operand of each property. The top three bits of a code give its operand's size.
fn properties(mut list: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let code = bytes(list).u16(0);
        let length = match code >> 13 {
            0 | 1 => 1,
            3 => 4,
            6 => 1 + usize::from(*list.get(2)?),
            7 => 3,
            _ => 2,
        };
        let (operand, rest) = list.get(2..)?.split_at_checked(length)?;
        list = rest;
        Some((code, operand))
    })
}
