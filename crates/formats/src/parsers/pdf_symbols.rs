//! The boxes and ticks of Wingdings, whose glyphs claim to be letters, or characters for private use.

use hayro::hayro_interpret::font::OutlineGlyph;
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_syntax::object::{Array, Dict, Name, Stream};
use hayro::hayro_syntax::page::Page;

use super::symbols::Font;

/// A PDF adds to a font's name, as in `ABCDEF+Wingdings-Regular`.
fn wingdings(name: &str) -> Option<Font> {
    let name = name.to_lowercase();
    match name.split_once("wingdings")?.1.trim_start_matches([' ', '-', '_']).chars().next() {
        Some('2') => Some(Font::Wingdings2),
        Some('3') => None,
        _ => Some(Font::Wingdings),
    }
}

/// The symbol fonts that a page names. If it does not hold one, its glyphs come from a stand-in font, with no name.
pub(super) struct Symbols {
    /// Each with its first code, and the widths from there on.
    named: Vec<(Font, usize, Vec<f32>)>,
}

impl Symbols {
    pub fn of(page: &Page) -> Self {
        let resources = page.resources();
        let forms = resources.x_objects.keys().filter_map(|name| resources.x_objects.get::<Stream>(name));
        let of_forms = forms.filter_map(|form| form.dict().get::<Dict>("Resources")?.get::<Dict>("Font"));
        let mut named = Vec::new();
        for fonts in of_forms.chain([resources.fonts.clone()]) {
            for own in fonts.keys().filter_map(|name| fonts.get::<Dict>(name)) {
                let Some(font) = own.get::<Name>("BaseFont").and_then(|name| wingdings(name.as_str())) else {
                    continue;
                };
                let widths = own.get::<Array>("Widths").iter().flat_map(Array::iter::<f32>).collect();
                named.push((font, own.get("FirstChar").unwrap_or(0), widths));
            }
        }
        Self { named }
    }

    /// What `glyph` shows, if it is a box or a tick. `is_alone` if its run has nothing else but spaces.
    pub fn text(&self, glyph: &OutlineGlyph, is_alone: bool) -> Option<&'static str> {
        if self.named.is_empty() {
            return None;
        }
        let own_code = u8::try_from(glyph.char_code()).ok();
        let character = match glyph.as_unicode() {
            Some(BfString::Char(own)) => Some(u32::from(own)),
            _ => None,
        };
        // Word adds 0xF000 to the code. Other writers take it for Latin-1.
        let private = character.and_then(|own| u8::try_from(own.checked_sub(0xf000)?).ok());
        let latin = character.and_then(|own| u8::try_from(own).ok());
        let may_be_symbol = |code: &u8| Font::Wingdings.mark(*code).or(Font::Wingdings2.mark(*code)).is_some();
        [private, latin, own_code].into_iter().flatten().find(may_be_symbol)?;
        if let Some(name) = glyph.font_data().and_then(|font| font.postscript_name) {
            // A composite font's codes are only the numbers of its glyphs.
            let is_simple = glyph.char_code() != glyph.glyph_id().to_u32();
            return wingdings(&name)?.mark(private.or(latin).or(if is_simple { own_code } else { None })?);
        }
        let code = private.or(own_code)?;
        // Only its width tells it from the letter with the same code.
        let is_its = |(_, first, widths): &&(Font, usize, Vec<f32>)| {
            let width = (glyph.char_code() as usize).checked_sub(*first).and_then(|index| widths.get(index));
            if widths.is_empty() { is_alone } else { width.copied() == glyph.advance_width() }
        };
        self.named.iter().filter(is_its).find_map(|(font, ..)| font.mark(code))
    }
}
