//! The vocabulary in slices by character class. Most patterns take or refuse a whole slice, up to some length, and
//! a few steps of the automaton show which. Only the other slices are walked token by token.

use smallvec::SmallVec;

use super::bitmask;
use super::levels::LevelTrie;
use super::trie::{NodeId, Tries};
use crate::text::{Cursor, Language};

/// Longer tokens are few, and have slices of their own.
const MAX_CHARS: usize = 32;
/// Setting so many bits takes about as long as adding a whole mask.
const MOST_LISTED: usize = 512;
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
    tokens: Members,
    /// The tokens of whole characters.
    trie: LevelTrie,
    /// The others, which end within a character.
    unfinished: Vec<(Box<[u8]>, u32)>,
}

enum Members {
    /// Each token with its length in characters.
    Listed(Vec<(u32, usize)>),
    /// None has more than `MAX_CHARS` characters.
    Dense(Box<[u32]>),
}

/// A token of a slice.
#[derive(Clone, Copy)]
struct Member<'a> {
    bytes: &'a [u8],
    id: u32,
    characters: usize,
}

pub(super) struct Slices {
    slices: Vec<Slice>,
    /// Entry `n` holds the sliced tokens of at most `n` characters.
    up_to: Vec<Box<[u32]>>,
    sliced: Box<[u32]>,
    /// The trie of the other tokens that can start inside a string.
    /// A split below its root covers the slices too.
    pub rest: NodeId,
    /// The same trie, for a split that leaves them out.
    pub rest_alone: NodeId,
}

/// The least and the greatest character that start with the bytes of `start`.
fn completions(start: &[u8]) -> Option<(u32, u32)> {
    let length = start.first()?.leading_ones() as usize;
    if start.len() >= length {
        return None;
    }
    let filled = |filler: u8| {
        let mut bytes = [filler; 4];
        bytes.get_mut(..start.len())?.copy_from_slice(start);
        str::from_utf8(bytes.get(..length)?).ok()?.chars().next().map(u32::from)
    };
    filled(0x80).zip(filled(0xBF))
}

/// A token's entry of `SLICES`, and its length in characters. An unfinished last character counts as one.
fn classify(token: &[u8]) -> Option<(usize, usize)> {
    let text = token.utf8_chunks().next()?.valid();
    let unfinished = match &token[text.len()..] {
        [] => None,
        start => Some(completions(start)?),
    };
    let characters = || text.chars().map(|character| range(character, character)).chain(unfinished);
    let holds = |class: Class, (least, most)| class.iter().any(|&(low, high)| low <= least && most <= high);
    let slice = SLICES.iter().position(|&(first, others)| {
        let mut characters = characters();
        characters.next().is_some_and(|character| holds(first, character))
            && characters.all(|character| holds(others, character))
    })?;
    Some((slice, characters().count()))
}

impl Slices {
    /// `tokens` are sorted, and none holds a control character before the string's end.
    pub fn new<'a>(tokens: impl Iterator<Item = (&'a [u8], u32)>, words: usize, tries: &mut Tries) -> Self {
        let mut sliced = vec![0; words].into_boxed_slice();
        let mut up_to = vec![sliced.clone(); MAX_CHARS + 1];
        // For each entry of `SLICES`: its short tokens, and its long ones.
        let (mut members, mut rest) = (vec![[Vec::new(), Vec::new()]; SLICES.len()], Vec::new());
        for (bytes, id) in tokens {
            let Some((slice, characters)) = classify(bytes) else {
                rest.push((bytes, id));
                continue;
            };
            members[slice][usize::from(characters > MAX_CHARS)].push(Member { bytes, id, characters });
            up_to.iter_mut().skip(characters).for_each(|set| bitmask::set(set, id));
            bitmask::set(&mut sliced, id);
        }
        let slices = SLICES.iter().zip(&members).flat_map(|(&classes, lists)| {
            lists.iter().filter(|list| !list.is_empty()).map(move |list| Slice::new(classes, list, words))
        });
        Self { slices: slices.collect(), up_to, sliced, rest: tries.add(&rest), rest_alone: tries.add(&rest) }
    }

    /// Whether `node` is the root of either trie of the rest.
    pub fn is_rest(&self, node: NodeId) -> bool {
        node == self.rest || node == self.rest_alone
    }

    /// The sliced tokens that `words` lacks, if they are few.
    pub fn few_missing(&self, words: &[u32]) -> Option<Vec<u32>> {
        const BLOCK: usize = 64;
        let mut missing = Vec::new();
        let blocks = self.sliced.chunks(BLOCK).zip(words.chunks(BLOCK));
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
        let lengths: SmallVec<[_; 32]> =
            self.slices.iter().map(|slice| slice.allowed_length(language, cursor)).collect();
        // Where only its length limits a string, one mask holds the short tokens of all slices.
        let common = self.common_length(&lengths);
        bitmask::add(words, common.map_or(&[], |length| &self.up_to[length]));
        for (slice, length) in self.slices.iter().zip(lengths) {
            match (length, &slice.tokens) {
                _ if common.is_some() && slice.longest <= MAX_CHARS => {}
                (None, _) => slice.walk(language, cursor, words),
                (Some(0), _) => {}
                (Some(length), Members::Listed(tokens)) => {
                    tokens.iter().filter(|token| token.1 <= length).for_each(|token| bitmask::set(words, token.0));
                }
                (Some(length), Members::Dense(tokens)) if length == slice.longest => bitmask::add(words, tokens),
                (Some(length), Members::Dense(tokens)) => {
                    let short = tokens.iter().zip(&self.up_to[length]).map(|(tokens, short)| tokens & short);
                    words.iter_mut().zip(short).for_each(|(word, short)| *word |= short);
                }
            }
        }
    }

    /// The `n` for which each slice of short tokens allows just those of at most `n` characters, if there is one.
    fn common_length(&self, lengths: &[Option<usize>]) -> Option<usize> {
        let mut short = self.slices.iter().zip(lengths).filter(|(slice, _)| slice.longest <= MAX_CHARS);
        let common = short.clone().filter_map(|(_, &length)| length).max()?;
        short.all(|(slice, &length)| length == Some(common.min(slice.longest))).then_some(common)
    }
}

impl Slice {
    fn new((first, others): (Class, Class), members: &[Member], words: usize) -> Self {
        let longest = members.iter().map(|member| member.characters).max().unwrap_or(0);
        let tokens = if members.len() <= MOST_LISTED || longest > MAX_CHARS {
            Members::Listed(members.iter().map(|member| (member.id, member.characters)).collect())
        } else {
            let mut tokens = vec![0; words].into_boxed_slice();
            members.iter().for_each(|member| bitmask::set(&mut tokens, member.id));
            Members::Dense(tokens)
        };
        let (mut whole, mut unfinished) = (Vec::new(), Vec::new());
        for member in members {
            match str::from_utf8(member.bytes) {
                Ok(text) => whole.push((text, member.id)),
                Err(_) => unfinished.push((member.bytes.into(), member.id)),
            }
        }
        Self { first, others, longest, tokens, trie: LevelTrie::new(&whole), unfinished }
    }

    /// Adds the tokens that may follow `cursor` to `words`, one by one.
    fn walk(&self, language: &Language, cursor: Cursor, words: &mut [u32]) {
        self.trie.add_allowed(language, cursor, words);
        let allowed = self.unfinished.iter().filter(|token| language.stays_inside(cursor, &token.0));
        allowed.for_each(|token| bitmask::set(words, token.1));
    }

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
