//! How well a caption matches the words that a schema has for a field.

use std::ops::Range;

use rightshape_page::{Layout, loose, loose_words, name_as_phrase};
use rustc_hash::FxHashMap;
use unicode_normalization::char::is_combining_mark;

use crate::lint::Linter;
use crate::shape::FieldPath;

/// Shorter words of a description are articles and prepositions, in most languages.
const SHORTEST_DESCRIBING: usize = 4;
/// Two words are one if they share this many first letters, as `employee` and `employees` do.
const STEM: usize = 5;
/// Only so many prints of a field's words are followed up, which keeps the time linear.
const MAX_MENTIONS: usize = 48;

/// The words of each field outside lists, and where one document prints them.
pub(super) struct Naming {
    fields: Vec<FieldWords>,
}

struct FieldWords {
    path: FieldPath,
    /// Its key, and its title if it has one.
    names: Vec<Vec<String>>,
    described: Vec<String>,
    mentions: Vec<Range<usize>>,
}

/// How a caption and a field's words overlap, each from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Match {
    /// The share of the field's name that the caption has.
    pub named: f64,
    /// The share of the caption that the name and the description account for.
    pub explained: f64,
}

impl Match {
    pub fn strength(self) -> f64 {
        (1.0 + self.named) * self.explained / 2.0
    }
}

impl Naming {
    pub fn new(linter: &Linter, layout: &Layout<'_>) -> Self {
        let mut printed: FxHashMap<String, Vec<Range<usize>>> = FxHashMap::default();
        for word in layout.grid().words.iter().filter(|word| !word.is_digits) {
            let places = printed.entry(plain(&loose(&layout.text[word.range.clone()]))).or_default();
            if places.len() < MAX_MENTIONS {
                places.push(word.range.clone());
            }
        }
        let mut fields = Vec::new();
        for field in linter.leaves.iter().filter(|field| !field.in_list) {
            let shape = &linter.outline[field.shape];
            let words = |name: &str| plain_words(&name_as_phrase(name)).collect::<Vec<_>>();
            let names: Vec<_> = [field.path.0.join(" ")].iter().chain(&shape.title).map(|name| words(name)).collect();
            let described = plain_words(shape.description.as_deref().unwrap_or(""));
            let described: Vec<_> = described.filter(|word| word.len() >= SHORTEST_DESCRIBING).collect();

            // The name's words come first, as they are the likelier to be its caption.
            let mut mentions = Vec::new();
            for own in names.iter().flatten().filter(|word| word.len() > 2 || names[0].len() == 1).chain(&described) {
                let alike = printed.iter().filter(|(word, _)| is_same_word(word, own));
                let mut places: Vec<_> = alike.flat_map(|(_, places)| places.iter().cloned()).collect();
                places.sort_by_key(|place| place.start);
                places.retain(|place| !mentions.contains(place));
                mentions.extend(places.into_iter().take(MAX_MENTIONS - mentions.len()));
            }
            fields.push(FieldWords { path: field.path.clone(), names, described, mentions });
        }
        Self { fields }
    }

    /// Where the document prints a word of the field.
    pub fn mentions(&self, path: &FieldPath) -> &[Range<usize>] {
        self.fields.iter().find(|field| field.path == *path).map_or(&[], |field| &field.mentions)
    }

    /// How `caption` matches the field at `path`, and the strength of the best match with any other field.
    pub fn compare(&self, caption: &str, path: &FieldPath) -> (Match, f64) {
        let is_word = |word: &String| word.starts_with(char::is_alphabetic) && (word.len() > 1);
        let words: Vec<_> = plain_words(caption).filter(is_word).collect();
        let (mut own, mut other) = (Match::default(), 0.0);
        for field in &self.fields {
            let found = field.compare(&words);
            if field.path == *path {
                own = found;
            } else {
                other = found.strength().max(other);
            }
        }
        (own, other)
    }
}

impl FieldWords {
    fn compare(&self, caption: &[String]) -> Match {
        let share = |words: &[String], is_found: &dyn Fn(&String) -> bool| {
            // A long word says more than `no` or `of`.
            let weight = |word: &String| (word.len().clamp(2, STEM) - 1) as f64;
            let found: f64 = words.iter().filter(|word| is_found(word)).map(weight).sum();
            found / words.iter().map(weight).sum::<f64>().max(1.0)
        };
        let in_caption = |own: &String| caption.iter().any(|word| is_same_word(word, own));
        let in_field =
            |word: &String| self.names.iter().flatten().chain(&self.described).any(|own| is_same_word(word, own));
        let named = self.names.iter().map(|name| share(name, &in_caption)).fold(0.0, f64::max);
        Match { named, explained: share(caption, &in_field) }
    }
}

fn plain_words(text: &str) -> impl Iterator<Item = String> {
    loose_words(text).map(|word| plain(&word))
}

/// As a key in ASCII spells a word: with no accents, and `ue` for `ü`.
fn plain(word: &str) -> String {
    let bare: String = word.chars().filter(|&c| !is_combining_mark(c)).collect();
    bare.replace("ae", "a").replace("oe", "o").replace("ue", "u")
}

/// Whether a `printed` word is a field's `own`, or that word inflected, or inside a compound.
fn is_same_word(printed: &str, own: &str) -> bool {
    let common = printed.bytes().zip(own.bytes()).take_while(|(a, b)| a == b).count();
    let (shorter, longer) = (printed.len().min(own.len()), printed.len().max(own.len()));
    let is_plural =
        common == shorter && common > 2 && longer == common + 1 && (printed.ends_with('s') || own.ends_with('s'));
    let is_inflected = (common >= STEM && common + 2 >= shorter) || is_plural;
    // `employer` and `employee` differ in their last letter alone.
    let is_sibling = printed.len() == own.len() && common + 1 == longer;
    printed == own || (is_inflected && !is_sibling) || (own.len() >= STEM && printed.ends_with(own))
}

#[cfg(test)]
mod tests {
    use super::is_same_word;

    #[test]
    fn a_word_is_found_inflected_but_not_as_its_sibling() {
        assert!(is_same_word("shares", "share"));
        assert!(is_same_word("delivered", "delivery") && is_same_word("kundennummer", "nummer"));
        assert!(!is_same_word("employer", "employee") && !is_same_word("taxi", "total"));
    }
}
