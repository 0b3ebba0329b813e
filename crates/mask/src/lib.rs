//! JSON Schema as a token mask. It knows no model: give it the tokens' bytes, and use it in any decoding loop.
//!
//! Every prefix that the mask allows can be completed to a valid instance.
//!
//! The crate stands alone: it depends on no other part of rightshape, and has no candle, tokenizer or network stack
//! in its tree. `rightshape::mask` is this crate.
//!
//! # How the types fit
//!
//! | Type | Make one for each | What it is |
//! |---|---|---|
//! | [`Vocabulary`] | model | The bytes of each token, and a cache of masks that all schemas share. |
//! | [`Grammar`] | schema | The compiled schema. Its [`Mode`] says whether a keyword that cannot be enforced is a [`SchemaError`], or is listed as [`Unenforced`] for a validator to check. |
//! | [`Matcher`] | output | A grammar and a vocabulary, with the tokens taken so far. |
//! | [`Mask`] | step | The tokens that may come next. |
//!
//! At each step, apply [`Matcher::mask`] to the logits, pick a token, and give it to [`Matcher::advance`].
//! [`KeyOrder`] and [`Whitespace`] choose which spellings of a value are allowed.
//!
//! # Example
//!
//! ```
//! use rightshape_mask::{Grammar, Mode, Vocabulary};
//!
//! let tokens = [Some("tr"), Some("ue"), Some("7"), None];
//! let vocabulary = Vocabulary::new(tokens.map(|token| token.map(Vec::from)).into(), &[3])?;
//! let grammar = Grammar::compile(&serde_json::json!({"type": "boolean"}), Mode::Strict)?;
//!
//! let mut matcher = grammar.matcher(&vocabulary);
//! let mut logits = [0.1, 0.2, 0.9, 0.3];
//! matcher.mask().apply(&mut logits);
//! assert_eq!(logits.map(f32::is_finite), [true, false, false, false]);
//! matcher.advance(0)?;
//! matcher.advance(1)?;
//! assert!(matcher.is_finished());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs, unsafe_code)]

mod algebra;
mod bits;
mod error;
mod grammar;
mod machine;
mod matcher;
mod number;
mod program;
#[doc(hidden)]
pub mod references;
mod schema;
mod text;
mod tokens;

pub use error::{MatchError, SchemaError, Unenforced, VocabularyError};
pub use grammar::{Grammar, Mode};
pub use machine::{KeyOrder, Whitespace};
pub use matcher::Matcher;
pub use tokens::{Mask, Vocabulary};
