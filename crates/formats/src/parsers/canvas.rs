//! Paints a PDF page at chosen points only, as a viewer would: with clips, groups, masks, blends, patterns and pictures.
//!
//! A point may belong to one step of the drawing, which is a glyph or a path. It is then painted twice, with that step
//! and without it. If the two colours are alike, the step leaves no ink there, whatever the cause.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use hayro::hayro_interpret::font::{Glyph, GlyphRun};
use hayro::hayro_interpret::pattern::{Pattern, TilingPattern};
use hayro::hayro_interpret::{
    BlendMode, CacheKey, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, MaskType, Paint, SoftMask,
};
use hayro::kurbo::{Affine, BezPath, Point, Rect, Shape};

use super::colour::{self, Colour};
use super::coverage::{Points, is_rectangle};

/// In points. A thinner line neither hides a letter nor sets one off.
const THINNEST_COVER: f64 = 1.5;
/// Stands for paint that cannot be worked out, so that text in it, on it or under it counts as seen.
const UNKNOWN: Colour = [0.25, 0.25, 0.25, 0.5];

/// What a glyph paints besides its own points.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    /// It is printed over this earlier step, which has the same shape.
    Overprints(usize),
    /// It is a solid block, such as █.
    Fills(Rect),
}

/// The colour with the point's own step, and without it.
type Pair = [Colour; 2];

struct Clip {
    bounds: Rect,
    /// The points inside, sorted, unless all within the bounds are.
    inside: Option<Rc<Vec<usize>>>,
}

struct Group<'a> {
    pairs: HashMap<usize, Pair>,
    opacity: f32,
    mask: Option<SoftMask<'a>>,
    blend: BlendMode,
}

pub(super) struct Canvas<'a> {
    points: Rc<Points>,
    /// The step that each point belongs to, in rising order. Empty if none belongs to any.
    owners: Vec<usize>,
    /// Whether a clip kept its own step from it.
    is_cut: Vec<bool>,
    effects: HashMap<usize, Effect>,
    /// If fine detail is wanted: the least width of a line. Glyphs are then painted by their outlines.
    hairline: Option<f64>,
    step: usize,
    page: Vec<Pair>,
    /// `None` for a group that changes nothing.
    groups: Vec<Option<Group<'a>>>,
    clips: Vec<Clip>,
    /// The last soft mask, at each point.
    mask: Option<(u128, Rc<Vec<f32>>)>,
}

impl<'a> Canvas<'a> {
    /// To tell what ink the steps leave. `probes` are in the order of their steps.
    pub fn of_steps(probes: Vec<(usize, Point)>, effects: HashMap<usize, Effect>, page: Rect) -> Self {
        let (is_cut, clips) = (vec![false; probes.len()], vec![Clip { bounds: page, inside: None }]);
        let (owners, points) = probes.into_iter().unzip();
        Self { owners, is_cut, effects, clips, ..Self::new(Rc::new(Points::new(points)), colour::WHITE, None) }
    }

    /// To see small shapes, at points that lie `spacing` apart.
    pub fn of_detail(points: Vec<Point>, spacing: f64) -> Self {
        Self::new(Rc::new(Points::new(points)), colour::WHITE, Some(spacing))
    }

    fn new(points: Rc<Points>, ground: Colour, hairline: Option<f64>) -> Self {
        let (page, effects) = (vec![[ground; 2]; points.len()], HashMap::new());
        let (owners, groups, clips) = (Vec::new(), Vec::new(), Vec::new());
        Self { points, owners, is_cut: Vec::new(), effects, hairline, step: 0, page, groups, clips, mask: None }
    }

    /// For each of its points, by how much `step` changes the colour: from 0 to 1.
    pub fn changes_by(&self, step: usize) -> impl Iterator<Item = f32> {
        self.page[self.owned_by(step)].iter().map(|[with, without]| colour::distance(*with, *without))
    }

    /// Whether a clip, or the page's edge, takes any of `step`.
    pub fn is_cut(&self, step: usize) -> bool {
        self.is_cut[self.owned_by(step)].contains(&true)
    }

