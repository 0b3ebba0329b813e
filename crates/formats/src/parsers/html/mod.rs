//! HTML to the text that a browser would show.

mod sheets;
mod style;

use cssparser::Token;
use scraper::{ElementRef, Html, Node};

use self::sheets::{Sheets, Target};
use self::style::{Declared, Style};
use super::flow::{Break, Flow};
use super::ink::Ink;
use super::symbols::check_box;
use super::{Limits, Parsed, check_nesting, check_text};
use crate::Unreadable;

const UNSEEN: &str = "head title script style template datalist iframe noembed noframes noscript desc metadata defs rp";
const PARAGRAPHS: &str = "h1 h2 h3 h4 h5 h6 blockquote hr pre";
const LINES: &str = "address article aside body caption center dd details dialog div dl dt fieldset figcaption figure footer \
    form header legend li main nav ol p section summary table ul";
const CONTROLS: &str = "img input select option textarea button label text";

/// How many nodes are searched for a box's label, or for what lies under a positioned box.
const NEIGHBOURS: usize = 64;

fn is_among(tags: &str, tag: &str) -> bool {
    tags.split(' ').any(|own| own == tag)
}

/// In the encoding that the page declares, as the HTML standard has it, and otherwise as any other text.
pub(super) fn decode(bytes: &[u8], legacy: Option<&'static encoding_rs::Encoding>) -> Result<String, Unreadable> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).to_lowercase();
    let mut tags = head.split('<').filter(|tag| tag.starts_with("meta") || tag.starts_with("?xml"));
    let declared = tags.find_map(|tag| {
        let (_, value) = tag.split_once("charset").or_else(|| tag.split_once("encoding"))?;
        let label = value.split(['=', '"', '\'', ' ', ';', '/', '>']).find(|part| !part.is_empty())?;
        Some(encoding_rs::Encoding::for_label(label.as_bytes())?.output_encoding())
    });
    match declared {
        Some(encoding) if encoding != encoding_rs::UTF_8 => Ok(encoding.decode(bytes).0.into_owned()),
        _ => rightshape_base::text::decode_document(bytes, legacy).map_err(Unreadable::from),
    }
}

pub(super) fn parse(html: &str, limits: &Limits) -> Result<Parsed, Unreadable> {
    // Building a deep tree takes quadratic time, so refuse a clear case first. The margin is for tags that close
    // themselves, and for those in scripts.
    check_nesting(open_blocks(html) / 16, limits.nesting)?;
    let page = Html::parse_document(html);
    let sheets = Sheets::of(&page);
    let mut writer = Writer { flow: Flow::default(), sheets, limits, top: 0.0, line_height: 0.0 };
    writer.element(page.root_element(), &Place { style: Style::default(), depth: 0, bottom: f32::INFINITY })?;
    let parsed = writer.flow.finish();
    check_text(parsed.text.len(), limits)?;
    Ok(parsed)
}

/// The most elements that are open at once, by counting tags that need an end tag.
fn open_blocks(html: &str) -> usize {
    const NESTING: [&str; 9] = ["div", "table", "ul", "ol", "blockquote", "section", "article", "center", "span"];
    let (mut open, mut most) = (0_usize, 0);
    for tag in html.split('<') {
        let name = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        if NESTING.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            open = if tag.starts_with('/') { open.saturating_sub(1) } else { open + 1 };
            most = most.max(open);
        }
    }
    most
}

/// What holds inside an element.
struct Place {
    style: Style,
    depth: usize,
    /// Where a box around it cuts text off, in pixels from the top of the page.
    bottom: f32,
}

struct Writer<'a> {
    flow: Flow,
    sheets: Sheets,
    limits: &'a Limits,
    /// The least distance of the current line from the top of the page: no line is taken to wrap.
    top: f32,
    /// That of the current line, which is 0 while it has no text.
    line_height: f32,
}

