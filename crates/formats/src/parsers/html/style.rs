//! From what is declared for an element to how its text is drawn, and whether its box is in view.

use std::collections::HashMap;
use std::rc::Rc;

use scraper::ElementRef;

use super::super::ink::{Colour, Ink};
use super::super::symbols::Font;
use super::sheets::Declaration;

/// A desktop's window, in pixels.
pub(super) const WINDOW_WIDTH: f32 = 1280.0;
const PIXELS_PER_POINT: f32 = 4.0 / 3.0;
/// A box that is moved this many pixels left or up has left the page. Layouts shift theirs by less, and what hides
/// text by about 1,000 or 10,000.
const FAR: f32 = 500.0;
/// No screen is this wide.
const BEYOND_ANY_WINDOW: f32 = 4000.0;
/// A strip of this many pixels shows no letter.
const SLIVER: f32 = 3.0;
/// Variables may name each other, and so grow without bound.
const MAX_VARIABLES_IN_A_VALUE: usize = 16;
const MAX_VALUE_BYTES: usize = 4096;
const FONT_SIZES: [&str; 7] = ["xx-small", "x-small", "small", "medium", "large", "x-large", "xx-large"];

/// What an element's children inherit.
#[derive(Clone)]
pub(super) struct Style {
    pub ink: Ink,
    pub keeps_lines: bool,
    /// It is clipped away or out of view, which no child can undo.
    is_gone: bool,
    /// The text of its parent is not seen.
    pub is_in_hidden_element: bool,
    line_height: LineHeight,
    variables: Rc<HashMap<String, String>>,
}

#[derive(Clone, Copy)]
enum LineHeight {
    TimesFont(f32),
    Pixels(f32),
}

impl Default for Style {
    fn default() -> Self {
        let ink = Ink { colour: Some(Colour::BLACK), ..Ink::default() };
        Self {
            ink,
            keeps_lines: false,
            is_gone: false,
            is_in_hidden_element: false,
            line_height: LineHeight::TimesFont(1.15),
            variables: Rc::default(),
        }
    }
}

/// The value that won for each property, with shorthands taken apart.
#[derive(Default)]
pub(super) struct Declared(HashMap<String, String>);

impl Declared {
    /// What an element's attributes and its tag ask for. Any declaration overrules them.
    pub fn by_attributes(element: ElementRef, has_quirks: bool) -> Self {
        let (mut declared, tag) = (Self::default(), element.value().name());
        let colours = [
            ("bgcolor", "background-color", true),
            ("color", "color", tag == "font"),
            ("text", "color", tag == "body"),
        ];
        for (attribute, property, applies) in colours {
            if let (Some(value), true) = (element.attr(attribute), applies) {
                // Old pages leave out the `#`.
                declared.set(property, &format!("#{value}"));
                declared.set(property, value);
            }
        }
        let mut set = |applies: bool, property, value| {
            if applies {
                declared.set(property, value);
            }
        };
        let has = |attribute| element.attr(attribute).is_some();
        set(tag == "font" && has("face"), "font-family", element.attr("face").unwrap_or_default());
        set((tag == "font" && has("size")) || (tag == "table" && has_quirks), "font-size", "medium");
        set(has("background"), "background-image", "url()");
        set(has("hidden") || (tag == "dialog" && !has("open")), "display", "none");
        set(["del", "s", "strike"].contains(&tag), "text-decoration", "line-through");
        set(["pre", "textarea"].contains(&tag), "white-space", "pre");
        set(tag == "sup", "vertical-align", "super");
        set(tag == "a" && has("href"), "color", "blue");
        declared
    }

    /// Adds declarations, the weakest first. The variables among them go to `style`.
    pub fn add(&mut self, declarations: &[Declaration], style: &mut Style) {
        let (variables, others): (Vec<_>, Vec<_>) = declarations.iter().partition(|own| own.property.starts_with("--"));
        for Declaration { property, value, .. } in variables {
            if style.variables.get(property) != Some(value) {
                Rc::make_mut(&mut style.variables).insert(property.clone(), value.clone());
            }
        }
        for Declaration { property, value, .. } in others {
            self.set(property, &with_variables(value, &style.variables));
        }
    }

