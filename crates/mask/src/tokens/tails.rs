//! Which tails may follow a string. A tail is what a token holds after the closing quote, and a set of them is a few
//! words of bits.

use smallvec::smallvec;

use super::bitmask;
use super::vocabulary::Vocabulary;
use super::walk::Walk;
use crate::machine::{Machine, Scalar, Text, Thread};
use crate::program::{KeyTails, Tails};

/// Whether a tail that follows a key may depend on more than the key's value and on whether another member may come.
pub(super) fn goes_past_member(tail: &[u8]) -> bool {
    let past_comma = tail.splitn(2, |&byte| byte == b',').nth(1).unwrap_or_default();
    tail.trim_ascii_start().starts_with(b":")
        && (tail.contains(&b'}') || !matches!(past_comma.trim_ascii_start(), b"" | b"\""))
}

/// The tails after a string of a language: a set for each waiting container if the text matters to it, and otherwise
/// one for all.
pub(super) fn after_text(machine: Machine, vocabulary: &Vocabulary, thread: &Thread, text: &Text) -> Tails {
    let width = vocabulary.tables.tail_words();
    let groups = if text.kept.is_some() { thread.waiting().len() } else { 1 };
    let mut tails: Tails = smallvec![0; groups * width];
    for (group, found) in tails.chunks_mut(width).enumerate() {
        let add = &mut |next| add_after(machine, vocabulary, &next, found);
        match text.kept {
            Some(_) => machine.resume(&thread.waiting()[group], Scalar::UNSEEN_TEXT, add),
            None => machine.finish(&thread.below, Scalar::UNSEEN_TEXT, add),
        }
    }
    tails
}

/// Adds the tails that `thread` survives. It has just read a closing quote.
pub(super) fn add_after(machine: Machine, vocabulary: &Vocabulary, thread: &Thread, found: &mut [u32]) {
    let tables = &*vocabulary.tables;
    let walk = |root, found: &mut [u32]| Walk::new(machine, vocabulary, found).visit(root, thread);
    let Some(remembered) = machine.key_tails(thread) else { return walk(tables.tails, found) };
    let reader = (tables.id, machine.whitespace, machine.key_order);
    let known = remembered.get_or_init(|| {
        let mut tails: Tails = smallvec![0; found.len()];
        walk(tables.tails, &mut tails);
        tables.tries.all_ids(tables.tails_past_member).iter().for_each(|&tail| bitmask::clear(&mut tails, tail));
        KeyTails { reader, tails }
    });
    if known.reader != reader {
        return walk(tables.tails, found);
    }
    bitmask::add(found, &known.tails);
    walk(tables.tails_past_member, found);
}