impl Writer<'_> {
    fn element(&mut self, element: ElementRef, outer: &Place) -> Result<(), Unreadable> {
        let Some((place, declared)) = self.enter(element, outer) else { return Ok(()) };
        self.content(element, &place, &declared)
    }

    /// `None` if the element is not laid out at all.
    fn enter(&mut self, element: ElementRef, outer: &Place) -> Option<(Place, Declared)> {
        let tag = element.value().name();
        if is_among(UNSEEN, tag) {
            return None;
        }
        let (mut style, mut declared) = (outer.style.clone(), Declared::by_attributes(element, self.sheets.has_quirks));
        declared.add(&self.sheets.declarations(element, Target::Element), &mut style);
        // A whole page that is hidden is waiting for its script. A check box that is hidden is drawn by its label.
        let is_page = ["html", "body"].contains(&tag);
        if declared.get("display") == "none" && !is_page && is_ticked(element).is_none() {
            return None;
        }
        if self.may_lie_on_anything(element, &declared) {
            style.ink.ground = None;
        }
        let is_box = is_box(tag, &declared);
        style.apply(&declared, is_box);
        if is_page {
            style.ink = Ink { is_hidden: false, opacity: 1.0, ..style.ink };
        }
        let height = if is_box && !is_page { style.clipping_height(&declared) } else { None };
        let bottom = height.map_or(outer.bottom, |height| outer.bottom.min(self.top + self.line_height + height));
        Some((Place { style, depth: outer.depth + 1, bottom }, declared))
    }

    /// Whether something that is not known here may be behind the element's text.
    fn may_lie_on_anything(&self, element: ElementRef, declared: &Declared) -> bool {
        let is_picture = |own: ElementRef| ["img", "svg", "picture", "canvas", "video"].contains(&own.value().name());
        let is_painted =
            |own: ElementRef| is_picture(own) || own.attr("style").is_some_and(|own| own.contains("background"));
        let follows_picture = || element.prev_siblings().filter_map(ElementRef::wrap).take(NEIGHBOURS).any(is_painted);
        let has_own_colour = !declared.get("color").is_empty();
        is_picture(element)
            || (declared.is_positioned() && follows_picture())
            || (self.sheets.is_incomplete && element.attr("class").is_some() && !has_own_colour)
    }

    fn content(&mut self, element: ElementRef, place: &Place, declared: &Declared) -> Result<(), Unreadable> {
        check_nesting(place.depth, self.limits.nesting)?;
        let (tag, display) = (element.value().name(), declared.get("display"));
        let around = match display {
            "inline" | "contents" => Break::None,
            _ if is_among(PARAGRAPHS, tag) => Break::Paragraph,
            _ if is_among(LINES, tag) => Break::Line,
            // A value that floats stays on the line of its caption.
            _ if ["left", "right"].contains(&declared.get("float")) => Break::Tab,
            "block" => Break::Line,
            _ if is_among(CONTROLS, tag) => Break::Space,
            _ => Break::None,
        };
        // Boxes that float or stand in a line take no height of their own.
        let ends_line = around >= Break::Line && declared.get("float").is_empty() && !display.starts_with("inline");
        if tag == "table" {
            self.flow.start_table();
        }
        self.flow.add_break(around);
        if ends_line {
            self.end_line();
        }
        let top = self.top;
        self.generated(element, Target::Before, place);
        let is_flex_row = display == "flex"
            && ["flex-direction", "flex-flow"].iter().all(|own| !declared.get(own).contains("column"));
        match tag {
            _ if let Some(is_ticked) = is_ticked(element) => self.check_box(element, is_ticked, place)?,
            "br" => {
                self.flow.new_line();
                self.end_line();
            }
            "img" => self.text(element.attr("alt").unwrap_or_default(), place),
            "input" if element.attr("type").is_some_and(|own| is_among("hidden password", &own.to_lowercase())) => {}
            "input" => self.text(element.attr("value").unwrap_or_default(), place),
            "select" => chosen(element).into_iter().try_for_each(|option| self.element(option, place))?,
            _ if tag == "tr" || display == "table-row" || is_flex_row => self.row(element, place)?,
            _ => self.children(element, place)?,
        }
        self.generated(element, Target::After, place);
        if tag == "table" {
            self.flow.end_table();
        }
        self.flow.add_break(around);
        if ends_line {
            self.end_line();
            self.top = if declared.is_positioned() { top } else { self.top.min(place.bottom.max(top)) };
        }
        Ok(())
    }

    fn children(&mut self, element: ElementRef, place: &Place) -> Result<(), Unreadable> {
        for child in element.children() {
            if let Some(child) = ElementRef::wrap(child) {
                self.element(child, place)?;
            } else if let Node::Text(text) = child.value() {
                self.text(text, place);
            }
        }
        Ok(())
    }

    fn row(&mut self, row: ElementRef, place: &Place) -> Result<(), Unreadable> {
        if row.value().name() == "tr" {
            self.flow.start_row()
        } else {
            self.flow.start_boxes()
        }
        self.end_line();
        let (top, mut bottom) = (self.top, self.top);
        for child in row.children() {
            self.top = top;
            if let Some(cell) = ElementRef::wrap(child) {
                let Some((inside, declared)) = self.enter(cell, place) else { continue };
                self.flow.start_cell();
                self.content(cell, &inside, &declared)?;
                let [columns, rows] =
                    ["colspan", "rowspan"].map(|key| cell.attr(key).and_then(|own| own.parse().ok()).unwrap_or(1));
                self.flow.span_cell(columns, rows);
            } else if let Some(text) = child.value().as_text().filter(|text| !text.trim().is_empty()) {
                self.flow.start_cell();
                self.text(text, place);
            } else {
                continue;
            }
            self.flow.end_cell();
            self.end_line();
            bottom = bottom.max(self.top);
        }
        self.top = bottom;
        self.flow.end_row();
        Ok(())
    }

    fn check_box(&mut self, element: ElementRef, is_ticked: bool, place: &Place) -> Result<(), Unreadable> {
        // It is seen if its label is, however the box itself is drawn.
        let siblings = element.parent().into_iter().flat_map(|parent| parent.descendants());
        let has_label =
            siblings.take(NEIGHBOURS).any(|node| node.value().as_text().is_some_and(|own| !own.trim().is_empty()));
        if place.style.ink.is_seen() || (has_label && !place.style.is_in_hidden_element) {
            self.flow.add(check_box(is_ticked));
            self.flow.add_break(Break::Space);
        }
        self.children(element, place)
    }

    /// Adds the text that a sheet puts before or after an element's own, such as the minus of a negative amount.
    fn generated(&mut self, element: ElementRef, target: Target, place: &Place) {
        let declarations = self.sheets.declarations(element, target);
        if declarations.is_empty() {
            return;
        }
        let (mut style, mut declared) = (place.style.clone(), Declared::default());
        declared.add(&declarations, &mut style);
        style.apply(&declared, is_box("", &declared));
        let (mut css, mut text) = (cssparser::Parser::new(declared.get("content")), String::new());
        while let Ok(token) = css.next().cloned() {
            match token {
                Token::QuotedString(own) => text.push_str(&own),
                Token::Function(name) if name.eq_ignore_ascii_case("attr") => {
                    let name = css.parse_nested_block::<_, _, ()>(|css| Ok(css.expect_ident_cloned()?));
                    text.extend(name.ok().and_then(|name| element.attr(&name)));
                }
                _ => {}
            }
        }
        // A private character is an icon of the site's own font.
        text.retain(|character| !('\u{e000}'..='\u{f8ff}').contains(&character));
        if declared.get("display") != "none" {
            self.text(&text, &Place { style, ..*place });
        }
    }

    fn text(&mut self, text: &str, place: &Place) {
        let size = place.style.font_pixels();
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 && place.style.keeps_lines {
                self.flow.new_line();
                self.end_line();
            } else if index > 0 {
                self.flow.add_break(Break::Space);
            }
            // A line of which less than the upper half shows cannot be read.
            let is_cut_off = self.top + size / 2.0 > place.bottom;
            self.flow.add_run(line, &Ink { is_hidden: place.style.ink.is_hidden || is_cut_off, ..place.style.ink });
            if !line.trim().is_empty() {
                self.line_height = self.line_height.max(place.style.line_pixels());
            }
        }
    }

    fn end_line(&mut self) {
        self.top += std::mem::take(&mut self.line_height);
    }
}

