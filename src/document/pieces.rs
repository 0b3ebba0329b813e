//! The documents in one file: the entries of a collection, the attachments of an e-mail, and runs of pages.

use std::ops::Range;

use rightshape_formats::Unreadable;
use rightshape_formats::structure::{Member, PassedOver, Reason};
use rightshape_page::kinds::{Kind, Title};
use rightshape_page::packs::Packs;
use rightshape_page::print::Locale;
use rightshape_page::{Layout, loose};

use rust_decimal::Decimal;

use super::Document;
use super::boundaries::{
    bills_another_sum, cuts_at_pages, cuts_at_titles, has_date, is_paid_at_a_till, join_pages, total_of,
};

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
            let mut cuts = cuts_at_pages(&starts, range);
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
            let is_titled = |piece: &&Piece| piece.title.is_some() && !piece.is_cover;
            let titled: Vec<_> = pieces.iter().filter(is_titled).map(|piece| &self.text[piece.range.clone()]).collect();
            pieces.retain(|piece| {
                let text = &self.text[piece.range.clone()];
                match (piece.is_cover, piece.title.is_some()) {
                    (true, has_title) => has_title && total_of(text, packs).is_some(),
                    (false, true) => true,
                    (false, false) if bills_another_sum(text, &titled, packs) => true,
                    // Beside an invoice, a sheet of hours has a total too.
                    (false, false) if !titled.is_empty() => is_paid_at_a_till(text, packs),
                    (false, false) => total_of(text, packs).is_some(),
                }
            });
            pieces.sort_by_key(|piece| piece.is_cover);
        }
        pieces
    }

    /// Whether an e-mail's own text is a bill beside those attached to it, and no summary of one of them.
    pub(crate) fn is_bill_of_its_own(&self, cover: &Piece, packs: &'static Packs) -> bool {
        let (own, rest) = (&self.text[cover.range.clone()], &self.text[cover.range.end..]);
        let number = cover.title.as_ref().filter(|title| title.stands_alone).and_then(|title| title.number.as_ref());
        let Some((number, total)) = number.and_then(|number| Some((number, total_of(own, packs)?))) else {
            return false;
        };
        !loose(rest).contains(&loose(number)) && Layout::new(rest, Locale::of(packs)).places_of(total).is_empty()
    }

    /// What to call a piece: by its attachment, or else by its place.
    pub(crate) fn name_of(&self, piece: &Piece) -> String {
        let above = self.text[..piece.range.start].lines().next_back().unwrap_or_default();
        let characters = || self.text[..piece.range.start].chars().count();
        match (above.strip_prefix("Attachment: "), self.page_of(characters())) {
            (Some(name), _) => format!("attachment {name}"),
            (None, Some(page)) => format!("the document on page {page}"),
            (None, None) => format!("the document at character {}", characters()),
        }
    }

    /// What a piece asks to be paid, whatever its sign, if its XML or a caption says so.
    pub(crate) fn total_of(&self, piece: &Piece, packs: &'static Packs) -> Vec<Decimal> {
        let Some(invoice) = self.e_invoice_in(&piece.range) else {
            return total_of(&self.text[piece.range.clone()], packs).map(|total| total.abs()).into_iter().collect();
        };
        let totals = [&invoice.total, &invoice.amount_due].into_iter().flatten();
        totals.filter_map(|total| Some(total.parse::<Decimal>().ok()?.abs())).collect()
    }

    /// Gives the XML in a PDF only to the pages of its own invoice, if others follow or precede them.
    pub(super) fn with_e_invoices_placed(mut self) -> Self {
        let has_print = |member: &Member| member.e_invoice.as_ref().is_some_and(|invoice| invoice.has_print);
        if !self.members().iter().any(has_print) {
            return self;
        }
        let (packs, starts) = (Packs::ready(), self.page_offsets());
        let mut members = Vec::new();
        for member in std::mem::take(&mut self.placement.members) {
            let cuts = if has_print(&member) { cuts_at_pages(&starts, &member.range) } else { Vec::new() };
            let pieces =
                if cuts.is_empty() { Vec::new() } else { join_pages(&self.text[member.range.clone()], &cuts, packs) };
            let bill_number = |title: &Option<Title>| {
                let title = title.as_ref().filter(|own| [Kind::Invoice, Kind::CreditNote].contains(&own.kind))?;
                title.number.as_deref().map(loose)
            };
            let bills: Vec<_> =
                pieces.iter().filter_map(|(range, title)| Some((range.start, bill_number(title)?))).collect();
            if bills.iter().all(|(_, number)| *number == bills[0].1) {
                members.push(member);
                continue;
            }
            let number = member.e_invoice.as_ref().and_then(|invoice| invoice.number.as_deref()).map(loose);
            let own = bills.iter().position(|(_, printed)| Some(printed) == number.as_ref()).unwrap_or(0);
            // Each bill keeps its enclosures, and the first one also its covering letter.
            let edges: Vec<_> = bills.iter().skip(1).map(|(start, _)| member.range.start + start).collect();
            let ranges =
                [member.range.start].into_iter().chain(edges.clone()).zip(edges.into_iter().chain([member.range.end]));
            for (index, (start, end)) in ranges.enumerate() {
                let e_invoice = if index == own { member.e_invoice.clone() } else { None };
                members.push(Member { range: start..end, e_invoice, ..member.clone() });
            }
        }
        self.placement.members = members;
        self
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
        pieces.retain(|piece| !piece.is_cover || self.is_bill_of_its_own(piece, packs));
        let mut passed_over = self.passed_over().to_vec();
        if pieces.len() > 1 && !self.business_pieces(packs).is_empty() {
            let has_amounts = |text| {
                Layout::new(text, Locale::of(packs)).statement().lines.iter().any(|line| line.money().next().is_some())
            };
            let is_enclosure =
                |piece: &mut Piece| piece.title.is_none() && !has_amounts(&self.text[piece.range.clone()]);
            let enclosures = pieces.extract_if(.., is_enclosure);
            passed_over.extend(enclosures.map(|piece| PassedOver::new(self.name_of(&piece), Reason::Enclosure)));
        }
        if pieces.len() < 2 {
            return vec![self];
        }
        let left_out = passed_over[self.passed_over().len()..].iter().map(PassedOver::to_string);
        let notes: Vec<_> = self.notes.iter().cloned().chain(left_out).collect();
        let ranges: Vec<_> = pieces.into_iter().map(|piece| piece.range).collect();
        let mut parts: Vec<_> =
            self.parts(&ranges, true).into_iter().map(|part| Self { notes: notes.clone(), ..part }).collect();
        // Each is counted once.
        parts[0].placement.passed_over = passed_over;
        parts
    }

    /// The name of each entry of a collection, with its document or why it has none. Empty for any other file.
    pub(super) fn unpacked(&self) -> Vec<(String, Result<Self, Unreadable>)> {
        let entries = self.entries();
        let ranges: Vec<_> = entries.iter().map(|own| own[0].range.start..own[own.len() - 1].range.end).collect();
        let named = |(entry, mut part): (&&[Member], Self)| {
            let Member { entry, error, notes, passed_over, .. } = &entry[0];
            part.placement.passed_over.clone_from(passed_over);
            (entry.clone().unwrap_or_default(), error.clone().map_or(Ok(Self { notes: notes.clone(), ..part }), Err))
        };
        entries.iter().zip(self.parts(&ranges, false)).map(named).collect()
    }
}
