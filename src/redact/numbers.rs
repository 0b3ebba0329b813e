//! IBANs, card numbers and phone numbers. A wrong check digit does not make one less personal.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use rightshape_page::print::{Locale, find_dates};
use rustc_hash::FxHashMap;

use super::{matches, regex};
use crate::lint::Check;

/// Each country of the IBAN registry, with the length of its numbers.
const IBAN_LENGTHS: &str = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 DK18 \
    DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 \
    KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 \
    QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30";
/// A number is known again by this many of its last digits, however it is grouped and whatever prefix it has.
const TAIL_DIGITS: usize = 8;

static IBAN_START: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z]{2} ?[0-9]{2}"));
static CARD: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"[\t\p{Zs}\p{Pd}.]{1,3}";
    regex(&format!("[2-6][0-9]{{3}}(?:(?:{gap}[0-9]{{4}}){{3}}|{gap}[0-9]{{6}}{gap}[0-9]{{4,5}}|[0-9]{{9,15}})"))
});
/// After nine digits, a slash parts two phone numbers.
static CAPTIONED_PHONE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)(?:^|\PL)(?:t[eé]l(?:[eé](?:phone|fon(?:o|nummer)?|foon|fax))?|phone|ph|fon|fax|facsimile|mobile?|mob|m[oó]vil",
        r"|portable|cell|handy|gsm|h/?p|whatsapp|call(?: us| me)?(?: at| on)?|contact|hotline|careline|[tfm][:.])",
        r"(?:[^\pL0-9+(\n]{0,3}(?:no|nr|number))?[^\pL0-9+(]{0,6}(?<value>\+?\(?\+?[0-9]",
        r"(?:[\p{Zs}\p{Pd}()./]{0,3}[0-9]){6,8}(?:[\p{Zs}\p{Pd}().]{0,3}[0-9]){0,6})",
    ))
});
/// With a country code, with a trunk zero, or in the North American form.
static BARE_PHONE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\(?\+ ?[1-9](?:[\p{Zs}\p{Pd}()./]{0,3}[0-9]){7,8}(?:[\p{Zs}\p{Pd}().]{0,3}[0-9]){0,6}",
        r"|0[1-9][0-9]{8,10}",
        r"|(?:\(0[1-9][0-9]{0,3}\) ?-?|0[1-9][0-9]{0,3} ?[ /-] ?)[0-9]{2}(?:[ -]?[0-9]){4,7}",
        r"|0[1-9](?:\.[0-9]{2}){4}|00[1-9][0-9]{0,2}[ -](?:[ ()-]{0,2}[0-9]){7,12}",
        r"|(?:1[ .-])?(?:\([2-9][0-9]{2}\) ?-?|[2-9][0-9]{2} ?[ .\p{Pd}] ?)[0-9]{3} ?[ .\p{Pd}] ?[0-9]{4}",
        r"|\([2-9][0-9]{2}\) ?[0-9]{7}",
    ))
});
static DIGIT_RUN: LazyLock<Regex> = LazyLock::new(|| regex(r"\+?\(?[0-9](?:[\p{Zs}\p{Pd}()./]{0,3}[0-9]){6,}"));

/// The kind of each number that was found, by its last digits.
#[derive(Default)]
pub(super) struct KnownNumbers(FxHashMap<String, &'static str>);

impl KnownNumbers {
    pub fn learn(&mut self, text: &str) {
        for (range, kind) in by_form(text) {
            let digits = digits(&text[range]);
            let tail = &digits[digits.len().saturating_sub(TAIL_DIGITS)..];
            // An account number is often padded, and many other numbers hold a row of zeros.
            if tail.bytes().filter(|&digit| digit != b'0').count() > 3 {
                self.0.entry(tail.to_owned()).or_insert(kind);
            }
        }
    }

    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &'static str)> {
        let mut found = by_form(text);
        for run in DIGIT_RUN.find_iter(text) {
            let digits = digits(&text[run.range()]);
            let tails = (TAIL_DIGITS - 1..=digits.len())
                .flat_map(|end| [TAIL_DIGITS, TAIL_DIGITS - 1].map(|length| &digits[end.saturating_sub(length)..end]));
            let kind = tails.filter_map(|tail| self.0.get(tail)).next();
            let overlaps = |(range, _): &(Range<usize>, _)| range.start < run.end() && run.start() < range.end;
            if let Some(kind) = kind.filter(|_| !found.iter().any(overlaps)) {
                found.push((run.range(), kind));
            }
        }
        found
    }
}

