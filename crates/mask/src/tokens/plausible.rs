//! Which tokens could occur in JSON at all. Most cannot start between lexemes, and leaving them out keeps walks short.

use crate::algebra::WORDS;
use crate::machine::is_space;
use crate::number::Prefix;

/// The length of the string's inside at the start of `bytes`, up to its closing quote; `None` if it does not close.
pub(super) fn string_end(bytes: &[u8]) -> Option<usize> {
    let mut escaped = false;
    bytes.iter().position(|&byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })
}

/// False only if no JSON text goes on with `bytes` from between two lexemes. `after_value` says whether a value or a
/// key has just ended, if that is known.
pub(super) fn could_follow_gap(mut bytes: &[u8], mut after_value: Option<bool>) -> bool {
    while let [first, rest @ ..] = bytes {
        let (length, needs_value_before, ends_value) = match first {
            _ if is_space(*first) => {
                bytes = rest;
                continue;
            }
            b',' | b':' => (1, Some(true), false),
            b']' | b'}' => (1, None, true),
            b'[' | b'{' => (1, Some(false), false),
            b'"' => (string_end(rest).map_or(bytes.len(), |inside| inside + 2), Some(false), true),
            b'-' | b'0'..=b'9' => {
                (bytes.iter().take_while(|byte| Prefix::BYTES.contains(byte)).count(), Some(false), true)
            }
            _ => match WORDS.iter().find(|word| word.starts_with(bytes) || bytes.starts_with(word)) {
                Some(word) => (word.len().min(bytes.len()), Some(false), true),
                None => return false,
            },
        };
        let is_misplaced = after_value.zip(needs_value_before).is_some_and(|(is, needed)| is != needed);
        if is_misplaced || bytes[..length].iter().any(|&byte| byte < b' ') {
            return false;
        }
        (bytes, after_value) = (&bytes[length..], Some(ends_value));
    }
    true
}
