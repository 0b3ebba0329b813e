//! Scans and photos, through the engine that was chosen.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, PoisonError};

use hayro::kurbo::Size;
use image::ImageError;
use rightshape_ocr::{Ocr, Picture};

use super::layout::{self, Word};
use super::{Job, Limits, Pages, Parsed, check_pages, tesseract};
use crate::Unreadable;
use crate::scans::{Engine, Models, TESSERACT};

/// The mean confidence, out of 100, below which the user is told.
const DOUBTFUL: f64 = 60.0;
const CUT_OFF: &str = "the image is damaged or cut off; get a new copy";

/// What the scans of one job have needed.
#[derive(Default)]
pub(super) struct Log {
    /// A scan was met before an engine was chosen.
    pub lacks_engine: Cell<bool>,
    /// The name of the engine that read them.
    pub engine: RefCell<Option<String>>,
    /// Which pages of the file at hand are scans, counted from 0.
    pub pages: RefCell<Vec<usize>>,
}

#[derive(Default)]
pub(super) struct Scan {
    pub words: Vec<Word>,
    pub size: Size,
}

impl Scan {
    pub fn note(&self) -> Option<String> {
        if self.words.is_empty() {
            return Some("OCR found no text".into());
        }
        let sum: f64 = self.words.iter().filter_map(|word| word.scanned).map(|(_, confidence)| confidence).sum();
        (sum < DOUBTFUL * self.words.len() as f64)
            .then(|| "OCR was unsure of much of the text; check the scan and its language".into())
    }
}

pub(super) fn parse(image: &[u8], job: &Job) -> Result<Parsed, Unreadable> {
    let directories = tiff_directories(image, job.limits()).ok_or(Unreadable::damaged(CUT_OFF))?;
    check_pages(directories.len(), job.limits())?;
    if is_cut_jpeg(image) {
        return Err(Unreadable::damaged(CUT_OFF));
    }
    let mut pages = Pages::default();
    for index in 0..directories.len().max(1) {
        let scan = match directories.get(index) {
            Some(directory) => read_file(&tiff_page(image, directory), job)?,
            None => read_file(image, job)?,
        };
        let notes = scan.note().map(|note| format!("page {}: {note}", index + 1)).into_iter().collect();
        pages.push(Parsed { notes, ..layout::page(scan.words, &[], scan.size) }, job.limits())?;
        job.ocr.pages.borrow_mut().push(index);
    }
    Ok(pages.parsed)
}

/// Reads an image file of one page.
fn read_file(image: &[u8], job: &Job) -> Result<Scan, Unreadable> {
    if in_process(job)?.is_none() {
        return by_tesseract(image, None, job);
    }
    match job.clock.apart(|| image::load_from_memory(image)) {
        Ok(decoded) => {
            let (width, height) = (decoded.width() as usize, decoded.height() as usize);
            let has_bytes = decoded.color().bytes_per_pixel() == decoded.color().channel_count();
            let bytes = if has_bytes { decoded.into_bytes() } else { decoded.into_luma_alpha8().into_raw() };
            let picture = Picture::from_channels(width, height, &bytes).ok_or(Unreadable::damaged(CUT_OFF))?;
            drop(bytes);
            read(&picture, None, job)
        }
        // Tesseract decodes more of TIFF's old compressions.
        Err(ImageError::Unsupported(_)) => by_tesseract(image, None, job),
        Err(ImageError::Limits(_)) => Err(Unreadable::too_large("the image has too many pixels; scan it at 300 dpi")),
        Err(_) => Err(Unreadable::damaged(CUT_OFF)),
    }
}

