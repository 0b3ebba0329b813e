//! The fields that a sample suggests: its captioned values, its tick boxes and its tables.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rightshape_page::grids::{Content, Grid, Row};
use rightshape_page::print::{Misprint, currency, parse_date, parse_number};
use rightshape_page::{Layout, Line, loose};
use serde::Serialize;

/// More would be a list to search, not a choice.
const MOST_FIELDS: usize = 40;
const MOST_TABLES: usize = 8;
/// A longer run of words is a sentence.
const MAX_CAPTION_WORDS: usize = 6;

#[derive(Debug, Serialize)]
pub(super) struct Proposal {
    /// In the document's words.
    name: String,
    #[serde(flatten)]
    kind: Kind,
    /// What the sample has there.
    example: String,
    /// In bytes.
    #[serde(skip)]
    place: Range<usize>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind {
    Text,
    Number,
    Date,
    YesNo,
    Choice { choices: Vec<String> },
    Table { columns: Vec<Proposal> },
}

/// Single values in the order of the text, and then tables.
pub(super) fn of(layout: &Layout<'_>) -> Vec<Proposal> {
    let tables: Vec<_> = layout.grids().iter().filter(|grid| is_table(layout, grid)).collect();
    let cells = tables.iter().flat_map(|grid| {
        let headings = grid.columns.iter().map(|column| &column.heading_cell);
        headings.chain(grid.data_rows().flat_map(|row| &row.cells))
    });
    let line_of = |place: &Range<usize>| layout.grid().line_at(place.start);
    let mut taken: HashSet<_> = cells.flat_map(|cell| &cell.pieces).map(line_of).collect();

    let mut found = boxes(layout);
    taken.extend(found.iter().map(|own| line_of(&own.place)));
    for (index, line) in layout.grid().lines.iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
        // Repeats are dropped below, so some more are gathered.
        if found.len() > 4 * MOST_FIELDS {
            break;
        }
        let pairs = [after_colons(layout, line), side_by_side(layout, index), figures(layout, line)];
        for (caption, value) in pairs.into_iter().flatten() {
            let is_new = found.iter().all(|own| own.place.end <= value.start || value.end <= own.place.start);
            if let (Some(name), true) = (name_at(layout, &caption), is_new) {
                let example = layout.joined(std::slice::from_ref(&value));
                found.push(Proposal { name, kind: kind_of(layout, &example), example, place: value });
            }
        }
    }
    found.sort_by_key(|own| own.place.start);
    let mut names = HashSet::new();
    found.retain(|own| names.insert(loose(&own.name)));
    found.truncate(MOST_FIELDS);
    found.extend(tables.into_iter().take(MOST_TABLES).map(|grid| table(layout, grid)));
    with_distinct_names(found)
}

/// A form's pairs line up in a grid too, as do captions over a single line of values.
fn is_table(layout: &Layout<'_>, grid: &Grid) -> bool {
    let is_no_heading = |text: &String| text.contains([':', '[']) || !matches!(kind_of(layout, text), Kind::Text);
    let mut headings = grid.columns.iter().flat_map(|column| &column.heading);
    if !grid.has_header() || grid.data_rows().count() < 2 || headings.any(is_no_heading) {
        return false;
    }
    // Two columns are captions and their values, unless the second holds one kind of figure.
    let [_, values] = &grid.columns[..] else { return grid.columns.len() > 2 };
    let has_a_date = |row: &Row| matches!(kind_of(layout, &layout.cell_text(&row.cells[1])), Kind::Date);
    values.content.is_typed() && grid.data_rows().all(|row| has_a_date(row) == (values.content == Content::Date))
}

/// A second `Amount` becomes `Amount 2`.
fn with_distinct_names(mut proposals: Vec<Proposal>) -> Vec<Proposal> {
    let mut counts = HashMap::new();
    for own in &mut proposals {
        let count = counts.entry(loose(&own.name)).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            own.name = format!("{} {count}", own.name);
        }
    }
    proposals
}

/// A caption and its value.
type Pair = (Range<usize>, Range<usize>);

