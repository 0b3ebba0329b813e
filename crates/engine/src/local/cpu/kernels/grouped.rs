//! The product of a [folded](super::folded) strip and activations that share a scale in groups of 256.
//!
//! A group of weights is unpacked as it streams in, multiplied by the first few tokens, and left in the first-level cache.
//! Tiles of the other tokens then pass by it. A group's integer sums are exact, so no bit depends on a token's tile.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::ahead::{Ahead, LINE, PREFETCH};
use super::folded::{BLOCKS, Folding, GROUP, ZERO, scales};
use super::format::{BLOCK, Quantization, specialize};
use super::simd::{peak, unroll};
use super::{Kernel, STRIP, Simd};

/// The 32-bit words of a row in a group.
pub(super) const WORDS: usize = GROUP / 4;

/// With fewer tokens, a tile would wait for its own sums. The first has the unpacking to do meanwhile.
const TILE: usize = 6;

/// 256 activations. Each is the scale times its byte.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Group {
    pub bytes: [u32; WORDS],
    pub scale: f32,
    /// What a sum starts from, to cancel the weights' zero point.
    pub start: i32,
}

/// Quantises one token's input.
pub struct Quantize<'a> {
    pub input: &'a [f32],
    /// Writable for each of the input's groups, `stride` apart.
    pub groups: *mut Group,
    pub stride: usize,
}

impl Kernel for Quantize<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        for index in 0..self.input.len() / GROUP {
            // SAFETY: the input has the group's values, and `groups` is writable for it.
            unsafe {
                let (values, group) =
                    (&self.input[index * GROUP..][..GROUP], &mut *self.groups.add(index * self.stride));
                group.scale = peak::<S>(values) / 127.0;
                let (inverse, mut sum) = (group.scale.recip(), 0_i32);
                for block in 0..BLOCKS {
                    let (bytes, [a, b, c, d]) = S::round_block(values.as_ptr().add(block * BLOCK), inverse);
                    group.bytes[8 * block..][..8].copy_from_slice(&bytes);
                    sum = sum.wrapping_add(a).wrapping_add(b).wrapping_add(c).wrapping_add(d);
                }
                group.start = sum.wrapping_mul(-ZERO);
            }
        }
    }
}

/// Adds a strip's products with some tokens to `sums`. It is for instruction sets that [fold](Simd::FOLDS).
pub struct Product<'a> {
    pub format: Quantization,
    pub strip: &'a [u8],
    /// For each group of columns, that group of every token.
    pub groups: &'a [Group],
    /// One for each token.
    pub sums: &'a mut [[f32; STRIP]],
}

impl Kernel for Product<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        // SAFETY: the caller gives a group of each token for each group of the strip.
        unsafe { multiply::<S, NoHelp>(self) }
    }
}

/// The integer sums of two vectors of rows with some tokens, in registers.
pub(super) struct Dots<S: Simd, const TOKENS: usize>(pub [[S::Integers; 2]; TOKENS]);

impl<S: Simd, const TOKENS: usize> Dots<S, TOKENS> {
    #[inline(always)]
    unsafe fn new(tokens: *const Group) -> Self {
        // SAFETY: there are that many tokens.
        unsafe {
            let mut dots = Self([[S::splat_bits(0); 2]; TOKENS]);
            unroll!(token < TOKENS => {
                dots.0[token] = [S::splat_bits((*tokens.add(token)).start as u32); 2];
            });
            dots
        }
    }

    #[inline(always)]
    unsafe fn add(&mut self, weights: [S::Integers; 2], tokens: *const Group, word: usize) {
        unroll!(token < TOKENS => {
            // SAFETY: there are that many tokens, and the word is one of a group.
            unsafe {
                let activations = S::splat_bits(*tokens.add(token).cast::<u32>().add(word));
                unroll!(vector < 2 => {
                    self.0[token][vector] = S::dot(self.0[token][vector], weights[vector], activations);
                });
            }
        });
    }

    /// `sums` are the first token's, for these rows.
    #[inline(always)]
    pub unsafe fn scale_into(&self, scales: &[S::Floats; 2], tokens: *const Group, sums: *mut f32) {
        unroll!(token < TOKENS => {
            unroll!(vector < 2 => {
                // SAFETY: there are that many tokens, and each has a strip of sums.
                unsafe {
                    let sums = sums.add(token * STRIP + vector * S::LANES);
                    let dots = S::mul(S::to_floats(self.0[token][vector]), S::splat((*tokens.add(token)).scale));
                    S::store(sums, S::fma(dots, scales[vector], S::load(sums)));
                }
            });
        });
    }
}

/// A group of two vectors of rows, as bytes.
#[repr(C)]
pub(super) struct Weights<S: Simd> {
    pub words: [[S::Integers; 2]; WORDS],
    pub scales: [S::Floats; 2],
}

