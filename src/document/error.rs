//! A document that could not be read.

use rightshape_formats::Unreadable;

use crate::ErrorKind;

/// Why one document could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{id}: {message}")]
#[non_exhaustive]
pub struct ReadError {
    /// The id that the document would have had.
    pub id: String,
    /// The cause and the remedy.
    pub message: String,
    pub(crate) kind: ErrorKind,
}

impl ReadError {
    pub(super) fn new(id: impl Into<String>, cause: Unreadable) -> Self {
        Self { id: id.into(), message: cause.message, kind: cause.kind }
    }

    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
