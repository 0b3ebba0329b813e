//! Keeps a set-up that was made under the former default model working, with no `--model`.

use std::path::{Path, PathBuf};

use rightshape_engine::local;

use crate::cascade::RunFile;
use crate::model::{Catalog, ModelEntry};
use crate::task::Gate;

pub(super) const FORMER: &str = "smollm2-1.7b";

/// The former default, with a note, if a gate or the run was made with it or if this machine can have no other.
/// A file that cannot be read decides nothing here, and gets its error when it is used.
pub(super) fn former_if_needed<'a>(
    gates: impl IntoIterator<Item = &'a PathBuf>,
    run: Option<&Path>,
    catalog: &Catalog,
    offline: bool,
) -> Option<&'static str> {
    let default = Catalog::DEFAULT_MODEL;
    // A gate holds only for its own model, so it outranks the run.
    let from_gate = gates.into_iter().find_map(|path| Some((path.as_path(), Gate::load(path).ok()?.model)));
    match from_gate.or_else(|| run.zip(run.and_then(latest_model))) {
        Some((path, model)) if model == FORMER => {
            let path = path.display();
            tracing::warn!(
                "note: {path} was made with {FORMER}, so that model is kept. For {default}, give --model {default}"
            );
        }
        None if has_only_former(catalog, offline) => {
            tracing::warn!("note: {default} is not on this machine and cannot be downloaded, so {FORMER} is used");
        }
        _ => return None,
    }
    Some(FORMER)
}

/// The first tier of the run's latest record that names one.
fn latest_model(run: &Path) -> Option<String> {
    if !run.is_file() || run.starts_with("/dev") {
        return None;
    }
    RunFile::read(run).ok()?.latest_first().find_map(|record| Some(record.ok()?.setup?.model))
}

fn has_only_former(catalog: &Catalog, offline: bool) -> bool {
    let (Ok(ModelEntry::Local(default)), Ok(ModelEntry::Local(former))) =
        (catalog.resolve(Catalog::DEFAULT_MODEL), catalog.resolve(FORMER))
    else {
        return false;
    };
    !local::is_on_this_machine(&default)
        && local::is_on_this_machine(&former)
        && !local::can_download(&default, offline)
}
