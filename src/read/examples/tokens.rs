//! The tokens that rows are tagged on: words, with each number or date as one. And their features.

use std::ops::Range;

use rightshape_page::Layout;
use rightshape_page::print::digit;
use rightshape_page::table::{Figure, Row};
use serde_json::Value;

use super::lattice::Lattice;
use super::symbols::{Spacing, Symbol, Words, bucket, mix, symbol};
use crate::read::number;

/// How many tokens of a line count as context.
const CONTEXT: usize = 10;

pub(super) struct Token {
    pub range: Range<usize>,
    pub words: Range<usize>,
    pub line: usize,
    /// The number or the date that it prints.
    pub value: Option<Value>,
    form: Symbol,
    shape: Symbol,
}

pub(super) fn tokens(layout: &Layout<'_>, words: &Words) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut index = 0;
    while let Some(word) = words.words.get(index) {
        // A number may open with its point, just before its first word.
        let start = word.range.start.saturating_sub(1)..word.range.end;
        let date = layout.dates_in(&word.range).iter().find(|date| !date.is_compact && date.readings.len() == 1);
        let figures = layout.statement().line(word.line).map_or(&[][..], |line| &line.figures);
        let figure =
            figures.iter().find(|figure| start.contains(&figure.range.start) && figure.range.end > word.range.start);
        let printed = layout.numbers_in(&start).iter().rfind(|number| number.range.end > word.range.start);
        let (range, value) = match (date, figure, printed) {
            (Some(date), ..) => (date.range.clone(), Some(date.readings[0].to_string().into())),
            (_, Some(figure), _) => (figure.range.clone(), Some(number(figure.value))),
            (_, _, Some(printed)) => (printed.range.clone(), Some(number(printed.readings[0]))),
            _ => (word.range.clone(), None),
        };
        let end = words.covering(&range).end.max(index + 1);
        let pattern = symbol(layout.text[range.clone()].chars().map(|c| digit(c).map_or(c, |_| '0')));
        let (form, shape) = match word.is_digits {
            true => (if range.len() == 1 { word.exact } else { pattern }, pattern),
            false => (word.form, word.shape),
        };
        tokens.push(Token { range, words: index..end, line: word.line, value, form, shape });
        index = end;
    }
    tokens
}

