//! ODS. Each cell holds both its value and the text that was shown for it.

use super::super::ink::Ink;
use super::super::odf::{Styles, Writer};
use super::super::xml::Element;
use super::super::{Limits, Parsed, check_text};
use super::{Area, Book, Position, Sheet, typed};
use crate::Unreadable;
use crate::structure::Reason;

/// As many as LibreOffice has. A file gives the empty rest of a sheet as one row that is repeated.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
const GROUPS: [&str; 6] = [
    "table-row-group",
    "table-rows",
    "table-header-rows",
    "table-column-group",
    "table-columns",
    "table-header-columns",
];

pub(crate) fn parse(spreadsheet: &Element, styles: &Styles, limits: &Limits) -> Result<Parsed, Unreadable> {
    let mut book = Book::default();
    for table in spreadsheet.all("table") {
        let name = table.get("name").unwrap_or_default();
        if styles.property(table, "table", "table-properties", "display").is_some_and(|own| own == "false") {
            book.pass_over(&name, Reason::Hidden);
            continue;
        }
        let writer = Writer::new(styles, table);
        let mut reader = Reader { styles, limits, writer, sheet: Sheet::default(), column_styles: Vec::new(), row: 0 };
        reader.lines(table)?;
        let Reader { mut sheet, writer, .. } = reader;
        sheet.omissions = writer.flow.omissions;
        book.add(&name, sheet, limits)?;
    }
    Ok(book.finish())
}

struct Reader<'a> {
    styles: &'a Styles<'a>,
    limits: &'a Limits,
    writer: Writer<'a>,
    sheet: Sheet,
    /// For each run of columns: the column after it, and the style of its cells.
    column_styles: Vec<(u32, Option<String>)>,
    row: u32,
}

impl<'a> Reader<'a> {
    /// Reads the columns and the rows of a table, or of a group in it.
    fn lines(&mut self, parent: &'a Element<'a>) -> Result<(), Unreadable> {
        for line in parent.children() {
            let is_hidden = line.get("visibility").is_some_and(|own| own != "visible");
            match line.name {
                "table-column" => {
                    let first = self.column_styles.last().map_or(0, |(end, _)| *end);
                    let end = (first + count(line, "number-columns-repeated", MAX_COLUMNS)).min(MAX_COLUMNS);
                    self.column_styles.push((end, line.get("default-cell-style-name").map(Into::into)));
                    if is_hidden && first < end {
                        self.sheet.hidden_columns.push(first..=end - 1);
                    }
                }
                "table-row" => {
                    let rows = self.row..(self.row + count(line, "number-rows-repeated", MAX_ROWS)).min(MAX_ROWS);
                    self.row = rows.end;
                    let has_content = line.children().any(|cell| !is_empty(cell));
                    if is_hidden && has_content {
                        self.sheet.hidden_rows.extend(rows);
                    } else if has_content {
                        for row in rows {
                            self.cells(line, row)?;
                        }
                    }
                }
                name if GROUPS.contains(&name) => self.lines(line)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn cells(&mut self, line: &'a Element<'a>, row: u32) -> Result<(), Unreadable> {
        let mut first = 0;
        for cell in line.children() {
            let columns = first..(first + count(cell, "number-columns-repeated", MAX_COLUMNS)).min(MAX_COLUMNS);
            first = columns.end;
            if cell.name == "table-cell" && !is_empty(cell) {
                for column in columns {
                    self.cell(cell, line, (row, column))?;
                }
            }
        }
        Ok(())
    }

    fn cell(&mut self, cell: &'a Element<'a>, line: &Element, at: Position) -> Result<(), Unreadable> {
        // A cell that shows nothing counts too, or a repeated one could take any time.
        self.sheet.text_bytes += 1;
        check_text(self.sheet.text_bytes, self.limits)?;
        let [rows, columns] = ["number-rows-spanned", "number-columns-spanned"].map(|own| count(cell, own, MAX_ROWS));
        if rows > 1 || columns > 1 {
            self.sheet.merged.push(Area { first: at, last: (at.0 + rows - 1, at.1 + columns - 1) });
        }
        let has_print = cell.at("p").is_some();
        if cell.get("formula").is_some()
            && !has_print
            && (cell.get("value-type").is_none() || cell.number("value") == Some(0.0))
        {
            self.sheet.unsaved.insert(at);
            return Ok(());
        }

        let of_column = self.column_styles.get(self.column_styles.partition_point(|(end, _)| *end <= at.1));
        let style = cell.get("style-name").or_else(|| line.get("default-cell-style-name"));
        let style = style.as_deref().or(of_column.and_then(|(_, style)| style.as_deref())).unwrap_or("Default");
        let ink = self.styles.apply("table-cell", Some(style), Ink::default());
        self.writer.children(cell, ink);
        // A writer that formats nothing leaves the print out.
        if !has_print {
            let value = ["value", "date-value", "string-value", "boolean-value"].iter().find_map(|own| cell.get(own));
            self.writer.flow.add_run(&value.unwrap_or_default(), &ink);
        }
        let shown = self.writer.flow.take_text();
        let day = cell.get("date-value").and_then(|own| own.get(..10)?.parse().ok());
        let (shown, exact) = match (day, cell.number("value")) {
            (Some(day), _) => typed::date(shown, day),
            (None, Some(value)) => typed::number(shown, value),
            (None, None) => (shown, None),
        };
        self.sheet.put(at, &[(shown, Ink::default())], exact, self.limits)
    }
}

fn count(element: &Element, attribute: &str, most: u32) -> u32 {
    element.number(attribute).unwrap_or(1).clamp(1, most)
}

fn is_empty(cell: &Element) -> bool {
    cell.children().next().is_none() && cell.get("value-type").is_none() && cell.get("formula").is_none()
}
