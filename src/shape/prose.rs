//! What the text around a value says about it.

use super::syntax::Parser;

/// It closes a block of thinking for one family of models, and the answer for others.
pub(super) const END_OF_TURN: &str = "<|end|>";
/// How far past a value its own broken remains may reach.
const LOOK_AHEAD: usize = 256;
pub(super) const THINKING: [(&str, &str); 9] = [
    ("<THINK>", "</THINK>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", END_OF_TURN),
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
];

/// The text after any thinking block.
pub(crate) fn without_thinking(text: &str) -> &str {
    let opened = THINKING.iter().filter(|(opener, closer)| *closer != END_OF_TURN || text.contains(opener));
    let end = opened.filter_map(|(_, closer)| Some(text.rfind(closer)? + closer.len())).max();
    &text[end.unwrap_or(0)..]
}

/// The length of the comment that `rest` starts with, unless its slashes are part of a URL or a path.
pub(super) fn comment_length(before: &str, rest: &str) -> Option<usize> {
    match rest.get(..2) {
        _ if before.ends_with(|c: char| !c.is_whitespace()) => None,
        Some("//") => Some(rest.find('\n').unwrap_or(rest.len())),
        Some("/*") => Some(rest.find("*/").map_or(rest.len(), |length| length + 2)),
        _ => None,
    }
}

/// Whether words follow on the same line.
pub(super) fn runs_on(after: &str) -> bool {
    near(after)
        .lines()
        .next()
        .is_some_and(|line| line.trim_start_matches([' ', '.', ',', ';']).starts_with(char::is_alphabetic))
}

/// Whether the prose after an answer corrects it.
pub(super) fn takes_back(after: &str) -> bool {
    const OPENINGS: [&str; 6] = ["wait", "no, wait", "correction", "actually", "oops", "sorry, i meant"];
    after.lines().any(|line| {
        let line = line.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        OPENINGS
            .iter()
            .any(|opening| line.strip_prefix(opening).is_some_and(|rest| rest.starts_with([',', ':', '!', '.'])))
    })
}

/// Whether a broken value leaves something out with `...`.
pub(super) fn has_ellipsis(text: &str) -> bool {
    text.split(',').skip(1).any(|item| ["...", "…"].iter().any(|dots| item.trim_start().starts_with(dots)))
}

/// Whether the text around a value shows it to be part of a larger, broken one.
pub(super) fn is_fragment(before: &str, after: &str) -> bool {
    let after = near(after).trim_start();
    let follows_key = before.trim_end().strip_suffix(':').is_some_and(|key| key.trim_end().ends_with(['"', '\'']));
    let next = after.strip_prefix(',').map(str::trim_start);
    let remains = after.split(['{', '`', '<']).next().unwrap_or("");
    let closes_a_member = remains.split_once('}').is_some_and(|(inside, _)| {
        inside
            .split_once(':')
            .is_some_and(|(key, _)| key.ends_with(|c: char| c.is_alphanumeric() || c == '"') && !key.contains("//"))
    });
    (follows_key && after.starts_with([',', '}']))
        || closes_a_member
        || Parser::new(next.unwrap_or(after), 0).starts_member(next.is_some())
        || next.is_some_and(|next| next.starts_with(|c: char| c == '"' || c.is_ascii_digit()))
}

fn near(after: &str) -> &str {
    &after[..after.floor_char_boundary(LOOK_AHEAD)]
}

/// Where a broken value ends, and whether its writer finished it with its last bracket or a fence.
pub(super) fn extent(text: &str, start: usize) -> (usize, bool) {
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    for (offset, c) in text[start..].char_indices() {
        let rest = &text[start + offset..];
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            '<' | '[' if THINKING.iter().any(|(_, closer)| rest.starts_with(closer)) => return (start + offset, false),
            '\n' if rest.starts_with("\n```") => return (start + offset, true),
            '{' | '[' if !in_string => depth += 1,
            '}' | ']' if !in_string && depth == 1 => return (start + offset + 1, true),
            '}' | ']' if !in_string => depth -= 1,
            _ => {}
        }
    }
    // A stray quote hides the last bracket from the count.
    let closer = if text[start..].starts_with('{') { '}' } else { ']' };
    let count = |bracket| text[start..].matches(bracket).count();
    (text.len(), text.trim_end().ends_with(closer) && count('{') + count('[') == count('}') + count(']'))
}
