//! The documents in one file: the entries of a collection, the attachments of an e-mail, and runs of pages.

use std::ops::Range;

use super::Document;
use super::structure::Member;
use crate::layout::kinds::{Kind, Title};
use crate::layout::print::{Locale, find_dates, is_among};
use crate::layout::table::Role;
use crate::layout::{Layout, loose, loose_words};

/// One document among those of a file.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    /// In bytes of the file's text.
    pub range: Range<usize>,
    pub title: Option<Title>,
    /// It is an e-mail's own text.
    pub is_cover: bool,
    /// Which of the file's members it is, or is a part of.
    pub member: usize,
}

impl Document {
    /// In order, and never none. Blank stretches between them belong to none.
    pub(crate) fn pieces(&self) -> Vec<Piece> {
        let whole = [Member { range: 0..self.text.len(), ..Member::default() }];
        let members = Some(self.members()).filter(|members| !members.is_empty()).unwrap_or(&whole);
        let starts = self.page_offsets();
        let mut pieces = Vec::new();
        let members = members.iter().filter(|member| !member.range.is_empty());
        for (member, Member { range, is_cover, e_invoice, .. }) in members.enumerate() {
            let text = &self.text[range.clone()];
            if *is_cover || e_invoice.is_some() {
                let title = Title::of(e_invoice.as_ref().map_or(text, |invoice| &invoice.title));
                let number = e_invoice.as_ref().and_then(|invoice| invoice.number.clone());
                let title = title.map(|title| Title { number: number.or(title.number), ..title });
                pieces.push(Piece { range: range.clone(), title, is_cover: *is_cover, member });
                continue;
            }
            let inside = starts.partition_point(|&start| start <= range.start)
                ..starts.partition_point(|&start| start < range.end);
            let mut cuts: Vec<usize> = starts[inside].iter().map(|start| start - range.start).collect();
            if cuts.is_empty() {
                cuts = cuts_at_titles(text);
            }
            let found = join_pages(text, &cuts).into_iter();
            pieces.extend(found.map(|(own, title)| Piece {
                range: range.start + own.start..range.start + own.end,
                title,
                is_cover: false,
                member,
            }));
        }
        if pieces.is_empty() {
            pieces.push(Piece { range: 0..self.text.len(), title: None, is_cover: false, member: 0 });
        }
        pieces
    }

    /// The pieces that are business documents, where an e-mail's own text only counts if it has none attached.
    pub(crate) fn business_pieces(&self) -> Vec<Piece> {
        let mut pieces = self.pieces();
        if pieces.len() > 1 {
            let is_business =
                |piece: &Piece| piece.title.is_some() || total_of(&self.text[piece.range.clone()]).is_some();
            pieces.retain(|piece| !piece.is_cover && is_business(piece));
        }
        pieces
    }

    /// What `--split` makes of it. An attachment with no amount, beside one that is a business document, is left out.
    pub(super) fn split_up(self) -> Vec<Self> {
        let mut pieces = self.pieces();
        pieces.retain(|piece| !piece.is_cover);
        let all = pieces.len();
        if all > 1 && !self.business_pieces().is_empty() {
            let has_amounts = |text| {
                Layout::new(text, Locale::default()).statement().lines.iter().any(|line| line.money().next().is_some())
            };
            pieces.retain(|piece| piece.title.is_some() || has_amounts(&self.text[piece.range.clone()]));
        }
        if pieces.len() < 2 {
            return vec![self];
        }
        let left_out =
            (pieces.len() < all).then(|| "an attachment with no title and no amount was left out".to_owned());
        let notes: Vec<_> = self.notes.iter().cloned().chain(left_out).collect();
        let ranges: Vec<_> = pieces.into_iter().map(|piece| piece.range).collect();
        self.parts(&ranges, true).into_iter().map(|part| Self { notes: notes.clone(), ..part }).collect()
    }

    /// The name of each entry of a collection, with its document or why it has none. Empty for any other file.
    pub(super) fn unpacked(&self) -> Vec<(String, Result<Self, String>)> {
        let entries = self.entries();
        let ranges: Vec<_> = entries.iter().map(|own| own[0].range.start..own[own.len() - 1].range.end).collect();
        let named = |(entry, part): (&&[Member], Self)| {
            let Member { entry, error, notes, .. } = &entry[0];
            (entry.clone().unwrap_or_default(), error.clone().map_or(Ok(Self { notes: notes.clone(), ..part }), Err))
        };
        entries.iter().zip(self.parts(&ranges, false)).map(named).collect()
    }
}

/// The text of one page, and what it says of itself.
struct Page<'a> {
    text: &'a str,
    title: Option<Title>,
}

