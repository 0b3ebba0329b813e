//! Collects what a PDF page draws: its glyphs, its lines, and how much of it is pictures.

use std::collections::HashMap;
use std::ops::Range;

use hayro::hayro_interpret::font::{Glyph, GlyphIdentifier, GlyphRun, OutlineGlyph, PositionedGlyph, StandardFont};
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint as Brush, SoftMask,
};
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape, Vec2};
use rightshape_ocr::ticks::{EMPTY, is_squarish};
use unicode_normalization::UnicodeNormalization;

use super::bidi;
use super::coverage::is_rectangle;
use super::layout::Word;
use super::paint::{Bar, Drawn, Ink};
use super::pdf_symbols::Symbols;
use super::rules::Rules;
use super::ticks::Frames;

/// Glyph transforms and advances count in thousandths of the font size.
const UNITS: f64 = 1000.0;
/// In points.
const THICKEST_RULE: f64 = 3.0;
/// In points, on A4 or a larger page. Smaller print is a grey line to a reader.
const SMALLEST_PRINT: f64 = 1.5;
const A4_HEIGHT: f64 = 842.0;
/// A glyph that is one of these may have a tick drawn over it, or be a box that its font does not name.
const FRAMES: [&str; 6] = ["\u{fffd}", EMPTY, "☐", "□", "❏", "❑"];

/// The bounds of each glyph's outline, in its font's units.
pub(super) type Outlines = HashMap<GlyphIdentifier, Rect>;

pub(super) struct Collector<'o> {
    page: Rect,
    symbols: Symbols,
    outlines: &'o mut Outlines,
    /// Each glyph and each path is a step, as on a canvas.
    steps: usize,
    runs: usize,
    /// For each open clip, the glyphs whose shape it has.
    stencils: Vec<Range<usize>>,
    pub drawn: Vec<Drawn>,
    pub bars: Vec<Bar>,
    pub rules: Rules,
    pub frames: Frames,
    /// The part of the page that pictures cover; overlaps count twice.
    pub picture_share: f64,
    pub path_segments: usize,
}

impl<'o> Collector<'o> {
    #[expect(clippy::mutable_key_type, reason = "a glyph's font has caches, which are no part of its hash")]
    pub fn new(page: Rect, symbols: Symbols, outlines: &'o mut Outlines) -> Self {
        Self {
            page,
            symbols,
            outlines,
            steps: 0,
            runs: 0,
            stencils: Vec::new(),
            drawn: Vec::new(),
            bars: Vec::new(),
            rules: Rules::default(),
            frames: Frames::default(),
            picture_share: 0.0,
            path_segments: 0,
        }
    }

    fn outline_of(&mut self, glyph: &OutlineGlyph) -> Rect {
        *self.outlines.entry(glyph.identifier()).or_insert_with(|| glyph.outline().bounding_box())
    }

    /// Whether the file's own font draws nothing for this letter. A stand-in font may merely lack it.
    fn is_blank(&mut self, glyph: &Glyph, text: &str) -> bool {
        let Glyph::Outline(glyph) = glyph else { return false };
        text.starts_with(char::is_alphanumeric)
            && glyph.glyph_id().to_u32() != 0
            && self.outline_of(glyph).is_zero_area()
            && glyph.font_data().is_some_and(|font| !is_stand_in((*font.data).as_ref()))
    }

    /// Paint that is clipped to the shape of glyphs makes them seen.
    fn fill_stencil(&mut self) {
        let glyphs = self.stencils.last_mut().map(std::mem::take).unwrap_or_default();
        self.drawn[glyphs].iter_mut().for_each(|own| own.ink = Ink::Stencil);
    }

    fn note_rules(&mut self, path: &BezPath, props: &DrawProps, mode: &DrawMode) {
        let Brush::Color(colour) = &props.paint else { return };
        if matches!(mode, DrawMode::Stroke(_) | DrawMode::FillAndStroke(..)) && !is_white(&props.paint) {
            self.rules.stroke(path, props.transform);
        } else if matches!(mode, DrawMode::Fill(_)) && !is_white(&props.paint) {
            let colour = colour.to_rgba().components().map(|part| (255.0 * part) as u8);
            for piece in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
                let piece = BezPath::from_iter(piece.iter().copied());
                if is_box(&piece) {
                    self.rules.fill(props.transform.transform_rect_bbox(piece.bounding_box()), colour);
                }
            }
        }
    }

    /// Notes a thin line that is level, or slants a little as one through a price may.
    fn note_bar(&mut self, path: &BezPath, transform: Affine, width: f64) {
        const STEEPEST: f64 = 16.0;
        let mut area = transform.transform_rect_bbox(path.bounding_box());
        if matches!(path.elements(), [PathEl::MoveTo(_), PathEl::LineTo(_)])
            && area.height() < STEEPEST.min(area.width() / 2.0)
        {
            area = Rect::from_center_size(area.center(), (area.width(), width));
        }
        if area.height() < THICKEST_RULE && area.width() > 2.0 * THICKEST_RULE {
            self.bars.push(Bar { area, step: self.steps });
        }
    }
}

