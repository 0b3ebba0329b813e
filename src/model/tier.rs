//! A model from the catalog, local or remote, that can be loaded on first use.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rightshape_engine::local::{LocalModel, LocalOptions, tagger};

use crate::ErrorKind;
use crate::model::{Asked, Catalog, Completion, LocalEntry, Model, ModelEntry, ModelError, NoModel, Prices, Request};
use crate::remote::RemoteModel;

/// Servers count hidden reasoning against the token limit.
const REASONING_TOKENS: usize = 4096;

/// A named model. A local one is not loaded until [`Tier::load`] or its first call.
pub struct Tier {
    name: String,
    /// `None` for `none`.
    entry: Option<ModelEntry>,
    options: LocalOptions,
    model: OnceLock<Result<Arc<dyn Model>, TierError>>,
    /// The hash of a local model's file, which a gate needs before the model is loaded.
    weights: OnceLock<String>,
    /// The model for names that came with it: in its folder from `pull`, or in its catalog.
    pub(crate) names: Option<LocalEntry>,
}

/// A model that cannot be used: the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{1}")]
pub struct TierError(ErrorKind, String);

impl TierError {
    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        self.0
    }
}

impl Tier {
    /// Loads a model by its name in the embedded catalog, its hub id, its folder or its file.
    pub fn open(name: &str) -> Result<Arc<Self>, TierError> {
        let tier = Self::new(name, &Catalog::default(), LocalOptions::default())?;
        tier.load()?;
        Ok(tier)
    }

    /// Looks `name` up; `none` is [`NoModel`]. With `options.offline`, a remote model must be marked as on site.
    pub fn new(name: &str, catalog: &Catalog, options: LocalOptions) -> Result<Arc<Self>, TierError> {
        let is_none = name.eq_ignore_ascii_case(NoModel.name());
        let name = if is_none { NoModel.name() } else { name };
        let entry = (!is_none)
            .then(|| catalog.resolve(name))
            .transpose()
            .map_err(|error| TierError(error.kind(), error.to_string()))?;
        let carries_names = Path::new(name).join(tagger::CARRIED).is_dir();
        let names = match catalog.resolve(if carries_names { name } else { tagger::DEFAULT }) {
            Ok(ModelEntry::Local(entry)) => Some(entry),
            _ => None,
        };
        let tier =
            Self { name: name.to_owned(), entry, options, model: OnceLock::new(), weights: OnceLock::new(), names };
        if let Some(ModelEntry::Remote(_)) = tier.entry {
            if tier.options.offline && tier.is_off_site() {
                return Err(TierError(
                    ErrorKind::Offline,
                    format!(
                        "`{name}` is a remote model, which --offline forbids. If it runs inside the site, give it an entry in models.toml with `on_site = true`"
                    ),
                ));
            }
            tier.load()?;
        }
        Ok(Arc::new(tier))
    }

    /// Downloads, converts and loads the model, unless that was done.
    pub fn load(&self) -> Result<&dyn Model, TierError> {
        let failed = |kind, cause: &dyn std::fmt::Display| TierError(kind, format!("model `{}`: {cause}", self.name));
        let model = self.model.get_or_init(|| match &self.entry {
            Some(ModelEntry::Local(entry)) => Ok(Arc::new(
                LocalModel::load(&self.name, entry, &self.options).map_err(|error| failed(error.kind(), &error))?,
            )),
            None => Ok(Arc::new(NoModel)),
            Some(ModelEntry::Remote(entry)) => {
                Ok(Arc::new(RemoteModel::new(&self.name, entry).map_err(|error| failed(error.kind(), &error))?))
            }
        });
        model.as_deref().map_err(Clone::clone)
    }

    /// Whether its requests leave the site.
    pub fn is_off_site(&self) -> bool {
        matches!(&self.entry, Some(ModelEntry::Remote(entry)) if !entry.on_site)
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.options.offline
    }

    fn loaded(&self) -> Option<&dyn Model> {
        self.model.get()?.as_deref().ok()
    }
}

impl Model for Tier {
    fn name(&self) -> &str {
        &self.name
    }

    fn generate(&self, request: &Request) -> Result<Completion, ModelError> {
        self.load().map_err(|error| ModelError::Denied(error.1))?.generate(request)
    }

    fn fingerprint(&self) -> String {
        let parts = match &self.entry {
            Some(ModelEntry::Local(entry)) => {
                let file = entry.path.as_ref().and_then(|path| path.metadata().ok()).filter(|file| file.is_file());
                let changed = file.map(|file| (file.len(), file.modified().ok()));
                let path = entry
                    .path
                    .as_ref()
                    .map(|path| path.canonicalize().unwrap_or(path.clone()).to_string_lossy().into_owned());
                // Pinning a model to the commit that it had makes it no other model.
                let revision = if entry.was_main { &None } else { &entry.revision };
                serde_json::json!([entry.repo, revision, entry.file, entry.quantization, path, changed])
            }
            None => serde_json::Value::Null,
            Some(ModelEntry::Remote(entry)) => serde_json::json!([entry.model, entry.effort]),
        };
        rightshape_base::text::sha256(parts.to_string())
    }

    fn endpoint(&self) -> Option<&str> {
        self.loaded()?.endpoint()
    }

    fn is_off_site(&self) -> bool {
        Tier::is_off_site(self)
    }

    fn is_own_server(&self) -> bool {
        matches!(self.entry, Some(ModelEntry::Remote(_))) && self.loaded().is_some_and(Model::is_own_server)
    }

    fn sees_pictures(&self) -> bool {
        matches!(&self.entry, Some(ModelEntry::Remote(entry)) if entry.sees_pictures)
    }

    fn body_of(&self, request: &Request) -> serde_json::Value {
        self.loaded().map(|model| model.body_of(request)).unwrap_or_default()
    }

    fn weights(&self) -> String {
        match self.entry {
            Some(ModelEntry::Local(ref entry)) => match self.model.get() {
                Some(Ok(model)) => model.weights(),
                // With no weights, a run asks `ready` why, and stops.
                Some(Err(_)) => String::new(),
                None => self
                    .weights
                    .get_or_init(|| rightshape_engine::local::weights_of(entry, self.options.offline))
                    .clone(),
            },
            Some(ModelEntry::Remote(_)) => self.fingerprint(),
            None => NoModel.weights(),
        }
    }

    fn ready(&self) -> Result<(), ModelError> {
        self.load().map(drop).map_err(|error| ModelError::Denied(error.1))
    }

    fn asked(&self) -> Asked {
        match self.entry {
            Some(ModelEntry::Local(_)) => Asked::WhenInDoubt,
            Some(ModelEntry::Remote(_)) => Asked::Always,
            None => Asked::Never,
        }
    }

    fn meters_itself(&self) -> bool {
        self.loaded().is_some_and(Model::meters_itself)
    }

    fn prices(&self) -> Prices {
        self.loaded().map(Model::prices).unwrap_or_default()
    }

    fn concurrency(&self) -> usize {
        self.loaded().map_or(self.options.batch.unwrap_or(8), Model::concurrency)
    }

    fn context_tokens(&self) -> Option<usize> {
        self.load().ok()?.context_tokens()
    }

    fn reasoning_tokens(&self) -> usize {
        match &self.entry {
            Some(ModelEntry::Remote(entry)) if entry.may_reason() => REASONING_TOKENS,
            _ => 0,
        }
    }

    fn count_tokens(&self, text: &str) -> usize {
        self.load().map_or(text.len(), |model| model.count_tokens(text))
    }
}
