//! OpenDocument's paragraphs, tables and frames to text.

use std::collections::HashMap;

use super::super::Parsed;
use super::super::flow::{Break, Flow};
use super::super::ink::Ink;
use super::super::symbols::{Font, check_box};
use super::super::xml::{Element, Node};
use super::styles::{Styles, points};

/// Elements whose content is not on the page: deleted text, comments, descriptions and definitions.
const UNSEEN: [&str; 10] = [
    "tracked-changes",
    "annotation",
    "forms",
    "desc",
    "binary-data",
    "script",
    "ruby-text",
    "covered-table-cell",
    "note-citation",
    "event-listeners",
];
const SHAPES: [&str; 4] = ["frame", "custom-shape", "rect", "ellipse"];
/// A text table has no more columns.
const MAX_REPEATS: usize = 64;

pub(crate) struct Writer<'a> {
    styles: &'a Styles<'a>,
    pub flow: Flow,
    /// The controls of forms, by their ids.
    controls: HashMap<String, &'a Element<'a>>,
    /// Footnotes and endnotes, which follow the text.
    notes: Vec<&'a Element<'a>>,
}

impl<'a> Writer<'a> {
    /// For the text in `root`.
    pub fn new(styles: &'a Styles<'a>, root: &'a Element<'a>) -> Self {
        let controls = root.all("forms").flat_map(Element::descendants);
        let controls = controls.filter_map(|control| Some((control.get("id")?.into_owned(), control))).collect();
        Self { styles, flow: Flow::default(), controls, notes: Vec::new() }
    }

    pub fn story(mut self, root: &'a Element<'a>, page: Ink) -> Parsed {
        self.children(root, page);
        for note in std::mem::take(&mut self.notes) {
            self.flow.add_break(Break::Paragraph);
            self.children(note, page);
        }
        self.flow.finish()
    }

    pub fn children(&mut self, parent: &'a Element<'a>, ink: Ink) {
        for node in &parent.nodes {
            match node {
                Node::Text(text) => self.flow.add_run(text, &ink),
                Node::Element(element) => self.element(element, parent, ink),
            }
        }
    }

    fn element(&mut self, element: &'a Element<'a>, parent: &Element, ink: Ink) {
        let is_hidden = |own: &Element| own.flag("is-hidden") == Some(true);
        match element.name {
            name if UNSEEN.contains(&name) => {}
            // A field may give the document's title. That of a shape only describes it.
            "title" if SHAPES.contains(&parent.name) || parent.name == "g" => {}
            "p" | "h" if element.all("hidden-paragraph").any(is_hidden) => {}
            "p" | "h" => {
                self.children(element, self.styles.of(element, "paragraph", ink));
                self.flow.new_line();
            }
            "span" | "a" => self.children(element, self.styles.of(element, "text", ink)),
            "s" => self.flow.add_break(Break::Space),
            "tab" => self.flow.add_break(Break::Tab),
            "line-break" => self.flow.new_line(),
            "hidden-text" if is_hidden(element) => {}
            "section" if element.is("display", "none") || is_hidden(element) => {}
            "section" => self.children(element, self.styles.of(element, "section", ink)),
            "note" if ink.is_hidden => {}
            "note" => {
                self.flow.add_break(Break::Space);
                self.notes.extend(element.at("note-body"));
            }
            "table" => {
                self.flow.start_table();
                self.children(element, self.styles.of(element, "table", ink));
                self.flow.end_table();
                self.flow.add_break(Break::Paragraph);
            }
            "table-row" => self.row(element, self.styles.of(element, "table-row", ink)),
            "control" => self.control(element, ink),
            "fieldmark" if element.get("type").is_some_and(|own| own.ends_with("FORMCHECKBOX")) => {
                let is_ticked =
                    element.children().any(|own| own.is("name", "Checkbox_Checked") && own.is("value", "true"));
                self.flow.add_run(&format!("{} ", check_box(is_ticked)), &Ink { font: Font::Text, ..ink });
            }
            name if SHAPES.contains(&name) => self.shape(element, ink),
            _ => self.children(element, ink),
        }
    }

    fn row(&mut self, row: &'a Element<'a>, ink: Ink) {
        self.flow.start_row();
        for cell in row.all("table-cell") {
            let count = |attribute| cell.number(attribute).unwrap_or(1_usize);
            for _ in 0..count("number-columns-repeated").min(MAX_REPEATS) {
                self.flow.start_cell();
                self.children(cell, self.styles.of(cell, "table-cell", ink));
                self.flow.span_cell(count("number-columns-spanned"), count("number-rows-spanned").max(1));
                self.flow.end_cell();
            }
        }
        self.flow.end_row();
    }

    fn shape(&mut self, shape: &'a Element<'a>, anchor: Ink) {
        // Text in a shape takes nothing from the paragraph that holds the shape.
        let ink = self.styles.of(
            shape,
            "graphic",
            Ink { ground: anchor.ground, is_hidden: anchor.is_hidden, ..Ink::default() },
        );
        let is_behind = self
            .styles
            .property(shape, "graphic", "graphic-properties", "wrap")
            .is_some_and(|own| own == "run-through");
        if is_behind && (shape.at("image").is_some() || ink.ground != anchor.ground) {
            self.flow.backdrop =
                self.flow.backdrop.max(shape.get("height").and_then(|own| points(&own)).unwrap_or(0.0));
        }
        if shape.find("p").is_some_and(|paragraph| !paragraph.nodes.is_empty()) || shape.at("text-box").is_some() {
            self.flow.add_break(Break::Paragraph);
            self.children(shape, ink);
            self.flow.add_break(Break::Paragraph);
        }
    }

    fn control(&mut self, shape: &Element, ink: Ink) {
        let Some(control) = shape.get("control").and_then(|id| self.controls.get(&*id)) else { return };
        let label = control.get("label").unwrap_or_default();
        let text = match control.name {
            "checkbox" => format!("{} {label} ", check_box(control.is("current-state", "checked"))),
            "radio" => format!("{} {label} ", check_box(control.flag("current-selected") == Some(true))),
            "password" => return,
            _ => format!("{} ", control.get("current-value").unwrap_or(label)),
        };
        self.flow.add_run(&text, &Ink { is_hidden: ink.is_hidden, ..Ink::default() });
    }
}
