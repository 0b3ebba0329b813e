//! The figures on one line: its amounts, counts and percentages, and the words around them.

use std::ops::Range;

use rust_decimal::Decimal;

use super::terms::{Caption, Role};
use crate::print::{PrintedNumber, currency};
use crate::{Layout, Line, trimmed};

/// A line with more figures is prose or a matrix. Only the last of them are weighed.
const MAX_FIGURES: usize = 12;
/// A longer line is prose.
const LONGEST_LINE: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// It has cents, grouping or a currency.
    Money,
    /// A count, a code, or an amount in a currency without cents.
    Bare,
    /// A unit or a multiplication sign goes with it.
    Count,
    Percent,
}

#[derive(Clone, Debug)]
pub struct Figure {
    pub range: Range<usize>,
    /// With its sign, currency or unit.
    pub token: Range<usize>,
    pub value: Decimal,
    pub look: Look,
    /// Whether its cell has no words besides.
    pub fills_cell: bool,
    pub opens_line: bool,
    /// Whether the next cell is a unit, as it is after a quantity, and after some prices.
    pub precedes_unit: bool,
}

/// A line that has figures.
#[derive(Clone, Debug)]
pub struct FigureLine {
    pub line: usize,
    pub figures: Vec<Figure>,
    /// The stretches between the figures that hold words.
    pub name: Vec<Range<usize>>,
    pub caption: Caption,
    pub role: Option<Role>,
    /// Whether words follow its last amount, as they do in a sentence.
    pub runs_on: bool,
}

impl FigureLine {
    pub(super) fn new(layout: &Layout<'_>, index: usize) -> Option<Self> {
        let line = layout.line(index).filter(|line| line.range.len() <= LONGEST_LINE)?;
        let mut figures = figures(layout, line);
        figures.drain(..figures.len().saturating_sub(MAX_FIGURES));
        let last = figures.iter().rfind(|figure| figure.look == Look::Money).or(figures.last())?;
        let name = words_between(layout, line, figures.iter());
        let trailing = name.iter().filter(|piece| piece.start >= last.token.end);
        let runs_on = trailing.map(|piece| letter_count(&layout.text[piece.clone()])).sum::<usize>() > 4;

        // An amount that stands alone may have its caption on the line above.
        let above = index.checked_sub(1).and_then(|above| layout.line(above));
        // Where captions and amounts are both stacked, the last caption is not the first amount's.
        let has_numbers = |line: &Line| !layout.numbers_in(&line.range).is_empty();
        let is_caption = |line: &Line| {
            !has_numbers(line) && Caption::new(&layout.text[line.range.clone()], layout.packs()).plain_role().is_some()
        };
        let above = above.filter(|_| {
            name.is_empty() && !index.checked_sub(2).and_then(|far| layout.line(far)).is_some_and(is_caption)
        });
        let is_rate = |number: &PrintedNumber| layout.text[number.range.end..].trim_start_matches(' ').starts_with('%');
        let caption = match above {
            Some(above)
                if name.is_empty() && figures.len() == 1 && layout.numbers_in(&above.range).iter().all(is_rate) =>
            {
                Caption::new(&layout.text[above.range.clone()], layout.packs())
            }
            _ => Caption::new(&layout.joined(&name), layout.packs()),
        };
        // A sum may share its line with other text.
        let near =
            name.iter().rfind(|piece| piece.end <= last.range.start).filter(|_| name.len() > 1 && !caption.is_plain());
        let near = near.map(|piece| Caption::new(&layout.text[piece.clone()], layout.packs()));
        let is_sum = |near: &Caption| {
            near.is_plain() && matches!(near.role(), Some(Role::Subtotal | Role::Net | Role::Total | Role::Due))
        };
        let caption = near.filter(is_sum).unwrap_or(caption);
        let role = match caption.role() {
            Some(Role::Count) if last.look == Look::Money && caption.mentions(Role::Total) => Some(Role::Total),
            None if caption.is_final()
                && caption.is_plain()
                && figures.iter().any(|figure| figure.look == Look::Percent) =>
            {
                Some(Role::Tax)
            }
            role => role,
        };
        Some(Self { line: index, figures, name, caption, role, runs_on })
    }

    /// One for each sum, if the line has several, as `Cash 50.00  Change 5.00` does.
    pub(super) fn split(self, layout: &Layout<'_>) -> Vec<Self> {
        if let Some(parts) = self.net_tax_and_total() {
            return parts;
        }
        let part = |(piece, amount): (&Range<usize>, &Figure)| {
            let caption = Caption::new(&layout.text[piece.clone()], layout.packs());
            let role = caption
                .role()
                .filter(|_| caption.is_plain() && piece.end <= amount.range.start)
                .filter(|&role| role != Role::Count)?;
            Some(Self {
                figures: vec![amount.clone()],
                name: vec![piece.clone()],
                caption,
                role: Some(role),
                runs_on: false,
                ..self
            })
        };
        // With no words of its own, it may stand under headings such as `Net`, `VAT` and `Total`.
        let above = self.line.checked_sub(1).filter(|_| self.name.is_empty());
        let headings = above.iter().flat_map(|&above| {
            self.figures.iter().filter_map(move |figure| layout.cell_in_column(&figure.token, above))
        });
        let captions: Vec<_> = self.name.iter().cloned().chain(headings).collect();
        let parts: Option<Vec<_>> = captions.iter().zip(&self.figures).map(part).collect();
        parts
            .filter(|parts| parts.len() > 1 && parts.len() == self.figures.len() && parts[0].role != parts[1].role)
            .unwrap_or_else(|| vec![self])
    }

