//! Collects what a PDF page draws, and joins its glyphs into words.

use hayro::hayro_interpret::font::{Glyph, GlyphRun, PositionedGlyph};
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, FillRule, Image, ImageDrawProps, Paint as Brush, SoftMask,
};
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape, Vec2};
use unicode_normalization::UnicodeNormalization;

use super::bidi;
use super::layout::{WORD_GAP, Word};
use super::paint::{Drawn, Ink, Paint};
use super::rules::Rules;

/// Glyph transforms and advances count in thousandths of the font size.
const UNITS: f64 = 1000.0;
/// In points.
const THICKEST_RULE: f64 = 3.0;

pub(super) struct Collector {
    page: Rect,
    drawn: Vec<Drawn>,
    runs: usize,
    paint: Paint,
    pub rules: Rules,
    /// For each open clip, the area that is left; `None` if that is no rectangle.
    clips: Vec<Option<Rect>>,
    /// For each open group, whether it hides what is below it.
    groups: Vec<bool>,
    pub has_struck: bool,
    /// Glyphs in drawing order that follow each other on one baseline.
    stretch: Vec<Word>,
    words: Vec<Word>,
    pub characters: usize,
    /// Visible glyphs whose font does not say which character they are.
    pub unknown: usize,
    /// The part of the page that pictures cover; overlaps count twice.
    pub picture_share: f64,
    pub path_segments: usize,
    /// Whether there is invisible text, which scanners lay over their pictures.
    pub has_ocr_layer: bool,
}

impl Collector {
    pub fn new(page: Rect) -> Self {
        let (stretch, words) = (Vec::new(), Vec::new());
        Self {
            page,
            drawn: Vec::new(),
            runs: 0,
            paint: Paint::default(),
            rules: Rules::default(),
            clips: Vec::new(),
            groups: Vec::new(),
            has_struck: false,
            stretch,
            words,
            characters: 0,
            unknown: 0,
            picture_share: 0.0,
            path_segments: 0,
            has_ocr_layer: false,
        }
    }

    pub fn take_words(&mut self, struck_areas: Vec<Rect>) -> Vec<Word> {
        self.has_struck = !struck_areas.is_empty();
        self.paint.covers.extend(struck_areas.into_iter().map(|area| (area, usize::MAX)));
        let (seen, has_struck) = self.paint.seen(std::mem::take(&mut self.drawn));
        self.has_struck |= has_struck;
        seen.into_iter().for_each(|glyph| self.push(glyph));
        self.end_stretch();
        std::mem::take(&mut self.words)
    }

    fn clip(&self) -> Option<Rect> {
        self.clips.last().copied().unwrap_or(Some(self.page))
    }

    /// As the bar that it paints. One that slants a little, as through a price, counts as level.
    fn draw_line(&mut self, from: Point, to: Point, width: f64, props: &DrawProps) {
        let (bounds, middle) = (Rect::from_points(from, to), from.midpoint(to));
        let is_level =
            bounds.height() < bounds.width() / 2.0 && (props.transform.transform_rect_bbox(bounds).height() < 16.0);
        if is_level {
            let bar = Rect::new(bounds.x0, middle.y - width / 2.0, bounds.x1, middle.y + width / 2.0);
            self.draw_shape(bar, bounds.height() == 0.0, props, &DrawMode::Fill(FillRule::NonZero));
        }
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

    fn draw_shape(&mut self, bounds: Rect, is_box: bool, props: &DrawProps, mode: &DrawMode) {
        let area = props.transform.transform_rect_bbox(bounds);
        let is_filled = matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..));
        let is_opaque = matches!(&props.paint, Brush::Color(colour) if colour.to_rgba().components()[3] > 0.95);
        if !is_white(&props.paint) {
            if area.height() < THICKEST_RULE && area.width() > 2.0 * THICKEST_RULE && is_opaque {
                self.paint.rules.push(area);
            }
            if is_filled || area.height() < THICKEST_RULE {
                // A thick stroke is a bar too.
                self.paint.backdrops.push(area.inflate(0.0, if is_filled { 0.0 } else { 10.0 }));
            }
        }
        let [_, skew_y, skew_x, ..] = props.transform.as_coeffs();
        let is_upright = skew_x.abs() + skew_y.abs() < 1e-6 || props.transform.as_coeffs()[0].abs() < 1e-6;
        let hides = is_opaque
            && props.soft_mask.is_none()
            && props.blend_mode == BlendMode::Normal
            && !self.groups.contains(&false);
        if let Some(clip) = self.clip().filter(|_| is_box && is_upright && is_filled && hides) {
            self.paint.covers.push((area.intersect(clip), self.drawn.len()));
        }
    }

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
            let least_gap = spacing + if follows_space { 0.03 } else { WORD_GAP };
            match &mut word {
                Some(word) if glyph.left - word.right < least_gap * glyph.size.max(word.size) => {
                    append(&mut word.text, &glyph.text);
                    word.right = word.right.max(glyph.right);
                }
                _ => {
                    glyph.follows_space = follows_space;
                    self.words.extend(word.replace(glyph));
                }
            }
            follows_space = false;
        }
        self.words.extend(word);
    }
}