/// Whether these are the bytes of a font that the interpreter takes for one that the file lacks.
fn is_stand_in(font: &[u8]) -> bool {
    use StandardFont::*;
    let families = [
        [Helvetica, HelveticaBold, HelveticaOblique, HelveticaBoldOblique],
        [TimesRoman, TimesBold, TimesItalic, TimesBoldItalic],
        [Courier, CourierBold, CourierOblique, CourierBoldOblique],
    ];
    families.iter().flatten().any(|own| (*own.get_font_data().0).as_ref() == font)
}

fn is_white(brush: &Brush) -> bool {
    matches!(brush, Brush::Color(colour) if colour.to_rgba().components()[..3].iter().all(|&part| part > 0.99))
}

/// Whether `path` fills its bounds, as a rectangle does, with round corners or not.
fn is_box(path: &BezPath) -> bool {
    let moves = path.elements().iter().filter(|element| matches!(element, PathEl::MoveTo(_))).count();
    moves == 1 && path.elements().len() <= 12 && path.area().abs() > 0.95 * path.bounding_box().area()
}

/// `None` if the font does not say, or names a character that means nothing outside it.
fn text_of(glyph: &Glyph) -> Option<String> {
    let raw = match glyph.as_unicode()? {
        BfString::Char(character) => character.into(),
        BfString::String(text) => text,
    };
    let mut text = String::new();
    for character in raw.chars() {
        match character {
            _ if character.is_whitespace() => text.push(' '),
            '\u{200b}'..='\u{200f}' | '\u{feff}' => {}
            '\u{ad}' | '\u{2010}' | '\u{2011}' => text.push('-'),
            // Ligatures, and the shapes that an Arabic letter takes within a word.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => text.extend(character.nfkc()),
            // The bullets of Symbol and Wingdings, as Word writes them.
            '\u{f0b7}' | '\u{f0a7}' => text.push('•'),
            '\u{e000}'..='\u{f8ff}' | '\u{fffd}' => return None,
            _ if character.is_control() => return None,
            _ => text.push(character),
        }
    }
    // Its letters are turned round again with their line.
    Some(if text.contains(bidi::is_right_to_left) { text.chars().rev().collect() } else { text })
}

fn advance_of(glyph: &Glyph) -> f64 {
    let advance = match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    };
    advance.map_or(0.5, |advance| f64::from(advance) / UNITS)
}

/// A font may give no widths, and its glyphs be placed one by one. Each then has the default of a whole em, and only
/// its outline tells where it ends.
fn advance_of_lone(glyph: &Glyph, text: &str) -> f64 {
    let advance = advance_of(glyph);
    let Glyph::Outline(glyph) = glyph else { return advance };
    if advance != 1.0 || !text.is_ascii() {
        return advance;
    }
    let ink = glyph.outline().bounding_box();
    ((ink.x1 + ink.x0.max(0.0)) / UNITS).clamp(0.2, 1.0)
}

