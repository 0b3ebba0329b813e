//! Keeps what is stored as private as its inputs. Modes are only ever narrowed.

use std::io;
use std::path::Path;

use super::Store;

/// The bits of a mode for the file's group, and for everybody else.
const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;

impl Store {
    /// Shuts out of the run whoever cannot read the file at `input`.
    pub fn guard(&self, input: &Path) -> io::Result<()> {
        let shut_out = system::shut_out_of(input, &self.path);
        if system::open_to(&self.path) & shut_out == 0 && system::open_to(&self.kept) & shut_out == 0 {
            return Ok(());
        }
        let narrowed = system::narrow(&self.path, shut_out).and_then(|()| system::narrow_all(&self.kept, shut_out));
        narrowed.map_err(|error| {
            let (run, input) = (self.name.display(), input.display());
            io::Error::new(error.kind(), format!("{run}: it cannot be made as private as {input}: {error}"))
        })
    }

    /// Gives what other code has put into the hidden folder, such as the text of scans, the mode of the store.
    pub(super) fn guard_the_rest(&self) -> io::Result<()> {
        match system::shut_out_of(&self.kept(super::DATABASE), &self.kept) {
            0 => Ok(()),
            shut_out => system::narrow_all(&self.kept, shut_out),
        }
    }

    /// Leaves the hidden folder, which has the documents' text, to its owner. For inputs that have no mode.
    pub fn guard_texts(&self) -> io::Result<()> {
        system::narrow_all(&self.kept, GROUP | OTHERS)
    }
}

/// Shuts out of `path` whoever cannot read `model`, if that exists.
pub(crate) fn match_mode(path: &Path, model: &Path) -> io::Result<()> {
    system::narrow(path, system::shut_out_of(model, path))
}

/// [`match_mode`] for a `file` that is being written, and will be put at `path`.
#[cfg(feature = "cli")]
pub(crate) fn match_mode_of_open(file: &std::fs::File, path: &Path, model: &Path) -> io::Result<()> {
    system::narrow_open(file, path, model)
}

#[cfg(feature = "cli")]
pub(super) fn make_private(path: &Path) -> io::Result<()> {
    system::narrow(path, GROUP | OTHERS)
}

#[cfg(unix)]
mod system {
    use std::fs::{self, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::Path;

    use super::{GROUP, OTHERS};

    const READ: u32 = 0o044;
    const ENTER: u32 = 0o011;

    pub fn open_to(path: &Path) -> u32 {
        path.metadata().map_or(0, |found| found.mode())
    }

    /// The bits that `own` must lack, so that nobody reads it who cannot read `input`.
    pub fn shut_out_of(input: &Path, own: &Path) -> u32 {
        own.metadata().map_or(0, |found| shut_out_at(input, own, found.gid()))
    }

    fn shut_out_at(input: &Path, own: &Path, group: u32) -> u32 {
        let Some(file) = input.metadata().ok().filter(fs::Metadata::is_file) else { return 0 };
        let shut_out = |found: &fs::Metadata, needed: u32| match found.mode() & needed {
            bits if bits & OTHERS != 0 => 0,
            bits if bits & GROUP != 0 && found.gid() == group => OTHERS,
            _ => GROUP | OTHERS,
        };
        // A folder around both guards both.
        let (input, own) = (input.canonicalize().unwrap_or_default(), rightshape_base::files::place(own));
        let folders = input.ancestors().skip(1).take_while(|folder| !own.starts_with(folder));
        folders.flat_map(Path::metadata).fold(shut_out(&file, READ), |bits, folder| bits | shut_out(&folder, ENTER))
    }

    pub fn narrow(path: &Path, shut_out: u32) -> io::Result<()> {
        match open_to(path) {
            mode if mode & shut_out == 0 => Ok(()),
            mode => fs::set_permissions(path, Permissions::from_mode(mode & 0o7777 & !shut_out)),
        }
    }

    #[cfg(feature = "cli")]
    pub fn narrow_open(file: &fs::File, path: &Path, model: &Path) -> io::Result<()> {
        let found = file.metadata()?;
        match found.mode() & shut_out_at(model, path, found.gid()) {
            0 => Ok(()),
            shut_out => file.set_permissions(Permissions::from_mode(found.mode() & 0o7777 & !shut_out)),
        }
    }

    /// The folder's mode guards what it holds. Theirs are narrowed too, for when they are copied out of it.
    pub fn narrow_all(folder: &Path, shut_out: u32) -> io::Result<()> {
        narrow(folder, shut_out)?;
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let _ = match entry.file_type() {
                Ok(kind) if kind.is_dir() => narrow_all(&entry.path(), shut_out),
                Ok(kind) if kind.is_file() => narrow(&entry.path(), shut_out),
                _ => Ok(()),
            };
        }
        Ok(())
    }
}

/// Elsewhere, a new file gets the access list of its folder.
#[cfg(not(unix))]
mod system {
    use std::io;
    use std::path::Path;

    pub fn open_to(_: &Path) -> u32 {
        0
    }

    pub fn shut_out_of(_: &Path, _: &Path) -> u32 {
        0
    }

    pub fn narrow(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    #[cfg(feature = "cli")]
    pub fn narrow_open(_: &std::fs::File, _: &Path, _: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn narrow_all(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }
}
