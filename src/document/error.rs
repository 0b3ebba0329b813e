//! A document that could not be read.

use crate::ErrorKind;

/// Only a message comes back from a parser's process or from a worker, so its words tell its kind. The first match wins.
const PHRASES: [(ErrorKind, &[&str]); 7] = [
    (ErrorKind::MissingTool, &["`apt install ", "cannot be run"]),
    (ErrorKind::NotFound, &["(os error 2)", "(os error 3)"]),
    (ErrorKind::Io, &["(os error "]),
    (ErrorKind::Encrypted, &["is encrypted"]),
    (ErrorKind::TooLarge, &["the limit"]),
    (ErrorKind::Unsupported, &["unsupported format", "XFA form", "UTF-8", "`documents` feature"]),
    (ErrorKind::Damaged, &["damaged", "cut off", "is empty", "no text was found"]),
];

/// Why one document could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{id}: {message}")]
#[non_exhaustive]
pub struct ReadError {
    /// The id that the document would have had.
    pub id: String,
    /// The cause and the remedy.
    pub message: String,
}

impl ReadError {
    pub(super) fn new(id: impl Into<String>, message: impl Into<String>) -> Self {
        Self { id: id.into(), message: message.into() }
    }

    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        let says = |(_, phrases): &&(ErrorKind, &[&str])| phrases.iter().any(|phrase| self.message.contains(phrase));
        PHRASES.iter().find(says).map_or(ErrorKind::Invalid, |(kind, _)| *kind)
    }
}