    /// That of each point, from 0 for black to 1.
    pub fn lightness(&self) -> Vec<f32> {
        self.page.iter().map(|[own, _]| colour::lightness(*own)).collect()
    }

    fn owned_by(&self, step: usize) -> Range<usize> {
        self.owners.partition_point(|&owner| owner < step)..self.owners.partition_point(|&owner| owner <= step)
    }

    fn next_step(&mut self) -> usize {
        self.step += 1;
        self.step - 1
    }

    fn clipped(&self, area: Rect) -> Rect {
        self.clips.last().map_or(area, |clip| clip.bounds.intersect(area))
    }

    fn is_clipped_away(&self, point: usize) -> bool {
        self.clips.last().is_some_and(|clip| {
            !clip.bounds.contains(self.points[point])
                || clip.inside.as_ref().is_some_and(|inside| inside.binary_search(&point).is_err())
        })
    }

    fn pair_at(&mut self, point: usize) -> &mut Pair {
        match self.groups.iter_mut().rev().flatten().next() {
            Some(group) => group.pairs.entry(point).or_insert([colour::CLEAR; 2]),
            None => &mut self.page[point],
        }
    }

    /// Paints `points`. Those that are the step's `own` keep their second colour.
    fn lay(
        &mut self,
        points: &[usize],
        own: &Range<usize>,
        colours: &[Colour],
        mask: Option<&SoftMask<'a>>,
        blend: BlendMode,
    ) {
        let mask = mask.map(|mask| self.mask_values(mask));
        for (&point, &source) in points.iter().zip(colours) {
            if self.is_clipped_away(point) {
                if own.contains(&point) {
                    self.is_cut[point] = true;
                }
                continue;
            }
            let source = colour::faded(source, mask.as_ref().map_or(1.0, |mask| mask[point]));
            let [with, without] = self.pair_at(point);
            *with = colour::over(source, *with, blend);
            if !own.contains(&point) {
                *without = colour::over(source, *without, blend);
            }
        }
    }

    fn paint(&mut self, points: &[usize], own: &Range<usize>, props: &DrawProps<'a>) {
        if !points.is_empty() {
            let colours = self.colours(&props.paint, points);
            self.lay(points, own, &colours, props.soft_mask.as_ref(), props.blend_mode);
        }
    }

    fn colours(&self, paint: &Paint<'a>, points: &[usize]) -> Vec<Colour> {
        let places = points.iter().map(|&point| self.points[point]);
        match paint {
            Paint::Color(own) => vec![colour::premultiplied(own.to_rgba().components()); points.len()],
            Paint::Pattern(pattern) => match &**pattern {
                Pattern::Shading(shading) => {
                    let shading = shading.encode();
                    places.map(|at| colour::premultiplied(shading.sample(shading.base_transform * at))).collect()
                }
                Pattern::Tiling(tiling) => tile_colours(tiling, places),
            },
        }
    }

    fn mask_values(&mut self, mask: &SoftMask<'a>) -> Rc<Vec<f32>> {
        let key = mask.cache_key();
        if let Some((_, values)) = self.mask.as_ref().filter(|(own, _)| *own == key) {
            return Rc::clone(values);
        }
        let by_lightness = matches!(mask.mask_type(), MaskType::Luminosity);
        let ground = if by_lightness { mask.background_color().to_rgba().components() } else { colour::CLEAR };
        let mut canvas = Canvas::new(Rc::clone(&self.points), ground, self.hairline);
        mask.interpret(&mut canvas);
        let value = |[own, _]: &Pair| (255.0 * if by_lightness { colour::lightness(*own) } else { own[3] }) as u8;
        let mut values: Vec<u8> = canvas.page.iter().map(value).collect();
        if let Some(function) = mask.transfer_function() {
            function.apply_to(&mut values);
        }
        let values = Rc::new(values.into_iter().map(|value| f32::from(value) / 255.0).collect());
        self.mask = Some((key, Rc::clone(&values)));
        values
    }

