//! Printed dates: numeric, or with a month's name or an era's.

use std::ops::Range;

use jiff::civil::Date;
use smallvec::SmallVec;

use super::calendar::{era_ending, month_named};
use super::{DateOrder, Locale, Misprint, digit, find_spelled, is_digit, is_letter};
use crate::packs::Packs;

type Readings = SmallVec<[Date; 2]>;

/// A date that stands in a text.
#[derive(Clone, Debug)]
pub struct PrintedDate {
    /// In bytes.
    pub range: Range<usize>,
    /// One date, or two if nothing says whether day or month comes first.
    pub readings: Readings,
    /// Eight bare digits.
    pub is_compact: bool,
}

/// Reads a text that is one date, perhaps with its weekday or a time of day.
pub fn parse_date(text: &str, locale: Locale) -> Result<Date, Misprint> {
    let dates = find_dates(text, locale);
    let [date] = dates.as_slice() else { return Err(Misprint::Unreadable) };
    let (before, after) = (&text[..date.range.start], &text[date.range.end..]);
    let has_time = |side: &str| side.contains(':') || side.to_lowercase().contains(['h', 'm']);
    let is_harmless = |side: &str| {
        (has_time(side) || !side.contains(is_digit))
            && side
                .split(|c: char| !c.is_alphabetic())
                .all(|word| word.is_empty() || locale.packs.has("dates.companions", word))
    };
    match date.readings.as_slice() {
        _ if !is_harmless(before) || !is_harmless(after) => Err(Misprint::Unreadable),
        [date] => Ok(*date),
        _ => Err(Misprint::TwoReadings),
    }
}

/// Every date in `text`, in order.
pub fn find_dates(text: &str, locale: Locale) -> Vec<PrintedDate> {
    let settle = |(range, print): (Range<usize>, Print)| {
        let readings = print.readings(locale.date_order);
        let is_compact = text[range.clone()].chars().all(is_digit);
        (!readings.is_empty()).then_some(PrintedDate { range, readings, is_compact })
    };
    scan(text, locale.packs).into_iter().filter_map(settle).collect()
}

/// What the dates of a text show of their order.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Shown {
    Order(DateOrder),
    BothOrders,
    /// Some can be read two ways, and none settles them.
    OpenDates,
    Nothing,
}

pub(super) fn infer_order(text: &str, packs: &Packs) -> Shown {
    let prints = scan(text, packs);
    let certain: rustc_hash::FxHashSet<Date> = prints
        .iter()
        .filter_map(|(_, print)| if let Print::Certain(date) = print { Some(*date) } else { None })
        .collect();
    // A sort code or an account number may look like a date, but not like the dates that are in doubt.
    let style = |range: &Range<usize>| {
        let print = &text[range.clone()];
        (print.chars().find(|&c| !is_digit(c)), print.chars().rev().take_while(|&c| is_digit(c)).count())
    };
    let in_doubt = prints.iter().filter(|(_, print)| print.readings(None).len() == 2);
    let styles: rustc_hash::FxHashSet<_> =
        in_doubt.map(|(range, _)| style(range)).filter(|(mark, _)| mark.is_some()).collect();
    let is_alike = |range| if styles.is_empty() { style(range).0.is_some() } else { styles.contains(&style(range)) };
    let mut orders = prints.iter().filter(|(range, _)| is_alike(range)).filter_map(|(_, print)| {
        let Print::Numeric { day_first, month_first, .. } = print else { return None };
        let is_spelt_out = |date: &Date| certain.contains(date);
        match (day_first, month_first) {
            (Some(_), None) => Some(DateOrder::DayFirst),
            (None, Some(_)) => Some(DateOrder::MonthFirst),
            (Some(a), Some(b)) if is_spelt_out(a) != is_spelt_out(b) => {
                Some(if is_spelt_out(a) { DateOrder::DayFirst } else { DateOrder::MonthFirst })
            }
            _ => None,
        }
    });
    let is_open = |(_, print): &(_, Print)| matches!(print, Print::Numeric { day_first: Some(a), month_first: Some(b), .. } if a != b);
    match orders.next() {
        Some(first) if orders.all(|order| order == first) => Shown::Order(first),
        Some(_) => Shown::BothOrders,
        None if prints.iter().any(is_open) => Shown::OpenDates,
        None => Shown::Nothing,
    }
}

enum Print {
    Certain(Date),
    Numeric { day_first: Option<Date>, month_first: Option<Date>, year_first: Option<Date>, dotted: bool },
}

