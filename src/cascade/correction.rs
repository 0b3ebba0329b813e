//! The check of an answer that a person gives. Only the schema can refuse it.

use std::collections::BTreeMap;
use std::ops::Range;

use rightshape_page::Layout;
use rightshape_page::print::decimal_of;
use serde::Serialize;
use serde_json::Value;

use super::Field;
use super::sorting::sort;
use super::verdict::Judge;
use crate::document::Document;
use crate::lint::captions::Strength;
use crate::lint::{Subject, Violation, rules};
use crate::shape::{Answer, FieldPath};
use crate::task::Task;

/// Where a person, or an earlier record, found each value: by JSON Pointer, in characters.
pub(crate) type Spans = BTreeMap<String, [usize; 2]>;

#[derive(Default, Serialize)]
pub(crate) struct Correction {
    /// As it would be saved: normalised, and with its computed fields.
    pub value: Value,
    pub fields: BTreeMap<String, Field>,
    /// What keeps it from being saved.
    pub faults: Vec<Violation>,
    /// The rules that the person may overrule.
    pub warnings: Vec<Violation>,
    /// The keys that the schema does not have, which were left out.
    #[serde(skip)]
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only a reviewer is told of them"))]
    pub dropped: Vec<String>,
}

impl Correction {
    /// Checks the JSON in `text`. `document` has no text if it is not at hand.
    pub fn check(task: &Task, text: &str, document: &Document, spans: &Spans) -> Self {
        let subject = task.subject(document);
        let answer = match read(task, text, document, &subject) {
            Ok(answer) => answer,
            Err(fault) => return Self { faults: vec![fault], ..Self::default() },
        };
        let sorted = sort(task, document);
        let is_credit = sorted.as_ref().is_ok_and(|sorted| sorted.is_credit);
        let verdict = Judge::new(task, document, is_credit).answer(&answer, |_| None);
        // The verdict has a credit note's amounts as they are printed, and the person's signs must stay.
        let mut value = task.check(&answer, document, &subject).value;
        task.restore_order(&mut value);

        // The check knows better than the validator why a value could not be read.
        let explained = |fault: Violation| {
            let is_unread = answer.snags.iter().any(|(pointer, _)| *pointer == fault.field);
            let cause = verdict.violations.iter().find(|other| is_unread && other.field == fault.field);
            match cause {
                Some(cause) if cause.rule == rules::AMBIGUOUS => Violation {
                    message: "this reads two ways; write a date as 2031-12-25, and a number with no grouping".into(),
                    ..cause.clone()
                },
                Some(cause) => cause.clone(),
                None => fault,
            }
        };
        let faults: Vec<_> = task.linter().validate(&value).into_iter().map(explained).collect();
        let mut warnings: Vec<_> = sorted.err().into_iter().chain(verdict.violations).collect();
        warnings.retain(|warning| faults.iter().all(|fault| fault.field != warning.field));

        let fields = place(task, &value, verdict.fields, spans, document, &subject);
        let dropped = answer.notes.iter().filter_map(|note| Some(note.split_once(": dropped")?.0.to_owned()));
        Self { value, fields, faults, warnings, dropped: dropped.collect() }
    }
}

/// What a person typed stands as it is. The document is asked only if that does not fit, as `Total: 1,250` would not.
fn read(task: &Task, text: &str, document: &Document, subject: &Subject<'_>) -> Result<Answer, Violation> {
    let alone = task.linter().subject(Layout::new("", subject.locale), false, &document.context);
    let answer = task.read(text, &alone).map_err(|error| Violation::new(rules::UNREADABLE, "", error.to_string()))?;
    let faults = |answer: &Answer| task.linter().validate(&answer.value).len();
    Ok(task.read(text, subject).ok().filter(|other| faults(other) < faults(&answer)).unwrap_or(answer))
}

/// Gives each value the place that is known for it, or else the check's own where no other could be meant.
fn place(
    task: &Task,
    value: &Value,
    found: BTreeMap<String, Field>,
    known: &Spans,
    document: &Document,
    subject: &Subject<'_>,
) -> BTreeMap<String, Field> {
    let layout = &subject.layout;
    let starts: Vec<_> = document.text.char_indices().map(|(start, _)| start).chain([document.text.len()]).collect();
    let bytes = |&[start, end]: &[usize; 2]| Some(*starts.get(start)?..*starts.get(end).filter(|_| start < end)?);
    let candidates = |pointer: &str| value.pointer(pointer).map(|value| prints_of(value, layout)).unwrap_or_default();

    let mut places = BTreeMap::new();
    for pointer in found.keys() {
        let by_caption = || {
            let captioned = task.linter().captioned(&FieldPath::parse(pointer), subject).into_iter();
            let mut own = captioned.filter(|own| own.strength > Strength::Doubtful);
            own.find(|own| value.pointer(pointer).is_some_and(|value| own.print.holds(value)))
                .map(|own| own.print.range)
        };
        let place = known.get(pointer).and_then(bytes).or_else(|| only(candidates(pointer))).or_else(by_caption);
        places.extend(place.map(|place| (pointer.clone(), place)));
    }
    // A cell stands on the line of its row's other cells.
    let mut lines: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (pointer, place) in &places {
        if let Some(row) = row_of(pointer) {
            lines.entry(row).or_default().push(layout.grid().line_at(place.start));
        }
    }
    let in_row = |pointer: &str| {
        let lines = lines.get(row_of(pointer)?)?;
        only(
            candidates(pointer)
                .into_iter()
                .filter(|print| lines.contains(&layout.grid().line_at(print.start)))
                .collect(),
        )
    };
    let field = |pointer: String| {
        let place = places.get(&pointer).cloned().or_else(|| in_row(&pointer));
        let span = place.as_ref().map(|place| layout.span(place));
        let page = span.and_then(|[start, _]| document.page_of(start));
        let boxes = place.map(|place| layout.boxes(&place)).unwrap_or_default();
        (pointer, Field { span, page, boxes, ..Field::default() })
    };
    found.into_keys().map(field).collect()
}

/// `/items/2` for `/items/2/amount`.
fn row_of(pointer: &str) -> Option<&str> {
    let (row, _) = pointer.rsplit_once('/')?;
    row.rsplit_once('/')?.1.parse::<usize>().ok().and(Some(row))
}

/// Every place where `value` stands as a whole.
fn prints_of(value: &Value, layout: &Layout<'_>) -> Vec<Range<usize>> {
    match value {
        Value::Number(number) => decimal_of(number).map(|number| layout.places_of(number).to_vec()).unwrap_or_default(),
        Value::String(text) => match text.parse::<jiff::civil::Date>().ok().filter(|_| text.get(4..5) == Some("-")) {
            Some(date) => {
                let dates = layout.dates().iter().filter(|printed| printed.readings.contains(&date));
                dates.map(|printed| printed.range.clone()).collect()
            }
            None => layout.find_all(text),
        },
        _ => Vec::new(),
    }
}

fn only(mut places: Vec<Range<usize>>) -> Option<Range<usize>> {
    if places.len() == 1 { places.pop() } else { None }
}
