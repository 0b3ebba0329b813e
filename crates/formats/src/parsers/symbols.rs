//! Fonts that draw a symbol for each byte: in Wingdings, `þ` is a ticked box.

use std::borrow::Cow;

use rightshape_ocr::ticks::{EMPTY, TICKED};

/// For a symbol that is not in the tables. Beside a figure, it puts the sign in doubt.
const UNKNOWN: &str = "\u{fffd}";
/// What Symbol draws for `A` to `Z`, and for `a` to `z`.
const GREEK: [&str; 2] = ["ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Font {
    #[default]
    Text,
    Symbol,
    Wingdings,
    Wingdings2,
    /// Arrows only.
    Wingdings3,
    Webdings,
}

impl Font {
    pub fn named(name: &str) -> Self {
        match name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "").as_str() {
            "symbol" | "symbolmt" => Self::Symbol,
            "wingdings" => Self::Wingdings,
            "wingdings2" => Self::Wingdings2,
            "wingdings3" => Self::Wingdings3,
            "webdings" => Self::Webdings,
            _ => Self::Text,
        }
    }

    /// What `text` shows in this font.
    pub fn read(self, text: &str) -> Cow<'_, str> {
        if self == Self::Text {
            return text.into();
        }
        let mut shown = String::new();
        for character in text.chars() {
            match byte_of(character) {
                Some(byte) if !character.is_ascii_whitespace() => shown.push_str(&self.draws(byte)),
                // Another font stands in for what this one lacks.
                _ => shown.push(character),
            }
        }
        shown.into()
    }

    fn draws(self, byte: u8) -> Cow<'static, str> {
        let greek = |case: usize, letter: u8| GREEK[case].chars().skip(letter.into()).take(1).collect();
        let symbol = match (self, byte) {
            (_, b' ') => " ",
            (Self::Symbol, b'A'..=b'Z') => return greek(0, byte - b'A'),
            (Self::Symbol, b'a'..=b'z') => return greek(1, byte - b'a'),
            (Self::Symbol, b'-') => "−",
            (Self::Symbol, b'!' | b'#' | b'%' | b'&' | b'('..=b'?' | b'[' | b']' | b'_' | b'{'..=b'~') => {
                return char::from(byte).to_string().into();
            }
            (Self::Symbol, 0xa0) => "€",
            (Self::Symbol, 0xa3) => "≤",
            (Self::Symbol, 0xb0) => "°",
            (Self::Symbol, 0xb1) => "±",
            (Self::Symbol, 0xb3) => "≥",
            (Self::Symbol, 0xb4) => "×",
            (Self::Symbol, 0xbb) => "≈",
            (Self::Symbol, 0xbe) => "—",
            (Self::Symbol, 0xc6) => "Ø",
            (Self::Symbol, 0xd2 | 0xe2) => "®",
            (Self::Symbol, 0xd3 | 0xe3) => "©",
            (Self::Symbol, 0xd4 | 0xe4) => "™",
            (Self::Symbol, 0xa8 | 0xb7) | (Self::Wingdings, 0x6c | 0x6e | 0x73..=0x77 | 0x9e..=0xa0 | 0xa7) => "•",
            (Self::Symbol, 0xae | 0xde) | (Self::Wingdings, 0xd8 | 0xe0 | 0xe8 | 0xf0) => "→",
            (Self::Wingdings, 0x28 | 0x29) => "☎",
            (Self::Wingdings, 0x2a | 0x2b) => "✉",
            (Self::Wingdings, 0x4a) => "☺",
            _ => self.mark(byte).unwrap_or(UNKNOWN),
        };
        symbol.into()
    }

    /// The box, the tick or the cross that it draws for `byte`.
    pub fn mark(self, byte: u8) -> Option<&'static str> {
        Some(match (self, byte) {
            (Self::Wingdings, 0x6d | 0x6f..=0x72 | 0xa1 | 0xa8)
            | (Self::Wingdings2, 0x2a | 0x99 | 0xa3)
            | (Self::Webdings, 0x63) => EMPTY,
            (Self::Wingdings, 0x78 | 0xa4 | 0xfd | 0xfe) | (Self::Wingdings2, 0x51..=0x54 | 0x9e) => TICKED,
            (Self::Symbol, 0xd6) | (Self::Wingdings, 0xfc) | (Self::Wingdings2, 0x50) | (Self::Webdings, 0x61) => "✓",
            (Self::Wingdings, 0xfb) | (Self::Wingdings2, 0x4f) | (Self::Webdings, 0x72) => "✗",
            _ => return None,
        })
    }
}

/// Windows gives such a font's bytes either as Windows-1252, or in the private block from U+F000.
fn byte_of(character: char) -> Option<u8> {
    if let code @ 0xf020..=0xf0ff = u32::from(character) {
        return Some(code as u8);
    }
    let mut buffer = [0; 4];
    let (bytes, _, is_unknown) = encoding_rs::WINDOWS_1252.encode(character.encode_utf8(&mut buffer));
    (!is_unknown).then(|| bytes[0])
}

/// A form's own check box, as all formats write it.
pub(super) fn check_box(is_ticked: bool) -> &'static str {
    if is_ticked { TICKED } else { EMPTY }
}
