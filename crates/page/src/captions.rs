//! Pairs a caption with the values beside or below it.

use std::ops::Range;

use serde_json::Value;

use super::print::{currency, json_number};
use super::table::letter_count;
use super::{Layout, loose, loose_words, trimmed};

/// A currency, or a word such as `du` or `vom`.
const SHORT_WORD: usize = 3;
/// Past this many bytes, a value no longer belongs to the caption before it.
const REACH: usize = 160;
/// A name stands within this many lines under its heading.
const BLOCK_LINES: usize = 5;

const EMPHASIS: [char; 3] = ['*', '_', '`'];

/// The kind of value that a caption is paired with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Number,
    /// A number, with a percent sign if there is one.
    Rate,
    Date,
    /// A token with a digit, such as `INV/2023/08`.
    Code,
    Text,
    /// The name that heads an address.
    Party,
}

/// A value as it is printed.
#[derive(Clone, Debug)]
pub struct Print {
    pub range: Range<usize>,
    /// More than one if it reads two ways.
    pub readings: Vec<Value>,
}

pub struct Pairing {
    /// The value, and those that follow it at once: a period's last day, or the tax and the gross after a net.
    pub prints: Vec<Print>,
    /// Whether the caption stands by itself, with nothing between it and the value.
    pub is_plain: bool,
}

impl Print {
    pub fn holds(&self, value: &Value) -> bool {
        self.readings.iter().any(|own| match (own, value) {
            (Value::String(own), Value::String(value)) => loose(own) == loose(value),
            _ => own.as_f64().is_some() && own.as_f64() == value.as_f64(),
        })
    }
}

/// `range` without Markdown's emphasis: the marks around it, and those that close its caption, as in `**Name:** Pell`.
pub fn without_emphasis(text: &str, range: Range<usize>) -> Range<usize> {
    let mut range = trimmed(text, range);
    // Marks close an emphasis only if the line has opened one. The stars of `**** 1234` close nothing.
    let is_open = |at: usize, marks: &str| {
        let before = &text[text.floor_char_boundary(at.saturating_sub(REACH))..at];
        !marks.is_empty() && before.rsplit('\n').next().is_some_and(|line| line.matches(marks).count() % 2 == 1)
    };
    let content = &text[range.clone()];
    let opening = &content[..content.len() - content.trim_start_matches(EMPHASIS).len()];
    if is_open(range.start, opening) {
        range = trimmed(text, range.start + opening.len()..range.end);
    }
    let content = &text[range.clone()];
    let closing = &content[content.trim_end_matches(EMPHASIS).len()..];
    if closing.len() < content.len() && is_open(range.end - closing.len(), closing) {
        // An emphasis on the last words only is left as it is.
        match content[..content.len() - closing.len()].find(closing) {
            Some(0) => range = range.start + closing.len()..range.end - closing.len(),
            None => range.end -= closing.len(),
            Some(_) => {}
        }
    }
    trimmed(text, range)
}

