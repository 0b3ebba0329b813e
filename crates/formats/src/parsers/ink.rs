//! The one test of whether text is seen. Each format resolves its styles to an [`Ink`], and that decides.

use std::borrow::Cow;

use super::STRUCK_OUT;
use super::symbols::Font;

/// The least difference, in any of red, green and blue, that shows on a screen and in print: `#ddd` on white has it,
/// and `#eee` does not. A ratio of luminance would lose yellow on white.
const LEAST_CONTRAST: f32 = 0.09;
/// The smallest print on real forms has about 4 points. What is meant to hide has 2 or fewer.
const LARGEST_SPECK: f32 = 2.0;
const UNSEEN: &str = "text that cannot be seen was left out";

/// Red, green, blue and opacity, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Colour(pub [f32; 4]);

impl Colour {
    pub const WHITE: Self = Self([1.0; 4]);
    pub const BLACK: Self = Self([0.0, 0.0, 0.0, 1.0]);
    pub const CLEAR: Self = Self([0.0; 4]);

    pub fn rgb([red, green, blue]: [u8; 3]) -> Self {
        Self([red, green, blue, 255].map(|part| f32::from(part) / 255.0))
    }

    /// `RRGGBB`, or Excel's `AARRGGBB`, whose first pair is ignored as Excel does.
    pub fn hex(digits: &str) -> Option<Self> {
        let digits = digits.trim_start_matches('#');
        if ![6, 8].contains(&digits.len()) {
            return None;
        }
        let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
        Some(Self::rgb([red, green, blue]))
    }

    /// Any colour of CSS, and so of OpenDocument.
    pub fn css(value: &str) -> Option<Self> {
        Some(Self(color::parse_color(value.trim()).ok()?.to_alpha_color::<color::Srgb>().components))
    }

    pub fn opacity(self) -> f32 {
        self.0[3]
    }

    #[must_use]
    pub fn faded(self, opacity: f32) -> Self {
        let Self([red, green, blue, own]) = self;
        Self([red, green, blue, own * opacity])
    }

    /// What shows where it is painted on `ground`.
    #[must_use]
    pub fn over(self, ground: Self) -> Self {
        let mixed = |part: usize| ground.0[part] + (self.0[part] - ground.0[part]) * self.opacity();
        Self([mixed(0), mixed(1), mixed(2), 1.0])
    }

    /// Lighter for a tint up to 1, and darker for one down to -1.
    #[must_use]
    pub fn tinted(self, tint: f32) -> Self {
        let towards = if tint < 0.0 { Self::BLACK } else { Self::WHITE };
        towards.faded(tint.abs()).over(self).faded(self.opacity())
    }
}

/// How a run of text is drawn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ink {
    /// `None` where the program picks a colour that shows.
    pub colour: Option<Colour>,
    /// `None` where a picture or a gradient lies behind the text, on which any colour may show.
    pub ground: Option<Colour>,
    pub opacity: f32,
    pub points: f32,
    pub font: Font,
    pub is_hidden: bool,
    pub is_struck: bool,
    pub is_raised: bool,
}

impl Default for Ink {
    fn default() -> Self {
        Self {
            colour: None,
            ground: Some(Colour::WHITE),
            opacity: 1.0,
            points: 12.0,
            font: Font::Text,
            is_hidden: false,
            is_struck: false,
            is_raised: false,
        }
    }
}

impl Ink {
    /// Paints the ground.
    pub fn fill(&mut self, fill: Colour) {
        self.ground = match self.ground {
            Some(ground) => Some(fill.over(ground)),
            None => (fill.opacity() >= 1.0).then_some(fill),
        };
    }

    pub fn is_seen(&self) -> bool {
        let contrast = match self.colour.zip(self.ground) {
            Some((colour, ground)) => (0..3).map(|part| (colour.0[part] - ground.0[part]).abs()).fold(0.0, f32::max),
            None => 1.0,
        };
        let opacity = self.opacity * self.colour.map_or(1.0, Colour::opacity);
        !self.is_hidden && self.points > LARGEST_SPECK && contrast * opacity >= LEAST_CONTRAST
    }
}

/// What the test has left out so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Omissions {
    has_struck: bool,
    has_unseen: bool,
}

impl Omissions {
    /// The characters that count of a run. One that does not count still parts the words around it.
    pub fn read<'t>(&mut self, text: &'t str, ink: &Ink) -> Cow<'t, str> {
        let is_seen = ink.is_seen();
        if is_seen && !ink.is_struck {
            return ink.font.read(text);
        }
        let has_print = text.contains(|c: char| !c.is_whitespace() && !is_invisible(c));
        self.has_unseen |= has_print && !is_seen;
        self.has_struck |= has_print && is_seen;
        if text.contains(char::is_whitespace) { " " } else { "" }.into()
    }

    pub fn notes(self) -> Vec<String> {
        let notes = [(self.has_struck, STRUCK_OUT), (self.has_unseen, UNSEEN)];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}

/// Characters that only steer hyphenation, line breaks or direction.
pub(super) fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{34f}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}
