//! The cells of the row that an amount would end: its quantity, its price and its name.

use std::ops::Range;

use rust_decimal::Decimal;

use super::figures::{Figure, FigureLine, Look, words_between};
use super::header::{Column, Header};
use super::terms::{Caption, Role};
use super::{Statement, names};
use crate::Layout;

#[derive(Clone, Debug)]
pub struct Row {
    /// From the first line of its name to the last of its figures.
    pub lines: Range<usize>,
    /// A piece for each line that the name wraps over.
    pub name: Vec<Range<usize>>,
    pub quantity: Option<Figure>,
    pub price: Option<Figure>,
    pub amount: Figure,
    pub percent: Option<Figure>,
    /// Whether quantity and price give the amount.
    pub multiplies: bool,
    /// What its name says that it is, if not an item.
    pub role: Option<Role>,
}

impl Statement {
    /// The row that has its amount on `self.lines[index]`, in the money column that is `from_right`.
    pub(super) fn row(&self, layout: &Layout<'_>, index: usize, from_right: usize) -> Option<Row> {
        let own = &self.lines[index];
        let amount = own.amount(from_right)?.clone();
        let header = self.header_of(own.line);
        let before = |figure: &&Figure| figure.range.start < amount.range.start;
        let mut figures: Vec<_> =
            own.figures.iter().filter(|figure| before(figure) || figure.look == Look::Count).collect();
        let mut lines = own.line..own.line + 1;
        let headed = header.and_then(|header| names::whole_cell(layout, header, own));
        // The quantity may be printed too close to the name to be a cell of its own.
        let holds_factor = |cell: &Range<usize>| {
            let outside: Vec<_> =
                figures.iter().copied().filter(|figure| !cell.contains(&figure.range.start)).collect();
            product(&outside, &amount, header).is_none() && product(&figures, &amount, header).is_some()
        };
        let headed = headed.filter(|cell| !holds_factor(cell));
        figures.retain(|figure| headed.as_ref().is_none_or(|cell| !cell.contains(&figure.range.start)));
        let mut named = Some(own).filter(|own| !own.name.is_empty() || headed.is_some());

        let above = index.checked_sub(1).map(|above| &self.lines[above]).filter(|above| above.line + 1 == own.line);
        let below = self.lines.get(index + 1).filter(|below| below.line == own.line + 1);
        let gives_amount =
            |other: &FigureLine| product(&other.figures.iter().collect::<Vec<_>>(), &amount, header).is_some();
        if product(&figures, &amount, header).is_none() && own.money().count() <= 1 {
            // The amount may stand a line below the rest of its row, or the factors on a line of their own.
            let has_two_columns = header.is_some_and(|header| {
                header.position(Column::Price).is_some() && header.position(Column::Amount).is_some()
            });
            let is_rest = |above: &&FigureLine| {
                let lacks_amount = above.money().count() == 1 && above.plain_role().is_none();
                lacks_amount && (gives_amount(above) || (has_two_columns && above.figures.len() > 2))
            };
            let is_factors =
                |other: &&FigureLine| other.name.is_empty() && other.figures.len() <= 3 && gives_amount(other);
            if let Some(above) = above.filter(|above| named.is_none() && is_rest(above)) {
                (figures, named, lines.start) = (above.figures.iter().collect(), Some(above), above.line);
            } else if let Some(below) = below.filter(is_factors).filter(|_| named.is_some()) {
                (figures, lines.end) = (below.figures.iter().collect(), below.line + 1);
            } else if let Some(above) = above.filter(is_factors).filter(|above| above.figures.len() == 2) {
                (figures, lines.start) = (above.figures.iter().collect(), above.line);
            } else if let Some(stacked) =
                self.stacked_factors(index).filter(|stacked| product(stacked, &amount, header).is_some())
            {
                (figures, named, lines.start) = (stacked, None, own.line - 2);
            }
        }

        let line = layout.line(named.map_or(own.line, |named| named.line))?;
        let mut position = None;
        if header.is_some_and(|header| header.has_positions(layout)) {
            position = named
                .and_then(|named| named.figures.first())
                .filter(|first| first.opens_line && first.look == Look::Bare);
            figures.retain(|figure| position.is_none_or(|position| position.range != figure.range));
        }
        let factors = product(&figures, &amount, header);
        let multiplies = factors.is_some() && !amount.value.is_zero();
        let (mut quantity, price) = match factors {
            Some((quantity, price)) => (Some(quantity), Some(price)),
            None => unmatched_factors(layout, &figures, header),
        };

        let used = [position, quantity, price, Some(&amount)];
        let is_cell = |figure: &&Figure| {
            // A price that is glued to the name stays in it, as a name does not end within a token.
            let is_glued = layout.text[..figure.token.start].ends_with(|c: char| !c.is_whitespace() && c != '|');
            let is_barcode = figure.look == Look::Bare && figure.range.len() >= 8;
            (used.iter().flatten().any(|used| used.range == figure.range)
                && (!is_glued || figure.range == amount.range || figure.fills_cell))
                || is_barcode
                || figure.range.start > amount.range.start
                || figure.fills_cell
        };
        let mut name = match named {
            Some(_) if headed.is_some() => headed,
            Some(named) => {
                names::choose(layout, words_between(layout, line, named.figures.iter().filter(is_cell)), header)
            }
            None => None,
        };
        if name.is_none() {
            let above = self.name_above(layout, lines.start)?;
            let figures = self.line(above).map_or(&[][..], |line| &line.figures);
            let opening = figures.iter().filter(|first| first.opens_line && is_count(first));
            let has_positions = header.is_some_and(|header| header.has_positions(layout));
            let is_taken = quantity.is_none() || has_positions;
            let opening = opening.filter(|_| is_taken);
            quantity = quantity.or(opening.clone().next().filter(|_| !has_positions));
            name = names::choose(layout, words_between(layout, layout.line(above)?, opening), header);
            lines.start = above;
        }
        let name = names::without_ornaments(layout, name?);
        let caption = Caption::new(&layout.text[name.clone()], layout.packs());
        Some(Row {
            lines,
            role: caption.role().filter(|&role| caption.is_plain() || role == Role::Discount),
            name: vec![name],
            quantity: quantity.cloned(),
            price: price.cloned(),
            percent: named.unwrap_or(own).figures.iter().rfind(|figure| figure.look == Look::Percent).cloned(),
            amount,
            multiplies,
        })
    }

