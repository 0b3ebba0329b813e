//! The row model: finds each labelled row in its text, learns to tag the cells, and groups tagged cells into rows.

use std::ops::Range;

use rightshape_page::table::Column;
use rightshape_page::{Layout, loose};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::Example;
use super::lattice::Lattice;
use super::page::{Page, with_own_marks};
use super::symbols::Symbol;
use super::tagger::{Allowed, Lesson, Tag, Tagger};
use super::tokens::{self, Token};
use crate::lint::{Linter, List, Member};
use crate::read::table::Cell;
use crate::shape::{FieldKind, Types, same_value};

/// A token's tags must fit in [`Allowed`].
pub(super) const MAX_MEMBERS: usize = 31;
/// The cells of a row stand within this many lines of its first text.
const MAX_LINES: usize = 3;
/// How many prints of that text are tried.
const MAX_ANCHORS: usize = 12;

pub(super) struct RowModel {
    ids: FxHashMap<Symbol, u32>,
    tagger: Tagger,
    /// Whether the labels hold names that wrap. The tagger finds their first line, and the table reader the rest.
    joins_lines: bool,
}

/// The tags of a labelled document, and how many of its cells were found, and were not.
pub(super) struct Alignment {
    allowed: Vec<Allowed>,
    has_wrapped: bool,
    pub found: usize,
    pub lost: usize,
}

