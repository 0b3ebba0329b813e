//! A set of legal IDs, and the few of them that are worth showing to a model.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use rightshape_page::loose;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// The most entries that go into a prompt.
const SHOWN: usize = 30;
/// A whole word in common counts for as much as this many trigrams.
const WORD_WEIGHT: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct SourceSet {
    /// Each ID with the name that a document may call it by.
    entries: Vec<(String, Option<String>)>,
    positions: FxHashMap<String, usize>,
    /// The features of each entry's ID and name.
    features: OnceLock<Vec<[Box<[u32]>; 2]>>,
}

impl SourceSet {
    pub fn new(entries: impl IntoIterator<Item = (String, Option<String>)>) -> Self {
        let mut set = Self::default();
        for (id, name) in entries {
            if *set.positions.entry(id.clone()).or_insert(set.entries.len()) == set.entries.len() {
                set.entries.push((id, name));
            }
        }
        set
    }

    pub fn of_ids(ids: &[String]) -> Self {
        Self::new(ids.iter().map(|id| (id.trim().to_owned(), None)))
    }

    pub fn entries(&self) -> &[(String, Option<String>)] {
        &self.entries
    }

    pub fn contains(&self, id: &str) -> bool {
        self.positions.contains_key(id)
    }

    pub fn name(&self, id: &str) -> Option<&str> {
        self.entries[*self.positions.get(id)?].1.as_deref()
    }

    /// The whole of a small set; of a large one, the entries whose ID or name `text` comes closest to holding.
    pub fn nearest(&self, text: &str) -> Vec<&(String, Option<String>)> {
        if self.entries.len() <= SHOWN {
            return self.entries.iter().collect();
        }
        let present: FxHashSet<u32> = features(text).into_iter().collect();
        let all = self.features.get_or_init(|| {
            let of_entry = |(id, name): &(String, Option<String>)| [id, name.as_deref().unwrap_or("")].map(features);
            self.entries.iter().map(of_entry).collect()
        });
        // The share of features present, then their number, so that a long match beats a short one.
        let score = |features: &[u32]| {
            let hits = features.iter().filter(|feature| present.contains(feature)).count();
            (hits * 1000 / features.len().max(1), hits)
        };
        let mut ranked: Vec<_> = all
            .iter()
            .zip(0..)
            .map(|([id, name], index)| (std::cmp::Reverse(score(id).max(score(name))), index))
            .collect();
        ranked.select_nth_unstable(SHOWN);
        ranked[..SHOWN].sort_unstable();
        ranked[..SHOWN].iter().map(|&(_, index): &(_, usize)| &self.entries[index]).collect()
    }
}

/// Hashes of the words of `text` and of their trigrams, which survive a typo or a lost hyphen.
fn features(text: &str) -> Box<[u32]> {
    let hash = |kind: u8, bytes: &[u8]| FxBuildHasher.hash_one((kind, bytes)) as u32;
    let mut found = Vec::new();
    for word in
        text.split(|c: char| c.is_whitespace() || ",;:=()\"".contains(c)).map(loose).filter(|word| !word.is_empty())
    {
        found.extend([hash(0, word.as_bytes()); WORD_WEIGHT]);
        found.extend(word.as_bytes().windows(3).map(|trigram| hash(1, trigram)));
    }
    found.into()
}
