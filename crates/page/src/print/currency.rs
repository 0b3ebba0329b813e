//! ISO 4217 codes, and the signs that print uses for them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::packs::Packs;

const CODES: &str = "\
AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF CLF \
CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG \
HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD \
MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF \
SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS \
VED VES VND VUV WST XAF XCD XCG XDR XOF XPF YER ZAR ZMW ZWG";

#[derive(Deserialize)]
struct Table {
    signs: Vec<Sign>,
    names: BTreeMap<String, String>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../grammars/packs/currencies.toml")).expect("the table of signs is valid")
});

/// A sign, with the codes that it may stand for.
#[derive(Debug, Deserialize)]
pub struct Sign {
    pub sign: String,
    pub codes: Vec<String>,
    /// Whether the first code is meant unless something says otherwise.
    #[serde(default)]
    pub usual: bool,
}

impl Sign {
    pub fn is(&self, print: &str) -> bool {
        self.sign.eq_ignore_ascii_case(print.trim_end_matches('.'))
    }

    pub fn may_mean(&self, code: &str) -> bool {
        self.codes.iter().any(|own| own == code)
    }
}

pub fn signs() -> &'static [Sign] {
    &TABLE.signs
}

pub fn sign(print: &str) -> Option<&'static Sign> {
    let print = print.trim_end_matches('.');
    signs().iter().find(|own| own.sign.eq_ignore_ascii_case(print))
}

/// The name of a currency that shares its sign.
pub fn name_of(code: &str) -> Option<&'static str> {
    TABLE.names.get(code).map(String::as_str)
}

/// `text`, if it is a code.
pub fn code(text: &str) -> Option<&'static str> {
    CODES.split(' ').find(|code| *code == text)
}

/// The currency that a code or a sign means with nothing else to go by.
pub fn usual_code(print: &str) -> Option<&'static str> {
    let Some(sign) = sign(print) else { return code(print) };
    if sign.usual || sign.codes.len() == 1 { sign.codes.first().map(String::as_str) } else { None }
}

/// Whether amounts in this currency have three decimals.
pub fn has_mills(code: &str) -> bool {
    ["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"].contains(&code)
}

pub fn is_code(text: &str) -> bool {
    text.len() == 3 && CODES.as_bytes().chunks(4).any(|code| &code[..3] == text.as_bytes())
}

pub fn is_code_or_sign(text: &str) -> bool {
    is_code(text) || sign(text).is_some()
}

/// Whether `c` can be part of a code or a sign.
pub fn is_sign_char(c: char) -> bool {
    super::is_letter(c) || "$€£¥￥円元₹₩₺₽₪฿₫₱".contains(c)
}

/// The sign or code that stands just before the number at `range`, or else just after it.
pub fn beside<'a>(text: &'a str, range: &Range<usize>) -> Option<&'a str> {
    const GAP: [char; 6] = [' ', '\t', '\u{a0}', '\u{202f}', '-', ':'];
    let before = text[..range.start].trim_end_matches(GAP).trim_end_matches('.');
    let after = text[range.end..].trim_start_matches(GAP);
    let leading = &before[before.trim_end_matches(is_sign_char).len()..];
    let trailing = &after[..after.len() - after.trim_start_matches(is_sign_char).len()];
    [leading, trailing].into_iter().find(|sign| is_code_or_sign(sign))
}

/// The currency of the amount at `range`: the one beside it, or in brackets after its caption, as in `Total (RM) 21.40`.
pub fn printed_with<'a>(text: &'a str, range: &Range<usize>, packs: &Packs) -> Option<&'a str> {
    let Some(sign) = beside(text, range) else {
        let inner = text[..range.start].trim_end_matches([' ', '\t', ':']).strip_suffix(')')?;
        let before = inner.trim_end_matches(is_sign_char);
        return Some(&inner[before.len()..]).filter(|sign| before.ends_with('(') && is_code_or_sign(sign));
    };
    let start = sign.as_ptr().addr() - text.as_ptr().addr();
    if ends_a_name(text, &(start..start + sign.len()), packs) { None } else { Some(sign) }
}

/// The currencies that `text` names in brackets, as the heading `Amount (RM)` does.
pub fn in_brackets(text: &str) -> impl Iterator<Item = &str> {
    let inner = text.split('(').skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    inner.filter(|inner| is_code_or_sign(inner))
}

/// Whether the code at `range` is a word too, and follows another word, as in `BLUE PEN` and `SDN BHD`.
pub(crate) fn ends_a_name(text: &str, range: &Range<usize>, packs: &Packs) -> bool {
    if !packs.has("money.lookalikes", &text[range.clone()]) {
        return false;
    }
    let word = last_word(&text[..range.start]);
    !word.is_empty() && !packs.has("money.captions", word) && !packs.has("money.leads", word)
}

/// The word that ends `text`, but for a space or a point.
pub(crate) fn last_word(text: &str) -> &str {
    let text = text.strip_suffix(' ').unwrap_or(text);
    let text = text.strip_suffix('.').unwrap_or(text);
    &text[text.trim_end_matches(super::is_letter).len()..]
}
