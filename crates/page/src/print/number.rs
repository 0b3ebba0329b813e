//! Printed numbers: where they stand as whole tokens, and their values.

use std::ops::Range;

use rust_decimal::Decimal;
use serde_json::Number;
use smallvec::SmallVec;

use super::digits::{Readings, digit_runs, read_with, readings, with_leading_point};
use super::sign::{MINUS, Sign, TRIANGLES, money_sign, past_currency, side_mark, sign, strip_currency_suffix};
use super::surroundings::{Marking, Surroundings};
use super::{DecimalMark, Locale, Misprint, currency, is_digit, is_letter};
use crate::packs::Packs;

/// More groups than any amount has; it keeps a long row of figures linear.
const MAX_SPACED_GROUPS: usize = 6;

/// A number that stands in a text as a whole token.
#[derive(Clone, Debug)]
pub struct PrintedNumber {
    /// Its digits and separators, in bytes.
    pub range: Range<usize>,
    /// The values that the print allows: one, unless grouping or sign is in doubt.
    pub readings: Readings,
    /// What stands beside it that its readings do not settle.
    pub marking: Marking,
}

/// Reads a text that is one number, perhaps with a sign, a currency or a percent sign.
pub fn parse_number(text: &str, locale: Locale) -> Result<Decimal, Misprint> {
    let text = text.trim();
    let (text, bracketed) = match text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')) {
        Some(inner) => (inner, true),
        None => (text, false),
    };
    let unmarked = text.strip_prefix(TRIANGLES).or_else(|| {
        ["CR", "Cr"].iter().find_map(|mark| text.strip_suffix(mark)).filter(|rest| !rest.ends_with(is_letter))
    });
    let (text, bracketed) = unmarked.map_or((text, bracketed), |text| (text.trim(), true));
    let first = text.find(is_digit).ok_or(Misprint::Unreadable)?;
    let start = with_leading_point(text, first);
    let after = text.trim_end_matches(|c| !is_digit(c)).len();
    let suffix = [",--", ",-", ",–", ".-", ".–", "/-"].iter().find_map(|whole| text[after..].strip_prefix(whole));

    if text[after..].contains('+') {
        return Err(Misprint::Unreadable);
    }
    let mut minuses = usize::from(bracketed);
    for affix in [&text[..start], suffix.unwrap_or(&text[after..])] {
        minuses += affix.matches(MINUS).count();
        let mut words = affix.split(|c: char| c.is_whitespace() || c == '+' || MINUS.contains(&c));
        if !words.all(|word| word.is_empty() || word == "%" || currency::is_code_or_sign(word)) {
            return Err(Misprint::Unreadable);
        }
    }
    match (readings(&text[start..after], locale).as_slice(), minuses) {
        ([value], 0) => Ok(*value),
        ([value], 1) => Ok(-*value),
        ([_, _], 0 | 1) => Err(Misprint::TwoReadings),
        _ => Err(Misprint::Unreadable),
    }
}

/// Every number in `text`, by start.
pub fn find_numbers(text: &str, locale: Locale) -> Vec<PrintedNumber> {
    let runs: Vec<_> = digit_runs(text).collect();
    let (mut found, mut taken) = (Vec::new(), 0);
    let has_debits = text.contains("CR") && runs.iter().any(|run| side_mark(&text[run.end..]) == Some("DR"));
    let in_context = |text, range, locale| in_context(text, range, locale, has_debits);
    for (index, run) in runs.iter().enumerate() {
        if run.start < taken {
            continue;
        }
        let spaced = runs[index..]
            .windows(2)
            .take(MAX_SPACED_GROUPS)
            .take_while(|pair| &text[pair[0].end..pair[1].start] == " ")
            .map(|pair| run.start..pair[1].end)
            .filter_map(|range| in_context(text, range, locale));
        if let Some(joined) = spaced.last() {
            // `2 150.00` may be a quantity and a price. A decimal comma says grouping, unless more amounts follow.
            let print = &text[joined.range.clone()];
            let is_in_row = runs[index..]
                .iter()
                .take(MAX_SPACED_GROUPS + 2)
                .find(|next| next.start > joined.range.end)
                .is_some_and(|next| {
                    !text[joined.range.end..next.start].contains('\n') && text[next.clone()].contains(['.', ','])
                });
            let is_grouped =
                print.contains(',') || (!print.contains('.') && currency::beside(text, &joined.range).is_some());
            if is_grouped && !is_in_row {
                taken = joined.range.end;
            }
            found.push(joined);
            if run.start < taken {
                continue;
            }
        }
        if !readings(&text[run.clone()], Locale::default()).is_empty() {
            found.extend(in_context(text, run.clone(), locale));
        } else if let Some(value) = with_one_mark(&text[run.clone()]) {
            found.push(PrintedNumber {
                range: run.clone(),
                readings: SmallVec::from_slice(&[value]),
                marking: Marking::None,
            });
        } else if text[run.clone()].split(',').all(|listed| readings(listed, Locale::default()).len() == 1) {
            let mut start = run.start;
            for listed in text[run.clone()].split(',') {
                found.extend(in_context(text, start..start + listed.len(), locale));
                start += listed.len() + 1;
            }
        }
    }
    found
}

