//! Scans and photos, through the `tesseract` program.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command};
use std::time::Duration;

use hayro::kurbo::{Rect, Size, Vec2};

use super::super::guard::{TICK, resident_bytes};
use super::super::limits::size;
use super::layout::{self, Word};
use super::{Job, Limits, Pages, Parsed, check_pages};

const INSTALL: &str = "scans and photos need the `tesseract` program, which was not found; install it with \
    `apt install tesseract-ocr`, `dnf install tesseract` or `brew install tesseract`";
/// Tesseract's mean confidence, out of 100, below which the user is told.
const DOUBTFUL: f64 = 60.0;
/// The confidence that a word needs if only the second reading found it.
const SURE: f64 = 70.0;
/// Finds the orientation and reads side-by-side blocks well, but takes a lone digit in a table for a speck.
const BY_BLOCKS: &str = "1";
/// Reads straight across the page, lone digits too.
const BY_LINES: &str = "6";

#[derive(Default)]
pub(super) struct Scan {
    pub words: Vec<Word>,
    confidence: f64,
    size: Size,
}

impl Scan {
    pub fn note(&self) -> Option<String> {
        if self.words.is_empty() {
            return Some("OCR found no text".into());
        }
        (self.confidence < DOUBTFUL)
            .then(|| "OCR was unsure of much of the text; check the scan and its language".into())
    }
}

pub(super) fn parse(image: &[u8], job: &Job) -> Result<Parsed, String> {
    let expected = count_pages(image, job.limits()).ok_or("the image is damaged or cut off; get a new copy")?;
    check_pages(expected, job.limits())?;
    let scans = recognise(image, None, job)?;
    if scans.len() < expected {
        return Err(format!(
            "the image is damaged: {} of its {expected} pages could be read; scan it again",
            scans.len()
        ));
    }
    let mut pages = Pages::default();
    for (scan, number) in scans.into_iter().zip(1..) {
        let notes = scan.note().map(|note| format!("page {number}: {note}")).into_iter().collect();
        pages.push(Parsed { notes, ..layout::page(scan.words, scan.size) }, job.limits())?;
    }
    Ok(pages.parsed)
}

/// Follows a TIFF's chain of directories, up to just past the limit. Other images have one page.
fn count_pages(image: &[u8], limits: &Limits) -> Option<usize> {
    let is_big_endian = match image.get(..16)? {
        [b'M', b'M', ..] => true,
        [b'I', b'I', ..] => false,
        _ => return Some(1),
    };
    let number = |at: usize, length: usize| {
        let (bytes, push) = (image.get(at..)?.get(..length)?.iter(), |sum, &byte| sum << 8 | usize::from(byte));
        Some(if is_big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    };
    let (mut pages, mut directory) = (0, number(4, 4)?);
    while directory != 0 && pages <= limits.pages {
        directory = number(directory + 2 + 12 * number(directory, 2)?, 4)?;
        pages += 1;
    }
    Some(pages)
}

/// One scan for each page of `image`.
pub(super) fn recognise(image: &[u8], dots_per_inch: Option<u32>, job: &Job) -> Result<Vec<Scan>, String> {
    let by_blocks = read_table(&tesseract(image, BY_BLOCKS, dots_per_inch, job)?);
    let by_lines = read_table(&tesseract(image, BY_LINES, dots_per_inch, job)?);
    Ok(by_blocks
        .into_iter()
        .zip(by_lines)
        .map(|((size, by_blocks), (_, by_lines))| combine(&by_blocks, by_lines, size))
        .collect())
}

fn combine(by_blocks: &[FoundLine], mut by_lines: Vec<FoundLine>, size: Size) -> Scan {
    let along = direction(by_blocks);
    let mut words = straighten(by_blocks, along);
    if along.x > 0.9 {
        by_lines.iter_mut().for_each(|line| line.retain(|found| found.confidence >= SURE));
        layout::fill_in(&mut words, straighten(&by_lines, along));
    }
    let all: Vec<f64> = by_blocks.iter().flatten().map(|found| found.confidence).collect();
    Scan { words, size, confidence: all.iter().sum::<f64>() / all.len().max(1) as f64 }
}

/// The table of words that Tesseract finds in a page segmentation `mode`.
fn tesseract(image: &[u8], mode: &str, dots_per_inch: Option<u32>, job: &Job) -> Result<String, String> {
    let language = job.options.ocr_language.as_deref().unwrap_or("eng");
    let mut command = Command::new("tesseract");
    command.args(["stdin", "stdout", "-l", language, "--psm", mode, "-c", "tessedit_create_tsv=1"]);
    // Its threads would fight the model for the cores.
    command.args(dots_per_inch.iter().flat_map(|dots| ["--dpi".into(), dots.to_string()])).env("OMP_THREAD_LIMIT", "1");
    let (has_succeeded, table, log) =
        job.clock.paused(|| run(command, image, job.limits())).map_err(|error| error.to_string())?;
    let missing = log.lines().find_map(|line| line.strip_prefix("Failed loading language '")?.strip_suffix('\''));
    if let Some(missing) = missing.filter(|&missing| missing != "osd") {
        return Err(format!(
            "Tesseract has no data for the language `{missing}`; name one that `tesseract --list-langs` shows, or \
             install it, as with `apt install tesseract-ocr-{missing}`"
        ));
    }
    if !has_succeeded {
        let cause = log.lines().next().unwrap_or("no message");
        return Err(format!("the image is damaged, cut off or too large (Tesseract: {cause}); scan it again"));
    }
    Ok(table)
}

/// Whether it succeeded, its output and its log. Files stand in for pipes, which would each need a thread.
fn run(mut command: Command, image: &[u8], limits: &Limits) -> io::Result<(bool, String, String)> {
    let (mut input, output, log) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(image)?;
    input.rewind()?;
    let spawned = command.stdin(input).stdout(output.try_clone()?).stderr(log.try_clone()?).spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other(INSTALL),
        _ => io::Error::other(format!("the `tesseract` program cannot be run: {error}")),
    })?;
    let has_succeeded =
        wait(&mut child, &log, limits).inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?;
    let text = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok((has_succeeded, text(output)?, text(log)?))
}

/// Tesseract logs the start of each page, which starts the time limit afresh.
fn wait(child: &mut Child, log: &File, limits: &Limits) -> io::Result<bool> {
    let allowed = limits.time.saturating_mul(4);
    let (mut spent, mut logged) = (Duration::ZERO, 0);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep(TICK);
        let length = log.metadata()?.len();
        (spent, logged) = (if length > logged { TICK } else { spent + TICK }, length);
        let limit = if spent > allowed {
            format!("{allowed:?} a page")
        } else if resident_bytes(child.id()).is_some_and(|bytes| bytes > limits.memory_bytes) {
            format!("{} of memory", size(limits.memory_bytes))
        } else {
            continue;
        };
        return Err(io::Error::other(format!("OCR needs more than the limit of {limit}; scan it at 300 dpi")));
    }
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
                if let Some(line) = lines.last_mut().filter(|_| !text.is_empty()) {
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
    let spans = lines.iter().filter_map(|line| Some(line.last()?.area.center() - line.first()?.area.center()));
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
                text: found.text.clone(),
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
