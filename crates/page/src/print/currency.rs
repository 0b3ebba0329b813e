//! ISO 4217 codes, and the signs that print uses for them.

const CODES: &str = "\
AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF CLF \
CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG \
HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD \
MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF \
SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS \
VED VES VND VUV WST XAF XCD XCG XDR XOF XPF YER ZAR ZMW ZWG";

/// Each sign with the codes that it may stand for. The first is meant unless the document names another.
pub const SIGNS: &[(&str, &[&str])] = &[
    ("US$", &["USD"]),
    ("CA$", &["CAD"]),
    ("AU$", &["AUD"]),
    ("NZ$", &["NZD"]),
    ("HK$", &["HKD"]),
    ("MX$", &["MXN"]),
    ("A$", &["AUD"]),
    ("C$", &["CAD"]),
    ("R$", &["BRL"]),
    ("S$", &["SGD"]),
    ("$", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "ARS", "CLP", "COP", "TWD"]),
    ("€", &["EUR"]),
    ("Euro", &["EUR"]),
    ("Euros", &["EUR"]),
    ("£", &["GBP", "EGP"]),
    ("¥", &["JPY", "CNY"]),
    ("￥", &["JPY", "CNY"]),
    ("円", &["JPY"]),
    ("元", &["CNY", "TWD"]),
    ("₹", &["INR"]),
    ("Rs", &["INR", "PKR", "LKR", "NPR", "MUR"]),
    ("RM", &["MYR"]),
    ("Rp", &["IDR"]),
    ("Fr", &["CHF"]),
    ("zł", &["PLN"]),
    ("Kč", &["CZK"]),
    ("₩", &["KRW"]),
    ("₺", &["TRY"]),
    ("₽", &["RUB"]),
    ("₪", &["ILS"]),
    ("฿", &["THB"]),
    ("₫", &["VND"]),
    ("₱", &["PHP"]),
    ("kr", &[]),
];

/// The names of the currencies that share a sign.
pub const NAMES: &[(&str, &str)] = &[
    ("USD", "US dollar"),
    ("CAD", "Canadian dollar"),
    ("AUD", "Australian dollar"),
    ("NZD", "New Zealand dollar"),
    ("SGD", "Singapore dollar"),
    ("HKD", "Hong Kong dollar"),
    ("MXN", "pesos mexicano"),
    ("ARS", "pesos argentino"),
    ("CLP", "pesos chileno"),
    ("COP", "pesos colombiano"),
];

/// Whether amounts in this currency have three decimals.
pub fn has_mills(code: &str) -> bool {
    ["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"].contains(&code)
}

pub fn is_code(text: &str) -> bool {
    text.len() == 3 && CODES.as_bytes().chunks(4).any(|code| &code[..3] == text.as_bytes())
}

/// The codes that a sign may stand for.
pub fn codes_of(sign: &str) -> Option<&'static [&'static str]> {
    let sign = sign.trim_end_matches('.');
    SIGNS.iter().find(|(known, _)| known.eq_ignore_ascii_case(sign)).map(|(_, codes)| *codes)
}

pub fn is_code_or_sign(text: &str) -> bool {
    is_code(text) || codes_of(text).is_some()
}

/// Whether `c` can be part of a code or a sign.
pub fn is_sign_char(c: char) -> bool {
    super::is_letter(c) || "$€£¥￥円元₹₩₺₽₪฿₫₱".contains(c)
}

/// The sign or code that stands just before the number at `range`, or else just after it.
pub fn beside<'a>(text: &'a str, range: &std::ops::Range<usize>) -> Option<&'a str> {
    const GAP: [char; 6] = [' ', '\t', '\u{a0}', '\u{202f}', '-', ':'];
    let before = text[..range.start].trim_end_matches(GAP).trim_end_matches('.');
    let after = text[range.end..].trim_start_matches(GAP);
    let leading = &before[before.trim_end_matches(is_sign_char).len()..];
    let trailing = &after[..after.len() - after.trim_start_matches(is_sign_char).len()];
    [leading, trailing].into_iter().find(|sign| is_code_or_sign(sign))
}
