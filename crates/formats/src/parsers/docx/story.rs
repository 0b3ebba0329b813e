//! The text of one part of a Word document: its body, a header, a footer or its notes.

use super::super::flow::{Break, Flow};
use super::super::ink::{Colour, Ink};
use super::super::package::{Fill, UNITS_PER_POINT};
use super::super::symbols::{Font, check_box};
use super::super::xml::Element;
use super::styles::{CellPlace, Styles};

/// Elements whose content Word does not show: a copy for older readers, deleted or moved text, and properties.
const UNSEEN: [&str; 9] = ["Fallback", "del", "moveFrom", "pPr", "rPr", "tblPr", "tcPr", "sdtPr", "rt"];
/// A row or a line of an exact height up to this, in twentieths of a point, shows no letter.
const SLIVER: u32 = 40;
/// A shape that is this far from its anchor, in points, is on no sheet up to A3.
const OFF_THE_PAGE: f32 = 1200.0;

pub(super) struct Story<'a> {
    styles: &'a Styles<'a>,
    pub flow: Flow,
    /// The kind and the id of each footnote and endnote that the text refers to.
    pub notes: Vec<(&'static str, String)>,
    /// The height of the tallest shape behind the text, in points.
    pub tallest_backdrop: f32,
    /// The part has a picture or a filled shape, on which a clear text box may lie.
    has_painted_shape: bool,
    /// The ink of text with no style.
    page: Ink,
}

impl<'a> Story<'a> {
    pub fn new(styles: &'a Styles<'a>, page: Ink) -> Self {
        Self { styles, flow: Flow::default(), notes: Vec::new(), tallest_backdrop: 0.0, has_painted_shape: false, page }
    }

    pub fn read(&mut self, root: &Element) {
        let has_painted_shape = root.descendants().any(|own| own.name == "anchor" && self.is_painted(own));
        self.has_painted_shape = has_painted_shape || self.flow.backdrop > 0.0;
        self.element(root, self.page);
    }

    fn children(&mut self, parent: &Element, ink: Ink) {
        parent.children().for_each(|child| self.element(child, ink));
    }

    fn element(&mut self, element: &Element, ink: Ink) {
        match element.name {
            name if UNSEEN.contains(&name) => {}
            "p" => self.paragraph(element, ink),
            "r" => self.children(element, self.styles.in_run(element, ink)),
            // Word draws this character as a hyphen. Its own soft hyphen is an element.
            "t" => self.flow.add_run(&element.text().replace('\u{ad}', "-"), &ink),
            "noBreakHyphen" => self.flow.add_run("-", &ink),
            "sym" => self.symbol(element, ink),
            "tab" | "ptab" => self.flow.add_break(Break::Tab),
            "br" | "cr" => self.flow.new_line(),
            "footnoteReference" | "endnoteReference" if !ink.is_hidden => {
                let kind = if element.name == "footnoteReference" { "footnote" } else { "endnote" };
                self.notes.extend(element.get("id").map(|id| (kind, id.into())));
                self.flow.add_break(Break::Space);
            }
            "checkBox" => {
                let is_ticked = element.switch_at("checked").or_else(|| element.switch_at("default"));
                self.flow
                    .add_run(&format!("{} ", check_box(is_ticked == Some(true))), &Ink { font: Font::Text, ..ink });
            }
            "ddList" => {
                let chosen = element.at("result").or_else(|| element.at("default")).and_then(|own| own.number("val"));
                let entry = element.all("listEntry").nth(chosen.unwrap_or(0)).and_then(|entry| entry.get("val"));
                self.flow.add_run(&entry.unwrap_or_default(), &ink);
            }
            "tbl" => self.table(element, ink),
            "anchor" | "inline" | "pict" => self.drawing(element, ink),
            "wsp" | "shape" | "rect" | "roundrect" | "oval" => self.shape(element, ink),
            "txbxContent" => {
                self.flow.add_break(Break::Paragraph);
                self.children(element, ink);
                self.flow.add_break(Break::Paragraph);
            }
            _ => self.children(element, ink),
        }
    }

    fn paragraph(&mut self, paragraph: &Element, ink: Ink) {
        for anchor in paragraph.descendants().filter(|own| own.name == "anchor") {
            if anchor.flag("behindDoc") == Some(true) && self.is_painted(anchor) {
                let height = anchor.at("extent").and_then(|own| own.number::<f32>("cy")).unwrap_or(0.0);
                self.tallest_backdrop = self.tallest_backdrop.max(height / UNITS_PER_POINT);
                self.flow.backdrop = self.flow.backdrop.max(height / UNITS_PER_POINT);
            }
        }
        let mut ink = self.styles.in_paragraph(paragraph, ink);
        if paragraph.at("pPr/spacing").is_some_and(|own| is_sliver(own, "lineRule", "line")) {
            ink.opacity = 0.0;
        }
        self.children(paragraph, ink);
        self.flow.new_line();
    }

