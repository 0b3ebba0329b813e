//! A block of quantised weights, unpacked to bytes.

use super::activations::Range;
use super::format::{BLOCK, PLANE, Quantization};
use super::simd::unroll;
use super::{Kernel, STRIP, Simd};

/// One block of a vector of rows. A weight is `scale * (byte - zero_point) + offset`.
#[repr(C)]
pub(super) struct Panel<S: Simd> {
    pub bytes: [S::Integers; 8],
    /// For each half of the block.
    pub scales: [S::Floats; 2],
    pub offset: S::Floats,
}

/// Four-bit weights are small enough to need none.
#[inline(always)]
fn zero_point<S: Simd>(format: Quantization) -> f32 {
    if format.bits() == 4 { 0.0 } else { Range::of(format).zero_point::<S>() as f32 }
}

impl<S: Simd> Panel<S> {
    /// `group` points at a whole group of a strip, and `row` is the first of a vector.
    #[inline(always)]
    pub unsafe fn unpack(format: Quantization, group: *const u8, block: usize, row: usize) -> Self {
        use Quantization::*;
        // SAFETY: every offset lies inside the group, as `format` lays it out.
        unsafe {
            let header = group.cast::<u16>().add(row);
            let block = group.add(format.header_bytes() + block * format.block_bytes());
            let factors = block.cast::<i8>().add(row);
            let mut scales = [S::load_f16(header); 2];
            if format.has_factors() {
                let second = if matches!(format, Q6K) { STRIP } else { 0 };
                scales = [
                    S::mul(scales[0], S::to_floats(S::widen(factors))),
                    S::mul(scales[0], S::to_floats(S::widen(factors.add(second)))),
                ];
            }
            let mut offset = match format {
                Q4_0 => S::mul(scales[0], S::splat(-8.0)),
                Q5_0 => S::mul(scales[0], S::splat(-16.0)),
                Q4_1 | Q5_1 => S::load_f16(header.add(STRIP)),
                Q4K | Q5K => {
                    let step = S::mul(S::load_f16(header.add(STRIP)), S::splat(-1.0));
                    S::mul(step, S::to_floats(S::widen(factors.add(STRIP))))
                }
                Q6K | Q8_0 => S::splat(0.0),
            };
            if format.bits() == 5 {
                offset = S::fma(scales[0], S::splat(zero_point::<S>(format)), offset);
            }

            let planes = block.add(format.block_bytes() - format.bits() * PLANE + 4 * row);
            let mut bytes = [S::splat_bits(0); 8];
            unroll!(index < 8 => {
                bytes[index] = word::<S>(format, planes, index);
            });
            Self { bytes, scales, offset }
        }
    }
}

/// The weights of four columns.
#[inline(always)]
pub(super) unsafe fn word<S: Simd>(format: Quantization, planes: *const u8, index: usize) -> S::Integers {
    // SAFETY: the block has a plane for each bit.
    unsafe {
        if format.bits() == 8 {
            let unsigned = S::load_bytes(planes.add(index * PLANE));
            return if S::SIGNED_WEIGHTS { S::xor(unsigned, S::splat_bits(0x8080_8080)) } else { unsigned };
        }
        let low = S::field(S::load_bytes(planes.add(index % 4 * PLANE)), index as i32 / 4 * 4, 0, 0x0f0f_0f0f);
        if format.bits() == 4 {
            return low;
        }
        let bit = index * (format.bits() - 4);
        let (plane, shift) = (S::load_bytes(planes.add((4 + bit / 8) * PLANE)), bit as i32 % 8 - 4);
        let (right, left) = if shift < 0 { (0, -shift) } else { (shift, 0) };
        S::or(low, S::field(plane, right, left, if format.bits() == 6 { 0x3030_3030 } else { 0x1010_1010 }))
    }
}

/// Dequantises one row of a strip, so that the output matrix can serve as the embedding too.
pub struct Row<'a> {
    pub format: Quantization,
    pub strip: &'a [u8],
    pub row: usize,
    pub values: &'a mut [f32],
}

impl Kernel for Row<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        let (format, lane) = (self.format, self.row % S::LANES);
        let (mut bytes, mut scales, mut offsets) = ([0; PLANE], [0.0; STRIP], [0.0; STRIP]);
        for (index, values) in self.values.chunks_exact_mut(BLOCK).enumerate() {
            let group = self.strip[index / format.group_blocks() * format.group_bytes()..].as_ptr();
            // SAFETY: the strip has a group for each block of `values`, and the arrays hold any vector.
            unsafe {
                let panel = Panel::<S>::unpack(format, group, index % format.group_blocks(), self.row - lane);
                S::store(offsets.as_mut_ptr(), panel.offset);
                for (word, values) in values.chunks_exact_mut(4).enumerate() {
                    S::store_bytes(bytes.as_mut_ptr(), panel.bytes[word]);
                    S::store(scales.as_mut_ptr(), panel.scales[word / 4]);
                    for (value, &byte) in values.iter_mut().zip(&bytes[4 * lane..]) {
                        let weight = if S::SIGNED_WEIGHTS { f32::from(byte as i8) } else { f32::from(byte) };
                        *value = scales[lane] * (weight - zero_point::<S>(format)) + offsets[lane];
                    }
                }
            }
        }
    }
}
