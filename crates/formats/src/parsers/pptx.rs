//! PowerPoint: each slide that is shown is a page, read from the top down.

use super::archive::Archive;
use super::flow::Flow;
use super::ink::Ink;
use super::package::{Fill, Links, Theme, add_pictures, part};
use super::xml::{self, Element};
use super::{Job, Pages, Parsed, check_pages};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

const PRESENTATION: &str = "ppt/presentation.xml";
/// Each shape with text is held against this many others, the nearest in the order of painting.
const MAX_NEIGHBOURS: usize = 256;

pub(super) fn parse(archive: &mut Archive, job: &mut Job) -> Result<Parsed, Unreadable> {
    let limits = *job.limits();
    let links = Links::of(archive, PRESENTATION, job)?;
    let presentation_xml = part(archive, PRESENTATION, job)?;
    let presentation = xml::parse(&presentation_xml, &limits)?;
    let size = ["cx", "cy"].map(|side| presentation.at("sldSz").and_then(|own| own.number(side)).unwrap_or(f32::MAX));
    let slides: Vec<_> = presentation.at("sldIdLst").into_iter().flat_map(Element::children).collect();
    check_pages(slides.len(), &limits)?;

    let mut pages = Pages::default();
    for (entry, number) in slides.into_iter().zip(1..) {
        let place = format!("slide {number}");
        let name = links.target(entry).filter(|name| archive.index_for_name(name).is_some());
        let name = name.ok_or_else(|| super::archive::damaged(format!("{place} is missing")))?;
        let mut slide = read_slide(name, size, archive, job).map_err(|error| error.within(&place))?;
        slide.within(&place);
        pages.push(slide, &limits)?;
    }
    Ok(pages.parsed)
}

fn read_slide(name: &str, size: [f32; 2], archive: &mut Archive, job: &mut Job) -> Result<Parsed, Unreadable> {
    let limits = *job.limits();
    let links = Links::of(archive, name, job)?;
    let slide_xml = part(archive, name, job)?;
    // Many slides share a layout and a master, which count once against the limit.
    let unpacked_bytes = job.unpacked_bytes;
    let layout_links = Links::of(archive, links.first("slideLayout"), job)?;
    let master_links = Links::of(archive, layout_links.first("slideMaster"), job)?;
    let theme = Theme::read(archive, master_links.first("theme"), job)?;
    let layout_xml = part(archive, links.first("slideLayout"), job)?;
    let master_xml = part(archive, layout_links.first("slideMaster"), job)?;
    job.unpacked_bytes = unpacked_bytes;
    let [slide, layout, master] =
        [xml::parse(&slide_xml, &limits)?, xml::parse(&layout_xml, &limits)?, xml::parse(&master_xml, &limits)?];

    let mut page = Pages::default();
    if slide.flag("show") == Some(false) {
        page.parsed.pass_over(PassedOver::new("its content", Reason::Hidden));
        return Ok(page.parsed);
    }
    let theme = theme.mapped(slide.find("overrideClrMapping").or(master.at("clrMap")));
    let mut canvas = Canvas { theme, size, layout: &layout, master: &master, shapes: Vec::new() };
    let shows_layout = slide.flag("showMasterSp") != Some(false);
    let shows_master = shows_layout && layout.flag("showMasterSp") != Some(false);
    for (is_shown, root) in [(shows_master, &master), (shows_layout, &layout), (true, &slide)] {
        if let (true, Some(tree)) = (is_shown, root.at("cSld/spTree")) {
            canvas.gather(tree, [0.0, 0.0, 1.0, 1.0], std::ptr::eq(root, &slide));
        }
    }
    let mut ink = Ink::default();
    if let Some(background) = [&slide, &layout, &master].iter().find_map(|root| root.at("cSld/bg")) {
        let styled = || Some(Fill::Plain(canvas.theme.colour_in(background.at("bgRef")?)?));
        background
            .at("bgPr")
            .and_then(|own| canvas.theme.fill_in(own))
            .or_else(styled)
            .unwrap_or(Fill::Varied)
            .paint(&mut ink);
    }
    page.push(canvas.write(ink), &limits)?;
    let has_text = slide.find("t").is_some();
    add_pictures(&mut page, has_text, links.of_type("image"), archive, job)?;
    for object in ["chart", "diagramData", "oleObject", "package"].into_iter().flat_map(|kind| links.of_type(kind)) {
        page.parsed.pass_over(PassedOver::new(object, Reason::Embedded));
    }
    Ok(page.without_pages())
}

struct Shape<'a> {
    element: &'a Element<'a>,
    /// The placeholders of the layout and of the master that it inherits from.
    bases: Vec<&'a Element<'a>>,
    /// Left, top, right and bottom.
    edges: [f32; 4],
    fill: Option<Fill>,
}