fn after_colons(layout: &Layout<'_>, line: &Line) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for cell in &line.cells {
        let mut start = cell.start;
        while let Some(length) = layout.text.get(start..cell.end).and_then(|rest| rest.find(':')) {
            let caption = start..start + length;
            // The colon of a time or an address has no space after it.
            if layout.text[caption.end + 1..].starts_with(|c: char| !c.is_whitespace() && c != '*') {
                break;
            }
            let Some(value) = layout.texts_near(&caption).into_iter().next() else { break };
            start = value.end.max(caption.end + 1);
            pairs.push((caption, value));
        }
    }
    pairs
}

/// Lines of two cells, where several stand under each other as in a form.
fn side_by_side(layout: &Layout<'_>, index: usize) -> Vec<Pair> {
    let pair = |index: usize| {
        let cells: Vec<_> = layout.line(index)?.cells.iter().filter(|cell| !cell.is_empty()).cloned().collect();
        let [caption, value] = <[Range<usize>; 2]>::try_from(cells).ok()?;
        let is_plain = !layout.text[caption.clone()].contains(':');
        (is_plain && !layout.text[value.clone()].contains(": ")).then_some((caption, value))
    };
    let has_neighbour = pair(index + 1).is_some() || index.checked_sub(1).and_then(pair).is_some();
    if has_neighbour { Vec::from_iter(pair(index)) } else { Vec::new() }
}

/// Dates and amounts that end their cell. One inside a sentence has no caption.
fn figures(layout: &Layout<'_>, line: &Line) -> Vec<Pair> {
    let dates = layout.dates_in(&line.range).iter().filter(|date| !date.is_compact).map(|date| date.range.clone());
    let numbers = layout.numbers_in(&line.range).iter().map(|number| number.range.clone());
    let amounts = numbers.filter(|range| layout.text[range.clone()].contains(['.', ',']));
    let captioned = |value: Range<usize>| {
        let rest = layout.text.get(value.end..line.cells.get(line.cell_at(value.start))?.end)?.trim();
        if !rest.is_empty() && !currency::is_code_or_sign(rest) {
            return None;
        }
        let captions = layout.captions_of(&value);
        let is_in_its_cell = |caption: &Range<usize>| line.cell_at(caption.start) == line.cell_at(value.start);
        let caption = match (captions.beside, captions.above) {
            (Some(beside), _) if is_in_its_cell(&beside) && !captions.is_past_figures => beside,
            (_, Some(above)) if !layout.text[above.clone()].contains(char::is_numeric) => above,
            (Some(beside), _) if !captions.is_past_figures => beside,
            _ => return None,
        };
        Some((caption, value))
    };
    dates.chain(amounts).filter_map(captioned).collect()
}

/// Boxes that answer one question are a choice. Any other is a yes or a no.
fn boxes(layout: &Layout<'_>) -> Vec<Proposal> {
    let (marks, mut found) = (layout.marks(), Vec::new());
    let text = |place: &Range<usize>| layout.joined(std::slice::from_ref(place));
    for group in marks.chunk_by(|one, next| one.question.is_some() && one.question == next.question) {
        let (first, ticked) = (&group[0], group.iter().find(|mark| mark.is_ticked));
        let (caption, kind, example) = match &first.question {
            Some(question) if group.len() > 1 => {
                let choices = group.iter().map(|mark| text(&mark.label)).collect();
                (question, Kind::Choice { choices }, ticked.map(|mark| text(&mark.label)).unwrap_or_default())
            }
            _ => (&first.label, Kind::YesNo, if first.is_ticked { "Yes" } else { "No" }.to_owned()),
        };
        found.extend(name_at(layout, caption).map(|name| Proposal { name, kind, example, place: first.label.clone() }));
    }
    found
}

