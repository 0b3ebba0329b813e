//! Which type each tensor gets, and its bytes in that type.

use std::array::from_fn;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use half::f16;

use crate::local::LoadError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quantization {
    Q8_0,
    /// llama.cpp's Q4_K_M mix.
    Q4K,
    F16,
    F32,
}

impl Quantization {
    pub fn named(name: Option<&str>) -> Result<Self, LoadError> {
        let Some(name) = name else { return Ok(Self::Q8_0) };
        match name.trim().to_ascii_lowercase().as_str() {
            "q8_0" => Ok(Self::Q8_0),
            "q4_k" | "q4_k_m" => Ok(Self::Q4K),
            "f16" => Ok(Self::F16),
            "f32" => Ok(Self::F32),
            _ => Err(LoadError::new(
                format!("unknown quantization `{name}`"),
                "Use q8_0, q4_k, f16 or f32, or name a ready GGUF with `file` or `path`",
            )),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Q8_0 => "q8_0",
            Self::Q4K => "q4_k",
            Self::F16 => "f16",
            Self::F32 => "f32",
        }
    }

    /// Whether a GGUF file's name ends in this quantisation, as in `model-Q4_K_M.gguf`.
    pub fn is_in_name(self, file_name: &str) -> bool {
        let tag = file_name.rsplit(['.', '-']).nth(1).unwrap_or_default();
        Self::named(Some(&tag.to_ascii_lowercase().replace("fp", "f"))).is_ok_and(|named| named == self)
    }

    /// The value of `general.file_type`.
    pub fn file_type(self) -> u32 {
        match self {
            Self::F32 => 0,
            Self::F16 => 1,
            Self::Q8_0 => 7,
            Self::Q4K => 15,
        }
    }

    /// A row holds whole blocks, so one of another width takes the next type that fits.
    pub fn tensor_type(self, shape: &[usize], more_bits: bool) -> GgmlDType {
        let &[_, .., width] = shape else { return GgmlDType::F32 };
        match self {
            Self::F32 => GgmlDType::F32,
            Self::Q4K if width.is_multiple_of(BLOCK) && more_bits => GgmlDType::Q6K,
            Self::Q4K if width.is_multiple_of(BLOCK) => GgmlDType::Q4K,
            Self::Q4K | Self::Q8_0 if width.is_multiple_of(32) => GgmlDType::Q8_0,
            _ => GgmlDType::F16,
        }
    }
}

/// The layers whose value and down projections get more bits: the first and last eighth, and every third between.
pub(super) fn is_sensitive_layer(layer: u32, layers: u32) -> bool {
    let (layer, layers) = (u64::from(layer), u64::from(layers));
    layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2
}

pub(super) fn encode(values: Vec<f32>, kind: GgmlDType) -> candle_core::Result<Vec<u8>> {
    if kind == GgmlDType::Q4K {
        return Ok(values.as_chunks().0.iter().map(q4_k_block).collect::<Vec<_>>().into_flattened());
    }
    let length = values.len();
    Ok(QTensor::quantize(&Tensor::from_vec(values, length, &Device::Cpu)?, kind)?.data()?.into_owned())
}

// candle fits each Q4_K group from its extremes alone. Searching for the range loses less, so that type is ours.

const BLOCK: usize = 256;
const GROUP: usize = 32;
const GROUPS: usize = BLOCK / GROUP;
const TOP_LEVEL: f32 = 15.0;

/// One number for each group of a block. Working on all groups at once lets the compiler vectorise.
type Lanes = [f32; GROUPS];

/// A group's values stand for `step * level - offset`.
#[derive(Clone, Copy)]
struct Grid {
    step: Lanes,
    offset: Lanes,
}

/// A block's values, and how much an error in each matters.
struct Groups {
    values: [Lanes; GROUP],
    weights: [Lanes; GROUP],
    weight_sum: Lanes,
    value_sum: Lanes,
}

/// Weighted sums over each group of its levels, their squares, and their products with the values.
struct Moments {
    level: Lanes,
    square: Lanes,
    product: Lanes,
}