fn join_pages(text: &str, cuts: &[usize]) -> Vec<(Range<usize>, Option<Title>)> {
    let mut pieces: Vec<(Range<usize>, Option<Title>)> = Vec::new();
    let (mut opening, mut previous) = ("", "");
    let ends = cuts.iter().copied().chain([text.len()]);
    for (start, end) in std::iter::once(0).chain(cuts.iter().copied()).zip(ends) {
        let page = Page { text: &text[start..end], title: Title::of(&text[start..end]) };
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
        let numbers =
            title.and_then(|title| title.number.as_ref()).zip(self.title.as_ref().and_then(|own| own.number.as_ref()));
        // A pile that was printed in one go may number its pages through.
        let is_renumbered = numbers.is_some_and(|(one, other)| loose(one) != loose(other));
        if self.text.trim().is_empty() || (is_continued(self.text) && !is_renumbered) {
            return false;
        }
        let have_own_totals = || total_of(previous).zip(total_of(self.text)).is_some_and(|(one, other)| one != other);
        let is_another = || has_date(self.text) && have_own_totals() && !have_one_head(opening, self.text);
        match (title, &self.title) {
            (Some(title), Some(own)) if own.stands_alone => is_renumbered || own.kind != title.kind || is_another(),
            (Some(_), Some(_)) => {
                is_renumbered && (have_own_totals() || (total_of(previous).is_some() && has_date(self.text)))
            }
            (None, Some(own)) => own.stands_alone && is_till_receipt(previous),
            (title, None) => {
                title.is_none_or(|title| title.kind == Kind::Receipt)
                    && is_till_receipt(previous)
                    && is_till_receipt(self.text)
            }
        }
    }
}

/// Whether two pages start with the same issuer and the same date.
fn have_one_head(one: &str, other: &str) -> bool {
    const HEAD_WORDS: usize = 30;
    let [own, others] = [one, other].map(|page| loose_words(page).take(HEAD_WORDS).collect::<Vec<_>>());
    let [dates, other_dates] = [one, other].map(|page| find_dates(page, Locale::default()));
    let has_same_date =
        other_dates.first().is_none_or(|first| dates.iter().any(|date| date.readings == first.readings));
    has_same_date && 2 * others.iter().filter(|word| own.contains(word)).count() > others.len()
}

/// Whether the page says that it is not the first: `Page 2`, `Seite 3 von 4`, `continued`.
fn is_continued(page: &str) -> bool {
    let words: Vec<String> = loose_words(page).collect();
    let number =
        |pair: &[String]| is_among("page seite blatt pagina blad", &pair[0]).then(|| pair[1].parse::<u32>().ok())?;
    match words.windows(2).find_map(number) {
        Some(number) => number > 1,
        None => words.iter().take(30).any(|word| is_among("continued fortsetzung vervolg", word)),
    }
}

fn has_date(page: &str) -> bool {
    !find_dates(page, Locale::default()).is_empty()
}

/// The last amount that is captioned as the total.
fn total_of(page: &str) -> Option<rust_decimal::Decimal> {
    let layout = Layout::new(page, Locale::default());
    let totals = layout.statement().lines.iter().filter(|line| matches!(line.role, Some(Role::Total | Role::Due)));
    totals.filter_map(|line| line.money().next_back()).map(|figure| figure.value).next_back()
}

/// Short and narrow, with a date and a total of its own, and nothing that is carried over.
pub(crate) fn is_till_receipt(page: &str) -> bool {
    const MAX_LINES: usize = 90;
    const MAX_WORDS: usize = 12;
    let is_narrow =
        page.lines().count() <= MAX_LINES && page.lines().all(|line| line.split_whitespace().count() <= MAX_WORDS);
    let is_carried =
        || Layout::new(page, Locale::default()).statement().lines.iter().any(|line| line.role == Some(Role::Carried));
    is_narrow && has_date(page) && total_of(page).is_some() && !is_carried()
}

/// Where documents may start in a text with no pages: at each later title, with the letterhead above it.
fn cuts_at_titles(text: &str) -> Vec<usize> {
    let (mut cuts, mut titles, mut offset) = (Vec::new(), 0, 0);
    // The starts of the last two blocks of lines since the latest title.
    let mut blocks: [Option<usize>; 2] = [None, None];
    let mut follows_blank = false;
    for line in text.split_inclusive('\n') {
        if line.trim().is_empty() {
            follows_blank = true;
        } else if std::mem::take(&mut follows_blank) {
            blocks = [blocks[1], Some(offset)];
        }
        if Title::is_heading(line) {
            titles += 1;
            let [above, own] = std::mem::take(&mut blocks);
            let letterhead = above.filter(|&above| own == Some(offset) && total_of(&text[above..offset]).is_none());
            if titles > 1
                && total_of(
                    &text[cuts.last().copied().unwrap_or(0).max(text.floor_char_boundary(offset.saturating_sub(4000)))
                        ..offset],
                )
                .is_some()
            {
                let own = own.filter(|&own| total_of(&text[own..offset]).is_none());
                cuts.push(letterhead.or(own).unwrap_or(offset));
            }
        }
        offset += line.len();
    }
    cuts
}
