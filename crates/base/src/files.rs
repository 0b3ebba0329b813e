//! Where a file is, and writing one whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

/// The same for every spelling of a path, whether or not the file exists. A link to a file is a place of its own.
pub fn place(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().skip(1).find_map(resolved).unwrap_or(path)
}

/// Puts what `write` writes in place of the file at `path`, or on an error leaves that as it was.
pub fn replace<T>(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<T>) -> io::Result<T> {
    let path = path.canonicalize().unwrap_or_else(|_| place(path));
    let mut builder = tempfile::Builder::new();
    // As `File::create` does; the umask narrows it.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let copy = builder.tempfile_in(path.parent().unwrap_or(&path))?;
    if let Ok(earlier) = fs::metadata(&path) {
        copy.as_file().set_permissions(earlier.permissions())?;
    }
    let mut writer = BufWriter::new(copy.as_file());
    let outcome = write(&mut writer)?;
    writer.into_inner()?.sync_data()?;
    copy.persist(&path)?;
    Ok(outcome)
}

/// [`replace`] with `value` as JSON, in a folder that is made if need be.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    path.parent().into_iter().try_for_each(fs::create_dir_all)?;
    replace(path, |file| Ok(serde_json::to_writer(file, value)?))
}

/// The hidden folder for what the run file at `run` keeps beside its records.
pub fn kept_folder(run: &Path) -> PathBuf {
    let run = run.canonicalize().unwrap_or_else(|_| place(run));
    run.with_file_name(format!(".{}.kept", run.file_name().unwrap_or_default().display()))
}

/// Whether `path` is a pipe, a terminal or a descriptor of this process, which can only be written to.
pub fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|name| path.starts_with(name)) || path.metadata().is_ok_and(|found| !found.is_file())
}

/// Hidden files, Office lock files, and what file managers leave behind.
pub fn is_clutter(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || ["thumbs.db", "desktop.ini", "__macosx"].iter().any(|known| name.eq_ignore_ascii_case(known))
}