impl Print {
    fn readings(&self, order: Option<DateOrder>) -> Readings {
        match *self {
            Self::Certain(date) => SmallVec::from_slice(&[date]),
            Self::Numeric { day_first, month_first, year_first, dotted } => {
                // Nobody prints month.day.year unless the locale says so.
                let preferred = match order.or(dotted.then_some(DateOrder::DayFirst)) {
                    Some(DateOrder::DayFirst) => day_first,
                    Some(DateOrder::MonthFirst) => month_first,
                    Some(DateOrder::YearFirst) => year_first,
                    None => None,
                };
                let mut readings: Readings = match preferred {
                    Some(date) => SmallVec::from_slice(&[date]),
                    None => day_first.into_iter().chain(month_first).collect(),
                };
                readings.dedup();
                readings
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Part {
    Digits {
        value: u32,
        count: usize,
    },
    Month(u32),
    /// A day in words.
    Ordinal(u32),
    Word,
}

struct Token {
    part: Part,
    range: Range<usize>,
    /// The end, with any filler words that follow.
    padded_end: usize,
}

fn tokenize(text: &str, packs: &Packs) -> Vec<Token> {
    let (months, fillers) = (packs.words("months"), packs.words("dates.fillers"));
    let mut tokens: Vec<Token> = Vec::new();
    let mut days = find_spelled(text, packs).into_iter().filter(|number| number.is_ordinal).peekable();
    let mut end = 0;
    while let Some(offset) = text[end..].find(|c| is_digit(c) || is_letter(c)) {
        let start = end + offset;
        let same_kind = if text[start..].starts_with(is_digit) { is_digit } else { is_letter };
        end = text[start..].find(|c| !same_kind(c)).map_or(text.len(), |length| start + length);
        let word = &text[start..end];
        while days.next_if(|day| day.range.start < start).is_some() {}
        let part = if let Some(day) = days.next_if(|day| day.range.start == start) {
            end = day.range.end;
            Part::Ordinal(day.value)
        } else if word.starts_with(is_digit) {
            let value = word.chars().take(9).filter_map(digit).fold(0, |value, d| value * 10 + u32::from(d));
            Part::Digits { value, count: word.chars().count() }
        } else if let Some(month) = months.list_of(word).and_then(|month| month.parse().ok()) {
            Part::Month(month)
        } else if let Some(month) = month_named(&word.to_lowercase()).filter(|_| is_beside_a_year(text, start..end)) {
            Part::Month(month)
        } else if word == "元" && era_ending(&text[..start]).is_some() {
            // An era's first year.
            Part::Digits { value: 1, count: 1 }
        } else if let Some(last) = tokens.last_mut().filter(|last| !matches!(last.part, Part::Word))
            && start - last.padded_end <= 5
            && text[last.padded_end..start].chars().all(|c| " \u{a0}\r\n.º°".contains(c))
            && (fillers.contains(word) || (word == "m" && matches!(last.part, Part::Digits { count: 4, .. })))
        {
            last.padded_end = end;
            continue;
        } else {
            Part::Word
        };
        tokens.push(Token { part, range: start..end, padded_end: end });
    }
    tokens
}

/// Another language's `set` or `out` is an English word too, so it needs a year in full.
fn is_beside_a_year(text: &str, word: Range<usize>) -> bool {
    let is_year = |token: &str| token.len() == 4 && (token.starts_with("19") || token.starts_with("20"));
    let mut after = text[word.end..].trim_start_matches(['.', ',', ' ', '-', '/']);
    after = ["de ", "del "].iter().find_map(|filler| after.strip_prefix(filler)).unwrap_or(after);
    let before = text[..word.start].trim_end_matches(['.', ' ']);
    // Lithuanian puts `m.` after the year.
    let before = before.strip_suffix(" m").unwrap_or(before);
    let year_after = &after[..after.len() - after.trim_start_matches(is_digit).len()];
    is_year(year_after) || is_year(&before[before.trim_end_matches(is_digit).len()..])
}

fn scan(text: &str, packs: &Packs) -> Vec<(Range<usize>, Print)> {
    let tokens = tokenize(text, packs);
    let mut found = Vec::new();
    let mut rest = tokens.as_slice();
    while let [first, tail @ ..] = rest {
        rest = tail;
        if let [second, third, after @ ..] = tail
            && let Some(print) = three_parts(text, [first, second, third])
            // In `Page 2 March 14, 2031`, the 14 is no year.
            && !after.first().is_some_and(|year| {
                matches!((second.part, year.part), (Part::Month(_), Part::Digits { count: 4, .. }))
                    && (text[third.padded_end..year.range.start].contains(',') || text[first.range.end..second.range.start].contains(['\n', '\t']))
                    && three_parts(text, [second, third, year]).is_some()
            })
        {
            let day_sign = text[third.range.end..].chars().next().filter(|c| matches!(c, '日' | '일'));
            let era = era_ending(&text[..first.range.start])
                .filter(|_| matches!(first.part, Part::Digits { count: ..4, .. }));
            found.push((
                first.range.start - era.map_or(0, |(length, _)| length)
                    ..third.range.end + day_sign.map_or(0, char::len_utf8),
                print,
            ));
            rest = after;
        } else if let Some(print) = compact(text, first) {
            found.push((first.range.clone(), print));
        }
    }
    found
}

fn three_parts(text: &str, [a, b, c]: [&Token; 3]) -> Option<Print> {
    use Part::{Digits, Month, Ordinal};
    if [a, b, c].iter().any(|token| matches!(token.part, Part::Word)) {
        return None;
    }
    let gaps = [&text[a.padded_end..b.range.start], &text[b.padded_end..c.range.start]];
    let marks = gaps.map(str::trim);
    let (before, after) = (&text[..a.range.start], &text[c.range.end..]);
    let runs_on = |links: &[char]| after.strip_prefix(links).is_some_and(|rest| rest.starts_with(is_digit));

    if matches!(a.part, Month(_)) || matches!(b.part, Month(_)) {
        let is_tight = marks.iter().all(|mark| mark.len() <= 4 && mark.chars().all(|c| ".,-‑/'’º°".contains(c)));
        let short_year_fits = (gaps[0] == gaps[1] || !marks.contains(&"-"))
            && !gaps.concat().contains(['\n', '\t'])
            && !runs_on(&[':', '.', ',']);
        let ends_amount = before.strip_suffix(['.', ',', ':']).is_some_and(|rest| rest.ends_with(is_digit));
        let date = match (a.part, b.part, c.part) {
            _ if !is_tight || ends_amount => None,
            (Digits { value: day, count: 1..=2 }, Month(month), Digits { value, count })
            | (Month(month), Digits { value: day, count: 1..=2 }, Digits { value, count })
                if count == 4 || short_year_fits =>
            {
                date(year(value, count), month, day)
            }
            (Ordinal(day), Month(month), Digits { value, count: 4 })
            | (Month(month), Ordinal(day), Digits { value, count: 4 }) => date(year(value, 4), month, day),
            (Digits { value, count: 4 }, Month(month), Digits { value: day, count: 1..=2 })
                if matches!(marks[0], "-" | "/")
                    || (marks[0] == "." && (after.starts_with('.') || after.starts_with(" d."))) =>
            {
                date(year(value, 4), month, day)
            }
            _ => None,
        };
        return date.map(Print::Certain);
    }

    let (Digits { value: x, count: x_count }, Digits { value: y, count: 1..=2 }, Digits { value: z, count: z_count }) =
        (a.part, b.part, c.part)
    else {
        return None;
    };
    if let Some((_, offset)) = era_ending(before).filter(|_| x_count < 4 && z_count <= 2) {
        let is_date = matches!(marks, ["年", "月"] | [".", "."] | ["/", "/"]);
        return date(Some(offset + x).filter(|_| is_date), y, z).map(Print::Certain);
    }
    let has_full_year = x_count == 4 || z_count == 4;
    let is_date_like = match marks {
        ["年", "月"] | ["년", "월"] => return date(year(x, x_count), y, z).map(Print::Certain),
        ["/", "/"] | ["-", "-"] | [".", "."] | ["–", "–"] => {
            let link: Vec<char> = marks[0].chars().collect();
            let is_in_code = before.strip_suffix(&link[..]).is_some_and(|rest| rest.ends_with(char::is_alphanumeric));
            let follows_letters = before.strip_suffix(&link[..]).is_some_and(|rest| rest.ends_with(is_letter));
            let is_range = has_full_year && marks[0] != "." && !follows_letters;
            (gaps[0] == gaps[1] || has_full_year)
                && !gaps.concat().contains('\n')
                && (is_range || !(is_in_code || runs_on(&link)))
                && (has_full_year || !before.ends_with(is_letter))
        }
        _ => gaps == [" ", " "] && has_full_year && c.range.end - a.range.start == 10 && !runs_on(&['.', ',']),
    };
    match (x_count, z_count) {
        _ if !is_date_like => None,
        (4, 1..=2) => date(year(x, 4), y, z).map(Print::Certain),
        (1..=2, _) => numeric([x, y, z], x_count, z_count, marks[0] == "."),
        _ => None,
    }
}

/// Eight digits on their own: `20180325` or `25032018`.
fn compact(text: &str, token: &Token) -> Option<Print> {
    let Part::Digits { value, count: 8 } = token.part else { return None };
    let is_near = |year: u32| (1990..2070).contains(&year);
    if text[..token.range.start].ends_with(|c| is_letter(c) || "-/#".contains(c)) {
        None
    } else if let Some(date) = date(Some(value / 10_000).filter(|&year| is_near(year)), value / 100 % 100, value % 100)
    {
        Some(Print::Certain(date))
    } else if is_near(value % 10_000) {
        numeric([value / 1_000_000, value / 10_000 % 100, value % 10_000], 2, 4, false)
    } else {
        None
    }
}

fn numeric([x, y, z]: [u32; 3], x_count: usize, z_count: usize, dotted: bool) -> Option<Print> {
    let (day_first, month_first) = (date(year(z, z_count), y, x), date(year(z, z_count), x, y));
    let year_first = date(year(x, x_count).filter(|_| z_count <= 2), y, z);
    day_first.or(month_first).or(year_first).map(|_| Print::Numeric { day_first, month_first, year_first, dotted })
}

/// Two digits follow POSIX: 69 to 99 are in the last century.
fn year(value: u32, count: usize) -> Option<u32> {
    match (count, value) {
        (2, 69..) => Some(1900 + value),
        (2, _) => Some(2000 + value),
        // Thailand counts from the Buddha.
        (4, 2500..2650) => Some(value - 543),
        (4, 1000..3000) => Some(value),
        _ => None,
    }
}

fn date(year: Option<u32>, month: u32, day: u32) -> Option<Date> {
    Date::new(year?.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, locale: &str) -> Result<String, Misprint> {
        parse_date(text, locale.parse().unwrap_or_default()).map(|date| date.to_string())
    }

    fn infer_order(text: &str) -> Shown {
        super::infer_order(text, Packs::base())
    }

    #[test]
    fn reads_names_eras_and_numeric_print() {
        for text in [
            "25/03/18",
            "03/25/2018",
            "2018-03-25",
            "2018/3/25",
            "25. 3. 2018",
            "25032018",
            "20180325",
            "25-MAR-18",
            "25MAR2018",
            "March 25th, 2018",
            "Mar. 25 , 2018",
            "Sunday, the 25th of March 2018",
            "the twenty-fifth day of March, 2018",
            "this 25th day\nof March 2018",
            "March twenty-\nfifth, 2018",
            "25. März 2018",
            "25 mars 2018",
            "25 maart 2018",
            "25 de marzo de 2018",
            "2018年3月25日",
            "平成30年3月25日",
            "民國107年3月25日",
            "25/03/2561",
            "25 de março de 2018",
            "25 marca 2018 r.",
            "25 марта 2018 г.",
            "25. maaliskuuta 2018",
            "2018. március 25.",
            "25/03/2018 8:13:39 PM",
            "2018-03-25T10:00:00Z",
        ] {
            assert_eq!(parsed(text, "").as_deref(), Ok("2018-03-25"), "{text}");
        }
    }

    #[test]
    fn two_readings_follow_the_locale_then_the_other_dates() {
        assert_eq!(parsed("03/04/2031", ""), Err(Misprint::TwoReadings));
        assert_eq!(parsed("03/04/2031", "en-US").as_deref(), Ok("2031-03-04"));
        assert_eq!(parsed("03/04/2031", "nl").as_deref(), Ok("2031-04-03"));
        assert_eq!(parsed("18/04/03", "ja").as_deref(), Ok("2018-04-03"));
        assert_eq!(infer_order("issued 03/04/2031, due 04/28/2031"), Shown::Order(DateOrder::MonthFirst));
        assert_eq!(infer_order("03/04/2031 (3 April 2031)"), Shown::Order(DateOrder::DayFirst));
        assert_eq!(infer_order("28/04/2031 and 04/28/2031"), Shown::BothOrders);
    }

    #[test]
    fn neighbours_do_not_change_a_date() {
        let found =
            |text| Vec::from_iter(find_dates(text, Locale::default()).iter().map(|date| date.readings[0].to_string()));
        for text in [
            "Page 1 of 2\nMarch 1, 2031",
            "No. 7 March 1, 2031",
            "RE-2031-05-06 1.º de mar. de 2031",
            "the 1st day of March 2031",
        ] {
            assert_eq!(found(text), ["2031-03-01"], "{text}");
        }
        assert_eq!(infer_order("03/04/2031, account 25122019, sort code 20-11-45"), Shown::OpenDates);
    }

    #[test]
    fn reads_lithuanian_and_hindi_months() {
        for text in ["2031 m. kovo 15 d.", "15 मार्च 2031"] {
            assert_eq!(find_dates(text, Locale::default())[0].readings[0].to_string(), "2031-03-15", "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_one_date() {
        for text in ["31/02/2018", "March 2018", "before 25/03/2018", "25/03/2018 - 26/03/2018", "24-25 March 2018"] {
            assert_eq!(parsed(text, "de"), Err(Misprint::Unreadable), "{text}");
        }
        assert!(find_dates("HD03-04-06 10.1.12.14 3 March 10:30", Locale::default()).is_empty());
    }
}
