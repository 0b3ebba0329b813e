//! Why a file gave no text.

use std::fmt::Display;
use std::io;

use rightshape_base::ErrorKind;
use serde::{Deserialize, Serialize};

/// A file that cannot be read. It keeps its kind on the way back from a parser's process.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Unreadable {
    pub kind: ErrorKind,
    /// The cause and the remedy.
    pub message: String,
}

impl Unreadable {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn damaged(message: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    pub fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn encrypted(message: impl Display) -> Self {
        Self::new(ErrorKind::Encrypted, message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    pub fn missing_tool(message: impl Display) -> Self {
        Self::new(ErrorKind::MissingTool, message)
    }

    /// The same error, with the page, line or inner file where it was met.
    #[must_use]
    pub fn within(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// Whether the file may be read in a later run, with a program installed or a higher limit.
    pub fn may_pass(&self) -> bool {
        matches!(self.kind, ErrorKind::MissingTool | ErrorKind::TooLarge | ErrorKind::Io)
    }
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::FileTooLarge => ErrorKind::TooLarge,
            io::ErrorKind::UnexpectedEof => ErrorKind::Damaged,
            // The text is in another encoding.
            io::ErrorKind::InvalidData => ErrorKind::Unsupported,
            _ if error.raw_os_error().is_some() => ErrorKind::Io,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error)
    }
}
