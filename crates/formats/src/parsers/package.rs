//! What DOCX, XLSX and PPTX share: parts that name each other, a theme, and the fills of shapes.

use std::collections::HashMap;

use super::archive::{Archive, damaged, unpack};
use super::ink::{Colour, Ink};
use super::xml::{self, Element};
use super::{Format, Job, Pages};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

/// Drawings are measured in these.
pub(super) const UNITS_PER_POINT: f32 = 12_700.0;
/// A smaller picture beside text is taken for a logo, and gets no note.
const LOGO_BYTES: u64 = 100_000;

/// The text of a part. One that is missing is empty.
pub(super) fn part(archive: &mut Archive, name: &str, job: &mut Job) -> Result<String, Unreadable> {
    let Some(index) = archive.index_for_name(name) else { return Ok(String::new()) };
    rightshape_base::text::decode(&unpack(archive, index, job)?).map_err(damaged)
}

/// The parts that one part names: the id, the last word of the type, and the name of each.
pub(super) struct Links(Vec<(String, String, String)>);

impl Links {
    pub fn of(archive: &mut Archive, name: &str, job: &mut Job) -> Result<Self, Unreadable> {
        let (folder, file) = name.rsplit_once('/').unwrap_or_default();
        let xml = part(archive, &format!("{folder}/_rels/{file}.rels"), job)?;
        let link = |element: &Element| {
            let target = element.get("Target")?;
            let mut path: Vec<_> = if target.starts_with('/') { Vec::new() } else { folder.split('/').collect() };
            for step in target.split('/') {
                match step {
                    "" | "." => {}
                    ".." => drop(path.pop()),
                    _ => path.push(step),
                }
            }
            let kind = element.get("Type").unwrap_or_default();
            Some((element.get("Id")?.into(), kind.rsplit('/').next()?.into(), path.join("/")))
        };
        Ok(Self(xml::parse(&xml, job.limits())?.children().filter_map(link).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The part that `element` names.
    pub fn target(&self, element: &Element) -> Option<&str> {
        let id = element.relationship()?;
        self.0.iter().find(|(own, ..)| *own == id).map(|(.., name)| name.as_str())
    }

    pub fn of_type(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, own, _)| own == kind).map(|(.., name)| name.as_str())
    }

    /// The name of the first part of a type, or an empty one.
    pub fn first(&self, kind: &str) -> &str {
        self.of_type(kind).next().unwrap_or_default()
    }
}

/// Reads the pictures of a file that has no text, since it is a pasted scan. Beside text, large ones are passed over.
pub(super) fn add_pictures<'n>(
    pages: &mut Pages,
    has_text: bool,
    names: impl Iterator<Item = &'n str>,
    archive: &mut Archive,
    job: &mut Job,
) -> Result<(), Unreadable> {
    for name in names {
        let Some(index) = archive.index_for_name(name) else { continue };
        if !has_text {
            add_picture(pages, name, unpack(archive, index, job)?, job)?;
        } else if archive.by_index(index).is_ok_and(|part| part.size() > LOGO_BYTES) {
            pages.parsed.pass_over(PassedOver::new(name, Reason::Picture));
        }
    }
    Ok(())
}

pub(super) fn add_picture(pages: &mut Pages, name: &str, bytes: Vec<u8>, job: &mut Job) -> Result<(), Unreadable> {
    if Format::detect(name, &bytes) != Ok(Format::Image) {
        pages.parsed.pass_over(PassedOver::new(name, Reason::Picture));
        return Ok(());
    }
    let picture = job.parse(Format::Image, bytes).map_err(|error| error.within(name))?;
    pages.push(picture, job.limits())
}

/// The colours of a theme, by their names.
#[derive(Clone)]
pub(super) struct Theme(HashMap<String, Colour>);

impl Theme {
    pub fn read(archive: &mut Archive, name: &str, job: &mut Job) -> Result<Self, Unreadable> {
        let xml = part(archive, name, job)?;
        let root = xml::parse(&xml, job.limits())?;
        let mut theme = Self([("dk1".into(), Colour::BLACK), ("lt1".into(), Colour::WHITE)].into());
        for entry in root.find("clrScheme").iter().flat_map(|scheme| scheme.children()) {
            if let Some(colour) = theme.colour_in(entry) {
                theme.0.insert(entry.name.into(), colour);
            }
        }
        Ok(theme.mapped(None))
    }

