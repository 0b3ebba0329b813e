//! PDF: the checks of the file as a whole, and then its pages.

use hayro::hayro_syntax::object::{self, Array, Dict, Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{Filter, LoadPdfError, Pdf};

use super::super::structure::{EInvoice, Member, PassedOver, Reason};
use super::pdf_page::{self, Caches};
use super::{Job, Pages, Parsed, check_pages, e_invoice, forms};
use crate::Unreadable;

const XFA: &str = "it is an XFA form, whose fields only Adobe Reader draws; print it to a new PDF there";
const LOST_CONTENT: &str =
    "the PDF is damaged: the page's content cannot be decoded; get a new copy, or print it to a new PDF";

pub(super) fn parse(bytes: Vec<u8>, job: &mut Job) -> Result<Parsed, Unreadable> {
    // The parser recovers what it can from a broken file, which would lose pages silently.
    let last = |mark: &[u8]| bytes.windows(mark.len()).rposition(|window| window == mark);
    if last(b"%%EOF").is_none_or(|end| Some(end) < last(b" obj")) {
        return Err(Unreadable::damaged("the PDF is cut off: its end is missing; download or copy it again"));
    }
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Unreadable::encrypted("the PDF is encrypted; save a copy without the password"),
        LoadPdfError::Invalid => Unreadable::damaged("the PDF is damaged; get a new copy, or print it to a new PDF"),
    })?;
    check_pages(pdf.pages().len(), job.limits())?;
    let root = pdf.xref().get::<Dict>(pdf.xref().root_id()).unwrap_or_default();
    let declared = root.get::<Dict>("Pages").and_then(|tree| tree.get::<usize>("Count")).unwrap_or(0);
    if declared > pdf.pages().len() {
        return Err(Unreadable::damaged(format!(
            "the PDF is damaged: {} of its {declared} pages were found; get a new copy",
            pdf.pages().len()
        )));
    }

    let form = root.get::<Dict>("AcroForm").unwrap_or_default();
    let redraws = form.get("NeedAppearances").unwrap_or(false);
    let is_xfa = form.contains_key("XFA");
    if is_xfa && root.get("NeedsRendering").unwrap_or(false) {
        return Err(Unreadable::unsupported(XFA));
    }

    let mut caches = Caches::new();
    let mut pages = Pages::default();
    for (page, number) in pdf.pages().iter().zip(1..) {
        let place = format!("page {number}");
        if has_lost_content(page) {
            return Err(Unreadable::damaged(LOST_CONTENT).within(&place));
        }
        let parsed = pdf_page::read(page, number - 1, redraws, &mut caches, job);
        let mut parsed = parsed.map_err(|error| error.within(&place))?;
        parsed.notes = parsed.notes.iter().map(|note| format!("{place}: {note}")).collect();
        pages.push(parsed, job.limits())?;
    }
    // Its pages are then only a notice for other viewers.
    if is_xfa && form.get::<Array>("Fields").is_none_or(|fields| fields.raw_iter().next().is_none()) {
        return Err(Unreadable::unsupported(XFA));
    }
    let (invoice, other_files) = embedded_invoice(&root);
    for name in other_files {
        pages.parsed.pass_over(PassedOver::new(name, Reason::Embedded));
    }
    let range = 0..pages.parsed.text.len();
    pages.parsed.members.extend(invoice.map(|invoice| Member { range, e_invoice: Some(invoice), ..Member::default() }));
    Ok(pages.parsed)
}

fn has_lost_content(page: &Page) -> bool {
    match page.raw().get::<Object>("Contents") {
        Some(Object::Array(parts)) => {
            let is_sound = |part: &Stream| part.decoded_data().is_ok_and(|data| is_intact(part, &data));
            parts.iter::<Stream>().filter(is_sound).count() < parts.raw_iter().count()
        }
        Some(Object::Stream(stream)) => !page.page_stream().is_some_and(|data| is_intact(&stream, data)),
        _ => page.raw().get_ref("Contents").is_some(),
    }
}

/// The parser returns the start of a broken zlib stream as if it were all, so compare the stream's Adler-32 sum.
fn is_intact(stream: &Stream, decoded: &[u8]) -> bool {
    const MODULUS: u64 = 65_521;
    let packed = stream.raw_data();
    if stream.filters()[..] != [Filter::FlateDecode] || stream.dict().contains_key("DecodeParms") || packed.len() < 8 {
        return true;
    }
    let (low, high) = decoded.chunks(1 << 20).fold((1, 0), |sums, chunk| {
        let add = |(low, high): (u64, u64), &byte| (low + u64::from(byte), high + low + u64::from(byte));
        let (low, high) = chunk.iter().fold(sums, add);
        (low % MODULUS, high % MODULUS)
    });
    // Line ends or padding may follow it.
    packed.windows(4).rev().take(32).any(|window| window == ((high << 16 | low) as u32).to_be_bytes())
}

/// The invoice among the embedded files, and the names of the others.
fn embedded_invoice(root: &Dict) -> (Option<EInvoice>, Vec<String>) {
    const MAX_NODES: usize = 256;
    let mut nodes: Vec<Dict> =
        root.get::<Dict>("Names").and_then(|names| names.get("EmbeddedFiles")).into_iter().collect();
    let mut files: Vec<Dict> = Vec::new();
    let as_dictionary = |object| if let Object::Dict(dictionary) = object { Some(dictionary) } else { None };
    for _ in 0..MAX_NODES {
        let Some(node) = nodes.pop() else { break };
        nodes.extend(node.get::<Array>("Kids").iter().flat_map(Array::iter::<Dict>));
        files.extend(node.get::<Array>("Names").iter().flat_map(Array::iter::<Object>).filter_map(as_dictionary));
    }
    let name_of = |file: &Dict| {
        let name = file.get::<object::String>("UF").or_else(|| file.get("F"));
        name.map_or("a file with no name".into(), |name| forms::text_string(&name))
    };
    let invoice = |file: &Dict| {
        let stream =
            file.get::<Dict>("EF").and_then(|streams| streams.get::<Stream>("F").or_else(|| streams.get("UF")))?;
        name_of(file).to_lowercase().ends_with(".xml").then(|| e_invoice::embedded(&stream.decoded_data().ok()?))?
    };
    let (index, invoice) = files.iter().enumerate().find_map(|(index, file)| Some((index, invoice(file)?))).unzip();
    let others = files.iter().enumerate().filter(|(own, _)| Some(*own) != index);
    (invoice, others.map(|(_, file)| name_of(file)).collect())
}
