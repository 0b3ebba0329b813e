//! Dates that print no year, as the rows of a statement do.

use jiff::civil::Date;

use crate::Layout;
use crate::print::{DateOrder, Locale, parse_date};

/// A value date, or the next section, may step back by this many days without a year having passed.
const STEP_BACK: i32 = 45;
/// A value date may lie this long after the statement's own date.
const VALUE_DAYS: i32 = 10;
/// A printed date that is further from the rows says nothing of their year.
const FAR: i32 = 200;
/// A statement's own date follows its last row within a quarter of a year, and some days.
const QUARTER: i32 = 100;
/// It has every day.
const LEAP_YEAR: i16 = 2000;

/// A day and a month in the leap year, for each order that the print allows.
#[derive(Clone, Copy, Debug)]
pub(super) struct DayAndMonth {
    pub day_first: Option<Date>,
    pub month_first: Option<Date>,
}

impl DayAndMonth {
    /// Reads `19 Dec`, `Dec 19`, `19.12.` or `12/19`.
    pub fn parse(text: &str, locale: Locale) -> Option<Self> {
        const LONGEST: usize = 16;
        if text.len() > LONGEST {
            return None;
        }
        let parts: Vec<_> = text.split([' ', '.', '/', '-']).filter(|part| !part.is_empty()).collect();
        let [first, second] = parts[..] else { return None };
        let number = |part: &str| part.parse::<i8>().ok().filter(|_| part.len() <= 2 && !part.starts_with('+'));
        let date = |month, day| Date::new(LEAP_YEAR, month, day).ok();
        let is_word = |part: &str| part.len() > 2 && part.chars().all(char::is_alphabetic);
        let own = match (number(first), number(second)) {
            // Without its last point, `19.12` is a number.
            (Some(day), Some(month)) if text.ends_with('.') && text.matches('.').count() == 2 => {
                Self { day_first: date(month, day), month_first: None }
            }
            // `1/2` is more often a half, or a page.
            (Some(a), Some(b)) if text.contains('/') && text.len() == "12/19".len() => {
                Self { day_first: date(b, a), month_first: date(a, b) }
            }
            (Some(_), None) | (None, Some(_)) if is_word(first) || is_word(second) => {
                let spelled = parse_date(&format!("{first} {second} {LEAP_YEAR}"), locale).ok();
                Self { day_first: spelled, month_first: spelled }
            }
            _ => return None,
        };
        (own.day_first.is_some() || own.month_first.is_some()).then_some(own)
    }
}

/// The dates of `prints`, which stand in one column, and whether nothing else could be meant.
pub(super) fn with_years(prints: &[DayAndMonth], layout: &Layout<'_>) -> Option<(Vec<Date>, bool)> {
    let day_first: Option<Vec<_>> = prints.iter().map(|print| print.day_first).collect();
    let month_first: Option<Vec<_>> = prints.iter().map(|print| print.month_first).collect();
    let (days, is_order_known) = match (day_first, month_first, layout.locale.date_order) {
        (Some(one), Some(other), _) if one == other => (one, true),
        (Some(days), None, _) | (None, Some(days), _) => (days, true),
        (Some(days), _, Some(DateOrder::DayFirst)) | (_, Some(days), Some(_)) => (days, true),
        (Some(days), _, None) => (days, false),
        (None, None, _) => return None,
    };
    let turns = [1, -1].map(|direction| new_years(&days, direction));
    let turns = turns.into_iter().min_by_key(|turns| turns.last().map_or(0, |last| last.abs()))?;
    let in_year = |year: i16| -> Option<Vec<Date>> {
        days.iter().zip(&turns).map(|(day, turn)| Date::new(year + turn, day.month(), day.day()).ok()).collect()
    };

    let printed = layout.dates().iter().filter(|date| !date.is_compact);
    let mut printed: Vec<Date> = printed.map(|date| date.readings[0]).collect();
    printed.sort_unstable();
    printed.dedup();
    let mut years: Vec<_> = printed.iter().flat_map(|date| date.year() - 1..=date.year() + 1).collect();
    years.sort_unstable();
    years.dedup();
    if printed.is_empty() {
        // Only `March 2031` may be printed. That says nothing of rows on both sides of a New Year.
        let year = only_year(layout)?;
        return Some((in_year(year)?, is_order_known && turns.iter().all(|turn| *turn == 0)));
    }

    // The right year puts the rows nearest to the dates that are printed in full, and not after all of them.
    let weighed = |year: i16| {
        let dates = in_year(year)?;
        let (first, last) = (*dates.iter().min()?, *dates.iter().max()?);
        let distance = |date: &Date| (first - *date).get_days().max((*date - last).get_days()).clamp(0, FAR);
        let is_closed = printed.iter().any(|date| (-VALUE_DAYS..QUARTER).contains(&(*date - last).get_days()));
        let is_opened = printed.iter().any(|date| (0..STEP_BACK).contains(&(first - *date).get_days()));
        let cost = printed.iter().map(distance).sum::<i32>() + if is_closed { 0 } else { FAR / 2 };
        Some((cost, is_closed || is_opened, dates))
    };
    let mut choices: Vec<_> = years.into_iter().filter_map(weighed).collect();
    choices.sort_by_key(|(cost, ..)| *cost);
    let runner_up = choices.get(1).map_or(i32::MAX, |(cost, ..)| *cost);
    let (cost, is_framed, dates) = choices.into_iter().next()?;
    Some((dates, is_order_known && is_framed && runner_up - cost > STEP_BACK))
}

/// For each day, how many years after the first it lies, if the rows run in `direction`.
fn new_years(days: &[Date], direction: i16) -> Vec<i16> {
    let mut turns = vec![0; days.len()];
    for index in 1..days.len() {
        let step = i32::from(direction) * (days[index] - days[index - 1]).get_days();
        let turn = match step {
            _ if step < -STEP_BACK => direction,
            // A step back over New Year looks like most of a year forward.
            _ if step > 366 - STEP_BACK => -direction,
            _ => 0,
        };
        turns[index] = (turns[index - 1] + turn).clamp(-100, 100);
    }
    turns
}

fn only_year(layout: &Layout<'_>) -> Option<i16> {
    let tokens = layout.text.split_whitespace().map(|token| token.trim_matches([',', '.', ')', '(']));
    let mut years = tokens.filter_map(|token| token.parse().ok()).filter(|year| (1990..2100).contains(year));
    let first = years.next()?;
    years.all(|year| year == first).then_some(first)
}