    /// The figures of the two lines above, where a table is written one cell a line.
    fn stacked_factors(&self, index: usize) -> Option<Vec<&Figure>> {
        let lines = &self.lines[index.checked_sub(2)?..=index];
        let is_stacked = lines.iter().all(|line| line.name.is_empty() && line.figures.len() == 1)
            && lines[0].line + 2 == lines[2].line;
        is_stacked.then(|| vec![&lines[0].figures[0], &lines[1].figures[0]])
    }

    /// The line that names a row whose figures are on `line`: the first of up to two lines of words above it.
    fn name_above(&self, layout: &Layout<'_>, line: usize) -> Option<usize> {
        let is_words = |index: &usize| {
            self.line(*index).is_none_or(|line| line.money().next().is_none() && !line.name.is_empty())
                && self.header_of(index + 1).is_none_or(|header| header.line != *index)
        };
        let near = line.checked_sub(1).filter(is_words)?;
        // Only after a header or another row is it known where this one starts.
        let far = near.checked_sub(1).filter(is_words).filter(|&far| far > 0 && !is_words(&(far - 1)));
        let is_joined = layout.line(near).is_some_and(|near| !near.follows_blank);
        Some(far.filter(|_| is_joined && self.header_of(line).is_some()).unwrap_or(near))
    }
}

