//! Where one document ends and the next begins, by what its pages say of themselves.

use std::ops::Range;

use rightshape_page::kinds::{Kind, Title};
use rightshape_page::packs::Packs;
use rightshape_page::print::{Locale, find_dates};
use rightshape_page::table::{Caption, Role};
use rightshape_page::{Layout, loose, loose_words};
use rust_decimal::Decimal;

/// The text of one page, and what it says of itself.
struct Page<'a> {
    text: &'a str,
    title: Option<Title>,
    packs: &'static Packs,
}

pub(super) fn join_pages(text: &str, cuts: &[usize], packs: &'static Packs) -> Vec<(Range<usize>, Option<Title>)> {
    let mut pieces: Vec<(Range<usize>, Option<Title>)> = Vec::new();
    let (mut opening, mut previous) = ("", "");
    let ends = cuts.iter().copied().chain([text.len()]);
    for (start, end) in std::iter::once(0).chain(cuts.iter().copied()).zip(ends) {
        let page = Page { text: &text[start..end], title: Title::of(&text[start..end], packs), packs };
        match pieces.last_mut() {
            Some((range, title)) if !page.starts_anew(title.as_ref(), opening, previous) => {
                range.end = end;
                if title.as_ref().is_none_or(|title| title.number.is_none()) && page.title.is_some() {
                    *title = title
                        .take()
                        .filter(|own| page.title.as_ref().is_some_and(|new| new.kind != own.kind))
                        .or(page.title);
                }
            }
            _ => {
                opening = page.text;
                pieces.push((start..end, page.title));
            }
        }
        if !page.text.trim().is_empty() {
            previous = page.text;
        }
    }
    pieces
}

impl Page<'_> {
    /// Whether it starts another document than the one that has `title`, the first page `opening`, and ends in `previous`.
    fn starts_anew(&self, title: Option<&Title>, opening: &str, previous: &str) -> bool {
        let packs = self.packs;
        let numbers =
            title.and_then(|title| title.number.as_ref()).zip(self.title.as_ref().and_then(|own| own.number.as_ref()));
        // A pile that was printed in one go may number its pages through.
        let is_renumbered = numbers.is_some_and(|(one, other)| loose(one) != loose(other));
        if self.text.trim().is_empty() || (is_continued(self.text, packs) && !is_renumbered) {
            return false;
        }
        let have_own_totals =
            || total_of(previous, packs).zip(total_of(self.text, packs)).is_some_and(|(one, other)| one != other);
        let is_another = || {
            let has_other_date = !has_date_of(opening, self.text, packs);
            let first_line = self.text.lines().map(loose).find(|line| !line.is_empty()).unwrap_or_default();
            let has_other_issuer = !first_line.contains(char::is_numeric) && !loose(opening).contains(&first_line);
            let has_other_head = has_other_issuer || (numbers.is_none() && !have_one_head(opening, self.text));
            (has_other_date || (has_date(self.text, packs) && has_other_head)) && have_own_totals()
        };
        match (title, &self.title) {
            (Some(title), Some(own)) if own.stands_alone => is_renumbered || own.kind != title.kind || is_another(),
            (Some(_), Some(_)) => {
                is_renumbered
                    && (have_own_totals() || (total_of(previous, packs).is_some() && has_date(self.text, packs)))
            }
            (None, Some(own)) => own.stands_alone && is_till_receipt(previous, packs),
            (title, None) => {
                title.is_none_or(|title| title.kind == Kind::Receipt)
                    && is_till_receipt(previous, packs)
                    && is_till_receipt(self.text, packs)
            }
        }
    }
}

/// Whether the first date of `page`, if it has one, is among those of `opening`.
fn has_date_of(opening: &str, page: &str, packs: &'static Packs) -> bool {
    let [dates, own] = [opening, page].map(|page| find_dates(page, Locale::of(packs)));
    own.first().is_none_or(|first| dates.iter().any(|date| date.readings == first.readings))
}

fn have_one_head(one: &str, other: &str) -> bool {
    const HEAD_WORDS: usize = 30;
    let [own, others] = [one, other].map(|page| loose_words(page).take(HEAD_WORDS).collect::<Vec<_>>());
    2 * others.iter().filter(|word| own.contains(word)).count() > others.len()
}

/// Whether the page says that it is not the first: `Page 2`, `Seite 3 von 4`, `continued`.
fn is_continued(page: &str, packs: &'static Packs) -> bool {
    let words: Vec<String> = loose_words(page).collect();
    let number = |pair: &[String]| packs.has("pages.page", &pair[0]).then(|| pair[1].parse::<u32>().ok())?;
    match words.windows(2).find_map(number) {
        Some(number) => number > 1,
        None => words.iter().take(30).any(|word| packs.has("pages.continued", word)),
    }
}

