//! The formats that need a parser. They run only under `guard`.

mod archive;
mod bidi;
mod canvas;
mod colour;
mod columns;
mod compound;
mod coverage;
mod doc;
mod docx;
mod drawing;
mod e_invoice;
mod flow;
mod forms;
mod gaps;
mod glyphs;
mod html;
mod ink;
mod layout;
mod mail;
mod ocr;
mod odf;
mod outlook;
mod package;
mod paint;
mod pdf;
mod pdf_page;
mod pdf_symbols;
mod picture;
mod pptx;
mod program;
mod rtf;
mod rules;
mod spacing;
mod symbols;
mod tables;
mod tesseract;
mod text_layer;
mod ticks;
mod workbook;
mod xml;

use rightshape_page::packs::Packs;

use super::Limits;
use super::format::{self, Format, Options, Parsed};
use super::guard::Clock;
use super::limits::{check_pages, too_large};
use super::structure::{Member, PassedOver, Sheet};
use crate::Unreadable;

const STRUCK_OUT: &str = "text that is struck out was left out";
/// Messages inside messages, and files that other files import.
const MAX_DEPTH: usize = 16;

/// The reading of one file, with everything inside it.
struct Job<'a> {
    options: &'a Options,
    clock: &'a Clock,
    unpacked_bytes: u64,
    /// How many messages and archives enclose what is being read.
    depth: usize,
    picture: Option<Vec<u8>>,
    /// Something was left out that a later run may be able to read.
    has_gap: bool,
    ocr: ocr::Log,
}

pub(super) fn parse(format: Format, bytes: Vec<u8>, options: &Options, clock: &Clock) -> Result<Parsed, Unreadable> {
    let mut job =
        Job { options, clock, unpacked_bytes: 0, depth: 0, picture: None, has_gap: false, ocr: ocr::Log::default() };
    let parsed = job.parse(format, bytes);
    if job.ocr.lacks_engine.get() {
        return Ok(Parsed { needs_ocr: true, ..Parsed::default() });
    }
    Ok(Parsed { picture: job.picture, has_gap: job.has_gap, ocr: job.ocr.engine.take(), ..parsed? })
}

impl Job<'_> {
    fn parse(&mut self, format: Format, bytes: Vec<u8>) -> Result<Parsed, Unreadable> {
        let has_sheets = matches!(format, Format::Pdf | Format::Image | Format::Heic);
        let file = has_sheets.then(|| rightshape_base::text::sha256(&bytes));
        if let Some((sheet, file)) = self.options.draws.as_ref().zip(file.as_ref()) {
            if sheet.file == *file {
                self.picture = Some(drawing::page(format, bytes, sheet.index, self)?);
            }
            // What holds this file must not take it for empty.
            return Ok(file.clone().into());
        }
        let depth = self.depth;
        let parsed = match format {
            Format::Text => format::plain_text(&bytes, self.options),
            Format::Html => html::parse(&html::decode(&bytes, self.options.encoding())?, self.limits()),
            Format::Mail => mail::parse(&bytes, self),
            Format::Mailbox => mail::parse_mailbox(&bytes, self),
            Format::Compound => compound::parse(&bytes, self),
            Format::Rtf => rtf::parse(&bytes, self),
            Format::Pdf => pdf::parse(bytes, self),
            Format::Zip => archive::parse(&bytes, self),
            Format::Image => ocr::parse(&bytes, self),
            Format::Heic => ocr::parse(&program::heic_as_jpeg(&bytes, self)?, self),
            Format::EInvoice => e_invoice::parse(&bytes),
        };
        self.depth = depth;
        self.has_gap |= parsed.as_ref().is_err_and(Unreadable::may_pass);
        let scans = self.ocr.pages.take();
        let mut parsed = parsed?;
        if let Some(file) = file {
            let sheet = |index| Sheet { page: index + 1, file: file.clone(), index, is_scan: scans.contains(&index) };
            parsed.sheets = (0..parsed.page_starts.len()).map(sheet).collect();
        }
        check_text(parsed.text.len(), self.limits())?;
        Ok(parsed)
    }

    fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// Reads something that lies one level deeper: a message, or a file inside a document.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Unreadable>) -> Result<T, Unreadable> {
        if self.depth >= MAX_DEPTH {
            return Err(Unreadable::too_large(format!(
                "it is nested too deeply: the limit is {MAX_DEPTH} messages or files in each other; save the inner one"
            )));
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    fn count_unpacked(&mut self, bytes: u64) -> Result<(), Unreadable> {
        let (limit, total) = (self.limits().unpacked_bytes, self.unpacked_bytes.saturating_add(bytes));
        if total > limit {
            return Err(too_large("the unpacked content", limit));
        }
        self.unpacked_bytes = total;
        Ok(())
    }
}

fn check_text(bytes: usize, limits: &Limits) -> Result<(), Unreadable> {
    if bytes > limits.text_bytes { Err(too_large("the text", limits.text_bytes as u64)) } else { Ok(()) }
}

/// Each file of an archive and each message of a mailbox takes a page at least.
fn check_entries(entries: usize, kind: &str, limits: &Limits) -> Result<(), Unreadable> {
    if entries > limits.pages {
        return Err(Unreadable::too_large(format!(
            "it holds too many {kind}: the limit is {}; save them to a folder, and read that",
            limits.pages
        )));
    }
    Ok(())
}

fn check_nesting(depth: usize, limit: usize) -> Result<(), Unreadable> {
    if depth > limit {
        return Err(Unreadable::too_large(format!(
            "it is nested too deeply: the limit is {limit} levels; print it to a PDF"
        )));
    }
    Ok(())
}

