//! Label cues: the number, date or code that follows a field's label in the document.

use std::ops::Range;

use serde_json::Value;

use super::grounding::{Source, letters};
use crate::shape::print::json_number;
use crate::shape::{FieldKind, same_value};

/// The labels of one field.
#[derive(Clone, Debug)]
pub(crate) struct Cues {
    pub kind: FieldKind,
    pub strong: Vec<String>,
    /// Labels that count only where no strong one has a value.
    pub weak: Vec<String>,
    /// Labels of look-alike values, such as a due date.
    pub against: Vec<String>,
    /// Of several labelled amounts, the largest is meant.
    pub largest: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Against,
    Weak,
    Strong,
}

/// A value of the field's kind that stands in the document.
#[derive(Clone, Debug)]
struct Candidate {
    range: Range<usize>,
    values: Vec<Value>,
    has_cents: bool,
}

impl Candidate {
    fn holds(&self, value: &Value) -> bool {
        self.values.iter().any(|own| match (own, value) {
            (Value::String(own), Value::String(value)) => letters(own) == letters(value),
            _ => same_value(own, value),
        })
    }

    fn size(&self) -> f64 {
        self.values.iter().filter_map(Value::as_f64).map(f64::abs).fold(0.0, f64::max)
    }
}

/// What the labels of a document say about a field.
enum Cued {
    One(Candidate),
    /// The labels point to different values; this one is the likeliest.
    Several(Candidate),
    /// No label of the field has a value.
    Silent {
        labelled_otherwise: Vec<Candidate>,
        unlabelled: Vec<Candidate>,
    },
}