pub(super) fn read(picture: &Picture, dots_per_inch: Option<u32>, job: &Job) -> Result<Scan, Unreadable> {
    let Some(ocr) = in_process(job)? else { return by_tesseract(&graymap(picture), dots_per_inch, job) };
    // Its work is bounded by the size of what the networks are shown.
    let found = job.clock.paused(|| ocr.read(picture)).map_err(broken)?;
    let word = |own: rightshape_ocr::Word| Word {
        text: own.text,
        left: own.left,
        right: own.right,
        y: own.baseline,
        size: own.size,
        angle: own.angle,
        follows_space: true,
        scanned: Some((own.area, 100.0 * f64::from(own.confidence))),
    };
    Ok(Scan { words: found.into_iter().map(word).collect(), size: picture.bounds().size() })
}

fn by_tesseract(image: &[u8], dots_per_inch: Option<u32>, job: &Job) -> Result<Scan, Unreadable> {
    let scan = tesseract::recognise(image, dots_per_inch, job)?;
    job.ocr.engine.replace(Some(TESSERACT.into()));
    scan.ok_or(Unreadable::damaged(CUT_OFF))
}

/// The models, or `None` if Tesseract is to read.
pub(super) fn in_process(job: &Job) -> Result<Option<Arc<Ocr>>, Unreadable> {
    // A program that parses in threads loads them once.
    static LOADED: Mutex<Option<(Models, Arc<Ocr>)>> = Mutex::new(None);
    let models = match &job.options.ocr {
        Engine::InProcess(models) => models,
        Engine::Tesseract { .. } => return Ok(None),
        Engine::Missing(error) => return Err(error.clone()),
        Engine::Unchosen => {
            job.ocr.lacks_engine.set(true);
            return Err(Unreadable::missing_tool("no OCR engine was chosen"));
        }
    };
    job.ocr.engine.replace(Some(models.name.clone()));
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if loaded.as_ref().is_none_or(|(own, _)| own != models) {
        let ocr = job.clock.paused(|| Ocr::load(&models.detector, &models.recogniser)).map_err(broken)?;
        *loaded = Some((models.clone(), Arc::new(ocr)));
    }
    Ok(loaded.as_ref().map(|(_, ocr)| Arc::clone(ocr)))
}

pub(super) fn broken(error: rightshape_ocr::Error) -> Unreadable {
    Unreadable::missing_tool(format!("an OCR model cannot be used ({error}); download or copy that file again"))
}

pub(super) fn graymap(picture: &Picture) -> Vec<u8> {
    [format!("P5\n{} {}\n255\n", picture.width(), picture.height()).as_bytes(), picture.pixels()].concat()
}

/// The decoder would fill the rest of such a picture with grey.
fn is_cut_jpeg(image: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let Some(mut rest) = image.strip_prefix(b"\xff\xd8") else { return false };
    // A thumbnail in the header has an end of its own.
    while let &[0xff, marker, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        let length = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    !rest.windows(2).rev().any(|pair| pair == b"\xff\xd9")
}

/// The same file, whose chain of directories holds this page alone.
pub(super) fn tiff_page(image: &[u8], (offset, link): &([u8; 4], usize)) -> Vec<u8> {
    let mut page = image.to_vec();
    page[4..8].copy_from_slice(offset);
    page[*link..link + 4].fill(0);
    page
}

/// For each page of a TIFF, up to just past the limit: the offset of its directory as the file writes it, and where
/// that directory's link to the next one is. Other images have none.
pub(super) fn tiff_directories(image: &[u8], limits: &Limits) -> Option<Vec<([u8; 4], usize)>> {
    let is_big_endian = match image.get(..16)? {
        [b'M', b'M', ..] => true,
        [b'I', b'I', ..] => false,
        _ => return Some(Vec::new()),
    };
    let number = |at: usize, length: usize| {
        let (bytes, push) = (image.get(at..)?.get(..length)?.iter(), |sum, &byte| sum << 8 | usize::from(byte));
        Some(if is_big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    };
    let (mut directories, mut link) = (Vec::new(), 4);
    while number(link, 4)? != 0 && directories.len() <= limits.pages {
        let (offset, directory) = (image[link..link + 4].try_into().ok()?, number(link, 4)?);
        link = directory + 2 + 12 * number(directory, 2)?;
        directories.push((offset, link));
    }
    Some(directories)
}
