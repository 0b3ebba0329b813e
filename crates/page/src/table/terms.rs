//! What the caption of an amount says that it is. This is evidence only: arithmetic has the last word.

use crate::loose_words;
use crate::packs::{Packs, Words};
use crate::print::{currency, is_unspaced};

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

impl Role {
    /// By the name of its list in the group `sums`, which is also the name of a field's role.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "subtotal" => Self::Subtotal,
            "net" => Self::Net,
            "carried" => Self::Carried,
            "tax" => Self::Tax,
            "service" => Self::Service,
            "tip" => Self::Tip,
            "shipping" => Self::Shipping,
            "discount" => Self::Discount,
            "rounding" => Self::Rounding,
            "total" => Self::Total,
            "amount_due" => Self::Due,
            "paid" => Self::Paid,
            "cash" => Self::Cash,
            "change" => Self::Change,
            "count" => Self::Count,
            _ => return None,
        })
    }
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

impl Term {
    fn of(word: &str, sums: &Words) -> Option<Self> {
        Some(match sums.list_of(word)? {
            "excluding" => Self::Excluding,
            "including" => Self::Including,
            "grand" => Self::Grand,
            "amount" => Self::Amount,
            "base" => Self::Base,
            "filler" => Self::Filler,
            list => Self::Is(Role::named(list)?),
        })
    }
}

/// A shorter term must be spelled exactly, and stand as a word.
const LONG_TERM: usize = 5;
const MAX_WORDS: usize = 16;
const LONGEST_WORD: usize = 40;

/// The terms of one caption.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Caption {
    terms: Vec<Term>,
    unknown_words: usize,
    /// Its words, loosely.
    spelling: String,
}

impl Caption {
    pub fn new(text: &str, packs: &Packs) -> Self {
        let mut caption = Self::default();
        let sums = packs.words("sums");
        // Scripts without spaces come one character a word, so their terms are looked for in the text.
        if text.contains(is_unspaced) {
            let printed = sums.iter().filter(|term| term.starts_with(is_unspaced) && text.contains(term));
            caption.terms.extend(printed.filter_map(|term| Term::of(term, sums)));
        }
        let mut text = std::borrow::Cow::from(text);
        for dotted in packs.words("spelling.dotted").iter() {
            if text.contains(dotted) {
                text = text.replace(dotted, &dotted.replace('.', "")).into();
            }
        }
        for word in loose_words(&text).take(MAX_WORDS) {
            caption.spelling.push_str(&word);
            let is_currency = word.len() == 3 && currency::is_code(&word.to_ascii_uppercase());
            if !caption.add(&word, packs)
                && word.chars().count() > 1
                && !word.starts_with(char::is_numeric)
                && !is_currency
            {
                caption.unknown_words += 1;
            }
        }
        caption
    }

    /// Adds the terms in `word`, and says whether they account for all of it.
    fn add(&mut self, word: &str, packs: &Packs) -> bool {
        let sums = packs.words("sums");
        let word: String = unicode_normalization::UnicodeNormalization::nfc(word).collect();
        if word.len() > LONGEST_WORD {
            return false;
        }
        if let Some(terms) = segment(&word, 0, sums).or_else(|| misprinted(&word, packs).map(|term| vec![term])) {
            self.terms.extend(terms);
            return true;
        }
        // OCR runs words together, and so does German.
        let cuts = (1..word.len()).filter(|&cut| word.is_char_boundary(cut));
        let ends = cuts.flat_map(|cut| [&word[..cut], &word[cut..]]).filter(|end| end.len() >= LONG_TERM);
        let known = ends.filter_map(|end| Some((end.len(), Term::of(end, sums)?))).max_by_key(|(length, _)| *length);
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
fn segment(word: &str, depth: usize, sums: &Words) -> Option<Vec<Term>> {
    const SHORTEST_PART: usize = 3;
    if let Some(term) = Term::of(word, sums) {
        return Some(vec![term]);
    }
    let cuts = (SHORTEST_PART..=word.len().saturating_sub(SHORTEST_PART)).rev();
    cuts.filter(|&cut| depth < 3 && word.is_char_boundary(cut)).find_map(|cut| {
        let first = Term::of(&word[..cut], sums)?;
        let mut terms = segment(&word[cut..], depth + 1, sums)?;
        terms.push(first);
        Some(terms)
    })
}

/// The term that `word` is with one letter misread, lost or added. Only the commonest captions are guessed at.
fn misprinted(word: &str, packs: &Packs) -> Option<Term> {
    let is_one_edit = |term: &str| {
        let (a, b) = (word.as_bytes(), term.as_bytes());
        let head = a.iter().zip(b).take_while(|(x, y)| x == y).count();
        let tail = a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(x, y)| x == y).count();
        a.len().max(b.len()) - head - tail <= 1
    };
    Term::of(packs.words("spelling.guessed").iter().find(|term| is_one_edit(term))?, packs.words("sums"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_inside_a_word_is_none() {
        for item in ["Hosting August", "Taxi to site", "Internet access", "Barolo", "Nettle tea"] {
            assert_eq!(Caption::new(item, Packs::ready()).role(), None, "{item}");
        }
        assert!(!Caption::new("Tax advice", Packs::ready()).is_plain());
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
            assert_eq!(Caption::new(text, Packs::ready()).role(), Some(role), "{text}");
        }
    }
}