impl<'a> Device<'a> for Collector<'_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let (glyphs, first_step) = (run.glyphs(), self.steps);
        self.steps += glyphs.len();
        let Some(first) = glyphs.first() else { return };
        let place = |transform: Affine| (props.transform * transform).as_coeffs();
        let [a, b, c, d, ..] = place(first.transform());
        let mut size = UNITS * (a * d - b * c).abs() / a.hypot(b);
        // A stand-in font is stretched glyph by glyph, but advances are not: take the scale that is stretched least.
        let scales = glyphs.iter().map(|glyph| place(glyph.transform())).map(|[a, b, ..]| UNITS * a.hypot(b));
        let scale = scales.min_by(|one, other| (one - size).abs().total_cmp(&(other - size).abs())).unwrap_or(size);
        // A Type 3 font has units of its own.
        let mean_advance = scale * glyphs.iter().map(|glyph| advance_of(glyph)).sum::<f64>() / glyphs.len() as f64;
        if matches!(**first, Glyph::Type3(_)) && !(0.15..1.5).contains(&(mean_advance / size)) {
            size = 2.0 * mean_advance;
        }
        if !size.is_normal() {
            return;
        }
        // Text that is a few degrees off, as over a scan, counts as level.
        let angle = ((b.atan2(a).to_degrees() / 15.0).round() as i16 * 15).rem_euclid(360);
        let along = Vec2::from_angle(f64::from(angle).to_radians());
        let origin = |glyph: &PositionedGlyph| props.transform * glyph.transform() * Point::ZERO;
        if !glyphs.iter().any(|glyph| self.page.inflate(size, size).contains(origin(glyph))) {
            return;
        }
        let smallest = SMALLEST_PRINT * (self.page.size().max_side() / A4_HEIGHT).min(1.0);
        let ink = match (mode, &props.paint) {
            _ if size.min(2.0 * scale) < smallest && matches!(**first, Glyph::Outline(_)) => Ink::None,
            (DrawMode::Invisible, _) => Ink::None,
            (DrawMode::Stroke(_), _) => Ink::Stroked,
            (_, Brush::Color(colour)) => Ink::Filled(Some(colour.to_rgba().to_rgba8())),
            (_, Brush::Pattern(_)) => Ink::Filled(None),
        };
        self.runs += 1;
        // A font has one space. Other nameless glyphs with no shape are text in a font that is missing.
        let mut space = None;
        let is_alone = glyphs.iter().filter(|glyph| glyph.char_code() != u32::from(b' ')).count() == 1;
        for (glyph, step) in glyphs.iter().zip(first_step..) {
            let outline = if let Glyph::Outline(own) = &**glyph { Some(own) } else { None };
            let symbol = outline.and_then(|own| self.symbols.text(own, is_alone));
            let text = symbol.map(String::from).or_else(|| text_of(glyph)).unwrap_or_else(|| match outline {
                Some(own) if own.outline().is_empty() && *space.get_or_insert(own.char_code()) == own.char_code() => {
                    " ".into()
                }
                _ => char::REPLACEMENT_CHARACTER.into(),
            });
            if text.is_empty() {
                continue;
            }
            let (left, y) = (along.dot(origin(glyph).to_vec2()), along.cross(origin(glyph).to_vec2()));
            let advance = if glyphs.len() == 1 { advance_of_lone(glyph, &text) } else { advance_of(glyph) };
            let framing = if FRAMES.contains(&text.as_str()) { outline } else { None };
            let frame = framing
                .map(|own| (props.transform * glyph.transform()).transform_rect_bbox(self.outline_of(own)))
                .filter(|&frame| is_squarish(frame));
            let ink = if self.is_blank(glyph, &text) { Ink::None } else { ink };
            // A stand-in for a symbol is stretched, and may have no other glyph in its run to tell the scale.
            let right = left + advance * if symbol.is_some() { size.min(scale) } else { scale };
            let glyph = Word { text, left, right, y, size, angle, follows_space: false, scanned: None };
            self.drawn.push(Drawn { glyph, step, run: self.runs, ink, frame });
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixels).intersect(self.page);
        self.picture_share += area.area() / self.page.area();
        self.frames.note(area);
        self.fill_stencil();
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let width = match mode {
            DrawMode::Stroke(stroke) | DrawMode::FillAndStroke(_, stroke) => stroke.line_width.into(),
            _ => 0.0,
        };
        let width = width * props.transform.determinant().abs().sqrt();
        // The outlines of letters have curves.
        if !is_rectangle(path) {
            self.path_segments += path.elements().len();
        }
        self.note_rules(path, &props, mode);
        self.note_bar(path, props.transform, width);
        self.frames.note_path(path, props.transform, width);
        if !is_white(&props.paint) {
            self.fill_stencil();
        }
        self.steps += 1;
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        // The interpreter gives text that is to clip as invisible, and then its outlines as a clip.
        let bounds = clip.path.control_box();
        let is_in_clip = |own: &&Drawn| own.ink == Ink::None && own.glyph.area().overlaps(bounds);
        let follows_text = self.drawn.last().is_some_and(|last| last.step + 1 == self.steps);
        let mut count = if follows_text { self.drawn.iter().rev().take_while(is_in_clip).count() } else { 0 };
        // Each letter has a contour of its own, and none reaches far beyond the text.
        let letters = || self.drawn[self.drawn.len() - count..].iter().filter(|own| !own.is_space());
        let contours = clip.path.iter().filter(|element| matches!(element, PathEl::MoveTo(_))).count();
        let text = letters()
            .map(|own| own.glyph.area().inflate(own.glyph.size, own.glyph.size))
            .reduce(|one, other| one.union(other));
        if contours < letters().count() || !text.is_some_and(|text| text.contains_rect(bounds)) {
            count = 0;
        }
        let outer = self.stencils.last().cloned().unwrap_or_default();
        self.stencils.push(if count == 0 { outer } else { self.drawn.len() - count..self.drawn.len() });
    }

    fn pop_clip(&mut self) {
        self.stencils.pop();
    }

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {}

    fn pop_transparency_group(&mut self) {}
}