impl Cues {
    /// Where the labels put `value`, if they put it anywhere; or why they speak against it.
    pub(super) fn check(&self, value: &Value, source: &Source<'_>) -> Result<Option<Range<usize>>, &'static str> {
        match self.read(source) {
            Cued::One(candidate) if candidate.holds(value) => Ok(Some(candidate.range)),
            Cued::One(_) => Err("is not the value that follows the field's label in the document"),
            Cued::Several(_) => {
                Err("cannot be confirmed: the field's labels in the document point to different values")
            }
            Cued::Silent { labelled_otherwise, unlabelled } => {
                let holds = |candidate: &Candidate| candidate.holds(value);
                let is_claimed = value.as_str().is_some_and(|text| self.is_claimed(text, source));
                if is_claimed || (labelled_otherwise.iter().any(holds) && !unlabelled.iter().any(holds)) {
                    Err("follows the label of another field in the document")
                } else if self.kind == FieldKind::Date && !unlabelled.iter().all(holds) {
                    Err("cannot be confirmed: it has no label, and the document has other dates")
                } else {
                    Ok(None)
                }
            }
        }
    }

    /// The place and value that the labels point to most.
    pub(super) fn likeliest(&self, source: &Source<'_>) -> Option<(Range<usize>, Value)> {
        match self.read(source) {
            Cued::One(candidate) | Cued::Several(candidate) => {
                Some((candidate.range, candidate.values.into_iter().next()?))
            }
            Cued::Silent { .. } => None,
        }
    }

    /// Whether `text` stands only just after the labels of other fields, as a customer's name does after `Bill to`.
    fn is_claimed(&self, text: &str, source: &Source<'_>) -> bool {
        const MAX_LETTERS_BEFORE: usize = 4;
        let labels = self.labels(source);
        let is_claimed = |place: &Range<usize>| {
            labels[..labels.partition_point(|(_, label)| label.end <= place.start)].last().is_some_and(
                |(strength, label)| {
                    *strength == Strength::Against
                        && letters(&source.text[label.end..place.start]).len() <= MAX_LETTERS_BEFORE
                },
            )
        };
        let places = source.find_all(text);
        !places.is_empty() && places.iter().all(is_claimed)
    }

    fn read(&self, source: &Source<'_>) -> Cued {
        let candidates = self.candidates(source);
        let mut labelled = self.attach(source, &candidates);
        if labelled.iter().any(|(strength, candidate)| *strength > Strength::Against && candidate.has_cents) {
            labelled.retain(|(_, candidate)| candidate.has_cents);
        }
        // A paid invoice has nothing left to pay, which says nothing about its total.
        labelled.retain(|(_, candidate)| !self.largest || candidate.size() > 0.0);
        let best = labelled.iter().map(|(strength, _)| *strength).max().unwrap_or(Strength::Against);
        let at_least = |least| labelled.iter().filter(move |(strength, _)| *strength >= least).map(|(_, c)| *c);
        let largest = |least| at_least(least).reduce(|a, b| if b.size() > a.size() { b } else { a });
        let Some(chosen) = largest(best).filter(|_| best > Strength::Against) else {
            let taken: rustc_hash::FxHashSet<_> = labelled.iter().map(|(_, candidate)| candidate.range.start).collect();
            let (labelled_otherwise, unlabelled) =
                candidates.iter().cloned().partition(|candidate| taken.contains(&candidate.range.start));
            return Cued::Silent { labelled_otherwise, unlabelled };
        };
        let agree = match self.largest {
            true => largest(Strength::Weak).is_some_and(|other| other.size() == chosen.size()),
            false => at_least(best).all(|other| other.values.iter().any(|value| chosen.holds(value))),
        };
        if agree { Cued::One(chosen.clone()) } else { Cued::Several(chosen.clone()) }
    }

    /// The labels in the document, in order. Where two overlap, the longer one counts: `due date`, not `date`.
    fn labels(&self, source: &Source<'_>) -> Vec<(Strength, Range<usize>)> {
        let lists =
            [(Strength::Against, &self.against), (Strength::Weak, &self.weak), (Strength::Strong, &self.strong)];
        let mut found: Vec<_> = lists
            .into_iter()
            .flat_map(|(strength, labels)| {
                labels
                    .iter()
                    .flat_map(move |label| source.find_all(label).into_iter().map(move |range| (strength, range)))
            })
            .filter(|(_, range)| !source.text[range.clone()].contains('\n'))
            .collect();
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
        found
    }

    /// Gives each label the values after it on its line, or else those below it, as in a table's header.
    fn attach<'c>(&self, source: &Source<'_>, candidates: &'c [Candidate]) -> Vec<(Strength, &'c Candidate)> {
        let text = source.text;
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length);
        let within = |range: Range<usize>| {
            let index = |byte| candidates.partition_point(|candidate| candidate.range.start < byte);
            &candidates[index(range.start)..index(range.end)]
        };
        let labels = self.labels(source);
        let mut attached = Vec::new();
        for line in labels.chunk_by(|(_, a), (_, b)| !text[a.end..b.start].contains('\n')) {
            let end = line_end(line[line.len() - 1].1.end);
            let before = attached.len();
            for (index, (strength, label)) in line.iter().enumerate() {
                let beside = within(label.end..line.get(index + 1).map_or(end, |(_, next)| next.start));
                // A code follows its label at once; a date or amount may come after a few words.
                let words_between = |candidate: &&Candidate| letters(&text[label.end..candidate.range.start]).len();
                let reach = if self.kind == FieldKind::Text { 0 } else { MAX_LETTERS_BETWEEN };
                let near =
                    beside.first().filter(|candidate| words_between(candidate) <= reach).map_or(0, |_| beside.len());
                attached.extend(beside[..if self.largest { near } else { near.min(1) }].iter().map(|c| (*strength, c)));
            }
            let next = text.len() - text[end..].trim_start().len();
            let next_line = next..line_end(next);
            let has_own_label = labels.get(labels.partition_point(|(_, label)| label.start < next));
            let below = within(next_line.clone());
            if attached.len() > before || has_own_label.is_some_and(|(_, label)| label.start < next_line.end) {
                continue;
            }
            let is_alone = letters(&text[line[0].1.end..end]).is_empty();
            let starts_line = below.first().is_some_and(|first| letters(&text[next..first.range.start]).len() <= 3);
            if below.len() == line.len() && (line.len() > 1 || line[0].0 != Strength::Weak || (is_alone && starts_line))
            {
                attached.extend(line.iter().zip(below).map(|((strength, _), candidate)| (*strength, candidate)));
            }
        }
        attached
    }

    fn candidates(&self, source: &Source<'_>) -> Vec<Candidate> {
        let dates = source.dates();
        let is_in_date = |range: &Range<usize>| {
            let date = dates.get(dates.partition_point(|date| date.range.end <= range.start));
            // Eight digits that read as a date may as well be a code.
            date.is_some_and(|date| {
                date.range.start <= range.start
                    && range.end <= date.range.end + 1
                    && source.text[date.range.clone()].parse::<u32>().is_err()
            })
        };
        let mut found: Vec<_> = match self.kind {
            FieldKind::Date => {
                let values =
                    |readings: &[jiff::civil::Date]| readings.iter().map(|date| date.to_string().into()).collect();
                let printed = dates.iter().filter(|date| source.text[date.range.clone()].parse::<u32>().is_err());
                return printed
                    .map(|date| Candidate {
                        range: date.range.clone(),
                        values: values(&date.readings),
                        has_cents: false,
                    })
                    .collect();
            }
            FieldKind::Number => source
                .numbers()
                .iter()
                .filter(|number| !source.text[number.range.end..].trim_start_matches(' ').starts_with('%'))
                .map(|number| Candidate {
                    range: number.range.clone(),
                    values: number
                        .readings
                        .iter()
                        .filter_map(|value| json_number(&value.to_string()))
                        .map(Value::from)
                        .collect(),
                    has_cents: number.readings.iter().any(|value| value.scale() == 2),
                })
                .collect(),
            _ => codes(source.text),
        };
        found.retain(|candidate| !is_in_date(&candidate.range));
        if self.kind == FieldKind::Text {
            found.dedup_by(|next, code| continues_code(source.text, code, next));
        }
        found
    }
}

