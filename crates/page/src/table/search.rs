//! Tells the items from the sums, taxes and payments, by a beam search over the lines that have amounts.
//!
//! A line's looks and caption give it a score as an item. A choice of items gains much more if its sum is printed
//! further down, as it is or after the taxes and charges between. The beam is fixed, so the time is linear.

use rust_decimal::Decimal;
use rustc_hash::{FxHashMap, FxHashSet};

use super::figures::{FigureLine, Look};
use super::terms::{Caption, Role};
use super::{Row, Statement, Table};
use crate::Layout;

const BEAM: usize = 32;
/// The cost of leaving out, between the first item and the sum, a line that looks like an item.
const SKIP: f32 = 1.5;
/// The cost of each other line there.
const DISTANCE: f32 = 0.02;
/// The cost of going on with short rows after a sum: they are more often charges than items.
const RESUME: f32 = 2.5;
/// The cost of starting just after a line that looks like an item.
const LATE_START: f32 = 0.5;
/// The cost of taking a percentage of the items before as an item.
const LEVIED: f32 = 2.0;
const CONFIRMED: f32 = 5.0;

#[derive(Clone, Copy, Default)]
struct Path {
    score: f32,
    sum: Decimal,
    /// The sum of the items since the last subtotal.
    section: Decimal,
    /// The taxes, charges and discounts since the last item.
    adjustments: Decimal,
    items: usize,
    skipped: usize,
    /// The first line that no item has taken.
    free_from: usize,
    /// The last item, in the list of links.
    link: Option<usize>,
    is_summed: bool,
    has_resumed: bool,
}

/// How most amounts of a document are printed.
struct Habits {
    has_cents: bool,
    /// Apart from their captions, in a cell of their own.
    has_cells: bool,
    /// The line of the change. No item follows the payment.
    change: Option<usize>,
}

/// A finished choice, and the line that confirms it.
type Ending = (Path, Option<usize>);

impl Statement {
    /// The best table with its amounts in the money column that is `from_right`, and its score.
    pub(super) fn search(&self, layout: &Layout<'_>, from_right: usize) -> Option<(f32, Table)> {
        let mut rows: Vec<_> = (0..self.lines.len()).map(|index| self.row(layout, index, from_right)).collect();
        let lent = self.lent_lines(layout, &rows);
        let habits = self.habits(layout);
        // Each item, with the one before it.
        let mut links: Vec<(usize, Option<usize>)> = Vec::new();
        let mut beam: Vec<Path> = Vec::new();
        let mut best: Option<Ending> = None;
        let mut offer = |path: Path, bonus: f32, closing: Option<usize>| {
            if best.is_none_or(|(known, _)| path.score + bonus > known.score) {
                best = Some((Path { score: path.score + bonus, ..path }, closing));
            }
        };
        let (mut previous, mut late_start) = (0, 0.0);
        // A summary may come before its details.
        let mut totals = FxHashMap::default();
        for (index, line) in self.lines.iter().enumerate().filter(|(_, line)| line.amount(0).is_some()) {
            let row = rows[index].as_ref().filter(|_| !lent.contains(&line.line));
            let score = row.map(|row| self.item_score(layout, line, row, &habits));
            let has_new_page = self.has_page_break(layout, previous, line.line);
            let mut next = Vec::with_capacity(2 * beam.len() + 1);
            for mut path in beam.drain(..).chain([Path { score: -late_start, ..Path::default() }]) {
                if path.items > 0 {
                    path.score -= DISTANCE * (line.line - previous).min(20) as f32;
                    path.is_summed &= !has_new_page;
                    if let Some(bonus) = self.confirmation(&path, index) {
                        offer(path, bonus, Some(line.line));
                    }
                    next.extend(path.passing(line, score));
                }
                let (Some(row), Some(score)) = (row, score) else { continue };
                if let Some(mut taken) = path.taking(row, if path.is_levied(line) { score - LEVIED } else { score }) {
                    links.push((index, path.link));
                    taken.link = Some(links.len() - 1);
                    let summary = totals.get(&taken.sum).copied().filter(|_| taken.items > 1);
                    offer(taken, summary.map_or(0.0, |_| CONFIRMED - 1.0), summary);
                    next.push(taken);
                }
            }
            next.sort_by(|a, b| b.score.total_cmp(&a.score));
            let mut seen = FxHashSet::default();
            next.retain(|path| seen.insert((path.sum, path.adjustments, path.is_summed)));
            next.truncate(BEAM);
            beam = next;
            previous = line.line;
            late_start = if score.is_some_and(|score| score > 0.5) { LATE_START } else { late_start / 2.0 };
            if line.plain_role() == Some(Role::Total) {
                totals.extend(line.amounts().map(|amount| (amount, line.line)));
            }
        }

        let (path, closing) = best.filter(|(path, _)| path.score > 0.0)?;
        let chosen = std::iter::successors(path.link, |&link| links[link].1);
        let mut rows: Vec<_> = chosen.filter_map(|link| rows[links[link].0].take()).collect();
        rows.reverse();
        self.unwrap_names(layout, &mut rows);
        let is_caption = |row: &Row| {
            (row.role == Some(Role::Count) && row.lines.len() > 1)
                || Caption::new(&layout.text[row.name[0].clone()], layout.packs()).is_filler()
        };
        let is_named = rows.len() < 2 || !rows.iter().all(is_caption);
        Some((path.score, Table { rows, is_named, sum: path.sum, closing, skipped: path.skipped }))
    }

