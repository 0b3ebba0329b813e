//! A model's tokens, and the tables built once from them.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::bitmask;
use super::cache::Cache;
use super::digits::Digits;
use super::plausible::{could_follow_gap, string_end};
use super::shared::SharedMasks;
use super::slices::Slices;
use super::split::Split;
use super::tails::goes_past_member;
use super::trie::{NodeId, Tries, reach};
use crate::error::VocabularyError;
use crate::machine::is_space;
use crate::text::{Cursor, Language};

const DEFAULT_CACHE_BYTES: usize = 64_000_000;
pub(super) const SHORT_SPACE: usize = 80;
/// Walks recurse once for each byte of a token.
const MAX_TOKEN_BYTES: usize = 512;

/// A model's tokens, with the cache of masks that all schemas share. Build one for each model; clones share it.
#[derive(Clone)]
pub struct Vocabulary {
    pub(super) tables: Arc<Tables>,
    cache: Arc<Cache>,
}

pub(super) struct Tables {
    /// No other vocabulary of this process has it.
    pub id: u64,
    bytes: Vec<u8>,
    /// Where each token starts in `bytes`, and where the last one ends.
    offsets: Vec<u32>,
    pub end_of_text: Vec<u32>,
    /// The length of a mask.
    pub words: usize,
    pub tries: Tries,
    /// The trie of all tokens.
    pub all: NodeId,
    /// The trie of the tokens that can start between lexemes, without their leading whitespace.
    pub trimmed: NodeId,
    /// The most whitespace that was trimmed off one.
    pub longest_lead: usize,
    /// The tokens of at most `SHORT_SPACE` bytes of whitespace, as a mask.
    pub short_spaces: Vec<u32>,
    /// All tokens of whitespace with their lengths, shortest first.
    pub spaces: Vec<(u32, usize)>,
    /// The trie of the tails: what tokens hold after closing a string. Its ids number the tails.
    pub tails: NodeId,
    /// The trie of those that [`goes_past_member`] picks, with the same ids.
    pub tails_past_member: NodeId,
    pub tail_of: FxHashMap<u32, u32>,
    pub tail_reach: Vec<u8>,
    pub slices: Slices,
    /// The splits of a string without constraints. Most masks need one, so they are outside the cache and its lock.
    free_splits: FxHashMap<NodeId, OnceLock<Arc<Split>>>,
    pub shared_masks: SharedMasks,
    /// The tokens of digits that can go on with a number, and those that can start one other than zero.
    pub more_digits: Digits,
    pub first_digits: Digits,
    /// The most arrays and objects that one token can open.
    pub most_openings: usize,
}

impl Vocabulary {
    /// `tokens[id]` holds the bytes that the token stands for, or `None` for a control token, which is never allowed.
    /// Nor is an empty token, or one of more than 512 bytes. The `end_of_text` tokens are allowed once the value is
    /// complete.
    pub fn new(mut tokens: Vec<Option<Vec<u8>>>, end_of_text: &[u32]) -> Result<Self, VocabularyError> {
        if end_of_text.is_empty() {
            return Err(VocabularyError::NoEndOfText);
        }
        let size = tokens.len();
        for &token in end_of_text {
            *tokens.get_mut(token as usize).ok_or(VocabularyError::EndOfTextOutOfRange { token, size })? = None;
        }
        let tokens = tokens.iter().map(|token| token.as_deref().filter(|bytes| bytes.len() <= MAX_TOKEN_BYTES));
        let tables = Tables::new(&tokens.map(Option::unwrap_or_default).collect::<Vec<_>>(), end_of_text);
        Ok(Self { tables: Arc::new(tables), cache: Arc::new(Cache::new(DEFAULT_CACHE_BYTES)) })
    }

    /// The same tokens with an empty cache of at most `bytes`. The default is 64 MB.
    pub fn with_cache_limit(self, bytes: usize) -> Self {
        Self { cache: Arc::new(Cache::new(bytes)), ..self }
    }

    /// The memory that cached masks take now.
    pub fn cache_bytes(&self) -> usize {
        self.cache.bytes()
    }

    /// The number of tokens, control tokens included.
    pub fn size(&self) -> usize {
        self.tables.offsets.len() - 1
    }

    /// A token's bytes; `None` if it is never part of the text.
    pub fn token(&self, id: u32) -> Option<&[u8]> {
        let &[start, end] = self.tables.offsets.get(id as usize..)?.first_chunk()?;
        (start < end).then(|| &self.tables.bytes[start as usize..end as usize])
    }

    /// Whether a token ends the text.
    pub fn is_end_of_text(&self, id: u32) -> bool {
        self.tables.end_of_text.contains(&id)
    }

