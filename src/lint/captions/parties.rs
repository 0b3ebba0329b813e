//! Whose number a caption says it is: `Customer VAT no:`, `Our VAT no`, `USt-IdNr. des Kunden:`.

use std::ops::Range;

use rightshape_page::packs::{Owner, Packs};
use rightshape_page::{Layout, loose_words};

/// So many words before a caption, or between it and its colon, may still belong to it.
const MAX_WORDS: usize = 3;

/// The party that `text` names, if it names one only.
pub(super) fn named_in(text: &str, packs: &Packs) -> Option<Owner> {
    match (packs.words("parties.issuer").occur_in(text), packs.words("parties.addressee").occur_in(text)) {
        (true, false) => Some(Owner::Issuer),
        (false, true) => Some(Owner::Addressee),
        _ => None,
    }
}

/// The party that the words around the caption at `place` name, and the caption with those words.
pub(super) fn around(place: &Range<usize>, layout: &Layout<'_>) -> Option<(Owner, Range<usize>)> {
    let line = layout.line(layout.grid().line_at(place.start))?;
    let cell = &line.cells[line.cell_at(place.start)];
    let is_short = |words: &str| loose_words(words).nth(MAX_WORDS).is_none();
    // Another caption's value, or the end of a clause, parts the words from this one.
    let ends_phrase = |c: char| c.is_numeric() || ":,;".contains(c);

    let before = layout.text.get(cell.start..place.start)?;
    let before = before.rsplit(ends_phrase).next().filter(|words| is_short(words)).unwrap_or("");
    // After `Sold to:`, a name such as `Customer First Ltd` says nothing about the caption that follows it.
    let last_words = before.split_whitespace().rev().take(2).collect::<Vec<_>>().join(" ");
    let start = place.start - before.trim_start().len();

    let after = layout.text.get(place.end..cell.end)?;
    let after = &after[..after.find(ends_phrase).unwrap_or(after.len())];
    let ends_caption = matches!(layout.text[place.end + after.len()..cell.end].chars().next(), None | Some(':'));
    let after = if ends_caption && is_short(after) { after } else { "" };

    let owner = named_in(&format!("{last_words} {after}"), layout.packs())?;
    Some((owner, start..place.end + after.len()))
}