    /// The lines whose figures belong to a row that has its amount on another line.
    fn lent_lines(&self, layout: &Layout<'_>, rows: &[Option<Row>]) -> FxHashSet<usize> {
        let mut lent = FxHashSet::default();
        for (row, own) in rows.iter().zip(&self.lines) {
            let Some(row) = row.as_ref().filter(|_| !lent.contains(&own.line)) else { continue };
            let factors = [&row.quantity, &row.price].into_iter().flatten();
            lent.extend(
                factors.map(|factor| layout.grid().line_at(factor.range.start)).filter(|&line| line != own.line),
            );
        }
        lent
    }

    /// Whether a page ends between two lines: by its boxes, a form feed, its number, or a repeated header.
    fn has_page_break(&self, layout: &Layout<'_>, above: usize, below: usize) -> bool {
        let (first, last) = (&layout.grid().lines[above].range, &layout.grid().lines[below].range);
        let page = |range| layout.level_boxes(range).first().map(|area| area.page);
        let between = layout.text.get(first.start..last.start).unwrap_or("");
        self.header_of(below).is_some_and(|header| header.line > above)
            || page(first) != page(last)
            || between.contains('\u{c}')
            || layout.packs().words("pages").occur_in(between)
    }

    fn habits(&self, layout: &Layout<'_>) -> Habits {
        let with_money: Vec<_> = self.lines.iter().filter(|line| line.money().next().is_some()).collect();
        let with_cents = with_money.iter().filter(|line| line.money().any(|money| money.value.scale() == 2)).count();
        let with_cells =
            with_money.iter().filter(|line| layout.line(line.line).is_some_and(|own| own.cells.len() > 1)).count();
        Habits {
            has_cents: with_cents > 2 && 2 * with_cents > with_money.len(),
            change: self.lines.iter().find(|line| line.plain_role() == Some(Role::Change)).map(|line| line.line),
            has_cells: 2 * with_cells > with_money.len(),
        }
    }

    fn item_score(&self, layout: &Layout<'_>, line: &FigureLine, row: &Row, habits: &Habits) -> f32 {
        let cells = layout.line(line.line).map_or(1, |own| own.cells.len());
        let lacks_cents = habits.has_cents && row.amount.value.scale() == 0 && row.amount.token == row.amount.range;
        let mut score = match row.amount.look {
            _ if row.amount.value.is_zero()
                && line.money().any(|money| !money.value.is_zero())
                && row.quantity.is_none() =>
            {
                -0.5
            }
            _ if row.amount.value.is_zero()
                && (row.amount.look == Look::Money || (cells > 1 && row.amount.range.len() == 1)) =>
            {
                0.3
            }
            Look::Money if lacks_cents => -1.0,
            _ if lacks_cents => -2.5,
            Look::Money => 1.0,
            _ if row.amount.range.len() > 7 => -1.0,
            _ if row.amount.value >= 100.into() || row.multiplies => 0.4,
            _ => -0.2,
        };
        if row.multiplies {
            score += 1.0;
        } else if row.quantity.is_some() {
            score += 0.3;
        }
        let is_full = row.multiplies || (row.quantity.is_some() && line.percent().is_none());
        score -= match (line.role.or(row.role), line.caption.is_plain()) {
            (None, _) if line.caption.is_filler() && !is_full => 1.3,
            (None, _) => 0.0,
            (Some(Role::Subtotal | Role::Net | Role::Total | Role::Due | Role::Carried | Role::Change), true) => 8.0,
            (Some(_), _) if row.multiplies => 0.5,
            (Some(Role::Shipping | Role::Service | Role::Discount), true) => 1.3,
            (Some(_), true) => 3.0,
            (Some(_), false) if is_full => 0.3,
            (Some(Role::Service), false) if line.percent().is_none() && line.caption.unknown_words() > 1 => 0.2,
            (Some(Role::Tax), false) if line.percent().is_some() => 2.0,
            (Some(_), false) => 0.9,
        };
        let own = layout.line(line.line).map_or(0..0, |own| own.range.clone());
        let is_remark = layout.text[row.name[0].clone()].ends_with(':');
        let is_dated = !layout.dates_in(&own).is_empty() && self.header_of(line.line).is_none();
        let is_early = self.headers.first().is_some_and(|first| line.line < first.line);
        let doubts = [
            (line.runs_on && !row.multiplies, 1.3),
            (is_remark && !is_full, 1.1),
            (is_dated, 0.7),
            (is_early, 1.2),
            (habits.change.is_some_and(|change| change < line.line), 3.0),
            (habits.has_cells && cells == 1 && !line.name.is_empty() && !is_full, 0.6),
        ];
        score - doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, cost)| cost).sum::<f32>()
    }

    /// What `path` gains if `self.lines[index]` prints its sum.
    fn confirmation(&self, path: &Path, index: usize) -> Option<f32> {
        let line = &self.lines[index];
        let adjusted = path.sum.checked_add(path.adjustments)?;
        let prints = |value: Decimal| !value.is_zero() && line.amounts().any(|amount| amount == value);
        let is_sum = matches!(line.role, Some(Role::Subtotal | Role::Net | Role::Total | Role::Due));
        let resumed =
            if path.has_resumed && matches!(line.role, Some(Role::Subtotal | Role::Net)) { RESUME } else { 0.0 };
        let change = self.lines.get(index + 1).filter(|next| next.role == Some(Role::Change));
        let change = change.and_then(|next| next.amount(0)).map_or(Decimal::ZERO, |change| change.value.abs());
        let is_payment = matches!(line.role, Some(Role::Cash | Role::Paid));
        match line.role {
            Some(Role::Carried) => None,
            Some(Role::Subtotal) if prints(path.sum) => Some(CONFIRMED + resumed + 1.0),
            _ if is_sum && prints(path.sum) => Some(CONFIRMED + resumed),
            // A subtotal is of the items: what stands above it is seldom a charge.
            Some(Role::Subtotal) if prints(adjusted) => Some(CONFIRMED - 2.0),
            _ if is_sum && prints(adjusted) => Some(CONFIRMED - 0.5),
            _ if prints(path.sum) && path.items > 1 => Some(CONFIRMED - 1.0),
            _ if is_payment && prints(adjusted.checked_add(change)?) => Some(CONFIRMED - 2.0),
            None if !path.adjustments.is_zero() && prints(adjusted) => Some(CONFIRMED - 2.0),
            _ => None,
        }
    }
}

