//! Word's styles, resolved in its order: defaults, table, paragraph, character, and then a run's own properties.

use std::collections::HashMap;

use super::super::ink::{Colour, Ink};
use super::super::package::{Fill, Theme};
use super::super::symbols::Font;
use super::super::xml::Element;

/// A longer chain of styles is a circle.
const MAX_BASES: usize = 32;

pub(super) struct Styles<'a> {
    by_id: HashMap<String, &'a Element<'a>>,
    defaults: Option<&'a Element<'a>>,
    /// The id of the style of a paragraph that names none.
    usual_paragraph: Option<String>,
    pub theme: Theme,
}

/// Where a cell is in its table, each counted from 0.
#[derive(Clone, Copy)]
pub(super) struct CellPlace {
    pub row: usize,
    pub rows: usize,
    pub column: usize,
    pub columns: usize,
}

impl<'a> Styles<'a> {
    pub fn new(root: &'a Element<'a>, theme: Theme) -> Self {
        let id = |style: &Element| Some(style.get("styleId")?.into_owned());
        let usual = root.all("style").find(|own| own.is("type", "paragraph") && own.flag("default") == Some(true));
        Self {
            by_id: root.all("style").filter_map(|style| Some((id(style)?, style))).collect(),
            defaults: root.at("docDefaults/rPrDefault/rPr"),
            usual_paragraph: usual.and_then(id),
            theme,
        }
    }

    /// The ink of text with no style, in `document`.
    pub fn on_page(&self, document: &Element) -> Ink {
        let mut ink = Ink::default();
        if let Some(background) = document.at("background") {
            let is_plain = background.children().next().is_none();
            ink.ground = if is_plain { self.colour(background, "color", "themeColor") } else { None };
        }
        self.defaults.inspect(|properties| self.apply_run(properties, &mut ink));
        ink
    }

    /// A style and those that it is based on, the weakest first.
    fn chain(&self, id: Option<&str>) -> Vec<&'a Element<'a>> {
        let named = |id: &str| self.by_id.get(id).copied();
        let bases = std::iter::successors(id.and_then(named), |style| named(&style.value_at("basedOn")?));
        let mut chain: Vec<_> = bases.take(MAX_BASES).collect();
        chain.reverse();
        chain
    }

    pub fn in_cell(&self, table: &Element, cell: &Element, place: CellPlace, mut ink: Ink) -> Ink {
        let chain = self.chain(table.value_at("tblPr/tblStyle").as_deref());
        let mut layers: Vec<&Element> = chain.clone();
        for region in regions(table.at("tblPr/tblLook"), place) {
            layers.extend(chain.iter().flat_map(|style| style.all("tblStylePr")).filter(|own| own.is("type", region)));
        }
        for layer in layers.into_iter().chain([table, cell]) {
            ["tblPr/shd", "tcPr/shd"]
                .iter()
                .filter_map(|path| layer.at(path))
                .for_each(|own| self.shade(own, &mut ink));
            layer.at("rPr").inspect(|properties| self.apply_run(properties, &mut ink));
        }
        ink
    }

    pub fn in_paragraph(&self, paragraph: &Element, mut ink: Ink) -> Ink {
        let id = paragraph.value_at("pPr/pStyle");
        let chain = self.chain(id.as_deref().or(self.usual_paragraph.as_deref()));
        for style in &chain {
            style.at("rPr").inspect(|properties| self.apply_run(properties, &mut ink));
        }
        // Only the strongest shading is painted.
        let shading = paragraph.at("pPr/shd").or_else(|| chain.iter().rev().find_map(|style| style.at("pPr/shd")));
        shading.inspect(|own| self.shade(own, &mut ink));
        ink
    }

    pub fn in_run(&self, run: &Element, paragraph: Ink) -> Ink {
        let Some(properties) = run.at("rPr") else { return paragraph };
        let mut ink = Ink { is_hidden: false, is_struck: false, ..paragraph };
        for style in self.chain(properties.value_at("rStyle").as_deref()) {
            style.at("rPr").inspect(|properties| self.apply_run(properties, &mut ink));
        }
        // These two toggle: a character style that hides text shows it in a paragraph whose style hides it.
        ink.is_hidden ^= paragraph.is_hidden;
        ink.is_struck ^= paragraph.is_struck;
        self.apply_run(properties, &mut ink);
        ink
    }

