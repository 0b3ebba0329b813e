//! What the top of a document says without a caption: who issued it, from where, and its number and date.

use std::ops::Range;

use rightshape_page::captions::Wanted;
use rightshape_page::packs::Packs;
use rightshape_page::table::letter_count;
use rightshape_page::{Layout, Line, loose, loose_words};

use super::{Grade, Hint};
use crate::lint::captions::Captioned;

/// A letterhead is within this many lines of the top.
const LINES: usize = 12;
/// With its address, in bytes.
const LONGEST_NAME: usize = 200;

fn line_text<'t>(layout: &Layout<'t>, line: &Line) -> &'t str {
    layout.text[line.range.clone()].trim()
}

fn names_business(name: &str, packs: &Packs) -> bool {
    name.split_whitespace().skip(1).any(|word| packs.has("legal_forms", &loose(word)))
}

fn text_hint(place: Range<usize>, grade: Grade, layout: &Layout<'_>) -> Hint {
    Hint::new(layout.joined(std::slice::from_ref(&place)).into(), grade).at(place)
}

/// The first name with a legal form, or else with a web site, or else the first line, unless it is a title or one of the `claimed` values.
pub(super) fn issuer(claimed: &[Captioned], layout: &Layout<'_>) -> Option<Hint> {
    let grid = layout.grid();
    let is_claimed =
        |start: usize| claimed.iter().any(|value| grid.line_at(value.print.range.start) == grid.line_at(start));
    let cells = grid.lines.iter().take(LINES).flat_map(|line| &line.cells).filter(|cell| cell.len() <= LONGEST_NAME);
    let names = cells.filter(|cell| !is_claimed(cell.start)).filter_map(|cell| {
        // A quoted mail marks each of its lines.
        let cell = cell.end - layout.text[cell.clone()].trim_start_matches(['>', ' ']).len()..cell.end;
        // A sender's line goes on with its address or its registration.
        let content = &layout.text[cell.clone()];
        let registration = content.match_indices([' ', '(']).map(|(at, _)| at).find(|&at| {
            let next = content[at..].trim_start().split(' ').next().unwrap_or("");
            next.contains(char::is_numeric) && (next.starts_with('(') || names_business(&content[..at], layout.packs()))
        });
        let joints = [" - ", " · ", " • "].iter().filter_map(|joint| content.find(joint));
        let name = &content[..joints.chain(registration).min().unwrap_or(content.len())];
        let is_title =
            layout.packs().words("headings.in_letterheads").occur_in(name) && !names_business(name, layout.packs());
        let is_street = name.starts_with(char::is_numeric) && !names_business(name, layout.packs());
        let is_name = letter_count(name) > 2 && !is_street && !name.contains(':') && !is_title;
        is_name.then_some(cell.start..cell.start + name.len())
    });
    let first = names.clone().next()?;
    let next = layout.line(grid.line_at(first.start) + 1);
    // Over another line of words, it may be a slogan, or half of the name.
    let stands_alone = next.is_none_or(|next| {
        next.follows_blank || line_text(layout, next).contains(|c: char| c.is_numeric() || c == ':')
    });
    let is_rival = |other: &Range<usize>, name: &Range<usize>| {
        names_business(&layout.text[other.clone()], layout.packs())
            && loose(&layout.text[other.clone()]) != loose(&layout.text[name.clone()])
    };
    // A sender's line runs on into its address.
    let is_sender = layout.text[first.end..].starts_with([' ']) && !layout.text[first.end..].starts_with("  ");
    let (name, grade) = match names.clone().find(|name| names_business(&layout.text[name.clone()], layout.packs())) {
        // With a second business and no caption, the first may be the addressee.
        Some(name) if name == first && (is_sender || !names.clone().any(|other| is_rival(&other, &name))) => {
            (name, Grade::Plain)
        }
        Some(name) => (name, Grade::Guess),
        None if let Some(name) = names.clone().find(|name| is_site(name, layout)) => (name, Grade::Firm),
        None if stands_alone && grid.line_at(first.start) < 2 => (first, Grade::Likely),
        None => (first, Grade::Guess),
    };
    Some(text_hint(with_first_line(name, names, layout), grade, layout))
}

