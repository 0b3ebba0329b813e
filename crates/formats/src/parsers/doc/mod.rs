//! Word 97 to 2003. `office_oxide` reads the file, without hidden and deleted text, and the rest is tested here.

mod styles;

use std::io::Cursor;

use office_oxide::doc::DocError;
use office_oxide::ir::{Element, InlineContent, Table, VerticalAlign};
use office_oxide::{Document, DocumentFormat, OfficeError};

use self::styles::Styles;
use super::archive::damaged;
use super::compound::{Compound, stream};
use super::flow::{Break, Flow};
use super::ink::{Colour, Ink};
use super::package::add_picture;
use super::symbols::check_box;
use super::{Job, Member, Pages, Parsed};
use crate::Unreadable;

/// The characters that `office_oxide` gives for the boxes of Wingdings.
const EMPTY_BOXES: [char; 5] = ['🞎', '🞏', '🞐', '❑', '❒'];
const TICKED_BOXES: [char; 4] = ['🗹', '🗷', '🗵', '⮽'];

pub(super) fn parse(bytes: &[u8], file: &mut Compound, job: &mut Job) -> Result<Parsed, Unreadable> {
    let document =
        Document::from_reader(Cursor::new(bytes.to_vec()), DocumentFormat::Doc).map_err(|error| match error {
            OfficeError::Doc(DocError::Encrypted) => {
                Unreadable::encrypted("the file is encrypted; save it without a password")
            }
            OfficeError::Doc(DocError::UnsupportedVersion(version)) => {
                Unreadable::unsupported(format!("unsupported format ({version}); save it as DOCX"))
            }
            error => damaged(error),
        })?;
    if let Some(loss) = document.damage().into_iter().find(|damage| damage.is_loss()) {
        return Err(damaged(loss.detail));
    }
    let main = stream(file, "WordDocument", job)?.unwrap_or_default();
    let table = stream(file, styles::table_stream(&main), job)?.unwrap_or_default();
    let styles = Styles::read(&main, &table);
    let mut doubt = styles.hiding_characters(&main).map(|name| format!("the style {name} hides or strikes text"));
    let sections = document.to_ir().sections;
    let mut story = |elements: &[Element]| {
        let mut writer = Writer { styles: &styles, flow: Flow::default(), is_in_cell: false, has_pale_figure: false };
        writer.write(elements, Ink::default());
        if writer.has_pale_figure {
            doubt = Some("a table has a figure in white".into());
        }
        writer.flow.finish()
    };
    let headers = sections.iter().flat_map(|own| [&own.first_page_header, &own.header, &own.even_page_header]);
    let footers = sections.iter().flat_map(|own| [&own.first_page_footer, &own.footer, &own.even_page_footer]);
    let mut stories: Vec<_> = headers.flatten().map(|own| story(&own.content)).collect();
    let bodies: Vec<_> = sections.iter().map(|section| story(&section.elements)).collect();
    let has_text = bodies.iter().any(|body| !body.text.is_empty());
    stories.extend(bodies.into_iter().chain(footers.flatten().map(|own| story(&own.content))));
    let mut whole = Pages::of_stories(stories, job.limits())?;
    // A file with no text is a pasted scan.
    if let (false, Some(file)) = (has_text, document.as_doc()) {
        for (picture, number) in file.images().iter().zip(1..) {
            add_picture(&mut whole, &format!("picture {number}"), picture.data.clone(), job)?;
        }
    }
    let mut parsed = whole.without_pages();
    if let Some(doubt) = doubt {
        let fault =
            Unreadable::unsupported(format!("{doubt}, and a DOC file does not tell what shows; save it as DOCX"));
        parsed.notes.push(fault.message.clone());
        parsed.members.push(Member { range: 0..parsed.text.len(), fault: Some(fault), ..Member::default() });
    }
    Ok(parsed)
}

struct Writer<'a> {
    styles: &'a Styles<'a>,
    flow: Flow,
    is_in_cell: bool,
    /// A cell has a figure that is seen only if the cell is shaded.
    has_pale_figure: bool,
}

impl Writer<'_> {
    fn write(&mut self, elements: &[Element], ink: Ink) {
        for element in elements {
            match element {
                Element::Paragraph(own) => {
                    self.paragraph(&own.content, self.styles.in_paragraph(own.style.as_deref(), ink))
                }
                Element::Heading(own) => {
                    let style = format!("heading {}", own.level);
                    self.paragraph(&own.content, self.styles.in_paragraph(Some(&style), ink));
                }
                Element::Table(own) => self.table(own, ink),
                Element::List(list) => {
                    let mut waiting: Vec<_> = list.items.iter().rev().collect();
                    while let Some(item) = waiting.pop() {
                        self.write(&item.content, ink);
                        waiting.extend(item.nested.iter().flat_map(|inner| inner.items.iter().rev()));
                    }
                }
                Element::TextBox(own) => {
                    self.flow.add_break(Break::Paragraph);
                    // The box's fill is not read.
                    self.write(&own.content, Ink { ground: None, ..ink });
                    self.flow.add_break(Break::Paragraph);
                }
                // Only a comment has an author.
                Element::Footnote(note) | Element::Endnote(note) if note.author.is_none() => {
                    self.flow.add_break(Break::Paragraph);
                    self.write(&note.content, ink);
                }
                _ => {}
            }
        }
    }

    fn paragraph(&mut self, content: &[InlineContent], of_style: Ink) {
        for inline in content {
            if matches!(inline, InlineContent::LineBreak) {
                self.flow.new_line();
            }
            let InlineContent::Text(span) = inline else { continue };
            let mut ink = Ink {
                colour: span.color.map(Colour::rgb).or(of_style.colour),
                points: span.font_size_half_pt.map_or(of_style.points, |halves| halves as f32 / 2.0),
                is_struck: span.strikethrough || of_style.is_struck,
                is_raised: span.vertical_align == Some(VerticalAlign::Superscript),
                ..of_style
            };
            span.highlight.inspect(|fill| ink.fill(Colour::rgb(*fill)));
            // A cell's shading is not read either, and white headings on a dark row are common.
            let on_any_ground = Ink { ground: None, ..ink };
            if self.is_in_cell && !ink.is_seen() && on_any_ground.is_seen() {
                self.has_pale_figure |= span.text.contains(char::is_numeric);
                ink = on_any_ground;
            }
            let text = span.text.replace(EMPTY_BOXES, check_box(false)).replace(TICKED_BOXES, check_box(true));
            self.flow.add_tabbed_run(&text, &ink);
        }
        self.flow.new_line();
    }

    fn table(&mut self, table: &Table, ink: Ink) {
        let was_in_cell = std::mem::replace(&mut self.is_in_cell, true);
        self.flow.start_table();
        for row in &table.rows {
            self.flow.start_row();
            for cell in &row.cells {
                self.flow.start_cell();
                self.write(&cell.content, ink);
                self.flow.span_cell(cell.col_span as usize, cell.row_span.max(1) as usize);
                self.flow.end_cell();
            }
            self.flow.end_row();
        }
        self.flow.end_table();
        self.flow.add_break(Break::Paragraph);
        self.is_in_cell = was_in_cell;
    }
}