    fn apply_run(&self, properties: &Element, ink: &mut Ink) {
        let struck = [properties.switch_at("strike"), properties.switch_at("dstrike")];
        ink.is_struck = struck.into_iter().flatten().max().unwrap_or(ink.is_struck);
        ink.is_hidden = properties.switch_at("vanish").unwrap_or(ink.is_hidden);
        for property in properties.children() {
            match property.name {
                "color" => ink.colour = self.colour(property, "val", "themeColor"),
                "sz" => ink.points = property.number::<f32>("val").map_or(ink.points, |halves| halves / 2.0),
                "shd" => self.shade(property, ink),
                "vertAlign" => ink.is_raised = property.is("val", "superscript"),
                "position" => ink.is_raised = property.number::<i32>("val").is_some_and(|shift| shift > 0),
                "rFonts" => {
                    let name = property.get("ascii").or_else(|| property.get("hAnsi"));
                    ink.font = name.map_or(ink.font, |name| Font::named(&name));
                }
                "textFill" if properties.at("textOutline/solidFill").is_none() => {
                    ink.colour = property.at("noFill").map(|_| Colour::CLEAR).or(ink.colour);
                }
                _ => {}
            }
        }
        // Letters that are squeezed to a tenth of their width are as good as a tenth as large.
        if let Some(percent) = properties.at("w").and_then(|own| own.number::<f32>("val")) {
            ink.points *= percent.min(100.0) / 100.0;
        }
        // A highlight lies on the shading, and automatic text stays black on it.
        if let Some(highlight) = properties.value_at("highlight").and_then(|name| Colour::css(&name)) {
            ink.colour = ink.colour.or(Some(Colour::BLACK));
            ink.fill(highlight);
        }
    }

    fn shade(&self, shading: &Element, ink: &mut Ink) {
        let fill = match shading.get("val").as_deref() {
            Some("nil") => None,
            None | Some("clear") => self.colour(shading, "fill", "themeFill").map(Fill::Plain),
            Some("solid") => Some(Fill::Plain(self.colour(shading, "color", "themeColor").unwrap_or(Colour::BLACK))),
            Some(_) => Some(Fill::Varied),
        };
        fill.inspect(|fill| fill.paint(ink));
    }

    /// `None` for `auto`. A colour of the theme overrules the plain one, which Word keeps up to date for tints of it.
    fn colour(&self, element: &Element, plain: &str, of_theme: &str) -> Option<Colour> {
        let changes = ["themeTint", "themeShade", "themeFillTint", "themeFillShade"];
        let themed = || {
            let name = element.get(of_theme)?.replace("background", "bg").replace("text", "tx");
            self.theme.named(&name.replace("light", "lt").replace("dark", "dk"))
        };
        let plain = element.get(plain).and_then(|digits| Colour::hex(&digits));
        if changes.iter().any(|change| element.get(change).is_some()) { plain } else { themed().or(plain) }
    }
}

/// The regions of a table style that a cell lies in, the weakest first.
fn regions(look: Option<&Element>, place: CellPlace) -> Vec<&'static str> {
    // Word 2007 writes the switches as bits. With no `tblLook`, they are those of a new table.
    let bits = look.and_then(|look| u16::from_str_radix(&look.get("val")?, 16).ok()).unwrap_or(0x04a0);
    let is_on = |name, bit: u16| look.and_then(|look| look.flag(name)).unwrap_or(bits & bit != 0);
    let (has_head, has_stub) = (is_on("firstRow", 0x20), is_on("firstColumn", 0x80));
    let is_odd = |index: usize, is_shifted: bool| (index + usize::from(is_shifted)).is_multiple_of(2);
    let regions = [
        (!is_on("noVBand", 0x400), if is_odd(place.column, has_stub) { "band1Vert" } else { "band2Vert" }),
        (!is_on("noHBand", 0x200), if is_odd(place.row, has_head) { "band1Horz" } else { "band2Horz" }),
        (has_stub && place.column == 0, "firstCol"),
        (is_on("lastColumn", 0x100) && place.column + 1 == place.columns, "lastCol"),
        (has_head && place.row == 0, "firstRow"),
        (is_on("lastRow", 0x40) && place.row + 1 == place.rows, "lastRow"),
    ];
    regions.into_iter().filter(|(applies, _)| *applies).map(|(_, region)| region).collect()
}
