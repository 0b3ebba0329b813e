//! The formats that need a parser. They run only under `guard`.

mod columns;
mod docx;
mod flow;
mod glyphs;
mod html;
mod layout;
mod mail;
mod ocr;
mod pdf;

use super::Limits;
use super::format::{self, Format, Options, Parsed};
use super::guard::Clock;
use super::limits::too_large;

/// The reading of one file, with everything inside it.
struct Job<'a> {
    options: &'a Options,
    clock: &'a Clock,
    unpacked_bytes: u64,
    /// How many messages enclose what is being read.
    depth: usize,
}

pub(super) fn parse(format: Format, bytes: Vec<u8>, options: &Options, clock: &Clock) -> Result<Parsed, String> {
    Job { options, clock, unpacked_bytes: 0, depth: 0 }.parse(format, bytes)
}

impl Job<'_> {
    fn parse(&mut self, format: Format, bytes: Vec<u8>) -> Result<Parsed, String> {
        let parsed = match format {
            Format::Text => format::plain_text(&bytes, self.limits()),
            Format::Html => html::parse(&html::decode(&bytes)?, self.limits()),
            Format::Mail => mail::parse(&bytes, self),
            Format::Pdf => pdf::parse(bytes, self),
            Format::Docx => docx::parse(&bytes, self),
            Format::Image => ocr::parse(&bytes, self),
        }?;
        check_text(parsed.text.len(), self.limits())?;
        Ok(parsed)
    }

    fn limits(&self) -> &Limits {
        &self.options.limits
    }
}

fn check_text(bytes: usize, limits: &Limits) -> Result<(), String> {
    if bytes > limits.text_bytes { Err(too_large("the text", limits.text_bytes as u64)) } else { Ok(()) }
}

fn check_pages(pages: usize, limits: &Limits) -> Result<(), String> {
    if pages > limits.pages {
        return Err(format!("it has too many pages: the limit is {}; split it into smaller documents", limits.pages));
    }
    Ok(())
}

fn check_nesting(depth: usize, limit: usize) -> Result<(), String> {
    if depth > limit {
        return Err(format!("it is nested too deeply: the limit is {limit} levels; print it to a PDF"));
    }
    Ok(())
}

/// Whether a cell holds an amount, a date or a code, and so means nothing without its label or row.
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
        // "VAT 20%" is a label.
        _ if cell.starts_with(char::is_alphabetic) && cell.ends_with(['%', ')', ':']) => false,
        0 => letters <= 3 + digits || !cell.contains([' ', '@']),
        1 => has_year() && (5..=6).contains(&digits),
        _ => false,
    }
}

/// Joins pages with a blank line.
#[derive(Default)]
struct Pages {
    parsed: Parsed,
    characters: usize,
}

impl Pages {
    /// Adds one page, or several.
    fn push(&mut self, part: Parsed, limits: &Limits) -> Result<(), String> {
        let Parsed { text, page_starts, notes, words } = &mut self.parsed;
        if !text.is_empty() && !part.text.is_empty() {
            text.push_str("\n\n");
            self.characters += 2;
        }
        for mut word in part.words {
            word.range = text.len() + word.range.start..text.len() + word.range.end;
            word.area.page += page_starts.len();
            words.push(word);
        }
        page_starts.push(self.characters);
        page_starts.extend(part.page_starts.iter().skip(1).map(|start| self.characters + start));
        text.push_str(&part.text);
        self.characters += part.text.chars().count();
        notes.extend(part.notes);
        check_pages(page_starts.len(), limits)?;
        check_text(text.len(), limits)
    }
}
