//! OpenDocument's styles, each with those that it inherits from.

use std::borrow::Cow;
use std::collections::HashMap;

use super::super::ink::{Colour, Ink};
use super::super::symbols::Font;
use super::super::xml::Element;

/// A longer chain of styles is a circle.
const MAX_PARENTS: usize = 32;

pub(crate) struct Styles<'a> {
    /// By family and name. A family's default has no name.
    all: HashMap<(String, String), &'a Element<'a>>,
}

impl<'a> Styles<'a> {
    /// The named styles of `common`, and the automatic ones of `part`.
    pub fn new(common: &'a Element<'a>, part: &'a Element<'a>) -> Self {
        let lists = [common.at("styles"), part.at("automatic-styles")];
        let key = |style: &Element| {
            let family = style.get("family").map_or(style.name.to_owned(), Into::into);
            (family, style.get("name").unwrap_or_default().into_owned())
        };
        Self { all: lists.into_iter().flatten().flat_map(Element::children).map(|own| (key(own), own)).collect() }
    }

    /// A style and those that it inherits from, the strongest first.
    fn chain(&self, family: &str, name: Option<&str>) -> impl Iterator<Item = &'a Element<'a>> {
        let named = move |name: &str| self.all.get(&(family.to_owned(), name.to_owned())).copied();
        let parents = std::iter::successors(name.and_then(named), move |style| named(&style.get("parent-style-name")?));
        parents.take(MAX_PARENTS)
    }

    /// An attribute of the `group` of properties in the style of `element`.
    pub fn property(&self, element: &Element, family: &str, group: &str, name: &str) -> Option<Cow<'a, str>> {
        self.chain(family, element.get("style-name").as_deref()).find_map(|style| style.at(group)?.get(name))
    }

    /// The page style that a paragraph or a table starts.
    pub fn master_page(&self, block: &Element) -> Option<Cow<'a, str>> {
        let family = if block.name == "table" { "table" } else { "paragraph" };
        self.chain(family, block.get("style-name").as_deref()).find_map(|style| style.get("master-page-name"))
    }

    pub fn on_page(&self, master: &Element) -> Ink {
        self.apply("page-layout", master.get("page-layout-name").as_deref(), Ink::default())
    }

    pub fn of(&self, element: &Element, family: &str, ink: Ink) -> Ink {
        self.apply(family, element.get("style-name").as_deref(), ink)
    }

    pub fn apply(&self, family: &str, name: Option<&str>, mut ink: Ink) -> Ink {
        let chain: Vec<_> = self.chain(family, name).collect();
        // A cell, a frame or a paragraph is painted first, and a run's own ground after it.
        let boxes = || chain.iter().flat_map(|style| style.children()).filter(|own| own.name != "text-properties");
        let fill = boxes().find_map(|own| own.get("fill"));
        let colour = boxes()
            .find_map(|own| own.get(if fill.as_deref() == Some("solid") { "fill-color" } else { "background-color" }));
        if fill.as_deref() != Some("none")
            && let Some(colour) = colour.and_then(|own| Colour::css(&own))
        {
            ink.fill(colour);
        }
        let has_picture = boxes().any(|own| own.at("background-image").is_some_and(|own| own.get("href").is_some()));
        let is_varied = fill.is_some_and(|own| !["none", "solid"].contains(&&*own));
        // A condition may give a cell another style.
        if has_picture || is_varied || boxes().any(|own| own.name == "map") {
            ink.ground = None;
        }

        let texts = || chain.iter().filter_map(|style| style.at("text-properties"));
        let get = |name: &str| texts().find_map(|own| own.get(name));
        let sets_colour =
            |own: &&Element| own.get("color").is_some() || own.flag("use-window-font-color") == Some(true);
        if let Some(own) = texts().find(sets_colour) {
            let is_automatic = own.flag("use-window-font-color") == Some(true);
            // LibreOffice writes an opacity of 0 beside the automatic colour, and ignores it there.
            let percent = own.get("opacity").and_then(|own| own.strip_suffix('%')?.parse().ok()).unwrap_or(100.0_f32);
            let colour = own.get("color").and_then(|own| Colour::css(&own)).map(|own| own.faded(percent / 100.0));
            ink.colour = if is_automatic { None } else { colour };
        }
        if let Some(colour) = get("background-color").and_then(|own| Colour::css(&own)) {
            ink.fill(colour);
        }
        if let Some(size) = get("font-size") {
            let share = size.strip_suffix('%').and_then(|own| own.parse::<f32>().ok());
            ink.points = share.map(|share| ink.points * share / 100.0).or(points(&size)).unwrap_or(ink.points);
        }
        // A font that is declared twice gets a number after its name.
        let font = get("font-family").or_else(|| get("font-name"));
        ink.font = font.map_or(ink.font, |name| Font::named(name.strip_suffix('1').unwrap_or(&name)));
        ink.is_hidden = get("display").map_or(ink.is_hidden, |own| own == "none");
        let strike =
            texts().find_map(|own| own.get("text-line-through-style").or_else(|| own.get("text-line-through-type")));
        ink.is_struck = strike.map_or(ink.is_struck, |own| own != "none");
        let is_above =
            |position: Cow<str>| position.starts_with("super") || position.starts_with(|c| ('1'..='9').contains(&c));
        ink.is_raised = get("text-position").map_or(ink.is_raised, is_above);
        ink
    }
}

/// A length such as `2.5cm`.
pub(super) fn points(length: &str) -> Option<f32> {
    let units = [("pt", 1.0), ("in", 72.0), ("cm", 72.0 / 2.54), ("mm", 7.2 / 2.54)];
    units.iter().find_map(|(unit, points)| Some(length.strip_suffix(unit)?.parse::<f32>().ok()? * points))
}