/// Whether heights and widths apply to an element, as they do not to one in a line of text or to a table's cell.
fn is_box(tag: &str, declared: &Declared) -> bool {
    let by_display = match declared.get("display") {
        "" => is_among(LINES, tag) || is_among(PARAGRAPHS, tag) || ["img", "input", "button"].contains(&tag),
        "inline" | "contents" | "table-cell" | "table-row" => false,
        _ => true,
    };
    by_display || declared.is_positioned() || ["left", "right"].contains(&declared.get("float"))
}

/// The state of a check box or a radio button. `None` for any other element.
fn is_ticked(element: ElementRef) -> Option<bool> {
    let is_box = |attribute| element.attr(attribute).is_some_and(|own| is_among("checkbox radio", &own.to_lowercase()));
    if element.value().name() == "input" && is_box("type") {
        return Some(element.attr("checked").is_some());
    }
    is_box("role").then(|| element.attr("aria-checked") == Some("true"))
}

/// The options of a `select` that are shown as chosen. A drop-down with none shows its first.
fn chosen(select: ElementRef) -> Vec<ElementRef> {
    let options = || select.descendent_elements().filter(|own| own.value().name() == "option");
    let selected: Vec<_> = options().filter(|option| option.attr("selected").is_some()).collect();
    if selected.is_empty() && select.attr("multiple").is_none() { options().take(1).collect() } else { selected }
}
