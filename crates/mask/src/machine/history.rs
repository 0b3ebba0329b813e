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

/// It is not UTF-8, so no string is read as this.
const UNSEEN: &[u8] = &[0xFF];

impl Scalar<'_> {
    /// Stands for a string that equals no other, nor another such stand-in.
    pub const UNSEEN_TEXT: Self = Self::Text(UNSEEN);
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

    pub fn has_text(&self, text: &[u8]) -> bool {
        text != UNSEEN && self.texts().any(|seen| seen == text)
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
        let seen = self.texts().filter_map(|text| str::from_utf8(text).ok());
        // The languages avoid `declared` already, so only a string that was seen can change one.
        let left = |language: &Arc<Language>| {
            if seen.clone().any(|text| language.is_final(text)) {
                language.avoiding(seen.clone().chain(declared.clone()))
            } else {
                Some(language.clone())
            }
        };
        link.left.get_or_init(|| languages.map(left).collect())[index].clone()
    }
}