impl Layout<'_> {
    /// Every place, within one cell, that has the words of `caption`. A closing mark, as in `invoice #`, must be there.
    pub fn find_caption(&self, caption: &str) -> Vec<Range<usize>> {
        let mark = caption.chars().next_back().filter(|&c| !c.is_alphanumeric() || c == 'º');
        let mut places = self.find_loosely(caption);
        if mark.is_some() && loose(caption).is_empty() {
            places = self.text.match_indices(caption).map(|(start, _)| start..start).collect();
        }
        places.retain_mut(|place| {
            let is_in_cell = !self.text[place.clone()].contains(['\n', '\t']) && place.len() <= 2 * caption.len() + 4;
            // `n° R-17` does not spell `nr`.
            let (print, after) = (&self.text[place.clone()], &self.text[place.end..]);
            let ends_in_initial = loose_words(print).last().is_some_and(|last| last.len() == 1);
            if ends_in_initial && mark.is_none() && after.starts_with(|c: char| c.is_numeric() || c == '-' || c == '/')
            {
                return false;
            }
            let Some(mark) = mark else { return is_in_cell };
            let rest = self.text[place.end..].trim_start_matches([' ', '.']);
            let found = rest.chars().next().filter(|&c| c == mark || ("°º".contains(c) && "°º".contains(mark)));
            place.end = self.text.len() - rest.len() + found.map_or(0, char::len_utf8);
            is_in_cell && found.is_some()
        });
        places
    }

    /// The value of the caption at `place`. `next` is where the next caption on its line starts.
    pub fn pair(&self, place: &Range<usize>, next: Option<usize>, wanted: Wanted) -> Option<Pairing> {
        let index = self.grid().line_at(place.start);
        let line = self.line(index).filter(|line| line.range.contains(&place.start))?;
        let cell = line.cell_at(place.start);
        let own = &line.cells[cell];
        let before = self.text.get(own.start..place.start)?;
        let is_in_phrase = before.strip_suffix([' ', '-']).is_some_and(|before| {
            let word = before.rsplit(' ').next().unwrap_or("");
            // A caption after another's value has a capital or a colon, as the `nights` of `3 nights` has not.
            let is_marked =
                self.text[place.start..].starts_with(char::is_uppercase) || self.text[place.end..].starts_with(':');
            !is_marked || (word.ends_with(char::is_alphabetic) && !word.contains(char::is_numeric))
        });

        let limit = next.unwrap_or(line.range.end).min(self.text.floor_char_boundary(place.end + REACH));
        let rest = place.end.min(own.end)..own.end.min(limit).max(place.end.min(own.end));
        let following = line.cells[cell + 1..].iter().take_while(|cell| cell.start < limit);
        let mut beside = following.filter(|cell| self.text[(*cell).clone()].contains(char::is_alphanumeric));
        let has_rest = self.text[rest.clone()].contains(char::is_alphanumeric);
        let ends_in_colon = self.text[place.start..rest.end].trim_end().trim_end_matches(EMPHASIS).ends_with(':');

        let prints = match wanted {
            Wanted::Text | Wanted::Party if has_rest => {
                let value = self.text[rest.clone()].trim_start_matches(['.', ' ', '*', '_']).strip_prefix([':', '=']);
                let value = value.or(ends_in_colon.then_some("")).map(str::len);
                let length = value.or(self.text[place.clone()].ends_with(':').then_some(rest.len()))?;
                self.prints_in(&(rest.end - length..rest.end), wanted)
            }
            Wanted::Text
                if !ends_in_colon && beside.clone().next().is_some_and(|cell| self.heads_a_date(cell, index)) =>
            {
                Vec::new()
            }
            Wanted::Text if !ends_in_colon && self.is_among_headings(&line.cells[cell..], index) => Vec::new(),
            Wanted::Party if !ends_in_colon && line.cells.len() > 2 => Vec::new(),
            Wanted::Text | Wanted::Party => {
                beside.next().map(|cell| self.prints_in(&(cell.start..cell.end.min(limit)), wanted)).unwrap_or_default()
            }
            _ => self.prints_in(&(place.end..limit.max(place.end)), wanted),
        };
        if let Some(first) = prints.first() {
            let between = self.text.get(place.end..first.range.start).unwrap_or("");
            let is_next = match wanted {
                Wanted::Code => letter_count(between) == 0,
                Wanted::Number | Wanted::Rate => between
                    .split(|c: char| !c.is_alphabetic())
                    .all(|word| word.is_empty() || currency::is_code_or_sign(word)),
                _ => letter_count(between) <= SHORT_WORD,
            };
            // What has a caption of its own is not this one's value, though it may stand on the same line.
            let is_captioned =
                between.trim_end().rsplit_once('\t').is_some_and(|(_, cell)| letter_count(cell) > SHORT_WORD);
            if is_next || (wanted != Wanted::Code && !is_captioned) {
                return Some(Pairing { prints, is_plain: is_next && !is_in_phrase });
            }
        }
        if wanted == Wanted::Party {
            let is_heading = !is_in_phrase && !has_rest;
            return self
                .party_below(place, index)
                .filter(|_| is_heading)
                .map(|print| Pairing { prints: vec![print], is_plain: true });
        }
        let prints = self.prints_below(place, index, wanted)?;
        // A heading over several values is a table's.
        let is_column = wanted != Wanted::Text && self.prints_below(place, index + 1, wanted).is_some();
        let is_qualified = has_rest && !self.text[rest].trim_start().starts_with(['/', '(']);
        Some(Pairing { prints, is_plain: !is_in_phrase && !is_qualified && !is_column })
    }

    /// Whether `cells` are all headings: words alone, over a line with figures. Pairs would make an even number.
    fn is_among_headings(&self, cells: &[Range<usize>], line: usize) -> bool {
        let has_figure = |range: &Range<usize>| self.text[range.clone()].contains(char::is_numeric);
        let is_over_figures =
            self.line(line + 1).is_some_and(|below| below.cells.len() > 1 && has_figure(&below.range));
        cells.len() > 1 && cells.len() % 2 == 1 && !cells.iter().any(has_figure) && is_over_figures
    }

    /// Whether `cell` is a heading too: one that says `date`, over a date.
    fn heads_a_date(&self, cell: &Range<usize>, line: usize) -> bool {
        let says_date = self.packs().words("dates.headings").occur_in(&self.text[cell.clone()]);
        says_date && self.prints_below(cell, line, Wanted::Date).is_some()
    }

    /// The values in the column of `place` on the line after `line`, if they open their cell.
    fn prints_below(&self, place: &Range<usize>, line: usize, wanted: Wanted) -> Option<Vec<Print>> {
        let own = self.line(self.grid().line_at(place.start))?;
        let below = self.line(line + 1)?;
        // Text beside the block, such as an address, shifts the cells of one of the lines. The right edge holds.
        let from_right = own.cells.len() - 1 - own.cell_at(place.start);
        let goes_on = |cell: &&Range<usize>| self.text[(*cell).clone()].starts_with('/');
        let by_right_edge = below.cells.iter().rev().filter(|cell| !goes_on(cell)).nth(from_right).cloned();
        let is_ragged = !self.has_geometry()
            && own.cells.len() > 1
            && below.cells.len() > 1
            && self.text[own.range.clone()].contains('\t');
        let cell = by_right_edge.filter(|_| is_ragged).or_else(|| self.cell_in_column(place, line + 1))?;
        let prints = self.prints_in(&cell, wanted);
        let opens_cell = letter_count(self.text.get(cell.start..prints.first()?.range.start)?) <= SHORT_WORD;
        // The number of a street, or a percentage, is no code.
        let after = self.text.get(prints[0].range.end..cell.end).unwrap_or("");
        let is_whole = wanted != Wanted::Code || (letter_count(after) == 0 && !after.contains('%'));
        (opens_cell && is_whole && !self.text[cell].contains(": ")).then_some(prints)
    }

    /// The name in the block under a heading: the one after `Name`, or else the first line without a caption.
    fn party_below(&self, place: &Range<usize>, line: usize) -> Option<Print> {
        let is_first_cell = self.line(line)?.cell_at(place.start) == 0;
        for index in line + 1..=line + BLOCK_LINES {
            let below = self.line(index)?;
            let first = below.cells.first().filter(|_| is_first_cell && !self.has_geometry()).cloned();
            let Some(cell) = first.or_else(|| self.cell_in_column(place, index)) else { continue };
            let content = &self.text[cell.clone()];
            let next = below.cells.get(below.cell_at(cell.start) + 1);
            let names_party = loose_words(content).next().is_some_and(|word| self.packs().has("captions.name", &word));
            let value = match content.split_once(':') {
                Some((_, rest)) if names_party && rest.trim().is_empty() => next?.clone(),
                Some((_, rest)) if names_party => cell.end - rest.len()..cell.end,
                Some(_) => continue,
                None if next.is_some_and(|next| self.text[next.clone()].starts_with(':')) => continue,
                None if loose_words(content).all(|word| self.packs().has("captions.departments", &word)) => continue,
                None => cell,
            };
            return self.prints_in(&value, Wanted::Party).pop();
        }
        None
    }

    /// The first value of a kind in `range`, and those that follow it at once.
    pub fn prints_in(&self, range: &Range<usize>, wanted: Wanted) -> Vec<Print> {
        let mut prints: Vec<_> = match wanted {
            Wanted::Date => {
                let dates = self.dates_in(range).iter().filter(|date| !date.is_compact);
                let readings =
                    |date: &super::PrintedDate| date.readings.iter().map(|day| day.to_string().into()).collect();
                dates.map(|date| Print { range: date.range.clone(), readings: readings(date) }).collect()
            }
            Wanted::Number | Wanted::Rate => {
                let is_rate = |end: usize| self.text[end..].trim_start_matches(' ').starts_with('%');
                let is_preferred =
                    |number: &&super::PrintedNumber| is_rate(number.range.end) == (wanted == Wanted::Rate);
                let has_preferred = self.numbers_in(range).iter().any(|number| is_preferred(&number));
                let numbers = self.numbers_in(range).iter().filter(|number| !has_preferred || is_preferred(number));
                let print = |number: &super::PrintedNumber| Print {
                    range: number.range.clone(),
                    readings: number
                        .readings
                        .iter()
                        .filter_map(|value| json_number(&value.to_string()))
                        .map(Value::from)
                        .collect(),
                };
                numbers.map(print).collect()
            }
            Wanted::Code => self.code_in(range).into_iter().collect(),
            Wanted::Text | Wanted::Party => {
                let content = self.text[range.clone()].trim_start_matches([':', ' ']);
                let range = without_emphasis(
                    self.text,
                    range.end - content.len()..range.end - (content.len() - content.trim_end_matches(',').len()),
                );
                let is_value = content.contains(char::is_alphanumeric) && !self.text[range.clone()].ends_with(':');
                // The sender of a mail may only pass a document on.
                let is_mailbox = wanted == Wanted::Party
                    && content.split(' ').any(|word| word.split_once('@').is_some_and(|(_, host)| host.contains('.')));
                (is_value && !is_mailbox).then(|| self.text_print(range)).into_iter().collect()
            }
        };
        let is_joined = |pair: &&[Print]| {
            let between = self.text.get(pair[0].range.end..pair[1].range.start).unwrap_or("");
            (letter_count(between) <= SHORT_WORD || self.packs().has("dates.until", between.trim()))
                && !between.contains('(')
        };
        prints.truncate(1 + prints.windows(2).take_while(is_joined).count());
        prints
    }

    fn text_print(&self, range: Range<usize>) -> Print {
        Print { readings: vec![self.joined(std::slice::from_ref(&range)).into()], range }
    }

    /// The first token with a digit that is no date or amount, with a series such as the `RE` of `RE 4471`.
    fn code_in(&self, range: &Range<usize>) -> Option<Print> {
        let text = &self.text[range.clone()];
        let is_code_char = |c: char| (c.is_alphanumeric() && c != 'º') || "-/_.".contains(c);
        let token_end = |from: usize| {
            let end = text[from..].find(|c| !is_code_char(c)).map_or(text.len(), |length| from + length);
            text[..end].trim_end_matches(['-', '/', '_', '.']).len()
        };
        let digit = text.find(|c: char| c.is_ascii_digit())?;
        let token = text[..digit].trim_end_matches(|c| is_code_char(c) && c != '.').len();
        let mut start = digit - text[token..digit].trim_start_matches(['-', '/', '_']).len();
        let before = text[..start].strip_suffix([' ', '.']).unwrap_or("");
        let series = &before[before.trim_end_matches(|c: char| c.is_ascii_uppercase()).len()..];
        let stands_alone = !before[..before.len() - series.len()].ends_with(char::is_alphanumeric);
        if start == digit
            && (1..=3).contains(&series.len())
            && stands_alone
            && !self.packs().has("captions.number", series)
        {
            start -= series.len() + 1;
        }

        // It may go on in groups, as `2031 0044`, `17 / 2031`, `(555) 123-4567` and `AB 12 34 C` do.
        start -= usize::from(
            text[..start].ends_with(['+'])
                || (text[..start].ends_with('(')
                    && text[token_end(digit)..]
                        .strip_prefix(')')
                        .is_some_and(|rest| rest.starts_with(|c: char| c == ' ' || c.is_ascii_digit()))),
        );
        let mut end = token_end(digit);
        let is_bracketed = text[start..].starts_with('(');
        while let Some(gap) = [" / ", " - ", "- ", " -", "/ ", " ", ") ", ")"]
            .into_iter()
            .find(|gap| text[end..].starts_with(gap) && (!gap.starts_with(')') || is_bracketed))
        {
            let (from, to) = (end + gap.len(), token_end(end + gap.len()));
            let group = text.get(from..to).unwrap_or("");
            let is_last =
                text[to.max(from)..].trim_start_matches(' ').chars().next().is_none_or(|c| c == '\t' || c == '|');
            let is_digits = group.starts_with(|c: char| c.is_ascii_digit())
                && group.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            let is_suffix =
                is_last && !matches!(gap, "- " | "/ ") && group.len() == 1 && group.starts_with(char::is_uppercase);
            let next = text[to.max(from)..].strip_prefix(' ').unwrap_or("").split(' ').next().unwrap_or("");
            // After a dangling hyphen, or before the next caption, the group can only be this code's.
            let is_tied = gap == "- " || next.ends_with(':');
            let opens_other = (next.starts_with(char::is_alphabetic) && next.len() > 1 && !is_tied)
                || text[to.max(from)..].starts_with([':', ',']) && group.len() < 3;
            if !(is_digits || is_suffix)
                || (opens_other && (group.len() < 3 || next.starts_with(char::is_uppercase)))
                || self.is_in_date(range.start + from)
            {
                break;
            }
            end = to;
        }
        let code = range.start + start..range.start + end;
        let is_amount = currency::beside(self.text, &code).is_some()
            || text[end..].trim_start_matches(' ').starts_with('%')
            || self
                .numbers_in(&code)
                .iter()
                .any(|number| number.range.end >= code.end && number.readings[0].scale() == 2);
        (!is_amount && !self.is_in_date(range.start + digit)).then(|| self.text_print(code))
    }
}
