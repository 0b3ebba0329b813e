//! File handling that stays right when a process is killed, or runs beside another.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};

use crate::local::LoadError;

/// Waits until no other thread or process is making `target`. Dropping the file lets the next one in.
pub(super) fn lock(target: &Path) -> Result<File, LoadError> {
    let name = rightshape_base::text::sha256(target.as_os_str().as_encoded_bytes());
    lock_at(&super::cache_dir().join("locks").join(name), target)
}

/// As [`lock`], with the lock in the file `path`.
pub(super) fn lock_at(path: &Path, target: &Path) -> Result<File, LoadError> {
    let acquire = || {
        fs::create_dir_all(path.with_file_name(""))?;
        let file = File::create(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                tracing::info!("Waiting for another process that is writing {}", target.display());
                file.lock()?;
            }
        }
        Ok(file)
    };
    acquire().map_err(|error| LoadError::unwritable(path, error))
}

/// Makes `path` appear whole or not at all. The caller holds its [`lock`].
pub(super) fn write_atomically<T>(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<T, LoadError>,
) -> Result<T, LoadError> {
    let unwritable = |error| LoadError::unwritable(path, error);
    // A fixed name, so that the next attempt overwrites what a killed one left.
    let partial: PathBuf = path.with_added_extension("partial");
    fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).map_err(unwritable)?;
    let mut file = File::create(&partial).map_err(unwritable)?;
    let written = write(&mut file).and_then(|value| file.sync_all().map(|()| value).map_err(unwritable));
    drop(file);
    written.and_then(|value| fs::rename(&partial, path).map(|()| value).map_err(unwritable)).inspect_err(|_| {
        fs::remove_file(&partial).ok();
    })
}

/// Text that changes whenever the file does, found without reading it.
pub(super) fn stamp(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    Ok(format!("{:?} {} {:?}", path.canonicalize()?, metadata.len(), metadata.modified()?))
}

pub(super) fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The sorted names of a folder's files of one kind. Hidden ones, such as macOS's `._` files, are left out.
pub(super) fn list(folder: &Path, extension: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| has_extension(name, extension) && !name.starts_with('.'));
    names.sort();
    names
}

/// A file name that every file system takes.
pub(super) fn safe_name(name: &str) -> String {
    let name = name.trim_start_matches('.').chars().take(100);
    name.map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' }).collect()
}

static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

/// Whether downloading, converting and checking a model draw a bar, where standard error is a terminal. Off by default.
pub fn show_progress(shows: bool) {
    SHOWS_PROGRESS.store(shows, Ordering::Relaxed);
}

static LATEST_BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// How far the download, conversion or check of a model's file has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preparation {
    /// Such as `Downloading model.safetensors`.
    pub step: String,
    /// In bytes.
    pub done: u64,
    /// In bytes; 0 if unknown.
    pub total: u64,
    /// An estimate.
    pub time_left: Duration,
}

/// What this process is doing to get a model ready, for a program that shows progress in its own way.
pub fn preparation() -> Option<Preparation> {
    let bar = LATEST_BAR.lock().ok()?.as_ref()?.upgrade()?;
    let total = bar.length().unwrap_or(0);
    Some(Preparation { step: bar.message(), done: bar.position(), total, time_left: bar.eta() })
}

/// A bar that counts bytes.
pub(super) fn progress_bar(message: String, bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
    let bar = if SHOWS_PROGRESS.load(Ordering::Relaxed) { ProgressBar::new(bytes) } else { ProgressBar::hidden() };
    let bar = bar.with_style(style.expect("the template is valid"));
    bar.set_length(bytes);
    if let Ok(mut latest) = LATEST_BAR.lock() {
        *latest = Some(bar.downgrade());
    }
    bar.with_message(message).with_finish(ProgressFinish::AndClear)
}

/// What a model file is instead, if its first bytes show one of the usual accidents.
pub(super) fn impostor(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(b"version ") {
        Some("this is a Git LFS pointer, not the weights (`git lfs pull` fetches them)")
    } else if start.starts_with(b"<!") || start.starts_with(b"<html") {
        Some("this is a web page, not the weights")
    } else {
        None
    }
}
