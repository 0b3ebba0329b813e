//! Every kernel against a plain reference, on each instruction set of this CPU and on emulated 16-lane ones.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each kernel gets buffers that were made to its sizes")]

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};

use super::activations::{AddNorm, Before, Block, Prepare, Quantize, Range};
use super::attention::{Attend, Head, PAGE, Query, Store, head_values, score_values};
use super::folded::GROUP;
use super::format::{BLOCK, Format, Pack};
use super::logits::{Best, LogSumExp};
use super::{InstructionSet, Level, Row, STRIP, dense, folded, grouped, quantized};
use crate::local::architecture::Activation;

pub fn instruction_sets() -> Vec<InstructionSet> {
    let mut sets: Vec<_> = InstructionSet::available().collect();
    if cfg!(target_arch = "x86_64") && !sets.is_empty() {
        sets.extend([Level::Emulated512, Level::Emulated512Vnni].map(InstructionSet));
    }
    sets
}

/// On the real matrix unit where there is one, and for the emulated instruction set on an emulated one.
unsafe fn multiply(set: InstructionSet, product: grouped::Product) {
    #[cfg(target_arch = "x86_64")]
    if set.0 == Level::Emulated512Vnni {
        use super::emulated::{Emulated512, EmulatedUnit};
        let kernel = super::amx::OnUnit::<EmulatedUnit>(product, std::marker::PhantomData);
        return unsafe { super::x86::with_avx2::<Emulated512<true>, _>(kernel) };
    }
    unsafe { set.multiply(product) }
}

fn random(rng: &mut fastrand::Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.f32() * 2.0 - 1.0).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>() as f32
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "{what:?}, value {index}: {found} is not {expected}");
    }
}

/// A strip, and its rows as candle dequantises them.
fn strip(set: InstructionSet, dtype: GgmlDType, columns: usize) -> (Format, Vec<u8>, Vec<Vec<f32>>) {
    let mut weights = random(&mut fastrand::Rng::with_seed(1), STRIP * columns);
    // Rows of extremes, which overflow a 16-bit sum if anything does.
    weights[..columns].fill(1.0);
    weights[columns..2 * columns].fill(-1.0);
    (0..columns).for_each(|column| weights[2 * columns + column] = if column % BLOCK == 5 { -1.0 } else { 1.0 });
    let tensor = QTensor::quantize(&Tensor::from_vec(weights, (STRIP, columns), &Device::Cpu).unwrap(), dtype).unwrap();
    let format = crate::local::cpu::weights::format(dtype).unwrap();
    let mut strip = vec![0; format.strip_bytes(columns)];
    unsafe { set.run(Pack { format, rows: &tensor.data().unwrap(), strip: &mut strip }) };
    (format, strip, tensor.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap())
}

