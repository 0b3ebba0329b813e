//! The fonts, fills and number formats of an XLSX workbook.

use std::collections::HashMap;

use super::super::ink::{Colour, Ink};
use super::super::package::{Fill, Theme};
use super::super::symbols::Font;
use super::super::xml::Element;
use super::typed::format_code;

/// The colours of a theme, as cells number them.
const THEME_COLOURS: &str = "lt1 dk1 lt2 dk2 accent1 accent2 accent3 accent4 accent5 accent6 hlink folHlink";
/// The palette of Excel 97, from index 8 on. Indexes below 8 repeat its first eight.
const PALETTE: &str = "000000 FFFFFF FF0000 00FF00 0000FF FFFF00 FF00FF 00FFFF 800000 008000 000080 808000 800080 008080 \
    C0C0C0 808080 9999FF 993366 FFFFCC CCFFFF 660066 FF8080 0066CC CCCCFF 000080 FF00FF FFFF00 00FFFF 800080 800000 008080 \
    0000FF 00CCFF CCFFFF CCFFCC FFFF99 99CCFF FF99CC CC99FF FFCC99 3366FF 33CCCC 99CC00 FFCC00 FF9900 FF6600 666699 969696 \
    003366 339966 003300 333300 993300 993366 333399 333333";

/// How one style draws a cell.
#[derive(Clone)]
pub(super) struct Look {
    pub ink: Ink,
    pub format: String,
    /// It draws TRUE and FALSE as a check box.
    pub is_check_box: bool,
}

impl Default for Look {
    fn default() -> Self {
        Self { ink: Ink::default(), format: "General".into(), is_check_box: false }
    }
}

/// The 64 colours that a workbook knows by number.
pub(super) fn usual_palette() -> Vec<Colour> {
    PALETTE.split_whitespace().take(8).chain(PALETTE.split_whitespace()).filter_map(Colour::hex).collect()
}

pub(super) struct Looks {
    by_style: Vec<Look>,
    usual: Look,
    palette: Vec<Colour>,
    pub theme: Theme,
}

impl Looks {
    pub fn new(styles: &Element, theme: Theme) -> Self {
        let list = |path| styles.at(path).into_iter().flat_map(Element::children).collect::<Vec<_>>();
        let mut palette = usual_palette();
        for (colour, own) in palette.iter_mut().zip(list("colors/indexedColors")) {
            *colour = own.get("rgb").and_then(|digits| Colour::hex(&digits)).unwrap_or(*colour);
        }
        let mut looks = Self { by_style: Vec::new(), usual: Look::default(), palette, theme };
        let (fonts, fills) = (list("fonts"), list("fills"));
        let code = |format: &Element| Some((format.number::<u32>("numFmtId")?, format.get("formatCode")?.into_owned()));
        let codes: HashMap<_, _> = list("numFmts").into_iter().filter_map(code).collect();
        for style in list("cellXfs") {
            let mut ink = Ink::default();
            if let Some(font) = fonts.get(style.number("fontId").unwrap_or(0)) {
                looks.apply_font(font, &mut ink);
            }
            if let Some(fill) = fills.get(style.number("fillId").unwrap_or(0)).and_then(|fill| looks.fill(fill)) {
                fill.paint(&mut ink);
            }
            let id = style.number("numFmtId").unwrap_or(0);
            let format = format_code(id, codes.get(&id).map(String::as_str)).into();
            looks.by_style.push(Look { ink, format, is_check_box: style.find("xfComplement").is_some() });
        }
        looks
    }

    pub fn of(&self, style: usize) -> &Look {
        self.by_style.get(style).unwrap_or(&self.usual)
    }

    /// A run's font takes the place of its cell's in full.
    pub fn apply_font(&self, font: &Element, ink: &mut Ink) {
        *ink = Ink {
            // Excel keeps automatic text black, whatever the fill.
            colour: font.at("color").and_then(|own| self.colour(own)).or(Some(Colour::BLACK)),
            points: font.at("sz").and_then(|own| own.number("val")).unwrap_or(ink.points),
            font: Font::named(&font.value_at("name").or_else(|| font.value_at("rFont")).unwrap_or_default()),
            is_struck: font.switch_at("strike") == Some(true),
            is_raised: font.value_at("vertAlign").is_some_and(|own| own == "superscript"),
            ..*ink
        };
    }

    fn fill(&self, fill: &Element) -> Option<Fill> {
        let Some(pattern) = fill.at("patternFill") else { return fill.at("gradientFill").map(|_| Fill::Varied) };
        match &*pattern.get("patternType")? {
            "none" => None,
            "solid" => Some(pattern.at("fgColor").and_then(|own| self.colour(own)).map_or(Fill::Varied, Fill::Plain)),
            _ => Some(Fill::Varied),
        }
    }

    fn colour(&self, element: &Element) -> Option<Colour> {
        let themed = || self.theme.named(THEME_COLOURS.split(' ').nth(element.number("theme")?)?);
        let indexed = || self.palette.get(element.number::<usize>("indexed")?).copied();
        let colour = themed().or_else(|| Colour::hex(&element.get("rgb")?)).or_else(indexed)?;
        Some(colour.tinted(element.number("tint").unwrap_or(0.0)))
    }
}
