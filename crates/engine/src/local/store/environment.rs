//! The hub's environment variables, read as its Python library reads them. `hf-hub` knows only two of them.

use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_STALL_SECONDS: u32 = 60;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn is_set(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
}

/// No shell expands a `~` that stands in quotes, in a unit file or in a Dockerfile.
fn path(name: &str) -> Option<PathBuf> {
    let given = variable(name)?;
    match (Path::new(&given).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => Some(home.join(rest)),
        _ => Some(given.into()),
    }
}

fn home() -> PathBuf {
    let cache = path("XDG_CACHE_HOME").unwrap_or_else(|| dirs::home_dir().unwrap_or_default().join(".cache"));
    path("HF_HOME").unwrap_or(cache.join("huggingface"))
}

pub(super) fn cache() -> hf_hub::Cache {
    let named = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
    hf_hub::Cache::new(named.unwrap_or_else(|| home().join("hub")))
}

pub(super) fn endpoint() -> String {
    variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()).trim_end_matches('/').to_owned()
}

pub(super) fn token() -> Option<String> {
    if is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let file = path("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
    let stored = || Some(std::fs::read_to_string(file).ok()?.trim().to_owned());
    variable("HF_TOKEN").or_else(stored).filter(|token| !token.is_empty())
}

/// How long the hub may send nothing.
pub(super) fn stall_limit() -> Duration {
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.unwrap_or(DEFAULT_STALL_SECONDS).into())
}
