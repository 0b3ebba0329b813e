//! One page of a PDF: the text that leaves ink, and OCR where the page is a picture.

use hayro::hayro_interpret::{Context, Device, InterpreterCache, InterpreterSettings, TransformExt, interpret_page};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::Rect;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use rightshape_ocr::Picture;

use super::glyphs::{Collector, Outlines};
use super::layout::{self, Word};
use super::pdf_symbols::Symbols;
use super::text_layer::Layer;
use super::{Job, Parsed, STRUCK_OUT, forms, ocr, paint, spacing, ticks};
use crate::Unreadable;

const OCR_DOTS_PER_POINT: f32 = 300.0 / 72.0;
/// The longer side of A3 at 300 dpi. Photos often come as pages of a point a pixel.
const OCR_MAX_DOTS: f32 = 5000.0;
/// A page that is mostly picture, and has fewer characters than this outside its margins, is a scan with a stamp or a heading.
const STAMP_CHARACTERS: usize = 300;
/// With more segments than this and no text, a page may hold text that was turned into outlines.
const OUTLINE_SEGMENTS: usize = 200;
/// With fewer unseen words than this, a page that has print of its own is not checked for a scanner's text.
const LEAST_LAYER: usize = 5;

/// What the pages of one file share.
pub(super) struct Caches<'a> {
    fonts: InterpreterCache<'a>,
    renderer: RenderCache<'a>,
    outlines: Outlines,
}

impl Caches<'_> {
    pub fn new() -> Self {
        Self { fonts: InterpreterCache::new(), renderer: RenderCache::new(), outlines: Outlines::new() }
    }
}

/// How much of a page is left to OCR.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    None,
    /// Its pictures may hold more than its text.
    Rest,
    All,
}

pub(super) fn read<'a>(
    page: &'a Page<'a>,
    index: usize,
    redraws: bool,
    caches: &mut Caches<'a>,
    job: &mut Job,
) -> Result<Parsed, Unreadable> {
    let (area, fonts) = (area_of(page), &caches.fonts);
    let mut collector = Collector::new(area, Symbols::of(page), &mut caches.outlines);
    draw(page, fonts, &mut collector);
    let Collector { drawn, bars, rules, frames, picture_share, path_segments, .. } = collector;
    let mut sight = paint::look(drawn, &bars, &forms::struck_areas(page), area, |canvas| draw(page, fonts, canvas));
    ticks::mark(&mut sight.seen, frames, &forms::button_areas(page), |canvas| draw(page, fonts, canvas));
    let mut notes = Vec::from_iter(sight.has_struck.then(|| STRUCK_OUT.to_owned()));
    let mut words = spacing::words(sight.seen);

    let need = need(&words, picture_share, path_segments, area);
    // Unseen text where visible text stands was painted over, and is no scanner's.
    let mut layer = Vec::new();
    if need != Need::None || picture_share > 0.15 {
        add_where_free(&mut layer, spacing::words(sight.unseen), &words);
    }
    let mut is_scan = false;
    if need != Need::None || layer.len() >= LEAST_LAYER {
        let (picture, scale) = job.clock.apart(|| render(page, &caches.renderer))?;
        let mut scan = Scanning { picture, scale, job, notes: &mut notes };
        is_scan = scan.complete(&mut words, layer, need)?;
    }
    if is_scan {
        job.ocr.pages.borrow_mut().push(index);
    } else if need == Need::None && picture_share > 0.4 {
        notes.push("a large picture beside the text was not read".into());
    }
    if words.iter().any(|word| word.text.contains(char::REPLACEMENT_CHARACTER)) {
        notes.push("symbols with no known character appear as \u{fffd}".into());
    }
    forms::fill(page, redraws, &mut words);
    Ok(Parsed { notes, ..layout::page(words, &rules.finish(), area.size()) })
}

fn area_of(page: &Page) -> Rect {
    let (width, height) = page.render_dimensions();
    Rect::new(0.0, 0.0, width.into(), height.into())
}

fn draw<'a>(page: &'a Page<'a>, fonts: &InterpreterCache<'a>, device: &mut impl Device<'a>) {
    let (transform, settings) = (page.initial_transform(true).to_kurbo(), InterpreterSettings::default());
    interpret_page(page, &mut Context::new(transform, area_of(page), fonts, page.xref(), settings), device);
}

