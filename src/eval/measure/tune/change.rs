//! One change to a task.

use std::fmt;

use serde_json::Value;

use crate::document::Document;
use crate::shape::FieldPath;
use crate::task::TaskSource;

#[derive(Clone)]
pub(crate) enum Change {
    /// The field's `title`, which the readers take for its caption.
    Caption(FieldPath, String),
    Description(FieldPath, String),
    /// The labelled document at this index, with its answer as printed.
    Demonstration(usize, Box<Document>, Value),
    Instruction(String),
}

impl Change {
    pub(super) fn apply(&self, source: &mut TaskSource) {
        match self {
            Self::Caption(path, text) => source.annotate(path, "title", text),
            Self::Description(path, text) => source.annotate(path, "description", text),
            Self::Demonstration(_, document, answer) => source.add_demonstration(document, answer),
            Self::Instruction(text) => source.add_instruction(text),
        }
    }

    pub(super) fn described(&self) -> Option<&FieldPath> {
        if let Self::Description(path, _) = self { Some(path) } else { None }
    }

    pub(super) fn demonstrates(&self, case: usize) -> bool {
        matches!(self, Self::Demonstration(index, ..) if *index == case)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caption(path, text) => write!(formatter, "caption of {path}: {text}"),
            Self::Description(path, text) => write!(formatter, "description of {path}: {text}"),
            Self::Demonstration(_, document, _) => {
                write!(formatter, "demonstration: {}, whose text is now in the task", document.id.escape_debug())
            }
            Self::Instruction(text) => write!(formatter, "instruction: {text}"),
        }
    }
}
