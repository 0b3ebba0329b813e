//! Where the words of a document stand on its pages, and which file each stretch of it came from.

use std::hash::BuildHasher;
use std::ops::Range;

use rightshape_formats::structure::{EInvoice, Member, Sheet};
use rightshape_page::grids::Markup;
use rightshape_page::print::Locale;
use rightshape_page::{Layout, PlacedWord};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::Document;
use super::scanned::Scanned;

/// The words and the members of a text, which hold only as long as that text does.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Placement {
    text_hash: u64,
    words: Vec<PlacedWord>,
    #[serde(default)]
    markup: Markup,
    members: Vec<Member>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sheets: Vec<Sheet>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) scanned: Option<Scanned>,
}

impl Placement {
    pub(super) fn new(
        text: &str,
        words: Vec<PlacedWord>,
        markup: Markup,
        members: Vec<Member>,
        sheets: Vec<Sheet>,
    ) -> Self {
        let placement = Self { text_hash: 0, words, markup, members, sheets, scanned: None };
        if placement == Self::default() {
            placement
        } else {
            Self { text_hash: FxBuildHasher.hash_one(text), ..placement }
        }
    }
}

impl Document {
    fn current_placement(&self) -> Option<&Placement> {
        let is_current =
            |own: &&Placement| own.text_hash != 0 && own.text_hash == FxBuildHasher.hash_one(self.text.as_str());
        Some(&self.placement).filter(is_current)
    }

    /// In the order of the text. Empty if the format has no geometry, or if `text` was changed since it was read.
    pub(crate) fn placed_words(&self) -> &[PlacedWord] {
        self.current_placement().map_or(&[], |placement| &placement.words)
    }

    /// Its words, numbers and dates, as `locale` reads them.
    pub(crate) fn layout(&self, locale: Locale) -> Layout<'_> {
        Layout::new(&self.text, locale).with_boxes(self.placed_words()).with_markup(self.markup())
    }

    fn markup(&self) -> &Markup {
        self.current_placement().map_or(Markup::NONE, |placement| &placement.markup)
    }

    pub(crate) fn sheets(&self) -> &[Sheet] {
        self.current_placement().map_or(&[], |placement| &placement.sheets)
    }

    pub(super) fn scanned(&self) -> Option<&Scanned> {
        self.current_placement()?.scanned.as_ref()
    }

    pub(super) fn members(&self) -> &[Member] {
        self.current_placement().map_or(&[], |placement| &placement.members)
    }

    /// The members of each file in an archive, or of each message in a mailbox.
    pub(crate) fn entries(&self) -> Vec<&[Member]> {
        self.members()
            .chunk_by(|one, other| one.entry == other.entry)
            .filter(|entry| entry[0].entry.is_some())
            .collect()
    }

    pub(crate) fn e_invoice_in(&self, range: &Range<usize>) -> Option<&EInvoice> {
        let mut inside =
            self.members().iter().filter(|own| range.start <= own.range.start && own.range.end <= range.end);
        inside.find_map(|member| member.e_invoice.as_ref())
    }

    /// Stretches of the text, which must be in order, as documents. Their pages keep their numbers if `keeps_pages`.
    pub(crate) fn parts(&self, ranges: &[Range<usize>], keeps_pages: bool) -> Vec<Self> {
        let (words, members, starts) = (self.placed_words(), self.members(), self.page_offsets());
        let (sheets, markup) = (self.sheets(), self.markup());
        let part = |range: &Range<usize>| {
            let text = &self.text[range.clone()];
            let shifted = |own: &Range<usize>| own.start - range.start..own.end - range.start;
            let pages = starts.partition_point(|&start| start <= range.start)
                ..starts.partition_point(|&start| start < range.end);
            let dropped = if keeps_pages { 0 } else { pages.start.saturating_sub(1) };
            let markup = markup.within(range, pages.start..pages.end + 1, dropped);
            let sheets = sheets.iter().filter(|sheet| (pages.start..=pages.end).contains(&sheet.page));
            let sheets = sheets.map(|sheet| Sheet { page: sheet.page - dropped, ..sheet.clone() }).collect();
            let mut page_starts = vec![0; pages.start - dropped];
            let (mut bytes, mut characters) = (range.start, 0);
            for &start in starts.get(pages).unwrap_or_default() {
                (bytes, characters) = (start, characters + self.text[bytes..start].chars().count());
                page_starts.push(characters);
            }

            let words = words[words.partition_point(|word| word.range.start < range.start)..].iter();
            let words = words.take_while(|word| word.range.end <= range.end).map(|word| {
                let area = word.area.on_page(word.area.page.saturating_sub(dropped));
                PlacedWord { range: shifted(&word.range), area, ..*word }
            });
            let members = members[members.partition_point(|member| member.range.start < range.start)..].iter();
            let members =
                members.take_while(|member| member.range.end <= range.end).filter(|member| !member.range.is_empty());
            let members = members.map(|member| Member { range: shifted(&member.range), entry: None, ..member.clone() });
            let mut placement = Placement::new(text, words.collect(), markup, members.collect(), sheets);
            placement.scanned.clone_from(&self.placement.scanned);
            Self {
                page_starts,
                placement,
                context: self.context.clone(),
                is_scored: self.is_scored,
                ..Self::new(&self.id, text)
            }
        };
        ranges.iter().map(part).collect()
    }

    /// `page_starts`, in bytes.
    pub(super) fn page_offsets(&self) -> Vec<usize> {
        let mut characters = self.text.char_indices().map(|(offset, _)| offset).enumerate().peekable();
        let offset = |&start: &usize| {
            while characters.next_if(|&(index, _)| index < start).is_some() {}
            characters.peek().map_or(self.text.len(), |&(_, offset)| offset)
        };
        self.page_starts.iter().map(offset).collect()
    }
}
