//! XLSX. `calamine` gives the values; what decides whether they are seen, and whether they are true, is read here.

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::super::archive::{Archive, damaged};
use super::super::ink::Ink;
use super::super::package::{Links, Theme, part};
use super::super::symbols::check_box;
use super::super::xml::{self, Element};
use super::super::{Job, Limits, Parsed};
use super::formulas::{self, Values};
use super::looks::Looks;
use super::typed::Formatter;
use super::{Area, Book, Position, Sheet, position};
use crate::Unreadable;
use crate::structure::Reason;

const WORKBOOK: &str = "xl/workbook.xml";
/// A row of at most this many points, or a column of this many characters, shows nothing.
const SLIVER_POINTS: f32 = 2.0;
const SLIVER_CHARACTERS: f32 = 0.3;

/// The runs of a cell, each with its own font, or with `None` for the cell's.
type Runs = Vec<(String, Option<Ink>)>;

pub(crate) fn parse(bytes: &[u8], archive: &mut Archive, job: &mut Job) -> Result<Parsed, Unreadable> {
    // Each part that `calamine` opens is unpacked here first, since it knows nothing of the limit.
    let limits = *job.limits();
    let links = Links::of(archive, WORKBOOK, job)?;
    let theme = Theme::read(archive, "xl/theme/theme1.xml", job)?;
    let looks = Looks::new(&xml::parse(&part(archive, "xl/styles.xml", job)?, &limits)?, theme);
    let mut strings = Vec::new();
    xml::parse_without(&part(archive, "xl/sharedStrings.xml", job)?, "si", &limits, |string| {
        strings.push(runs(string, &looks));
        Ok(())
    })?;
    let workbook_xml = part(archive, WORKBOOK, job)?;
    let root = xml::parse(&workbook_xml, &limits)?;
    let is_stale = root.at("calcPr").is_some_and(|own| {
        own.flag("fullCalcOnLoad") == Some(true)
            || own.flag("calcCompleted") == Some(false)
            || own.flag("calcOnSave") == Some(false)
    });

    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let formatter = Formatter::new(workbook.has_1904_epoch());
    let mut book = Book::default();
    for about in workbook.sheets_metadata().to_vec() {
        if about.visible != SheetVisible::Visible || about.typ != SheetType::WorkSheet {
            book.pass_over(
                &about.name,
                if about.typ == SheetType::WorkSheet { Reason::Hidden } else { Reason::Picture },
            );
            continue;
        }
        let entry = root.descendants().find(|own| own.name == "sheet" && own.is("name", &about.name));
        let name = entry.and_then(|entry| links.target(entry)).ok_or_else(|| damaged("a sheet has no part"))?;
        let mut survey = Survey::new(&looks, &strings, is_stale);
        survey.read(&part(archive, name, job)?, &limits)?;
        let Survey { mut sheet, mut runs, .. } = survey;
        let own_links = Links::of(archive, name, job)?;
        for table in own_links.of_type("table") {
            // A table's style fills its header row.
            let area = xml::parse(&part(archive, table, job)?, &limits)?.get("ref").and_then(|own| Area::named(&own));
            sheet.repainted.extend(area.map(|area| Area { last: (area.first.0, area.last.1), ..area }));
        }

        let mut cells = workbook.worksheet_cells_reader(&about.name).map_err(damaged)?;
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (at, look) = (cell.get_position(), looks.of(style));
            let mut ink = look.ink;
            let (shown, exact) = match cell.get_value() {
                DataRef::Bool(is_ticked) if look.is_check_box => (check_box(*is_ticked).into(), None),
                value => formatter.show(value, &look.format, &mut ink),
            };
            let on_cell =
                |(text, own): (String, Option<Ink>)| (text, own.map_or(ink, |own| Ink { ground: ink.ground, ..own }));
            match runs.remove(&at) {
                Some(runs) if !shown.is_empty() => {
                    sheet.put(at, &runs.into_iter().map(on_cell).collect::<Vec<_>>(), None, &limits)?
                }
                _ => sheet.put(at, &[(shown, ink)], exact, &limits)?,
            }
        }
        for drawing in own_links.of_type("vmlDrawing") {
            // Excel writes HTML's line breaks into this XML.
            add_controls(&xml::parse(&part(archive, drawing, job)?.replace("<br>", " "), &limits)?, &mut sheet);
        }
        for drawing in own_links.of_type("drawing") {
            add_text_boxes(&xml::parse(&part(archive, drawing, job)?, &limits)?, &looks.theme, &mut sheet);
        }
        book.add(&about.name, sheet, &limits)?;
    }
    Ok(book.finish())
}

/// Empty for a string that is all in its cell's font.
fn runs(string: &Element, looks: &Looks) -> Runs {
    let run = |run: &Element| {
        let ink = run.at("rPr").map(|font| {
            let mut ink = Ink::default();
            looks.apply_font(font, &mut ink);
            ink
        });
        (run.at("t").map(Element::text).unwrap_or_default().replace("_x000D_", ""), ink)
    };
    string.all("r").map(run).collect()
}

/// What `calamine` does not tell of a sheet.
struct Survey<'a> {
    looks: &'a Looks,
    strings: &'a [Runs],
    /// The workbook asks to be calculated anew.
    is_stale: bool,
    sheet: Sheet,
    runs: HashMap<Position, Runs>,
    values: Values,
    formulas: Vec<(Position, String, f64)>,
    /// The row after the last one.
    next_row: u32,
}

impl<'a> Survey<'a> {
    fn new(looks: &'a Looks, strings: &'a [Runs], is_stale: bool) -> Self {
        let (sheet, runs, values, formulas) = Default::default();
        Self { looks, strings, is_stale, sheet, runs, values, formulas, next_row: 0 }
    }

