//! All that the readers make of one document: a ruling for each field, and rows for each list.

use std::ops::Range;

use rightshape_page::{loose, strict};
use serde_json::Value;

use super::examples::{Examples, Reading};
use super::fields::{Candidate, Case, Ruling, Survey, Testimony};
use super::{Brief, CAPTIONS, EXAMPLES, Grade, Hint, Proposal, Slot, TABLES, hint, rows};
use crate::lint::{Subject, Violation};
use crate::shape::{FieldInfo, FieldPath, Types, same_value};

/// From this rank up, a table reader that agrees with the model is a second reading of its rows.
const SUPPORTING: f64 = 0.7;
/// From this rank up, code copies rows better than a small model whose own fail the check.
const MENDING: f64 = 0.4;

/// One choice of other rows than the likeliest gets this part of what those leave.
const OTHER_ROWS: f64 = 0.1;

/// What the readers make of one document.
pub(crate) struct Evidence<'a> {
    brief: &'a Brief,
    hints: Vec<(&'a FieldInfo, Option<Hint>)>,
    /// The likeliest rows of each list.
    pub(super) lists: Vec<(Slot<'a>, Option<Proposal>)>,
    learned: Option<Reading>,
    survey: Survey,
    /// The rulings with no language model.
    pub by_code: Vec<(&'a FieldInfo, Ruling)>,
}

impl<'a> Evidence<'a> {
    /// Runs every reader but the language model.
    pub fn gather(brief: &'a Brief, examples: Option<&'a Examples>, subject: &Subject<'_>) -> Self {
        let is_read = !brief.is_chat && !subject.layout.text.is_empty();
        let hints = if is_read { hints(brief, subject) } else { Vec::new() };
        let learned = if is_read { examples.map(|examples| examples.read(subject, &hints)) } else { None };
        let mut lists = Vec::new();
        for slot in Slot::all(&brief.linter).into_iter().filter(|slot| is_read && matches!(slot, Slot::List(_))) {
            let Slot::List(list) = slot else { continue };
            let by_code = rows(list, &brief.linter, subject);
            let taught = learned.as_ref().and_then(|learned| learned.rows_over(&list.path, by_code.as_ref()));
            lists.push((slot, taught.or(by_code)));
        }
        let mut evidence =
            Self { brief, hints, lists, learned, survey: Survey::new(brief, subject), by_code: Vec::new() };
        evidence.by_code =
            evidence.fields().map(|field| (field, evidence.hear(field, Testimony::default(), subject))).collect();
        evidence
    }

    /// The fields outside lists.
    pub fn fields(&self) -> impl Iterator<Item = &'a FieldInfo> {
        self.hints.iter().map(|(field, _)| *field)
    }

    /// Each list, with the rows that the readers propose.
    pub fn lists(&self) -> impl Iterator<Item = (Slot<'a>, Option<&Proposal>)> {
        self.lists.iter().map(|(slot, rows)| (*slot, rows.as_ref()))
    }

    /// Weighs what the readers and a language model say of `field`.
    pub fn hear(&self, field: &FieldInfo, testimony: Testimony<'_>, subject: &Subject<'_>) -> Ruling {
        let (brief, survey, learned) = (self.brief, &self.survey, self.learned.as_ref());
        let case = Case { brief, subject, survey, field, hints: &self.hints, learned, testimony };
        let mut ruling = case.rule();
        if let Some(value) = self.corrected(&field.path) {
            let place = ruling.of(value).and_then(|candidate| candidate.place.clone());
            ruling.candidates = vec![Candidate { value: value.clone(), place, probability: 1.0, is_the_models: true }];
        }
        ruling
    }

    /// What a person gave for a field or a list of this very document.
    pub fn corrected(&self, path: &FieldPath) -> Option<&Value> {
        self.learned.as_ref()?.corrected(path)
    }

    /// Whether the field's captions are sure of `value`, as they are only of a print that reads one way or adds up.
    pub fn is_borne_out_by_sums(&self, path: &FieldPath, value: &Value) -> bool {
        self.hint(path).is_some_and(|own| own.is_firm() && agree(&own.value, value))
    }

    /// What the captions propose for the field at `path`.
    pub fn hint(&self, path: &FieldPath) -> Option<&Hint> {
        self.hints.iter().find(|(field, _)| field.path == *path)?.1.as_ref()
    }

    fn rows(&self, path: &FieldPath) -> Option<&Proposal> {
        self.lists().find(|(slot, _)| slot.path() == path)?.1
    }

    /// Whether the readers count as a second reading of the list that `answer` has at `path`. `drafted` is the model's
    /// own answer.
    pub fn bears_out(&self, path: &FieldPath, answer: &Value, drafted: Option<&Value>) -> bool {
        let Some(rows) = self.rows(path).filter(|rows| agree(&rows.value, at(answer, path))) else { return false };
        let is_drafted = drafted.is_some_and(|drafted| agree(&rows.value, at(drafted, path)));
        rows.is_sure || (is_drafted && rows.probability >= SUPPORTING)
    }

    /// The names of the readers that ran.
    pub fn readers(&self) -> Vec<String> {
        let copies = self.brief.linter.leaves.iter().any(|field| self.brief.is_copied(field));
        let ran = [
            (CAPTIONS, copies && !self.hints.is_empty()),
            (TABLES, copies && !self.lists.is_empty()),
            (EXAMPLES, self.learned.is_some()),
        ];
        ran.into_iter().filter(|(_, has_run)| *has_run).map(|(name, _)| name.to_owned()).collect()
    }

    /// Whether a language model could change nothing.
    pub fn is_sure(&self) -> bool {
        let has_sure_rows = self.lists().all(|(_, rows)| rows.is_some_and(|rows| rows.is_sure));
        let has_slots = !self.hints.is_empty() || !self.lists.is_empty();
        has_slots && has_sure_rows && self.by_code.iter().all(|(_, ruling)| ruling.probability() >= Ruling::SURE)
    }

    pub fn is_sure_of(&self, pointer: &str) -> bool {
        let mut fields = self.by_code.iter().filter(|(_, ruling)| ruling.probability() >= Ruling::SURE);
        let mut lists = self.lists().filter(|(_, rows)| rows.is_some_and(|rows| rows.is_sure));
        fields.any(|(field, _)| field.path.pointer() == pointer)
            || lists.any(|(slot, _)| slot.path().pointer() == pointer)
    }

    /// The slots for which the readers have a likely value.
    pub fn likely_paths(&self) -> Vec<FieldPath> {
        let is_likely = |own: &Hint| own.grade > Grade::Guess && !own.value.is_null();
        let fields = self.hints.iter().filter(|(_, own)| own.as_ref().is_some_and(is_likely));
        let lists = self.lists().filter(|(_, rows)| rows.is_some_and(|rows| rows.probability >= Proposal::LIKELY));
        let is_taught = |field: &&FieldInfo| {
            let learned = self.learned.as_ref().and_then(|learned| learned.proposal(&field.path));
            learned.is_some_and(|own| own.probability >= Proposal::LIKELY && !own.value.is_null())
        };
        let mut paths: Vec<_> = fields.map(|(field, _)| field.path.clone()).collect();
        let taught: Vec<_> = self.fields().filter(is_taught).filter(|own| !paths.contains(&own.path)).collect();
        paths.extend(taught.into_iter().map(|field| field.path.clone()));
        paths.extend(lists.map(|(slot, _)| slot.path().clone()));
        paths
    }

    /// The keys of the top-level lists that a language model need not copy.
    pub fn known_lists(&self) -> Vec<String> {
        let known = |(slot, proposal): &(Slot, Option<Proposal>)| match &slot.path().0[..] {
            [key] if proposal.as_ref()?.is_sure => Some(key.clone()),
            _ => None,
        };
        self.lists.iter().filter_map(known).collect()
    }

    /// The readers' own answer.
    pub fn answer(&self) -> Value {
        let mut answer = Value::Object(serde_json::Map::new());
        for (field, ruling) in &self.by_code {
            self.set(&mut answer, Slot::Field(field), ruling.guess().map_or(Value::Null, |best| best.value.clone()));
        }
        for (slot, rows) in self.lists() {
            self.set(&mut answer, slot, rows.map_or(Value::Null, |rows| rows.value.clone()));
        }
        answer
    }

    /// Fills the lists that `answer` leaves out altogether with the rows that the readers are sure of.
    pub fn fill_lists(&self, answer: &mut Value) -> Vec<String> {
        let mut notes = Vec::new();
        for (slot, proposal) in &self.lists {
            let is_left_out = answer.is_object() && at(answer, slot.path()).is_null();
            let sure = proposal
                .as_ref()
                .filter(|own| own.is_sure && own.value.as_array().is_some_and(|rows| !rows.is_empty()));
            if let Some(proposal) = sure.filter(|_| is_left_out) {
                self.set(answer, *slot, proposal.value.clone());
                notes.push(format!("{}: the rows are those of the {} reader", slot.path().pointer(), proposal.reader));
            }
        }
        notes
    }

    /// Puts the readers' rows in place of a small model's, where they are sure or its own have `faults`. Returns the
    /// pointers of those lists.
    pub fn mend_lists(&self, answer: &mut Value, faults: &[Violation]) -> Vec<String> {
        let mut mended = Vec::new();
        for (slot, rows) in self.lists() {
            let (pointer, own) = (slot.path().pointer(), at(answer, slot.path()));
            let Some(rows) = rows.filter(|rows| !agree(&rows.value, own)) else { continue };
            let is_faulty = own.is_null() || faults.iter().any(|fault| is_within(&fault.field, &pointer));
            if rows.is_sure || (is_faulty && rows.probability > MENDING) {
                self.set(answer, slot, rows.value.clone());
                mended.push(pointer);
            }
        }
        mended
    }

    /// The probability and the place of each cell of the lists in `answer` that are the readers' too, by pointer. A list
    /// that they give with no cells has its own pointer.
    pub fn cells(&self, answer: &Value) -> Vec<(String, f64, Option<Range<usize>>)> {
        let mut cells = Vec::new();
        for (slot, rows) in self.lists() {
            let Some(rows) = rows.filter(|rows| agree(&rows.value, at(answer, slot.path()))) else {
                // Other rows than the examples' share what those leave.
                let taught = self.learned.as_ref().and_then(|learned| learned.proposal(slot.path()));
                let left = taught.map(|own| own.probability.min(1.0 - own.probability) * OTHER_ROWS);
                cells.extend(left.map(|left| (slot.path().pointer(), left, None)));
                continue;
            };
            // Each cell takes an equal share, so that the product is the list's probability.
            let (pointer, share) =
                (slot.path().pointer(), rows.probability.powf(1.0 / rows.places.len().max(1) as f64));
            cells.extend(
                rows.places.iter().map(|(cell, place)| (format!("{pointer}{cell}"), share, Some(place.clone()))),
            );
            if rows.places.is_empty() {
                cells.push((pointer, share, None));
            }
        }
        cells
    }

    /// The likeliest value of each slot that the examples cover, for a prompt.
    pub fn learned_values(&self) -> Option<Value> {
        self.learned.as_ref().map(Reading::values)
    }

    /// Puts `value` in its slot. Null is left out where the schema does not allow it, and so is a parent of nulls.
    pub fn set(&self, answer: &mut Value, slot: Slot<'_>, value: Value) {
        let Some((key, parents)) = slot.path().0.split_last() else { return *answer = value };
        let may_be_null = matches!(slot, Slot::Field(field) if self.brief.outline()[field.shape].allows(Types::NULL));
        let mut parent = answer;
        for name in parents {
            if !parent.is_object() || (value.is_null() && !parent[name].is_object()) {
                return;
            }
            parent = &mut parent[name];
            if parent.is_null() {
                *parent = Value::Object(serde_json::Map::new());
            }
        }
        let Some(members) = parent.as_object_mut() else { return };
        if value.is_null() && !may_be_null {
            members.shift_remove(key);
        } else {
            members.insert(key.clone(), value);
        }
    }
}

/// What the captions propose for each field outside lists.
pub(super) fn hints<'a>(brief: &'a Brief, subject: &Subject<'_>) -> Vec<(&'a FieldInfo, Option<Hint>)> {
    let hinted =
        |slot| if let Slot::Field(field) = slot { Some((field, hint(field, &brief.linter, subject))) } else { None };
    Slot::all(&brief.linter).into_iter().filter_map(hinted).collect()
}

pub(crate) fn at<'v>(answer: &'v Value, path: &FieldPath) -> &'v Value {
    path.0.iter().fold(answer, |value, name| &value[name])
}

pub(crate) fn is_within(pointer: &str, parent: &str) -> bool {
    pointer.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `answer` gives what is `proposed`. It may have computed members besides.
pub(super) fn agree(proposed: &Value, answer: &Value) -> bool {
    match (proposed, answer) {
        (Value::String(a), Value::String(b)) => strict(a) == strict(b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b)),
        (Value::Object(members), Value::Object(_)) => members.iter().all(|(name, member)| agree(member, &answer[name])),
        _ => same_value(proposed, answer),
    }
}

/// Whether two readings differ at most in the marks around a text, such as the `#` of a code.
pub(crate) fn is_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::String(one), Value::String(other)) => {
            one == other || (loose(one) == loose(other) && loose(one).len() > 2)
        }
        _ => agree(one, other),
    }
}
