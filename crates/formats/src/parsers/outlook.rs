//! Outlook's `.msg`, after [MS-OXMSG], read as any other e-mail.

use std::collections::HashMap;

use encoding_rs::{Encoding, UTF_8, UTF_16LE, WINDOWS_1252};
use mail_parser::MessageParser;

use super::archive::damaged;
use super::compound::{Compound, stream};
use super::mail::{Attached, Letter};
use super::{Format, Job, Parsed, format, html, rtf};
use crate::Unreadable;
use crate::structure::Reason;

/// How the name of each stream that holds a property starts.
pub(super) const PROPERTY: &str = "__substg1.0_";
const MESSAGE_CLASS: u16 = 0x001a;
const SUBJECT: u16 = 0x0037;
const SUBMIT_TIME: u16 = 0x0039;
const TRANSPORT_HEADERS: u16 = 0x007d;
const RECIPIENT_TYPE: u16 = 0x0c15;
const SENDER_NAME: u16 = 0x0c1a;
/// Each address as the internet knows it, and then as the server does.
const SENDER_ADDRESSES: [u16; 2] = [0x5d01, 0x0c1f];
const RECIPIENT_ADDRESSES: [u16; 2] = [0x39fe, 0x3003];
const BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const DISPLAY_NAME: u16 = 0x3001;
const ATTACHED_DATA: u16 = 0x3701;
/// The long name, the short one, and the one that is shown.
const ATTACHED_NAMES: [u16; 3] = [0x3707, 0x3704, DISPLAY_NAME];
const ATTACHED_TYPE: u16 = 0x370e;
const CONTENT_ID: u16 = 0x3712;
const INTERNET_CODE_PAGE: u16 = 0x3fde;
const MESSAGE_CODE_PAGE: u16 = 0x3ffd;
/// Seconds from 1601, where Windows counts from, to 1970.
const WINDOWS_EPOCH: i64 = 11_644_473_600;
/// Compressed RTF starts with its two sizes, its method and a checksum.
const RTF_HEADER_BYTES: usize = 16;

/// A message, a recipient or an attachment.
struct Object {
    path: String,
    /// The properties of a fixed size.
    numbers: HashMap<u16, u64>,
    /// That of text which is not Unicode.
    encoding: &'static Encoding,
}

impl Object {
    fn open(file: &mut Compound, path: String, header_bytes: usize, job: &mut Job) -> Result<Self, Unreadable> {
        let table = stream(file, &format!("{path}/__properties_version1.0"), job)?.unwrap_or_default();
        let entry = |entry: &[u8]| {
            Some((u16::from_le_bytes(*entry[2..].first_chunk()?), u64::from_le_bytes(*entry.last_chunk()?)))
        };
        let numbers = table.get(header_bytes..).unwrap_or_default().chunks_exact(16).filter_map(entry).collect();
        Ok(Self { path, numbers, encoding: job.options.encoding().unwrap_or(WINDOWS_1252) })
    }

    /// Its recipients or its attachments.
    fn parts(&self, file: &mut Compound, prefix: &str, job: &mut Job) -> Result<Vec<Self>, Unreadable> {
        let entries = file.read_storage(format!("{}/", self.path)).map_err(damaged)?;
        let mut names: Vec<_> =
            entries.map(|entry| entry.name().to_owned()).filter(|name| name.starts_with(prefix)).collect();
        names.sort();
        let open =
            |name| Ok(Self { encoding: self.encoding, ..Self::open(file, format!("{}/{name}", self.path), 8, job)? });
        names.into_iter().map(open).collect()
    }

    fn code_page(&self, id: u16) -> Option<&'static Encoding> {
        codepage::to_encoding(*self.numbers.get(&id)? as u16)
    }

    fn name_of(&self, id: u16, kind: &str) -> String {
        format!("{}/{PROPERTY}{id:04X}{kind}", self.path)
    }

    fn bytes(&self, file: &mut Compound, id: u16, job: &mut Job) -> Result<Option<Vec<u8>>, Unreadable> {
        stream(file, &self.name_of(id, "0102"), job)
    }

    /// The first of `ids` that has any text, or else nothing.
    fn text(&self, file: &mut Compound, ids: &[u16], job: &mut Job) -> Result<String, Unreadable> {
        for (id, (kind, encoding)) in
            ids.iter().flat_map(|id| [("001F", UTF_16LE), ("001E", self.encoding)].map(|own| (id, own)))
        {
            let bytes = stream(file, &self.name_of(*id, kind), job)?.unwrap_or_default();
            let text = encoding.decode_without_bom_handling(&bytes).0;
            let text = text.trim_matches(|character: char| character == '\0' || character.is_whitespace());
            if !text.is_empty() {
                return Ok(text.into());
            }
        }
        Ok(String::new())
    }

    fn person(&self, file: &mut Compound, name: u16, addresses: [u16; 2], job: &mut Job) -> Result<String, Unreadable> {
        let (name, address) = (self.text(file, &[name], job)?, self.text(file, &addresses, job)?);
        Ok(match (name.as_str(), address.contains('@')) {
            ("", _) => address,
            (_, true) if name != address => format!("{name} <{address}>"),
            _ => name,
        })
    }
}

