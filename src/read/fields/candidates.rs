//! The values that compete for a field. Sources only propose: none replaces another's value.

use std::ops::Range;

use rightshape_page::print::{currency, decimal_of};
use serde_json::Value;

use super::features::is_code_in;
use super::{Candidate, Case, offers};
use crate::read::is_alike;
use crate::shape::{FieldKind, Types};

/// More would only slow the arbiter down: the likelier sources come first.
const MAX_CANDIDATES: usize = 24;
/// An enum with more members than this competes only with those that a source names.
const MAX_MEMBERS: usize = 16;
/// Where a page has no more dates than this, all compete.
const FEW_DATES: usize = 8;
/// An offer that the model gives this much probability is a candidate.
const LEAST_POINTED: f64 = 0.01;
/// How many prints of one value are looked at.
pub(super) const MAX_PRINTS: usize = 12;
/// A longer cell is prose, and no value.
const LONGEST_CELL: usize = 160;
/// A postcode has fewer characters.
const SHORTEST_LONG_CODE: usize = 9;

impl Case<'_> {
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let mut all = Vec::new();
        let drafted = self.testimony.drafted.and_then(|drafted| drafted.value);
        let pointed = self.testimony.pointed.and_then(|pointed| pointed.value.as_ref());
        for value in drafted.into_iter().chain(pointed) {
            self.add(&mut all, value.clone(), None);
        }
        all.iter_mut().for_each(|candidate| candidate.is_the_models = true);
        let learned =
            self.learned.iter().flat_map(|learned| learned.values_for(&self.field.path, &self.subject.layout));
        let captioned = self.captioned().map(|own| (own.value.clone(), own.place.clone()));
        for (value, place) in captioned.into_iter().chain(learned) {
            self.add(&mut all, value, place);
        }
        self.add(&mut all, Value::Null, None);

        if self.field.kind == FieldKind::Text {
            // Two sources can cut a name or an address short at the same place.
            let given: Vec<_> = all.iter().filter_map(|candidate| candidate.place.clone()).collect();
            given.iter().for_each(|place| self.add_other_cuts(&mut all, place));
            given.iter().for_each(|place| self.add_without_others(&mut all, place));
        }
        for offer in self.testimony.pointed.iter().flat_map(|pointed| pointed.likely_offers(LEAST_POINTED)) {
            self.add(&mut all, offer.value.clone(), offer.place.clone());
        }
        if all.iter().filter_map(|known| known.value.as_str()).any(currency::is_code) {
            for code in self.currencies_of_others() {
                self.add(&mut all, code.into(), None);
            }
        }
        self.add_from_the_page(&mut all);
        all
    }

    /// Adds `value` if it is new, is of the field's type and stands in the document.
    fn add(&self, all: &mut Vec<Candidate>, value: Value, place: Option<Range<usize>>) {
        let value = self.brief.linter.as_wanted(&self.field.path, value);
        if let Some(known) = all.iter_mut().find(|known| is_alike(&known.value, &value)) {
            known.place = place.or(known.place.take());
            return;
        }
        if all.len() == MAX_CANDIDATES || !self.is_of_its_type(&value) || (place.is_some() && is_aside(&value)) {
            return;
        }
        let is_copied = self.brief.is_copied(self.field) && !self.is_choice() && !value.is_null();
        let place = match place {
            None if is_copied => match self.brief.linter.find(&self.field.path, &value, self.subject) {
                Some(place) => Some(place),
                None => return,
            },
            place => place,
        };
        all.push(Candidate { value, place, probability: 0.0, is_the_models: false });
    }

    /// Bounds and patterns are left to the check: ruling a bad value out here would put a legal wrong one in its place.
    fn is_of_its_type(&self, value: &Value) -> bool {
        let shape = &self.brief.outline()[self.field.shape];
        match (value, self.field.kind) {
            (Value::Null, _) => self.brief.may_be_absent(self.field),
            (_, FieldKind::Choice) => shape.choices().any(|choice| choice == value),
            (Value::String(text), FieldKind::Date) => text.parse::<jiff::civil::Date>().is_ok(),
            (Value::String(text), _) if self.brief.linter.placeholders.contains(text) => false,
            _ => shape.allows(Types::of(value)),
        }
    }

    pub(super) fn is_choice(&self) -> bool {
        matches!(self.field.kind, FieldKind::Choice | FieldKind::Boolean)
    }

    /// The whole of the cell that `place` is in, and that with each further line of its box.
    fn add_other_cuts(&self, all: &mut Vec<Candidate>, place: &Range<usize>) {
        let layout = &self.subject.layout;
        let Some(cell) = layout.value_around(place).filter(|cell| cell.len() <= LONGEST_CELL) else { return };
        let first_line = layout.grid().line_at(place.start);
        if layout.grid().line_at(place.end - 1) == first_line {
            self.add_text(all, std::slice::from_ref(&cell));
        }
        let rest_of_cell = place.start.max(cell.start).min(cell.end)..cell.end;
        let mut pieces = vec![rest_of_cell];
        self.add_text(all, &pieces);
        for piece in layout.box_below(&pieces[0]).into_iter().take_while(|piece| piece.len() <= LONGEST_CELL) {
            pieces.push(piece);
            self.add_text(all, &pieces);
        }
    }

    /// What is left of `place` before and after another field's value or name, or a long code; and that code alone.
    fn add_without_others(&self, all: &mut Vec<Candidate>, place: &Range<usize>) {
        let layout = &self.subject.layout;
        let own = Value::from(&layout.text[place.clone()]);
        let codes = self.drafted_for_others().filter(|other| is_code_in(other, &own)).filter_map(Value::as_str);
        let mut pieces: Vec<_> = codes.filter_map(|code| layout.find_text(code, place.start)).collect();
        pieces.retain(|piece| place.start <= piece.start && piece.end <= place.end);
        pieces.extend(self.numbers_of_others_in(place));
        let names_another =
            |word: &Range<usize>| self.survey.naming.compare(&layout.text[word.clone()], &self.field.path).1 >= 1.0;
        pieces.extend(layout.tokens_in(place).into_iter().filter(names_another));
        for code in self.long_codes_in(place) {
            self.add_text(all, std::slice::from_ref(&code));
            pieces.push(code);
        }
        for inside in pieces {
            for rest in [place.start..inside.start, inside.end..place.end] {
                let is_between = |c: char| c.is_whitespace() || "()/,:-".contains(c);
                let content = layout.text[rest.clone()].trim_start_matches(is_between);
                let start = rest.end - content.len();
                self.add_text(all, std::slice::from_ref(&(start..start + content.trim_end_matches(is_between).len())));
            }
        }
    }

    /// The words of `place` that are other fields' numbers.
    pub(super) fn numbers_of_others_in(&self, place: &Range<usize>) -> Vec<Range<usize>> {
        let (prints, mut words) = (self.numbers_of_others(), self.subject.layout.tokens_in(place));
        words.retain(|word| word != place && prints.contains(&word));
        words
    }

    /// The words of `place` that have too many digits and letters to be part of a name or an address.
    pub(super) fn long_codes_in(&self, place: &Range<usize>) -> Vec<Range<usize>> {
        let layout = &self.subject.layout;
        let is_long_code = |word: &str| {
            word.len() >= SHORTEST_LONG_CODE
                && word.chars().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
                && word.matches(char::is_numeric).count() > 1
        };
        let mut words = layout.tokens_in(place);
        words.retain(|word| is_long_code(&layout.text[word.clone()]));
        words
    }

    /// The currencies that stand beside other fields' numbers.
    pub(super) fn currencies_of_others(&self) -> Vec<&str> {
        let layout = &self.subject.layout;
        let signs = self.numbers_of_others().into_iter().filter_map(|print| currency::beside(layout.text, print));
        signs.filter_map(|sign| currency::code(sign).or_else(|| layout.currency_of(sign))).collect()
    }

    fn add_text(&self, all: &mut Vec<Candidate>, pieces: &[Range<usize>]) {
        let value = Value::from(self.subject.layout.joined(pieces));
        // The check must find it again, also where other cells stand between its pieces.
        if all.iter().all(|known| !is_alike(&known.value, &value))
            && value.as_str().is_some_and(|text| !text.is_empty())
        {
            let is_one_piece = pieces.len() == 1;
            self.add(all, value, is_one_piece.then(|| pieces[0].clone()));
        }
    }

    /// The members of a short enum, a page's few dates, and whatever stands near one of the field's own words.
    fn add_from_the_page(&self, all: &mut Vec<Candidate>) {
        let layout = &self.subject.layout;
        let mentions = self.survey.naming.mentions(&self.field.path);
        if !self.is_choice() && !self.brief.is_copied(self.field) {
            return;
        }
        let Some(offers) = offers(self.field, &self.brief.linter, layout) else {
            for place in mentions.iter().flat_map(|mention| layout.texts_near(mention)) {
                // What merely stands near a word of the field is no currency or account, unless it could be one.
                let check = self.brief.linter.fields.get(&self.field.path).and_then(|rules| rules.check);
                if place.len() <= LONGEST_CELL && check.is_none_or(|check| check.passes(&layout.text[place.clone()])) {
                    self.add_text(all, std::slice::from_ref(&place));
                    let below = layout.box_below(&place);
                    if below.first().is_some_and(|next| layout.hangs_under(&place, next)) {
                        self.add_text(all, &[vec![place], below].concat());
                    }
                }
            }
            return;
        };
        let are_few = match self.field.kind {
            FieldKind::Date => layout.dates().len() <= FEW_DATES,
            FieldKind::Number => false,
            _ => offers.len() <= MAX_MEMBERS,
        };
        let is_captioned = |value: &Value| self.prints_of(value).iter().any(|place| self.caption_at(place).0 > 0.0);
        let lines: Vec<_> = mentions.iter().map(|mention| layout.grid().line_at(mention.start)).collect();
        for offer in offers {
            let is_near = |place: &Range<usize>| {
                let line = layout.grid().line_at(place.start);
                lines.iter().any(|own| (*own..=own + 1).contains(&line))
            };
            if are_few || (offer.place.as_ref().is_none_or(is_near) && is_captioned(&offer.value)) {
                self.add(all, offer.value, offer.place);
            }
        }
    }

    /// The first few places where `value` stands.
    pub(super) fn prints_of(&self, value: &Value) -> Vec<Range<usize>> {
        let layout = &self.subject.layout;
        let mut places = match (value, self.field.kind) {
            (Value::Number(number), _) => {
                let Some(own) = decimal_of(number) else { return Vec::new() };
                let is_unsigned = self.brief.linter.unsigned.contains(&self.field.path);
                [layout.places_of(own), if is_unsigned { layout.places_of(-own) } else { &[] }].concat()
            }
            (Value::String(text), FieldKind::Date) => {
                let day = text.parse().ok();
                let dates = layout.dates().iter().filter(|date| day.is_some_and(|day| date.readings.contains(&day)));
                dates.map(|date| date.range.clone()).collect()
            }
            (Value::String(text), FieldKind::Choice) => {
                // `passed` is not printed where `not passed` is.
                let members = self.brief.outline()[self.field.shape].choices().filter_map(Value::as_str);
                let longer = members.filter(|other| other.len() > text.len() && other.contains(text.as_str()));
                let taken: Vec<_> = longer.flat_map(|other| layout.find_loosely(other)).collect();
                let mut places = layout.find_loosely(text);
                places.retain(|place| !taken.iter().any(|other| other.contains(&place.start)));
                places
            }
            (Value::String(text), _) => layout.find_all(text),
            _ => Vec::new(),
        };
        // A total stands last, and a heading first.
        if places.len() > MAX_PRINTS {
            places.drain(MAX_PRINTS / 2..places.len() - MAX_PRINTS / 2);
        }
        places
    }
}

/// What stands in brackets after a caption, as in `Carrier (agent)`, is a part of the caption.
fn is_aside(value: &Value) -> bool {
    let inside = value.as_str().and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
    inside.is_some_and(|text| text.chars().all(|c| c.is_alphabetic() || c == ' '))
}
