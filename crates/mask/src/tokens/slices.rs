//! The vocabulary in slices by character class. Most patterns take or refuse a whole slice, up to some length, and
//! a few steps of the automaton show which. Only the other slices are walked token by token.

use smallvec::SmallVec;

use super::bitmask;
use super::levels::LevelTrie;
use super::trie::{NodeId, Tries};
use crate::text::{Cursor, Language};

/// Longer tokens are few, and belong to no slice.
const MAX_CHARS: usize = 32;
/// Trying so many tokens one by one takes a few microseconds; walking the slices can take a thousand.
const FEW_TOKENS: usize = 256;

type Class = &'static [(u32, u32)];

const fn range(low: char, high: char) -> (u32, u32) {
    (low as u32, high as u32)
}

const DIGIT: Class = &[range('0', '9')];
const LOWER: Class = &[range('a', 'z')];
const UPPER: Class = &[range('A', 'Z')];
const LETTER: Class = &[range('A', 'Z'), range('a', 'z')];
const SPACE: Class = &[range(' ', ' ')];
const UNDERSCORE: Class = &[range('_', '_')];
const WORD: Class = &[range('0', '9'), range('A', 'Z'), range('_', '_'), range('a', 'z')];
const PUNCTUATION: Class =
    &[range('!', '!'), range('#', '/'), range(':', '@'), range('[', '['), range(']', '`'), range('{', '~')];
/// Beyond ASCII, without the spaces and line ends that `\s` and `.` single out.
const WIDE: Class = &[
    (0xA1, 0x167F),
    (0x1681, 0x1FFF),
    (0x200B, 0x2027),
    (0x2030, 0x205E),
    (0x2060, 0x2FFF),
    (0x3001, 0xD7FF),
    (0xE000, 0xFEFE),
    (0xFF00, 0x10FFFF),
];
const ASCII: Class = &[range(' ', '!'), range('#', '['), range(']', '~')];
const VISIBLE: Class = &[
    range('!', '!'),
    range('#', '['),
    range(']', '~'),
    WIDE[0],
    WIDE[1],
    WIDE[2],
    WIDE[3],
    WIDE[4],
    WIDE[5],
    WIDE[6],
    WIDE[7],
];

/// The class of a token's first character and that of its others. A token belongs to the first slice that fits.
const SLICES: &[(Class, Class)] = &[
    (DIGIT, DIGIT),
    (LOWER, LOWER),
    (UPPER, UPPER),
    (UPPER, LOWER),
    (LETTER, LETTER),
    (SPACE, LOWER),
    (SPACE, LETTER),
    (UNDERSCORE, LOWER),
    (UNDERSCORE, WORD),
    (&[range('.', '.')], LOWER),
    (&[range('.', '.')], LETTER),
    (&[range('-', '-')], LOWER),
    (&[range('-', '-')], LETTER),
    (&[range('/', '/')], LETTER),
    (&[range('(', '(')], LETTER),
    (PUNCTUATION, LETTER),
    (PUNCTUATION, PUNCTUATION),
    (SPACE, PUNCTUATION),
    (ASCII, ASCII),
    (SPACE, WIDE),
    (WIDE, WIDE),
    (SPACE, VISIBLE),
    (WIDE, VISIBLE),
    (VISIBLE, VISIBLE),
];

struct Slice {
    first: Class,
    others: Class,
    /// The most characters in a token.
    longest: usize,
    tokens: Box<[u32]>,
    trie: LevelTrie,
}

pub(super) struct Slices {
    slices: Vec<Slice>,
    /// Entry `n` holds the sliced tokens of at most `n` characters.
    up_to: Vec<Box<[u32]>>,
    /// The trie of the other tokens that can start inside a string.
    /// A split below its root covers the slices too.
    pub rest: NodeId,
    /// The same trie, for a split that leaves them out.
    pub rest_alone: NodeId,
}

/// A token's text, its slice, and its length in characters.
fn classify(token: &[u8]) -> Option<(&str, usize, usize)> {
    let text = str::from_utf8(token).ok()?;
    let holds =
        |class: Class, character: char| class.iter().any(|&(low, high)| (low..=high).contains(&character.into()));
    let slice = SLICES.iter().position(|&(first, others)| {
        let mut characters = text.chars();
        characters.next().is_some_and(|character| holds(first, character))
            && characters.all(|character| holds(others, character))
    })?;
    Some((text, slice, text.chars().count())).filter(|&(.., length)| length <= MAX_CHARS)
}

