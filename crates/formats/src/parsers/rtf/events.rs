//! RTF's tokens, with its text decoded: by the code page of the file or of the font, or as Unicode.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};
use rtf_grimoire::tokenizer::{Token, read_token};

use super::super::archive::damaged;
use super::super::symbols::Font;
use super::super::{Limits, check_nesting};
use crate::Unreadable;

/// The code page of each `\fcharset` that has its own.
const CHARSETS: [(i32, u16); 15] = [
    (0, 1252),
    (77, 10000),
    (128, 932),
    (129, 949),
    (134, 936),
    (136, 950),
    (161, 1253),
    (162, 1254),
    (163, 1258),
    (177, 1255),
    (178, 1256),
    (186, 1257),
    (204, 1251),
    (222, 874),
    (238, 1250),
];
const SYMBOL_CHARSET: i32 = 2;
/// Control words and symbols that stand for a character.
const CHARACTERS: [(&str, char); 17] = [
    ("\\", '\\'),
    ("{", '{'),
    ("}", '}'),
    ("~", '\u{a0}'),
    ("_", '-'),
    ("endash", '–'),
    ("emdash", '—'),
    ("bullet", '•'),
    ("lquote", '‘'),
    ("rquote", '’'),
    ("ldblquote", '“'),
    ("rdblquote", '”'),
    ("enspace", ' '),
    ("emspace", ' '),
    ("qmspace", ' '),
    ("zwnj", '\u{200c}'),
    ("zwj", '\u{200d}'),
];

pub(super) enum Event<'a> {
    Open,
    Close,
    /// A control word with its number, or a control symbol.
    Word(&'a str, Option<i32>),
    Text(&'a str, Font),
    Binary(&'a [u8]),
}

#[derive(Clone, Copy)]
struct Group {
    font: i32,
    /// How many characters follow each `\u`, for readers that know no Unicode.
    substitutes: usize,
    is_font_table: bool,
}

#[derive(Default)]
struct Face {
    name: String,
    encoding: Option<&'static Encoding>,
}

struct Decoder<F> {
    visit: F,
    encoding: &'static Encoding,
    faces: HashMap<i32, Face>,
    usual_font: i32,
    group: Group,
    /// Text that waits for its end: a character may take two bytes, or two `\u`.
    bytes: Vec<u8>,
    units: Vec<u16>,
    to_skip: usize,
}

pub(super) fn read(mut rtf: &[u8], limits: &Limits, visit: impl FnMut(Event)) -> Result<(), Unreadable> {
    let group = Group { font: 0, substitutes: 1, is_font_table: false };
    let (faces, bytes, units) = Default::default();
    let mut decoder = Decoder { visit, encoding: WINDOWS_1252, faces, usual_font: 0, group, bytes, units, to_skip: 0 };
    // RTF escapes all but ASCII. A program that fills a template may put in UTF-8 as it is.
    let is_utf8 = str::from_utf8(rtf).is_ok();
    let mut outer = Vec::new();
    loop {
        let (rest, token) = read_token(rtf).map_err(|_| damaged("its RTF ends early"))?;
        rtf = rest;
        match token {
            Token::Newline(_) => {}
            Token::Text(bytes) if is_utf8 && !bytes.is_ascii() => {
                decoder.flush();
                let text = String::from_utf8_lossy(&bytes);
                decoder.units.extend(text.encode_utf16().skip(std::mem::take(&mut decoder.to_skip)));
            }
            Token::Text(bytes) => decoder.add_bytes(&bytes),
            Token::ControlWord { name, arg: Some(byte) } if name == "'" => decoder.add_bytes(&[byte as u8]),
            Token::ControlWord { name, arg } => decoder.word(&name, arg),
            Token::ControlSymbol('\r' | '\n') => decoder.word("par", None),
            Token::ControlSymbol(symbol) => decoder.word(symbol.encode_utf8(&mut [0; 4]), None),
            Token::ControlBin(bytes) => decoder.send(Event::Binary(&bytes)),
            Token::StartGroup => {
                outer.push(decoder.group);
                check_nesting(outer.len(), limits.nesting)?;
                decoder.send(Event::Open);
            }
            Token::EndGroup => {
                decoder.send(Event::Close);
                decoder.group = outer.pop().unwrap_or(group);
                // Some writers close a group too many, and go on. After the last one, others pad the file.
                if outer.is_empty() && !rtf.contains(&b'}') {
                    return Ok(());
                }
            }
        }
    }
}

impl<F: FnMut(Event)> Decoder<F> {
    fn add_bytes(&mut self, bytes: &[u8]) {
        let skipped = self.to_skip.min(bytes.len());
        self.to_skip -= skipped;
        if skipped < bytes.len() && !self.units.is_empty() {
            self.flush();
        }
        self.bytes.extend(&bytes[skipped..]);
    }

    fn word(&mut self, name: &str, number: Option<i32>) {
        if self.to_skip > 0 && name != "u" {
            self.to_skip -= 1;
            return;
        }
        let value = number.unwrap_or(0);
        let character = CHARACTERS.iter().find(|(own, _)| *own == name).map(|(_, character)| *character as u16);
        if let Some(unit) = character.or((name == "u").then_some(value as u16)) {
            if !self.bytes.is_empty() {
                self.flush();
            }
            self.units.push(unit);
            self.to_skip = if name == "u" { self.group.substitutes } else { 0 };
            return;
        }
        self.send(Event::Word(name, number));
        let of_page = |page: u16| codepage::to_encoding(page);
        match name {
            "ansicpg" => self.encoding = of_page(value as u16).unwrap_or(self.encoding),
            "mac" => self.encoding = encoding_rs::MACINTOSH,
            "uc" => self.group.substitutes = value.max(0) as usize,
            "fonttbl" => self.group.is_font_table = true,
            // Such a group in a font's entry is no part of its name.
            "*" => self.group.is_font_table = false,
            "deff" => (self.usual_font, self.group.font) = (value, value),
            "plain" => self.group.font = self.usual_font,
            "f" => self.group.font = value,
            "fcharset" => {
                let page = CHARSETS.iter().find(|(charset, _)| *charset == value).map(|(_, page)| *page);
                let page = if value == SYMBOL_CHARSET { Some(1252) } else { page };
                self.faces.entry(self.group.font).or_default().encoding = page.and_then(of_page);
            }
            _ => {}
        }
    }

    fn send(&mut self, event: Event) {
        self.flush();
        self.to_skip = 0;
        (self.visit)(event);
    }

    fn flush(&mut self) {
        if self.bytes.is_empty() && self.units.is_empty() {
            return;
        }
        let face = self.faces.entry(self.group.font).or_default();
        let mut text = String::from_utf16_lossy(&self.units);
        text.push_str(&face.encoding.unwrap_or(self.encoding).decode_without_bom_handling(&self.bytes).0);
        self.bytes.clear();
        self.units.clear();
        if self.group.is_font_table {
            face.name.push_str(&text);
        } else {
            (self.visit)(Event::Text(&text, Font::named(face.name.split(';').next().unwrap_or_default())));
        }
    }
}
