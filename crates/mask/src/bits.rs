//! Small sets, as bits.

use std::sync::Arc;

/// A set of ASCII bytes.
pub(crate) const fn byte_set(bytes: &[u8]) -> u128 {
    match bytes {
        [] => 0,
        [first, rest @ ..] => 1 << *first | byte_set(rest),
    }
}

/// A set of any bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ByteSet(pub [u64; 4]);

impl ByteSet {
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    pub fn remove(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] &= !(1 << (byte % 64));
    }

    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| own & other != 0)
    }
}

const INLINE_WORDS: usize = 2;

/// A set of indices. A clone never allocates, since the machine makes one at nearly every step.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Bits {
    first: [u64; INLINE_WORDS],
    rest: Option<Arc<Vec<u64>>>,
}

impl Bits {
    /// Holds at least the indices below `length`.
    pub fn full(length: usize) -> Self {
        let more = length.div_ceil(64).saturating_sub(INLINE_WORDS);
        Self { first: [u64::MAX; INLINE_WORDS], rest: (more > 0).then(|| Arc::new(vec![u64::MAX; more])) }
    }

    fn rest(&self) -> &[u64] {
        self.rest.as_deref().map_or(&[], Vec::as_slice)
    }

    fn word_mut(&mut self, word: usize) -> &mut u64 {
        let Some(later) = word.checked_sub(INLINE_WORDS) else { return &mut self.first[word] };
        let rest = Arc::make_mut(self.rest.get_or_insert_default());
        if rest.len() <= later {
            rest.resize(later + 1, 0);
        }
        &mut rest[later]
    }

    #[inline]
    pub fn get(&self, index: usize) -> bool {
        let word = self.first.get(index / 64).or_else(|| self.rest().get(index / 64 - INLINE_WORDS));
        word.is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    pub fn set(&mut self, index: usize) {
        *self.word_mut(index / 64) |= 1 << (index % 64);
    }

    pub fn clear(&mut self, index: usize) {
        *self.word_mut(index / 64) &= !(1 << (index % 64));
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut both = self.clone();
        for (index, word) in other.first.iter().chain(other.rest()).enumerate() {
            *both.word_mut(index) |= word;
        }
        both
    }

    pub fn count(&self) -> usize {
        self.first.iter().chain(self.rest()).map(|word| word.count_ones() as usize).sum()
    }
}
