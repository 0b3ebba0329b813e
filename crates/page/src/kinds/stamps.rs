//! Words such as `VOID`, `DRAFT` and `REFUND`, which turn a bill into something else.
//!
//! They are common words, so they count only alone or with the title, and above the first amount.

use super::{CITING_LINES, Kind};
use crate::Grid;
use crate::packs::Packs;
use crate::print::{Locale, find_dates, find_numbers};

/// A line with more cells is a table's header or one of its rows.
const MAX_CELLS: usize = 2;
/// In a document with no title, a stamp that is not in capitals stands within this many lines of the top.
const TOP_LINES: usize = 3;

/// The kind that a stamp in `head` gives to a document. `titled` is its kind by its title, and that title's line.
pub(super) fn stamped(head: &str, grid: &Grid, titled: Option<(Kind, usize)>, packs: &'static Packs) -> Option<Kind> {
    let locale = Locale::of(packs);
    let has_amount = |text: &str| {
        find_numbers(text, locale).iter().any(|number| number.readings.iter().any(|value| value.scale() == 2))
    };
    let last_title_line = titled.map_or(TOP_LINES, |(_, line)| line);

    let mut found = Vec::new();
    for (index, line) in grid.lines.iter().enumerate().filter(|(_, line)| line.cells.len() <= MAX_CELLS) {
        for cell in line.cells.iter().map(|cell| &head[cell.clone()]) {
            // `Reminder:` opens a remark, and `[ ] Refund` is an option.
            if cell.ends_with(':') || cell.contains(['☐', '□']) || cell.contains("[ ]") {
                continue;
            }
            for part in cell.split(['(', ')', '–', '—', '.', '!', '/']).flat_map(|part| part.split(" - ")) {
                let Some(kind) = stamp(part, packs) else { continue };
                let is_status = part.split_once(':').is_some_and(|(_, value)| packs.has("stamps", value.trim()));
                let stands_out = is_status || !part.contains(char::is_lowercase) || index <= last_title_line;
                // On a till's receipt, `VOID` under an item strikes only that item.
                let is_in_head = || index < CITING_LINES && !has_amount(&head[..line.range.end]);
                if kind == Kind::Notice || (stands_out && is_in_head()) {
                    found.push(kind);
                }
            }
        }
    }
    found.retain(|&stamp| match (stamp, titled) {
        // A page of terms may be headed `REFUND` too.
        (_, None) => has_amount(head) && !find_dates(head, locale).is_empty(),
        (Kind::Void | Kind::Draft, _) | (_, Some((Kind::Invoice, _))) => true,
        // A receipt is right to say that it is no invoice.
        (Kind::CreditNote, Some((Kind::Receipt, _))) => true,
        _ => false,
    });
    // A void refund is void.
    found.into_iter().min_by_key(|&kind| kind == Kind::CreditNote)
}

/// The kind that `text` stamps, if it says nothing else: `VOID`, `2nd reminder`, `Draft tax invoice no. 7`.
fn stamp(text: &str, packs: &Packs) -> Option<Kind> {
    let stamps = packs.words("stamps");
    // A token with a digit is the document's number or an ordinal.
    let tokens = text.split_whitespace().filter(|token| !token.contains(char::is_numeric));
    let words = tokens.flat_map(|token| token.split(|c: char| !c.is_alphabetic()));
    let mut words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if let Some(kind) = stamps.list_of(&words.concat()) {
        return Kind::of_list(kind);
    }
    // The `No` of `No refund` is no sign of a number.
    if packs.has("headings.of_sentences", words.first()?) {
        return None;
    }
    let is_aside = |word: &str| {
        ["headings.qualifiers", "headings.stamp_qualifiers", "captions.number"].iter().any(|list| packs.has(list, word))
    };
    words.retain(|word| !is_aside(word));
    // `Cancellation invoice` is a title of its own.
    if Kind::named(&words.concat(), packs).is_some_and(|kind| kind == Kind::CreditNote) {
        return None;
    }
    let is_title = |words: &[&str]| words.is_empty() || Kind::named(&words.concat(), packs).is_some();
    let ends = [words.split_first()?, words.split_last()?];
    let (word, _) = ends.into_iter().find(|(word, rest)| stamps.contains(word) && is_title(rest))?;
    Kind::of_list(stamps.list_of(word)?)
}
