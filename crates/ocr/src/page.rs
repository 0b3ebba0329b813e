//! Reads a whole page: finds its lines and which way up it is, reads them, and sets their words in level rows.

use std::path::Path;

use kurbo::{Affine, Point, Rect, Vec2};
use rayon::prelude::*;

use crate::detect::Detector;
use crate::level::Level;
use crate::line::{Line, main_axis};
use crate::picture::Pyramid;
use crate::recognise::{Reading, Recogniser};
use crate::split::{self, Piece};
use crate::ticks::{self, TickBox};
use crate::{Error, Ink, Picture, median, strays};

/// About a line's font size, as a share of its height.
const FONT_SIZE: f64 = 0.85;
/// A line that is read with less confidence on average is a logo, a stamp's rim or dirt. PaddleOCR's default.
const LEAST_CONFIDENCE: f32 = 0.5;
/// Ink is looked for where the print is at least this many pixels large.
const INK_SIZE: f64 = 24.0;
/// The recogniser's time grows with the width of what it reads, and it needs only two frames for a letter. So wide
/// print is squeezed, to this many columns for a letter, but to no less than this share.
const PITCH: f64 = 15.0;
const TIGHTEST: f64 = 0.7;

struct Survey {
    /// The way that the page is read.
    along: Vec2,
    squeeze: f64,
}

/// A detector and a recogniser.
pub struct Ocr {
    detector: Detector,
    recogniser: Recogniser,
}

/// A word, or a tick box as `[x]` or `[ ]`. Lengths are in the picture's pixels.
#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    /// In the picture.
    pub area: Rect,
    /// On the flat page, along the word's own direction.
    pub left: f64,
    pub right: f64,
    /// Likewise. The words of a row have the same.
    pub baseline: f64,
    /// Its font size.
    pub size: f64,
    /// How far it is turned against the page: 0, 90 or 270 degrees.
    pub angle: i16,
    /// From 0 to 1: that of its least certain letter.
    pub confidence: f32,
}

impl Ocr {
    /// Loads two ONNX files.
    pub fn load(detector: &Path, recogniser: &Path) -> Result<Self, Error> {
        let (detector, recogniser) =
            rten::thread_pool().run(|| rayon::join(|| Detector::load(detector), || Recogniser::load(recogniser)));
        Ok(Self { detector: detector?, recogniser: recogniser? })
    }

    /// Whether the recogniser's alphabet has all of `text`.
    pub fn can_read(&self, text: &str) -> bool {
        text.chars().all(|character| self.recogniser.knows(character))
    }

    /// The text in each of `areas`, with its confidence. An area is given level, with what turns it into the picture.
    pub fn read_areas(&self, picture: &Picture, areas: &[(Rect, Affine)]) -> Result<Vec<(String, f32)>, Error> {
        let line = |(area, turn): &(Rect, Affine)| {
            Line::straight(area.center(), Vec2::new(1.0, 0.0), area.width(), area.height()).transformed(*turn)
        };
        let readings = self.read_lines(&Pyramid::new(picture), areas.iter().map(line).collect(), 1.0)?;
        let text = |reading: &Reading| reading.letters.iter().map(|letter| letter.text.as_str()).collect();
        let confidence = |reading: &Reading| reading.letters.iter().map(|letter| letter.confidence).fold(1.0, f32::min);
        Ok(readings.iter().map(|reading| (text(reading), confidence(reading))).collect())
    }

