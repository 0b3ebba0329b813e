//! The tokens that must come next, which a decoder can feed in one step without sampling.

use super::trie::NodeId;
use super::vocabulary::Vocabulary;
use crate::machine::{Head, Machine, Thread, Threads};

/// How many earlier tokens the tokenizer gets to see.
pub(crate) const CONTEXT_TOKENS: usize = 4;
const MAX_FORCED_BYTES: usize = 4096;

/// `context` gives the end of the text so far.
pub(crate) fn forced_tokens(
    machine: Machine,
    vocabulary: &Vocabulary,
    threads: &[Thread],
    context: impl FnOnce() -> Vec<u8>,
    mut tokenize: impl FnMut(&str) -> Vec<u32>,
) -> Vec<u32> {
    if has_free_character(threads) {
        return Vec::new();
    }
    let (bytes, after) = forced_bytes(machine, threads);
    let Some(text) = bytes.utf8_chunks().next().map(|chunk| chunk.valid()).filter(|text| !text.is_empty()) else {
        return Vec::new();
    };
    // A token is held back if a longer one in its place could reach past the forced text.
    let tables = &*vocabulary.tables;
    let is_spanned = |start: usize| {
        let node = bytes[start..].iter().try_fold(tables.all, |node, &byte| tables.tries.child(node, byte));
        node.is_some_and(|node| has_longer_token(machine, vocabulary, node, &after))
    };
    if is_spanned(0) {
        return Vec::new();
    }
    let context = context();
    let context =
        context.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty()).map_or("", |chunk| chunk.valid());
    // If the tokenizer joins the context to the forced text, a line end keeps the two apart.
    let mut attempts = [context, "\n", ""].into_iter().map(|before| tokenize(&format!("{before}{text}")));
    let Some(mut tokens) = attempts.find_map(|tokens| spelling_end(vocabulary, tokens, text.as_bytes())) else {
        return Vec::new();
    };
    let mut start = 0;
    let spanned = tokens.iter().position(|&token| {
        let is_held_back = start > 0 && is_spanned(start);
        start += vocabulary.token(token).map_or(0, <[u8]>::len);
        is_held_back
    });
    tokens.truncate(spanned.unwrap_or(tokens.len()));
    tokens
}

/// Even a character that a pattern fixes may be written raw or escaped.
fn has_free_character(threads: &[Thread]) -> bool {
    threads.iter().any(|thread| matches!(&thread.head, Head::Text(text) if text.can_grow()))
}

fn forced_bytes(machine: Machine, threads: &[Thread]) -> (Vec<u8>, Threads) {
    let (mut bytes, mut threads) = (Vec::new(), threads.iter().cloned().collect::<Threads>());
    while bytes.len() < MAX_FORCED_BYTES && !has_free_character(&threads) && !Machine::is_complete(&threads) {
        let mut allowed = machine
            .worth_trying(&threads)
            .filter(|&byte| threads.iter().any(|thread| machine.survives(thread, &[byte])));
        let (Some(only), None) = (allowed.next(), allowed.next()) else { break };
        bytes.push(only);
        threads = machine.feed(&threads, &[only]);
    }
    (bytes, threads)
}

/// The last of `tokens`, if they spell exactly `text`. Counting from the end skips any prefix that the tokenizer adds.
fn spelling_end(vocabulary: &Vocabulary, mut tokens: Vec<u32>, mut text: &[u8]) -> Option<Vec<u32>> {
    let mut first = tokens.len();
    while !text.is_empty() {
        first = first.checked_sub(1)?;
        text = text.strip_suffix(vocabulary.token(tokens[first])?)?;
    }
    Some(tokens.split_off(first))
}

fn has_longer_token(machine: Machine, vocabulary: &Vocabulary, node: NodeId, threads: &[Thread]) -> bool {
    let tries = &vocabulary.tables.tries;
    let mut worth_trying = machine.worth_trying(threads).peekable();
    tries.children(node).any(|child| {
        let byte = tries.node(child).byte;
        while worth_trying.next_if(|&other| other < byte).is_some() {}
        if worth_trying.peek() != Some(&byte) {
            return false;
        }
        let next = machine.feed(threads, &[byte]);
        !next.is_empty() && (!tries.own_ids(child).is_empty() || has_longer_token(machine, vocabulary, child, &next))
    })
}
