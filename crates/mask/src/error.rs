//! What can go wrong, by the step at which it does.

use std::fmt;

/// A keyword that the mask does not enforce.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unenforced {
    /// The JSON Pointer of the subschema that holds the keyword; empty for the root.
    pub pointer: String,
    /// The keyword.
    pub keyword: String,
    /// Why the mask cannot enforce it.
    pub reason: String,
}

impl fmt::Display for Unenforced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at #{}: {}", self.keyword, self.pointer, self.reason)
    }
}

/// Why a schema has no grammar.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// Strict mode met a keyword that it cannot enforce.
    #[error("the mask cannot enforce {0}; simplify it, or use relaxed mode and validate the output")]
    Unsupported(Unenforced),
    /// A keyword is malformed, or a reference leads nowhere or to another document.
    #[error("`{keyword}` at #{pointer} is invalid: {reason}")]
    Invalid {
        /// The JSON Pointer of the subschema that holds the keyword.
        pointer: String,
        /// The keyword.
        keyword: String,
        /// What is wrong with it.
        reason: String,
    },
    /// No JSON value satisfies the schema.
    #[error("no value satisfies the schema; look for bounds, types or required fields that contradict each other")]
    Unsatisfiable,
    /// The schema is past a stated limit.
    #[error("the schema is past the limit of {limit}; split or simplify it")]
    TooLarge {
        /// The limit.
        limit: &'static str,
    },
}

/// Why a list of tokens is not a vocabulary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VocabularyError {
    /// No end-of-text token was named.
    #[error("a vocabulary needs at least one end-of-text token")]
    NoEndOfText,
    /// A `tokenizer.json` that does not say which bytes its tokens stand for.
    #[error("the tokenizer cannot be used: {0}")]
    Tokenizer(String),
    /// An end-of-text id is not in the list.
    #[error("the end-of-text token {token} is not among the vocabulary's {size} tokens")]
    EndOfTextOutOfRange {
        /// The id.
        token: u32,
        /// The number of tokens.
        size: usize,
    },
}

/// Why a matcher refused a call. It is unchanged afterwards.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MatchError {
    /// The token is not in the mask.
    #[error("token {token} is not allowed here")]
    Rejected {
        /// The token.
        token: u32,
    },
    /// There are not that many tokens to take back.
    #[error("cannot roll back {asked} tokens: only {held} were accepted")]
    RollBack {
        /// Tokens to take back.
        asked: usize,
        /// Tokens accepted so far.
        held: usize,
    },
    /// Even the shortest instance does not fit the budget.
    #[error("the shortest valid output takes at least {needed} tokens, but the budget is {given}; raise it")]
    Budget {
        /// Tokens needed.
        needed: usize,
        /// Tokens allowed.
        given: usize,
    },
}

/// Why a set of values has no exact form. The caller knows which keyword to blame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TooComplex(pub &'static str);
