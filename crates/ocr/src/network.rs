//! One ONNX model, from a picture to an array of probabilities.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rten::{Model, ModelOptions, Value};

use crate::Picture;

/// A model's file that cannot be loaded or run.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {cause}", .file.display())]
pub struct Error {
    pub file: PathBuf,
    pub cause: String,
}

impl Error {
    pub(crate) fn new(file: &Path, cause: impl Display) -> Self {
        Self { file: file.to_owned(), cause: cause.to_string() }
    }
}

pub(crate) struct Network {
    model: Model,
    file: PathBuf,
}

impl Network {
    pub fn load(file: &Path) -> Result<Self, Error> {
        let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(file);
        Ok(Self { model: model.map_err(|error| Error::new(file, error))?, file: file.to_owned() })
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.model.metadata().get(key)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::new(&self.file, cause)
    }

    /// The output's shape and values. `channels` has the shade that is 0 and the step that is 1 for each colour.
    pub fn run<const RANK: usize>(
        &self,
        picture: &Picture,
        channels: [(f32, f32); 3],
    ) -> Result<([usize; RANK], Vec<f32>), Error> {
        let mut input = Vec::with_capacity(3 * picture.pixels().len());
        for (zero, step) in channels {
            input.extend(picture.pixels().iter().map(|&shade| (f32::from(shade) - zero) / step));
        }
        let input = Value::from_shape([1, 3, picture.height(), picture.width()], input);
        let output = self.model.run_one(input.map_err(|error| self.error(error))?.into(), None);
        output.map_err(|error| self.error(error))?.into_shape_vec::<f32, RANK>().map_err(|error| self.error(error))
    }
}
