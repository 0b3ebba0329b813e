//! The conventions that settle print which reads two ways.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::date::Shown;
use crate::packs::Packs;

/// How a task's documents print dates and numbers. The default knows neither, and so never guesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Locale {
    /// How to read `03/04/2026`; `None` leaves it to the document.
    pub date_order: Option<DateOrder>,
    /// How to read `1,234`; `None` leaves it to the document.
    pub decimal_mark: Option<DecimalMark>,
    /// Either mark groups where three digits follow it. Only a document can show this.
    #[serde(skip)]
    pub(super) has_whole_amounts: bool,
    /// The currency of the user's country, for a sign that several share.
    #[doc(hidden)]
    #[serde(skip)]
    pub currency: Option<&'static str>,
    /// The countries of a whole document left the order of its dates open, so those of a part must not settle it.
    #[serde(skip)]
    knows_countries: bool,
    /// The words to read by: by default, those of all ready packs.
    #[doc(hidden)]
    #[serde(skip)]
    pub packs: &'static Packs,
}

/// What `01/02/03` starts with.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[non_exhaustive]
pub enum DateOrder {
    /// `31/12/2026`.
    DayFirst,
    /// `12/31/2026`.
    MonthFirst,
    /// `2026/12/31`.
    YearFirst,
}

/// What parts a number's fraction from its whole.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1,234.50`.
    #[serde(rename = ".")]
    Point,
    /// `1.234,50`.
    #[serde(rename = ",")]
    Comma,
}

/// A tag that names no known locale.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnknownLocale(String);

impl Locale {
    /// No conventions, and the words of `packs`.
    #[doc(hidden)]
    pub fn of(packs: &'static Packs) -> Self {
        Self { packs, ..Self::default() }
    }

    /// Fills what this locale leaves open from the print in `text` that reads only one way, and then from its country.
    pub fn or_inferred(mut self, text: &str) -> Self {
        if self.decimal_mark.is_none() {
            self.has_whole_amounts |= super::convention::has_whole_amounts(text, self.packs);
            self.decimal_mark = super::number::infer_mark(text, self.packs);
        }
        if self.date_order.is_some() {
            return self;
        }
        match super::date::infer_order(text, self.packs) {
            Shown::Order(order) => self.date_order = Some(order),
            Shown::OpenDates if !self.knows_countries => {
                let mut orders = self.packs.countries_in(text).into_iter().map(|country| country.date_order);
                let first = orders.next().flatten();
                self.date_order = if orders.all(|order| order == first) { first } else { None };
                self.knows_countries = true;
            }
            Shown::BothOrders => self.knows_countries = true,
            Shown::OpenDates | Shown::Nothing => {}
        }
        self
    }
}

impl FromStr for Locale {
    type Err = UnknownLocale;

    /// Reads a language tag such as `de`, `en-US` or `fr_CH`.
    fn from_str(tag: &str) -> Result<Self, UnknownLocale> {
        use DateOrder::{DayFirst, MonthFirst, YearFirst};
        use DecimalMark::{Comma, Point};

        let lower = tag.trim().to_ascii_lowercase();
        let mut parts = lower.split(['-', '_', '.']);
        let (language, region) = (parts.next().unwrap_or(""), parts.next().unwrap_or(""));
        let (date_order, decimal_mark) = match (language, region) {
            ("en", "" | "ca") => (None, Some(Point)),
            ("en", "us" | "ph") | ("es", "us" | "pr") => (Some(MonthFirst), Some(Point)),
            ("en", "za") => (Some(DayFirst), None),
            ("en" | "ms" | "hi" | "th", _)
            | ("de" | "fr" | "it", "ch" | "li")
            | ("es", "mx" | "gt" | "hn" | "ni" | "pa" | "pe" | "sv" | "do") => (Some(DayFirst), Some(Point)),
            ("fr", "ca") => (None, Some(Comma)),
            ("de" | "fr" | "nl" | "es" | "it" | "pt" | "pl" | "cs" | "da" | "nb" | "fi" | "tr" | "id" | "ru", _) => {
                (Some(DayFirst), Some(Comma))
            }
            ("sv" | "hu" | "lt", _) => (Some(YearFirst), Some(Comma)),
            ("ja" | "zh" | "ko", _) => (Some(YearFirst), Some(Point)),
            _ => {
                return Err(UnknownLocale(format!(
                    "unknown locale `{tag}`: use a tag such as en-US, en-GB, de, fr, nl or es, \
                     or set `date_order` and `decimal_mark` in the task"
                )));
            }
        };
        let currency = Packs::ready().country_of_tag(language, region).and_then(|country| country.currency.as_deref());
        Ok(Self { date_order, decimal_mark, currency, ..Self::default() })
    }
}

impl FromStr for DateOrder {
    type Err = UnknownLocale;

    fn from_str(name: &str) -> Result<Self, UnknownLocale> {
        match name.trim().to_ascii_lowercase().replace(['-', ' '], "_").as_str() {
            "day_first" | "dmy" => Ok(Self::DayFirst),
            "month_first" | "mdy" => Ok(Self::MonthFirst),
            "year_first" | "ymd" => Ok(Self::YearFirst),
            _ => Err(UnknownLocale(format!("unknown date order `{name}`: use day_first, month_first or year_first"))),
        }
    }
}

impl TryFrom<String> for DateOrder {
    type Error = UnknownLocale;

    fn try_from(name: String) -> Result<Self, UnknownLocale> {
        name.parse()
    }
}
