//! From the machine's bytes to a vocabulary's tokens.

mod bitmask;
mod budget;
mod cache;
mod closing;
mod digits;
mod forced;
mod levels;
mod plausible;
mod slices;
mod split;
mod tokenizer;
mod trie;
mod vocabulary;
mod walk;

pub use bitmask::Mask;
pub(super) use budget::{Budget, Plan};
pub(super) use closing::Closing;
pub(super) use forced::{CONTEXT_TOKENS, forced_tokens};
pub use vocabulary::Vocabulary;
pub(super) use walk::fill_mask;