pub(super) fn has_date(page: &str, packs: &'static Packs) -> bool {
    !find_dates(page, Locale::of(packs)).is_empty()
}

/// The last amount that is captioned as the total.
pub(super) fn total_of(page: &str, packs: &'static Packs) -> Option<Decimal> {
    let layout = Layout::new(page, Locale::of(packs));
    let totals = layout.statement().lines.iter().filter(|line| matches!(line.role, Some(Role::Total | Role::Due)));
    totals.filter_map(|line| line.money().next_back()).map(|figure| figure.value).next_back()
}

/// Whether a text with no title looks like a bill of its own, in whatever language: it has a date, its amounts end in
/// the largest, and none of the bills `beside` it prints that sum, as one does for its sheet of hours.
pub(super) fn bills_another_sum(text: &str, beside: &[&str], packs: &'static Packs) -> bool {
    /// The total may be followed by its tax, a deposit and the rest.
    const LAST_LINES: usize = 4;
    /// A longer line is a sentence, as in terms of business.
    const MAX_WORDS: usize = 8;
    let layout = Layout::new(text, Locale::of(packs));
    let is_short = |index| {
        layout.line(index).is_some_and(|line| {
            text[line.range.clone()].split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count()
                <= MAX_WORDS
        })
    };
    let lines = layout.statement().lines.iter().filter(|line| !line.runs_on && is_short(line.line));
    let amounts: Vec<_> = lines.filter_map(|line| line.money().map(|figure| figure.value.abs()).max()).collect();
    let Some(&largest) = amounts.iter().max() else { return false };
    let is_printed = |other: &&str| {
        let other = Layout::new(other, Locale::of(packs));
        [largest, -largest].iter().any(|sum| !other.places_of(*sum).is_empty())
    };
    !layout.dates().is_empty()
        && amounts.iter().rev().take(LAST_LINES).any(|own| *own == largest)
        && !beside.iter().any(is_printed)
}

/// Where the later pages start in the bytes `range`, counted from its start.
pub(super) fn cuts_at_pages(starts: &[usize], range: &Range<usize>) -> Vec<usize> {
    let inside =
        starts.partition_point(|&start| start <= range.start)..starts.partition_point(|&start| start < range.end);
    starts.get(inside).unwrap_or_default().iter().map(|start| start - range.start).collect()
}

pub(crate) fn is_paid_at_a_till(page: &str, packs: &'static Packs) -> bool {
    let has = |list| packs.words(list).occur_in(page);
    has("payments.at_a_till") && !has("payments.by_transfer") && is_till_receipt(page, packs)
}

/// Short and narrow, with a date and a total of its own, and nothing that is carried over.
fn is_till_receipt(page: &str, packs: &'static Packs) -> bool {
    const MAX_LINES: usize = 90;
    const MAX_WORDS: usize = 12;
    let is_narrow =
        page.lines().count() <= MAX_LINES && page.lines().all(|line| line.split_whitespace().count() <= MAX_WORDS);
    let is_carried =
        || Layout::new(page, Locale::of(packs)).statement().lines.iter().any(|line| line.role == Some(Role::Carried));
    is_narrow && has_date(page, packs) && total_of(page, packs).is_some() && !is_carried()
}

/// Where documents may start in a text with no pages: at each later title, with the letterhead above it.
pub(super) fn cuts_at_titles(text: &str, packs: &Packs) -> Vec<usize> {
    if text.lines().filter(|line| Title::is_heading(line, packs)).nth(1).is_none() {
        return Vec::new();
    }
    let (mut cuts, mut has_title, mut offset) = (Vec::new(), false, 0);
    // With no number, date or amount after it, a title is only a word in a footer.
    let last_digit = text.rfind(char::is_numeric).unwrap_or(0);
    // Since the latest title: where the last total ends, and the last two blocks of lines after it start.
    let (mut after_total, mut blocks, mut follows_blank) = (None, [None, None], false);
    for line in text.split_inclusive('\n') {
        if line.trim().is_empty() {
            follows_blank = true;
        } else if std::mem::take(&mut follows_blank) {
            blocks = [blocks[1], Some(offset)];
        }
        if offset < last_digit && Title::is_heading(line, packs) {
            let [above, own] = std::mem::take(&mut blocks);
            if let Some(after_total) = after_total.take().filter(|_| has_title) {
                cuts.push(
                    above.filter(|_| own == Some(offset)).or(own.filter(|&own| own < offset)).unwrap_or(after_total),
                );
            }
            has_title = true;
        } else if line.contains(char::is_numeric)
            && matches!(Caption::new(line, packs).role(), Some(Role::Total | Role::Due))
        {
            (after_total, blocks) = (Some(offset + line.len()), [None, None]);
        }
        offset += line.len();
    }
    cuts
}
