//! Why a local model could not be made ready.

use std::fmt::Display;
use std::path::Path;

use rightshape_base::ErrorKind;

/// A model that cannot be fetched, converted or opened: the cause, and what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}. {remedy}")]
pub struct LoadError {
    kind: ErrorKind,
    cause: String,
    remedy: String,
}

impl LoadError {
    pub(crate) fn new(cause: impl Display, remedy: impl Display) -> Self {
        Self { kind: ErrorKind::Unsupported, cause: cause.to_string(), remedy: remedy.to_string() }
    }

    pub(crate) fn of(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// A file that is cut off or corrupt.
    pub(crate) fn damaged(path: &Path, cause: impl Display) -> Self {
        Self::new(format!("{}: {cause}", path.display()), "Delete the file, then download or copy it again")
            .of(ErrorKind::Damaged)
    }

    pub(crate) fn unreadable(path: &Path, error: impl Display) -> Self {
        Self::new(format!("cannot read {}: {error}", path.display()), "Check the path and its permissions")
            .of(if path.exists() { ErrorKind::Io } else { ErrorKind::NotFound })
    }

    pub(crate) fn unwritable(path: &Path, error: impl Display) -> Self {
        Self::new(
            format!("cannot write {}: {error}", path.display()),
            "Check its permissions and the free space (RIGHTSHAPE_CACHE moves the cache)",
        )
        .of(ErrorKind::Io)
    }

    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, and where.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What a person can do about it.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }
}
