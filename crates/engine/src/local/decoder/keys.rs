//! The keys of a GGUF file that start with its architecture's name.

use candle_core::quantized::gguf_file::Value;

use super::{Loaded, ModelFile};
use crate::local::architecture::Architecture;
use crate::local::{LoadError, store};

const LARGEST_SIZE: u64 = 1 << 24;

pub(super) struct Keys<'a> {
    pub file: &'a ModelFile,
    pub architecture: &'static Architecture,
}

impl<'a> Keys<'a> {
    pub fn new(file: &'a ModelFile) -> Loaded<Self> {
        let Some(Value::String(name)) = file.content.metadata.get("general.architecture") else {
            return Err(file.damaged("general.architecture is missing"));
        };
        let architecture = Architecture::named(name);
        let architecture = architecture.ok_or_else(|| unsupported(file, &format!("the architecture `{name}`")))?;
        Ok(Self { file, architecture })
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.file.content.metadata.get(&format!("{}.{key}", self.architecture.name))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.to_bool().ok()
    }

    /// A positive integer. It may be listed for each layer, if all have the same.
    pub fn size(&self, key: &str, default: Option<usize>) -> Loaded<usize> {
        let Some(value) = self.get(key) else { return default.ok_or_else(|| self.invalid(key)) };
        let listed = value.to_vec().map_or(std::slice::from_ref(value), Vec::as_slice);
        match listed.first().and_then(store::integer) {
            Some(size @ 1..=LARGEST_SIZE) if listed.iter().all(|other| store::integer(other) == Some(size)) => {
                Ok(size as usize)
            }
            _ => Err(self.invalid(key)),
        }
    }

    pub fn positive(&self, key: &str, default: Option<f32>) -> Loaded<f32> {
        let number = self.get(key).map_or(default, |value| value.to_f32().ok());
        number.filter(|number| number.is_finite() && *number > 0.0).ok_or_else(|| self.invalid(key))
    }

    /// A positive number, where zero stands for none.
    pub fn factor(&self, key: &str) -> Loaded<Option<f32>> {
        match self.get(key) {
            None | Some(Value::F32(0.0)) => Ok(None),
            Some(_) => self.positive(key, None).map(Some),
        }
    }

    pub fn invalid(&self, key: &str) -> LoadError {
        self.file.damaged(format!("{}.{key} is missing or out of range", self.architecture.name))
    }

    pub fn unsupported(&self, what: &str) -> LoadError {
        unsupported(self.file, what)
    }
}

fn unsupported(file: &ModelFile, what: &str) -> LoadError {
    LoadError::new(
        format!("{}: {what} is not supported", file.path.display()),
        format!("Use a {} model, or reach this one through a server", Architecture::KNOWN),
    )
}