    /// The points that a path covers, on the page.
    fn covered(&self, path: &BezPath, transform: Affine, mode: &DrawMode) -> Vec<usize> {
        let (rule, stroke) = match mode {
            DrawMode::Fill(rule) => (Some(*rule), None),
            DrawMode::Stroke(stroke) => (None, Some(stroke)),
            DrawMode::FillAndStroke(rule, stroke) => (Some(*rule), Some(stroke)),
            DrawMode::Invisible => (None, None),
        };
        let bounds = transform.transform_rect_bbox(path.control_box());
        let mut width = stroke.map(|stroke| f64::from(stroke.line_width) * transform.determinant().abs().sqrt());
        let mut is_filled = true;
        match self.hairline {
            // A sliver would fall between the points.
            Some(hairline) if width.is_some() || bounds.size().min_side() < hairline => {
                width = Some(width.unwrap_or(0.0).max(hairline));
            }
            Some(_) => {}
            None => {
                width = width.filter(|&width| width >= THINNEST_COVER);
                is_filled = bounds.size().min_side() >= THINNEST_COVER;
            }
        }
        let mut points = Vec::new();
        if let Some(rule) = rule
            && is_filled
        {
            points = self.points.filled(path, transform, rule, self.clipped(bounds));
        }
        if let Some(width) = width {
            let cap = stroke.map(|stroke| stroke.line_cap);
            points.extend(self.points.stroked(path, transform, width, cap, self.clipped(bounds.inflate(width, width))));
            points.sort_unstable();
            points.dedup();
        }
        points
    }
}

/// The pattern's cell is painted once, at the places that these fall on in it.
fn tile_colours(tiling: &TilingPattern<'_>, places: impl Iterator<Item = Point>) -> Vec<Colour> {
    let (to_pattern, cell) = (tiling.matrix.inverse(), tiling.bbox);
    let wrapped = |value: f64, start: f64, step: f32| start + (value - start).rem_euclid(f64::from(step.abs()));
    let in_cell = |at: Point| Point::new(wrapped(at.x, cell.x0, tiling.x_step), wrapped(at.y, cell.y0, tiling.y_step));
    let points = Points::new(places.map(|at| tiling.matrix * in_cell(to_pattern * at)).collect());
    let mut canvas = Canvas::new(Rc::new(points), colour::CLEAR, None);
    tiling.interpret(&mut canvas, tiling.matrix, false);
    canvas.page.iter().map(|[own, _]| colour::faded(*own, tiling.opacity)).collect()
}

/// The bytes of the pixel at `at`, whose coordinates run from 0 to 1.
fn pixel(data: &[u8], (width, height): (u32, u32), channels: usize, at: Point) -> Option<&[u8]> {
    let index = |share: f64, count: u32| ((share * f64::from(count)) as usize).min((count as usize).saturating_sub(1));
    data.get(channels * (index(at.y, height) * width as usize + index(at.x, width))..)?.get(..channels)
}