impl RowModel {
    /// `field` is the list's index among the examples' labels.
    pub fn fit(list: &List, field: usize, examples: &[&Example<'_>]) -> Self {
        let (mut lattices, mut alignments) = (Vec::new(), Vec::new());
        for example in examples {
            let Some(label) = &example.labels[field] else { continue };
            let tokens = tokens::tokens(example.layout(), &example.page.words);
            lattices.push(tokens::lattice(&tokens, &example.page.words, example.layout()));
            alignments.push(align(list, label, &tokens, example.layout()));
        }
        let tags = 1 + 2 * list.members.len();
        let (ids, spread) = Lattice::number_features(&mut lattices, Tagger::first_feature(tags));
        let lessons = lattices.iter().zip(&alignments).map(|(lattice, own)| Lesson { lattice, allowed: &own.allowed });
        Self {
            ids,
            joins_lines: alignments.iter().any(|own| own.has_wrapped),
            tagger: Tagger::fit(&lessons.collect::<Vec<_>>(), &spread, tags),
        }
    }

    /// The likeliest rows, each with a cell or none for each member, and their probability.
    pub fn read(
        &self,
        list: &List,
        linter: &Linter,
        page: &Page,
        layout: &Layout<'_>,
    ) -> (Vec<Vec<Option<Cell>>>, f64) {
        let tokens = tokens::tokens(layout, &page.words);
        let mut lattice = tokens::lattice(&tokens, &page.words, layout);
        lattice.rename(|feature| self.ids.get(&feature).copied());
        let possible: Vec<_> = tokens.iter().map(|token| possible_tags(list, token)).collect();
        let (tags, probability) = self.tagger.tag(&lattice, &possible);

        let mut cells: Vec<(usize, Range<usize>)> = Vec::new();
        for (index, &tag) in tags.iter().enumerate().filter(|(_, tag)| **tag > 0) {
            match cells.last_mut() {
                Some((_, run)) if tag.is_multiple_of(2) => run.end = index + 1,
                _ => cells.push(((tag - 1) / 2, index..index + 1)),
            }
        }
        // A row ends before the line, or else the cell, that would give it a member twice.
        let mut rows: Vec<Vec<Option<Cell>>> = Vec::new();
        for line in cells.chunk_by(|(_, a), (_, b)| tokens[a.end - 1].line == tokens[b.start].line) {
            for (position, (member, run)) in line.iter().enumerate() {
                let rivals = if position == 0 { line } else { &line[position..=position] };
                if rows.last().is_none_or(|row| rivals.iter().any(|(member, _)| row[*member].is_some())) {
                    rows.push(vec![None; list.members.len()]);
                }
                let last = rows.len() - 1;
                rows[last][*member] = cell(&list.members[*member], linter, &tokens[run.clone()], layout);
            }
        }
        if self.joins_lines {
            rows.iter_mut().flatten().flatten().for_each(|cell| join_lines(cell, layout));
        }
        let is_needed = |member: &Member| member.required && !linter.outline[member.field.shape].allows(Types::NULL);
        let tagged = rows.len();
        rows.retain(|row| list.members.iter().zip(row).all(|(member, cell)| cell.is_some() || !is_needed(member)));
        // A fragment that was dropped may be a row that was missed.
        let probability = if rows.len() < tagged { probability / 2.0 } else { probability };
        (rows, probability)
    }
}

/// Completes a cell that is a line of a wrapped name.
fn join_lines(cell: &mut Cell, layout: &Layout<'_>) {
    let table = layout.statement().table.as_ref();
    let row = table.and_then(|table| table.row_at(layout.grid().line_at(cell.1.start)));
    if let Some(name @ [first, .., last]) =
        row.map(|row| &row.name[..]).filter(|name| cell.0.is_string() && name.contains(&cell.1))
    {
        *cell = (layout.joined(name).into(), first.start..last.end);
    }
}

fn is_text(member: &Member) -> bool {
    !matches!(member.field.kind, FieldKind::Number | FieldKind::Date)
}

fn possible_tags(list: &List, token: &Token) -> Allowed {
    let tags = |(index, member): (usize, &Member)| match (member.field.kind, &token.value) {
        _ if is_text(member) => 0b11 << (1 + 2 * index),
        (FieldKind::Number, Some(Value::Number(_))) | (FieldKind::Date, Some(Value::String(_))) => 1 << (1 + 2 * index),
        _ => 0,
    };
    list.members.iter().enumerate().map(tags).fold(1, |all, own: Allowed| all | own)
}

fn cell(member: &Member, linter: &Linter, run: &[Token], layout: &Layout<'_>) -> Option<Cell> {
    if !is_text(member) {
        return Some((run[0].value.clone()?, run[0].range.clone()));
    }
    let place = with_own_marks(layout.text, run[0].range.start..run[run.len() - 1].range.end);
    let text = layout.joined(std::slice::from_ref(&place));
    if member.field.kind != FieldKind::Choice {
        return Some((text.into(), place));
    }
    let choice =
        linter.outline[member.field.shape].choices().find(|choice| choice.as_str().map(loose) == Some(loose(&text)));
    Some((choice?.clone(), place))
}

/// Finds the rows of `label` one after the other: each at the free print of its first text that has most of its cells near.
pub(super) fn align(list: &List, label: &Value, tokens: &[Token], layout: &Layout<'_>) -> Alignment {
    let mut alignment = Alignment { allowed: vec![1; tokens.len()], has_wrapped: false, found: 0, lost: 0 };
    let mut tags: Vec<Tag> = vec![0; tokens.len()];
    // The amount is placed first, and takes the last of equal prints on a line.
    let mut order: Vec<_> = (0..list.members.len()).collect();
    order.sort_by_key(|&member| {
        let member = &list.members[member];
        (!is_text(member), member.column != Some(Column::Amount), member.column == Some(Column::Quantity))
    });
    let mut cursor = 0;
    for row in label.as_array().into_iter().flatten() {
        let value = |member: usize| list.members[member].key.as_ref().map_or(row, |key| &row[key]);
        let filled = order.iter().copied().filter(|&member| !value(member).is_null());
        let prints: Vec<_> =
            filled.map(|member| (member, runs(&list.members[member], value(member), tokens, layout))).collect();
        let is_wrapped = |text: &str| layout.find_loosely(text).is_empty() && layout.find_wrapped(text, 0).is_some();
        alignment.has_wrapped |= prints.iter().filter_map(|(member, _)| value(*member).as_str()).any(is_wrapped);
        let is_free = |run: &&Range<usize>| tags[(*run).clone()].iter().all(|&tag| tag == 0);
        let anchors = prints.iter().map(|(_, runs)| runs).find(|runs| runs.iter().any(|run| is_free(&run)));
        let mut anchors: Vec<_> = anchors.into_iter().flatten().filter(is_free).collect();
        anchors.sort_by_key(|run| run.start < cursor);

        let seat = |anchor: &Range<usize>| {
            let (first, last) = (tokens[anchor.start].line, tokens[anchor.end - 1].line);
            let mut cells: Vec<(usize, Range<usize>)> = Vec::new();
            let mut cost = usize::from(anchor.start < cursor);
            for (member, runs) in &prints {
                // Below counts less than above.
                let distance = |run: &Range<usize>| {
                    2 * tokens[run.start].line.saturating_sub(last) + 3 * first.saturating_sub(tokens[run.start].line)
                };
                let is_apart = |run: &&Range<usize>| {
                    cells.iter().all(|(_, other)| run.end <= other.start || other.end <= run.start)
                };
                let near = runs.iter().filter(is_free).filter(is_apart).filter(|run| distance(run) <= 2 * MAX_LINES);
                let is_quantity = list.members[*member].column == Some(Column::Quantity);
                let best = near.min_by_key(|run| {
                    (*run != anchor, distance(run), if is_quantity { run.start } else { usize::MAX - run.start })
                });
                // A count on another line is mostly another row's.
                let best = best.filter(|run| {
                    !is_quantity
                        || distance(run) == 0
                        || cells.iter().any(|(_, other)| tokens[other.start].line == tokens[run.start].line)
                        || !has_words(run, tokens)
                });
                cost += best.map_or(3 * MAX_LINES, distance);
                cells.extend(best.map(|run| (*member, run.clone())));
            }
            (cost, cells)
        };
        let cells = anchors.into_iter().take(MAX_ANCHORS).map(seat).min_by_key(|(cost, _)| *cost).unwrap_or_default().1;
        alignment.found += cells.len();
        alignment.lost += prints.len() - cells.len();
        for (member, run) in &cells {
            tags[run.clone()].fill(2 + 2 * member);
            tags[run.start] = 1 + 2 * member;
            cursor = run.end;
        }
        // A text that was not found may be any of the words beside the row's other cells.
        let lost = prints
            .iter()
            .filter(|(member, _)| is_text(&list.members[*member]) && cells.iter().all(|(own, _)| own != member));
        for ((member, _), (_, run)) in lost.zip(cells.first().into_iter().cycle()) {
            let near = tokens
                .iter()
                .zip(&mut alignment.allowed)
                .filter(|(token, _)| token.line.abs_diff(tokens[run.start].line) <= 1);
            near.for_each(|(_, allowed)| *allowed |= 0b11 << (1 + 2 * member));
        }
    }
    for (allowed, tag) in alignment.allowed.iter_mut().zip(tags).filter(|(_, tag)| *tag > 0) {
        *allowed = 1 << tag;
    }
    alignment
}

/// Whether the line of `run` has a word of more than one letter.
fn has_words(run: &Range<usize>, tokens: &[Token]) -> bool {
    let line = tokens[run.start].line;
    let own =
        &tokens[tokens.partition_point(|token| token.line < line)..tokens.partition_point(|token| token.line <= line)];
    own.iter().any(|token| token.value.is_none() && token.range.len() > 2)
}

/// The runs of tokens that print `value`.
fn runs(member: &Member, value: &Value, tokens: &[Token], layout: &Layout<'_>) -> Vec<Range<usize>> {
    if !is_text(member) {
        let prints = |index: &usize| tokens[*index].value.as_ref().is_some_and(|own| same_value(own, value));
        return (0..tokens.len()).filter(prints).map(|index| index..index + 1).collect();
    }
    let covering = |place: Range<usize>| {
        tokens.partition_point(|token| token.range.end <= place.start)
            ..tokens.partition_point(|token| token.range.start < place.end)
    };
    let Some(text) = value.as_str() else { return Vec::new() };
    let mut places = layout.find_loosely(text);
    if places.is_empty() {
        places.extend(layout.find_wrapped(text, 0).map(|pieces| pieces[0].clone()));
    }
    places.into_iter().map(covering).filter(|run| !run.is_empty()).collect()
}
