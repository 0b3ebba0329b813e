//! Reads the hidden files that earlier releases kept beside a run. Nothing else knows of them.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::payments::{LEDGER, Saved};
use super::{Db, QUEUE_RUN, READER};
use crate::document::Lines;

const LINE_BYTES: usize = 256 << 20;
/// The note that holds what `csv.json` did, until an export has looked at it.
pub(crate) const EARLIER_CSV: &str = "earlier csv";

#[derive(Deserialize)]
struct Versioned {
    kept: Value,
}

/// Those that are there, given the hidden folder. Its scans and its copies of files stay where they are.
pub(super) fn files(kept: &Path) -> Vec<PathBuf> {
    let named = ["reader.json", "csv.json", "watched.json", "lock", "csv.lock"].map(|name| kept.join(name));
    let listed = ["tasks", "waiting"].into_iter().flat_map(|name| fs::read_dir(kept.join(name))).flatten().flatten();
    let listed = listed.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "json"));
    [kept.with_extension("journal")].into_iter().chain(named).filter(|path| path.exists()).chain(listed).collect()
}

pub(super) fn take_in(db: Db<'_>, kept: &Path) -> io::Result<()> {
    for path in files(kept) {
        let name = |path: Option<&Path>| path.and_then(Path::file_stem).unwrap_or_default().display().to_string();
        let (folder, stem) = (name(path.parent()), name(Some(&path)));
        let body = || Ok::<_, io::Error>(serde_json::from_slice::<Versioned>(&fs::read(&path)?)?.kept);
        let outcome = match (folder.as_str(), stem.as_str()) {
            _ if path.extension().is_some_and(|end| end == "journal") => take_in_answers(db, &path),
            _ if path.extension().is_none_or(|end| end != "json") => Ok(()),
            ("tasks", hash) => {
                body().and_then(|task| db.run("INSERT OR IGNORE INTO tasks VALUES (?, ?)", (hash, task.to_string())))
            }
            ("waiting", name) => body().and_then(|version| db.set_note(&format!("waiting/{name}"), &version)),
            (_, "reader") => body().and_then(|settings| db.set_note(READER, &settings)),
            (_, "csv") => body().and_then(|note| db.set_note(EARLIER_CSV, &note)),
            _ => Ok(()),
        };
        match outcome {
            // Another process has just taken it in.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome.map_err(|error| super::about(&path, error))?,
        }
    }
    Ok(())
}

/// The last line for a key holds. Spaces or a torn line may follow the lines.
pub(super) fn take_in_answers(db: Db<'_>, path: &Path) -> io::Result<()> {
    for line in Lines::new(BufReader::new(File::open(path)?), LINE_BYTES) {
        let Ok(Saved { key, text, .. }) = serde_json::from_slice(&line?.bytes) else { continue };
        match key.as_str() {
            "spending" => db.set_note(LEDGER, &serde_json::from_str::<Value>(&text)?)?,
            QUEUE_RUN => db.set_note(QUEUE_RUN, &text)?,
            _ => db.run("INSERT OR REPLACE INTO answers VALUES (?, ?, 0)", (key, text))?,
        }
    }
    Ok(())
}

/// One that stays is only taken in again.
pub(super) fn remove(files: &[PathBuf]) {
    for file in files {
        let _ = fs::remove_file(file);
        if let Some(folder) = file.parent().filter(|folder| folder.ends_with("tasks")) {
            let _ = fs::remove_dir(folder);
        }
    }
}
