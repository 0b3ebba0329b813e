//! What a container remembers of its keys or items.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::number::Decimal;
use crate::text::Language;

/// A key or a value that has just ended.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    Word(u8),
    Number(Decimal),
    /// With its index in its list.
    Literal(usize, &'a str),
    /// Empty unless the container asked for the text.
    Text(&'a [u8]),
    /// An array or an object, which nothing remembers.
    None,
}

impl Scalar<'_> {
    /// Equals no string that was or will be read, since it is not UTF-8.
    pub const UNSEEN_TEXT: Self = Self::Text(&[0xFF]);
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Bits(SmallVec<[u64; 2]>);

impl Bits {
    pub fn full(length: usize) -> Self {
        Self(SmallVec::from_elem(u64::MAX, length.div_ceil(64)))
    }

    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    pub fn set(&mut self, index: usize) {
        if self.0.len() <= index / 64 {
            self.0.resize(index / 64 + 1, 0);
        }
        self.0[index / 64] |= 1 << (index % 64);
    }

    pub fn clear(&mut self, index: usize) {
        self.0[index / 64] &= !(1 << (index % 64));
    }
}

pub(super) enum Remembered {
    Word(u8),
    Number(Decimal),
    Text(SmallVec<[u8; 24]>),
}

/// A list that shares its tail with the lists that it grew from.
#[derive(Clone, Default)]
pub(super) struct Seen(Option<Arc<Link>>);

struct Link {
    value: Remembered,
    earlier: Seen,
    /// What is left of each of the container's languages. Masks ask for it again and again.
    left: OnceLock<Vec<Option<Arc<Language>>>>,
}

/// Threads read the same text, so two that agree on everything else have seen the same.
impl PartialEq for Seen {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Drop for Link {
    /// Unlinks in a loop: the list may be longer than the stack is deep.
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.earlier.0.take();
        }
    }
}

impl Seen {
    pub fn with(&self, value: Remembered) -> Self {
        Self(Some(Arc::new(Link { value, earlier: self.clone(), left: OnceLock::new() })))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Remembered> + Clone {
        std::iter::successors(self.0.as_deref(), |link| link.earlier.0.as_deref()).map(|link| &link.value)
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.iter().filter_map(|value| if let Remembered::Text(text) = value { Some(&text[..]) } else { None })
    }

    /// The language at `index`, made to avoid the strings seen and `declared`. A list is always asked about the same ones.
    pub fn left_of<'a>(
        &'a self,
        mut languages: impl Iterator<Item = &'a Arc<Language>> + Clone,
        index: usize,
        declared: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<Arc<Language>> {
        let Some(link) = self.0.as_ref().filter(|_| !languages.clone().all(|language| language.is_any())) else {
            return languages.nth(index).cloned();
        };
        let taken = self.texts().filter_map(|text| str::from_utf8(text).ok()).chain(declared);
        link.left.get_or_init(|| languages.map(|language| language.avoiding(taken.clone())).collect())[index].clone()
    }
}
