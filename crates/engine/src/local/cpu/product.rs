//! Matrix products, spread over the pool.

use std::ops::Range;

use super::inputs::{Inputs, Tiles, float_stride, start_of};
use super::kernels::activations::{Before, Prepare, Write};
use super::kernels::folded::GROUP;
use super::kernels::format::Format;
use super::kernels::grouped::{self, Group};
use super::kernels::{InstructionSet, STRIP};
use super::memory::{Buffer, Shared};
use super::pool::Pool;
use super::weights::Matrix;
use crate::local::architecture::Activation;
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
/// With fewer tasks than this for each thread, the last of them would keep the other threads waiting.
const TASKS_PER_THREAD: usize = 8;
/// A token's gates for one group, and what they multiply.
const GATES: usize = float_stride(2 * GROUP);

/// What a thread works in.
#[repr(C, align(64))]
struct Room {
    sums: [[f32; STRIP]; TILE],
    gates: [[f32; GATES]; TILE],
}

/// Where the products of some matrices go, side by side in rows of `stride`.
pub struct Output<'a> {
    values: Shared<'a, f32>,
    stride: usize,
    add: bool,
}

impl<'a> Output<'a> {
    pub fn overwriting(values: &'a mut [f32], stride: usize) -> Self {
        Self { values: Shared::new(values), stride, add: false }
    }

    pub fn adding_to(values: &'a mut [f32], stride: usize) -> Self {
        Self { values: Shared::new(values), stride, add: true }
    }
}

/// The first half of a gated feed-forward layer.
pub struct Gating<'a> {
    /// The gates' rows, and then those that they multiply.
    pub matrices: &'a [Matrix],
    pub norm: Before<'a>,
    pub activation: Activation,
    pub tokens: usize,
}

pub struct Multiplier {
    instructions: InstructionSet,
    inputs: Inputs,
    rooms: Buffer<Room>,
    /// A feed-forward layer's inner values, as floats before the gating or as groups after it.
    gates: Vec<f32>,
    gated: Buffer<Group>,
}

impl Multiplier {
    pub fn new(instructions: InstructionSet, threads: usize, columns: usize) -> std::io::Result<Self> {
        Ok(Self {
            instructions,
            inputs: Inputs::new(instructions, threads, columns)?,
            rooms: Buffer::new(threads)?,
            gates: vec![0.0; STEP_TOKENS * 2 * columns],
            gated: Buffer::new(STEP_TOKENS * columns / GROUP)?,
        })
    }

    /// Takes rows as the input for `matrices`.
    pub fn prepare(&mut self, pool: &mut Pool, matrices: &[Matrix], before: Before, tokens: usize, input: &[f32]) {
        self.inputs.prepare(pool, matrices, before, tiles(matrices, tokens), input);
    }

    /// Takes the gated values of rows as the input for `down`.
    pub fn gate(&mut self, pool: &mut Pool, gating: &Gating, input: &[f32], down: &Matrix) {
        let &Gating { matrices, norm, activation, tokens } = gating;
        let (down, width) = (std::slice::from_ref(down), down.columns);
        let (own, next) = (tiles(matrices, tokens), tiles(down, tokens));
        self.inputs.prepare(pool, matrices, norm, own, input);
        let has_tasks = width / GROUP * own.count() >= TASKS_PER_THREAD * pool.threads();
        if matches!(down[0].format, Format::Folded(_)) && own.size == next.size && tokens >= SMALLEST_TILE && has_tasks
        {
            return self.gate_by_groups(pool, gating, own, width / GROUP);
        }
        let mut gates = std::mem::take(&mut self.gates);
        self.multiply(pool, matrices, tokens, Output::overwriting(&mut gates, 2 * width));
        self.inputs.prepare(pool, down, Before::Gate(activation), next, &gates);
        self.gates = gates;
    }

    /// The same arithmetic, but a group's gates never leave their core's cache. A full step's take 20 MB or more.
    fn gate_by_groups(&mut self, pool: &mut Pool, gating: &Gating, tiles: Tiles, groups: usize) {
        const STRIPS: usize = GROUP / STRIP;
        let (instructions, inputs) = (self.instructions, &self.inputs);
        let (rooms, gated, before) = (self.rooms.share(), self.gated.share(), Before::Gate(gating.activation));
        pool.run(groups * tiles.count(), &|task, thread| {
            let (group, tile) = (task / tiles.count(), tiles.tokens_of(task % tiles.count()));
            // SAFETY: each thread has its own room.
            let Room { sums, gates } = &mut unsafe { rooms.part(thread, 1) }[0];
            let output = Output::overwriting(gates.as_flattened_mut(), GATES);
            for index in 0..2 * STRIPS {
                let strip = (index / STRIPS * groups + group) * STRIPS + index % STRIPS;
                let (matrix, strip, _) = locate(gating.matrices, strip);
                let part = Part { instructions, inputs, matrix, strip, tile: tile.clone() };
                // SAFETY: the output is this thread's.
                unsafe { part.write(sums, &output, index * STRIP) };
            }
            let (mut input, stride) = ([0.0; GROUP], tile.len());
            for (token, row) in gates[..stride].iter().enumerate() {
                // SAFETY: the row has both halves of a group, and that group of the tile is this task's.
                unsafe {
                    instructions.run(Prepare { before, row: &row[..2 * GROUP], input: &mut input });
                    let groups = start_of(&gated, &tile, groups).add(group * stride + token);
                    instructions.run(grouped::Quantize { input: &input, groups, stride });
                }
            }
        });
        std::mem::swap(&mut self.inputs.groups, &mut self.gated);
    }

