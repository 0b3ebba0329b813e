//! E-mail as one document: its main headers, its body, then each attachment.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{Addr, Encoding, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use rightshape_page::grids::Markup;

use super::{Format, Job, Member, Pages, Parsed, check_entries, format, html};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

/// The endings of files that are no document: cards and invitations, signatures and keys, icons and drawings, sound and film, fonts, and what
/// Outlook adds to a body.
const NO_DOCUMENTS: &str =
    "vcf ics p7s sig asc pgp cer crt ico svg emf emz wmf wmz mp3 m4a wav ogg mp4 mov avi ttf otf woff woff2 mso thmx";
const NO_DOCUMENT_TYPES: [&str; 5] = ["audio/", "video/", "font/", "-signature", "pgp-keys"];
/// A picture in the body that is smaller than this is taken for a logo or an icon.
const LOGO_BYTES: usize = 20_000;

pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let decoded = encoding_rs::Encoding::for_bom(bytes).and_then(|_| rightshape_base::text::decode(bytes).ok());
    let bytes = decoded.as_ref().map_or(bytes, String::as_bytes).trim_ascii_start();
    let with_line_feeds = |&byte| if byte == b'\r' { b'\n' } else { byte };
    let bytes = if bytes.contains(&b'\n') { bytes } else { &bytes.iter().map(with_line_feeds).collect::<Vec<u8>>() };
    let message = MessageParser::default().parse(bytes).filter(|message| !message.headers().is_empty());
    read(&message.ok_or(Unreadable::invalid("it is not an e-mail: it has no headers; save the message as .eml"))?, job)
}

pub(super) fn parse_mailbox(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let mut pages = Pages::default();
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    check_entries(MessageIterator::new(bytes).count(), "messages", job.limits())?;
    for (message, number) in MessageIterator::new(bytes).zip(1..) {
        let message = message.map_err(|_| Unreadable::damaged("the mailbox is damaged; export it again"))?;
        let clock = job.clock;
        let parsed = clock.apart(|| job.parse(Format::Mail, message.unwrap_contents()));
        pages.push_entry(&format!("#{number}"), parsed, job.limits())?;
    }
    Ok(pages.parsed)
}

/// An e-mail of either format, as it is put together.
pub(super) struct Letter {
    pages: Pages,
    has_attachments: bool,
}

impl Letter {
    pub fn new(headers: String, bodies: Vec<Parsed>, job: &Job) -> Result<Self, Unreadable> {
        let notes = bodies.iter().flat_map(|body| body.notes.clone()).collect();
        let (mut text, mut markup) = (headers, Markup::default());
        for body in bodies.into_iter().filter(|body| !body.text.trim().is_empty()) {
            if !text.is_empty() {
                text.push_str("\n\n");
            }
            // A body with real tables starts with no white space.
            markup.append(body.markup, text.len(), 0);
            text.push_str(body.text.trim());
        }
        let members = vec![Member { range: 0..text.len(), is_cover: true, ..Member::default() }];
        let mut pages = Pages::default();
        pages.push(Parsed { notes, members, markup, ..text.into() }, job.limits())?;
        Ok(Self { pages, has_attachments: false })
    }

    pub fn attach(&mut self, name: &str, attached: Result<Attached, Unreadable>, job: &Job) -> Result<(), Unreadable> {
        self.has_attachments = true;
        let name = name.replace(char::is_control, " ");
        let place = format!("attachment {name}: ");
        let placed = |message: &str| format!("{place}{}", message.trim_start_matches(&place));
        let mut parsed = match attached.map_err(|error| Unreadable::new(error.kind, placed(&error.message)))? {
            Attached::Read(parsed) => parsed.with_members(),
            Attached::PassedOver(reason) => {
                let mut mention = Parsed::from(format!("Attachment: {name} (not read)"));
                mention.pass_over(PassedOver::new(format!("attachment {name}"), reason));
                return self.pages.push(mention, job.limits());
            }
        };
        let title = format!("Attachment: {name}\n");
        let shift = |range: &mut std::ops::Range<usize>| *range = range.start + title.len()..range.end + title.len();
        parsed.page_starts.iter_mut().for_each(|start| *start += title.chars().count());
        parsed.words.iter_mut().for_each(|word| shift(&mut word.range));
        parsed.markup.tables.iter_mut().flat_map(|table| &mut table.cells).for_each(|cell| shift(&mut cell.range));
        let mut no_documents = Vec::new();
        for member in &mut parsed.members {
            shift(&mut member.range);
            // The files of an attached archive are attachments like any other.
            if let (Some(entry), Some(error)) = (member.entry.take(), member.error.take()) {
                if !is_no_document(&entry, "") {
                    return Err(Unreadable::new(error.kind, placed(&format!("{entry}: {error}"))));
                }
                no_documents.push(PassedOver::new(entry, Reason::NoDocument));
            }
        }
        no_documents.into_iter().for_each(|part| parsed.pass_over(part));
        parsed.text.insert_str(0, &title);
        parsed.within(&format!("attachment {name}"));
        self.pages.push(parsed, job.limits())
    }

