//! Models, by name or at a server of the user's own.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use rightshape::cascade::{self, Tier};
use rightshape::local::LocalOptions;
use rightshape::model::{Catalog, CatalogError, ModelEntry, Prices, RemoteEntry};

use crate::errors::{ModelError, raise, raise_of};
use crate::process::PerProcess;

#[derive(FromPyObject)]
pub enum Model {
    Named(String),
    Served(Server),
}

/// The fields of `rightshape.Server`.
#[derive(FromPyObject)]
pub struct Server {
    model: String,
    base_url: String,
    api_key_env: Option<String>,
    on_site: Option<bool>,
    prices: Option<(f64, f64)>,
    context: Option<usize>,
    concurrency: Option<usize>,
    timeout_seconds: Option<f64>,
}

impl Server {
    fn entry(self) -> RemoteEntry {
        let mut entry = RemoteEntry::on_server(&self.model, &self.base_url);
        entry.api_key_env = self.api_key_env;
        entry.on_site = self.on_site.unwrap_or(entry.on_site);
        entry.prices = self.prices.map(|(input, output)| Prices::new(input, output));
        entry.context = self.context;
        entry.concurrency = self.concurrency;
        entry.timeout_seconds = self.timeout_seconds;
        entry
    }
}

/// The built-in entries, and those of the user's `models.toml`.
pub fn catalog(models: Option<&Path>) -> PyResult<Catalog> {
    models.into_iter().try_fold(Catalog::default(), Catalog::with_file).map_err(unknown)
}

fn unknown(error: CatalogError) -> PyErr {
    raise_of::<ModelError>(error.kind(), error)
}

/// A local model is loaded on first use, and stays for as long as this does.
#[pyclass(frozen, module = "rightshape._native")]
pub struct Tiers(pub PerProcess<cascade::Tiers>);

#[pymethods]
impl Tiers {
    #[new]
    fn new(
        model: Option<Model>,
        escalate_to: Option<Model>,
        names_model: Option<&str>,
        models: Option<PathBuf>,
        offline: bool,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        crate::logging::start();
        let catalog = catalog(models.as_deref())?;
        let mut options = LocalOptions::default();
        (options.offline, options.threads) = (offline, threads);
        let tier = |model| {
            let tier = match model {
                Model::Named(name) => Tier::new(&name, &catalog, options.clone()),
                Model::Served(server) if server.model.eq_ignore_ascii_case("none") => {
                    return Err(raise::<ModelError>("the model `none` uses no server; drop `base_url`"));
                }
                Model::Served(server) => {
                    let name = server.model.clone();
                    Tier::new(&name, &catalog.clone().with_remote(&name, server.entry()), options.clone())
                }
            };
            tier.map_err(|error| raise_of::<ModelError>(error.kind(), error))
        };
        let first = tier(model.unwrap_or(Model::Named(Catalog::DEFAULT_MODEL.into())))?;
        let mut tiers = cascade::Tiers::new(first, escalate_to.map(tier).transpose()?);
        match names_model.map(|name| catalog.resolve(name)).transpose().map_err(unknown)? {
            Some(ModelEntry::Local(entry)) => tiers = tiers.with_names_model(entry),
            Some(_) => return Err(raise::<ModelError>("names are found on site; `names_model` is a remote model")),
            None => {}
        }
        Ok(Self(PerProcess::new(tiers)))
    }
}

/// The step that a model is at, and its bytes done and in all, while one is being downloaded, converted or checked.
#[pyfunction]
pub fn preparation() -> Option<(String, u64, u64)> {
    rightshape::local::preparation().map(|now| (now.step, now.done, now.total))
}
