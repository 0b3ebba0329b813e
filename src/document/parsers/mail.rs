//! E-mail as one document: its main headers, its body, then each attachment.

use mail_parser::{Addr, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{Format, Job, Pages, Parsed, check_nesting, format, html};

/// Messages inside messages.
const MAX_DEPTH: usize = 16;
/// A picture in the body that is smaller than this is taken for a logo or an icon.
const LOGO_BYTES: usize = 20_000;

pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, String> {
    let decoded = encoding_rs::Encoding::for_bom(bytes).and_then(|_| crate::text::decode(bytes).ok());
    let bytes = decoded.as_ref().map_or(bytes, String::as_bytes).trim_ascii_start();
    let with_line_feeds = |&byte| if byte == b'\r' { b'\n' } else { byte };
    let bytes = if bytes.contains(&b'\n') { bytes } else { &bytes.iter().map(with_line_feeds).collect::<Vec<u8>>() };
    let message = MessageParser::default().parse(bytes).filter(|message| !message.headers().is_empty());
    read(&message.ok_or("it is not an e-mail: it has no headers; save the message as .eml")?, job)
}

fn read(message: &Message, job: &mut Job) -> Result<Parsed, String> {
    job.depth += 1;
    check_nesting(job.depth, MAX_DEPTH)?;
    if message.parts.iter().any(|part| part.is_encoding_problem) {
        return Err("the e-mail is damaged or cut off: one of its parts cannot be decoded; get a new copy".into());
    }
    if message.is_content_type("multipart", "encrypted") || is_smime(message) {
        return Err("the e-mail is encrypted or wrapped in S/MIME; save a decrypted copy, or its attachments".into());
    }
    let mut blocks = vec![headers(message)];
    // The HTML alternative keeps tables, and the plain one is often only a stub.
    for part in message.html_bodies() {
        blocks.extend(text_part(part, job).transpose()?.map(|body| body.text.trim().to_owned()));
    }
    blocks.retain(|block| !block.is_empty());
    let mut pages = Pages::default();
    pages.push(blocks.join("\n\n").into(), job.limits())?;
    for part in message.attachments() {
        let name = part.attachment_name().unwrap_or("unnamed").replace(char::is_control, " ");
        let place = format!("attachment {name}: ");
        let placed = |message: &str| format!("{place}{}", message.trim_start_matches(&place));
        match attachment(part, &name, job).map_err(|message| placed(&message))? {
            Attachment::Read(mut parsed) => {
                let title = format!("Attachment: {name}\n");
                parsed.page_starts.iter_mut().for_each(|start| *start += title.chars().count());
                for word in &mut parsed.words {
                    word.range = word.range.start + title.len()..word.range.end + title.len();
                }
                parsed.text.insert_str(0, &title);
                parsed.notes.iter_mut().for_each(|note| *note = placed(note));
                pages.push(parsed, job.limits())?;
            }
            Attachment::LeftOut(reason) => {
                let notes = vec![format!("attachment {name} was not read: {reason}")];
                pages.push(Parsed { notes, ..format!("Attachment: {name} (not read)").into() }, job.limits())?;
            }
        }
    }
    job.depth -= 1;
    if message.attachments.is_empty() {
        pages.parsed.page_starts.clear();
    }
    Ok(pages.parsed)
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

/// `None` unless the part is text, which the mail parser has decoded already.
fn text_part(part: &MessagePart, job: &Job) -> Option<Result<Parsed, String>> {
    match &part.body {
        PartType::Text(text) => Some(format::plain_text(text.as_bytes(), job.limits())),
        PartType::Html(text) => Some(html::parse(text, job.limits())),
        _ => None,
    }
}

enum Attachment {
    Read(Parsed),
    LeftOut(String),
}

/// A format that we do not read is left out with a note. One that we do read and cannot fails the message, since it
/// may well be the invoice.
fn attachment(part: &MessagePart, name: &str, job: &mut Job) -> Result<Attachment, String> {
    if let PartType::Message(message) = &part.body {
        return read(message, job).map(Attachment::Read);
    }
    if let Some(parsed) = text_part(part, job) {
        return parsed.map(Attachment::Read);
    }
    let bytes = part.contents();
    let is_attached = part.content_disposition().is_some_and(|disposition| disposition.is_attachment());
    let is_in_body = !is_attached && part.content_id().is_some();
    let must_be_read = ["pdf", "docx", "docm", "eml"].contains(&format::extension(name).as_str())
        || part.is_content_type("application", "pdf");
    let outcome = match Format::detect(name, bytes) {
        Ok(Format::Image) if is_in_body && bytes.len() < LOGO_BYTES => Err("it is a small picture in the body".into()),
        Ok(format) if format == Format::Text || (format == Format::Image && is_in_body) => {
            job.parse(format, bytes.into())
        }
        Ok(format) => Ok(job.parse(format, bytes.into())?),
        Err(message) if must_be_read => return Err(message),
        Err(message) => Err(message),
    };
    Ok(outcome.map_or_else(Attachment::LeftOut, Attachment::Read))
}
