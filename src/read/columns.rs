//! Reads a list from a table whose headings name its members, with or without amounts.

use std::ops::Range;

use rightshape_page::captions::Wanted;
use rightshape_page::table::{Caption, Column, Role};
use rightshape_page::{Layout, Line, loose, loose_words, name_as_phrase};
use serde_json::Value;

use super::table::{Cell, of_rows};
use super::{Proposal, TABLES};
use crate::lint::{Linter, List, Member};
use crate::shape::{FieldKind, FieldPath};

const MAX_COLUMNS: usize = 32;
/// A table goes on under its repeated header within this many lines.
const PAGE_BREAK_LINES: usize = 60;

/// What only a language model can say of a table: which column holds a member.
pub(crate) struct Question {
    pub list: FieldPath,
    pub member: usize,
    pub text: String,
    pub headings: Vec<String>,
}

/// A header, and the column of each member.
struct Mapping {
    line: usize,
    columns: Vec<Option<usize>>,
}

pub(super) fn is_first_text(member: &Member, list: &List) -> bool {
    let first = list.members.iter().find(|member| member.field.kind == FieldKind::Text);
    first.is_some_and(|first| first.key == member.key)
}

/// Which of `headings` names `member`: by its name or title, by a word of its name, or by its kind of column.
pub(super) fn heading_of(
    member: &Member,
    linter: &Linter,
    headings: &[Range<usize>],
    layout: &Layout<'_>,
) -> Option<usize> {
    let shape = &linter.outline[member.field.shape];
    let name = name_as_phrase(member.field.path.0.last()?);
    let names: Vec<_> = [Some(&name), shape.title.as_ref(), shape.description.as_ref()]
        .into_iter()
        .flatten()
        .map(|name| loose(name))
        .collect();
    let texts: Vec<_> = headings.iter().map(|heading| &layout.text[heading.clone()]).collect();
    let only = |fits: &dyn Fn(&str) -> bool| {
        let mut fitting = (0..texts.len()).filter(|&index| fits(texts[index]));
        fitting.next().filter(|_| fitting.next().is_none())
    };
    let has_name = |text: &str| name.split(' ').all(|own| loose_words(text).any(|word| word == own));
    only(&|text| names.contains(&loose(text)))
        .or_else(|| only(&has_name))
        .or_else(|| only(&|text| member.column.is_some() && Column::named(text) == member.column))
}

/// The content of `cell` as the type of `member`.
pub(super) fn value(member: &Member, linter: &Linter, cell: &Range<usize>, layout: &Layout<'_>) -> Option<Cell> {
    let wanted = match member.field.kind {
        FieldKind::Number => Wanted::Number,
        FieldKind::Date => Wanted::Date,
        _ => Wanted::Text,
    };
    let print = layout.prints_in(cell, wanted).into_iter().next()?;
    let [value] = &print.readings[..] else { return None };
    let is_value = |choice: &&Value| choice.as_str().map(loose) == value.as_str().map(loose);
    let value = match member.field.kind {
        FieldKind::Choice => linter.outline[member.field.shape].choices().find(is_value)?,
        FieldKind::Boolean => return None,
        _ => value,
    };
    Some((value.clone(), print.range))
}

/// The first line of words over a line of the same cells whose headings name the most members, and at least half.
fn mapping(list: &List, linter: &Linter, layout: &Layout<'_>) -> Option<Mapping> {
    let lines = &layout.grid().lines;
    let mut best: Option<(usize, Mapping)> = None;
    for (index, pair) in lines.windows(2).enumerate() {
        let header = &pair[0];
        let is_header = (2..=MAX_COLUMNS).contains(&header.cells.len()) && header.cells.len() == pair[1].cells.len();
        if !is_header || !layout.numbers_in(&header.range).is_empty() {
            continue;
        }
        let mut columns: Vec<Option<usize>> = Vec::new();
        for member in &list.members {
            columns.push(
                heading_of(member, linter, &header.cells, layout).filter(|column| !columns.contains(&Some(*column))),
            );
        }
        let named = columns.iter().flatten().count();
        if 2 * named >= columns.len() && best.as_ref().is_none_or(|(most, _)| named > *most) {
            best = Some((named, Mapping { line: index, columns }));
        }
    }
    best.map(|(_, mapping)| mapping)
}

