//! A figure is read with all that touches it, past its currency and across the edges of cells.
//!
//! [`sign`](super::sign) knows the marks in a figure's own cell. Here the nearest mark on each side is either understood,
//! known to be no sign, or puts the sign in doubt.

use std::ops::Range;

use super::sign::{MINUS, SPACES, Sign, past_currency, strip_currency_suffix};
use super::{currency, find_spelled, is_digit};
use crate::grids::Side;
use crate::packs::Packs;

/// These may stand for a minus, but mostly part words.
const LONG_DASHES: [char; 4] = ['—', '―', '﹘', '⁃'];
const BRACKETS: [(char, char); 4] = [('(', ')'), ('（', '）'), ('<', '>'), ('⟨', '⟩')];
/// Marks beyond ASCII that are no sign: of quotes, notes, units, bounds, lists and East Asian sentences.
const HARMLESS: &str = "‘’‚“”„«»‹›…·•●■▪►→✓✔☐☑☒†‡§¶°‰′″×÷≈≤≥™®©¢£¤¥、。，．：；！？「」『』【】〈〉（）［］＋＝＠＊＃％＄￥￦／～〜・│┃║¦،؛٪";
/// How far marks are sought on a line, and other rows above and below it.
const LINE_BYTES: usize = 200;
const TABLE_BYTES: usize = 2000;
/// More words before a bracket are a sentence, in which it remarks.
const CAPTION_WORDS: usize = 5;

/// What stands beside a number that its readings do not settle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marking {
    None,
    /// `Cr` or the like. Whether that is negative depends on whose account it is.
    Credit,
    Debit,
    /// A mark that may or may not be a sign, such as a dash in a cell of its own.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    Space,
    /// The edge of a cell, or of the line.
    Cell,
}

impl Gap {
    fn of(gap: &str) -> Self {
        match gap.matches(SPACES).count() {
            _ if gap.contains(['\t', '|']) => Self::Cell,
            0 => Self::None,
            1 => Self::Space,
            _ => Self::Cell,
        }
    }

    /// `text` without the gap that ends it, and that gap.
    fn ending(text: &str) -> (&str, Self) {
        let rest = text.trim_end_matches(is_gap);
        (rest, if rest.is_empty() { Self::Cell } else { Self::of(&text[rest.len()..]) })
    }

    fn starting(text: &str) -> (&str, Self) {
        let rest = text.trim_start_matches(is_gap);
        (rest, if rest.is_empty() { Self::Cell } else { Self::of(&text[..text.len() - rest.len()]) })
    }
}

/// White space, the edge of a cell, or a character that only steers the direction of text.
fn is_gap(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '|' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

fn is_dash(c: char) -> bool {
    MINUS.contains(&c) || LONG_DASHES.contains(&c)
}

/// A symbol whose meaning is not known: that of a font with no names for its glyphs, a soft hyphen, `±` or `▼`.
fn is_strange(c: char) -> bool {
    let is_currency = ('\u{20a0}'..='\u{20cf}').contains(&c) || currency::is_sign_char(c);
    let is_known = c.is_ascii_graphic() || c.is_alphanumeric() || is_currency || HARMLESS.contains(c);
    !is_known && !is_dash(c)
}

/// The rest of a figure's line on one side, from its nearest mark or word on.
struct Beside<'a> {
    text: &'a str,
    /// The widest gap between the digits and that.
    gap: Gap,
    /// The gap between that and a currency, if one stands between it and the digits.
    to_currency: Option<Gap>,
}

pub(super) struct Surroundings<'a> {
    text: &'a str,
    lead: Beside<'a>,
    trail: Beside<'a>,
    is_money: bool,
}

impl<'a> Surroundings<'a> {
    pub fn of(text: &'a str, digits: &Range<usize>, is_money: bool) -> Self {
        let before = &text[text.floor_char_boundary(digits.start.saturating_sub(LINE_BYTES))..digits.start];
        let (before, gap) = Gap::ending(before.rsplit(['\n', '\x0c']).next().unwrap_or_default());
        let lead = match strip_currency_suffix(before).map(Gap::ending) {
            Some((text, further)) => Beside { text, gap: gap.max(further), to_currency: Some(further) },
            None => Beside { text: before, gap, to_currency: None },
        };
        let after = &text[digits.end..text.floor_char_boundary(digits.end + LINE_BYTES)];
        let (after, gap) = Gap::starting(after.split(['\n', '\x0c']).next().unwrap_or_default());
        let trail = match past_currency(after) {
            rest if rest.len() == after.len() => Beside { text: after, gap, to_currency: None },
            rest => {
                let (text, further) = Gap::starting(rest);
                Beside { text, gap: gap.max(further), to_currency: Some(further) }
            }
        };
        Self { text, lead, trail, is_money }
    }

