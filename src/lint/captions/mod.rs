//! What the captions of a document say about a task's fields.
//!
//! A caption is evidence. It fails an answer only where it plainly stands at another value.

mod fit;
mod objection;
mod parties;
mod phrases;
pub(crate) mod roles;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rightshape_page::Layout;
use rightshape_page::captions::{Pairing, Print, Wanted};
use rightshape_page::packs::{FieldRole, Owner};
use rightshape_page::table::Role;

use self::fit::Demand;
pub(crate) use self::objection::Objection;
use self::phrases::Described;
use super::Linter;
use crate::shape::{FieldKind, FieldPath};

/// Only so many prints of one caption are read, which keeps the time linear.
const MAX_PRINTS: usize = 64;

/// The captions that a task declares for one field.
#[derive(Clone, Debug)]
pub(crate) struct Cues {
    pub strong: Vec<String>,
    /// Captions that count only where no strong one has a value.
    pub weak: Vec<String>,
    /// Captions of look-alike values, such as a due date.
    pub against: Vec<String>,
    /// Of several captioned amounts, the largest is meant.
    pub largest: bool,
}

impl Cues {
    fn has_own(&self) -> bool {
        !self.strong.is_empty() || !self.weak.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    Against,
    /// The caption is part of a longer phrase, such as `Print date`.
    Doubtful,
    Weak,
    /// The field's description names it.
    Described,
    Strong,
}

/// What a field is about, if a document may print that without a caption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// The business that issued the document, and its address.
    Issuer,
    Address,
    OwnNumber,
    OwnDate,
    Iban,
    Other,
}

#[derive(Debug)]
pub(crate) struct FieldCaptions {
    pub path: FieldPath,
    pub wanted: Wanted,
    /// Its role in a pack. From [`Linter::captions_of`], only if that is in force on the document.
    pub pack_role: Option<&'static FieldRole>,
    /// The sum under the items that it asks for.
    pub role: Option<Role>,
    /// Whether the task or its role gives its captions, so that those of other fields speak against it.
    pub is_known: bool,
    pub topic: Topic,
    /// Whose number it is, where both parties have one.
    owner: Option<Owner>,
    /// Whether it asks for what is to be paid, which a deposit may lessen.
    may_be_due: bool,
    /// Whether it takes the second date of a period.
    is_last_day: bool,
    largest: bool,
}

#[derive(Debug, Default)]
struct Phrase {
    /// The fields that it captions, each with its strength and its rank among that field's captions.
    uses: BTreeMap<usize, (Strength, usize)>,
    /// The kind of value that it claims, if it is the caption of a role.
    claims: Option<Wanted>,
    names_buyer: bool,
}

/// The captions of a task's fields outside lists.
#[derive(Debug, Default)]
pub(crate) struct Captions {
    demand: Demand,
    with_roles: CaptionSet,
    /// For the documents that do not meet the demand. Only the base pack's roles are left.
    without_roles: CaptionSet,
}

#[derive(Debug, Default)]
struct CaptionSet {
    fields: Vec<FieldCaptions>,
    phrases: Vec<(String, Phrase)>,
}

/// The captions that one document prints.
pub(crate) struct Printed {
    /// In order, each with its phrase.
    places: Vec<(Range<usize>, usize)>,
    /// Whether the task's roles are in force on this document.
    pub has_roles: bool,
}

/// A value under one of a field's captions.
pub(crate) struct Captioned {
    pub print: Print,
    pub strength: Strength,
    rank: usize,
}

impl Captions {
    pub fn new(linter: &Linter) -> Self {
        let demand = Demand::of(linter);
        let set = |is_used, has_roles| if is_used { CaptionSet::new(linter, has_roles) } else { CaptionSet::default() };
        Self {
            demand,
            with_roles: set(demand != Demand::Impossible, true),
            without_roles: set(demand != Demand::Nothing, false),
        }
    }

    /// The field as it is on a document that the task's roles apply to. See [`Linter::captions_of`] for a given one.
    pub fn field(&self, path: &FieldPath) -> Option<&FieldCaptions> {
        self.set(self.demand != Demand::Impossible).field(path)
    }

    /// The field as it is on the document that has `printed`.
    pub fn field_on(&self, path: &FieldPath, printed: &Printed) -> Option<&FieldCaptions> {
        self.set(printed.has_roles).field(path)
    }

    fn set(&self, has_roles: bool) -> &CaptionSet {
        if has_roles { &self.with_roles } else { &self.without_roles }
    }

    /// Whether the task's roles are in force on a document.
    pub fn has_roles_on(&self, layout: &Layout<'_>) -> bool {
        self.demand.is_met_by(layout)
    }

    pub fn find(&self, layout: &Layout<'_>) -> Printed {
        let has_roles = self.has_roles_on(layout);
        Printed { places: self.set(has_roles).find(layout), has_roles }
    }

