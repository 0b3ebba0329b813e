//! Finds a field's labels, and pairs each with the values beside or below it.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Cues;
use super::candidates::Candidate;
use crate::layout::{Layout, line_around};
use crate::shape::FieldKind;

/// A currency, or a word such as `du` or `vom`.
const SHORT_WORD: usize = 3;
/// Past this many letters, a value no longer belongs to the label before it.
const REACH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    Against,
    /// A cue inside a longer phrase, such as `Total paid` or `Print date`.
    Doubtful,
    Weak,
    Strong,
}

type Label = (Strength, Range<usize>);

/// The labels of one field in one document, in order.
pub(super) struct Labels<'a> {
    cues: &'a Cues,
    text: &'a str,
    found: Vec<Label>,
}

impl<'a> Labels<'a> {
    /// Where two labels overlap, the longer one counts: `due date`, not `date`.
    pub fn find(cues: &'a Cues, source: &'a Layout<'_>) -> Self {
        let mut found = Vec::new();
        for (strength, labels) in
            [(Strength::Against, &cues.against), (Strength::Weak, &cues.weak), (Strength::Strong, &cues.strong)]
        {
            for label in labels {
                // Capitals are often printed without their accents.
                let bare =
                    (!label.is_ascii()).then(|| label.nfd().filter(|&c| !is_combining_mark(c)).collect::<String>());
                found.extend(
                    bare.iter()
                        .chain([label])
                        .flat_map(|label| source.find_label(label))
                        .map(|range| (strength, range)),
                );
            }
        }
        found.sort_by_key(|(strength, range)| (range.start, std::cmp::Reverse(range.end), *strength));
        found.dedup_by(|(strength, range), (kept_strength, kept)| {
            let overlaps = range.start < kept.end;
            if overlaps && range.end > kept.end {
                // `total amount excl.` holds a cue and a label against; the doubt prevails.
                let has_doubt = (*strength).min(*kept_strength) == Strength::Against;
                *kept_strength = if has_doubt { Strength::Against } else { (*strength).max(*kept_strength) };
                kept.end = range.end;
            }
            overlaps
        });
        Self { cues, text: source.text, found }
    }