    fn symbol(&mut self, symbol: &Element, ink: Ink) {
        let code = symbol.get("char").and_then(|digits| u32::from_str_radix(&digits, 16).ok()).unwrap_or(0xfffd);
        let font = Font::named(&symbol.get("font").unwrap_or_default());
        let code = match (font, code) {
            // Word moves the codes of a font that it takes for one of symbols to the private block.
            (Font::Text, 0xf020..=0xf07e) if symbol.get("font").is_some_and(|name| !name.contains("ding")) => {
                code - 0xf000
            }
            (Font::Text, _) | (_, 0x100..) => code,
            _ => code + 0xf000,
        };
        let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.flow.add_run(&character.to_string(), &Ink { font, ..ink });
    }

    fn table(&mut self, table: &Element, ink: Ink) {
        self.flow.start_table();
        let rows = members(table, "tr");
        for (row_index, row) in rows.iter().enumerate().filter(|(_, row)| row.at("trPr/del").is_none()) {
            let is_unseen = row.switch_at("trPr/hidden") == Some(true)
                || row.at("trPr/trHeight").is_some_and(|own| is_sliver(own, "hRule", "val"));
            let count = |element: &Element, path| element.at(path).and_then(|own| own.number::<usize>("val"));
            self.flow.start_row();
            self.flow.skip_columns(count(row, "trPr/gridBefore").unwrap_or(0));
            let cells = members(row, "tc");
            for (column, cell) in cells.iter().enumerate() {
                let place = CellPlace { row: row_index, rows: rows.len(), column, columns: cells.len() };
                let ink = self.styles.in_cell(table, cell, place, ink);
                // What a cell holds under the one that it is merged with is not drawn.
                let is_covered = cell.at("tcPr/vMerge").is_some_and(|own| !own.is("val", "restart"));
                self.flow.start_cell();
                self.children(cell, Ink { opacity: if is_unseen || is_covered { 0.0 } else { ink.opacity }, ..ink });
                self.flow.span_cell(count(cell, "tcPr/gridSpan").unwrap_or(1), 1);
                if is_covered {
                    self.flow.merge_with_cell_above();
                }
                self.flow.end_cell();
            }
            self.flow.end_row();
        }
        self.flow.end_table();
        self.flow.add_break(Break::Paragraph);
    }

    fn drawing(&mut self, drawing: &Element, anchor: Ink) {
        let offsets =
            ["positionH/posOffset", "positionV/posOffset"].map(|path| drawing.at(path)?.text().parse::<f32>().ok());
        let is_unseen = anchor.is_hidden
            || drawing.at("docPr").is_some_and(|own| own.flag("hidden") == Some(true))
            || offsets.iter().flatten().any(|offset| offset.abs() / UNITS_PER_POINT > OFF_THE_PAGE);
        // Text in a shape takes nothing from the run that holds the shape.
        let ground = if self.has_painted_shape { None } else { anchor.ground };
        self.children(drawing, Ink { ground, opacity: if is_unseen { 0.0 } else { anchor.opacity }, ..self.page });
    }

    /// A shape of DrawingML, or one of VML.
    fn shape(&mut self, shape: &Element, mut ink: Ink) {
        let fill = if shape.name == "wsp" {
            // Its style may turn automatic text white, which then shows on any fill but a light one.
            self.styles.theme.fill_of(shape)
        } else if shape.flag("filled") == Some(false) {
            None
        } else {
            let colour = shape.get("fillcolor").unwrap_or("white".into());
            let colour = colour.split(' ').next().and_then(Colour::css);
            Some(if shape.at("fill").is_some() { Fill::Varied } else { colour.map_or(Fill::Varied, Fill::Plain) })
        };
        fill.inspect(|fill| fill.paint(&mut ink));
        if shape.get("style").is_some_and(|style| style.replace(' ', "").contains("visibility:hidden")) {
            ink.opacity = 0.0;
        }
        self.children(shape, ink);
    }

    fn is_painted(&self, anchor: &Element) -> bool {
        let is_filled = |shape| {
            self.styles.theme.fill_of(shape).is_some_and(|fill| !fill.is_clear() && fill != Fill::Plain(Colour::WHITE))
        };
        anchor.descendants().any(|own| own.name == "pic" || (own.name == "wsp" && is_filled(own)))
    }
}

/// The rows of a table or the cells of a row, which content controls may wrap.
fn members<'e>(parent: &'e Element<'e>, name: &str) -> Vec<&'e Element<'e>> {
    let mut found = Vec::new();
    for child in parent.children() {
        match child.name {
            own if own == name => found.push(child),
            "sdt" | "sdtContent" | "customXml" | "ins" => found.extend(members(child, name)),
            _ => {}
        }
    }
    found
}

fn is_sliver(element: &Element, rule: &str, height: &str) -> bool {
    element.is(rule, "exact") && element.number(height).is_some_and(|height| (1..=SLIVER).contains(&height))
}
