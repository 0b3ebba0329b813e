//! Sets of strings: regular languages with length bounds, and lists of literals.

mod codes;
mod determinize;
mod dfa;
mod escape;
mod formats;
mod language;
mod literals;
mod pattern;

pub(super) use dfa::Dfa;
pub(super) use formats::format;
pub(super) use language::{Cursor, Language, Outlook, Step};
pub(super) use literals::{Literals, Span, Starts, odd_bytes};
pub(super) use pattern::pattern;

/// What a pattern that failed for this reason is reckoned to have cost.
pub(super) fn wasted_work(cause: super::error::TooComplex) -> usize {
    if cause == dfa::TOO_MANY_STATES { 500_000 } else { 0 }
}

/// No upper bound on a length or a count.
pub(super) const UNBOUNDED: u32 = u32::MAX;
