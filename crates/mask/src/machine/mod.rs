//! A pushdown machine over bytes.
//!
//! A thread is one reading of the text so far. Every thread can be completed to a valid instance, so a byte is legal
//! exactly when some thread survives it.

mod array;
mod closing;
mod history;
mod object;
mod thread;

use std::sync::Arc;

pub(super) use history::Scalar;
use smallvec::SmallVec;
pub(super) use thread::{Below, Choice, Head, Shared, Text, Thread, Threads};

use super::algebra::{NodeId, Scalars, WORDS};
use super::bits::{Bits, ByteSet, byte_set};
use super::number::Prefix;
use super::program::Program;
use super::text::{Cursor, Span, Step};

/// The most whitespace between two lexemes. Without a cap a model could fill its budget with it.
pub(super) const MAX_GAP: u8 = 96;

/// The whitespace allowed between lexemes. One space may always come before the value, as SentencePiece writes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Whitespace {
    /// Any, up to 96 bytes in a row.
    #[default]
    Flexible,
    /// One space after each comma and colon: `{"a": 1, "b": [1, 2]}`. Keys are then forced whole.
    Spaced,
    /// None: `{"a":1,"b":[1,2]}`.
    Compact,
}

/// The order in which an object's keys may come. No key ever comes twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyOrder {
    /// No key before a required one that the schema lists earlier, so that a field for reasoning can come first.
    #[default]
    AsDeclared,
    /// Any. Fewer tokens are forced then.
    Any,
}

pub(super) const SPACES: u128 = byte_set(b" \n\r\t");

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

/// The bytes that can start a value or a key.
const OPENERS: &[u8] = b"\"0123456789-ntf[{";

/// Receives the threads that survive a byte.
pub(super) type Emit<'a> = &'a mut dyn FnMut(Thread);

#[derive(Clone, Copy)]
pub(super) struct Machine<'a> {
    pub program: &'a Program,
    pub whitespace: Whitespace,
    pub key_order: KeyOrder,
}

