//! GGUF headers: read without trusting a count or an offset, and written ahead of their tensors.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value, VersionedMagic};

use crate::local::LoadError;

pub(crate) type Metadata = HashMap<String, Value>;

pub(super) const ALIGNMENT: u64 = 32;
/// Far above any real header, whose bulk is a vocabulary of a few hundred thousand tokens.
const MAX_VALUES: u64 = 1 << 22;
const MAX_STRING_BYTES: u64 = 1 << 26;
const MAX_NESTING: usize = 4;

const TENSOR_TYPES: [(u32, GgmlDType); 13] = [
    (0, GgmlDType::F32),
    (1, GgmlDType::F16),
    (2, GgmlDType::Q4_0),
    (3, GgmlDType::Q4_1),
    (6, GgmlDType::Q5_0),
    (7, GgmlDType::Q5_1),
    (8, GgmlDType::Q8_0),
    (10, GgmlDType::Q2K),
    (11, GgmlDType::Q3K),
    (12, GgmlDType::Q4K),
    (13, GgmlDType::Q5K),
    (14, GgmlDType::Q6K),
    (30, GgmlDType::BF16),
];

fn unsupported_type_name(id: u32) -> String {
    const FROM_15: [&str; 15] = [
        "Q8_K", "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8", "I16", "I32",
        "I64", "F64", "IQ1_M",
    ];
    match id {
        9 => "Q8_1".into(),
        15..=29 => FROM_15[id as usize - 15].into(),
        34 => "TQ1_0".into(),
        35 => "TQ2_0".into(),
        39 => "MXFP4".into(),
        _ => format!("number {id}"),
    }
}

/// The value of any integer type, unless it is negative.
pub(crate) fn integer(value: &Value) -> Option<u64> {
    match *value {
        Value::U8(n) => Some(n.into()),
        Value::U16(n) => Some(n.into()),
        Value::U32(n) => Some(n.into()),
        Value::U64(n) => Some(n),
        Value::I8(n) => n.try_into().ok(),
        Value::I16(n) => n.try_into().ok(),
        Value::I32(n) => n.try_into().ok(),
        Value::I64(n) => n.try_into().ok(),
        _ => None,
    }
}

/// Reads a file's header. Every tensor that it lists lies inside the file, in whole blocks per row.
pub(crate) fn read_gguf_file(path: &Path) -> Result<Content, LoadError> {
    let file = File::open(path).map_err(|error| LoadError::unreadable(path, error))?;
    let size = file.metadata().map_err(|error| LoadError::unreadable(path, error))?.len();
    Reader { path, input: BufReader::new(file), position: 0, size, values: 0 }.header()
}

struct Reader<'a> {
    path: &'a Path,
    input: BufReader<File>,
    position: u64,
    size: u64,
    /// How many values the counts so far have announced.
    values: u64,
}

