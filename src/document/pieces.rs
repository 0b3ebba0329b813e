//! The documents in one file: the entries of a collection, the attachments of an e-mail, and runs of pages.

use std::ops::Range;

use rightshape_formats::Unreadable;
use rightshape_formats::structure::Member;
use rightshape_page::kinds::{Kind, Title};
use rightshape_page::packs::Packs;
use rightshape_page::print::{Locale, find_dates};
use rightshape_page::table::{Caption, Role};
use rightshape_page::{Layout, loose, loose_words};

use super::Document;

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
    pub(crate) fn pieces(&self, packs: &'static Packs) -> Vec<Piece> {
        let whole = [Member { range: 0..self.text.len(), ..Member::default() }];
        let members = Some(self.members()).filter(|members| !members.is_empty()).unwrap_or(&whole);
        let starts = self.page_offsets();
        let mut pieces = Vec::new();
        let members = members.iter().filter(|member| !member.range.is_empty());
        for (member, Member { range, is_cover, e_invoice, .. }) in members.enumerate() {
            let text = &self.text[range.clone()];
            if *is_cover || e_invoice.is_some() {
                let title = Title::of(e_invoice.as_ref().map_or(text, |invoice| &invoice.title), packs);
                let number = e_invoice.as_ref().and_then(|invoice| invoice.number.clone());
                let title = title.map(|title| Title { number: number.or(title.number), ..title });
                pieces.push(Piece { range: range.clone(), title, is_cover: *is_cover, member });
                continue;
            }
            let inside = starts.partition_point(|&start| start <= range.start)
                ..starts.partition_point(|&start| start < range.end);
            let mut cuts: Vec<usize> = starts[inside].iter().map(|start| start - range.start).collect();
            if cuts.is_empty() {
                cuts = cuts_at_titles(text, packs);
            }
            let found = join_pages(text, &cuts, packs).into_iter();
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

    /// The pieces that are business documents. An e-mail's own text comes last, and only if it has a title and a total.
    pub(crate) fn business_pieces(&self, packs: &'static Packs) -> Vec<Piece> {
        let mut pieces = self.pieces(packs);
        if pieces.len() > 1 {
            let has_titled = pieces.iter().any(|piece| piece.title.is_some() && !piece.is_cover);
            pieces.retain(|piece| {
                let text = &self.text[piece.range.clone()];
                match (piece.is_cover, piece.title.is_some()) {
                    (true, has_title) => has_title && total_of(text, packs).is_some(),
                    (false, true) => true,
                    // Beside an invoice, a sheet of hours has a total too.
                    (false, false) if has_titled => is_paid_at_a_till(text, packs),
                    (false, false) => total_of(text, packs).is_some(),
                }
            });
            pieces.sort_by_key(|piece| piece.is_cover);
        }
        pieces
    }

    /// The byte at which an e-mail's own text ends.
    pub(crate) fn cover_end(&self) -> Option<usize> {
        self.members().first().filter(|member| member.is_cover).map(|cover| cover.range.end)
    }

    /// An e-mail without the date of its sending, if its text has a date of its own. Every character keeps its place.
    pub(crate) fn without_mail_date(&self, packs: &'static Packs) -> Option<Self> {
        let cover = self.members().first().filter(|member| member.is_cover)?;
        let (headers, body) = self.text[cover.range.clone()].split_once("\n\n")?;
        let date = headers
            .lines()
            .find(|line| line.starts_with("Date: ") && line.is_ascii())
            .filter(|_| has_date(body, packs))?;
        Some(Self { text: self.text.replacen(date, &" ".repeat(date.len()), 1), ..self.clone() })
    }

    /// What `--split` makes of it. An attachment with no amount, beside one that is a business document, is left out.
    pub(super) fn split_up(self) -> Vec<Self> {
        // Files are split before a task is chosen for them.
        let packs = Packs::ready();
        let mut pieces = self.pieces(packs);
        pieces.retain(|piece| !piece.is_cover);
        let all = pieces.len();
        if all > 1 && !self.business_pieces(packs).is_empty() {
            let has_amounts = |text| {
                Layout::new(text, Locale::of(packs)).statement().lines.iter().any(|line| line.money().next().is_some())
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
    pub(super) fn unpacked(&self) -> Vec<(String, Result<Self, Unreadable>)> {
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
    packs: &'static Packs,
}

fn join_pages(text: &str, cuts: &[usize], packs: &'static Packs) -> Vec<(Range<usize>, Option<Title>)> {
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

fn has_date(page: &str, packs: &'static Packs) -> bool {
    !find_dates(page, Locale::of(packs)).is_empty()
}

/// The last amount that is captioned as the total.
fn total_of(page: &str, packs: &'static Packs) -> Option<rust_decimal::Decimal> {
    let layout = Layout::new(page, Locale::of(packs));
    let totals = layout.statement().lines.iter().filter(|line| matches!(line.role, Some(Role::Total | Role::Due)));
    totals.filter_map(|line| line.money().next_back()).map(|figure| figure.value).next_back()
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
fn cuts_at_titles(text: &str, packs: &Packs) -> Vec<usize> {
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
