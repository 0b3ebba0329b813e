//! PDF, page by page: the text that it draws, or OCR where that is missing.

use hayro::hayro_interpret::{Context, InterpreterCache, InterpreterSettings, TransformExt, interpret_page};
use hayro::hayro_syntax::object::{self, Array, Dict, Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{Filter, LoadPdfError, Pdf};
use hayro::kurbo::Rect;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};

use super::super::structure::{EInvoice, Member};
use super::glyphs::Collector;
use super::layout::{self, Word};
use super::{Job, Pages, Parsed, STRUCK_OUT, check_pages, e_invoice, forms, ocr};
use crate::Unreadable;

const XFA: &str = "it is an XFA form, whose fields only Adobe Reader draws; print it to a new PDF there";
const OCR_DOTS_PER_POINT: f32 = 300.0 / 72.0;
/// The longer side of A3 at 300 dpi. Photos often come as pages of a point a pixel.
const OCR_MAX_DOTS: f32 = 5000.0;
/// A page that is mostly picture, and has fewer characters than this outside its margins, is a scan with a stamp or a heading.
const STAMP_CHARACTERS: usize = 300;
/// With more segments than this and no text, a page may hold text that was turned into outlines.
const OUTLINE_SEGMENTS: usize = 200;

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

    let (cache, render_cache) = (InterpreterCache::new(), RenderCache::new());
    let mut pages = Pages::default();
    for (page, number) in pdf.pages().iter().zip(1..) {
        let place = format!("page {number}");
        let mut parsed = read_page(page, redraws, &cache, &render_cache, job).map_err(|error| error.within(&place))?;
        parsed.notes = parsed.notes.iter().map(|note| format!("{place}: {note}")).collect();
        pages.push(parsed, job.limits())?;
    }
    // Its pages are then only a notice for other viewers.
    if is_xfa && form.get::<Array>("Fields").is_none_or(|fields| fields.raw_iter().next().is_none()) {
        return Err(Unreadable::unsupported(XFA));
    }
    let (invoice, has_other_files) = embedded_invoice(&root);
    if has_other_files {
        pages.parsed.notes.push("the files that are embedded in the PDF were not read".into());
    }
    let range = 0..pages.parsed.text.len();
    pages.parsed.members.extend(invoice.map(|invoice| Member { range, e_invoice: Some(invoice), ..Member::default() }));
    Ok(pages.parsed)
}