/// The message at `path`, which is empty for the file's own.
pub(super) fn read(file: &mut Compound, path: &str, job: &mut Job) -> Result<Parsed, Unreadable> {
    job.nested(|job| {
        let mut message = Object::open(file, path.into(), if path.is_empty() { 32 } else { 24 }, job)?;
        // Outlook never keeps such text as UTF-8, even if the mail came so.
        let declared = [MESSAGE_CODE_PAGE, INTERNET_CODE_PAGE].into_iter().filter_map(|id| message.code_page(id));
        message.encoding = declared.into_iter().find(|own| *own != UTF_8).unwrap_or(message.encoding);
        if message.text(file, &[MESSAGE_CLASS], job)?.eq_ignore_ascii_case("IPM.Note.SMIME") {
            return Err(Unreadable::encrypted(
                "the e-mail is encrypted or wrapped in S/MIME; save a decrypted copy, or its attachments",
            ));
        }
        let mut letter = Letter::new(headers(file, &message, job)?, vec![body(file, &message, job)?], job)?;
        for attachment in message.parts(file, "__attach_version1.0_", job)? {
            let name = attachment.text(file, &ATTACHED_NAMES, job)?;
            let name = if name.is_empty() { "unnamed" } else { &name };
            let attached = attached(file, &attachment, name, job);
            letter.attach(name, attached, job)?;
        }
        Ok(letter.finish())
    })
}

fn headers(file: &mut Compound, message: &Object, job: &mut Job) -> Result<String, Unreadable> {
    let (mut to, mut copies) = (Vec::new(), Vec::new());
    for recipient in message.parts(file, "__recip_version1.0_", job)? {
        let person = recipient.person(file, DISPLAY_NAME, RECIPIENT_ADDRESSES, job)?;
        match recipient.numbers.get(&RECIPIENT_TYPE).map(|kind| kind & 0xf) {
            Some(2) => copies.push(person),
            Some(3) => {}
            _ => to.push(person),
        }
    }
    let as_sent = message.text(file, &[TRANSPORT_HEADERS], job)? + "\n\n";
    let as_sent = MessageParser::default().parse_headers(&as_sent);
    let seconds = message.numbers.get(&SUBMIT_TIME).map(|ticks| (ticks / 10_000_000) as i64 - WINDOWS_EPOCH);
    let submitted = || Some(jiff::Timestamp::from_second(seconds?).ok()?.to_string());
    let date = as_sent.as_ref().and_then(|own| Some(own.header_raw("Date")?.trim().to_owned())).or_else(submitted);
    let headers = [
        ("From", message.person(file, SENDER_NAME, SENDER_ADDRESSES, job)?),
        ("To", to.join(", ")),
        ("Cc", copies.join(", ")),
        ("Date", date.unwrap_or_default()),
        ("Subject", message.text(file, &[SUBJECT], job)?),
    ];
    let lines = headers.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}"));
    Ok(lines.collect::<Vec<_>>().join("\n"))
}

/// The richest of the three forms that a body may have, since only HTML and RTF say what is hidden or struck out.
fn body(file: &mut Compound, message: &Object, job: &mut Job) -> Result<Parsed, Unreadable> {
    let page = match message.bytes(file, HTML_BODY, job)? {
        Some(bytes) => match message.code_page(INTERNET_CODE_PAGE) {
            Some(encoding) => encoding.decode(&bytes).0.into_owned(),
            None => html::decode(&bytes, Some(message.encoding))?,
        },
        None => message.text(file, &[HTML_BODY], job)?,
    };
    let mut rich = Parsed::default();
    if !page.is_empty() {
        rich = html::parse(page.trim_end_matches('\0'), job.limits())?;
    } else if let Some(packed) = message.bytes(file, RTF_BODY, job)?.filter(|own| own.len() > RTF_HEADER_BYTES) {
        let source = unpacked_rtf(&packed, job)?;
        rich = match rtf::wrapped_html(&source, job.limits())? {
            Some(page) => html::parse(&page, job.limits())?,
            None => rtf::parse(&source, job)?,
        };
    }
    if !rich.text.is_empty() || !rich.notes.is_empty() {
        return Ok(rich);
    }
    format::plain_text(message.text(file, &[BODY], job)?.as_bytes(), job.options)
}

fn unpacked_rtf(packed: &[u8], job: &mut Job) -> Result<Vec<u8>, Unreadable> {
    // Writers disagree on what the size of plain RTF counts, and the crate trusts it.
    if packed[8..].starts_with(b"MELA") {
        return Ok(packed[RTF_HEADER_BYTES..].to_vec());
    }
    // It reserves the size that the header claims, and gives each byte as the character of that number.
    job.count_unpacked(packed[4..].first_chunk().map_or(0, |size| u32::from_le_bytes(*size).into()))?;
    Ok(compressed_rtf::decompress_rtf(packed).map_err(damaged)?.chars().map(|own| own as u8).collect())
}

fn attached(file: &mut Compound, attachment: &Object, name: &str, job: &mut Job) -> Result<Attached, Unreadable> {
    let storage = attachment.name_of(ATTACHED_DATA, "000D");
    if let Ok(mut entries) = file.read_storage(&storage) {
        // Anything but a message is an object that the body shows, such as a pasted picture.
        if !entries.any(|entry| entry.name().starts_with(PROPERTY)) {
            return Ok(Attached::PassedOver(Reason::Embedded));
        }
        return read(file, &storage, job).map(Attached::Read);
    }
    let Some(bytes) = attachment.bytes(file, ATTACHED_DATA, job)? else {
        return Err(Unreadable::unsupported("the message holds only a link to it; save the file itself"));
    };
    let media_type = attachment.text(file, &[ATTACHED_TYPE], job)?.to_lowercase();
    // A signed mail keeps its body and its attachments as they were sent.
    if media_type == "multipart/signed" {
        return job.parse(Format::Mail, bytes).map(Attached::Read);
    }
    let is_in_body = !attachment.text(file, &[CONTENT_ID], job)?.is_empty();
    Attached::file(name, &bytes, &media_type, is_in_body, job)
}
