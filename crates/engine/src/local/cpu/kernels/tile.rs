//! The innermost step of a quantised product: one block of some rows by some tokens.

use super::activations::{Block, Range};
use super::format::Quantization;
use super::panel::Panel;
use super::simd::unroll;
use super::{STRIP, Simd};

/// The totals of some panels with some tokens, in registers.
pub(super) struct Tile<S: Simd, const PANELS: usize, const TOKENS: usize> {
    totals: [[S::Floats; PANELS]; TOKENS],
    /// The integer sums of the current block.
    dots: [[S::Integers; PANELS]; TOKENS],
}

impl<S: Simd, const PANELS: usize, const TOKENS: usize> Tile<S, PANELS, TOKENS> {
    #[inline(always)]
    pub unsafe fn load(sums: *const f32) -> Self {
        // SAFETY: `sums` has a strip for each token, and the panels' rows in it.
        unsafe {
            let mut tile = Self { totals: [[S::splat(0.0); _]; _], dots: [[S::splat_bits(0); _]; _] };
            unroll!(token < TOKENS => {
                unroll!(panel < PANELS => {
                    tile.totals[token][panel] = S::load(sums.add(token * STRIP + panel * S::LANES));
                });
            });
            tile
        }
    }

    #[inline(always)]
    pub unsafe fn store(&self, sums: *mut f32) {
        unroll!(token < TOKENS => {
            unroll!(panel < PANELS => {
                // SAFETY: as in `load`.
                unsafe { S::store(sums.add(token * STRIP + panel * S::LANES), self.totals[token][panel]) };
            });
        });
    }

    /// Adds one block's products to the totals.
    #[inline(always)]
    pub unsafe fn add(&mut self, format: Quantization, panels: &[Panel<S>; PANELS], tokens: &[Block; TOKENS]) {
        // A 16-bit sum holds a whole block of four-bit products, and half a block of wider ones.
        let is_whole = format.bits() == 4 || Range::of(format).sums_whole_blocks::<S>();
        // SAFETY: the caller's CPU has `S`.
        unsafe {
            unroll!(half < 2 => {
                if half == 0 || !is_whole {
                    unroll!(token < TOKENS => {
                        let start = if format.bits() == 4 { 0 } else { tokens[token].start[half] };
                        self.dots[token] = [S::splat_bits(start); PANELS];
                    });
                }
                unroll!(word < 4 => {
                    self.multiply(panels, tokens, 4 * half + word);
                });
                if half == 1 || !is_whole {
                    let has_offset = format.bits() == 4 || (format.bits() == 5 && half == 0);
                    self.scale(panels, tokens, half, has_offset);
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn multiply(&mut self, panels: &[Panel<S>; PANELS], tokens: &[Block; TOKENS], word: usize) {
        unroll!(token < TOKENS => {
            // SAFETY: the caller's CPU has `S`.
            unsafe {
                let activations = S::splat_bits(tokens[token].bytes[word]);
                unroll!(panel < PANELS => {
                    let dot = S::dot(self.dots[token][panel], panels[panel].bytes[word], activations);
                    self.dots[token][panel] = if PANELS > 1 { S::in_order(dot) } else { dot };
                });
            }
        });
    }

    /// Adds the integer sums to the totals, at the scale of one half of the block.
    #[inline(always)]
    unsafe fn scale(&mut self, panels: &[Panel<S>; PANELS], tokens: &[Block; TOKENS], half: usize, has_offset: bool) {
        unroll!(token < TOKENS => {
            unroll!(panel < PANELS => {
                let total = &mut self.totals[token][panel];
                // SAFETY: the caller's CPU has `S`.
                unsafe {
                    if has_offset {
                        *total = S::fma(panels[panel].offset, S::splat(tokens[token].sum), *total);
                    }
                    let dot = S::scale_sums(self.dots[token][panel], S::splat_bits(tokens[token].multiplier));
                    *total = S::fma(dot, panels[panel].scales[half], *total);
                }
            });
        });
    }
}