fn need(words: &[Word], picture_share: f64, path_segments: usize, page: Rect) -> Need {
    let count = |word: &Word| word.text.chars().count();
    let characters: usize = words.iter().map(count).sum();
    let unknown: usize = words.iter().map(|word| word.text.matches(char::REPLACEMENT_CHARACTER).count()).sum();
    let is_garbled = unknown * 10 > characters && unknown >= 5;
    if is_garbled || (characters == 0 && (picture_share > 0.0 || path_segments > OUTLINE_SEGMENTS)) {
        return Need::All;
    }
    let is_in_body = |word: &&Word| word.angle == 0 && (0.12..0.85).contains(&(word.y / page.height()));
    let is_stamp =
        picture_share > 0.15 && words.iter().filter(is_in_body).map(count).sum::<usize>() < STAMP_CHARACTERS / 3;
    let is_pictorial = picture_share > 0.4 || path_segments > 25 * OUTLINE_SEGMENTS;
    if (is_pictorial && characters < STAMP_CHARACTERS) || is_stamp || words.iter().any(is_unknown) {
        Need::Rest
    } else {
        Need::None
    }
}

/// One unknown symbol is an icon; two in a row are text.
fn is_unknown(word: &Word) -> bool {
    word.text.contains("\u{fffd}\u{fffd}")
}

/// Adds those of `others` that stand where none of `taken` does.
fn add_where_free(words: &mut Vec<Word>, others: Vec<Word>, taken: &[Word]) {
    let core = |word: &Word| word.area().inflate(-0.1 * word.size, -0.2 * word.size);
    let taken: Vec<Rect> = taken.iter().map(core).collect();
    words.extend(others.into_iter().filter(|other| {
        let own = core(other);
        !taken.iter().any(|area| area.overlaps(own))
    }));
}

/// The page in grey, and its pixels for a point.
fn render<'a>(page: &'a Page<'a>, cache: &RenderCache<'a>) -> Result<(Picture, f64), Unreadable> {
    let (width, height) = page.render_dimensions();
    let scale = OCR_DOTS_PER_POINT.min(OCR_MAX_DOTS / width.max(height));
    let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let pixmap = hayro::render(page, cache, &InterpreterSettings::default(), &RenderSettings::default(), &size);
    let picture = Picture::from_channels(pixmap.width().into(), pixmap.height().into(), pixmap.data_as_u8_slice());
    Ok((picture.ok_or(Unreadable::damaged("the PDF is damaged: the page has no size; get a new copy"))?, scale.into()))
}

/// The reading of a page's picture.
struct Scanning<'s, 'j> {
    picture: Picture,
    scale: f64,
    job: &'s mut Job<'j>,
    notes: &'s mut Vec<String>,
}

impl Scanning<'_, '_> {
    /// Adds what the picture shows to the visible `words`: the `unseen` ones if they match it, and otherwise what OCR
    /// reads. Says whether the page proved to be a scan.
    fn complete(&mut self, words: &mut Vec<Word>, unseen: Vec<Word>, mut need: Need) -> Result<bool, Unreadable> {
        let layer = (!unseen.is_empty()).then(|| Layer::new(unseen, words, &self.picture, self.scale));
        let mut layer_words = Vec::new();
        if let Some(layer) = layer.filter(|layer| !layer.words.is_empty()) {
            let matches = match layer.matches(self.job) {
                Ok(matches) => matches,
                // With no OCR at all, a layer that fits the ink of a whole scan is the best reading there is.
                Err(error) if layer.is_complete && need != Need::None => {
                    self.job.has_gap = true;
                    self.notes.push(format!("the scanner's own text was not checked: {error}"));
                    true
                }
                Err(_) => false,
            };
            if matches && layer.is_complete && !words.iter().any(is_unknown) {
                words.extend(layer.words);
                return Ok(true);
            }
            if matches {
                layer_words = layer.words;
            }
            need = if need == Need::All && !matches { Need::All } else { Need::Rest };
        }
        if need == Need::None {
            return Ok(false);
        }

        words.extend(layer_words);
        let scanned = match ocr::read(&self.picture, Some((self.scale * 72.0) as u32), self.job) {
            Ok(scanned) => scanned,
            Err(error) if need == Need::All => return Err(error),
            Err(error) => {
                self.job.has_gap = true;
                self.notes.push(format!("part of it was not read: {error}"));
                return Ok(false);
            }
        };
        self.notes.extend(scanned.note());
        let scanned: Vec<Word> = scanned.words.into_iter().map(|word| word.scaled(1.0 / self.scale)).collect();
        if need == Need::All {
            *words = scanned;
            return Ok(true);
        }
        // The file's own text is exact, so it stands, unless its font does not say what it is.
        let unknown = words.extract_if(.., |word| is_unknown(word)).collect();
        for others in [scanned, unknown] {
            let taken = words.clone();
            add_where_free(words, others, &taken);
        }
        Ok(true)
    }
}