    /// The values under the captions of the field at `path`, and those that other captions claim.
    pub fn read(&self, path: &FieldPath, layout: &Layout<'_>, printed: &Printed) -> Vec<Captioned> {
        self.set(printed.has_roles).read(path, layout, &printed.places)
    }
}

impl CaptionSet {
    fn new(linter: &Linter, has_roles: bool) -> Self {
        let is_in_force = |role: &FieldRole| has_roles || role.is_base;
        let mut phrases: BTreeMap<String, Phrase> = BTreeMap::new();
        let mut fields = Vec::new();
        let mut of_previous: Vec<(String, Strength)> = Vec::new();
        let mut follows_first_day = false;
        for field in linter.leaves.iter().filter(|field| !field.in_list && linter.needs_grounding(&field.path)) {
            if matches!(field.kind, FieldKind::Object | FieldKind::Any) {
                continue;
            }
            let cues = linter.fields.get(&field.path).and_then(|rules| rules.cues.as_ref());
            let assigned = linter.roles.get(&field.path).filter(|own| is_in_force(own.role));
            let field = Described::new(field, &linter.outline[field.shape], assigned, cues, linter.packs);
            let (captions, mut own) = (field.facts(), field.captions());
            // A period's last day stands under the captions that were described for its first.
            let is_date = captions.wanted == Wanted::Date;
            let described =
                own.iter().filter(|(_, strength)| is_date && *strength == Strength::Described).cloned().collect();
            let before = std::mem::replace(&mut of_previous, described);
            if captions.is_last_day && follows_first_day {
                own.extend(before);
            }
            follows_first_day = field.is_first_day();
            for (rank, (text, strength)) in own.into_iter().enumerate().filter(|(_, (text, _))| !text.trim().is_empty())
            {
                for spelling in phrases::spellings(text.trim(), linter.packs) {
                    // The captions of a role are equals; a description gives its own in order.
                    let rank = if captions.is_known { 0 } else { rank };
                    phrases.entry(spelling).or_default().uses.entry(fields.len()).or_insert((strength, rank));
                }
            }
            fields.push(captions);
        }
        if !fields.is_empty() {
            for role in linter.packs.roles().filter(|role| is_in_force(role)) {
                for caption in role.captions.iter().flat_map(|text| phrases::spellings(text, linter.packs)) {
                    let phrase = phrases.entry(caption).or_default();
                    phrase.claims = Some(phrases::wanted_by(role));
                    phrase.names_buyer = role.of == Some(Owner::Addressee);
                }
            }
        }
        Self { fields, phrases: phrases.into_iter().collect() }
    }

    fn field(&self, path: &FieldPath) -> Option<&FieldCaptions> {
        self.fields.iter().find(|field| field.path == *path)
    }

    /// Where two captions overlap, the longer one counts: `due date`, not `date`.
    fn find(&self, layout: &Layout<'_>) -> Vec<(Range<usize>, usize)> {
        let mut found = Vec::new();
        for (index, (text, _)) in self.phrases.iter().enumerate() {
            found.extend(layout.find_caption(text).into_iter().take(MAX_PRINTS).map(|place| (place, index)));
        }
        found.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
        let mut longest = 0..0;
        found.retain(|(place, _)| {
            // Two spellings of one caption, such as `order no` and `orderno`, both stay.
            let is_kept = *place == longest || place.start >= longest.end;
            if is_kept {
                longest = place.clone();
            }
            is_kept
        });
        found
    }