    pub fn attach<'c>(&self, candidates: &'c [Candidate]) -> Vec<(Strength, &'c Candidate)> {
        let mut attached = Vec::new();
        for line in self.found.chunk_by(|(_, a), (_, b)| !self.text[a.end..b.start].contains('\n')) {
            let bounds = line_around(self.text, line[0].1.start);
            for (index, label) in line.iter().enumerate() {
                let end = line.get(index + 1).map_or(bounds.end, |(_, next)| next.start);
                attached.extend(self.beside(label, within(candidates, label.1.end..end)));
            }
            if within(candidates, bounds.clone()).is_empty() {
                attached.extend(self.below(line, &bounds, candidates));
            }
        }
        attached
    }

    fn beside<'c>(&self, (strength, label): &Label, values: &'c [Candidate]) -> Vec<(Strength, &'c Candidate)> {
        let Some(first) = values.first() else { return Vec::new() };
        let between = letter_count(&self.text[label.end..first.range.start]);
        let is_in_phrase =
            self.text[..label.start].strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphabetic));
        let strength = if is_in_phrase || between > SHORT_WORD { Strength::Doubtful.min(*strength) } else { *strength };
        // A code follows its label at once.
        if between > if self.cues.kind == FieldKind::Text { 0 } else { REACH } {
            return Vec::new();
        }
        // A row of net, tax and gross shares one label.
        let in_row = |pair: &&[Candidate]| {
            let between = self.text.get(pair[0].range.end..pair[1].range.start).unwrap_or("");
            self.cues.largest && letter_count(between) <= SHORT_WORD && !between.contains('(')
        };
        values[..=values.windows(2).take_while(in_row).count()].iter().map(|value| (strength, value)).collect()
    }

    /// Pairs a line of labels with the line under it: by cell if both have the same cells, else one for one.
    fn below<'c>(
        &self,
        line: &[Label],
        bounds: &Range<usize>,
        candidates: &'c [Candidate],
    ) -> Vec<(Strength, &'c Candidate)> {
        let (text, next) = (self.text, next_line(self.text, bounds));
        let values = within(candidates, next.clone());
        let has_own_label = self.found.get(self.found.partition_point(|(_, label)| label.start < next.start));
        if has_own_label.is_some_and(|(_, label)| label.start < next.end) {
            return Vec::new();
        }
        let tabs = |range: Range<usize>| text[range].matches('\t').count();
        if tabs(bounds.clone()) > 0 {
            let under = |(strength, label): &Label| {
                let value = values
                    .iter()
                    .find(|value| tabs(next.start..value.range.start) == tabs(bounds.start..label.start))?;
                // The `Total` column of a table of items holds a line's total.
                let is_sure = !self.cues.largest
                    && letter_count(cell_around(text, label.start)) == letter_count(&text[label.clone()]);
                let is_summary = letter_count(&text[next.clone()]) <= SHORT_WORD * values.len();
                Some((if is_sure || is_summary { *strength } else { Strength::Doubtful.min(*strength) }, value))
            };
            return line.iter().filter(|_| tabs(next.clone()) == tabs(bounds.clone())).filter_map(under).collect();
        }
        let spare_letters = |all: &Range<usize>, parts: &mut dyn Iterator<Item = &Range<usize>>| {
            letter_count(&text[all.clone()]).saturating_sub(parts.map(|part| letter_count(&text[part.clone()])).sum())
        };
        // Labels and values that are both stacked could be paired in many ways.
        let following = next_line(text, &next);
        let is_stacked =
            within(candidates, following.clone()).len() == 1 && letter_count(&text[following]) <= SHORT_WORD;
        let is_plain = spare_letters(bounds, &mut line.iter().map(|(_, label)| label)) == 0
            && spare_letters(&next, &mut values.iter().map(|value| &value.range)) <= SHORT_WORD
            && values.len() == line.len()
            && !(is_stacked && self.cues.kind == FieldKind::Number);
        line.iter().zip(values).filter(|_| is_plain).map(|((strength, _), value)| (*strength, value)).collect()
    }

    /// Whether `place` comes right after, or right under, the label of another field, as a customer does after `Bill to`.
    pub fn is_claimed(&self, place: &Range<usize>) -> bool {
        const ATTENTION_LINE: usize = 4;
        let text = self.text;
        let column = |at: usize| text[line_around(text, at).start..at].matches('\t').count();
        let earlier = self.found[..self.found.partition_point(|(_, label)| label.end <= place.start)].iter().rev();
        earlier.take(4).filter(|(strength, _)| *strength == Strength::Against).any(|(_, label)| {
            let line = line_around(text, label.start);
            if line.contains(&place.start) {
                return letter_count(&text[label.end..place.start]) == 0;
            }
            let rest_of_cell = text[label.end..line.end].split('\t').next().unwrap_or("");
            let before_place = text[..place.start].rsplit(['\t', '\n']).next().unwrap_or("");
            next_line(text, &line).contains(&place.start)
                && column(label.start) == column(place.start)
                && letter_count(rest_of_cell) == 0
                && letter_count(before_place) <= ATTENTION_LINE
        })
    }
}

fn within(candidates: &[Candidate], range: Range<usize>) -> &[Candidate] {
    let index = |byte| candidates.partition_point(|candidate| candidate.range.start < byte);
    candidates.get(index(range.start)..index(range.end)).unwrap_or_default()
}

fn letter_count(text: &str) -> usize {
    text.chars().filter(|&c| c.is_alphabetic() && c != 'º').count()
}

/// The next line that is not blank.
fn next_line(text: &str, line: &Range<usize>) -> Range<usize> {
    let found = line_around(text, text.len() - text[line.end..].trim_start().len());
    if found.start < line.end { line.end..line.end } else { found }
}

fn cell_around(text: &str, at: usize) -> &str {
    let start = text[..at].rfind(['\t', '\n']).map_or(0, |edge| edge + 1);
    text[start..].split(['\t', '\n']).next().unwrap_or("")
}