    /// The words of a page, row by row.
    pub fn read(&self, picture: &Picture) -> Result<Vec<Word>, Error> {
        let page = Pyramid::new(picture);
        let mut lines = self.detector.lines(&page)?;
        let Some(size) = median(lines.iter().map(|line| FONT_SIZE * line.height)) else { return Ok(Vec::new()) };
        let Survey { along, squeeze } = self.survey(&page, &lines)?;
        for line in &mut lines {
            *line = if line.along.dot(along) < 0.0 { line.reversed() } else { *line };
        }

        let (reduced, reduction) = page.level(size / INK_SIZE);
        let ink = Ink::of(reduced, size / reduction);
        let unstacked = |line: &Line| strays::unstacked(line, &ink, reduction, along, size / FONT_SIZE);
        let lines: Vec<Line> = lines.iter().flat_map(|line| unstacked(line).unwrap_or_else(|| vec![*line])).collect();
        let level = Level::new(&lines, along, picture.bounds().size().to_vec2());
        let mut boxes = ticks::in_scan(&ink, size / reduction, along);
        for (own, bounds) in &mut boxes {
            (own.frame, *bounds) = (own.frame.scale_from_origin(reduction), bounds.scale_from_origin(reduction));
        }
        let boxes = self.without_letters(&page, &lines, &level, boxes)?;
        let strays = strays::find(&ink, reduction, &lines, along);

        // The recogniser would take a box for a letter of its label.
        let erased = (!boxes.is_empty()).then(|| {
            let mut erased = picture.clone();
            boxes.iter().for_each(|(_, bounds)| erased.erase(bounds.inflate(1.5 * reduction, 1.5 * reduction)));
            erased
        });
        let page = erased.as_ref().map_or(page, Pyramid::new);
        let mut readings = self.read_lines(&page, lines, squeeze)?;
        // A note in the margin may run up or down.
        for reading in readings.iter_mut().filter(|reading| reading.line.along.dot(along) < 0.5) {
            let other = self.recogniser.read(&page, reading.line.reversed(), 1.0)?;
            if other.weight() > reading.weight() {
                *reading = other;
            }
        }
        readings.retain(|reading| reading.mean_confidence() >= LEAST_CONFIDENCE);
        let is_digit = |reading: &Reading| matches!(&reading.letters[..], [only] if only.confidence >= LEAST_CONFIDENCE && only.text.parse::<u8>().is_ok());
        readings.extend(self.read_lines(&page, strays.digits, 1.0)?.into_iter().filter(is_digit));

        let whole = |line: Line, text: &str| {
            (line, vec![Piece { text: text.into(), span: -line.length / 2.0..line.length / 2.0, confidence: 1.0 }])
        };
        let mut phrases: Vec<_> = readings.iter().map(|reading| (reading.line, split::words(reading))).collect();
        phrases.extend(strays.dashes.into_iter().map(|dash| whole(dash, "-")));
        phrases.extend(boxes.iter().map(|(own, _)| {
            whole(Line::straight(own.frame.center(), along, own.frame.width(), size / FONT_SIZE), own.text())
        }));
        Ok(in_rows(phrases.iter().map(|(line, pieces)| placed(line, pieces, &level, along)).collect()))
    }

    fn read_lines(&self, page: &Pyramid, lines: Vec<Line>, squeeze: f64) -> Result<Vec<Reading>, Error> {
        rten::thread_pool()
            .run(|| lines.into_par_iter().map(|line| self.recogniser.read(page, line, squeeze)).collect())
    }

    /// Reads a few pieces of the page, to learn which way up it is and how wide its letters are.
    fn survey(&self, page: &Pyramid, lines: &[Line]) -> Result<Survey, Error> {
        const SAMPLES: usize = 4;
        const SAMPLE_HEIGHTS: f64 = 5.0;
        /// Text that is upside down is never read so surely.
        const UPRIGHT: f32 = 0.97;
        let axis = main_axis(lines);
        let mut samples: Vec<Line> = lines.iter().filter(|line| line.along.dot(axis).abs() > 0.9).copied().collect();
        samples.sort_by(|one, other| (other.length / other.height).total_cmp(&(one.length / one.height)));
        // The very longest may all be rows of stars or dashes, so spread the samples over the longer half.
        let step = (samples.len() / (2 * SAMPLES)).max(1);
        let read = |way: Vec2| {
            let cut = |line: &Line| {
                let line = Line { length: line.length.min(SAMPLE_HEIGHTS * line.height), ..*line };
                if line.along.dot(way) < 0.0 { line.reversed() } else { line }
            };
            self.read_lines(page, samples.iter().step_by(step).take(SAMPLES).map(cut).collect(), 1.0)
        };
        let (mut along, mut readings) = (axis, read(axis)?);
        // Digits and capitals such as 0, 8 and N read the same either way, so one sure sample is not enough.
        let is_sure = |reading: &&Reading| reading.letters.len() >= 5 && reading.mean_confidence() >= UPRIGHT;
        if readings.iter().filter(is_sure).count() < SAMPLES - 1 {
            let (turned, weight) =
                (read(-axis)?, |readings: &[Reading]| readings.iter().map(Reading::weight).sum::<f32>());
            if weight(&turned) > weight(&readings) {
                (along, readings) = (-axis, turned);
            }
        }
        let pitch = readings.iter().filter_map(Reading::pitch).reduce(f64::min);
        Ok(Survey { along, squeeze: pitch.map_or(1.0, |pitch| (PITCH / pitch).clamp(TIGHTEST, 1.0)) })
    }

