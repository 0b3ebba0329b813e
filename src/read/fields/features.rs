//! What speaks for and against each candidate. No feature names a domain or a language.

use std::ops::Range;

use rightshape_page::print::currency;
use rightshape_page::{loose, loose_words};
use serde_json::Value;

use super::arbiter::{Features, Hearing};
use super::{Candidate, Case, Pointed};
use crate::read::{Grade, is_alike};
use crate::shape::FieldKind;

/// A draft with no probabilities is taken to be this sure of each value: about the median of the default model's.
const UNSCORED: f64 = 0.95;
/// What pointing counts for if its evidence is not on the page, where it is right about half the time, or it only echoes.
const UNFOUNDED: f64 = 0.3;
/// Probabilities closer than this to 0 or 1 say no more.
const FLOOR: f64 = 1e-4;

/// From -1 to 1.
fn log_odds(probability: f64) -> f64 {
    ((probability + FLOOR) / (1.0 - probability.min(1.0) + FLOOR)).ln() / -FLOOR.ln()
}

/// From 0 to 1.
fn log_share(probability: f64) -> f64 {
    1.0 - (probability.clamp(0.0, 1.0) + FLOOR).ln() / FLOOR.ln()
}

pub(super) fn flag(features: &mut Features, name: &'static str, holds: bool) {
    if holds {
        features.push((name, 1.0));
    }
}