    /// The three sums of a line such as `Total 100.00 19.00 119.00`.
    fn net_tax_and_total(&self) -> Option<Vec<Self>> {
        let [net, tax, total] = self.money().collect::<Vec<_>>()[..] else { return None };
        let is_tax = !tax.value.is_zero()
            && tax.value.is_sign_negative() == net.value.is_sign_negative()
            && tax.value.abs() < net.value.abs();
        let part =
            |(figure, role): (&Figure, Role)| Self { figures: vec![figure.clone()], role: Some(role), ..self.clone() };
        let adds_up =
            self.plain_role() == Some(Role::Total) && is_tax && net.value.checked_add(tax.value) == Some(total.value);
        adds_up.then(|| [(net, Role::Net), (tax, Role::Tax), (total, Role::Total)].map(part).into())
    }

    pub fn money(&self) -> impl DoubleEndedIterator<Item = &Figure> + Clone {
        self.figures.iter().filter(|figure| figure.look == Look::Money)
    }

    /// The amount in the money column that is `from_right`, or else a bare number that ends the line.
    pub fn amount(&self, from_right: usize) -> Option<&Figure> {
        let bare = self.figures.last().filter(|last| last.look == Look::Bare && !self.runs_on);
        let money = self.money().rev().take(from_right + 1).last();
        match (money, bare) {
            // In `2 x 1,500  3000` only the print differs.
            (Some(money), Some(bare)) if money.value.scale() == 0 && bare.value >= money.value => Some(bare),
            _ => money.or(bare),
        }
    }

    pub fn percent(&self) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.look == Look::Percent)
    }

    /// The rate on a line of tax: a percentage, or the figure that makes one amount of another.
    pub fn rate(&self) -> Option<&Figure> {
        let gives = |rate: &Figure, base: &Figure, tax: &Figure| {
            let off = base
                .value
                .checked_mul(rate.value)
                .and_then(|full| (full / Decimal::ONE_HUNDRED).checked_sub(tax.value));
            off.is_some_and(|off| off.abs() <= Decimal::new(1, 2))
                && rate.range != base.range
                && rate.range != tax.range
        };
        let is_rate = |rate: &&Figure| {
            rate.value < 50.into()
                && self.money().any(|base| self.money().any(|tax| base.range != tax.range && gives(rate, base, tax)))
        };
        self.percent().or_else(|| self.figures.iter().find(is_rate))
    }

    /// Its role, if the caption says nothing else.
    pub fn plain_role(&self) -> Option<Role> {
        self.role.filter(|_| self.caption.is_plain())
    }
}

fn figures(layout: &Layout<'_>, line: &Line) -> Vec<Figure> {
    let mut figures: Vec<Figure> = Vec::new();
    let numbers = layout.numbers_in(&line.range);
    for (index, number) in numbers.iter().enumerate() {
        let cell = &line.cells[line.cell_at(number.range.start)];
        if number.range.end > cell.end || figures.last().is_some_and(|last| number.range.start < last.range.end) {
            continue;
        }
        // `2 150.00` is one number only if it has its cell to itself.
        let has_parts = numbers.get(index + 1).is_some_and(|next| next.range.start < number.range.end);
        let Some(figure) = figure(layout, number, cell, line) else { continue };
        if !has_parts || (figure.token == *cell && line.cells.len() > 1) {
            figures.push(figure);
        }
    }
    figures
}

