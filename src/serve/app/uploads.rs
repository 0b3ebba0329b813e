//! Files into a project's folder. None replaces another.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use axum::Json;
use axum::body::Bytes;
use axum::extract::Query;
use rightshape_base::files::is_clutter;
use serde::Deserialize;
use serde_json::{Value, json};

use super::project::DOCUMENTS;
use super::{Opened, not_kept, off_thread};
use crate::serve::error::Result;

/// File systems take 255 bytes, and a number may be added.
const MAX_NAME_BYTES: usize = 200;
/// Of the folders that a file was dropped in, the innermost are kept.
const MAX_DEPTH: usize = 8;

#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
}

pub(super) async fn add(Opened(project): Opened, Query(named): Query<Named>, bytes: Bytes) -> Result<Json<Value>> {
    off_thread(move || {
        let intake = project.intake()?;
        let file = save(&intake.folder.join(DOCUMENTS), &named.name, &bytes).map_err(not_kept)?;
        let is_new = file.is_some();
        file.into_iter().for_each(|file| intake.add(file));
        Ok(Json(json!({"is_new": is_new})))
    })
    .await
}

/// A name that every file system takes, that no walk passes over, and that leads into no other folder.
pub(super) fn plain_name(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c), "_");
    let name = name.trim_matches(|c: char| c == '.' || c.is_whitespace());
    // The ending tells the format, so a long name loses its start.
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
    if is_clutter(name) { format!("_{name}") } else { name.to_owned() }
}

/// `None` if the folder has these bytes under that name already, as when an upload is repeated.
fn save(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<Option<PathBuf>> {
    let mut parts: Vec<_> = name.split(['/', '\\']).map(plain_name).filter(|part| !part.is_empty()).collect();
    let own = PathBuf::from(parts.pop().unwrap_or("document".into()));
    let folder = folder.join(PathBuf::from_iter(&parts[parts.len().saturating_sub(MAX_DEPTH)..]));
    fs::create_dir_all(&folder)?;

    // Hidden until it is whole, and readable only by this user.
    let mut whole = tempfile::Builder::new().prefix(".upload").tempfile_in(&folder)?;
    whole.write_all(bytes)?;
    whole.as_file().sync_all()?;
    let numbered = (2_u64..).map(|number| {
        let mut name = own.file_stem().unwrap_or_default().to_owned();
        name.push(format!(" ({number})"));
        own.extension().into_iter().for_each(|ending| name.extend([".".as_ref(), ending]));
        folder.join(name)
    });
    for path in iter::once(folder.join(&own)).chain(numbered) {
        match whole.persist_noclobber(&path) {
            Ok(_) => return Ok(Some(path)),
            Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => whole = refused.file,
            Err(refused) => return Err(refused.error),
        }
        let is_as_long = path.metadata().is_ok_and(|other| other.is_file() && other.len() == bytes.len() as u64);
        if is_as_long && fs::read(&path)? == bytes {
            break;
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_stays_in_its_folder_and_replaces_none() {
        let folder = tempfile::tempdir().unwrap();
        let saved = |name: &str, text: &str| {
            let path = save(folder.path(), name, text.as_bytes()).unwrap()?;
            Some(crate::document::name_of(path.strip_prefix(folder.path()).unwrap()))
        };
        assert_eq!(saved("March/a.pdf", "1").unwrap(), "March/a.pdf");
        assert_eq!(saved("March/a.pdf", "2").unwrap(), "March/a (2).pdf");
        assert_eq!(saved("March\\a.pdf", "2"), None);
        assert_eq!(saved("../../.b:c.txt", "1").unwrap(), "b_c.txt");
        assert_eq!(saved("/..", "1").unwrap(), "document");
        assert_eq!(saved(&format!("{}.pdf", "é".repeat(300)), "1").unwrap(), format!("{}.pdf", "é".repeat(98)));
    }
}
