//! Reads safetensors a few rows at a time, so that a model is never in memory whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use serde::Deserialize;

use crate::local::LoadError;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

#[derive(Clone, Copy)]
enum Float {
    Bf16,
    F16,
    F32,
}

impl Float {
    fn bytes(self) -> usize {
        if matches!(self, Self::F32) { 4 } else { 2 }
    }
}

/// A tensor that is known to lie inside its file.
#[derive(Clone)]
pub(super) struct Stored {
    pub shape: Vec<usize>,
    path: PathBuf,
    name: String,
    float: Float,
    start: u64,
}

#[derive(Deserialize)]
struct TensorHeader {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

/// The tensors of one file, by name.
pub(super) fn read_header(path: &Path) -> Result<BTreeMap<String, Stored>, LoadError> {
    // In the hub's cache this is a link, and an error must name the file that is to be deleted.
    let path = &path.canonicalize().map_err(|error| LoadError::unreadable(path, error))?;
    let unreadable = |error| LoadError::unreadable(path, error);
    let corrupt = |error| LoadError::damaged(path, format!("the safetensors header is corrupt ({error})"));
    let mut file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let cut_off = || LoadError::damaged(path, format!("the file is cut off after {size} bytes"));

    let mut prefix = [0; 8];
    file.read_exact(&mut prefix).map_err(|_| cut_off())?;
    let length = u64::from_le_bytes(prefix);
    if length > MAX_HEADER_BYTES {
        let cause = super::files::impostor(&prefix).unwrap_or("this is not a safetensors file");
        return Err(LoadError::damaged(path, cause));
    }
    let data_size = size.checked_sub(8 + length).ok_or_else(cut_off)?;
    let mut header = vec![0; length as usize];
    file.read_exact(&mut header).map_err(unreadable)?;
    let mut entries: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&header).map_err(corrupt)?;
    entries.remove("__metadata__");

    let check = |(name, entry): (String, serde_json::Value)| {
        let TensorHeader { dtype, shape, data_offsets: (start, end) } =
            serde_json::from_value(entry).map_err(corrupt)?;
        let float = match dtype.as_str() {
            "BF16" => Float::Bf16,
            "F16" => Float::F16,
            "F32" => Float::F32,
            _ => {
                let cause = format!("{}: tensor {name} has the type {dtype}, which is not supported", path.display());
                return Err(LoadError::new(cause, "Use the model's BF16, F16 or F32 weights, or a GGUF file"));
            }
        };
        let bytes = shape.iter().try_fold(float.bytes() as u64, |bytes, &size| bytes.checked_mul(size as u64));
        if bytes.is_none() || bytes != end.checked_sub(start) {
            return Err(LoadError::damaged(path, format!("the size of tensor {name} does not match its shape")));
        }
        if end > data_size {
            return Err(cut_off());
        }
        Ok((name.clone(), Stored { shape, path: path.to_owned(), name, float, start: 8 + length + start }))
    };
    entries.into_iter().map(check).collect()
}

impl Stored {
    /// The upper and lower half of a matrix with an even number of rows.
    pub fn halves(mut self) -> [Self; 2] {
        self.shape[0] /= 2;
        let bytes = self.shape.iter().product::<usize>() * self.float.bytes();
        let lower = Self { start: self.start + bytes as u64, ..self.clone() };
        [self, lower]
    }

    /// Some of the tensor's values, counted row by row.
    pub fn read(&self, values: Range<usize>) -> Result<Vec<f32>, LoadError> {
        let mut bytes = vec![0; values.len() * self.float.bytes()];
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.start + (values.start * self.float.bytes()) as u64))?;
            file.read_exact(&mut bytes)
        });
        read.map_err(|error| LoadError::unreadable(&self.path, error))?;
        let values: Vec<f32> = match self.float {
            Float::Bf16 => bytes.as_chunks().0.iter().map(|&value| bf16::from_le_bytes(value).to_f32()).collect(),
            Float::F16 => bytes.as_chunks().0.iter().map(|&value| f16::from_le_bytes(value).to_f32()).collect(),
            Float::F32 => bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect(),
        };
        if !values.iter().all(|value| value.is_finite()) {
            return Err(LoadError::damaged(&self.path, format!("tensor {} holds NaN or infinity", self.name)));
        }
        Ok(values)
    }
}
