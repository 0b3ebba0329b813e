//! `models.toml`: the embedded entries, with a user's own laid over them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{LocalEntry, Prices};
use crate::ErrorKind;

const FORMAT: u32 = 1;
const EMBEDDED: &str = include_str!("../../models.toml");

/// Models by name.
#[derive(Clone, Debug)]
pub struct Catalog {
    entries: BTreeMap<String, ModelEntry>,
}

/// What a model's name stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ModelEntry {
    /// A model that runs in this process.
    Local(LocalEntry),
    /// A model behind an HTTP API.
    Remote(RemoteEntry),
}

/// The API that an endpoint speaks.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// Chat Completions, which most servers speak.
    OpenAi,
    /// Messages.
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
    /// The API that it speaks.
    pub provider: Provider,
    /// The provider's name for the model.
    pub model: String,
    /// Where the API is; the provider's own address if absent.
    pub base_url: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// What it costs. Caps on spending need them.
    pub prices: Option<Prices>,
    /// The endpoint is inside the site, so `--offline` allows it.
    #[serde(default)]
    pub on_site: bool,
    /// It takes pictures, so the pages of a scan go along when that is escalated.
    #[serde(default)]
    pub sees_pictures: bool,
    /// How the endpoint is told the schema.
    #[serde(default)]
    pub schema_mode: SchemaMode,
    /// How many tokens its context holds.
    pub context: Option<usize>,
    /// How long one call may take.
    pub timeout_seconds: Option<f64>,
    /// How often a call is tried again in an outage.
    pub retries: Option<u32>,
    /// The most calls at once.
    pub concurrency: Option<usize>,
    /// How much it should reason, in the provider's words.
    pub effort: Option<String>,
    /// A PEM file of extra root certificates, relative to the `models.toml` that names it.
    pub ca_file: Option<PathBuf>,
    /// It was named as `ollama/NAME` or by its base URL, and not in a `models.toml`.
    #[serde(skip)]
    pub(super) is_named_as_own: bool,
}

impl RemoteEntry {
    /// A model's name does not tell, so only `effort = "none"` rules it out.
    #[cfg(all(feature = "local", feature = "remote"))]
    pub(crate) fn may_reason(&self) -> bool {
        !self.effort.as_ref().is_some_and(|effort| effort.eq_ignore_ascii_case("none"))
    }
}

/// A `models.toml` that cannot be used, or a name that it does not have.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct CatalogError(ErrorKind, String);

impl CatalogError {
    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        self.0
    }
}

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
        let mut entries = parse(EMBEDDED, Path::new("")).expect("the embedded models.toml is valid");
        for entry in entries.values_mut() {
            if let ModelEntry::Local(entry) = entry {
                entry.was_main = crate::migration::was_main(entry);
            }
        }
        Self { entries }
    }
}

impl Catalog {
    /// The name of the model that is used when none is given.
    pub const DEFAULT_MODEL: &str = "smollm3-3b";

    /// Adds the entries of a `models.toml`, replacing those of the same name.
    pub fn with_file(mut self, path: &Path) -> Result<Self, CatalogError> {
        let entries = rightshape_base::text::read(path)
            .map_err(|error| (if path.exists() { ErrorKind::Io } else { ErrorKind::NotFound }, error.to_string()))
            .and_then(|text| parse(&text, path.parent().unwrap_or(Path::new(""))))
            .map_err(|(kind, cause)| CatalogError(kind, format!("{}: {cause}", path.display())))?;
        self.entries.extend(entries);
        Ok(self)
    }

    /// Makes `name` stand for the model of that name at a server of the user's own: see [`RemoteEntry::on_server`].
    #[must_use]
    pub fn with_server(self, name: &str, base_url: &str) -> Self {
        self.with_remote(name, RemoteEntry::on_server(name, base_url))
    }

    /// The OCR models that `pull` put beside the folder `model`, or that a `models.toml` lists.
    #[cfg(feature = "cli")]
    pub fn carried_ocr(&self, model: Option<&str>) -> Option<PathBuf> {
        use rightshape_engine::local::ocr;

        if let Some(beside) = model.map(|model| Path::new(model).join(ocr::CARRIED)).filter(|folder| folder.is_dir()) {
            return Some(beside);
        }
        match self.resolve(ocr::DEFAULT) {
            Ok(ModelEntry::Local(entry)) => entry.path,
            _ => None,
        }
    }

    /// Makes `name` stand for `entry`.
    #[must_use]
    pub fn with_remote(mut self, name: &str, entry: RemoteEntry) -> Self {
        self.entries.insert(name.to_owned(), ModelEntry::Remote(entry));
        self
    }

    /// Every name that has an entry.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Finds a model by its name, or else as a file, a folder, `ollama/NAME` or a hub id.
    pub fn resolve(&self, name: &str) -> Result<ModelEntry, CatalogError> {
        let named = self.entries.get(name).or_else(|| {
            self.entries.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, entry)| entry)
        });
        if let Some(entry) = named {
            Ok(entry.clone())
        } else if Path::new(name).exists() {
            Ok(ModelEntry::Local(LocalEntry::at(name)))
        } else if let Some(entry) = RemoteEntry::on_ollama(name) {
            Ok(ModelEntry::Remote(entry))
        } else if is_hub_id(name) {
            Ok(ModelEntry::Local(LocalEntry::on_hub(name)))
        } else {
            Err(CatalogError(
                ErrorKind::NotFound,
                format!(
                    "unknown model `{name}`: no such name, file or folder. Use one of {}, ollama/NAME, \
                     a hub id (owner/name), a GGUF file or a model folder, or add it to a file given with --models",
                    self.names().collect::<Vec<_>>().join(", ")
                ),
            ))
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

fn parse(text: &str, folder: &Path) -> Result<BTreeMap<String, ModelEntry>, (ErrorKind, String)> {
    let file: CatalogFile = toml::from_str(text).map_err(|error| (ErrorKind::Invalid, error.to_string()))?;
    if let Some(format) = file.format.filter(|&format| format > FORMAT) {
        let message = format!("format {format} is newer than this version reads ({FORMAT}); upgrade rightshape");
        return Err((ErrorKind::NewerFormat, message));
    }
    file.models
        .into_iter()
        .map(|(name, table)| match parse_entry(table, folder) {
            Ok(entry) => Ok((name, entry)),
            Err(cause) => Err((ErrorKind::Invalid, format!("[models.{name}]: {}", cause.trim_end()))),
        })
        .collect()
}

fn parse_entry(mut table: toml::Value, folder: &Path) -> Result<ModelEntry, String> {
    if let Some(toml::Value::String(provider)) = table.get_mut("provider") {
        provider.make_ascii_lowercase();
        let mut entry: RemoteEntry = table.try_into().map_err(|error| error.to_string())?;
        entry.ca_file = entry.ca_file.map(|file| folder.join(file));
        return Ok(ModelEntry::Remote(entry));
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
    Ok(ModelEntry::Local(entry))
}
