//! From the arbiter's rulings to a verdict: the values that win, and the one rule for what is in doubt.

use std::ops::Range;

use rightshape_page::print::{currency, decimal_of};
use serde_json::Value;

use super::verdict::{Judge, Rulings, Verdict};
use crate::lint::{Check, SIGN_OF_SEVERAL_CURRENCIES, Violation, rules};
use crate::read::{Proposal, Ruling, Slot, at, is_alike, is_within};
use crate::shape::{Answer, FieldInfo, FieldKind, Snag};

/// Another candidate is worth showing from this probability up.
const RIVAL: f64 = 0.05;
const MOST_RIVALS: usize = 3;

/// What a second check cannot see: the faults of a draft's text, and those between its parts.
const OF_THE_DRAFT: [&str; 4] = [rules::ALTERED_VALUE, rules::AMBIGUOUS, rules::UNREADABLE, rules::CONFLICTING_VALUES];
/// The rules that a person's correction has overruled.
const OF_THE_PRINT: [&str; 5] =
    [rules::UNGROUNDED, rules::UNCUED, rules::AMBIGUOUS, rules::AGGREGATE_MISMATCH, rules::LOW_CONFIDENCE];

impl Judge<'_> {
    /// The checked answer that has each ruling's winner and the readers' rows, and otherwise what was `drafted`.
    pub fn decide(&self, drafted: Option<&Verdict>, rulings: &Rulings<'_>) -> Verdict {
        let evidence = self.evidence();
        let faults = drafted.map_or(&[][..], |drafted| &drafted.violations);
        let own = drafted.and_then(|drafted| drafted.value.as_ref());
        let mut answer = Answer {
            value: own.map_or_else(|| evidence.answer(), |own| self.task.without_computed(own)),
            ..Answer::default()
        };
        let mut settled = if self.may_replace { evidence.mend_lists(&mut answer.value, faults) } else { Vec::new() };

        for (field, ruling) in rulings.iter().filter(|(field, ruling)| self.is_arbitrated(field, ruling)) {
            let (pointer, given) = (field.path.pointer(), at(&answer.value, &field.path).clone());
            let Some(winner) = ruling.guess() else { continue };
            if !self.may_replace && !winner.is_the_models {
                continue;
            }
            let is_read_again = ruling.hearing.is_pointed();
            // A value that fails its check says more than a guess in its place.
            let is_faulty = own.is_some() && ruling.of(&given).is_none();
            if is_faulty && !is_read_again && winner.probability < Ruling::ACCEPTED {
                continue;
            }
            let is_new = !is_alike(&given, &winner.value) || is_faulty;
            if is_new && own.is_some() {
                answer.notes.push(format!("{pointer}: the likeliest reading replaces the draft's {given}"));
            }
            if (is_new || own.is_none()) && self.reads_two_ways(field, &winner.value) {
                answer.snags.push((pointer.clone(), Snag::NumberReadsTwoWays));
            }
            if is_new {
                evidence.set(&mut answer.value, Slot::Field(field), winner.value.clone());
            }
            if is_new || is_read_again {
                settled.push(pointer);
            }
        }

        let is_open = |pointer: &str| !settled.iter().any(|own| is_within(pointer, own));
        let mut own_probabilities = drafted.map(|drafted| drafted.own_probabilities.clone()).unwrap_or_default();
        own_probabilities.retain(|pointer, _| is_open(pointer));
        let mut verdict = self.weigh(self.check(&answer), &answer, rulings, own_probabilities);
        self.add_open_signs(&mut verdict, rulings);
        let Some((drafted, _)) = drafted.zip(own) else { return verdict };
        for fault in faults {
            let is_of_the_draft = |own: &Violation| OF_THE_DRAFT.contains(&own.rule.as_str());
            // No second look at one passage settles which of two parts is right.
            let stays = fault.rule == rules::CONFLICTING_VALUES || (is_of_the_draft(fault) && is_open(&fault.field));
            if stays && !verdict.violations.contains(fault) {
                verdict.violations.retain(|other| other.field != fault.field || is_of_the_draft(other));
                verdict.violations.push(fault.clone());
            }
        }
        let notes = [&drafted.notes[..], &verdict.notes].concat();
        Verdict { path: drafted.path, model: drafted.model.clone(), notes, ..verdict }
    }

    /// Fails a currency that is printed only as a sign of several. No reader knows which, and a model would guess.
    fn add_open_signs(&self, verdict: &mut Verdict, rulings: &Rulings<'_>) {
        for (field, _) in rulings {
            let (pointer, wants_code) = (field.path.pointer(), self.wants_a_currency(field));
            let sign =
                self.evidence().hint(&field.path).filter(|hint| hint.is_firm()).and_then(|hint| hint.value.as_str());
            let Some(sign) = sign.filter(|sign| wants_code && currency::sign(sign).is_some()) else { continue };
            verdict.violations.retain(|own| own.field != pointer);
            let message = format!("\"{sign}\" {SIGN_OF_SEVERAL_CURRENCIES}");
            verdict.violations.push(Violation::new(rules::AMBIGUOUS, pointer, message));
        }
    }

    fn wants_a_currency(&self, field: &FieldInfo) -> bool {
        let rules = self.task.linter().fields.get(&field.path);
        rules.is_some_and(|own| own.reads_currency_signs || own.check == Some(Check::Currency))
    }

    /// Doubts an answer's only currency if its amounts are printed with others alone. Either could be the wrong one.
    fn add_doubt_of_currency(&self, verdict: &mut Verdict, answer: &Value, rulings: &Rulings<'_>) {
        let layout = &self.subject.layout;
        let printed_with = |print: &Range<usize>| currency::printed_with(layout.text, print, layout.packs());
        let currency_in = |field: &FieldInfo| {
            let code = currency::code(at(answer, &field.path).as_str()?)?;
            // A field that may hold any word could mean another `ALL` or `CAD`.
            let is_money = || layout.numbers().iter().any(|number| printed_with(&number.range) == Some(code));
            (self.wants_a_currency(field) || is_money()).then(|| (field.path.pointer(), code))
        };
        let currencies: Vec<_> = rulings.iter().filter_map(|(field, _)| currency_in(field)).collect();
        let [(ref pointer, code)] = currencies[..] else { return };

        let numbers = rulings.iter().filter_map(|(other, _)| decimal_of(at(answer, &other.path).as_number()?));
        let prints = numbers.flat_map(|number| [layout.places_of(number), layout.places_of(-number)]).flatten();
        let signs: Vec<_> = prints.filter_map(printed_with).collect();
        let may_mean_it = |sign: &&str| *sign == code || currency::sign(sign).is_some_and(|sign| sign.may_mean(code));
        if let Some(other) = signs.first()
            && !signs.iter().any(may_mean_it)
            && !verdict.names(pointer)
        {
            let message =
                format!("it is \"{code}\", but the amounts are printed with \"{other}\"; check both in the document");
            verdict.violations.push(Violation::new(rules::LOW_CONFIDENCE, pointer, message));
        }
    }

    /// Whether each print of a number could as well be a thousand times more or less, and no sum settles it.
    fn reads_two_ways(&self, field: &FieldInfo, value: &Value) -> bool {
        let Some(number) = value.as_number().and_then(decimal_of) else { return false };
        let layout = &self.subject.layout;
        let mut prints = layout.places_of(number).iter().flat_map(|place| layout.numbers_in(place).first()).peekable();
        let is_open =
            prints.peek().is_some() && prints.all(|print| print.readings.iter().any(|own| own.abs() != number.abs()));
        is_open && !self.evidence().is_borne_out_by_sums(&field.path, value)
    }

    /// Fails each value of a given answer whose caption stands at another, unless the arbiter is sure of it even so.
    pub fn add_objections(&self, verdict: &mut Verdict, rulings: &Rulings<'_>) {
        let Some(answer) = &verdict.value else { return };
        for (field, ruling) in rulings {
            let (pointer, given) = (field.path.pointer(), at(answer, &field.path));
            if ruling.hearing.has_empty_box(given) && !verdict.names(&pointer) {
                let message = format!("the box of {given} is not ticked in the document");
                verdict.violations.push(Violation::new(rules::UNCUED, &pointer, message));
            }
            let is_weighed = self.task.brief().is_copied(field)
                && !matches!(field.kind, FieldKind::Choice | FieldKind::Boolean)
                && !given.is_null()
                && !verdict.names(&pointer);
            let is_sure = ruling.of(given).is_none_or(|own| own.probability >= Ruling::SURE || own.place.is_none());
            if is_weighed && !is_sure && self.task.linter().objection(&field.path, given, &self.subject).is_some() {
                let message = format!("{given} is not the value that follows the field's label in the document");
                verdict.violations.push(Violation::new(rules::UNCUED, pointer, message));
            }
        }
    }

    /// The one rule of acceptance: a field that no violation names yet is in doubt below [`Ruling::ACCEPTED`].
    pub fn add_doubts(&self, verdict: &mut Verdict, rulings: &Rulings<'_>) {
        let (was_sound, answer) = (verdict.violations.is_empty(), verdict.value.clone().unwrap_or_default());
        for (field, ruling) in rulings {
            let (pointer, value) = (field.path.pointer(), at(&answer, &field.path));
            let probability = ruling.of(value).map_or(0.0, |own| own.probability);
            let is_models_own =
                !ruling.hearing.is_of_code() && !self.task.brief().can_be_pointed_at(field, &self.subject);
            let is_left_out = value.is_null() && ruling.is_left_out;
            if probability >= Ruling::ACCEPTED || is_models_own || is_left_out {
                continue;
            }
            let rivals =
                ruling.candidates.iter().filter(|own| own.probability >= RIVAL && !is_alike(&own.value, value));
            let rivals: Vec<_> = rivals.take(MOST_RIVALS).map(|own| own.value.clone()).collect();
            if !verdict.names(&pointer) {
                let message = doubt(value, rivals.first(), ruling.hearing.is_of_code());
                verdict.violations.push(Violation::new(rules::LOW_CONFIDENCE, &pointer, message));
            }
            let evidence = verdict.fields.entry(pointer).or_default();
            evidence.confidence = Some(probability);
            evidence.readings = [value.clone()].into_iter().chain(rivals).collect();
        }
        self.add_doubt_of_currency(verdict, &answer, rulings);
        verdict.is_in_doubt |= was_sound && !verdict.violations.is_empty();
    }

    /// Fails each list that no model has read, and that the readers only guess at.
    pub fn add_doubts_of_rows(&self, verdict: &mut Verdict) {
        for (slot, rows) in self.evidence().lists() {
            let message = match rows {
                Some(rows) if rows.probability >= Proposal::LIKELY || rows.is_sure => continue,
                Some(_) => "these rows are only a guess; compare them with the document",
                None => "no table or example gives these rows; add --examples, or name a --model",
            };
            verdict.violations.push(Violation::new(rules::LOW_CONFIDENCE, slot.path().pointer(), message));
        }
    }

    /// What a person has given for this very document stands, whatever it prints.
    pub fn keep_corrections(&self, verdict: &mut Verdict) {
        let corrected = Slot::all(self.task.linter()).into_iter().filter(|slot| {
            let given = verdict.value.as_ref().map(|answer| at(answer, slot.path()));
            self.evidence().corrected(slot.path()).zip(given).is_some_and(|(label, given)| is_alike(label, given))
        });
        let pointers: Vec<_> = corrected.map(|slot| slot.path().pointer()).collect();
        verdict.violations.retain(|own| {
            !OF_THE_PRINT.contains(&own.rule.as_str()) || !pointers.iter().any(|pointer| is_within(&own.field, pointer))
        });
    }
}

impl Verdict {
    /// Whether a violation names the field or the list at `pointer`, or a part of it.
    pub fn names(&self, pointer: &str) -> bool {
        self.violations.iter().any(|violation| is_within(&violation.field, pointer))
    }
}

fn said(value: &Value) -> String {
    if value.is_null() { "no value".into() } else { value.to_string() }
}

/// What is in doubt, and what would settle it.
fn doubt(value: &Value, rival: Option<&Value>, is_without_model: bool) -> String {
    let remedy =
        if is_without_model { "check it, add --examples, or name a --model" } else { "check it in the document" };
    match rival {
        Some(rival) => format!("it could be {} or {}; {remedy}", said(value), said(rival)),
        None if value.is_null() => format!("no value was found, but the document may give one; {remedy}"),
        None => format!("too little in the document says that {value} is the value meant; {remedy}"),
    }
}
