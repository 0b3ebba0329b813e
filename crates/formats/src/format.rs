//! Tells a file's format, and hands it to the parser.

use std::path::Path;

use encoding_rs::Encoding;
use rightshape_page::PlacedWord;
use rightshape_page::grids::Markup;
use serde::{Deserialize, Serialize};

use super::Limits;
use super::guard::Clock;
use super::limits::{check_pages, too_large};
use super::scans::Engine;
use super::structure::{Member, PassedOver, Sheet};
use crate::Unreadable;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Options {
    pub limits: Limits,
    pub ocr: Engine,
    pub ocr_language: Option<String>,
    /// The name of the encoding of text that is not Unicode.
    pub encoding: Option<String>,
    /// Draw this page, and read nothing.
    pub draws: Option<Sheet>,
}

impl Options {
    pub fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }
}

/// The part of a document that a parser gives.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Parsed {
    pub text: String,
    pub page_starts: Vec<usize>,
    pub notes: Vec<String>,
    pub passed_over: Vec<PassedOver>,
    /// Part of it could not be read, for a cause that a later run may not have.
    pub has_gap: bool,
    pub words: Vec<PlacedWord>,
    pub markup: Markup,
    /// Empty for a file that is one document, and no e-invoice.
    pub members: Vec<Member>,
    pub sheets: Vec<Sheet>,
    /// The page that was to be drawn, as a JPEG.
    pub picture: Option<Vec<u8>>,
    /// The OCR engine that read its scans.
    pub ocr: Option<String>,
    /// It holds a scan, and nothing was read: parse it again, once an engine is chosen.
    pub needs_ocr: bool,
}

