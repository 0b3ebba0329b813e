//! Fetches the weights that come next, a few lines at a time, while a product works on those that it has.

use super::Simd;

/// How many bytes ahead weights are fetched from memory. Measured on Zen 5: half of it stalls, and twice gains nothing.
pub(super) const PREFETCH: usize = 8192;
pub(super) const LINE: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Ahead {
    /// It need not be valid.
    pub next: *const u8,
    /// How many to fetch for each block of a tile.
    pub lines: usize,
}

impl Ahead {
    #[inline(always)]
    pub unsafe fn fetch<S: Simd>(&mut self) {
        for _ in 0..self.lines {
            // SAFETY: any address will do.
            unsafe { S::prefetch(self.next) };
            self.next = self.next.wrapping_add(LINE);
        }
    }
}
