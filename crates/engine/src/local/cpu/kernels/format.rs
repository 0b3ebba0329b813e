//! Weight formats, and the rearrangement of GGUF rows into strips.
//!
//! A quantised strip is a run of groups: 256 columns in the K formats, 32 in the others. A group starts with an F16
//! scale for each row and, if it has them, an F16 offset. Then come its blocks of 32 columns. In the K formats a
//! block starts with two bytes of factors for each row. Its weights follow in planes, as many as a weight has bits.
//! A plane holds one 32-bit word for each row, and a word's four bytes belong to four neighbouring columns.
//!
//! A dense strip holds the 32 rows' values column after column.

use super::folded::fold;
use super::{Kernel, STRIP, Simd};

/// Columns in a block.
pub const BLOCK: usize = 32;
/// Bytes in a plane.
pub const PLANE: usize = 4 * STRIP;

const NIBBLES: u32 = 0x0f0f_0f0f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Quantized(Quantization),
    /// A K format, as [`folded`](super::folded) rewrites it.
    Folded(Quantization),
    Dense(Float),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    F32,
    F16,
    Bf16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantization {
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q4K,
    Q5K,
    Q6K,
}

impl Float {
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        if matches!(self, Self::F32) { 4 } else { 2 }
    }
}

impl Quantization {
    #[inline(always)]
    pub const fn bits(self) -> usize {
        match self {
            Self::Q4_0 | Self::Q4_1 | Self::Q4K => 4,
            Self::Q5_0 | Self::Q5_1 | Self::Q5K => 5,
            Self::Q6K => 6,
            Self::Q8_0 => 8,
        }
    }

    /// Whether blocks have factors of their own.
    #[inline(always)]
    pub const fn has_factors(self) -> bool {
        matches!(self, Self::Q4K | Self::Q5K | Self::Q6K)
    }

    #[inline(always)]
    pub const fn group_blocks(self) -> usize {
        if self.has_factors() { 8 } else { 1 }
    }

    #[inline(always)]
    pub const fn header_bytes(self) -> usize {
        if matches!(self, Self::Q4_1 | Self::Q5_1 | Self::Q4K | Self::Q5K) { 4 * STRIP } else { 2 * STRIP }
    }

    #[inline(always)]
    pub const fn block_bytes(self) -> usize {
        self.bits() * PLANE + if self.has_factors() { 2 * STRIP } else { 0 }
    }

    #[inline(always)]
    pub const fn group_bytes(self) -> usize {
        self.header_bytes() + self.group_blocks() * self.block_bytes()
    }

    /// The size of one row's group in a GGUF file.
    #[inline(always)]
    const fn file_bytes(self) -> usize {
        // The file packs the sixteen 6-bit factors of these two into twelve bytes.
        self.group_bytes() / STRIP - if matches!(self, Self::Q4K | Self::Q5K) { 4 } else { 0 }
    }
}

/// Evaluates `$body` with `$constant` known at compile time, so that each format gets its own machine code.
macro_rules! specialize {
    ($quantization:expr, $constant:ident => $body:expr) => {
        specialize!($quantization, $constant => $body; Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q4K Q5K Q6K)
    };
    ($quantization:expr, $constant:ident => $body:expr; $($variant:ident)*) => {
        match $quantization {
            $(Quantization::$variant => {
                let $constant = Quantization::$variant;
                $body
            })*
            #[allow(unreachable_patterns, reason = "a caller may name every format")]
            other => unreachable!("{other:?} has no such kernel"),
        }
    };
}
pub(super) use specialize;

impl Format {
    pub fn strip_bytes(self, columns: usize) -> usize {
        match self {
            Self::Quantized(format) | Self::Folded(format) => {
                columns / (BLOCK * format.group_blocks()) * format.group_bytes()
            }
            Self::Dense(float) => columns * STRIP * float.bytes(),
        }
    }

    /// The size of a row in a GGUF file.
    pub fn row_bytes(self, columns: usize) -> usize {
        match self {
            Self::Quantized(format) | Self::Folded(format) => {
                columns / (BLOCK * format.group_blocks()) * format.file_bytes()
            }
            Self::Dense(float) => columns * float.bytes(),
        }
    }
}

/// Rearranges 32 rows of a GGUF file into a strip.
pub struct Pack<'a> {
    pub format: Format,
    pub rows: &'a [u8],
    pub strip: &'a mut [u8],
}

impl Kernel for Pack<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        match self.format {
            Format::Dense(Float::F32) => transpose::<4>(self.rows, self.strip),
            Format::Dense(_) => transpose::<2>(self.rows, self.strip),
            Format::Quantized(format) | Format::Folded(format) => {
                specialize!(format, format => pack(format, self.rows, self.strip));
            }
        }
        if let Format::Folded(format) = self.format {
            // SAFETY: the caller's CPU has `S`.
            unsafe { specialize!(format, format => fold::<S>(format, self.strip); Q4K Q5K Q6K) }
        }
    }
}