impl Machine<'_> {
    pub fn start() -> Threads {
        smallvec::smallvec![Thread::new(Head::Start, None)]
    }

    /// The threads after `bytes`; none if the bytes are not allowed.
    pub fn feed(self, threads: &[Thread], bytes: &[u8]) -> Threads {
        let mut threads = threads.iter().cloned().collect();
        self.feed_in_place(&mut threads, bytes);
        threads
    }

    /// Returns false only if the threads are as they were.
    pub fn feed_in_place(self, threads: &mut Threads, mut bytes: &[u8]) -> bool {
        let mut has_changed = false;
        while let Some((&byte, rest)) = bytes.split_first() {
            // Only a quote can end a string, so until one comes the threads stay what they are.
            if byte != b'"' && threads.iter().all(|thread| matches!(thread.head, Head::Text(_) | Head::Choice(_))) {
                let inside;
                (inside, bytes) = bytes.split_at(bytes.iter().take_while(|&&byte| byte != b'"').count());
                threads.retain(|thread| {
                    let before = thread.head.place_in_string();
                    let survives = thread.head.extend_string(inside);
                    has_changed |= !survives || before.is_none() || before != thread.head.place_in_string();
                    survives
                });
                continue;
            }
            (bytes, has_changed) = (rest, true);
            if let [thread] = &mut threads[..]
                && is_space(byte)
                && thread.head.is_gap()
                && self.allows_space(thread, byte)
            {
                thread.gap += 1;
                continue;
            }
            if threads.len() == 1
                && let Some(only) = threads.pop()
            {
                self.step_all(&[only], byte, threads);
            } else {
                self.step_all(&std::mem::take(threads), byte, threads);
            }
        }
        has_changed
    }

    /// Puts the threads that survive `byte` into the empty list `next`.
    pub fn step_all(self, threads: &[Thread], byte: u8, next: &mut Threads) {
        for thread in threads {
            self.step(thread, byte, &mut |thread| next.push(thread));
        }
        if next.len() > 1 {
            thread::merge(next);
        }
    }

    pub fn is_complete(threads: &[Thread]) -> bool {
        threads.iter().any(|thread| match &thread.head {
            Head::Done => true,
            Head::Number { range, prefix } => thread.below.is_none() && prefix.value(range).is_some(),
            _ => false,
        })
    }

    pub fn step(self, thread: &Thread, byte: u8, emit: Emit) {
        let below = &thread.below;
        match &thread.head {
            Head::Text(text) => match text.language.step(text.cursor, byte) {
                Step::Inside(cursor, character) => {
                    let mut text = text.clone();
                    text.move_to(cursor, character);
                    emit(Thread::new(Head::Text(text), below.clone()));
                }
                Step::Closed => self.finish(below, Scalar::Text(text.kept.as_deref().unwrap_or_default()), emit),
                Step::Rejected => {}
            },
            Head::Choice(choice) => self.choose(choice, choice.literals.child(choice.span, byte), below, emit),
            &Head::Word { word, read } => match &WORDS[usize::from(word)][read.into()..] {
                [last] if *last == byte => self.finish(below, Scalar::Word(word), emit),
                [next, ..] if *next == byte => emit(Thread::new(Head::Word { word, read: read + 1 }, below.clone())),
                _ => {}
            },
            Head::Number { range, prefix } => {
                if Self::ends_number(byte) {
                    if let Some(value) = prefix.value(range) {
                        self.finish(below, Scalar::Number(value), &mut |next| self.step(&next, byte, emit));
                    }
                } else if let Some(prefix) = prefix.step(range, byte) {
                    emit(Thread::new(Head::Number { range: range.clone(), prefix }, below.clone()));
                }
            }
            _ if is_space(byte) => {
                if self.allows_space(thread, byte) {
                    emit(Thread { gap: thread.gap + 1, ..thread.clone() });
                }
            }
            _ if self.needs_space(thread) => {}
            Head::Start => self.begin_value(self.program.root, byte, || None, emit),
            Head::Done => {}
            Head::Array(items) => self.step_array(items, below, byte, emit),
            Head::Object(members) => self.step_object(members, below, byte, emit),
        }
    }

    pub fn survives(self, thread: &Thread, bytes: &[u8]) -> bool {
        let Some((&byte, rest)) = bytes.split_first() else { return true };
        let mut survives = false;
        self.step(thread, byte, &mut |next| survives = survives || self.survives(&next, rest));
        survives
    }

    /// For a thread between lexemes: the bytes other than whitespace that are worth trying, as bits. A bracket, comma,
    /// colon or quote among them is sure to survive, once any space that the layout asks for has come.
    pub fn candidates(self, thread: &Thread) -> u128 {
        match &thread.head {
            Head::Array(items) => self.array_candidates(items),
            Head::Object(members) => self.object_candidates(members),
            Head::Start => self.program.node(self.program.root).openers,
            _ => 0,
        }
    }

    /// In order, the bytes that some thread may survive. Few of them are refused, except inside a free string.
    pub fn worth_trying(self, threads: &[Thread]) -> impl Iterator<Item = u8> + use<> {
        let mut halves = [0u128; 2];
        for thread in threads {
            match &thread.head {
                Head::Text(text) if text.can_grow() => halves = [halves[0] | u128::MAX << b' ', u128::MAX],
                Head::Text(_) => halves[0] |= 1 << b'"',
                Head::Choice(choice) => {
                    for (byte, _) in choice.literals.children(choice.span) {
                        halves[usize::from(byte / 128)] |= 1 << (byte % 128);
                    }
                }
                &Head::Word { word, read } => halves[0] |= 1 << WORDS[usize::from(word)][usize::from(read)],
                Head::Number { .. } => halves[0] |= SPACES | const { byte_set(b"0123456789+-.eE,]}") },
                _ => halves[0] |= SPACES | self.candidates(thread),
            }
        }
        std::iter::from_fn(move || {
            let (bits, first) = halves.iter_mut().zip([0, 128]).find(|(bits, _)| **bits != 0)?;
            let lowest = bits.trailing_zeros() as u8;
            *bits &= *bits - 1;
            Some(first + lowest)
        })
    }

    /// How far past a comma a token can go before it matters which string `parent` was just given: one for the
    /// comma itself, and one for each quote after it.
    pub fn safe_reach(self, parent: &Thread) -> u8 {
        match &parent.head {
            Head::Object(members) if self.takes_any_name(members) => 2,
            _ => 0,
        }
    }

    pub fn ends_number(byte: u8) -> bool {
        is_space(byte) || matches!(byte, b',' | b']' | b'}')
    }

    fn allows_space(self, thread: &Thread, byte: u8) -> bool {
        match self.whitespace {
            Whitespace::Flexible => thread.gap < MAX_GAP,
            _ => byte == b' ' && (self.needs_space(thread) || (thread.gap == 0 && matches!(thread.head, Head::Start))),
        }
    }

    fn needs_space(self, thread: &Thread) -> bool {
        self.whitespace == Whitespace::Spaced
            && thread.gap == 0
            && match &thread.head {
                Head::Array(items) => items.follows_comma(),
                Head::Object(members) => members.follows_separator(),
                _ => false,
            }
    }

    /// Moves `choice` on to `span`.
    fn choose(self, choice: &Choice, span: Span, below: &Below, emit: Emit) {
        if !choice.is_live(span) {
            return;
        }
        match choice.literals.finished(span) {
            Some(index) => self.finish(below, choice.value(index), emit),
            None => emit(Thread::new(Head::Choice(Choice { span, ..choice.clone() }), below.clone())),
        }
    }

    /// Hands a finished key or value to each container that waits for it.
    pub fn finish(self, below: &Below, value: Scalar, emit: Emit) {
        match below {
            None => emit(Thread::new(Head::Done, None)),
            Some(stack) => stack.waiting.iter().for_each(|parent| self.resume(parent, value, emit)),
        }
    }

    pub fn resume(self, parent: &Thread, value: Scalar, emit: Emit) {
        let head = match &parent.head {
            Head::Object(members) => self.resume_object(members, value).map(Head::Object),
            Head::Array(items) => self.resume_array(items, value).map(Head::Array),
            _ => unreachable!("only containers wait"),
        };
        if let Some(head) = head {
            emit(Thread::new(head, parent.below.clone()));
        }
    }

    /// Calls `found` with the rest of each string that starts with `prefix` and that `parent` would turn away. It may
    /// leave out a rest that starts with none of `initials`.
    pub fn taken_endings(self, parent: &Thread, prefix: &[u8], initials: ByteSet, mut found: impl FnMut(&[u8])) {
        let seen = match &parent.head {
            Head::Object(members) => {
                let names = &self.keys(members).names;
                let has_empty = || names.values().first().is_some_and(|name| name.is_empty());
                if !prefix.is_empty() || names.may_end_later(names.root(), initials) || has_empty() {
                    names.starting_with(prefix).for_each(|name| found(&name[prefix.len()..]));
                }
                &members.undeclared
            }
            Head::Array(items) => &items.seen,
            _ => return,
        };
        seen.texts().filter_map(|text| text.strip_prefix(prefix)).for_each(found);
    }

    /// Starts each reading of a value of `node` that begins with `byte`. `below` is called only if there is one.
    fn begin_value(self, node: NodeId, byte: u8, below: impl Fn() -> Below, emit: Emit) {
        let node = self.program.node(node);
        let mut made = None;
        let mut start = |head| emit(Thread::new(head, made.get_or_insert_with(&below).clone()));
        match byte {
            b'{' => node.objects.iter().for_each(|&object| start(Head::Object(object::Members::new(object)))),
            b'[' => node.arrays.iter().for_each(|&array| start(Head::Array(array::Items::new(array)))),
            _ => begin_scalar(&node.scalars, byte, None, &mut start),
        }
    }
}