/// The nearest whole number from 0 to `top`. Adding 2^23 rounds, where `f32::round` may call a library.
#[inline(always)]
fn nearest(value: f32, top: f32) -> f32 {
    const SHIFT: f32 = (1 << 23) as f32;
    let value = if value > 0.0 { value } else { 0.0 };
    (if value < top { value } else { top }) + SHIFT - SHIFT
}

fn inverse(value: f32) -> f32 {
    if value > 0.0 { 1.0 / value } else { 0.0 }
}

impl Groups {
    fn new(block: &[f32; BLOCK]) -> Self {
        let values: [Lanes; GROUP] = from_fn(|i| from_fn(|g| block[g * GROUP + i]));
        // Large weights matter more, as in llama.cpp.
        let rms: Lanes = from_fn(|g| (values.iter().map(|row| row[g] * row[g]).sum::<f32>() / GROUP as f32).sqrt());
        let weights: [Lanes; GROUP] = from_fn(|i| from_fn(|g| rms[g] + values[i][g].abs()));
        let weight_sum = from_fn(|g| weights.iter().map(|row| row[g]).sum());
        let value_sum = from_fn(|g| (0..GROUP).map(|i| weights[i][g] * values[i][g]).sum());
        Self { values, weights, weight_sum, value_sum }
    }

    /// Rounds every value to `grid`.
    fn moments(&self, grid: &Grid) -> Moments {
        let per_step = grid.step.map(inverse);
        let mut sums = Moments { level: [0.0; GROUPS], square: [0.0; GROUPS], product: [0.0; GROUPS] };
        for (values, weights) in self.values.iter().zip(&self.weights) {
            for g in 0..GROUPS {
                let level = nearest((values[g] + grid.offset[g]) * per_step[g], TOP_LEVEL);
                let weighted = weights[g] * level;
                sums.level[g] += weighted;
                sums.square[g] += weighted * level;
                sums.product[g] += weighted * values[g];
            }
        }
        sums
    }

    /// The grid that fits these levels best, by least squares. The format has no negative offsets.
    fn fit(&self, sums: &Moments) -> Grid {
        let offset: Lanes = from_fn(|g| {
            let determinant = self.weight_sum[g] * sums.square[g] - sums.level[g] * sums.level[g];
            ((sums.level[g] * sums.product[g] - sums.square[g] * self.value_sum[g]) * inverse(determinant)).max(0.0)
        });
        Grid { step: from_fn(|g| (sums.product[g] + offset[g] * sums.level[g]) * inverse(sums.square[g])), offset }
    }

    /// Of grids and the levels that go with them, the one for each group with the least weighted squared error.
    fn best(&self, candidates: impl Iterator<Item = (Grid, Moments)>) -> Grid {
        let (mut best, mut least) = (Grid { step: [0.0; GROUPS], offset: [0.0; GROUPS] }, [f32::INFINITY; GROUPS]);
        for (Grid { step, offset }, sums) in candidates {
            for g in 0..GROUPS {
                // The sum of squared values is left out: it is the same for every grid.
                let error = step[g] * (step[g] * sums.square[g] - 2.0 * (sums.product[g] + offset[g] * sums.level[g]))
                    + offset[g] * (offset[g] * self.weight_sum[g] + 2.0 * self.value_sum[g]);
                if error < least[g] {
                    (least[g], best.step[g], best.offset[g]) = (error, step[g], offset[g]);
                }
            }
        }
        best
    }

    /// Tries finer and coarser grids that start at the lowest value or end at the highest.
    fn search(&self) -> Grid {
        let low: Lanes = from_fn(|g| self.values.iter().fold(0.0, |low, row| row[g].min(low)));
        let high: Lanes = from_fn(|g| self.values.iter().fold(low[g], |high, row| row[g].max(high)));
        let starts = (-4..=5).flat_map(|stretch| {
            let step: Lanes = from_fn(|g| (high[g] - low[g]) / (TOP_LEVEL + 0.2 * stretch as f32));
            [from_fn(|g| -low[g]), from_fn(|g| TOP_LEVEL * step[g] - high[g])].map(|offset| Grid { step, offset })
        });
        let fitted = starts.map(|start| self.moments(&start)).map(|sums| (self.fit(&sums), sums));
        // A group of one negative value has no range to divide, and is all offset.
        let flat = Grid { step: [0.0; GROUPS], offset: low.map(|low| -low) };
        self.best(fitted.chain([(flat, self.moments(&flat))]))
    }
}

