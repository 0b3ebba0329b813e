//! A set of tokens, one bit each.

use std::sync::Arc;

/// The tokens allowed next. Cloning it is cheap.
#[derive(Clone, PartialEq, Eq)]
pub struct Mask {
    words: Arc<[u32]>,
}

#[inline]
pub(super) fn set(words: &mut [u32], token: u32) {
    words[token as usize / 32] |= 1 << (token % 32);
}

pub(super) fn clear(words: &mut [u32], token: u32) {
    words[token as usize / 32] &= !(1 << (token % 32));
}

#[inline]
pub(super) fn get(words: &[u32], token: u32) -> bool {
    words.get(token as usize / 32).is_some_and(|word| word >> (token % 32) & 1 != 0)
}

pub(super) fn add(words: &mut [u32], more: &[u32]) {
    words.iter_mut().zip(more).for_each(|(word, more)| *word |= more);
}

pub(super) fn members(words: &[u32]) -> impl Iterator<Item = u32> {
    words.iter().zip((0..).step_by(32)).flat_map(|(&word, first)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| first + rest.trailing_zeros())
    })
}

/// Tokens to add to masks, in whichever form is quicker to add.
pub(super) enum TokenSet {
    /// The words that are not zero, with their indices.
    Sparse(Box<[(u32, u32)]>),
    Dense(Box<[u32]>),
}

impl TokenSet {
    pub fn new(words: Vec<u32>) -> Self {
        if words.iter().filter(|&&word| word != 0).count() >= words.len() / 8 {
            return Self::Dense(words.into());
        }
        Self::Sparse((0..).zip(words).filter(|&(_, word)| word != 0).collect())
    }

    /// The set as a whole mask, if it is kept so.
    pub fn dense(&self) -> Option<&[u32]> {
        if let Self::Dense(all) = self { Some(all) } else { None }
    }

    pub fn add_to(&self, words: &mut [u32]) {
        match self {
            Self::Sparse(used) => used.iter().for_each(|&(index, word)| words[index as usize] |= word),
            Self::Dense(all) => add(words, all),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Sparse(used) => size_of_val(&**used),
            Self::Dense(all) => size_of_val(&**all),
        }
    }
}

impl Mask {
    /// A mask of `base`, or else an empty one, once `add` has added to it. It takes the memory of `spare` if nobody
    /// else holds that.
    pub(super) fn build(
        length: usize,
        base: Option<&[u32]>,
        spare: Option<Self>,
        add: impl FnOnce(&mut [u32]),
    ) -> Self {
        if let Some(mut mask) = spare
            && let Some(words) = Arc::get_mut(&mut mask.words)
        {
            match base {
                Some(base) => words.copy_from_slice(base),
                None => words.fill(0),
            }
            add(words);
            return mask;
        }
        let mut mask = base.map_or_else(|| Self::empty(length), |base| Self { words: base.into() });
        add(mask.words_mut());
        mask
    }

    pub(super) fn empty(length: usize) -> Self {
        Self { words: std::iter::repeat_n(0, length).collect() }
    }

    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.words) > 1
    }

    pub(crate) fn words_mut(&mut self) -> &mut [u32] {
        Arc::make_mut(&mut self.words)
    }

    /// Whether `token` may come next.
    #[inline]
    pub fn allows(&self, token: u32) -> bool {
        get(&self.words, token)
    }

    /// The bits: token `id` is bit `id % 32` of word `id / 32`.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The allowed tokens, in ascending order.
    pub fn tokens(&self) -> impl Iterator<Item = u32> {
        members(&self.words)
    }

    /// Sets the logit of each token that is not allowed to minus infinity, those past the vocabulary included.
    pub fn apply(&self, logits: &mut [f32]) {
        let (known, padding) = logits.split_at_mut(logits.len().min(self.words.len() * 32));
        padding.fill(f32::NEG_INFINITY);
        let (chunks, tail) = known.as_chunks_mut::<32>();
        for (chunk, &word) in chunks.iter_mut().zip(self.words.iter()) {
            match word {
                u32::MAX => {}
                0 => chunk.fill(f32::NEG_INFINITY),
                _ => blend(chunk, word),
            }
        }
        blend(tail, self.words.get(chunks.len()).copied().unwrap_or(0));
    }
}

/// Without branches or variable shifts, so that it compiles to vector compares and selects on any target.
#[inline(always)]
fn blend(logits: &mut [f32], word: u32) {
    let bits: [u32; 32] = std::array::from_fn(|bit| 1 << bit);
    for (logit, bit) in logits.iter_mut().zip(bits) {
        let keep = u32::from(word & bit != 0).wrapping_neg();
        *logit = f32::from_bits(logit.to_bits() & keep | f32::NEG_INFINITY.to_bits() & !keep);
    }
}

impl std::fmt::Debug for Mask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Mask({} tokens)", self.words.iter().map(|word| word.count_ones()).sum::<u32>())
    }
}
