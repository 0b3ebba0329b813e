//! What the caption of an amount says that it is. This is evidence only: arithmetic has the last word.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::loose_words;
use crate::print::currency;

/// What an amount under the items is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Subtotal,
    /// The sum before tax.
    Net,
    /// A sum that is taken over to the next page.
    Carried,
    Tax,
    Service,
    Tip,
    Shipping,
    Discount,
    Rounding,
    Total,
    /// What is left to pay.
    Due,
    /// A deposit, or a payment that is not cash.
    Paid,
    Cash,
    Change,
    /// How many items there are.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Term {
    Is(Role),
    Excluding,
    Including,
    Grand,
    Amount,
    Base,
    Filler,
}

const VOCABULARY: [(Term, &str); 21] = [
    (
        Term::Is(Role::Subtotal),
        "subtotal subttl subtot subtl sub sous zwischensumme positionssumme warenwert subtotaal subtotale",
    ),
    (Term::Is(Role::Net), "net netto nett ht htva nettobetrag nettosumme neto imponible imponibile dpp"),
    (Term::Is(Role::Carried), "carried brought forward fwd übertrag ubertrag uebertrag report reporter riporto sigue"),
    (
        Term::Is(Role::Tax),
        "tax taxes taxe vat gst hst pst qst sst cgst sgst igst mwst ust steuer umsatzsteuer mehrwertsteuer steuerbetrag tva tps tvq btw iva igic impuesto impuestos moms mva ppn pb pajak pjk tx",
    ),
    (Term::Is(Role::Service), "service svc serv srv servizio servicio bedienung layanan"),
    (Term::Is(Role::Tip), "tip gratuity trinkgeld pourboire propina fooi"),
    (
        Term::Is(Role::Shipping),
        "shipping freight delivery postage carriage handling packaging packing surcharge versand versandkosten fracht frachtkosten porto verpackung zuschlag zuschläge port livraison verzendkosten envío envio portes spedizione ongkir",
    ),
    (
        Term::Is(Role::Discount),
        "discount discounts disc coupon voucher promo promotion savings saving saved rebate rabatt nachlass skonto abschlag abschläge abzgl remise réduction korting descuento dto sconto diskon potongan hemat",
    ),
    (Term::Is(Role::Rounding), "rounding round rnd rundung arrondi afronding redondeo pembulatan"),
    (
        Term::Is(Role::Total),
        "total totals ttl tot tl totaal totale summe gesamt gesamtbetrag gesamtsumme gesamtpreis rechnungsbetrag rechnungssumme endbetrag endsumme somme totaalbedrag factuurbedrag jumlah suma summa sum 合計",
    ),
    (
        Term::Is(Role::Due),
        "due balance payable pay owing outstanding zahlbetrag zahlen zahlender offener restbetrag payer solde betalen pagar pagare tagihan",
    ),
    (
        Term::Is(Role::Paid),
        "paid payment payments deposit prepaid prepayment advance received card visa mastercard master amex debit debet credit maestro eftpos edc bezahlt anzahlung anzahlungen karte acompte payé carte betaald aanbetaling pin pagado anticipo tarjeta kartu",
    ),
    (
        Term::Is(Role::Cash),
        "cash tender tendered tend tunai bayar dibayar pembayaran bar gegeben espèces especes contant efectivo contado contanti",
    ),
    (
        Term::Is(Role::Change),
        "change changed cg kembali kembalian rückgeld zurück wechselgeld rendu monnaie cambio wisselgeld",
    ),
    (Term::Is(Role::Count), "item items qty quantity pcs artikel articles count"),
    (Term::Excluding, "excl excluding exclusive ex before without exkl ohne hors exclusief sin"),
    (
        Term::Including,
        "incl inc including included includes inclusive with after inkl enthalten enthaltene dont inclusief incluido incluso termasuk",
    ),
    (Term::Grand, "grand gross final brutto bruttobetrag bruttosumme ttc tvac rounded"),
    (Term::Amount, "amount amt betrag montant bedrag importe importo"),
    (Term::Base, "taxable base basis steuerbasisbetrag"),
    (
        Term::Filler,
        "price sales sale invoice order bill check the this for to of on at and less plus charge charges chg chrg fee fees cost costs rate state city local county adj adjustment please your you page from zzgl zu der von auf aus bereits erhaltene de du la le à a te en facture factura factuur frais euro euros rp rm idr resto restoran in",
    ),
];

/// A shorter term must be spelled exactly, and stand as a word.
const LONG_TERM: usize = 5;
const MAX_WORDS: usize = 16;
const LONGEST_WORD: usize = 40;

static TERMS: LazyLock<FxHashMap<&'static str, Term>> = LazyLock::new(|| {
    let all = VOCABULARY.iter().rev().flat_map(|(term, words)| words.split(' ').map(|word| (word, *term)));
    all.collect()
});

/// The terms of one caption.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Caption {
    terms: Vec<Term>,
    unknown_words: usize,
    /// Its words, loosely.
    spelling: String,
}

impl Caption {
    pub fn new(text: &str) -> Self {
        let mut caption = Self::default();
        // Scripts without spaces come one character a word.
        caption.terms.extend(text.contains("合計").then_some(Term::Is(Role::Total)));
        let text = text.replace("V.A.T", "VAT").replace("T.V.A", "TVA").replace("I.V.A", "IVA").replace("G.S.T", "GST");
        for word in loose_words(&text).take(MAX_WORDS) {
            caption.spelling.push_str(&word);
            let is_currency = word.len() == 3 && currency::is_code(&word.to_ascii_uppercase());
            if !caption.add(&word) && word.chars().count() > 1 && !word.starts_with(char::is_numeric) && !is_currency {
                caption.unknown_words += 1;
            }
        }
        caption
    }

