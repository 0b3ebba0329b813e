//! The features that the page alone gives a candidate: captions, equations, marks and the ends of a text.

use std::ops::Range;

use rightshape_page::captions::Wanted;
use rightshape_page::print::decimal_of;
use rightshape_page::table::Role;
use rightshape_page::{Mark, loose_words};
use serde_json::Value;

use super::arbiter::Features;
use super::features::flag;
use super::{Candidate, Case};
use crate::lint::captions::Topic;
use crate::read::{Grade, is_alike};
use crate::shape::FieldKind;

/// In bytes.
const LONGEST_CAPTION: usize = 120;

impl Case<'_> {
    /// What the page alone says: the captions at a value's prints, and its part in equations, boxes and marks.
    pub(super) fn of_the_page(&self, candidate: &mut Candidate) -> Features {
        let mut features = Features::new();
        if candidate.value.is_null() {
            return self.of_absence();
        }
        let mut prints = self.prints_of(&candidate.value);
        features.push(("prints", (prints.len().max(1) as f64).ln()));
        // The place that a source gave wins a tie.
        prints.extend(candidate.place.clone());
        let captioned = prints.into_iter().map(|place| (self.caption_at(&place), place));
        if let Some(((_, of_caption), place)) = captioned.max_by(|((one, _), _), ((other, _), _)| one.total_cmp(other))
        {
            features.extend(of_caption);
            let is_placed_by_captions = self.captioned().is_some_and(|own| is_alike(&own.value, &candidate.value));
            if !is_placed_by_captions || candidate.place.is_none() {
                candidate.place = Some(place);
            }
        }
        if let Some(place) = &candidate.place {
            features.push(("illegible", 1.0 - self.subject.layout.legibility(place)));
        }
        match (self.field.kind, &candidate.place) {
            (FieldKind::Number, place) => {
                self.add_equations(&candidate.value, &mut features);
                place.iter().for_each(|place| self.add_looks(place, &mut features));
            }
            (FieldKind::Date, _) => {
                let mut dates = self.subject.layout.dates().iter().filter(|date| !date.is_compact);
                let is_this = |day: &jiff::civil::Date| candidate.value == day.to_string();
                flag(&mut features, "only_date", dates.all(|date| date.readings.iter().all(is_this)));
            }
            (FieldKind::Choice, _) => self.add_marks(candidate, &mut features),
            (FieldKind::Boolean, _) => self.add_answers(candidate, &mut features),
            (FieldKind::Text, Some(place)) => self.add_cut(place, &mut features),
            _ => {}
        }
        features
    }

    /// A field is the likelier to be absent, the more of the others are captioned and the less it is itself.
    fn of_absence(&self) -> Features {
        let layout = &self.subject.layout;
        let (mut filled, mut blank) = (0.0_f64, 0.0_f64);
        for mention in self.survey.naming.mentions(&self.field.path) {
            let line = &layout.grid().lines[layout.grid().line_at(mention.start)];
            let cell = &layout.text[line.cells[line.cell_at(mention.start)].clone()];
            let named = self
                .survey
                .naming
                .compare(&cell[..cell.floor_char_boundary(LONGEST_CAPTION)], &self.field.path)
                .0
                .named;
            let is_value =
                |text: &str| text.contains(char::is_alphanumeric) && !self.brief.linter.placeholders.contains(text);
            let rest = layout.text[mention.end..line.range.end].split_once([':', '\t']).map(|(_, rest)| rest.trim());
            let best = if rest.is_none_or(is_value) { &mut filled } else { &mut blank };
            *best = best.max(named * named);
        }
        let read = self.hints.iter().filter(|(_, own)| own.as_ref().is_some_and(|own| own.grade > Grade::Guess));
        let read = if self.captioned().is_some() { 0.0 } else { read.count() as f64 / self.hints.len() as f64 };
        // Examples know how often this very field is absent, and so take the place of these general signs.
        let weight = 1.0 - self.learned.map_or(0.0, |learned| learned.trust(&self.field.path));
        let signs = [
            ("null", 1.0),
            ("null_though_named", filled),
            ("null_after_caption", blank),
            ("null_among_captioned", read),
            ("null_with_nothing_left", 1.0 / (1.0 + self.unexplained() as f64)),
        ];
        signs.map(|(name, size)| (name, weight * size)).into()
    }

    /// Whether a pack knows the field's captions, and a page that captions many other fields has none of them.
    pub(super) fn is_plainly_left_out(&self) -> bool {
        if let Some(hint) = self.captioned() {
            return hint.value.is_null() && hint.grade > Grade::Guess;
        }
        // Sums that were not understood may well hold a subtotal or a tax.
        let is_common = |role| matches!(role, Role::Subtotal | Role::Net | Role::Tax | Role::Service | Role::Total);
        let is_known = self
            .brief
            .linter
            .captions_of(&self.field.path, self.subject)
            .is_some_and(|own| own.role.map_or(own.is_known || own.topic == Topic::Iban, |role| !is_common(role)));
        let read = self.hints.iter().filter(|(_, own)| own.as_ref().is_some_and(|own| own.grade > Grade::Guess));
        let may_be_printed = self.field.kind == FieldKind::Date && self.unexplained() > 0;
        is_known && 3 * read.count() > self.hints.len() && !may_be_printed
    }

    /// How many prints that could be the field's value stand on lines where nothing else was read, up to a few.
    fn unexplained(&self) -> usize {
        const ENOUGH: usize = 20;
        // A postcode or a house number has fewer.
        const CODE_DIGITS: usize = 6;
        let (layout, grid) = (&self.subject.layout, self.subject.layout.grid());
        let hinted = self.hints.iter().filter_map(|(_, hint)| hint.as_ref()?.place.as_ref());
        let read: Vec<_> = hinted.map(|place| grid.line_at(place.start)).collect();
        let is_left = |print: &Range<usize>| {
            let line = grid.line_at(print.start);
            let is_among_sums = layout.statement().line(line).is_some_and(|own| own.money().next().is_some());
            !read.contains(&line) && (!is_among_sums || self.field.kind == FieldKind::Number)
        };
        let wanted = self.brief.linter.captions_of(&self.field.path, self.subject).map(|own| own.wanted);
        let lines = grid.lines.iter().map(|line| line.range.clone());
        let digits = |line: &Range<usize>| layout.text[line.clone()].matches(char::is_numeric).count();
        let prints: Box<dyn Iterator<Item = Range<usize>>> = match (self.field.kind, wanted) {
            (FieldKind::Date, _) => Box::new(layout.dates().iter().map(|date| date.range.clone())),
            (FieldKind::Number, _) => Box::new(layout.numbers().iter().map(|number| number.range.clone())),
            (_, Some(Wanted::Code)) => {
                Box::new(lines.filter(|line| digits(line) >= CODE_DIGITS + 3 * layout.dates_in(line).len()))
            }
            // A title has one word, and a name more.
            (FieldKind::Text, _) => {
                Box::new(lines.filter(|line| digits(line) == 0 && layout.text[line.clone()].trim().contains(' ')))
            }
            _ => Box::new(lines),
        };
        prints.filter(is_left).take(ENOUGH).count()
    }

    /// How strongly the captions at `place` name the field, and their features.
    pub(super) fn caption_at(&self, place: &Range<usize>) -> (f64, Features) {
        let layout = &self.subject.layout;
        let captions = layout.captions_of(place);
        let compare = |caption: Option<Range<usize>>| {
            caption
                .map(|caption| self.survey.naming.compare(&layout.text[caption], &self.field.path))
                .unwrap_or_default()
        };
        let ((beside, rival), (above, rival_above)) = (compare(captions.beside), compare(captions.above));
        let mut features = if captions.is_past_figures {
            vec![("row_caption", beside.strength())]
        } else {
            vec![
                ("caption_named", beside.named),
                ("caption_explained", beside.explained),
                ("caption_exact", beside.named * beside.explained),
                ("caption_whole", (beside.named * beside.explained).floor()),
            ]
        };
        features.push(("caption_above", above.strength()));
        features.push(("caption_above_exact", above.named * above.explained));
        let own = beside.strength().max(above.strength());
        features.push(("caption_of_another", (rival.max(rival_above) - own).max(0.0)));
        let nearness = if captions.is_past_figures { 0.5 } else { 1.0 };
        (f64::max(nearness * beside.strength(), 0.9 * above.strength()), features)
    }

    fn add_equations(&self, value: &Value, features: &mut Features) {
        let Some(size) = value.as_number().and_then(decimal_of).map(|number| number.abs()) else { return };
        let equations = self.survey.equations.get_or_init(|| self.subject.layout.equations());
        let (is_sum, is_term) = (equations.sums.contains(&size), equations.terms.contains(&size));
        flag(features, "in_equation", is_sum || is_term || equations.products.contains(&size));
        flag(features, "last_sum", is_sum && !is_term);
        flag(features, "in_two_currencies", equations.converted.contains(&size));
        flag(features, "factor", equations.factors.contains(&size));
        flag(features, "zero", size.is_zero());
        flag(features, "negative", value.as_f64().is_some_and(|own| own < 0.0));
    }

    /// A rate, an account or a postcode is seldom the number that a field asks for, unless its caption says so.
    fn add_looks(&self, place: &Range<usize>, features: &mut Features) {
        const LEAST_DIGITS_OF_A_CODE: usize = 7;
        if features.iter().any(|(name, size)| matches!(*name, "caption_exact" | "caption_above_exact") && *size > 0.0) {
            return;
        }
        let text = self.subject.layout.text;
        let print = &text[place.clone()];
        let is_padded = print.len() > 1 && print.starts_with('0');
        let is_code =
            print.bytes().all(|byte| byte.is_ascii_digit()) && (print.len() >= LEAST_DIGITS_OF_A_CODE || is_padded);
        flag(features, "looks_like_code", is_code);
        flag(features, "percent", text[place.end..].trim_start_matches(' ').starts_with('%'));
    }

    pub(super) fn marks(&self) -> &[Mark] {
        self.survey.marks.get_or_init(|| self.subject.layout.marks())
    }

    /// Whether a box is ticked that has this member of an enum in its label. `None` if no box has.
    pub(super) fn is_ticked(&self, member: &Value) -> Option<bool> {
        if self.marks().is_empty() || self.field.kind != FieldKind::Choice {
            return None;
        }
        let prints = self.prints_of(member);
        let labels = self.marks().iter().filter(|mark| prints.iter().any(|print| mark.label.contains(&print.start)));
        labels.map(|mark| mark.is_ticked).reduce(|one, other| one || other)
    }

    /// A boolean's box is labelled with the field's words, or with `yes` or `no` after them.
    fn add_answers(&self, candidate: &Candidate, features: &mut Features) {
        let (text, packs) = (self.subject.layout.text, self.brief.linter.packs);
        let named = |words: &Range<usize>| self.survey.naming.compare(&text[words.clone()], &self.field.path).0.named;
        let answer = |mark: &Mark| {
            let label = &text[mark.label.clone()];
            match [("yes", true), ("no", false)].into_iter().find(|(list, _)| packs.has(list, label)) {
                Some((_, says)) if mark.is_ticked => Some((says, named(mark.question.as_ref()?))),
                Some(_) => None,
                None => Some((mark.is_ticked, named(&mark.label))),
            }
        };
        let best = self.marks().iter().filter_map(answer).max_by(|(_, one), (_, other)| one.total_cmp(other));
        features.extend(
            best.map(|(says, strength)| (if candidate.value == says { "ticked" } else { "unticked" }, strength)),
        );
    }

    fn add_marks(&self, candidate: &Candidate, features: &mut Features) {
        let (prints, is_ticked) = (self.prints_of(&candidate.value), self.is_ticked(&candidate.value));
        if is_ticked.is_some() {
            // Every option stands after the question's caption, so that says nothing of any.
            features.retain(|(name, _)| !name.contains("caption"));
        }
        flag(features, "ticked", is_ticked == Some(true));
        flag(features, "unticked", is_ticked == Some(false));
        flag(features, "member_printed", is_ticked.is_none() && !prints.is_empty());
    }

    /// Whether a text starts and ends where its cell and its box do.
    fn add_cut(&self, place: &Range<usize>, features: &mut Features) {
        let layout = &self.subject.layout;
        let last_line = layout.grid().line_at(place.end - 1);
        let tail = layout.text.ceil_char_boundary(place.end.saturating_sub(4).max(place.start))..place.end;
        let is_blank =
            |range: Range<usize>| layout.text.get(range).is_none_or(|gap| !gap.contains(char::is_alphanumeric));
        let starts = layout.value_around(place).is_some_and(|cell| is_blank(cell.start..place.start));
        let ends = layout.value_around(&tail).is_some_and(|cell| is_blank(place.end..cell.end));
        let print = &layout.text[place.clone()];
        flag(features, "starts_cell", starts);
        flag(features, "ends_cell", ends);
        flag(
            features,
            "ends_at_mark",
            !ends && layout.text[place.end..].trim_start().starts_with(|c: char| !c.is_alphanumeric()),
        );
        flag(
            features,
            "code_among_words",
            print.contains(char::is_whitespace) && !self.long_codes_in(place).is_empty(),
        );
        flag(features, "holds_a_number", !self.numbers_of_others_in(place).is_empty());
        flag(features, "holds_caption", print.contains(": ") || print.ends_with(':'));
        flag(features, "several_lines", layout.grid().line_at(place.start) < last_line);
        let goes_on = |next: &Range<usize>| {
            let has_comma = print.ends_with(',') || layout.text[place.end..].starts_with(',');
            has_comma || layout.hangs_under(place, next) || layout.text[next.start..].starts_with(char::is_lowercase)
        };
        flag(features, "box_goes_on", ends && layout.box_below(place).first().is_some_and(goes_on));
        let (own, other) = self.survey.naming.compare(print, &self.field.path);
        features.push(("is_a_caption", own.strength().max(other)));
        features.push(("words", (loose_words(print).count().max(1) as f64).ln()));
    }
}
