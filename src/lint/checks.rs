//! Built-in checks of a single value.

use rightshape_page::print::currency;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Check {
    #[serde(alias = "IBAN")]
    Iban,
    #[serde(alias = "Luhn")]
    Luhn,
    Currency,
}

impl Check {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Iban, Self::Luhn, Self::Currency].into_iter().find(|check| check.name() == name)
    }

    /// The rule that a failure is reported under.
    pub fn name(self) -> &'static str {
        match self {
            Self::Iban => "iban",
            Self::Luhn => "luhn",
            Self::Currency => "currency",
        }
    }

    pub fn expectation(self) -> &'static str {
        match self {
            Self::Iban => "an IBAN with correct check digits",
            Self::Luhn => "a number with a correct Luhn check digit",
            Self::Currency => "an ISO 4217 currency code",
        }
    }

    pub fn passes(self, text: &str) -> bool {
        let compact = || text.chars().filter(|&c| !c.is_whitespace() && c != '-').collect::<Vec<_>>();
        match self {
            Self::Iban => is_iban(&compact()),
            Self::Luhn => passes_luhn(&compact()),
            Self::Currency => currency::is_code(text),
        }
    }
}

/// ISO 13616: with the first four characters moved to the end, the number is 1 modulo 97.
fn is_iban(text: &[char]) -> bool {
    (15..=34).contains(&text.len())
        && text[..2].iter().all(char::is_ascii_alphabetic)
        && text[2..4].iter().all(char::is_ascii_digit)
        && text[4..].iter().chain(&text[..4]).try_fold(0, |rest, c| {
            let value = c.to_digit(36)?;
            Some((rest * if value < 10 { 10 } else { 100 } + value) % 97)
        }) == Some(1)
}

fn passes_luhn(text: &[char]) -> bool {
    let weighted = text.iter().rev().zip([1, 2].into_iter().cycle()).map(|(c, weight)| Some(c.to_digit(10)? * weight));
    text.len() > 1
        && weighted
            .map(|value| value.map(|value| value / 10 + value % 10))
            .sum::<Option<u32>>()
            .is_some_and(|sum| sum % 10 == 0)
}
