//! Where a local model comes from.

use std::path::PathBuf;

use serde::Deserialize;

/// A model that runs in this process. It has either `repo` or `path`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LocalEntry {
    /// A Hugging Face id, `owner/name`.
    pub repo: Option<String>,
    /// A branch, tag or commit of the repository.
    pub revision: Option<String>,
    /// The GGUF file to take from `repo`.
    pub file: Option<String>,
    /// A file or folder, relative to the `models.toml` that names it.
    pub path: Option<PathBuf>,
    /// What safetensors are quantised to, such as `q8_0`.
    pub quantization: Option<String>,
    /// A limit below the model's own context length.
    pub context: Option<usize>,
    /// Earlier releases took this built-in model from `main`, so what they cached and recorded still stands for it.
    #[doc(hidden)]
    #[serde(skip)]
    pub was_main: bool,
}

impl LocalEntry {
    /// A GGUF file or a model's folder.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// A repository on the hub, as `owner/name`.
    pub fn on_hub(repo: impl Into<String>) -> Self {
        Self { repo: Some(repo.into()), ..Self::default() }
    }
}