/// `used` is given for an item that must be unique: it bars literals, and other strings then keep their text.
fn begin_scalar(scalars: &Scalars, byte: u8, used: Option<Bits>, start: &mut dyn FnMut(Head)) {
    match byte {
        b'"' => {
            let keep = used.is_some();
            if let Some(literals) = &scalars.literals {
                let choice = Choice {
                    span: literals.root(),
                    literals: Shared(literals.clone()),
                    barred: used.unwrap_or_default(),
                };
                if choice.is_live(choice.span) {
                    start(Head::Choice(choice));
                }
            }
            scalars.languages.iter().for_each(|language| start(begin_text(language.clone(), keep)));
        }
        b'-' | b'0'..=b'9' => {
            for range in &scalars.numbers {
                if let Some(prefix) = Prefix::default().step(range, byte) {
                    start(Head::Number { range: Shared(range.clone()), prefix });
                }
            }
        }
        _ => {
            if let Some(word) =
                WORDS.iter().position(|word| word[0] == byte).filter(|word| scalars.words >> word & 1 != 0)
            {
                start(Head::Word { word: word as u8, read: 1 });
            }
        }
    }
}

fn begin_text(language: Arc<super::text::Language>, keep: bool) -> Head {
    Head::Text(Text { language: Shared(language), cursor: Cursor::default(), kept: keep.then(SmallVec::new) })
}
