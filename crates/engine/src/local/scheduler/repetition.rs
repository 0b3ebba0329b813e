//! Telling a repetition loop from an answer that repeats because its document does.

use std::hash::Hash;

/// The longest loop that is noticed, in tokens.
const LONGEST_PERIOD: usize = 256;
/// Up to this period, what repeats may be a single value of a list.
const VALUE_PERIOD: usize = 8;
/// A loop goes round this much more often than the document repeats anything,
const ROUNDS: usize = 6;
/// and for at least this many tokens.
const TOKENS: usize = 96;

/// Watches an answer for a stretch that repeats exactly.
pub struct Repetition {
    /// For each period, how many of the last tokens equal the one a period before.
    streaks: [u32; LONGEST_PERIOD],
    /// How often the document holds its most frequent row, and its most frequent word.
    rows: usize,
    words: usize,
}

impl Repetition {
    pub fn new<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Self {
        let rows = texts.clone().flat_map(|text| text.split(['\n', '}'])).map(str::trim).filter(|row| !row.is_empty());
        // Rows that differ only in a running number or a time may give identical answers.
        let without_numbers = |row: &str| match row.contains(char::is_alphabetic) {
            true => row.chars().filter(|c| c.is_alphabetic()).collect(),
            false => row.to_owned(),
        };
        let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).filter(|word| !word.is_empty());
        Self {
            streaks: [0; LONGEST_PERIOD],
            rows: most_frequent(rows.map(without_numbers)),
            words: most_frequent(words),
        }
    }

    /// Takes the answer after each new token.
    pub fn is_looping(&mut self, answer: &[u32]) -> bool {
        let Some((last, earlier)) = answer.split_last() else { return false };
        let (mut looping, mut longest) = (false, 0);
        for ((streak, before), period) in self.streaks.iter_mut().zip(earlier.iter().rev()).zip(1..) {
            *streak = if before == last { *streak + 1 } else { 0 };
            let expected = if period <= VALUE_PERIOD { self.rows.max(self.words) } else { self.rows };
            // A stretch repeats at each multiple of its period too, and is judged by the shortest.
            let stretch = *streak as usize + period;
            looping |= stretch > longest && stretch >= TOKENS.max(period * (ROUNDS + expected));
            longest = longest.max(stretch);
        }
        looping
    }
}

fn most_frequent<T: Eq + Hash>(items: impl Iterator<Item = T>) -> usize {
    let mut counts = std::collections::HashMap::<T, usize>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_values().max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of rounds after which a run of identical rows counts as a loop.
    fn stopped_after(period: u32, document: &str) -> Option<usize> {
        let answer: Vec<u32> = (0..period).cycle().take(2000).collect();
        let mut repetition = Repetition::new([document].into_iter());
        (1..answer.len()).find(|&end| repetition.is_looping(&answer[..end])).map(|end| end / period as usize)
    }

    #[test]
    fn stops_loops_but_not_what_the_document_repeats() {
        assert_eq!(stopped_after(1, "Tea 2.00"), Some(96));
        assert_eq!(stopped_after(20, "Tea 2.00\n\n\nCake 3.00"), Some(7));
        let numbered: String = (1..=30).map(|row| format!("{row} Tea 2.00\n")).collect();
        assert_eq!(stopped_after(20, &numbered), Some(36));
        assert_eq!(stopped_after(3, &"0, ".repeat(50)), Some(56));
        assert_eq!(stopped_after(1000, "Tea"), None);
    }
}