impl Reader<'_> {
    fn header(mut self) -> Result<Content, LoadError> {
        let magic = self.magic()?;
        let (tensor_count, metadata_count) = (self.count()?, self.count()?);
        let mut metadata = Metadata::new();
        for _ in 0..metadata_count {
            let (key, kind) = (self.string()?, self.u32()?);
            metadata.insert(key, self.value(kind, 0)?);
        }
        if let Some(parts @ 2..) = metadata.get("split.count").and_then(integer) {
            let cause = format!("{} is one of {parts} parts of a split model", self.path.display());
            return Err(LoadError::new(cause, "Join them with llama.cpp's `llama-gguf-split --merge`"));
        }
        let tensor_infos: HashMap<_, _> = (0..tensor_count).map(|_| self.tensor()).collect::<Result<_, _>>()?;

        let alignment = metadata.get("general.alignment").map_or(Some(ALIGNMENT), integer);
        let alignment = alignment.filter(|alignment| alignment.is_power_of_two() && (8..=1 << 30).contains(alignment));
        let alignment = alignment.ok_or_else(|| self.damaged("general.alignment is not a power of two from 8"))?;
        let tensor_data_offset = self.position.next_multiple_of(alignment);
        let mut needed = 0;
        for (name, info) in &tensor_infos {
            let end = tensor_end(info, alignment).and_then(|end| end.checked_add(tensor_data_offset));
            let end = end.ok_or_else(|| self.damaged(format!("tensor {name} has an impossible shape or offset")))?;
            needed = needed.max(end);
        }
        if needed > self.size {
            return Err(self.damaged(format!("the file is cut off: it has {} of {needed} bytes", self.size)));
        }
        Ok(Content { magic, metadata, tensor_infos, tensor_data_offset })
    }

    fn magic(&mut self) -> Result<VersionedMagic, LoadError> {
        let start: [u8; 8] = self.bytes()?;
        let refuse = |cause: &str, remedy| Err(LoadError::new(format!("{}: {cause}", self.path.display()), remedy));
        match &start {
            b"GGUF\x02\0\0\0" => Ok(VersionedMagic::GgufV2),
            b"GGUF\x03\0\0\0" => Ok(VersionedMagic::GgufV3),
            [b'G', b'G', b'U', b'F', version @ ..] => refuse(
                &format!("GGUF version {} is not supported", u32::from_le_bytes(*version)),
                "Use a little-endian file of version 2 or 3",
            ),
            _ => refuse(
                super::files::impostor(&start).unwrap_or("this is not a GGUF file"),
                "Name a GGUF file, or a folder with config.json and safetensors",
            ),
        }
    }

    fn tensor(&mut self) -> Result<(String, TensorInfo), LoadError> {
        let (name, rank) = (self.string()?, self.u32()?);
        if !(1..=4).contains(&rank) {
            return Err(self.damaged(format!("tensor {name} has {rank} dimensions")));
        }
        let dimensions = (0..rank).map(|_| Ok(usize::try_from(self.u64()?).unwrap_or(0)));
        let mut dimensions = dimensions.collect::<Result<Vec<_>, LoadError>>()?;
        dimensions.reverse();
        let (kind, offset) = (self.u32()?, self.u64()?);
        let Some(&(_, ggml_dtype)) = TENSOR_TYPES.iter().find(|(id, _)| *id == kind) else {
            let (path, kind) = (self.path.display(), unsupported_type_name(kind));
            return Err(LoadError::new(
                format!("{path}: tensor {name} has the quantisation {kind}, which is not supported"),
                "Use a file in Q8_0, Q4_K_M or another K-quant, Q4_0, Q5_0, F16, BF16 or F32",
            ));
        };
        Ok((name, TensorInfo { ggml_dtype, shape: dimensions.into(), offset }))
    }

    fn value(&mut self, kind: u32, depth: usize) -> Result<Value, LoadError> {
        Ok(match kind {
            0 => Value::U8(u8::from_le_bytes(self.bytes()?)),
            1 => Value::I8(i8::from_le_bytes(self.bytes()?)),
            2 => Value::U16(u16::from_le_bytes(self.bytes()?)),
            3 => Value::I16(i16::from_le_bytes(self.bytes()?)),
            4 => Value::U32(self.u32()?),
            5 => Value::I32(i32::from_le_bytes(self.bytes()?)),
            6 => Value::F32(f32::from_le_bytes(self.bytes()?)),
            7 => Value::Bool(self.bytes()? != [0]),
            8 => Value::String(self.string()?),
            9 if depth < MAX_NESTING => {
                let (kind, count) = (self.u32()?, self.count()?);
                Value::Array((0..count).map(|_| self.value(kind, depth + 1)).collect::<Result<_, _>>()?)
            }
            10 => Value::U64(self.u64()?),
            11 => Value::I64(i64::from_le_bytes(self.bytes()?)),
            12 => Value::F64(f64::from_le_bytes(self.bytes()?)),
            _ => return Err(self.corrupt()),
        })
    }

    fn count(&mut self) -> Result<u64, LoadError> {
        let count = self.u64()?;
        self.values = self.values.saturating_add(count);
        if self.values > MAX_VALUES { Err(self.corrupt()) } else { Ok(count) }
    }

    fn string(&mut self) -> Result<String, LoadError> {
        let length = self.u64()?;
        if length > MAX_STRING_BYTES {
            return Err(self.corrupt());
        }
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes)?;
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    fn u32(&mut self) -> Result<u32, LoadError> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64, LoadError> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], LoadError> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), LoadError> {
        self.position += bytes.len() as u64;
        if self.position > self.size {
            return Err(self.damaged(format!("the file is cut off inside its header, after {} bytes", self.size)));
        }
        self.input.read_exact(bytes).map_err(|error| LoadError::unreadable(self.path, error))
    }

    fn corrupt(&self) -> LoadError {
        self.damaged(format!("the header is corrupt near byte {}", self.position))
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> LoadError {
        LoadError::damaged(self.path, cause)
    }
}