/// `Co. Ltd` and `(North) Ltd` are no names, but the end of the one in the line above.
fn with_first_line(
    name: Range<usize>,
    mut names: impl Iterator<Item = Range<usize>>,
    layout: &Layout<'_>,
) -> Range<usize> {
    let text = &layout.text[name.clone()];
    let is_end = text.starts_with(['(', '&'])
        || text.matches(')').count() > text.matches('(').count()
        || text.split(' ').next().is_some_and(|word| layout.packs().has("addresses.name_endings", &loose(word)));
    let is_above =
        |other: &Range<usize>| layout.text.get(other.end..name.start).is_some_and(|gap| gap.trim_matches(' ') == "\n");
    names
        .find(is_above)
        .filter(|_| is_end && names_business(text, layout.packs()))
        .map_or(name.clone(), |above| above.start..name.end)
}

/// Whether the document prints a web address that spells `name`.
fn is_site(name: &Range<usize>, layout: &Layout<'_>) -> bool {
    let is_domain = |site: &Range<usize>| {
        layout.text[site.end..].strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_lowercase))
    };
    !layout.text[name.clone()].contains('.')
        && layout.find_loosely(&format!("www{}", &layout.text[name.clone()])).iter().any(is_domain)
}

/// The lines from the street to the postcode.
pub(super) fn address(layout: &Layout<'_>) -> Option<Hint> {
    let lines = &layout.grid().lines[..layout.grid().lines.len().min(LINES + 2)];
    let is_part = |index: usize| {
        let Some(line) = lines.get(index) else { return false };
        let text = line_text(layout, line);
        index > 0
            && line.cells.len() == 1
            && letter_count(text) > 2
            && !names_business(text, layout.packs())
            && !text.contains('@')
            && (!text.starts_with('(') || text.ends_with(','))
            && layout.dates_in(&line.range).is_empty()
            && !layout.packs().words("addresses.contacts").occur_in(text)
    };
    let has_postcode = |index: &usize| {
        let mut tokens = line_text(layout, &lines[*index]).split([' ', ',', '.']);
        is_part(*index) && tokens.any(|token| token.len() == 5 && token.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let opening = (0..lines.len()).find(has_postcode)?;
    let postcode = (opening..lines.len()).take_while(|&index| is_part(index)).filter(has_postcode).last()?;
    let is_street = |index: &usize| {
        loose_words(line_text(layout, &lines[*index]))
            .any(|word| word.starts_with(char::is_numeric) || layout.packs().has("addresses.streets", &word))
    };
    let top = (0..=opening).rev().take_while(|&index| is_part(index)).last()?;
    let first = (top..=opening).find(is_street)?;
    let mut last = postcode;
    while is_part(last + 1) && line_text(layout, &lines[last]).ends_with(|c: char| c == ',' || c.is_numeric()) {
        last += 1;
    }
    // Words just above or below may be a district, or the name of a branch.
    let is_bounded = first == top && !is_part(last + 1) && line_text(layout, &lines[first]).len() > 12;
    let place = lines[first].cells[0].start..lines[last].cells[0].end;
    Some(text_hint(place, if is_bounded { Grade::Firm } else { Grade::Guess }, layout))
}

/// The number or the date in a title such as `Credit note (381) No. 17 of 4 May 2031`.
pub(super) fn in_title(wanted: Wanted, layout: &Layout<'_>) -> Option<Hint> {
    let grid = layout.grid();
    grid.lines.iter().take(LINES).filter(|line| line.cells.len() == 1).find_map(|line| {
        let words = &grid.words[line.words.clone()];
        let word = |index: usize| loose(&layout.text[words[index].range.clone()]);
        (0..words.len().min(2)).find(|&index| {
            layout.packs().words("headings.in_letterheads").iter().any(|title| word(index).contains(title))
        })?;
        let sign = (1..words.len().min(8)).find(|&index| layout.packs().has("captions.number", &word(index)))?;
        let rest = words[sign].range.end..line.range.end;
        let print = layout.prints_in(&rest, wanted).into_iter().next()?;
        let [value] = &print.readings[..] else { return None };
        Some(Hint::new(value.clone(), Grade::Firm).at(print.range))
    })
}