    pub fn finish(self) -> Parsed {
        match self.has_attachments {
            true => self.pages.parsed,
            false => Parsed { page_starts: Vec::new(), ..self.pages.parsed },
        }
    }
}

fn read(message: &Message, job: &mut Job) -> Result<Parsed, Unreadable> {
    job.nested(|job| read_parts(message, job))
}

fn read_parts(message: &Message, job: &mut Job) -> Result<Parsed, Unreadable> {
    if is_cut_off(message) {
        return Err(Unreadable::damaged("the e-mail is damaged or cut off: its last part has no end; get a new copy"));
    }
    if message.parts.iter().any(|part| part.is_encoding_problem) {
        return Err(Unreadable::damaged(
            "the e-mail is damaged or cut off: one of its parts cannot be decoded; get a new copy",
        ));
    }
    if message.is_content_type("multipart", "encrypted") || is_smime(message) {
        return Err(Unreadable::encrypted(
            "the e-mail is encrypted or wrapped in S/MIME; save a decrypted copy, or its attachments",
        ));
    }
    // The HTML alternative keeps tables, and the plain one is often only a stub.
    let (files, bodies): (Vec<_>, Vec<_>) = message.html_bodies().partition(|part| is_mislabelled(part, message));
    let bodies = bodies.into_iter().filter_map(|part| text_part(part, message, job)).collect::<Result<_, _>>()?;
    let mut letter = Letter::new(headers(message), bodies, job)?;
    let is_new = |part: &&MessagePart| message.attachments().all(|other| other.offset_body != part.offset_body);
    for part in files.into_iter().filter(is_new).chain(message.attachments()) {
        let name = part.attachment_name().unwrap_or("unnamed");
        let attached = attachment(part, name, message, job);
        letter.attach(name, attached, job)?;
    }
    Ok(letter.finish())
}

/// Whether the line that closes its parts is missing, so that more of them may have followed.
fn is_cut_off(message: &Message) -> bool {
    let boundary =
        message.content_type().filter(|own| own.ctype() == "multipart").and_then(|own| own.attribute("boundary"));
    let Some(end) = boundary.map(|boundary| format!("--{boundary}--")) else { return false };
    !message.raw_message.rsplit(|&byte| byte == b'\n').any(|line| line.starts_with(end.as_bytes()))
}

fn is_smime(message: &Message) -> bool {
    ["pkcs7-mime", "x-pkcs7-mime"].iter().any(|subtype| message.is_content_type("application", subtype))
}

fn headers(message: &Message) -> String {
    let person = |address: &Addr| match (address.name(), address.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    };
    let people = [("From", message.from()), ("To", message.to()), ("Cc", message.cc())]
        .map(|(name, list)| (name, list.map(|list| list.iter().map(person).collect::<Vec<_>>().join(", "))));
    let others = [("Date", message.header_raw("Date")), ("Subject", message.subject())];
    let all = people.into_iter().chain(others.map(|(name, value)| (name, value.map(String::from))));
    all.filter_map(|(name, value)| Some(format!("{name}: {}", value?.trim()))).collect::<Vec<_>>().join("\n")
}

/// A part's bytes before the mail parser read them as text.
fn sent_bytes<'a>(part: &MessagePart, message: &'a Message) -> Cow<'a, [u8]> {
    let raw = message.raw_message.get(part.offset_body as usize..part.offset_end as usize).unwrap_or_default();
    match part.encoding {
        Encoding::Base64 => base64_decode(raw).unwrap_or_default().into(),
        Encoding::QuotedPrintable => quoted_printable_decode(raw).unwrap_or_default().into(),
        Encoding::None => raw.into(),
    }
}

/// Whether a part that its sender calls text is a file of another format.
fn is_mislabelled(part: &MessagePart, message: &Message) -> bool {
    let name = part.attachment_name().unwrap_or_default();
    match Format::detect(name, &sent_bytes(part, message)) {
        _ if !part.is_text() => false,
        Ok(Format::Html | Format::Mail) => !part.is_text_html() && !name.is_empty(),
        Ok(format) => !matches!(format, Format::Text | Format::Mailbox),
        Err(_) => !["", "txt", "csv", "tsv", "xml", "json", "ics", "vcf", "htm", "html"]
            .contains(&format::extension(name).as_str()),
    }
}

