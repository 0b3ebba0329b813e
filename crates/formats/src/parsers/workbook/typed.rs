//! A cell's value as its number format shows it, and as it is.

use calamine::DataRef;
use jiff::civil::Date;
use rightshape_page::print::{Locale, find_dates};
use ssfmt::{DateSystem, FormatOptions, NumberFormat};

use super::super::ink::{Colour, Ink};

const ISO_DATE: &str = "yyyy-mm-dd";
/// The most decimals that Excel shows of a number with no format.
const MAX_DECIMALS: usize = 15;

/// Shows the values of one workbook.
pub(super) struct Formatter(FormatOptions);

impl Formatter {
    pub fn new(has_1904_epoch: bool) -> Self {
        let date_system = if has_1904_epoch { DateSystem::Date1904 } else { DateSystem::Date1900 };
        Self(FormatOptions { date_system, ..FormatOptions::default() })
    }

    /// The text of a cell with the format `code`, and its exact value. A format may also change its `ink`.
    pub fn show(&self, value: &DataRef, code: &str, ink: &mut Ink) -> (String, Option<Box<str>>) {
        let as_text = |text: &str| match NumberFormat::parse(code) {
            Ok(format) if code.contains(';') => format.format_text(text, &self.0),
            _ => text.to_owned(),
        };
        let (number, is_date) = match value {
            DataRef::Int(number) => (*number as f64, false),
            DataRef::Float(number) => (*number, false),
            DataRef::DateTime(date) => (date.as_f64(), date.is_datetime()),
            DataRef::DateTimeIso(text) => {
                return (
                    text.clone(),
                    text.get(..ISO_DATE.len())
                        .and_then(|day| day.parse::<Date>().ok())
                        .map(|day| day.to_string().into()),
                );
            }
            DataRef::String(text) | DataRef::DurationIso(text) => return (as_text(text), None),
            DataRef::SharedString(text) => return (as_text(text), None),
            DataRef::Bool(value) => return (value.to_string().to_uppercase(), None),
            DataRef::Error(error) => return (error.to_string(), None),
            _ => return (String::new(), None),
        };
        let sections: Vec<_> = code.split(';').collect();
        let index = if number < 0.0 { 1 } else { 2 * usize::from(number == 0.0) };
        let section = sections.get(index).unwrap_or(&sections[0]).to_lowercase();
        if section.is_empty() && sections.len() > 1 {
            return (String::new(), None);
        }
        let mut in_brackets = section.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        ink.colour =
            in_brackets.find_map(|name| Colour::css(if name == "color2" { "white" } else { name })).or(ink.colour);

        let formatted = |code: &str| NumberFormat::parse(code).ok().map(|format| format.format(number, &self.0));
        if is_date {
            // Eras are not drawn.
            let shown =
                formatted(if code.contains("gg") { ISO_DATE } else { code }).unwrap_or_else(|| number.to_string());
            if number >= 1.0
                && section.contains(['d', 'y'])
                && let Some(day) = formatted(ISO_DATE).and_then(|day| day.parse::<Date>().ok())
            {
                return date(shown, day);
            }
            return (shown, None);
        }
        // `General` would round a long number, such as an account's, or write it as a power of ten.
        let is_whole = code.eq_ignore_ascii_case("general") && number.fract() == 0.0;
        let shown = if is_whole { None } else { formatted(code) };
        self::number(shown.unwrap_or_else(|| number.to_string()), number)
    }
}

/// The code of a number format. `custom` is the one that the file gives for `id`, if it does.
pub(super) fn format_code(id: u32, custom: Option<&str>) -> &str {
    match (id, custom) {
        // Excel shows these in the order and the script of each computer's own locale.
        (22 | 77, _) => "yyyy-mm-dd hh:mm",
        (32..=35, None) => "hh:mm:ss",
        (14, _) | (27..=31 | 36 | 50..=58, None) => ISO_DATE,
        // These have its currency too.
        (5 | 6 | 41 | 42, None) => "#,##0;-#,##0",
        (7 | 8 | 43 | 44, None) => "#,##0.00;-#,##0.00",
        _ => custom.or(ssfmt::format_code_from_id(id)).unwrap_or("General"),
    }
}

/// The cell knows its day. A print that could be read as another gets the ISO form beside it.
pub(super) fn date(shown: String, day: Date) -> (String, Option<Box<str>>) {
    let exact = day.to_string();
    let read = find_dates(&shown, Locale::default());
    let may_mislead = read.first().is_some_and(|print| print.readings[..] != [day]);
    (if may_mislead { format!("{shown} ({exact})") } else { shown }, Some(exact.into()))
}

/// A number as it is shown, so that 4.75% is 4.75, but with no doubt about its marks.
pub(super) fn number(mut shown: String, value: f64) -> (String, Option<Box<str>>) {
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "").trim_start_matches('0').to_owned();
    let printed = digits(&shown);
    // Red ink is its only sign.
    let has_sign = shown.contains(|c: char| "-−(▲△".contains(c)) || shown.contains("CR");
    if value < 0.0 && !printed.is_empty() && !has_sign {
        shown.insert(0, '-');
    }
    let value = if shown.contains('%') { 100.0 * value } else { value };
    // Excel rounds a half away from zero, also where the binary number falls just short of it.
    let value = value * (1.0 + 4.0 * f64::EPSILON * f64::from(value.fract() != 0.0));
    // A format may also scale the number, or make a code of it. Then no rounding gives its digits.
    let mut roundings = (0..=MAX_DECIMALS).map(|decimals| format!("{value:.decimals$}"));
    let exact = if printed.is_empty() { None } else { roundings.find(|rounded| digits(rounded) == printed) };
    (shown, exact.map(Into::into))
}