/// Where a tensor ends among the data, if it is aligned, not empty, and made of whole blocks per row.
fn tensor_end(info: &TensorInfo, alignment: u64) -> Option<u64> {
    let (&width, outer) = info.shape.dims().split_last()?;
    let (block, block_bytes) = (info.ggml_dtype.block_size(), info.ggml_dtype.type_size());
    let rows = outer.iter().try_fold(1usize, |rows, &size| rows.checked_mul(size))?;
    let bytes = (width.checked_mul(rows)? / block).checked_mul(block_bytes)?;
    let is_sound = bytes > 0 && width.is_multiple_of(block) && info.offset.is_multiple_of(alignment);
    info.offset.checked_add(bytes as u64).filter(|_| is_sound)
}

/// The values that a conversion writes.
#[derive(Clone)]
pub(super) enum Field {
    U32(u32),
    F32(f32),
    Bool(bool),
    Text(String),
    Texts(Vec<String>),
    I32s(Vec<i32>),
    F32s(Vec<f32>),
}

/// The bytes that come before the tensors' data, padding included.
pub(super) fn write_header(metadata: &[(String, Field)], tensors: &[(&str, &TensorInfo)]) -> Vec<u8> {
    fn length(length: usize) -> [u8; 8] {
        (length as u64).to_le_bytes()
    }
    fn text(text: &str) -> impl Iterator<Item = u8> {
        length(text.len()).into_iter().chain(text.bytes())
    }
    fn tagged(kind: u32, bytes: impl IntoIterator<Item = u8>) -> impl Iterator<Item = u8> {
        kind.to_le_bytes().into_iter().chain(bytes)
    }
    fn array(kind: u32, count: usize, items: impl Iterator<Item = u8>) -> impl Iterator<Item = u8> {
        tagged(9, tagged(kind, length(count).into_iter().chain(items)))
    }

    let mut out = [*b"GGUF\x03\0\0\0", length(tensors.len()), length(metadata.len())].concat();
    for (key, field) in metadata {
        out.extend(text(key));
        match field {
            Field::U32(number) => out.extend(tagged(4, number.to_le_bytes())),
            Field::F32(number) => out.extend(tagged(6, number.to_le_bytes())),
            Field::Bool(flag) => out.extend(tagged(7, [u8::from(*flag)])),
            Field::Text(value) => out.extend(tagged(8, text(value))),
            Field::Texts(items) => out.extend(array(8, items.len(), items.iter().flat_map(|item| text(item)))),
            Field::I32s(items) => out.extend(array(5, items.len(), items.iter().flat_map(|item| item.to_le_bytes()))),
            Field::F32s(items) => out.extend(array(6, items.len(), items.iter().flat_map(|item| item.to_le_bytes()))),
        }
    }
    for (name, info) in tensors {
        let dimensions = info.shape.dims();
        let known = TENSOR_TYPES.iter().find(|(_, kind)| *kind == info.ggml_dtype);
        out.extend(text(name));
        out.extend(tagged(dimensions.len() as u32, dimensions.iter().rev().flat_map(|&size| length(size))));
        out.extend(tagged(known.expect("only supported types are written").0, info.offset.to_le_bytes()));
    }
    out.resize(out.len().next_multiple_of(ALIGNMENT as usize), 0);
    out
}