const MAX_LETTERS_BETWEEN: usize = 32;

/// Joins `next` to `code` if it reads as more of it, as in `2031 0044` or `17 / 2031`.
fn continues_code(text: &str, code: &mut Candidate, next: &Candidate) -> bool {
    let rest = &text[next.range.clone()];
    let continues = match &text[code.range.end..next.range.start] {
        " " => rest.len() >= 3 && rest.chars().all(|c| c.is_ascii_digit()),
        gap => matches!(gap, " / " | " - "),
    };
    if continues {
        code.range.end = next.range.end;
        code.values = vec![text[code.range.clone()].into()];
    }
    continues
}

/// The tokens that hold a digit, such as `INV/2023/08`, with a series such as the `RE` of `RE 4471`.
fn codes(text: &str) -> Vec<Candidate> {
    let is_code_char = |c: char| c.is_alphanumeric() || "-/_.".contains(c);
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(offset) = text[end..].find(|c: char| c.is_ascii_digit()) {
        let digit = end + offset;
        let token = text[end..digit].trim_end_matches(|c| is_code_char(c) && c != '.').len();
        let mut start = digit - text[end + token..digit].trim_start_matches(['-', '/', '_']).len();
        let before = text[end..start].strip_suffix(' ').unwrap_or("");
        let series = &before[before.trim_end_matches(|c: char| c.is_ascii_uppercase()).len()..];
        let stands_alone = !before[..before.len() - series.len()].ends_with(char::is_alphanumeric);
        if start == digit
            && (1..=3).contains(&series.len())
            && stands_alone
            && !["NO", "NR", "N", "ID"].contains(&series)
        {
            start -= series.len() + 1;
        }
        end = text[digit..].find(|c| !is_code_char(c)).map_or(text.len(), |length| digit + length);
        let code = text[start..end].trim_end_matches(['-', '/', '_', '.']);
        found.push(Candidate { range: start..start + code.len(), values: vec![code.into()], has_cents: false });
    }
    found
}