    fn set(&mut self, property: &str, value: &str) {
        let value = if property == "content" { value.to_owned() } else { value.trim().to_lowercase() };
        let parts = parts(&value);
        let mut set = |property: &str, value: &str| drop(self.0.insert(property.into(), value.into()));
        match property {
            // A browser skips a colour that it cannot read.
            "color" | "background-color" if Colour::css(&value).is_none() && !is_keyword(&value) => {}
            "background" => {
                let colour = parts.iter().find(|part| Colour::css(part).is_some() || **part == "currentcolor");
                set("background-color", colour.unwrap_or(&"transparent"));
                set(
                    "background-image",
                    if value.contains("url(") || value.contains("gradient(") { "url()" } else { "none" },
                );
            }
            "font" => {
                let size = |part: &&str| part.split('/').next().is_some_and(|size| font_pixels(size, 16.0).is_some());
                // A bare number before the size is a weight.
                let Some(at) = parts.iter().rposition(size) else { return };
                set("font-size", parts[at].split('/').next().unwrap_or_default());
                set("font-family", &parts[at + 1..].join(" "));
            }
            "margin" | "padding" | "inset" if !parts.is_empty() => {
                let sides = [0, 1, 2, 3].map(|side| parts.get(side).or(parts.get(side % 2)).unwrap_or(&parts[0]));
                for (side, value) in ["top", "right", "bottom", "left"].into_iter().zip(sides) {
                    set(&if property == "inset" { side.into() } else { format!("{property}-{side}") }, value);
                }
            }
            "overflow" if !parts.is_empty() => {
                set("overflow-x", parts[0]);
                set("overflow-y", parts[parts.len() - 1]);
            }
            "text-decoration-line" => set("text-decoration", &value),
            "animation-name" => set("animation", &value),
            _ => set(property.trim_start_matches("-webkit-"), &value),
        }
    }

    /// Empty if nothing is declared.
    pub fn get(&self, property: &str) -> &str {
        self.0.get(property).map_or("", String::as_str)
    }

    fn has(&self, property: &str) -> bool {
        !["", "none", "0"].contains(&self.get(property))
    }

    pub fn is_positioned(&self) -> bool {
        ["absolute", "fixed"].contains(&self.get("position"))
    }

    /// The arguments of a function in the value of `property`.
    fn arguments(&self, property: &str, function: &str) -> Vec<&str> {
        let call =
            parts(self.get(property)).into_iter().find_map(|part| part.strip_prefix(function)?.strip_prefix('('));
        call.unwrap_or_default().split([',', ' ', ')']).filter(|argument| !argument.is_empty()).collect()
    }
}

impl Style {
    /// `is_box` is false for an element in a line of text, on which sizes have no effect.
    pub fn apply(&mut self, declared: &Declared, is_box: bool) {
        self.is_in_hidden_element = !self.ink.is_seen();
        let ink = &mut self.ink;
        let size = font_pixels(declared.get("font-size"), ink.points * PIXELS_PER_POINT);
        ink.points = size.map_or(ink.points, |pixels| pixels / PIXELS_PER_POINT);
        if let Some(family) =
            declared.get("font-family").split(',').next().filter(|own| !own.is_empty() && *own != "inherit")
        {
            ink.font = Font::named(family);
        }

        let colour = Colour::css(declared.get("text-fill-color")).or(Colour::css(declared.get("color")));
        ink.colour = if declared.get("color") == "initial" { Some(Colour::BLACK) } else { colour.or(ink.colour) };
        let fill = declared.get("background-color");
        if let Some(fill) = if fill == "currentcolor" { ink.colour } else { Colour::css(fill) } {
            ink.fill(fill);
        }
        if declared.has("background-image") {
            ink.ground = None;
        }
        // These show the shape of letters that have no colour of their own.
        if declared.get("background-clip") == "text" || declared.has("text-shadow") || declared.has("text-stroke") {
            ink.colour = None;
        }
        // What is animated is only waiting to fade in.
        if !declared.has("animation") {
            let filtered = declared.arguments("filter", "opacity").first().copied();
            ink.opacity *=
                [Some(declared.get("opacity")), filtered].into_iter().flatten().filter_map(share).product::<f32>();
        }

        ink.is_struck |= declared.get("text-decoration").contains("line-through");
        let is_shifted_up = declared.get("position") == "relative" && declared.get("top").starts_with('-');
        ink.is_raised |=
            !is_box && (is_shifted_up || ["super", "top", "text-top"].contains(&declared.get("vertical-align")));
        self.keeps_lines |= declared.get("white-space").starts_with("pre");
        if let Ok(factor) = declared.get("line-height").parse() {
            self.line_height = LineHeight::TimesFont(factor);
        } else if let Some(height) = pixels(declared.get("line-height"), self.font_pixels(), self.font_pixels()) {
            self.line_height = LineHeight::Pixels(height);
        }

        self.is_gone |= self.is_clipped_away(declared, is_box) || self.is_out_of_view(declared, is_box);
        self.ink.is_hidden = match declared.get("visibility") {
            "hidden" | "collapse" => true,
            "visible" => self.is_gone,
            _ => self.is_gone || self.ink.is_hidden,
        };
    }