impl Shape<'_> {
    fn holds(&self, [x, y]: [f32; 2]) -> bool {
        (self.edges[0]..=self.edges[2]).contains(&x) && (self.edges[1]..=self.edges[3]).contains(&y)
    }

    fn centre(&self) -> [f32; 2] {
        [self.edges[0].midpoint(self.edges[2]), self.edges[1].midpoint(self.edges[3])]
    }

    fn covers(&self, other: &Self) -> bool {
        let is_opaque = matches!(self.fill, Some(Fill::Plain(colour)) if colour.opacity() >= 1.0);
        let is_box =
            self.element.at("spPr/prstGeom").is_some_and(|own| own.is("prst", "rect") || own.is("prst", "roundRect"));
        let [left, top, right, bottom] = other.edges;
        is_opaque && is_box && self.holds([left, top]) && self.holds([right, bottom])
    }
}

struct Canvas<'a> {
    theme: Theme,
    size: [f32; 2],
    layout: &'a Element<'a>,
    master: &'a Element<'a>,
    /// In the order of painting.
    shapes: Vec<Shape<'a>>,
}

impl<'a> Canvas<'a> {
    /// `frame` takes the group's coordinates to the slide's: an offset and a factor, for each axis.
    fn gather(&mut self, group: &'a Element<'a>, frame: [f32; 4], is_of_slide: bool) {
        for element in group.children() {
            let about = element.children().find(|own| own.name.starts_with("nv"));
            let placeholder = about.and_then(|own| own.at("nvPr/ph"));
            let is_hidden = about.and_then(|own| own.at("cNvPr")?.flag("hidden")) == Some(true);
            // A layout's placeholder only prompts for text.
            if is_hidden || (placeholder.is_some() && !is_of_slide) {
                continue;
            }
            let bases = placeholder.map(|own| self.bases(own)).unwrap_or_default();
            let own_and_bases = || [element].into_iter().chain(bases.iter().copied());
            let transform =
                own_and_bases().find_map(|own| own.at("spPr/xfrm").or(own.at("xfrm")).or(own.at("grpSpPr/xfrm")));
            let pair = |name, axes: [&str; 2]| {
                axes.map(|axis| transform.and_then(|own| own.at(name)?.number::<f32>(axis)).unwrap_or(0.0))
            };
            let ([x, y], [width, height]) = (pair("off", ["x", "y"]), pair("ext", ["cx", "cy"]));
            let (left, top) = (frame[0] + x * frame[2], frame[1] + y * frame[3]);
            match element.name {
                "AlternateContent" | "Choice" => self.gather(element, frame, is_of_slide),
                "grpSp" => {
                    let (origin, extent) = (pair("chOff", ["x", "y"]), pair("chExt", ["cx", "cy"]));
                    let scale = |size: f32, inner: f32| if inner > 0.0 { size / inner } else { 1.0 };
                    let factors = [frame[2] * scale(width, extent[0]), frame[3] * scale(height, extent[1])];
                    let inner = [left - origin[0] * factors[0], top - origin[1] * factors[1], factors[0], factors[1]];
                    self.gather(element, inner, is_of_slide);
                }
                "sp" | "pic" | "graphicFrame" => {
                    let fill = if element.name == "pic" {
                        Some(Fill::Varied)
                    } else {
                        own_and_bases().find_map(|own| self.theme.fill_of(own))
                    };
                    let edges = [left, top, left + width * frame[2], top + height * frame[3]];
                    self.shapes.push(Shape { element, bases, edges, fill });
                }
                _ => {}
            }
        }
    }

    /// A layout's placeholder goes by its index, and a master's by its type.
    fn bases(&self, placeholder: &Element) -> Vec<&'a Element<'a>> {
        let kind = |own: &Element| match own.get("type").as_deref() {
            Some("title" | "ctrTitle") => "title".to_owned(),
            None | Some("subTitle" | "obj") => "body".to_owned(),
            Some(other) => other.to_owned(),
        };
        let find = |root: &'a Element<'a>, is_same: &dyn Fn(&Element) -> bool| {
            root.at("cSld/spTree")?.all("sp").find(|shape| shape.at("nvSpPr/nvPr/ph").is_some_and(is_same))
        };
        let in_layout = find(self.layout, &|own| own.get("idx") == placeholder.get("idx"));
        in_layout.into_iter().chain(find(self.master, &|own| kind(own) == kind(placeholder))).collect()
    }