fn read_page<'a>(
    page: &'a Page<'a>,
    redraws: bool,
    cache: &InterpreterCache<'a>,
    render_cache: &RenderCache<'a>,
    job: &mut Job,
) -> Result<Parsed, Unreadable> {
    if has_lost_content(page) {
        return Err(Unreadable::damaged(
            "the PDF is damaged: the page's content cannot be decoded; get a new copy, or print it to a new PDF",
        ));
    }
    let (width, height) = page.render_dimensions();
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let mut drawn = Collector::new(area);
    let transform = page.initial_transform(true).to_kurbo();
    interpret_page(
        page,
        &mut Context::new(transform, area, cache, page.xref(), InterpreterSettings::default()),
        &mut drawn,
    );
    let mut words = drawn.take_words(forms::struck_areas(page));
    let mut notes = Vec::from_iter(drawn.has_struck.then(|| STRUCK_OUT.to_owned()));
    let is_in_body = |word: &&Word| word.angle == 0 && (0.12..0.85).contains(&(word.y / area.height()));
    let body_characters: usize = words.iter().filter(is_in_body).map(|word| word.text.chars().count()).sum();
    let is_stamp = !drawn.has_ocr_layer && drawn.picture_share > 0.15 && body_characters < STAMP_CHARACTERS / 3;

    let is_garbled = drawn.unknown * 10 > drawn.characters && drawn.unknown >= 5;
    let is_scan = drawn.characters == 0 && (drawn.picture_share > 0.0 || drawn.path_segments > OUTLINE_SEGMENTS);
    let is_pictorial = drawn.picture_share > 0.4 || drawn.path_segments > 25 * OUTLINE_SEGMENTS;
    // One unknown symbol is an icon; two in a row are text.
    let is_unknown = |word: &Word| word.text.contains("\u{fffd}\u{fffd}");
    if is_garbled || is_scan {
        words = scan(page, render_cache, job, &mut notes)?;
    } else if drawn.has_ocr_layer && drawn.picture_share > 0.0 && looks_misread(&words) {
        match scan(page, render_cache, job, &mut notes) {
            Ok(scanned) => words = scanned,
            Err(error) => {
                job.has_gap = true;
                notes.push(format!("the scanner's own text looks garbled, and OCR failed: {error}"));
            }
        }
    } else if (is_pictorial && drawn.characters < STAMP_CHARACTERS) || is_stamp || words.iter().any(is_unknown) {
        match scan(page, render_cache, job, &mut notes) {
            Ok(scanned) => {
                let unknown = words.extract_if(.., |word| is_unknown(word)).collect();
                layout::fill_in(&mut words, scanned);
                layout::fill_in(&mut words, unknown);
            }
            Err(error) => {
                job.has_gap = true;
                notes.push(format!("part of it was not read: {error}"));
            }
        }
    } else if drawn.picture_share > 0.4 && !drawn.has_ocr_layer {
        notes.push("a large picture beside the text was not read".into());
    }
    if words.iter().any(|word| word.text.contains(char::REPLACEMENT_CHARACTER)) {
        notes.push("symbols with no known character appear as \u{fffd}".into());
    }
    forms::fill(page, redraws, &mut words);
    Ok(Parsed { notes, ..layout::page(words, &drawn.rules.finish(), area.size()) })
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

/// The words that OCR finds, in the page's coordinates.
fn scan<'a>(
    page: &'a Page<'a>,
    cache: &RenderCache<'a>,
    job: &Job,
    notes: &mut Vec<String>,
) -> Result<Vec<Word>, Unreadable> {
    let (width, height) = page.render_dimensions();
    let scale = OCR_DOTS_PER_POINT.min(OCR_MAX_DOTS / width.max(height));
    let picture = job.clock.apart(|| {
        let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
        let pixmap = hayro::render(page, cache, &InterpreterSettings::default(), &RenderSettings::default(), &size);
        let mut graymap = format!("P5\n{} {}\n255\n", pixmap.width(), pixmap.height()).into_bytes();
        let gray = |[r, g, b]: [u8; 3]| ((77 * u32::from(r) + 150 * u32::from(g) + 29 * u32::from(b)) >> 8) as u8;
        graymap.extend(pixmap.data().iter().map(|pixel| gray([pixel.r, pixel.g, pixel.b])));
        graymap
    });
    let scanned = ocr::recognise(&picture, Some((scale * 72.0) as u32), job)?.unwrap_or_default();
    notes.extend(scanned.note());
    Ok(scanned.words.into_iter().map(|word| word.scaled(1.0 / f64::from(scale))).collect())
}

/// A scanner's own reading has many words such as `T0ta1` if it is poor.
fn looks_misread(words: &[Word]) -> bool {
    let is_odd = |word: &str| {
        let characters: Vec<char> = word.chars().collect();
        let is_mixed = |three: &[char]| {
            let [digit, small] =
                [char::is_ascii_digit, char::is_ascii_lowercase].map(|is| three.iter().map(is).collect::<Vec<_>>());
            (three[0].is_alphabetic() && digit[1] && small[2])
                || (digit[0] && "OolI".contains(three[1]) && (digit[2] || ".,".contains(three[2])))
                || (small[0] && "~^|¦£§;".contains(three[1]) && small[2])
        };
        characters.windows(3).any(is_mixed) || word.ends_with(".OO")
    };
    let odd = words.iter().filter(|word| is_odd(&word.text)).count();
    odd >= 2 && odd * 15 > words.len()
}

/// The invoice among the embedded files, and whether there are others.
fn embedded_invoice(root: &Dict) -> (Option<EInvoice>, bool) {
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
    let invoice = |file: &Dict| {
        let name = file.get::<object::String>("UF").or_else(|| file.get("F")).map(|name| forms::text_string(&name))?;
        let stream =
            file.get::<Dict>("EF").and_then(|streams| streams.get::<Stream>("F").or_else(|| streams.get("UF")))?;
        name.to_lowercase().ends_with(".xml").then(|| e_invoice::embedded(&stream.decoded_data().ok()?))?
    };
    let invoice = files.iter().find_map(invoice);
    let has_others = files.len() > usize::from(invoice.is_some());
    (invoice, has_others)
}
