//! HTML to the text that a browser would show.

use html2text::{Element, Handle};

use super::flow::{Break, Flow};
use super::styles::{Named, Styles};
use super::{Limits, Parsed, STRUCK_OUT, check_nesting, check_text};
use crate::Unreadable;

const UNSEEN: [&str; 7] = ["head", "script", "style", "template", "datalist", "iframe", "noembed"];
const PARAGRAPHS: [&str; 9] = ["h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "hr", "pre"];
const LINES: [&str; 23] = [
    "address",
    "article",
    "aside",
    "caption",
    "center",
    "details",
    "div",
    "dl",
    "dt",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "form",
    "header",
    "legend",
    "li",
    "main",
    "nav",
    "p",
    "section",
    "summary",
    "table",
];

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
    let dom = html2text::config::plain().parse_html(html.as_bytes()).map_err(Unreadable::damaged)?;
    let mut flow = Flow::default();
    let place = Place {
        depth: 0,
        keeps_lines: false,
        is_struck: false,
        is_raised: false,
        styles: &Styles::of(html),
        element: None,
    };
    write_children(&dom.document, place, &mut flow, limits)?;
    let notes = flow.has_struck.then(|| STRUCK_OUT.into()).into_iter().collect();
    let parsed = flow.finish();
    check_text(parsed.text.len(), limits)?;
    Ok(Parsed { notes, ..parsed })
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

#[derive(Clone, Copy)]
struct Place<'a> {
    depth: usize,
    keeps_lines: bool,
    is_struck: bool,
    is_raised: bool,
    styles: &'a Styles,
    element: Option<&'a Named<'a>>,
}

fn write_children(parent: &Handle, place: Place, flow: &mut Flow, limits: &Limits) -> Result<(), Unreadable> {
    check_nesting(place.depth, limits.nesting)?;
    parent.children.borrow().iter().try_for_each(|child| write_node(child, place, flow, limits))
}

fn write_node(node: &Handle, place: Place, flow: &mut Flow, limits: &Limits) -> Result<(), Unreadable> {
    let Element { name, attrs, .. } = &node.data else {
        for (index, line) in text_of(node).split('\n').enumerate() {
            match index {
                0 => {}
                _ if place.keeps_lines => flow.new_line(),
                _ => flow.add_break(Break::Space),
            }
            match place {
                Place { is_struck: true, .. } => flow.strike(line),
                Place { is_raised: true, .. } => flow.add_raised(line),
                _ => flow.add(line),
            }
        }
        return Ok(());
    };
    let (name, attributes) = (&*name.local, attrs.borrow());
    let attribute = |key: &str| attributes.iter().find(|found| &*found.name.local == key).map(|found| &*found.value);
    let style = attribute("style").unwrap_or_default().to_lowercase().replace(char::is_whitespace, "");
    let element = Named::new(name, attribute("id"), attribute("class").unwrap_or_default(), place.element);
    let from_sheets = place.styles.of_element(&element);
    // The element's own style outranks a sheet's.
    let declared =
        |property: &str| style.split(';').chain(from_sheets.split(';')).find(|found| found.starts_with(property));
    let has_style =
        |rule: &str| declared(rule.split(':').next().unwrap_or(rule)).is_some_and(|found| found.starts_with(rule));
    let is_hidden = attribute("hidden").is_some() || has_style("display:none") || has_style("visibility:hidden")
        // A whole page or section with no opacity is waiting to fade in.
        || (name == "span" && declared("opacity:") == Some("opacity:0"));
    // So is a hidden body, for a script.
    if UNSEEN.contains(&name) || (is_hidden && !["html", "body"].contains(&name)) {
        return Ok(());
    }
    let keeps_lines = place.keeps_lines || ["pre", "textarea"].contains(&name) || has_style("white-space:pre");
    let is_struck = place.is_struck
        || ["del", "s", "strike"].contains(&name)
        || declared("text-decoration").is_some_and(|found| found.contains("line-through"));
    let is_raised = place.is_raised
        || name == "sup"
        || (has_style("position:relative") && has_style("top:-"))
        || ["super", "top", "text-top"].iter().any(|how| name == "span" && has_style(&format!("vertical-align:{how}")));
    let inside = Place { depth: place.depth + 1, keeps_lines, is_struck, is_raised, element: Some(&element), ..place };
    if name == "table" {
        flow.start_table();
    }
    let around = match name {
        _ if PARAGRAPHS.contains(&name) => Break::Paragraph,
        _ if LINES.contains(&name) || has_style("display:block") => Break::Line,
        "dd" | "ul" | "ol" => Break::Line,
        "img" | "input" | "select" | "option" | "textarea" | "button" | "label" | "text" => Break::Space,
        _ => Break::None,
    };
    flow.add_break(around);
    let is_row = name == "tr" || (has_style("display:flex") && !has_style("flex-direction:column"));
    match name {
        "br" => flow.new_line(),
        "img" => flow.add(attribute("alt").unwrap_or_default()),
        "option" if attribute("selected").is_none() => {}
        "input" => match attribute("type").unwrap_or_default().to_lowercase().as_str() {
            "hidden" | "password" => {}
            "checkbox" | "radio" => flow.add(if attribute("checked").is_some() { "[x]" } else { "[ ]" }),
            _ => flow.add(attribute("value").unwrap_or_default()),
        },
        _ if is_row => {
            check_nesting(inside.depth, limits.nesting)?;
            flow.start_row();
            for cell in node.children.borrow().iter().filter(|cell| !is_blank_text(cell)) {
                flow.start_cell();
                write_node(cell, inside, flow, limits)?;
                flow.end_cell();
            }
            flow.end_row();
        }
        _ => write_children(node, inside, flow, limits)?,
    }
    if name == "table" {
        flow.end_table();
    }
    if ["td", "th"].contains(&name) {
        let [columns, rows] =
            ["colspan", "rowspan"].map(|key| attribute(key).and_then(|count| count.parse().ok()).unwrap_or(1));
        flow.span_cell(columns, rows);
    }
    flow.add_break(around);
    Ok(())
}

fn is_blank_text(node: &Handle) -> bool {
    !matches!(node.data, Element { .. }) && text_of(node).trim().is_empty()
}

/// `html2text` hides its text nodes but will serialise them, with exactly these four escapes.
fn text_of(node: &Handle) -> String {
    let mut html = Vec::new();
    if node.serialize(&mut html).is_err() || html.starts_with(b"<") {
        return String::new();
    }
    String::from_utf8_lossy(&html)
        .replace("&nbsp;", " ")
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}
