//! Word documents: headers, body, text boxes, notes and footers, with tracked changes accepted.

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::archive::{Archive, damaged, unpack};
use super::flow::{Break, Flow};
use super::{Format, Job, Limits, Pages, Parsed, STRUCK_OUT, check_nesting, check_text};
use crate::Unreadable;

/// Elements whose content Word does not show: a copy for older readers, deleted or moved text, tab stops, and
/// formatting as it was before a change.
const UNSEEN: [&str; 6] = ["Fallback", "del", "moveFrom", "tabs", "rPrChange", "pPrChange"];
/// A smaller picture beside text is taken for a logo, and gets no note.
const LOGO_BYTES: u64 = 100_000;

pub(super) fn parse(archive: &mut Archive, names: &[String], job: &mut Job) -> Result<Parsed, Unreadable> {
    let parts = |prefix: &'static str| names.iter().filter(move |name| name.starts_with(prefix));
    let mut has_struck = false;
    let styles = parts("word/styles.xml").next().map(|name| unpack(archive, name, job)).transpose()?;
    let struck_styles = styles.map(|xml| struck_styles(&xml)).unwrap_or_default();
    let (mut whole, mut texts) = (Pages::default(), Vec::new());
    let mut has_body = false;
    for prefix in ["word/header", "word/document", "word/footnotes", "word/endnotes", "word/footer"] {
        for name in parts(prefix).filter(|name| name.ends_with(".xml")) {
            let xml = rightshape_base::text::decode(&unpack(archive, name, job)?).map_err(damaged)?;
            let flow = part_text(&xml, &struck_styles, job.limits())?;
            has_struck |= flow.has_struck;
            let part = flow.finish();
            has_body |= prefix == "word/document" && !part.text.is_empty();
            // First, even and odd pages often repeat one header.
            if !part.text.is_empty() && !texts.contains(&part.text) {
                texts.push(part.text.clone());
                whole.push(part, job.limits())?;
            }
        }
    }

    // Some generators leave the content as an HTML part for Word to import. A body with no text is a pasted scan.
    let is_import = |name: &&String| [".htm", ".html", ".xhtml", ".mht"].iter().any(|end| name.ends_with(end));
    for name in names.iter().filter(is_import).chain(parts("word/media/").filter(|_| !has_body)) {
        let bytes = unpack(archive, name, job)?;
        match Format::detect(name, &bytes) {
            Ok(format @ (Format::Html | Format::Mail | Format::Image)) => {
                let part = job.parse(format, bytes).map_err(|error| error.within(name))?;
                whole.push(part, job.limits())?;
            }
            _ => whole.parsed.notes.push(format!("the picture {name} was not read")),
        }
    }
    let is_large = |name: &&String| has_body && archive.by_name(name).is_ok_and(|part| part.size() > LOGO_BYTES);
    whole
        .parsed
        .notes
        .extend(parts("word/media/").filter(is_large).map(|name| format!("the picture {name} was not read")));
    whole.parsed.notes.extend(parts("word/embeddings/").map(|name| format!("the embedded object {name} was not read")));
    whole.parsed.notes.extend(has_struck.then(|| STRUCK_OUT.into()));
    Ok(Parsed { page_starts: Vec::new(), members: Vec::new(), sheets: Vec::new(), ..whole.parsed })
}

/// The ids of the styles that strike their text out.
fn struck_styles(xml: &[u8]) -> Vec<String> {
    let xml = rightshape_base::text::decode(xml).unwrap_or_default();
    let Ok(tree) = roxmltree::Document::parse(&xml) else { return Vec::new() };
    let value = |node: roxmltree::Node, name| {
        node.attributes().find(|own| own.name() == name).map(|own| own.value().to_owned())
    };
    let strikes = |node: roxmltree::Node| {
        ["strike", "dstrike"].contains(&node.tag_name().name())
            && !matches!(value(node, "val").as_deref(), Some("0" | "false" | "off"))
    };
    let styles = tree.root_element().children().filter(|style| style.descendants().any(strikes));
    styles.filter_map(|style| value(style, "styleId")).collect()
}