    /// Adds the terms in `word`, and says whether they account for all of it.
    fn add(&mut self, word: &str) -> bool {
        let word: String = unicode_normalization::UnicodeNormalization::nfc(word).collect();
        if word.len() > LONGEST_WORD {
            return false;
        }
        if let Some(terms) = segment(&word, 0).or_else(|| misprinted(&word).map(|term| vec![term])) {
            self.terms.extend(terms);
            return true;
        }
        // OCR runs words together, and so does German.
        let cuts = (1..word.len()).filter(|&cut| word.is_char_boundary(cut));
        let ends = cuts.flat_map(|cut| [&word[..cut], &word[cut..]]).filter(|end| end.len() >= LONG_TERM);
        let known = ends.filter_map(|end| Some((end.len(), *TERMS.get(end)?))).max_by_key(|(length, _)| *length);
        self.terms.extend(known.map(|(_, term)| term));
        false
    }

    fn has(&self, term: Term) -> bool {
        self.terms.contains(&term)
    }

    pub fn mentions(&self, role: Role) -> bool {
        self.has(Term::Is(role))
    }

    pub(super) fn unknown_words(&self) -> usize {
        self.unknown_words
    }

    /// Whether it has only words such as `Charges`, which name nothing.
    pub fn is_filler(&self) -> bool {
        self.is_plain() && !self.terms.is_empty() && self.terms.iter().all(|term| *term == Term::Filler)
    }

    /// Whether it has no other words, as `Total VAT` has none and `Tax advice` has one.
    pub fn is_plain(&self) -> bool {
        self.unknown_words == 0
    }

    /// Whether it says that nothing is added to it, as `Grand total` and `Total incl. VAT` do.
    pub fn is_final(&self) -> bool {
        self.has(Term::Grand) || self.has(Term::Including)
    }

    /// Whether it is the amount that a tax is levied on.
    pub fn is_base(&self) -> bool {
        self.has(Term::Base)
    }

    pub fn plain_role(&self) -> Option<Role> {
        self.role().filter(|_| self.is_plain())
    }

    pub fn role(&self) -> Option<Role> {
        use Role::*;
        let first = |roles: &[Role]| roles.iter().copied().find(|&role| self.mentions(role));
        let is_sum = self.mentions(Total) || self.has(Term::Amount);
        if let Some(role) = first(&[Carried, Change, Subtotal]) {
            return Some(role);
        }
        if self.has(Term::Excluding) && (is_sum || self.mentions(Tax)) {
            return Some(Net);
        }
        if self.is_final() && (is_sum || self.has(Term::Grand)) {
            return Some(Total);
        }
        let role = first(&[Discount, Rounding, Cash, Paid, Due, Net, Tax, Tip, Service, Shipping]);
        match role {
            None if self.mentions(Count) => Some(Count),
            None if is_sum => Some(Total),
            role => role,
        }
    }
}

/// `word` as a run of terms, as in `grandtotal`.
fn segment(word: &str, depth: usize) -> Option<Vec<Term>> {
    const SHORTEST_PART: usize = 3;
    if let Some(term) = TERMS.get(word) {
        return Some(vec![*term]);
    }
    let cuts = (SHORTEST_PART..=word.len().saturating_sub(SHORTEST_PART)).rev();
    cuts.filter(|&cut| depth < 3 && word.is_char_boundary(cut)).find_map(|cut| {
        let first = *TERMS.get(&word[..cut])?;
        let mut terms = segment(&word[cut..], depth + 1)?;
        terms.push(first);
        Some(terms)
    })
}

/// The term that `word` is with one letter misread, lost or added. Only the commonest captions are guessed at.
fn misprinted(word: &str) -> Option<Term> {
    const COMMON: [&str; 9] =
        ["subtotal", "total", "change", "kembalian", "kembali", "tunai", "service", "discount", "pajak"];
    let is_one_edit = |term: &str| {
        let (a, b) = (word.as_bytes(), term.as_bytes());
        let head = a.iter().zip(b).take_while(|(x, y)| x == y).count();
        let tail = a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(x, y)| x == y).count();
        a.len().max(b.len()) - head - tail <= 1
    };
    TERMS.get(COMMON.into_iter().find(|term| is_one_edit(term))?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_inside_a_word_is_none() {
        for item in ["Hosting August", "Taxi to site", "Internet access", "Barolo", "Nettle tea"] {
            assert_eq!(Caption::new(item).role(), None, "{item}");
        }
        assert!(!Caption::new("Tax advice").is_plain());
    }

    #[test]
    fn qualifiers_decide_the_role() {
        for (text, role) in [
            ("Total (excl. VAT)", Role::Net),
            ("Total incl. VAT", Role::Total),
            ("VAT included", Role::Tax),
            ("GRANDTOTAL", Role::Total),
            ("Sub Tofal", Role::Subtotal),
            ("Net à payer", Role::Due),
            ("Summe Umsatzsteuer", Role::Tax),
        ] {
            assert_eq!(Caption::new(text).role(), Some(role), "{text}");
        }
    }
}