    /// `in_cell` is what the marks in the figure's own cell gave, if that was no minus.
    pub fn sign(&self, in_cell: Sign, packs: &Packs) -> (Sign, Marking) {
        // A count or a year in a sentence has dashes and brackets around it for other reasons.
        let fills_cell = self.lead.gap == Gap::Cell && self.trail.gap == Gap::Cell;
        if !self.is_money && !fills_cell {
            return (in_cell, Marking::None);
        }
        let by_marks = self.by_brackets(packs).or_else(|| self.by_leading_dash()).or_else(|| self.by_trailing_dash());
        match by_marks {
            Some(Sign::Minus) => (Sign::Minus, Marking::None),
            Some(Sign::Either) => (Sign::Either, Marking::Unknown),
            _ if self.has_strange_mark() => (Sign::Either, Marking::Unknown),
            _ => (in_cell, self.side(packs)),
        }
    }

    /// The mark before the figure, and what stands before that.
    fn leading_mark(&self) -> Option<(char, &'a str)> {
        let mark = self.lead.text.chars().next_back()?;
        Some((mark, &self.lead.text[..self.lead.text.len() - mark.len_utf8()]))
    }

    fn trailing_mark(&self) -> Option<(char, &'a str)> {
        let mark = self.trail.text.chars().next()?;
        Some((mark, &self.trail.text[mark.len_utf8()..]))
    }

    fn by_brackets(&self, packs: &Packs) -> Option<Sign> {
        let opening = self.leading_mark().filter(|(mark, _)| BRACKETS.iter().any(|(own, _)| own == mark));
        let closing = self.trailing_mark().filter(|(mark, _)| BRACKETS.iter().any(|(_, own)| own == mark));
        let (before, after) = match (opening, closing) {
            (Some((_, before)), Some((_, after))) => (before, after),
            // Half of a pair, where the figure has no words that the other half could follow.
            (Some(('(', before)), None) if opens_cell(before) && self.trail.text.is_empty() => {
                return Some(Sign::Either);
            }
            (None, Some((')', after)))
                if self.lead.gap == Gap::Cell && ends_cell(after) && !self.lead.text.contains('(') =>
            {
                return Some(Sign::Either);
            }
            _ => return None,
        };
        if !ends_cell(after) {
            return None;
        }
        // Alone on its line, it may close a sentence that wraps.
        let caption = Gap::ending(before).0;
        if caption.is_empty() && Gap::starting(after).0.is_empty() {
            return Some(Sign::Either);
        }
        if opens_cell(before) || packs.has("money.captions", currency::last_word(caption)) {
            return Some(Sign::Minus);
        }
        // `Twelve hundred dollars ($1,200.00)` says the same twice.
        let remarks = caption.contains(is_digit)
            || caption.split_whitespace().count() > CAPTION_WORDS
            || !find_spelled(caption, packs).is_empty();
        Some(if remarks { Sign::Plus } else { Sign::Either })
    }

    fn by_leading_dash(&self) -> Option<Sign> {
        let (mark, before) = self.leading_mark().filter(|(mark, _)| is_dash(*mark))?;
        let (previous, gap) = Gap::ending(before);
        // Several dashes are a rule or a row of blanks, and one just after a figure is that figure's.
        if previous.ends_with(is_dash)
            || (gap < Gap::Cell && previous.ends_with(is_digit))
            || (gap == Gap::None && !opens_cell(before))
        {
            return None;
        }
        // It touches the digits, or their currency in the cell before.
        let touches = self.lead.gap == Gap::None
            || (self.lead.to_currency == Some(Gap::None) && self.trail.to_currency.is_none());
        if touches {
            return Some(if opens_cell(before) || MINUS.contains(&mark) { Sign::Minus } else { Sign::Either });
        }
        // One space on either side parts a caption from its value.
        if self.lead.gap == Gap::Space && !opens_cell(before) {
            return None;
        }
        let is_bullet = self.lead.gap == Gap::Space && previous.is_empty();
        (!is_bullet && !self.stands_for_a_blank(before)).then_some(Sign::Either)
    }

