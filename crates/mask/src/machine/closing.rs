//! A short way to finish the text, found by running the machine along its cheapest choices.

use super::{Choice, Head, Machine, OPENERS, Thread, Threads};
use crate::algebra::WORDS;
use crate::program::{Cost, add};

impl Machine<'_> {
    /// Bytes that complete `thread` to a valid instance, unless that takes more than `limit` of them.
    pub fn closing(self, thread: &Thread, limit: usize) -> Option<Vec<u8>> {
        let (mut thread, mut bytes) = (thread.clone(), Vec::new());
        while !Self::is_complete(std::slice::from_ref(&thread)) {
            if bytes.len() >= limit {
                return None;
            }
            thread = match &thread.head {
                Head::Text(text) => {
                    let closed =
                        text.cursor.is_between_chars().then(|| self.take(&thread, b"\"", &mut bytes)).flatten();
                    closed.or_else(|| self.take(&thread, &[text.language.best_byte(text.cursor)?], &mut bytes))?
                }
                Head::Choice(choice) => {
                    let (_, index, rest) = self.cheapest_completion(&thread, choice)?;
                    bytes.extend_from_slice(rest);
                    let mut next = Threads::new();
                    self.finish(&thread.below, choice.value(index), &mut |thread| next.push(thread));
                    next.into_iter().min_by_key(|thread| self.estimate(thread))?
                }
                Head::Word { word, read } => {
                    self.take(&thread, &[WORDS[usize::from(*word)][usize::from(*read)]], &mut bytes)?
                }
                Head::Number { range, prefix } => match prefix.closing(range).first() {
                    Some(&byte) => self.take(&thread, &[byte], &mut bytes)?,
                    None => [&b"]}"[..], b","].iter().find_map(|options| self.take(&thread, options, &mut bytes))?,
                },
                _ => [&b"]}:"[..], b",", OPENERS, b" "]
                    .iter()
                    .find_map(|options| self.take(&thread, options, &mut bytes))?,
            };
        }
        Some(bytes)
    }

    /// Steps by whichever of `options` leads to the cheapest thread, and notes that byte.
    fn take(self, thread: &Thread, options: &[u8], bytes: &mut Vec<u8>) -> Option<Thread> {
        let mut best: Option<(Cost, u8, Thread)> = None;
        for &byte in options {
            self.step(thread, byte, &mut |next| {
                let cost = self.estimate(&next);
                if best.as_ref().is_none_or(|best| cost < best.0) {
                    best = Some((cost, byte, next));
                }
            });
        }
        let (_, byte, next) = best?;
        bytes.push(byte);
        Some(next)
    }

    /// The best way to end `choice`: what the waiting container then needs, the literal's index, and its bytes.
    fn cheapest_completion<'a>(self, thread: &Thread, choice: &'a Choice) -> Option<(Cost, usize, &'a [u8])> {
        let allowed = choice.literals.completions(choice.span).filter(|(index, _)| !choice.barred.get(*index));
        let is_key = |parent: &Thread| matches!(&parent.head, Head::Object(members) if members.is_in_declared_key());
        if thread.waiting().iter().any(is_key) {
            let costed = allowed.map(|(index, rest)| (self.waiting_cost(thread, index), index, rest));
            return costed.min_by_key(|&(cost, _, rest)| (cost, rest.len()));
        }
        // An enum may have thousands of members, and the container does not mind which it gets.
        let (index, rest) = allowed.min_by_key(|(_, rest)| rest.len())?;
        Some((self.waiting_cost(thread, index), index, rest))
    }

    /// What the waiting container needs besides, if the string under way is the literal at `index`.
    fn waiting_cost(self, thread: &Thread, index: usize) -> Cost {
        let cost = |parent: &Thread| match &parent.head {
            Head::Object(members) => self.key_cost(members, index).unwrap_or(0),
            Head::Array(items) => self.array_rest_cost(items),
            _ => 0,
        };
        thread.waiting().iter().map(cost).min().unwrap_or(0)
    }

    /// Ranks threads at one place in the text. It is exact for a fresh container, which is what ends recursion.
    pub fn estimate(self, thread: &Thread) -> Cost {
        let own = match &thread.head {
            Head::Start | Head::Done => 0,
            Head::Word { word, .. } => WORDS[usize::from(*word)].len() as Cost,
            Head::Number { range, prefix } => prefix.closing(range).len() as Cost + 1,
            Head::Text(text) => text.language.closing_bytes().0 + 1,
            Head::Choice(choice) => {
                let cheapest = self.cheapest_completion(thread, choice);
                return cheapest.map_or(0, |(waiting, _, rest)| add(waiting, rest.len() as Cost + 1, 1));
            }
            Head::Array(items) => add(2, self.array_rest_cost(items), 1),
            Head::Object(members) => self.object_cost(members),
        };
        add(own, self.waiting_cost(thread, 0), 1)
    }
}
