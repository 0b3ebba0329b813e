//! What a scan adds to the cascade: doubt about the figures that OCR is unsure of, and its pages for the upper tier.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use rightshape_page::print::decimal_of;
use serde_json::Value;

use super::verdict::{Judge, Verdict};
use crate::lint::{Violation, rules};
use crate::model::Model;
use crate::task::Disclosure;

/// OCR is unsure of a word below this confidence. docs/scans.md shows how often it is wrong on either side.
const LEGIBLE: f64 = 0.9;
/// Anthropic takes no more pictures of a page's size in one request.
const MAX_PICTURES: usize = 20;

impl Judge<'_> {
    /// Fails each figure that OCR is unsure of wherever it is printed, unless an equation bears it out.
    pub fn add_doubts_of_ocr(&self, verdict: &mut Verdict) {
        let (Some(answer), Some(_)) = (&verdict.value, self.document.ocr()) else { return };
        let layout = &self.subject.layout;
        let equations = LazyCell::new(|| layout.equations());
        let starts: Vec<usize> =
            layout.text.char_indices().map(|(start, _)| start).chain([layout.text.len()]).collect();
        let is_legible = |place: &Range<usize>| layout.legibility(place) >= LEGIBLE;
        let mut doubts = Vec::new();
        for (pointer, field) in &verdict.fields {
            let place = field.span.and_then(|[start, end]| Some(*starts.get(start)?..*starts.get(end)?));
            let Some(place) = place.filter(|place| !is_legible(place)) else { continue };
            let is_borne_out = match answer.pointer(pointer) {
                Some(Value::Number(number)) => decimal_of(number).is_some_and(|number| {
                    let found = [&equations.sums, &equations.terms, &equations.products, &equations.factors];
                    layout.places_of(number).iter().any(is_legible)
                        || found.iter().any(|own| own.contains(&number.abs()))
                }),
                // A date or a code is a figure too, and prose is the arbiter's matter.
                Some(Value::String(text)) if text.contains(char::is_numeric) && !text.contains(' ') => {
                    layout.find_all(&layout.text[place.clone()]).iter().any(is_legible)
                }
                _ => true,
            };
            if !is_borne_out && !verdict.names(pointer) {
                let message = format!("OCR is unsure of \"{}\"; check it in the scan", &layout.text[place]);
                doubts.push(Violation::new(rules::LOW_CONFIDENCE, pointer, message));
            }
        }
        verdict.is_in_doubt |= verdict.violations.is_empty() && !doubts.is_empty();
        verdict.violations.extend(doubts);
    }

    /// The scanned pages that `upper` may be shown, and notes on those that it is not.
    pub fn pictures_for(&self, upper: &dyn Model) -> (Vec<Arc<[u8]>>, Vec<String>) {
        let (policy, mut pictures, mut notes) = (self.task.policy(), Vec::new(), Vec::new());
        if !upper.sees_pictures() || policy.send != Disclosure::Document || (policy.redact && upper.is_off_site()) {
            return (pictures, notes);
        }
        for page in self.document.scanned_pages() {
            if pictures.len() == MAX_PICTURES {
                notes.push(format!("only the first {MAX_PICTURES} scanned pages went up as pictures"));
                break;
            }
            match page {
                Ok(jpeg) => pictures.push(jpeg.into()),
                Err(error) => notes.push(format!("a scanned page went up as text alone: {error}")),
            }
        }
        (pictures, notes)
    }
}
