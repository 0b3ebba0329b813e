//! OpenDocument: text documents here, and spreadsheets in `workbook`.

mod styles;
mod text;

pub(super) use self::styles::Styles;
pub(super) use self::text::Writer;
use super::archive::Archive;
use super::ink::Ink;
use super::package::{add_pictures, part};
use super::workbook::ods;
use super::xml::{self, Element};
use super::{Job, Pages, Parsed};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

pub(super) fn parse(archive: &mut Archive, names: &[String], job: &mut Job) -> Result<Parsed, Unreadable> {
    let limits = *job.limits();
    if part(archive, "META-INF/manifest.xml", job)?.contains("encryption-data") {
        return Err(Unreadable::encrypted("the file is encrypted; save it without a password"));
    }
    let (content_xml, common_xml) = (part(archive, "content.xml", job)?, part(archive, "styles.xml", job)?);
    let (content, common) = (xml::parse(&content_xml, &limits)?, xml::parse(&common_xml, &limits)?);
    let styles = Styles::new(&common, &content);
    if let Some(spreadsheet) = content.at("body/spreadsheet") {
        return ods::parse(spreadsheet, &styles, &limits);
    }
    let Some(body) = content.at("body/text") else {
        return Err(Unreadable::unsupported(
            "unsupported format (an OpenDocument file that is neither text nor a spreadsheet); save it as PDF",
        ));
    };

    // Headers and footers have automatic styles of their own, with names that the body's may have too.
    let margin_styles = Styles::new(&common, &common);
    let masters = masters_in_use(body, &common, &styles);
    let page = masters.first().map_or(Ink::default(), |master| margin_styles.on_page(master));
    let margins = |prefix: &str| {
        let all = masters.iter().flat_map(|master| master.children());
        let shown = all.filter(|own| own.name.starts_with(prefix) && own.flag("display") != Some(false));
        shown.map(|margin| Writer::new(&margin_styles, margin).story(margin, page)).collect::<Vec<_>>()
    };
    let story = Writer::new(&styles, body).story(body, page);
    let has_text = !story.text.is_empty();
    let mut whole = Pages::of_stories(margins("header").into_iter().chain([story]).chain(margins("footer")), &limits)?;

    let pictures =
        names.iter().map(String::as_str).filter(|name| name.starts_with("Pictures/") && !name.ends_with('/'));
    add_pictures(&mut whole, has_text, pictures, archive, job)?;
    for object in body.descendants().filter(|own| ["object", "object-ole"].contains(&own.name)) {
        whole.parsed.pass_over(PassedOver::new(object.get("href").unwrap_or("an object".into()), Reason::Embedded));
    }
    Ok(whole.without_pages())
}

/// The page styles that the body starts with or changes to, and those that follow them.
fn masters_in_use<'a>(body: &Element, common: &'a Element<'a>, styles: &Styles) -> Vec<&'a Element<'a>> {
    let all: Vec<_> = common.at("master-styles").into_iter().flat_map(|own| own.all("master-page")).collect();
    let named = |name: &str| all.iter().copied().find(|master| master.is("name", name));
    let blocks = body.descendants().filter(|own| ["p", "h", "table"].contains(&own.name));
    let mut used: Vec<&Element> = Vec::new();
    for (index, block) in blocks.enumerate() {
        let mut master = styles.master_page(block).and_then(|name| named(&name));
        if index == 0 {
            master = master.or_else(|| named("Standard")).or(all.first().copied());
        }
        while let Some(new) = master.filter(|new| !used.iter().any(|known| std::ptr::eq(*known, *new))) {
            used.push(new);
            master = new.get("next-style-name").and_then(|name| named(&name));
        }
    }
    used
}