#[test]
fn quantised_products_match_dequantised_weights() {
    use GgmlDType::*;
    let mut rng = fastrand::Rng::with_seed(2);
    for (set, dtype) in instruction_sets()
        .into_iter()
        .flat_map(|set| [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4K, Q5K, Q6K].map(|dtype| (set, dtype)))
    {
        let columns = if dtype.block_size() == BLOCK { 11 * BLOCK } else { 3 * dtype.block_size() };
        let (Format::Quantized(format), strip, rows) = strip(set, dtype, columns) else { unreachable!() };
        for (row, expected) in rows.iter().enumerate() {
            let mut values = vec![0.0; columns];
            unsafe { set.run(Row { format, strip: &strip, row, values: &mut values }) };
            assert_close(&values, expected, 1e-5, (set, dtype));
        }

        let mut inputs = vec![vec![1.0; columns], vec![-1.0; columns], vec![0.0; columns]];
        inputs.push((0..columns).map(|column| f32::from(column % 16 < 2)).collect());
        inputs.extend((0..47).map(|_| random(&mut rng, columns)));
        inputs[6][40] = 300.0;
        let (range, count) = (Range::of(format), inputs.len());
        let (mut blocks, mut sums) = (vec![Block::default(); count * columns / BLOCK], vec![[0.0; STRIP]; count]);
        let quantize = |(token, input): (usize, &Vec<f32>)| unsafe {
            set.run(Quantize { range, input, blocks: blocks.as_mut_ptr().add(token), stride: count })
        };
        let units: Vec<_> = inputs.iter().enumerate().map(quantize).collect();
        unsafe { set.run(quantized::Product { format, strip: &strip, blocks: &blocks, sums: &mut sums }) };

        for (token, input) in inputs.iter().enumerate() {
            let mut rounded = Vec::new();
            for (block, input) in blocks[token..].iter().step_by(count).zip(input.chunks(BLOCK)) {
                let is_wide = !matches!(set.0, Level::Avx2 | Level::Avx512 | Level::Emulated512);
                let multiplier = match is_wide {
                    true => f32::from_bits(block.multiplier + 1f32.to_bits()),
                    false => f32::from(block.multiplier as u16),
                };
                let bytes = block.bytes.iter().flat_map(|word| word.to_le_bytes());
                let values: Vec<_> = bytes.map(|byte| f32::from(byte as i8) * multiplier * units[token]).collect();
                let peak = input.iter().fold(0.0, |peak, value| value.abs().max(peak));
                // A power of two leaves up to one bit of a byte unused.
                let steps = if is_wide {
                    126.0
                } else if range == Range::Full {
                    240.0
                } else {
                    60.0
                };
                assert_close(&values, input, peak / steps, (set, dtype));
                rounded.extend(values);
            }
            let expected: Vec<_> = rows.iter().map(|row| dot(row, &rounded)).collect();
            assert_close(&sums[token].map(|sum| sum * units[token]), &expected, 2e-3, (set, dtype, token));
        }

        // Each count takes other tiles, and no bit may depend on that.
        for fewer in 1..count {
            let blocks: Vec<_> = blocks.chunks(count).flat_map(|tokens| &tokens[..fewer]).copied().collect();
            let mut again = vec![[0.0; STRIP]; fewer];
            let product = quantized::Product { format, strip: &strip, blocks: &blocks, sums: &mut again };
            unsafe { set.run(product) };
            assert_eq!(again, sums[..fewer], "{set:?} {dtype:?} {fewer}");
        }
    }
}

