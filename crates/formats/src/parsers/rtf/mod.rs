//! Rich Text Format: a file of its own, or the body of an Outlook message.

mod events;
mod story;
mod wrapped_html;

use self::events::Event;
use self::story::{CellFormat, Place, Story};
pub(super) use self::wrapped_html::wrapped_html;
use super::flow::Break;
use super::ink::{Colour, Ink};
use super::package::add_picture;
use super::symbols::{Font, check_box};
use super::{Job, Pages, Parsed};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

/// Groups that are not on the page, and do not say so with `\*`. `nonshppict`, `shprslt` and `nonesttables` are copies
/// for older readers.
const UNSEEN: &str = "fonttbl stylesheet info listtable listoverridetable revtbl nonshppict shprslt nonesttables sp xe tc \
    txe annotation atnid atnauthor ftnsep ftnsepc aftnsep aftnsepc template";
/// Groups that do say so, and are on the page even so.
const SEEN: &str = "shpinst shppict fldinst formfield ffl nesttableprops footnote";
/// The `\ffres` of a check box that has its default state.
const AS_BY_DEFAULT: i32 = 25;

pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let mut reader = Reader { stories: vec![Story::default()], ..Reader::default() };
    let start = bytes.iter().position(|&byte| byte == b'{').unwrap_or(0);
    events::read(&bytes[start..], job.limits(), |event| reader.event(event))?;
    let mut stories: Vec<_> = reader.stories.into_iter().map(Story::finish).collect();
    let has_text = !stories[0].1.text.is_empty();
    stories.sort_by_key(|(place, _)| *place);
    let mut whole = Pages::of_stories(stories.into_iter().map(|(_, story)| story), job.limits())?;
    // A file with no text is a pasted scan.
    if !has_text {
        for (picture, number) in reader.pictures.into_iter().zip(1..) {
            add_picture(&mut whole, &format!("picture {number}"), picture, job)?;
        }
    }
    (1..=reader.objects)
        .for_each(|number| whole.parsed.pass_over(PassedOver::new(format!("object {number}"), Reason::Embedded)));
    Ok(whole.without_pages())
}

/// What a group's text is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Content {
    #[default]
    Text,
    Unseen,
    Colours,
    Picture,
    Instruction,
    Choice,
}

#[derive(Clone, Copy, Default)]
struct Group {
    content: Content,
    story: usize,
    /// Its ground is left to `shading` and `highlight`.
    ink: Ink,
    shading: Option<Colour>,
    highlight: Option<Colour>,
    is_deleted: bool,
    is_in_table: bool,
    /// `\*` opened it, so that it is skipped unless its first word is known.
    is_optional: bool,
}

/// A field, such as a form's check box, while its definition is read.
#[derive(Default)]
struct Field {
    instruction: String,
    result: Option<i32>,
    default: i32,
    choices: Vec<String>,
}

#[derive(Default)]
struct Reader {
    group: Group,
    outer: Vec<Group>,
    stories: Vec<Story>,
    /// `None` is the automatic colour.
    colours: Vec<Option<Colour>>,
    next_colour: Option<[u8; 3]>,
    field: Field,
    /// The field was written from its definition, so its saved result is not.
    is_field_written: bool,
    has_title_page: bool,
    has_facing_pages: bool,
    pictures: Vec<Vec<u8>>,
    objects: usize,
}

impl Reader {
    fn event(&mut self, event: Event) {
        match (event, self.group.content) {
            (Event::Open, _) => self.outer.push(self.group),
            (Event::Close, content) => {
                self.group = self.outer.pop().unwrap_or_default();
                if content == Content::Instruction && self.group.content == Content::Text {
                    self.write_field();
                }
            }
            (_, Content::Unseen) => {}
            (Event::Word(name, number), _) => self.word(name, number),
            (Event::Text(text, font), Content::Text) => self.write(text, font),
            (Event::Text(text, _), Content::Colours) => {
                self.colours.extend(text.matches(';').map(|_| self.next_colour.take().map(Colour::rgb)));
            }
            (Event::Text(text, _), Content::Instruction) => self.field.instruction.push_str(text),
            (Event::Text(text, _), Content::Choice) => {
                self.field.choices.last_mut().into_iter().for_each(|own| own.push_str(text))
            }
            (Event::Text(digits, _), Content::Picture) => {
                let digits: Vec<u32> = digits.chars().filter_map(|digit| digit.to_digit(16)).collect();
                let bytes = digits.chunks_exact(2).map(|pair| (16 * pair[0] + pair[1]) as u8);
                self.pictures.last_mut().into_iter().for_each(|picture| picture.extend(bytes.clone()));
            }
            (Event::Binary(bytes), Content::Picture) => {
                self.pictures.last_mut().into_iter().for_each(|own| own.extend(bytes))
            }
            (Event::Binary(_), _) => {}
        }
    }

    /// The story that text now goes to, inside a cell or outside any table.
    fn story(&mut self) -> &mut Story {
        let story = &mut self.stories[self.group.story];
        // Simple writers leave `\intbl` out.
        if self.group.is_in_table || story.column.is_some() {
            story.enter_cell()
        } else {
            story.leave_table()
        }
        story
    }

