//! A model as `transformers` saves it: its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::config::Config;
use crate::local::LoadError;

pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const TEMPLATE: &str = "chat_template.jinja";
const GENERATION_CONFIG: &str = "generation_config.json";
/// The files that say how text becomes tokens, and where an answer ends.
pub(super) const TOKENIZER_FILES: [&str; 4] = [TOKENIZER, TOKENIZER_CONFIG, TEMPLATE, GENERATION_CONFIG];

/// A folder that has every file that a conversion needs.
pub(super) struct Checkpoint {
    pub folder: PathBuf,
    pub config: Config,
    pub weights: Vec<PathBuf>,
}

impl Checkpoint {
    /// `file` is the weights file, if a person named one. A shard stands for all shards.
    pub fn open(folder: &Path, file: Option<&Path>) -> Result<Self, LoadError> {
        let require = |path: PathBuf| match path.is_file() {
            true => Ok(path),
            false => Err(LoadError::new(
                format!("{} is missing", path.display()),
                format!("Safetensors need {CONFIG}, {TOKENIZER} and every shard in their folder; copy it whole"),
            )),
        };
        require(folder.join(CONFIG))?;
        let config = Config::read(folder)?;
        require(folder.join(TOKENIZER))?;

        let index = folder.join(INDEX);
        let shards = if index.is_file() { shard_names(&index)? } else { Vec::new() };
        let names = match file.and_then(Path::file_name).map(|name| name.to_string_lossy().into_owned()) {
            Some(name) if !shards.contains(&name) => vec![name],
            None if folder.join(WEIGHTS).is_file() => vec![WEIGHTS.into()],
            _ if !shards.is_empty() => shards,
            _ => Some(super::files::list(folder, "safetensors"))
                .filter(|names| !names.is_empty())
                .unwrap_or(vec![WEIGHTS.into()]),
        };
        let weights = names.iter().map(|name| require(folder.join(name))).collect::<Result<_, _>>()?;
        Ok(Self { folder: folder.to_owned(), config, weights })
    }

    /// Every file that a conversion may read.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        TOKENIZER_FILES.iter().chain([&CONFIG]).map(|name| self.folder.join(name)).chain(self.weights.clone())
    }

    /// `tokenizer_config.json`, or null if there is none.
    pub fn tokenizer_config(&self) -> Result<Value, LoadError> {
        self.optional_json(TOKENIZER_CONFIG)
    }

    /// The tokens that end an answer. `generation_config.json` outranks `config.json`.
    pub fn end_tokens(&self) -> Result<Vec<u32>, LoadError> {
        let ends = token_ids(&self.optional_json(GENERATION_CONFIG)?["eos_token_id"]);
        Ok(if ends.is_empty() { self.config.ends.clone() } else { ends })
    }

    fn optional_json(&self, name: &str) -> Result<Value, LoadError> {
        let path = self.folder.join(name);
        if path.is_file() { read_json(&path) } else { Ok(Value::Null) }
    }

    pub fn chat_template(&self) -> Result<Option<String>, LoadError> {
        let path = self.folder.join(TEMPLATE);
        if path.is_file() {
            let template = rightshape_base::text::read(&path).map_err(|error| LoadError::unreadable(&path, error))?;
            // Jinja reads every line end as "\n"; a checkout on Windows must not change the prompt.
            return Ok(Some(template.replace("\r\n", "\n")));
        }
        let config = self.tokenizer_config()?;
        let template = match &config["chat_template"] {
            Value::Array(named) => named.iter().find(|one| one["name"] == "default").map(|one| &one["template"]),
            only => Some(only),
        };
        Ok(template.and_then(Value::as_str).map(str::to_owned))
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, LoadError> {
    let text = rightshape_base::text::read(path).map_err(|error| LoadError::unreadable(path, error))?;
    serde_json::from_str(&text).map_err(|error| LoadError::damaged(path, error))
}

/// One id, or a list of them.
pub(super) fn token_ids(value: &Value) -> Vec<u32> {
    let ids = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ids.iter().filter_map(|id| id.as_u64()?.try_into().ok()).collect()
}

/// The files that an index of shards names.
pub(super) fn shard_names(index: &Path) -> Result<Vec<String>, LoadError> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let names: BTreeSet<String> = read_json::<Index>(index)?.weight_map.into_values().collect();
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(LoadError::damaged(index, format!("the shard `{name}` is outside the model's folder"))),
        None => Ok(names.into_iter().collect()),
    }
}