/// `38.500.00`: OCR takes a comma for a point, so that one mark both groups and sets off the cents.
fn with_one_mark(run: &str) -> Option<Decimal> {
    let (whole, cents) = run.rsplit_once('.').filter(|(whole, cents)| cents.len() == 2 && whole.ends_with('0'))?;
    read_with(&format!("{whole},{cents}"), DecimalMark::Comma)
}

/// The mark that the amounts in `text` use, if they all but agree.
pub(super) fn infer_mark(text: &str, packs: &Packs) -> Option<DecimalMark> {
    let (mut points, mut commas) = (0, 0);
    // Whether an amount with a currency has cents, after a point and after a comma.
    let mut has_cents = [false; 2];
    for range in digit_runs(text) {
        let run = &text[range.clone()];
        for (has_cents, mark) in has_cents.iter_mut().zip([DecimalMark::Point, DecimalMark::Comma]) {
            *has_cents |= read_with(run, mark).is_some_and(|value| value.scale() == 2)
                && currency::beside(text, &range).is_some();
        }
        let decimals =
            if readings(run, Locale::default()).len() == 2 && is_grouped_amount(text, &range, packs) { 0 } else { 2 };
        let shows = |mark| read_with(run, mark).is_some_and(|value| value.scale() == decimals);
        points += usize::from(shows(DecimalMark::Point));
        commas += usize::from(shows(DecimalMark::Comma));
    }
    match (points, commas) {
        _ if points > 4 * commas => Some(DecimalMark::Point),
        _ if commas > 4 * points => Some(DecimalMark::Comma),
        _ if has_cents == [true, false] => Some(DecimalMark::Point),
        _ if has_cents == [false, true] => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// The exact value of a JSON number, if it has at most 28 digits.
pub fn decimal_of(number: &Number) -> Option<Decimal> {
    match number.as_i128() {
        Some(integer) => Decimal::try_from_i128_with_scale(integer, 0).ok(),
        None => Decimal::from_str_exact(&number.as_f64()?.to_string()).ok(),
    }
}

/// A decimal literal as a JSON number, or `None` if that would round it.
pub fn json_number(literal: &str) -> Option<Number> {
    fn significant(literal: &str) -> String {
        let mantissa = literal.split(['e', 'E']).next().unwrap_or(literal);
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    }
    let number: Number = literal.parse().ok()?;
    (significant(&number.to_string()) == significant(literal)).then_some(number)
}

/// Reads the digits at `range` with what surrounds them; `None` if they are a piece of a code, date or time.
fn in_context(text: &str, range: Range<usize>, locale: Locale, has_debits: bool) -> Option<PrintedNumber> {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let mut readings = readings(&text[range.clone()], locale);
    let is_plain_integer = text[range.clone()].chars().all(is_digit);
    if let Some((cents, length)) =
        cents_after(before, after).filter(|_| is_plain_integer && !is_part_of_code(before, ""))
    {
        let readings = SmallVec::from_slice(&[*readings.first()? + cents]);
        return Some(signed(text, range.start..range.end + length, readings, locale, has_debits));
    }
    if readings.is_empty() || is_scaled(after, locale.packs) || (is_plain_integer && is_part_of_code(before, after)) {
        return None;
    }
    if readings.len() == 2 {
        let sign = currency::beside(text, &range);
        if sign.is_some_and(currency::has_mills) && text[range.clone()].contains('.') {
            readings.retain(|value| value.scale() == 3);
        } else if sign == Some("£") && text[range.clone()].contains('.') {
            readings.retain(|value| value.scale() == 3);
        } else if is_grouped_amount(text, &range, locale.packs) || (sign.is_none() && text[range.clone()].contains(','))
        {
            // Three decimals after a comma are rare enough to need a locale, or other amounts that show it.
            readings.retain(|value| value.scale() == 0);
        }
    }
    Some(signed(text, range, readings, locale, has_debits))
}

/// The number at `range`, with the sign that all its marks give to `readings`.
fn signed(text: &str, range: Range<usize>, mut readings: Readings, locale: Locale, has_debits: bool) -> PrintedNumber {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let lead = strip_currency_suffix(before);
    let is_money = readings.iter().any(|value| value.scale() >= 2) || currency::beside(text, &range).is_some();
    let marked = is_money.then(|| money_sign(before, lead, after, has_debits)).flatten();
    let in_cell = marked.unwrap_or_else(|| sign(before, lead, after));
    // Zero has no sign to doubt.
    let is_settled = in_cell == Sign::Minus || readings.iter().all(Decimal::is_zero);
    let (sign, marking) = if is_settled {
        (in_cell, Marking::None)
    } else {
        Surroundings::of(text, &range, is_money).sign(in_cell, locale.packs)
    };
    match sign {
        Sign::Plus => {}
        Sign::Minus => readings.iter_mut().for_each(|value| *value = -*value),
        Sign::Either => readings.extend(readings.clone().into_iter().map(|value| -value)),
    }
    PrintedNumber { range, readings, marking }
}

/// The cents of `$49⁹⁵` or `49€95`, and their length in `after`.
fn cents_after(before: &str, after: &str) -> Option<(Decimal, usize)> {
    let (digits, rest) = match after.strip_prefix('€') {
        Some(rest) => ("0123456789", rest),
        None => ("⁰¹²³⁴⁵⁶⁷⁸⁹", after),
    };
    let beyond = rest.trim_start_matches(|c| digits.contains(c));
    let values = rest[..rest.len() - beyond.len()].chars().filter_map(|c| digits.chars().position(|own| own == c));
    let [tens, ones] = values.collect::<Vec<_>>()[..] else { return None };
    let is_money = rest != after || strip_currency_suffix(before).is_some() || past_currency(beyond) != beyond;
    let runs_on = beyond.strip_prefix(['.', ',']).is_some_and(|more| more.starts_with(is_digit));
    (is_money && !runs_on).then(|| (Decimal::new((tens * 10 + ones) as i64, 2), after.len() - beyond.len()))
}

fn is_part_of_code(before: &str, after: &str) -> bool {
    const LINKS: [char; 4] = ['-', '/', ':', '_'];
    let is_harmless = |word: &str| word.eq_ignore_ascii_case("x") || currency::is_code_or_sign(word);

    let joined = before.strip_suffix(['-', '/', '_']).unwrap_or(before);
    let prefix = &joined[joined.trim_end_matches(is_letter).len()..];
    let rest = after.trim_start_matches(is_letter);
    let suffix = &after[..after.len() - rest.len()];
    before
        .strip_suffix(LINKS)
        .or(before.strip_suffix(['€', '万', '億']))
        .is_some_and(|linked| linked.ends_with(is_digit))
        || after.strip_prefix(LINKS).is_some_and(|linked| linked.starts_with(is_digit))
        || after.strip_prefix(['-', '_']).is_some_and(|linked| linked.starts_with(char::is_uppercase))
        || (!prefix.is_empty() && !is_harmless(prefix))
        || (!suffix.is_empty() && rest.starts_with(is_digit) && !is_harmless(suffix))
}

/// Money has no three decimals, so `€ 1.250` is grouped. Unit prices and a few currencies do have them.
fn is_grouped_amount(text: &str, range: &Range<usize>, packs: &Packs) -> bool {
    let after = &text[range.end..];
    let mut next = after.split_whitespace().take(2).map(|word| word.trim_start_matches(['€', '$', '£']));
    let is_unit_price = next.any(|word| (word.starts_with('/') && word != "/-") || packs.has("numbers.per", word));
    // Pounds are never grouped by a point.
    let has_mills = |sign| currency::has_mills(sign) || (sign == "£" && text[range.clone()].contains('.'));
    currency::beside(text, range).is_some_and(|sign| !has_mills(sign)) && !is_unit_price
}

/// Whether what follows changes the value, as in `1.2 million`, `1½`, `1.5e3` or `12€5`.
fn is_scaled(after: &str, packs: &Packs) -> bool {
    let spaced = after.strip_prefix(' ').unwrap_or(after);
    let word = &spaced[..spaced.len() - spaced.trim_start_matches(is_letter).len()];
    after.starts_with(['½', '¼', '¾', '万', '億', '千'])
        || after.chars().take(2).filter(|&c| "⁰¹²³⁴⁵⁶⁷⁸⁹".contains(c)).count() == 2
        || after.strip_prefix(['e', 'E', '€']).is_some_and(|rest| rest.starts_with(is_digit))
        || ((word.len() > 1 || spaced.len() == after.len()) && packs.has("numbers.multipliers", word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, locale: &str) -> Result<String, Misprint> {
        parse_number(text, locale.parse().unwrap_or_default()).map(|value| value.normalize().to_string())
    }

    fn found(text: &str) -> String {
        let numbers = find_numbers(text, Locale::default().or_inferred(text));
        let readings = numbers.iter().flat_map(|number| &number.readings);
        readings.map(|value| value.normalize().to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn reads_amounts_as_printed() {
        for (text, value) in [
            ("RM 1.234,50", "1234.5"),
            ("$1,234.50", "1234.5"),
            ("12,34,567.00", "1234567"),
            ("CHF 7'410.20", "7410.2"),
            ("8 905,60 €", "8905.6"),
            ("Rs.500/-", "500"),
            ("12,- EUR", "12"),
            ("(45.00)", "-45"),
            ("45.00-", "-45"),
            ("-$.50", "-0.5"),
            ("0,250", "0.25"),
            ("１２３円", "123"),
            ("15 %", "15"),
        ] {
            assert_eq!(parsed(text, "").as_deref(), Ok(value), "{text}");
        }
    }

    #[test]
    fn two_readings_need_a_locale() {
        assert_eq!(parsed("7,250", ""), Err(Misprint::TwoReadings));
        assert_eq!(parsed("7,250", "en-GB").as_deref(), Ok("7250"));
        assert_eq!(parsed("7,250", "de").as_deref(), Ok("7.25"));
    }

    #[test]
    fn refuses_what_is_not_one_number() {
        for text in ["40-45", "18.20 or 81.20", "about 5", "5k", "1.2.3", "12 kg", "--5", "1,23,4", "", "<5"] {
            assert_eq!(parsed(text, ""), Err(Misprint::Unreadable), "{text}");
        }
    }

    #[test]
    fn finds_whole_tokens_only() {
        assert_eq!(found("QB-20317 on 25/12/2018 at 10:30, 12.03.2014, A4, 7026F713"), "");
        assert_eq!(found("RM9.00 2x3.50 15.50SR No.41 合計1280円"), "9 2 3.5 15.5 41 1280");
        assert_eq!(found("refund -45.00, RM-0.20, 3.10-"), "-45 -0.2 -3.1");
        assert_eq!(found("Summe 1.250 EUR"), "1250");
        assert_eq!(found("1.250 kg für 3,50"), "1250 3.5");
        assert_eq!(found("8\u{a0}905,60"), "8905.6");
        assert_eq!(found("Montant 1 234 567,89 €\n2 150,00 300,00"), "1234567.89 2150 2 150 300");
        assert_eq!(found("$1.2 million, 5k, 1½, 12€5, 20317-QB"), "");
        assert_eq!(found("KWD 120.500"), "120.5");
    }

    #[test]
    fn signs_and_cents_are_read_as_they_are_printed() {
        assert_eq!(found("A\t- 238,00 €\nB: € - 5,00\nC\t90,75 -\nD 1,00 € -\n"), "-238 -5 -90.75 -1");
        assert_eq!(found("Tea - 2.50\n3.00 - 4.00\nCake\t-\t5.00"), "2.5 -2.5 3 4 -4 5 -5");
        assert_eq!(found("Amount due $64.20 CR, ▲13,200円"), "-64.2 -13200");
        assert_eq!(found("5.00 USD CR\nA\tCR $6.00\n7,00 CHF – \n£1.245"), "-5 -6 -7 1.245");
        assert_eq!(found("$49⁹⁵ or 12€50, not 10¹²"), "49.95 12.5");
        assert_eq!(found("Pfand\t,75\nNo 5 ,43 Main Street"), "0.75 5 43");
        assert_eq!(found("100 at £1.245, total £124.50"), "100 1.245 124.5");
        assert_eq!(["64.20 CR", "▲13,200", ",75"].map(|text| parsed(text, "ja").unwrap()), ["-64.2", "-13200", "0.75"]);
    }

    #[test]
    fn amounts_with_three_digits_after_either_mark_are_whole() {
        assert_eq!(found("Tea 2.00 8,500\nTotal 17.000"), "2 8500 17000");
        assert_eq!(found("Total 1.250 kg"), "1.25 1250");
        assert_eq!(found("Tea 0.750\nTotal 1.250"), "0.75 1.25 1250");
        assert_eq!(found("Prices in KD\nTotal 1.250"), "1.25 1250");
    }

    #[test]
    fn json_numbers_are_never_rounded() {
        assert_eq!(json_number("9007199254740993").unwrap().to_string(), "9007199254740993");
        assert_eq!(json_number("2.5e+3").unwrap().as_f64(), Some(2500.0));
        assert_eq!(json_number("123456789012345678901234567891"), None);
        assert_eq!(json_number("1e-999"), None);
    }
}