impl Case<'_> {
    /// Also moves each candidate's place to its best-captioned print.
    pub(super) fn hearing(&self, candidates: &mut [Candidate]) -> Hearing {
        let mut all: Vec<_> = candidates.iter_mut().map(|candidate| self.of_the_page(candidate)).collect();
        // Most of OCR's confidences are close to 1, and only their logarithm tells those apart.
        for (candidate, features) in candidates.iter().zip(&mut all) {
            let legibility = candidate.place.as_ref().map_or(1.0, |place| self.subject.layout.legibility(place));
            if legibility < 1.0 {
                features.push(("ocr_doubt", log_share(1.0 - legibility)));
            }
        }
        self.add_quote(candidates, &mut all);
        let values: Vec<_> = candidates.iter().map(|candidate| &candidate.value).collect();
        let mut otherwise = vec![("otherwise", 1.0)];
        self.add_captions(&values, &mut all);
        // A page's only date is no sign of this field if it is another's.
        for features in all.iter_mut().filter(|features| features.contains(&("captioned_for_another", 1.0))) {
            features.retain(|(name, _)| *name != "only_date");
        }
        for (value, features) in values.iter().zip(&mut all) {
            let is_printed = |code: &str| currency::is_code(code) && self.currencies_of_others().contains(&code);
            flag(features, "currency_of_a_number", value.as_str().is_some_and(is_printed));
        }
        self.add_draft(&values, &mut all, &mut otherwise);
        self.add_pointing(&values, &mut all, &mut otherwise);
        self.add_examples(&values, &mut all, &mut otherwise);
        all.iter_mut().for_each(|features| features.retain(|(_, size)| *size != 0.0));
        Hearing {
            field: self.field.path.pointer(),
            contexts: self.contexts(),
            candidates: values.into_iter().cloned().zip(all).collect(),
            otherwise,
        }
    }

    fn contexts(&self) -> Features {
        let stage = match (self.testimony.drafted, self.testimony.pointed) {
            (_, Some(_)) => "pointed",
            (Some(_), None) => "drafted",
            (None, None) => "code",
        };
        let kind = match self.field.kind {
            FieldKind::Number => "number",
            FieldKind::Date => "date",
            FieldKind::Choice | FieldKind::Boolean => "choice",
            _ => "text",
        };
        let mut contexts = vec![("all", 1.0), (stage, 1.0), (kind, 1.0)];
        contexts.extend(self.learned.map(|learned| ("taught", learned.trust(&self.field.path))));
        contexts
    }

    /// What the field's captions, or its role in a pack, propose and rule out.
    fn add_captions(&self, values: &[&Value], all: &mut [Features]) {
        let is_known = self.has_known_captions();
        for (value, features) in values.iter().zip(all) {
            let is_opposed =
                !value.is_null() && self.brief.linter.objection(&self.field.path, value, self.subject).is_some();
            flag(features, "captions_oppose", is_opposed);
            let others = self.hints.iter().filter(|(other, _)| other.path != self.field.path);
            let mut claims = others.filter_map(|(_, hint)| hint.as_ref()).filter(|hint| hint.grade > Grade::Guess);
            let is_printed = !value.is_null() && !self.is_choice();
            let is_claimed = is_printed && claims.any(|hint| is_alike(&hint.value, value));
            let Some(hint) = self.captioned() else {
                flag(features, "captioned_for_another", is_claimed);
                flag(features, "null_of_known_captions", value.is_null() && is_known);
                continue;
            };
            // The option that follows the caption is only the first of those with boxes.
            if !is_alike(&hint.value, value) || self.is_ticked(value).is_some() {
                flag(features, "captioned_for_another", is_claimed);
                continue;
            }
            // Each grade adds to those below it.
            let grade = hint.grade;
            features.push(("captions", 1.0));
            flag(features, "captions_likely", grade >= Grade::Likely);
            flag(features, "captions_plain", grade >= Grade::Plain);
            flag(features, "captions_firm", grade >= Grade::Firm);
            flag(features, "captions_sure", grade >= Grade::Sure);
            flag(features, "captions_known", grade >= Grade::Likely && is_known);
            flag(features, "captions_of_none", value.is_null());
        }
    }

    fn add_draft(&self, values: &[&Value], all: &mut [Features], otherwise: &mut Features) {
        let Some(drafted) = self.testimony.drafted else { return };
        let is_usable = drafted.value.is_some_and(|own| values.iter().any(|value| is_alike(value, own)));
        flag(otherwise, "draft_failed", !is_usable);
        let taken: Vec<_> = self.drafted_for_others().collect();
        for (value, features) in values.iter().zip(all) {
            let is_taken = !value.is_null() && !self.is_choice() && taken.iter().any(|other| is_alike(other, value));
            flag(features, "drafted_for_another", is_taken);
            flag(features, "holds_another", !is_taken && taken.iter().any(|other| is_code_in(other, value)));
            let Some(own) = drafted.value else { continue };
            if is_alike(own, value) {
                features.push(("drafted", 1.0));
                features.push(("drafted_odds", log_odds(drafted.probability.unwrap_or(UNSCORED))));
                flag(features, "drafted_null", value.is_null());
            } else if self.field.kind == FieldKind::Text {
                flag(features, "part_of_drafted", is_part(value, own));
                flag(features, "holds_drafted", is_part(own, value));
            }
        }
    }

    /// A question has the description just before the answer, and a small model then repeats its example.
    fn is_example_in_description(&self, value: &Value) -> bool {
        let description = self.brief.outline()[self.field.shape].description.as_deref().unwrap_or("");
        let (FieldKind::Text, Value::String(text)) = (self.field.kind, value) else { return false };
        let (words, described): (Vec<_>, Vec<_>) = (loose_words(text).collect(), loose_words(description).collect());
        !words.is_empty() && described.windows(words.len()).any(|run| run == words)
    }

    /// A member counts for more if the words that the model gave for it stand on the page. They are then its place.
    fn add_quote(&self, candidates: &mut [Candidate], all: &mut [Features]) {
        let Some(Pointed { value: Some(value), quote: Some(places), .. }) = self.testimony.pointed else { return };
        let Some(index) = candidates.iter().position(|own| is_alike(&own.value, value) && !value.is_null()) else {
            return;
        };
        let box_of = |place: &Range<usize>| self.marks().iter().find(|mark| mark.label.contains(&place.start));
        let is_empty_box = |place: &Range<usize>| box_of(place).is_some_and(|mark| !mark.is_ticked);
        // An empty box is evidence for `false`, and against any other member.
        let shown = places.iter().find(|place| *value == false || !is_empty_box(place));
        all[index].push((if shown.is_some() { "quoted" } else { "unquoted" }, 1.0));
        candidates[index].place = candidates[index].place.take().or(shown.cloned());
    }

    fn add_pointing(&self, values: &[&Value], all: &mut [Features], otherwise: &mut Features) {
        let Some(pointed) = self.testimony.pointed else { return };
        let shares = pointed.shares(values);
        let leanings = pointed.prior.as_ref().map(|prior| prior.shares(values));
        otherwise.push(("pointed_elsewhere", log_share(1.0 - shares.iter().sum::<f64>())));
        otherwise.push(("masked", 1.0 - log_share(pointed.allowed)));
        let drafted = self.testimony.drafted.and_then(|drafted| drafted.value);
        // Once it has written its evidence, a model is sure of what follows from that, printed or not.
        let is_unfounded = pointed.quote.as_ref().is_some_and(Vec::is_empty) && pointed.value != Some(Value::Null);
        let is_echo = pointed.value.as_ref().is_some_and(|own| {
            self.is_example_in_description(own) && drafted.is_none_or(|drafted| !is_alike(drafted, own))
        });
        let credit = if is_unfounded || is_echo { UNFOUNDED } else { 1.0 };
        for (index, (value, features)) in values.iter().zip(all).enumerate() {
            features.push(("pointed_share", credit * log_share(shares[index])));
            if pointed.value.as_ref().is_some_and(|own| is_alike(own, value)) {
                features.push(("pointed", 1.0));
                features.push(("pointed_odds", credit * log_odds(shares[index])));
                flag(features, "pointed_null", value.is_null());
                let is_drafted = drafted.is_some_and(|own| is_alike(own, value));
                flag(features, "drafted_and_pointed", is_drafted);
                flag(features, "pointed_further", !is_drafted && drafted.is_some_and(|own| is_part(own, value)));
            } else if value.is_null() {
                flag(features, "null_unsaid", drafted.is_none_or(|own| !own.is_null()));
            }
            if let Some(leanings) = &leanings
                && !value.is_null()
            {
                // Among the members alone: with no document, "none" takes nearly all.
                let members = values.iter().zip(leanings).filter(|(own, _)| !own.is_null());
                let (count, total) =
                    members.fold((0.0, FLOOR), |(count, total), (_, share)| (count + 1.0, total + share));
                features.push(("leaning", log_share(leanings[index] / total) - log_share(1.0 / count)));
            }
        }
    }

    /// Examples count by their number, and by their likeness to this document.
    fn add_examples(&self, values: &[&Value], all: &mut [Features], otherwise: &mut Features) {
        let Some(learned) = self.learned else { return };
        let (path, trust, likeness) = (&self.field.path, learned.trust(&self.field.path), learned.likeness());
        if let Some(shares) = learned.shares(path, values, self.subject) {
            otherwise.push(("learned_elsewhere", trust * log_share(1.0 - shares.iter().sum::<f64>())));
            let best = if learned.leaves_member_open(path) { None } else { learned.proposal(path) };
            for ((value, features), share) in values.iter().zip(&mut *all).zip(shares) {
                features.push(("learned", trust * log_share(share)));
                if let Some(best) = best.filter(|best| is_alike(&best.value, value)) {
                    features.push(("learned_best", trust));
                    features.push(("learned_best_odds", trust * log_odds(best.probability)));
                    // A member is not printed, so a like layout says nothing of it.
                    features.push(("learned_best_alike", if self.is_choice() { 0.0 } else { likeness * likeness }));
                }
            }
        }
        for (value, features) in values.iter().zip(all) {
            let vote = learned.carried(path, value);
            features.push((if self.is_choice() { "carried_member" } else { "carried" }, vote));
            features.push(("carried_closely", if self.is_choice() { 0.0 } else { vote * vote }));
        }
    }
}

fn is_part(part: &Value, whole: &Value) -> bool {
    part.as_str().zip(whole.as_str()).is_some_and(|(part, whole)| loose(whole).contains(&loose(part)))
}

/// Whether `text` has another field's value in it, and that is too particular to stand there by chance.
pub(super) fn is_code_in(other: &Value, text: &Value) -> bool {
    const SHORTEST_CODE: usize = 6;
    let is_code = other.as_str().is_some_and(|code| code.len() >= SHORTEST_CODE && code.contains(char::is_numeric));
    is_code && is_part(other, text)
}