    fn by_trailing_dash(&self) -> Option<Sign> {
        let (_, after) = self.trailing_mark().filter(|(mark, _)| is_dash(*mark))?;
        // With more after it, it is the next figure's, or a blank in a row.
        if !Gap::starting(after).0.is_empty() {
            return None;
        }
        (!self.stands_for_a_blank(&self.trail.text[..0])).then_some(Sign::Either)
    }

    /// Whether the dash that follows `before`, which is a part of the text, is in a column that has a heading or values.
    fn stands_for_a_blank(&self, before: &str) -> bool {
        let at = before.as_ptr().addr() + before.len() - self.text.as_ptr().addr();
        let start = self.text.floor_char_boundary(at.saturating_sub(TABLE_BYTES));
        let table = &self.text[start..self.text.floor_char_boundary(at + TABLE_BYTES)];
        let line = crate::line_around(table, at - start);
        let (column, count) = (cells(&table[line.start..at - start]).len() - 1, cells(&table[line.clone()]).len());
        let above = table[..line.start].lines().rev().take_while(|row| !row.trim().is_empty());
        let below = table[line.end..].lines().skip(1).take_while(|row| !row.trim().is_empty());
        let has_value = |cell: &&str| cell.contains(char::is_alphanumeric) && !currency::is_code_or_sign(cell.trim());
        let is_alone = cells(&table[line]).get(column).is_some_and(|own| !has_value(own));
        is_alone
            && above.chain(below).map(cells).any(|row| row.len() == count && row.get(column).is_some_and(has_value))
    }

    fn has_strange_mark(&self) -> bool {
        // A symbol with no name may be anything, also in a cell of its own.
        let is_nameless = |c: char| matches!(c, '\u{fffd}' | '\u{ad}' | '\u{e000}'..='\u{f8ff}');
        let counts = |mark: char, gap: Gap, is_alone: bool| {
            is_strange(mark) && (gap == Gap::None || (is_alone && is_nameless(mark)))
        };
        let stands_alone = |before: &str| Gap::ending(before).1 > Gap::None;
        self.leading_mark().is_some_and(|(mark, before)| counts(mark, self.lead.gap, stands_alone(before)))
            || self
                .trailing_mark()
                .is_some_and(|(mark, after)| counts(mark, self.trail.gap, Gap::starting(after).0.is_empty()))
    }

    /// The side that a mark such as `Cr` gives, after the figure or in the cell before it.
    fn side(&self, packs: &Packs) -> Marking {
        let after = self.trail.text.trim_start_matches('(');
        let rest = after.trim_start_matches(char::is_alphabetic);
        let trailing = ends_cell(rest.trim_start_matches(['.', ')'])).then(|| &after[..after.len() - rest.len()]);
        let leading = Some(currency::last_word(self.lead.text)).filter(|word| word.len() > 1);
        match trailing.into_iter().chain(leading).find_map(|word| Side::of_mark(word, packs)) {
            Some(Side::In) => Marking::Credit,
            Some(Side::Out) => Marking::Debit,
            None => Marking::None,
        }
    }
}

/// Whether a mark that follows `before` is the first thing in its cell or after its caption's colon, a currency aside.
fn opens_cell(before: &str) -> bool {
    let (rest, gap) = Gap::ending(before);
    gap == Gap::Cell
        || rest.ends_with(':')
        || strip_currency_suffix(rest).is_some_and(|rest| !Gap::ending(rest).0.ends_with(is_digit))
}

fn ends_cell(after: &str) -> bool {
    Gap::starting(past_currency(after)).1 == Gap::Cell
}

/// What stands between tabs, bars or runs of spaces. A line that ends in one of these ends in an empty cell.
fn cells(line: &str) -> Vec<&str> {
    if line.contains(['\t', '|']) {
        return line.split(['\t', '|']).collect();
    }
    let mut cells: Vec<_> = line.split("  ").filter(|cell| !cell.trim().is_empty()).collect();
    if cells.is_empty() || line.ends_with("  ") {
        cells.push("");
    }
    cells
}
