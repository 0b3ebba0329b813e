//! Hebrew and Arabic stand on a page from right to left, and in text in the order in which they are read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

pub(super) fn is_right_to_left(character: char) -> bool {
    !character.is_ascii() && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Whether most of the letters run from right to left.
pub(super) fn is_mostly_right_to_left(letters: impl Iterator<Item = char>) -> bool {
    let letters = letters.filter(|character| character.is_alphabetic());
    letters.map(|letter| if is_right_to_left(letter) { 1 } else { -1 }).sum::<i64>() > 0
}

/// Turns a line from the order of the page into that of reading, or back. Numbers and Latin words keep their order.
pub(super) fn reorder(line: &str) -> String {
    // A date or a code is one piece, though the algorithm would part it at its hyphens.
    let is_link = |at: usize| {
        let (before, after) = (line[..at].chars().next_back(), line[at..].chars().nth(1));
        [before, after].iter().all(|side| side.is_some_and(|side| side.is_ascii_alphanumeric()))
    };
    let as_letter = |(at, character): (usize, char)| {
        if character.is_ascii_digit() || (character.is_ascii_punctuation() && is_link(at)) { '0' } else { character }
    };
    let skeleton: String = line.char_indices().map(as_letter).collect();
    let is_mostly = is_mostly_right_to_left(line.chars());
    let info = ParagraphBidiInfo::new(&skeleton, Some(if is_mostly { Level::rtl() } else { Level::ltr() }));
    let (levels, runs) = info.visual_runs(0..line.len());
    let mut ordered = String::with_capacity(line.len());
    for run in runs {
        if levels[run.start].is_rtl() {
            ordered.extend(line[run].chars().rev().map(mirrored));
        } else {
            ordered.push_str(&line[run]);
        }
    }
    ordered
}

fn mirrored(character: char) -> char {
    match character {
        '(' => ')',
        ')' => '(',
        '[' => ']',
        ']' => '[',
        other => other,
    }
}