    /// With the colours that `map`, as a slide master has one, gives to text and to backgrounds.
    #[must_use]
    pub fn mapped(mut self, map: Option<&Element>) -> Self {
        for (role, usual) in [("bg1", "lt1"), ("tx1", "dk1"), ("bg2", "lt2"), ("tx2", "dk2")] {
            let name = map.and_then(|map| map.get(role)).unwrap_or(usual.into());
            if let Some(colour) = self.named(&name) {
                self.0.insert(role.into(), colour);
            }
        }
        self
    }

    pub fn named(&self, name: &str) -> Option<Colour> {
        self.0.get(name).copied()
    }

    /// The colour that an element such as `solidFill` holds.
    pub fn colour_in(&self, holder: &Element) -> Option<Colour> {
        let element = holder.children().next()?;
        let value = element.get("val")?;
        let mut colour = match element.name {
            "srgbClr" => Colour::hex(&value)?,
            "sysClr" => Colour::hex(&element.get("lastClr")?)?,
            "schemeClr" => self.named(&value)?,
            "prstClr" => Colour::css(&value)?,
            _ => return None,
        };
        let share = |name| element.at(name)?.number::<f32>("val").map(|value| value / 100_000.0);
        // Office's palette writes "40% lighter" as a factor with an offset, and "25% darker" as a factor alone.
        if let Some(lighter) = share("lumOff").or_else(|| Some(1.0 - share("tint")?)) {
            colour = colour.tinted(lighter);
        } else if let Some(kept) = share("lumMod").or_else(|| share("shade")) {
            colour = colour.tinted(kept.min(1.0) - 1.0);
        }
        Some(colour.faded(share("alpha").unwrap_or(1.0)))
    }

    /// The fill that a shape's, a cell's or a run's properties state.
    pub fn fill_in(&self, properties: &Element) -> Option<Fill> {
        properties.children().find_map(|child| match child.name {
            "noFill" => Some(Fill::Plain(Colour::CLEAR)),
            "solidFill" => Some(self.colour_in(child).map_or(Fill::Varied, Fill::Plain)),
            "gradFill" | "blipFill" | "pattFill" | "grpFill" => Some(Fill::Varied),
            _ => None,
        })
    }

    /// The fill of a shape: its own, or else that of its style.
    pub fn fill_of(&self, shape: &Element) -> Option<Fill> {
        let styled = || {
            let reference = shape.at("style/fillRef").filter(|reference| !reference.is("idx", "0"))?;
            Some(self.colour_in(reference).map_or(Fill::Varied, Fill::Plain))
        };
        shape.at("spPr").and_then(|own| self.fill_in(own)).or_else(styled)
    }

    /// Applies the properties of a run in a drawing.
    pub fn apply_run(&self, properties: &Element, ink: &mut Ink) {
        let is_outlined = properties.at("ln/solidFill").is_some();
        match self.fill_in(properties) {
            Some(Fill::Plain(colour)) if !is_outlined => ink.colour = Some(colour),
            Some(_) => ink.colour = None,
            None => {}
        }
        if let Some(highlight) = properties.at("highlight").and_then(|own| self.colour_in(own)) {
            ink.fill(highlight);
        }
        if let Some(name) = properties.at("latin").and_then(|font| font.get("typeface")) {
            ink.font = super::symbols::Font::named(&name);
        }
        ink.points = properties.number::<f32>("sz").map_or(ink.points, |hundredths| hundredths / 100.0);
        ink.is_struck = properties.get("strike").map_or(ink.is_struck, |how| how != "noStrike");
        ink.is_raised = properties.number::<i32>("baseline").map_or(ink.is_raised, |shift| shift > 0);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fill {
    Plain(Colour),
    /// A picture, a pattern or a gradient.
    Varied,
}

impl Fill {
    pub fn is_clear(self) -> bool {
        matches!(self, Self::Plain(colour) if colour.opacity() == 0.0)
    }

    pub fn paint(self, ink: &mut Ink) {
        match self {
            Self::Plain(colour) => ink.fill(colour),
            Self::Varied => ink.ground = None,
        }
    }
}