/// A group of two vectors of rows, and the tokens that pass by it.
pub(super) struct Pass<S: Simd> {
    pub weights: *mut Weights<S>,
    pub tokens: *const Group,
    /// The first token's sums for these rows.
    pub sums: *mut f32,
    pub ahead: Ahead,
}

/// Another unit of the CPU, which may do a pass's last tokens.
pub(super) trait Help<S: Simd> {
    /// How many of `count` tokens it takes. It leaves at least one.
    fn share(count: usize) -> usize;
    unsafe fn multiply(pass: &mut Pass<S>, tokens: Range<usize>);
}

struct NoHelp;

impl<S: Simd> Help<S> for NoHelp {
    #[inline(always)]
    fn share(_: usize) -> usize {
        0
    }

    #[inline(always)]
    unsafe fn multiply(_: &mut Pass<S>, _: Range<usize>) {}
}

#[inline(always)]
pub(super) unsafe fn multiply<S: Simd, H: Help<S>>(Product { format, strip, groups, sums }: Product) {
    assert!(S::FOLDS);
    let (count, pairs) = (sums.len(), STRIP / (2 * S::LANES));
    let own = count - H::share(count);
    let first = (own - 1) % TILE + 1;
    let tiles = 1 + (count - first).div_ceil(if S::LANES == 16 { 2 * TILE } else { TILE });
    let lines = format.group_bytes().div_ceil(LINE * BLOCKS * pairs * tiles);
    let mut weights = MaybeUninit::<Weights<S>>::uninit();
    for index in 0..strip.len() / format.group_bytes() {
        let (group, tokens) = (strip[index * format.group_bytes()..].as_ptr(), groups[index * count..].as_ptr());
        let mut ahead = Ahead { next: group.wrapping_add(PREFETCH), lines };
        for pair in 0..pairs {
            let row = 2 * pair * S::LANES;
            // SAFETY: the group lies in the strip, no tile passes `count`, and the first writes all the weights.
            unsafe {
                let sums = sums.as_mut_ptr().cast::<f32>().add(row);
                let mut pass = Pass { weights: weights.as_mut_ptr(), tokens, sums, ahead };
                specialize!(format, format => match first {
                    1 => pass.first_tile::<1>(format, group, row),
                    2 => pass.first_tile::<2>(format, group, row),
                    3 => pass.first_tile::<3>(format, group, row),
                    4 => pass.first_tile::<4>(format, group, row),
                    5 => pass.first_tile::<5>(format, group, row),
                    _ => pass.first_tile::<TILE>(format, group, row),
                }; Q4K Q5K Q6K);
                let mut token = first;
                while S::LANES == 16 && token + 2 * TILE <= own {
                    token += pass.tile::<{ 2 * TILE }>(token);
                }
                while token < own {
                    token += pass.tile::<TILE>(token);
                }
                H::multiply(&mut pass, own..count);
                ahead = pass.ahead;
            }
        }
    }
}

impl<S: Simd> Pass<S> {
    #[inline(always)]
    unsafe fn first_tile<const TOKENS: usize>(&mut self, format: Quantization, group: *const u8, row: usize) {
        // SAFETY: `group` is a whole one, and the caller keeps the tile within the tokens.
        unsafe {
            let mut dots = Dots::<S, TOKENS>::new(self.tokens);
            for block in 0..BLOCKS {
                self.ahead.fetch::<S>();
                let low = Folding::<S>::new(format, group, block, row);
                let high = Folding::<S>::new(format, group, block, row + S::LANES);
                unroll!(word < 8 => {
                    let weights = [low.word(format, word), high.word(format, word)];
                    (*self.weights).words[8 * block + word] = weights;
                    dots.add(weights, self.tokens, 8 * block + word);
                });
            }
            (*self.weights).scales = [scales::<S>(format, group, row), scales::<S>(format, group, row + S::LANES)];
            dots.scale_into(&(*self.weights).scales, self.tokens, self.sums);
        }
    }

    /// Returns `TOKENS`.
    #[inline(always)]
    unsafe fn tile<const TOKENS: usize>(&mut self, first: usize) -> usize {
        // SAFETY: the caller keeps the tile within the tokens.
        unsafe {
            let (weights, tokens) = (&*self.weights, self.tokens.add(first));
            let mut dots = Dots::<S, TOKENS>::new(tokens);
            let mut next = tokens.add(TOKENS).cast::<u8>();
            for block in 0..BLOCKS {
                self.ahead.fetch::<S>();
                for word in 8 * block..8 * block + 8 {
                    // The next tile's tokens are still in an outer cache.
                    S::prefetch(next);
                    next = next.wrapping_add((TOKENS * size_of::<Group>()).div_ceil(WORDS));
                    dots.add(weights.words[word], tokens, word);
                }
            }
            dots.scale_into(&weights.scales, tokens, self.sums.add(first * STRIP));
        }
        TOKENS
    }
}