/// A question for each member that no heading names, if the table has columns to spare.
pub(super) fn questions(list: &List, linter: &Linter, layout: &Layout<'_>) -> Vec<Question> {
    let Some(Mapping { line, columns }) = mapping(list, linter, layout).filter(|_| list.is_flat) else {
        return Vec::new();
    };
    let (header, first) = (&layout.grid().lines[line], &layout.grid().lines[line + 1]);
    let free: Vec<_> = (0..header.cells.len()).filter(|column| !columns.contains(&Some(*column))).collect();
    let text = |line: &Line, column: usize| &layout.text[line.cells[column].clone()];
    let shown: String =
        free.iter().map(|&column| format!("- {}, such as: {}\n", text(header, column), text(first, column))).collect();
    let question = |(member, own): (usize, &Member)| {
        let name = own.field.path.0.last().map_or("", String::as_str);
        let about =
            linter.outline[own.field.shape].description.as_ref().map_or(String::new(), |about| format!(" ({about})"));
        Question {
            list: list.path.clone(),
            member,
            text: format!(
                "A table has these columns:\n{shown}\nWhich column holds `{name}`{about}? Answer with its heading, or with null if none does."
            ),
            headings: free.iter().map(|&column| text(header, column).to_owned()).collect(),
        }
    };
    let open = list.members.iter().enumerate().filter(|(member, _)| columns[*member].is_none() && !free.is_empty());
    open.map(question).collect()
}

/// `answers` gives the heading of members that none names.
pub(super) fn propose(
    list: &List,
    linter: &Linter,
    layout: &Layout<'_>,
    answers: &[(usize, String)],
) -> Option<Proposal> {
    let Mapping { line, mut columns } = mapping(list, linter, layout)?;
    let lines = &layout.grid().lines;
    let header = &lines[line];
    for (member, heading) in answers {
        columns[*member] = header.cells.iter().position(|cell| layout.text[cell.clone()] == *heading);
    }
    let is_header = |other: &Line| {
        other.cells.len() == header.cells.len()
            && loose(&layout.text[other.range.clone()]) == loose(&layout.text[header.range.clone()])
    };

    let (mut rows, mut is_clean) = (Vec::new(), true);
    let mut index = line + 1;
    while let Some(own) = lines.get(index) {
        let first = Caption::new(&layout.text[own.cells[0].clone()], layout.packs());
        let is_sum = matches!(first.plain_role(), Some(Role::Subtotal | Role::Total | Role::Carried));
        if own.cells.len() != header.cells.len() || is_sum || is_header(own) {
            let next_page = lines[index..].iter().take(PAGE_BREAK_LINES).position(is_header);
            // A line that breaks the table may be a wrapped cell, or a row with an empty one.
            let goes_on =
                lines[index..].iter().take(3).any(|next| next.cells.len() == header.cells.len() && !is_header(next));
            is_clean &= is_header(own)
                || next_page.is_some()
                || is_sum
                || (!goes_on && (own.follows_blank || own.cells.len() == 1));
            let Some(offset) = next_page else { break };
            index += offset + 1;
            continue;
        }
        let cell = |(member, column): (&Member, &Option<usize>)| value(member, linter, &own.cells[(*column)?], layout);
        let cells: Vec<_> = list.members.iter().zip(&columns).map(cell).collect();
        let is_lost = |(cell, column): (&Option<Cell>, &Option<usize>)| {
            cell.is_none() && column.is_some_and(|column| !own.cells[column].is_empty())
        };
        is_clean &= !cells.iter().zip(&columns).any(is_lost);
        rows.push(cells);
        index += 1;
    }
    let is_mapped = columns.iter().all(Option::is_some);
    let is_spent = columns.iter().flatten().count() == header.cells.len()
        && list.members.iter().zip(&columns).all(|(member, column)| column.is_some() || !member.required);
    let has_sum =
        layout.statement().table.as_ref().is_some_and(|table| table.is_confirmed() && table.rows.len() != rows.len());
    let probability = match () {
        () if rows.is_empty() => return None,
        () if is_clean && (is_mapped || is_spent) && !has_sum && !list.is_filtered && columns.len() > 1 => 0.85,
        () => 0.4,
    };
    Some(of_rows(TABLES, list, linter, rows, probability))
}