#[test]
fn folded_weights_stay_close_and_their_products_match() {
    let (mut rng, columns) = (fastrand::Rng::with_seed(6), 3 * GROUP);
    // Blocks differ in size and in their middle, as real ones do.
    let mut weights = random(&mut rng, STRIP * columns);
    for block in weights.chunks_mut(BLOCK) {
        let (size, middle) = (0.2 + rng.f32(), 0.4 * rng.f32() - 0.2);
        block.iter_mut().for_each(|weight| *weight = *weight * size + middle);
    }
    weights[..columns].fill(0.0);
    weights[columns..2 * columns].iter_mut().for_each(|weight| *weight = weight.signum());
    weights[2 * columns..3 * columns].iter_mut().for_each(|weight| *weight = weight.abs() * 1e-3);
    let tensor = Tensor::from_vec(weights, (STRIP, columns), &Device::Cpu).unwrap();
    let mut inputs = vec![vec![1.0; columns], vec![-1.0; columns], vec![0.0; columns]];
    inputs.extend((0..40).map(|_| random(&mut rng, columns)));
    inputs[6][40] = 300.0;
    let count = inputs.len();

    let mut checked = 0;
    let dtypes = [GgmlDType::Q4K, GgmlDType::Q5K, GgmlDType::Q6K];
    for (set, dtype) in instruction_sets().into_iter().flat_map(|set| dtypes.map(|dtype| (set, dtype))) {
        let arranged = set.arrange(crate::local::cpu::weights::format(dtype).unwrap());
        let Format::Folded(format) = arranged else { continue };
        let (quantised, mut strip) =
            (QTensor::quantize(&tensor, dtype).unwrap(), vec![0; arranged.strip_bytes(columns)]);
        unsafe { set.run(Pack { format: arranged, rows: &quantised.data().unwrap(), strip: &mut strip }) };
        let mut rows = quantised.dequantize(&Device::Cpu).unwrap().to_vec2::<f32>().unwrap();
        for (row, values) in rows.iter_mut().enumerate() {
            let exact = values.clone();
            unsafe { set.run(folded::Row { format, strip: &strip, row, values }) };
            for (found, exact) in values.chunks(GROUP).zip(exact.chunks(GROUP)) {
                let peak = exact.iter().fold(0.0, |peak, value| value.abs().max(peak));
                assert_close(found, exact, peak / 85.0, (set, dtype, row));
            }
        }

        let mut groups = vec![grouped::Group { bytes: [0; _], scale: 0.0, start: 0 }; count * columns / GROUP];
        for (token, input) in inputs.iter().enumerate() {
            unsafe { set.run(grouped::Quantize { input, groups: groups.as_mut_ptr().add(token), stride: count }) };
        }
        let mut sums = vec![[0.0; STRIP]; count];
        unsafe { set.run(grouped::Product { format, strip: &strip, groups: &groups, sums: &mut sums }) };
        for (token, input) in inputs.iter().enumerate() {
            let mut rounded = Vec::new();
            for (group, input) in groups[token..].iter().step_by(count).zip(input.chunks(GROUP)) {
                let bytes = group.bytes.iter().flat_map(|word| word.to_le_bytes());
                let values: Vec<_> = bytes.map(|byte| f32::from(byte as i8) * group.scale).collect();
                let peak = input.iter().fold(0.0, |peak, value| value.abs().max(peak));
                assert_close(&values, input, peak / 253.0, (set, dtype));
                rounded.extend(values);
            }
            let expected: Vec<_> = rows.iter().map(|row| dot(row, &rounded)).collect();
            assert_close(&sums[token], &expected, 2e-3, (set, dtype, token));
        }

        // Each count takes other tiles, and no bit may depend on that.
        for fewer in 1..count {
            let groups: Vec<_> = groups.chunks(count).flat_map(|tokens| &tokens[..fewer]).copied().collect();
            let mut again = vec![[0.0; STRIP]; fewer];
            unsafe { multiply(set, grouped::Product { format, strip: &strip, groups: &groups, sums: &mut again }) };
            assert_eq!(again, sums[..fewer], "{set:?} {dtype:?} {fewer}");
        }
        checked += 1;
    }
    assert!(checked > 0 || !cfg!(target_arch = "x86_64"));
}

#[test]
fn dense_products_match_for_any_number_of_rows() {
    let (columns, dtypes) = (150, [GgmlDType::F32, GgmlDType::F16, GgmlDType::BF16]);
    let inputs = random(&mut fastrand::Rng::with_seed(3), 19 * columns);
    for (set, dtype) in instruction_sets().into_iter().flat_map(|set| dtypes.map(|dtype| (set, dtype))) {
        let (Format::Dense(float), strip, rows) = strip(set, dtype, columns) else { unreachable!() };
        let expected: Vec<_> =
            inputs.chunks(columns).flat_map(|input| rows.iter().map(|row| dot(row, input))).collect();
        for count in 1..=19 {
            let mut sums = vec![0.0; count * STRIP];
            let product = dense::Product {
                float,
                strip: strip.as_ptr(),
                depth: columns,
                rows: inputs.as_ptr(),
                row_stride: columns,
                count,
                sums: sums.as_mut_ptr(),
            };
            unsafe { set.run(product) };
            assert_close(&sums, &expected[..sums.len()], 1e-4, (set, dtype, count));
        }
    }
}