    fn read(&self, path: &FieldPath, layout: &Layout<'_>, printed: &[(Range<usize>, usize)]) -> Vec<Captioned> {
        let Some(index) = self.fields.iter().position(|field| field.path == *path) else { return Vec::new() };
        let field = &self.fields[index];
        let groups: Vec<_> = printed.chunk_by(|(a, _), (b, _)| a == b).collect();
        let mut values = Vec::new();
        let mut buyer = None;
        for (position, group) in groups.iter().enumerate() {
            let place = &group[0].0;
            let phrases = group.iter().map(|(_, phrase)| &self.phrases[*phrase].1);
            if phrases.clone().any(|phrase| phrase.claims == Some(Wanted::Party)) {
                // In `Customer VAT no:`, the party only says whose the next caption is.
                let is_qualified = |next: &Range<usize>| {
                    layout.text.get(place.end..next.start) == Some(" ")
                        && !layout.text[place.clone()].ends_with(':')
                        && layout.text[next.end..].trim_start_matches(['.', ' ']).starts_with([':', '\t'])
                };
                if groups.get(position + 1).is_some_and(|next| is_qualified(&next[0].0)) {
                    continue;
                }
                buyer = phrases.clone().any(|phrase| phrase.names_buyer).then_some(place);
            }
            let own = phrases.clone().filter_map(|phrase| phrase.uses.get(&index)).max().copied();
            let claim =
                phrases.clone().any(|phrase| phrase.claims == Some(field.wanted)).then_some((Strength::Against, 0));
            let Some((strength, rank)) = own.or(claim) else { continue };

            let said = if field.owner.is_some() { parties::around(place, layout) } else { None };
            let is_others = said.as_ref().is_some_and(|(owner, _)| Some(*owner) != field.owner);
            let strength = if is_others { Strength::Against } else { strength };
            let place = said.as_ref().map_or(place, |(_, whole)| whole);

            let next = groups[position + 1..].iter().map(|next| &next[0].0).find(|next| next.start >= place.end);
            let is_on_line =
                |next: &&Range<usize>| layout.grid().line_at(next.start) == layout.grid().line_at(place.start);
            // A value may hold a caption's word, as the name `Client Services Ltd` does.
            let is_caption = |next: &&Range<usize>| {
                let (before, after) = (&layout.text[place.end..next.start], &layout.text[next.end..]);
                let follows_value = before.contains(char::is_alphanumeric);
                let ends_cell =
                    after.starts_with([':', '\t', '\n', '\r']) || after.starts_with("  ") || after.is_empty();
                let is_text = matches!(field.wanted, Wanted::Text | Wanted::Party | Wanted::Code);
                let is_cell = before.ends_with(['\t', '|']) || before.ends_with("  ");
                !is_text
                    || (ends_cell && is_cell)
                    || after.starts_with(':')
                    || (follows_value && field.wanted == Wanted::Code)
            };
            let next = next.filter(is_on_line).filter(is_caption).map(|next| next.start);
            let Some(Pairing { mut prints, is_plain }) = layout.pair(place, next, field.wanted) else { continue };
            if strength == Strength::Against && !is_plain && !is_others {
                continue;
            }
            if field.largest {
                prints.sort_by(|a, b| size(b).total_cmp(&size(a)));
            }
            if field.is_last_day && prints.len() < 2 && strength < Strength::Strong {
                continue;
            }
            let print = if field.is_last_day { prints.pop() } else { prints.into_iter().next() };
            let is_buyers = field.owner == Some(Owner::Issuer)
                && said.is_none()
                && buyer.is_some_and(|buyer| is_same_block(buyer, place, layout));
            let is_plain = is_plain && !is_buyers && !(field.wanted == Wanted::Date && offers_discount(place, layout));
            let strength = if is_plain || strength == Strength::Against { strength } else { Strength::Doubtful };
            values.extend(print.map(|print| Captioned { print, strength, rank }));
        }
        // A reply's value takes the place of one that the quoted mail gives under no better caption.
        if layout.quote_start().is_some() {
            let places: Vec<_> = values.iter().map(|own| (own.print.range.start, own.strength)).collect();
            values.retain(|own| {
                let replaces = |&(at, strength)| strength >= own.strength && layout.is_newer(at, own.print.range.start);
                own.strength == Strength::Against || !places.iter().any(replaces)
            });
        }
        values
    }
}

impl FieldCaptions {
    /// The values under the best caption that has any: each once, the likeliest first.
    pub fn likeliest<'v>(&self, values: &'v [Captioned]) -> Vec<&'v Captioned> {
        // A paid invoice has nothing left to pay, which says nothing about its total.
        let own = values
            .iter()
            .filter(|value| value.strength > Strength::Against && !(self.largest && size(&value.print) == 0.0));
        let best = own.clone().map(|value| (value.strength, Reverse(value.rank))).max();
        let mut distinct: Vec<&Captioned> = Vec::new();
        for value in own.filter(|value| Some((value.strength, Reverse(value.rank))) == best) {
            if !distinct.iter().any(|known| value.print.readings.iter().any(|reading| known.print.holds(reading))) {
                distinct.push(value);
            }
        }
        if self.largest {
            distinct.sort_by(|a, b| size(&b.print).total_cmp(&size(&a.print)));
            distinct.truncate(1);
        }
        distinct
    }
}

/// Whether `place` stands in the lines under `heading`.
fn is_same_block(heading: &Range<usize>, place: &Range<usize>, layout: &Layout<'_>) -> bool {
    const LINES: usize = 6;
    let (first, last) = (layout.grid().line_at(heading.start), layout.grid().line_at(place.start));
    last - first <= LINES && layout.grid().lines[first..=last].iter().skip(1).all(|line| !line.follows_blank)
}

/// Whether the line gives a date for early payment beside the due date.
fn offers_discount(place: &Range<usize>, layout: &Layout<'_>) -> bool {
    let line = &layout.grid().lines[layout.grid().line_at(place.start)].range;
    layout.dates_in(line).len() > 1 && line.len() < 400 && layout.text[line.clone()].contains('%')
}

fn size(print: &Print) -> f64 {
    print.readings.iter().filter_map(serde_json::Value::as_f64).fold(0.0, |largest, value| value.abs().max(largest))
}
