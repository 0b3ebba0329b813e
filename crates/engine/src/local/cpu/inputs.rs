//! A product's input, in each form that a matrix may need, and its product with one strip.

use std::ops::Range;

use super::kernels::activations::{self, Before, Block, Prepare, Quantize};
use super::kernels::folded::GROUP;
use super::kernels::format::{BLOCK, Format};
use super::kernels::grouped::{self, Group};
use super::kernels::{InstructionSet, STRIP, dense, quantized};
use super::memory::{Buffer, Shared};
use super::pool::Pool;
use super::weights::Matrix;
use crate::local::decoder::STEP_TOKENS;

const RANGES: [activations::Range; 2] = [activations::Range::Full, activations::Range::Bounded];

/// Some tokens, split into tiles.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub tokens: usize,
    /// The tokens of each but the last.
    pub size: usize,
}

impl Tiles {
    pub fn count(self) -> usize {
        self.tokens.div_ceil(self.size)
    }

    pub fn tokens_of(self, tile: usize) -> Range<usize> {
        tile * self.size..self.tokens.min((tile + 1) * self.size)
    }
}

pub struct Inputs {
    instructions: InstructionSet,
    floats: Buffer<f32>,
    /// For each range: tile after tile, and in a tile block after block.
    blocks: [Buffer<Block>; 2],
    units: [Buffer<f32>; 2],
    /// For folded weights: tile after tile, and in a tile group after group.
    pub groups: Buffer<Group>,
}

impl Inputs {
    pub fn new(instructions: InstructionSet, threads: usize, columns: usize) -> std::io::Result<Self> {
        let blocks = || Buffer::new(STEP_TOKENS * columns / BLOCK);
        Ok(Self {
            instructions,
            floats: Buffer::new(STEP_TOKENS.max(threads) * float_stride(columns))?,
            blocks: [blocks()?, blocks()?],
            units: [Buffer::new(STEP_TOKENS)?, Buffer::new(STEP_TOKENS)?],
            groups: Buffer::new(STEP_TOKENS * columns / GROUP)?,
        })
    }

    /// Takes the rows of `input` in the forms that `matrices` need.
    pub fn prepare(&mut self, pool: &mut Pool, matrices: &[Matrix], before: Before, tiles: Tiles, input: &[f32]) {
        let columns = matrices[0].columns;
        let width = if matches!(before, Before::Gate(_)) { 2 * columns } else { columns };
        let formats = || matrices.iter().map(|matrix| matrix.format);
        let dense = formats().any(|format| matches!(format, Format::Dense(_)));
        let folded = formats().any(|format| matches!(format, Format::Folded(_)));
        let needed = RANGES.map(|range| {
            formats()
                .any(|format| matches!(format, Format::Quantized(format) if activations::Range::of(format) == range))
        });
        let (instructions, floats, groups) = (self.instructions, self.floats.share(), self.groups.share());
        let (blocks, units) = (self.blocks.each_mut().map(Buffer::share), self.units.each_mut().map(Buffer::share));
        pool.run(tiles.tokens, &|token, thread| {
            let tile = tiles.tokens_of(token / tiles.size);
            let (within, stride) = (token - tile.start, tile.len());
            // SAFETY: a row of floats belongs to one token or one thread, and a block, a group and a unit to one token.
            unsafe {
                let prepared = floats.part(if dense { token } else { thread } * float_stride(columns), columns);
                instructions.run(Prepare { before, row: &input[token * width..][..width], input: prepared });
                if folded {
                    let groups = start_of(&groups, &tile, columns / GROUP).add(within);
                    instructions.run(grouped::Quantize { input: prepared, groups, stride });
                }
                for range in RANGES.into_iter().filter(|&range| needed[range as usize]) {
                    let blocks = start_of(&blocks[range as usize], &tile, columns / BLOCK).add(within);
                    let unit = instructions.run(Quantize { range, input: prepared, blocks, stride });
                    units[range as usize].part(token, 1)[0] = unit;
                }
            }
        });
    }

    /// Adds a strip's products with a tile to `sums`, and returns the unit of each token's.
    pub fn multiply(&self, matrix: &Matrix, strip: usize, tile: Range<usize>, sums: &mut [[f32; STRIP]]) -> &[f32] {
        assert_eq!(sums.len(), tile.len());
        let (strip, columns) = (matrix.strip(strip), matrix.columns);
        match matrix.format {
            Format::Quantized(format) => {
                let range = activations::Range::of(format) as usize;
                let blocks = &self.blocks[range][tile.start * columns / BLOCK..tile.end * columns / BLOCK];
                // SAFETY: there is a block for each of the strip's and each token.
                unsafe { self.instructions.run(quantized::Product { format, strip, blocks, sums }) };
                return &self.units[range][tile];
            }
            Format::Folded(format) => {
                let groups = &self.groups[tile.start * columns / GROUP..tile.end * columns / GROUP];
                // SAFETY: there is a group for each of the strip's and each token.
                unsafe { self.instructions.multiply(grouped::Product { format, strip, groups, sums }) };
            }
            Format::Dense(float) => {
                let row_stride = float_stride(columns);
                let product = dense::Product {
                    float,
                    strip: strip.as_ptr(),
                    depth: columns,
                    rows: self.floats[tile.start * row_stride..tile.end * row_stride].as_ptr(),
                    row_stride,
                    count: tile.len(),
                    sums: sums.as_mut_ptr().cast(),
                };
                // SAFETY: the pointers come from slices of the sizes that the fields give.
                unsafe { self.instructions.run(product) };
            }
        }
        &[1.0; STEP_TOKENS]
    }
}

/// Where a tile starts, if each token has `each` elements.
pub fn start_of<T>(all: &Shared<T>, tile: &Range<usize>, each: usize) -> *mut T {
    all.pointer(tile.start * each, tile.len() * each)
}

/// The padding keeps rows from falling into the same cache sets.
pub const fn float_stride(columns: usize) -> usize {
    columns + 16
}