/// `None` for a number that is part of a name, as in `600ml` or `A4/2`.
fn figure(layout: &Layout<'_>, number: &PrintedNumber, cell: &Range<usize>, line: &Line) -> Option<Figure> {
    let (text, range) = (layout.text, number.range.clone());
    let (before, after) = (text.get(cell.start..range.start)?, &text[range.end..cell.end]);
    let prefix = before.rsplit(char::is_whitespace).next().unwrap_or("");
    let suffix = after.split(char::is_whitespace).next().unwrap_or("");
    let previous = before[..before.len() - prefix.len()].split_whitespace().next_back().unwrap_or("");
    let next = after[suffix.len()..].split_whitespace().next().unwrap_or("");
    let core = |affix: &str| affix.trim_matches(|c| "-−+()*@:.,=#".contains(c)).to_owned();
    let (lead, tail) = (core(prefix), core(suffix));
    let is_currency = |word: &str| !word.is_empty() && currency::is_code_or_sign(word.trim_end_matches('.'));

    let is_bracketed = prefix.contains('(') && suffix.contains(')');
    let readings = number.readings.iter().copied();
    let largest = readings.clone().max_by_key(|value| (value.abs(), value.is_sign_positive()))?;
    let is_grouped = largest.scale() == 0 && !text[range.clone()].chars().all(char::is_numeric);
    // One letter before an amount is a sign too, as the rand's is.
    let has_initial = lead.len() == 1 && lead.starts_with(char::is_uppercase) && largest.scale() == 2;
    // `1 FR ORIGINAL` is no franc.
    let is_next_currency = is_currency(next) && (largest.scale() > 0 || after.trim_end().ends_with(next));
    let has_currency =
        has_initial || is_currency(&lead) || is_currency(&tail) || (lead.is_empty() && is_currency(previous));
    let is_money = largest.scale() >= 2 || is_grouped || has_currency || (tail.is_empty() && is_next_currency);

    let unit = if tail.is_empty() { next.trim_end_matches('.') } else { &tail };
    let is_times = |word: &str| word.eq_ignore_ascii_case("x") || word == "×";
    // A letter after an amount is a tax class.
    let multiplies_next = suffix.strip_prefix(['x', 'X']).is_some_and(|rest| rest.starts_with(char::is_numeric));
    let is_flagged = is_money && tail.len() <= 2 && !layout.packs().has("units.of_size", &tail);
    let is_multiplied = is_times(&lead)
        || is_times(unit)
        || unit == "@"
        || suffix == "@"
        || (multiplies_next && suffix.contains(['.', ',']));
    let is_measured = tail.is_empty()
        && !has_currency
        && layout.packs().has("units.of_quantity", unit)
        && !layout.packs().has("units.of_price", unit);
    let look = if unit.starts_with('%') {
        Look::Percent
    } else if (is_multiplied && !is_money) || is_measured {
        Look::Count
    } else if is_money && (tail.is_empty() || is_flagged || is_currency(&tail) || tail.starts_with('/')) {
        Look::Money
    } else if lead.is_empty() && tail.is_empty() && !prefix.contains('#') {
        Look::Bare
    } else if lead.is_empty() && layout.packs().has("units.pieces", &tail) {
        Look::Count
    } else {
        return None;
    };

    let is_glued = (look == Look::Percent && suffix.starts_with('%') && letter_count(suffix) > 0) || multiplies_next;
    let mut token = range.start..range.end + if is_glued { 1 } else { suffix.len() };
    if lead.is_empty() || has_initial || is_currency(&lead) || is_times(&lead) {
        token.start -= prefix.len();
        if is_currency(previous) && look == Look::Money {
            token.start = cell.start + before[..before.len() - prefix.len()].rfind(previous)?;
        }
    }
    let takes_next = tail.is_empty() && !next.is_empty();
    let is_unit = is_times(unit) || unit == "@" || unit == "%" || layout.packs().has("units.of_quantity", unit);
    if takes_next && (is_next_currency || (is_unit && matches!(look, Look::Count | Look::Percent))) {
        token.end = range.end + suffix.len() + after[suffix.len()..].find(next)? + next.len();
    }
    let value = if is_bracketed && look == Look::Money { -largest.abs() } else { largest };
    let fills_cell = letter_count(&text[cell.clone()].replace(['x', 'X'], "")) <= letter_count(&text[token.clone()]);
    let opens_line = token.start == line.cells[0].start;
    let next_cell = line.cells.get(line.cell_at(range.start) + 1).filter(|_| token.end == cell.end);
    let precedes_unit =
        next_cell.is_some_and(|next| layout.packs().has("units.of_quantity", text[next.clone()].trim_end_matches('.')));
    Some(Figure { range, token, value, look, fills_cell, opens_line, precedes_unit })
}

/// The stretches of `line`, within cells and outside `figures`, that hold a word.
pub(super) fn words_between<'f>(
    layout: &Layout<'_>,
    line: &Line,
    figures: impl Iterator<Item = &'f Figure> + Clone,
) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    for cell in &line.cells {
        let mut start = cell.start;
        for figure in figures.clone().filter(|figure| cell.contains(&figure.range.start)) {
            pieces.push(start..figure.token.start.max(start));
            start = figure.token.end.max(start);
        }
        pieces.push(start.min(cell.end)..cell.end);
    }
    let is_wordy = |piece: &Range<usize>| {
        let content = layout.text[piece.clone()].trim_end_matches('.');
        // `SVC` is a currency, and a service charge.
        let is_currency = currency::is_code_or_sign(content) && Caption::new(content, layout.packs()).role().is_none();
        let is_one_letter = letter_count(content) == 1 && content.is_ascii() && !content.contains(char::is_numeric);
        letter_count(content) > 0 && !is_one_letter && !is_currency && !layout.packs().has("units.of_quantity", content)
    };
    pieces.into_iter().map(|piece| trimmed(layout.text, piece)).filter(is_wordy).collect()
}

pub fn letter_count(text: &str) -> usize {
    text.chars().filter(|&c| c.is_alphabetic() && c != 'º').count()
}