fn table(layout: &Layout<'_>, grid: &Grid) -> Proposal {
    let place = grid.rows.first().map(|row| row.place()).unwrap_or_default();
    let columns = grid.columns.iter().enumerate().filter(|(_, column)| !column.heading.is_empty());
    let columns = columns.map(|(index, column)| {
        let kind = match column.content {
            Content::Number => Kind::Number,
            Content::Date => Kind::Date,
            _ => Kind::Text,
        };
        let first = grid.data_rows().map(|row| &row.cells[index]).find(|cell| !cell.is_empty());
        let example = first.map(|cell| layout.cell_text(cell)).unwrap_or_default();
        Proposal { name: column.heading.join(" "), kind, example, place: place.clone() }
    });
    let is_title = |line: &&Range<usize>| !layout.text[(*line).clone()].contains(|c: char| c.is_numeric() || c == ':');
    let name = grid.title.last().filter(is_title).and_then(|title| name_at(layout, title)).unwrap_or("Rows".into());
    let (kind, example) =
        (Kind::Table { columns: with_distinct_names(columns.collect()) }, format!("{} rows", grid.data_rows().count()));
    Proposal { name, kind, example, place }
}

/// The words of a caption, without its dress and its currency. `None` if they are no name.
fn name_at(layout: &Layout<'_>, caption: &Range<usize>) -> Option<String> {
    let mut words: Vec<_> = layout.text[caption.clone()].split_whitespace().collect();
    if words.len() > 1 && words.last().is_some_and(|last| currency::is_code_or_sign(last.trim_matches(['(', ')', ':'])))
    {
        words.pop();
    }
    let name = words.join(" ").trim_matches(|c: char| !c.is_alphanumeric() && c != ')').to_owned();
    let is_name = words.len() <= MAX_CAPTION_WORDS && name.chars().filter(|c| c.is_alphabetic()).count() > 1;
    (is_name && name.starts_with(char::is_alphabetic)).then_some(name)
}

/// Bare digits may be a code with a leading zero, which only text keeps.
fn kind_of(layout: &Layout<'_>, value: &str) -> Kind {
    if value.chars().all(|c| c.is_ascii_digit() || c == ' ') {
        Kind::Text
    } else if parse_date(value, layout.locale) != Err(Misprint::Unreadable) {
        Kind::Date
    } else if parse_number(value, layout.locale) != Err(Misprint::Unreadable) {
        Kind::Number
    } else {
        Kind::Text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proposed(text: &str) -> Vec<String> {
        let line = |own: &Proposal| {
            let kind = serde_json::to_value(own).unwrap()["kind"].as_str().unwrap().to_owned();
            format!("{} ({kind}): {}", own.name, own.example)
        };
        of(&Layout::new(text, Default::default())).iter().map(line).collect()
    }

    #[test]
    fn pairs_boxes_and_tables_are_proposed() {
        let text = "**Insured:** Pell Ltd\nPolicy no: 00417\nStarts 4 March 2031\nCover: [ ] Fire [x] Flood\n\n\
                    Vehicle      Seats    Premium\nVan          3        120.00\nCoach        52       900.00\n\n\
                    Premium due EUR 1,020.00\nWe answer within 2.5 days, from 09:00.";
        let expected = [
            "Insured (text): Pell Ltd",
            "Policy no (text): 00417",
            "Starts (date): 4 March 2031",
            "Cover (choice): Flood",
            "Premium due (number): 1,020.00",
            "Rows (table): 2 rows",
        ];
        assert_eq!(proposed(text), expected);
    }

    #[test]
    fn pairs_in_columns_are_no_table() {
        let text = "Order:       PO-5512\nOrder date:  4 March 2031\nDue date:    3 April 2031";
        let expected = ["Order (text): PO-5512", "Order date (date): 4 March 2031", "Due date (date): 3 April 2031"];
        assert_eq!(proposed(text), expected);
    }

    #[test]
    fn a_form_needs_no_colons() {
        let text = "Mieter      Anna Ruß\nEinzug      14.05.2031\nKaution     1.800,00 €";
        assert_eq!(
            proposed(text),
            ["Mieter (text): Anna Ruß", "Einzug (date): 14.05.2031", "Kaution (number): 1.800,00 €"]
        );
    }
}
