//! `models.toml`: the embedded entries, with a user's own laid over them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Prices;

const FORMAT: u32 = 1;
const EMBEDDED: &str = include_str!("../../models.toml");

/// Models by name.
#[derive(Clone, Debug)]
pub struct Catalog {
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Entry {
    Local(LocalEntry),
    Remote(RemoteEntry),
}

/// A model that runs in this process. It has either `repo` or `path`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LocalEntry {
    /// A Hugging Face id, `owner/name`.
    pub repo: Option<String>,
    pub revision: Option<String>,
    /// The GGUF file to take from `repo`.
    pub file: Option<String>,
    /// A file or folder, relative to the `models.toml` that names it.
    pub path: Option<PathBuf>,
    /// What safetensors are quantised to, such as `q8_0`.
    pub quantization: Option<String>,
    /// A limit below the model's own context length.
    pub context: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    OpenAi,
    Anthropic,
}

/// How a remote model is held to a schema.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SchemaMode {
    /// Through the API's structured output, or the prompt where that cannot express the schema.
    #[default]
    Native,
    /// Through the prompt alone.
    Prompt,
}

/// A model behind an HTTP API.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RemoteEntry {
    pub provider: Provider,
    pub model: String,
    pub base_url: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    pub prices: Option<Prices>,
    /// The endpoint is inside the site, so `--offline` allows it.
    #[serde(default)]
    pub on_site: bool,
    #[serde(default)]
    pub schema_mode: SchemaMode,
    pub context: Option<usize>,
    pub timeout_seconds: Option<f64>,
    pub retries: Option<u32>,
    pub concurrency: Option<usize>,
    pub effort: Option<String>,
    /// A PEM file of extra root certificates, relative to the `models.toml` that names it.
    pub ca_file: Option<PathBuf>,
}

impl RemoteEntry {
    /// A model's name does not tell, so only `effort = "none"` rules it out.
    #[cfg(all(feature = "local", feature = "remote"))]
    pub(crate) fn may_reason(&self) -> bool {
        !self.effort.as_ref().is_some_and(|effort| effort.eq_ignore_ascii_case("none"))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CatalogError(String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CatalogFile {
    format: Option<u32>,
    #[serde(default)]
    models: toml::Table,
}

impl Default for Catalog {
    /// The entries embedded in the library.
    fn default() -> Self {
        let entries = parse(EMBEDDED, Path::new("")).expect("the embedded models.toml is valid");
        Self { entries }
    }
}

impl Catalog {
    /// The name of the model that is used when none is given.
    pub const DEFAULT_MODEL: &str = "smollm3-3b";

    /// Adds the entries of a `models.toml`, replacing those of the same name.
    pub fn with_file(mut self, path: &Path) -> Result<Self, CatalogError> {
        let entries = crate::text::read(path)
            .map_err(|error| error.to_string())
            .and_then(|text| parse(&text, path.parent().unwrap_or(Path::new(""))))
            .map_err(|cause| CatalogError(format!("{}: {cause}", path.display())))?;
        self.entries.extend(entries);
        Ok(self)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Finds a model by its name, or else as a file, a folder or a hub id.
    pub fn resolve(&self, name: &str) -> Result<Entry, CatalogError> {
        let named = self.entries.get(name).or_else(|| {
            self.entries.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, entry)| entry)
        });
        if let Some(entry) = named {
            Ok(entry.clone())
        } else if Path::new(name).exists() {
            Ok(Entry::Local(LocalEntry { path: Some(name.into()), ..LocalEntry::default() }))
        } else if is_hub_id(name) {
            Ok(Entry::Local(LocalEntry { repo: Some(name.into()), ..LocalEntry::default() }))
        } else {
            Err(CatalogError(format!(
                "unknown model `{name}`: no such name, file or folder. Use one of {}, a hub id (owner/name), \
                 a GGUF file or a model folder, or add it to a file given with --models",
                self.names().collect::<Vec<_>>().join(", ")
            )))
        }
    }
}

fn is_hub_id(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(char::is_alphanumeric) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    !name.ends_with(".gguf")
        && !name.ends_with(".safetensors")
        && name.split_once('/').is_some_and(|(owner, repo)| is_part(owner) && is_part(repo))
}

fn parse(text: &str, folder: &Path) -> Result<BTreeMap<String, Entry>, String> {
    let file: CatalogFile = toml::from_str(text).map_err(|error| error.to_string())?;
    if let Some(format) = file.format.filter(|&format| format > FORMAT) {
        return Err(format!("format {format} is newer than this version reads ({FORMAT}); upgrade rightshape"));
    }
    file.models
        .into_iter()
        .map(|(name, table)| match parse_entry(table, folder) {
            Ok(entry) => Ok((name, entry)),
            Err(cause) => Err(format!("[models.{name}]: {}", cause.trim_end())),
        })
        .collect()
}

fn parse_entry(mut table: toml::Value, folder: &Path) -> Result<Entry, String> {
    if let Some(toml::Value::String(provider)) = table.get_mut("provider") {
        provider.make_ascii_lowercase();
        let mut entry: RemoteEntry = table.try_into().map_err(|error| error.to_string())?;
        entry.ca_file = entry.ca_file.map(|file| folder.join(file));
        return Ok(Entry::Remote(entry));
    }
    if table.as_table().is_some_and(|table| !table.is_empty() && table.values().all(toml::Value::is_table)) {
        return Err("a name with a dot needs quotes, as in [models.\"smollm2-1.7b\"]".into());
    }
    if let Some(key) = ["base_url", "api_key_env", "model"].into_iter().find(|key| table.get(key).is_some()) {
        return Err(format!(
            "it has `{key}` but no `provider`; add provider = \"openai\", which covers compatible servers, or \"anthropic\""
        ));
    }
    let mut entry: LocalEntry = table.try_into().map_err(|error| error.to_string())?;
    if entry.repo.is_some() == entry.path.is_some() {
        return Err("give exactly one of `repo` and `path`, or `provider` for a remote model".into());
    }
    entry.path = entry.path.map(|path| folder.join(path));
    Ok(Entry::Local(entry))
}