impl<'a> Device<'a> for Canvas<'a> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let step = self.next_step();
        let own = self.owned_by(step);
        let mut points = self.covered(path, props.transform, mode);
        points.retain(|point| !own.contains(point));
        points.extend(own.clone());
        self.paint(&points, &own, &props);
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let steps = self.step..self.step + run.glyphs().len();
        self.step = steps.end;
        if matches!(mode, DrawMode::Invisible) {
            return;
        }
        if self.hairline.is_some() {
            for glyph in run.glyphs() {
                let em = (props.transform * glyph.transform()).transform_rect_bbox(Rect::new(0.0, -200.0, 1e3, 1e3));
                match &**glyph {
                    _ if self.points.within(em).next().is_none() => {}
                    Glyph::Outline(own) => self.draw_path(&(glyph.transform() * own.outline()), props.clone(), mode),
                    Glyph::Type3(own) => own.interpret(self, props.transform, glyph.transform(), &props.paint),
                }
            }
            return;
        }

        let own = self.owned_by(steps.start).start..self.owned_by(steps.end).start;
        let mut points: Vec<usize> = own.clone().collect();
        for effect in steps.filter_map(|step| self.effects.get(&step)) {
            match *effect {
                Effect::Overprints(earlier) => points.extend(self.owned_by(earlier)),
                Effect::Fills(area) => points.extend(self.points.within(area).filter(|point| !own.contains(point))),
            }
        }
        // A few points would miss the ink of a hatched letter.
        if matches!(&props.paint, Paint::Pattern(pattern) if matches!(**pattern, Pattern::Tiling(_))) {
            return self.lay(&points, &own, &vec![UNKNOWN; points.len()], props.soft_mask.as_ref(), props.blend_mode);
        }
        self.paint(&points, &own, &props);
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let from_unit = props.transform * Affine::scale_non_uniform(image.width().into(), image.height().into());
        let unit = Rect::new(0.0, 0.0, 1.0, 1.0);
        let (bounds, to_unit) = (from_unit.transform_rect_bbox(unit), from_unit.inverse());
        let in_image = self.points.within(self.clipped(bounds)).map(|point| (point, to_unit * self.points[point]));
        let (points, places): (Vec<usize>, Vec<Point>) = in_image.filter(|(_, at)| unit.contains(*at)).unzip();
        if points.is_empty() {
            return;
        }

        // A decoder may save work on a picture that is wanted small.
        let dots = 1.0 / self.hairline.unwrap_or(THINNEST_COVER);
        let wanted = Some(((bounds.width() * dots) as u32 + 1, (bounds.height() * dots) as u32 + 1));
        let share =
            |data: &[u8], size, at: Point| pixel(data, size, 1, at).map_or(1.0, |own| f32::from(own[0]) / 255.0);
        let mut colours = vec![UNKNOWN; points.len()];
        match image {
            Image::Stencil(stencil) => stencil.with_stencil(
                |mask, paint| {
                    let painted = self.colours(paint, &points).into_iter().zip(&places);
                    let size = (mask.width, mask.height);
                    colours = painted.map(|(own, &at)| colour::faded(own, share(&mask.data, size, at))).collect();
                },
                wanted,
            ),
            Image::Raster(raster) => raster.with_rgba(
                |picture, alpha| {
                    let size = (picture.width(), picture.height());
                    let (data, channels) = colour::channels_of(&picture);
                    for (own, &at) in colours.iter_mut().zip(&places) {
                        let alpha = alpha.as_ref().map_or(1.0, |own| share(&own.data, (own.width, own.height), at));
                        *own = pixel(data, size, channels, at).map_or(UNKNOWN, |bytes| colour::of_bytes(bytes, alpha));
                    }
                },
                wanted,
            ),
        }
        self.lay(&points, &(0..0), &colours, props.soft_mask.as_ref(), props.blend_mode);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        let bounds = self.clipped(clip.path.bounding_box());
        let mut inside = self.clips.last().and_then(|outer| outer.inside.clone());
        if !is_rectangle(&clip.path) {
            let mut points = self.points.filled(&clip.path, Affine::IDENTITY, clip.fill, bounds);
            points.retain(|&point| !self.is_clipped_away(point));
            points.sort_unstable();
            inside = Some(Rc::new(points));
        }
        self.clips.push(Clip { bounds, inside });
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn push_transparency_group(&mut self, opacity: f32, mask: Option<SoftMask<'a>>, blend: BlendMode) {
        let is_plain = opacity >= 1.0 && mask.is_none() && blend == BlendMode::Normal;
        self.groups.push((!is_plain).then(|| Group { pairs: HashMap::new(), opacity, mask, blend }));
    }

    fn pop_transparency_group(&mut self) {
        let Some(group) = self.groups.pop().flatten().filter(|group| !group.pairs.is_empty()) else { return };
        let mask = group.mask.map(|mask| self.mask_values(&mask));
        for (point, sources) in group.pairs {
            let opacity = group.opacity * mask.as_ref().map_or(1.0, |mask| mask[point]);
            for (below, source) in self.pair_at(point).iter_mut().zip(sources) {
                *below = colour::over(colour::faded(source, opacity), *below, group.blend);
            }
        }
    }
}
