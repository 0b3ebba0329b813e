//! Carries the labels of the most alike examples over to a document, by aligning their words.

use std::hash::BuildHasher;
use std::ops::Range;

use rightshape_page::Layout;
use rustc_hash::{FxBuildHasher, FxHashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Aligning takes time with the square of the differences, so only so many words are.
const MAX_WORDS: usize = 1_500;

/// A text as its words and line ends, with every figure alike.
pub(super) struct Skeleton {
    places: Vec<Range<usize>>,
    forms: Vec<u64>,
    /// Each pair of neighbours, once.
    pairs: FxHashSet<(u64, u64)>,
    /// Each form, once.
    pub words: FxHashSet<u64>,
}

/// For each word of an example, the words of a document that stand in its place.
pub(super) struct Alignment<'a> {
    example: &'a Skeleton,
    document: &'a Skeleton,
    runs: Vec<(DiffTag, Range<usize>, Range<usize>)>,
}

impl Skeleton {
    pub fn new(layout: &Layout<'_>) -> Self {
        let (mut places, mut forms) = (Vec::new(), Vec::new());
        for line in &layout.grid().lines {
            for token in layout.tokens_in(&line.range) {
                let print = &layout.text[token.clone()];
                // A caption may touch its figure, as in `No:4471`.
                let head = print.find(char::is_numeric).map(|digit| &print[..print[..digit].rfind(':').unwrap_or(0)]);
                forms.push(FxBuildHasher.hash_one((head.is_some(), head.unwrap_or(print).to_lowercase())));
                places.push(token);
            }
            forms.push(0);
            places.push(line.range.end..line.range.end);
            if forms.len() > MAX_WORDS {
                break;
            }
        }
        forms.truncate(MAX_WORDS);
        places.truncate(MAX_WORDS);
        let pairs = forms.windows(2).map(|pair| (pair[0], pair[1])).collect();
        Self { pairs, words: forms.iter().copied().collect(), places, forms }
    }

    /// Dice's coefficient of their pairs of words, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f64 {
        let shared = self.pairs.intersection(&other.pairs).count();
        2.0 * shared as f64 / (self.pairs.len() + other.pairs.len()).max(1) as f64
    }

    pub fn align<'a>(&'a self, document: &'a Self) -> Alignment<'a> {
        let runs = capture_diff_slices(Algorithm::Myers, &self.forms, &document.forms);
        Alignment { example: self, document, runs: runs.iter().map(|run| run.as_tag_tuple()).collect() }
    }
}

impl Alignment<'_> {
    /// The words of the document that stand where the example has `place`.
    pub fn carry(&self, place: &Range<usize>) -> Option<Range<usize>> {
        let words = &self.example.places;
        let first = words.partition_point(|word| word.end <= place.start);
        let last = words.partition_point(|word| word.start < place.end).checked_sub(1)?;
        let run_of = |word: usize| self.runs.iter().find(|(_, own, _)| own.contains(&word));

        // Inside a stretch that differs, a value keeps its distance from the nearer end.
        let (tag, own, other) = run_of(first)?;
        let start = if *tag == DiffTag::Delete { other.start } else { other.start + (first - own.start) };
        let (tag, own, other) = run_of(last)?;
        let end = if *tag == DiffTag::Delete { other.start } else { other.end.checked_sub(own.end - 1 - last)? };

        let carried = self.document.places.get(start..end)?;
        let mut printed = carried.iter().filter(|word| !word.is_empty());
        let opening = printed.next()?;
        Some(opening.start..printed.next_back().unwrap_or(opening).end)
    }
}

#[cfg(test)]
mod tests {
    use rightshape_page::print::Locale;

    use super::*;

    #[test]
    fn a_value_is_carried_whatever_its_length() {
        let example = "Holder Mira Tell born 1980\nFee 12.00 Sum 40.00";
        let document = "Copy\nHolder Odo van der Penn born 1975\nFee 3.50 Sum 1,200.00";
        let [one, other] = [example, document].map(|text| Skeleton::new(&Layout::new(text, Locale::default())));
        for (label, carried) in [("Mira Tell", "Odo van der Penn"), ("40.00", "1,200.00")] {
            let start = example.find(label).unwrap();
            let place = one.align(&other).carry(&(start..start + label.len()));
            assert_eq!(place.map(|place| &document[place]), Some(carried));
        }
    }
}
