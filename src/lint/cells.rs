//! Holds the cells of an item to the row of the table that it stands in, and a list of taxes to the printed taxes.

use rightshape_page::Layout;
use rightshape_page::print::decimal_of;
use rightshape_page::table::{Column, Row};
use rust_decimal::Decimal;
use serde_json::Value;

use super::lists::{List, Member};
use super::rows::Seat;

fn number(item: &Value, member: Option<&Member>) -> Option<Decimal> {
    decimal_of(item[member?.key.as_ref()?].as_number()?)
}

/// The key of a cell of `item` that the table gives to another column or row, and why.
pub(super) fn misplaced<'l>(
    list: &'l List,
    item: &Value,
    seat: &Seat,
    layout: &Layout<'_>,
) -> Option<(&'l str, &'static str)> {
    let statement = layout.statement();
    let table = statement.table.as_ref().filter(|table| table.is_confirmed())?;
    let row_of = |at: usize| table.row_at(layout.grid().line_at(at));
    let row = row_of(seat.name.start)?;

    let header = statement.header_of(row.lines.start);
    let is_headed = header.is_some_and(|header| {
        [Column::Quantity, Column::Price].iter().all(|&column| header.position(column).is_some())
    });
    let factors = row.quantity.as_ref().zip(row.price.as_ref()).filter(|_| is_headed && row.multiplies);
    if let Some((quantity, price)) = factors {
        for (column, own, other) in [(Column::Quantity, quantity, price), (Column::Price, price, quantity)] {
            let is_others = |given: Decimal| given != own.value && [other.value, row.amount.value].contains(&given);
            if number(item, list.member(column)).is_some_and(is_others) {
                return Some((list.member(column)?.key.as_deref()?, "stands in another column of its row"));
            }
        }
    }

    // A code may be printed once for several rows, but then not within one of them.
    let key = list.member(Column::Code)?.key.as_deref()?;
    let places = layout.find_all(item[key].as_str()?);
    let is_other = |other: &Row| other.lines != row.lines;
    let is_elsewhere = !places.is_empty() && places.iter().all(|place| row_of(place.start).is_some_and(is_other));
    is_elsewhere.then_some((key, "stands in another row"))
}

/// Why `items` are not the taxes by rate, if the arithmetic bears the printed ones out.
pub(super) fn tax_fault(list: &List, items: &[(String, &Value)], layout: &Layout<'_>) -> Option<String> {
    let (mut printed, is_borne_out) = layout.statement().sums().taxes_by_rate();
    let packs = layout.packs();
    let is_rate = |member: &&Member| member.column == Some(Column::Price) || member.is_called("items.rates", packs);
    let rate = list.members.iter().find(is_rate);
    let amount = list.members.iter().find(|member| !is_rate(member) && member.is_called("items.amounts", packs))?;
    if !is_borne_out || amount.is_called("items.bases", packs) {
        return None;
    }
    printed.retain(|(_, tax)| !tax.value.is_zero());
    for (_, item) in items {
        let Some(given) = number(item, Some(amount)).filter(|given| !given.is_zero()) else { continue };
        let fits_rate = |own: Option<Decimal>| own.zip(number(item, rate)).is_none_or(|(own, given)| own == given);
        match printed.iter().position(|(line, tax)| tax.value == given && fits_rate(line.rate().map(|own| own.value))) {
            Some(index) => drop(printed.remove(index)),
            None => return Some(format!("the document prints no further tax of {given} at that rate")),
        }
    }
    printed.first().map(|(_, tax)| format!("the tax of {} is left out", tax.value))
}
