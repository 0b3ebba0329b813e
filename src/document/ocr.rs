//! Chooses the engine that reads scans, when the first scan is met.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rightshape_formats::Unreadable;
use rightshape_formats::scans::{Engine, Models, TESSERACT};

use crate::ErrorKind;

/// The name of the engine that runs in process.
const IN_PROCESS: &str = "pp-ocrv6-small";
/// A server that could not have the models tries again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(15 * 60);

/// What the user asked for, and what came of it. Clones share the outcome, so there is one download and one warning.
#[derive(Clone, Debug, Default)]
pub(super) struct Choice {
    /// An engine's name, or a folder. Without one, Tesseract stands in for models that cannot be had.
    pub named: Option<String>,
    /// Where the models are, if not on the hub.
    pub folder: Option<PathBuf>,
    pub is_offline: bool,
    made: Arc<Mutex<Option<Made>>>,
}

#[derive(Debug)]
struct Made {
    /// The fields of the choice, and the languages.
    from: (Option<String>, Option<PathBuf>, bool, String),
    at: Instant,
    engine: Engine,
}

/// An engine's name in small letters, or the whole path of a folder.
pub(super) fn checked(name: &str) -> Result<String, Unreadable> {
    if [IN_PROCESS, TESSERACT].iter().any(|known| known.eq_ignore_ascii_case(name)) {
        return Ok(name.to_lowercase());
    }
    if !Path::new(name).is_dir() {
        let message =
            format!("no OCR engine or folder has this name; use {IN_PROCESS}, {TESSERACT} or a folder of models");
        return Err(Unreadable::new(ErrorKind::NotFound, message));
    }
    Ok(std::path::absolute(name)?.to_string_lossy().into_owned())
}

impl Choice {
    /// The engine for `languages`. Unless it `is_needed` now, a choice that has not been made yet is left open.
    pub fn engine(&self, languages: Option<&str>, is_needed: bool) -> Engine {
        let languages = languages.unwrap_or("eng");
        let from = (self.named.clone(), self.folder.clone(), self.is_offline, languages.to_owned());
        // A file that may hold no scan does not wait for another's download.
        let made = if is_needed {
            Some(self.made.lock().unwrap_or_else(PoisonError::into_inner))
        } else {
            self.made.try_lock().ok()
        };
        let Some(mut made) = made else { return Engine::Unchosen };
        if let Some(made) = made.as_ref().filter(|made| made.from == from)
            && (matches!(made.engine, Engine::InProcess(_)) || made.at.elapsed() < RETRY_AFTER)
        {
            return made.engine.clone();
        }
        if !is_needed {
            return Engine::Unchosen;
        }
        let engine = self.choose(languages);
        made.insert(Made { from, at: Instant::now(), engine }).engine.clone()
    }

    fn choose(&self, languages: &str) -> Engine {
        let from_environment = || std::env::var("RIGHTSHAPE_OCR").ok().filter(|name| !name.is_empty());
        let named = match self.named.clone().or_else(from_environment).as_deref().map(checked).transpose() {
            Ok(named) => named,
            Err(error) => return Engine::Missing(Unreadable::missing_tool(error.within("the OCR engine"))),
        };
        let folder = match named.as_deref() {
            Some(TESSERACT) => return Engine::Tesseract { because: None },
            Some(IN_PROCESS) | None => self.folder.as_deref(),
            Some(folder) => Some(Path::new(folder)),
        };
        match models(folder, languages, self.is_offline) {
            Ok(models) => Engine::InProcess(models),
            // Only another script is a reason to pass over an engine that was named.
            Err(error) if named.is_some() && error.kind != ErrorKind::Unsupported => {
                Engine::Missing(Unreadable::missing_tool(error))
            }
            Err(error) => {
                tracing::warn!("warning: scans are left to Tesseract: {error}");
                Engine::Tesseract { because: Some(error.message) }
            }
        }
    }
}

#[cfg(feature = "local")]
fn models(folder: Option<&Path>, languages: &str, is_offline: bool) -> Result<Models, Unreadable> {
    let files = rightshape_engine::local::ocr::files(folder, languages, is_offline);
    let files = files.map_err(|error| Unreadable::new(error.kind(), error))?;
    Ok(Models { name: files.name, detector: files.detector, recogniser: files.recogniser })
}

#[cfg(not(feature = "local"))]
fn models(_: Option<&Path>, _: &str, _: bool) -> Result<Models, Unreadable> {
    Err(Unreadable::unsupported("this build loads no models; build rightshape with its `local` feature"))
}
