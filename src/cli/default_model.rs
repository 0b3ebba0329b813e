//! Which model a command takes when it has no `--model`.

use std::path::{Path, PathBuf};

use crate::model::{Catalog, Model, ModelEntry, NoModel};
use crate::store::Store;
use crate::task::Gate;

/// The model that a gate or the run names, with a note, if that is not the default.
/// A file that cannot be read decides nothing here, and gets its error when it is used.
pub(super) fn named_by<'a>(
    gates: impl IntoIterator<Item = &'a PathBuf>,
    run: Option<&Path>,
    catalog: &Catalog,
) -> Option<String> {
    // A gate holds only for its own model, so it outranks the run.
    let from_gate = gates.into_iter().find_map(|path| Some((path.as_path(), Gate::load(path).ok()?.model)));
    let is_gated = from_gate.is_some();
    let (path, model) = from_gate.or_else(|| run.zip(run.and_then(latest_model)))?;

    // Only the user can send documents to a server or fetch an unknown model, so a file's word is not enough for that.
    let is_listed = catalog.names().any(|name| name == model);
    let is_local = is_listed && matches!(catalog.resolve(&model), Ok(ModelEntry::Local(_)));
    let default = Catalog::DEFAULT_MODEL;
    if model == default || !(is_local || (is_gated && model == NoModel.name())) {
        return None;
    }
    let path = path.display();
    tracing::warn!("note: {path} was made with {model}, so that model is kept. For {default}, give --model {default}");
    Some(model)
}

/// The first tier of the run's latest record that names one.
fn latest_model(run: &Path) -> Option<String> {
    if !run.is_file() || run.starts_with("/dev") {
        return None;
    }
    Store::join(run).ok()?.read(|db| db.latest_model()).ok()?
}
