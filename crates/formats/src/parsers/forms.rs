//! The fields of a PDF form, as a viewer shows them.

use hayro::hayro_interpret::TransformExt;
use hayro::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Point, Rect};
use rightshape_page::loose;

use super::layout::Word;

const HIDDEN: u32 = 1 << 1 | 1 << 5;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
const DROP_DOWN: u32 = 1 << 17;
const MAX_PARENTS: usize = 32;
/// Where PDFDocEncoding differs from Latin-1: from 0x80 to 0xA0.
const UPPER_CODES: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// Puts each field's value among the page's `words`, unless the page draws it already. With `redraws`, the form asks
/// the viewer not to trust those drawings.
pub(super) fn fill(page: &Page, redraws: bool, words: &mut Vec<Word>) {
    for widget in page.raw().get::<Array>("Annots").iter().flat_map(Array::iter::<Dict>) {
        let Some(area) = widget.get::<object::Rect>("Rect") else { continue };
        let flags = inherited(&widget, |field| field.get::<u32>("Ff")).unwrap_or(0);
        if widget.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 || flags & (PASSWORD | PUSH_BUTTON) != 0 {
            continue;
        }
        let transform = page.initial_transform(true).to_kurbo();
        let shown = transform.transform_rect_bbox(Rect::new(area.x0, area.y0, area.x1, area.y1));
        let is_inside =
            |word: &Word| shown.contains(Point::new(word.left.midpoint(word.right), word.y - 0.3 * word.size));
        let text = if is_button(&widget) {
            // Its own mark is a letter of a font of symbols.
            words.retain(|word| !is_inside(word) || word.text.chars().count() > 2);
            if is_ticked(&widget) { "[x]" } else { "[ ]" }.to_owned()
        } else {
            let Some(text) = value(&widget).filter(|text| !text.is_empty()) else { continue };
            if widget.contains_key("AP") {
                let drawn: String = words.iter().filter(|word| is_inside(word)).map(|word| loose(&word.text)).collect();
                // A script may have formatted the value: `1200` is drawn as `$1,200.00`. A list draws all its choices.
                let is_list = flags & DROP_DOWN == 0 && inherited(&widget, |field| field.get::<Array>("Opt")).is_some();
                if !drawn.is_empty() && !is_list && (!redraws || drawn.contains(&loose(&text))) {
                    continue;
                }
                words.retain(|word| !is_inside(word));
            }
            text
        };
        let size = area.height().clamp(6.0, 10.0);
        let start = transform * Point::new(area.x0, area.y0 + 0.4 * size);
        let right = start.x + area.width().min(0.5 * size * text.len() as f64);
        words.push(Word { text, left: start.x, right, y: start.y, size, angle: 0, follows_space: true, scanned: None });
    }
}

/// Where the page has buttons of its own, such as check boxes.
pub(super) fn button_areas(page: &Page) -> Vec<Rect> {
    let (transform, widgets) = (page.initial_transform(true).to_kurbo(), page.raw().get::<Array>("Annots"));
    let areas = widgets
        .iter()
        .flat_map(Array::iter::<Dict>)
        .filter(is_button)
        .filter_map(|own| own.get::<object::Rect>("Rect"));
    areas.map(|area| transform.transform_rect_bbox(Rect::new(area.x0, area.y0, area.x1, area.y1))).collect()
}

fn is_button(widget: &Dict) -> bool {
    inherited(widget, |field| field.get::<Name>("FT")).is_some_and(|kind| kind.as_str() == "Btn")
}

/// What comments on the page strike out.
pub(super) fn struck_areas(page: &Page) -> Vec<Rect> {
    let transform = page.initial_transform(true).to_kurbo();
    let mut areas = Vec::new();
    for comment in page.raw().get::<Array>("Annots").iter().flat_map(Array::iter::<Dict>) {
        if comment.get::<Name>("Subtype").is_some_and(|kind| kind.as_str() == "StrikeOut") {
            let corners = comment.get::<Array>("QuadPoints").or_else(|| comment.get("Rect"));
            let numbers: Vec<f64> = corners.iter().flat_map(Array::iter::<f64>).collect();
            let bounds = |quad: &[f64]| {
                let points = quad.chunks_exact(2).map(|pair| transform * Point::new(pair[0], pair[1]));
                points.map(|point| Rect::from_points(point, point)).reduce(|one, other| one.union(other))
            };
            areas.extend(numbers.chunks(8).filter_map(bounds));
        }
    }
    areas
}

fn inherited<'a, T>(widget: &Dict<'a>, get: impl Fn(&Dict<'a>) -> Option<T>) -> Option<T> {
    std::iter::successors(Some(widget.clone()), |field| field.get("Parent"))
        .take(MAX_PARENTS)
        .find_map(|field| get(&field))
}

fn is_ticked(widget: &Dict) -> bool {
    let value = inherited(widget, |field| field.get::<Name>("V"));
    // The buttons of a group share the value, and each has a drawing only for its own.
    let drawings = widget.get::<Dict>("AP").and_then(|drawings| drawings.get::<Dict>("N"));
    let own = value.filter(|value| drawings.is_none_or(|drawings| drawings.contains_key(value.as_str())));
    widget.get::<Name>("AS").or(own).is_some_and(|state| state.as_str() != "Off")
}

/// A list shows the label of the chosen code.
fn value(widget: &Dict) -> Option<String> {
    let chosen: Vec<String> = match inherited(widget, |field| field.get::<Object>("V"))? {
        Object::String(one) => vec![text_string(&one)],
        Object::Array(several) => several.iter::<object::String>().map(|one| text_string(&one)).collect(),
        _ => return None,
    };
    let options = inherited(widget, |field| field.get::<Array>("Opt"));
    let label = |code: String| {
        let options = options.iter().flat_map(Array::iter::<Object>);
        let mut pairs = options.filter_map(|option| match option {
            Object::Array(pair) => {
                Some(pair.iter::<object::String>().map(|part| text_string(&part)).collect::<Vec<_>>())
            }
            _ => None,
        });
        pairs.find(|pair| pair.first() == Some(&code)).and_then(|mut pair| pair.pop()).unwrap_or(code)
    };
    let text = chosen.into_iter().map(label).collect::<Vec<_>>().join(", ");
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Unicode behind a byte order mark, and otherwise PDFDocEncoding.
pub(super) fn text_string(string: &object::String) -> String {
    let bytes = string.as_bytes();
    if encoding_rs::Encoding::for_bom(bytes).is_some() {
        return encoding_rs::UTF_8.decode(bytes).0.into_owned();
    }
    let upper = |byte: u8| UPPER_CODES.chars().nth(usize::from(byte.checked_sub(0x80)?));
    bytes.iter().map(|&byte| upper(byte).unwrap_or(byte.into())).collect()
}
