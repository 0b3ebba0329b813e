//! The unseen text that a scanner lays over its picture. It counts only as far as the picture shows the same.

use hayro::kurbo::{Affine, Rect};
use rightshape_ocr::{Ink, Picture};

use super::layout::Word;
use super::{Job, ocr, tesseract};
use crate::Unreadable;

/// How many figures, and how many other words, OCR reads again. Each takes about a hundredth of a page's time.
const FIGURES: usize = 28;
const OTHER_WORDS: usize = 10;
/// The share of those that must agree, and the confidence from which one figure that differs is enough.
const AGREEMENT: f64 = 0.75;
const SURE: f32 = 0.9;
/// The least share of a word's box that is ink, if the word is in the picture.
const LEAST_INK: f64 = 0.01;
/// The layer is incomplete if the letters outside its words are this many, and this share of all.
const LEFT_OUT: (usize, f64) = (12, 0.1);

/// A page's unseen words, with the picture of that page.
pub(super) struct Layer<'a> {
    /// Those that stand on ink.
    pub words: Vec<Word>,
    /// Whether the picture has next to no print besides them and the visible words.
    pub is_complete: bool,
    picture: &'a Picture,
    /// Pixels for a point.
    scale: f64,
}

impl<'a> Layer<'a> {
    pub fn new(mut words: Vec<Word>, visible: &[Word], picture: &'a Picture, scale: f64) -> Self {
        let mut sizes: Vec<f64> = words.iter().map(|word| word.size * scale).collect();
        sizes.sort_by(f64::total_cmp);
        let size = sizes.get(sizes.len() / 2).copied().unwrap_or(1.0);
        let ink = Ink::of(picture, size);
        let count = words.len();
        words.retain(|word| ink.share_of(word.area().scale_from_origin(scale)) >= LEAST_INK);
        // If most of it stands on blank paper, the rest meets ink by chance.
        if 2 * words.len() < count {
            words.clear();
        }

        let around = |word: &Word| word.area().inflate(word.size / 2.0, word.size / 3.0).scale_from_origin(scale);
        let areas: Vec<Rect> = words.iter().chain(visible).map(around).collect();
        let (outside, all) = ink.letters_outside(&areas, size);
        let is_complete = outside < LEFT_OUT.0 || (outside as f64) < LEFT_OUT.1 * all as f64;
        Self { words, is_complete, picture, scale }
    }

    /// Whether OCR reads a sample of the words as the layer has them.
    pub fn matches(&self, job: &Job) -> Result<bool, Unreadable> {
        let engine = ocr::in_process(job)?;
        // Figures are the same in every script, so a layer in one that the engine lacks can be checked too.
        let can_read = |word: &&Word| match &engine {
            Some(engine) => engine.can_read(&word.text),
            None => word.text.is_ascii() && word.angle == 0,
        };
        let readable = self.words.iter().filter(|word| essence(&word.text).chars().count() > 1).filter(can_read);
        let (figures, others): (Vec<&Word>, _) = readable.partition(|word| word.text.contains(char::is_numeric));
        let sample: Vec<&Word> = spread(figures, FIGURES).chain(spread(others, OTHER_WORDS)).collect();

        let placed = |word: &&Word| {
            let (margin, turn) = (0.1 * word.size, Affine::rotate(f64::from(word.angle).to_radians()));
            let level =
                Rect::new(word.left - margin, word.y - word.size, word.right + margin, word.y + 0.3 * word.size);
            (level, Affine::scale(self.scale) * turn)
        };
        let areas: Vec<(Rect, Affine)> = sample.iter().map(placed).collect();
        let read = match engine {
            Some(engine) => job.clock.paused(|| engine.read_areas(self.picture, &areas)).map_err(ocr::broken)?,
            None => self.by_tesseract(&areas, job)?,
        };

        let mut agreeing = 0;
        for (word, (text, confidence)) in sample.iter().zip(read) {
            // A box may take in a bit of its neighbour.
            if text.split(' ').chain([text.as_str()]).any(|part| essence(part) == essence(&word.text)) {
                agreeing += 1;
            } else if confidence >= SURE && (word.text.contains(char::is_numeric) || text.contains(char::is_numeric)) {
                return Ok(false);
            }
        }
        Ok(f64::from(agreeing) >= AGREEMENT * sample.len() as f64)
    }

    fn by_tesseract(&self, areas: &[(Rect, Affine)], job: &Job) -> Result<Vec<(String, f32)>, Unreadable> {
        let areas: Vec<Rect> = areas.iter().map(|(level, to_picture)| to_picture.transform_rect_bbox(*level)).collect();
        let found = tesseract::sparse_words(&ocr::graymap(&self.picture.only(&areas)), job)?;
        let read = |area: &Rect| {
            let inside = || found.iter().filter(|(_, own, _)| area.contains(own.center()));
            let text = inside().map(|(text, ..)| text.as_str()).collect::<Vec<_>>().join(" ");
            (text, inside().map(|(.., confidence)| *confidence as f32 / 100.0).reduce(f32::min).unwrap_or(0.0))
        };
        Ok(areas.iter().map(read).collect())
    }
}

/// Up to `count` of `words`, evenly, from the last one up: totals come last.
fn spread(words: Vec<&Word>, count: usize) -> impl Iterator<Item = &Word> {
    let step = words.len().div_ceil(count).max(1);
    words.into_iter().rev().step_by(step)
}

/// What two readings of a word must share: its letters and digits, and the signs that change a figure.
fn essence(word: &str) -> String {
    let kept = word.trim_end_matches(['.', ',']).chars().filter_map(|character| match character {
        '.' | ',' => Some('.'),
        '-' | '−' | '–' => Some('-'),
        _ if character.is_alphanumeric() => character.to_lowercase().next(),
        _ => None,
    });
    kept.collect()
}
