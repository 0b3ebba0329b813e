//! What errors that are mostly a message can be matched on.

use serde::{Deserialize, Serialize};

/// What kind of thing went wrong in loading a task, reading a document or setting up a model.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No file, task or model has that name.
    NotFound,
    /// What a person wrote is at fault: a schema, a `task.toml`, a `models.toml`, a row or an option.
    Invalid,
    /// A later release wrote the file.
    NewerFormat,
    /// It is sound, but of a format, an encoding or an architecture that is not read.
    Unsupported,
    /// The file is corrupt, empty or cut off.
    Damaged,
    /// The file needs a password.
    Encrypted,
    /// It is past a limit of size, nesting, time or memory.
    TooLarge,
    /// This machine lacks a program, such as Tesseract, or a device.
    MissingTool,
    /// It needs the network, which was forbidden.
    Offline,
    /// A download failed.
    Network,
    /// A key or a token is missing or refused.
    Denied,
    /// The system could not read or write a file.
    Io,
}
