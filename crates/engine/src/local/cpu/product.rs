//! Matrix products, spread over the pool.

use super::kernels::activations::{Before, Block, Prepare, Quantize, Range, Write};
use super::kernels::format::{BLOCK, Format};
use super::kernels::{InstructionSet, STRIP, dense, quantized};
use super::memory::{Buffer, Shared};
use super::pool::Pool;
use super::weights::Matrix;
use crate::local::decoder::STEP_TOKENS;

/// The most tokens that pass by a strip together. Their sums stay in the first-level cache, and a full step
/// makes two tiles.
const TILE: usize = 132;
/// For dense weights, a tile's input should fill about this much of the second-level cache,
const TILE_BYTES: usize = 128 << 10;
/// but with fewer tokens than this, fetching the weights would cost more than that saves.
const SMALLEST_TILE: usize = 28;
/// A tile passes by this many strips before the next tile does, while they are still in the third-level cache.
const BAND: usize = 16;
const RANGES: [Range; 2] = [Range::Full, Range::Bounded];

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Sums([[f32; STRIP]; TILE]);

/// The products of some matrices with one input, side by side in rows of `stride`.
pub struct Products<'a> {
    pub matrices: &'a [Matrix],
    pub before: Before<'a>,
    pub tokens: usize,
    pub stride: usize,
    /// Whether to add to the output, or overwrite it.
    pub add: bool,
}

/// Room for a product's input in each form that a matrix may need.
pub struct Multiplier {
    instructions: InstructionSet,
    floats: Buffer<f32>,
    /// For each range: tile after tile, and in a tile block after block.
    blocks: [Buffer<Block>; 2],
    units: [Buffer<f32>; 2],
    sums: Buffer<Sums>,
}

impl Multiplier {
    pub fn new(instructions: InstructionSet, threads: usize, columns: usize) -> std::io::Result<Self> {
        let blocks = || Buffer::new(STEP_TOKENS * columns / BLOCK);
        Ok(Self {
            instructions,
            floats: Buffer::new(STEP_TOKENS.max(threads) * float_stride(columns))?,
            blocks: [blocks()?, blocks()?],
            units: [Buffer::new(STEP_TOKENS)?, Buffer::new(STEP_TOKENS)?],
            sums: Buffer::new(threads)?,
        })
    }

    pub fn multiply(&mut self, pool: &mut Pool, products: &Products, input: &[f32], output: &mut [f32]) {
        let &Products { matrices, tokens, stride, add, .. } = products;
        let (tile, strips) = (tile_tokens(matrices, tokens), matrices.iter().map(Matrix::strips).sum::<usize>());
        let tiles = tokens.div_ceil(tile);
        self.prepare(pool, products, input, tile);

        let Self { instructions, floats, blocks, units, sums } = self;
        let (output, sums) = (Shared::new(output), sums.share());
        pool.run(strips * tiles, &|task, thread| {
            let (band, within) = (task / (BAND * tiles) * BAND, task % (BAND * tiles));
            let band_strips = BAND.min(strips - band);
            let (matrix, index, left) = locate(matrices, band + within % band_strips);
            let (strip, columns, row) = (matrix.strip(index), matrix.columns, index * STRIP);
            let (rows, mut bias) = (STRIP.min(matrix.rows - row), [0.0; STRIP]);
            matrix.bias.iter().for_each(|all| bias[..rows].copy_from_slice(&all[row..][..rows]));
            let first = within / band_strips * tile;
            let count = tile.min(tokens - first);
            // SAFETY: each thread has its own sums.
            let sums = &mut unsafe { sums.part(thread, 1) }[0].0[..count];
            let units = match matrix.format {
                Format::Quantized(format) => {
                    let range = Range::of(format) as usize;
                    let blocks = &blocks[range][first * columns / BLOCK..][..count * columns / BLOCK];
                    sums.fill([0.0; STRIP]);
                    // SAFETY: there is a block for each of the strip's columns and each token.
                    unsafe { instructions.multiply(quantized::Product { format, strip, blocks, sums }) };
                    &units[range][first..]
                }
                Format::Dense(float) => {
                    let row_stride = float_stride(columns);
                    let product = dense::Product {
                        float,
                        strip: strip.as_ptr(),
                        depth: columns,
                        rows: floats[first * row_stride..][..count * row_stride].as_ptr(),
                        row_stride,
                        count,
                        sums: sums.as_mut_ptr().cast(),
                        sum_stride: STRIP,
                        add: false,
                        ahead: strip.as_ptr(),
                    };
                    // SAFETY: the pointers come from slices of the sizes that the fields give.
                    unsafe { instructions.run(product) };
                    &[1.0; TILE]
                }
            };
            let output = output.pointer(first * stride + left + row, (count - 1) * stride + rows);
            // SAFETY: each task has its own columns of the output.
            unsafe { instructions.run(Write { sums, units, bias: &bias, output, stride, rows, add }) };
        });
    }

    fn prepare(&mut self, pool: &mut Pool, products: &Products, input: &[f32], tile: usize) {
        let &Products { matrices, before, tokens, .. } = products;
        let columns = matrices[0].columns;
        let width = if matches!(before, Before::Gate(_)) { 2 * columns } else { columns };
        let dense = matrices.iter().any(|matrix| matches!(matrix.format, Format::Dense(_)));
        let needed = RANGES.map(|range| {
            matrices
                .iter()
                .any(|matrix| matches!(matrix.format, Format::Quantized(format) if Range::of(format) == range))
        });
        let (instructions, floats) = (self.instructions, self.floats.share());
        let (blocks, units) = (self.blocks.each_mut().map(Buffer::share), self.units.each_mut().map(Buffer::share));
        pool.run(tokens, &|token, thread| {
            let first = token / tile * tile;
            let count = tile.min(tokens - first);
            // SAFETY: a row of floats belongs to one token or one thread, and a block and a unit to one token.
            unsafe {
                let prepared = floats.part(if dense { token } else { thread } * float_stride(columns), columns);
                instructions.run(Prepare { before, row: &input[token * width..][..width], input: prepared });
                for range in RANGES.into_iter().filter(|&range| needed[range as usize]) {
                    let tile = blocks[range as usize].pointer(first * columns / BLOCK, count * columns / BLOCK);
                    let quantize = Quantize { range, input: prepared, blocks: tile.add(token - first), stride: count };
                    units[range as usize].part(token, 1)[0] = instructions.run(quantize);
                }
            }
        });
    }
}

/// Splits tokens evenly, into tiles that suit the kernels' registers.
fn tile_tokens(matrices: &[Matrix], tokens: usize) -> usize {
    let (largest, multiple) = match matrices[0].format {
        // Weights are unpacked for each tile, which costs more than an input that streams from the third-level cache.
        Format::Quantized(_) => (TILE, 12),
        Format::Dense(_) => ((TILE_BYTES / (matrices[0].columns * size_of::<f32>())).clamp(SMALLEST_TILE, TILE), 6),
    };
    tokens.div_ceil(tokens.div_ceil(largest)).next_multiple_of(multiple)
}

/// The padding keeps rows from falling into the same cache sets.
fn float_stride(columns: usize) -> usize {
    columns + 16
}

/// The matrix of a strip that is counted through all of them, its index there, and the rows of the matrices before.
fn locate(matrices: &[Matrix], mut strip: usize) -> (&Matrix, usize, usize) {
    let (mut index, mut rows) = (0, 0);
    while strip >= matrices[index].strips() {
        strip -= matrices[index].strips();
        rows += matrices[index].rows;
        index += 1;
    }
    (&matrices[index], strip, rows)
}
