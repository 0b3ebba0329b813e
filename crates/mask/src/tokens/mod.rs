//! From the machine's bytes to a vocabulary's tokens.

mod bitmask;
mod budget;
mod cache;
mod closing;
mod digits;
mod fill;
mod forced;
mod levels;
mod plausible;
mod shared;
mod slices;
mod split;
mod tails;
mod tokenizer;
mod trie;
mod vocabulary;
mod walk;

pub use bitmask::Mask;
pub(super) use budget::{Budget, Plan};
pub(super) use closing::Closing;
pub(super) use fill::{Scratch, fill_mask};
pub(super) use forced::{CONTEXT_TOKENS, forced_tokens};
pub use vocabulary::Vocabulary;
