//! A server's `logprobs`, as scores of the bytes of its answer.

use std::ops::Range;

use serde_json::Value;

use crate::model::TokenScore;

/// Empty unless the tokens spell `text`, since a score on the wrong bytes is worse than none.
pub(super) fn read(choice: &Value, text: &str, keeps_alternatives: bool) -> Vec<TokenScore> {
    let steps = choice["logprobs"]["content"].as_array().map_or(&[][..], Vec::as_slice);
    let pieces: Vec<_> = steps.iter().map(bytes_of).collect();
    // Reasoning may come before the answer, and an end token after it.
    let Some(start) = last_place(&pieces.concat(), text.as_bytes()) else { return Vec::new() };

    let (mut scores, mut end) = (Vec::new(), 0);
    for (step, piece) in steps.iter().zip(&pieces) {
        let within = |offset: usize| offset.saturating_sub(start).min(text.len());
        let bytes = within(end)..within(end + piece.len());
        end += piece.len();
        if bytes.is_empty() {
            continue;
        }
        let Some(log_probability) = log_probability(step) else { return Vec::new() };
        let mut score = TokenScore::new(bytes, log_probability);
        if keeps_alternatives {
            score.alternatives = alternatives(step, piece);
        }
        scores.push(score);
    }
    scores
}

fn alternatives(step: &Value, chosen: &[u8]) -> Vec<(String, f32)> {
    let likeliest = step["top_logprobs"].as_array().into_iter().flatten();
    let others = likeliest.map(|other| (bytes_of(other), other)).filter(|(bytes, _)| bytes != chosen);
    others
        .filter_map(|(bytes, other)| Some((String::from_utf8_lossy(&bytes).into(), log_probability(other)?)))
        .collect()
}

fn log_probability(token: &Value) -> Option<f32> {
    Some((token["logprob"].as_f64()? as f32).clamp(f32::MIN, 0.0))
}

/// A token may be part of a character, which only its `bytes` can show.
fn bytes_of(token: &Value) -> Vec<u8> {
    let listed = token["bytes"].as_array().map(|bytes| bytes.iter().map(|byte| u8::try_from(byte.as_u64()?).ok()));
    listed.and_then(Iterator::collect).unwrap_or_else(|| token["token"].as_str().unwrap_or_default().into())
}

fn last_place(all: &[u8], part: &[u8]) -> Option<usize> {
    /// Room for an end token, such as `<|end_of_text|>`. It also keeps the search linear.
    const LONGEST_TAIL: usize = 64;
    let latest = all.len().checked_sub(part.len())?;
    (latest.saturating_sub(LONGEST_TAIL)..=latest).rev().find(|&start| all[start..].starts_with(part))
}

/// Moves scores from the JSON `sent` to `restored`, which has the same values but for some nulls. The scores of keys
/// and punctuation are dropped.
pub(super) fn carry_over(scores: Vec<TokenScore>, sent: &str, restored: &str) -> Vec<TokenScore> {
    if sent == restored {
        return scores;
    }
    let (mut carried, mut earlier) = (Vec::new(), values(sent).into_iter());
    for to in values(restored) {
        let Some(from) = earlier.find(|from| sent[from.clone()] == restored[to.clone()]) else { return Vec::new() };
        let first = scores.partition_point(|score| score.bytes.end <= from.start);
        for score in scores[first..].iter().take_while(|score| score.bytes.start < from.end) {
            let moved = |offset: usize| offset.clamp(from.start, from.end) - from.start + to.start;
            let mut score = score.clone();
            score.bytes = moved(score.bytes.start)..moved(score.bytes.end);
            carried.push(score);
        }
    }
    carried
}

/// Where valid JSON has its strings, numbers and literals, keys aside.
fn values(json: &str) -> Vec<Range<usize>> {
    let is_separator = |byte: u8| byte.is_ascii_whitespace() || b"{}[],:".contains(&byte);
    let (bytes, mut places, mut at) = (json.as_bytes(), Vec::new(), 0);
    while let Some(&first) = bytes.get(at) {
        let start = at;
        at += 1;
        if first == b':' {
            places.pop();
        } else if first == b'"' {
            while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'"') {
                at += if byte == b'\\' { 2 } else { 1 };
            }
            at = bytes.len().min(at + 1);
            places.push(start..at);
        } else if !is_separator(first) {
            at += bytes[at..].iter().take_while(|&&byte| !is_separator(byte)).count();
            places.push(start..at);
        }
    }
    places
}
