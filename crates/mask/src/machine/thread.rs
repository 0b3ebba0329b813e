//! Threads, and the immutable stack that they share.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::array::Items;
use super::history::Scalar;
use super::object::Members;
use crate::bits::Bits;
use crate::number::{Prefix, Range};
use crate::program::Tails;
use crate::text::{Cursor, Language, Literals, Span, Step};

/// Compares by identity.
pub(crate) struct Shared<T>(pub Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> std::ops::Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub(crate) type Threads = SmallVec<[Thread; 2]>;

/// `None` for the root value.
pub(crate) type Below = Option<Shared<Stack>>;

#[derive(Clone, PartialEq)]
pub(crate) struct Thread {
    pub head: Head,
    pub below: Below,
    /// Bytes of whitespace since the last lexeme.
    pub gap: u8,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Head {
    Start,
    Done,
    Word { word: u8, read: u8 },
    Number { range: Shared<Range>, prefix: Prefix },
    Text(Text),
    Choice(Choice),
    Array(Items),
    Object(Members),
}

/// Inside a string of a regular language.
#[derive(Clone, PartialEq)]
pub(crate) struct Text {
    pub language: Shared<Language>,
    pub cursor: Cursor,
    /// The decoded text, if it must differ from others.
    pub kept: Option<SmallVec<[u8; 24]>>,
}

/// Inside one of a list of strings.
#[derive(Clone, PartialEq)]
pub(crate) struct Choice {
    pub literals: Shared<Literals>,
    pub span: Span,
    pub barred: Bits,
}

/// The containers that wait for the current value. There are several where alternatives agree on that value.
pub(crate) struct Stack {
    pub waiting: SmallVec<[Thread; 1]>,
    /// For the mask's use: what may follow the value. It is the same for each of the value's tokens.
    pub sequels: OnceLock<Tails>,
}

impl Thread {
    pub fn new(head: Head, below: Below) -> Self {
        Self { head, below, gap: 0 }
    }

    /// A stack with `head` on top of `below`.
    pub(super) fn pushed(head: Head, below: &Below) -> Below {
        Some(Shared(Arc::new(Stack { waiting: [Self::new(head, below.clone())].into(), sequels: OnceLock::new() })))
    }

    pub fn waiting(&self) -> &[Self] {
        self.below.as_ref().map_or(&[], |stack| &stack.waiting)
    }
}

impl Text {
    pub fn can_grow(&self) -> bool {
        self.language.can_grow(self.cursor)
    }

    pub fn move_to(&mut self, cursor: Cursor, character: Option<char>) {
        self.cursor = cursor;
        if let (Some(kept), Some(character)) = (&mut self.kept, character) {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| kept.push(byte));
        }
    }
}

impl Choice {
    pub fn value(&self, index: usize) -> Scalar<'_> {
        Scalar::Literal(index, &self.literals.values()[index])
    }

    /// The value that a quote would finish.
    pub fn spelled(&self) -> Option<usize> {
        let closed = self.literals.child(self.span, b'"');
        self.literals.finished(closed).filter(|&index| !self.barred.get(index))
    }

    pub fn is_live(&self, span: Span) -> bool {
        self.literals.completions(span).any(|(index, _)| !self.barred.get(index))
    }
}

impl Drop for Stack {
    /// Unlinks in a loop: the text may nest more deeply than the call stack can.
    fn drop(&mut self) {
        let mut orphans = SmallVec::<[Arc<Self>; 2]>::new();
        let release = |stack: &mut Self, orphans: &mut SmallVec<_>| {
            orphans.extend(stack.waiting.iter_mut().filter_map(|thread| Some(thread.below.take()?.0)));
        };
        if self
            .waiting
            .iter()
            .all(|thread| thread.below.as_ref().is_none_or(|below| Arc::strong_count(&below.0) > self.waiting.len()))
        {
            return;
        }
        release(self, &mut orphans);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut stack) = Arc::into_inner(orphan) {
                release(&mut stack, &mut orphans);
            }
        }
    }
}

impl Head {
    /// Whether it is between two lexemes.
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Start | Self::Done | Self::Array(_) | Self::Object(_))
    }

    /// The cursor of a string, if nothing else is remembered of its text.
    pub(super) fn place_in_string(&self) -> Option<Cursor> {
        if let Self::Text(Text { cursor, kept: None, .. }) = self { Some(*cursor) } else { None }
    }

    /// Takes bytes that hold no quote into the string under way, if they fit.
    pub(super) fn extend_string(&mut self, bytes: &[u8]) -> bool {
        match self {
            Self::Text(text) => bytes.iter().all(|&byte| {
                let Step::Inside(cursor, character) = text.language.step(text.cursor, byte) else { return false };
                text.move_to(cursor, character);
                true
            }),
            Self::Choice(choice) => {
                choice.span = choice.literals.descendant(choice.span, bytes);
                choice.is_live(choice.span)
            }
            _ => false,
        }
    }

    /// Equal for equal heads, and seldom otherwise.
    fn sort_key(&self) -> usize {
        match self {
            Self::Start | Self::Done | Self::Word { .. } => 0,
            Self::Number { range, .. } => Arc::as_ptr(&range.0).addr(),
            Self::Text(text) => Arc::as_ptr(&text.language.0).addr(),
            Self::Choice(choice) => Arc::as_ptr(&choice.literals.0).addr(),
            Self::Array(items) => items.array as usize,
            Self::Object(members) => members.object as usize,
        }
    }
}

/// Joins the threads that differ only in what is below them. This keeps nested alternatives from multiplying.
pub(super) fn merge(threads: &mut Threads) {
    let differ = |pair: &[Thread]| pair[0].head.sort_key() != pair[1].head.sort_key();
    if threads.len() <= 2 && threads.windows(2).all(differ) {
        return;
    }
    let mut order: SmallVec<[(usize, usize); 16]> =
        threads.iter().map(|thread| thread.head.sort_key()).zip(0..).collect();
    order.sort_unstable();
    let mut joined = Bits::default();
    for run in order.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1) {
        for (position, &(_, first)) in run.iter().enumerate() {
            if joined.get(first) {
                continue;
            }
            let twins =
                run[position..].iter().map(|entry| entry.1).filter(|&other| threads[other].head == threads[first].head);
            let mut stacks = Vec::<&Shared<Stack>>::new();
            for twin in twins {
                stacks.extend(threads[twin].below.as_ref().filter(|stack| !stacks.contains(stack)));
                if twin != first {
                    joined.set(twin);
                }
            }
            if stacks.len() > 1 {
                let waiting = stacks.into_iter().flat_map(|stack| stack.waiting.iter().cloned()).collect();
                threads[first].below = Some(Shared(Arc::new(Stack { waiting, sequels: OnceLock::new() })));
            }
        }
    }
    let mut index = 0..;
    threads.retain(|_| index.next().is_some_and(|index| !joined.get(index)));
}
