//! Word documents: the headers and footers that are in use, the body, text boxes and notes, with tracked changes
//! accepted.

mod story;
mod styles;

use self::story::Story;
use self::styles::Styles;
use super::archive::{Archive, unpack};
use super::package::{Links, Theme, add_pictures, part};
use super::xml::{self, Element};
use super::{Format, Job, Pages, Parsed};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

pub(super) fn parse(archive: &mut Archive, main: &str, names: &[String], job: &mut Job) -> Result<Parsed, Unreadable> {
    let limits = *job.limits();
    let links = Links::of(archive, main, job)?;
    let theme = Theme::read(archive, "word/theme/theme1.xml", job)?;
    let styles_xml = part(archive, "word/styles.xml", job)?;
    let styles_root = xml::parse(&styles_xml, &limits)?;
    let styles = Styles::new(&styles_root, theme);
    let document_xml = part(archive, main, job)?;
    let document = xml::parse(&document_xml, &limits)?;
    let settings_xml = part(archive, "word/settings.xml", job)?;
    let has_even_pages = xml::parse(&settings_xml, &limits)?.switch_at("evenAndOddHeaders") == Some(true);
    let page = styles.on_page(&document);
    let parts = |prefix: &'static str| names.iter().map(String::as_str).filter(move |name| name.starts_with(prefix));

    let (mut headers, mut footers, mut backdrop) = (Vec::new(), Vec::new(), 0.0_f32);
    let in_use = margins_in_use(&document, &links, has_even_pages);
    for (prefix, read) in [("word/header", &mut headers), ("word/footer", &mut footers)] {
        // A file with no relationships cannot say which it uses.
        for name in parts(prefix).filter(|name| links.is_empty() || in_use.contains(name)) {
            let mut story = Story::new(&styles, page);
            story.read(&xml::parse(&part(archive, name, job)?, &limits)?);
            // A letterhead's banner reaches behind the body.
            if prefix == "word/header" {
                backdrop = backdrop.max(story.tallest_backdrop);
            }
            read.push(story.flow.finish());
        }
    }

    let mut body = Story::new(&styles, page);
    body.flow.backdrop = backdrop;
    body.read(&document);
    let mut notes = Story::new(&styles, page);
    for kind in ["footnote", "endnote"] {
        let xml = part(archive, &format!("word/{kind}s.xml"), job)?;
        let is_cited = |note: &&Element| note.get("id").is_some_and(|id| body.notes.contains(&(kind, id.into())));
        xml::parse(&xml, &limits)?.all(kind).filter(is_cited).for_each(|note| notes.read(note));
    }
    let body = body.flow.finish();
    let mut has_text = !body.text.is_empty();
    let mut whole = Pages::of_stories(headers.into_iter().chain([body, notes.flow.finish()]).chain(footers), &limits)?;

    // Some generators leave the content as a part in another format, for Word to import.
    let is_import = |name: &&String| [".htm", ".html", ".xhtml", ".mht", ".rtf"].iter().any(|end| name.ends_with(end));
    for (name, index) in names
        .iter()
        .filter(is_import)
        .filter_map(|name| Some((name, archive.index_for_name(name)?)))
        .collect::<Vec<_>>()
    {
        let bytes = unpack(archive, index, job)?;
        let imported = Format::detect(name, &bytes).and_then(|format| job.nested(|job| job.parse(format, bytes)));
        whole.push(imported.map_err(|error| error.within(name))?, &limits)?;
        has_text = true;
    }
    add_pictures(&mut whole, has_text, parts("word/media/"), archive, job)?;
    parts("word/embeddings/").for_each(|name| whole.parsed.pass_over(PassedOver::new(name, Reason::Embedded)));
    Ok(whole.without_pages())
}

/// The headers and footers that some page shows. A section that names none of a type has that of the section before.
fn margins_in_use<'l>(document: &Element, links: &'l Links, has_even_pages: bool) -> Vec<&'l str> {
    let (mut current, mut in_use) = (std::collections::BTreeMap::new(), Vec::new());
    for section in document.descendants().filter(|own| own.name == "sectPr") {
        for reference in section.children().filter(|own| own.name.ends_with("Reference")) {
            let kind = reference.get("type").unwrap_or_default().into_owned();
            current.insert((reference.name, kind), links.target(reference));
        }
        let is_shown = |kind: &str| match kind {
            "first" => section.switch_at("titlePg") == Some(true),
            "even" => has_even_pages,
            _ => true,
        };
        in_use.extend(current.iter().filter(|((_, kind), _)| is_shown(kind)).filter_map(|(_, name)| *name));
    }
    in_use
}