#[inline(always)]
fn transpose<const BYTES: usize>(rows: &[u8], strip: &mut [u8]) {
    let (values, _) = rows.as_chunks::<BYTES>();
    let columns = values.len() / STRIP;
    for (column, lanes) in strip.as_chunks_mut::<BYTES>().0.chunks_exact_mut(STRIP).enumerate() {
        for (row, lane) in lanes.iter_mut().enumerate() {
            *lane = values[row * columns + column];
        }
    }
}

#[inline(always)]
fn pack(format: Quantization, rows: &[u8], strip: &mut [u8]) {
    let row_bytes = rows.len() / STRIP;
    for (index, group) in strip.chunks_exact_mut(format.group_bytes()).enumerate() {
        let (header, blocks) = group.split_at_mut(format.header_bytes());
        for row in 0..STRIP {
            let source = &rows[row * row_bytes + index * format.file_bytes()..][..format.file_bytes()];
            let scale = if format == Quantization::Q6K { 208 } else { 0 };
            for half in 0..format.header_bytes() / (2 * STRIP) {
                header[2 * (half * STRIP + row)..][..2].copy_from_slice(&source[scale + 2 * half..][..2]);
            }
            for (index, mut block) in blocks.chunks_exact_mut(format.block_bytes()).enumerate() {
                if format.has_factors() {
                    [block[row], block[STRIP + row]] = factors(format, source, index);
                    block = &mut block[2 * STRIP..];
                }
                let planes = planes(format.bits(), weights(format, source, index));
                for (plane, word) in planes[..format.bits()].iter().enumerate() {
                    block[plane * PLANE + 4 * row..][..4].copy_from_slice(&word.to_le_bytes());
                }
            }
        }
    }
}

/// A block's factors for the scale and the offset or, in Q6_K, for the scale of each half.
#[inline(always)]
fn factors(format: Quantization, group: &[u8], block: usize) -> [u8; 2] {
    let packed = &group[4..16];
    match (format, block) {
        (Quantization::Q6K, _) => [group[192 + 2 * block], group[193 + 2 * block]],
        (_, 0..4) => [packed[block] & 63, packed[block + 4] & 63],
        _ => [
            (packed[block + 4] & 15) | (packed[block - 4] >> 6 << 4),
            (packed[block + 4] >> 4) | (packed[block] >> 6 << 4),
        ],
    }
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

/// A block's 32 weights as unsigned bytes, four to a word.
#[inline(always)]
fn weights(format: Quantization, group: &[u8], block: usize) -> [u32; 8] {
    use Quantization::*;
    let mut words = [0; 8];
    for (index, weights) in words.iter_mut().enumerate() {
        let at = 4 * index;
        *weights = match format {
            Q8_0 => word(group, 2 + at) ^ 0x8080_8080,
            Q4_0 | Q4_1 | Q5_0 | Q5_1 => {
                let nibbles = group.len() - 16;
                let low = (word(group, nibbles + at % 16) >> (at / 16 * 4)) & NIBBLES;
                match format.bits() {
                    4 => low,
                    // The product spreads four bits over four bytes.
                    _ => low | ((((word(group, nibbles - 4) >> at) & 15) * 0x0020_4081) & 0x0101_0101) << 4,
                }
            }
            Q4K => (word(group, 16 + block / 2 * 32 + at) >> (block % 2 * 4)) & NIBBLES,
            Q5K => {
                let low = (word(group, 48 + block / 2 * 32 + at) >> (block % 2 * 4)) & NIBBLES;
                low | ((word(group, 16 + at) >> block) & 0x0101_0101) << 4
            }
            Q6K => {
                let (half, quarter) = (block / 4, block % 4);
                let low = (word(group, half * 64 + quarter % 2 * 32 + at) >> (quarter / 2 * 4)) & NIBBLES;
                low | ((word(group, 128 + half * 32 + at) >> (2 * quarter)) & 0x0303_0303) << 4
            }
        };
    }
    words
}

/// Four planes of low nibbles, then the bits above them. Eight-bit weights are their own planes.
#[inline(always)]
fn planes(bits: usize, weights: [u32; 8]) -> [u32; 8] {
    if bits == 8 {
        return weights;
    }
    let mut planes = [0; 8];
    for (index, word) in weights.into_iter().enumerate() {
        planes[index % 4] |= (word & NIBBLES) << (index / 4 * 4);
        let high = index * (bits - 4);
        planes[4 + high / 8] |= ((word >> 4) & NIBBLES) << (high % 8);
    }
    planes
}
