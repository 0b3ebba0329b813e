//! Joins a PDF page's glyphs into words, by the gaps between them.

use rightshape_ocr::ticks::{EMPTY, TICKED};
use unicode_normalization::UnicodeNormalization;

use super::bidi;
use super::layout::{WORD_GAP, Word};
use super::paint::Drawn;

/// `glyphs` come in drawing order.
pub(super) fn words(glyphs: Vec<Drawn>) -> Vec<Word> {
    let mut joiner = Joiner::default();
    glyphs.into_iter().for_each(|own| joiner.push(own.glyph));
    joiner.end_stretch();
    joiner.words
}

#[derive(Default)]
struct Joiner {
    /// Glyphs that follow each other on one baseline.
    stretch: Vec<Word>,
    words: Vec<Word>,
}

impl Joiner {
    fn push(&mut self, glyph: Word) {
        if let Some(last) = self.stretch.last() {
            let is_level = glyph.angle == last.angle && (glyph.y - last.y).abs() < 0.2 * last.size;
            let step = glyph.left - last.left;
            // Bold type is sometimes faked by drawing each glyph twice.
            if is_level && glyph.text == last.text && step.abs() < 0.3 * (last.right - last.left) {
                return;
            }
            let runs_left = step < 0.0 && glyph.text.contains(bidi::is_right_to_left);
            if !is_level || runs_left || step < -0.5 * last.size || glyph.left - last.right > last.size {
                self.end_stretch();
            }
        }
        self.stretch.push(glyph);
    }

    fn end_stretch(&mut self) {
        // In letter-spaced text, only what exceeds the usual gap parts words.
        let mut gaps: Vec<f64> =
            self.stretch.windows(2).map(|pair| (pair[1].left - pair[0].right) / pair[0].size).collect();
        gaps.sort_by(f64::total_cmp);
        let has_letters = self.stretch.iter().any(|glyph| glyph.text.contains(char::is_alphabetic));
        let widest = if has_letters { 0.7 } else { 0.3 };
        let spacing = gaps.get(gaps.len() / 4).copied().filter(|&gap| gaps.len() >= 3 && gap < widest).unwrap_or(0.0);

        let mut word: Option<Word> = None;
        let mut follows_space = false;
        for mut glyph in self.stretch.drain(..) {
            if glyph.text.trim().is_empty() {
                follows_space = true;
                continue;
            }
            // A box is a word of its own, however close its label stands.
            let is_box = |own: &Word| own.text == TICKED || own.text == EMPTY;
            let is_apart = is_box(&glyph) || word.as_ref().is_some_and(is_box);
            let least_gap = spacing + if follows_space { 0.03 } else { WORD_GAP };
            match &mut word {
                Some(word) if !is_apart && glyph.left - word.right < least_gap * glyph.size.max(word.size) => {
                    append(&mut word.text, &glyph.text);
                    word.right = word.right.max(glyph.right);
                }
                _ => {
                    glyph.follows_space = follows_space || is_apart;
                    self.words.extend(word.replace(glyph));
                }
            }
            follows_space = false;
        }
        self.words.extend(word);
    }
}

/// TeX draws an accent as a glyph of its own, before its letter.
fn append(word: &mut String, glyph: &str) {
    const ACCENTS: [(char, char); 6] =
        [('´', '\u{301}'), ('¨', '\u{308}'), ('ˆ', '\u{302}'), ('˜', '\u{303}'), ('¸', '\u{327}'), ('ˇ', '\u{30c}')];
    if let Some(&(_, mark)) = ACCENTS.iter().find(|(accent, _)| word.ends_with(*accent))
        && let [letter] = glyph.chars().chain([mark]).nfc().collect::<Vec<_>>()[..]
        && (mark != '\u{301}' || "aeiouAEIOU".contains(glyph))
    {
        word.pop();
        word.push(letter);
    } else {
        word.push_str(glyph);
    }
}
