//! Paragraphs and tables to text, for every format that has no fixed layout: a row on one line, a tab between cells.

use std::mem;

use rightshape_page::grids::Markup;

use super::ink::{Ink, Omissions, is_invisible};
use super::tables::Tables;
use super::{Parsed, is_value, mark_before_cents, names_two_sides};

const MAX_SPAN: usize = 64;
/// The height of a line of usual text.
const LINE_POINTS: f32 = 13.0;

#[derive(Default)]
pub(super) struct Flow {
    text: String,
    /// The strongest break since the last character. It is written only if more text follows.
    pending: Break,
    rows: Vec<OpenRow>,
    /// The text around each open cell.
    outer: Vec<(String, Break)>,
    /// In a table of debits and credits: for each column, how many more rows a cell above still fills.
    sides: Option<Vec<usize>>,
    /// The columns and rows that the open cell spans. With no rows, it goes on with the cell above.
    span: Option<(usize, usize)>,
    tables: Tables,
    /// How much further down a picture or a shape reaches behind the text, in points.
    pub backdrop: f32,
    pub omissions: Omissions,
}

struct OpenRow {
    cells: Vec<String>,
    /// Otherwise it only sets boxes side by side.
    is_of_table: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Break {
    #[default]
    None,
    Space,
    Tab,
    Line,
    Paragraph,
}

impl Flow {
    pub fn add_break(&mut self, strength: Break) {
        self.pending = self.pending.max(strength);
    }

    /// A break that the author typed: two in a row leave a blank line.
    pub fn new_line(&mut self) {
        if self.rows.is_empty() {
            self.backdrop -= LINE_POINTS;
        }
        self.add_break(if self.pending >= Break::Line { Break::Paragraph } else { Break::Line });
    }