    fn read(&mut self, xml: &str, limits: &Limits) -> Result<(), Unreadable> {
        let root = xml::parse_without(xml, "row", limits, |row| {
            self.row(row);
            Ok(())
        })?;
        let areas = |names: &str| names.split(' ').filter_map(Area::named).collect::<Vec<_>>();
        let everywhere = Area { first: (0, 0), last: (u32::MAX, u32::MAX) };
        for element in root.descendants() {
            match element.name {
                "col" if is_hidden(element, "width", SLIVER_CHARACTERS) => {
                    let [first, last] = ["min", "max"].map(|end| element.number::<u32>(end)?.checked_sub(1));
                    self.sheet.hidden_columns.extend(first.zip(last).map(|(first, last)| first..=last));
                }
                "mergeCell" => self.sheet.merged.extend(areas(&element.get("ref").unwrap_or_default())),
                "conditionalFormatting" => {
                    self.sheet.repainted.extend(areas(&element.get("sqref").unwrap_or_default()))
                }
                "picture" => self.sheet.repainted.push(everywhere),
                _ => {}
            }
        }
        let untrue =
            self.formulas.iter().filter(|(_, formula, saved)| !formulas::is_true(formula, *saved, &self.values));
        self.sheet.unsaved.extend(untrue.map(|(at, ..)| *at));
        Ok(())
    }

    fn row(&mut self, row: &Element) {
        let index = row.number::<u32>("r").and_then(|number| number.checked_sub(1)).unwrap_or(self.next_row);
        self.next_row = index.saturating_add(1);
        if is_hidden(row, "ht", SLIVER_POINTS) {
            self.sheet.hidden_rows.insert(index);
        }
        let mut next_column = 0;
        for cell in row.all("c") {
            let at = cell.get("r").and_then(|name| position(&name)).unwrap_or((index, next_column));
            next_column = at.1 + 1;
            let (kind, saved) = (cell.get("t").unwrap_or("n".into()), cell.at("v").map(Element::text));
            let own_runs = match (&*kind, &saved) {
                ("s", Some(index)) => index.parse().ok().and_then(|index: usize| self.strings.get(index)).cloned(),
                _ => cell.at("is").map(|string| runs(string, self.looks)),
            };
            self.runs.extend(own_runs.filter(|runs| !runs.is_empty()).map(|runs| (at, runs)));

            let number = if kind == "n" { saved.as_ref().and_then(|saved| saved.trim().parse().ok()) } else { None };
            if self.is_stale && (saved.is_some() || kind != "n") {
                self.values.insert(at, number);
            }
            match (cell.at("f"), number) {
                (Some(formula), Some(saved)) if self.is_stale => self.formulas.push((at, formula.text(), saved)),
                // A formula may give empty text, and its cell then says that it is text.
                (Some(_), None) if kind == "n" || (saved.is_none() && cell.at("is").is_none() && kind != "str") => {
                    self.sheet.unsaved.insert(at);
                }
                _ => {}
            }
        }
    }
}

fn is_hidden(element: &Element, size: &str, sliver: f32) -> bool {
    element.flag("hidden") == Some(true) || element.number::<f32>(size).is_some_and(|size| size <= sliver)
}

/// The check boxes and option buttons of a form, each with its label.
fn add_controls(drawing: &Element, sheet: &mut Sheet) {
    for shape in drawing.all("shape") {
        let Some(data) = shape.at("ClientData") else { continue };
        let is_hidden = shape.get("style").is_some_and(|style| style.contains("visibility:hidden"));
        if is_hidden || !(data.is("ObjectType", "Checkbox") || data.is("ObjectType", "Radio")) {
            continue;
        }
        let anchor = data.at("Anchor").map(Element::text).unwrap_or_default();
        let anchor: Vec<u32> = anchor.split(',').filter_map(|number| number.trim().parse().ok()).collect();
        let [column, _, top, _, _, _, bottom, _] = anchor[..] else { continue };
        let is_ticked = data.at("Checked").is_some_and(|own| own.text().trim() == "1");
        let label: String = shape.at("textbox").iter().flat_map(|own| own.descendants()).map(Element::text).collect();
        // A control often reaches a little into the rows above and below its own.
        sheet.on_top.push(((top.midpoint(bottom), column), format!("{} {label}", check_box(is_ticked))));
    }
}

fn add_text_boxes(drawing: &Element, theme: &Theme, sheet: &mut Sheet) {
    for anchor in drawing.children() {
        let [row, column] = ["from/row", "from/col"].map(|path| anchor.at(path)?.text().parse::<u32>().ok());
        let Some(at) = row.zip(column) else { continue };
        let mut text = String::new();
        for shape in anchor.descendants().filter(|own| own.name == "sp") {
            let is_hidden = shape.at("nvSpPr/cNvPr").is_some_and(|own| own.flag("hidden") == Some(true));
            // A clear box lies on cells or pictures of any colour.
            let mut ground = Ink { is_hidden, ground: None, ..Ink::default() };
            theme.fill_of(shape).inspect(|fill| fill.paint(&mut ground));
            for element in shape.descendants() {
                let mut ink = ground;
                element.at("rPr").inspect(|own| theme.apply_run(own, &mut ink));
                match element.at("t") {
                    Some(run) => text.push_str(&sheet.omissions.read(&run.text(), &ink)),
                    None if ["p", "br"].contains(&element.name) => text.push(' '),
                    None => {}
                }
            }
        }
        sheet.on_top.push((at, text));
    }
}
