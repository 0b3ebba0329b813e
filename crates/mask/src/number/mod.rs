//! Numbers as exact decimals: sets of them, and the prefixes that can still reach a member.

mod decimal;
mod prefix;
mod range;

pub(super) use decimal::Decimal;
pub(super) use prefix::Prefix;
pub(super) use range::{Bound, Range};
