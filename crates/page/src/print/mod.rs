//! Numbers, dates and currencies as documents print them.

mod calendar;
mod convention;
pub mod currency;
mod date;
mod digits;
mod locale;
mod number;
mod sign;
mod spelled;
mod surroundings;
pub(crate) mod typed;

use std::cell::RefCell;

pub use date::{PrintedDate, find_dates, parse_date};
pub(crate) use digits::digit_runs;
pub use locale::{DateOrder, DecimalMark, Locale, UnknownLocale};
pub use number::{PrintedNumber, decimal_of, find_numbers, json_number, parse_number};
use rustc_hash::{FxHashMap, FxHashSet};
pub use spelled::{SpelledNumber, find_spelled};
pub use surroundings::Marking;

/// Why printed text gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misprint {
    Unreadable,
    /// It reads two ways, and no locale says which.
    TwoReadings,
}

/// The value of a decimal digit in the scripts that business documents use.
pub fn digit(c: char) -> Option<u8> {
    const ZEROS: [u32; 7] = [0x30, 0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];
    if c.is_ascii() {
        return c.is_ascii_digit().then(|| c as u8 - b'0');
    }
    ZEROS.iter().find_map(|zero| (c as u32).checked_sub(*zero).filter(|&value| value < 10)).map(|value| value as u8)
}

fn is_digit(c: char) -> bool {
    digit(c).is_some()
}

/// Whether `c` belongs to a script that is written without spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c as u32,
        0x0e00..=0x0fff | 0x1000..=0x109f | 0x1100..=0x11ff | 0x1780..=0x17ff | 0x3005..=0x3007 | 0x3040..=0x31ff
        | 0x3400..=0x9fff | 0xac00..=0xd7ff | 0xf900..=0xfaff | 0xff66..=0xff9f | 0x20000..=0x323af)
        && !is_digit(c)
}

/// Whether `word` is one of the space-separated `words`, in any letter case.
pub fn is_among(words: &'static str, word: &str) -> bool {
    thread_local! {
        /// Each list as a set, by its address: this is asked of nearly every word of a document.
        static SETS: RefCell<FxHashMap<*const str, FxHashSet<&'static str>>> = RefCell::default();
    }
    const LONGEST: usize = 16;
    if word.is_empty() || word.len() > LONGEST {
        return false;
    }
    let word = word.to_lowercase();
    SETS.with_borrow_mut(|sets| sets.entry(words).or_insert_with(|| words.split(' ').collect()).contains(&*word))
}

/// A letter that would make one word with an adjacent digit.
fn is_letter(c: char) -> bool {
    (c.is_alphabetic() || unicode_normalization::char::is_combining_mark(c)) && !is_unspaced(c) && c != 'º'
}
