//! Telling a repetition loop from text that happens to repeat.

/// The longest loop that is noticed, in tokens.
const LONGEST_PERIOD: usize = 256;
/// A loop goes round at least this often,
const ROUNDS: usize = 6;
/// and for at least this many tokens.
const TOKENS: usize = 96;

/// Watches an answer for a stretch that repeats exactly, and far more often than anything in the document does.
pub struct Repetition {
    /// For each period, how many of the last tokens equal the one a period before.
    streaks: [u32; LONGEST_PERIOD],
}

impl Repetition {
    pub fn new() -> Self {
        Self { streaks: [0; LONGEST_PERIOD] }
    }

    /// Takes the answer after each new token. `rows` says how often the document itself repeats a line.
    pub fn is_looping(&mut self, answer: &[u32], rows: usize) -> bool {
        let Some((last, earlier)) = answer.split_last() else { return false };
        let mut looping = false;
        for ((streak, before), period) in self.streaks.iter_mut().zip(earlier.iter().rev()).zip(1..) {
            *streak = if before == last { *streak + 1 } else { 0 };
            looping |= *streak as usize + period >= TOKENS.max(period * (ROUNDS + rows));
        }
        looping
    }
}

/// How often the most frequent line of a text stands in it. An answer may rightly hold as many identical rows.
pub fn identical_lines(text: &str) -> usize {
    // Without digits, since rows that differ only in a running number or a time may give identical answers.
    let key = |line: &str| line.chars().filter(|c| c.is_alphabetic()).collect::<String>();
    let mut counts = rustc_hash::FxHashMap::<_, usize>::default();
    for line in text.split(['\n', '}']).map(|line| (key(line), line.trim())) {
        let key = if line.0.is_empty() { line.1.to_owned() } else { line.0 };
        *counts.entry(key).or_default() += usize::from(!line.1.is_empty());
    }
    counts.into_values().max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of rows after which a run of identical rows counts as a loop.
    fn stopped_after(row_tokens: u32, document: &str) -> Option<usize> {
        let answer: Vec<u32> = (0..row_tokens).cycle().take(2000).collect();
        let (mut repetition, rows) = (Repetition::new(), identical_lines(document));
        (1..answer.len()).find(|&end| repetition.is_looping(&answer[..end], rows)).map(|end| end / row_tokens as usize)
    }

    #[test]
    fn stops_loops_but_not_the_rows_of_the_document() {
        assert_eq!(stopped_after(1, "Tea 2.00"), Some(96));
        assert_eq!(stopped_after(20, "Tea 2.00\n\n\nCake 3.00"), Some(7));
        let numbered: String = (1..=30).map(|row| format!("{row} Tea 2.00\n")).collect();
        assert_eq!(stopped_after(20, &numbered), Some(36));
        assert_eq!(stopped_after(1000, "Tea"), None);
    }
}
