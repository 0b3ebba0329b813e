//! Whether a list holds all the items of a bill and nothing else, by the arithmetic of the printed amounts.

use rightshape_page::Layout;
use rightshape_page::print::decimal_of;
use rightshape_page::table::{FigureLine, Role, Row};
use rust_decimal::Decimal;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::rows::Seat;

/// How many taxes, charges and discounts are tried between the items and the total, each with either sign.
const MAX_ADJUSTMENTS: usize = 8;

/// Why the items, with these `amounts` and `seats`, are not those of the document. `fields` are the taxes and
/// charges that the answer gives outside lists.
pub(super) fn fault(
    amounts: &[Decimal],
    seats: &[Option<Seat>],
    total: Option<&Value>,
    fields: &[Decimal],
    layout: &Layout<'_>,
) -> Option<String> {
    let sum = amounts.iter().copied().try_fold(Decimal::ZERO, Decimal::checked_add)?;
    let total = total.and_then(Value::as_number).and_then(decimal_of);
    let statement = layout.statement();
    let lines: FxHashSet<_> = seats.iter().flatten().map(|seat| layout.grid().line_at(seat.name.start)).collect();

    let table = statement.table.as_ref();
    let is_item = |line: usize| table.is_some_and(|table| table.row_at(line).is_some());
    let is_sum = |line: &&FigureLine| {
        matches!(line.plain_role(), Some(Role::Subtotal | Role::Net | Role::Total | Role::Due | Role::Carried))
    };
    let is_no_item =
        |line: &&FigureLine| is_sum(line) || matches!(line.plain_role(), Some(Role::Tax | Role::Cash | Role::Change));
    if let Some(line) = statement
        .lines
        .iter()
        .filter(is_no_item)
        .find(|line| lines.contains(&line.line) && !is_item(line.line) && line.name.len() == 1)
    {
        return Some(format!("\"{}\" is a sum, a tax or a payment, not an item", layout.joined(&line.name)));
    }

    if let Some(table) = table.filter(|table| table.is_confirmed()) {
        let adds_up = !amounts.is_empty() && (sum == table.sum || statement.other_sums.contains(&sum));
        // Other items that make the same sum may be a summary, a kit for its parts, or what a void leaves. Sums of
        // sections and instalments are not. A row with no seat has its own violation.
        let end = table.rows[table.rows.len() - 1].lines.end;
        let may_be_item = |own: &FigureLine| !matches!(own.role, Some(Role::Subtotal | Role::Total));
        let are_items =
            lines.iter().all(|&line| line < end && (is_item(line) || statement.line(line).is_some_and(may_be_item)));
        if adds_up && (are_items || seats.iter().any(Option::is_none)) {
            return None;
        }
        // An item may take its name from a line above or below the one that the table has.
        let seated = seats.iter().zip(amounts).filter_map(|(seat, amount)| seat.as_ref()?.numbers.get(amount));
        let seated: FxHashSet<_> = seated.map(|amount| layout.grid().line_at(amount.start)).collect();
        let is_listed = |row: &Row| row.lines.clone().any(|line| lines.contains(&line) || seated.contains(&line));
        // A last row with no count may be a tax or a charge whose caption no pack knows.
        let is_a_field =
            |row: &Row| row.lines.end == end && row.quantity.is_none() && fields.contains(&row.amount.value);
        let is_missing =
            |row: &&Row| !is_listed(row) && !row.amount.value.is_zero() && !is_charge(row) && !is_a_field(row);
        if let Some(row) = table.rows.iter().find(is_missing) {
            return Some(format!("the row \"{}\" is left out", layout.joined(&row.name)));
        }
        let field = table.rows.last().filter(|row| !is_listed(row) && is_a_field(row));
        if adds_up || field.is_some_and(|row| sum.checked_add(row.amount.value) == Some(table.sum)) {
            return None;
        }
    }
    if amounts.is_empty() {
        let is_printed = table
            .is_some_and(|table| table.closing.is_some() || statement.header_of(table.rows[0].lines.start).is_some());
        return is_printed.then(|| "the document prints a table of items, and the list is empty".into());
    }

    let total = total?;
    let first = lines.iter().copied().min().unwrap_or(0);
    let last = lines.iter().copied().max().unwrap_or(0);
    let is_left_out = |line: &FigureLine| {
        let row = table.and_then(|table| table.row_at(line.line));
        row.is_some_and(|row| !is_charge(row) && !row.lines.clone().any(|line| lines.contains(&line)))
    };
    let others = statement.lines.iter().filter(|line| line.line > first && !lines.contains(&line.line));
    let is_last_sum =
        |line: &FigureLine| !statement.lines.iter().any(|later| later.line > line.line && is_left_out(later));
    let prints_sum = |line: &&FigureLine| {
        line.plain_role() != Some(Role::Carried) && line.money().any(|money| money.value == sum && is_most(sum, line))
    };
    let is_printed = others.clone().filter(is_sum).filter(prints_sum).take(2).any(is_last_sum);

    let may_adjust = |line: &&FigureLine| {
        let is_charged = table.and_then(|table| table.row_at(line.line).map(is_charge));
        !is_sum(line) && is_charged.unwrap_or(line.line > last || line.role.is_some())
    };
    let mut adjustments: Vec<_> =
        others.filter(may_adjust).filter_map(|line| line.money().next_back()).map(|money| money.value.abs()).collect();
    adjustments.retain(|amount| !amount.is_zero() && *amount != total.abs());
    adjustments.truncate(MAX_ADJUSTMENTS);
    let is_reconciled = is_printed || total.checked_sub(sum).is_some_and(|gap| bridges(gap, &adjustments));
    (!is_reconciled)
        .then(|| format!("the items add up to {sum}, and no printed taxes, charges or discounts make that the total"))
}

/// Whether a row may as well be counted among the charges.
fn is_charge(row: &Row) -> bool {
    let is_short = row.quantity.is_none() && row.price.is_none();
    matches!(row.role, Some(Role::Discount | Role::Shipping | Role::Rounding))
        || (is_short && matches!(row.role, Some(Role::Service | Role::Tip | Role::Tax)))
}

/// Whether some of `amounts`, each added or taken off, make `gap`.
fn bridges(gap: Decimal, amounts: &[Decimal]) -> bool {
    let Some((first, rest)) = amounts.split_first() else { return gap.is_zero() };
    [Some(gap), gap.checked_sub(*first), gap.checked_add(*first)].into_iter().flatten().any(|gap| bridges(gap, rest))
}

/// Whether `sum` is at least half of the largest amount on `line`, as a net is and a tax is not.
fn is_most(sum: Decimal, line: &FigureLine) -> bool {
    line.money().all(|money| sum.abs() >= money.value.abs() / Decimal::TWO)
}