    /// Adds text with its runs of whitespace collapsed, and without invisible characters.
    pub fn add(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                _ if is_invisible(character) => {}
                _ if character.is_whitespace() => self.add_break(Break::Space),
                _ if character.is_control() => {}
                _ => self.write(character.encode_utf8(&mut [0; 4])),
            }
        }
    }

    /// Adds what is seen of a run.
    pub fn add_run(&mut self, text: &str, ink: &Ink) {
        let ground = if self.backdrop > 0.0 && ink.ground == Ink::default().ground { None } else { ink.ground };
        let text = self.omissions.read(text, &Ink { ground, ..*ink });
        // Raised digits must not become more digits of the number before: they are its cents, a power or a footnote's mark.
        let is_digit = |character: char| character.is_ascii_digit();
        if ink.is_raised && self.pending == Break::None && self.text.ends_with(is_digit) && text.starts_with(is_digit) {
            self.text.push_str(mark_before_cents(&self.text, &text).unwrap_or("^"));
        }
        self.add(&text);
    }

    /// Adds a run of a format that writes its tabs as characters.
    pub fn add_tabbed_run(&mut self, text: &str, ink: &Ink) {
        for (index, part) in text.split('\t').enumerate() {
            self.add_break(if index > 0 { Break::Tab } else { Break::None });
            self.add_run(part, ink);
        }
    }

    pub fn start_table(&mut self) {
        self.sides = None;
        self.tables.start_table(self.outer.first().map_or(&self.text, |(text, _)| text).len());
    }

    pub fn end_table(&mut self) {
        self.tables.end_table();
    }

    pub fn span_cell(&mut self, columns: usize, rows: usize) {
        self.span = Some((columns.min(MAX_SPAN), rows));
    }

    pub fn merge_with_cell_above(&mut self) {
        self.span = Some((self.span.map_or(1, |(columns, _)| columns), 0));
    }

    pub fn skip_columns(&mut self, columns: usize) {
        self.tables.skip_columns(columns.min(MAX_SPAN));
        if let (Some(row), Some(_)) = (self.rows.last_mut(), &self.sides) {
            row.cells.resize(row.cells.len() + columns.min(MAX_SPAN), String::new());
        }
    }

    fn write(&mut self, text: &str) {
        let pending = mem::take(&mut self.pending);
        if !self.text.is_empty() {
            self.text.push_str(["", " ", "\t", "\n", "\n\n"][pending as usize]);
        }
        self.text.push_str(text);
    }

    pub fn start_row(&mut self) {
        self.rows.push(OpenRow { cells: Vec::new(), is_of_table: true });
    }

    /// Starts a row of boxes that stand side by side, and are no table's cells.
    pub fn start_boxes(&mut self) {
        self.rows.push(OpenRow { cells: Vec::new(), is_of_table: false });
    }

    pub fn start_cell(&mut self) {
        self.outer.push((mem::take(&mut self.text), self.pending));
    }

    pub fn end_cell(&mut self) {
        let (text, pending) = self.outer.pop().unwrap_or_default();
        self.pending = pending;
        let cell = mem::replace(&mut self.text, text);
        let (columns, rows) = self.span.take().unwrap_or((1, 1));
        if self.is_in_table_row() {
            self.tables.add_cell(&cell, columns, rows);
        }
        let Some(OpenRow { cells: row, .. }) = self.rows.last_mut() else { return self.add_block(&cell, Break::Line) };
        let Some(filled) = &mut self.sides else { return row.push(cell) };
        while filled.get(row.len()).is_some_and(|&rows| rows > 0) {
            row.push(String::new());
        }
        let start = row.len();
        row.push(cell);
        row.resize(start + columns.max(1), String::new());
        filled.iter_mut().take(row.len()).skip(start).for_each(|filled| *filled = rows);
    }

    fn is_in_table_row(&self) -> bool {
        self.rows.last().is_some_and(|row| row.is_of_table)
    }

    pub fn end_row(&mut self) {
        if self.is_in_table_row() {
            self.tables.end_row();
        }
        let cells = self.rows.pop().map(|row| row.cells).unwrap_or_default();
        self.backdrop -= LINE_POINTS;
        self.sides.iter_mut().flatten().for_each(|rows| *rows = rows.saturating_sub(1));
        if self.sides.is_none() && names_two_sides(cells.iter().map(String::as_str)) {
            self.sides = Some(vec![0; cells.len()]);
        }
        let keeps_columns = self.sides.is_some();
        let filled: Vec<&str> = cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();
        let lines = |cell| str::lines(cell).filter(|line| !line.is_empty());
        let is_block = |cell: &&str| cell.contains('\n');
        let is_data = filled.iter().any(|cell| !is_block(cell) && is_value(cell))
            && !filled.iter().any(|cell| is_block(cell) && cell.contains('\t'));
        match filled[..] {
            [] => {}
            [cell] if !keeps_columns => self.add_block(cell, Break::Line),
            // Captions in one cell and their values in the next.
            [captions, values]
                if is_block(&captions)
                    && lines(captions).count() == lines(values).count()
                    && (lines(captions).all(|line| line.ends_with(':')) || lines(values).all(is_value)) =>
            {
                for (caption, value) in lines(captions).zip(lines(values)) {
                    self.add_block(&format!("{caption}\t{value}"), Break::Line);
                }
            }
            [caption, block] if !is_block(&caption) && caption.ends_with(':') => {
                self.add_block(&format!("{caption}\t{block}"), Break::Line);
            }
            // An empty cell inside a row keeps its tab, so that later cells stay under their headings.
            _ if is_data || !filled.iter().any(is_block) => {
                let cells: Vec<String> = cells.iter().map(|cell| lines(cell).collect::<Vec<_>>().join(" ")).collect();
                let line = cells.join("\t");
                self.add_block(if keeps_columns { line.trim_end() } else { line.trim() }, Break::Line);
            }
            // The table only sets blocks side by side.
            _ => filled.iter().for_each(|cell| self.add_block(cell, Break::Paragraph)),
        }
    }

    pub fn add_block(&mut self, text: &str, around: Break) {
        if !text.is_empty() {
            self.add_break(around);
            self.write(text);
            self.add_break(around);
        }
    }

    /// The text so far, for a format whose cells are put together elsewhere.
    pub fn take_text(&mut self) -> String {
        self.pending = Break::None;
        mem::take(&mut self.text)
    }

    pub fn finish(self) -> Parsed {
        let markup = Markup { tables: self.tables.find_in(&self.text), ..Markup::default() };
        Parsed { markup, notes: self.omissions.notes(), ..self.text.into() }
    }
}
