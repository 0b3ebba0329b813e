//! A known way to finish the text. Finding one costs more than the rest of a step, so later positions inherit it.

use std::sync::Arc;

use crate::machine::{Head, Thread};

#[derive(Clone)]
pub(crate) struct Closing {
    bytes: Arc<[u8]>,
    /// How many of them have been written.
    written: usize,
    /// What the string or number under way may need besides, once it has strayed from `bytes`.
    slack: Option<usize>,
}

impl Closing {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), written: 0, slack: None }
    }

    /// The bytes that finish the text, unless only their number is known.
    pub fn exact(&self) -> Option<&[u8]> {
        self.slack.is_none().then(|| &self.bytes[self.written..])
    }

    pub fn most_bytes(&self) -> usize {
        (self.bytes.len() - self.written).saturating_add(self.slack.unwrap_or(0))
    }

    /// The closing once `token` has led from `before` to `after`, if it takes no search. No string or number needs
    /// more than `longest_ending` bytes.
    pub fn after(&self, token: &[u8], before: &[Thread], after: &[Thread], longest_ending: usize) -> Option<Self> {
        if self.exact().is_some_and(|rest| rest.starts_with(token)) {
            return Some(Self { written: self.written + token.len(), ..self.clone() });
        }
        let ([before], [after]) = (before, after) else { return None };
        // What follows a string that must differ from others depends on that string.
        let is_free_scalar = |head: &Head| match head {
            Head::Text(text) => text.kept.is_none(),
            other => matches!(other, Head::Number { .. }),
        };
        if before == after {
            Some(self.clone())
        } else if before.below == after.below && is_free_scalar(&before.head) && is_free_scalar(&after.head) {
            Some(Self { slack: Some(longest_ending), ..self.clone() })
        } else {
            None
        }
    }
}
