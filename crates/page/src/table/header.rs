//! A table's header, and what its headings say of their columns.

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::print::is_among;
use crate::{Layout, loose_words};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Position,
    Code,
    Name,
    Quantity,
    Unit,
    Price,
    Discount,
    Tax,
    Amount,
}

/// Earlier entries win: `Unit price` is a price, and `Tax amount` a tax.
const HEADINGS: [(Column, &str); 9] = [
    (Column::Discount, "discount disc rabatt remise korting descuento dto sconto"),
    (
        Column::Price,
        "price rate each cost preis einzelpreis nettopreis stückpreis prix pu unitaire prijs stukprijs precio prezzo harga",
    ),
    (
        Column::Amount,
        "amount total subtotal net sum value extended betrag gesamt gesamtpreis nettobetrag zeilenbetrag entgelt summe netto montant bedrag totaal importe importo totale jumlah",
    ),
    (Column::Tax, "tax taxes vat gst mwst ust steuer steuersatz tva btw iva"),
    (
        Column::Quantity,
        "quantity qty qnty count hours hrs units menge anzahl anz quantité qté qte aantal cantidad cant uds quantità qta",
    ),
    (Column::Position, "pos position line ln"),
    (Column::Code, "sku code ref reference no nr number id artikelnummer référence código codice"),
    (
        Column::Name,
        "description desc name item items product products service services details particulars article title beschreibung artikelbeschreibung bezeichnung artikel leistung désignation designation libellé omschrijving descripción descripcion concepto artículo articulo descrizione",
    ),
    (Column::Unit, "unit uom einheit unité eenheid unidad"),
];

impl Column {
    /// The column that a heading, or a field's name, stands for.
    pub fn named(heading: &str) -> Option<Self> {
        let words: Vec<_> = words(heading);
        let has = |column: Self| words.iter().any(|word| Self::of_word(word) == Some(column));
        let qualifies = words.iter().any(|word| is_among("incl excl inkl exkl ohne with without ex inc", word));
        if has(Self::Tax) && !qualifies {
            return Some(Self::Tax);
        }
        let is_total = words.iter().any(|word| is_among("total extended line gesamt", word));
        if has(Self::Price) && is_total {
            return Some(Self::Amount);
        }
        if has(Self::Amount) && has(Self::Unit) {
            return Some(Self::Price);
        }
        HEADINGS.iter().map(|(column, _)| *column).find(|&column| has(column))
    }

    fn of_word(word: &str) -> Option<Self> {
        static COLUMNS: LazyLock<FxHashMap<&str, Column>> = LazyLock::new(|| {
            HEADINGS.iter().rev().flat_map(|(column, words)| words.split(' ').map(|word| (word, *column))).collect()
        });
        COLUMNS.get(word).copied()
    }
}

fn words(text: &str) -> Vec<String> {
    loose_words(text).map(|word| unicode_normalization::UnicodeNormalization::nfc(word.as_str()).collect()).collect()
}

#[derive(Clone, Debug)]
pub struct Header {
    pub line: usize,
    /// Each heading's place, from the left.
    pub headings: Vec<(Range<usize>, Option<Column>)>,
}

impl Header {
    /// The header that `line` is, if it names two kinds of column, one of them of money.
    pub(super) fn new(layout: &Layout<'_>, line: usize) -> Option<Self> {
        const MAX_WORDS: usize = 24;
        let own = layout.line(line).filter(|own| (2..=MAX_WORDS).contains(&own.words.len()))?;
        let heading = |range: &Range<usize>| (range.clone(), Column::named(&layout.text[range.clone()]));
        let mut headings: Vec<_> = own.cells.iter().map(heading).collect();
        if own.cells.len() == 1 {
            headings = layout.grid().words[own.words.clone()].iter().map(|word| heading(&word.range)).collect();
        }
        let known: Vec<_> = headings.iter().filter_map(|(_, column)| *column).collect();
        let is_header = known.iter().any(|column| matches!(column, Column::Price | Column::Amount | Column::Quantity))
            && known.iter().any(|column| *column != known[0])
            && 2 * known.len() >= headings.len();
        is_header.then_some(Self { line, headings })
    }

    pub fn position(&self, column: Column) -> Option<usize> {
        self.headings.iter().position(|(_, own)| *own == Some(column))
    }

    /// The heading of the names. Beside `Description`, `Item` heads a code or a position.
    pub(super) fn name_heading(&self, layout: &Layout<'_>) -> Option<&Range<usize>> {
        let names =
            self.headings.iter().filter(|(_, column)| *column == Some(Column::Name)).map(|(heading, _)| heading);
        let is_vague = |heading: &&Range<usize>| {
            loose_words(&layout.text[(*heading).clone()])
                .all(|word| is_among("item items product products article artikel", &word))
        };
        names.min_by_key(is_vague)
    }

    /// Whether it heads items, and not a block of sums such as `Net, VAT, Total`.
    pub(super) fn heads_items(&self) -> bool {
        [Column::Name, Column::Quantity].into_iter().any(|column| self.position(column).is_some())
    }

    /// Whether the rows open with their number.
    pub(super) fn has_positions(&self, layout: &Layout<'_>) -> bool {
        let first = loose_words(&layout.text[self.headings[0].0.clone()]).next();
        let is_numbering =
            self.headings[0].1 == Some(Column::Name) && self.name_heading(layout) != Some(&self.headings[0].0);
        is_numbering || first.is_none_or(|word| is_among("pos position line ln no nr sl sr", &word))
    }
}