    fn write(&self, background: Ink) -> Parsed {
        let mut order: Vec<_> =
            (0..self.shapes.len()).filter(|&index| self.shapes[index].element.find("t").is_some()).collect();
        order.sort_by(|&one, &other| self.shapes[one].edges[1].total_cmp(&self.shapes[other].edges[1]));
        // Shapes are side by side if each reaches the other's middle, as a caption and its value do.
        let are_level = |&one: &usize, &other: &usize| {
            let reaches = |one: &Shape, other: &Shape| (one.edges[1]..=one.edges[3]).contains(&other.centre()[1]);
            let (one, other) = (&self.shapes[one], &self.shapes[other]);
            reaches(one, other) && reaches(other, one) && one.element.name == "sp" && other.element.name == "sp"
        };
        let mut flow = Flow::default();
        for row in order.chunk_by_mut(are_level) {
            row.sort_by(|&one, &other| self.shapes[one].edges[0].total_cmp(&self.shapes[other].edges[0]));
            flow.start_boxes();
            for &index in &*row {
                flow.start_cell();
                self.shape(&self.shapes[index], self.ink_at(index, background), &mut flow);
                flow.end_cell();
            }
            flow.end_row();
        }
        flow.finish()
    }

    /// The ink of a shape's text, on what was painted before it and under what is painted after it.
    fn ink_at(&self, index: usize, mut ink: Ink) -> Ink {
        let shape = &self.shapes[index];
        let below = &self.shapes[index.saturating_sub(MAX_NEIGHBOURS)..=index];
        below
            .iter()
            .filter(|own| own.holds(shape.centre()))
            .filter_map(|own| own.fill)
            .for_each(|fill| fill.paint(&mut ink));
        let [left, top, right, bottom] = shape.edges;
        let is_outside = right < 0.0 || bottom < 0.0 || left > self.size[0] || top > self.size[1];
        let is_covered = self.shapes[index + 1..].iter().take(MAX_NEIGHBOURS).any(|above| above.covers(shape));
        Ink { is_hidden: is_outside || is_covered, ..ink }
    }

    fn shape(&self, shape: &Shape, mut ink: Ink, flow: &mut Flow) {
        if let Some(table) = shape.element.find("tbl") {
            return self.table(table, ink, flow);
        }
        ink.colour = shape.element.at("style/fontRef").and_then(|own| self.theme.colour_in(own));
        let lists = shape.bases.iter().rev().chain([&shape.element]).filter_map(|own| own.at("txBody/lstStyle"));
        self.paragraphs(shape.element, &lists.collect::<Vec<_>>(), ink, flow);
    }

    /// `lists` give each level of paragraph its look, the weakest first.
    fn paragraphs(&self, holder: &Element, lists: &[&Element], ink: Ink, flow: &mut Flow) {
        for paragraph in holder.at("txBody").into_iter().flat_map(|body| body.all("p")) {
            let level = paragraph.at("pPr").and_then(|own| own.number::<u8>("lvl")).unwrap_or(0);
            let path = format!("lvl{}pPr/defRPr", level.saturating_add(1));
            for run in paragraph.children() {
                let mut ink = ink;
                for properties in lists.iter().filter_map(|list| list.at(&path)).chain(run.at("rPr")) {
                    self.theme.apply_run(properties, &mut ink);
                }
                if run.name == "br" {
                    flow.new_line();
                }
                // A private character is drawn in the run's font for symbols.
                let text = run.at("t").map(Element::text).unwrap_or_default();
                if text.starts_with(|c| ('\u{f020}'..='\u{f0ff}').contains(&c))
                    && let Some(name) = run.at("rPr/sym").and_then(|own| own.get("typeface"))
                {
                    ink.font = super::symbols::Font::named(&name);
                }
                flow.add_tabbed_run(&text, &ink);
            }
            flow.new_line();
        }
    }

    fn table(&self, table: &Element, ink: Ink, flow: &mut Flow) {
        let has_style = table.at("tblPr/tableStyleId").is_some();
        flow.start_table();
        for row in table.all("tr") {
            flow.start_row();
            for cell in row.all("tc").filter(|cell| ["hMerge", "vMerge"].iter().all(|own| cell.flag(own) != Some(true)))
            {
                let mut ink = ink;
                // PowerPoint's own table styles are not in the file.
                let fill =
                    cell.at("tcPr").and_then(|own| self.theme.fill_in(own)).or(has_style.then_some(Fill::Varied));
                fill.inspect(|fill| fill.paint(&mut ink));
                flow.start_cell();
                self.paragraphs(cell, &[], ink, flow);
                flow.span_cell(cell.number("gridSpan").unwrap_or(1), cell.number("rowSpan").unwrap_or(1));
                flow.end_cell();
            }
            flow.end_row();
        }
        flow.end_table();
    }
}