/// One bag for each token, with what parts it from the one before in place of its line.
pub(super) fn lattice(tokens: &[Token], words: &Words, layout: &Layout<'_>) -> Lattice {
    let statement = layout.statement();
    let table = statement.table.as_ref();
    let is_confirmed = Symbol::from(table.is_some_and(|table| table.is_confirmed()));
    let lines: Vec<_> = tokens.chunk_by(|a, b| a.line == b.line).collect();
    let outlines: Vec<_> = lines.iter().map(|line| outline(line, words)).collect();
    let role = |line: usize| statement.line(line).map_or(0, |own| own.role.map_or(1, |role| 2 + role as Symbol));

    let mut lattice = Lattice::default();
    // The last sum above: no item follows a total.
    let mut last_sum = 0;
    for (number, line) in lines.iter().enumerate() {
        let own = line[0].line;
        let row = table.and_then(|table| table.row_at(own));
        let outline =
            |offset: isize| number.checked_add_signed(offset).and_then(|near| outlines.get(near)).copied().unwrap_or(0);
        let zone = table.map_or(0, |table| {
            let (first, last) = (&table.rows[0], &table.rows[table.rows.len() - 1]);
            1 + Symbol::from(own >= first.lines.start)
                + Symbol::from(own >= last.lines.end)
                + 3 * Symbol::from(row.is_some())
        });
        let header = statement.header_of(own);
        for (position, token) in line.iter().enumerate() {
            let word = &words.words[token.words.start];
            let next = words.near(token.words.end, 0);
            let near = |offset: isize| position.checked_add_signed(offset).and_then(|near| line.get(near));
            let [before, after] = [-1, 1].map(|offset| near(offset).map_or([0; 2], |near| [near.form, near.shape]));
            let kind = Symbol::from(word.is_digits);
            let numbers_after =
                line[position + 1..].iter().take(CONTEXT).filter(|other| other.value.is_some()).count().min(3)
                    as Symbol;
            let words_after = line[position + 1..].iter().take(CONTEXT).any(|other| other.value.is_none()).into();
            let words_before = line[..position].iter().take(CONTEXT).any(|other| other.value.is_none()).into();
            let edges = mix(word.spacing as Symbol, next.spacing as Symbol);
            let cell = row.map_or(0, |row| part_of(row, &token.range));

            lattice.lines.push(word.spacing as u32);
            lattice.add("kind", [kind]);
            lattice.add("form", [token.form]);
            lattice.add("form edges", [token.form, edges]);
            lattice.add("stem", [word.stem]);
            lattice.add("shape", [token.shape]);
            lattice.add("shape edges", [token.shape, edges]);
            lattice.add("gaps", [kind, word.gap, next.gap]);
            lattice.add("gap before", [kind, word.gap]);
            lattice.add("before", [kind, before[0], word.spacing as Symbol]);
            lattice.add("after", [kind, after[0], next.spacing as Symbol]);
            lattice.add("shapes", [before[1], token.shape, after[1]]);
            lattice.add("order", [kind, numbers_after, words_before, words_after]);
            lattice.add("order edges", [token.shape, numbers_after, words_before, edges]);
            lattice.add("cell", [kind, word.cell[0].min(6) as Symbol, word.cell[1].min(6) as Symbol]);
            lattice.add("outline", [kind, outline(0), position.min(1) as Symbol, numbers_after]);
            lattice.add("outline above", [kind, outline(-1), outline(0)]);
            lattice.add("outline below", [kind, outline(1), outline(0)]);
            lattice.add("line", [kind, bucket(own)]);
            lattice.add("role", [kind, role(own)]);
            lattice.add("role below", [kind, role(own + 1), role(own)]);
            lattice.add("last sum", [kind, last_sum]);
            lattice.add("zone", [kind, zone, is_confirmed]);
            lattice.add("table", [cell, is_confirmed]);
            lattice.add("table again", [cell, kind]);
            lattice.add("table edges", [cell, kind, edges]);
            lattice.add("table form", [cell, token.form]);
            lattice.add(
                "table row",
                [cell, row.map_or(0, |row| 1 + Symbol::from(row.multiplies) + 2 * Symbol::from(row.role.is_some()))],
            );
            lattice.add(
                "sign",
                [token
                    .value
                    .as_ref()
                    .and_then(Value::as_f64)
                    .map_or(0, |value| 1 + Symbol::from(value > 0.0) + Symbol::from(value >= 0.0))],
            );
            for other in line.iter().take(CONTEXT).filter(|other| other.value.is_none()) {
                lattice.add("on line", [kind, words.words[other.words.start].stem]);
            }
            if let Some(heading) = header.and_then(|header| layout.cell_in_column(&token.range, header.line)) {
                lattice.add("heading", [kind, symbol(layout.text[heading].chars())]);
            }
            for offset in [-2, -1].into_iter().filter(|_| word.spacing != Spacing::Attached) {
                lattice.add("earlier", [kind, offset as Symbol, words.near(token.words.start, offset).form]);
            }
            if let Some(opening) = words.line(own, -1).first() {
                lattice.add("opens above", [kind, opening.form]);
            }
            lattice.close_bag();
        }
        if statement.line(own).is_some_and(|line| line.plain_role().is_some()) && row.is_none() {
            last_sum = role(own);
        }
    }
    lattice
}

/// The runs of words and numbers on a line, by cell.
fn outline(line: &[Token], words: &Words) -> Symbol {
    let kind = |token: &Token| {
        let size = if token.value.is_some() { 1 + Symbol::from(token.range.len() > 2) } else { 0 };
        (size, words.words[token.words.start].cell[0])
    };
    let mut kinds: Vec<_> = line.iter().take(4 * CONTEXT).map(kind).collect();
    kinds.dedup();
    kinds.into_iter().fold(1, |outline, (size, _)| mix(outline, size))
}

/// What the table reader takes the token at `place` for.
fn part_of(row: &Row, place: &Range<usize>) -> Symbol {
    let is = |figure: Option<&Figure>| figure.is_some_and(|figure| figure.range == *place);
    let parts = [
        row.name[0].start <= place.start && place.start < row.name[0].end,
        row.name.iter().any(|piece| piece.contains(&place.start)),
        is(row.quantity.as_ref()),
        is(row.price.as_ref()),
        is(Some(&row.amount)),
    ];
    2 + parts.iter().position(|&is_part| is_part).unwrap_or(parts.len()) as Symbol
}
