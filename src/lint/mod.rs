//! The content check: deterministic, with no model, and the same for every answer.
//!
//! A [`Task`](crate::Task) declares the rules, and [`triage`](crate::triage) runs them on an answer from any source.

pub(crate) mod captions;
mod cells;
mod checks;
mod expression;
mod linter;
mod lists;
mod places;
mod reconcile;
mod relations;
mod rows;
mod source_set;
mod tables;
mod transcription;
mod validator;
mod violation;

pub(crate) use captions::Cues;
pub(crate) use checks::Check;
pub(crate) use expression::{Expression, Type};
#[cfg(feature = "cli")]
pub(crate) use linter::id_of;
pub(crate) use linter::{FieldRules, Findings, Linter, SIGN_OF_SEVERAL_CURRENCIES, Subject};
pub(crate) use lists::{List, ListKind, Member};
pub(crate) use relations::{Computed, Relation, Test};
pub(crate) use source_set::SourceSet;
pub use violation::{Violation, ViolationClass, rules};

/// The start of `text`, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 160;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