/// Two F16 units, a 6-bit step and offset for each group in those units, and a 4-bit level for each value.
fn q4_k_block(block: &[f32; BLOCK]) -> [u8; 144] {
    let groups = Groups::new(block);
    let ideal = groups.search();
    let units = [ideal.step, ideal.offset].map(|lanes| f16::from_f32(lanes.into_iter().fold(0.0, f32::max) / 63.0));
    let [step_unit, offset_unit] = units.map(f16::to_f32);
    let in_units = |lanes: Lanes, unit: f32, shift: f32| lanes.map(|x| nearest(x * inverse(unit) + shift, 63.0));

    // Rounding the step and the offset separately is not always best, so their neighbours are tried too.
    let neighbours = [0.0, -1.0, 1.0].into_iter().flat_map(|a| [0.0, -1.0, 1.0].map(|b| (a, b))).map(|(a, b)| Grid {
        step: in_units(ideal.step, step_unit, a).map(|count| count * step_unit),
        offset: in_units(ideal.offset, offset_unit, b).map(|count| count * offset_unit),
    });
    let grid = groups.best(neighbours.map(|grid| (grid, groups.moments(&grid))));
    let steps = in_units(grid.step, step_unit, 0.0).map(|count| count as u8);
    let offsets = in_units(grid.offset, offset_unit, 0.0).map(|count| count as u8);

    let mut bytes = [0; 144];
    bytes[..4].copy_from_slice(units.map(f16::to_le_bytes).as_flattened());
    for g in 0..4 {
        bytes[4 + g] = steps[g] | (steps[g + 4] >> 4) << 6;
        bytes[8 + g] = offsets[g] | (offsets[g + 4] >> 4) << 6;
        bytes[12 + g] = (steps[g + 4] & 15) | (offsets[g + 4] & 15) << 4;
    }
    for (g, values) in block.chunks(GROUP).enumerate() {
        let per_step = inverse(grid.step[g]);
        for (byte, value) in bytes[16 + g / 2 * GROUP..].iter_mut().zip(values) {
            *byte |= (nearest((value + grid.offset[g]) * per_step, TOP_LEVEL) as u8) << (g % 2 * 4);
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::ggml_file::qtensor_from_ggml;

    use super::*;

    fn decode(tensor: QTensor) -> Vec<f32> {
        tensor.dequantize(&Device::Cpu).unwrap().to_vec1().unwrap()
    }

    fn round_trip(values: &[f32]) -> Vec<f32> {
        let bytes = encode(values.to_vec(), GgmlDType::Q4K).unwrap();
        decode(qtensor_from_ggml(GgmlDType::Q4K, &bytes, vec![values.len()], &Device::Cpu).unwrap())
    }

    #[test]
    fn q4_k_loses_less_than_candles() {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<f32> = (0..64 * BLOCK).map(|_| (0..6).map(|_| random.f32() - 0.5).sum::<f32>() / 9.0).collect();
        let error = |decoded: Vec<f32>| decoded.iter().zip(&values).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        let candles = QTensor::quantize(&Tensor::new(&values[..], &Device::Cpu).unwrap(), GgmlDType::Q4K).unwrap();
        let (ours, candles) = (error(round_trip(&values)), error(decode(candles)));
        assert!(ours < 0.95 * candles, "{ours} against {candles}");
    }

    #[test]
    fn q4_k_keeps_constant_blocks() {
        for value in [0.0, 0.75, -0.75] {
            let decoded = round_trip(&[value; BLOCK]);
            assert!(decoded.iter().all(|decoded| (decoded - value).abs() < 2e-3), "{value} became {decoded:?}");
        }
    }

    #[test]
    fn file_names_show_their_quantisation() {
        assert!(Quantization::Q4K.is_in_name("Model-1.5B-Q4_K_M.gguf"));
        assert!(Quantization::F16.is_in_name("model.fp16.gguf"));
        assert!(!Quantization::F16.is_in_name("model-bf16.gguf"));
        assert!(!Quantization::Q4K.is_in_name("model-q4_k_s.gguf"));
    }
}
