//! How the requests of a call are paid for.

use super::Usage;

/// What a provider charges for one request.
#[derive(Clone, Copy, Debug)]
pub enum Bill {
    /// It was refused before any work.
    Nothing,
    /// These tokens.
    For(Usage),
    /// It may have been worked on, and nobody learns how far: after a time-out, or when its caller walked away.
    Unknown,
}

/// The account of one call. Each `reserve` that returns true is followed by one `settle`.
pub trait Meter: Send + Sync {
    /// Sets aside the price of `most`. If it returns false, the request must not be sent.
    fn reserve(&self, most: Usage) -> bool;
    /// Replaces what was set aside by the price of `bill`.
    fn settle(&self, bill: Bill);
}