    fn write(&mut self, text: &str, font: Font) {
        let Group { mut ink, shading, highlight, is_deleted, .. } = self.group;
        if is_deleted
            || (text.trim().is_empty() && self.stories[self.group.story].column.is_none() && !text.contains('\t'))
        {
            return self.stories[self.group.story].flow.add_break(if is_deleted { Break::None } else { Break::Space });
        }
        let story = self.story();
        let cell = story.column.and_then(|column| story.cells.get(column)?.fill);
        [cell, shading, highlight].into_iter().flatten().for_each(|fill| ink.fill(fill));
        story.flow.add_tabbed_run(text, &Ink { font, ..ink });
    }

    fn write_field(&mut self) {
        let Field { instruction, result, default, choices } = std::mem::take(&mut self.field);
        let state = result.filter(|&state| state != AS_BY_DEFAULT).unwrap_or(default);
        let mut words = instruction.split_whitespace();
        let (text, font) = match words.next() {
            Some("FORMCHECKBOX") => (format!("{} ", check_box(state == 1)), Font::Text),
            Some("FORMDROPDOWN") => (choices.into_iter().nth(state as usize).unwrap_or_default(), Font::Text),
            Some("SYMBOL") => {
                let font = Font::named(instruction.split('"').nth(1).unwrap_or_default());
                let code = words.next().and_then(|code| code.parse::<u32>().ok());
                let code = code.map(|code| if font == Font::Text || code > 0xff { code } else { code + 0xf000 });
                (code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER).into(), font)
            }
            _ => return,
        };
        self.is_field_written = !text.is_empty();
        self.write(&text, font);
    }

    fn word(&mut self, name: &str, number: Option<i32>) {
        let is_among = |names: &str| names.split_whitespace().any(|own| own == name);
        let is_unknown = std::mem::take(&mut self.group.is_optional) && !is_among(SEEN);
        if is_unknown || is_among(UNSEEN) {
            self.group.content = Content::Unseen;
            return;
        }
        let (value, is_on) = (number.unwrap_or(0), number != Some(0));
        let colour = self.colours.get(value as usize).copied().flatten();
        let (story, group) = (&mut self.stories[self.group.story], &mut self.group);
        match name {
            "*" => group.is_optional = true,
            "colortbl" => group.content = Content::Colours,
            "red" => self.next_colour.get_or_insert_default()[0] = value as u8,
            "green" => self.next_colour.get_or_insert_default()[1] = value as u8,
            "blue" => self.next_colour.get_or_insert_default()[2] = value as u8,

            "plain" => {
                group.ink = Ink { ground: group.ink.ground, ..Ink::default() };
                (group.highlight, group.is_deleted) = (None, false);
            }
            "pard" => (group.shading, group.is_in_table) = (None, false),
            "v" => group.ink.is_hidden = is_on,
            "strike" | "striked" => group.ink.is_struck = is_on,
            "deleted" => group.is_deleted = is_on,
            "super" | "up" => group.ink.is_raised = is_on,
            "nosupersub" | "sub" => group.ink.is_raised = false,
            "fs" if value > 0 => group.ink.points = value as f32 / 2.0,
            "cf" => group.ink.colour = colour,
            "cb" | "chcbpat" => group.highlight = colour,
            "highlight" => group.highlight = if is_on { colour } else { None },
            "cbpat" => group.shading = colour,

            "trowd" => {
                (story.cells, story.next_cell, group.is_in_table) =
                    (Vec::new(), CellFormat::default(), story.column.is_none() || group.is_in_table)
            }
            "intbl" => group.is_in_table = true,
            "clcbpat" => story.next_cell.fill = colour,
            "clvmrg" => story.next_cell.continues_above = true,
            "cellx" => story.cells.push(CellFormat { right_edge: value, ..std::mem::take(&mut story.next_cell) }),
            "cell" => story.end_cell(),
            "row" => {
                story.end_row();
                group.is_in_table = false;
            }
            // The definition of an inner table must not replace that of the row around it.
            "nesttableprops" => {
                story.flow.new_line();
                group.content = Content::Unseen;
            }
            "par" | "line" | "sect" | "page" if group.content == Content::Text && !group.is_deleted => {
                self.story().flow.new_line()
            }
            "tab" | "nestcell" if group.content == Content::Text => self.story().flow.add_break(Break::Tab),

            "field" => self.is_field_written = false,
            "fldinst" => group.content = Content::Instruction,
            "fldrslt" if self.is_field_written => group.content = Content::Unseen,
            "ffres" => self.field.result = number,
            "ffdefres" => self.field.default = value,
            "ffl" => {
                self.field.choices.push(String::new());
                group.content = Content::Choice;
            }
            "pict" => {
                self.pictures.push(Vec::new());
                group.content = Content::Picture;
            }
            "object" => self.objects += 1,

            "titlepg" => self.has_title_page = true,
            "facingp" => self.has_facing_pages = true,
            "headerf" | "footerf" if !self.has_title_page => group.content = Content::Unseen,
            "headerl" | "footerl" if !self.has_facing_pages => group.content = Content::Unseen,
            "header" | "headerf" | "headerl" | "headerr" => self.start_story(Place::Header),
            "footer" | "footerf" | "footerl" | "footerr" => self.start_story(Place::Footer),
            "footnote" => self.start_story(Place::Apart),
            "shptxt" => {
                self.start_story(Place::Apart);
                // The shape's fill is not read.
                self.group.ink.ground = None;
            }
            _ => {}
        }
    }

    fn start_story(&mut self, place: Place) {
        self.group = Group { story: self.stories.len(), ..Group::default() };
        self.stories.push(Story { place, ..Story::default() });
    }
}