fn is_white(brush: &Brush) -> bool {
    matches!(brush, Brush::Color(colour) if colour.to_rgba().components()[..3].iter().all(|&part| part > 0.99))
}

/// The rectangles of a path that has only such, none of which cuts a hole into another.
fn separate_boxes(path: &BezPath) -> Option<Vec<Rect>> {
    const MAX_ELEMENTS: usize = 200;
    let pieces = path
        .elements()
        .get(..MAX_ELEMENTS)
        .is_none()
        .then(|| path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))))?;
    let area =
        |piece: &[PathEl]| Some(BezPath::from_vec(piece.to_vec())).filter(is_box).map(|piece| piece.bounding_box());
    let boxes: Vec<Rect> = pieces.map(area).collect::<Option<_>>()?;
    let is_apart =
        |(index, one): (usize, &Rect)| boxes[..index].iter().all(|other| one.intersect(*other).area() == 0.0);
    boxes.iter().enumerate().all(is_apart).then_some(boxes.clone())
}

/// Whether `path` fills its bounds, as a rectangle does, with round corners or not.
fn is_box(path: &BezPath) -> bool {
    let moves = path.elements().iter().filter(|element| matches!(element, PathEl::MoveTo(_))).count();
    moves == 1 && path.elements().len() <= 12 && path.area().abs() > 0.95 * path.bounding_box().area()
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

impl<'a> Device<'a> for Collector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.has_ocr_layer |= matches!(mode, DrawMode::Invisible);
        let glyphs = run.glyphs();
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
        let ink = match mode {
            DrawMode::Invisible => Ink::None,
            _ if is_white(&props.paint) && props.blend_mode == BlendMode::Normal => Ink::White,
            _ => Ink::Visible,
        };
        self.runs += 1;
        // A font has one space. Other nameless glyphs with no shape are text in a font that is missing.
        let mut space = None;
        for glyph in glyphs {
            let text = text_of(glyph).unwrap_or_else(|| match &**glyph {
                Glyph::Outline(glyph)
                    if glyph.outline().is_empty() && *space.get_or_insert(glyph.char_code()) == glyph.char_code() =>
                {
                    " ".into()
                }
                _ => char::REPLACEMENT_CHARACTER.into(),
            });
            self.unknown += usize::from(text.starts_with(char::REPLACEMENT_CHARACTER));
            self.characters += usize::from(!text.trim().is_empty());
            if !text.is_empty() {
                let (left, y) = (along.dot(origin(glyph).to_vec2()), along.cross(origin(glyph).to_vec2()));
                let advance = if glyphs.len() == 1 { advance_of_lone(glyph, &text) } else { advance_of(glyph) };
                let right = left + scale * advance;
                let centre = origin(glyph) + along * (right - left) / 2.0 - along.turn_90() * 0.3 * size;
                let glyph = Word { text, left, right, y, size, angle, follows_space: false, scanned: None };
                self.drawn.push(Drawn { glyph, centre, run: self.runs, ink });
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixels).intersect(self.page);
        self.picture_share += area.area() / self.page.area();
        self.paint.backdrops.push(area);
        // A larger picture over text is a scan over its own reading.
        let is_patch = area.area() < 0.05 * self.page.area() && self.drawn.iter().any(|own| area.contains(own.centre));
        let hides = props.soft_mask.is_none() && props.blend_mode == BlendMode::Normal && !self.groups.contains(&false);
        if let (Image::Raster(raster), Some(clip)) = (&image, self.clip().filter(|_| is_patch && hides)) {
            let cover = (area.intersect(clip), self.drawn.len());
            raster.with_rgba(|_, alpha| self.paint.covers.extend(alpha.is_none().then_some(cover)), None);
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.path_segments += path.elements().len();
        self.note_rules(path, &props, mode);
        match (path.elements(), mode) {
            (&[PathEl::MoveTo(from), PathEl::LineTo(to)], DrawMode::Stroke(stroke)) => {
                self.draw_line(from, to, stroke.line_width.into(), &props)
            }
            _ if is_white(&props.paint)
                && let Some(boxes) = separate_boxes(path) =>
            {
                boxes.into_iter().for_each(|area| self.draw_shape(area, true, &props, mode));
            }
            _ => self.draw_shape(path.bounding_box(), is_box(path), &props, mode),
        }
    }

    fn draw_rect(&mut self, area: &Rect, props: DrawProps<'a>, mode: &DrawMode) {
        self.note_rules(&area.to_path(0.1), &props, mode);
        self.draw_shape(area.abs(), true, &props, mode);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.clips
            .push(self.clip().filter(|_| is_box(&clip.path)).map(|outer| outer.intersect(clip.path.bounding_box())));
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn push_transparency_group(&mut self, opacity: f32, mask: Option<SoftMask<'a>>, blend: BlendMode) {
        self.groups.push(opacity > 0.95 && mask.is_none() && blend == BlendMode::Normal);
    }

    fn pop_transparency_group(&mut self) {
        self.groups.pop();
    }
}
