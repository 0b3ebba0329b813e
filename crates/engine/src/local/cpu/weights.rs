//! A model's matrices, rearranged into strips as they are read. This is the only copy of them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::TensorInfo;

use super::kernels::format::{Float, Format, Pack, Quantization};
use super::kernels::{InstructionSet, Row, STRIP, folded};
use super::memory::Buffer;
use super::pool::Pool;
use crate::local::decoder::{Loaded, ModelFile, cannot_run, matrices_of};

#[derive(Clone)]
pub struct Matrix {
    pub format: Format,
    pub rows: usize,
    pub columns: usize,
    pub bias: Option<Vec<f32>>,
    memory: Arc<Buffer<u8>>,
    start: usize,
}

impl Matrix {
    pub fn strips(&self) -> usize {
        self.rows.div_ceil(STRIP)
    }

    pub fn strip(&self, index: usize) -> &[u8] {
        let bytes = self.format.strip_bytes(self.columns);
        &self.memory[self.start + index * bytes..][..bytes]
    }

    pub fn read_row(&self, instructions: InstructionSet, row: usize, values: &mut [f32]) {
        let (strip, row) = (self.strip(row / STRIP), row % STRIP);
        match self.format {
            // SAFETY: the kernel takes only slices.
            Format::Quantized(format) => unsafe { instructions.run(Row { format, strip, row, values }) },
            // SAFETY: the same.
            Format::Folded(format) => unsafe { instructions.run(folded::Row { format, strip, row, values }) },
            Format::Dense(float) => {
                for (value, column) in values.iter_mut().zip(strip.chunks_exact(STRIP * float.bytes())) {
                    let bytes = &column[row * float.bytes()..];
                    *value = match float {
                        Float::F32 => f32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
                        Float::F16 => half::f16::from_le_bytes([bytes[0], bytes[1]]).to_f32(),
                        Float::Bf16 => half::bf16::from_le_bytes([bytes[0], bytes[1]]).to_f32(),
                    };
                }
            }
        }
    }
}

/// The format of a tensor type that has kernels.
pub fn format(dtype: GgmlDType) -> Option<Format> {
    Some(match dtype {
        GgmlDType::F32 => Format::Dense(Float::F32),
        GgmlDType::F16 => Format::Dense(Float::F16),
        GgmlDType::BF16 => Format::Dense(Float::Bf16),
        GgmlDType::Q4_0 => Format::Quantized(Quantization::Q4_0),
        GgmlDType::Q4_1 => Format::Quantized(Quantization::Q4_1),
        GgmlDType::Q5_0 => Format::Quantized(Quantization::Q5_0),
        GgmlDType::Q5_1 => Format::Quantized(Quantization::Q5_1),
        GgmlDType::Q8_0 => Format::Quantized(Quantization::Q8_0),
        GgmlDType::Q4K => Format::Quantized(Quantization::Q4K),
        GgmlDType::Q5K => Format::Quantized(Quantization::Q5K),
        GgmlDType::Q6K => Format::Quantized(Quantization::Q6K),
        _ => return None,
    })
}

/// A matrix of the file, and its place in memory.
struct Plan {
    info: TensorInfo,
    format: Format,
    rows: usize,
    columns: usize,
    start: usize,
}

/// Reads every matrix that has kernels, and keys it by its offset in the file.
pub fn read(file: &ModelFile, instructions: InstructionSet, pool: &mut Pool) -> Loaded<HashMap<u64, Matrix>> {
    let mut infos: Vec<_> = file.content.tensor_infos.values().flat_map(matrices_of).collect();
    infos.sort_by_key(|info| info.offset);
    let (mut plans, mut strips, mut bytes, mut widest) = (Vec::new(), Vec::new(), 0, 0);
    for info in infos {
        if let (Some(format), &[rows, columns]) = (format(info.ggml_dtype), info.shape.dims()) {
            strips.extend((0..rows.div_ceil(STRIP)).map(|strip| (plans.len(), strip)));
            plans.push(Plan { info, format: instructions.arrange(format), rows, columns, start: bytes });
            bytes += rows.div_ceil(STRIP) * format.strip_bytes(columns);
            widest = widest.max(STRIP * format.row_bytes(columns));
        }
    }

    let mut memory = Buffer::new(bytes).map_err(cannot_run)?.with_huge_pages();
    let mut staging = Buffer::new(widest * pool.threads()).map_err(cannot_run)?;
    let (packed, staging, failure) = (memory.share(), staging.share(), OnceLock::new());
    pool.run(strips.len(), &|task, thread| {
        let (plan, index) = (&plans[strips[task].0], strips[task].1);
        let (row_bytes, strip_bytes) = (plan.format.row_bytes(plan.columns), plan.format.strip_bytes(plan.columns));
        // SAFETY: each thread has its own staging area, and each task its own strip.
        let (rows, strip) = unsafe {
            (
                staging.part(thread * widest, STRIP * row_bytes),
                packed.part(plan.start + index * strip_bytes, strip_bytes),
            )
        };
        let (stored, padding) = rows.split_at_mut(STRIP.min(plan.rows - index * STRIP) * row_bytes);
        padding.fill(0);
        match file.read(&plan.info, index * STRIP * row_bytes, stored) {
            // SAFETY: the kernel takes only slices.
            Ok(()) => unsafe { instructions.run(Pack { format: plan.format, rows, strip }) },
            Err(error) => _ = failure.set(error),
        }
    });
    if let Some(error) = failure.into_inner() {
        return Err(error);
    }
    let memory = Arc::new(memory);
    let matrix = |Plan { info, format, rows, columns, start }| {
        (info.offset, Matrix { format, rows, columns, bias: None, memory: memory.clone(), start })
    };
    Ok(plans.into_iter().map(matrix).collect())
}

#[cfg(test)]
impl Matrix {
    /// Of Q4_K, in whole strips.
    pub fn random(instructions: InstructionSet, rows: usize, columns: usize, rng: &mut fastrand::Rng) -> Self {
        use candle_core::{Device, Tensor, quantized::QTensor};
        let values = Tensor::from_iter((0..rows * columns).map(|_| rng.f32() - 0.5), &Device::Cpu).unwrap();
        let tensor = QTensor::quantize(&values, GgmlDType::Q4K).unwrap();
        let (format, stored) = (instructions.arrange(Format::Quantized(Quantization::Q4K)), tensor.data().unwrap());
        let (strips, strip_bytes) = (rows / STRIP, format.strip_bytes(columns));
        let mut memory = Buffer::new(strips * strip_bytes).unwrap();
        for (rows, strip) in stored.chunks(stored.len() / strips).zip(memory.bytes_mut().chunks_mut(strip_bytes)) {
            // SAFETY: the kernel takes only slices.
            unsafe { instructions.run(Pack { format, rows, strip }) };
        }
        Self { format, rows, columns, bias: None, memory: Arc::new(memory), start: 0 }
    }
}