impl FigureLine {
    fn amounts(&self) -> impl Iterator<Item = Decimal> {
        self.money().chain(self.amount(0)).map(|amount| amount.value)
    }

    /// What the line adds to the sum of the items, if it is a tax, a charge or a discount.
    pub fn adjustment(&self) -> Option<Decimal> {
        let amount = self.amount(0)?.value;
        match self.role {
            Some(Role::Discount) => Some(-amount.abs()),
            Some(Role::Tax | Role::Service | Role::Tip | Role::Shipping | Role::Rounding) => Some(amount),
            None if self.percent().is_some() && self.figures.len() <= 3 => Some(amount),
            _ => None,
        }
    }
}

impl Path {
    /// Whether the amount on `line` is its percentage of the items, and so a tax or a charge whatever its name.
    fn is_levied(&self, line: &FigureLine) -> bool {
        let (Some(rate), Some(amount)) = (line.percent(), line.amount(0)) else { return false };
        [Some(self.sum), self.sum.checked_add(self.adjustments)].into_iter().flatten().any(|base| {
            let share = base.checked_mul(rate.value).map(|full| full / Decimal::ONE_HUNDRED);
            let off = share.and_then(|share| share.abs().checked_sub(amount.value.abs()));
            !base.is_zero() && off.is_some_and(|off| off.abs() <= Decimal::new(1, amount.value.scale()))
        })
    }

    /// Goes past `line`, which has `item_score` if it could be an item.
    fn passing(mut self, line: &FigureLine, item_score: Option<f32>) -> Option<Self> {
        if line.amounts().any(|amount| !amount.is_zero() && (amount == self.sum || amount == self.section)) {
            // A sum that is printed twice has been carried over a page.
            self.is_summed = line.role != Some(Role::Carried) && !(self.is_summed && line.role != Some(Role::Total));
            self.section = Decimal::ZERO;
            // It may also be a second item at the same price, which the other path takes.
            self.score -=
                if line.role.is_none() && !line.name.is_empty() && !line.caption.is_filler() { 0.3 } else { 0.0 };
            self.is_summed &= !line.caption.is_filler();
            return Some(self);
        }
        if let Some(adjustment) = line.adjustment().filter(|_| line.role.is_some() || self.is_levied(line)) {
            self.adjustments = self.adjustments.checked_add(adjustment)?;
        } else if matches!(line.plain_role(), Some(Role::Subtotal | Role::Total | Role::Due)) {
            self.score -= if line.role == Some(Role::Subtotal) { 2.0 } else { 0.5 };
            self.is_summed = true;
        } else if item_score.is_some_and(|score| score > 0.5) && line.role.is_none() {
            self.score -= SKIP;
            self.skipped += 1;
        }
        Some(self)
    }

    fn taking(mut self, row: &Row, item_score: f32) -> Option<Self> {
        if row.lines.start < self.free_from {
            return None;
        }
        let amount = if row.role == Some(Role::Discount) { -row.amount.value.abs() } else { row.amount.value };
        if self.is_summed && row.price.is_none() && row.quantity.is_none() {
            self.score -= RESUME;
            self.has_resumed = true;
        }
        Some(Self {
            score: self.score + item_score,
            sum: self.sum.checked_add(amount)?,
            section: self.section.checked_add(amount)?,
            adjustments: Decimal::ZERO,
            items: self.items + 1,
            free_from: row.lines.end,
            is_summed: false,
            ..self
        })
    }
}
