//! A short way to finish the text, found by running the machine along its cheapest choices.

use super::{Head, Machine, OPENERS, Thread};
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
                    let allowed =
                        choice.literals.completions(choice.span).filter(|(index, _)| !choice.barred.get(*index));
                    let (_, rest) =
                        allowed.min_by_key(|&(index, rest)| (self.waiting_cost(&thread, index), rest.len()))?;
                    let (&last, inner) = rest.split_last()?;
                    let span = inner.iter().fold(choice.span, |span, &byte| choice.literals.child(span, byte));
                    bytes.extend_from_slice(inner);
                    let head = Head::Choice(super::Choice { span, ..choice.clone() });
                    self.take(&Thread::new(head, thread.below.clone()), &[last], &mut bytes)?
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
                let allowed = choice.literals.completions(choice.span).filter(|(index, _)| !choice.barred.get(*index));
                let costs =
                    allowed.map(|(index, rest)| add(self.waiting_cost(thread, index), rest.len() as Cost + 1, 1));
                return costs.min().unwrap_or(0);
            }
            Head::Array(items) => add(2, self.array_rest_cost(items), 1),
            Head::Object(members) => self.object_cost(members),
        };
        add(own, self.waiting_cost(thread, 0), 1)
    }
}