#[test]
fn norm_gate_and_softmax_match_their_formulas() {
    let row: Vec<_> = random(&mut fastrand::Rng::with_seed(4), 608).iter().map(|value| value * 9.0).collect();
    let (first, second) = row.split_at(304);
    for set in instruction_sets() {
        let mut input = vec![0.0; 304];
        unsafe { set.run(Prepare { before: Before::Norm(second, 0.5), row: first, input: &mut input }) };
        let rms = (dot(first, first) / 304.0 + 0.5).sqrt();
        assert_close(&input, &first.iter().zip(second).map(|(a, b)| a / rms * b).collect::<Vec<_>>(), 1e-4, set);
        let doubled: Vec<_> = input.iter().map(|value| 2.0 * value).collect();
        unsafe { set.run(AddNorm { row: first, weights: second, epsilon: 0.5, sums: &mut input }) };
        assert_close(&input, &doubled, 1e-4, set);

        unsafe { set.run(Prepare { before: Before::Gate(Activation::Silu), row: &row, input: &mut input }) };
        let gated: Vec<_> = first.iter().zip(second).map(|(a, b)| a / (1.0 + (-a).exp()) * b).collect();
        assert_close(&input, &gated, 1e-4, set);

        unsafe { set.run(Prepare { before: Before::Gate(Activation::Gelu), row: &row, input: &mut input }) };
        let gelu = |x: f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x.powi(3))).tanh());
        assert_close(&input, &first.iter().zip(second).map(|(a, b)| gelu(*a) * b).collect::<Vec<_>>(), 1e-4, set);

        let mut logits = row.clone();
        (logits[7], logits[290], logits[600]) = (f32::NEG_INFINITY, 10.0, 10.0);
        assert_eq!(unsafe { set.run(Best(&logits)) }, 290);
        let total = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
        assert_close(&[unsafe { set.run(LogSumExp { logits: &logits, largest: 10.0 }) }], &[total], 1e-4, set);
    }
}

#[test]
fn attention_matches_a_plain_softmax_within_a_window() {
    let (size, positions, window, count) = (48, 400, 250, 23);
    let mut rng = fastrand::Rng::with_seed(5);
    let [keys, values, queries] = [(); 3].map(|()| random(&mut rng, positions * size));
    let unrotated: Vec<_> = (0..size).map(|index| f32::from(index < size / 2)).collect();
    let head = |values| Head { values, norm: None, angles: &unrotated, interleaved: false };
    let at = |position: usize| position * size..(position + 1) * size;
    for set in instruction_sets() {
        let mut pages = vec![0; positions.div_ceil(PAGE) * head_values(size)];
        for position in 0..positions {
            let page = pages[position / PAGE * head_values(size)..].as_mut_ptr();
            let (key, value) = (head(&keys[at(position)]), &values[at(position)]);
            unsafe { set.run(Store { key, value, page, slot: position % PAGE }) };
        }
        let (first, mut found) = (positions - count, vec![0.0; count * size]);
        let (out, visible) = (found.as_mut_ptr(), |index: usize| first + index + 1 - window..first + index + 1);
        let query = |index| Query {
            head: head(&queries[at(index)]),
            visible: visible(index),
            out: out.wrapping_add(index * size),
        };
        let page = |index: usize| pages.as_ptr().wrapping_add(index * head_values(size));
        let divisor = (size as f32).sqrt();
        unsafe {
            set.run(Attend { size, count, divisor, query, page, scores: &mut vec![0.0; score_values(positions)] })
        };

        for index in 0..count {
            let weight = |position| (dot(&queries[at(index)], &keys[at(position)]) / (size as f32).sqrt()).exp();
            let total: f32 = visible(index).map(weight).sum();
            let mean =
                |dimension| visible(index).map(|other| weight(other) * values[other * size + dimension] / total).sum();
            assert_close(&found[at(index)], &(0..size).map(mean).collect::<Vec<_>>(), 1e-3, (set, index));
        }
    }
}