fn part_text(xml: &str, struck_styles: &[String], limits: &Limits) -> Result<Flow, Unreadable> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut part = Part::default();
    let (mut depth, mut text_bytes) = (0, 0);
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(element) if UNSEEN.contains(&element.local_name().as_ref()) => {
                reader.read_to_end(element.name()).map_err(damaged)?;
            }
            Event::Start(element) => {
                depth += 1;
                check_nesting(depth, limits.nesting)?;
                part.start(&element, struck_styles);
            }
            Event::End(element) => {
                depth -= 1;
                part.end(element.local_name().as_ref());
            }
            Event::Text(text) if part.is_in_text => {
                text_bytes += text.len();
                check_text(text_bytes, limits)?;
                part.add(&text);
            }
            Event::CData(text) if part.is_in_text => part.add(&text),
            Event::GeneralRef(name) if part.is_in_text => {
                part.add(&quick_xml::escape::unescape(&format!("&{};", &*name)).map_err(damaged)?);
            }
            Event::Eof if depth > 0 => return Err(damaged("its XML ends early")),
            Event::Eof => return Ok(part.flow),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Part {
    flow: Flow,
    is_in_text: bool,
    is_hidden: bool,
    is_struck: bool,
    is_raised: bool,
    /// The entries of a form's drop-down and the number of the chosen one, while its definition is open.
    choices: Option<(Vec<String>, usize)>,
    /// The state of a form's check box, while its definition is open.
    is_checked: Option<bool>,
}

impl Part {
    fn add(&mut self, text: &str) {
        match self {
            Self { is_hidden: true, .. } => {}
            Self { is_struck: true, .. } => self.flow.strike(text),
            Self { is_raised: true, .. } => self.flow.add_raised(text),
            _ => self.flow.add(text),
        }
    }

    fn start(&mut self, element: &BytesStart, struck_styles: &[String]) {
        let value = || {
            let value = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == "val");
            value.and_then(|value| Some(value.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned()))
        };
        let is_on = || !value().is_some_and(|value| ["0", "false", "off"].contains(&&*value));
        let number = || value().and_then(|value| value.parse().ok()).unwrap_or(0);
        match element.local_name().as_ref() {
            "t" => self.is_in_text = true,
            "r" => (self.is_hidden, self.is_struck, self.is_raised) = (false, false, false),
            "strike" | "dstrike" => self.is_struck |= is_on(),
            "vertAlign" => self.is_raised = value().is_some_and(|value| value == "superscript"),
            "rStyle" => self.is_struck |= value().is_some_and(|style| struck_styles.contains(&style)),
            "position" => self.is_raised = number() > 0,
            "ddList" => self.choices = Some((Vec::new(), 0)),
            "result" if let Some((_, chosen)) = &mut self.choices => *chosen = number() + 1,
            // `result` comes first, and a default counts only without it.
            "default" if let Some((_, chosen @ 0)) = &mut self.choices => *chosen = number() + 1,
            "listEntry" => self.choices.iter_mut().for_each(|(entries, _)| entries.extend(value())),
            "gridSpan" => self.flow.span_cell(number(), 1),
            "vMerge" if value().is_none_or(|value| value == "continue") => self.flow.merge_with_cell_above(),
            "gridBefore" => self.flow.skip_columns(number()),
            "tbl" => self.flow.start_table(),
            "vanish" => self.is_hidden = is_on(),
            "tab" | "ptab" => self.flow.add_break(Break::Tab),
            "br" | "cr" => self.flow.new_line(),
            "noBreakHyphen" => self.add("-"),
            "footnoteReference" | "endnoteReference" => self.flow.add_break(Break::Space),
            "checkBox" => self.is_checked = Some(false),
            "default" | "checked" => self.is_checked = self.is_checked.map(|_| is_on()),
            "txbxContent" => self.flow.add_break(Break::Paragraph),
            "tr" => self.flow.start_row(),
            "tc" => self.flow.start_cell(),
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "t" => self.is_in_text = false,
            "p" => self.flow.new_line(),
            "checkBox" => self.flow.add(if self.is_checked.take() == Some(true) { "[x] " } else { "[ ] " }),
            "ddList" => {
                let (entries, chosen) = self.choices.take().unwrap_or_default();
                self.flow.add(entries.get(chosen.saturating_sub(1)).map_or("", String::as_str));
            }
            "txbxContent" => self.flow.add_break(Break::Paragraph),
            "tbl" => {
                self.flow.end_table();
                self.flow.add_break(Break::Paragraph);
            }
            "tr" => self.flow.end_row(),
            "tc" => self.flow.end_cell(),
            _ => {}
        }
    }
}