    pub(super) fn split(&self, node: NodeId, language: &Language, cursor: Cursor) -> Cow<'_, Arc<Split>> {
        let tables = &*self.tables;
        if let Some(split) = tables.free_split(node, language, cursor) {
            return Cow::Borrowed(split);
        }
        let key = (node, language.outlook(cursor, tables.horizon(node)));
        Cow::Owned(self.cache.get_or_make(key, || Split::new(tables, node, language, cursor)))
    }
}

impl std::fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Vocabulary({} tokens)", self.size())
    }
}

impl Tables {
    /// The length of a set of tails.
    pub fn tail_words(&self) -> usize {
        self.tail_reach.len().div_ceil(32).max(1)
    }

    /// The most bytes that a split below `node` reads.
    fn horizon(&self, node: NodeId) -> u32 {
        self.tries.node(if self.slices.is_rest(node) { self.all } else { node }).height.into()
    }

    /// The split below `node`, if no token there can meet a constraint of the string.
    pub fn free_split(&self, node: NodeId, language: &Language, cursor: Cursor) -> Option<&Arc<Split>> {
        if !language.is_free(cursor, self.horizon(node)) {
            return None;
        }
        Some(self.free_splits.get(&node)?.get_or_init(|| Arc::new(Split::new(self, node, language, cursor))))
    }

    fn new(tokens: &[&[u8]], end_of_text: &[u32]) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let words = tokens.len().div_ceil(32);
        let mut sorted: Vec<(&[u8], u32)> =
            tokens.iter().copied().zip(0..).filter(|entry| !entry.0.is_empty()).collect();
        sorted.sort_unstable();

        let (mut spaces, mut trimmed, mut longest_lead) = (Vec::new(), Vec::new(), 0);
        let (mut in_string, mut tail_ids, mut tail_of) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
        for &(bytes, id) in &sorted {
            let lead = bytes.iter().take_while(|&&byte| is_space(byte)).count();
            if lead == bytes.len() {
                spaces.push((id, lead));
            } else if could_follow_gap(bytes, None) {
                trimmed.push((&bytes[lead..], id));
                longest_lead = longest_lead.max(lead);
                // A token may hold a whole string, and then it has a tail too.
                if let [b'"', string @ ..] = &bytes[lead..]
                    && let Some(end) = string_end(string)
                {
                    let next_id = tail_ids.len() as u32;
                    tail_ids.entry(&string[end + 1..]).or_insert(next_id);
                }
            }
            let (inside, tail) =
                string_end(bytes).map_or((bytes, None), |end| (&bytes[..end], Some(&bytes[end + 1..])));
            if inside.iter().all(|&byte| byte >= b' ') && tail.is_none_or(|tail| could_follow_gap(tail, Some(true))) {
                in_string.push((bytes, id));
                let next_id = tail_ids.len() as u32;
                tail_of.extend(tail.map(|tail| (id, *tail_ids.entry(tail).or_insert(next_id))));
            }
        }
        spaces.sort_by_key(|space| space.1);
        let mut short_spaces = vec![0; words];
        spaces.iter().filter(|space| space.1 <= SHORT_SPACE).for_each(|space| bitmask::set(&mut short_spaces, space.0));
        trimmed.sort_unstable();
        let mut tails: Vec<(&[u8], u32)> = tail_ids.into_iter().collect();
        tails.sort_unstable();
        let mut tail_reach = vec![0; tails.len()];
        tails.iter().for_each(|&(tail, id)| tail_reach[id as usize] = reach(tail));
        let openings = |entry: &(&[u8], u32)| entry.0.iter().filter(|byte| matches!(byte, b'[' | b'{')).count();
        let most_openings = trimmed.iter().chain(&tails).map(openings).max().unwrap_or(0);

        let mut tries = Tries::default();
        let past_member: Vec<_> = tails.iter().copied().filter(|tail| goes_past_member(tail.0)).collect();
        let (all, trimmed, tails) = (tries.add(&sorted), tries.add(&trimmed), tries.add(&tails));
        let slices = Slices::new(in_string.into_iter(), words, &mut tries);
        let free_splits = tries.after_quotes().chain([slices.rest]).map(|node| (node, OnceLock::new())).collect();
        let more_digits = Digits::new(&tries, all, b'0'..=b'9', &short_spaces);
        let first_digits = Digits::new(&tries, trimmed, b'1'..=b'9', &short_spaces);
        let ends = tokens.iter().scan(0, |end, token| {
            *end += token.len() as u32;
            Some(*end)
        });
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            bytes: tokens.concat(),
            offsets: std::iter::once(0).chain(ends).collect(),
            end_of_text: end_of_text.to_vec(),
            words,
            all,
            trimmed,
            longest_lead,
            short_spaces,
            spaces,
            tails,
            tails_past_member: tries.add(&past_member),
            tail_of,
            tail_reach,
            slices,
            free_splits,
            shared_masks: SharedMasks::new(),
            more_digits,
            first_digits,
            most_openings,
            tries,
        }
    }
}