impl From<String> for Parsed {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub enum Format {
    Text,
    Html,
    Mail,
    Mailbox,
    /// DOC, XLS or Outlook's MSG.
    Compound,
    Rtf,
    Pdf,
    /// DOCX, XLSX, PPTX, ODT, ODS or an archive.
    Zip,
    Image,
    Heic,
    EInvoice,
}

const SUPPORTED: &str = "save it as PDF, DOCX, XLSX, PPTX, HTML, EML, text, PNG, JPEG or TIFF";
/// Office's older container. It also wraps a DOCX that has a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
const IMAGE_SIGNATURES: [&[u8]; 4] = [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*"];
const HEIC_BRANDS: [&[u8]; 6] = [b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis", b"ftypmif1"];
const E_INVOICE_MARKS: [&str; 4] =
    ["CrossIndustryInvoice", "CrossIndustryDocument", "xsd:Invoice-2", "xsd:CreditNote-2"];
/// A whole office file as one XML file, with its hidden text as plain as the rest.
const OFFICE_XML_MARKS: [&[u8]; 3] =
    [b"<?mso-application", b"schemas-microsoft-com:office:spreadsheet", b"<office:document"];
/// A licence may stand in a comment before the root.
const XML_HEAD_BYTES: usize = 64 << 10;

pub fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Format {
    /// The bytes decide where they can, since names are often wrong.
    pub fn detect(name: &str, bytes: &[u8]) -> Result<Self, Unreadable> {
        if bytes.is_empty() {
            return Err(Unreadable::damaged("the file is empty; check that it was saved or copied in full"));
        }
        let extension = extension(name);
        let head = &bytes[..bytes.len().min(1024)];
        let holds = |mark: &[u8]| head.windows(mark.len()).any(|window| window.eq_ignore_ascii_case(mark));
        let start = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
        let unsupported =
            |kind: &str| Err(Unreadable::unsupported(format!("unsupported format ({kind}); {SUPPORTED}")));
        let damaged = |kind: &str| {
            Err(Unreadable::damaged(format!("the file is damaged, or is not {kind} as its name says; get a new copy")))
        };
        match extension.as_str() {
            _ if start.starts_with(b"%PDF-") => Ok(Self::Pdf),
            _ if IMAGE_SIGNATURES.iter().any(|signature| head.starts_with(signature)) => Ok(Self::Image),
            _ if HEIC_BRANDS.iter().any(|brand| head.get(4..12) == Some(brand)) => Ok(Self::Heic),
            "epub" | "pages" | "numbers" | "key" => unsupported(&format!(".{extension}")),
            _ if head.starts_with(COMPOUND_FILE) => Ok(Self::Compound),
            _ if head.starts_with(b"PK\x03\x04") => Ok(Self::Zip),
            _ if start.starts_with(b"{\\rtf") => Ok(Self::Rtf),
            "pdf" if holds(b"%PDF-") => Ok(Self::Pdf),
            "pdf" => damaged("a PDF"),
            "docx" | "docm" => damaged("a DOCX"),
            "xlsx" | "xlsm" => damaged("an XLSX"),
            "pptx" | "pptm" => damaged("a PPTX"),
            "odt" | "ods" => damaged("an OpenDocument file"),
            "zip" => damaged("a ZIP archive with files in it"),
            "heic" | "heif" => damaged("a HEIC image"),
            "mbox" | "mbx" => Ok(Self::Mailbox),
            "png" | "jpg" | "jpeg" | "tif" | "tiff" => damaged("a PNG, JPEG or TIFF image"),
            "html" | "htm" | "xhtml" => Ok(Self::Html),
            "eml" | "mht" | "mhtml" => Ok(Self::Mail),
            _ if head.contains(&0) && encoding_rs::Encoding::for_bom(head).is_none() => unsupported("binary data"),
            "txt" | "md" | "markdown" => Ok(Self::Text),
            _ if start.starts_with(b"<") && (holds(b"<!doctype html") || holds(b"<html")) => Ok(Self::Html),
            // Web applications export their tables and letters so.
            "xls" | "doc" if start.starts_with(b"<") && !start.starts_with(b"<?xml") => Ok(Self::Html),
            _ if OFFICE_XML_MARKS.iter().any(|mark| start.starts_with(b"<") && holds(mark)) => {
                unsupported("office XML")
            }
            _ if is_e_invoice(bytes) => Ok(Self::EInvoice),
            _ if start.starts_with(b"From ")
                && start.splitn(2, |&byte| byte == b'\n').nth(1).is_some_and(starts_with_header) =>
            {
                Ok(Self::Mailbox)
            }
            _ if starts_as_mail(bytes) => Ok(Self::Mail),
            _ => Ok(Self::Text),
        }
    }

    #[cfg(feature = "parsers")]
    pub fn parse(self, bytes: Vec<u8>, options: &Options, clock: &Clock) -> Result<Parsed, Unreadable> {
        super::parsers::parse(self, bytes, options, clock)
    }

    #[cfg(not(feature = "parsers"))]
    pub fn parse(self, _: Vec<u8>, _: &Options, _: &Clock) -> Result<Parsed, Unreadable> {
        Err(Unreadable::unsupported(
            "this build reads only text and rows; build rightshape with its `documents` feature",
        ))
    }
}

fn is_e_invoice(bytes: &[u8]) -> bool {
    let head = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(XML_HEAD_BYTES)]).0;
    head.trim_start().starts_with('<') && E_INVOICE_MARKS.iter().any(|mark| head.contains(mark))
}

fn starts_with_header(text: &[u8]) -> bool {
    let name = text.split(|&byte| byte == b':').next().unwrap_or_default();
    (2..text.len()).contains(&name.len()) && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// A block of headers with one that only mail software writes.
fn starts_as_mail(bytes: &[u8]) -> bool {
    let mut headers = bytes.split(|&byte| byte == b'\n').take(500).take_while(|line| {
        let name = line.split(|&byte| byte == b':').next().unwrap_or_default();
        line.starts_with(b" ") || line.starts_with(b"\t") || (name.len() < line.len() && !name.contains(&b' '))
    });
    let is_named =
        |line: &[u8], name: &str| line.get(..name.len()).is_some_and(|s| s.eq_ignore_ascii_case(name.as_bytes()));
    headers.any(|line| is_named(line, "mime-version:") || is_named(line, "message-id:"))
}

/// A form feed starts a page, as in the output of line printers and `pdftotext`.
pub fn plain_text(bytes: &[u8], options: &Options) -> Result<Parsed, Unreadable> {
    let limits = &options.limits;
    if bytes.len() > limits.text_bytes {
        return Err(too_large("the text", limits.text_bytes as u64));
    }
    let text = rightshape_base::text::decode_document(bytes, options.encoding())?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut page_starts = Vec::new();
    if text.trim_end().contains('\x0c') {
        let feeds = text.trim_end().chars().zip(1..).filter(|&(character, _)| character == '\x0c');
        page_starts = [0].into_iter().chain(feeds.map(|(_, next)| next)).collect();
    }
    check_pages(page_starts.len(), limits)?;
    Ok(Parsed { text, page_starts, ..Parsed::default() })
}
