//! A document as the span model sees it: the candidates for each kind of value.

use std::ops::Range;

use rightshape_page::Layout;
use rightshape_page::print::decimal_of;
use serde_json::Value;

use super::figures::{self, Figure, Quantity};
use super::lattice::{BAGS_PER_ITEM, Candidate, Lattice};
use super::phrases;
use super::scorer::MAX_RUN;
use super::symbols::{Symbol, Words, mix, symbol};
use crate::read::{Hint, number};
use crate::shape::FieldInfo;

/// The kinds of value that have candidates.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Phrase,
    Number,
    Date,
    /// One of these, whether printed or not: an enum, a boolean, or null.
    Choice(Vec<Value>),
}

pub(super) struct Page {
    pub words: Words,
    numbers: Vec<Figure>,
    dates: Vec<Figure>,
}

impl Page {
    pub fn new(layout: &Layout<'_>, hints: &[(&FieldInfo, Option<Hint>)]) -> Self {
        let mut words = Words::new(layout);
        for (field, hint) in hints {
            let Some(hint) = hint else { continue };
            let name = mix(symbol(field.path.to_string().chars()), hint.is_firm().into());
            words.answered.push(name);
            if let Some(place) = &hint.place {
                let run = words.covering(place);
                for key in [2 * run.start, 2 * run.end.max(1) - 1] {
                    words.proposed.entry(key).or_default().push(name);
                }
            }
        }
        Self { numbers: figures::numbers(layout, &words), dates: figures::dates(layout, &words), words }
    }

    fn figures(&self, kind: &Kind) -> &[Figure] {
        if *kind == Kind::Date { &self.dates } else { &self.numbers }
    }

    pub fn lattice(&self, kind: &Kind, layout: &Layout<'_>) -> Lattice {
        match kind {
            Kind::Phrase => phrases::lattice(&self.words),
            Kind::Number | Kind::Date => figures::lattice(layout, &self.words, self.figures(kind)),
            Kind::Choice(choices) => self.choices(choices, layout),
        }
    }

    /// One item for each choice, whose features are the words around its own prints, and the document's words.
    fn choices(&self, choices: &[Value], layout: &Layout<'_>) -> Lattice {
        const MAX_WORDS: usize = 600;
        const MAX_PRINTS: usize = 12;
        let words = &self.words.words;
        let mut bag: Vec<_> = words.iter().take(MAX_WORDS).map(|word| word.stem).collect();
        bag.extend(words.windows(2).take(MAX_WORDS).map(|pair| mix(pair[0].form, pair[1].form)));
        bag.sort_unstable();
        bag.dedup();
        let mut lattice = Lattice::default();
        for (index, choice) in (0..).zip(choices) {
            lattice.lines.push(0);
            lattice.add("choice", [index]);
            bag.iter().for_each(|&word| lattice.add("with", [index, word]));
            let prints = choice.as_str().map(|choice| layout.find_loosely(choice)).unwrap_or_default();
            lattice.add("printed", [prints.len().min(2) as Symbol]);
            for run in prints.iter().take(MAX_PRINTS).map(|print| self.words.covering(print)) {
                for offset in 1..=3 {
                    lattice.add("before", [offset.min(2) as Symbol, self.words.near(run.start, -offset).form]);
                }
                lattice.add("after", [self.words.near(run.end, 0).form]);
            }
            (0..BAGS_PER_ITEM).for_each(|_| lattice.close_bag());
        }
        lattice
    }

    /// The candidates that spell a normalised value.
    pub fn find(&self, kind: &Kind, value: &Value, layout: &Layout<'_>) -> Vec<Candidate> {
        let item = |index: usize| Candidate::Run(index..index + 1);
        let quantity = match (kind, value) {
            (Kind::Choice(choices), _) => {
                return choices.iter().position(|choice| choice == value).map(item).into_iter().collect();
            }
            (_, Value::Null) => return vec![Candidate::Absent],
            (Kind::Phrase, Value::String(text)) => {
                let runs = layout.find_loosely(text).into_iter().map(|place| self.words.covering(&place));
                return runs.filter(|run| (1..=MAX_RUN).contains(&run.len())).map(Candidate::Run).collect();
            }
            (Kind::Number, Value::Number(number)) => decimal_of(number).map(Quantity::Number),
            (Kind::Date, Value::String(text)) => text.parse().ok().map(Quantity::Date),
            _ => None,
        };
        let prints = self.figures(kind).iter().enumerate().filter(|(_, figure)| Some(figure.quantity) == quantity);
        prints.map(|(index, _)| item(index)).collect()
    }

    pub fn place(&self, kind: &Kind, candidate: &Candidate, layout: &Layout<'_>) -> Option<Range<usize>> {
        let Candidate::Run(run) = candidate else { return None };
        match kind {
            Kind::Phrase => Some(with_own_marks(
                layout.text,
                self.words.words[run.start].range.start..self.words.words[run.end - 1].range.end,
            )),
            Kind::Number | Kind::Date => Some(self.figures(kind)[run.start].bytes.clone()),
            Kind::Choice(_) => None,
        }
    }

    pub fn value(&self, kind: &Kind, candidate: &Candidate, layout: &Layout<'_>) -> Option<Value> {
        match (candidate, kind) {
            (Candidate::Absent, Kind::Choice(_)) | (Candidate::Unlisted, _) => None,
            (Candidate::Absent, _) => Some(Value::Null),
            (Candidate::Run(run), Kind::Choice(choices)) => Some(choices[run.start].clone()),
            (Candidate::Run(_), Kind::Phrase) => Some(layout.joined(&[self.place(kind, candidate, layout)?]).into()),
            (Candidate::Run(run), _) => match self.figures(kind)[run.start].quantity {
                Quantity::Number(value) => Some(number(value)).filter(Value::is_number),
                Quantity::Date(date) => Some(date.to_string().into()),
            },
        }
    }
}

/// Takes in the punctuation that belongs to the words: a bracket's partner, a plus, an abbreviation's last point.
pub(super) fn with_own_marks(text: &str, words: Range<usize>) -> Range<usize> {
    let Range { mut start, mut end } = words;
    let inside = &text[start..end];
    for (open, _) in [('(', ')'), ('[', ']')]
        .into_iter()
        .filter(|(open, close)| inside.find(*close).is_some_and(|at| !inside[..at].contains(*open)))
    {
        start -= usize::from(text[..start].ends_with(open));
    }
    start -= usize::from(text[..start].ends_with('+') && inside.starts_with(|c: char| c.is_ascii_digit()));
    let last_word = inside.rsplit(char::is_whitespace).next().unwrap_or(inside);
    let is_initials = last_word.contains('.') && last_word.split('.').all(|part| part.chars().count() == 1);
    end += usize::from(is_initials && text[end..].starts_with('.'));
    end += usize::from(text[end..].starts_with('%'));
    for (_, close) in [('(', ')'), ('[', ']')]
        .into_iter()
        .filter(|(open, close)| inside.rfind(*open).is_some_and(|at| !inside[at..].contains(*close)))
    {
        end += usize::from(text[end..].starts_with(close));
    }
    start..end
}
