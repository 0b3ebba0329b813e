//! Speculation with no second model: the next tokens are guessed from where the last ones stood before.

use std::ops::Range;

/// The most tokens that one sequence guesses in a step.
pub const MOST_GUESSES: usize = 15;
/// Longer matches count as this long.
const LONGEST_MATCH: usize = 32;
/// Odds are kept for matches of at least each of these lengths.
const LENGTHS: [usize; 7] = [1, 2, 3, 4, 5, 6, 12];
/// Stands between texts, and matches no token.
const SEPARATOR: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// Instructions and examples: right about keys, and wrong about values.
    Prefix,
    Hint,
    Answer,
    Document,
}

#[derive(Clone, Copy)]
pub struct Guess {
    pub token: u32,
    /// The source, the length of the match and the agreement between matches, as an index into [`Odds`].
    kind: usize,
}

/// How often each kind of guess has been right, over all requests.
pub struct Odds([(f32, f32); 4 * LENGTHS.len() * 3]);

impl Odds {
    pub fn new() -> Self {
        const BY_LENGTH: [f32; LENGTHS.len()] = [0.5, 0.7, 0.8, 0.85, 0.9, 0.93, 0.97];
        const BY_AGREEMENT: [f32; 3] = [0.4, 0.97, 1.0];
        const PRIOR_GUESSES: f32 = 4.0;
        Self(std::array::from_fn(|kind| {
            (PRIOR_GUESSES * BY_LENGTH[kind / 3 % LENGTHS.len()] * BY_AGREEMENT[kind % 3], PRIOR_GUESSES)
        }))
    }

    /// Old outcomes fade, so that the odds follow a change of task.
    pub fn record(&mut self, guess: Guess, right: bool) {
        let (hits, tries) = &mut self.0[guess.kind];
        (*hits, *tries) = (*hits * 0.99 + f32::from(right), *tries * 0.99 + 1.0);
    }

    fn of(&self, guess: Guess) -> f32 {
        let (hits, tries) = self.0[guess.kind];
        hits / tries
    }
}

/// The text that a sequence may repeat: the request's hints, its prompt and its answer so far.
pub struct Guesser {
    tokens: Vec<u32>,
    prompt: Range<usize>,
    document_start: usize,
}

impl Guesser {
    pub fn new(hints: impl Iterator<Item = Vec<u32>>, prompt: &[u32], shared: usize, answer_tokens: usize) -> Self {
        // After the prompt's end, a hint is the best match for the answer's first token too.
        let ending = &prompt[prompt.len().saturating_sub(LONGEST_MATCH)..];
        let mut tokens: Vec<u32> = hints.flat_map(|hint| [ending, &hint, &[SEPARATOR]].concat()).collect();
        let start = tokens.len();
        tokens.reserve(prompt.len() + answer_tokens + MOST_GUESSES);
        tokens.extend(prompt);
        Self { prompt: start..tokens.len(), document_start: start + shared, tokens }
    }

    /// Adds guesses at what follows `answer`, as long as the chance that all are right stays above `threshold`.
    /// Returns the guess that fell short, whose outcome still improves the odds.
    pub fn guess(
        &mut self,
        answer: &[u32],
        odds: &Odds,
        threshold: f32,
        limit: usize,
        guesses: &mut Vec<Guess>,
    ) -> Option<Guess> {
        self.tokens.truncate(self.prompt.end);
        self.tokens.extend(answer);
        let mut chance = 1.0;
        loop {
            let guess = self.next()?;
            chance *= odds.of(guess);
            if chance < threshold || guesses.len() >= limit {
                return Some(guess);
            }
            guesses.push(guess);
            self.tokens.push(guess.token);
        }
    }

    /// What followed the longest earlier match of the last tokens.
    fn next(&self) -> Option<Guess> {
        let (&last, earlier) = self.tokens.split_last()?;
        let (mut best, mut token, mut agreement) = ((0, Source::Prefix), SEPARATOR, 0);
        for end in (0..earlier.len()).filter(|&end| earlier[end] == last && self.tokens[end + 1] != SEPARATOR) {
            let pairs = earlier[..=end].iter().rev().zip(self.tokens.iter().rev()).take(LONGEST_MATCH);
            let (found, next) = ((pairs.take_while(|(a, b)| a == b).count(), self.source(end)), self.tokens[end + 1]);
            if found.0 > best.0 {
                agreement = 1;
            } else if found.0 == best.0 && agreement > 0 {
                agreement = if next == token { 2 } else { 0 };
            }
            if found > best {
                (best, token) = (found, next);
            }
        }
        let (length, source) = best;
        let class = LENGTHS.iter().rposition(|&least| length >= least)?;
        Some(Guess { token, kind: (source as usize * LENGTHS.len() + class) * 3 + agreement })
    }

    fn source(&self, index: usize) -> Source {
        match index {
            _ if index < self.prompt.start => Source::Hint,
            _ if index < self.document_start => Source::Prefix,
            _ if index < self.prompt.end => Source::Document,
            _ => Source::Answer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guessed(guesser: &mut Guesser, answer: &[u32]) -> Vec<u32> {
        let mut guesses = Vec::new();
        guesser.guess(answer, &Odds::new(), 0.01, 3, &mut guesses);
        guesses.iter().map(|guess| guess.token).collect()
    }

    #[test]
    fn continues_the_longest_match() {
        let mut guesser = Guesser::new(std::iter::empty(), &[1, 2, 3, 4, 9, 2, 5, 6, 7], 0, 8);
        assert_eq!(guessed(&mut guesser, &[9, 2]), [5, 6, 7]);
        assert_eq!(guessed(&mut guesser, &[1, 2]), [3, 4, 9]);
        assert!(guessed(&mut guesser, &[30]).is_empty());
    }

    #[test]
    fn follows_a_hint_from_the_start_and_where_the_document_parts_from_it() {
        let document = [1, 2, 3, 4, 5, 6, 7, 8, 9];
        let mut guesser = Guesser::new([vec![20, 1, 2, 3, 4, 5, 6, 7, 21]].into_iter(), &document, 0, 8);
        assert_eq!(guessed(&mut guesser, &[]), [20, 1, 2]);
        assert_eq!(guessed(&mut guesser, &[20, 1, 2, 3, 4, 5, 6]), [7, 21]);
    }
}