/// `None` unless the part is text.
fn text_part(part: &MessagePart, message: &Message, job: &Job) -> Option<Result<Parsed, Unreadable>> {
    let (PartType::Text(text) | PartType::Html(text)) = &part.body else { return None };
    // The mail parser takes a part that names no charset for UTF-8.
    let is_garbled = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    let again = is_garbled(text).then(|| html::decode(&sent_bytes(part, message), job.options.encoding()).ok());
    let text = again.as_ref().and_then(Option::as_deref).unwrap_or(text);
    let parsed = if part.is_text_html() {
        html::parse(text, job.limits())
    } else {
        let says = |name, value| {
            part.content_type().and_then(|own| own.attribute(name)).is_some_and(|own| own.eq_ignore_ascii_case(value))
        };
        let joined = says("format", "flowed").then(|| unflowed(text, says("delsp", "yes")));
        format::plain_text(joined.as_deref().unwrap_or(text).as_bytes(), job.options)
    };
    Some(parsed.map(|mut parsed| {
        let remedy =
            "characters that are not in the e-mail's charset appear as \u{fffd}; name its encoding with --encoding";
        parsed.notes.extend(is_garbled(text).then(|| remedy.into()));
        parsed
    }))
}

/// Joins the lines that the sender's program wrapped, after RFC 3676: each ends in a space.
fn unflowed(text: &str, deletes_space: bool) -> String {
    let mut joined = String::new();
    // The depth of quotation of a line that goes on.
    let mut open = None;
    for line in text.lines() {
        let content = line.trim_start_matches('>');
        let depth = line.len() - content.len();
        let content = content.strip_prefix(' ').unwrap_or(content);
        if open != Some(depth) {
            joined.extend(open.map(|_| '\n'));
            joined.push_str(&line[..depth]);
            joined.extend((depth > 0).then_some(' '));
        }
        let goes_on = content.ends_with(' ') && content != "-- ";
        joined.push_str(&content[..content.len() - usize::from(goes_on && deletes_space)]);
        joined.extend((!goes_on).then_some('\n'));
        open = goes_on.then_some(depth);
    }
    joined
}

#[expect(clippy::large_enum_variant, reason = "it is returned and unpacked at once, and never stored")]
pub(super) enum Attached {
    Read(Parsed),
    PassedOver(Reason),
}

fn attachment(part: &MessagePart, name: &str, message: &Message, job: &mut Job) -> Result<Attached, Unreadable> {
    if let PartType::Message(message) = &part.body {
        return read(message, job).map(Attached::Read);
    }
    if is_mislabelled(part, message) {
        return Attached::file(name, &sent_bytes(part, message), "", false, job);
    }
    if let Some(parsed) = text_part(part, message, job) {
        return parsed.map(Attached::Read);
    }
    let is_attached = part.content_disposition().is_some_and(|disposition| disposition.is_attachment());
    let media_type = part.content_type().map(|own| format!("{}/{}", own.ctype(), own.subtype().unwrap_or_default()));
    Attached::file(
        name,
        part.contents(),
        &media_type.unwrap_or_default(),
        !is_attached && part.content_id().is_some(),
        job,
    )
}

impl Attached {
    /// A file that cannot be read fails its message, since it may be the invoice, unless it is known to be no document.
    pub fn file(
        name: &str,
        bytes: &[u8],
        media_type: &str,
        is_in_body: bool,
        job: &mut Job,
    ) -> Result<Self, Unreadable> {
        let (format, is_small) = (Format::detect(name, bytes), bytes.len() < LOGO_BYTES);
        let is_decoration = match &format {
            Ok(format) => *format == Format::Image && is_in_body && is_small,
            // A picture in a format that no scanner writes, such as GIF, must be large and attached to be a document.
            Err(_) => (media_type.starts_with("image/") || bytes.starts_with(b"GIF8")) && (is_in_body || is_small),
        };
        if is_decoration || (bytes.is_empty() && !name.contains('.')) {
            return Ok(Self::PassedOver(Reason::NoDocument));
        }
        match format.and_then(|format| job.parse(format, bytes.into())) {
            Err(_) if is_no_document(name, media_type) => Ok(Self::PassedOver(Reason::NoDocument)),
            outcome => outcome.map(Self::Read),
        }
    }
}

fn is_no_document(name: &str, media_type: &str) -> bool {
    let extension = format::extension(name);
    NO_DOCUMENTS.split(' ').any(|own| own == extension) || NO_DOCUMENT_TYPES.iter().any(|own| media_type.contains(own))
}
