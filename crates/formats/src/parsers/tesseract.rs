//! Scans and photos through the `tesseract` program: the fallback, and the way to scripts that PP-OCR lacks.

use std::process::Command;

use hayro::kurbo::{Rect, Size, Vec2};

use super::layout::{self, Word};
use super::ocr::Scan;
use super::picture::Picture;
use super::program::run;
use super::{Job, bidi};
use crate::Unreadable;
use crate::scans::{Engine, TESSERACT};

const INSTALL: &str =
    "install it with `apt install tesseract-ocr`, `dnf install tesseract` or `brew install tesseract`";
/// The confidence that a word needs if only the second reading found it.
const SURE: f64 = 70.0;
/// Below this mean confidence, the page may be the wrong way up.
const UPRIGHT: f64 = 70.0;
/// In degrees. Tesseract copes with less.
const LEAST_SKEW: f64 = 2.5;
/// Finds the orientation and reads side-by-side blocks well, but takes a lone digit in a table for a speck.
const BY_BLOCKS: &str = "1";
/// Reads straight across the page, lone digits too.
const BY_LINES: &str = "6";

/// Reads the one page of `image`: as it is if it is level and plain, and otherwise as it was mended.
pub(super) fn recognise(image: &[u8], dots_per_inch: Option<u32>, job: &Job) -> Result<Option<Scan>, Unreadable> {
    let read = |image: &[u8], mode| {
        Ok::<_, Unreadable>(read_table(&tesseract(image, mode, dots_per_inch, job)?).into_iter().next())
    };
    let original = job.clock.apart(|| Picture::decode(image));
    let mut mended = job.clock.apart(|| mend(original.as_ref()?));
    let bytes_of = |mended: &Option<Picture>| mended.as_ref().map_or_else(|| image.to_vec(), Picture::encode);
    let Some((size, mut by_blocks)) = read(&bytes_of(&mended), BY_BLOCKS)? else { return Ok(None) };

    // Tesseract finds the orientation of a full page, but not that of a few lines, and reads a turned page worse.
    let along = direction(&by_blocks);
    let quarters = match (along.y.atan2(along.x).to_degrees() / 90.0).round() {
        _ if mean_confidence(&by_blocks) < UPRIGHT => vec![2.0, 1.0, 3.0],
        0.0 => Vec::new(),
        quarter => vec![quarter],
    };
    let mut best = None;
    for quarter in &quarters {
        let Some(level) = mended.as_ref().or(original.as_ref()) else { break };
        let turned = job.clock.apart(|| level.turned(90.0 * quarter));
        let Some((_, lines)) = read(&turned.encode(), BY_BLOCKS)? else { continue };
        let is_better = weight(&lines) > 1.1 * weight(&by_blocks)
            || direction(&by_blocks).x < 0.9 && weight(&lines) > 0.8 * weight(&by_blocks);
        if is_better && direction(&lines).x > 0.9 {
            (by_blocks, best) = (lines, Some(turned));
            if mean_confidence(&by_blocks) > UPRIGHT + 10.0 {
                break;
            }
        }
    }
    mended = best.or(mended);

    let by_lines = read(&bytes_of(&mended), BY_LINES)?.map(|(_, lines)| lines).unwrap_or_default();
    let mut scan = combine(&by_blocks, by_lines, original.as_ref().map_or(size, Picture::size));
    if let Some(mended) = mended {
        scan.words
            .iter_mut()
            .flat_map(|word| &mut word.scanned)
            .for_each(|(area, _)| *area = mended.in_original(*area));
    }
    Ok(Some(scan))
}

/// The words of a picture that is level and has only a few, each with its box and its confidence out of 100.
pub(super) fn sparse_words(image: &[u8], job: &Job) -> Result<Vec<(String, Rect, f64)>, Unreadable> {
    let lines = read_table(&tesseract(image, BY_LINES, None, job)?).into_iter().flat_map(|(_, lines)| lines);
    job.ocr.engine.replace(Some(TESSERACT.into()));
    Ok(lines.flatten().map(|found| (found.text, found.area, found.confidence)).collect())
}

/// `None` if there is nothing to mend.
fn mend(picture: &Picture) -> Option<Picture> {
    let skew = picture.skew();
    let level = (skew.abs() > 0.25).then(|| picture.turned(skew));
    let unruled = level.as_ref().unwrap_or(picture).without_rules();
    if skew.abs() >= LEAST_SKEW { unruled.or(level) } else { unruled }
}

fn mean_confidence(lines: &[FoundLine]) -> f64 {
    lines.iter().flatten().map(|found| found.confidence).sum::<f64>() / lines.iter().flatten().count().max(1) as f64
}

/// How much was read, counting what is sure far more than what is not.
fn weight(lines: &[FoundLine]) -> f64 {
    lines.iter().flatten().map(|found| found.text.chars().count() as f64 * (found.confidence / 100.0).powi(3)).sum()
}

fn combine(by_blocks: &[FoundLine], mut by_lines: Vec<FoundLine>, size: Size) -> Scan {
    let along = direction(by_blocks);
    let mut words = straighten(by_blocks, along);
    if along.x > 0.9 {
        by_lines.iter_mut().for_each(|line| line.retain(|found| found.confidence >= SURE));
        let again = straighten(&by_lines, along);
        for word in &mut words {
            let same = again
                .iter()
                .filter(|other| other.text == word.text && other.overlaps(word))
                .find_map(|other| other.scanned);
            if let Some(((_, confidence), (_, other))) = word.scanned.as_mut().zip(same) {
                *confidence = confidence.max(other);
            }
        }
        layout::fill_in(&mut words, again);
    }
    Scan { words, size }
}

