//! Tells the sums and the balances of a grid from its rows, by their words and by their arithmetic.

use rust_decimal::Decimal;

use super::{Content, Grid, Role, Row, phrase_in};
use crate::{Layout, loose_words};

/// A longer label only mentions a sum.
const MOST_WORDS_OF_A_LABEL: usize = 8;
/// Figures with this many digits in all do not add up by chance.
const DIGITS_BEYOND_CHANCE: usize = 4;

/// What the words of a row say of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    None,
    Other,
    /// `Total`, or `EU total`.
    Sum,
    /// `Total Care shampoo`, or `Total operating expenses`.
    PerhapsSum,
    Balance,
    PerhapsBalance,
}

pub(super) fn assign(grid: &mut Grid, layout: &Layout<'_>) {
    // The first column labels the rows, also where it holds years or their numbers.
    let numeric: Vec<_> =
        (1..grid.columns.len()).filter(|&index| grid.columns[index].content == Content::Number).collect();
    let figures: Vec<Vec<_>> = numeric
        .iter()
        .map(|&column| layout.amounts(grid, column, false).into_iter().map(|own| Some(own.value()?.signed())).collect())
        .collect();
    let filled = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
    let usual = super::sheet::median(grid.data_rows().map(|row| filled(row) as f32)).unwrap_or(0.0) as usize;
    let last = grid.rows.iter().rposition(|row| row.role == Role::Data);

    // The sums of all rows so far, and of those since the last sum.
    let (mut all, mut section) = (vec![Decimal::ZERO; numeric.len()], vec![Decimal::ZERO; numeric.len()]);
    let (mut rows_in_section, mut rows_in_all) = (0, 0);
    for index in 0..grid.rows.len() {
        let row = &grid.rows[index];
        if row.role == Role::GroupHeading {
            (section, rows_in_section) = (vec![Decimal::ZERO; numeric.len()], 0);
        }
        if row.role != Role::Data {
            continue;
        }
        let own: Vec<Option<Decimal>> = figures.iter().map(|column| column[index]).collect();
        let matching = |sums: &[Decimal]| -> Vec<Decimal> {
            own.iter().zip(sums).filter_map(|(own, sum)| own.filter(|own| own == sum && !own.is_zero())).collect()
        };
        let adds_up = !matching(&section).is_empty() || !matching(&all).is_empty();
        let is_proven = |sums: &[Decimal], rows: usize| {
            let digits: usize =
                matching(sums).iter().map(|own| own.normalize().mantissa().abs().to_string().len()).sum();
            let printed = own.iter().flatten().filter(|own| !own.is_zero()).count();
            rows > 2 && digits >= DIGITS_BEYOND_CHANCE && matching(sums).len() == printed
        };
        let is_sparse = filled(row) < usual;
        let (role, is_unsure) = match label(row, &numeric, layout) {
            Label::Balance => (Role::Carried, false),
            Label::PerhapsBalance if is_sparse || (adds_up && rows_in_all > 1) => (Role::Carried, false),
            Label::Sum => (Role::Sum, false),
            Label::PerhapsSum if adds_up && (rows_in_section > 1 || is_sparse) => (Role::Sum, false),
            Label::PerhapsSum if is_sparse || Some(index) == last => (Role::Sum, true),
            Label::None if adds_up && rows_in_all > 1 => (Role::Sum, false),
            // A transfer may well equal the payments before it, so a row with a date is never a sum by arithmetic alone.
            _ if (is_proven(&section, rows_in_section) || is_proven(&all, rows_in_all)) && !has_date(row, layout) => {
                (Role::Sum, !is_sparse && own.iter().flatten().count() < 2)
            }
            _ => (Role::Data, false),
        };
        match role {
            Role::Data => {
                for sums in [&mut all, &mut section] {
                    for (sum, own) in sums.iter_mut().zip(&own) {
                        *sum = sum.checked_add(own.unwrap_or_default()).unwrap_or_default();
                    }
                }
                (rows_in_section, rows_in_all) = (rows_in_section + 1, rows_in_all + 1);
            }
            Role::Sum => (section, rows_in_section) = (vec![Decimal::ZERO; numeric.len()], 0),
            _ => {}
        }
        let row = &mut grid.rows[index];
        (row.role, row.is_unsure) = (role, is_unsure || (row.is_unsure && role == Role::Data));
    }

    // Under the sum of the last full row come taxes and charges, which lack most cells.
    let is_full = |row: &Row| row.role == Role::Data && filled(row) >= usual.min(3);
    let after = grid.rows.iter().rposition(is_full).map_or(0, |last| last + 1);
    let closed = grid.rows[after..].iter_mut().skip_while(|row| !matches!(row.role, Role::Sum | Role::Carried));
    closed.filter(|row| row.role == Role::Data).for_each(|row| row.role = Role::Note);
}

fn has_date(row: &Row, layout: &Layout<'_>) -> bool {
    row.cells.iter().any(|cell| layout.content_of(cell) == Content::Date)
}

fn label(row: &Row, numeric: &[usize], layout: &Layout<'_>) -> Label {
    let cells = row.cells.iter().enumerate().filter(|(column, cell)| {
        !cell.is_empty() && (!numeric.contains(column) || layout.content_of(cell) == Content::Words)
    });
    let mut label = Label::None;
    for (place, (_, cell)) in cells.take(3).enumerate() {
        let words: Vec<_> = loose_words(&layout.text[cell.pieces[0].clone()]).take(MOST_WORDS_OF_A_LABEL + 1).collect();
        let find =
            |list: &str| phrase_in(layout.packs().words(list), &words).filter(|_| words.len() <= MOST_WORDS_OF_A_LABEL);
        if find("tables.balances").is_some() {
            return Label::Balance;
        }
        // Further right, `Total` is a value like any other, such as the name of a filling station.
        match find("tables.sums").filter(|_| place == 0) {
            Some(sum) if sum.len() == words.len() || (sum.end == words.len() && sum.start == 1) => return Label::Sum,
            Some(sum) if sum.start == 0 || sum.end == words.len() => return Label::PerhapsSum,
            _ => {}
        }
        if find("tables.carried").is_some_and(|carried| carried.start == 0) {
            return Label::PerhapsBalance;
        }
        label = Label::Other;
    }
    label
}