    /// Multiplies `matrices` by the input that was last prepared for them.
    pub fn multiply(&mut self, pool: &mut Pool, matrices: &[Matrix], tokens: usize, output: Output) {
        let (tiles, strips) = (tiles(matrices, tokens), matrices.iter().map(Matrix::strips).sum::<usize>());
        let (instructions, inputs, rooms) = (self.instructions, &self.inputs, self.rooms.share());
        pool.run(strips * tiles.count(), &|task, thread| {
            let (band, within) = (task / (BAND * tiles.count()) * BAND, task % (BAND * tiles.count()));
            let band_strips = BAND.min(strips - band);
            let (matrix, strip, left) = locate(matrices, band + within % band_strips);
            let tile = tiles.tokens_of(within / band_strips);
            let at = tile.start * output.stride + left + strip * STRIP;
            let part = Part { instructions, inputs, matrix, strip, tile };
            // SAFETY: each thread has its own room, and each task its own columns of the output.
            unsafe { part.write(&mut rooms.part(thread, 1)[0].sums, &output, at) };
        });
    }
}

/// One strip by one tile.
struct Part<'a> {
    instructions: InstructionSet,
    inputs: &'a Inputs,
    matrix: &'a Matrix,
    strip: usize,
    tile: Range<usize>,
}

impl Part<'_> {
    /// # Safety
    /// Nobody else uses the strip's columns of the output, which for the tile's first token start `at` this index.
    unsafe fn write(self, sums: &mut [[f32; STRIP]; TILE], output: &Output, at: usize) {
        let (sums, row) = (&mut sums[..self.tile.len()], self.strip * STRIP);
        let (rows, mut bias) = (STRIP.min(self.matrix.rows - row), [0.0; STRIP]);
        self.matrix.bias.iter().for_each(|all| bias[..rows].copy_from_slice(&all[row..][..rows]));
        sums.fill([0.0; STRIP]);
        let units = self.inputs.multiply(self.matrix, self.strip, self.tile, sums);
        let &Output { ref values, stride, add } = output;
        let output = values.pointer(at, (sums.len() - 1) * stride + rows);
        // SAFETY: as the caller promises.
        unsafe { self.instructions.run(Write { sums, units, bias: &bias, output, stride, rows, add }) };
    }
}

/// Splits tokens evenly, into tiles that suit the kernels' registers.
fn tiles(matrices: &[Matrix], tokens: usize) -> Tiles {
    let (largest, multiple) = match matrices[0].format {
        // Weights are unpacked for each tile, which costs more than an input that streams from the third-level cache.
        Format::Quantized(_) | Format::Folded(_) => (TILE, 12),
        Format::Dense(_) => ((TILE_BYTES / (matrices[0].columns * size_of::<f32>())).clamp(SMALLEST_TILE, TILE), 6),
    };
    Tiles { tokens, size: tokens.div_ceil(tokens.div_ceil(largest)).next_multiple_of(multiple) }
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

#[cfg(test)]
mod tests {
    use super::super::kernels::tests::instruction_sets;
    use super::*;

    #[test]
    fn gating_by_groups_changes_no_bit() {
        let (width, inner, tokens) = (GROUP, TASKS_PER_THREAD * GROUP, SMALLEST_TILE);
        let (mut rng, mut pool) = (fastrand::Rng::with_seed(1), Pool::new(1).unwrap());
        let input: Vec<_> = (0..tokens * width).map(|_| rng.f32() - 0.5).collect();
        for set in instruction_sets() {
            let matrices = [(); 2].map(|()| Matrix::random(set, inner, width, &mut rng));
            let down = [Matrix::random(set, STRIP, inner, &mut rng)];
            let mut multiplier = Multiplier::new(set, 1, inner).unwrap();
            let mut layer = |input: &[f32]| {
                let (tokens, activation) = (input.len() / width, Activation::Silu);
                let gating = Gating { matrices: &matrices, norm: Before::Nothing, activation, tokens };
                let mut output = vec![0.0; tokens * STRIP];
                multiplier.gate(&mut pool, &gating, input, &down[0]);
                multiplier.multiply(&mut pool, &down, tokens, Output::overwriting(&mut output, STRIP));
                output
            };
            let whole = layer(&input);
            assert!(whole.iter().all(|value| value.is_normal()), "{set:?}");
            assert_eq!(input.chunks(input.len() / 2).flat_map(layer).collect::<Vec<_>>(), whole, "{set:?}");
        }
    }
}
