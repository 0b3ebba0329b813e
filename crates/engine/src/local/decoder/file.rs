//! An open GGUF file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, TensorInfo};

use crate::local::{LoadError, store};

pub struct ModelFile {
    pub path: PathBuf,
    pub content: Content,
    /// Open handles that no thread is reading from. Weights are read, not mapped, since the pages of a map would
    /// count as a second copy of them.
    idle: Mutex<Vec<File>>,
}

/// The matrices of a tensor: itself, one for each expert of a stack, or none.
pub fn matrices_of(info: &TensorInfo) -> Vec<TensorInfo> {
    let (count, rows, columns) = match *info.shape.dims() {
        [rows, columns] => (1, rows, columns),
        [count, rows, columns] => (count, rows, columns),
        _ => return Vec::new(),
    };
    let ggml_dtype = info.ggml_dtype;
    let bytes = rows * columns / ggml_dtype.block_size() * ggml_dtype.type_size();
    let matrix =
        |index| TensorInfo { ggml_dtype, shape: (rows, columns).into(), offset: info.offset + (index * bytes) as u64 };
    (0..count).map(matrix).collect()
}

impl ModelFile {
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        Ok(Self { path: path.into(), content: store::read_gguf_file(path)?, idle: Mutex::default() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    /// A tensor that must be there, with this shape.
    pub fn info(&self, name: &str, shape: &[usize]) -> Result<&TensorInfo, LoadError> {
        match self.content.tensor_infos.get(name) {
            Some(info) if info.shape.dims() == shape => Ok(info),
            Some(info) => Err(self.damaged(format!("tensor {name} has the shape {:?}, not {shape:?}", info.shape))),
            None => Err(self.damaged(format!("tensor {name} is missing"))),
        }
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> LoadError {
        LoadError::damaged(&self.path, cause)
    }

    /// Fills `bytes` from this offset into a tensor. Many threads may read at once.
    pub fn read(&self, info: &TensorInfo, offset: usize, bytes: &mut [u8]) -> Result<(), LoadError> {
        let idle = self.idle.lock().expect("nothing panics under this lock").pop();
        let read = idle.map_or_else(|| File::open(&self.path), Ok).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.content.tensor_data_offset + info.offset + offset as u64))?;
            file.read_exact(bytes)?;
            self.idle.lock().expect("nothing panics under this lock").push(file);
            Ok(())
        });
        read.map_err(|error| self.damaged(error))
    }

    pub fn tensor(&self, info: &TensorInfo, device: &Device) -> Result<QTensor, LoadError> {
        let dtype = info.ggml_dtype;
        let mut bytes = vec![0; info.shape.elem_count() / dtype.block_size() * dtype.type_size()];
        self.read(info, 0, &mut bytes)?;
        candle_core::quantized::ggml_file::qtensor_from_ggml(dtype, &bytes, info.shape.dims().to_vec(), device)
            .map_err(super::cannot_run)
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>, LoadError> {
        let tensor = self.tensor(self.info(name, &[length])?, &Device::Cpu)?;
        tensor.dequantize(&Device::Cpu).and_then(|tensor| tensor.to_vec1()).map_err(|error| self.damaged(error))
    }

    pub fn optional_vector(&self, name: &str, length: usize) -> Result<Option<Vec<f32>>, LoadError> {
        self.has(name).then(|| self.vector(name, length)).transpose()
    }
}