    pub fn font_pixels(&self) -> f32 {
        self.ink.points * PIXELS_PER_POINT
    }

    pub fn line_pixels(&self) -> f32 {
        match self.line_height {
            LineHeight::TimesFont(factor) => factor * self.font_pixels(),
            LineHeight::Pixels(height) => height,
        }
    }

    fn length(&self, value: &str) -> Option<f32> {
        pixels(value, self.font_pixels(), WINDOW_WIDTH)
    }

    /// The `height` or the `width` that the box may not exceed, with its padding.
    fn extent(&self, declared: &Declared, side: &str) -> Option<f32> {
        let length = |property: &str| self.length(declared.get(property));
        let most = [length(side), length(&format!("max-{side}"))].into_iter().flatten().reduce(f32::min)?;
        let padding = length(if side == "height" { "padding-bottom" } else { "padding-right" });
        Some(most.max(length(&format!("min-{side}")).unwrap_or(0.0)) + padding.unwrap_or(0.0))
    }

    /// The height below which the box cuts its text off for good. One that scrolls has none.
    pub fn clipping_height(&self, declared: &Declared) -> Option<f32> {
        // A share of another box says nothing about how much fits.
        let is_relative = ["height", "max-height"].iter().any(|own| declared.get(own).ends_with(['%', 'h']));
        if is_relative || !["hidden", "clip"].contains(&declared.get("overflow-y")) {
            return None;
        }
        self.extent(declared, "height")
    }

    fn is_clipped_away(&self, declared: &Declared, is_box: bool) -> bool {
        let is_sliver = |size: Option<f32>| size.is_some_and(|size| size <= SLIVER);
        let clips = ["overflow-x", "overflow-y"].iter().any(|axis| !["", "visible"].contains(&declared.get(axis)));
        if is_box && clips && ["height", "width"].iter().any(|side| is_sliver(self.extent(declared, side))) {
            return true;
        }
        let edges: Vec<_> = declared.arguments("clip", "rect").into_iter().filter_map(|own| self.length(own)).collect();
        if let ([top, right, bottom, left], true) = (&edges[..], declared.is_positioned()) {
            return (bottom - top).min(right - left) <= SLIVER;
        }
        let insets: Vec<_> = declared.arguments("clip-path", "inset").into_iter().map(percentage).collect();
        let inset = |side: usize| insets.get(side).or(insets.get(side % 2)).or(insets.first()).copied().unwrap_or(0.0);
        let corners = declared.arguments("clip-path", "polygon");
        let is_flat = |axis: usize| {
            corners.iter().skip(axis).step_by(2).all(|own| self.length(own) == self.length(corners[axis]))
        };
        let radius =
            ["circle", "ellipse"].iter().find_map(|shape| self.length(declared.arguments("clip-path", shape).first()?));
        let mut scales = ["scale", "scalex", "scaley"]
            .iter()
            .flat_map(|own| declared.arguments("transform", own))
            .chain(parts(declared.get("scale")));
        (inset(0) + inset(2)).max(inset(1) + inset(3)) >= 100.0
            || (corners.len() >= 2 && (is_flat(0) || is_flat(1)))
            || is_sliver(radius)
            || (is_box
                && scales.any(|scale| share(scale).is_some_and(|scale| scale.abs() * self.font_pixels() <= SLIVER)))
            || declared.get("content-visibility") == "hidden"
    }