    /// Leaves out the boxes that have no label, that are letters such as 口, or that have a character written in them.
    fn without_letters(
        &self,
        page: &Pyramid,
        lines: &[Line],
        level: &Level,
        mut boxes: Vec<(TickBox, Rect)>,
    ) -> Result<Vec<(TickBox, Rect)>, Error> {
        boxes.retain(|(own, _)| {
            let frame = Rect::from_center_size(level.flat(own.frame.center()), own.frame.size());
            lines.iter().any(|line| {
                let area = Rect::from_center_size(level.flat(line.centre), (line.length, line.height));
                line.length > 1.5 * own.frame.width() && ticks::could_label(frame, area, FONT_SIZE * line.height)
            })
        });
        let has_box = |line: &&Line| boxes.iter().any(|(own, _)| line.contains(own.frame.center()));
        let readings = self.read_lines(page, lines.iter().filter(has_box).copied().collect(), 1.0)?;
        boxes.retain(|(own, _)| !readings.iter().any(|reading| is_letter(own, reading)));

        let mut plain = boxes.iter().map(|(own, _)| *own).collect();
        ticks::keep_plain(&mut plain);
        boxes.retain(|(own, _)| plain.iter().any(|other| other.frame == own.frame));
        Ok(boxes)
    }
}

/// Whether the recogniser reads a letter where `own` stands, and not one that a box is mistaken for.
fn is_letter(own: &TickBox, reading: &Reading) -> bool {
    if !reading.line.contains(own.frame.center()) {
        return false;
    }
    let (forward, _) = reading.line.place_of(own.frame.center());
    let is_ideograph = |text: &str| text.starts_with(|character| ('\u{3040}'..='\u{9fff}').contains(&character));
    let is_among_ideographs = reading.letters.iter().filter(|letter| is_ideograph(&letter.text)).count() > 1;
    reading.letters.iter().enumerate().any(|(index, letter)| {
        let is_there = (reading.forward(letter.at) - forward).abs() < own.frame.width() / 2.0;
        let is_joined = |at: usize| at > 0 && reading.letters.get(at).is_some_and(|own| own.space < 0.5);
        let is_box_like = match letter.text.as_str() {
            "x" | "X" | "v" | "V" => true,
            // In a squarish font, only its place in a word tells an O from a box.
            "o" | "O" | "0" | "D" => !is_joined(index) && !is_joined(index + 1),
            text if is_ideograph(text) => !is_among_ideographs,
            text => !text.starts_with(char::is_alphanumeric),
        };
        is_there && letter.confidence >= LEAST_CONFIDENCE && !is_box_like
    })
}

/// The words of one line, on the flat page.
fn placed(line: &Line, pieces: &[Piece], level: &Level, along: Vec2) -> Vec<Word> {
    let angle = match along.cross(line.along) {
        0.8.. => 90,
        ..-0.8 => 270,
        _ => 0,
    };
    let back = Affine::rotate(-f64::from(angle).to_radians());
    let flat = |forward: f64| -> Point { back * level.flat(line.point(forward, 0.0)) };
    let size = FONT_SIZE * line.height;
    // A font sets some room beside the ink, and the middle of its letters a third of its size above the baseline.
    let (bearing, baseline) = (0.05 * size, flat(0.0).y + size / 3.0);
    let word = |Piece { text, span, confidence }: &Piece| Word {
        text: text.clone(),
        area: line.area(span.start, span.end, size),
        left: flat(span.start).x - bearing,
        right: flat(span.end).x + bearing,
        baseline,
        size,
        angle,
        confidence: *confidence,
    };
    // A table's rule is read as a bar.
    pieces.iter().filter(|piece| piece.text != "|").map(word).collect()
}

/// Gives the phrases of each row one baseline, and puts them in the order of reading.
fn in_rows(mut phrases: Vec<Vec<Word>>) -> Vec<Word> {
    /// In font sizes. Rows are at least 1 apart.
    const SAME_ROW: f64 = 0.5;
    phrases.retain(|phrase| !phrase.is_empty());
    phrases.sort_by(|one, other| one[0].angle.cmp(&other[0].angle).then(one[0].baseline.total_cmp(&other[0].baseline)));
    let mut rows: Vec<Vec<Word>> = Vec::new();
    for phrase in phrases {
        let first = &phrase[0];
        let fits = |row: &&mut Vec<Word>| {
            let is_over =
                |own: &Word, other: &Word| own.right.min(other.right) - own.left.max(other.left) > 0.5 * own.size;
            row[0].angle == first.angle
                && first.baseline - row[0].baseline < SAME_ROW * first.size.min(row[0].size)
                && !row.iter().any(|own| phrase.iter().any(|other| is_over(own, other)))
        };
        match rows.last_mut().filter(fits) {
            Some(row) => row.extend(phrase),
            None => rows.push(phrase),
        }
    }
    for row in &mut rows {
        let baseline = row.iter().map(|word| word.baseline).sum::<f64>() / row.len() as f64;
        row.iter_mut().for_each(|word| word.baseline = baseline);
        row.sort_by(|one, other| one.left.total_cmp(&other.left));
    }
    rows.concat()
}