impl Slices {
    /// `tokens` are sorted, and none holds a control character before the string's end.
    pub fn new<'a>(tokens: impl Iterator<Item = (&'a [u8], u32)>, words: usize, tries: &mut Tries) -> Self {
        let empty = || vec![0; words].into_boxed_slice();
        let (mut members, mut rest) = (vec![(Vec::new(), 0); SLICES.len()], Vec::new());
        let mut up_to = vec![empty(); MAX_CHARS + 1];
        for entry in tokens {
            let Some((text, slice, length)) = classify(entry.0) else {
                rest.push(entry);
                continue;
            };
            members[slice].0.push((text, entry.1));
            members[slice].1 = length.max(members[slice].1);
            up_to[length..].iter_mut().for_each(|set| bitmask::set(set, entry.1));
        }
        let slices = SLICES.iter().zip(members).filter(|(_, members)| !members.0.is_empty());
        let slices = slices.map(|(&(first, others), (entries, longest))| {
            let mut tokens = empty();
            entries.iter().for_each(|entry| bitmask::set(&mut tokens, entry.1));
            Slice { first, others, longest, tokens, trie: LevelTrie::new(&entries) }
        });
        Self { slices: slices.collect(), up_to, rest: tries.add(&rest), rest_alone: tries.add(&rest) }
    }

    /// Whether `node` is the root of either trie of the rest.
    pub fn is_rest(&self, node: NodeId) -> bool {
        node == self.rest || node == self.rest_alone
    }

    /// The sliced tokens that `words` lacks, if they are few.
    pub fn few_missing(&self, words: &[u32]) -> Option<Vec<u32>> {
        const BLOCK: usize = 64;
        let mut missing = Vec::new();
        let blocks = self.up_to[MAX_CHARS].chunks(BLOCK).zip(words.chunks(BLOCK));
        for ((sliced, found), first) in blocks.zip((0..).step_by(BLOCK * 32)) {
            let lacking = || sliced.iter().zip(found).map(|(sliced, found)| sliced & !found);
            if lacking().fold(0, |all, word| all | word) == 0 {
                continue;
            }
            let lacking: SmallVec<[u32; BLOCK]> = lacking().collect();
            if missing.len() + lacking.iter().map(|word| word.count_ones() as usize).sum::<usize>() > FEW_TOKENS {
                return None;
            }
            missing.extend(bitmask::members(&lacking).map(|token| first + token));
        }
        Some(missing)
    }

    /// Adds the sliced tokens that may follow `cursor` to `words`.
    pub fn add_allowed(&self, language: &Language, cursor: Cursor, words: &mut [u32]) {
        for slice in &self.slices {
            match slice.allowed_length(language, cursor) {
                Some(0) => {}
                Some(length) if length == slice.longest => bitmask::add(words, &slice.tokens),
                Some(length) => {
                    let short = slice.tokens.iter().zip(&self.up_to[length]).map(|(tokens, short)| tokens & short);
                    words.iter_mut().zip(short).for_each(|(word, short)| *word |= short);
                }
                None => slice.trie.add_allowed(language, cursor, words),
            }
        }
    }
}

impl Slice {
    /// The `n` for which the slice's tokens are allowed exactly if they have at most `n` characters, if there is one.
    fn allowed_length(&self, language: &Language, cursor: Cursor) -> Option<usize> {
        if language.takes_all(cursor.state, cursor.count, self.longest as u32) {
            return Some(self.longest);
        }
        let dfa = language.dfa();
        let classes_of = |class: Class| {
            let mut classes: SmallVec<[usize; 32]> = class.iter().flat_map(|&range| dfa.classes_in(range)).collect();
            classes.sort_unstable();
            classes.dedup();
            classes
        };
        let (mut classes, mut states) = (classes_of(self.first), SmallVec::<[u32; 16]>::from_slice(&[cursor.state]));
        for length in 0..self.longest {
            if length == 1 {
                classes = classes_of(self.others);
            }
            let targets = states.iter().flat_map(|&state| classes.iter().map(move |&class| dfa.row(state)[class]));
            let mut next: SmallVec<[u32; 16]> = targets.collect();
            next.sort_unstable();
            next.dedup();
            let count = cursor.count + length as u32 + 1;
            match next.iter().filter(|&&state| language.is_viable(state, count)).count() {
                0 => return Some(length),
                viable if viable < next.len() || viable > 64 => return None,
                // The same states again: only the length bound is left to end this.
                _ if length > 0
                    && next == states
                    && language.is_steady(&next, count, cursor.count + self.longest as u32) =>
                {
                    break;
                }
                _ => states = next,
            }
        }
        Some(self.longest)
    }
}
