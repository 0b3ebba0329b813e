//! Joins the readers' proposals with each other, and with a language model's answer.

use std::ops::Range;

use rightshape_page::captions::Wanted;
use rightshape_page::table::Role;
use rightshape_page::{loose, strict};
use serde_json::Value;

use super::Brief;
use super::examples::Examples;
use super::examples::Reading;
use super::letterhead::has_legal_form;
use super::{CAPTIONS, EXAMPLES, Proposal, Slot, TABLES, is_alike, propose};
use crate::lint::captions::Topic;
use crate::lint::{ListKind, Subject, Violation, rules};
use crate::shape::{FieldKind, FieldPath, Types, same_value};

/// From this probability up, a reader that agrees with the model is a second reading.
const SUPPORTING: f64 = 0.7;
/// A year in brackets can be part of a company's name.
const YEAR_DIGITS: usize = 4;

/// What the readers make of one document.
pub(crate) struct Evidence<'a> {
    brief: &'a Brief,
    examples: Option<&'a Examples>,
    pub(super) slots: Vec<(Slot<'a>, Option<Proposal>)>,
    learned: Option<Reading>,
    /// What code proposes for the slots that the examples have taken over.
    overruled: Vec<(&'a FieldPath, Proposal)>,
}

/// A model's answer, with the readers' values where those outweigh its own.
pub(crate) struct Joined {
    pub value: Value,
    /// The pointers of the slots that were replaced.
    pub replaced: Vec<String>,
    pub notes: Vec<String>,
}

/// How well the readers support one scalar of an answer.
pub(crate) struct Support {
    pub probability: f64,
    /// Whether it is a learned probability, which also counts against a value that the reader did not propose.
    pub is_learned: bool,
    pub place: Option<Range<usize>>,
}

impl<'a> Evidence<'a> {
    /// Runs every reader. The examples see what the others propose, and have the last word on what they cover.
    pub fn gather(brief: &'a Brief, examples: Option<&'a Examples>, subject: &Subject<'_>) -> Self {
        let slots = if brief.is_chat { Vec::new() } else { Slot::all(&brief.linter) };
        let mut slots: Vec<_> = slots.into_iter().map(|slot| (slot, propose(slot, &brief.linter, subject))).collect();
        let examples = examples.filter(|_| !subject.layout.text.is_empty());
        let learned = examples.map(|examples| examples.read(subject, &slots));
        let mut overruled = Vec::new();
        for (slot, proposal) in &mut slots {
            if let Some(taught) = learned.as_ref().and_then(|learned| learned.proposal(slot.path())) {
                overruled.extend(proposal.replace(taught.clone()).map(|by_code| (slot.path(), by_code)));
            }
        }
        Self { brief, examples, slots, learned, overruled }
    }

    /// The proposal for a slot that has the last word.
    fn proposal(&self, path: &FieldPath) -> Option<&Proposal> {
        self.slots.iter().find(|(slot, _)| slot.path() == path)?.1.as_ref()
    }

    /// What captions and tables propose for a slot, whatever the examples make of it.
    pub fn by_code(&self, path: &FieldPath) -> Option<&Proposal> {
        let overruled = self.overruled.iter().find(|(own, _)| *own == path).map(|(_, proposal)| proposal);
        overruled.or(self.proposal(path).filter(|proposal| proposal.reader != EXAMPLES))
    }

    /// Whether the readers count as a second reading of what `answer` has at `path`. `drafted` is the model's own answer.
    pub fn bears_out(&self, path: &FieldPath, answer: &Value, drafted: Option<&Value>) -> bool {
        let own = at(answer, path);
        // What was learned from a model repeats its mistakes.
        let is_echo = self.examples.is_some_and(Examples::are_model_labelled);
        let learned = self.proposal(path).filter(|_| !is_echo);
        let drafted = drafted.map(|drafted| at(drafted, path));
        let drafted = drafted.map(|drafted| if self.adds_registration(path, drafted, own) { own } else { drafted });
        // A sure reader's value replaces the model's, but then two readings differ.
        let is_disputed = drafted.is_some_and(|drafted| {
            [own, drafted].iter().all(|value| !value.is_null() && !value.is_array()) && !is_alike(own, drafted)
        });
        [self.by_code(path), learned].into_iter().flatten().any(|proposal| {
            let is_drafted = drafted.is_some_and(|drafted| agree(&proposal.value, drafted));
            let is_enough = (proposal.is_sure && !is_disputed) || (is_drafted && proposal.probability >= SUPPORTING);
            is_enough && is_alike(&proposal.value, own)
        })
    }

    /// The names of the readers that ran.
    pub fn readers(&self) -> Vec<String> {
        let has = |wants_list: bool| self.slots.iter().any(|(slot, _)| matches!(slot, Slot::List(_)) == wants_list);
        let copies = self.brief.linter.leaves.iter().any(|field| self.brief.is_copied(field));
        let ran = [(CAPTIONS, copies && has(false)), (TABLES, copies && has(true)), (EXAMPLES, self.learned.is_some())];
        ran.into_iter().filter(|(_, has_run)| *has_run).map(|(name, _)| name.to_owned()).collect()
    }

    /// Whether a language model could change nothing.
    pub fn is_sure(&self) -> bool {
        let is_sure =
            |(_, proposal): &(Slot, Option<Proposal>)| proposal.as_ref().is_some_and(|proposal| proposal.is_sure);
        !self.slots.is_empty() && self.slots.iter().all(is_sure)
    }

    pub fn is_sure_of(&self, pointer: &str) -> bool {
        self.slots
            .iter()
            .any(|(slot, own)| slot.path().pointer() == pointer && own.as_ref().is_some_and(|own| own.is_sure))
    }

    /// The slots for which the readers have a likely value.
    pub fn likely_paths(&self) -> Vec<FieldPath> {
        let is_likely = |own: &Proposal| own.probability >= Proposal::LIKELY && !own.value.is_null();
        self.slots
            .iter()
            .filter(|(_, own)| own.as_ref().is_some_and(is_likely))
            .map(|(slot, _)| slot.path().clone())
            .collect()
    }

    /// The keys of the top-level lists that a language model need not copy.
    pub fn known_lists(&self) -> Vec<String> {
        let known = |(slot, proposal): &(Slot, Option<Proposal>)| match (slot, &slot.path().0[..]) {
            (Slot::List(_), [key]) if proposal.as_ref()?.is_sure => Some(key.clone()),
            _ => None,
        };
        self.slots.iter().filter_map(known).collect()
    }

    /// The readers' own answer.
    pub fn answer(&self) -> Value {
        let mut answer = Value::Object(serde_json::Map::new());
        for (slot, proposal) in &self.slots {
            self.set(&mut answer, *slot, proposal.as_ref().map_or(Value::Null, |proposal| proposal.value.clone()));
        }
        answer
    }

    /// A violation for each slot that the readers only guess at.
    pub fn doubts(&self, subject: &Subject<'_>) -> Vec<Violation> {
        // An optional field is taken to be absent if the document captions most of the others, and not this one.
        let read =
            self.slots.iter().flat_map(|(_, proposal)| proposal).filter(|own| own.probability >= Proposal::LIKELY);
        let is_form = 2 * read.count() > self.slots.len();
        let doubt = |(slot, proposal): &(Slot, Option<Proposal>)| {
            // Sums that were not understood may well hold a subtotal or a tax.
            let is_common =
                |role: Role| matches!(role, Role::Subtotal | Role::Net | Role::Tax | Role::Service | Role::Total);
            let captions = self.brief.linter.captions.field(slot.path());
            let has_captions = captions.is_some_and(|field| {
                field.role.map_or(field.is_known || field.topic == Topic::Iban, |role| !is_common(role))
            });
            let message = match proposal {
                Some(proposal) if proposal.probability >= Proposal::LIKELY => return None,
                Some(proposal) => format!("the {} reader is not sure of this value", proposal.reader),
                None if is_form
                    && (has_captions || matches!(slot, Slot::List(_)))
                    && !self.may_be_printed(*slot, subject) =>
                {
                    return None;
                }
                None => "no caption, table or example gives this field; add --examples, or name a --model".into(),
            };
            Some(Violation::new(rules::LOW_CONFIDENCE, slot.path().pointer(), message))
        };
        self.slots.iter().filter_map(doubt).collect()
    }

    /// Whether the document has something left over that a slot with no proposal might be: a date, or amounts.
    fn may_be_printed(&self, slot: Slot<'_>, subject: &Subject<'_>) -> bool {
        let (layout, statement) = (&subject.layout, subject.layout.statement());
        match slot {
            Slot::List(list) if list.kind == ListKind::Items => {
                statement.lines.iter().any(|line| line.role.is_none() && line.money().next().is_some())
            }
            Slot::List(_) => true,
            Slot::Field(field) if field.kind == FieldKind::Date => {
                let claimed = self.brief.linter.captioned(&field.path, subject);
                let proposed: Vec<_> =
                    self.slots.iter().filter_map(|(_, own)| own.as_ref()?.value.as_str()?.parse().ok()).collect();
                // Only a day after those that were read can be a deadline.
                layout.dates().iter().filter(|date| !date.is_compact).any(|date| {
                    let is_later =
                        date.readings.iter().all(|day| proposed.iter().all(|other: &jiff::civil::Date| day > other));
                    let is_in_row = statement
                        .table
                        .as_ref()
                        .is_some_and(|table| table.row_at(layout.grid().line_at(date.range.start)).is_some());
                    is_later && !is_in_row && claimed.iter().all(|other| other.print.range != date.range)
                })
            }
            Slot::Field(_) => false,
        }
    }

    /// Fills the lists that `answer` leaves out altogether with the rows that the readers are sure of.
    pub fn fill_lists(&self, answer: &mut Value) -> Vec<String> {
        let mut notes = Vec::new();
        for (slot, proposal) in &self.slots {
            let is_left_out = matches!(slot, Slot::List(_)) && answer.is_object() && at(answer, slot.path()).is_null();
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

    /// `faults` are the violations of the model's `answer`.
    pub fn join(&self, answer: &Value, faults: &[Violation], subject: &Subject<'_>) -> Joined {
        let mut joined = Joined { value: answer.clone(), replaced: Vec::new(), notes: Vec::new() };
        for (slot, proposal) in &self.slots {
            let (pointer, own) = (slot.path().pointer(), at(answer, slot.path()));
            let Some(proposal) = proposal.as_ref().filter(|proposal| !agree(&proposal.value, own)) else { continue };
            let is_faulty = faults.iter().any(|fault| is_within(&fault.field, &pointer));
            let is_outweighed =
                match self.learned.as_ref().and_then(|learned| learned.outweighs(slot.path(), own, subject)) {
                    Some(is_outweighed) => is_outweighed,
                    // Rows that add up nearly are still better copied by code.
                    None if matches!(slot, Slot::List(_)) => proposal.probability > 0.4 && (is_faulty || own.is_null()),
                    None if own.is_null() => proposal.probability > 0.7,
                    None if self.adds_registration(slot.path(), own, &proposal.value) => true,
                    None => proposal.probability >= 0.7 && self.is_cut_name(*slot, own, &proposal.value),
                };
            // Whether a mark such as `#` is part of a code, the model may know better.
            let is_spelling = own.as_str().zip(proposal.value.as_str()).is_some_and(|(a, b)| loose(a) == loose(b));
            if is_spelling && !is_faulty {
                continue;
            }
            if proposal.is_sure || is_outweighed || (is_faulty && proposal.probability >= Proposal::LIKELY) {
                if let Slot::Field(_) = slot {
                    joined
                        .notes
                        .push(format!("{pointer}: the {} reader's value replaces the model's {own}", proposal.reader));
                }
                self.set(&mut joined.value, *slot, proposal.value.clone());
                joined.replaced.push(pointer);
            }
        }
        joined
    }

    /// Whether the model copied only the start of a business's name.
    fn is_cut_name(&self, slot: Slot<'_>, own: &Value, proposed: &Value) -> bool {
        let is_party = self.brief.linter.captions.field(slot.path()).is_some_and(|field| field.wanted == Wanted::Party);
        let names = own
            .as_str()
            .zip(proposed.as_str())
            .filter(|(_, whole)| !whole.contains(char::is_numeric) && !whole.contains(", "));
        is_party && names.is_some_and(|(own, whole)| loose(whole).starts_with(&loose(own)))
    }

    /// Whether the model copied a business's name on into its registration, as in `Pell Ltd (4471-K)`.
    fn adds_registration(&self, path: &FieldPath, own: &Value, proposed: &Value) -> bool {
        let is_party = self.brief.linter.captions.field(path).is_some_and(|field| field.wanted == Wanted::Party);
        let names = own.as_str().zip(proposed.as_str()).filter(|(_, name)| is_party && has_legal_form(name));
        let rest = names.and_then(|(own, name)| own.strip_prefix(name));
        rest.is_some_and(|rest| rest.starts_with([' ', '(']) && rest.matches(char::is_numeric).count() > YEAR_DIGITS)
    }

    /// The readers' support for each slot of `answer`, by pointer, with the places of a list's cells.
    pub fn support(&self, answer: &Value, subject: &Subject<'_>) -> Vec<(String, Support)> {
        let mut all = Vec::new();
        for (slot, proposal) in &self.slots {
            let (pointer, own) = (slot.path().pointer(), at(answer, slot.path()));
            let agreeing = proposal.as_ref().filter(|proposal| agree(&proposal.value, own));
            let is_learned = proposal.as_ref().is_some_and(|proposal| proposal.reader == EXAMPLES);
            match (agreeing, self.learned.as_ref().filter(|_| is_learned)) {
                (Some(proposal), _) => {
                    // Each cell takes an equal share, so that the product is the list's probability.
                    let probability = proposal.probability.powf(1.0 / proposal.places.len().max(1) as f64);
                    let support = |place| Support { probability, is_learned, place };
                    all.extend(
                        proposal
                            .places
                            .iter()
                            .map(|(cell, place)| (format!("{pointer}{cell}"), support(Some(place.clone())))),
                    );
                    if proposal.places.is_empty() {
                        all.push((pointer, support(None)));
                    }
                }
                (None, Some(learned)) => {
                    let (probability, place) = learned.weigh(slot.path(), own, subject);
                    all.push((pointer, Support { probability, is_learned, place }));
                }
                (None, None) => {}
            }
        }
        all
    }

    /// The likeliest value of each slot that the examples cover, for a prompt.
    pub fn learned_values(&self) -> Option<Value> {
        self.learned.as_ref().map(Reading::values)
    }

    /// Puts `value` in its slot. Null is left out where the schema does not allow it, and so is a parent of nulls.
    pub(super) fn set(&self, answer: &mut Value, slot: Slot<'_>, value: Value) {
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

fn at<'v>(answer: &'v Value, path: &FieldPath) -> &'v Value {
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
