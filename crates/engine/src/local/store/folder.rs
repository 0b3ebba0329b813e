//! A folder of models that can be carried across an air gap: GGUF files, `SHA256SUMS` and `models.toml`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::files;
use crate::local::LoadError;
use crate::model::LocalEntry;

const CHECKSUMS: &str = "SHA256SUMS";
const CATALOG: &str = "models.toml";

/// Copies `source` into `folder` under `name`, and keeps the models that are there already.
pub(super) fn add(folder: &Path, name: &str, entry: &LocalEntry, source: &Path) -> Result<PathBuf, LoadError> {
    let file_name = format!("{}.gguf", files::safe_name(&catalog_name(name, entry)));
    add_files(folder, name, entry, &file_name, folder, &[(file_name.clone(), source.to_owned())])?;
    Ok(folder.join(file_name))
}

/// Copies `sources` into `place` under their names, with their checksums, and lists them in `folder` as `path`.
pub(super) fn add_files(
    folder: &Path,
    name: &str,
    entry: &LocalEntry,
    path: &str,
    place: &Path,
    sources: &[(String, PathBuf)],
) -> Result<(), LoadError> {
    let canonical = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    let _lock = files::lock(&canonical.map_err(|error| LoadError::unwritable(folder, error))?)?;

    let catalog = with_entry(&folder.join(CATALOG), &catalog_name(name, entry), path, entry.context)?;
    let mut checksums = read_or_empty(&place.join(CHECKSUMS))?;
    for (file_name, source) in sources {
        let target = place.join(file_name);
        let hash = files::write_atomically(&target, |file| {
            copy_hashing(source, "Copying", |bytes| {
                file.write_all(bytes).map_err(|error| LoadError::unwritable(&target, error))
            })
        })?;
        let others = checksums.lines().filter(|line| checksum_of(line, file_name).is_none());
        checksums = others.chain([format!("{hash}  {file_name}").as_str()]).flat_map(|line| [line, "\n"]).collect();
    }
    for (path, text) in [(place.join(CHECKSUMS), checksums), (folder.join(CATALOG), catalog)] {
        files::write_atomically(&path, |file| {
            file.write_all(text.as_bytes()).map_err(|error| LoadError::unwritable(&path, error))
        })?;
    }
    Ok(())
}

/// Checks a file against the `SHA256SUMS` beside it, if that lists it.
pub(super) fn verify(path: &Path) -> Result<(), LoadError> {
    let checksums = read_or_empty(&path.with_file_name(CHECKSUMS))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(expected) = checksums.lines().find_map(|line| checksum_of(line, &name)) else { return Ok(()) };

    if !checksum(path)?.eq_ignore_ascii_case(expected) {
        return Err(LoadError::damaged(path, format!("the file does not match its checksum in {CHECKSUMS}")));
    }
    Ok(())
}

/// `cp -p` and `rsync` keep the modification time of a file that they overwrite, but cannot keep this one.
#[cfg(unix)]
fn change_time(path: &Path) -> String {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|metadata| format!("{}.{}", metadata.ctime(), metadata.ctime_nsec())).unwrap_or_default()
}

#[cfg(not(unix))]
fn change_time(_: &Path) -> String {
    String::new()
}

/// A path means nothing on the other machine, so a model given by its path goes by that path's last part.
fn catalog_name(name: &str, entry: &LocalEntry) -> String {
    let Some(path) = entry.path.as_deref().filter(|path| *path == Path::new(name)) else { return name.to_owned() };
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let last = if path.is_dir() { path.file_name() } else { path.file_stem() };
    last.map_or("model".into(), |last| last.to_string_lossy().into_owned())
}

/// The catalog's text with one more model. Comments survive, unless an entry has to be replaced.
fn with_entry(path: &Path, name: &str, file_name: &str, context: Option<usize>) -> Result<String, LoadError> {
    let mut entry = toml::Table::from_iter([("path".to_owned(), file_name.into())]);
    entry.extend(context.map(|context| ("context".to_owned(), toml::Value::Integer(context as i64))));

    let invalid = |cause: &dyn std::fmt::Display| {
        LoadError::new(format!("{}: {cause}", path.display()), "Mend or remove that file, or pull into another folder")
    };
    let text = Some(read_or_empty(path)?).filter(|text| !text.trim().is_empty()).unwrap_or("format = 1\n".into());
    let mut catalog: toml::Table = text.parse().map_err(|error: toml::de::Error| invalid(&error.message()))?;
    let models = catalog.entry("models").or_insert(toml::Table::new().into()).as_table_mut();
    let models = models.ok_or_else(|| invalid(&"`models` is not a table"))?;
    let appended = format!("{}\n\n[models.{}]\n{entry}", text.trim_end(), toml::Value::from(name));
    Ok(match models.insert(name.to_owned(), entry.into()) {
        Some(old) if old.get("path").and_then(toml::Value::as_str) == Some(file_name) => text,
        None if appended.parse::<toml::Table>().is_ok() => appended,
        _ => catalog.to_string(),
    })
}

/// The hash on a line of `sha256sum`'s output, if that line is about `file_name`.
fn checksum_of<'a>(line: &'a str, file_name: &str) -> Option<&'a str> {
    let (hash, name) = line.trim().split_once(char::is_whitespace)?;
    (name.trim_start().trim_start_matches('*').trim_start_matches("./") == file_name).then_some(hash)
}

fn read_or_empty(path: &Path) -> Result<String, LoadError> {
    match rightshape_base::text::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|error| LoadError::unreadable(path, error)),
    }
}

/// Passes the file to `write` piece by piece, and returns its SHA-256 in hex.
fn copy_hashing(
    path: &Path,
    verb: &str,
    mut write: impl FnMut(&[u8]) -> Result<(), LoadError>,
) -> Result<String, LoadError> {
    let unreadable = |error| LoadError::unreadable(path, error);
    let file = File::open(path).map_err(unreadable)?;
    let message = format!("{verb} {}", path.file_name().unwrap_or_default().display());
    let bar = files::progress_bar(message, file.metadata().map_err(unreadable)?.len());
    let mut reader = BufReader::with_capacity(1 << 20, file);
    let mut hash = Sha256::new();
    while let bytes @ [_, ..] = reader.fill_buf().map_err(unreadable)? {
        let length = bytes.len();
        hash.update(bytes);
        write(bytes)?;
        reader.consume(length);
        bar.inc(length as u64);
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// The SHA-256 of a model file, which is not read again until it changes.
pub(crate) fn checksum(path: &Path) -> Result<String, LoadError> {
    let folder = super::cache_dir().join("checksums");
    let note = folder.join(identity(path)?);
    if let Some(hash) = fs::read_to_string(&note).ok().filter(|hash| hash.len() == 64) {
        return Ok(hash);
    }
    let hash = hash_of(path)?;
    // With a read-only cache the file is read at every start, which is slow but right.
    fs::create_dir_all(&folder).and_then(|()| fs::write(note, &hash)).ok();
    Ok(hash)
}

/// A hash that changes whenever the file is written to or replaced, found without reading it.
pub(crate) fn identity(path: &Path) -> Result<String, LoadError> {
    let stamp = files::stamp(path).map_err(|error| LoadError::unreadable(path, error))?;
    Ok(rightshape_base::text::sha256(format!("{stamp} {}", change_time(path))))
}

pub(super) fn hash_of(path: &Path) -> Result<String, LoadError> {
    copy_hashing(path, "Checking", |_| Ok(()))
}