    fn is_out_of_view(&self, declared: &Declared, is_box: bool) -> bool {
        let length = |property: &str| self.length(declared.get(property)).unwrap_or(0.0);
        let (mut x, mut y) = (length("margin-left"), 0.0);
        if declared.is_positioned() || declared.get("position") == "relative" {
            x += length("left");
            y += length("top");
            // From the far side, it takes the window's width to leave it.
            if length("right") <= -FAR || length("right").max(length("bottom")) >= BEYOND_ANY_WINDOW {
                return true;
            }
        }
        if is_box {
            // A share of the box's own size only centres it.
            let moved = |function, axis: usize| {
                let shift = declared.arguments("transform", function).get(axis).copied();
                shift.filter(|own| !own.ends_with('%')).and_then(|own| self.length(own)).unwrap_or(0.0)
            };
            x += length("text-indent") + moved("translate", 0) + moved("translatex", 0);
            y += length("margin-top") + moved("translate", 1) + moved("translatey", 0);
        }
        x <= -FAR || y <= -FAR || x >= BEYOND_ANY_WINDOW
    }
}

fn is_keyword(value: &str) -> bool {
    ["inherit", "initial", "unset", "revert", "currentcolor"].contains(&value)
}

/// The words of a value. A function with its arguments is one.
fn parts(value: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_gap = |character: char| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0 && character.is_whitespace()
    };
    value.split(is_gap).filter(|part| !part.is_empty()).collect()
}

/// With each `var(--name, fallback)` replaced, from the inside out.
fn with_variables(value: &str, variables: &HashMap<String, String>) -> String {
    let mut value = value.to_owned();
    for _ in 0..MAX_VARIABLES_IN_A_VALUE {
        let (Some(start), true) = (value.rfind("var("), value.len() <= MAX_VALUE_BYTES) else { break };
        let mut depth = 0;
        let closes = |character: char| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0 && character == ')'
        };
        let Some(length) = value[start..].find(closes) else { break };
        let arguments = &value[start + "var(".len()..start + length];
        let (name, fallback) = arguments.split_once(',').unwrap_or((arguments, ""));
        let own = variables.get(&name.trim().to_lowercase()).map_or(fallback.trim(), String::as_str).to_owned();
        value.replace_range(start..=start + length, &own);
    }
    value
}

/// A length, given the size of the font and what 100% is.
pub(super) fn pixels(value: &str, font: f32, whole: f32) -> Option<f32> {
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let unit = match &value[number.len()..] {
        "" | "px" => 1.0,
        "pt" => PIXELS_PER_POINT,
        "pc" | "rem" => 16.0,
        "in" => 96.0,
        "cm" => 96.0 / 2.54,
        "mm" => 9.6 / 2.54,
        "em" => font,
        "ex" | "ch" => font / 2.0,
        "%" => whole / 100.0,
        "vw" | "vh" | "vmin" | "vmax" => WINDOW_WIDTH / 100.0,
        _ => return None,
    };
    Some(number.parse::<f32>().ok()? * unit)
}

fn font_pixels(value: &str, parent: f32) -> Option<f32> {
    // Each of these is legible, and so is any size that is worked out.
    if FONT_SIZES.contains(&value) || value == "initial" || value.contains('(') {
        return Some(16.0);
    }
    pixels(value, parent, parent)
}

/// `0.5` or `50%`.
fn share(value: &str) -> Option<f32> {
    pixels(value, 0.0, 1.0).map(|share| share.min(1.0))
}

fn percentage(value: &str) -> f32 {
    value.strip_suffix('%').and_then(|number| number.parse().ok()).unwrap_or(0.0)
}