/// The table of words that Tesseract finds in a page segmentation `mode`.
fn tesseract(image: &[u8], mode: &str, dots_per_inch: Option<u32>, job: &Job) -> Result<String, Unreadable> {
    let language = job.options.ocr_language.as_deref().unwrap_or("eng");
    let mut command = Command::new("tesseract");
    command.args(["stdin", "stdout", "-l", language, "--psm", mode, "-c", "tessedit_create_tsv=1"]);
    // Its threads would fight the model for the cores.
    command.args(dots_per_inch.iter().flat_map(|dots| ["--dpi".into(), dots.to_string()])).env("OMP_THREAD_LIMIT", "1");
    let is_missing = match &job.options.ocr {
        Engine::Tesseract { because: Some(cause) } => {
            format!("{cause}. The `tesseract` program would do instead, but was not found; {INSTALL}")
        }
        _ => format!("this scan needs the `tesseract` program, which was not found; {INSTALL}"),
    };
    let (has_succeeded, table, log) = job.clock.paused(|| run(command, image, &is_missing, job.limits()))?;
    let missing = log.lines().find_map(|line| line.strip_prefix("Failed loading language '")?.strip_suffix('\''));
    if let Some(missing) = missing.filter(|&missing| missing != "osd") {
        return Err(Unreadable::missing_tool(format!(
            "Tesseract has no data for the language `{missing}`; name one that `tesseract --list-langs` shows, or \
             install it, as with `apt install tesseract-ocr-{missing}`"
        )));
    }
    if !has_succeeded {
        let cause = log.lines().next().unwrap_or("no message");
        return Err(Unreadable::damaged(format!(
            "the image is damaged, cut off or too large (Tesseract: {cause}); scan it again"
        )));
    }
    Ok(table)
}

type FoundLine = Vec<Found>;

struct Found {
    text: String,
    area: Rect,
    confidence: f64,
}

/// Reads Tesseract's TSV, whose first column is 1 for a page, 4 for a line and 5 for a word.
fn read_table(table: &str) -> Vec<(Size, Vec<FoundLine>)> {
    let mut pages: Vec<(Size, Vec<FoundLine>)> = Vec::new();
    for row in table.lines() {
        let cells: Vec<&str> = row.splitn(12, '\t').collect();
        let numbers: Vec<f64> = cells.iter().take(11).map_while(|cell| cell.parse().ok()).collect();
        match (&numbers[..], pages.last_mut()) {
            (&[1.0, .., width, height, _], _) => pages.push((Size::new(width, height), Vec::new())),
            ([4.0, ..], Some((_, lines))) => lines.push(Vec::new()),
            (&[5.0, .., left, top, width, height, confidence], Some((_, lines))) => {
                let (text, area) =
                    (cells.get(11).map_or("", |text| text.trim()), Rect::new(left, top, left + width, top + height));
                if !text.is_empty()
                    && let Some(line) = lines.last_mut()
                {
                    line.push(Found { text: text.into(), area, confidence });
                }
            }
            _ => {}
        }
    }
    pages
}

/// The way that the text runs, as a unit vector. Long lines count most.
fn direction(lines: &[FoundLine]) -> Vec2 {
    let span = |line: &FoundLine| {
        let is_backwards = bidi::is_mostly_right_to_left(line.iter().flat_map(|found| found.text.chars()));
        Some((line.last()?.area.center() - line.first()?.area.center()) * if is_backwards { -1.0 } else { 1.0 })
    };
    let spans = lines.iter().filter_map(span);
    let total = spans.fold(Vec2::ZERO, |sum, span| sum + span * span.hypot());
    if total.hypot() > 0.0 { total.normalize() } else { Vec2::new(1.0, 0.0) }
}

/// Turns the page so that its lines run level, whether it was skewed or upside down.
fn straighten(lines: &[FoundLine], along: Vec2) -> Vec<Word> {
    let extent = |area: Rect| {
        if along.x.abs() > along.y.abs() { (area.width(), area.height()) } else { (area.height(), area.width()) }
    };
    let mut words = Vec::new();
    for line in lines.iter().filter(|line| !line.is_empty()) {
        let median = |measure: &dyn Fn(Rect) -> f64| {
            let mut values: Vec<f64> = line.iter().map(|found| measure(found.area)).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        // A word's box is about four fifths of its font size high, and a character half of it wide.
        let characters: usize = line.iter().map(|found| found.text.chars().count()).sum();
        let pitch = line.iter().map(|found| extent(found.area).0).sum::<f64>() / characters as f64;
        let height = median(&|area| extent(area).1).max(1.0);
        let size = (2.0 * pitch).clamp(1.25 * height, 2.0 * height);
        let y = median(&|area| along.cross(area.center().to_vec2())) + 0.4 * height;
        words.extend(line.iter().map(|found| {
            let (middle, half) = (along.dot(found.area.center().to_vec2()), extent(found.area).0 / 2.0);
            Word {
                // In the order of the page, as a PDF has it.
                text: if found.text.contains(bidi::is_right_to_left) {
                    bidi::reorder(&found.text)
                } else {
                    found.text.clone()
                },
                left: middle - half,
                right: middle + half,
                y,
                size,
                angle: 0,
                follows_space: true,
                scanned: Some((found.area, found.confidence)),
            }
        }));
    }
    words
}