fn by_form(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let ibans: Vec<_> = IBAN_START.find_iter(text).filter_map(|start| iban(text, start.start())).collect();
    let is_apart = |range: &Range<usize>| {
        let is_in_iban =
            ibans.get(ibans.partition_point(|iban| iban.end <= range.start)).is_some_and(|iban| iban.start < range.end);
        !is_in_iban && stands_alone(text, range)
    };
    // Groups that stand further apart may be the cells of a table.
    let is_card = |range: &Range<usize>| {
        let (print, digits) = (&text[range.clone()], digits(&text[range.clone()]));
        let is_plainly_grouped = print.contains([' ', '-']) && print.len() <= digits.len() + 3;
        is_plainly_grouped || Check::Luhn.passes(&digits)
    };
    let cards = matches(&CARD, text).filter(is_apart).filter(is_card);
    let dates = find_dates(text, Locale::default());
    let is_no_date = |range: &Range<usize>| {
        let date = dates.get(dates.partition_point(|date| date.range.end <= range.start));
        // A French number is five pairs, of which the first three look like a date.
        let is_in_pairs = text[range.clone()].split(['.', '-']).map(str::len).eq([2; 5]);
        is_in_pairs || date.is_none_or(|date| date.is_compact || date.range.start > range.start)
    };
    let is_long = |range: &Range<usize>| digits(&text[range.clone()]).len() >= 9;
    let bare_phones = matches(&BARE_PHONE, text).filter(is_apart).filter(is_long);
    let phones = matches(&CAPTIONED_PHONE, text).chain(bare_phones).filter(is_no_date);
    let mut found: Vec<_> = cards.map(|range| (range, "CARD")).chain(phones.map(|range| (range, "PHONE"))).collect();
    found.extend(ibans.into_iter().map(|range| (range, "IBAN")));
    found
}

/// Whether the digits are neither part of a longer number nor the whole part of an amount.
fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let is_digit = |c: char| c.is_ascii_digit();
    !before.strip_suffix(['.', '-']).unwrap_or(before).ends_with(is_digit)
        && !after.strip_prefix('.').unwrap_or(after).starts_with(is_digit)
}

/// The IBAN that starts at byte `start`, which may have lost or gained a digit.
fn iban(text: &str, start: usize) -> Option<Range<usize>> {
    let country = text[start..start + 2].to_ascii_uppercase();
    let length: usize = IBAN_LENGTHS.split_whitespace().find_map(|entry| entry.strip_prefix(&country))?.parse().ok()?;
    let (mut compact, mut end, mut gap) = (String::new(), start, 0);
    for (offset, character) in text[start..].char_indices() {
        if character.is_ascii_alphanumeric() && (compact.len() < length || (gap == 0 && character.is_ascii_digit())) {
            compact.push(character);
            (end, gap) = (start + offset + 1, 0);
        } else if (character.is_whitespace() || "-.".contains(character)) && gap < 2 {
            gap += 1;
        } else {
            break;
        }
    }
    let is_near = compact.len() + 2 >= length && 2 * digits(&compact).len() > compact.len();
    let is_printed_so =
        text[start..start + 2] == country && !text[..start].ends_with(|c: char| c.is_alphanumeric() && c != 'N');
    (Check::Iban.passes(&compact) || (is_near && is_printed_so)).then_some(start..end)
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_found_whatever_parts_their_groups() {
        for print in [
            "DE89\t3704\t0044\t0532\t0130\t00",
            "DE89\u{202f}3704\u{202f}0044\u{202f}0532\u{202f}0130\u{202f}00",
            "4111\t1111\t1111\t1111",
            "4012.8888.8888.1881",
            "5105  1051  0510  5100",
            "212\u{2011}555\u{2011}0147",
            "415 555 2672",
            "07700900456",
        ] {
            let text = format!("See {print} now");
            assert!(by_form(&text).iter().any(|(range, _)| text[range.clone()] == *print), "{print}");
        }
        let two = "Phone: +44 20 7946 0958 / 020 7946 0111";
        let found: std::collections::BTreeSet<_> = by_form(two).into_iter().map(|(range, _)| &two[range]).collect();
        assert_eq!(Vec::from_iter(found), ["+44 20 7946 0958", "020 7946 0111"]);
        assert!(by_form("2021\t2022\t2023\t2025").is_empty());
    }
}