/// Whether a cell holds an amount, a date or a code, and so means nothing without its caption or row.
fn is_value(cell: &str) -> bool {
    let long_words = cell.split_whitespace().filter(|word| {
        !word.contains(|c: char| c.is_ascii_digit()) && word.chars().filter(|c| c.is_alphabetic()).count() > 3
    });
    let digits = cell.chars().filter(char::is_ascii_digit).count();
    let letters = cell.chars().filter(|c| c.is_alphabetic()).count();
    // One long word may be a month, if a day and a year stand beside it.
    let has_year = || cell.split(|c: char| !c.is_ascii_digit()).any(|run| run.len() == 4 && run.starts_with("20"));
    match long_words.count() {
        _ if digits == 0 || cell.contains(": ") => false,
        // "VAT 20%" is a caption.
        _ if cell.starts_with(char::is_alphabetic) && cell.ends_with(['%', ')', ':']) => false,
        0 => letters <= 3 + digits || !cell.contains([' ', '@']),
        1 => has_year() && (5..=6).contains(&digits),
        _ => false,
    }
}

/// Whether a table's headings part money in from money out, so that only its column gives an amount its sign.
fn names_two_sides<'a>(headings: impl Iterator<Item = &'a str>) -> bool {
    rightshape_page::grids::names_two_sides(headings, Packs::base())
}

/// The mark between `number` and the two raised digits after it, if those are its cents.
fn mark_before_cents(number: &str, raised: &str) -> Option<&'static str> {
    let number = &number[number.trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c)).len()..];
    let group = number.rsplit(['.', ',']).next()?;
    let is_whole = !group.is_empty() && (group == number || group.len() == 3);
    let is_cents = raised.len() >= 2 && raised.bytes().take_while(u8::is_ascii_digit).count() == 2;
    (is_whole && is_cents).then_some(if number.contains('.') { "," } else { "." })
}

/// Joins pages with a blank line.
#[derive(Default)]
struct Pages {
    parsed: Parsed,
    characters: usize,
}

impl Pages {
    /// The headers, the body, the notes and the footers of a document that has no fixed pages.
    fn of_stories(stories: impl IntoIterator<Item = Parsed>, limits: &Limits) -> Result<Self, Unreadable> {
        let (mut whole, mut texts) = (Self::default(), std::collections::HashSet::new());
        for mut story in stories {
            story.notes.retain(|note| !whole.parsed.notes.contains(note));
            // First, even and odd pages often repeat one header.
            if !texts.insert(story.text.clone()) {
                story = Parsed { notes: story.notes, ..Parsed::default() };
            }
            whole.push(story, limits)?;
            whole.parsed.page_starts.clear();
        }
        Ok(whole)
    }

    fn without_pages(self) -> Parsed {
        Parsed { page_starts: Vec::new(), members: Vec::new(), sheets: Vec::new(), ..self.parsed }
    }

    /// Adds one page, or several.
    fn push(&mut self, part: Parsed, limits: &Limits) -> Result<(), Unreadable> {
        let Parsed { text, page_starts, notes, passed_over, words, markup, members, sheets, .. } = &mut self.parsed;
        if !text.is_empty() && !part.text.is_empty() {
            text.push_str("\n\n");
            self.characters += 2;
        }
        for mut word in part.words {
            word.range = text.len() + word.range.start..text.len() + word.range.end;
            word.area.page += page_starts.len();
            words.push(word);
        }
        markup.append(part.markup, text.len(), page_starts.len());
        sheets.extend(part.sheets.into_iter().map(|sheet| Sheet { page: sheet.page + page_starts.len(), ..sheet }));
        let shifted =
            |member: Member| Member { range: text.len() + member.range.start..text.len() + member.range.end, ..member };
        members.extend(part.members.into_iter().map(shifted));
        page_starts.push(self.characters);
        page_starts.extend(part.page_starts.iter().skip(1).map(|start| self.characters + start));
        text.push_str(&part.text);
        self.characters += part.text.chars().count();
        notes.extend(part.notes);
        passed_over.extend(part.passed_over);
        check_pages(page_starts.len(), limits)?;
        check_text(text.len(), limits)
    }

    /// Adds a file of an archive, or a message of a mailbox.
    fn push_entry(&mut self, name: &str, entry: Result<Parsed, Unreadable>, limits: &Limits) -> Result<(), Unreadable> {
        let is_read = |parsed: &Parsed| !parsed.text.trim().is_empty() || !parsed.members.is_empty();
        let entry =
            entry.and_then(|parsed| Some(parsed).filter(is_read).ok_or(Unreadable::damaged("no text was found in it")));
        let mut parsed = match entry {
            Ok(parsed) => parsed.with_members(),
            Err(error) => {
                Parsed { members: vec![Member { error: Some(error), ..Member::default() }], ..Parsed::default() }
            }
        };
        if parsed.members[0].entry.is_none() {
            parsed.members[0].notes.clone_from(&parsed.notes);
            parsed.members[0].passed_over.clone_from(&parsed.passed_over);
        }
        for member in &mut parsed.members {
            member.entry = Some(member.entry.take().map_or(name.into(), |inner| format!("{name}/{inner}")));
        }
        parsed.within(name);
        self.push(parsed, limits)
    }
}

impl Parsed {
    fn pass_over(&mut self, part: PassedOver) {
        self.notes.push(part.to_string());
        self.passed_over.push(part);
    }

    /// Says where its notes and the parts that were passed over are.
    fn within(&mut self, place: &str) {
        let parts = self.passed_over.iter_mut().map(|own| &mut own.part);
        self.notes.iter_mut().chain(parts).for_each(|text| *text = format!("{place}: {text}"));
    }

    fn with_members(mut self) -> Self {
        if self.members.is_empty() {
            self.members.push(Member { range: 0..self.text.len(), ..Member::default() });
        }
        self
    }
}