/// The quantity and the price among `figures` that give `amount`, perhaps after a printed discount.
fn product<'f>(figures: &[&'f Figure], amount: &Figure, header: Option<&Header>) -> Option<(&'f Figure, &'f Figure)> {
    let price_first =
        header.and_then(|header| Some(header.position(Column::Price)? < header.position(Column::Quantity)?));
    let cent = Decimal::new(1, amount.value.scale().max(2));
    let mut best = None;
    for (i, &quantity) in figures.iter().enumerate() {
        for (j, &price) in figures.iter().enumerate() {
            if i == j
                || (amount.value.is_zero() && !is_count(quantity))
                || quantity.look == Look::Percent
                || matches!(price.look, Look::Percent | Look::Count)
            {
                continue;
            }
            let Some(full) = quantity.value.checked_mul(price.value).filter(|_| !quantity.value.is_zero()) else {
                continue;
            };
            let is_near =
                |value: Decimal| value.abs().checked_sub(amount.value.abs()).is_some_and(|off| off.abs() <= cent);
            let after = |(k, discount): (usize, &&Figure)| {
                let off = full.checked_mul(discount.value.abs()).map(|off| off / Decimal::ONE_HUNDRED);
                k != i && k != j && off.and_then(|off| full.checked_sub(off)).is_some_and(is_near)
            };
            let is_exact = is_near(full);
            if !is_exact && !figures.iter().enumerate().any(after) {
                continue;
            }
            let in_order = price_first.unwrap_or(false) == (j < i);
            // As in `4 Cola  3.25  13.00`.
            let price_counts_name = price.opens_line && !price.fills_cell && is_count(price);
            let rank = (
                is_exact,
                price_first.is_some() && in_order,
                !price_counts_name,
                quantity.precedes_unit && in_order,
                quantity.fills_cell,
                quantity.look == Look::Count,
                price.look == Look::Money,
                quantity.look != Look::Money,
                in_order,
                i,
            );
            if best.as_ref().is_none_or(|(known, _)| rank > *known) {
                best = Some((rank, (quantity, price)));
            }
        }
    }
    best.map(|(_, factors)| factors)
}

/// The quantity and the price by their looks, where they do not multiply out or one is missing.
fn unmatched_factors<'f>(
    layout: &Layout<'_>,
    figures: &[&'f Figure],
    header: Option<&Header>,
) -> (Option<&'f Figure>, Option<&'f Figure>) {
    let line_of = |figure: &Figure| layout.grid().line_at(figure.range.start);
    let under = |column: Column| {
        let heading = &header?.headings[header?.position(column)?].0;
        figures.iter().copied().rfind(|figure| {
            let cell = layout.cell_in_column(heading, line_of(figure));
            figure.look != Look::Percent && cell.is_some_and(|cell| cell == figure.token)
        })
    };
    let counts = figures.iter().copied().filter(|figure| is_count(figure));
    let is_times = |figure: &&Figure| layout.text[figure.token.clone()].contains(['x', 'X', '×', '@']);
    let quantity = under(Column::Quantity)
        .or_else(|| counts.clone().find(|figure| figure.opens_line))
        .or_else(|| counts.clone().rfind(|figure| figure.fills_cell))
        .or_else(|| counts.clone().rfind(is_times).filter(|figure| !is_amid_words(layout, figure)));
    let is_other = |figure: &&Figure| quantity.is_none_or(|quantity| quantity.range != figure.range);
    let price = under(Column::Price).or_else(|| {
        figures
            .iter()
            .copied()
            .filter(is_other)
            .find(|figure| figure.look == Look::Money && !is_amid_words(layout, figure))
    });
    (quantity, price)
}

fn is_count(figure: &Figure) -> bool {
    const MOST_BARE: i64 = 100;
    let is_small = figure.value.is_integer() && !figure.value.is_zero() && figure.value.abs() < MOST_BARE.into();
    figure.look == Look::Count
        || (figure.look != Look::Percent && is_small && (figure.look == Look::Bare || figure.value < 10.into()))
}

/// Whether more of its cell follows the figure, as in `PHP 8.10 upgrade` or `Screw 4 x 40`.
fn is_amid_words(layout: &Layout<'_>, figure: &Figure) -> bool {
    let line = layout.line(layout.grid().line_at(figure.range.start)).filter(|line| line.cells.len() > 1);
    let rest =
        line.and_then(|line| layout.text.get(figure.token.end..line.cells[line.cell_at(figure.range.start)].end));
    !figure.fills_cell && rest.is_some_and(|rest| rest.contains(char::is_alphanumeric) && !rest.contains(['.', ',']))
}
